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
    minimum,
    ramp,
    view,
    where,
)
from ..screens import Screen
from ..selection import bound_kth
from .bounds import LANES, SHAPE_WEIGHT, Codes, shares, sketch_bounds
from .lanes import Loom, gather, lay_out, warp

GROWTH = 3  # from one wave to the next
_ALL = int(np.float32(np.inf).view(np.int32))


class Search(NamedTuple):
    """A chunk of queries against a block of rows. Slacks and reaches are as in `screens`."""

    screen: Screen
    radii: np.ndarray  # the band's radius, by the length of the longer series
    span: int
    k: int  # or 0, to leave the reaches as they are
    query_slacks: np.ndarray
    row_slacks: np.ndarray  # padded with NaN to whole groups
    reaches: np.ndarray
    uppers: np.ndarray  # [query][k]: the least values of A + e(row) so far, ascending
    found: np.ndarray  # [query][row]: A, where a pair was warped within reach, and NaN elsewhere


class Scratch(NamedTuple):
    loom: Loom
    lowers: np.ndarray  # float32 [query][row]
    promise: np.ndarray  # int32 [query][row and some to spare]: the bits of a float, the lower the likelier
    waves: np.ndarray  # for each query, the promise up to which it has been served
    pairs: np.ndarray  # [queries, rows][lane]: the group being filled
    shares: np.ndarray  # float32 [rows, columns][lane][time]
    limits: np.ndarray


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
    uppers, place = search.uppers[q], search.k - 1
    if upper < uppers[place]:
        while place and uppers[place - 1] > upper:
            uppers[place] = uppers[place - 1]
            place -= 1
        uppers[place] = upper
        reach = search.screen.reach(np.float64(uppers[search.k - 1]), np.float64(search.query_slacks[q]))
        search.reaches[q] = least(reach, search.reaches[q])


@piece
def _warp_group(queries: Codes, rows: Codes, search: Search, size: int, scratch: Scratch) -> None:
    """Warp the first `size` waiting pairs, and shorten their queries' reaches."""
    pairs, loom, zero = scratch.pairs, scratch.loom, full(np.float32(0), 1, LANES)
    slots = ramp(full(0, 1, LANES))
    qs = where(slots < size, load(pairs, 0, LANES), pairs[0, 0])  # spare lanes repeat the first pair
    rs = where(slots < size, load(pairs, LANES, LANES), pairs[1, 0])
    n = lay_out(queries.series, qs, zero, loom.a)
    m = lay_out(rows.series, rs, zero + np.inf, loom.b)
    starts = where(slots < size, slots, 0) * scratch.shares.shape[2]
    gather(scratch.shares, starts, n, 1, zero, loom.a_rest)
    gather(scratch.shares, starts + LANES * scratch.shares.shape[2], m, 1, zero, loom.b_rest)
    _sum_from_end(loom.a_rest, max_lanes(n))
    _sum_from_end(loom.b_rest, max_lanes(m))
    radii = slots
    for slot in range(LANES):
        scratch.limits[slot] = _limit(search, lane(qs, slot), lane(rs, slot))
        radii = where(slots == slot, search.radii[greatest(lane(n, slot), lane(m, slot))], radii)
    warp(loom, rows.series.channels, n, m, radii, load(scratch.limits, 0, LANES))

    for slot in range(size):
        if loom.results[slot] < np.inf:
            q, r = pairs[0, slot], pairs[1, slot]
            search.found[q, r] = math.sqrt(loom.results[slot])
            if search.k:
                _shorten(search, q, search.found[q, r] + search.row_slacks[r])


@jit
def cascade(queries: Codes, rows: Codes, search: Search, scratch: Scratch) -> int:
    """Fill `search.found` for every pair that may be within its query's final reach.

    Returns how many pairs passed their sketches.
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
            return bounded
        wave, size = wave * GROWTH, 0
