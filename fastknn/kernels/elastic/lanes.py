"""Warping many pairs at once, one to a lane, in float32 for the cascade and float64 for the referee.

Each lane has its own series, lengths, band and limit. A cell is dead once its total, plus a lower bound on
the rows and columns after it, exceeds the limit. Columns that are dead in every lane are skipped (Herrmann
and Webb, "Early abandoning and pruning for elastic distances including dynamic time warping", 2021). Totals
never fall along a path, so a lane's result is exact if it is within the limit, and infinity if not.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, piece
from ...runtime.memory import load, load_each, store, store_rows
from ...runtime.simd import (
    bits,
    cast,
    fma,
    greatest,
    lane,
    lanes_of,
    least,
    like,
    lowest_bit,
    max_lanes,
    maximum,
    min_lanes,
    minimum,
    ramp,
    transpose,
    upright,
    where,
)
from ...runtime.vector import Lanes
from .series import Series

STRIP = 4  # rows that advance together, to hide the latency of min and add


class Loom(NamedTuple):
    """Where a group is laid out. Each array has one vector for a time step, and some to spare."""

    a: np.ndarray  # [time][channel][lane]: the rows of the matrix,
    b: np.ndarray  # and its columns
    a_rest: np.ndarray  # [i][lane]: a lower bound on the cost of the rows from i on
    b_rest: np.ndarray  # and of the columns
    totals: np.ndarray  # [j + 1][lane]: the last row computed
    fences: np.ndarray  # [origin + j - i][lane]: 0 inside the band and infinity outside
    notes: np.ndarray  # int64, zeros at first: the cells computed, in all lanes, and the band that is fenced


@piece
def gather(
    values: np.ndarray, starts: Lanes, lengths: Lanes, channels: int, pad: Lanes, out: np.ndarray
) -> None:
    """Lay one series in each lane of `out`, with `pad` after its end."""
    width, longest = lanes_of(pad), max_lanes(lengths)
    for channel in range(channels):
        for t in range(0, longest, width):
            left = minimum(lengths - t, width)
            ats = starts + lengths * channel + minimum(lengths, t)
            tile = cast(load_each(values, ats, 0, width, pad), out)
            tile = where(ramp(tile) < upright(cast(cast(left, np.int32), out)), tile, pad)
            store_rows(out, (t * channels + channel) * width, transpose(tile), channels * width)


@inline
def _add_square(cost: Lanes, a: np.ndarray, at: int, b: Lanes) -> Lanes:
    return cost + (load(a, at, b) - b) * (load(a, at, b) - b)


@inline
def _cost(a: Lanes, b: Lanes, fence: Lanes) -> Lanes:
    """The square, or infinity outside the band. Fusing it with an addition of 0 changes no bit."""
    return fma(a - b, a - b, fence)


@inline
def _strip(
    loom: Loom, channels: int, i: int, tall: bool, first: int, stop: int, end: int, origin: int, room: Lanes
) -> int:
    """Advance `totals` by STRIP rows if `tall`, else one, from column `first`. Returns the column reached.

    The last row was dead from column `stop` on. `room` is the limit, less the bound on the rows to come.
    """
    width, step, totals, fences = lanes_of(room), channels * lanes_of(room), loom.totals, loom.fences
    a0, a1 = load(loom.a, i * step, room), load(loom.a, (i + 1) * step, room)
    a2, a3 = load(loom.a, (i + 2) * step, room), load(loom.a, (i + 3) * step, room)
    t0 = t1 = t2 = t3 = like(room, np.inf)
    corner = load(totals, first * width, room)
    store(totals, first * width, t0)
    for j in range(first, end):
        b, up = load(loom.b, j * step, room), load(totals, (j + 1) * width, room)
        at = (origin + j - i) * width
        c0 = _cost(a0, b, load(fences, at, room))
        c1 = _cost(a1, b, load(fences, at - width, room))
        c2 = _cost(a2, b, load(fences, at - 2 * width, room))
        c3 = _cost(a3, b, load(fences, at - 3 * width, room))
        for other in range(1, channels):
            b, at = load(loom.b, j * step + other * width, room), i * step + other * width
            c0, c1 = _add_square(c0, loom.a, at, b), _add_square(c1, loom.a, at + step, b)
            c2, c3 = _add_square(c2, loom.a, at + 2 * step, b), _add_square(c3, loom.a, at + 3 * step, b)
        n0 = c0 + minimum(t0, minimum(up, corner))
        n1 = c1 + minimum(t1, minimum(n0, t0))
        n2 = c2 + minimum(t2, minimum(n1, t1))
        n3 = c3 + minimum(t3, minimum(n2, t2))
        t0, t1, t2, t3, corner = n0, n1, n2, n3, up
        store(totals, (j + 1) * width, t3 if tall else t0)
        if j >= stop:
            best = minimum(minimum(t0, t1), minimum(t2, t3)) if tall else t0
            if not bits(best + load(loom.b_rest, (j + 1) * width, room) <= room):
                return j + 1
    return end


@inline
def _alive(loom: Loom, j: int, room: Lanes) -> int:
    at = (j + 1) * lanes_of(room)
    return bits(load(loom.totals, at, room) + load(loom.b_rest, at, room) <= room)


@inline
def _fence(loom: Loom, low: Lanes, high: Lanes, far: Lanes) -> None:
    """Open each lane's fences for low <= j - i <= high, unless the last group left them so."""
    width = lanes_of(far)
    fenced = (low == load(loom.notes, 1, low)) & (high + 1 == load(loom.notes, 1 + width, low))
    if bits(fenced) != (1 << width) - 1:
        store(loom.notes, 1, low)
        store(loom.notes, 1 + width, high + 1)
        first = min_lanes(low) - STRIP
        for shift in range(first, max_lanes(high) + STRIP):
            store(loom.fences, (shift - first) * width, where((low <= shift) & (high >= shift), 0.0, far))


