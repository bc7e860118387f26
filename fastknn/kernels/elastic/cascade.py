"""The DTW search: sketches bound every pair, shares bound those that pass, and lanes warp the rest.

Each query takes its rows in waves, the most promising first, so that its reach is short before the many
unlikely ones come. A wave runs across all the queries, and their pairs share lanes.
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
from ..scan.filters import Filter
from ..selection import bound_kth
from .bounds import SHAPE_WEIGHT, shares, sketch_bounds
from .codes import LANES, Codes
from .lanes import Loom, gather, lay_out, pick, warp

GROWTH = 3  # from one wave to the next
_ALL = int(np.float32(np.inf).view(np.int32))


class Search(NamedTuple):
    """A chunk of queries against a block of rows. Slacks and reaches are as in `screens`."""

    screen: Filter
    radii: np.ndarray  # the band's radius, by the length of the longer series
    span: int
    k: int  # or 0, to leave the reaches as they are
    query_slacks: np.ndarray
    row_slacks: np.ndarray  # padded with NaN to whole groups
    reaches: np.ndarray
    uppers: np.ndarray  # [query][k]: a heap of the least values of A + e(row) so far, the greatest first


class Scratch(NamedTuple):
    """The tables are [query][row], with some rows to spare."""

    loom: Loom
    lowers: np.ndarray
    promise: np.ndarray  # int32: the bits of a float, the lower the likelier
    found: np.ndarray  # A, where a pair was warped within reach, and NaN elsewhere
    waves: np.ndarray  # for each query, the promise up to which it has been served
    pairs: np.ndarray  # [queries, rows][place]: the group being filled, and at the end the finalists
    shares: np.ndarray  # flat [rows, columns][lane][time]


@inline
def _limit(search: Search, q: int, r: int) -> float:
    reach = search.reaches[q] + search.row_slacks[r]
    return reach * reach


@inline
def _sketch(queries: Codes, rows: Codes, search: Search, q: int, scratch: Scratch) -> None:
    for group in range(search.row_slacks.size // LANES):
        lower, shapes = sketch_bounds(queries, q, rows, group, search.span)
        wanted = load(search.row_slacks, group * LANES, LANES) >= 0
        promise = where(wanted, minimum(fma(shapes, SHAPE_WEIGHT, lower), np.inf), np.inf)
        store(scratch.lowers[q], group * LANES, lower)
        store(scratch.promise[q], group * LANES, view(promise, np.int32))
        store(scratch.found[q], group * LANES, full(np.float32(np.nan), 1, LANES))


@inline
def _sum_from_end(values: np.ndarray, length: int) -> None:
    total = full(np.float32(0), 1, LANES)
    store(values, length * LANES, total)
    for i in range(length - 1, 0, -1):
        total = total + load(values, i * LANES, LANES)
        store(values, i * LANES, total)


@inline
def _shorten(search: Search, q: int, upper: float) -> None:
    """Put one more upper bound among a query's k least, and reach no farther than they need."""
    uppers, place, child = search.uppers[q], 0, 1
    if upper < uppers[0]:
        while child < search.k:
            child += uppers[least(child + 1, search.k - 1)] > uppers[child]
            if uppers[child] <= upper:
                break
            uppers[place], place, child = uppers[child], child, 2 * child + 1
        uppers[place] = upper
        reach = search.screen.threshold_from(np.float64(uppers[0]), np.float64(search.query_slacks[q]))
        search.reaches[q] = least(reach, search.reaches[q])


@piece
def _warp_group(queries: Codes, rows: Codes, search: Search, size: int, scratch: Scratch) -> None:
    """Warp the first `size` waiting pairs, and shorten their queries' reaches."""
    pairs, loom, zero = scratch.pairs, scratch.loom, full(np.float32(0), 1, LANES)
    slots = ramp(full(0, 1, LANES))
    qs = where(slots < size, load(pairs, 0, LANES), pairs[0, 0])  # spare lanes repeat the first pair
    rs = where(slots < size, load(pairs, pairs.shape[1], LANES), pairs[1, 0])
    n = lay_out(queries.series, qs, zero, loom.a)
    m = lay_out(rows.series, rs, zero + np.inf, loom.b)
    starts = where(slots < size, slots, 0) * (scratch.shares.size // (2 * LANES))
    gather(scratch.shares, starts, n, 1, zero, loom.a_rest)
    gather(scratch.shares, starts + scratch.shares.size // 2, m, 1, zero, loom.b_rest)
    _sum_from_end(loom.a_rest, max_lanes(n))
    _sum_from_end(loom.b_rest, max_lanes(m))
    limits = zero
    for slot in range(LANES):
        limits = where(slots == slot, _limit(search, lane(qs, slot), lane(rs, slot)), limits)
    totals = warp(loom, rows.series.channels, n, m, pick(search.radii, maximum(n, m)), limits)

    for slot in range(size):
        if lane(totals, slot) < np.inf:
            q, r = pairs[0, slot], pairs[1, slot]
            scratch.found[q, r] = math.sqrt(lane(totals, slot))
            if search.k:
                _shorten(search, q, scratch.found[q, r] + search.row_slacks[r])


@inline
def _list_finalists(search: Search, scratch: Scratch) -> int:
    size = 0
    for q in range(search.reaches.size):
        for at in range(0, search.row_slacks.size, LANES):
            reach = load(search.row_slacks, at, LANES) + search.reaches[q]
            passed = bits(load(scratch.found[q], at, LANES) <= reach)
            while passed:
                scratch.pairs[0, size], scratch.pairs[1, size] = q, at + lowest_bit(passed)
                size, passed = size + 1, passed & (passed - 1)
    return size


@jit
def cascade(queries: Codes, rows: Codes, search: Search, scratch: Scratch) -> tuple[int, int]:
    """List in `scratch.pairs`, in order, every pair that may be within its query's final reach.

    Returns how many there are, and how many passed their sketches.
    """
    count, places, bounded = search.reaches.size, search.row_slacks.size, 0
    for q in range(count):
        _sketch(queries, rows, search, q, scratch)
        scratch.waves[q] = -1
    wave, size = greatest(search.k, LANES // count) if search.k else places, 0
    while True:
        for q in range(count):
            promise, lowers, served = scratch.promise[q], scratch.lowers[q], scratch.waves[q]
            scratch.waves[q] = bound_kth(promise, places, wave, _ALL) if 2 * wave < places else _ALL
            for at in range(0, places, LANES):
                reach, keys = load(search.row_slacks, at, LANES) + search.reaches[q], load(promise, at, LANES)
                in_wave = (keys > served) & (keys <= scratch.waves[q])
                due = bits(in_wave & (load(lowers, at, LANES) <= reach * reach))
                while due:
                    r = at + lowest_bit(due)
                    due &= due - 1
                    bounded += 1
                    limit, channels = _limit(search, q, r), rows.series.channels
                    if (  # a constant compiles to a copy without the loops over channels
                        shares(queries, q, rows, r, 1, limit, scratch.shares, size)
                        if channels == 1
                        else shares(queries, q, rows, r, channels, limit, scratch.shares, size)
                    ):
                        scratch.pairs[0, size], scratch.pairs[1, size] = q, r
                        size += 1
                        if size == LANES:
                            _warp_group(queries, rows, search, size, scratch)
                            size = 0
        if size:
            _warp_group(queries, rows, search, size, scratch)
        if 2 * wave >= places:
            return _list_finalists(search, scratch), bounded
        wave, size = wave * GROWTH, 0
