"""Warping many pairs at once, one to a lane, in float32 for the cascade and float64 for exact distances.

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
from .recurrence import Recurrence, best_move
from .series import Series

STRIP = 4  # rows that advance together, to hide the latency of min and add


class Workspace(NamedTuple):
    """Where a group is laid out. Each array has one vector for a time step, and some to spare."""

    a: np.ndarray  # [time][channel][lane]: the rows of the matrix,
    b: np.ndarray  # and its columns
    a_rest: np.ndarray  # [i][lane]: a lower bound on the cost of the rows from i on
    b_rest: np.ndarray  # and of the columns
    totals: np.ndarray  # [j + 1][lane]: the last row computed
    masks: np.ndarray  # [origin + j - i][lane]: the band mask, 0 inside the band and infinity outside
    state: np.ndarray  # int64, zeros at first: the cells computed, in all lanes, and the band of the masks


@piece
def gather(
    values: np.ndarray, starts: Lanes, lengths: Lanes, channels: int, pad: Lanes, out: np.ndarray
) -> None:
    """Lay one series in each lane of `out`, with `pad` after its end."""
    width, longest, ends = lanes_of(pad), max_lanes(lengths), cast(cast(lengths, np.int32), out)
    whole = min_lanes(lengths) & -width
    for channel in range(channels):
        for t in range(0, whole, width):
            tile = transpose(cast(load_each(values, starts, t, width, pad), out))
            store_rows(out, (t * channels + channel) * width, tile, channels * width)
        for t in range(whole, longest, width):
            tile = transpose(cast(load_each(values, starts + minimum(lengths, t), 0, width, pad), out))
            tile = where(upright(ramp(pad)) < ends - t, tile, pad)
            store_rows(out, (t * channels + channel) * width, tile, channels * width)
        starts = starts + lengths


@inline
def _add_channel(
    metric: Recurrence, cost: Lanes, space: Workspace, x: int, y: int, step: int, zero: Lanes
) -> Lanes:
    a, a_before = load(space.a, x, zero), load(space.a, greatest(x - step, 0), zero)
    b, b_before = load(space.b, y, zero), load(space.b, greatest(y - step, 0), zero)
    return metric.join(cost, metric.local_cost(zero, a - b, a, b, a_before, b_before))


@inline
def _strip(
    metric: Recurrence,
    space: Workspace,
    channels: int,
    i: int,
    tall: bool,
    columns: tuple[int, int, int, int],
    longer: Lanes,
    limit: Lanes,
) -> int:
    """Advance `totals` by STRIP rows if `tall`, else one, from column `first`. Returns the column reached.

    The last row was dead from column `stop` on. `limit` is less the bound on the rows to come.
    """
    first, stop, end, origin = columns
    width, step, totals, masks = lanes_of(limit), channels * lanes_of(limit), space.totals, space.masks
    a0, a1 = load(space.a, i * step, limit), load(space.a, (i + 1) * step, limit)
    a2, a3 = load(space.a, (i + 2) * step, limit), load(space.a, (i + 3) * step, limit)
    a_before, row, zero = load(space.a, greatest(i - 1, 0) * step, limit), like(limit, i), like(limit, 0)
    t0 = t1 = t2 = t3 = like(limit, np.inf)
    corner, b = load(totals, first * width, limit), load(space.b, greatest(first - 1, 0) * step, limit)
    store(totals, first * width, t0)
    for j in range(first, end):
        b_before, b, up = b, load(space.b, j * step, limit), load(totals, (j + 1) * width, limit)
        at, column = (origin + j - i) * width, like(limit, j)
        c0 = metric.local_cost(load(masks, at, limit), a0 - b, a0, b, a_before, b_before)
        c1 = metric.local_cost(load(masks, at - width, limit), a1 - b, a1, b, a0, b_before)
        c2 = metric.local_cost(load(masks, at - 2 * width, limit), a2 - b, a2, b, a1, b_before)
        c3 = metric.local_cost(load(masks, at - 3 * width, limit), a3 - b, a3, b, a2, b_before)
        for other in range(1, channels):
            x, y = i * step + other * width, j * step + other * width
            c0 = _add_channel(metric, c0, space, x, y, step, zero)
            c1 = _add_channel(metric, c1, space, x + step, y, step, zero)
            c2 = _add_channel(metric, c2, space, x + 2 * step, y, step, zero)
            c3 = _add_channel(metric, c3, space, x + 3 * step, y, step, zero)
        n0 = best_move(*metric.moves(c0, corner, up, t0, row, column, longer))
        n1 = best_move(*metric.moves(c1, t0, n0, t1, row + 1, column, longer))
        n2 = best_move(*metric.moves(c2, t1, n1, t2, row + 2, column, longer))
        n3 = best_move(*metric.moves(c3, t2, n2, t3, row + 3, column, longer))
        t0, t1, t2, t3, corner = n0, n1, n2, n3, up
        store(totals, (j + 1) * width, t3 if tall else t0)
        if j >= stop:
            best = minimum(minimum(t0, t1), minimum(t2, t3)) if tall else t0
            if not bits(best + load(space.b_rest, (j + 1) * width, limit) <= limit):
                return j + 1
    return end


@inline
def _alive(space: Workspace, j: int, limit: Lanes) -> int:
    at = (j + 1) * lanes_of(limit)
    return bits(load(space.totals, at, limit) + load(space.b_rest, at, limit) <= limit)


@inline
def _mask(space: Workspace, low: Lanes, high: Lanes, far: Lanes) -> None:
    """Open each lane's masks for low <= j - i <= high, unless the last group left them so."""
    width = lanes_of(far)
    masked = (low == load(space.state, 1, low)) & (high + 1 == load(space.state, 1 + width, low))
    if bits(masked) != (1 << width) - 1:
        store(space.state, 1, low)
        store(space.state, 1 + width, high + 1)
        first = min_lanes(low) - STRIP
        for shift in range(first, max_lanes(high) + STRIP):
            store(space.masks, (shift - first) * width, where((low <= shift) & (high >= shift), 0.0, far))


