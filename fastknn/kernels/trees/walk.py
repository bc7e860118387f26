"""The tree walk, for every kind of node, space and result set.

A query starts in its home leaf, which the cuts lead to, and climbs. At each ancestor it visits the other
children that may hold a neighbour, nearest first. Queries go in order of home, so neighbours share what is in
cache.

A query equal to a cut goes left, so no copy of it lies before its home. The boxes that hold its copies all
have the bound 0 and are visited from the left, so the copies are met in order of index. Where only a copy is
at distance 0, a search that has found k of them is therefore over.

Equal queries share a home, so they often follow each other, and then only the first is walked.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import alias, load, local, prefetch, store
from ...runtime.simd import (
    bits,
    cast,
    full,
    lane,
    least,
    lowest_bit,
    max_lanes,
    min_lanes,
    minimum,
    ramp,
    where,
)
from ...runtime.vector import Lanes
from ..distance import SUMS, totals_across
from ..results import FEW, UNLIMITED, Open, Results, work_size
from . import FAN, FAN_BITS, LEAF, MOST_LEVELS
from .nodes import Boxes
from .spaces import Direct, rounded_up

AHEAD = 6  # queries whose memory is on its way
BUDGET = 2**19  # columns of leaves and nodes that one call reads, so that Ctrl-C is answered
_STACK = MOST_LEVELS * FAN


_work_size = inline(work_size)


def space_bytes(width: int, k: int) -> int:
    """The scratch space that `walk` needs."""
    return 8 * (width + (work_size(2 * k + LEAF, k) if FEW < k < UNLIMITED else 0))


class Tree(NamedTuple):
    leaves: np.ndarray
    order: np.ndarray  # int32: the row at each place
    levels: np.ndarray  # the first node of each level
    axes: np.ndarray
    cuts: np.ndarray
    rows: np.ndarray  # the rows themselves, where the leaves hold something else
    offset: int  # the index of row 0


class Allowed(NamedTuple):
    rows: np.ndarray  # a mask, or empty if every row is allowed
    copies: np.ndarray  # flat [node][child]: what replaces plane 0 under that mask; or empty


@inline
def _descend(tree: Tree, points: np.ndarray, q: int, node: int) -> int:
    at = np.uintp(node)
    return 2 * node + (lane(load(points, q * points.shape[1] + tree.axes[at], 1), 0) > tree.cuts[at])


@jit
def sort_by_home(
    tree: Tree, points: np.ndarray, homes: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Fill out[queries, homes][place]. `starts` is zeros, one for each of a power of two of buckets."""
    count, shift = points.shape[0], lowest_bit(tree.cuts.size) - lowest_bit(starts.size)
    for first in range(0, count, 64):  # level by level, so that the descents overlap
        stop = least(first + 64, count)
        for q in range(first, stop):
            homes[np.uintp(q)] = 1
        for _ in range(lowest_bit(tree.cuts.size)):
            for q in range(first, stop):
                homes[np.uintp(q)] = _descend(tree, points, q, homes[np.uintp(q)])
    for q in range(count):
        homes[q] -= tree.cuts.size
        starts[np.uintp(homes[q] >> shift)] += 1
    total = 0
    for bucket in range(starts.size):
        starts[bucket], total = total, total + starts[bucket]
    for q in range(count):
        own = np.uintp(homes[q] >> shift)
        out[0, np.uintp(starts[own])], out[1, np.uintp(starts[own])] = q, homes[q]
        starts[own] += 1


@inline
def _kth(totals: Lanes, k: float) -> float:
    """A total that k lanes are within. Ranking in float32 can only make more ties, which raise it."""
    if k == 1:
        return min_lanes(totals)
    rough, others = cast(totals, np.float32), local(LEAF, np.float32)
    store(others, 0, rough)
    ranks = full(np.int32(0), 1, LEAF)
    for slot in range(LEAF):
        ranks = where(rough > load(others, slot, 1), ranks + 1, ranks)
    return max_lanes(where(ranks < np.int32(k), totals, 0.0))


