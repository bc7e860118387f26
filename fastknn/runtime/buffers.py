"""The arrays that Python hands to kernels: aligned, read-only, or borrowed for a while."""

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

LENT = 2**23 - 64
Allocator = Callable[[tuple[int, ...], DTypeLike], np.ndarray]
_spare: list[np.ndarray] = []


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def borrow(size: int = 0) -> np.ndarray:
    """Aligned scratch space of at least `size` bytes. Up to LENT, it is reused once it is given back.

    The allocator would hand it back to the system each time, and new pages cost more than a short task does.
    """
    try:
        return _spare.pop() if size <= LENT else aligned((size,), np.uint8)
    except IndexError:
        return aligned((LENT,), np.uint8)


def give_back(block: np.ndarray) -> None:
    if len(block) == LENT:
        _spare.append(block)


@contextlib.contextmanager
def temporaries() -> Iterator[Allocator]:
    """`aligned`, for arrays that die with the block. It cuts up borrowed space while that lasts."""
    block, used = borrow(), 0

    def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        nonlocal used
        start, size = used, math.prod(shape) * np.dtype(dtype).itemsize
        if start + size > LENT:
            return aligned(shape, dtype)
        used += size + -size % 64
        return np.ndarray(shape, dtype, block, start)

    yield allocate
    give_back(block)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Kernels take users' arrays this way, or Numba would compile for each kind."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view
