"""Searching rows a block at a time, so that each is read once and memory does not grow with their number."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from ...inputs import checks, files
from ...runtime import threads
from ...searching.plans import Plan
from ...searching.results import Collector
from ..metric import Metric
from .ladder import ladder

BLOCK_BYTES = 2**26  # what a block may take for its codes and its converted values
FEW = 500  # queries
BATCH = 2**14  # queries that share a pass, if they must be converted or the size of their results is unknown

BlockPlanner = Callable[[slice, np.ndarray, np.ndarray | None], Plan]  # (rows, queries, mask)


def code_bytes(metric: Metric, rows: np.ndarray) -> int:
    """What the first screen keeps for each row."""
    return next((rung.row_bytes for rung in ladder(metric, rows)), 0)


def blocks(metric: Metric, rows: np.ndarray, queries: int = 0) -> list[slice]:
    """A file's blocks count their values too, since those should stay in the page cache while in use.

    Every query starts each block afresh. When they are few, that costs less than new pages for more codes.
    """
    if rows.size <= BLOCK_BYTES // 64:
        return [slice(0, len(rows))]
    in_place = checks.is_usable(rows) and files.mapping(rows) is None
    codes = max(code_bytes(metric, rows), 16)
    extra = 3 * codes * (queries < FEW) if in_place else rows.shape[1] * max(rows.itemsize, 4)
    return threads.spans(len(rows), BLOCK_BYTES // (codes + extra))


def streamed(
    spans: list[slice], plan_block: BlockPlanner, queries: np.ndarray, k: int | None, mask: np.ndarray | None
) -> Plan:
    """A plan that takes every query through one block of rows before it goes on to the next."""
    if len(spans) == 1:
        return plan_block(spans[0], queries, mask)

    def search(batch: slice, _: slice, collector: Collector) -> Iterator[float]:
        for span in spans:
            branch = functools.partial(collector.branch, first=span.start)
            absorb = functools.partial(collector.absorb, first=span.start)
            allowed = None if mask is None else mask[span]
            for done in plan_block(span, queries[batch], allowed).run_in_rounds(branch, absorb):
                yield done * (span.stop - span.start)

    batches = threads.spans(len(queries), len(queries) if k and checks.is_usable(queries) else BATCH)
    return Plan(search, 1, batches, [slice(0, spans[-1].stop)])
