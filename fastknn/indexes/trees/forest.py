"""The state of a tree index: some trees, and a tail of added rows.

Added rows wait in the tail, where each is measured. A full tail becomes a tree, and a tree is merged into the
one before it once it is a quarter of that size (Bentley and Saxe's logarithmic method). So a row is rebuilt
O(log n) times, and a query walks O(log n) trees.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...inputs import rows as inputs
from ...metrics.vector import VectorMetric
from ...runtime import threads
from ...runtime.buffers import frozen
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.plans import Extensible, Plan, Queries
from ...searching.results import ResultSet
from ...searching.storage import Rows
from .geometry import Geometry
from .tree import SORTED_QUERIES, BuiltTree

TAIL = 1024
MOST_ROWS = 2**31 - 1  # a tree's order is int32
# Long chunks sort into runs of queries that share leaves, and short ones balance the threads.
TASK_CYCLES = 2e7
_FLOAT64 = np.dtype(np.float64)


class Route(NamedTuple):
    tail_tree: bool  # whether to build a tree over the tail, for this call alone
    chunk: int  # queries in a task
    cycles: float
    patience: float = costs.SUMMARY_READS  # see `BuiltTree.search`


@functools.lru_cache(256)
def choose(metric: VectorMetric, rows: int, tail: int, queries: int, k: int | None) -> Route:
    each = costs.rough_walk(metric.width, rows, k or costs.RADIUS_ROWS)
    chunk = min(2**18, 2**21 // max(k or 1, metric.width) + 1, max(64, int(TASK_CYCLES / each), queries // 8))
    return Route(queries * tail * costs.exact(metric) > costs.TAIL_TREE, chunk, queries * each)


def check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(f"a tree holds at most {MOST_ROWS:,} rows, not {rows:,}; use BruteForce")


def _search_around_origin(
    trees: tuple[BuiltTree, ...],
    points: np.ndarray,
    queries: np.ndarray,
    mask: np.ndarray | None,
    results: Any,
    advance: Progress,
    patience: float,
) -> None:
    """A query that transforms to the origin is equally far from all rows, so the first k are its nearest."""
    elsewhere, k = points.any(axis=1), results.k
    others = np.flatnonzero(elsewhere)
    branch, walked = results.branch(others), (points[others], queries[others])
    for tree in trees:
        tree.search(*walked, mask, branch, advance, patience)
        rows, offset, size = tree.arrays.rows, tree.arrays.offset, len(tree)
        allowed = np.arange(min(size, k)) if mask is None else np.flatnonzero(mask[offset : offset + size])
        first = allowed[None, :k].copy()
        counts = np.where(elsewhere, 0, first.size)
        results.admit(tree.geometry.metric.measure(queries, rows, first, counts), first, counts, offset)
    results.absorb(others, branch)


class Forest(Extensible):
    metric: VectorMetric
    cheap_queries = True

    def __init__(self, geometry: Geometry, trees: tuple[BuiltTree, ...], tail: Rows) -> None:
        self.metric, self.geometry, self.trees, self.tail = geometry.metric, geometry, trees, tail
        self._built = sum(map(len, trees))
        self._count = self._built + len(tail)

    def __len__(self) -> int:
        return self._count

    def rows(self, first: int = 0) -> np.ndarray:
        """The rows from those of tree `first` on."""
        parts = [tree.rows() for tree in self.trees[first:]] + [self.tail.array] * bool(len(self.tail))
        return frozen(parts[0] if len(parts) == 1 else np.concatenate(parts))

    def arguments(self) -> dict[str, Any]:
        layout = tuple(self.trees[0].layout)
        return {"data": self.rows(), "metric": self.metric.name, **self.metric.options, "_layout": layout}

    def queries(self, values: Any, name: str, n_jobs: int | None) -> Queries:
        return inputs.queries(values, name, self.metric, n_jobs)

    def own_queries(self) -> np.ndarray:
        return self.rows()

    def extended(self, values: Any, n_jobs: int | None) -> "Forest":
        more = inputs.added(values, self.metric, n_jobs)
        if not len(more):
            return self
        check_size(len(self) + len(more))
        grown = Forest(self.geometry, self.trees, self.tail.extended(more))
        if len(grown.tail) < TAIL:
            return grown
        kept, start = len(self.trees), self._built
        while kept and 4 * (len(grown) - start) >= len(self.trees[kept - 1]):
            kept -= 1
            start -= len(self.trees[kept])
        tree = BuiltTree(self.geometry, grown.rows(kept), start, n_jobs)
        return Forest(self.geometry, (*self.trees[:kept], tree), Rows(frozen(grown.tail.array[:0].copy())))

    def route(self, queries: Queries, k: int | None, mask: np.ndarray | None) -> Route:
        route = choose(self.metric, self._count, self._count - self._built, len(queries), k)
        return route._replace(**self.requested) if self.requested else route

    def plan(self, queries: Queries, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        route, trees, waiting = self.route(queries, k, mask), self.trees, None
        if route.tail_tree:
            trees = *trees, BuiltTree(self.geometry, self.tail.array, self._built, 1)
        elif self._count > self._built:
            waiting = np.arange(len(self.tail)) if mask is None else np.flatnonzero(mask[self._built :])
        geometry, metric, tail, built = self.geometry, self.metric, self.tail.array, self._built

        def task(chunk: Queries, _: slice, results: ResultSet, advance: Progress) -> None:
            exact = np.ascontiguousarray(chunk, _FLOAT64)
            points = geometry.points(exact, True) if metric.transforms else exact
            if k and metric.transforms and not points.any(axis=1).all():
                _search_around_origin(trees, points, exact, mask, results, advance, route.patience)
            else:
                for tree in trees:
                    tree.search(points, exact, mask, results, advance, route.patience)
            if waiting is not None:
                counts = np.full(len(exact), waiting.size)
                results.admit(
                    metric.measure(exact, tail, waiting[None], counts), waiting[None], counts, built
                )

        plan = Plan(task, queries, self._count, threads.count(n_jobs, route.cycles), route.chunk)
        if len(queries) <= SORTED_QUERIES and route.cycles < 2 * threads.WAKING and not metric.transforms:
            plan.call = trees[0].whole(k) if len(trees[0]) == self._count else None
        return plan
