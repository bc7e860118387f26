"""Partial sort of any array."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels import selection
from ..kernels.keys import shortlist
from ..runtime import threads
from ..runtime.memory import frozen
from . import checks, room

BLOCK = 2**17  # values that are read twice while they stay in cache


def _candidates(
    block: np.ndarray, k: int, work: np.ndarray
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
    found = np.empty(block.shape, np.int64), np.empty(block.shape, np.int64), np.empty(len(block), np.int64)
    floats = np.require(block, checks.storage_type(block), ["C", "A"])
    return found if shortlist(frozen(floats), k, *found, work) else None


def smallest_k(
    values: Any, k: int = 1, *, n_jobs: int | None = None, progress: bool = False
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
    if array.dtype.kind == "f" and array.itemsize > 8:
        array = array.astype(np.float64)
    length = array.shape[-1]
    if k > length:
        raise ValueError(f"k is {k}, but there are only {length} values along the last axis")
    table = array.reshape(math.prod(array.shape[:-1]), length)
    room.require(16.0 * len(table) * k, f"{k:,} values from each of {len(table):,} rows", "work in batches")
    smallest, indices = np.empty((len(table), k), table.dtype), np.empty((len(table), k), np.int64)
    columns = threads.spans(length, max(BLOCK, 4 * k))

    def select(part: slice) -> Iterator[float]:
        work = np.empty(selection.work_size(columns[0].stop, k), np.int64)
        for rows in threads.spans(part.stop - part.start, BLOCK // columns[0].stop):
            own, best = table[part][rows], indices[part][rows]
            best_keys = np.full(best.shape, selection.LAST)
            best.fill(selection.LAST)
            for span in columns:
                if (found := _candidates(own[:, span], k, work)) is None:
                    raise checks.not_finite(own, "values", part.start + rows.start)
                keys, places, counts = found
                selection.admit(best_keys, best, keys, places, span.start, counts, work)
                yield keys.size
            smallest[part][rows] = own[np.arange(len(own))[:, None], best]

    team = threads.count(n_jobs, table.size + 100 * indices.size)
    with threads.bar(progress, table.size) as advance:
        threads.run(select, threads.spans(len(table), 16 * BLOCK // length, team), team, advance)
    return smallest.reshape(*array.shape[:-1], k), indices.reshape(*array.shape[:-1], k)
