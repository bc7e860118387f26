"""Fit the constants of `fastknn.searching.costs` to this machine's times on one thread. It changes no file.

    python -m asv_benchmarks.refit [--part scans|trees|series]

The constants are in cycles, but only their ratios choose a route. So the clock rate is taken to be the one at
which the median estimate is right, and constants that are not reached stay comparable with the rest.

The package's inner modules are imported late, since asv imports this file under earlier commits too.
"""

import argparse
import contextlib
import copy
import inspect
import itertools
import math
import time
from functools import partial
from unittest import mock

import numpy as np
from scipy.optimize import nnls

import fastknn as fk

from .compare import print_head, print_row
from .series_data import walks

STEP = 1e-6  # of a constant's present value, to find its column
PRIOR = 0.02  # the pull towards present values, which settles constants that the timings cannot tell apart
ROUNDS = 4  # a few constants multiply others, or stand in a max()
MOST_WORK = 3e9  # rows * columns * queries


def present():
    """The constants, by (name, place in its tuple or None)."""
    from fastknn.searching import costs

    values = {}
    for name, value in vars(costs).items():
        if name.isupper() and isinstance(value, float | tuple):
            places = enumerate(value) if isinstance(value, tuple) else [(None, value)]
            values |= {(name, place): own for place, own in places}
    return values


@contextlib.contextmanager
def assuming(values):
    """Plan with these values in place of the present ones."""
    from fastknn.indexes.scan import routes
    from fastknn.indexes.series import routes as series_routes
    from fastknn.searching import costs

    changed = {}
    for (name, place), value in values.items():
        old = changed.get(name, getattr(costs, name))
        changed[name] = value if place is None else (*old[:place], value, *old[place + 1 :])
    with contextlib.ExitStack() as stack:
        for planner in routes, series_routes:  # their caches hold routes at the present costs
            stack.enter_context(mock.patch.object(planner, "choose", inspect.unwrap(planner.choose)))
        stack.enter_context(mock.patch.multiple(costs, **changed))
        yield


def estimated(estimates, values):
    with assuming(values):
        return np.array([estimate() for estimate in estimates])


def fit(estimates, cycles):
    """The constants that the estimates depend on, fitted by non-negative least squares on relative error."""
    start = present()
    values, reached = dict(start), set()
    for _ in range(ROUNDS):
        ratios, columns = estimated(estimates, values) / cycles, {}
        for key in start:
            moved = estimated(estimates, values | {key: values[key] + STEP * start[key]}) / cycles
            if np.abs(moved - ratios).max() > 1e-12:
                columns[key] = (moved - ratios) / STEP
        matrix = np.column_stack(list(columns.values()))  # the unknowns are multiples of the present values
        target = 1 - ratios + matrix @ [values[key] / start[key] for key in columns]
        prior = PRIOR * np.eye(len(columns))
        multiples, _ = nnls(np.vstack([matrix, prior]), np.append(target, prior.diagonal()))
        values |= {key: own * start[key] for key, own in zip(columns, multiples, strict=True)}
        reached |= columns.keys()
    return {key: value for key, value in values.items() if key in reached}


def seconds(prepare):
    """The least CPU time of the call that `prepare` returns. The first may compile, or make codes."""
    times = []
    while len(times) < 3 or (len(times) < 20 and sum(times[1:]) < 0.01):
        call = prepare()
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return min(times)


def _stages(index, queries, k, encoded):
    """The stages that need no codes; or the whole cascade, which is offered when those look hopeless."""
    if not encoded:
        return tuple(stage for stage in index.explain(queries, k).stages if not stage.encoded)
    with assuming({("IN_PLACE_QUERY", None): 1e12}):
        return index.explain(queries, k).stages


def _scan(rows, queries, k, options, encoded, encoding=False):
    """An estimate and its seconds. With `encoding`, every call has to make the rows' codes."""

    def build():
        return fk.BruteForce(rows, copy=False, n_jobs=1, **options)

    def requested():
        index = build()
        index.snapshot = index.snapshot.requesting(
            stages=stages, streamed=0, duplicates=False, clusters=False
        )
        return partial(index.query, queries, k)

    def estimate():
        stage = _stages(planner, queries, k, encoded)[0]
        return stage.cycles + encoding * len(rows) * stage.encoding

    planner = build()
    stages = _stages(planner, queries, k, encoded)
    call = requested()
    return estimate, seconds(requested if encoding else lambda: call)


