import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, neighbors
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

import fastknn as fk
from tests import naive
from tests.estimators.support import column


def errors(model, X, y):
    return [int((predicted != y).sum()) for predicted in model.staged_predict(X)]


@pytest.mark.parametrize(("k", "label"), [(1, "R"), (3, "R"), (5, "B")])
def test_textbook_vote(k, label):
    X = [(0.5, 0), (0, 0.8), (3, 3), (-3, 2), (-1, 0), (0, -1.2), (1.3, 0), (-2, -3)]
    assert fk.KNeighborsClassifier(k).fit(X, list("RRRRBBBB")).predict([(0, 0)]) == [label]


@pytest.mark.parametrize(("scale", "label"), [((1, 1), "B"), ((10, 10000), "A")])
def test_textbook_scaling(scale, label):
    model = fk.KNeighborsClassifier(1).fit(np.divide([(31, 60000), (60, 40500)], scale), ["A", "B"])
    assert model.predict(np.divide([(30, 40000)], scale)) == [label]


def test_textbook_iris():
    X, y = datasets.load_iris(return_X_y=True)
    splits = StratifiedShuffleSplit(200, test_size=0.2, random_state=0).split(X, y)
    counts = [errors(fk.KNeighborsClassifier(100).fit(X[a, :2], y[a]), X[b, :2], y[b]) for a, b in splits]
    rates = np.mean(counts, axis=0) / 30
    assert_allclose([rates[0], rates[29:40].mean(), rates[99]], [0.28, 0.19, 0.27], atol=0.02)


@pytest.mark.parametrize(
    ("rule", "points", "labels", "winner"),
    [
        ("lowest", (1, 3), "ba", "a"),
        ("nearest", (1, 3), "ba", "b"),
        ("nearest", (1, -1, 9), "abb", "b"),
        ("nearest", (1, -1), "ba", "a"),
    ],
)
def test_tied_vote(rule, points, labels, winner):
    model = fk.KNeighborsClassifier(2, tie_break=rule).fit(column(*points), list(labels))
    assert model.predict([[0]]) == [winner]


def test_neighbours_at_distance_zero_share_all_the_weight():
    model = fk.KNeighborsRegressor(3, weights="distance").fit(column(2, 2, 5), [10, 20, 90])
    assert model.predict([[2]]) == [15]


@pytest.mark.parametrize("unit", [5e-324, 1e-310, 1e-300, 1e300])
def test_distance_weights_at_the_ends_of_float64(unit):
    model = fk.KNeighborsClassifier(2, weights="distance").fit(column(unit, 3 * unit), ["b", "a"])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]], rtol=1e-12)
    assert model.predict([[0]]) == ["b"]


@pytest.mark.parametrize("unit", [1, 2.0**1021, 5e-324])
def test_sample_weights(unit):
    model = fk.KNeighborsClassifier(3).fit(column(0, 1, 2), list("aab"), np.array([1, 1, 6]) * unit)
    assert_array_equal(model.predict_proba([[1]]), [[0.25, 0.75]])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize(("small", "large"), [(1e-200, 1e200), (5e-324, 2.0**1020), (1e-30, 1e20)])
def test_sample_weights_of_extreme_range(small, large, weights):
    X, y, ratios = column(0, 1, 100, 101), [1, 2, 3, 4], np.array([1, 3, 1, 2])
    queries, extreme = column(0, 0.25, 100.25), ratios * np.repeat([small, large], 2)
    for model in (fk.KNeighborsRegressor(2, weights=weights), fk.RadiusNeighborsRegressor(2)):
        assert_allclose(model.fit(X, y, extreme).predict(queries), model.fit(X, y, ratios).predict(queries))
    model = fk.KNeighborsClassifier(3, weights=weights).fit(X, y, extreme)
    assert [stage.item() for stage in model.staged_predict([[0.4]])] == [1, 2, 3]


