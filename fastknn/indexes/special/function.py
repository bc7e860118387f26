"""The index for metrics that are only a function: SciPy's rarer ones, and the user's own."""

import functools
import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numba.extending import is_jitted
from scipy import sparse

from ...kernels import pairs
from ...runtime.memory import frozen
from .. import checks
from ..base import Index
from ..collectors import Collector, Nearest
from ..plans import Plan
from ..storage import Rows
from .sparse_rows import SparseRows, finite_csr
from .tables import table_plan

Table = Callable[[Any, Any], np.ndarray]  # from two blocks of rows to their distances

BOOLEAN = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"
NAMES = (
    *BOOLEAN,
    "braycurtis",
    "canberra",
    "correlation",
    "mahalanobis",
    "nan_euclidean",
    "pyfunc",
    "seuclidean",
)
PYTHON_CYCLES = 5000  # of one call
_LARGEST = np.finfo(np.float64).max  # stands for NaN while a search runs, so that it ranks last


def _filled_by(kernel: Callable[..., None], *options: Any) -> Table:
    def table(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(queries), len(rows)))
        kernel(*options, queries, rows, out)
        return out

    return table


def _nan_euclidean(missing_values: float = np.nan, squared: bool = False) -> Table:
    return _filled_by(pairs.nan_euclidean, float(missing_values), bool(squared))


def _compiled(function: Any, options: dict[str, Any]) -> Table:
    arguments = inspect.signature(function.py_func).bind(None, None, **options)
    arguments.apply_defaults()
    return _filled_by(pairs.apply, function, arguments.args[2:])


def _interpreted(function: Callable[..., float], options: dict[str, Any]) -> Table:
    def split(block: Any) -> list[Any]:
        return [block[[row]] for row in range(block.shape[0])] if sparse.issparse(block) else list(block)

    def table(queries: Any, rows: Any) -> np.ndarray:
        out, others = np.empty((queries.shape[0], rows.shape[0])), split(rows)
        for distances, query in zip(out, split(queries), strict=True):
            found = [function(query, row, **options) for row in others]
            values = np.ravel(found)
            if values.size != len(others) or (values.dtype.kind not in "buif" and None in found):
                raise TypeError(f"metric must return one number for two rows, not {found[0]!r}")
            distances[:] = values
        return out

    return table


def _scipy(name: str, options: dict[str, Any], width: int) -> Table:
    from scipy.spatial.distance import cdist

    if name == "mahalanobis" and "V" in options:
        options = {"VI": np.linalg.inv(options["V"])}
    # SciPy would estimate these from each block, which would make the metric differ from block to block.
    needed, shape = {"seuclidean": ("V", (width,)), "mahalanobis": ("VI", (width, width))}.get(name, ("", ()))
    if needed and np.shape(options.get(needed, 0)) != shape:
        raise ValueError(f"The {needed!r} parameter is required for the {name} metric, with shape {shape}")
    measure = functools.partial(
        cdist, metric="rogerstanimoto" if name == "sokalmichener" else name, **options
    )
    measure(*np.ones((2, 1, width), bool if name in BOOLEAN else float))  # a wrong option fails at once
    return (lambda queries, rows: measure(queries != 0, rows != 0)) if name in BOOLEAN else measure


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

    def __init__(
        self, data: Any, metric: Any, *, copy: bool = True, n_jobs: int | None = None, **options: Any
    ) -> None:
        super().__init__(n_jobs)
        checks.metric(metric)
        if metric == "pyfunc":
            metric = options.pop("func", None)
        self._metric, self._options = metric, deepcopy(options)
        self._in_python = callable(metric) and not is_jitted(metric)
        self._sparse = self._in_python and sparse.issparse(data)
        rows = self._rows(data, "data", None, copy)
        self._stored = rows if isinstance(rows, SparseRows) else Rows(rows)
        self._width = self.data.shape[1]
        self._table = self._resolve(metric, self._options)

    def _resolve(self, metric: Any, options: dict[str, Any]) -> Table:
        if callable(metric):
            return (_interpreted if self._in_python else _compiled)(metric, options)
        if hasattr(metric, "pairwise"):
            return metric.pairwise
        if metric not in NAMES:
            error = ValueError if isinstance(metric, str) else TypeError
            raise error(f"metric must be a function or a name, such as {', '.join(NAMES)}; not {metric!r}")
        return (
            _nan_euclidean(**options) if metric == "nan_euclidean" else _scipy(metric, options, self._width)
        )

    @property
    def data(self) -> Any:
        """The stored rows."""
        return _array(self._stored)

    def __repr__(self) -> str:
        return f"<FunctionIndex: {len(self)} rows, {self._width} columns, {self._metric}>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, "metric": self._metric, **self._options}

    def _rows(self, values: Any, name: str, width: int | None, copy: bool) -> np.ndarray | SparseRows:
        if self._sparse:
            return SparseRows(finite_csr(values, name, width))
        if self._metric != "nan_euclidean":
            return frozen(checks.vectors(values, name, width=width, copy=copy, n_jobs=self.n_jobs))
        array = checks.real_array(values, name)
        gaps = np.isnan(array)
        rows = checks.vectors(np.where(gaps, 0, array), name, width=width)
        if gaps.any():
            rows[gaps] = np.nan
        return frozen(rows)

    def _checked(self, values: Any, name: str) -> np.ndarray | SparseRows:
        return self._rows(values, name, self._width, False)

    def _extended(self, stored: Any, rows: Any) -> Rows | SparseRows:
        return (
            SparseRows(sparse.vstack([stored.matrix, rows.matrix], "csr"))
            if self._sparse
            else stored.extended(rows)
        )

    def _plan(self, stored: Any, queries: Any, k: int | None, mask: np.ndarray | None) -> Plan:
        rows, asked = _array(stored), _array(stored if queries is None else queries)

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


def _array(rows: Any) -> Any:
    return rows.matrix if isinstance(rows, SparseRows) else rows.array if isinstance(rows, Rows) else rows
