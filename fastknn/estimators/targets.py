"""Checking y, in whatever container it comes."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from ..inputs import arrays, checks


def _is_missing(value: object) -> bool:
    same = value == value  # pandas' NA returns itself, which has no truth value
    return value is None or not (same is True or same is np.True_)


def exact_integers(numbers: list[int]) -> np.ndarray:
    """NumPy would make floats of integers that no one type holds, which merges large labels."""
    low, high = min(numbers), max(numbers)
    signed, unsigned = low >= -(2**63) and high < 2**63, low >= 0 and high < 2**64
    return np.array(numbers, np.int64 if signed else np.uint64 if unsigned else object)


def _plain(y: ArrayLike, name: str) -> np.ndarray:
    """Targets as an array. Numbers keep their type, whether pandas or an array of objects held them."""
    y = y if hasattr(y, "iloc") else arrays.unmasked(y, name)
    array = np.asarray(y)
    rounded = array.dtype == np.float64 and isinstance(y, list | tuple) and (np.abs(array) >= 2**53).any()
    numeric, text = array.dtype.kind in "biufc", array.dtype.kind in "SU"
    if (numeric and not rounded) or (text and array is y) or not array.ndim:
        return array
    items = array if array.dtype == object else np.asarray(y, object)  # NumPy makes NaN beside text "nan"
    types = set(map(type, items.ravel().tolist()))
    texts = {issubclass(kind, str) for kind in types}
    if False in texts:
        for position, item in enumerate(items.flat):
            if _is_missing(item):
                row = position // (items.size // len(items))
                raise ValueError(f"{name} contains NaN or a missing value in row {row}; drop or fill it")
    if array.dtype.kind in "mM":  # as objects, nanoseconds are integers
        return array
    if types and all(issubclass(kind, Integral) and kind is not bool for kind in types):
        return exact_integers(list(map(int, items.flat))).reshape(items.shape)
    if array.dtype.kind not in "OT":
        return array
    if len(texts) > 1:
        found = " and ".join(sorted(kind.__name__ for kind in types))
        raise TypeError(f"{name} cannot mix text and numbers, but holds {found}")
    return np.array(items.tolist()) if all(issubclass(kind, Real | np.bool_) for kind in types) else items


def checked(y: ArrayLike, name: str) -> np.ndarray:
    """Targets with one or two dimensions, none of them missing."""
    with checks.blaming(name):
        array = y if issparse(y) else _plain(y, name)
        if type(array) is np.ndarray and array.ndim in (1, 2) and array.size:
            kind = array.dtype.kind
            if kind in "biuUO" or (kind == "f" and checks.is_finite(array)):
                return array  # scikit-learn's check would pass, and take longer than a small fit
        return check_array(array, ensure_2d=False, dtype=None, input_name=name)


def checked_targets(y: ArrayLike | None, rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = checked(y, "y")
    if len(y) != rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {rows}, and y has {len(y)}")
    return y
