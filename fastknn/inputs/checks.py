"""Turning what users pass into what kernels may assume, or into a clear error."""

import contextlib
import difflib
import numbers
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.finite import all_finite
from ..runtime import capacity, gpu, threads
from ..runtime.buffers import aligned, frozen
from . import arrays, files
from .arrays import real_array

BLOCK_BYTES = 2**23  # copied and checked together: whole huge pages, which one thread alone faults in
SMALL_BYTES = 2**19  # below this, NumPy checks an array as fast as a kernel, which must first compile
STORAGE = np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64)
# What other libraries call our arguments.
_OTHER_NAMES = {
    **dict.fromkeys(("n_neighbors", "n_neighbours", "top_k", "topk", "k"), "k"),
    **dict.fromkeys(("workers", "threads", "num_threads"), "n_jobs"),
    **dict.fromkeys(("radius", "r"), "an index's query_radius"),
    "metric_params": "to pass the metric's options by their own names",
    "weights": "w",
}


def storage_type(array: np.ndarray, name: str) -> np.dtype:
    """The narrowest of uint8, float32 and float64 that holds the integers, or the kind of float, given."""
    if array.dtype.kind == "f" and array.itemsize <= 8:
        return STORAGE[1 if array.itemsize <= 4 else 2]
    if array.dtype.kind == "b" or array.dtype == np.uint8 or not array.size:
        return STORAGE[0]
    if array.dtype.kind != "f":
        low, high = int(array.min()), int(array.max())
        if max(-low, high) <= arrays.EXACT:
            return STORAGE[0 if low >= 0 and high < 256 else 1 if max(-low, high) <= 2**24 else 2]
    arrays.check_exact(array, name)
    return STORAGE[2]


def is_usable(array: np.ndarray) -> bool:
    """Whether kernels can read the array as it is."""
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype in STORAGE


def not_finite(block: np.ndarray, name: str, first: int = 0) -> ValueError:
    """The error for a block of rows, starting at row `first`, that holds NaN or infinity."""
    row, column = np.argwhere(~np.isfinite(block))[0]
    what = "NaN" if np.isnan(block[row, column]) else "infinity"
    return ValueError(
        f"{name} contains {what} in row {first + row}, column {column}; drop or fill that value"
    )


