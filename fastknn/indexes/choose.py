"""Choosing an index, and searching in one call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from ..inputs import checks, files, frames
from ..metrics.elastic import ElasticMetric
from ..metrics.functions import FunctionMetric, Precomputed
from ..metrics.vector import VectorMetric
from ..runtime import subnormals
from ..searching.plans import Snapshot
from ..searching.searches import as_before
from ..searching.storage import Rows
from . import auto
from .base import Index
from .scan.brute import BruteForce
from .scan.snapshot import Scan
from .scan.stages import NotFinite

ALGORITHMS = "auto", "brute", "kd_tree", "ball_tree"
_INDEX_OPTIONS = "copy", "n_jobs", "device"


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
    """`once` promises a single search, of at least one query, which checks the rows as it reads them."""
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
    k = checks.whole_number(k, "k")
    queries = None if queries is None else checks.whole_number(queries, "queries", 0)
    kind, device = metrics.kind_of(metric), options.get("device", "cpu")
    on_cpu = isinstance(device, str) and device == "cpu"
    if algorithm.endswith("tree"):
        from .trees.index import BallTree, KDTree

        if not on_cpu:
            raise ValueError(f"trees run on the CPU; for device={device!r} use algorithm='brute'")
        options.pop("device", None)
        return (KDTree if algorithm == "kd_tree" else BallTree)(data, metric, **options)
    if issubclass(kind, VectorMetric) and not hasattr(data, "tocsr"):
        rows, trees = checks.table(data, "data"), algorithm == "auto" and on_cpu
        index = _dense_index(rows, metric, trees, k, queries, options, once and on_cpu)
        index.columns = None if rows is data else frames.column_names(data, "data")
        return index
    if not issubclass(kind, FunctionMetric):  # which may take any option
        checks.known_options(options, (*kind.option_names, *_INDEX_OPTIONS), f"metric {metric!r}")
    if issubclass(kind, ElasticMetric):
        from .series.index import DTWIndex

        return DTWIndex(data, metric=metric, **options)
    if not on_cpu:
        what = "sparse rows" if issubclass(kind, VectorMetric) else f"metric {metric!r}"
        raise ValueError(f"device must be 'cpu' for {what}, not {device!r}")
    options.pop("device", None)
    return _other_index(data, metric, kind, options)


def _other_index(data: Any, metric: Any, kind: type[metrics.Metric], options: dict[str, Any]) -> Index:
    """These are imported late, so that dense rows do without SciPy."""
    from .sparse.index import SparseIndex
    from .tables.function import FunctionIndex
    from .tables.precomputed import PrecomputedIndex

    if issubclass(kind, FunctionMetric):
        return FunctionIndex(data, metric, **options)
    if issubclass(kind, Precomputed):
        return PrecomputedIndex(data, **options)
    options.pop("copy", None)  # sparse rows are always copied
    return SparseIndex(data, metric, **options)


def _dense_index(
    rows: np.ndarray, name: str, trees: bool, k: int, queries: int | None, options: dict[str, Any], once: bool
) -> Index:
    copy, n_jobs = options.pop("copy", True), options.pop("n_jobs", None)
    device = options.pop("device", "cpu")
    metric = metrics.vector_metric(name, rows.shape[1], options)
    in_file = rows.nbytes > files.LARGE and files.stays_on_disk(rows, copy)
    if trees and not in_file and (tree := auto.tree_if_faster(rows, metric, k, queries, copy, n_jobs)):
        return tree
    if not once:
        return BruteForce(rows, name, copy=copy, n_jobs=n_jobs, device=device, **options)

    def tree_for(piece: np.ndarray, queries: int) -> Snapshot | None:
        tree = auto.tree_if_faster(piece, metric, k, queries, False, n_jobs)
        return tree.snapshot if tree else None

    index = Index(n_jobs)
    index.snapshot = Scan(metric, Rows(rows), reused=False, tree=tree_for if trees and in_file else None)
    return index


def _length(values: Any) -> int | None:
    shape = getattr(values, "shape", None)
    return shape[0] if shape else len(values) if isinstance(values, list | tuple) else None


@subnormals.kept
def index_for_search(
    data: Any,
    metric: Any,
    queries: int | None,
    k: int,
    mask: ArrayLike | None,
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


def search(
    data: Any,
    queries: Any = None,
    k: int = 1,
    *,
    metric: str | Callable[..., float] = "euclidean",
    mask: ArrayLike | None = None,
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
    calls: list[Callable[..., bool]] = []
    if type(data) is type(queries) is np.ndarray and mask is None and not progress and checks.is_usable(data):
        try:
            calls = _calls(data.shape, data.dtype, queries.shape, k, metric, **options)
        except TypeError:  # an option has no hash
            calls = []
        if calls and (found := as_before((queries.shape, k, functools.partial(calls[0], data)), queries, k)):
            return found
    count, k = _length(data if queries is None else queries), checks.whole_number(k, "k")
    index = index_for_search(data, metric, count, k, mask, options, once=bool(count) and queries is not None)
    try:
        found = index.query(queries, k, mask=mask, progress=progress)
    except NotFinite:
        index.snapshot.check(1)  # type: ignore[attr-defined]
        raise
    if isinstance(index.snapshot, Scan) and index.snapshot.brief:
        calls[:] = [index.snapshot.brief[2].func]  # type: ignore[attr-defined]
    return found


@functools.lru_cache(64, typed=True)
def _calls(*sizes: object, **options: object) -> list[Callable[..., bool]]:
    """Where `search` keeps a scan's `brief` call, without its rows, for the next search of these sizes."""
    return []
