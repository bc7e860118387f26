"""The tree indexes.

Added rows wait in a short tail, which is scanned. A full tail becomes a tree, and a tree is merged into the
one before it once it is a quarter of that size (Bentley and Saxe's logarithmic method). So a row is rebuilt
O(log n) times, and a query walks O(log n) trees.
"""

import dataclasses
import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ...inputs import arrays, checks, files, frames
from ...runtime import capacity, subnormals, threads
from ...runtime.buffers import frozen
from ...runtime.lazy import lazy
from ...searching.plans import Plan
from ...searching.results import Collector, Nearest, Within
from ...searching.storage import Rows
from ..base import Index
from ..metric import NAMES, Metric, resolve
from .building import Layout
from .geometry import Geometry
from .tree import BuiltTree

TAIL = 1024
MOST_ROWS = 2**31 - 1  # a tree's order is int32
CHUNK_PAIRS = 2**19  # about how many rows a chunk of radius queries may find
_FLOAT64 = np.dtype(np.float64)


@dataclasses.dataclass(frozen=True)
class _Forest:
    trees: tuple[BuiltTree, ...]
    planted: int  # the rows in them
    tail: Rows

    def __len__(self) -> int:
        return self.planted + len(self.tail)

    @lazy
    def only(self) -> BuiltTree | None:
        """The tree that holds every row, if one does."""
        return self.trees[0] if len(self.trees[0]) == len(self) else None

    def rows(self, first: int = 0) -> np.ndarray:
        """The rows from those of tree `first` on."""
        parts = [tree.rows() for tree in self.trees[first:]] + [self.tail.array] * bool(len(self.tail))
        return frozen(parts[0] if len(parts) == 1 else np.concatenate(parts))


def _refusal(metric: Metric, boxes: bool) -> str | None:
    """Why a kd-tree (`boxes`) or a ball tree cannot serve a metric, if it cannot."""
    if not metric.bounded:
        return (
            f"no tree serves {metric.name!r}{' with weights' * (metric.weights is not None)}; use BruteForce"
        )
    if boxes and metric.name in ("cosine", "hamming", "haversine"):
        return f"KDTree serves only the Minkowski family, not {metric.name!r}; use BallTree or BruteForce"
    if not boxes and (metric.p < 1 or metric.name == "sqeuclidean"):
        what = f"p={metric.p}" if metric.p < 1 else repr(metric.name)
        return f"BallTree needs the triangle inequality, which {what} breaks; use KDTree or BruteForce"
    return None


def _metric_among(positional: tuple[str | int, ...], named: dict[str, Any]) -> Any:
    """The metric, from the arguments (metric) or, as in scikit-learn, (leaf_size, metric)."""
    checks.known_options(named, ("metric", "leaf_size", "p", "w", "copy", "n_jobs"), "a tree")
    names = ("leaf_size", "metric") if positional and isinstance(positional[0], Integral) else ("metric",)
    if len(positional) > len(names) or named.keys() & set(names[: len(positional)]):
        raise TypeError("a tree takes (data, metric) or (data, leaf_size, metric), and each of them once")
    given = dict(zip(names, positional, strict=False)) | named
    checks.whole_number(given.get("leaf_size", 1), "leaf_size")
    return given.get("metric", "minkowski")


def _either(queries: Any, X: Any) -> Any:
    if queries is not None:
        raise TypeError("pass queries or X, which is another name for them, but not both")
    return X


