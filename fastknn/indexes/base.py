"""What every index shares: the public methods, their checks, and pickling."""

import os
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import checks, frames
from ..runtime import subnormals, threads
from ..searching import searches
from ..searching.plans import Extensible, Queries, Route, Snapshot
from ..searching.results import Nearest, Within

FORMAT = 2  # of pickles
T = TypeVar("T")


class Index:
    """An exact nearest-neighbour index.

    A call reads `snapshot` once, and `add` replaces it whole, so any number of threads may do both.
    """

    snapshot: Snapshot
    columns: frames.Names | None = None  # the names that the data gave them

    def __init__(self, n_jobs: int | None) -> None:
        threads.check_jobs(n_jobs)
        self.n_jobs = n_jobs

    @property
    def device(self) -> str:
        """Where rows are ruled out."""
        return self.snapshot.device

    @device.setter
    def device(self, name: str) -> None:
        snapshot = self.snapshot.requesting()
        snapshot.device, self.snapshot = name, snapshot

    def __len__(self) -> int:
        return len(self.snapshot)

    def __getstate__(self) -> dict[str, Any]:
        shared = {"format": FORMAT, "n_jobs": self.n_jobs, "device": self.device, "_columns": self.columns}
        return shared | self.snapshot.arguments()

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = dict(state)
        check_format(arguments.pop("format"), "index")
        device = arguments.pop("device", "cpu")  # not checked, so that the pickle opens on any machine
        columns = arguments.pop("_columns", None)  # format 1 has none
        type(self).__init__(self, **arguments)
        self.snapshot.device, self.columns = device, columns

    def _check_columns(self, values: object, name: str) -> None:
        frames.check_same(frames.column_names(values, name), self.columns, name)

    def _checked(
        self, queries: Any, k: Any, mask: ArrayLike | None
    ) -> tuple[Snapshot, Queries, Any, np.ndarray | None]:
        """The snapshot to search, and the checked arguments. `k` is `...` for a radius search."""
        snapshot, own = self.snapshot, queries is None
        if not (k is ... or (type(k) is int and k > 0)):
            k = checks.whole_number(k, "k")
        rows = len(snapshot)
        if mask is not None:
            mask = checks.mask(mask, rows)
            rows = 0 if k is ... else checks.allowed_rows(mask, k + own)
        if self.columns and type(queries) is not np.ndarray:
            self._check_columns(queries, "queries")
        queries = snapshot.own_queries() if own else snapshot.queries(queries, "queries", self.n_jobs)
        if k is not ... and k + own > rows:
            checks.enough_rows(k, rows, own, mask is not None)
        return snapshot, queries, k, mask

    def explain(self, queries: Any = None, k: int | None = 1, *, mask: ArrayLike | None = None) -> Route:
        """The route that `query` would take, or with ``k=None`` `query_radius`, as a value to print.

        Its fields depend on the CPU, and may change in any release.

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.BruteForce([[0], [1], [2], [9]]).explain([[0]]).stages
        (InPlaceEuclidean, exact distances)
        """
        snapshot, checked, wanted, allowed = self._checked(queries, ... if k is None else k, mask)
        return snapshot.route(checked, None if k is None else wanted + (queries is None), allowed)

    def query(
        self,
        queries: Any = None,
        k: int = 1,
        *,
        mask: ArrayLike | None = None,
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
        found = None if progress or mask is not None else searches.as_before(self.snapshot.brief, queries, k)
        found = found or self._nearest(queries, k, mask, progress)
        return found if return_distance else found[1]

    @subnormals.kept
    def _nearest(
        self, values: Any, k: int, mask: ArrayLike | None, progress: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        snapshot, queries, k, allowed = self._checked(values, k, mask)
        found = searches.nearest(snapshot, queries, k, values is None, allowed, self.n_jobs, progress)
        snapshot.metric.restore(found[0])
        return found

    @subnormals.kept
    def map_nearest(
        self,
        digest: Callable[[np.ndarray, np.ndarray], T],
        queries: Any,
        k: int,
        *,
        mask: ArrayLike | None = None,
        progress: bool = False,
    ) -> list[T]:
        """Search as `query` does, keeping only `digest(distances, indices)` of each chunk of queries.

        `digest` runs on any thread, and its results come back in the order of the queries.
        """
        own = queries is None
        snapshot, queries, k, allowed = self._checked(queries, k, mask)

        def finish(chunk: slice, found: Nearest) -> T:
            distances, indices = found.answer(chunk.start, own)
            snapshot.metric.restore(distances)
            return digest(distances, indices)

        if not len(queries):
            return []
        plan = snapshot.plan(queries, k + own, allowed, self.n_jobs)
        return searches.map_nearest(plan, k + own, finish, progress)

    @subnormals.kept
    def query_radius(
        self,
        queries: Any,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
        *,
        mask: ArrayLike | None = None,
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
        if count_only:
            counts = self._within(lambda _, found: found.counts(), queries, r, 0, mask, progress, 0)
            return _joined(counts, np.intp)
        columns = 2 if return_distance else 1

        def digest(chunk: slice, found: Within) -> Any:
            distances, indices, starts = searches.lists(
                found, chunk.start, self.snapshot.metric, sort_results
            )
            lists = searches.split(indices, starts)
            return (lists, searches.split(distances, starts)) if return_distance else lists

        parts = self._within(digest, queries, r, columns, mask, progress, 8 * columns)
        if len(parts) == 1 or not return_distance:
            return _joined(parts, object)
        return _joined([part[0] for part in parts], object), _joined([part[1] for part in parts], object)

    @subnormals.kept
    def map_radius(
        self,
        digest: Callable[[np.ndarray, np.ndarray, np.ndarray], T],
        queries: Any,
        r: ArrayLike,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        mask: ArrayLike | None = None,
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
            return digest(*searches.lists(found, chunk.start, self.snapshot.metric, sort_results))

        columns = 2 if return_distance or sort_results else 1
        return self._within(finish, queries, r, columns, mask, progress, row_bytes)

    def _within(
        self,
        digest: Callable[[slice, Within], T],
        queries: Any,
        r: ArrayLike,
        columns: int,
        mask: ArrayLike | None,
        progress: bool,
        row_bytes: int,
    ) -> list[T]:
        own = queries is None
        snapshot, queries, _, allowed = self._checked(queries, ..., mask)
        radii = checks.radii(r, len(queries))
        return searches.map_within(
            snapshot, queries, radii, own, allowed, self.n_jobs, progress, columns, digest, row_bytes
        )


class ExtensibleIndex(Index):
    """An index that takes more rows."""

    snapshot: Extensible

    def __init__(self, n_jobs: int | None) -> None:
        super().__init__(n_jobs)
        self._adding: dict[int, threading.Lock] = {}  # by process: a fork may inherit a lock that is held

    @subnormals.kept
    def add(self, rows: Any) -> Self:
        """Store more rows. Their indices continue from ``len(index)``."""
        self._check_columns(rows, "rows")
        with self._adding.setdefault(os.getpid(), threading.Lock()):
            self.snapshot = self.snapshot.extended(rows, self.n_jobs)
        return self

    def with_rows(self, rows: Any) -> Self:
        """What `add` would make of this index, which stays as it is. The two share memory."""
        other = object.__new__(type(self))
        other.__dict__ = {**vars(self), "_adding": {}}
        return other.add(rows)


def _joined(parts: list[np.ndarray], dtype: type) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def check_format(number: int, what: str) -> None:
    if number > FORMAT:
        raise ValueError(
            f"this {what} was pickled in format {number}, and this fastknn reads up to {FORMAT}; "
            "upgrade fastknn"
        )
