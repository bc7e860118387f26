"""scikit-learn's own checks and tests, run on fastknn's estimators."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastknn as fk
from tests.estimators.support import QUERIES, X

PUBLIC = [getattr(fk, name) for name in fk.__all__]
ESTIMATORS = [item for item in PUBLIC if inspect.isclass(item) and issubclass(item, BaseEstimator)]
# The checks of weights ask about points that have no neighbours within the default radius.
SETTINGS = {"RadiusNeighborsClassifier": {"outlier_label": "most_frequent"}}
INSTANCES = [kind(**SETTINGS.get(kind.__name__, {})) for kind in ESTIMATORS]
INSTANCES += [fk.KNeighborsRegressor(metric="precomputed"), fk.LocalOutlierFactor(novelty=True)]


def expected_failures(estimator):
    name, failures = type(estimator).__name__, {}
    if name in ("KNeighborsClassifier", "KNeighborsRegressor"):
        for form in ("dense", "sparse"):
            failures[f"check_sample_weight_equivalence_on_{form}_data"] = (
                "a repeated row takes several places"
            )
    if name in ("KNeighborsClassifierCV", "DTWClassifier"):
        failures["check_class_weight_classifiers"] = "k is 1 here, and one vote wins whatever its weight"
    if name.startswith("DTW"):
        for check in (
            "n_features_in_after_fitting",
            "estimators_partial_fit_n_features",
            "classifiers_train",
        ):
            failures[f"check_{check}"] = "queries of another length are not refused"
    return failures


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(INSTANCES, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if "DTW" not in kind.__name__])
def test_feature_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(sklearn.neighbors, kind.__name__)])
def test_parameters_and_defaults_are_scikit_learns(kind):
    assert getattr(sklearn.neighbors, kind.__name__)().get_params().items() <= kind().get_params().items()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_each_estimator_is_scikit_learns_but_never_runs_its_search(kind):
    name = kind.__name__.removesuffix("CV").replace("DTW", "KNeighbors")
    assert issubclass(kind, getattr(sklearn.neighbors, name))
    inherited = {
        name
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if method.__module__.startswith("sklearn.neighbors") and not name.startswith("_")
    }
    assert inherited <= {"score", "fit_transform", "transform", "fit_predict", "predict"}
    assert "predict" not in inherited or kind is fk.LocalOutlierFactor
    assert kind._fit.__module__.startswith("fastknn")


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_scikit_learn_takes_a_fitted_estimator_for_its_rows(algorithm):
    ours = fk.NearestNeighbors(algorithm=algorithm).fit(X)
    theirs = sklearn.neighbors.NearestNeighbors().fit(ours)
    assert_allclose(theirs.kneighbors(QUERIES), ours.kneighbors(QUERIES))
    assert (sklearn.neighbors.kneighbors_graph(ours, 3) != fk.kneighbors_graph(X, 3)).nnz == 0


@pytest.mark.parametrize(
    ("sampler", "parameter", "estimator", "k"),
    [
        ("under_sampling.CondensedNearestNeighbour", "n_neighbors", "KNeighborsClassifier", 1),
        ("under_sampling.OneSidedSelection", "n_neighbors", "KNeighborsClassifier", 1),
        ("under_sampling.EditedNearestNeighbours", "n_neighbors", "NearestNeighbors", 4),
        ("under_sampling.RepeatedEditedNearestNeighbours", "n_neighbors", "NearestNeighbors", 4),
        ("under_sampling.AllKNN", "n_neighbors", "NearestNeighbors", 4),
        ("under_sampling.NeighbourhoodCleaningRule", "n_neighbors", "NearestNeighbors", 4),
        ("under_sampling.NearMiss", "n_neighbors", "NearestNeighbors", 3),
        ("over_sampling.SMOTE", "k_neighbors", "NearestNeighbors", 6),
        ("over_sampling.BorderlineSMOTE", "m_neighbors", "NearestNeighbors", 11),
        ("over_sampling.ADASYN", "n_neighbors", "NearestNeighbors", 6),
    ],
)
def test_imbalanced_learns_samplers(sampler, parameter, estimator, k):
    module, name = sampler.split(".")
    kind = getattr(pytest.importorskip(f"imblearn.{module}"), name)
    rows, labels = X[:120], (X[:120, 0] + X[120:240, 0] > 1).astype(int)
    seed = {"random_state": 0} if "random_state" in kind().get_params() else {}
    ours, theirs = (
        kind(**{parameter: getattr(home, estimator)(n_neighbors=k)}, **seed).fit_resample(rows, labels)
        for home in (fk, sklearn.neighbors)
    )
    assert_equal(ours, theirs)


def test_every_metric_of_scikit_learns_is_accepted():
    for name in ("VALID_METRICS", "VALID_METRICS_SPARSE"):
        for algorithm, metrics in getattr(sklearn.neighbors, name).items():
            assert set(metrics) <= set(getattr(fk, name)[algorithm])


def test_scikit_learns_neighbours_tests_pass_with_our_estimators(tmp_path):
    here, theirs = Path(__file__).parent, Path(sklearn.neighbors.__file__).parent / "tests"
    files = [theirs / f"test_{name}.py" for name in ("neighbors", "neighbors_pipeline", "graph", "lof")]
    (tmp_path / "pytest.ini").touch()
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-c", "pytest.ini", "-p", "swap", *files],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(here), str(Path(fk.__file__).parents[1])])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 500
