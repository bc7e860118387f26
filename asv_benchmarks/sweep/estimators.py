"""The estimators, beside scikit-learn's and oneDAL's: whole jobs, and calls to a fitted model."""

import functools
import importlib
from functools import partial

import numpy as np
from scipy import sparse

from ..cases import text
from ..data import scaled
from ..registry import Case, Peer, share_close

LIBRARIES = {"scikit-learn": "sklearn.neighbors", "oneDAL": "sklearnex.neighbors"}
IN_ONEDAL = "KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors", "LocalOutlierFactor"
PEER_SECONDS = 0.3  # a peer sees about as many queries as it can answer in this time


def _frame(X):
    import pandas as pd

    return pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])])


def _column(y):
    import pandas as pd

    return pd.Series(y)


def _words(rng, n):
    return np.array([f"class {number}" for number in range(10)])[rng.integers(10, size=n)]


FORMS = {
    "arrays": np.asarray,
    "float32": np.float32,
    "DataFrames": _frame,
    "lists": np.ndarray.tolist,
}
TARGETS = {
    "10 classes": lambda rng, n: rng.integers(10, size=n),
    "1,000 classes": lambda rng, n: rng.integers(1000, size=n),
    "float labels": lambda rng, n: rng.integers(10, size=n) * 1.0,
    "text labels": _words,
    "a column of text": lambda rng, n: _column(_words(rng, n)),
    "a list of text": lambda rng, n: _words(rng, n).tolist(),
    "a list of classes": lambda rng, n: rng.integers(10, size=n).tolist(),
    "50 binary outputs": lambda rng, n: rng.integers(2, size=(n, 50)),
    "one target": lambda rng, n: rng.random(n),
    "100 targets": lambda rng, n: rng.random((n, 100)),
    "no targets": lambda rng, n: None,
}


class Problem:
    """Training rows, with each library's fitted model. The untimed first call fits it."""

    def __init__(self, X, y):
        self.X, self.y = X, y
        self.fitted = functools.cache(self.fit)

    def fit(self, make):
        return make().fit(self.X, self.y)


def _dense(rows, width, queries, form, targets):
    rng, rows = np.random.default_rng(0), max(scaled(rows), min(rows, 2000))
    X, asked = (FORMS[form](rng.random((count, width))) for count in (rows, scaled(queries)))
    return Problem(X, TARGETS[targets](rng, rows)), asked


def _text(rows, queries):
    X, asked = text.documents(100, rows, queries)
    return Problem(X, np.random.default_rng(0).integers(10, size=X.shape[0])), asked


def _model(library, name, options):
    return getattr(importlib.import_module(library), name)(**options)


def _run(make, method, fitted, problem, queries):
    model = problem.fitted(make) if fitted else problem.fit(make)
    if method.endswith("_"):
        return getattr(model, method)
    return getattr(model, method)(getattr(queries, "matrix", queries))


def _right(problem, queries, ours, theirs):
    """A graph is judged by the sum of the indices in each row, and lists by their lengths."""

    def numbers(answer):
        answer = answer[-1] if isinstance(answer, tuple | list) else answer
        if sparse.issparse(answer):
            return answer.astype(bool) @ np.arange(answer.shape[1])
        if answer.dtype.kind in "OU":
            return np.array([hash(str(one)) % 2**24 if isinstance(one, str) else len(one) for one in answer])
        return np.nan_to_num(answer)

    return share_close(problem, queries, numbers(ours), numbers(theirs))


def _case(group, label, data, name, method, fitted, share, threaded, options):
    """Peers get every core only where that is faster for them."""
    theirs = {**options, "n_jobs": -1 if threaded else None}
    peers = {
        peer: Peer(partial(_run, partial(_model, library, name, theirs), method, fitted), share=share)
        for peer, library in LIBRARIES.items()
        if peer != "oneDAL" or name in IN_ONEDAL
    }
    ours = partial(_run, partial(_model, "fastknn", name, options), method, fitted)
    return Case(f"estimators, {group}", label, data, ours, peers, right=_right)


def cell(group, call, rows, width, queries, k=5, form="arrays", targets=None, fitted=False, **options):
    """`call` is Class.method. A radius is chosen to hold about k rows."""
    name, method = call.split(".")
    targets = targets or (
        "10 classes" if "Classifier" in name else "one target" if "Regressor" in name else "no targets"
    )
    notes = [call, "fitted" if fitted else "with fit", form, targets, *map(str, options.values())]
    label = f"{', '.join(notes)}, {rows:,} x {width}, {queries:,} queries, k={k:,}"
    if "radius" in call.lower():
        X, asked = np.split(np.random.default_rng(1).random((20_020, width)), [20_000])
        gaps = np.linalg.norm(X - asked[:, None], axis=2)
        options["radius"] = float(np.quantile(gaps, k / rows))
    else:
        options["n_neighbors"] = k
    each = 2e-6 + 2e-7 * k + (rows * (width + 10) * 5e-11 if width > 4 else 0)  # seconds, for a peer
    share = 1 if method.endswith("_") else min(1, PEER_SECONDS / each / queries)
    data = partial(_dense, rows, width, queries, form, targets)
    return _case(group, label, data, name, method, fitted, share, each * queries * share > 0.05, options)


