"""Selection keys for floats of either sign, made only for the values that can be among the smallest."""

import inspect

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.memory import load, load_some, store
from ..runtime.simd import bits, cast, first_bits, full, lane, least, lowest_bit, minimum, ramp, view, where
from ..runtime.vector import Lanes
from .selection import FARTHEST, LANES, LAST, bound_kth


@inline
def _flipped(words: Lanes) -> Lanes:
    """Turns a float's bits into a key that orders as the float does, and back."""
    return words ^ ((words >> 63) & LAST)


@inline
def _keys(values: Lanes) -> Lanes:
    return _flipped(view(cast(values, np.float64) + 0.0, np.int64))  # adding 0 makes both zeros alike


def keys_of(values: np.ndarray) -> np.ndarray:
    """`_keys` for a whole array, in NumPy."""
    return inspect.unwrap(_flipped)((values.astype(np.float64) + 0.0).view(np.int64))


@jit
def shortlist(
    values: np.ndarray, k: int, keys: np.ndarray, indices: np.ndarray, counts: np.ndarray, work: np.ndarray
) -> bool:
    """List each row's values up to the k-th smallest minimum of 4k groups. False if one is not finite."""
    length = values.shape[1]
    stride = (least(4 * k + 3 * LANES, length) + LANES - 1) & -LANES
    for q in range(values.shape[0]):
        row, count = values[q], 0
        for group in range(0, stride, LANES):
            lowest = cast(full(np.inf, 1, LANES), values)
            zeros = cast(full(0.0, 1, LANES), values)
            for i in range(group, length, stride):
                some = load_some(row, i, length - i, LANES)
                zeros = zeros + (some - some)
                lowest = minimum(
                    lowest, some if length - i >= LANES else where(ramp(some) < length - i, some, np.inf)
                )
            if bits(zeros == 0) != (1 << LANES) - 1:
                return False
            store(work, group, _keys(lowest))
        limit = bound_kth(work, stride, k, FARTHEST)
        reach = cast(view(_flipped(full(limit, 1, 1)), np.float64), values)  # rounding passes no value by
        for i in range(0, length, LANES):
            passed = bits(load_some(row, i, length - i, LANES) <= reach)
            passed &= first_bits(length - i, LANES)
            while passed:
                j = i + lowest_bit(passed)
                passed &= passed - 1
                keys[q, count], indices[q, count] = lane(_keys(load(row, j, 1)), 0), j
                count += 1
        counts[q] = count
    return True