@pytest.mark.parametrize(
    ("parameters", "points", "sample_weight", "share"),
    [
        ({"class_weight": {"a": 1e300, "b": 3e-300}}, (1, 2), [1e-300, 1e300], 0.75),
        ({"class_weight": {"a": 1e-300, "b": 3e-300}}, (1, 2), [1e-300, 1e-300], 0.75),
        ({"class_weight": "balanced"}, (1, 2), [1e-300, 1e300], 0.5),
        ({"weights": "distance"}, (1e-200, 1e200), [1e-200, 3e200], 0.75),
        ({"weights": lambda d: d * 0 + 1.5e308}, (1, 2), None, 0.5),
        ({"weights": lambda d: 1 / d}, (1e-200, 1e200), [1e-200, 3e200], 0.75),
    ],
)
def test_products_of_extreme_weights(parameters, points, sample_weight, share):
    model = fk.KNeighborsClassifier(2, **parameters).fit(column(*points), ["a", "b"], sample_weight)
    assert_allclose(model.predict_proba([[0]]), [[1 - share, share]])


@pytest.mark.parametrize(
    ("rule", "share"), [("balanced", 0.5), ({"b": 6}, 0.75), ({"a": 1, "b": 2, "c": 3}, 0.5)]
)
def test_class_weights(rule, share):
    model = fk.KNeighborsClassifier(3, class_weight=rule).fit(column(0, 1, 2), list("aab"))
    assert_allclose(model.predict_proba([[1]]), [[1 - share, share]])


def test_a_row_of_weight_zero_is_not_a_candidate():
    X, y = column(0, 1, 2), list("abc")
    assert fk.KNeighborsClassifier(1).fit(X, y, [0, 1, 1]).predict([[0]]) == ["b"]
    assert fk.KNeighborsClassifier(1, class_weight={"a": 0, "b": 0}).fit(X, y).predict([[0]]) == ["c"]
    with pytest.raises(ValueError, match="only 2 rows to choose from have any weight"):
        fk.KNeighborsClassifier(3).fit(X, y, [0, 1, 1]).predict([[0]])


def test_many_classes_take_little_memory():
    labels = np.arange(100_000)
    model = fk.KNeighborsClassifier(1).fit(labels[:, None], labels)
    queries = labels[:, None] + 0.25
    model.predict(queries[:2000])
    tracemalloc.start()
    predicted, peak = model.predict(queries), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, labels)
    assert peak < 30e6


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 40),
    st.sampled_from([2, 5, 1000]),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from(["lowest", "nearest"]),
)
def test_votes_equal_a_plain_count(seed, k, classes, weights, rule):
    rng = np.random.default_rng(seed)
    X, y, row_weights = rng.integers(0, 6, (200, 2)), rng.integers(0, classes, 200), rng.integers(1, 3, 200)
    queries = rng.integers(0, 12, (10, 2)) / 2
    model = fk.KNeighborsClassifier(k, weights=weights, tie_break=rule).fit(X, y, row_weights)
    found = naive.nearest(naive.ordered_table(queries, X, "euclidean"), k)
    for label, shares, distances, rows in zip(
        model.predict(queries), model.predict_proba(queries), *found, strict=True
    ):
        votes = naive.vote_weights(distances, weights) * row_weights[rows]
        assert label == naive.winner(y[rows], votes, distances, y if rule == "nearest" else None)
        assert_allclose(shares * votes.sum(), np.bincount(y[rows], votes, classes)[model.classes_])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize("shape", [(300,), (300, 3)])
@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("KNeighborsClassifier", "predict"),
        ("KNeighborsClassifier", "predict_proba"),
        ("KNeighborsRegressor", "predict"),
    ],
)
def test_every_stage_agrees_with_scikit_learn(name, method, shape, weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.integers(0, 4, shape)
    model = getattr(fk, name)(6, weights=weights).fit(X, y)
    for queries in (rng.normal(size=(50, 4)), None):
        stages = list(getattr(model, f"staged_{method}")(queries))
        assert_array_equal(stages[-1], getattr(model, method)(queries))
        for k, stage in enumerate(stages, 1):
            assert_allclose(
                stage, getattr(getattr(neighbors, name)(k, weights=weights).fit(X, y), method)(queries)
            )


def test_n_jobs_may_be_set_after_fit():
    model = fk.KNeighborsClassifier(1).fit([[0]], [0]).set_params(n_jobs=1)
    model.predict([[0]])
    assert model.index_.n_jobs == 1


def test_the_mean_of_huge_targets_is_finite():
    model = fk.KNeighborsRegressor(2).fit(column(0, 1), [[1.5e308, 1, -1e308], [1.5e308, 2, -1e308]])
    assert_array_equal(model.predict([[0]]), [[1.5e308, 1.5, -1e308]])


def test_many_votes_are_counted_without_a_table_of_neighbours():
    X, y = np.arange(4000.0)[:, None], np.arange(4000) // 1000
    model = fk.KNeighborsClassifier(999, algorithm="brute", n_jobs=1).fit(X, y)
    expected = neighbors.KNeighborsClassifier(999).fit(X, y).predict_proba(X + 0.25)
    assert_allclose(model.predict_proba(X + 0.25), expected)
    tracemalloc.start()
    predicted, peak = model.predict(X + 0.25), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, expected.argmax(axis=1))
    assert peak < 8 * 4000 * 999


