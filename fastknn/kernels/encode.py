"""Turning vectors into a screen's codes."""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.memory import load, load_some, store
from ..runtime.simd import (
    cast,
    fma,
    fold_sum,
    full,
    lane,
    max_lanes,
    maximum,
    minimum,
    sqrt,
)
from .screens import LANES, Codes, Screen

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
def _place(frame: Frame, vector: np.ndarray, placed: np.ndarray) -> float:
    """Returns the largest magnitude placed, or infinity where that has no meaning."""
    scale, width = 1.0, vector.size
    if frame.unit:
        total = full(0.0, 1, LANES)
        for j in range(0, width, LANES):
            values = cast(load_some(vector, j, width - j, LANES), np.float64)
            total = fma(values, values, total)
        length = lane(sqrt(fold_sum(total)), 0)
        scale = 1 / length if SHORTEST < length < 1 / SHORTEST else np.nan
    peak = full(np.float32(0), 1, LANES)
    for j in range(0, width, LANES):
        values = cast(load_some(vector, j, width - j, LANES), np.float64) * scale
        moved = cast((values - load(frame.centre, j, LANES)) * load(frame.factors, j, LANES), np.float32)
        store(placed, j, moved)
        peak = maximum(peak, minimum(abs(moved), np.inf))
    return np.float64(max_lanes(peak))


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
    line: np.ndarray,
) -> None:
    """Fill places [start, stop) of `codes` from `vectors`. Those past the last vector become padding."""
    _, depth, members = codes.words.shape
    group, member = start // members, start % members
    for i in range(start, stop):
        peak = _place(frame, vectors[i - start], placed) if i - start < vectors.shape[0] else np.nan
        if not peak <= frame.limit:
            for j in range(0, placed.size, LANES):
                store(placed, j, full(np.float32(0), 1, LANES))
        error = screen.code(placed, peak if peak <= frame.limit else 0.0, line, codes, i, query)
        codes.slacks[i] = slack(frame, peak, error)
        for j in range(depth):
            codes.words[group, j, member] = line[j]
        group, member = (group, member + 1) if member + 1 < members else (group + 1, 0)
