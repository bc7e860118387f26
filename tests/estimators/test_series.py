import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastknn as fk
from fastknn.datasets import cylinder_bell_funnel

X, y = cylinder_bell_funnel(45, 40)
RAGGED = [series[: 40 - row % 7] for row, series in enumerate(X)]
PADDED = np.where(np.arange(40) < 40 - np.arange(45)[:, None] % 7, X, np.nan)
FORMS = {"array": X, "channels": np.stack([X, X[:, ::-1]], axis=1), "ragged": RAGGED, "padded": PADDED}


def load(folder, name):
    return [fk.load_series(next((folder / name).glob(f"*_{part}.*"))) for part in ("TRAIN", "TEST")]


def wrong(model, train, test):
    return int((model.fit(*train).predict(test[0]) != test[1]).sum())


@pytest.mark.parametrize("row", range(20))
def test_the_ucr_archives_table(data_folder, row):
    expected = list(csv.DictReader((data_folder / "ucr/expected.csv").read_text().splitlines()))[row]
    sets = load(data_folder, f"ucr/{expected['name']}")
    models = {"no_warping": 0, "learned_window": "learn", "full_window": None}
    models = {column: fk.DTWClassifier(window=window, normalize=True) for column, window in models.items()}
    for column, model in models.items():
        assert wrong(model, *sets) == int(expected[f"wrong_{column}"]), (expected["name"], column)
    assert models["learned_window"].window_ == int(expected["learned_window_percent"]) / 100


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("uea/BasicMotions", 1),
        ("uea/ERing", 23),
        ("uea/Epilepsy", 5),
        ("uea/Libras", 23),
        ("uea/RacketSports", 30),
        ("uea/JapaneseVowels", 19),
        ("ucr/PickupGestureWiimoteZ", 15),
        ("ucr/ShakeGestureWiimoteZ", 7),
    ],
)
def test_channels_and_unequal_lengths(data_folder, name, count):
    assert wrong(fk.DTWClassifier(), *load(data_folder, name)) == count


@pytest.mark.parametrize("form", FORMS)
def test_the_learned_curve_is_the_leave_one_out_score_at_each_window(form):
    series, weights, peaks = FORMS[form], np.arange(45) % 4, X.max(axis=1)
    classifier = fk.DTWClassifier(3, window="learn", weights="distance").fit(series, y, weights)
    regressor = fk.DTWRegressor(2, window="learn").fit(series, peaks)
    for percent in (0, 1, 7, 30, 100):
        fixed = fk.DTWClassifier(3, window=percent / 100, weights="distance").fit(series, y, weights)
        assert_allclose(classifier.window_scores_[percent], fixed.score(None, y, weights))
        errors = fk.DTWRegressor(2, window=percent / 100).fit(series, peaks).predict(None) - peaks
        assert_allclose(regressor.window_scores_[percent], -np.sqrt(np.mean(errors**2)))
    for model in (classifier, regressor):
        assert model.window_ == np.flatnonzero(model.window_scores_ == model.window_scores_.max())[0] / 100


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_the_learned_window_does_not_depend_on_the_unit_of_the_targets(unit):
    plain, scaled = (fk.DTWRegressor(2, window="learn").fit(X, X.max(axis=1) * each) for each in (1, unit))
    assert_allclose(scaled.window_scores_ / unit, plain.window_scores_, rtol=1e-15)
    assert scaled.window_ == plain.window_ > 0


@pytest.mark.parametrize("form", FORMS)
def test_model_selection(form):
    series = FORMS[form]
    pipeline = make_pipeline(FunctionTransformer(), fk.DTWClassifier())
    assert cross_val_score(pipeline, series, y, cv=3).mean() > 0.7
    grid = {"n_neighbors": [1, 3]}
    theirs = GridSearchCV(fk.DTWClassifier(band=4), grid, cv=3).fit(series, y)
    ours = fk.KNeighborsClassifierCV(**grid, cv=3, metric="dtw", metric_params={"band": 4}).fit(series, y)
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "run",
    [
        lambda X, options: fk.KNeighborsClassifier(**options).fit(X, y).predict_proba(X),
        lambda X, options: fk.KNeighborsRegressorCV(cv=3, **options).fit(X, np.arange(45)).predict(X),
        lambda X, options: fk.RadiusNeighborsClassifier(8, **options).fit(X, y).predict_proba(X),
        lambda X, options: fk.RadiusNeighborsRegressor(8, **options).fit(X, np.arange(45)).predict(X),
        lambda X, options: fk.NearestNeighbors(**options).fit(X).kneighbors()[0],
        lambda X, options: fk.KNeighborsTransformer(**options).fit_transform(X).toarray(),
        lambda X, options: fk.RadiusNeighborsTransformer(radius=8, **options).fit_transform(X).toarray(),
        lambda X, options: fk.LocalOutlierFactor(5, novelty=True, **options).fit(X).score_samples(X),
        lambda X, options: fk.kneighbors_graph(X, 2, include_self=True, **options).toarray(),
        lambda X, options: fk.radius_neighbors_graph(X, 8, mode="distance", **options).toarray(),
    ],
)
def test_dtw_in_every_estimator_equals_its_table_of_distances(run, form):
    table = fk.dtw_matrix(FORMS[form], FORMS[form], window=0.1)
    found = run(FORMS[form], {"metric": "dtw", "metric_params": {"window": 0.1}})
    assert_array_equal(found, run(table, {"metric": "precomputed"}))


def test_every_form_of_the_same_series_gives_the_same_answer():
    expected = fk.DTWClassifier().fit(RAGGED, y).kneighbors(X[:, :30])
    for form in (
        PADDED,
        pd.DataFrame(PADDED).add_prefix("t"),
        pd.Series(RAGGED),
        [s.tolist() for s in RAGGED],
    ):
        assert_array_equal(fk.DTWClassifier().fit(form, y).kneighbors(X[:, :30]), expected)


def test_a_fitted_model_does_not_stand_for_its_series():
    with pytest.raises(TypeError, match="pass the rows"):
        fk.DTWRegressor().fit(fk.DTWClassifier().fit(X, y), np.arange(45))


def test_partial_fit_keeps_the_learned_window():
    model = fk.DTWClassifier(window="learn").fit(RAGGED[:30], y[:30]).partial_fit(RAGGED[30:], y[30:])
    assert_array_equal(
        model.kneighbors(X), fk.DTWClassifier(window=model.window_).fit(RAGGED, y).kneighbors(X)
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"window": 5}, "band"),
        ({"window": "best"}, "'window' parameter"),
        ({"window": "learn", "band": 2}, "band must be None"),
        ({"window": "learn", "n_neighbors": 45}, "needs more series"),
    ],
)
def test_bad_parameters(parameters, message):
    model = fk.DTWClassifier(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "window_")