def vectors(
    values: Any,
    name: str,
    *,
    width: int | None = None,
    against: str = "the data",
    copy: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Finite rows in a storage type, C-contiguous. Without a `width` to match, there must be some."""
    return prepared(table(values, name, width, against), name, copy=copy, n_jobs=n_jobs)


def table(values: Any, name: str, width: int | None = None, against: str = "the data") -> np.ndarray:
    """The first half of `vectors`, which checks the shape and reads no values."""
    array = real_array(values, name)
    if array.ndim == 2 and array.shape[1] == width:
        return array
    if width is not None and array.shape == (0,):
        array = array.reshape(0, width)
    if array.ndim != 2:
        hint = "; use reshape(1, -1) for one row or reshape(-1, 1) for one column" if array.ndim == 1 else ""
        raise ValueError(
            f"{name} must be two-dimensional, (rows, columns), but has shape {array.shape}{hint}"
        )
    if width is None and not array.size:
        raise ValueError(f"{name} has no {'columns' if len(array) else 'rows'}: its shape is {array.shape}")
    if width is not None and array.shape[1] != width:
        raise ValueError(f"{name} has {array.shape[1]} columns, but {against} has {width}")
    return array


def prepared(
    array: np.ndarray, name: str, *, copy: bool = False, n_jobs: int | None = None, first: int = 0
) -> np.ndarray:
    """The second half of `vectors`. Errors number the rows from `first`."""
    in_place = is_usable(array) and (not copy or files.stays_on_disk(array, copy))
    stored = array if in_place else _blank_copy(array, name)
    if stored is array and array.nbytes < SMALL_BYTES and is_finite(array):
        return array  # for a few queries, splitting the work would take longer than doing it
    faults: list[int] = []

    def prepare(part: slice) -> None:
        if stored is not array:
            with np.errstate(over="ignore"):
                stored[part] = array[part]
        if array.dtype.kind == "f" and not is_finite(stored[part]):
            faults.append(part.start)

    parts = in_blocks(prepare, stored, n_jobs)
    if faults:
        raise not_finite(stored[min(faults) :][: parts[0].stop], name, first + min(faults))
    return stored


def _blank_copy(array: np.ndarray, name: str) -> np.ndarray:
    advice = "pass contiguous uint8, float32 or float64 with copy=False, or a file mapping"
    capacity.require(array.size, f"a copy of {name}", advice)  # before its values are read
    dtype = storage_type(array, name)
    capacity.require(array.size * dtype.itemsize, f"a copy of {name}", advice)
    return aligned(array.shape, dtype)


def is_finite(block: np.ndarray) -> bool:
    if block.nbytes > SMALL_BYTES and is_usable(block):
        return all_finite(frozen(block.reshape(1, -1)))
    return bool(np.count_nonzero(np.isfinite(block)) == block.size)


def in_blocks(function: Callable[[slice], None], array: np.ndarray, n_jobs: int | None) -> list[slice]:
    """Call `function` with the slice of each block of an array's rows, on threads. Returns the slices."""
    count = threads.count(n_jobs, array.nbytes / 8)
    parts = threads.spans(len(array), BLOCK_BYTES * len(array) // max(array.nbytes, 1), count)
    threads.each(function, parts, count)
    return parts


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the argument beneath an error from another library."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not re.search(rf"\b{name}\b", str(error)):
            error.add_note(f"The argument at fault is {name}.")
        raise


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def enough_rows(k: int, rows: int, own: bool, masked: bool) -> None:
    """`own` says that each query is one of the rows, and may not find itself."""
    if k > rows - own:
        which = "other " * own + "rows" + " allowed by the mask" * masked
        raise ValueError(f"k is {k}, but there are only {max(rows - own, 0)} {which}")


def known_options(options: Iterable[str], known: Collection[str], what: str) -> None:
    """Refuse the first option that is not known, and suggest the one that was meant."""
    for option in options:
        if option not in known:
            close = difflib.get_close_matches(option, [*known, "metric", "algorithm", "mask", "progress"], 1)
            meant = _OTHER_NAMES.get(option.lower()) or next(iter(close), None)
            advice = f"did you mean {meant}?" if meant else f"its options are {', '.join(known) or 'none'}"
            raise TypeError(f"{option} is not an option for {what}; {advice}")


def device(name: Any) -> None:
    if not isinstance(name, str) or name not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {name!r}")
    if name == "cuda":
        gpu.arrays()


def mask(values: ArrayLike, rows: int) -> np.ndarray:
    """It may be the caller's own array, so it must not outlive the call."""
    if type(values) is np.ndarray:
        allowed = values
    else:
        with blaming("mask"):
            allowed = np.asarray(arrays.unmasked(values, "mask"))
    if allowed.dtype != bool:
        raise TypeError(f"mask must hold booleans, one for each stored row, not {allowed.dtype}")
    if allowed.shape != (rows,):
        raise ValueError(
            f"mask must have shape ({rows},), one boolean for each stored row, not {allowed.shape}"
        )
    return np.ascontiguousarray(allowed)


def allowed_rows(mask: np.ndarray, wanted: int) -> int:
    """How many rows a mask allows, or any count from `wanted` to that: reading it all can outlast a query."""
    first = int(np.count_nonzero(mask[: 64 * wanted + 4096]))
    return first if first >= wanted else int(np.count_nonzero(mask))


def radii(values: Any, queries: int, name: str = "r") -> np.ndarray:
    """One radius for each query."""
    if (isinstance(values, float) and values >= 0) or (type(values) is int and 0 <= values < arrays.EXACT):
        return np.array([values], np.float64) if queries == 1 else np.full(queries, values, np.float64)
    array = real_array(values, name).astype(np.float64).ravel()
    if array.size not in (1, queries):
        raise ValueError(
            f"{name} must be one radius, or one for each of the {queries} queries, not {array.size}"
        )
    if not (array >= 0).all():
        raise ValueError(f"{name} must be zero or more, not {array[~(array >= 0)][0]}")
    return array if array.size == queries else np.full(queries, array[0])