class _TreeIndex(Index):
    _boxes: ClassVar[bool]

    @subnormals.kept
    def __init__(
        self,
        data: Any,
        *positional: str | int,
        p: float | None = None,
        w: Any = None,
        copy: bool = True,
        n_jobs: int | None = None,
        _layout: Any = None,
        **named: Any,
    ) -> None:
        super().__init__(n_jobs)
        metric = _metric_among(positional, named)
        checks.metric(metric)
        if hasattr(data, "tocsr"):
            raise ValueError("trees do not serve sparse rows; use SparseIndex, or pass data.toarray()")
        if callable(metric) or (isinstance(metric, str) and metric not in NAMES):
            raise ValueError(
                f"metric {metric!r} is not one of {', '.join(NAMES)}, which trees serve; "
                "build_index picks the index for any other, such as DTWIndex or FunctionIndex"
            )
        rows, self._columns = checks.vectors(data, "data", n_jobs=n_jobs), frames.column_names(data, "data")
        if metric in ("cosine", "haversine") and (copy or files.mapping(rows) is not None):
            capacity.require(rows.nbytes, "a copy of data", "use BruteForce, which can leave it in a file")
            rows = rows.copy()  # these trees keep the rows beside their leaves
        self._metric = resolve(metric, rows.shape[1], p, w)
        if problem := _refusal(self._metric, self._boxes):
            raise ValueError(problem)
        self._geometry, rows = Geometry(self._metric, self._boxes), self._metric.checked(rows, "data")
        self._check_size(len(rows))
        layout = None if _layout is None else Layout(*map(np.array, _layout))
        count = len(rows if layout is None else layout.order)
        tree = BuiltTree.over(self._geometry, rows[:count], 0, n_jobs, layout)
        self._stored = _Forest((tree,), count, Rows(frozen(rows[:0].copy())))
        if count < len(rows):
            self.add(rows[count:])

    @staticmethod
    def _check_size(rows: int) -> None:
        if rows > MOST_ROWS:
            raise ValueError(f"a tree holds at most {MOST_ROWS:,} rows, not {rows:,}; use BruteForce")

    @property
    def data(self) -> np.ndarray:
        """The stored rows, read-only. They are gathered from the leaves each time."""
        return self._stored.rows()

    def __repr__(self) -> str:
        shape = f"{len(self)} rows, {self._geometry.width} columns"
        return f"<{type(self).__name__}: {shape}, {self._metric.name}>"

    def _arguments(self) -> dict[str, Any]:
        stored = self._stored
        return {"data": stored.rows(), **self._metric.options, "_layout": tuple(stored.trees[0].layout)}

    def _checked(self, values: Any, name: str) -> np.ndarray:
        rows = checks.rows_like(values, name, self._stored.tail.dtype, self._geometry.width, self.n_jobs)
        return self._metric.checked(rows, name)

    def _extended(self, stored: _Forest, rows: np.ndarray) -> _Forest:
        self._check_size(len(stored) + len(rows))
        grown = _Forest(stored.trees, stored.planted, stored.tail.extended(rows))
        if len(grown.tail) < TAIL:
            return grown
        kept, start = len(stored.trees), stored.planted
        while kept and 4 * (len(grown) - start) >= len(stored.trees[kept - 1]):
            kept -= 1
            start -= len(stored.trees[kept])
        tree = BuiltTree.over(self._geometry, grown.rows(kept), start, self.n_jobs)
        return _Forest((*stored.trees[:kept], tree), len(grown), Rows(frozen(grown.tail.array[:0].copy())))

    def query(
        self,
        queries: Any = None,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
        *,
        mask: Any = None,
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

    def _cycles(self, rows: int, k: int | None) -> float:
        """Roughly what a query costs."""
        return (300 + 100 * (k or 16)) * min(self._geometry.spread, 1 + rows / 500)

    def _few(self, queries: Any, k: int | None) -> tuple[BuiltTree, np.ndarray, np.ndarray] | None:
        """The one tree, with the points and float64 queries for it, if the search is small and ordinary."""
        stored, geometry = self._stored, self._geometry
        if (
            type(queries) is not np.ndarray
            or queries.shape[1:] != geometry.shape
            or not (tree := stored.only)
        ):
            return None
        count = len(queries)
        if (k or 1) > stored.planted or not count or queries.dtype.char not in "dfl":
            return None
        if count > 1 and count * self._cycles(stored.planted, k) > 2 * threads.WAKING:
            return None
        if geometry.embedded:
            queries = np.ascontiguousarray(self._checked(queries, "queries"), _FLOAT64)
            return tree, geometry.points(queries, query=True), queries
        queries = arrays.as_float64(queries, "queries")
        return tree, queries, queries

    def _nearest_at_once(self, queries: Any, k: Any) -> tuple[np.ndarray, np.ndarray] | None:
        if type(k) is int and k > 0 and (few := self._few(queries, k)):
            return few[0].nearest(few[1], few[2], k)
        return None

    def _within_at_once(self, queries: Any, r: Any) -> tuple[np.ndarray, np.ndarray] | None:
        if isinstance(r, float) and 0 <= r < math.inf and (few := self._few(queries, None)):
            return few[0].within(few[1], few[2], float(r))
        return None

    @subnormals.kept
    def count_reads(self, queries: Any, k: int = 1) -> float:
        """How many leaves and nodes a search reads for the average query: how well the tree prunes.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.KDTree([[row] for row in range(1000)]).count_reads([[500]])
        1.0
        """
        own = frozen(self._accepted(queries, "queries").astype(np.float64))
        points, found = self._geometry.points(own, query=True), Nearest(len(own), checks.whole_number(k, "k"))
        reads = sum(read for tree in self._stored.trees for _, read in tree.search(points, own, None, found))
        return reads / max(len(own), 1)

    def _plan(
        self, stored: _Forest, queries: np.ndarray | None, k: int | None, mask: np.ndarray | None
    ) -> Plan:
        queries = stored.rows() if queries is None else queries
        trees, tail, geometry = stored.trees, stored.tail.array, self._geometry
        if len(queries) * len(tail) * self._metric.cost > 200_000:  # a tree for this call alone costs less
            trees, tail = (*trees, BuiltTree.over(geometry, tail, stored.planted, 1)), tail[:0]
        waiting = np.arange(len(tail))
        if mask is not None:
            waiting = waiting[mask[stored.planted + waiting]]

        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            own = frozen(np.ascontiguousarray(queries[chunk], np.float64))
            points = geometry.points(own, query=True)
            for tree in trees:
                for done, _reads in tree.search(points, own, mask, collector):
                    yield done * len(tree)
            if waiting.size:
                counts = np.full(len(own), waiting.size)
                distances = self._metric.measure(own, tail, waiting[None], counts)
                collector.take(distances, waiting[None] + stored.planted, counts)

        # Long chunks sort into runs of queries that share leaves. Short ones balance the threads.
        each = self._cycles(len(stored), k)
        team = threads.count(self.n_jobs, len(queries) * each)
        size = min(2**18, 2**21 // max(k or 1, geometry.width))
        size = min(size, max(64, int(2e7 / each), len(queries) // (4 * team)))
        return Plan(search, team, threads.spans(len(queries), size, team), [slice(0, len(stored))])

    def _plan_lists(self, stored: _Forest, queries: Any, radii: np.ndarray, mask: np.ndarray | None) -> Plan:
        """Count what a few queries find, and shorten the chunks if their lists would be long."""
        queries = stored.rows() if queries is None else queries
        plan = self._plan(stored, queries, None, mask)
        if plan.chunks[0].stop * len(stored) <= CHUNK_PAIRS or len(queries) < 64:
            return plan
        few = slice(0, len(queries), len(queries) // 32 | 1)
        found = Within(radii[few].copy(), 0, None)
        for _ in plan.search(few, plan.shares[0], found):
            pass
        each = 1 + found.counts.mean()
        pairs = min(max(len(queries) * each / 8, CHUNK_PAIRS / 4), CHUNK_PAIRS)  # so that chunks reuse memory
        size = min(plan.chunks[0].stop, int(pairs / each))
        return dataclasses.replace(plan, chunks=threads.spans(len(queries), size, plan.threads))


class KDTree(_TreeIndex):
    """Exact search through a tree of boxes, the fastest index for narrow rows.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    metric : str
        "euclidean", "sqeuclidean", "manhattan", "chebyshev" or, by default, "minkowski", whose `p` is 2.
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
    _boxes = True


class BallTree(_TreeIndex):
    """Exact search through a tree of balls, for true metrics and for angles.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
    metric : str
        "euclidean", "manhattan", "chebyshev", "minkowski" with p of 1 or more, "hamming", "cosine" or
        "haversine", which takes (latitude, longitude) in radians.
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
    _boxes = False
