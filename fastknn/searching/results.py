"""Result sets, each for one chunk of queries. They own the arrays that `kernels.results` fills.

A task passes `fields` to its kernel, as a `kind`, and calls `make_space` whenever the kernel stops early.
Rows that were measured in another way go to `admit`.

To search some of the rows apart, `branch` makes an empty set with the same thresholds, and `absorb` takes in
what that found. Both take the queries concerned, and the rows' indices: the first, or an ascending array.
"""

import functools
import math
from typing import Any, Self

import numpy as np

from ..kernels import radius, results, selection
from ..runtime import capacity

Chosen = slice | np.ndarray  # some of a set's queries
Numbers = int | np.ndarray
ALL = slice(None)
FEW_PLACES = 1024  # so few are copied from a blank set, in half the time that filling them takes
LOG_PLACES = 2**17  # the most that a radius search logs between copies, unless one query needs more
_FLOAT64, _INT64, _NO_OWN = np.dtype(np.float64), np.dtype(np.int64), np.empty(0, np.int64)


class Crowded(Exception):
    """A chunk of radius queries has found more rows than it should hold."""


def too_large(query: int, row: int) -> ValueError:
    return ValueError(
        f"the distance from query {query} to row {row} is too large for float64; rescale the data"
    )


class ResultSet:
    __slots__ = "fields", "k"
    kind: type[results.Results]
    fields: tuple[Any, ...]
    k: int

    def thresholds(self) -> np.ndarray:
        """For each query, the farthest distance that it still wants."""
        raise NotImplementedError

    def make_space(self) -> None:
        """Let a kernel go on, if it stopped because the set was full."""

    def admit(self, distances: np.ndarray, indices: np.ndarray, counts: np.ndarray, offset: int = 0) -> None:
        """Offer query q its first counts[q] rows. One row of `indices` may stand for all the queries."""
        work, done = np.empty(results.work_size(distances.shape[1], self.k), _INT64), 0
        while (
            done := results.admit_all(self.kind(*self.fields), distances, indices, offset, counts, done, work)
        ) < len(counts):
            self.make_space()