@inline
def _leaf_totals(
    space: Direct, tree: Tree, leaf: int, point: np.ndarray, limit: float, mask: np.ndarray, enough: float
) -> tuple:
    """A leaf's totals, and the lanes that are allowed, within the limit and among the `enough` best."""
    if point.size > SUMS:  # the order of the sums skips about, which the hardware does not foresee
        for at in range(0, point.size * LEAF, 64 // tree.leaves.itemsize):
            prefetch(tree.leaves, leaf * point.size * LEAF + at)
    totals = totals_across(space.metric, point, tree.leaves, leaf * point.size * LEAF, full(0.0, 1, LEAF))
    count = least(tree.order.size - leaf * LEAF, LEAF)
    if enough < count:
        known = where(ramp(totals) < count, minimum(totals, np.inf), np.inf)
        limit = least(limit, space.limit_from(_kth(known, enough)))
    passed = ~bits(totals > limit) & ((1 << count) - 1)
    unchecked = passed if mask.size else 0
    while unchecked:
        slot = lowest_bit(unchecked)
        unchecked &= unchecked - 1
        passed ^= (not mask[tree.offset + tree.order[leaf * LEAF + slot]]) << slot
    return totals, passed


@inline
def _walk_one(
    space: Direct,
    nodes: Boxes,
    tree: Tree,
    results: Results,
    q: int,
    home: int,
    point: np.ndarray,
    query: np.ndarray,
    allowed: Allowed,
    scratch: np.ndarray,
) -> int:
    """Returns the number of leaves and nodes read, or -1 if the result set is full."""
    stack, distances = local(_STACK, np.float64), local(LEAF, np.float64)
    row, rest = alias(scratch, 0, point.size, np.float64), (scratch.size >> 3) - point.size
    work = alias(scratch, 8 * point.size, least(rest, _work_size(2 * results.k + LEAF, results.k)), np.int64)
    state = Open(local(FEW, np.float64), local(FEW, np.int64), work)
    mask = allowed.rows
    enough = 2.0**62 if mask.size else float(results.k)  # only an allowed row can stand in for another
    surplus = float(results.k) if allowed.copies.size else enough
    threshold = results.open(q, state)
    if threshold != threshold:
        return -1
    radius = space.radius(threshold)
    limit = rounded_up(space, space.metric.power(radius))
    leaf, node, level, opened, read = home, home >> FAN_BITS, 0, 0, 0
    while True:
        totals, passed = _leaf_totals(
            space, tree, leaf, point, limit, mask, enough if leaf == home else np.inf
        )
        if passed:
            order = tree.order[np.uintp(leaf * LEAF) :]
            space.exact(query, tree.leaves[np.uintp(leaf)], tree.rows, order, totals, passed, row, distances)
            threshold = results.take(q, state, distances, order, tree.offset, passed)
            if threshold != threshold:
                return -1
            if threshold == 0 and results.shrinks() and nodes.stops_at_copies():
                results.close(q, state)
                return read + 1
            radius = space.radius(threshold)
            limit = rounded_up(space, space.metric.power(radius))
        cutoff, entered = nodes.cutoff(radius, limit), False
        while True:  # until the next leaf is found; a child that has been visited has the bound NaN
            if level == tree.levels.size:
                results.close(q, state)
                return read + 1
            if entered or level == opened:
                number = tree.levels[np.uintp(level)] + node
                at = number * nodes.planes.shape[1] * FAN
                copies = (
                    load(allowed.copies, number * FAN, FAN)
                    if allowed.copies.size
                    else load(nodes.planes, at, FAN)
                )
                bounds = where(copies < surplus, nodes.lower_bounds(space, point, at), np.nan)
                came_from = -1 if entered else (home >> FAN_BITS * level) & (FAN - 1)
                bounds = where(ramp(full(0, 1, FAN)) == came_from, np.nan, bounds)
                opened, read = opened + (not entered), read + 1
            else:
                bounds = load(stack, level * FAN, FAN)
            near = bits(bounds <= cutoff)
            entered = near != 0
            if not entered:
                level, node = level + 1, node >> FAN_BITS
                continue
            if results.shrinks():
                near = bits(bounds == min_lanes(minimum(bounds, np.inf)))
            child = lowest_bit(near)
            store(stack, level * FAN, where(ramp(full(0, 1, FAN)) == child, np.nan, bounds))
            if level == 0:
                break
            level, node = level - 1, node * FAN + child
        leaf, read = node * FAN + child, read + 1


@inline
def _same(queries: np.ndarray, q: int, other: int) -> bool:
    for j in range(queries.shape[1]):  # noqa: SIM110
        if queries[np.uintp(q), j] != queries[np.uintp(other), j]:
            return False
    return True


@jit
def walk(
    space: Direct,
    nodes: Boxes,
    tree: Tree,
    results: Results,
    points: np.ndarray,
    queries: np.ndarray,
    schedule: np.ndarray,
    start: int,
    allowed: Allowed,
    scratch: np.ndarray,
) -> tuple[int, int]:
    """Walk the queries from place `start` of schedule[queries, homes], or in order if that is empty.

    `points` are the queries in the tree's geometry. Returns the place reached, and the leaves and nodes
    read. It stops early once it has read BUDGET, or when the result set is full.
    """
    count, width, read, last = points.shape[0], points.shape[1], 0, 0
    for place in range(start, count):
        if schedule.size:
            q, home = schedule[0, place] + 0, schedule[1, place] + 0  # adding widens to int64
            soon = schedule[0, least(place + AHEAD, count - 1)] + 0
            prefetch(points, soon * width)
            results.expect(soon)
        else:
            q, home = place, 1
            while home < tree.cuts.size:
                home = _descend(tree, points, q, home)
            home -= tree.cuts.size
        more = 1
        if not (place > start and _same(queries, q, last) and results.repeat(q, last)):
            point, query = points[np.uintp(q)], queries[np.uintp(q)]
            more = _walk_one(space, nodes, tree, results, q, home, point, query, allowed, scratch)
        read, last = read + more, q
        if more < 0 or read * width > BUDGET:
            return place + (more >= 0), read
    return count, read
