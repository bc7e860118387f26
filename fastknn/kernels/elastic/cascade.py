"""The DTW search: LB_PAA, then LB_Webb, then early-abandoning DTW in float32, one pair to a lane.

Each query takes its rows in waves, by priority, so that its threshold is low before the many unlikely ones
come. A wave runs across all the queries, and their pairs share lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, store
from ...runtime.simd import (
    bits,
    fma,
    full,
    greatest,
    lane,
    least,
    lowest_bit,
    max_lanes,
    maximum,
    minimum,
    ramp,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..scan.filters import Filter
from ..selection import FARTHEST_32, minima_bound
from ..selection import LANES as GROUPED
from .bounds import SHAPE_WEIGHT, lb_paa, lb_webb
from .codes import LANES, Codes
from .lanes import Workspace, gather, lay_out, pick, warp
from .recurrence import Recurrence

GROWTH = 3  # from one wave to the next


class Search(NamedTuple):
    """A chunk of queries against a block of rows. Errors and thresholds are as in `scan.filters`."""

    dtw: Recurrence
    filter: Filter
    radii: np.ndarray  # the band's radius, by the length of the longer series
    span: int
    k: int  # or 0, to leave the thresholds as they are
    query_errors: np.ndarray
    stored_errors: np.ndarray  # padded with NaN to whole groups
    thresholds: np.ndarray
    uppers: np.ndarray  # [query][k]: a heap of the least values of A + e(row) so far, the greatest first


class Scratch(NamedTuple):
    """The tables are [query][row], with some rows to spare."""

    space: Workspace
    lowers: np.ndarray
    priority: np.ndarray  # int32: the bits of a float, the lower the likelier
    found: np.ndarray  # A, where a pair was within its threshold, and NaN elsewhere
    keys: np.ndarray  # int32, for one query's priorities
    waves: np.ndarray  # for each query, the priority up to which it has been served
    pairs: np.ndarray  # [queries, rows][place]: the group being filled, and at the end the candidates
    terms: np.ndarray  # flat [rows, columns][lane][time]


@inline
def _read_priority(priority: np.ndarray, i: int) -> Lanes:
    return load(priority, i, GROUPED)


_bound_priority = minima_bound(_read_priority)


@inline
def _limit(search: Search, q: int, r: int) -> float:
    threshold = search.thresholds[q] + search.stored_errors[r]
    return threshold * threshold


@inline
def _bound_all(queries: Codes, rows: Codes, search: Search, q: int, scratch: Scratch) -> None:
    store(scratch.priority[q], search.stored_errors.size, full(np.int32(FARTHEST_32), 1, GROUPED))
    for group in range(search.stored_errors.size // LANES):
        lower, shapes = lb_paa(queries, q, rows, group, search.span)
        wanted = load(search.stored_errors, group * LANES, LANES) >= 0
        priority = where(wanted, minimum(fma(shapes, SHAPE_WEIGHT, lower), np.inf), np.inf)
        store(scratch.lowers[q], group * LANES, lower)
        store(scratch.priority[q], group * LANES, view(priority, np.int32))
        store(scratch.found[q], group * LANES, full(np.float32(np.nan), 1, LANES))


@inline
def _sum_from_end(values: np.ndarray, length: int) -> None:
    total = full(np.float32(0), 1, LANES)
    store(values, length * LANES, total)
    for i in range(length - 1, 0, -1):
        total = total + load(values, i * LANES, LANES)
        store(values, i * LANES, total)


@inline
def _tighten(search: Search, q: int, upper: float) -> None:
    """Put one more upper bound among a query's k least, and lower its threshold to suit."""
    uppers, place, child = search.uppers[q], 0, 1
    if upper < uppers[0]:
        while child < search.k:
            child += uppers[least(child + 1, search.k - 1)] > uppers[child]
            if uppers[child] <= upper:
                break
            uppers[place], place, child = uppers[child], child, 2 * child + 1
        uppers[place] = upper
        threshold = search.filter.threshold_from(np.float64(uppers[0]), np.float64(search.query_errors[q]))
        search.thresholds[q] = least(threshold, search.thresholds[q])


