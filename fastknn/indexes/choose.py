"""Choosing an index, and searching in one call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..inputs import arrays, checks, files, frames
from ..runtime import subnormals
from .auto import tree_if_faster
from .base import Index
from .passing import Passing
from .scan import streaming
from .scan.brute import BruteForce
from .scan.glancing import nearest_at_once
from .special.choose import special_index

ALGORITHMS = "auto", "brute", "kd_tree", "ball_tree"
_DENSE_OPTIONS = "p", "w", "copy", "n_jobs", "device"


@subnormals.kept
def build_index(
    data: Any,
    metric: str | Callable[..., float] = "euclidean",
    *,
    algorithm: str = "auto",
    k: int = 1,
    queries: int | None = None,
    **options: Any,
) -> Index:
    """Build the index that suits the data and the metric. Its class tells which was chosen.

    The choice is deterministic, and never changes an answer.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        Or a sparse matrix, or a collection of series for ``metric="dtw"``.
    metric : str
        One of those of `BruteForce` or `FunctionIndex`, "precomputed" or "dtw".
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}
        "auto" weighs the size of the data, its intrinsic dimension, the metric, `k` and `queries`.
    k : int
        How many neighbours will be asked for.
    queries : int, optional
        How many queries there will be in all. The default assumes about half as many as rows.
    **options
        The metric's own, such as `p` and `w`, and the index's, such as `copy`, `n_jobs` and `device`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastknn as fk
    >>> rng = np.random.default_rng(0)
    >>> fk.build_index(rng.random((100_000, 3)))
    <KDTree: 100000 rows, 3 columns, euclidean>
    >>> fk.build_index(rng.random((100_000, 30)))
    <BruteForce: 100000 rows, 30 columns, euclidean>
    """
    return _choose(data, metric, algorithm, k, queries, options, once=False)


def _choose(
    data: Any, metric: Any, algorithm: str, k: int, queries: int | None, options: dict[str, Any], once: bool
) -> Index:
    """`once` promises a single search, of queries that are not the rows themselves."""
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
    k = checks.whole_number(k, "k")
    queries = None if queries is None else checks.whole_number(queries, "queries", 0)
    checks.metric(metric)
    on_cpu = str(options.get("device", "cpu")) == "cpu"
    if algorithm.endswith("tree"):
        from .trees.index import BallTree, KDTree

        if not on_cpu:
            raise ValueError(f"trees run on the CPU; for device={options['device']!r} use algorithm='brute'")
        checks.known_options(options, (*_DENSE_OPTIONS, "leaf_size"), f"algorithm {algorithm!r}")
        options.pop("device", None)
        return (KDTree if algorithm == "kd_tree" else BallTree)(data, metric, **options)
    if (special := special_index(data, metric, options)) is not None:
        return special
    if metric == "dtw":
        from .series.index import DTWIndex

        known = "window", "band", "normalize", "layout", "copy", "n_jobs", "device"
        checks.known_options(options, known, "metric 'dtw'")
        return DTWIndex(data, **options)
    checks.known_options(options, _DENSE_OPTIONS, f"metric {metric!r}")
    rows = arrays.real_array(data, "data")
    index = _dense_index(rows, metric, algorithm == "auto" and on_cpu, k, queries, options, once and on_cpu)
    index._columns = frames.column_names(data, "data")
    return index


def _dense_index(
    rows: np.ndarray,
    metric: str,
    trees: bool,
    k: int,
    queries: int | None,
    options: dict[str, Any],
    once: bool,
) -> Index:
    if trees and (
        rows.nbytes <= streaming.BLOCK_BYTES or not files.stays_on_disk(rows, options.get("copy", True))
    ):
        if (tree := tree_if_faster(rows, metric, k, queries, options)) is not None:
            return tree
        trees = False
    return Passing(rows, metric, trees=trees, **options) if once else BruteForce(rows, metric, **options)


def _length(values: Any) -> int | None:
    shape = getattr(values, "shape", None)
    return shape[0] if shape else len(values) if isinstance(values, list | tuple) else None


def index_for_search(
    data: Any,
    metric: Any,
    queries: int | None,
    k: int,
    mask: Any,
    options: dict[str, Any],
    once: bool = False,
) -> Index:
    """The index for one search, during which `data` stays as it is."""
    sparseness = 1
    if mask is not None:
        with checks.blaming("mask"):
            sparseness = np.size(mask) // (int(np.count_nonzero(mask)) or 1) or 1
    own = {"copy": False, **options}
    return _choose(data, metric, own.pop("algorithm", "auto"), k * sparseness, queries, own, once)


@subnormals.kept
def search(
    data: Any,
    queries: Any = None,
    k: int = 1,
    *,
    metric: str | Callable[..., float] = "euclidean",
    mask: Any = None,
    progress: bool = False,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the k nearest rows of `data` for each query, sorted by (distance, index).

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        Or a sparse matrix, or a collection of series for ``metric="dtw"``.
    queries : array-like, shape (queries, columns), or None
        None searches each row against the others.
    k : int
        How many neighbours to find for each query.
    metric : str
        As for `build_index`.
    mask : array-like of bool, optional
        One for each row. Only rows marked True are returned.
    progress : bool
        Show a progress bar.
    **options
        The metric's own, such as `p` and `w`, and `algorithm`, `n_jobs` and `device` as for `build_index`.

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
    if mask is None and not (options or progress) and (found := nearest_at_once(data, queries, k, metric)):
        return found
    count, k = _length(data if queries is None else queries), checks.whole_number(k, "k")
    index = index_for_search(data, metric, count, k, mask, options, once=bool(count) and queries is not None)
    return index.query(queries, k, mask=mask, progress=progress)
