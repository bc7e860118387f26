"""Dense rows under a vector metric: those that an index stores, adds or is asked about."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..kernels import finite
from ..runtime.buffers import frozen
from ..runtime.jit import entry
from . import arrays, checks

FEW_VALUES = 2**12  # so few queries are converted whole, and more a chunk at a time


def all_finite(table: np.ndarray) -> bool:
    """For float64 in C order. The first call puts the compiled code in this function's place."""
    globals()["all_finite"] = entry(finite.all_finite, frozen(table))
    return all_finite(table)


class Domain(Protocol):
    width: int
    has_domain: bool

    def check_domain(self, rows: np.ndarray, name: str, first: int = 0) -> None: ...


class Densified:
    """Sparse queries to dense rows. A task makes its own chunk of them dense."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return self._matrix.shape[0]

    def __getitem__(self, chosen: slice | np.ndarray) -> "Densified":
        return Densified(self._matrix[chosen])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return self._matrix.toarray().astype(dtype, copy=False)


def stored(
    array: np.ndarray, name: str, metric: Domain, copy: bool, n_jobs: int | None, first: int = 0
) -> np.ndarray:
    """A table's rows, checked, read-only and in a stored type. Errors number them from `first`."""
    rows = checks.prepared(array, name, copy=copy, n_jobs=n_jobs, first=first)
    metric.check_domain(rows, name, first)
    return frozen(rows)


def added(values: ArrayLike, metric: Domain, n_jobs: int | None) -> np.ndarray:
    return stored(checks.table(values, "rows", metric.width), "rows", metric, False, n_jobs)


def queries(values: Any, name: str, metric: Domain, n_jobs: int | None) -> np.ndarray | Densified:
    if type(values) is not np.ndarray and hasattr(values, "tocsr"):
        from .sparse import finite_csr  # dense rows do without SciPy

        densified = Densified(finite_csr(values, name, metric.width))
        if metric.has_domain:
            metric.check_domain(np.asarray(densified), name)
        return densified
    array = checks.table(values, name, metric.width)
    if array.size > FEW_VALUES:
        return stored(array, name, metric, False, n_jobs)
    exact = arrays.as_float64(array, name)
    if not all_finite(exact):
        raise checks.not_finite(exact, name)
    if metric.has_domain:
        metric.check_domain(exact, name)
    return exact
