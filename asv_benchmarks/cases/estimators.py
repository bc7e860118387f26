"""Every estimator and graph function, fitting included, beside the scikit-learn one that it replaces."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse

import fastknn as fk

from .. import data
from ..registry import Case, Peer, share_close


def _problem(width, rows, queries):
    """The radius gives the median query 20 neighbours."""
    X, queries = data.gaussian(width, rows, queries, np.float64)
    radius = np.median(fk.search(X, queries[:100], 20)[0][:, -1])
    return (X, np.random.default_rng(1).integers(0, 10, len(X)), radius), queries


def _supervised(name, library, X, y, radius, queries, **options):
    y = y.astype(float) if "Regressor" in name else y
    with warnings.catch_warnings(action="ignore"):  # some queries have no neighbours within the radius
        return getattr(library, name)(radius if "Radius" in name else 5, **options).fit(X, y).predict(queries)


def _nearest(library, X, y, radius, queries, **options):
    return library.NearestNeighbors(**options).fit(X).kneighbors(queries)[1]


def _transformer(name, library, X, y, radius, queries, **options):
    size = {"radius": radius} if "Radius" in name else {}
    return getattr(library, name)(**size, **options).fit(X).transform(queries)


def _outliers(library, X, y, radius, queries, **options):
    return library.LocalOutlierFactor(**options).fit(X).negative_outlier_factor_


def _graph(name, library, X, y, radius, queries, **options):
    return getattr(library, name)(X, radius if "radius" in name else 5, **options)


JOBS = {
    "NearestNeighbors": _nearest,
    **{
        name: partial(_supervised, name)
        for name in ("KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsRegressor")
    },
    "RadiusNeighborsClassifier": partial(_supervised, "RadiusNeighborsClassifier", outlier_label=0),
    **{name: partial(_transformer, name) for name in ("KNeighborsTransformer", "RadiusNeighborsTransformer")},
    "LocalOutlierFactor": _outliers,
    **{name: partial(_graph, name) for name in ("kneighbors_graph", "radius_neighbors_graph")},
}


def _ours(job, stored, queries):
    return job(fk, *stored, queries)


def _theirs(job, stored, queries):
    from sklearn import neighbors

    return job(neighbors, *stored, queries, n_jobs=-1 if len(stored[0]) > 1000 else None)


def _right(stored, queries, *answers):
    """A graph is judged by the sum of the indices in each row."""
    flat = [
        each.astype(bool) @ np.arange(each.shape[1]) if sparse.issparse(each) else each for each in answers
    ]
    return share_close(stored, queries, *map(np.nan_to_num, flat))


CASES = [
    Case(
        group,
        f"{name}, width {width}",
        partial(_problem, width, rows, queries),
        partial(_ours, job),
        {"scikit-learn": Peer(partial(_theirs, job))},
        target,
        _right,
    )
    for group, rows, queries, widths, target in [
        ("estimators", 50_000, 10_000, (3, 16, 100), 4),
        ("150 rows", 150, 150, (4,), 1),
    ]
    for width in widths
    for name, job in JOBS.items()
]
