"""Selection keys for floats of either sign, made only for the values that can be among the smallest."""

import inspect

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.memory import load, load_some
from ..runtime.simd import bits, cast, first_bits, full, lane, least, lowest_bit, ramp, view, where
from ..runtime.vector import Lanes
from .selection import FARTHEST, LANES, LAST, minima_bound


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


@inline
def _read_floats(row: np.ndarray, i: int) -> Lanes:
    """A value that is not finite becomes minus infinity, which is then the minimum of its group."""
    some = load_some(row, i, row.size - i, LANES)
    some = where(some - some == 0, some, -np.inf)
    return some if row.size - i >= LANES else where(ramp(some) < row.size - i, some, np.inf)


_bound_floats = minima_bound(_read_floats, _keys)


@jit
def list_smallest(
    values: np.ndarray, k: int, keys: np.ndarray, indices: np.ndarray, counts: np.ndarray, work: np.ndarray
) -> bool:
    """List each row's values up to a bound on its k-th smallest. False if one is not finite."""
    length, groups = values.shape[1], 4 * k + 3 * LANES
    for q in range(values.shape[0]):
        row, count = values[q], 0
        key = _bound_floats(row, length, groups, k, FARTHEST, work)
        for group in range(0, least(groups, length), LANES):
            if bits(load(work, group, LANES) == _keys(full(-np.inf, 1, LANES))):
                return False
        threshold = cast(view(_flipped(full(key, 1, 1)), np.float64), values)  # rounding skips no value
        for i in range(0, length, LANES):
            passed = bits(load_some(row, i, length - i, LANES) <= threshold) & first_bits(length - i, LANES)
            while passed:
                j = i + lowest_bit(passed)
                passed &= passed - 1
                keys[q, count], indices[q, count] = lane(_keys(load(row, j, 1)), 0), j
                count += 1
        counts[q] = count
    return True
