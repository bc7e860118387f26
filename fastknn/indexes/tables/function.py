"""The index for metrics that are only a function: SciPy's rarer ones, and the user's own."""

from typing import Any

import numpy as np
from scipy import sparse

from ... import metrics
from ...inputs import arrays, checks, files, frames
from ...inputs.rows import Densified
from ...inputs.sparse import Matrix, SparseRows, finite_csr
from ...metrics.functions import NAN_KEY, FunctionMetric, UsersFunction
from ...metrics.vector import VectorMetric
from ...runtime import subnormals
from ...runtime.buffers import frozen
from ...searching import costs
from ...searching.plans import Extensible, Plan, Queries
from ...searching.results import Nearest, ResultSet
from ...searching.storage import Rows
from ..base import ExtensibleIndex
from . import blocks


def _resolved(metric: Any, width: int, options: dict[str, Any]) -> FunctionMetric | VectorMetric:
    kind = metrics.kind_of(metric)
    if kind is UsersFunction:
        return UsersFunction(
            width, options.pop("func", None) if isinstance(metric, str) else metric, **options
        )
    if not issubclass(kind, FunctionMetric):
        return metrics.vector_metric(metric, width, options)
    checks.known_options(options, kind.option_names, f"metric {metric!r}")
    return kind(width, **options)


def _dense(
    values: Any, name: str, metric: FunctionMetric | VectorMetric, copy: bool, n_jobs: int | None
) -> np.ndarray:
    if not metric.takes_nan:
        rows = checks.vectors(values, name, width=metric.width, copy=copy, n_jobs=n_jobs)
        if isinstance(metric, VectorMetric):
            metric.check_domain(rows, name)
        return frozen(rows)
    array = arrays.real_array(values, name, missing=True)
    gaps = np.isnan(array)
    rows = checks.vectors(np.where(gaps, 0, array), name, width=metric.width)
    if gaps.any():
        rows[gaps] = np.nan
    return frozen(rows)


def _exact(rows: Any) -> np.ndarray | Matrix:
    """A float64 copy, which the function may keep or change."""
    return rows.matrix.astype(np.float64) if isinstance(rows, SparseRows) else np.array(rows, np.float64)


class _Tabulated(Extensible):
    metric: FunctionMetric | VectorMetric

    def __init__(self, metric: FunctionMetric | VectorMetric, rows: Rows | SparseRows) -> None:
        self.metric, self.rows = metric, rows

    def __len__(self) -> int:
        return len(self.rows)

    def data(self) -> np.ndarray | Matrix:
        return self.rows.matrix.copy() if isinstance(self.rows, SparseRows) else self.rows.array

    def arguments(self) -> dict[str, Any]:
        metric = self.metric.function if isinstance(self.metric, UsersFunction) else self.metric.name
        return {"data": self.data(), "metric": metric, **self.metric.options}

    def queries(self, values: Any, name: str, n_jobs: int | None) -> Queries:
        if isinstance(self.rows, SparseRows):
            return SparseRows(finite_csr(values, name, self.metric.width))
        if sparse.issparse(values):
            return Densified(finite_csr(values, name, self.metric.width))
        return _dense(values, name, self.metric, False, n_jobs)

    def own_queries(self) -> Queries:
        return self.rows if isinstance(self.rows, SparseRows) else self.rows.array

    def extended(self, values: Any, n_jobs: int | None) -> "_Tabulated":
        if isinstance(self.rows, SparseRows):
            more = finite_csr(values, "rows", self.metric.width)
            return _Tabulated(self.metric, SparseRows(sparse.vstack([self.rows.matrix, more], "csr")))
        more = _dense(values, "rows", self.metric, False, n_jobs)
        return _Tabulated(self.metric, self.rows.extended(more)) if len(more) else self

    def route(self, queries: Queries, k: int | None, mask: np.ndarray | None) -> blocks.Route:
        cost = costs.PYTHON_PAIR if self.metric.in_python else costs.FUNCTION_PAIR
        cost += costs.FUNCTION_VALUE * self.metric.width
        width = 1 if isinstance(self.rows, SparseRows) else self.metric.width
        return blocks.choose(len(queries), len(self), width, k, cost, guessed=True)._replace(**self.requested)

    def plan(self, queries: Queries, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        rows, metric = self.own_queries(), self.metric

        def table(chunk: Queries, span: slice, results: ResultSet) -> np.ndarray:
            distances = np.asarray(metric.table(_exact(chunk), _exact(rows[span])), np.float64)
            if metric.signed:
                FunctionMetric.make_keys(distances, NAN_KEY if isinstance(results, Nearest) else np.nan)
            return distances

        route = self.route(queries, k, mask)
        return blocks.plan(table, route, queries, len(self), mask, 1 if metric.in_python else n_jobs)


class FunctionIndex(ExtensibleIndex):
    """Exact search that calls the metric on every pair, a block at a time.

    The function defines the distance. It may return negative numbers, and NaN, which ranks last and is within
    no radius.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        A sparse matrix too, if `metric` is a Python function.
    metric : str or callable
        "braycurtis", "correlation", "mahalanobis", "seuclidean", or one of SciPy's boolean metrics;
        "nan_euclidean", which allows NaN in the rows; scikit-learn's `DistanceMetric`; or a function of two
        float64 rows. One compiled with Numba is called from compiled code, on several threads. The metrics of
        `BruteForce` work too, though more slowly than there.
    copy, n_jobs
        As for `BruteForce`.
    **options
        Passed to the metric.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.FunctionIndex([[1, 2], [3, 4]], lambda a, b: -a @ b).query([[1, 1]], k=2)
    (array([[-7., -3.]]), array([[1, 0]]))
    """

    __module__ = "fastknn"

    snapshot: _Tabulated

    @subnormals.kept
    def __init__(
        self, data: Any, metric: Any, *, copy: bool = True, n_jobs: int | None = None, **options: Any
    ) -> None:
        super().__init__(n_jobs)
        self.columns = frames.column_names(data, "data")
        if sparse.issparse(data) and metrics.kind_of(metric) is UsersFunction:
            rows = SparseRows(finite_csr(data, "data"))
            self.snapshot = _Tabulated(_resolved(metric, rows.matrix.shape[1], options), rows)
            if self.snapshot.metric.in_python:
                return
        table = checks.table(
            arrays.real_array(data, "data", missing=metrics.kind_of(metric).takes_nan), "data"
        )
        resolved = _resolved(metric, table.shape[1], options)
        array = _dense(table, "data", resolved, copy, n_jobs)
        self.snapshot = _Tabulated(resolved, Rows(array, file=files.watch(array)))

    @property
    def data(self) -> np.ndarray | Matrix:
        """The stored rows: read-only, or a copy if they are sparse."""
        return self.snapshot.data()

    def __repr__(self) -> str:
        metric = self.snapshot.metric
        shown = metric.function if isinstance(metric, UsersFunction) else metric.name
        return f"<FunctionIndex: {len(self)} rows, {metric.width} columns, {shown}>"
