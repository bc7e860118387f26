"""The float32 codes that the lower bounds read: transformed series, their envelopes and their PAA.

A series' envelope at time t is the range of its values within the band's radius of t. Its piecewise aggregate
approximation (PAA) has, for each of a few segments, the mean of the values and the range of the envelope.
The segments are centred on the series' middle. Both are made one series to a lane.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, load_each, load_some, local, store, store_rows, store_some
from ...runtime.simd import (
    bits,
    cast,
    full,
    greatest,
    lane,
    least,
    like,
    lowest_bit,
    max_lanes,
    maximum,
    minimum,
    ramp,
    transpose,
    where,
)
from ...runtime.vector import Lanes
from .lanes import gather, pick
from .series import Series

LANES = cpu.FLOATS
LIMIT = 2.0**40  # a series with a transformed value beyond this could overflow a total
VALUE, LOW, HIGH, FLOOR, CEILING = range(5)  # the last two: the greatest LOW and least HIGH within the radius
MEAN, SHAPE = 0, 3  # in a PAA, beside LOW and HIGH
SPACE = 7  # rows of scratch space, each with a vector for every time step and LANES more
_TILE = LANES * LANES


class Codes(NamedTuple):
    """Series in float32. Stored series have three planes, and queries five."""

    series: Series  # the plane VALUE, with starts that hold for every plane
    planes: np.ndarray
    paa: np.ndarray  # [group][MEAN, LOW, HIGH, SHAPE][segment][channel][lane]
    peaks: np.ndarray  # each series' largest magnitude, infinity if that reaches LIMIT; then NaN


@inline
def source_of(plane: int) -> int:
    return greatest(plane - 2, VALUE)


@piece
def envelope(
    source: np.ndarray, target: np.ndarray, plane: int, radius: int, stride: int, line: np.ndarray
) -> None:
    """Make a plane from its source: the extreme value within `radius` strides, by windows that double.

    NaN counts for nothing. `line` is scratch space for the values, twice the radius and two vectors.
    """
    sign = 1.0 if HIGH <= plane <= FLOOR else -1.0
    n, margin, nothing = source.size, radius * stride, like(load(line, 0, LANES), -np.inf)
    for j in range(0, margin + LANES, LANES):
        store(line, j, nothing)
        store(line, margin + n + j, nothing)
    for j in range(0, n, LANES):
        store_some(line, margin + j, maximum(load_some(source, j, n - j, LANES) * sign, nothing), n - j)
    covered, whole = stride, 2 * margin + stride
    while covered < whole:
        step = least(covered, whole - covered)
        covered += step
        for j in range(0, n + whole - covered, LANES):
            store(line, j, maximum(load(line, j, LANES), load(line, j + step, LANES)))
    for j in range(0, n, LANES):
        store_some(target, j, load(line, j, LANES) * sign, n - j)


@inline
def _transform(series: Series, i: int, centres: np.ndarray, scale: float, plane: np.ndarray, at: int) -> None:
    start, n = series.starts[i], series.lengths[i]
    for channel in range(series.channels):
        for j in range(channel * n, channel * n + n, LANES):
            left = channel * n + n - j
            some = cast(load_some(series.values, start + j, left, LANES), np.float64)
            moved = cast((some - centres[channel]) * scale, np.float32)
            store_some(plane, at + j, minimum(maximum(moved, -LIMIT), LIMIT), left)


@inline
def _scatter(laid_out: np.ndarray, starts: Lanes, lengths: Lanes, out: np.ndarray) -> None:
    """The inverse of `gather`, for one channel."""
    tile, rows = local(_TILE, np.float32), ramp(starts) * LANES
    for t in range(0, max_lanes(lengths), LANES):
        store_rows(tile, 0, transpose(load_each(laid_out, rows, t * LANES, LANES, LANES)), LANES)
        for slot in range(LANES):
            left = lane(lengths, slot) - t
            if left > 0:
                store_some(out, lane(starts, slot) + t, load(tile, slot * LANES, LANES), left)


@inline
def _summary(planes: np.ndarray, at: int, count: int, lanes: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The mean and the envelope's range, over `count` times from planes[at], shaped as `lanes`."""
    total, low, high = cast(like(lanes, 0), np.float64), like(lanes, np.inf), like(lanes, -np.inf)
    for t in range(at, at + count * LANES, LANES):
        total = total + cast(load(planes, t, lanes), np.float64)
        low = minimum(low, load(planes, LOW * planes.shape[1] + t, lanes))
        high = maximum(high, load(planes, HIGH * planes.shape[1] + t, lanes))
    return cast(total / count, np.float32), low, high


