"""Every argument of every public call, replaced in turn by values that it should not be given.

Each call must work, or raise a ValueError or TypeError that names the argument. Flags, which take any value
by its truth, are left out.
"""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastknn as fk

X = np.random.default_rng(0).random((12, 3))
y, QUERIES, TABLE = np.arange(12) % 3, X[:4] + 0.1, np.abs(X[:, :1] - X[:, 0])

# No argument takes these.
NONSENSE = [
    "no", b"ab", 1j, object(), np.nan, pd.NA, [[]], [["1", "x", "3"]] * 12 + [[]], np.ones((2, 2, 2, 0)),
    np.full((12, 3), np.inf), X + 1j, np.ma.masked_less(X, 0.5), sparse.csr_array(X + 1j),
]  # fmt: skip
# Some do take these.
ODD = [
    None, True, 0, -1, 1.5, 2**63, np.inf, np.uint8(2), np.array(2), [], [1], [[1, 2, 3], [1]], np.ones(3),
    np.ones((12, 4)), np.ones((0, 3)), np.ones((12, 0)), np.ones((12, 3, 2)), sparse.dia_array(X),
    pd.DataFrame({"a": ["x"] * 12, "b": 1, "c": 2}),
]  # fmt: skip
SYNONYMS = {"X": "X|data|queries|rows", "n_neighbors": "n_neighbors|k", "recording": "recording|samples"}
WARPING = {"window": None, "band": None, "normalize": False}
METRIC = {"metric": "minkowski", "p": 2, "w": None}

CALLS = {
    "search": (fk.search, {"data": X, "queries": QUERIES, "k": 2, "mask": None, "n_jobs": None}),
    "build_index": (
        functools.partial(fk.build_index, X),
        {**METRIC, "algorithm": "auto", "k": 1, "queries": None, "device": "cpu"},
    ),
    "pairwise_distances": (fk.pairwise_distances, {"a": X, "b": QUERIES, **METRIC, "n_jobs": None}),
    "smallest_k": (fk.smallest_k, {"values": X, "k": 2, "n_jobs": None}),
    "dtw": (fk.dtw, {"a": X[0], "b": X[1], **WARPING}),
    "dtw_path": (fk.dtw_path, {"a": X[0], "b": X[1], **WARPING}),
    "dtw_matrix": (fk.dtw_matrix, {"A": X, **WARPING, "n_jobs": None, "device": "cpu"}),
    "search_subsequences": (
        fk.search_subsequences,
        {"recording": X.ravel(), "pattern": X[0], "k": 1, **WARPING, "n_jobs": None},
    ),
    "cylinder_bell_funnel": (fk.datasets.cylinder_bell_funnel, {"count": 3, "length": 9, "seed": 0}),
    "sort_graph_by_row_values": (
        functools.partial(fk.sort_graph_by_row_values, copy=True, warn_when_not_sorted=False),
        {"graph": sparse.csr_array(X)},
    ),
    "kneighbors_graph": (
        fk.kneighbors_graph,
        {"X": X, "n_neighbors": 2, "mode": "distance", "include_self": True},
    ),
    "radius_neighbors_graph": (fk.radius_neighbors_graph, {"X": X, "radius": 1, "mode": "distance"}),
}


def add_index(kind, queries, **arguments):
    def method(name):
        return lambda **given: getattr(kind(**arguments), name)(**given)

    CALLS[kind.__name__] = kind, {**arguments, "n_jobs": None}
    CALLS[f"{kind.__name__}.query"] = method("query"), {"queries": queries, "k": 2, "mask": None}
    CALLS[f"{kind.__name__}.query_radius"] = (
        method("query_radius"),
        {"queries": queries, "r": 1, "mask": None},
    )
    if kind is not fk.PrecomputedIndex:
        CALLS[f"{kind.__name__}.add"] = method("add"), {"rows": queries}


def add_estimator(kind, method, **fixed):
    def whole(**parameters):
        return getattr(kind(**parameters).fit(X, y), method)(QUERIES)

    def fitted(name):
        return lambda **given: getattr(kind(**fixed).fit(X, y), name)(**given)

    unusual = {"n_neighbors", "radius", "weights", "cv", "contamination", "mode", "window", "band"}
    every = kind is fk.KNeighborsClassifier
    parameters = {
        name: value
        for name, value in kind(**fixed).get_params().items()
        if name != "progress" and (every or name in unusual)
    }
    targets = {"y": y, "sample_weight": None} if hasattr(kind, "score") else {}
    CALLS[kind.__name__] = functools.partial(whole, **fixed), parameters
    CALLS[f"{kind.__name__}.{method}"] = fitted(method), {"X": QUERIES}
    for name in ("fit", "partial_fit")[: 1 + bool(targets)]:
        CALLS[f"{kind.__name__}.{name}"] = fitted(name), {"X": X, **targets}


for dense in (fk.BruteForce, fk.KDTree, fk.BallTree):
    add_index(dense, QUERIES, data=X, **METRIC)
add_index(fk.DTWIndex, QUERIES, data=X, **WARPING)
add_index(fk.SparseIndex, QUERIES, data=sparse.csr_array(X), metric="cosine")
add_index(fk.FunctionIndex, QUERIES, data=X, metric="braycurtis")
add_index(fk.PrecomputedIndex, TABLE[:4], data=TABLE)
for voter in (fk.KNeighborsClassifier, fk.KNeighborsRegressor, fk.DTWClassifier, fk.DTWRegressor):
    add_estimator(voter, "predict")
for tuned in (fk.KNeighborsClassifierCV, fk.KNeighborsRegressorCV):
    add_estimator(tuned, "predict", n_neighbors=[1, 2])
add_estimator(fk.RadiusNeighborsClassifier, "predict_proba", outlier_label=0)
add_estimator(fk.RadiusNeighborsRegressor, "predict")
add_estimator(fk.LocalOutlierFactor, "predict", novelty=True, n_neighbors=3)
add_estimator(fk.NearestNeighbors, "kneighbors")
add_estimator(fk.KNeighborsTransformer, "transform")
add_estimator(fk.RadiusNeighborsTransformer, "transform")


def test_every_public_name_is_tried():
    tested_elsewhere = {
        "load",
        "save",
        "load_series",
        "series_from_frame",
        "VALID_METRICS",
        "VALID_METRICS_SPARSE",
    }
    assert set(fk._HOMES) - CALLS.keys() == tested_elsewhere


def outcome(function, arguments):
    """None, or the error's message with its notes."""
    try:
        function(**arguments)
    except (TypeError, ValueError) as error:
        return "\n".join([str(error), *getattr(error, "__notes__", [])])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("call", CALLS)
def test_a_bad_argument_is_refused_by_name(call):
    function, good = CALLS[call]
    function(**good)
    faults = []
    for name in good:
        for place, value in enumerate(NONSENSE + ODD):
            message = outcome(function, {**good, name: value})
            if message is None and place < len(NONSENSE):
                faults.append(f"{name}={value!r:.30} was accepted")
            elif message is not None and not re.search(rf"\b({SYNONYMS.get(name, name)})\b", message):
                faults.append(f"{name}={value!r:.30}: {message:.70}")
    assert not faults, "\n".join(" ".join(fault.split()) for fault in faults)


@pytest.mark.parametrize("huge", [10**400, -(10**400)])
def test_an_integer_with_no_float(huge):
    assert "window" in outcome(fk.dtw, {"a": [1], "b": [1], "window": huge})
    assert (outcome(fk.BruteForce, {"data": X, **METRIC, "p": huge}) is None) == (huge > 0)
