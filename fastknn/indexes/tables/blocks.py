"""A search through blocks of a table of distances, for the indexes that cannot rule a row out."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime import threads
from ...runtime.threads import Progress
from ...searching.plans import Plan, Queries
from ...searching.results import ResultSet

MOST_PAIRS = 2**17  # in a block
STEP_CYCLES, STEP_SECONDS = 2e8, 0.2  # the work between looks at Ctrl-C
FIRST_PAIRS = 256  # in a block of unknown cost


class Route(NamedTuple):
    chunk: int  # queries in a task
    pairs: int  # in the first block; blocks grow to `most_pairs` for as long as they prove quick
    most_pairs: int
    cycles: float


def choose(queries: int, rows: int, width: int, k: int | None, cost: float, guessed: bool = False) -> Route:
    """A pair takes `cost` cycles, which may be only `guessed`."""
    most = max(1, int(min(MOST_PAIRS, STEP_CYCLES / cost)))
    pairs = min(most, FIRST_PAIRS) if guessed else most
    chunk = min(pairs, most // min(rows, max(2048, 2 * (k or 0))), 2**21 // width)
    return Route(max(1, chunk), pairs, most, queries * rows * cost)


def plan(
    table: Callable[[Any, slice, ResultSet], np.ndarray],
    route: Route,
    queries: Queries,
    rows: int,
    mask: np.ndarray | None,
    n_jobs: int | None,
) -> Plan:
    """`table(queries, rows, results)` gives the float64 distances from a chunk of queries to some rows."""
    pairs = route.pairs

    def task(chunk: Queries, _: slice, results: ResultSet, advance: Progress) -> None:
        nonlocal pairs
        span = slice(0, 0)
        while span.stop < rows:
            span = slice(span.stop, min(span.stop + max(1, pairs // len(chunk)), rows))
            indices, began = np.arange(span.start, span.stop), time.perf_counter()
            if mask is None or mask[span].any():
                block = table(chunk, span, results)
                if time.perf_counter() - began < STEP_SECONDS / 8:
                    pairs = max(pairs, min(8 * block.size, route.most_pairs))
                if mask is not None:
                    block, indices = block.compress(mask[span], axis=1), indices[mask[span]]
                results.admit(np.ascontiguousarray(block), indices[None], np.full(len(chunk), indices.size))
            advance(len(chunk) * (span.stop - span.start))

    return Plan(task, queries, rows, threads.count(n_jobs, route.cycles), route.chunk)
