"""The CPU's bounds on the device, where a thread takes the place of a lane."""

import math
import types
from typing import Any

import numpy as np
from numba import cuda

from ...runtime import gpu

Float32 = np.float32 | float


@gpu.function
def minimum(a: float, b: float) -> Float32:
    return np.float32(a) if np.float32(a) < np.float32(b) else np.float32(b)


@gpu.function
def maximum(a: float, b: float) -> Float32:
    return np.float32(a) if np.float32(a) > np.float32(b) else np.float32(b)


@gpu.function
def _fma(a: float, b: float, c: float) -> float:
    return a * b + c


_power = pow if gpu.SIMULATED else cuda.libdevice.fast_powf


@gpu.function
def _rough_power(x: float, p: float) -> Float32:
    """The hardware's exp2(p * log2(x)), which is far closer than ROUGH_FACTOR."""
    return np.float32(_power(np.float32(x), np.float32(p)))


_SCALARS = {
    "fma": _fma,
    "maximum": maximum,
    "minimum": minimum,
    "rough_power": _rough_power,
    "sqrt": math.sqrt,
}


def on_device(vector_code: Any, **callees: object) -> gpu.Kernel:
    """The same source, with the vector functions that it calls bound to float32 ones."""
    source = getattr(vector_code, "py_func", vector_code)
    return gpu.function(types.FunctionType(source.__code__, {**source.__globals__, **_SCALARS, **callees}))
