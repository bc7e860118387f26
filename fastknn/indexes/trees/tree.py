"""One tree over a run of rows, and walking it for a chunk of queries."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...kernels import radius, selection
from ...kernels.trees import LEAF, takers
from ...kernels.trees.walk import Tree, sort_by_home, walk
from ...runtime import threads, work
from ...runtime.buffers import frozen
from ...runtime.jit import entry
from ...searching.results import Collector, Nearest, Within
from .building import Layout, plant
from .geometry import Geometry

NO_MASK, NO_TURNS, NO_OWN = np.empty(0, bool), np.empty((2, 0), np.int32), np.empty(0, np.int64)
_INT64 = np.dtype(np.int64)


@dataclasses.dataclass
class BuiltTree:
    geometry: Geometry
    arrays: Tree
    nodes: Any
    _walks: dict[type, Callable[..., tuple[int, int]]] = dataclasses.field(default_factory=dict)  # by taker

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
        return cls(geometry, *plant(geometry, rows, offset, n_jobs, layout))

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

    def _walk_all(self, kind: type, taker: tuple[Any, ...], points: np.ndarray, queries: np.ndarray) -> bool:
        """Walk a few queries in their own order, given a taker's fields. False if one is not finished."""
        space, row, start = self.geometry.space, np.empty(points.shape[1]), 0
        if not (code := self._walks.get(kind)):
            examples = kind(*taker), frozen(points), frozen(queries), NO_TURNS, 0, NO_MASK, row
            code = self._walks[kind] = entry(walk, space, self.nodes, self.arrays, *examples)
        while start < len(points):
            stop, read = code(
                space, self.nodes, self.arrays, taker, points, queries, NO_TURNS, start, NO_MASK, row
            )
            work.add("tree nodes", read)
            if stop == start:
                return False
            start = stop
        return True

    def nearest(
        self, points: np.ndarray, queries: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The k nearest to a few unchecked queries. None if anything is not finite."""
        shape = len(queries), k
        near, indices = np.empty(shape), np.empty(shape, _INT64)
        if k <= takers.FEW:
            done = self._walk_all(takers.Few, (k, near, indices, True), points, queries)
        else:
            done = self._walk_all(
                takers.Many, _nearest(Nearest(*shape, (near, indices)), True), points, queries
            )
        return (
            (near, indices) if done and near.item(near.argmax() if shape[0] > 1 else -1) < math.inf else None
        )

    def within(
        self, points: np.ndarray, queries: np.ndarray, r: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Likewise, lists of the indices and distances within a finite radius. None also if they are long."""
        count = len(queries)
        counts, used = np.empty(count, _INT64), np.zeros(1, _INT64)
        found, radii = np.empty((2, 128 * count + 1024), _INT64), np.array([r] * count)
        if not self._walk_all(takers.Inside, (Within.k, radii, NO_OWN, counts, found, used), points, queries):
            return None
        kept, ends = found[:, : used.item()].copy(), np.add.accumulate(counts) if count > 1 else counts
        indices, distances, start = kept[0], kept[1].view(np.float64), 0
        radius.sort_by_index(indices, kept[1], ends, found)
        lists = np.empty(count, object), np.empty(count, object)
        for q, stop in enumerate(ends.tolist()):
            lists[0][q], lists[1][q], start = indices[start:stop], distances[start:stop], stop
        return lists

    def search(
        self, points: np.ndarray, queries: np.ndarray, mask: np.ndarray | None, collector: Collector
    ) -> Iterator[tuple[int, int]]:
        """Fill the collector. Each kernel call yields the queries finished and the leaves and nodes read."""
        count, start, row = len(points), 0, np.empty(points.shape[1])
        turns = self._turns(points) if count > 32 else NO_TURNS
        space, fresh = self.geometry.space, self.arrays.offset == 0
        taker: Any = _within(collector) if isinstance(collector, Within) else _nearest(collector, fresh)
        mask = NO_MASK if mask is None else mask
        while start < count:
            stop, read = walk(space, self.nodes, self.arrays, taker, points, queries, turns, start, mask, row)
            work.add("tree nodes", read)
            if isinstance(collector, Within):
                done = turns[0, start:stop].astype(np.intp) if turns.size else np.arange(start, stop)
                taker = _hand_over(taker, done, collector)
            yield stop - start, read
            start = stop


def _nearest(collector: Nearest, fresh: bool) -> Any:
    k = collector.k
    if k <= takers.FEW:
        return takers.Few(k, collector.distances, collector.indices, fresh)
    room = k + k // 2 + LEAF
    spare = np.empty(selection.work_size(room, k), _INT64)
    return takers.Many(k, collector.keys, collector.indices, np.empty((2, room), _INT64), spare)


def _within(collector: Within) -> takers.Inside:
    count = len(collector.radii)
    found = np.empty((collector.columns, min(2**17, 1024 * count)), _INT64)
    own = NO_OWN if collector.own is None else collector.own
    return takers.Inside(
        collector.k, collector.radii, own, np.empty(count, _INT64), found, np.zeros(1, _INT64)
    )


def _hand_over(taker: takers.Inside, done: np.ndarray, collector: Within) -> takers.Inside:
    """Give the collector the lists of the queries that are `done`, and return the taker to go on with."""
    found = taker.found[:, : taker.used[0]] if collector.columns else np.empty((1, 0), _INT64)
    collector.take_packed(found[-1], found[0], done, taker.counts[done])
    taker.used[0] = 0
    if done.size:
        return taker
    return taker._replace(
        found=np.empty((collector.columns, 4 * taker.found.shape[1]), _INT64)
    )  # one long list