def scans(widths=(4, 16, 64, 384), sizes=(500, 5000, 50_000)):
    rng = np.random.default_rng(0)
    for width, count in itertools.product(widths, sizes):
        queries, rows = np.split(rng.standard_normal((500 + count, width), np.float32), [500])
        weighted = {"w": rng.random(width)}  # it has no in-place filter, so it times exact distances
        for options in {}, {"metric": "manhattan"}, weighted:
            yield _scan(rows, queries[:1], 1, options, True, encoding=True)
            for asked, k, encoded in itertools.product((2, 32, 500), (1, 50), (False, True)):
                if rows.size * asked < MOST_WORK and not (encoded and options is weighted):
                    yield _scan(rows, queries[:asked], k, options, encoded)


def trees(widths=(2, 4, 8), sizes=(500, 20_000, 300_000)):
    from fastknn.indexes.auto import Job

    rng = np.random.default_rng(0)
    for width, count, metric in itertools.product(widths, sizes, ("euclidean", "cosine")):
        queries, rows = np.split(rng.standard_normal((2000 + count, width), np.float32), [2000])
        build = partial(fk.KDTree if metric == "euclidean" else fk.BallTree, rows, metric=metric, n_jobs=1)
        tree = build()
        job = partial(Job, tree.snapshot.metric, count, rows.itemsize, len(queries))
        yield job(1).building, seconds(lambda build=build: build)
        for k in 1, 10, 50:
            query = partial(tree.query, queries, k)
            yield partial(job(k).walking, tree.count_reads(queries, k)), seconds(lambda query=query: query)


def _warping(index, queries, k, cascade):
    from fastknn.searching import costs

    def estimate():
        """A stage's `cycles` are only what threads can share."""
        route = index.explain(queries, k)
        return route.cascade.cycles * costs.SERIES_STEPS if cascade else 2 * route.scan.cycles

    requested = copy.copy(index)
    requested.snapshot = index.snapshot.requesting(gain=math.inf if cascade else 0)
    return estimate, seconds(lambda: partial(requested.query, queries, k))


def series(lengths=(16, 64, 256), sizes=(50, 1000)):
    for length, count, window in itertools.product(lengths, sizes, (0.0, 0.05, 0.5)):
        index = fk.DTWIndex(walks(count, length), window=window, n_jobs=1)
        for asked, k, cascade in itertools.product((2, 30), (1, 10), (False, True)):
            yield _warping(index, walks(asked, length, seed=1), k, cascade)


def _label(name, place):
    return name if place is None else f"{name}[{place}]"


def report(samples):
    """Print the fit to some pairs of an estimate, which is a function of the constants, and its seconds."""
    estimates, times = zip(*samples, strict=True)
    start = present()
    rate = np.median(estimated(estimates, start) / times)
    cycles = rate * np.array(times)
    fitted = fit(estimates, cycles)
    print_head("Constant", "Present", "Fitted")
    for key, value in fitted.items():
        print_row(_label(*key), f"{start[key]:.3g}", f"{value:.3g}")
    print(f"\nNot reached: {', '.join(_label(*key) for key in start if key not in fitted)}.")
    print(f"\n{len(times)} timings, at {rate / 1e9:.2f} billion cycles a second. Relative errors:")
    for when, values in ("before", start), ("after", fitted):
        errors = np.abs(estimated(estimates, values) / cycles - 1)
        print(f"{when}: root mean square {np.sqrt(np.mean(errors**2)):.0%}, worst {errors.max():.0%}")


def main():
    parts = {"scans": scans, "trees": trees, "series": series}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--part", action="append", choices=parts, help="(default: all)")
    report([sample for name in parser.parse_args().part or parts for sample in parts[name]()])


if __name__ == "__main__":
    main()
