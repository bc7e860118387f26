"""A first lower bound for every window of a long recording, with one window to a lane.

Windows are taken in runs of the pattern's length m. All the windows of a run hold the last sample of its
first one. Sums are taken about that sample, outwards, so each holds its own window's samples and no others.
No error builds up along the recording, and no offset, spike or NaN outside a window touches it. Because the
origin is one of its own samples, the variance cancels by at most a factor of m + 1. So a normalised window is
within m ** 2.5 * 2 ** -50 of the exact one in Euclidean distance, as `series.normalise` is too.

The bound is LB_Webb, as `bounds` describes it, with the pattern's most extreme samples first
(Rakthanmanon and others, "Searching and mining trillions of time series subsequences under dynamic time
warping", 2012). For the rows' terms, the envelope of the whole run stands for each window's. It is no
narrower, and normalising keeps the order of values even as it rounds.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_some
from ...runtime.simd import bits, count_bits, fma, full, greatest, least, lowest_bit, sqrt
from ...runtime.vector import Lanes
from ..distance import SAFE
from .bounds import outside, webb_term
from .codes import HIGH, LOW, envelope, source_of

LANES = 16
CHECK = 8  # samples between looks at whether any lane is still within the limit


class Pattern(NamedTuple):
    """A pattern and its envelopes, in the order in which to compare them. The two ends come first."""

    band: int  # the radius of the Sakoe-Chiba band
    times: np.ndarray
    values: np.ndarray
    lows: np.ndarray  # at the ends, these are the values
    highs: np.ndarray
    floors: np.ndarray
    ceilings: np.ndarray


class Run(NamedTuple):
    """Scratch space for a run of windows."""

    sums: np.ndarray
    squares: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    line: np.ndarray


def run_space(m: int) -> Run:
    return Run(*(np.zeros(lengths * m + 2 * LANES) for lengths in (1, 1, 2, 2, 4)))


def limit_for(distance: float, m: int, normalize: bool) -> float:
    """The most that the squared bound can be for a window within `distance`, with rounding and underflow."""
    threshold = distance * (1 + m * 2.0**-50) + (m**2.5 * 2.0**-49 if normalize else 2.0**-250)
    return threshold * threshold


@jit
def envelop(planes: np.ndarray, radius: int, line: np.ndarray) -> None:
    """From a pattern's values, fill its other four planes."""
    for plane in range(LOW, planes.shape[0]):
        envelope(planes[source_of(plane)], planes[plane], plane, radius, 1, line)


@inline
def _square(value: float) -> float:
    """It does not underflow to 0, so only a flat window's squares add up to that."""
    return greatest(value * value, least(abs(value), SAFE * SAFE))


@inline
def _sums(values: np.ndarray, m: int, sums: np.ndarray, squares: np.ndarray) -> None:
    origin, total, square = values[m - 1], 0.0, 0.0
    for i in range(m - 1, -1, -1):
        moved = values[i] - origin
        total, square = total + moved, square + _square(moved)
        sums[i], squares[i] = total, square
    total = square = 0.0
    for i in range(1, values.size - m + 1):
        moved = values[m - 1 + i] - origin
        total, square = total + moved, square + _square(moved)
        sums[i], squares[i] = sums[i] + total, squares[i] + square


@inline
def _normalised(values: np.ndarray, at: int, affine: tuple[Lanes, Lanes, Lanes]) -> Lanes:
    origin, mean, scale = affine
    return ((load(values, at, LANES) - origin) - mean) * scale


@inline
def _add_terms(
    total: Lanes,
    lows: np.ndarray,
    highs: np.ndarray,
    at: int,
    affine: tuple[Lanes, Lanes, Lanes],
    pattern: Pattern,
    rows: bool,
    limit: float,
    live: int,
) -> Lanes:
    """Add the terms of the rows, or of the columns, until every `live` lane is beyond the limit."""
    m = pattern.times.size
    for first in range(2 * rows, m, CHECK):
        for i in range(first, least(first + CHECK, m)):
            low = _normalised(lows, at + pattern.times[i], affine)
            if rows:
                high = _normalised(highs, at + pattern.times[i], affine)
                total += webb_term(pattern.values[i], pattern.floors[i], pattern.ceilings[i], low, high)
            else:
                gap = outside(low, pattern.lows[i], pattern.highs[i])
                total = fma(gap, gap, total)
        if not live & ~bits(total > limit):
            break
    return total


@jit
def filter_windows(
    values: np.ndarray,
    whole: np.ndarray,
    pattern: Pattern,
    normalize: bool,
    limit: float,
    flats: int,
    run: Run,
    out: np.ndarray,
) -> int:
    """List in `out` the `whole` windows whose squared bound may be within `limit`; returns how many.

    `values` is finite and has LANES samples after the last window. A bound that overflows to NaN passes. Flat
    windows all normalise to zeros, so they stop passing once `flats` have.
    """
    count = whole.size
    m, found, zero = pattern.times.size, 0, full(0.0, 1, LANES)
    for start in range(0, count, m):
        own, size, enveloped = values[start : start + 2 * m - 1], least(m, count - start), False
        if normalize:
            _sums(own, m, run.sums, run.squares)
        for at in range(0, size, LANES):
            affine, present = (zero, zero, zero + 1), bits(load_some(whole, start + at, size - at, LANES) > 0)
            live = present
            if normalize:
                mean, squares = load(run.sums, at, LANES) * (1 / m), load(run.squares, at, LANES)
                affine = zero + own[m - 1], mean, 1 / sqrt(squares * (1 / m) - mean * mean)
                live &= bits((squares > SAFE) & (squares < 1 / SAFE))
                flat = present & bits(squares == 0)
                present, flats = present if flats > 0 else present & ~flat, flats - count_bits(flat)
            doubtful = present & ~live  # flat, or out of range
            total = _add_terms(zero, values, values, start + at, affine, pattern, False, limit, live)
            if live & ~bits(total > limit):
                if not enveloped:
                    envelope(own, run.lows, LOW, pattern.band, 1, run.line)
                    envelope(own, run.highs, HIGH, pattern.band, 1, run.line)
                    enveloped = True
                total = _add_terms(total, run.lows, run.highs, at, affine, pattern, True, limit, live)
            passed = doubtful | live & ~bits(total > limit)
            while passed:
                out[found] = start + at + lowest_bit(passed)
                passed &= passed - 1
                found += 1
    return found
