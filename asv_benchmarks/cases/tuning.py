"""Choosing k, and voting among a million classes."""

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer

KS = range(1, 31)


def _optdigits():
    table = np.loadtxt(data.real("vectors/optdigits.tra"), delimiter=",")
    return (np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(int)), []


def _one_search(stored, _):
    return fk.KNeighborsClassifierCV(KS, cv=5).fit(*stored).cv_results_["mean_test_score"]


def _grid_search(stored, _):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": KS}, cv=5)
    return search.fit(*stored).cv_results_["mean_test_score"]


def _within_ties(stored, queries, ours, theirs):
    """scikit-learn picks other rows among equal distances, which moves a score by a few rows."""
    return np.isclose(ours, theirs, atol=1e-3).mean()


def _million():
    return data.gaussian(8, 10**6, 10**4)


def _classify(rows, queries):
    return fk.KNeighborsClassifier().fit(rows, np.arange(len(rows))).predict(queries)


def _search(rows, queries):
    return fk.NearestNeighbors().fit(rows).kneighbors(queries)


CASES = [
    Case(
        "choosing k",
        "optdigits, k = 1 to 30, 5 folds",
        _optdigits,
        _one_search,
        {"GridSearchCV": Peer(_grid_search)},
        30,
        _within_ties,
    ),
    # asv's peak memory of these two should differ by little more than the labels.
    Case("million classes", "predict", _million, _classify, {}),
    Case("million classes", "the search alone", _million, _search, {}),
]
