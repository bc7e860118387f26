"""Time `algorithm="auto"` against the better of the scan and a tree, over a grid of searches on one thread.

    python -m asv_benchmarks.choosing [METRIC ...]

It prints the cells in which "auto" takes over 1.5 times as long, building and deciding included.
"""

import itertools
import statistics
import sys
import time

import numpy as np

import fastknn as fk

from .compare import milliseconds, print_head, print_row

# (columns, intrinsic dimension), where None stands for 200 Gaussian clusters.
SHAPES = {
    "euclidean": [*((n, n) for n in (2, 3, 5, 7, 9, 12)), (20, None), (20, 4), (50, 3), (50, 7), (200, 3)],
    "cosine": [(3, 3), (5, 5), (9, 9), (20, None), (50, 3)],
    "haversine": [(2, 2)],
}
ROWS, NEIGHBOURS, QUERIES = (1000, 10_000, 150_000), (1, 10, 80), (30, 1000, 8000)
LIMIT = 1.5


def draw(count, width, dimension):
    rng = np.random.default_rng(0)
    if dimension is None:
        return 5 * rng.normal(size=(200, width))[rng.integers(200, size=count)] + rng.normal(
            size=(count, width)
        )
    rows = rng.uniform(-1.5, 1.5, (count, dimension))
    return rows if dimension == width else rows @ np.linalg.qr(rng.normal(size=(width, dimension)))[0].T


def seconds(rows, queries, k, **options):
    times = []
    while len(times) < 2 or (len(times) < 6 and sum(times[1:]) < 0.02):  # the first call may compile
        start = time.thread_time()
        fk.search(rows, queries, k, n_jobs=1, **options)
        times.append(time.thread_time() - start)
    return min(times)


def cells(metric):
    """Each cell's description, and its seconds for "auto", the scan and the tree."""
    algorithms = "auto", "brute", "kd_tree" if metric == "euclidean" else "ball_tree"
    for count, shape in itertools.product(ROWS, SHAPES[metric]):
        queries, rows = np.split(draw(count + QUERIES[-1], *shape).astype(np.float32), QUERIES[-1:])
        for k, asked in itertools.product(NEIGHBOURS, QUERIES):
            if count * asked * shape[0] < 10**10:
                times = [
                    seconds(rows, queries[:asked], k, metric=metric, algorithm=own) for own in algorithms
                ]
                yield (count, *shape, k, asked), times


def main():
    for metric in sys.argv[1:] or SHAPES:
        print_head("Rows", "Columns", "Dimension", "k", "Queries", "auto, ms", "Scan", "Tree")
        ratios = []
        for cell, times in cells(metric):
            ratios.append(times[0] / min(times[1:]))
            if ratios[-1] > LIMIT:
                print_row(*map(str, cell), *map(milliseconds, times))
        print(
            f"\n{metric}: {sum(ratio > LIMIT for ratio in ratios)} of {len(ratios)} cells miss. "
            f"The worst ratio is {max(ratios):.2f}, and the median {statistics.median(ratios):.2f}.\n"
        )


if __name__ == "__main__":
    main()
