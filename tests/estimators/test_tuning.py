import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import datasets, metrics
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedGroupKFold,
    cross_val_predict,
)

import fastknn as fk

X, y = datasets.load_iris(return_X_y=True)
X, width = X[:, :2], X[:, 3]  # two columns leave many ties
GRID = {"n_neighbors": [1, 2, 4, 15], "weights": ["uniform", "distance"]}


def shifted_accuracy(model, X, y):
    """A scorer that asks about other rows than the validation rows."""
    return model.score(X + 0.1, y)


def assert_scores_as_grid_search(name, X, y, cv, scoring=None, fit=None, **parameters):
    ours = getattr(fk, f"{name}CV")(**GRID, cv=cv, scoring=scoring, **parameters).fit(X, y, **fit or {})
    theirs = GridSearchCV(getattr(fk, name)(**parameters), GRID, cv=cv, scoring=scoring).fit(
        X, y, **fit or {}
    )
    for key, values in ours.cv_results_.items():
        assert_array_equal(values, theirs.cv_results_[key], key)
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, random_state=0)])
@pytest.mark.parametrize("scoring", [None, "f1_macro", "neg_log_loss", "roc_auc_ovr", shifted_accuracy])
def test_classifier_scores_equal_grid_search(cv, scoring):
    assert_scores_as_grid_search("KNeighborsClassifier", X, np.array(list("cab"))[y], cv, scoring)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("target", [width, np.c_[width, y]])
def test_regressor_scores_equal_grid_search(scoring, target):
    assert_scores_as_grid_search("KNeighborsRegressor", X, target, 3, scoring)


@pytest.mark.parametrize(
    ("rows", "parameters"),
    [
        (X, {"class_weight": "balanced", "tie_break": "nearest", "p": 1}),
        (sparse.csr_array(X), {"metric": "cosine"}),
        (metrics.pairwise_distances(X), {"metric": "precomputed"}),
    ],
)
def test_groups_and_other_inputs(rows, parameters):
    fit = {"groups": np.arange(150) % 7}
    assert_scores_as_grid_search("KNeighborsClassifier", rows, y, GroupKFold(3), fit=fit, **parameters)


@pytest.mark.skipif(
    not hasattr(GridSearchCV, "_check_scorers_accept_sample_weight"),
    reason="this GridSearchCV scores unweighted",
)
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_sample_weights_reach_votes_and_scores(scoring):
    fit = {"sample_weight": np.arange(150) % 4}
    assert_scores_as_grid_search("KNeighborsClassifier", X, y, 3, scoring, fit)


@pytest.mark.parametrize("scoring", [shifted_accuracy, metrics.make_scorer(lambda a, b: np.mean(a == b))])
def test_a_scorer_that_takes_no_weights_is_unweighted(scoring):
    model, weights = fk.KNeighborsClassifierCV([3], cv=[(np.arange(150),) * 2], scoring=scoring), y + 1
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        model.fit(X, y, weights)
    assert model.best_score_ == scoring(fk.KNeighborsClassifier(3).fit(X, y, weights), X, y)


def test_leave_one_out_scores_the_pooled_predictions():
    model = fk.KNeighborsClassifierCV([1, 6], scoring="f1_macro").fit(X, y)
    for k, score in zip([1, 6], model.cv_results_["mean_test_score"], strict=True):
        pooled = cross_val_predict(fk.KNeighborsClassifier(k), X, y, cv=LeaveOneOut())
        assert score == metrics.f1_score(y, pooled, average="macro")


@pytest.mark.parametrize(("cv", "searches"), [(None, 1), (4, 4)])
def test_each_split_is_searched_once(monkeypatch, cv, searches):
    calls, query = [], fk.BruteForce.query
    monkeypatch.setattr(fk.BruteForce, "query", lambda *a, **k: calls.append(a) or query(*a, **k))
    fk.KNeighborsClassifierCV(**GRID, cv=cv, scoring="neg_log_loss", algorithm="brute").fit(X, y)
    assert len(calls) == searches


