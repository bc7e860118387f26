"""A search through blocks of a table of distances, for the indexes that cannot rule a row out."""

from collections.abc import Callable, Iterator

import numpy as np

from ...runtime import threads
from ..collectors import Collector
from ..plans import Plan
from ..scan.scanning import PLACES

STEP_CYCLES = 2e8  # the work between looks at Ctrl-C

Block = Callable[[slice, slice, Collector], np.ndarray]


def table_plan(
    block: Block,
    shape: tuple[int, int],
    k: int | None,
    mask: np.ndarray | None,
    cost: float,
    n_jobs: int | None,
) -> Plan:
    """`block(queries, rows, collector)` makes a float64 table of their distances, at `cost` cycles each."""
    count, rows = shape
    pairs = max(1, int(min(PLACES, STEP_CYCLES / cost)))

    def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
        size = chunk.stop - chunk.start
        for span in threads.spans(rows, pairs // size):
            indices = np.arange(span.start, span.stop)
            if mask is None or mask[span].any():
                table = block(chunk, span, collector)
                if mask is not None:
                    table, indices = table.compress(mask[span], axis=1), indices[mask[span]]
                collector.take(np.ascontiguousarray(table), indices[None], np.full(size, indices.size))
            yield size * (span.stop - span.start)

    team = threads.count(n_jobs, count * rows * cost)
    return Plan(
        search,
        team,
        threads.spans(count, pairs // min(rows, max(2048, 2 * (k or 0))), team),
        [slice(0, rows)],
    )
