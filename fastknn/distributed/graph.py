"""The Dask graph of a search. Its steps are those of `indexes/shards.py`."""

import itertools
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef

from ..indexes.shards import Batch, Job, Shard, answer, merge

FAN_IN = 4  # of a merge: more would mean fewer tasks, and more results waiting in memory
MOST_SEARCHES = 10**6  # each costs a scheduler about a millisecond, and some kilobytes

# Dask spills and moves data by its size. The index takes up to about as much as the rows.
sizeof.register(Shard, lambda shard: 2 * sizeof(shard.rows))


def _keys(array: da.Array) -> list[Any]:
    return list(flatten(array.__dask_keys__()))


def _layer(name: str, tasks: list[Task], *needed: Any) -> Delayed:
    """Tasks as a collection that others can depend on. Its value is that of the first."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, needed)
    return Delayed(tasks[0].key, graph, layer=name)


def _shard(rows: Any, place: tuple[slice, ...], mask: Any, *, job: Job, after: None) -> Shard:
    return Shard(job, rows, place[0].start, mask)


def _done(*_: Any) -> None:
    """A task that only waits for others."""


class Graph:
    """Every chunk of `data` searched for every chunk of `batches`. All three arrays are in whole rows."""

    def __init__(self, job: Job, data: da.Array, batches: da.Array, mask: da.Array | None) -> None:
        if data.npartitions * batches.npartitions > MOST_SEARCHES:
            raise ValueError(
                f"{batches.npartitions:,} batches of queries against {data.npartitions:,} chunks of data "
                f"make more than {MOST_SEARCHES:,} tasks; use larger chunks, or fewer queries at a time"
            )
        self._job, self._data, self._batches, self._mask = job, data, batches, mask
        self._token = tokenize(job, data, batches, mask)
        self._shared = delayed(job, name=self._name("job"), traverse=False)  # sent once to each worker
        self._firsts = list(itertools.accumulate(batches.chunks[0][:-1], initial=0))
        self._axes = tuple(range(data.ndim))

    def results(self) -> tuple[da.Array, da.Array]:
        """The distances and the indices, with a chunk for each batch."""
        answers = self._answers(*(self._one_pass() if len(self._firsts) == 1 else self._every_pair()))
        return self._half(answers, 0, "distances", np.float64), self._half(answers, 1, "indices", np.intp)

    def _name(self, step: str) -> str:
        return f"fastknn-{step}-{self._token}"

    def _numbered_batches(self) -> Delayed:
        name, keys = self._name("batch"), _keys(self._batches)
        tasks = [Task((name, b), Batch, TaskRef(keys[b]), first) for b, first in enumerate(self._firsts)]
        return _layer(name, tasks, self._batches)

    def _all_ready(self, batches: Delayed) -> Delayed:
        """A task that waits for every numbered batch, and moves none of them to its worker."""
        name, numbers = self._name("ready"), range(len(self._firsts))
        each = [Task((name, b), _done, TaskRef((self._name("batch"), b))) for b in numbers]
        return _layer(name, [Task(name, _done, *(task.ref() for task in each)), *each], batches)

    def _blockwise(self, step: str, function: Any, *arguments: Any, **keywords: Any) -> da.Array:
        """A task for each chunk of the data. Dask fuses a run of these with the reading of the chunk."""
        keywords |= {"name": self._name(step), "align_arrays": False, "meta": np.empty(0, object)}
        return da.blockwise(function, self._axes, *arguments, **keywords)

    def _shards(self, after: Delayed | None = None) -> da.Array:
        rows, places = (self._data, self._axes), (ArraySliceDep(self._data.chunks), self._axes)
        mask = self._mask, None if self._mask is None else self._axes[:1]
        return self._blockwise("shard", _shard, *rows, *places, *mask, job=self._shared, after=after)

    def _one_pass(self) -> tuple[Any, list[list[Any]]]:
        """The searches for a single batch. One task reads and searches a chunk, which is never stored."""
        shards, batch = self._shards(), self._numbered_batches()
        searches = self._blockwise("search", Shard.search, shards, self._axes, batch, None)
        return searches, [_keys(searches)]

    def _every_pair(self) -> tuple[Any, list[list[Any]]]:
        """The searches, and their keys for each batch. Those of one shard share its index.

        One side must stay in memory while the other streams past, and Dask would always keep the rows. So
        where they are the larger they wait for all the batches, and each chunk's searches start at once.
        """
        job, name, batches = self._job, self._name("search"), self._numbered_batches()
        rows_stream = self._data.nbytes > self._batches.nbytes + job.queries * job.result_bytes
        shards = self._shards(self._all_ready(batches) if rows_stream else None)
        places, numbers = list(enumerate(_keys(shards))), range(len(self._firsts))
        tasks = [
            Task((name, i, b), Shard.search, TaskRef(shard), TaskRef((self._name("batch"), b)))
            for b in numbers
            for i, shard in places
        ]
        return _layer(name, tasks, shards, batches), [[(name, i, b) for i, _ in places] for b in numbers]

    def _answers(self, searches: Any, found: list[list[Any]]) -> Delayed:
        """A tree of merges for each batch."""
        name, merging, job = self._name("answer"), self._name("merge"), TaskRef(self._shared.key)
        tasks: list[Task] = []
        for b, keys in enumerate(found):
            while len(keys) > FAN_IN:
                groups, keys = [keys[at : at + FAN_IN] for at in range(0, len(keys), FAN_IN)], []
                for group in groups:
                    keys.append((merging, len(tasks)))
                    tasks.append(Task(keys[-1], merge, job, *map(TaskRef, group)))
            tasks.append(Task((name, b), answer, job, self._firsts[b], *map(TaskRef, keys)))
        return _layer(name, tasks, searches, self._shared)

    def _half(self, answers: Delayed, side: int, step: str, dtype: Any) -> da.Array:
        name, pairs = self._name(step), [TaskRef((self._name("answer"), b)) for b in range(len(self._firsts))]
        tasks = [Task((name, b, 0), operator.getitem, pair, side) for b, pair in enumerate(pairs)]
        return da.Array(
            _layer(name, tasks, answers).dask, name, (self._batches.chunks[0], (self._job.k,)), dtype
        )
