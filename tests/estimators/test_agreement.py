"""The radius, outlier and graph estimators, beside scikit-learn's on data without ties."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, neighbors

import fastknn as fk

rng = np.random.default_rng(0)
X, QUERIES = np.split(rng.normal(size=(2200, 3)), [2000])
y = rng.integers(0, 40, len(X))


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


def test_outlier_factors():
    ours, theirs = (
        home.LocalOutlierFactor(novelty=True, contamination=0.1).fit(X) for home in (fk, neighbors)
    )
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(QUERIES), theirs.decision_function(QUERIES))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 4), ("radius_neighbors_graph", 0.3)])
def test_graphs(name, size, include_self):
    ours, theirs = (
        getattr(home, name)(X, size, mode="distance", include_self=include_self).sorted_indices()
        for home in (fk, neighbors)
    )
    assert type(ours) is type(theirs)
    for part in ("indptr", "indices", "data"):
        assert_allclose(getattr(ours, part), getattr(theirs, part))


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="this scikit-learn has no such setting")
def test_graphs_follow_scikit_learns_sparse_setting():
    with config_context(sparse_interface="sparray"):
        assert isinstance(fk.kneighbors_graph(X, 1), sparse.csr_array)


def test_sorting_a_graph_is_stable_for_any_sign():
    graph = sparse.csr_array(rng.integers(-3, 4, (30, 200)))
    ours, theirs = (home.sort_graph_by_row_values(graph, True, False) for home in (fk, neighbors))
    assert_array_equal([ours.data, ours.indices], [theirs.data, theirs.indices])
