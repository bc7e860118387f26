"""The float32 codes that the lower bounds read: transformed series, their envelopes and their PAA.

A series' envelope at time t is the range of its values within the band's radius of t. Its piecewise aggregate
approximation (PAA) has, for each of a few segments, the mean of the values and the range of the envelope.
Both are made one series to a lane.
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
def _shapes(
    values: np.ndarray, lengths: Lanes, segment: int, segments: int, slots: int, shapes: Lanes
) -> Lanes:
    """For these lanes, the mean of a segment when the series is stretched over all the segments."""
    while slots:
        slot, total = lowest_bit(slots), 0.0
        slots &= slots - 1
        start, size = segment * lane(lengths, slot) // segments, greatest(lane(lengths, slot) // segments, 1)
        for t in range(start, start + size):
            total += lane(load(values, t * LANES + slot, 1), 0)
        shapes = where(ramp(shapes) == slot, total / size, shapes)
    return shapes


@inline
def _aggregate(planes: np.ndarray, lengths: Lanes, span: int, paa: np.ndarray, at: int) -> None:
    """Summarise one channel of a group, laid out in planes[plane][time][lane], from paa[at] on."""
    segments, step, size = paa.shape[2], paa.shape[3] * LANES, planes.shape[1]
    longest, far = max_lanes(lengths), full(np.float32(np.inf), 1, LANES)
    others = bits((lengths < span * segments) | (lengths >= (span + 1) * segments))
    for segment in range(segments):
        total, low, high, stop = full(0.0, 1, LANES), far, 0 - far, (segment + 1) * span
        for t in range((stop - span) * LANES, least(stop, longest) * LANES, LANES):
            total = total + cast(load(planes, t, LANES), np.float64)
            low = minimum(low, load(planes, LOW * size + t, LANES))
            high = maximum(high, load(planes, HIGH * size + t, LANES))
        whole, place = lengths >= stop, at + segment * step  # a segment past the end bounds nothing
        mean = where(whole, cast(total / span, np.float32), np.nan)
        store(paa, place, mean)
        store(paa, place + LOW * segments * step, where(whole, low, 0 - far))
        store(paa, place + HIGH * segments * step, where(whole, high, far))
        shapes = _shapes(planes, lengths, segment, segments, others, mean)
        store(paa, place + SHAPE * segments * step, shapes)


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