def text_cell(rows, queries, metric, fitted):
    label = f"{metric}, {'fitted' if fitted else 'with fit'}, {rows:,} documents, {queries:,} queries"
    share, data = min(1, 5e6 / rows / queries), partial(_text, rows, queries)
    name, options = "KNeighborsClassifier", {"metric": metric}
    return _case("text", label, data, name, "predict", fitted, share, queries > 100, options)


def _tune(kind, ks, problem, _):
    model = _model("fastknn", f"KNeighbors{kind}CV", {"n_neighbors": ks, "cv": 5})
    return model.fit(problem.X, problem.y).cv_results_["mean_test_score"]


def _grid_search(library, kind, ks, problem, _):
    from sklearn.model_selection import GridSearchCV

    search = GridSearchCV(_model(library, f"KNeighbors{kind}", {}), {"n_neighbors": ks}, cv=5, refit=False)
    return search.fit(problem.X, problem.y).cv_results_["mean_test_score"]


def tuning_cell(kind, targets, rows, width, ks):
    return Case(
        "estimators, choosing k",
        f"{kind}, {targets}, {rows:,} x {width}, {len(ks)} candidates, 5 folds",
        partial(_dense, rows, width, 1, "arrays", targets),
        partial(_tune, kind, ks),
        {peer: Peer(partial(_grid_search, library, kind, ks)) for peer, library in LIBRARIES.items()},
    )


PREDICT, PROBA, REGRESS = (
    "KNeighborsClassifier.predict",
    "KNeighborsClassifier.predict_proba",
    "KNeighborsRegressor.predict",
)
OTHERS = [
    "NearestNeighbors.kneighbors",
    "NearestNeighbors.radius_neighbors",
    "NearestNeighbors.kneighbors_graph",
    "KNeighborsTransformer.transform",
    "RadiusNeighborsTransformer.transform",
    "RadiusNeighborsRegressor.predict",
    "LocalOutlierFactor.negative_outlier_factor_",
]
SIZES = [(100, 4, 100), (2000, 30, 500), (50_000, 3, 50_000)]

CASES = [
    *(cell("kinds", call, *size, k=10) for call in [PREDICT, PROBA, REGRESS, *OTHERS] for size in SIZES),
    *(cell("kinds", "RadiusNeighborsClassifier.predict", *size, k=10, outlier_label=0) for size in SIZES),
    *(cell("kinds", call, 1000, 8, 1, fitted=True) for call in [PROBA, REGRESS, *OTHERS[:-1]]),
    *(cell("rows", PREDICT, rows, width, 1000) for rows, width in [(10**5, 32), (10**6, 2), (10**6, 20)]),
    *(
        cell("batches", PREDICT, rows, width, queries, fitted=True)
        for rows, width in [(100, 4), (10**4, 32), (10**5, 3)]
        for queries in (1, 100, 10**4, 10**6)
        if width * queries < 10**7
    ),
    *(
        cell("k", call, 20_000, width, 2000, k, fitted=True)
        for call in (PREDICT, REGRESS)
        for width, k in [(3, 1), (3, 100), (3, 1000), (32, 1000)]
    ),
    cell("k", "RadiusNeighborsClassifier.predict", 20_000, 3, 2000, 1000, fitted=True),
    cell("k", "KNeighborsTransformer.transform", 20_000, 3, 2000, 1000, fitted=True),
    *(
        cell("weights", call, 1000, 3, 10**5, 20, fitted=True, weights="distance")
        for call in (PROBA, REGRESS)
    ),
    *(
        cell("forms", PREDICT, *size, form=form, fitted=size[2] == 1)
        for form in ("float32", "DataFrames", "lists")
        for size in [(1000, 8, 1), (150, 4, 50), (50_000, 20, 100)]
    ),
    *(
        cell("targets", REGRESS if "target" in targets else PREDICT, *size, targets=targets)
        for targets in TARGETS
        if targets not in ("10 classes", "one target", "no targets")
        for size in [(1000, 3, 20_000), (50_000, 20, 10)]
    ),
    cell("targets", PROBA, 10**4, 3, 10**4, targets="1,000 classes", fitted=True),
    cell("targets", PROBA, 1000, 3, 20_000, targets="50 binary outputs", fitted=True),
    *(
        text_cell(rows, queries, metric, queries == 1)
        for metric in ("cosine", "euclidean")
        for rows, queries in [(200, 200), (10_000, 1), (10_000, 10), (10_000, 2000)]
    ),
    *(
        tuning_cell(kind, targets, rows, width, [1, 5, 25])
        for kind, targets in [("Classifier", "10 classes"), ("Regressor", "one target")]
        for rows, width in [(150, 4), (5000, 20)]
    ),
]
