import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn as fk
from fastknn.indexes.sparse.snapshot import SEGMENT
from fastknn.runtime import work

METRICS = ["cosine", "euclidean", "sqeuclidean", "manhattan"]
VALUES = {
    "ordinary": lambda rng, shape: rng.normal(size=shape),
    "counts": lambda rng, shape: rng.integers(1, 3, shape).astype(float),
    "large counts": lambda rng, shape: rng.integers(0, 3, shape) + rng.choice([1.0, 2**11, 2**23], shape[1]),
    "outliers": lambda rng, shape: np.where(rng.random(shape) < 0.01, 1e30, 1.0),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "near ties": lambda rng, shape: 1 + rng.integers(0, 4, shape) * 2.0**-52,
    "offset": lambda rng, shape: 1e9 + rng.integers(0, 4, shape),
    "column scales": lambda rng, shape: rng.random(shape) * 10.0 ** rng.integers(-40, 40, shape[1]),
    "row scales": lambda rng, shape: rng.random(shape) * 10.0 ** rng.integers(-150, 150, (shape[0], 1)),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.choice([-162, -200, -320]),
}


def table(rng, shape, density, kind="ordinary"):
    """Some columns are far more common than others, as words are."""
    return VALUES[kind](rng, shape) * (rng.random(shape) < density * rng.pareto(2, shape[1]))


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [row.tolist() for row in ours] == [row.tolist() for row in theirs]


@pytest.mark.parametrize("metric", METRICS)
@given(
    seed=st.integers(0, 2**32 - 1),
    rows=st.sampled_from([2, 63, 200, 900]),
    width=st.sampled_from([1, 7, 60, 700]),
    density=st.sampled_from([0.001, 0.02, 0.3, 100]),
    kind=st.sampled_from(list(VALUES)),
    k=st.sampled_from([1, 5, 150]),
)
def test_answers_have_the_bits_of_the_dense_search(metric, seed, rows, width, density, kind, k):
    rng = np.random.default_rng(seed)
    data, queries = np.split(table(rng, (rows + 9, width), density, kind), [rows])
    queries[0], queries[1], mask = data[-1], 0, rng.random(rows) < rng.choice([0.5, 1])
    mask[:2], k = True, min(k, max(mask.sum(), 2) - 1)
    index, dense = fk.build_index(sparse.csr_array(data), metric), fk.BruteForce(data, metric)
    expected = dense.query(queries, k, mask=mask)
    assert_same(index.query(sparse.csr_array(queries), k, mask=mask), expected)
    assert_same(index.query(None, k), dense.query(None, k))
    radius = queries, expected[0][:, -1], True
    assert_same(index.query_radius(*radius, mask=mask), dense.query_radius(*radius, mask=mask))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_rows_added_across_segments(metric):
    rng = np.random.default_rng(0)
    data = table(rng, (2 * SEGMENT + 50, 40), 0.1).astype(np.float32)
    data[SEGMENT + 9 :] *= 1000
    index = fk.SparseIndex(sparse.csr_array(data[:5]), metric, n_jobs=3)
    for piece in np.split(data[5:], [SEGMENT - 5, SEGMENT + 9]):
        index.add(sparse.coo_matrix(piece))
    mask = rng.random(len(data)) < 0.7
    expected = fk.search(data, data[::200], 7, metric=metric, mask=mask)
    assert_same(index.query(data[::200], 7, mask=mask), expected)


def test_rows_are_never_made_dense():
    columns = np.random.default_rng(0).choice(2**31 - 1, 2000, replace=False)
    data = sparse.csr_array((np.ones(2000), (np.arange(2000) // 2, columns)), (1000, 2**31 - 1))
    fk.search(data[:9], data[:9], metric="cosine")
    tracemalloc.start()
    (distances, indices), peak = fk.search(data, data, 2, metric="cosine"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert_array_equal(distances, [[0, 1]] * 1000)
    assert_array_equal(indices, [[0, 1], *([row, 0] for row in range(1, 1000))])


def test_unsorted_and_repeated_entries_are_read_but_not_changed():
    data = sparse.csr_matrix(([1, 0, 2, 4, 5], [2, 1, 2, 0, 1], [0, 4, 5]))
    assert_same(fk.search(data, [[0, 0, 0]], 2), ([np.array([5, 5])], [np.array([0, 1])]))
    assert data.indices.tolist() == [2, 1, 2, 0, 1]


def test_later_edits_change_nothing_and_zero_queries_work():
    data = sparse.csr_array([[1.0, 0], [0, 1]])
    index = fk.SparseIndex(data)
    data.data[:] = 9
    assert index.query([[0, 1]])[0] == 0
    assert index.query(data[:0])[1].shape == (0, 1)


@pytest.mark.parametrize(
    ("data", "queries", "options", "message"),
    [
        ([[1, 0], [0, np.nan]], [[1, 1]], {}, "data contains NaN in row 1, column 1"),
        ([[1, 0]], [[0, 0], [np.inf, 1]], {}, "queries contains infinity in row 1, column 0"),
        ([[1, 0]], [[1, 1, 1]], {}, "3 columns, but the data has 2"),
        (np.empty((0, 2)), [[1, 1]], {}, "must have rows"),
        ([[1, 0]], [[1, 1]], {"metric": "chebyshev"}, "sparse rows take the metrics"),
        ([[1, 0]], [[1, 1]], {"device": "cuda"}, "device must be 'cpu' for sparse rows"),
        ([[1e308, 0]], [[-1e308, 0]], {}, "too large for float64"),
    ],
)
def test_bad_input(data, queries, options, message):
    with pytest.raises(ValueError, match=message):
        fk.search(sparse.csr_array(data), sparse.csr_array(queries), **options)


def test_rows_added_one_at_a_time_leave_the_long_segment_alone():
    rows = np.random.default_rng(0).integers(0, 3, (300, 5))
    index, mask = fk.SparseIndex(sparse.csr_array(rows[:250])), np.arange(300) % 3 > 0
    first = index.snapshot._segments[0]
    for row in rows[250:]:
        index.add([row])
    assert index.snapshot._segments[0] is first and len(index.snapshot._segments) < 8
    np.testing.assert_equal(index.query(None, 5, mask=mask), fk.search(rows, k=5, mask=mask))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("outlier", [1, 1e30])
def test_masses_of_ties_are_not_measured_even_beside_an_outlier(metric, outlier):
    columns = np.sort(np.random.default_rng(0).permuted(np.tile(np.arange(900), (5000, 1)), axis=1)[:, :2])
    data = sparse.csr_array((np.ones(10_000), columns.ravel(), np.arange(0, 10_001, 2)), (5000, 900))
    data.data[-1] = outlier
    with work.counted() as counts:
        found = fk.search(data, data[:40], 50, metric=metric)
    assert_same(found, fk.search(data.toarray(), data[:40].toarray(), 50, metric=metric))
    assert counts["exact distances"] < 40 * 200
