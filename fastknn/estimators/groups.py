"""Cross-validation that keeps each group of rows together."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import checks
from ..runtime import capacity
from . import targets

BATCH = 2**21  # neighbours held at once, before those of a row's own group are dropped

# Searches for some of the training rows: (their numbers, k, mask) -> (distances, indices).
Search = Callable[[np.ndarray, int, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


def checked(groups: ArrayLike, rows: int) -> np.ndarray:
    array = targets.checked(groups, "groups")
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"groups must name the group of each of the {rows} rows, but has shape {array.shape}"
        )
    if (array == array[0]).all():
        raise ValueError("groups must name at least two groups, so that each can be predicted from another")
    return array.ravel()


def numbered(groups: np.ndarray) -> np.ndarray:
    with checks.blaming("groups"):
        return np.unique(groups, return_inverse=True)[1]


def check_split(groups: np.ndarray, train: np.ndarray, test: np.ndarray) -> None:
    """Refuse a split that has rows of one group on both sides. Groups are numbered."""
    leaked = test[np.isin(groups[test], groups[train])]
    if leaked.size:
        raise ValueError(
            f"cv ignores groups: it validates row {leaked[0]} and trains on other rows of that row's group. "
            "Pass cv=None, a number of folds or a splitter such as GroupKFold; or leave groups out"
        )


def largest_small_group(rows: int) -> int:
    """Groups of size s cost rows * s extra neighbours in one search, or rows / s passes over a mask."""
    return max(32, math.isqrt(rows) // 2)


def nearest_outside(
    search: Search, groups: np.ndarray, k: int, mask: np.ndarray | None, small: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest rows in other groups, or as many as every row has. Groups are numbered.

    Groups of up to `small` rows share one search, for enough extra neighbours to drop a whole group. Each
    larger group has a search of its own, under a mask.
    """
    allowed = np.ones(len(groups), bool) if mask is None else mask
    sizes, candidates = np.bincount(groups), np.bincount(groups, allowed).astype(np.intp)
    k = min(k, int(candidates.sum() - candidates.max()))
    capacity.require(16.0 * len(groups) * k, f"{k:,} neighbours of every row", "try smaller n_neighbors")
    distances, indices = np.empty((len(groups), k)), np.empty((len(groups), k), np.intp)
    if not k:
        return distances, indices
    small_rows = np.flatnonzero(sizes[groups] <= small)
    width = k + int(candidates[sizes <= small].max(initial=0))
    for start in range(0, len(small_rows), step := max(BATCH // width, 1)):
        rows = small_rows[start : start + step]
        found, neighbors = search(rows, width, mask)
        outside = groups[neighbors] != groups[rows, None]
        kept = outside & (outside.cumsum(axis=1) <= k)
        distances[rows], indices[rows] = found[kept].reshape(-1, k), neighbors[kept].reshape(-1, k)
    for group in np.flatnonzero(sizes > small):
        inside = groups == group
        rows = np.flatnonzero(inside)
        distances[rows], indices[rows] = search(rows, k, allowed & ~inside)
    return distances, indices
