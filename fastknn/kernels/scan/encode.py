"""Turning vectors into a screen's codes."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_each, load_some, local, prefetch, store, store_rows, store_some
from ...runtime.simd import cast, fma, full, least, max_lanes, maximum, minimum, ramp, sum_lanes, transpose
from .filters import LANES, Codes, Screen

SIDE = 8  # vectors that are encoded together
_SQUARE = SIDE * SIDE
AHEAD = 1024  # values between the one that is read and the one that is fetched
SHORTEST = 1e-140  # a shorter vector's length may have underflowed


class Frame(NamedTuple):
    """A vector x is placed at (x - centre) * factors, which scales all distances by one number.

    The factors hold the metric's weights. A poor frame costs time, never a right answer.
    """

    centre: np.ndarray  # both are padded with zeros to a multiple of LANES
    factors: np.ndarray
    unit: bool  # scale x to length 1 first, which turns cosine distance into half the squared Euclidean
    limit: float  # a vector with a value beyond this could overflow a score
    floor: float  # slack for errors that do not shrink with the distance
    margin: float  # the screen's factor s


@inline
def inverse_length(vector: np.ndarray) -> float:
    """NaN where the length may have overflowed or underflowed."""
    total = full(0.0, 1, LANES)
    for j in range(0, vector.size, LANES):
        values = cast(load_some(vector, j, vector.size - j, LANES), np.float64)
        total = fma(values, values, total)
    length = math.sqrt(sum_lanes(total))
    return 1 / length if SHORTEST < length < 1 / SHORTEST else np.nan


@inline
def place(frame: Frame, vectors: np.ndarray, i: int, placed: np.ndarray) -> float:
    """Place vector i, and return its largest magnitude: infinite beyond the limit, and NaN for padding.

    Both of those are placed at zero.
    """
    width, largest = vectors.shape[1], np.nan
    if i < vectors.shape[0]:
        vector, peak = vectors[i], full(np.float32(0), 1, LANES)
        scale = inverse_length(vector) if frame.unit else 1.0
        for j in range(0, width, LANES):
            prefetch(vector, j + AHEAD)
            values = cast(load_some(vector, j, width - j, LANES), np.float64) * scale
            moved = cast((values - load(frame.centre, j, LANES)) * load(frame.factors, j, LANES), np.float32)
            store(placed, j, moved)
            peak = maximum(peak, minimum(abs(moved), np.inf))
        largest = np.float64(max_lanes(peak))
    if largest <= frame.limit:
        return largest
    for j in range(0, width, LANES):
        store(placed, j, full(np.float32(0), 1, LANES))
    return largest * np.inf


@inline
def slack(frame: Frame, peak: float, error: float) -> float:
    """The slack of a vector at `error` from its code: infinite beyond the limit, and NaN for padding."""
    return frame.margin * (error + frame.floor) if peak <= frame.limit else peak * np.inf


@jit
def encode(
    screen: Screen,
    frame: Frame,
    vectors: np.ndarray,
    query: bool,
    codes: Codes,
    start: int,
    stop: int,
    placed: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Fill places [start, stop) of `codes` from `vectors`. Those past the last vector become padding.

    `placed` and `lines` have room for SIDE vectors. These go through each stage together, so that one's
    long chain of dependent steps overlaps the next one's, and their words are transposed in registers.
    """
    _, depth, members = codes.words.shape
    together, peaks, square = least(SIDE, members), local(SIDE, np.float64), local(_SQUARE, lines)
    starts = ramp(full(0, 1, SIDE)) * lines.shape[1]
    for first in range(start, stop, together):
        for t in range(together):
            peaks[t] = place(frame, vectors, first - start + t, placed[t])
        for t in range(together):
            peak = peaks[t] if peaks[t] < np.inf else 0.0
            error = screen.code(placed[t], peak, lines[t], codes, first + t, query)
            codes.slacks[first + t] = slack(frame, peaks[t], error)
        at = first * depth - first % members * (depth - 1)
        for j in range(0, depth, SIDE):
            store_rows(square, 0, transpose(load_each(lines, starts, j, SIDE, SIDE)), SIDE)
            for t in range(least(SIDE, depth - j)):
                store_some(codes.words, at + (j + t) * members, load(square, t * SIDE, SIDE), together)
