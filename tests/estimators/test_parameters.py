"""Parameters that change after `fit`: by `set_params`, by assignment, or by an edit in place."""

import copy
import dataclasses
import pickle
import runpy
import sys
import types

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import neighbors
from sklearn.base import clone

import fastknn as fk
from tests.estimators import support

X, QUERIES, y = support.X[:200], support.QUERIES[:40], support.y[:200] % 3


def answers(model):
    if hasattr(model, "transform"):
        return model.transform(QUERIES).toarray()
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(model, name)]
    return [getattr(model, name)(QUERIES) for name in methods] or model.kneighbors(QUERIES)


@pytest.mark.parametrize("between", [None, answers, pickle.dumps])
@pytest.mark.parametrize(
    ("model", "change"),
    [
        (fk.KNeighborsClassifier(), {"class_weight": {0: 50}}),
        (fk.KNeighborsClassifier(class_weight={0: 0}), {"class_weight": None}),
        (fk.KNeighborsClassifier(), {"n_neighbors": 2, "tie_break": "nearest"}),
        (fk.KNeighborsRegressor(), {"weights": "distance"}),
        (fk.RadiusNeighborsClassifier(0.3, outlier_label=0), {"outlier_label": 2}),
        (fk.RadiusNeighborsClassifier(0.3, outlier_label="most_frequent"), {"class_weight": {2: 9}}),
        (fk.RadiusNeighborsRegressor(3), {"radius": 4}),
        (fk.DTWClassifier(3), {"class_weight": {1: 0}}),
        (fk.LocalOutlierFactor(novelty=True), {"contamination": 0.4}),
        (fk.KNeighborsTransformer(), {"mode": "connectivity"}),
    ],
)
def test_a_parameter_takes_effect_as_in_a_new_fit(model, change, between):
    expected = answers(clone(model).set_params(**change).fit(X, y))
    models = [clone(model).fit(X, y)]
    if hasattr(model, "partial_fit"):
        models.append(clone(model).partial_fit(X[:99], y[:99]).partial_fit(X[99:], y[99:]))
    for fitted in models:
        if between:
            between(fitted)
        fitted.set_params(**change)
        assert_equal(answers(pickle.loads(pickle.dumps(fitted))), expected)
        assert_equal(answers(fitted), expected)


def test_attributes_follow_a_parameter_before_any_query():
    model = fk.LocalOutlierFactor().fit(X).set_params(contamination=0.5)
    assert model.offset_ == np.median(model.negative_outlier_factor_)


def test_another_algorithm_rebuilds_the_index():
    model = fk.KNeighborsClassifier(algorithm="brute").fit(X, y)
    expected = answers(model)
    assert_equal(answers(model.set_params(algorithm="kd_tree")), expected)
    assert isinstance(model.index_, fk.KDTree)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (fk.KNeighborsClassifier(), {"metric": "manhattan"}, "metric was changed.*call fit"),
        (fk.KNeighborsRegressor(), {"p": 1}, "p was changed"),
        (fk.NearestNeighbors(), {"metric_params": {"w": np.ones(3)}}, "metric_params was changed"),
        (fk.KNeighborsClassifierCV(), {"n_neighbors": [2]}, "n_neighbors was changed"),
        (fk.KNeighborsRegressorCV(), {"cv": 3}, "cv was changed"),
        (fk.DTWClassifier(), {"window": 0.1}, "window was changed"),
        (fk.DTWRegressor(), {"normalize": True}, "normalize was changed"),
        (fk.LocalOutlierFactor(novelty=True), {"n_neighbors": 3}, "n_neighbors was changed"),
        (fk.KNeighborsClassifier(), {"weights": "distanse"}, "'weights' parameter"),
        (fk.KNeighborsClassifier(), {"tie_break": "near"}, "'tie_break' parameter"),
        (fk.KNeighborsClassifier(), {"class_weight": {0: -1}}, "not negative"),
        (fk.KNeighborsClassifier(metric="cosine"), {"algorithm": "kd_tree"}, "not valid for kd_tree"),
        (fk.KNeighborsClassifier(metric="dtw"), {"algorithm": "kd_tree"}, "not valid for kd_tree"),
        (fk.DTWClassifier(), {"device": "gpu"}, "device"),
    ],
)
def test_a_parameter_that_cannot_take_effect_is_an_error_until_it_is_set_back(model, change, message):
    model = clone(model).fit(X, y)
    before, expected = model.get_params(), answers(model)
    for name, value in change.items():
        setattr(model, name, value)
    for each in (model, model, pickle.loads(pickle.dumps(model)), copy.copy(model)):
        with pytest.raises(ValueError, match=message):
            answers(each)
        if hasattr(each, "partial_fit"):
            with pytest.raises(ValueError, match=message):
                each.partial_fit(X, y)
    assert_equal(answers(model.set_params(**before)), expected)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.0},
        {"p": 0},
        {"p": np.nan},
        {"metric": "near"},
        {"leaf_size": None},
    ],
)
def test_a_bad_parameter_raises_what_scikit_learn_does(parameters):
    errors = []
    for home in (fk, neighbors):
        with pytest.raises(
            ValueError, match=f"The {next(iter(parameters))!r} parameter of KNeighbors"
        ) as info:
            home.KNeighborsClassifier(**parameters).fit(X, y)
        errors.append(info.type)
    assert errors[0] is errors[1]


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_parameters_are_checked_without_scikit_learns_private_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.utils._param_validation", None)
    module = runpy.run_module("fastknn.estimators.parameters")
    module["validate"]({"p": 1}, module["RULES"], "Model")
    with pytest.raises(ValueError, match="'p' parameter of Model") as info:
        module["validate"]({"p": -1}, module["RULES"], "Model")
    assert isinstance(info.value, TypeError) and not info.type.__module__.startswith("sklearn")


