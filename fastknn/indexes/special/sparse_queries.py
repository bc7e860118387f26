"""Sparse queries to an index of dense rows."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ...runtime import threads
from ..base import Index
from ..collectors import Collector
from ..plans import Plan
from .sparse_rows import SparseRows, finite_csr

BLOCK_VALUES = 2**20  # about the most that each thread makes dense at once


class SparseQueries(Index):
    """Stands for `index` during one call, and makes its queries dense a chunk at a time."""

    def __init__(self, index: Index, width: int) -> None:
        super().__init__(index.n_jobs, index.device)
        self._index, self._width, self._stored = index, width, index._stored
        self._restore = index._restore  # type: ignore[method-assign]

    def _checked(self, values: Any, name: str) -> SparseRows:
        return SparseRows(finite_csr(values, name, self._width))

    def _plan(self, stored: Any, queries: SparseRows, k: int | None, mask: np.ndarray | None) -> Plan:
        rows = slice(0, len(stored))

        def dense_plan(chunk: slice) -> Plan:
            return self._index._plan(
                stored, self._index._checked(queries.matrix[chunk].toarray(), "X"), k, mask
            )

        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            return dense_plan(chunk).search(slice(0, chunk.stop - chunk.start), rows, collector)

        first = dense_plan(threads.spans(len(queries), BLOCK_VALUES // self._width)[0])
        return Plan(search, first.threads, threads.spans(len(queries), first.chunks[0].stop), [rows])

    def _extended(self, stored: Any, rows: Any) -> NoReturn:
        raise TypeError("add rows to the dense index itself")

    def _arguments(self) -> NoReturn:
        raise TypeError("pickle the dense index itself")