@pytest.mark.parametrize(
    ("rows", "parameters"),
    [
        (X, {}),
        (sparse.csr_array(X), {"metric": "cosine"}),
        (metrics.pairwise_distances(X), {"metric": "precomputed"}),
        (sparse.csr_array(metrics.pairwise_distances(X) + 1), {"metric": "precomputed"}),
        ([row[: 1 + n % 2] for n, row in enumerate(X)], {"metric": "dtw"}),
    ],
)
@pytest.mark.parametrize("sizes", [[15] * 10, [90, 40, 12, 7, 1]])
def test_each_row_is_predicted_from_the_other_groups(rows, parameters, sizes):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)) / 2, sizes))
    weights = np.arange(150) % 4
    model = fk.KNeighborsRegressorCV([1, 6], **parameters).fit(rows, width, weights, groups)
    for k, score in zip([1, 6], model.cv_results_["mean_test_score"], strict=True):
        plain, fit = fk.KNeighborsRegressor(k, **parameters), {"sample_weight": weights}
        pooled = cross_val_predict(plain, rows, width, groups=groups, cv=LeaveOneGroupOut(), params=fit)
        assert score == metrics.r2_score(width, pooled, sample_weight=weights)


def test_small_groups_share_one_search(monkeypatch):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    rows = rng.normal(size=(100, 8))[groups] + rng.normal(size=(500, 8)) / 1000
    calls, query = [], fk.BruteForce.query
    monkeypatch.setattr(fk.BruteForce, "query", lambda *a, **k: calls.append(a) or query(*a, **k))
    model = fk.KNeighborsClassifierCV(range(1, 10), algorithm="brute")
    assert model.fit(rows, rng.integers(0, 2, 100)[groups], groups=groups).best_score_ < 0.65
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("kind", "target", "splitter"),
    [(fk.KNeighborsClassifierCV, y, StratifiedGroupKFold), (fk.KNeighborsRegressorCV, width, GroupKFold)],
)
def test_a_number_of_folds_splits_by_group(kind, target, splitter):
    groups = [f"patient {row // 5}" for row in range(150)]
    counted, explicit = (kind(cv=cv).fit(X, target, groups=groups) for cv in (3, splitter(3)))
    assert_array_equal(counted.cv_results_["mean_test_score"], explicit.cv_results_["mean_test_score"])


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (KFold(3), np.arange(150) % 7, "cv ignores groups"),
        ([(np.arange(100), np.arange(100, 150))], np.arange(150) % 7, "cv ignores groups"),
        (None, np.arange(149), "each of the 150 rows"),
        (None, np.zeros(150), "at least two groups"),
        (None, [None, *range(149)], "groups contains NaN"),
    ],
)
def test_groups_are_never_ignored(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        fk.KNeighborsClassifierCV(cv=cv).fit(X, y, groups=groups)


def test_scores_do_not_depend_on_the_unit_of_the_weights():
    plain, huge = (fk.KNeighborsClassifierCV().fit(X, y, (y + 1) * unit) for unit in (1, 2.0**1020))
    assert_array_equal(huge.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])


def test_a_k_that_exceeds_the_rows_scores_nan():
    with pytest.warns(UserWarning, match="150"):
        model = fk.KNeighborsClassifierCV([150, 5]).fit(X, y)
    assert np.isnan(model.cv_results_["mean_test_score"][0]) and model.n_neighbors_ == 5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_neighbors": []}, "at least one candidate"),
        ({"n_neighbors": [0, 1]}, "at least 1"),
        ({"n_neighbors": [500]}, "too few for k = 500"),
        ({"weights": ["uniform", "near"]}, "'weights' parameter"),
        ({"scoring": "best"}, "'scoring' parameter"),
        ({"cv": []}, "no splits"),
    ],
)
def test_bad_parameters(parameters, message):
    model = fk.KNeighborsClassifierCV(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "classes_")


def test_an_error_names_the_row_of_all_the_data():
    with pytest.raises(ValueError, match="row 140,"):
        fk.KNeighborsClassifierCV(cv=3).fit(np.where(np.arange(150)[:, None] == 140, np.nan, X), y)


def test_class_weights_may_name_a_class_that_a_fold_lacks():
    split = np.arange(150) < 100, np.arange(150) >= 90
    model = fk.KNeighborsClassifierCV(cv=[split], class_weight={2: 3}, metric="dtw")
    assert model.fit([row[: 1 + n % 2] for n, row in enumerate(X)], y).best_score_ > 0
    with pytest.raises(ValueError, match="not among the classes"):
        model.set_params(class_weight={9: 3}).fit(X, y)