@inline
def _put(paa: np.ndarray, at: int, mean: Lanes, low: Lanes, high: Lanes, shape: Lanes) -> None:
    size = paa.shape[2] * paa.shape[3] * LANES
    store(paa, at, mean)
    store(paa, at + LOW * size, low)
    store(paa, at + HIGH * size, high)
    store(paa, at + SHAPE * size, shape)


@inline
def _aggregate(planes: np.ndarray, lengths: Lanes, span: int, paa: np.ndarray, at: int) -> None:
    """Summarise one channel of a group, laid out in planes[plane][time][lane], from paa[at] on.

    A shape is the mean of a segment when the series is stretched over them all. Series of the usual length
    go together, and others one by one. A segment that overhangs its series has no mean.
    """
    segments, step, longest = paa.shape[2], paa.shape[3] * LANES, max_lanes(lengths)
    usual, one = span * segments <= longest < (span + 1) * segments, full(np.float32(0), 1, 1)
    for segment in range(segments):
        offset, place = segment * span - span * segments // 2, at + segment * step
        if usual:
            mean, low, high = _summary(planes, (longest // 2 + offset) * LANES, span, full(one, 1, LANES))
            _put(paa, place, mean, low, high, mean)
        others = bits(lengths < longest + (not usual))
        while others:
            slot, others = lowest_bit(others), others & (others - 1)
            n = lane(lengths, slot)
            opening = segment * n // segments * LANES + slot
            shape = _summary(planes, opening, greatest(n // segments, 1), one)[0]
            start, stop = least(greatest(n // 2 + offset, 0), n - 1), least(n // 2 + offset + span, n)
            own_mean, own_low, own_high = _summary(
                planes, start * LANES + slot, greatest(stop - start, 1), one
            )
            whole = 0 <= n // 2 + offset <= n - span
            _put(paa, place + slot, own_mean if whole else one + np.nan, own_low, own_high, shape)


@jit
def encode(
    series: Series,
    first: int,
    start: int,
    stop: int,
    centres: np.ndarray,
    scale: float,
    radius: int,
    span: int,
    codes: Codes,
    space: np.ndarray,
) -> None:
    """Fill places [start, stop) of `codes` from the series from `first` on. Segments are `span` long.

    space[SPACE][time][lane] holds three planes of a group, a fourth in passing, and the line of `envelope`.
    """
    values, planes, paa = codes.series.values, codes.planes, codes.paa
    for group in range(start, stop, LANES):
        for i in range(group, least(group + LANES, stop)):
            _transform(series, first + i, centres, scale, values, codes.series.starts[i])
        members, peaks = ramp(full(0, 1, LANES)) + group, full(np.float32(0), 1, LANES)
        starts = pick(codes.series.starts, minimum(members, stop - 1))
        lengths = pick(codes.series.lengths, minimum(members, stop - 1))
        size, near = max_lanes(lengths) * LANES, least(radius, max_lanes(lengths) - 1)
        for channel in range(series.channels):
            gather(values, starts, lengths, 1, like(peaks, np.nan), space[VALUE])
            for t in range(0, size, LANES):
                peaks = maximum(abs(load(space, t, LANES)), peaks)
            for plane in range(LOW, planes.shape[0]):
                source, target = space[source_of(plane)][:size], space[least(plane, FLOOR)]
                envelope(source, target, plane, near, LANES, space[4:])
                _scatter(target, starts, lengths, planes[plane])
            at = group * 4 * paa.shape[2] * series.channels + channel * LANES
            _aggregate(space, lengths, span, paa, at)
            starts = starts + lengths
        peaks = where(members < stop, where(peaks < LIMIT, peaks, np.inf), np.nan)
        store(codes.peaks, group, cast(peaks, np.float64))
