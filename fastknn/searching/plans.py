"""Snapshots, which plan a call, and plans, which split it into tasks and run those on threads."""

import abc
import copy
import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..metrics.base import Metric
from ..runtime import threads
from ..runtime.threads import Progress
from . import costs
from .results import ALL, Crowded

R = TypeVar("R")
Route = Any  # a family's own named tuple


class Queries(Protocol):
    """Checked queries, in whatever form a family takes them."""

    def __len__(self) -> int: ...

    def __getitem__(self, chunk: slice, /) -> Any: ...


# `task(queries, rows, results, advance)` offers `results` every row in the slice that its queries may want.
# After each kernel call it tells `advance` how many more pairs it has dealt with, which is where it may be
# stopped.
Task = Callable[[Any, slice, Any, Progress], object]

# A task that is usually one compiled call, from float64 queries, a result set and a mask to whether that
# sufficed.
Call = Callable[[np.ndarray, Any, np.ndarray | None], bool]
# Planning takes longer than such a call, so a snapshot keeps the last one, after the shape of the queries and
# the k that it serves. It must not refer to the snapshot, or the rows would wait for the garbage collector.
Brief = tuple[tuple[int, ...], int | None, Call]


class Plan:
    """The tasks of one call. Each takes up to `chunk` queries, in multiples of `multiple` where it can."""

    __slots__ = "call", "chunk", "multiple", "queries", "row_parts", "rows", "task", "threads"

    def __init__(
        self, task: Task, queries: Queries, rows: int, threads: int, chunk: int, multiple: int = 1
    ) -> None:
        self.task, self.queries, self.rows = task, queries, slice(0, rows)
        self.threads, self.chunk, self.multiple = threads, chunk, multiple
        self.row_parts: list[slice] | None = None
        self.call: Call | None = None  # the whole plan, if it is that small

    def split_rows(
        self, multiple: int, cycles: float, k: int | None, reading: float, repeated: float
    ) -> None:
        """Give each thread some of the rows in place of some of the queries, if that ends sooner.

        The search takes `cycles`, of which a pass over the rows takes as many as `reading` queries do. Each
        part of the rows costs a query `repeated` cycles again, and one thread merges what the parts find.
        """
        count, rows = len(self.queries), self.rows.stop
        own = min(-(-count // (self.threads * self.multiple)) * self.multiple, count)
        merging = count * (1 + (k or costs.RADIUS_ROWS)) * costs.ABSORBING
        parts = min(self.threads, rows // (4 * multiple), round(math.sqrt(cycles / merging)))
        by_queries = cycles * (own + reading) / (count + reading)
        if parts > 1 and cycles / parts + count * repeated + parts * merging < by_queries:
            self.row_parts = threads.spans(rows, rows, parts, multiple)

    def run(
        self,
        begin: Callable[[slice], R],
        finish: Callable[[slice, R], None],
        advance: Progress = float,
        shorten: bool = False,
    ) -> None:
        """Give each chunk of queries a result set from `begin`, fill it, and hand it to `finish`.

        With `shorten`, a chunk that is `Crowded`, and the later ones, are searched in shorter parts.
        """
        if len(self.queries) <= self.chunk and self.threads == 1 and not shorten:
            whole = slice(0, len(self.queries))
            self.task(self.queries, self.rows, found := begin(whole), advance)
            return finish(whole, found)
        longest = self.chunk

        def search(chunk: slice, advance: Progress) -> None:
            nonlocal longest
            start = chunk.start
            while start < chunk.stop:
                part = slice(start, min(start + longest, chunk.stop))
                try:
                    self._fill(self.queries[part], found := begin(part), advance)
                    finish(part, found)
                    start = part.stop
                except Crowded:
                    if not shorten:
                        raise
                    longest = max(1, (part.stop - start) // 8)

        count = 1 if self.row_parts else self.threads
        chunks = threads.spans(len(self.queries), self.chunk, count, min(self.multiple, self.chunk))
        longest = chunks[0].stop if chunks else 0
        threads.run(search, chunks, count, advance)

    def _fill(self, queries: Any, found: Any, advance: Progress) -> None:
        if not self.row_parts:
            self.task(queries, self.rows, found, advance)
            return
        branches = [found.branch(ALL) for _ in self.row_parts[1:]]
        parts = list(zip(self.row_parts, [found, *branches], strict=True))
        threads.run(lambda part, advance: self.task(queries, *part, advance), parts, self.threads, advance)
        for branch in branches:
            found.absorb(ALL, branch)


class Snapshot(abc.ABC):
    """One state of an index: its rows, which never change, and the caches that are made from them.

    In its methods, `k` is None for a radius search, and `mask` is None if every row is allowed.
    """

    metric: Metric
    device = "cpu"
    cheap_queries = False  # whether a query costs as little alone as in a batch
    requested: Mapping[str, Any] = {}  # fields of the route that replace the planner's choice
    brief: Brief | None = None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def arguments(self) -> dict[str, Any]:
        """What builds its index again, beside `n_jobs` and `device`."""

    @abc.abstractmethod
    def queries(self, values: Any, name: str, n_jobs: int | None) -> Queries:
        """A user's queries, checked."""

    @abc.abstractmethod
    def own_queries(self) -> Queries:
        """The stored rows, as queries."""

    @abc.abstractmethod
    def route(self, queries: Any, k: int | None, mask: np.ndarray | None) -> Route:
        """How the search would go, from a pure function of sizes, statistics and costs. It runs nothing."""

    @abc.abstractmethod
    def plan(self, queries: Any, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        """The tasks that follow that route, for at least one query."""

    def requesting(self, **fields: Any) -> Self:
        """A snapshot of the same rows whose routes have these fields. The answers are the same."""
        other = copy.copy(self)
        other.brief, other.requested = None, {**self.requested, **fields}
        return other


class Extensible(Snapshot):
    @abc.abstractmethod
    def extended(self, values: Any, n_jobs: int | None) -> "Extensible":
        """A snapshot with a user's rows too, once they are checked."""
