import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors

import fastknn as fk
from tests.estimators.support import QUERIES, X, y


@pytest.mark.filterwarnings("ignore:One or more samples", "ignore:Outlier label")
@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("RadiusNeighborsClassifier", "predict", {"outlier_label": -1}),
        ("RadiusNeighborsClassifier", "predict_proba", {"outlier_label": "most_frequent"}),
        ("RadiusNeighborsRegressor", "predict", {}),
    ],
)
def test_radius_votes(name, method, options, weights, queries):
    ours, theirs = (
        getattr(getattr(home, name)(0.5, weights=weights, **options).fit(X, y * 1.0), method)(queries)
        for home in (fk, neighbors)
    )
    assert_allclose(ours, theirs)


def test_a_vote_within_a_wide_radius_keeps_no_earlier_chunk():
    model = fk.RadiusNeighborsRegressor(np.inf, algorithm="brute", n_jobs=1).fit(X, y)
    model.predict(X)
    tracemalloc.start()
    means, peak = model.predict(np.tile(X, (10, 1))), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(means, y.mean())
    assert peak < 2 * len(means) * len(X)  # bytes, where a pair takes 16


def test_radius_weights_equal_repeated_rows():
    repeats = y % 3
    weighted = fk.RadiusNeighborsRegressor(2).fit(X, y, repeats)
    repeated = fk.RadiusNeighborsRegressor(2).fit(X.repeat(repeats, 0), y.repeat(repeats))
    assert_allclose(weighted.predict(QUERIES), repeated.predict(QUERIES))


@pytest.mark.parametrize(("rule", "winner"), [("lowest", "a"), ("nearest", "b")])
def test_a_tied_vote_within_a_radius(rule, winner):
    assert fk.RadiusNeighborsClassifier(3, tie_break=rule).fit([[3], [1]], ["a", "b"]).predict([[0]]) == [
        winner
    ]


def test_infinite_weights_share_the_vote():
    model = fk.RadiusNeighborsRegressor(9, weights=lambda lists: [np.where(d < 1, np.inf, 1) for d in lists])
    assert_array_equal(model.fit([[0], [0], [5]], [10, 20, 90]).predict([[0], [2]]), [15, 40])
