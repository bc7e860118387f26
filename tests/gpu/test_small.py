"""Inputs small enough for the simulator, in which test_without_device runs them. So does any GPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from tests import hard, hard_series, naive
from tests.gpu.support import cramped, needs_device
from tests.indexes.support import check_nearest, check_within, table

# A simulated thread is Python's, and NumPy warns there of infinities that the kernels intend.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:fastknn.kernels")


@pytest.fixture(autouse=True)
def device():
    needs_device()


def check(index, queries, distances, seed):
    mask = np.random.default_rng(seed).permutation(len(index)) > 3
    check_nearest(index, queries, distances, 3, mask)
    check_within(index, queries, distances, naive.nearest(distances, 4)[0][:, -1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev", "p=0.4", "p=3"])
@pytest.mark.parametrize("name", ["pixels", "one_ulp_apart", "row_scales"])
def test_vectors(metric, name):
    data, queries = hard.draw(name, 0, 21, 9, 3)
    options = hard.METRICS[metric]
    check(fk.BruteForce(data, device="cuda", **options), queries, table(queries, data, options), 0)


def test_rows_that_do_not_fit_are_streamed():
    data, queries = hard.draw("gaussian", 1, 150, 8, 10)
    with cramped(12_000):
        index = fk.BruteForce(data, device="cuda")
        check_nearest(index, queries, table(queries, data, {}), 2)
    scan = index.snapshot._on_device
    assert 0 < len(scan._resident._kept) < len(scan._segments)


def test_a_filter_that_passes_too_many_rows_gives_way_to_the_next(monkeypatch):
    from fastknn.indexes.gpu import vectors

    rng, tried = np.random.default_rng(0), []
    data = rng.standard_normal((300, 8)) + 1e4 * rng.standard_normal((3, 8)).repeat(100, axis=0)
    tile = vectors._Tile
    monkeypatch.setattr(
        vectors, "_Tile", lambda first, *rest: tried.append(type(first).__name__) or tile(first, *rest)
    )
    check_nearest(fk.BruteForce(data, device="cuda"), data[::100], table(data[::100], data, {}), 1)
    assert tried == ["Int8Euclidean", "Float32Euclidean"]


@pytest.mark.parametrize(
    ("source", "band"),
    [
        (hard_series.Source("walks", length=37), {"window": 0.1}),
        (hard_series.Source("spikes", length=19), {"band": 1}),
        (hard_series.Source("warped_copies", length=20, channels=2, ragged=0.3), {"band": 2}),
        (hard_series.Source("extremes", length=17), {}),
        (hard_series.Source("ties", length=1), {}),
    ],
)
def test_series(source, band):
    rows, queries = source.draw(12, 2)
    distances = fk.dtw_matrix(queries, rows, **band)
    assert_array_equal(fk.dtw_matrix(queries, rows, device="cuda", **band), distances)
    with cramped(60_000):
        check(fk.DTWIndex(rows, device="cuda", **band), queries, distances, 0)


def test_estimators():
    X, y = hard.draw("gaussian", 2, 20, 8, 1)[0], np.arange(20) % 3
    for kind in (fk.KNeighborsClassifier, fk.DTWClassifier):
        model = kind(3, device="cuda").fit(X, y)
        assert_array_equal(model.predict_proba(X[:2] + 0.1), kind(3).fit(X, y).predict_proba(X[:2] + 0.1))
        assert model.index_.snapshot._on_device is not None
