"""One tree over a run of rows, and walking it for a chunk of queries."""

import math
from collections.abc import Callable

import numpy as np

from ...kernels import results as kinds
from ...kernels.trees import LEAF
from ...kernels.trees.walk import Allowed, sort_by_home, space_bytes, walk
from ...runtime import buffers, threads, work
from ...runtime.buffers import frozen
from ...runtime.jit import entry
from ...runtime.threads import Progress
from ...searching.plans import Call
from ...searching.results import ResultSet
from .building import Layout, build
from .geometry import Geometry
from .masks import EVERY_ROW, summarised

SORTED_QUERIES = 32  # more than this are walked in order of their home leaves
_UNSORTED = np.empty((2, 0), np.int32)
_compiled: dict[tuple[object, ...], dict[type, Callable[..., tuple[int, int]]]] = {}


class BuiltTree:
    def __init__(
        self,
        geometry: Geometry,
        rows: np.ndarray,
        offset: int,
        n_jobs: int | None,
        layout: Layout | None = None,
    ) -> None:
        """The rows' indices start at `offset`. The tree keeps `rows` only if its metric transforms them."""
        self.geometry, (self.arrays, self.nodes) = geometry, build(geometry, rows, offset, n_jobs, layout)
        self._count = len(rows)
        types = type(geometry.metric), geometry.boxes, self.arrays.rows.dtype
        self._entries = _compiled.setdefault(types, {})  # by the kind of result set

    def __len__(self) -> int:
        return self._count

    @property
    def layout(self) -> Layout:
        return Layout(self.arrays.order, self.arrays.axes, self.arrays.cuts)

    def rows(self) -> np.ndarray:
        """The rows, in order of index."""
        leaves, order = self.arrays.leaves, self.arrays.order
        if self.geometry.metric.transforms:
            return self.arrays.rows
        rows = np.empty((len(order), leaves.shape[1]), leaves.dtype)
        for span in threads.spans(len(leaves), 2**12):
            indices = order[span.start * LEAF : span.stop * LEAF]
            rows[indices] = leaves[span].transpose(0, 2, 1).reshape(-1, rows.shape[1])[: len(indices)]
        return rows

    def _schedule(self, points: np.ndarray) -> np.ndarray:
        count = len(points)
        schedule = np.empty((2, count), np.int32)
        starts = np.zeros(min(self.arrays.cuts.size, 1 << count.bit_length() - 1), np.int32)
        sort_by_home(self.arrays, frozen(points), np.empty(count, np.int32), starts, schedule)
        return schedule

    def search(
        self,
        points: np.ndarray,
        queries: np.ndarray,
        mask: np.ndarray | None,
        results: ResultSet,
        advance: Progress,
        patience: float = math.inf,
    ) -> int:
        """Fill the result set for float64 queries and their points. Returns the leaves and nodes read.

        The mask is `summarised` once they hold `patience` times as many rows as the tree.
        """
        (count, width), start, reads = points.shape, 0, 0
        kind = kinds.FewNearest if results.k <= kinds.FEW else results.kind
        schedule = self._schedule(points) if count > SORTED_QUERIES else _UNSORTED
        space, nodes, arrays = self.geometry.space, self.nodes, self.arrays
        allowed = EVERY_ROW if mask is None else Allowed(mask, EVERY_ROW.copies)
        scratch = buffers.borrow(space_bytes(width, results.k))
        if not (code := self._entries.get(kind)):
            rest = kind(*results.fields), frozen(points), frozen(queries), schedule, 0, EVERY_ROW, scratch
            code = self._entries[kind] = entry(walk, space, nodes, arrays, *rest)
        while start < count:
            if mask is not None and not allowed.copies.size and reads * LEAF >= patience * self._count:
                allowed = summarised(mask, arrays, nodes.planes)
            stop, read = code(
                space, nodes, arrays, results.fields, points, queries, schedule, start, allowed, scratch
            )
            advance((stop - start) * self._count)
            if stop < count:
                results.make_space()
            start, reads = stop, reads + read
        buffers.give_back(scratch)
        work.add("tree nodes", reads)
        return reads

    def whole(self, k: int | None) -> Call:
        """The first kernel call of `search`, for a few untransformed queries. It says if that sufficed."""
        kind = kinds.Within if k is None else kinds.FewNearest if k <= kinds.FEW else kinds.Nearest
        space, nodes, arrays, entries = self.geometry.space, self.nodes, self.arrays, self._entries
        size, no_copies = space_bytes(arrays.leaves.shape[1], k or 0), EVERY_ROW.copies

        def call(queries: np.ndarray, results: ResultSet, mask: np.ndarray | None) -> bool:
            if not (code := entries.get(kind)):
                return False
            scratch, allowed = buffers.borrow(size), EVERY_ROW if mask is None else (mask, no_copies)
            stop, reads = code(
                space, nodes, arrays, results.fields, queries, queries, _UNSORTED, 0, allowed, scratch
            )
            buffers.give_back(scratch)
            if work.tallies:
                work.add("tree nodes", reads)
            return stop == len(queries)

        return call
