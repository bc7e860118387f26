"""A first lower bound for every window of a long recording, with one window to a lane.

Windows are taken in runs of the pattern's length m. All the windows of a run hold the last sample of its
first one. Sums are taken about that sample, outwards, so each holds its own window's samples and no others.
No error builds up along the recording, and no offset, spike or NaN outside a window touches it. Because the
origin is one of its own samples, the variance cancels by at most a factor of m + 1. So a normalised window is
within m ** 2.5 * 2 ** -50 of the exact one in Euclidean distance, as `series.normalise` is too.

The bound is Keogh's, with the pattern's most extreme samples first (Rakthanmanon and others, "Searching
and mining trillions of time series subsequences under dynamic time warping", 2012).
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import load
from ...runtime.simd import bits, fma, full, least, lowest_bit, sqrt
from ..metrics import SAFE
from .bounds import outside

LANES = 16
CHECK = 8  # samples between looks at whether any lane is still in reach


class Pattern(NamedTuple):
    """The envelope of a pattern, in the order in which to compare it. The two ends have no width."""

    times: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def limit_for(bound: float, m: int, normalize: bool) -> float:
    """The most that the squared bound can be for a window within `bound`, with rounding and underflow."""
    reach = bound * (1 + m * 2.0**-50) + (m**2.5 * 2.0**-49 if normalize else 2.0**-250)
    return reach * reach


@inline
def _sums(values: np.ndarray, start: int, m: int, sums: np.ndarray, squares: np.ndarray) -> None:
    origin, total, square = values[start + m - 1], 0.0, 0.0
    for i in range(m - 1, -1, -1):
        moved = values[start + i] - origin
        total, square = total + moved, square + moved * moved
        sums[i], squares[i] = total, square
    total = square = 0.0
    for i in range(1, least(m, values.size - start - m + 1)):
        moved = values[start + m - 1 + i] - origin
        total, square = total + moved, square + moved * moved
        sums[i], squares[i] = sums[i] + total, squares[i] + square


@jit
def sift(
    values: np.ndarray,
    count: int,
    pattern: Pattern,
    normalize: bool,
    limit: float,
    sums: np.ndarray,
    out: np.ndarray,
) -> int:
    """List in `out` the first `count` windows whose squared bound may be within `limit`; returns how many.

    `values` is finite and has LANES samples after the last window. Each row of `sums` has m + LANES places.
    """
    m, found = pattern.times.size, 0
    for run in range(0, count, m):
        if normalize:
            _sums(values, run, m, sums[0], sums[1])
        for at in range(run, least(run + m, count), LANES):
            origin = mean = total = full(0.0, 1, LANES)
            scale, doubtful = full(1.0, 1, LANES), 0
            if normalize:
                origin, mean = origin + values[run + m - 1], load(sums[0], at - run, LANES) * (1 / m)
                squares = load(sums[1], at - run, LANES)
                scale = 1 / sqrt(squares * (1 / m) - mean * mean)
                doubtful = ~bits((squares > SAFE) & (squares < 1 / SAFE))  # flat, or out of range
            live = (1 << least(LANES, least(run + m, count) - at)) - 1
            for first in range(0, m, CHECK):
                for i in range(first, least(first + CHECK, m)):
                    value = ((load(values, at + pattern.times[i], LANES) - origin) - mean) * scale
                    gap = outside(value, pattern.lows[i], pattern.highs[i])
                    total = fma(gap, gap, total)
                live &= bits(total <= limit) | doubtful
                if not live & ~doubtful:
                    break
            while live:
                out[found] = at + lowest_bit(live)
                live &= live - 1
                found += 1
    return found
