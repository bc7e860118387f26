"""One tree over a run of rows: building it, and walking it for a chunk of queries."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...kernels import metrics, selection
from ...kernels.trees import FAN, FAN_BITS, LEAF, build, spaces, takers
from ...kernels.trees.nodes import Balls, Boxes, describe
from ...kernels.trees.walk import Tree, sort_by_home, walk
from ...runtime import threads
from ...runtime.memory import aligned, frozen
from .. import work
from ..collectors import Collector, Nearest, Within
from ..embedding import directions, on_sphere
from ..metric import Metric

TASK_LEAVES = 2**12  # a subtree of this size is built by one kernel call
NO_MASK, NO_TURNS = np.empty(0, bool), np.empty((2, 0), np.int32)


class Geometry:
    """The space in which trees prune for a metric, and the kind of node that they do it with."""

    def __init__(self, metric: Metric, boxes: bool) -> None:
        self.metric, self.boxes, self.width = metric, boxes, metric.referee.weights.size
        self.embedded = metric.name in ("cosine", "haversine")
        # A total rounds once for each column, and its root may move it by p times a few ulp.
        rounding, p = (self.width + 32) * 2.0**-50, metric.p if metric.name == "minkowski" else 1.0
        stretch = math.exp(rounding * max(p, 2)) if rounding * p < 700 else math.inf
        # A root that underflows is off by up to 2**-1074. Below p = 1, that is far more as a total.
        floor, weights = max(metrics.SAFE, 2.0 ** (-1070 * min(p, 1))), metric.referee.weights
        self.space: Any
        if self.embedded:
            self.scales = frozen(np.ones(self.width + 1))
            chords, in_float32 = metrics.Euclidean(self.scales, 2.0), 2.0**-23
            kind = spaces.Directions if metric.name == "cosine" else spaces.Sphere
            error = math.sqrt(2 * rounding) if metric.name == "cosine" else rounding
            self.space = kind(chords, stretch, floor, metric.referee, error + in_float32)
        else:
            self.scales = frozen(np.where(weights > 0, weights ** (1 / max(metric.p, 1)), 0))
            self.space = spaces.Direct(metric.referee, stretch, floor)

    def points(self, rows: np.ndarray, query: bool) -> np.ndarray:
        """Rows as the tree sees them. Queries are float64."""
        if not self.embedded:
            return rows
        points = np.empty((len(rows), self.width + 1), np.float64 if query else np.float32)
        cosine = self.metric.name == "cosine"
        with np.errstate(under="ignore"):
            for span in threads.spans(len(rows), 2**16 // self.width):
                points[span] = directions(rows[span], query) if cosine else on_sphere(rows[span])
        return points if query else frozen(points)


class Layout(NamedTuple):
    """The order of a tree's rows, and the halvings that made it. It does not depend on the CPU."""

    order: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray


