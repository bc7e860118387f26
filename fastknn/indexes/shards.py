"""The steps of a search whose rows are in pieces, any of which may run in another process.

A shard is a run of the rows, and a batch a run of the queries. Each shard finds its nearest rows for a batch,
those are merged in any grouping, and `answer` finishes the last merge as an index finishes its own search.
"""

import contextlib
import dataclasses
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..inputs import checks
from ..inputs.sparse import Matrix
from ..runtime import subnormals
from ..searching.results import Nearest
from .base import Index
from .choose import index_for_search

Chunk: TypeAlias = np.ndarray | Matrix
Found = tuple[np.ndarray, np.ndarray]  # what `Nearest` holds; narrower than k while there are too few rows


@dataclasses.dataclass(frozen=True)
class Job:
    """What every step of one search shares."""

    metric: str | Callable[..., float]
    options: dict[str, Any]
    queries: int
    k: int
    own: bool  # the queries are the rows themselves
    masked: bool
    restore: Callable[[np.ndarray], None]  # the metric's

    @property
    def kept(self) -> int:
        return self.k + self.own

    @property
    def result_bytes(self) -> int:
        """For each query."""
        return 16 * self.kept


class Batch(NamedTuple):
    queries: Chunk
    first: int


@contextlib.contextmanager
def _numbered_from(first: int) -> Iterator[None]:
    """Make an error about a row or a series of one piece give its number in the whole."""
    try:
        yield
    except ValueError as error:
        message = re.sub(
            r"(?:(?<= in row )|(?<=^series ))\d+", lambda at: str(first + int(at[0])), str(error)
        )
        if message == str(error):
            raise
        raise ValueError(message) from None


class Shard:
    """Rows from number `first` on. Each process that uses them builds the index once; it never travels."""

    def __init__(self, job: Job, rows: Chunk, first: int, mask: np.ndarray | None) -> None:
        self._job, self.rows, self._first = job, rows, first
        self._mask = None if mask is None else checks.mask(mask, rows.shape[0]).copy()
        self._index: Index | None = None
        self._building = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Shard, (self._job, self.rows, self._first, self._mask)

    def index(self) -> Index:
        job = self._job
        with self._building, _numbered_from(self._first):
            if self._index is None:
                self._index = index_for_search(
                    self.rows, job.metric, job.queries, job.kept, self._mask, job.options
                )
            return self._index

    @subnormals.kept
    def search(self, batch: Batch) -> Found:
        rows = self.rows.shape[0]
        index = self.index() if rows else None  # rows are checked even if the mask allows none
        k = min(self._job.kept, rows if self._mask is None else int(np.count_nonzero(self._mask)))
        if index is None or not k:
            return np.empty((batch.queries.shape[0], 0)), np.empty((batch.queries.shape[0], 0), np.int64)
        name = "data" if self._job.own else "queries"
        with _numbered_from(batch.first):
            queries = index.snapshot.queries(batch.queries, name, index.n_jobs)
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def begin(chunk: slice) -> Nearest:
            return Nearest(chunk.stop - chunk.start, k, (distances[chunk], indices[chunk]))

        # Only `answer` may find a distance too large, since nearer rows may be in another shard.
        index.snapshot.plan(queries, k, self._mask, index.n_jobs).run(begin, lambda *_: None)
        return distances, indices + self._first


def _merged(job: Job, parts: tuple[Found, ...]) -> Nearest:
    count = len(parts[0][0])
    merged = Nearest(count, min(job.kept, sum(indices.shape[1] for _, indices in parts)))
    for distances, indices in parts:
        if indices.size:
            merged.admit(distances, indices, np.full(count, indices.shape[1]))
    return merged


def merge(job: Job, *parts: Found) -> Found:
    """The nearest among what distinct shards found for one batch."""
    merged = _merged(job, parts)
    return merged.distances, merged.indices


def answer(job: Job, first: int, *parts: Found) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices for the batch that starts at query `first`, from what every shard found."""
    merged = _merged(job, parts)
    checks.enough_rows(job.k, merged.k, job.own, job.masked)
    distances, indices = merged.answer(first, job.own)
    job.restore(distances)
    return distances, indices
