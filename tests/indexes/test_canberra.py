"""Canberra's distance through each interface, against SciPy and scikit-learn."""

import dask
import dask.array as da
import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.spatial.distance import canberra, cdist

import fastknn as fk
from fastknn import distributed
from tests import naive

rng = np.random.default_rng(0)
DATA, QUERIES = np.split(rng.normal(size=(640, 11)) * (rng.random((640, 11)) < 0.7), [600])
WEIGHTS = np.r_[0, rng.random(10)]
LARGEST = np.finfo(float).max
SIZES = np.array([0, 5e-324, 1.5e-323, 2.0**-1022, 1, 1 + 2.0**-52, 2.0**970 - 2.0**917, 2.0**970, LARGEST])
EXTREMES = np.r_[SIZES, -SIZES, 1e308]
INDEXES = [fk.BruteForce, fk.KDTree, fk.BallTree, fk.FunctionIndex]
ULPS = 8 * 2.0**-52


@pytest.mark.parametrize("w", [None, WEIGHTS, WEIGHTS * 1e-200, WEIGHTS * 1e300])
def test_distances_are_scipys(w):
    table = fk.pairwise_distances(QUERIES, DATA, "canberra", w=w)
    assert_allclose(table, cdist(QUERIES, DATA, "canberra", w=w), rtol=ULPS)
    assert_equal(fk.search(DATA, QUERIES, 5, metric="canberra", w=w), naive.nearest(table, 5))


def test_values_at_the_limits_of_float64():
    """SciPy is no reference here: it gives 0 or NaN where |a| + |b| overflows."""
    exact = [[naive.distance([a], [b], "canberra") for b in EXTREMES] for a in EXTREMES]
    assert_allclose(fk.pairwise_distances(EXTREMES[:, None], metric="canberra"), exact, rtol=ULPS)


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("w", [None, [1, 0, 3], [5e-324, 1e-320, 1e-310], [1e307, 1e200, 1]])
def test_no_index_loses_a_neighbour_among_extremes(kind, w):
    data, queries = np.split(np.random.default_rng(1).choice(EXTREMES, (2030, 3)), [2000])
    index, table = kind(data, "canberra", w=w), fk.pairwise_distances(queries, data, "canberra", w=w)
    distances, indices = naive.nearest(table, 4)
    assert_equal(index.query(queries, 4), (distances, indices))
    assert_equal(list(index.query_radius(queries, distances[:, -1])), naive.within(table, distances[:, -1]))


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(ValueError, match=r"w\[1\] is"):
        fk.BruteForce([[1, 2]], "canberra", w=[1, weight])


def test_a_weighted_sum_that_overflows_is_an_error():
    with pytest.raises(ValueError, match="too large for float64"):
        fk.pairwise_distances([[0, 0]], [[1, 1]], "canberra", w=[LARGEST, LARGEST])


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
def test_a_regressor_predicts_as_scikit_learns(algorithm):
    """scikit-learn's Canberra takes no weights, so it is given SciPy's function."""
    options = {"weights": "distance", "metric_params": {"w": WEIGHTS}}
    ours = fk.KNeighborsRegressor(algorithm=algorithm, metric="canberra", **options)
    theirs = sklearn.neighbors.KNeighborsRegressor(algorithm="brute", metric=canberra, **options)
    for model in ours, theirs:
        model.fit(DATA[:100], DATA[:100, 0])
    assert not isinstance(ours.index_, fk.FunctionIndex)
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), atol=1e-13)


def test_dask_finds_scipys_neighbours():
    lazy = distributed.search(da.from_array(DATA, (250, -1)), QUERIES, 5, metric="canberra", w=WEIGHTS)
    distances, indices = dask.compute(*lazy)
    expected = naive.nearest(cdist(QUERIES, DATA, "canberra", w=WEIGHTS), 5)
    assert_allclose(distances, expected[0], rtol=ULPS)
    assert_array_equal(indices, expected[1])


def test_it_is_listed_where_scikit_learn_lists_it():
    for algorithm, names in sklearn.neighbors.VALID_METRICS.items():
        assert fk.VALID_METRICS[algorithm].count("canberra") == ("canberra" in names)
