"""The CUDA device: arrays on it, copies to and from it, kernel launches and the tensor cores.

Under NUMBA_ENABLE_CUDASIM=1, kernels run in Numba's simulator and NumPy stands in for CuPy.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from . import threads

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
ADVICE = "device='cuda' needs an NVIDIA GPU, its driver and fastknn's extra 'cuda': pip install '.[cuda]'"

Array = Any  # on the device
Kernel = Any  # or a device function, as numba.cuda makes them
_STAGE_BYTES = 2**22
_BLOCK = 128
_CUDA_R_32I = 10  # from CUDA's library_types.h; CuPy does not export it
_lock = threading.RLock()


@functools.cache
def arrays() -> ModuleType:
    """The module that makes device arrays, or an error that says what is missing."""
    if SIMULATED:
        return np
    try:
        import cupy
        import numba_cuda  # noqa: F401

        cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"{ADVICE} ({error})") from error
    return cupy


def current() -> int:
    """The number of the device that the calling thread has chosen through CuPy."""
    return 0 if arrays() is np else arrays().cuda.Device().id


@contextlib.contextmanager
def using(device: int) -> Iterator[None]:
    """One search at a time has the device, on the default stream, which CuPy and Numba then share."""
    cupy = arrays()
    with _lock, contextlib.ExitStack() as stack:
        if SIMULATED:
            stack.enter_context(np.errstate(all="ignore"))
        else:
            stack.enter_context(cupy.cuda.Device(device))
            stack.enter_context(cupy.cuda.Stream.null)
        yield


def free_bytes() -> int:
    if SIMULATED:
        return 2**30
    return arrays().cuda.Device().mem_info[0] + arrays().get_default_memory_pool().free_bytes()


def upload(array: np.ndarray, n_jobs: int | None = 1) -> Array:
    """A copy on the device. Threads stage large arrays in pinned memory, which the bus reads much faster."""
    cupy = arrays()
    if SIMULATED or array.nbytes < 2 * _STAGE_BYTES:
        return cupy.array(array, order="C")
    import cupyx

    copy = cupy.empty(array.shape, array.dtype)
    source, target, step = array.reshape(-1), copy.reshape(-1), _STAGE_BYTES // array.itemsize

    def send(part: slice, advance: threads.Progress) -> None:
        with copy.device:
            stage, stream = cupyx.empty_pinned(step, array.dtype), cupy.cuda.Stream()
            for at in range(part.start, part.stop, step):
                size = min(step, part.stop - at)
                stage[:size] = source[at : at + size]
                target[at : at + size].set(stage[:size], stream)
                stream.synchronize()
                advance(0)

    count = min(threads.count(n_jobs, array.nbytes / 16), 12)
    threads.run(send, threads.spans(source.size, source.size, count), count)
    return copy


def download(array: Array) -> np.ndarray:
    return np.array(array) if SIMULATED else array.get()


def at_once(wanted: int) -> int:
    """How many threads a launch for that many items is sure to have."""
    return max(1, min(wanted, 2) if SIMULATED else wanted)


def launch(kernel: Kernel, items: int, *args: object) -> None:
    """Run a kernel whose threads stride over `items` items, so that any number of threads will do."""
    if not items:
        return
    if SIMULATED:
        kernel[1, 2](*args)
        return
    from numba import cuda

    cupy = arrays()
    args = tuple(
        cuda.as_cuda_array(arg, sync=False) if isinstance(arg, cupy.ndarray) else arg for arg in args
    )
    kernel[max(items // _BLOCK + 1, 128), _BLOCK](*args)  # Numba warns of fewer blocks


def products(a: Array, b: Array) -> Array:
    """a @ b.T from int8 to int32, which is exact. cuBLAS wants widths that are multiples of 4."""
    if SIMULATED:
        return a.astype(np.int32) @ b.T.astype(np.int32)
    from cupy.cuda import cublas, device, runtime

    (m, width), n = a.shape, len(b)
    out, (one, zero) = arrays().empty((m, n), np.int32), np.array([[1], [0]], np.int32)
    cublas.gemmEx(
        device.get_cublas_handle(), cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, n, m, width,
        one.ctypes.data, b.data.ptr, runtime.CUDA_R_8I, width, a.data.ptr, runtime.CUDA_R_8I, width,
        zero.ctypes.data, out.data.ptr, _CUDA_R_32I, n, cublas.CUBLAS_COMPUTE_32I, cublas.CUBLAS_GEMM_DEFAULT,
    )  # fmt: skip
    return out


def function(python_function: Callable[..., object]) -> Kernel:
    """Make a function that device code calls."""
    from numba import cuda

    return cuda.jit(device=True)(python_function)
