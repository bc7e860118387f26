"""Partial sort of any array."""

import contextlib
import math

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import checks
from ..kernels import results, selection
from ..kernels.keys import list_smallest
from ..runtime import capacity, subnormals, threads
from ..runtime.buffers import Allocator, frozen, temporaries
from ..runtime.threads import Progress

BLOCK = 2**17  # values that are read twice while they stay in cache


def _candidates(
    block: np.ndarray, k: int, work: np.ndarray, allocate: Allocator
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Keys, indices and counts that hold each row's smallest k. None if a value is not finite."""
    if block.dtype.kind != "f":
        if block.dtype.kind == "u" and block.itemsize == 8:
            block = block ^ np.uint64(2**63)
        return (
            block.astype(np.int64, order="C"),
            np.arange(block.shape[1])[None],
            np.full(len(block), block.shape[1]),
        )
    found = allocate(block.shape, np.int64), allocate(block.shape, np.int64), np.empty(len(block), np.int64)
    floats = (
        block if checks.is_usable(block) else block.astype(checks.storage_type(block, "values"), order="C")
    )
    return found if list_smallest(frozen(floats), k, *found, work) else None


def _select(
    rows: np.ndarray,
    first: int,
    columns: list[slice],
    smallest: np.ndarray,
    indices: np.ndarray,
    advance: Progress,
) -> None:
    """Fill in the results for rows that are numbered from `first`, a span of columns at a time."""
    k = indices.shape[1]
    work, best = np.empty(selection.work_size(columns[0].stop, k), np.int64), np.empty_like(indices)
    best.fill(selection.LAST)
    indices.fill(selection.LAST)
    nearest = results.Nearest(k, best.view(np.float64), indices)  # which compares its distances' bits
    for span in columns:
        with temporaries() if rows.size > BLOCK // 16 else contextlib.nullcontext(np.empty) as allocate:
            if (found := _candidates(rows[:, span], k, work, allocate)) is None:
                raise checks.not_finite(rows, "values", first)
            keys, places, counts = found
            results.admit_all(nearest, keys.view(np.float64), places, span.start, counts, 0, work)
        advance(keys.size)
    smallest[:] = rows[0].take(indices) if len(rows) == 1 else rows[np.arange(len(rows))[:, None], indices]


def _of_long_doubles(table: np.ndarray, k: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """No key of 64 bits can order these, so NumPy sorts them."""
    if not np.isfinite(table).all():
        raise checks.not_finite(table, "values")
    indices = table.argsort(axis=1, kind="stable")[:, :k].copy()
    return np.take_along_axis(table, indices, 1).reshape(shape), indices.reshape(shape)


@subnormals.kept
def smallest_k(
    values: ArrayLike, k: int = 1, *, n_jobs: int | None = None, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The k smallest values along the last axis, sorted by (value, index).

    Parameters
    ----------
    values : array-like
        Finite numbers of any real or boolean type, with at least one axis.
    k : int
        From 1 to the length of the last axis.
    n_jobs : int, optional
        The most threads to use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    values : ndarray, of the input's type
    indices : ndarray of intp
        Both have the input's shape, with k as the last axis.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.smallest_k([7, 2, 9, 2], 3)
    (array([2, 2, 7]), array([1, 3, 0]))
    """
    array, k = checks.real_array(values, "values"), checks.whole_number(k, "k")
    threads.check_jobs(n_jobs)
    if array.ndim == 0:
        raise ValueError("values must have at least one axis")
    length = array.shape[-1]
    if k > length:
        raise ValueError(f"k is {k}, but there are only {length} values along the last axis")
    table = array.reshape(math.prod(array.shape[:-1]), length)
    capacity.require(
        16.0 * len(table) * k, f"{k:,} values from each of {len(table):,} rows", "work in batches"
    )
    smallest, indices = np.empty((len(table), k), table.dtype), np.empty((len(table), k), np.int64)
    shape = *array.shape[:-1], k
    if table.itemsize > 8:
        return _of_long_doubles(table, k, shape)
    if 0 < table.size <= BLOCK and not progress:  # a small call would spend longer dividing the work
        _select(table, 0, [slice(0, length)], smallest, indices, float)
        return smallest.reshape(shape), indices.reshape(shape)
    columns = threads.spans(length, max(BLOCK, 4 * k))

    def select(rows: slice, advance: Progress) -> None:
        _select(table[rows], rows.start, columns, smallest[rows], indices[rows], advance)

    count = threads.count(n_jobs, table.size + 100 * indices.size)
    with threads.bar(progress, table.size) as advance:
        threads.run(select, threads.spans(len(table), BLOCK // columns[0].stop, count), count, advance)
    return smallest.reshape(shape), indices.reshape(shape)
