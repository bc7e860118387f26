"""Collectors: what a search keeps of the candidates that its traversal has had measured.

A collector serves one chunk of queries. `bounds()` gives, for each, a distance beyond which nothing is
wanted, and `take` hands it measured candidates. No row is offered to a query twice.

`branch(part, first)` gives a collector with the same bounds for some of the queries, which numbers rows from
row `first`. `absorb(part, branch, first)` takes in what that one found.
"""

import math
from typing import Self

import numpy as np

from ..kernels import radius, selection
from ..runtime import capacity

ALL = slice(None)


class Crowded(Exception):
    """A chunk of queries has found more rows than it should hold."""


def too_large(query: int, row: int) -> ValueError:
    return ValueError(
        f"the distance from query {query} to row {row} is too large for float64; rescale the data"
    )


def _admit(
    best_keys: np.ndarray,
    best: np.ndarray,
    keys: np.ndarray,
    indices: np.ndarray,
    first: int,
    counts: np.ndarray,
) -> None:
    work = np.empty(selection.work_size(keys.shape[1], best.shape[1]), np.int64)
    selection.admit(best_keys, best, keys, indices, first, counts, work)


class Nearest:
    """The k nearest rows of each query, sorted."""

    def __init__(self, queries: int, k: int, out: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """`out` is where to keep the distances and indices, if they have a place already."""
        self.indices: np.ndarray
        distances, self.indices = out or (np.empty((queries, k)), np.empty((queries, k), np.int64))
        self.k, self.keys = k, distances.view(np.int64)
        self.keys.fill(selection.FARTHEST)
        self.indices.fill(selection.LAST)

    @property
    def distances(self) -> np.ndarray:
        return self.keys.view(np.float64)

    def bounds(self) -> np.ndarray:
        return self.distances[:, -1]

    def take(self, distances: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        _admit(self.keys, self.indices, distances.view(np.int64), indices, 0, counts)

    def branch(self, part: slice | np.ndarray, first: int = 0) -> "Nearest":
        bounds = self.keys[part, -1:]
        branch = Nearest(len(bounds), self.k)
        branch.keys[:] = bounds
        return branch

    def absorb(self, part: slice, other: Self, first: int = 0) -> None:
        _admit(self.keys[part], self.indices[part], other.keys, other.indices, first, other._counts())

    def absorb_among(self, chosen: slice | np.ndarray, other: Self, numbers: np.ndarray) -> None:
        """`absorb` for any queries, from a search of the rows that have these ascending numbers."""
        keys, indices = self.keys[chosen], self.indices[chosen]
        _admit(keys, indices, other.keys, numbers.take(other.indices, mode="clip"), 0, other._counts())
        self.keys[chosen], self.indices[chosen] = keys, indices

    def _counts(self) -> np.ndarray:
        return (self.indices != selection.LAST).sum(axis=1)

    def answer(self, first: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices, once every row has been offered to the queries numbered from `first`.

        With `own`, they are the stored rows of those numbers, and each loses itself or else its last.
        """
        near, at = self.distances, self.indices
        if own:
            others = at != np.arange(first, first + len(at))[:, None]
            others[:, -1] &= ~others.all(axis=1)
            near, at = near[others].reshape(len(at), -1), at[others].reshape(len(at), -1)
        if near[near[:, -1].argmax(), -1] == np.inf:  # max() has several times the overhead
            q, place = np.argwhere(near == np.inf)[0]
            raise too_large(first + q, at[q, place])
        return near, at


def _has_descent(indices: np.ndarray, ends: np.ndarray) -> bool:
    """Whether any of the lists that stop at `ends` is out of order."""
    descents = np.append(indices[1:] < indices[:-1], False)
    descents[ends - 1] = False
    return bool(descents.any())


class Within:
    """The rows within each query's radius, or only their number."""

    k = 2**40  # no number of nearer rows rules a row out

    def __init__(
        self, radii: np.ndarray, columns: int, own: np.ndarray | None, most: float = math.inf
    ) -> None:
        """`columns` is 0 to keep only counts, 1 for the indices, and 2 for the distances too.

        `own` gives each query's index, if it is a stored row and must not find itself. Finding more than
        `most` rows raises `Crowded`.
        """
        self.radii, self.counts = radii, np.zeros(len(radii), np.intp)
        self.columns, self.own, self.taken, self._most = columns, own, 0, most
        self._pieces: list[tuple[np.ndarray, ...]] = []

    def bounds(self) -> np.ndarray:
        return self.radii

    def take(self, distances: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        if self.own is not None:
            distances[indices == self.own[:, None]] = np.nan
        most = int(counts.sum())
        kept = np.empty(most), np.empty(most, np.int64), np.empty_like(counts)
        total = radius.keep_within(self.radii, distances, indices, counts, *kept)
        self.take_packed(kept[0][:total], kept[1][:total], np.arange(len(counts)), kept[2])

    def take_packed(
        self, distances: np.ndarray, indices: np.ndarray, queries: np.ndarray, counts: np.ndarray
    ) -> None:
        """Take rows known to be within the radius: counts[i] in turn for each of the distinct queries[i]."""
        self.counts[queries] += counts
        self.taken += len(indices)
        if self.taken > self._most:
            raise Crowded
        if len(indices) and self.columns:
            keys = distances[: len(indices) * (self.columns - 1)].view(np.int64)
            self._pieces.append((keys.copy(), indices.copy(), queries, counts))

    def branch(self, part: slice, first: int = 0) -> "Within":
        own = None if self.own is None else self.own[part] - first
        return Within(self.radii[part], self.columns, own, self._most - self.taken)

    def absorb(self, part: slice, other: Self, first: int = 0) -> None:
        self.counts[part] += other.counts
        self.taken += other.taken
        for keys, indices, queries, counts in other._pieces:
            self._pieces.append((keys, indices + first, queries + (part.start or 0), counts))

    def lists(self, by_distance: bool) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices found, query after query, in index order or by (distance, index)."""
        ends = np.cumsum(self.counts)
        capacity.require(16.0 * ends[-1], "the rows within the radius", "use a smaller radius")
        keys, indices = np.empty(ends[-1] * (self.columns - 1), np.int64), np.empty(ends[-1], np.int64)
        for column, out in [(1, indices), (0, keys)][: self.columns]:
            cursors = ends - self.counts
            for piece in self._pieces:
                radius.append_packed(piece[column], piece[2], piece[3], out, cursors)
        longest = int(self.counts.max())
        if by_distance:
            radius.sort_lists(keys, indices, ends, np.empty(selection.work_size(longest, 0), np.int64))
        elif _has_descent(indices, ends):
            spare = np.empty((2, longest + radius.SHORT), np.int64)
            radius.sort_by_index(indices, keys, ends, spare)
        return keys.view(np.float64), indices


Collector = Nearest | Within
