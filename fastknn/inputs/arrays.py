"""The one conversion of users' arrays, lists, frames and tensors to NumPy's arrays.

`np.asarray` drops masks, and rounds large integers that stand beside floats. Here both are errors.
"""

import numbers
import sys
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..runtime import capacity
from . import frames

EXACT = 2**53  # float64 holds every integer up to this size
_FLOAT64 = np.dtype(np.float64)
_PLAIN = frozenset({bool, int, float, str, np.float32, np.float64, np.int64, np.str_})


class NotRealError(TypeError, ValueError):
    """Values are not real numbers. scikit-learn's users catch that as a ValueError."""


def real_array(values: ArrayLike, name: str, *, missing: bool = False) -> np.ndarray:
    """`values` as an array of booleans, integers or floats, copied only if need be.

    With `missing`, None and pandas' NA become NaN.
    """
    array = values if type(values) is np.ndarray else _converted(values, name, missing)
    if array.size > capacity.SMALL and 0 in array.strides:
        capacity.require(array.nbytes, f"{name}, a broadcast array,", "pass its distinct rows")
    if array.dtype.kind in "buif":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, name, missing)
    found = {"S": "text", "U": "text", "T": "text", "c": f"{array.dtype}: Complex data not supported"}
    raise NotRealError(f"{name} must hold real numbers, not {found.get(array.dtype.kind, array.dtype)}")


def check_exact(array: np.ndarray, name: str) -> None:
    """Refuse integers that float64 would round. From 2**53 on, a long double counts as one."""
    if array.dtype.kind in "fb" and array.itemsize <= 8:
        return
    large = array[(array > EXACT) | (array < -EXACT)]
    with np.errstate(all="ignore"):
        floats = large.astype(np.float64)
        rounded = floats.astype(large.dtype) != large
    if large.dtype.kind in "iu":  # converting back may saturate
        rounded |= floats == float(np.iinfo(large.dtype).max)
    if (rounded := rounded & np.isfinite(floats)).any():
        raise ValueError(
            f"{name} holds {large[rounded][0]}, which float64 cannot hold exactly; subtract an origin, "
            "such as the smallest value, or convert to float to accept the rounding"
        )


def as_float64(array: np.ndarray, name: str) -> np.ndarray:
    """A real array in C order, copied only if need be."""
    if array.itemsize < 8 or array.dtype is _FLOAT64:
        return np.ascontiguousarray(array, _FLOAT64)
    if array.dtype != np.float64 and _reaches_limit(array):
        check_exact(array, name)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, np.float64)


def narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The array in that type, if the type holds all its values, and otherwise as it is."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    return cast if np.array_equal(cast, array, equal_nan=dtype.kind == "f") else array


def unmasked(values: Any, name: str) -> Any:
    """`values`, with every array-like in it as a plain array on the host. Lists stay lists."""
    if isinstance(values, list | tuple | deque):
        kinds = set(map(type, values))
        if kinds <= _PLAIN or (kinds <= {list, tuple} and all(map(_starts_with_scalar, values))):
            return values
        return [unmasked(item, name) for item in values]
    if type(values) is np.ndarray or not hasattr(values, "__array__") or np.isscalar(values):
        return values
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if cupy and isinstance(values, cupy.ndarray):
        return values.get()
    if hasattr(type(values), "__dask_graph__"):  # its `__array__` drops a mask
        values = values.compute()
    array = np.asanyarray(values)
    if np.ma.is_masked(array):
        raise ValueError(f"{name} has masked values; fill or drop them")
    if array.dtype == np.float64 and not isinstance(values, np.ndarray) and _may_be_integers(values):
        return _exactly(array, values)
    return np.asarray(array)


def _starts_with_scalar(row: Sequence[object]) -> bool:
    return bool(row) and type(row[0]) in _PLAIN


def _may_be_integers(values: object) -> bool:
    return getattr(getattr(values, "dtype", None), "kind", None) != "f"


def _reaches_limit(array: np.ndarray) -> bool:
    """Whether a value is so large that float64 skips integers there."""
    if not array.size:
        return False
    return bool(np.fmax.reduce(array, None) >= EXACT or np.fmin.reduce(array, None) <= -EXACT)


def _exactly(array: np.ndarray, values: Any) -> np.ndarray:
    """`array`, the float64 form of `values`. If that may have rounded integers, `values` as objects."""
    if not _reaches_limit(array):
        return array
    return np.array(values.to_list() if hasattr(values, "to_list") else values, object)


def _converted(values: Any, name: str, missing: bool) -> np.ndarray:
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if frames.is_frame(values):
        return _from_frame(values, name, missing)
    values = unmasked(values, name)
    if type(values) is np.ndarray:
        return values
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length") from None
    if array.dtype.kind in "SU":  # NumPy has made text of the numbers too
        return np.array(values, object)
    return _exactly(array, values) if array.dtype == np.float64 else array


def _from_frame(frame: frames.Frame, name: str, missing: bool) -> np.ndarray:
    kinds = frames.kinds(frame)
    if kinds <= set("buif"):
        array = frame.to_numpy()
        if array.dtype.kind != "O" and (kinds == {"f"} or not _reaches_limit(array)):
            return array
    columns = []
    for label, column in frames.columns(frame):
        where = f"{name} in column {label!r}"
        values = real_array(column, where, missing=missing)
        if values.ndim != 1:
            raise TypeError(f"{where} holds sequences; if those are the rows, pass that column alone")
        check_exact(values, where)
        columns.append(values)
    return np.stack(columns, axis=1)


def _from_objects(array: np.ndarray, name: str, missing: bool) -> np.ndarray:
    if array.ndim == 1 and array.size and np.ndim(array[0]):  # a row in each cell
        return real_array(list(array), name, missing=missing)
    items = array.ravel().tolist()
    kinds = set(map(type, items))
    for kind in kinds:
        if kind is type(None) or kind.__name__ == "NAType":
            if not missing:
                raise NotRealError(f"{name} must hold real numbers, with none missing{_place(array, kind)}")
            items = [np.nan if type(item) is kind else item for item in items]
        elif kind is type(np.ma.masked):
            raise ValueError(f"{name} has masked values; fill or drop them")
        elif issubclass(kind, str | bytes):
            raise NotRealError(f"{name} must hold real numbers, not text{_place(array, kind)}")
        elif issubclass(kind, np.timedelta64 | np.datetime64 | np.complexfloating):
            raise NotRealError(f"{name} must hold real numbers, not {kind.__name__}{_place(array, kind)}")
    try:
        floats = np.array(items, np.longdouble if np.longdouble in kinds else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotRealError(f"{name} must hold real numbers: {error}") from None
    large = [items[i] for i in np.flatnonzero(np.abs(floats) >= EXACT)]
    check_exact(np.array([int(x) if isinstance(x, numbers.Integral) else x for x in large], object), name)
    return floats.reshape(array.shape)


def _place(array: np.ndarray, kind: type) -> str:
    """Where the first item of that type is."""
    position = np.unravel_index(list(map(type, array.flat)).index(kind), array.shape or 1)
    return ": see " + (
        f"row {position[0]}, column {position[1]}" if array.ndim == 2 else f"item {position[0]}"
    )