def test_fit_applies_a_new_metric():
    model = fk.KNeighborsRegressor().fit(X, y).set_params(metric="manhattan").fit(X, y)
    assert_allclose(model.predict(QUERIES), neighbors.KNeighborsRegressor(p=1).fit(X, y).predict(QUERIES))


def test_a_new_class_weight_may_name_an_absent_class_only_while_the_model_grows():
    model = fk.KNeighborsClassifier(1).fit([[0]], ["a"]).set_params(class_weight={"b": 2})
    with pytest.raises(ValueError, match="not among the classes"):
        model.predict([[0]])
    assert model.partial_fit([[1]], ["a"]).set_params(class_weight={"c": 2}).predict([[0]]) == ["a"]


@pytest.mark.parametrize(
    ("metric", "option"),
    [("minkowski", "w"), ("seuclidean", "V"), (lambda a, b, scale: np.abs(a - b) @ scale, "scale")],
)
def test_an_edit_to_metric_params_changes_nothing(metric, option):
    params = {option: np.array([1.0, 2, 3])}
    model = fk.KNeighborsClassifier(metric=metric, metric_params=params).fit(X, y)
    expected = answers(model)
    assert_equal(answers(model.set_params(**model.get_params())), expected)
    params[option][0] = 1000
    assert_equal(answers(model.set_params(n_neighbors=5)), expected)
    assert model.metric_params is params and model.effective_metric_params_[option][0] == 1
    with pytest.raises(ValueError, match="metric_params was changed"):
        answers(model.set_params(metric_params=params))


def test_an_edit_to_an_object_in_metric_params_changes_nothing():
    box = types.SimpleNamespace(scale=2)
    params = {"box": box}
    model = fk.NearestNeighbors(metric=lambda a, b, box: box.scale * abs(a - b).sum(), metric_params=params)
    model.fit([[0]])
    box.scale = 3
    assert model.kneighbors([[1]], 1)[0] == 2


def test_an_edit_to_class_weight_or_outlier_label_takes_effect_only_when_it_is_set():
    weights, labels = {0: 1}, [0]
    model = fk.RadiusNeighborsClassifier(0.4, class_weight=weights, outlier_label=labels)
    expected = answers(clone(model).fit(X, y))
    model.partial_fit(X[:99], y[:99])
    weights[0], labels[0] = 50, 1
    model.partial_fit(X[99:], y[99:])
    assert_equal(answers(pickle.loads(pickle.dumps(model))), expected)
    assert_equal(answers(model), expected)
    model.set_params(class_weight=weights, outlier_label=labels)
    assert_equal(answers(model), answers(clone(model).fit(X, y)))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("kind", [fk.KNeighborsRegressor, fk.KNeighborsClassifier, fk.DTWRegressor])
def test_a_model_owns_mapped_targets_and_weights(kind, method, tmp_path):
    np.save(tmp_path / "y.npy", y + 1.0)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    model = getattr(kind(3), method)(X, mapped, sample_weight=mapped)
    np.load(tmp_path / "y.npy", mmap_mode="r+")[:] = 7
    assert_array_equal(model.predict(X), kind(3).fit(X, y + 1.0, y + 1.0).predict(X))


@pytest.mark.parametrize(
    "model", [fk.KNeighborsRegressor(), fk.KNeighborsClassifier(), fk.LocalOutlierFactor(novelty=True)]
)
def test_a_loaded_model_maps_nothing_but_its_index(model, tmp_path):
    joblib.dump(clone(model).fit(X, y), tmp_path / "model")
    state = vars(joblib.load(tmp_path / "model", mmap_mode="r"))
    values = [*state.values(), *(array for pair in state.get("_labels", ()) for array in pair)]
    assert not any(isinstance(value, np.memmap) for value in values)


def test_constructors_take_only_their_own_parameters_and_make_no_dataclass():
    assert not dataclasses.is_dataclass(fk.KNeighborsClassifier())
    assert fk.RadiusNeighborsRegressor(2).radius == fk.LocalOutlierFactor(2).n_neighbors == 2
    for call in (
        lambda: fk.KNeighborsRegressor(3, "distance"),
        lambda: fk.KNeighborsRegressor(tie_break="nearest"),
        lambda: fk.NearestNeighbors(3),
        lambda: fk.DTWClassifier(metric="cosine"),
    ):
        with pytest.raises(TypeError, match="argument"):
            call()
