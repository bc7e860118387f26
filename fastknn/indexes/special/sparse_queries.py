"""Sparse queries to an index of dense rows."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ...inputs.sparse import SparseRows, finite_csr
from ...runtime import threads
from ...searching.plans import Plan
from ...searching.results import Collector
from ..base import Index

BLOCK_VALUES = 2**21  # about the most that are dense at once


class SparseQueries(Index):
    """Stands for `index` during one call, and makes its queries dense a block at a time."""

    def __init__(self, index: Index, width: int) -> None:
        super().__init__(index.n_jobs, index.device)
        self._index, self._width, self._stored = index, width, index._stored
        self._restore = index._restore  # type: ignore[method-assign]

    def _checked(self, values: Any, name: str) -> SparseRows:
        return SparseRows(finite_csr(values, name, self._width))

    def _plan(self, stored: Any, queries: SparseRows, k: int | None, mask: np.ndarray | None) -> Plan:
        def search(block: slice, _: slice, collector: Collector) -> Iterator[float]:
            dense = self._index._checked(queries.matrix[block].toarray(), "X")
            plan = self._index._plan(stored, dense, k, mask)
            for done in plan.run_in_rounds(collector.branch, collector.absorb):
                yield done * len(stored)

        blocks = threads.spans(len(queries), BLOCK_VALUES // (self._width + 2 * (k or 0)))
        return Plan(search, 1, blocks, [slice(0, len(stored))])

    def _extended(self, stored: Any, rows: Any) -> NoReturn:
        raise TypeError("add rows to the dense index itself")

    def _arguments(self) -> NoReturn:
        raise TypeError("pickle the dense index itself")
