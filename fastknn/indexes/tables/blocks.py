"""A search through blocks of a table of distances, for the indexes that cannot rule a row out."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from ...runtime import threads
from ...searching.plans import Plan
from ...searching.results import Collector
from ..scan.scanning import PLACES

STEP_CYCLES, STEP_SECONDS = 2e8, 0.2  # the work between looks at Ctrl-C
FIRST_PAIRS = 256

Block = Callable[[slice, slice, Collector], np.ndarray]


def table_plan(
    block: Block,
    shape: tuple[int, int],
    k: int | None,
    mask: np.ndarray | None,
    cost: float,
    n_jobs: int | None,
    guessed: bool = False,
) -> Plan:
    """`block(queries, rows, collector)` makes a float64 table of their distances, at `cost` cycles each.

    If the cost is only `guessed`, blocks start small and grow for as long as they prove quick.
    """
    count, rows = shape
    most = max(1, int(min(PLACES, STEP_CYCLES / cost)))
    pairs = min(most, FIRST_PAIRS) if guessed else most

    def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
        nonlocal pairs
        size, span = chunk.stop - chunk.start, slice(0, 0)
        while span.stop < rows:
            span = slice(span.stop, min(span.stop + max(1, pairs // size), rows))
            indices, began = np.arange(span.start, span.stop), time.perf_counter()
            if mask is None or mask[span].any():
                table = block(chunk, span, collector)
                if time.perf_counter() - began < STEP_SECONDS / 8:
                    pairs = max(pairs, min(8 * table.size, most))
                if mask is not None:
                    table, indices = table.compress(mask[span], axis=1), indices[mask[span]]
                collector.take(np.ascontiguousarray(table), indices[None], np.full(size, indices.size))
            yield size * (span.stop - span.start)

    team = threads.count(n_jobs, count * rows * cost)
    chunks = threads.spans(count, min(pairs, most // min(rows, max(2048, 2 * (k or 0)))), team)
    return Plan(search, team, chunks, [slice(0, rows)])
