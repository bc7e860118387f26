"""The index for distances that the user has worked out."""

from typing import Any

import numpy as np
from scipy import sparse

from ...inputs import checks, files, frames
from ...inputs.sparse import Matrix, SparseRows, finite_csr, locate
from ...metrics.functions import Precomputed
from ...runtime import subnormals, threads
from ...runtime.buffers import frozen
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.plans import Plan, Snapshot
from ...searching.results import ResultSet
from ...searching.storage import Rows
from ..base import Index
from . import blocks

Table = np.ndarray | SparseRows


def check_graph_format(graph: Matrix, name: str) -> None:
    if graph.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {graph.format!r} format is not supported due to its handling of explicit "
            f"zeros; pass {name}.tocsr()"
        )


def _negative(name: str, where: str) -> ValueError:
    return ValueError(
        f"Negative values in data passed to precomputed distance matrix: {name} has one in {where}"
    )


def _checked(values: Any, name: str, width: int | None, copy: bool, n_jobs: int | None) -> Table:
    if sparse.issparse(values):
        check_graph_format(values, name)
        graph = finite_csr(values, name, width)
        if graph.data.min(initial=0) < 0:
            raise _negative(name, locate(graph, graph.data.argmin()))
        return SparseRows(graph)
    table = checks.vectors(values, name, width=width, copy=copy, n_jobs=n_jobs)
    if table.min(initial=0) < 0:
        raise _negative(name, "row {}, column {}".format(*divmod(table.argmin(), table.shape[1])))
    return frozen(table)


def _allowed_entries(graph: Matrix, mask: np.ndarray) -> Matrix:
    """Stored zeros stay, which indexing would not promise."""
    kept = np.flatnonzero(mask[graph.indices])
    return sparse.csr_array(
        (graph.data[kept], graph.indices[kept], np.searchsorted(kept, graph.indptr)), graph.shape
    )


def _offer_entries(chunk: SparseRows, rows: slice, results: ResultSet, advance: Progress) -> None:
    counts = np.diff(chunk.matrix.indptr).astype(np.int64)
    filled = np.arange(counts.max()) < counts[:, None]
    distances, indices = np.empty(filled.shape), np.empty(filled.shape, np.int64)
    distances[filled], indices[filled] = chunk.matrix.data + 0.0, chunk.matrix.indices
    results.admit(distances, indices, counts)
    advance(len(chunk) * rows.stop)


def _block(chunk: np.ndarray, rows: slice, _: ResultSet) -> np.ndarray:
    return np.add(chunk[:, rows], 0.0, dtype=np.float64)  # -0.0 would sort before 0.0


class _Given(Snapshot):
    metric = Precomputed()

    def __init__(self, table: Table) -> None:
        self._table = table if isinstance(table, SparseRows) else Rows(table, file=files.watch(table))

    def __len__(self) -> int:
        return len(self._table)

    def arguments(self) -> dict[str, Any]:
        return {
            "data": self._table.matrix.copy() if isinstance(self._table, SparseRows) else self._table.array
        }

    def queries(self, values: Any, name: str, n_jobs: int | None) -> Table:
        return _checked(values, name, len(self), False, n_jobs)

    def own_queries(self) -> Table:
        return self._table if isinstance(self._table, SparseRows) else self._table.array

    def route(self, queries: Table, k: int | None, mask: np.ndarray | None) -> blocks.Route:
        route = blocks.choose(len(queries), len(self), 1, k, costs.TABLE_ENTRY)
        if isinstance(queries, SparseRows):
            longest = int(np.diff(queries.matrix.indptr).max(initial=0))
            route = route._replace(
                chunk=blocks.MOST_PAIRS // (longest + 1) + 1, cycles=queries.matrix.nnz * costs.GRAPH_ENTRY
            )
        return route._replace(**self.requested)

    def plan(self, queries: Table, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        route = self.route(queries, k, mask)
        if not isinstance(queries, SparseRows):
            return blocks.plan(_block, route, queries, len(self), mask, n_jobs)
        graph = queries.matrix if mask is None else _allowed_entries(queries.matrix, mask)
        counts = np.diff(graph.indptr)
        if k is not None and counts.min() < k:
            raise ValueError(
                f"{k} neighbors per samples are required, but some samples have only {counts.min()} in the "
                f"precomputed graph, such as row {counts.argmin()}; ask for fewer, or make a graph with more"
            )
        return Plan(
            _offer_entries, SparseRows(graph), len(self), threads.count(n_jobs, route.cycles), route.chunk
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
        table, self.columns = _checked(data, "data", None, copy, n_jobs), frames.column_names(data, "data")
        if (shape := (table.matrix if isinstance(table, SparseRows) else table).shape)[0] != shape[1]:
            raise ValueError(f"Precomputed matrix must be square, but data has shape {shape}")
        self.snapshot = _Given(table)

    @property
    def data(self) -> np.ndarray | Matrix:
        """The stored table: read-only, or a copy if it is sparse."""
        return self.snapshot.arguments()["data"]

    def __repr__(self) -> str:
        return f"<PrecomputedIndex: {len(self)} rows>"