@piece
def warp(
    metric: Recurrence, space: Workspace, channels: int, n: Lanes, m: Lanes, radii: Lanes, limits: Lanes
) -> Lanes:
    """The totals of series of lengths n and m; infinity beyond the limits."""
    width, far = lanes_of(limits), like(limits, np.inf)
    low, high = maximum(minimum(m - n, 0) - radii, 1 - n), minimum(maximum(m - n, 0) + radii, m - 1)
    outer_low, outer_high, columns = min_lanes(low), max_lanes(high), max_lanes(m)
    origin, longer = STRIP - outer_low, cast(maximum(n, m), space.totals)
    _mask(space, low, high, far)
    for j in range(columns):
        store(space.totals, (j + 1) * width, far)
    store(space.totals, 0, like(limits, 0))
    i = first = stop = 0
    results = far
    ending = min_lanes(n)  # the next row at which a lane is finished
    while True:
        height = STRIP if ending - i >= STRIP else 1
        first, end = greatest(first, i + outer_low), least(columns, i + height + outer_high)
        limit = limits - load(space.a_rest, (i + height) * width, limits)
        if height == STRIP and channels == 1:  # constants, which compile to a leaner loop
            stop = _strip(metric, space, 1, i, True, (first, stop, end, origin), longer, limit)
        else:
            stop = _strip(
                metric, space, channels, i, height == STRIP, (first, stop, end, origin), longer, limit
            )
        i += height
        space.state[0] += height * (stop - first) * width
        while stop > first and not _alive(space, stop - 1, limit):
            store(space.totals, stop * width, far)
            stop -= 1
        if stop <= first:
            return results
        while not _alive(space, first, limit):
            first += 1
        if i == ending:
            done = bits(n == i)
            while done:
                slot = lowest_bit(done)
                done &= done - 1
                total = space.totals[lane(m, slot) * width + slot]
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
