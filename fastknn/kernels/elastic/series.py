"""Collections of series as kernels see them, and z-normalisation."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import jit
from ...runtime.memory import load_some, store_some
from ...runtime.simd import cast, fold_max, fold_sum, full, greatest, lane, least, maximum, ramp, view, where

SUMS = 8
SPARE = 16  # `values` has this many elements after the last series, so that a vector may overhang it


class Series(NamedTuple):
    """Series i is values[starts[i]:], laid out as [channel][time]."""

    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    channels: int


@jit
def normalise(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    """Write each run of values to `out` in turn, with mean 0 and variance 1, or as zeros if it is flat.

    A run is first scaled by a power of two and moved to start at 0, so no magnitude or offset loses accuracy.
    The sums have a fixed order, as an exact distance's do.
    """
    at = 0
    for i in range(starts.size):
        start, n, peak = starts[i], lengths[i], full(0.0, 1, SUMS)
        for j in range(0, n, SUMS):
            peak = maximum(peak, abs(cast(load_some(values, start + j, n - j, SUMS), np.float64)))
        exponent = least(greatest(lane(view(fold_max(peak), np.int64), 0) >> 52, 1), 2045)
        scale = view(full((2046 - exponent) << 52, 1, 1), np.float64)
        origin, total = scale * np.float64(values[start]), full(0.0, 1, SUMS)
        for j in range(0, n, SUMS):
            moved = cast(load_some(values, start + j, n - j, SUMS), np.float64) * scale - origin
            total = total + where(ramp(moved) < n - j, moved, 0.0)
        mean, total = fold_sum(total) / n, full(0.0, 1, SUMS)
        for j in range(0, n, SUMS):
            moved = cast(load_some(values, start + j, n - j, SUMS), np.float64) * scale - origin - mean
            total = total + where(ramp(moved) < n - j, moved * moved, 0.0)
        deviation = math.sqrt(lane(fold_sum(total), 0) / n)
        for j in range(0, n, SUMS):
            moved = cast(load_some(values, start + j, n - j, SUMS), np.float64) * scale - origin - mean
            store_some(out, at + j, moved / (deviation if deviation else 1.0), n - j)
        at += n
