"""Filters in place: they lose no neighbour, rule most rows out, and notice NaN and infinity."""

import weakref

import numpy as np
import pytest
from hypothesis import assume, given

import fastknn as fk
from fastknn.kernels.scan.filters import BLOCK
from fastknn.runtime import work
from tests import hard, naive
from tests.indexes.support import assert_same, check_nearest, check_within, in_place, table

each_filter = pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "hamming"]
)


@each_filter
@given(name=hard.names, strangers=hard.names, seed=hard.seeds, width=hard.widths)
def test_float64_queries_of_any_size_on_float32_rows(metric, name, strangers, seed, width):
    rng = np.random.default_rng(seed)
    data, queries = hard.draw(name, seed, rng.integers(30, 400), width, rng.integers(1, 8))
    queries = np.concatenate([queries, hard.draw(strangers, seed, 1, width, 2)[1]])[: rng.integers(1, 10)]
    with np.errstate(over="ignore"):
        data = np.nan_to_num(data.astype(np.float32))
    distances = table(queries, data, {"metric": metric})
    assume(distances is not None)
    check_nearest(in_place(data, metric), queries, distances, rng.choice([1, 3, 20]))
    check_within(in_place(data, metric), queries, distances, np.sort(distances)[:, 3])


@each_filter
@pytest.mark.parametrize("count", [1, 70])
@pytest.mark.parametrize("masked", [False, True])
def test_most_rows_are_ruled_out_over_several_blocks(metric, count, masked):
    data, queries = hard.draw("pixels" if metric == "hamming" else "float32", 0, 2 * BLOCK + 77, 21, count)
    mask = np.arange(len(data)) % 3 > 0 if masked else None
    distances = table(queries, data, {"metric": metric})
    with work.counted() as counts:
        check_nearest(in_place(data, metric), queries, distances, 4, mask)
    assert 4 * count <= counts["exact distances"] < distances.size / 30


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "hamming"])
def test_rounding_a_query_costs_no_more_than_it_must(metric):
    rng = np.random.default_rng(0)
    data = (rng.integers(4, size=(3000, 32)) + 10_000).astype(np.float32)
    queries = data[:1] + np.where(np.arange(32) < 3, 0.1, 0)
    distances = table(queries, data, {"metric": metric})
    with work.counted() as counts:
        check_nearest(in_place(data, metric), queries, distances, 1)
    assert counts["exact distances"] < 600


@each_filter
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("rows", "count"), [(50, 1), (50, 9), (3 * BLOCK, 2), (3 * BLOCK, 9), (3 * BLOCK, 300)]
)
def test_a_search_that_checks_as_it_reads_names_the_first_bad_value(metric, bad, rows, count):
    data, queries = hard.draw("float32", 0, rows, 19, count)
    data[-1, 18] = bad
    with pytest.raises(ValueError, match=f"data contains .* in row {rows - 1}, column 18"):
        fk.search(data, queries, metric=metric)
    data[7, 0] = bad
    with pytest.raises(ValueError, match=r"data contains .* in row 7, column 0"):
        fk.search(data, queries, metric=metric, mask=np.arange(rows) != 7)
    queries[-1, 18] = bad
    with pytest.raises(ValueError, match=f"queries contains .* in row {count - 1}, column 18"):
        fk.search(data[8:-1], queries, metric=metric)


def test_bad_rows_are_reported_without_any_queries():
    with pytest.raises(ValueError, match="data contains NaN"):
        fk.search(np.full((3, 2), np.nan), np.empty((0, 2)))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.float64])
def test_a_few_queries_of_any_type_and_layout(dtype):
    data, queries = hard.draw("ties", 0, 90, 6, 12)
    data, queries = data.astype(np.float32), np.asfortranarray(abs(queries).astype(dtype))[::2]
    distances, index = table(queries, data, {}), fk.BruteForce(data)
    assert_same(fk.search(data, queries, 5), naive.nearest(distances, 5))
    check_nearest(index, queries, distances, 90)
    check_within(index, queries, distances, 2.0)


def test_rows_changed_behind_an_index_give_an_error():
    data = np.ones((500, 30))
    index = fk.BruteForce(data, copy=False)
    data[4] = np.nan
    with pytest.raises(ValueError, match="must not be changed"):
        index.query(np.ones((1, 30)))


def test_a_search_like_the_last_reads_its_own_rows():
    for seed in range(3):
        data, queries = hard.draw("gaussian", seed, 200, 5, 2)
        assert_same(fk.search(data, queries, 3), naive.nearest(table(queries, data, {}), 3))
    data[150, 4] = np.inf
    with pytest.raises(ValueError, match="data contains infinity in row 150, column 4"):
        fk.search(data, queries, 3)


@pytest.mark.parametrize("count", [20, 40, 80])
def test_a_search_like_the_last_makes_its_own_codes(count):
    for seed in range(2):
        data, queries = hard.draw("gaussian", seed, 1000, 384, count)
        assert_same(fk.search(data, queries, 1, n_jobs=1), naive.nearest(table(queries, data, {}), 1))


def test_a_remembered_plan_does_not_keep_the_rows_alive():
    index = fk.BruteForce(np.ones((5, 3)))
    index.query(np.ones((1, 3)))
    assert index.snapshot.brief
    snapshot = weakref.ref(index.snapshot)
    del index
    assert snapshot() is None