def test_predictions_follow_a_subclass_that_chooses_the_neighbours():
    class Second(fk.KNeighborsRegressor):
        def kneighbors(self, X):
            return tuple(part[:, 1:].copy() for part in super().kneighbors(X, 2))

    assert Second(1).fit(column(0, 1), [10, 20]).predict([[0]]) == [20]


@pytest.mark.parametrize(
    ("method", "X", "y", "options", "message"),
    [
        ("fit", [[np.nan, 1]], ["z"], {}, "NaN in row 0"),
        ("fit", [[1, 1]], ["z", "z"], {}, "X has 1, and y has 2"),
        ("fit", [[1]], ["z"], {"sample_weight": [-1]}, r"sample_weight\[0\]"),
        ("fit", np.ma.masked_equal([[1]], 1), ["z"], {}, "masked values"),
        ("partial_fit", [[1]], ["z"], {"classes": ["z", None]}, "classes contains NaN"),
        ("partial_fit", [[np.inf]], ["z"], {}, "infinity in row 0"),
        ("partial_fit", [[1]], [7], {}, "text and numbers"),
        ("partial_fit", [[1]], [["a", "b"]], {}, "2 outputs"),
    ],
)
def test_a_failed_call_changes_nothing(method, X, y, options, message):
    model = fk.KNeighborsClassifier(1).fit(column(0, 1), ["a", "b"])
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X, y, **options)
    assert vars(model).keys() == before.keys() and all(vars(model)[name] is before[name] for name in before)
    assert model.predict(column(0, 1)).tolist() == ["a", "b"]


def test_a_metrics_options_may_have_any_name():
    model = fk.KNeighborsRegressor(1, metric=lambda a, b, k: k * abs(a - b).sum(), metric_params={"k": 3})
    assert model.fit([[0]], [0]).kneighbors([[2]])[0] == 6


def test_later_edits_to_the_training_data_change_nothing():
    X, y, weights = column(0, 1), np.array([10.0, 20.0]), np.ones(2)
    model = fk.KNeighborsRegressor(1).fit(X, y, weights)
    X[:], y[:], weights[:] = 5, 5, 0
    assert model.predict([[1]]) == [20]


def test_optdigits(data_folder):
    train, test = (
        np.loadtxt(data_folder / f"vectors/optdigits.{part}", delimiter=",") for part in ("tra", "tes")
    )
    raw = fk.KNeighborsClassifier(11).fit(train[:, :-1], train[:, -1])
    assert errors(raw, test[:, :-1], test[:, -1]) == [36, 47, 39, 43, 38, 40, 42, 42, 41, 44, 38]
    scale = StandardScaler().fit(train[:, :-1]).transform
    scaled = fk.KNeighborsClassifier(20).fit(scale(train[:, :-1]), train[:, -1])
    assert np.take(errors(scaled, scale(test[:, :-1]), test[:, -1]), [0, 2, 9, 19]).tolist() == [
        65,
        63,
        71,
        83,
    ]


def test_mnist(data_folder):
    with np.load(data_folder / "vectors/mnist.npz") as data:
        model = fk.KNeighborsClassifier(5).fit(data["x_train"].reshape(-1, 784), data["y_train"])
        assert errors(model, data["x_test"].reshape(-1, 784), data["y_test"])[::2] == [309, 295, 312]


def test_hamming_with_weights():
    rng = np.random.default_rng(0)
    X, y, options = rng.integers(0, 3, (99, 12)), rng.integers(0, 3, 99), {"w": rng.random(12)}
    ours, theirs = (
        home.KNeighborsClassifier(metric="hamming", metric_params=options, algorithm="brute").fit(X, y)
        for home in (fk, neighbors)
    )
    assert_allclose(ours.kneighbors(X[::-1] % 2)[0], theirs.kneighbors(X[::-1] % 2)[0])