def _lay_out(points: np.ndarray, scales: np.ndarray, team: int) -> Layout:
    leaves = -(-len(points) // LEAF)
    span = 1 << (leaves - 1).bit_length()
    layout = Layout(np.arange(len(points), dtype=np.int32), np.zeros(span, np.int32), np.full(span, np.inf))

    def halve(task: tuple[int, int, int]) -> None:
        room = min(task[1] * LEAF, len(points) - task[0] * LEAF) + build.LANES
        build.divide(points, scales, *layout, *task, np.empty((2, room)), np.empty(room, np.int32))

    while span > 1:
        whole = span <= TASK_LEAVES and (team == 1 or leaves >= 3 * team * span or span == 2)
        threads.each(halve, [(first, span, 2 if whole else span) for first in range(0, leaves, span)], team)
        span = 1 if whole else span // 2
    return layout


def _bound(geometry: Geometry, leaves: np.ndarray, ahead: np.ndarray, team: int) -> tuple[Any, np.ndarray]:
    """The nodes above some leaves, and the first node of each level."""
    width, sizes = leaves.shape[1], [-(-len(leaves) // FAN)]
    while sizes[-1] > 1:
        sizes.append(-(-sizes[-1] // FAN))
    levels = np.cumsum([0, *sizes[:-1]])
    planes = aligned((sum(sizes), 1 + 2 * width if geometry.boxes else 2 + width, FAN), float)
    planes[levels + sizes - 1] = 0  # the last node of a level may lack children
    metric = geometry.metric
    strict = metric.weights is None and metric.p >= 1 and metric.name != "sqeuclidean"  # squares underflow
    nodes: Any = Boxes(planes, strict) if geometry.boxes else Balls(planes, metric.name == "hamming")

    def bound(task: tuple[int, int, int]) -> None:
        describe(nodes, geometry.space, leaves, ahead, levels, *task, np.empty(width))

    tasks = [
        (level, part.start, part.stop)
        for level, size in enumerate(sizes)
        for part in threads.spans(size * FAN, (2**17 // width) >> FAN_BITS * level, team)
    ]
    threads.each(bound, tasks, team)
    return nodes, levels


@dataclasses.dataclass(frozen=True)
class BuiltTree:
    geometry: Geometry
    arrays: Tree
    nodes: Any

    @classmethod
    def over(
        cls,
        geometry: Geometry,
        rows: np.ndarray,
        offset: int,
        n_jobs: int | None,
        layout: Layout | None = None,
    ) -> "BuiltTree":
        """The rows' indices start at `offset`. The tree keeps `rows` only if the geometry is embedded."""
        points = geometry.points(rows, query=False)
        count, width = -(-len(rows) // LEAF), points.shape[1]
        team = threads.count(n_jobs, len(rows) * (100 + 4 * width))
        order, axes, cuts = layout or _lay_out(points, geometry.scales, team)
        leaves, ahead = aligned((count, width, LEAF), points.dtype), np.empty(count)
        parts = threads.spans(count, 2**17 // width, team)
        threads.each(
            lambda part: build.fill_leaves(points, order, leaves, part.start, part.stop), parts, team
        )
        build.count_copies(rows, order, ahead)
        nodes, levels = _bound(geometry, leaves, ahead, team)
        kept = rows if geometry.embedded else frozen(np.empty((0, width), rows.dtype))
        return cls(geometry, Tree(leaves, order, levels, axes, cuts, kept, offset), nodes)

    def __len__(self) -> int:
        return len(self.arrays.order)

    @property
    def layout(self) -> Layout:
        return Layout(self.arrays.order, self.arrays.axes, self.arrays.cuts)

    def rows(self) -> np.ndarray:
        """The rows, in order of index."""
        leaves, order = self.arrays.leaves, self.arrays.order
        if self.geometry.embedded:
            return self.arrays.rows
        rows = np.empty((len(order), leaves.shape[1]), leaves.dtype)
        for span in threads.spans(len(leaves), 2**12):
            own = order[span.start * LEAF : span.stop * LEAF]
            rows[own] = leaves[span].transpose(0, 2, 1).reshape(-1, rows.shape[1])[: len(own)]
        return rows

    def _turns(self, points: np.ndarray) -> np.ndarray:
        count = len(points)
        turns = np.empty((2, count), np.int32)
        starts = np.zeros(min(self.arrays.cuts.size, 1 << count.bit_length() - 1), np.int32)
        sort_by_home(self.arrays, points, np.empty(count, np.int32), starts, turns)
        return turns

    def nearest(self, query: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The k nearest to one unchecked query, for k up to FEW. None if anything is not finite."""
        taker = takers.Few(k, np.empty((1, k)), np.empty((1, k), np.intp), True)
        space, row = self.geometry.space, np.empty(query.size)
        done, read = walk(space, self.nodes, self.arrays, taker, query, query, NO_TURNS, 0, NO_MASK, row)
        work.add("tree nodes", read)
        return (taker.near, taker.indices) if done and taker.near.item(k - 1) < math.inf else None

    def search(
        self, points: np.ndarray, queries: np.ndarray, mask: np.ndarray | None, collector: Collector
    ) -> Iterator[tuple[int, int]]:
        """Fill the collector. Each kernel call yields the queries finished and the leaves and nodes read."""
        count, start, row = len(points), 0, np.empty(points.shape[1])
        turns = self._turns(points) if count > 32 else NO_TURNS
        space, fresh = self.geometry.space, self.arrays.offset == 0
        taker = _within(collector) if isinstance(collector, Within) else _nearest(collector, fresh)
        mask = NO_MASK if mask is None else mask
        while start < count:
            stop, read = walk(space, self.nodes, self.arrays, taker, points, queries, turns, start, mask, row)
            work.add("tree nodes", read)
            if isinstance(collector, Within):
                done = turns[0, start:stop].astype(np.intp) if turns.size else np.arange(start, stop)
                keys, indices = taker.found[:, : taker.used[0]]
                collector.take_packed(keys, indices, done, taker.counts[done])
                taker.used[0] = 0
                if stop == start:  # one query has more rows than there was room for
                    taker = taker._replace(found=np.empty((2, 4 * taker.found.shape[1]), np.int64))
            yield stop - start, read
            start = stop


def _nearest(collector: Nearest, fresh: bool) -> Any:
    k = collector.k
    if k <= takers.FEW:
        return takers.Few(k, collector.distances, collector.indices, fresh)
    room = k + k // 2 + LEAF
    spare = np.empty(selection.work_size(room, k), np.int64)
    return takers.Many(k, collector.keys, collector.indices, np.empty((2, room), np.int64), spare)


def _within(collector: Within) -> Any:
    count = len(collector.radii)
    found = np.empty((2, 0 if collector.count_only else min(2**18, 1024 * count)), np.int64)
    own = np.empty(0, np.int64) if collector.own is None else collector.own
    counts, used = np.empty(count, np.intp), np.zeros(1, np.int64)
    return takers.Inside(collector.k, collector.radii, own, counts, found, used)
