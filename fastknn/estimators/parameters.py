"""Copying and comparing the values of parameters."""

import copy
from typing import Any

import numpy as np


def owned(value: Any) -> Any:
    """A copy of any arrays and containers in `value`. Functions, splitters and the like are shared."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: owned(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(owned, value))
    if isinstance(value, np.memmap):
        return np.array(value)
    return copy.deepcopy(value) if hasattr(value, "__array__") else value


def same(a: object, b: object) -> bool:
    """Equality that looks inside containers and arrays."""
    if a is b:
        return True
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return np.array_equal(a, b)  # type: ignore[arg-type]
