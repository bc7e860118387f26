"""What every index shares: the public methods, the order of results, and pickling."""

import abc
import math
import os
import threading
from collections.abc import Callable, Sized
from typing import Any, Self, TypeVar

import numpy as np

from ..inputs import checks, frames
from ..runtime import capacity, subnormals, threads
from ..searching.plans import Plan
from ..searching.results import Nearest, Within, too_large

FORMAT = 2  # of pickles
CROWDED = 2**22  # rows found at which a chunk of radius queries is given up for shorter ones
T = TypeVar("T")


class Index(abc.ABC):
    """An exact nearest-neighbour index.

    A call reads `_stored` once, and `add` replaces it whole, so any number of threads may do both.
    """

    _stored: Any
    _columns: frames.Names | None = None  # the names that the data gave its columns

    def __init__(self, n_jobs: int | None, device: str = "cpu") -> None:
        threads.check_jobs(n_jobs)
        checks.device(device)
        self.n_jobs, self.device = n_jobs, device
        self._adding: dict[int, threading.Lock] = {}  # by process: a fork may inherit a lock that is held

    @abc.abstractmethod
    def _checked(self, values: Any, name: str) -> Sized:
        """Queries or new rows, in the form that `_plan` and `_extended` take."""

    def _accepted(self, values: Any, name: str) -> Any:
        """`_checked`, for values that may name their columns."""
        if self._columns and type(values) is not np.ndarray:
            frames.check_same(frames.column_names(values, name), self._columns, name)
        return self._checked(values, name)

    @abc.abstractmethod
    def _plan(self, stored: Any, queries: Any, k: int | None, mask: np.ndarray | None) -> Plan:
        """`queries` is None for the stored rows themselves, and `k` for a radius search."""

    def _plan_lists(self, stored: Any, queries: Any, radii: np.ndarray, mask: np.ndarray | None) -> Plan:
        """The plan for a radius search that keeps what it finds."""
        return self._plan(stored, queries, None, mask)

    def _nearest_at_once(self, queries: Any, k: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """The answer to a small, ordinary `query`, if the index has a way around checks and plans.

        Its arguments are as the user gave them. None sends them the usual way, which also reports errors.
        """
        return None

    def _within_at_once(self, queries: Any, r: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """Likewise for `query_radius`: its indices, in their own order, and their distances."""
        return None

    @abc.abstractmethod
    def _extended(self, stored: Any, rows: Any) -> Sized:
        """`stored` with more rows; it must itself stay as it is."""

    @abc.abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """What builds this index again, besides `n_jobs` and `device`."""

    def __getstate__(self) -> dict[str, Any]:
        shared = {"format": FORMAT, "n_jobs": self.n_jobs, "device": self.device}
        return {**shared, "_columns": self._columns, **self._arguments()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = dict(state)
        check_format(arguments.pop("format"), "index")
        device = arguments.pop("device", "cpu")  # not checked, so that the pickle opens on any machine
        columns = arguments.pop("_columns", None)  # format 1 has none
        type(self).__init__(self, **arguments)
        self.device, self._columns = device, columns

    def __len__(self) -> int:
        return len(self._stored)

    @subnormals.kept
    def add(self, rows: Any) -> Self:
        """Store more rows. Their indices continue from ``len(index)``."""
        rows = self._accepted(rows, "rows")
        with self._adding.setdefault(os.getpid(), threading.Lock()):
            if len(rows):
                self._stored = self._extended(self._stored, rows)
        return self

    def with_rows(self, rows: Any) -> Self:
        """What `add` would make of this index, which stays as it is. The two share memory."""
        twin = object.__new__(type(self))
        twin.__dict__ = {**vars(self), "_adding": {}}
        return twin.add(rows)

    @subnormals.kept
    def query(
        self,
        queries: Any = None,
        k: int = 1,
        *,
        mask: Any = None,
        return_distance: bool = True,
        progress: bool = False,
    ) -> Any:
        """Find the k nearest stored rows of each query, sorted by (distance, index).

        Parameters
        ----------
        queries : array-like or None
            None searches each stored row against the others.
        k : int
            From 1 to the number of rows that may be returned.
        mask : array-like of bool, optional
            One for each stored row. Only rows marked True are returned.
        return_distance : bool
            If False, return the indices alone.
        progress : bool
            Show a progress bar.

        Returns
        -------
        distances : ndarray of float64, shape (queries, k)
        indices : ndarray of intp, shape (queries, k)

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.BruteForce([[0], [1], [2], [9]]).query([[0]], k=2, mask=[False, False, True, True])
        (array([[2., 9.]]), array([[2, 3]]))
        """
        if mask is None and not progress and (found := self._nearest_at_once(queries, k)):
            return found if return_distance else found[1]
        stored, own = self._stored, queries is None
        queries, count, k, mask = self._checked_search(stored, queries, k, mask)
        capacity.require(16.0 * count * k, f"{k:,} neighbours of {count:,} queries", "search in batches")
        distances, indices = np.empty((count, k)), np.empty((count, k), np.intp)

        def finish(chunk: slice, found: Nearest) -> None:
            near, at = found.answer(chunk.start, own)
            if own:
                distances[chunk], indices[chunk] = near, at

        def begin(chunk: slice) -> Nearest:
            return Nearest(
                chunk.stop - chunk.start, k + own, None if own else (distances[chunk], indices[chunk])
            )

        if count:
            self._plan(stored, queries, k + own, mask).run(begin, finish, progress)
        self._restore(distances)
        return (distances, indices) if return_distance else indices

    def _checked_search(self, stored: Any, queries: Any, k: Any, mask: Any) -> tuple[Any, int, int, Any]:
        """The queries, their number, k and the mask."""
        checks.device(self.device)  # an unpickled index has not been checked
        own, k, mask = queries is None, checks.whole_number(k, "k"), checks.mask(mask, len(stored))
        queries = None if own else self._accepted(queries, "queries")
        rows = len(stored) if mask is None else int(np.count_nonzero(mask))
        checks.enough_rows(k, rows, own, mask is not None)
        return queries, len(stored if own else queries), k, mask

    @subnormals.kept
    def map_nearest(
        self,
        digest: Callable[[np.ndarray, np.ndarray], T],
        queries: Any,
        k: int,
        *,
        mask: Any = None,
        progress: bool = False,
    ) -> list[T]:
        """Search as `query` does, keeping only `digest(distances, indices)` of each chunk of queries.

        `digest` runs on any thread, and its results come back in the order of the queries.
        """
        stored, own, results = self._stored, queries is None, {}
        queries, count, k, mask = self._checked_search(stored, queries, k, mask)

        def finish(chunk: slice, found: Nearest) -> None:
            near, at = found.answer(chunk.start, own)
            self._restore(near)
            results[chunk.start] = digest(near, at)

        if count:
            plan = self._plan(stored, queries, k + own, mask)
            plan.run(lambda chunk: Nearest(chunk.stop - chunk.start, k + own), finish, progress)
        return [results[start] for start in sorted(results)]

    def _nearest(self, queries: Any, k: int, mask: np.ndarray | None) -> Nearest:
        """This index's part of a wider search, for checked queries. No distance is yet too large."""
        whole = Nearest(len(queries), k)

        def keep(chunk: slice, found: Nearest) -> None:
            whole.keys[chunk], whole.indices[chunk] = found.keys, found.indices

        self._plan(self._stored, queries, k, mask).run(
            lambda chunk: Nearest(chunk.stop - chunk.start, k), keep
        )
        return whole

    @staticmethod  # noqa: B027
    def _restore(distances: np.ndarray) -> None:
        """Turn what a collector holds into distances, in place, if the search gave it something else."""

    @subnormals.kept
    def query_radius(
        self,
        queries: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
        *,
        mask: Any = None,
        progress: bool = False,
    ) -> Any:
        """Find the stored rows within distance `r` of each query, the boundary included.

        Parameters
        ----------
        queries : array-like or None
            None searches each stored row against the others.
        r : float or array-like
            One radius, or one for each query.
        return_distance : bool
            Also return the distances.
        count_only : bool
            Return only how many rows each query has.
        sort_results : bool
            Sort by (distance, index), not by index. Needs `return_distance`.
        mask, progress
            As for `query`.

        Returns
        -------
        counts, indices, or (indices, distances)
            As scikit-learn's trees do: the last two are object arrays, with an array for each query.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.BruteForce([[0], [1], [2], [9]]).query_radius([[2]], 1)[0]
        array([1, 2])
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        ordinary = mask is None and not (progress or count_only or sort_results)
        if ordinary and (found := self._within_at_once(queries, r)):
            return found if return_distance else found[0]
        if count_only:
            counts = self._within(lambda _, found: found.counts, queries, r, 0, mask, progress)
            return np.concatenate([np.empty(0, np.intp), *counts])

        columns = 2 if return_distance else 1

        def digest(distances: np.ndarray, indices: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
            return [split(flat, starts) for flat in (indices, distances)[:columns]]

        parts = self.map_radius(
            digest,
            queries,
            r,
            return_distance,
            sort_results,
            mask=mask,
            progress=progress,
            row_bytes=8 * columns,
        )
        lists = [np.concatenate([np.empty(0, object), *(part[i] for part in parts)]) for i in range(columns)]
        return tuple(lists) if return_distance else lists[0]

    @subnormals.kept
    def map_radius(
        self,
        digest: Callable[[np.ndarray, np.ndarray, np.ndarray], T],
        queries: Any,
        r: Any,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        mask: Any = None,
        progress: bool = False,
        row_bytes: int = 0,
    ) -> list[T]:
        """Search as `query_radius` does, keeping only `digest(distances, indices, starts)` of each chunk.

        The chunk's q-th query has places starts[q] to starts[q + 1] of the two flat arrays. `digest` runs on
        any thread, and its results come back in the order of the queries. Without `return_distance`, the
        distances are empty. `row_bytes` says how much memory the results take for each row found, so that a
        search too large for it is refused.
        """

        def finish(chunk: slice, found: Within) -> T:
            near, at = found.lists(sort_results)
            starts = np.concatenate([[0], np.cumsum(found.counts)])
            if return_distance and near.max(initial=0) == np.inf:
                raise too_large(
                    chunk.start + np.searchsorted(starts[1:], near.argmax(), "right"), at[near.argmax()]
                )
            self._restore(near)
            return digest(near, at, starts)

        return self._within(
            finish, queries, r, 2 if return_distance or sort_results else 1, mask, progress, row_bytes
        )

    def _within(
        self,
        finish: Callable[[slice, Within], T],
        queries: Any,
        r: Any,
        columns: int,
        mask: Any,
        progress: bool,
        row_bytes: int = 0,
    ) -> list[T]:
        checks.device(self.device)  # an unpickled index has not been checked
        stored, own = self._stored, queries is None
        mask = checks.mask(mask, len(stored))
        queries = None if own else self._accepted(queries, "queries")
        radii = checks.radii(r, len(stored if own else queries))
        results: dict[int, T] = {}

        def begin(chunk: slice, columns: int = columns) -> Within:
            most = math.inf if not columns or chunk.stop - chunk.start == 1 else CROWDED
            return Within(radii[chunk], columns, np.arange(chunk.start, chunk.stop) if own else None, most)

        def count(q: int) -> int:
            found = begin(slice(q, q + 1), 0)
            threads.run(lambda share: plan.search(slice(q, q + 1), share, found), plan.shares, 1)
            return int(found.counts[0])

        def keep(chunk: slice, found: Within) -> None:
            growth.add(chunk.stop - chunk.start, found.taken)
            results[chunk.start] = finish(chunk, found)

        if not len(radii):
            return []
        growth = capacity.Growth(row_bytes, len(radii), count)
        if not columns:
            plan = self._plan(stored, queries, None, mask)
            plan.run(begin, keep, progress)
        else:
            plan = self._plan_lists(stored, queries, radii, mask)
            plan.run_uncrowded(begin, keep, progress)
        return [results[start] for start in sorted(results)]


def check_format(number: int, what: str) -> None:
    if number > FORMAT:
        raise ValueError(
            f"this {what} was pickled in format {number}, and this fastknn reads up to {FORMAT}; "
            "upgrade fastknn"
        )


def split(flat: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """An object array of the views flat[starts[q] : starts[q + 1]]."""
    cuts = starts.tolist()
    return np.fromiter(map(flat.__getitem__, map(slice, cuts, cuts[1:])), object, len(cuts) - 1)
