"""Model how calls would scale on more cores than this machine has.

    python -m asv_benchmarks.cores [FILTER ...] [--cores 16 128]

A call is planned for N threads, and its tasks run one after another. Whatever is outside a task is serial.
Tasks that would run together take as long as the busiest thread does, or as all their time outside kernels
if that is longer, since it needs the interpreter lock. Memory bandwidth and shared caches are not modelled.
"""

import argparse
import heapq
import re
import sys
import time
from unittest import mock

import numpy as np

import fastknn as fk
from fastknn.runtime import threads

from . import compare, data, registry, series_data

WAKING, HANDING_OVER = 50e-6, 5e-6  # seconds for the first thread to start, and for each further one
COUNTS, CLIENTS = (4, 16, 32, 128), 8


class Model:
    """A replacement for `threads.run`, and the time that its tasks would have saved by running together."""

    def __init__(self):
        self.saved, self._nested = 0.0, False
        self._event = 0.0
        self._event = min(self.locked(lambda: [abs(0) for _ in range(500)])[1] for _ in range(5)) / 1000

    def locked(self, call):
        """A call's seconds, and those of them outside kernels. Numba reports its calls to a profiler."""
        compiled = events = 0

        def watch(frame, event, function):
            nonlocal compiled, events
            events += 1
            module = (
                getattr(function, "__module__", None) if event.startswith("c_") else frame.f_code.co_filename
            )
            if "kernels" in (module or ""):
                compiled += time.perf_counter() * (-1 if event.endswith("call") else 1)

        start = time.perf_counter()
        sys.setprofile(watch)
        call()
        sys.setprofile(None)
        locked = max(time.perf_counter() - start - compiled - events * self._event, 0)
        return compiled + locked, locked

    def run(self, task, parts, count, advance=float):
        if self._nested or min(count, len(parts)) < 2:
            for part in parts:
                task(part, advance)
            return
        start, self._nested = time.perf_counter(), True
        times = [self.locked(lambda part=part: task(part, advance)) for part in parts]
        free = [0.0] + [WAKING + HANDING_OVER * i for i in range(min(count, len(parts)) - 1)]
        for seconds, _ in times:
            heapq.heapreplace(free, free[0] + seconds)
        self.saved += time.perf_counter() - start - max(*free, sum(locked for _, locked in times))
        self._nested = False


def modelled_seconds(call, cores):
    def once():
        model = Model()
        with (
            mock.patch.object(threads, "run", model.run),
            mock.patch.multiple(threads.limits, default_threads=lambda: cores, cores=lambda: cores),
        ):
            start = time.perf_counter()
            answers = call()  # noqa: F841  # freeing them is not part of the call
            return time.perf_counter() - start - model.saved

    once()
    return min(once() for _ in range(5))


def speed_ups(name, counts=COUNTS):
    call = JOBS[name]()
    one = modelled_seconds(call, 1)
    return [one / modelled_seconds(call, count) for count in counts]


def clients_speed_up():
    """For CLIENTS threads that each send single queries to one index, as far as the lock allows."""
    rows, queries = data.gaussian(384, 10_000, 200)
    index, model = fk.BruteForce(rows, "cosine", n_jobs=1), Model()
    times = [model.locked(lambda: [index.query(query[None], 10) for query in queries]) for _ in range(5)]
    seconds, locked = min(times)
    return seconds / max(seconds / CLIENTS, locked)


def _search(load, k, **options):
    rows, queries = load()
    return lambda: fk.search(rows, queries, k, **options)


def _kept(index, load, k):
    rows, queries = load()
    kept = index(rows)
    return lambda: kept.query(queries, k)


def _build():
    rows = data.uniform(3)[0]
    return lambda: fk.KDTree(rows)


def _radius_lists():
    rows, queries = data.uniform(3)
    tree, radius = fk.KDTree(rows), (30 / len(rows) / (4 / 3 * np.pi)) ** (1 / 3)
    return lambda: tree.query_radius(queries, radius)


def _walks():
    return series_data.walks(data.scaled(5000), 256), series_data.walks(data.scaled(1000), 256, seed=1)


JOBS = {
    "MNIST": lambda: _search(data.mnist, 10),
    "width 128": lambda: _search(lambda: data.gaussian(128, queries=10_000), 10),
    "k=100": lambda: _kept(fk.BruteForce, lambda: data.gaussian(64, queries=1000), 100),
    "kd build": _build,
    "kd k=10": lambda: _kept(fk.KDTree, lambda: data.uniform(3), 10),
    "kd radius lists": _radius_lists,
    "DTW": lambda: _search(_walks, 1, metric="dtw", window=0.1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", default=[""], metavar="FILTER")
    parser.add_argument("--cores", nargs="+", type=int, default=COUNTS)
    options = parser.parse_args()
    wanted = re.compile("|".join(options.filters)).search
    compare.print_head("Job", *(f"Speed-up on {cores}" for cores in options.cores))
    for name in filter(wanted, JOBS):
        try:
            compare.print_row(name, *map(compare.digits, speed_ups(name, options.cores)))
        except registry.Unavailable as error:
            print(f"{name}: skipped: {error}", file=sys.stderr)
    if wanted("clients"):
        print(f"\n{CLIENTS} threads of single queries: {clients_speed_up():.1f} times one thread's rate")


if __name__ == "__main__":
    main()