def _emptied(distances: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances.fill(math.inf)
    indices.fill(selection.LAST)
    return distances, indices


@functools.lru_cache(32)
def _blank(queries: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return _emptied(np.empty((queries, k)), np.empty((queries, k), _INT64))


class Nearest(ResultSet):
    """The k nearest rows of each query, sorted by (distance, index)."""

    __slots__ = "distances", "indices"
    kind = results.Nearest

    def __init__(self, queries: int, k: int, out: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """`out` is where to keep the distances and indices, if they have a place already."""
        if out or queries * k > FEW_PLACES:
            distances, indices = _emptied(*out or (np.empty((queries, k)), np.empty((queries, k), _INT64)))
        else:
            distances, indices = _blank(queries, k)
            distances, indices = distances.copy(), indices.copy()
        self.k, self.distances, self.indices = self.fields = k, distances, indices

    def thresholds(self) -> np.ndarray:
        return self.distances[:, -1]

    def branch(self, chosen: Chosen, numbers: Numbers = 0) -> "Nearest":
        thresholds = self.distances[chosen, -1:]
        branch = Nearest(len(thresholds), self.k)
        branch.distances[:] = thresholds
        return branch

    def absorb(self, chosen: Chosen, branch: Self, numbers: Numbers = 0) -> None:
        own, counts = Nearest(0, self.k), (branch.indices != selection.LAST).sum(axis=1)
        _, distances, indices = own.fields = self.k, self.distances[chosen], self.indices[chosen]
        if isinstance(numbers, int):
            own.admit(branch.distances, branch.indices, counts, numbers)
        else:
            own.admit(branch.distances, numbers.take(branch.indices, mode="clip"), counts)
        if not isinstance(chosen, slice):
            self.distances[chosen], self.indices[chosen] = distances, indices

    def answer(self, first: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices, once every row has been offered to the queries numbered from `first`.

        With `own`, the queries are the stored rows of those numbers, and each loses itself or else its last.
        """
        near, at = self.distances, self.indices
        if own:
            others = at != np.arange(first, first + len(at))[:, None]
            others[:, -1] &= ~others.all(axis=1)
            near, at = near[others].reshape(len(at), -1), at[others].reshape(len(at), -1)
        if near.item(near.argmax() if len(near) > 1 else -1) == math.inf:  # max() is slower
            q, place = np.argwhere(near == np.inf)[0]
            raise too_large(first + q, at[q, place])
        return near, at


class Within(ResultSet):
    """The rows within each query's radius, or only their number."""

    __slots__ = "_found", "_most", "_pieces", "columns", "own", "radii"
    kind = results.Within

    def __init__(
        self, radii: np.ndarray, columns: int, own: np.ndarray | None, most: float = math.inf
    ) -> None:
        """`columns` is 0 to keep only counts, 1 for the indices, and 2 for the distances too.

        `own` gives each query's index, if it is a stored row and must not find itself. Finding more than
        `most` rows raises `Crowded`.
        """
        self.k, self.radii, self.columns, self.own, self._most = results.UNLIMITED, radii, columns, own, most
        self._found = 0
        self._pieces: list[tuple[np.ndarray, np.ndarray]] = []  # parts of the log, each with its runs
        self._start_log(LOG_PLACES if len(radii) > 128 else 1024 * len(radii))

    def _start_log(self, places: int) -> None:
        log, runs = np.empty((self.columns, places), _INT64), np.empty((2, len(self.radii) + 64), _INT64)
        own = _NO_OWN if self.own is None else self.own
        self.fields = self.k, self.radii, own, log, runs, np.zeros(3, _INT64)

    def _keep(self, log: np.ndarray, runs: np.ndarray, count: int) -> None:
        self._pieces.append((log, runs))
        self._found += count
        if self._found > self._most:
            raise Crowded

    def _empty_log(self) -> bool:
        """Move what is logged to a piece. Returns whether there was anything."""
        log, runs, used = self.fields[3:]
        places, count, _ = used.tolist()
        if count:
            used.fill(0)
            self._keep(log[:, :places].copy(), runs[:, :count].copy(), places)
        return count > 0

    def thresholds(self) -> np.ndarray:
        return self.radii

    def make_space(self) -> None:
        if not self._empty_log() and self.fields[5][2]:  # one query's rows did not fit
            self._start_log(4 * self.fields[3].shape[1])

    def branch(self, chosen: Chosen, numbers: Numbers = 0) -> "Within":
        own = None if self.own is None else _positions(self.own[chosen], numbers)
        return Within(self.radii[chosen], self.columns, own, self._most - self._found)

    def absorb(self, chosen: Chosen, branch: Self, numbers: Numbers = 0) -> None:
        branch._empty_log()
        for log, runs in branch._pieces:
            log[:1] = log[:1] + numbers if isinstance(numbers, int) else numbers[log[:1]]
            runs[0] = runs[0] + (chosen.start or 0) if isinstance(chosen, slice) else chosen[runs[0]]
            self._keep(log, runs, int(runs[1].sum()))

    def total(self) -> int:
        """How many rows all the queries have found."""
        return self._found + self.fields[5].item(0)

    def counts(self) -> np.ndarray:
        """How many rows each query has found."""
        if len(self.radii) == 1:
            return np.array([self.total()], _INT64)
        counts, (_, runs, used) = np.zeros(len(self.radii), _INT64), self.fields[3:]
        for _, earlier in self._pieces:
            radius.count_runs(earlier, earlier.shape[1], counts)
        radius.count_runs(runs, used.item(1), counts)
        return counts

    def _joined(self, total: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The keys and indices, query by query; where each query's start; and the most that one has."""
        ends, starts = self.counts(), np.empty(len(self.radii) + 1, _INT64)
        longest, (log, runs, used) = radius.lay_out(ends, starts), self.fields[3:]
        capacity.require(16.0 * total, "the rows within the radius", "use a smaller radius")
        keys, indices = np.empty(total * (self.columns - 1), _INT64), np.empty(total, _INT64)
        for part, earlier in self._pieces:
            radius.append_runs(part, earlier, earlier.shape[1], indices, keys, ends)
        radius.append_runs(log, runs, used.item(1), indices, keys, ends)
        return keys, indices, starts, longest

    def lists(self, by_distance: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distances and indices, in index order or by (distance, index), and where each query's start."""
        log, total = self.fields[3], self.total()
        if len(self.radii) == 1 and not self._pieces:  # the log is its list
            keys, indices = log[-1, : total * (self.columns - 1)].copy(), log[0, :total].copy()
            starts, longest = np.array((0, total), _INT64), total
        else:
            keys, indices, starts, longest = self._joined(total)
        ends = starts[1:]
        if by_distance:
            radius.sort_lists(keys, indices, ends, np.empty(selection.work_size(longest, 0), _INT64))
        else:
            radius.sort_by_index(indices, keys, ends, np.empty((2, longest + radius.SHORT), _INT64))
        return keys.view(_FLOAT64), indices, starts


def _positions(indices: np.ndarray, numbers: Numbers) -> np.ndarray:
    """Where these indices are among the rows of a branch. Any that is absent gets a position with no row."""
    if isinstance(numbers, int):
        return indices - numbers
    positions = np.searchsorted(numbers, indices)
    return np.where(numbers.take(positions, mode="clip") == indices, positions, -1)
