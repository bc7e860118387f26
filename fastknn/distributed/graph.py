"""The Dask graph of a search. Its steps are those of `indexes/shards.py`.

Under `array.query-planning` Dask's arrays are expressions, which lack much of the classic class and its
constructor. So this uses only what both kinds have: chunks, `blockwise` and the collection protocol.
"""

import itertools
import operator
from collections.abc import Callable
from typing import TypeAlias

import dask.array as da
import numpy as np
from dask.base import normalize_token, tokenize
from dask.core import flatten
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from dask.typing import Key
from numpy.typing import DTypeLike

from ..indexes.shards import Batch, Chunk, Job, Shard, answer, merge
from .arrays import chunk_count, size_in_bytes

Collection: TypeAlias = da.Array | Delayed

FAN_IN = 4  # of a merge: more would mean fewer tasks, and more results waiting in memory
MOST_SEARCHES = 10**6  # each costs a scheduler about a millisecond, and some kilobytes

# Dask spills and moves data by its size. The index takes up to about as much as the rows.
sizeof.register(Shard, lambda shard: 2 * sizeof(shard.rows))


def _keys(array: da.Array) -> list[Key]:
    return list(flatten(array.__dask_keys__()))


def _layer(name: str, tasks: list[Task], *needed: Collection) -> Delayed:
    """Tasks as a collection that others can depend on. Its value is that of the first."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, needed)  # type: ignore[arg-type]
    return Delayed(tasks[0].key, graph, layer=name)


def _shard(rows: Chunk, span: tuple[slice, ...], mask: np.ndarray | None, *, job: Job, after: None) -> Shard:
    return Shard(job, rows, span[0].start, mask)


def _done(*_: object) -> None:
    """A task that only waits for others."""


class _Named(HighLevelGraph):
    """A graph that is identified by its last layer's name, so that Dask need not hash every task."""


normalize_token.register(_Named, lambda graph: [name for name in graph.layers if not graph.dependents[name]])


class Graph:
    """Every chunk of `data` searched for every chunk of `batches`. All three arrays are in whole rows."""

    def __init__(self, job: Job, data: da.Array, batches: da.Array, mask: da.Array | None) -> None:
        if chunk_count(data) * chunk_count(batches) > MOST_SEARCHES:
            raise ValueError(
                f"{chunk_count(batches):,} batches of queries against {chunk_count(data):,} chunks of data "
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
        return self._result(answers, 0, "distances", np.float64), self._result(answers, 1, "indices", np.intp)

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

    def _blockwise(
        self, step: str, function: Callable[..., object], *arguments: object, **keywords: object
    ) -> da.Array:
        """A task for each chunk of the data. Dask fuses a run of these with the reading of the chunk."""
        keywords |= {"token": f"fastknn-{step}", "align_arrays": False, "meta": np.empty(0, object)}
        return da.blockwise(function, self._axes, *arguments, **keywords)

    def _shards(self, after: Delayed | None = None) -> da.Array:
        rows, spans = (self._data, self._axes), (ArraySliceDep(self._data.chunks), self._axes)
        mask = self._mask, None if self._mask is None else self._axes[:1]
        return self._blockwise("shard", _shard, *rows, *spans, *mask, job=self._shared, after=after)

    def _one_pass(self) -> tuple[list[Collection], list[list[Key]]]:
        """The searches for a single batch. One task reads and searches a chunk, which is never stored."""
        shards, batch = self._shards(), self._numbered_batches()
        searches = self._blockwise("search", Shard.search, shards, self._axes, batch, None)
        return [searches, batch], [_keys(searches)]

    def _every_pair(self) -> tuple[list[Collection], list[list[Key]]]:
        """The searches, and their keys for each batch. Those of one shard share its index.

        One side must stay in memory while the other streams past, and Dask would always keep the rows. So
        where they are the larger they wait for all the batches, and each chunk's searches start at once.
        """
        job, name, batches = self._job, self._name("search"), self._numbered_batches()
        rows_stream = (
            size_in_bytes(self._data) > size_in_bytes(self._batches) + job.queries * job.result_bytes
        )
        ready = self._all_ready(batches) if rows_stream else None
        shards = self._shards(ready)
        numbered, numbers = list(enumerate(_keys(shards))), range(len(self._firsts))
        tasks = [
            Task((name, i, b), Shard.search, TaskRef(shard), TaskRef((self._name("batch"), b)))
            for b in numbers
            for i, shard in numbered
        ]
        searches = _layer(name, tasks, shards, batches if ready is None else ready)
        return [searches], [[(name, i, b) for i, _ in numbered] for b in numbers]

    def _answers(self, needed: list[Collection], found: list[list[Key]]) -> Delayed:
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
        return _layer(name, tasks, *needed, self._shared)

    def _result(self, answers: Delayed, side: int, step: str, dtype: DTypeLike) -> da.Array:
        name, pairs = self._name(step), [TaskRef((self._name("answer"), b)) for b in range(len(self._firsts))]
        tasks = [Task((name, b, 0), operator.getitem, pair, side) for b, pair in enumerate(pairs)]
        graph = _layer(name, tasks, answers).dask
        # An array of the right name and chunks, rebuilt on this graph as `persist` would rebuild it.
        shape, chunks = (self._job.queries, self._job.k), (self._batches.chunks[0], (self._job.k,))
        blank = da.empty(shape, chunks=chunks, dtype=dtype)
        named = da.blockwise(np.asarray, (0, 1), blank, (0, 1), name=name, meta=np.empty((0, 0), dtype))
        rebuild, arguments = named.__dask_postpersist__()
        return rebuild(_Named(graph.layers, graph.dependencies), *arguments)
