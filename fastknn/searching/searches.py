"""Running a plan to its answer: the k nearest rows, or those within a radius.

With `own`, the queries are the stored rows, and the plan is for one more neighbour than is returned.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..inputs import rows
from ..metrics.base import Metric
from ..runtime import capacity, subnormals, threads
from .plans import Brief, Plan, Queries, Snapshot
from .results import Nearest, Within, too_large

T = TypeVar("T")
Mask = np.ndarray | None

_FLOAT64 = np.dtype(np.float64)
CROWDED = 2**22  # rows found at which a chunk of radius queries is given up for shorter ones
CHUNK_ROWS = 2**17, 2**19  # how many a chunk should find: so few reuse their memory
SAMPLE = 32  # queries whose counts decide the length of the chunks


def _run(
    plan: Plan,
    begin: Callable[[slice], T],
    finish: Callable[[slice, T], None],
    progress: bool,
    shorten: bool = False,
) -> None:
    if not progress:
        return plan.run(begin, finish, float, shorten)
    with threads.bar(progress, len(plan.queries) * plan.rows.stop) as advance:
        plan.run(begin, finish, advance, shorten)


def _map(
    plan: Plan, begin: Callable[[slice], T], digest: Callable[[slice, T], object], progress: bool
) -> list:
    """The digest of each chunk's result set, in order."""
    digests = {}
    _run(
        plan, begin, lambda chunk, found: digests.update({chunk.start: digest(chunk, found)}), progress, True
    )
    return [digests[start] for start in sorted(digests)]


def _plan(snapshot: Snapshot, queries: Queries, k: int | None, mask: Mask, n_jobs: int | None) -> Plan:
    plan = snapshot.plan(queries, k, mask, n_jobs)
    if plan.call and type(queries) is np.ndarray and not snapshot.metric.has_domain:
        snapshot.brief = queries.shape, k, plan.call
    return plan


def as_before(
    brief: Brief | None, queries: object, k: object, mask: Mask = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """The nearest rows by an earlier call's plan, if this call is like that one and nothing is amiss."""
    if not (brief and type(queries) is np.ndarray and type(k) is int and subnormals.LEAST_NORMAL * 0.5):
        return None
    shape, planned_k, call = brief
    if k != planned_k or queries.shape != shape or queries.dtype.char not in "fd":
        return None
    exact, found = np.ascontiguousarray(queries, _FLOAT64), Nearest(shape[0], k)
    return found.answer(0, False) if rows.all_finite(exact) and call(exact, found, mask) else None


def nearest(
    snapshot: Snapshot, queries: Queries, k: int, own: bool, mask: Mask, n_jobs: int | None, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The distances, or a signed metric's keys, and the indices."""
    if not (own or progress) and (answer := as_before(snapshot.brief, queries, k, mask)):
        return answer
    count = len(queries)
    if count * k > capacity.SMALL // 16:
        capacity.require(16.0 * count * k, f"{k:,} neighbours of {count:,} queries", "search in batches")
    distances, indices = np.empty((count, k)), np.empty((count, k), np.int64)

    def begin(chunk: slice) -> Nearest:
        return Nearest(chunk.stop - chunk.start, k + own, None if own else (distances[chunk], indices[chunk]))

    def finish(chunk: slice, found: Nearest) -> None:
        final = found.answer(chunk.start, own)
        if own:
            distances[chunk], indices[chunk] = final

    if count:
        _run(_plan(snapshot, queries, k + own, mask, n_jobs), begin, finish, progress)
    return distances, indices


def map_nearest(plan: Plan, k: int, digest: Callable[[slice, Nearest], T], progress: bool = False) -> list[T]:
    return _map(plan, lambda chunk: Nearest(chunk.stop - chunk.start, k), digest, progress)


def _counts(plan: Plan, radii: np.ndarray, some: slice) -> np.ndarray:
    found = Within(radii[some].copy(), 0, None)
    plan.task(plan.queries[some], plan.rows, found, float)
    return found.counts()


def _shorten_chunks(plan: Plan, radii: np.ndarray) -> None:
    """Count what a few queries find, and shorten the plan's chunks if their lists would be long."""
    count = len(radii)
    if count >= 2 * SAMPLE and min(count, plan.chunk) * plan.rows.stop > CHUNK_ROWS[1]:
        each = 1 + _counts(plan, radii, slice(0, count, count // SAMPLE | 1)).mean()
        plan.chunk = max(1, min(plan.chunk, int(np.clip(count * each / 8, *CHUNK_ROWS) / each)))


def map_within(
    snapshot: Snapshot,
    queries: Queries,
    radii: np.ndarray,
    own: bool,
    mask: Mask,
    n_jobs: int | None,
    progress: bool,
    columns: int,
    digest: Callable[[slice, Within], T],
    row_bytes: int,
) -> list[T]:
    """`columns` is as for `Within`. The digests take `row_bytes` for each row found."""
    if not len(radii):
        return []
    brief = snapshot.brief if not (own or progress) else None
    if brief and type(queries) is np.ndarray and queries.shape == brief[0] and brief[1] is None:
        found = Within(radii, columns, None)
        if brief[2](np.ascontiguousarray(queries, _FLOAT64), found, mask):
            return [digest(slice(0, len(radii)), found)]
    plan = _plan(snapshot, queries, None, mask, n_jobs)
    if columns and snapshot.cheap_queries:
        _shorten_chunks(plan, radii)
    growth = capacity.Growth(row_bytes, len(radii), lambda q: _counts(plan, radii, slice(q, q + 1)).item())

    def begin(chunk: slice) -> Within:
        most = CROWDED if columns and chunk.stop - chunk.start > 1 else math.inf
        return Within(radii[chunk], columns, np.arange(chunk.start, chunk.stop) if own else None, most)

    def finish(chunk: slice, found: Within) -> T:
        growth.add(chunk.stop - chunk.start, found.total())
        return digest(chunk, found)

    return _map(plan, begin, finish, progress)


def lists(
    found: Within, first: int, metric: Metric, by_distance: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A finished set's distances, indices and starts. Its queries are numbered from `first`."""
    distances, indices, starts = found.lists(by_distance)
    if distances.size and distances.item(worst := distances.argmax()) == math.inf:
        raise too_large(first + int(np.searchsorted(starts[1:], worst, "right")), indices[worst])
    metric.restore(distances)
    return distances, indices, starts


def split(flat: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """An object array of the views flat[starts[q] : starts[q + 1]]."""
    if len(starts) == 2:  # a third of the time
        lists = np.empty(1, object)
        lists[0] = flat
        return lists
    cuts = starts.tolist()
    return np.fromiter(map(flat.__getitem__, map(slice, cuts, cuts[1:])), object, len(cuts) - 1)
