"""Pickles of every index and estimator. ``python -m tests.test_pickles`` writes any missing fixtures.

A fixture is never written again: it stands for the pickles that users already have. Those of format 1 were
written by fastknn 0.1.0.
"""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone

import fastknn as fk
from fastknn.inputs import files

FIXTURES = Path(__file__).parent / "pickles" / "format1"
X = (np.arange(48).reshape(12, 4) ** 2 % 11) / 4
LABELS, TARGETS, WEIGHTS = np.array(list("abc"))[np.arange(12) % 3], np.arange(12.0), np.arange(12) % 4
TABLE = np.abs(X[:, None] - X).sum(axis=2)
MAKERS = {
    "BruteForce": lambda: fk.BruteForce(X, "manhattan", w=[1, 2, 0, 1]),
    "BallTree": lambda: fk.BallTree(X[:, :2] / 2, metric="manhattan"),
    "KDTree": lambda: fk.KDTree(np.tile(X, (9, 1))),
    "DTWIndex": lambda: fk.DTWIndex([*X, [1, 2]], band=1, normalize=True),
    "FunctionIndex": lambda: fk.FunctionIndex(X, "seuclidean", V=[1, 2, 3, 4]),
    "PrecomputedIndex": lambda: fk.PrecomputedIndex(TABLE),
    "SparseIndex": lambda: fk.SparseIndex(sparse.csr_array(X), "cosine"),
    "DTWClassifier": lambda: fk.DTWClassifier(window="learn").fit(X, LABELS),
    "DTWRegressor": lambda: fk.DTWRegressor(2, band=1).fit(X, TARGETS),
    "KNeighborsClassifier": lambda: fk.KNeighborsClassifier(3, class_weight={"a": 2}).fit(X, LABELS, WEIGHTS),
    "KNeighborsClassifierCV": lambda: fk.KNeighborsClassifierCV([1, 3]).fit(X, LABELS),
    "KNeighborsRegressor": lambda: fk.KNeighborsRegressor(weights="distance").fit(X, X),
    "KNeighborsRegressorCV": lambda: fk.KNeighborsRegressorCV([1, 3]).fit(X, TARGETS),
    "KNeighborsTransformer": lambda: fk.KNeighborsTransformer().fit(sparse.csr_array(X)),
    "LocalOutlierFactor": lambda: fk.LocalOutlierFactor(3, novelty=True).fit(X),
    "NearestNeighbors": lambda: fk.NearestNeighbors(metric="precomputed").fit(sparse.csr_array(TABLE)),
    "RadiusNeighborsClassifier": lambda: fk.RadiusNeighborsClassifier(outlier_label="c").fit(X, LABELS),
    "RadiusNeighborsRegressor": lambda: fk.RadiusNeighborsRegressor(3).fit(X, TARGETS),
    "RadiusNeighborsTransformer": lambda: fk.RadiusNeighborsTransformer(radius=2).fit(X),
}


def used(model):
    """A model that has answered a query, and so holds whatever it computes lazily."""
    answers(model)
    return model


def annotated(model):
    model.note, model._note, model.note_ = "public", ["private"], {"fitted": 1}
    return model


def grown(model, y, **options):
    return model.partial_fit(X[:8], y[:8], **options).partial_fit(X[8:], y[8:], sample_weight=WEIGHTS[8:])


