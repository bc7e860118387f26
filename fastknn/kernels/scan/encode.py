"""Turning vectors into a quantised filter's codes."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime.jit import inline, jit, piece
from ...runtime.memory import (
    alias,
    load,
    load_each,
    load_some,
    local,
    prefetch,
    store,
    store_rows,
    store_some,
)
from ...runtime.simd import cast, fma, full, least, max_lanes, maximum, minimum, ramp, sum_lanes, transpose
from .filters import LANES, Filter

SIDE = 8  # vectors that are encoded together
_SQUARE = SIDE * SIDE
AHEAD = 1024  # values between the one that is read and the one that is fetched
SHORTEST = 1e-140  # a shorter vector's length may have underflowed

# Transforming a value v moves it by less than |v| * 2**-23. These also cover what underflows.
ROUNDING, TINY = 2.0**-22, 2.0**-50


class Affine(NamedTuple):
    """A vector x becomes (x - centre) * factors, in float32, which scales all distances by one number.

    The factors hold the metric's weights. A poor transform costs time, never a right answer.
    """

    centre: np.ndarray  # both are padded with zeros to a multiple of LANES
    factors: np.ndarray
    unit: bool  # scale x to length 1 first, which turns cosine distance into half the squared Euclidean
    limit: float  # a vector with a value beyond this could overflow a score


class Codes(NamedTuple):
    """Vectors in groups: a panel of rows, or a tile of queries."""

    words: np.ndarray  # flat [group][word][member]; a word is one float32 column, or four or eight 8-bit ones
    errors: np.ndarray
    steps: np.ndarray  # these three are for `Int8Euclidean`: what a code of 1 stands for,
    norms: np.ndarray  # the squared length of the code,
    starts: np.ndarray  # and for each RUN of a query's words, what cancels the offset in the rows' bytes
    depth: int  # the words of a vector
    members: int  # the vectors in a group


def scratch_bytes(padded_width: int) -> int:
    """What `encode` needs, for transformed vectors and for their words."""
    return SIDE * padded_width * 12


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
def transform(affine: Affine, vectors: np.ndarray, i: int, out: np.ndarray) -> float:
    """Transform vector i, and return its largest magnitude: infinite beyond the limit, and NaN for padding.

    Both of those become zeros.
    """
    width, largest = vectors.shape[1], np.nan
    if i < vectors.shape[0]:
        vector, peak = vectors[i], full(np.float32(0), 1, LANES)
        scale = inverse_length(vector) if affine.unit else 1.0
        for j in range(0, width, LANES):
            prefetch(vector, j + AHEAD)
            values = cast(load_some(vector, j, width - j, LANES), np.float64) * scale
            moved = cast(
                (values - load(affine.centre, j, LANES)) * load(affine.factors, j, LANES), np.float32
            )
            store(out, j, moved)
            peak = maximum(peak, minimum(abs(moved), np.inf))
        largest = np.float64(max_lanes(peak))
    if largest <= affine.limit:
        return largest
    for j in range(0, width, LANES):
        store(out, j, full(np.float32(0), 1, LANES))
    return largest * np.inf


@inline
def error_bound(filter: Filter, peak: float, distance: float) -> float:
    """e for a vector at this distance from its code, given what `transform` returned."""
    return filter.margin * (distance + filter.floor) if peak < np.inf else peak


@piece
def _quantise(
    filter: Any, peaks: np.ndarray, pitch: int, query: bool, codes: Codes, first: int, scratch: np.ndarray
) -> None:
    """Encode the transformed vectors in `scratch`, and transpose their words in registers.

    They go through each step together, so that one's long chain of dependent steps overlaps the next one's.
    """
    together, depth, members = least(SIDE, codes.members), codes.depth, codes.members
    lines = alias(scratch, 4 * SIDE * pitch, SIDE * pitch, codes.words)
    for t in range(together):
        vector = alias(scratch, 4 * t * pitch, pitch, np.float32)
        peak = peaks[t] if peaks[t] < np.inf else 0.0
        distance = filter.quantise(
            vector, peak, alias(lines, t * pitch, pitch, lines), codes, first + t, query
        )
        codes.errors[first + t] = error_bound(filter, peaks[t], distance)
    at = first * depth - first % members * (depth - 1)
    starts = ramp(full(0, 1, SIDE)) * pitch
    square = local(_SQUARE, lines)
    for j in range(0, depth, SIDE):
        store_rows(square, 0, transpose(load_each(lines, starts, j, SIDE, SIDE)), SIDE)
        for t in range(least(SIDE, depth - j)):
            store_some(codes.words, at + (j + t) * members, load(square, t * SIDE, SIDE), together)


@inline
def encode(
    filter: Filter,
    affine: Affine,
    vectors: np.ndarray,
    query: bool,
    codes: Codes,
    start: int,
    stop: int,
    scratch: np.ndarray,
) -> None:
    """Fill places [start, stop) of `codes` from `vectors`. Those past the last vector become padding."""
    together, pitch, peaks = least(SIDE, codes.members), affine.centre.size, local(SIDE, np.float64)
    for first in range(start, stop, together):
        for t in range(together):
            peaks[t] = transform(
                affine, vectors, first - start + t, alias(scratch, 4 * t * pitch, pitch, np.float32)
            )
        _quantise(filter, peaks, pitch, query, codes, first, scratch)


@jit
def encode_rows(
    filter: Filter, affine: Affine, rows: np.ndarray, codes: Codes, start: int, stop: int, scratch: np.ndarray
) -> None:
    encode(filter, affine, rows, False, codes, start, stop, scratch)
