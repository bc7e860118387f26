"""What the graph costs: tasks, indexes, memory and threads."""

import pickle
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof

import fastknn as fk
from fastknn import distributed
from fastknn.distributed import arrays
from fastknn.indexes import shards
from fastknn.indexes.scan.snapshot import Scan
from fastknn.metrics.base import Metric
from fastknn.runtime import threads
from tests.distributed.support import assert_same, check, chunked

RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.random((60, 5)), RNG.random((12, 5))
DATA, SINGLY = chunked(ROWS, 20, 20), da.from_array(QUERIES, (1, 5))


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


class Source:
    """Makes chunks, and records the most that were in memory at once."""

    def __init__(self, chunks, rows):
        self.alive, self.most, self.reads = weakref.WeakValueDictionary(), 0, 0
        self.array = da.map_blocks(
            self.read, chunks=((rows,) * chunks, (5,)), name=f"source-{id(self)}", meta=np.empty((0, 0))
        )

    def __dask_tokenize__(self):
        return id(self)

    def read(self, block_info):
        self.reads += 1
        self.alive[self.reads] = chunk = np.random.default_rng(self.reads).random(
            block_info[None]["chunk-shape"]
        )
        self.most = max(self.most, len(self.alive))
        return chunk


@pytest.mark.parametrize(
    ("queries", "batches"), [(QUERIES, 1), (chunked(QUERIES, 4, 4), 1), (SINGLY, 4), (None, 1)]
)
def test_both_results_take_one_index_a_chunk_and_one_search_a_batch(monkeypatch, queries, batches):
    built = calls_of(monkeypatch, shards, "index_for_search")
    searched = calls_of(monkeypatch, Scan, "plan")
    lazy = distributed.search(DATA, queries, 2)
    assert not built
    dask.compute(*lazy)
    assert (len(built), len(searched)) == (3, 3 * batches)


def test_part_of_the_result_searches_only_its_own_queries(monkeypatch):
    searched = calls_of(monkeypatch, Scan, "plan")
    distributed.search(DATA, SINGLY)[1][4].compute()
    assert len(searched) == 3


def test_a_shard_travels_without_its_index_and_has_the_size_of_its_rows():
    job = shards.Job("euclidean", {}, 12, 2, False, False, Metric.restore)
    shard, batch = shards.Shard(job, ROWS, 100, None), shards.Batch(QUERIES, 0)
    before, found = pickle.dumps(shard), shard.search(batch)
    assert pickle.dumps(shard) == before
    assert_same(pickle.loads(before).search(batch), found)
    assert sizeof(shard) >= ROWS.nbytes and sizeof(batch) >= QUERIES.nbytes


@pytest.mark.parametrize(
    ("data", "queries"),
    [((100, 50), (1, 10)), ((100, 50), (6, 10)), ((3, 50), (100, 10))],
    ids=["rows stream past one batch", "rows stream past several", "queries stream"],
)
def test_the_larger_side_is_read_once_and_never_held_whole(monkeypatch, data, queries):
    monkeypatch.setattr(arrays, "BATCH_BYTES", 10 * (40 + 16))
    data, queries = Source(*data), Source(*queries)
    # One thread follows the graph's order. With two, one reads on for as long as the other is held up.
    distributed.search(data.array, queries.array)[0].sum().compute(scheduler="synchronous")
    assert (data.reads, queries.reads) == (data.array.numblocks[0], queries.array.numblocks[0])
    assert max(data, queries, key=lambda source: source.reads).most <= 8


@pytest.mark.parametrize(("most", "batches"), [(12, [11, 1]), (4, [2, 3, 3, 4])])
def test_results_are_chunked_as_the_queries_however_they_are_batched(monkeypatch, most, batches):
    monkeypatch.setattr(arrays, "BATCH_BYTES", most * (40 + 32))
    queries = chunked(QUERIES, 1, 0, 1, 9)
    check(DATA, queries, 2)
    searched = calls_of(monkeypatch, Scan, "plan")
    dask.compute(*distributed.search(DATA, queries, 2))
    assert sorted(len(call[1]) for call in searched) == sorted(batches * 3)
    assert {part.chunks for part in distributed.search(DATA, queries, 2)} == {(queries.chunks[0], (2,))}


def test_the_graph_grows_with_the_chunks_and_not_with_their_pairs():
    data = da.zeros((10**5, 4), chunks=(10, 4))
    assert len(distributed.search(data, None, 5)[0].dask) < 6 * 10_000


def test_a_graph_too_large_to_schedule_is_refused():
    with pytest.raises(ValueError, match="against 10,000 chunks of data make more than 1,000,000 tasks"):
        distributed.search(da.zeros((10**9, 128), chunks=(10**5, 128)))


def test_indices_past_32_bits():
    """Rows of no interest stand in for most of a chunk, which Dask believes to be long."""
    long = da.map_blocks(lambda: ROWS + 9, chunks=((2**33,), (5,)), meta=np.empty((0, 0)))
    indices = distributed.search(da.concatenate([long, DATA]), QUERIES, 3)[1]
    np.testing.assert_array_equal(indices.compute(), 2**33 + fk.search(ROWS, QUERIES, 3)[1])


def test_names_depend_on_the_arguments_and_on_nothing_else():
    def keys(**changes):
        arguments = {"data": chunked(ROWS, 20), "queries": chunked(QUERIES, 3), "k": 2, **changes}
        return frozenset(key for part in distributed.search(**arguments) for key in part.dask)

    changes = [{}, {"k": 3}, {"metric": "l1"}, {"w": np.ones(5)}, {"w": np.arange(5)}, {"queries": None}]
    changes += [{"queries": QUERIES}, {"data": -DATA}, {"mask": ROWS[:, 0] > 0.5}, {"mask": ROWS[:, 1] > 0.5}]
    assert [keys(**change) for change in changes] == [keys(**change) for change in changes]
    assert len({keys(**change) for change in changes}) == len(changes)


def test_different_searches_share_one_computation():
    searches = [(QUERIES, 2), (QUERIES, 3), (SINGLY, 2), (-QUERIES, 2), (None, 2)]
    together = dask.compute(*(distributed.search(DATA, *search) for search in searches))
    for found, search in zip(together, searches, strict=True):
        assert_same(found, fk.search(ROWS, *dask.compute(*search)))


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 1), (2, 2), (-1, -1)])
def test_a_task_keeps_to_its_own_thread_unless_told_otherwise(monkeypatch, scheduler, n_jobs, expected):
    asked = calls_of(monkeypatch, threads, "count")
    distributed.search(DATA, QUERIES, n_jobs=n_jobs)[0].compute(scheduler=scheduler)
    assert {allowed for allowed, _ in asked} == {expected}
