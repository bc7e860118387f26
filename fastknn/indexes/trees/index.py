"""The tree indexes."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ... import metrics
from ...inputs import checks, files, frames
from ...inputs import rows as inputs
from ...metrics.base import Tree
from ...runtime import capacity, subnormals
from ...runtime.buffers import frozen
from ...searching.results import Nearest
from ...searching.storage import Rows
from ..base import ExtensibleIndex, Index
from .building import Layout
from .forest import Forest, check_size
from .geometry import Geometry
from .tree import BuiltTree

_NEEDS = {
    "kd_tree": "KDTree serves only metrics that grow with each column's difference",
    "ball_tree": "BallTree needs the triangle inequality",
}


def _take_metric(positional: tuple[str | int, ...], named: dict[str, Any]) -> object:
    """The metric, from the arguments (metric) or, as in scikit-learn, (leaf_size, metric)."""
    names = ("leaf_size", "metric") if positional and isinstance(positional[0], Integral) else ("metric",)
    if len(positional) > len(names) or named.keys() & set(names[: len(positional)]):
        raise TypeError("a tree takes (data, metric) or (data, leaf_size, metric), and each of them once")
    named |= zip(names, positional, strict=False)
    checks.whole_number(named.pop("leaf_size", 1), "leaf_size")
    return named.pop("metric", "minkowski")


def _either(queries: Any, X: Any) -> Any:
    if queries is not None:
        raise TypeError("pass queries or X, which is another name for them, but not both")
    return X


class TreeIndex(ExtensibleIndex):
    snapshot: Forest
    _kind: ClassVar[Tree]

    @subnormals.kept
    def __init__(
        self,
        data: ArrayLike,
        *positional: str | int,
        copy: bool = True,
        n_jobs: int | None = None,
        _layout: tuple[np.ndarray, ...] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(n_jobs)
        name = _take_metric(positional, options)
        if hasattr(data, "tocsr"):
            raise ValueError("trees do not serve sparse rows; use SparseIndex, or pass data.toarray()")
        array, self.columns = checks.table(data, "data"), frames.column_names(data, "data")
        if callable(name):
            raise ValueError("trees serve only built-in metrics; for a function, use FunctionIndex")
        metric = metrics.vector_metric(name, array.shape[1], options)
        if self._kind not in metric.trees:
            others = [kind.__name__ for kind in (KDTree, BallTree) if kind._kind in metric.trees]
            what = repr(metric.name) + (f" with p={metric.p}" if metric.p < 1 else "")
            raise ValueError(
                f"{_NEEDS[self._kind]}, and not {what}; use {' or '.join([*others, 'BruteForce'])}"
            )
        check_size(len(array))
        rows = inputs.stored(array, "data", metric, False, n_jobs)
        if (
            metric.transforms
            and np.may_share_memory(rows, array)
            and (copy or files.mapping(rows) is not None)
        ):
            capacity.require(rows.nbytes, "a copy of data", "use BruteForce, which can leave it in a file")
            rows = frozen(rows.copy())  # these trees keep the rows beside their leaves
        layout = None if _layout is None else Layout(*map(np.array, _layout))
        geometry = Geometry(metric, self._kind == "kd_tree")
        count = len(rows if layout is None else layout.order)
        tree = BuiltTree(geometry, rows[:count], 0, n_jobs, layout)
        self.snapshot = Forest(geometry, (tree,), Rows(frozen(rows[:0].copy())))
        if count < len(rows):
            self.add(rows[count:])

    @property
    def data(self) -> np.ndarray:
        """The stored rows, read-only. They are gathered from the leaves each time."""
        return self.snapshot.rows()

    def __repr__(self) -> str:
        metric = self.snapshot.metric
        return f"<{type(self).__name__}: {len(self)} rows, {metric.width} columns, {metric.name}>"

    def query(
        self,
        queries: Any = None,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
        *,
        mask: ArrayLike | None = None,
        progress: bool = False,
        X: Any = None,
    ) -> Any:
        """As `BruteForce.query`. `dualtree`, `breadth_first` and `sort_results` change no answer here.

        `X` is scikit-learn's name for `queries`.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.KDTree([[0, 0], [3, 4], [1, 0]]).query([[3, 0]], k=2)
        (array([[2., 3.]]), array([[2, 0]]))
        """
        queries = queries if X is None else _either(queries, X)
        return Index.query(self, queries, k, mask=mask, return_distance=return_distance, progress=progress)

    def query_radius(self, queries: Any = None, *arguments: Any, X: Any = None, **options: Any) -> Any:
        """As `BruteForce.query_radius`. `X` is scikit-learn's name for `queries`.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.KDTree([[0, 0], [3, 4], [1, 0]]).query_radius(X=[[0, 0]], r=1)[0]
        array([0, 2])
        """
        return Index.query_radius(self, queries if X is None else _either(queries, X), *arguments, **options)

    @subnormals.kept
    def count_reads(self, queries: Any, k: int = 1) -> float:
        """How many leaves and nodes a search reads for the average query: how well the tree prunes.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.KDTree([[row] for row in range(1000)]).count_reads([[500]])
        1.0
        """
        self._check_columns(queries, "queries")
        forest, k = self.snapshot, checks.whole_number(k, "k")
        exact = np.ascontiguousarray(forest.queries(queries, "queries", self.n_jobs), np.float64)
        capacity.require(16.0 * len(exact) * k, f"k = {k:,} neighbours of each query", "lower k")
        points, found = forest.geometry.points(exact, True), Nearest(len(exact), k)
        reads = sum(tree.search(points, exact, None, found, float) for tree in forest.trees)
        return reads / max(len(exact), 1)


class KDTree(TreeIndex):
    """Exact search through a tree of boxes, the fastest index for narrow rows.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    metric : str
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "canberra" or, by default, "minkowski", whose
        `p` is 2.
    p, w, copy, n_jobs
        As for `BruteForce`. The leaves are always a copy.
    leaf_size : int
        Accepted as in scikit-learn, also before `metric`. Leaves hold 32 rows, to suit the vector registers.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.KDTree([[0, 0], [3, 4], [1, 0]]).query_radius([[0, 0]], 1, count_only=True)
    array([2])
    """

    __module__ = "fastknn"
    _kind = "kd_tree"


class BallTree(TreeIndex):
    """Exact search through a tree of balls, for true metrics and for angles.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    metric : str
        "euclidean", "manhattan", "chebyshev", "minkowski" with p of 1 or more, "canberra", "hamming",
        "cosine" or "haversine", which takes (latitude, longitude) in radians.
    p, w, copy, n_jobs, leaf_size
        As for `KDTree`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastknn as fk
    >>> cities = fk.BallTree(np.radians([[48.9, 2.4], [35.7, 139.7]]), metric="haversine")
    >>> angles, indices = cities.query(np.radians([[51.5, -0.1]]))
    >>> int(indices[0, 0]), round(6371 * angles[0, 0])
    (0, 339)
    """

    __module__ = "fastknn"
    _kind = "ball_tree"
