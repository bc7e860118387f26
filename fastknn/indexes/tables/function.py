"""The index for metrics that are only a function: SciPy's rarer ones, and the user's own."""

from copy import deepcopy
from typing import Any

import numpy as np
from numba.extending import is_jitted
from scipy import sparse

from ...inputs import arrays, checks, files, frames
from ...inputs.sparse import SparseRows, contents, finite_csr
from ...metrics.functions import tabulator
from ...runtime import subnormals
from ...runtime.buffers import frozen
from ...searching.plans import Plan
from ...searching.results import Collector, Nearest
from ...searching.storage import Rows
from ..base import Index
from .blocks import table_plan

PYTHON_CYCLES = 5000  # of one call
_LARGEST = np.finfo(np.float64).max  # stands for NaN while a search runs, so that it ranks last


def _flip_negatives(distances: np.ndarray) -> None:
    """Make the bits of negative floats order as the floats do, which collectors assume; or undo that."""
    words = distances.view(np.int64)
    words ^= (words >> 63) & (2**63 - 1)


class FunctionIndex(Index):
    """Exact search that calls the metric on every pair, a block at a time.

    The function is its own referee. It may return negative numbers, and NaN, which ranks last and is within
    no radius.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        A sparse matrix too, if `metric` is a Python function.
    metric : str or callable
        "braycurtis", "canberra", "correlation", "mahalanobis", "seuclidean", or one of SciPy's boolean
        metrics; "nan_euclidean", which allows NaN in the rows; scikit-learn's `DistanceMetric`; or a function
        of two float64 rows. One compiled with Numba is called from compiled code, on several threads.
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

    @subnormals.kept
    def __init__(
        self, data: Any, metric: Any, *, copy: bool = True, n_jobs: int | None = None, **options: Any
    ) -> None:
        super().__init__(n_jobs)
        checks.metric(metric)
        if metric == "pyfunc":
            metric = options.pop("func", None)
        self._metric = metric if callable(metric) else deepcopy(metric)  # a DistanceMetric holds arrays
        self._options, self._columns = deepcopy(options), frames.column_names(data, "data")
        self._in_python = callable(metric) and not is_jitted(metric)
        self._sparse = self._in_python and sparse.issparse(data)
        rows = self._rows(data, "data", None, copy)
        self._stored = rows if isinstance(rows, SparseRows) else Rows(rows, file=files.watch(rows))
        self._width = contents(self._stored).shape[1]
        self._table = tabulator(self._metric, self._options, self._width)

    @property
    def data(self) -> Any:
        """The stored rows: read-only, or a copy if they are sparse."""
        return contents(self._stored).copy() if self._sparse else contents(self._stored)

    def __repr__(self) -> str:
        return f"<FunctionIndex: {len(self)} rows, {self._width} columns, {self._metric}>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, "metric": self._metric, **self._options}

    def _rows(self, values: Any, name: str, width: int | None, copy: bool) -> np.ndarray | SparseRows:
        if self._sparse:
            return SparseRows(finite_csr(values, name, width))
        if self._metric != "nan_euclidean":
            return frozen(checks.vectors(values, name, width=width, copy=copy, n_jobs=self.n_jobs))
        array = arrays.real_array(values, name, missing=True)
        gaps = np.isnan(array)
        rows = checks.vectors(np.where(gaps, 0, array), name, width=width)
        if gaps.any():
            rows[gaps] = np.nan
        return frozen(rows)

    def _checked(self, values: Any, name: str) -> np.ndarray | SparseRows:
        return self._rows(values, name, self._width, False)

    def _extended(self, stored: Any, rows: Any) -> Rows | SparseRows:
        return stored.extended(rows)

    def _plan(self, stored: Any, queries: Any, k: int | None, mask: np.ndarray | None) -> Plan:
        rows, asked = contents(stored), contents(stored if queries is None else queries)

        def block(chunk: slice, span: slice, collector: Collector) -> np.ndarray:
            table = np.asarray(
                self._table(asked[chunk].astype(np.float64), rows[span].astype(np.float64)), np.float64
            )
            if not table.view(np.uint64).max() <= np.float64(np.inf).view(np.uint64):  # a sign bit, or NaN
                undefined = np.isnan(table)
                table[(table <= 0) & (table > -(2.0**-1022))] = 0  # flipped, these would be NaN
                _flip_negatives(table)
                table[undefined] = _LARGEST if isinstance(collector, Nearest) else np.nan
            return table

        cost, n_jobs = (PYTHON_CYCLES, 1) if self._in_python else (10, self.n_jobs)
        shape = asked.shape[0], len(stored)
        return table_plan(block, shape, k, mask, cost + 4 * self._width, n_jobs, guessed=True)

    @staticmethod
    def _restore(distances: np.ndarray) -> None:
        _flip_negatives(distances)
        distances[distances == _LARGEST] = np.nan