@piece
def _warp_group(queries: Codes, rows: Codes, search: Search, size: int, scratch: Scratch) -> None:
    """Warp the first `size` waiting pairs, and tighten their queries' thresholds."""
    pairs, space, zero = scratch.pairs, scratch.space, full(np.float32(0), 1, LANES)
    slots = ramp(full(0, 1, LANES))
    qs = where(slots < size, load(pairs, 0, LANES), pairs[0, 0])  # spare lanes repeat the first pair
    rs = where(slots < size, load(pairs, pairs.shape[1], LANES), pairs[1, 0])
    n = lay_out(queries.series, qs, zero, space.a)
    m = lay_out(rows.series, rs, zero + np.inf, space.b)
    starts = where(slots < size, slots, 0) * (scratch.terms.size // (2 * LANES))
    gather(scratch.terms, starts, n, 1, zero, space.a_rest)
    gather(scratch.terms, starts + scratch.terms.size // 2, m, 1, zero, space.b_rest)
    _sum_from_end(space.a_rest, max_lanes(n))
    _sum_from_end(space.b_rest, max_lanes(m))
    limits = zero
    for slot in range(LANES):
        limits = where(slots == slot, _limit(search, lane(qs, slot), lane(rs, slot)), limits)
    totals = warp(search.dtw, space, rows.series.channels, n, m, pick(search.radii, maximum(n, m)), limits)

    for slot in range(size):
        if lane(totals, slot) < np.inf:
            q, r = pairs[0, slot], pairs[1, slot]
            scratch.found[q, r] = math.sqrt(lane(totals, slot))
            if search.k:
                _tighten(search, q, scratch.found[q, r] + search.stored_errors[r])


@inline
def _list_candidates(search: Search, scratch: Scratch) -> int:
    size = 0
    for q in range(search.thresholds.size):
        for at in range(0, search.stored_errors.size, LANES):
            threshold = load(search.stored_errors, at, LANES) + search.thresholds[q]
            passed = bits(load(scratch.found[q], at, LANES) <= threshold)
            while passed:
                scratch.pairs[0, size], scratch.pairs[1, size] = q, at + lowest_bit(passed)
                size, passed = size + 1, passed & (passed - 1)
    return size


@jit
def cascade(queries: Codes, rows: Codes, search: Search, scratch: Scratch) -> tuple[int, int]:
    """List in `scratch.pairs`, in order, every pair that may be within its query's final threshold.

    Returns how many there are, and how many passed LB_PAA.
    """
    count, places, bounded = search.thresholds.size, search.stored_errors.size, 0
    for q in range(count):
        _bound_all(queries, rows, search, q, scratch)
        scratch.waves[q] = -1
    wave, size = greatest(search.k, LANES // count) if search.k else places, 0
    while True:
        for q in range(count):
            priority, lowers, served = scratch.priority[q], scratch.lowers[q], scratch.waves[q]
            scratch.waves[q] = FARTHEST_32
            if 2 * wave < places:
                bound = _bound_priority(priority, places, 2 * wave, wave, FARTHEST_32, scratch.keys)
                scratch.waves[q] = greatest(bound, served)  # or a pair could count twice
            for at in range(0, places, LANES):
                threshold, keys = (
                    load(search.stored_errors, at, LANES) + search.thresholds[q],
                    load(priority, at, LANES),
                )
                in_wave = (keys > served) & (keys <= scratch.waves[q])
                due = bits(in_wave & (load(lowers, at, LANES) <= threshold * threshold))
                while due:
                    r = at + lowest_bit(due)
                    due &= due - 1
                    bounded += 1
                    limit, channels = _limit(search, q, r), rows.series.channels
                    if (  # a constant compiles to a copy without the loops over channels
                        lb_webb(queries, q, rows, r, 1, limit, scratch.terms, size)
                        if channels == 1
                        else lb_webb(queries, q, rows, r, channels, limit, scratch.terms, size)
                    ):
                        scratch.pairs[0, size], scratch.pairs[1, size] = q, r
                        size += 1
                        if size == LANES:
                            _warp_group(queries, rows, search, size, scratch)
                            size = 0
        if size:
            _warp_group(queries, rows, search, size, scratch)
        if 2 * wave >= places:
            return _list_candidates(search, scratch), bounded
        wave, size = wave * GROWTH, 0