OUTPUTS = np.c_[np.arange(12) % 3, np.arange(12) % 2]
MAKERS |= {
    "canberra_FunctionIndex": lambda: fk.FunctionIndex(X, "canberra", w=[1, 1e-200, 0, 2]),
    "canberra_grown": lambda: grown(fk.KNeighborsRegressor(metric="canberra"), TARGETS),
    "unfitted": lambda: fk.KNeighborsClassifierCV([2, 4], class_weight={"a": 2}, metric_params={"w": X[1]}),
    "annotated": lambda: annotated(fk.NearestNeighbors().fit(X)),
    "column_names": lambda: fk.KNeighborsRegressor().fit(pd.DataFrame(X, columns=list("abcd")), TARGETS),
    "classifier_grown": lambda: grown(fk.KNeighborsClassifier(3), LABELS, classes=["a", "z"]),
    "classifier_used": lambda: used(
        grown(fk.KNeighborsClassifier(4, class_weight="balanced", tie_break="nearest"), LABELS)
    ),
    "classifier_outputs": lambda: fk.KNeighborsClassifier(class_weight=[{0: 3}, "balanced"]).fit(X, OUTPUTS),
    "regressor_grown": lambda: grown(fk.KNeighborsRegressor(3), X.astype(np.float32)),
    "radius_grown": lambda: grown(fk.RadiusNeighborsClassifier(0.1, outlier_label="most_frequent"), OUTPUTS),
    "folds_weighted": lambda: fk.KNeighborsRegressorCV([1, 2], weights=["uniform", "distance"], cv=2).fit(
        X, TARGETS, WEIGHTS
    ),
    "learned_window_grown": lambda: grown(fk.DTWRegressor(2, window="learn", normalize=True), TARGETS),
    "outliers_of_training_rows": lambda: fk.LocalOutlierFactor(3, contamination=0.2).fit(
        X.astype(np.float32)
    ),
}
each_class = pytest.mark.parametrize("name", MAKERS)


def answers(model):
    if hasattr(model, "query"):
        return model.query(None, 3)
    if not hasattr(model, "index_"):
        return answers(clone(model).fit(X, LABELS))
    if hasattr(model, "feature_names_in_"):
        return model.predict(pd.DataFrame(X + 0.1, columns=list("abcd")))
    if hasattr(model, "transform"):
        return model.transform(X + 0.1).toarray()
    methods = [name for name in ("predict", "predict_proba", "score_samples") if hasattr(model, name)]
    return [getattr(model, name)(X + 0.1) for name in methods] or model.kneighbors()


@each_class
def test_a_fixture_of_format_1_answers_as_a_new_model(name):
    assert_equal(answers(pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())), answers(MAKERS[name]()))


# What format 2 added: column names, the layout of series, and Hamming's weights. `save` wrote these.
FRAME, CUBE = pd.DataFrame(X, columns=list("abcd")), X.reshape(4, 4, 3)
ADDED_IN_2 = {
    "columns": (lambda: fk.KDTree(FRAME), FRAME),
    "hamming": (lambda: fk.BruteForce(X, "hamming", w=[1, 2, 0, 1]), X),
    "channel_names": (lambda: fk.DTWIndex([FRAME[:6], FRAME[6:]]), [FRAME]),
    "layout": (lambda: fk.DTWRegressor(layout="channels_last").fit(CUBE, TARGETS[:4]), CUBE + 0.1),
}


@pytest.mark.parametrize("name", ADDED_IN_2)
def test_a_fixture_of_format_2_answers_as_a_new_model(name):
    (make, queries), old = ADDED_IN_2[name], fk.load(FIXTURES.with_name("format2") / f"{name}.joblib")
    method = "query" if hasattr(old, "query") else "kneighbors"
    assert_equal(getattr(old, method)(queries), getattr(make(), method)(queries))
    if name in ("columns", "channel_names"):
        with pytest.raises(ValueError, match="order"):
            old.query(FRAME[list("dcba")] if name == "columns" else [FRAME[list("dcba")]])


class Recorder(pickle.Unpickler):
    """Gives a pickled estimator's state, as it was written."""

    def find_class(self, module, name):
        found = super().find_class(module, name)
        return type(name, (), {}) if hasattr(found, "get_params") else found


