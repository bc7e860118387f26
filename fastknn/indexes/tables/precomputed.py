"""The index for distances that the user has worked out."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from ...inputs import checks, files, frames
from ...inputs.sparse import SparseRows, contents, finite_csr, locate
from ...runtime import subnormals, threads
from ...runtime.buffers import frozen
from ...searching.plans import Plan
from ...searching.results import Collector
from ...searching.storage import Rows
from ..base import Index
from ..scan.scanning import PLACES
from .blocks import table_plan

CYCLES = 4  # to offer one distance to a collector


def check_graph_format(graph: Any, name: str) -> None:
    if graph.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {graph.format!r} format is not supported due to its handling of explicit "
            f"zeros; pass {name}.tocsr()"
        )


def _negative(name: str, where: str) -> ValueError:
    return ValueError(
        f"Negative values in data passed to precomputed distance matrix: {name} has one in {where}"
    )


class PrecomputedIndex(Index):
    """Search in tables of distances. A query is its row of distances to all the stored rows.

    In a sparse table only the stored entries are candidates, stored zeros included, in any order.

    Parameters
    ----------
    data : array-like or sparse matrix, shape (rows, rows)
        The distances among the stored rows, which ``query(None)`` searches.
    copy, n_jobs
        As for `BruteForce`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.PrecomputedIndex([[0, 4], [4, 0]]).query([[3, 1]])
    (array([[1.]]), array([[1]]))
    """

    __module__ = "fastknn"

    @subnormals.kept
    def __init__(self, data: Any, *, copy: bool = True, n_jobs: int | None = None) -> None:
        super().__init__(n_jobs)
        table = self._table(data, "data", None, copy)
        if (shape := contents(table).shape)[0] != shape[1]:
            raise ValueError(f"Precomputed matrix must be square, but data has shape {shape}")
        self._stored = table if isinstance(table, SparseRows) else Rows(table, file=files.watch(table))
        self._columns = frames.column_names(data, "data")

    @property
    def data(self) -> Any:
        """The stored table: read-only, or a copy if it is sparse."""
        return self._stored.matrix.copy() if isinstance(self._stored, SparseRows) else self._stored.array

    def __repr__(self) -> str:
        return f"<PrecomputedIndex: {len(self)} rows>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data}

    def _table(self, values: Any, name: str, width: int | None, copy: bool) -> np.ndarray | SparseRows:
        if sparse.issparse(values):
            check_graph_format(values, name)
            graph = finite_csr(values, name, width)
            if graph.data.min(initial=0) < 0:
                raise _negative(name, locate(graph, graph.data.argmin()))
            return SparseRows(graph)
        table = checks.vectors(values, name, width=width, copy=copy, n_jobs=self.n_jobs)
        if table.min(initial=0) < 0:
            raise _negative(name, "row {}, column {}".format(*divmod(table.argmin(), table.shape[1])))
        return frozen(table)

    def _checked(self, values: Any, name: str) -> np.ndarray | SparseRows:
        return self._table(values, name, len(self), False)

    def _extended(self, stored: Any, rows: Any) -> NoReturn:
        raise ValueError(
            "rows cannot be added to a table of precomputed distances; start from the larger table"
        )

    def _plan(self, stored: Any, queries: Any, k: int | None, mask: np.ndarray | None) -> Plan:
        table = contents(stored if queries is None else queries)
        if sparse.issparse(table):
            return self._graph_plan(table, k, mask)

        def block(chunk: slice, rows: slice, _: Collector) -> np.ndarray:
            return np.add(table[chunk, rows], 0.0, dtype=np.float64)  # -0.0 would sort before 0.0

        return table_plan(block, table.shape, k, mask, CYCLES, self.n_jobs)

    def _graph_plan(self, graph: Any, k: int | None, mask: np.ndarray | None) -> Plan:
        values, columns, offsets = graph.data, graph.indices, graph.indptr
        if mask is not None:
            kept = np.flatnonzero(mask[columns])
            values, columns, offsets = values[kept], columns[kept], np.searchsorted(kept, offsets)
        counts = np.diff(offsets).astype(np.int64)
        if k is not None and counts.min() < k:
            raise ValueError(
                f"{k} neighbors per samples are required, but some samples have only {counts.min()} in the "
                f"precomputed graph, such as row {counts.argmin()}; ask for fewer, or make a graph with more"
            )

        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            filled = np.arange(counts[chunk].max()) < counts[chunk, None]
            distances, indices = np.empty(filled.shape), np.empty(filled.shape, np.int64)
            own = slice(offsets[chunk.start], offsets[chunk.stop])
            distances[filled], indices[filled] = values[own] + 0.0, columns[own]
            collector.take(distances, indices, counts[chunk])
            yield len(filled) * graph.shape[1]

        team = threads.count(self.n_jobs, values.size * 10 * CYCLES)
        chunks = threads.spans(len(counts), PLACES // (int(counts.max()) + 1), team)
        return Plan(search, team, chunks, [slice(0, graph.shape[1])])