@piece
def warp(loom: Loom, channels: int, n: Lanes, m: Lanes, radii: Lanes, limits: Lanes) -> Lanes:
    """The squared distances of series of lengths n and m; infinity beyond the limits."""
    width, far = lanes_of(limits), like(limits, np.inf)
    low, high = maximum(minimum(m - n, 0) - radii, 1 - n), minimum(maximum(m - n, 0) + radii, m - 1)
    outer_low, outer_high, columns = min_lanes(low), max_lanes(high), max_lanes(m)
    origin = STRIP - outer_low
    _fence(loom, low, high, far)
    for j in range(columns):
        store(loom.totals, (j + 1) * width, far)
    store(loom.totals, 0, like(limits, 0))
    i = first = stop = 0
    results = far
    ending = min_lanes(n)  # the next row at which a lane is finished
    while True:
        height = STRIP if ending - i >= STRIP else 1
        first, end = greatest(first, i + outer_low), least(columns, i + height + outer_high)
        room = limits - load(loom.a_rest, (i + height) * width, limits)
        if height == STRIP and channels == 1:  # constants, which compile to a leaner loop
            stop = _strip(loom, 1, i, True, first, stop, end, origin, room)
        else:
            stop = _strip(loom, channels, i, height == STRIP, first, stop, end, origin, room)
        i += height
        loom.notes[0] += height * (stop - first) * width
        while stop > first and not _alive(loom, stop - 1, room):
            store(loom.totals, stop * width, far)
            stop -= 1
        if stop <= first:
            return results
        while not _alive(loom, first, room):
            first += 1
        if i == ending:
            done = bits(n == i)
            while done:
                slot = lowest_bit(done)
                done &= done - 1
                total = loom.totals[lane(m, slot) * width + slot]
                if lane(m, slot) > first and total <= lane(limits, slot):
                    results = where(ramp(far) == slot, total, results)
            if not bits(n > i):
                return results
            limits, ending = where(n > i, limits, -1.0), min_lanes(where(n > i, n, 2**62))


@inline
def pick(values: np.ndarray, indices: Lanes) -> Lanes:
    """values[indices], for int64."""
    picked = like(indices, 0)
    for slot in range(lanes_of(indices)):
        picked = where(ramp(picked) == slot, load(values, lane(indices, slot), 1), picked)
    return picked


@inline
def lay_out(series: Series, indices: Lanes, pad: Lanes, out: np.ndarray) -> Lanes:
    """Gather the series with these indices, and return their lengths."""
    lengths = pick(series.lengths, indices)
    gather(series.values, pick(series.starts, indices), lengths, series.channels, pad, out)
    return lengths