@pytest.mark.parametrize("name", [name for name in MAKERS if not name.endswith(("Force", "Tree", "Index"))])
def test_an_estimator_keeps_every_attribute_and_writes_the_keys_of_format_1(name):
    data = (FIXTURES / f"{name}.pickle").read_bytes()
    written = vars(Recorder(io.BytesIO(data)).load())
    keys = written.keys() - {"_row_weights", "_mask", "_sizes", "_outputs"}  # caches
    state = pickle.loads(data).__getstate__()
    assert state.keys() == keys
    for key in keys - {"index_", "format"}:
        assert_equal(state[key], written[key])
    assert (
        keys - {"outlier_label_"}
        <= MAKERS[name]().__getstate__().keys()
        <= keys | {"_fitted_in_parts", "layout"}
    )


@pytest.mark.parametrize("name", [name for name in MAKERS if name.endswith("grown")])
def test_a_fixture_of_format_1_can_grow(name):
    old, new = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes()), MAKERS[name]()
    y = new.predict(X)
    assert_equal(answers(old.partial_fit(X + 0.2, y)), answers(new.partial_fit(X + 0.2, y)))


class Subclass(fk.KNeighborsRegressor):
    def __init__(self, shift=0):
        super().__init__(1)
        self.shift = shift

    def fit(self, X, y):
        self._weights, self.mean_ = "its own", np.mean(y)
        return super().fit(X, y + self.shift)


def test_the_attributes_of_a_subclass_survive():
    model = pickle.loads(pickle.dumps(Subclass(5).fit(X, TARGETS)))
    assert (model.shift, model._weights, model.mean_, model.predict(X[1:2])) == (5, "its own", 5.5, [6])


@pytest.mark.parametrize("unit", [1e-13, 1e-300])
def test_outlier_factors_keep_their_unit(unit):
    model = fk.LocalOutlierFactor(3, novelty=True).fit(X * unit)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).score_samples(X * unit), model.score_samples(X * unit)
    )


@each_class
def test_a_pickle_names_only_public_classes(name):
    class PublicOnly(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "fastknn" or not module.startswith(("fastknn", "sklearn", "numba"))
            return super().find_class(module, name)

    model = MAKERS[name]()
    expected = answers(model)
    assert_equal(answers(PublicOnly(io.BytesIO(pickle.dumps(model))).load()), expected)


@each_class
def test_a_newer_format_is_refused(name):
    model = MAKERS[name]()
    with pytest.raises(ValueError, match=r"format 3.*upgrade fastknn"):
        model.__setstate__({**model.__getstate__(), "format": 3})


@each_class
def test_a_read_only_mapping(name, tmp_path):
    model = MAKERS[name]()
    fk.save(model, tmp_path / "model")
    mapped = fk.load(tmp_path / "model", mmap=True)
    assert_equal(answers(mapped), answers(model))
    if name in ("BruteForce", "FunctionIndex", "PrecomputedIndex"):
        assert files.mapping(mapped.data) is not None


def test_a_mapped_model_can_grow(tmp_path):
    joblib.dump(MAKERS["KNeighborsClassifier"](), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X + 9, ["new"] * 12)
    assert mapped.predict(X[:1] + 9) == ["new"]


def test_an_unfitted_estimator():
    assert pickle.loads(pickle.dumps(fk.KNeighborsClassifier(7))).fit(X, LABELS).n_neighbors == 7


def test_a_model_answers_alike_on_the_baseline_instruction_set():
    rows = np.random.default_rng(0).normal(size=(3000, 20))
    model = fk.KNeighborsRegressor(weights="distance").fit(rows, rows[:, 0])
    expected = model.predict(None)  # the index now holds codes for this CPU
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict(None).tobytes().hex())",
        ],
        input=pickle.dumps(model),
        env={**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
        capture_output=True,
        check=True,
    )
    assert_array_equal(np.frombuffer(bytes.fromhex(done.stdout.decode())), expected)


if __name__ == "__main__":
    for name, (make, _) in ADDED_IN_2.items():
        if not (path := FIXTURES.with_name("format2") / f"{name}.joblib").exists():
            fk.save(make(), path)
