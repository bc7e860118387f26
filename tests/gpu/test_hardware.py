"""What only a real GPU can run. The vector indexes' own tests run on it too, as the kind "cuda"."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastknn as fk
from tests import hard, hard_series, naive
from tests.gpu.support import cramped, needs_device
from tests.indexes.support import assert_same, check_nearest, check_within


@pytest.fixture(autouse=True, scope="module")
def device():
    needs_device()


@given(source=hard_series.sources, options=hard_series.options, k=st.sampled_from([1, 2, 9, 40]))
def test_hard_series(source, options, k):
    rows, queries = source.draw(90, 7)
    try:
        distances = fk.dtw_matrix(queries, rows, **options)
    except ValueError as error:
        assume("too large for float64" not in str(error))
        raise
    assert_array_equal(fk.dtw_matrix(queries, rows, device="cuda", **options), distances)
    index = fk.DTWIndex(rows[:50], device="cuda", **options)
    check_nearest(index, queries, distances[:, :50], k)
    index.add(rows[50:])
    check_nearest(index, queries, distances, k, np.arange(90) % 3 > 0)
    check_within(index, queries, distances, naive.nearest(distances, k)[0][:, -1])


@pytest.mark.parametrize("free", [2**27, 2**35])
@pytest.mark.parametrize("name", ["float32", "pixels", "distant_clusters", "farthest_first"])
def test_many_vectors(name, free):
    data, queries = hard.draw(name, 0, 1_100_000, 24, 700)
    with cramped(free):
        assert_same(fk.search(data, queries, 7, device="cuda"), fk.search(data, queries, 7))


@pytest.mark.parametrize("free", [2**26, 2**35])
@pytest.mark.parametrize("generator", [hard_series.walks, hard.gaussian])
def test_many_series(generator, free):
    series, options = generator(np.random.default_rng(0), 6000, 70), {"metric": "dtw", "window": 0.1}
    with cramped(free):
        assert_same(
            fk.search(series, None, 3, device="cuda", **options), fk.search(series, None, 3, **options)
        )


def test_arrays_of_other_libraries():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    data, queries = hard.draw("ties", 0, 500, 16, 20)
    tensor = torch.tensor(queries, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    for metric in ("euclidean", "dtw"):
        with cupy.cuda.Stream(non_blocking=True):
            found = fk.search(cupy.asarray(data), tensor, 4, metric=metric, device="cuda")
        assert_same(found, fk.search(data, queries, 4, metric=metric))
    labels = np.arange(500) % 2
    model = fk.KNeighborsClassifier(device="cuda").fit(cupy.asarray(data), labels)
    assert_array_equal(model.predict(tensor), fk.KNeighborsClassifier().fit(data, labels).predict(queries))


def test_threads_share_an_index_that_survives_pickling():
    data, queries = hard.draw("float32", 0, 50_000, 32, 64)
    index = pickle.loads(pickle.dumps(fk.BruteForce(data, device="cuda")))
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: index.query(queries, 5), range(16)):
            assert_same(found, fk.search(data, queries, 5))
    assert index.snapshot._on_device is not None
