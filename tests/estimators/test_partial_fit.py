import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from tests.estimators.support import column


@pytest.mark.parametrize(
    "model",
    [
        fk.KNeighborsClassifier(class_weight="balanced"),
        fk.RadiusNeighborsClassifier(outlier_label="most_frequent"),
        fk.KNeighborsRegressor(),
        fk.DTWClassifier(),
    ],
)
def test_partial_fit_of_one_row_does_not_copy_the_others(model):
    X, y = np.arange(100_000.0)[:, None], np.arange(100_000) % 3
    model.fit(X, y, y + 1).partial_fit(X[:1], y[:1])
    tracemalloc.start()
    model.partial_fit(X[:1], y[:1], sample_weight=[2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000


@pytest.mark.parametrize("rule", [None, "balanced", {0: 0, 7: 3}])
def test_any_history_of_partial_fit_equals_one_fit(rule):
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(0, 4, (60, 2)), np.r_[5, rng.integers(0, 9, 59)], np.arange(1, 61) % 4
    whole, parts = (fk.KNeighborsClassifier(4, class_weight=rule, tie_break="nearest") for _ in range(2))
    for row in range(60):
        parts.partial_fit(X[[row]], y[[row]], sample_weight=weights[row])
        with pytest.raises(ValueError, match="NaN"):
            parts.partial_fit([[0, np.nan]], [row % 12], sample_weight=9)
        if row % 20 == 19:
            parts.predict(X)
        if row % 25 == 24:
            parts = pickle.loads(pickle.dumps(parts))
    whole.fit(X, y, weights)
    assert_array_equal(parts.predict(X), whole.predict(X))
    assert_array_equal(parts.predict_proba(None), whole.predict_proba(None))


def test_partial_fit_equals_one_fit():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(90, 3)), np.r_[np.ones(30), rng.integers(0, 3, 30), np.ones(30)]
    y = np.concatenate([rng.choice(names, 30) for names in (["m", "x"], ["a", "m"], ["longer", "x"])])
    whole, parts = (fk.KNeighborsClassifier(class_weight="balanced", tie_break="nearest") for _ in range(2))
    whole.fit(X, y, weights)
    parts.partial_fit(X[:30], y[:30].tolist()).partial_fit(X[30:60], y[30:60], sample_weight=weights[30:60])
    parts.partial_fit(X[60:], y[60:])
    assert_array_equal(parts.predict(X), whole.predict(X))
    assert_array_equal(parts.predict_proba(None), whole.predict_proba(None))
    regressor = fk.KNeighborsRegressor().partial_fit(X[:9], X[:9]).partial_fit(X[9:], X[9:])
    assert_array_equal(regressor.predict(X), fk.KNeighborsRegressor().fit(X, X).predict(X))


def test_partial_fit_of_a_copy_leaves_the_original_alone():
    first = fk.KNeighborsRegressor(1).fit(column(*range(9)), range(9)).partial_fit([[9]], [9])
    second = copy.copy(first).partial_fit([[20]], [2])
    assert first.partial_fit([[-20]], [1]).predict([[20], [-20]]).tolist() == [9, 1]
    assert second.predict([[20], [-20]]).tolist() == [2, 0]


def test_partial_fit_may_declare_classes_early():
    model = fk.KNeighborsClassifier(1).partial_fit([[0]], [5], classes={3, 5, 7})
    assert_array_equal(model.predict_proba([[0]]), [[0, 1, 0]])


def test_rows_added_directly_to_the_index_are_an_error():
    model = fk.KNeighborsClassifier(1).fit([[0]], ["a"])
    model.index_.add([[5]])
    with pytest.raises(ValueError, match="use partial_fit"):
        model.predict([[5]])
