"""Choosing an index, and searching in one call."""

from typing import Any

import numpy as np

from .base import Index
from .brute import BruteForce
from .special import special_index


def build_index(
    data: Any,
    metric: str = "euclidean",
    *,
    algorithm: str = "auto",
    k: int = 1,
    queries: int | None = None,
    **options: Any,
) -> Index:
    """Build the index that suits the data and the metric.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    metric : str
    **options
        The metric's own, such as `p` and `w`, and the index's, such as `copy` and `n_jobs`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.build_index([[1, 0], [0, 1]], metric="cosine").query([[0, 5]])
    (array([[0.]]), array([[1]]))
    """
    if (special := special_index(data, metric, options)) is not None:
        return special
    if metric == "dtw":
        from .dtw_index import DTWIndex

        return DTWIndex(data, **options)
    return BruteForce(data, metric, **options)


def search(
    data: Any,
    queries: Any = None,
    k: int = 1,
    *,
    metric: str = "euclidean",
    mask: Any = None,
    progress: bool = False,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the k nearest rows of `data` for each query, sorted by (distance, index).

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    queries : array-like, shape (queries, columns), or None
        None searches each row against the others.
    k : int
    metric : str
        See `BruteForce`.
    mask : array-like of bool, optional
        One for each row. Only rows marked True are returned.
    progress : bool
        Show a progress bar.
    **options
        The metric's own, such as `p` and `w`, and `n_jobs`.

    Returns
    -------
    distances : ndarray of float64, shape (queries, k)
    indices : ndarray of intp, shape (queries, k)

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.search([[1], [-1], [1], [-1], [0]], [[0]], k=3)
    (array([[0., 1., 1.]]), array([[4, 0, 1]]))
    """
    return build_index(data, metric, copy=False, **options).query(queries, k, mask=mask, progress=progress)
