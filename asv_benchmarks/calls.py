"""A few milliseconds of every public call and every main kernel, on one thread.

Each entry of `CALLS` prepares its input and returns the call, which can be repeated. asv keeps a history
under each name, so rename an entry when its work changes.
"""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import fastknn as fk
from fastknn.datasets import cylinder_bell_funnel

from .series_data import walks


def counted(call):
    """A call's answers and its work. Earlier commits have other names for the module, and for one kind."""
    try:
        from fastknn.runtime import work
    except ImportError:
        from fastknn.indexes import work

    with work.counted() as counts:
        answers = call()
    counts["exact distances"] += counts["referee calls"]
    return answers, counts


def _rows(width, rows, queries, dtype=np.float32):
    """Values from 0 to 1, or to 255 as bytes."""
    values = np.random.default_rng(0).random((rows + queries, width)) * (256 if dtype == np.uint8 else 1)
    return np.split(values.astype(dtype), [rows])


def _low_rank():
    """An index tries PCA only after some scanning."""
    rows, queries = (np.tile(part, 24) for part in _rows(16, 8000, 1000))
    index = fk.BruteForce(rows, n_jobs=1)
    index.query()
    return partial(index.query, queries, 10)


def _in_clusters(rows, queries):
    centres = np.random.default_rng(1).random((8, 32), np.float32) * 1000
    return [part + centres[np.arange(len(part)) % 8] for part in _rows(32, rows, queries)]


def _from_a_file():
    folder, (rows, queries) = tempfile.TemporaryDirectory(), _rows(64, 30_000, 50)
    np.save(Path(folder.name, "rows.npy"), rows)
    return lambda: fk.search(np.load(Path(folder.name, "rows.npy"), "r"), queries, 10, n_jobs=1)


def _series(rows, queries, length=128):
    return walks(rows, length), walks(queries, length, seed=1)


def _sparse_rows(rows, queries):
    rng, count = np.random.default_rng(0), 30 * (rows + queries)
    places = np.arange(count) // 30, (5000 * rng.random(count) ** 2).astype(int)
    matrix = sparse.csr_array((rng.random(count), places), (rows + queries, 5000))
    return matrix[:rows], matrix[rows:]


def _table():
    rows, queries = _rows(8, 1000, 1000)
    return fk.pairwise_distances(rows, rows), fk.pairwise_distances(queries, rows)


def _query(kind, data, k=10, **options):
    return partial(kind(data[0], n_jobs=1, **options).query, data[1], k)


def _within(kind, data, **options):
    """The radius gives the median query 20 rows."""
    index = kind(data[0], n_jobs=1, **options)
    return partial(index.query_radius, data[1], np.median(index.query(data[1][:50], 20)[0][:, -1]))


def _digested(kind, data):
    return partial(kind(data[0], n_jobs=1).map_nearest, lambda distances, _: distances.max(), data[1], 10)


def _masked(kind, data):
    return partial(_query(kind, data), mask=np.arange(len(data[0])) % 10 == 0)


def _singly(call, queries):
    return lambda: [call(query) for query in queries[:, None]]


def _explaining():
    rows, queries = _rows(32, 10_000, 1000)
    return _singly(fk.BruteForce(rows, n_jobs=1).explain, queries)


def _growing(kind, data):
    def grow():
        index = kind(data[0][:100], n_jobs=1)
        for batch in np.split(data[0], 20):
            index.add(batch).query(data[1])

    return grow


def _saved(index):
    folder = tempfile.TemporaryDirectory()

    def save_and_load():
        fk.save(index, Path(folder.name, "index"))
        return fk.load(Path(folder.name, "index"))

    return save_and_load


def _repickled(index):
    return lambda: pickle.loads(pickle.dumps(index)).data


def _loading():
    folder = tempfile.TemporaryDirectory()  # removed with the call that refers to it
    np.savetxt(Path(folder.name, "walks.tsv"), np.c_[np.arange(200) % 3, walks(200, 128)], "%.6g", "\t")
    return lambda: fk.load_series(Path(folder.name, "walks.tsv"))


def _from_frame():
    import pandas as pd

    ids, times = np.divmod(np.arange(200 * 128), 128)
    frame = pd.DataFrame({"id": ids, "time": times, "value": walks(200, 128).ravel()})
    return lambda: fk.series_from_frame(frame)


def _estimator(model, *methods, data=None):
    """Fit, then ask each method about the queries."""
    rows, queries = data or _rows(16, 4000, 500)
    labels = np.arange(len(rows)) % 10

    def run():
        model.set_params(n_jobs=1).fit(rows, labels)
        for name in methods:
            answer = getattr(model, name)(queries)
            if name.startswith("staged"):
                list(answer)

    return run


def _in_batches(kind):
    rows, queries = _rows(16, 4000, 500)

    def run():
        model = kind(n_jobs=1)
        for batch in np.split(rows, 10):
            model.partial_fit(batch, np.arange(len(batch)) % 10)
        return model.predict(queries)

    return run


def _predicting_singly():
    rows, queries = _rows(16, 1000, 100)
    return _singly(fk.KNeighborsClassifier(n_jobs=1).fit(rows, np.arange(1000) % 10).predict, queries)


def _sorting():
    graph = fk.radius_neighbors_graph(_rows(16, 2000, 0)[0], 1.1, mode="distance")
    return partial(fk.sort_graph_by_row_values, graph, copy=True, warn_when_not_sorted=False)


# Searches whose work is counted too. Each returns one answer, or a pair of them, for each query.
SCANS = {
    "BruteForce, euclidean": lambda: _query(fk.BruteForce, _rows(128, 10_000, 600)),
    "BruteForce, euclidean, narrow": lambda: _query(fk.BruteForce, _rows(6, 20_000, 600)),
    "BruteForce, euclidean, uint8": lambda: _query(fk.BruteForce, _rows(784, 3000, 300, np.uint8)),
    "BruteForce, k=200": lambda: _query(fk.BruteForce, _rows(32, 10_000, 300), 200),
    "BruteForce, cosine": lambda: _query(fk.BruteForce, _rows(128, 10_000, 300), metric="cosine"),
    "BruteForce, manhattan": lambda: _query(fk.BruteForce, _rows(128, 10_000, 300), metric="manhattan"),
    "BruteForce, chebyshev": lambda: _query(fk.BruteForce, _rows(64, 10_000, 300), metric="chebyshev"),
    "BruteForce, p=3": lambda: _query(fk.BruteForce, _rows(32, 5000, 120), metric="minkowski", p=3),
    "BruteForce, few queries": lambda: partial(fk.search, *_rows(64, 50_000, 4), 10, n_jobs=1),
    "BruteForce, PCA filter": _low_rank,
    "BruteForce, distant clusters": lambda: _query(fk.BruteForce, _in_clusters(40_000, 2000)),
    "BruteForce, a file": _from_a_file,
    "BruteForce, masked": lambda: _masked(fk.BruteForce, _rows(32, 20_000, 600)),
    "BruteForce, radius": lambda: _within(fk.BruteForce, _rows(32, 20_000, 600)),
}
WALKS = {
    "KDTree, k=1": lambda: _query(fk.KDTree, _rows(3, 20_000, 30_000), 1),
    "KDTree, k=10": lambda: _query(fk.KDTree, _rows(3, 20_000, 10_000)),
    "KDTree, 8 columns": lambda: _query(fk.KDTree, _rows(8, 20_000, 1000)),
    "KDTree, k=100": lambda: _query(fk.KDTree, _rows(3, 20_000, 1000), 100),
    "KDTree, radius": lambda: _within(fk.KDTree, _rows(3, 20_000, 5000)),
    "BallTree, haversine": lambda: _query(fk.BallTree, _rows(2, 20_000, 3000), metric="haversine"),
}
CASCADES = {
    "DTWIndex, window=0.1": lambda: _query(fk.DTWIndex, _series(2000, 100), 1, window=0.1),
    "DTWIndex, no window": lambda: _query(fk.DTWIndex, _series(500, 40), 1),
    "DTWIndex, radius": lambda: _within(fk.DTWIndex, _series(1000, 50), window=0.1),
}
WARPS = {
    **CASCADES,
    "search_subsequences": lambda: partial(
        fk.search_subsequences, walks(1, 100_000)[0], walks(1, 128, seed=1)[0], window=0.1, n_jobs=1
    ),
}
CALLS = {
    **SCANS,
    **WALKS,
    **WARPS,
    "search": lambda: partial(fk.search, *_rows(128, 10_000, 100), 10, n_jobs=1),
    "build_index": lambda: partial(fk.build_index, _rows(3, 50_000, 0)[0], n_jobs=1),
    "BruteForce, single queries": lambda: _singly(
        fk.BruteForce(_rows(32, 1000, 0)[0], n_jobs=1).query, _rows(32, 0, 200)[1]
    ),
    "KDTree, single queries": lambda: _singly(
        fk.KDTree(_rows(3, 1000, 0)[0], n_jobs=1).query, _rows(3, 0, 1000)[1]
    ),
    "BruteForce, explain": _explaining,
    "BruteForce, add": lambda: _growing(fk.BruteForce, _rows(32, 10_000, 10)),
    "KDTree, add": lambda: _growing(fk.KDTree, _rows(3, 10_000, 10)),
    "KDTree, count_reads": lambda: partial(
        fk.KDTree(_rows(3, 20_000, 0)[0], n_jobs=1).count_reads, _rows(3, 0, 10_000)[1]
    ),
    "KDTree, digested": lambda: _digested(fk.KDTree, _rows(3, 20_000, 5000)),
    "KDTree, pickle": lambda: _repickled(fk.KDTree(_rows(3, 100_000, 0)[0], n_jobs=1)),
    "save, load": lambda: _saved(fk.BruteForce(_rows(32, 10_000, 0)[0], n_jobs=1)),
    "SparseIndex": lambda: _query(fk.SparseIndex, _sparse_rows(10_000, 500), metric="cosine"),
    "FunctionIndex": lambda: _query(fk.FunctionIndex, _rows(16, 2000, 200), metric="braycurtis"),
    "PrecomputedIndex": lambda: _query(fk.PrecomputedIndex, _table()),
    "pairwise_distances": lambda: partial(fk.pairwise_distances, *_rows(128, 1000, 500), n_jobs=1),
    "smallest_k": lambda: partial(fk.smallest_k, _rows(2000, 1000, 0, np.float64)[0], 10, n_jobs=1),
    "dtw": lambda: partial(fk.dtw, *walks(2, 5000)),
    "dtw, short": lambda: _singly(partial(fk.dtw, walks(1, 20, seed=1)), walks(1000, 20)),
    "dtw_path": lambda: partial(fk.dtw_path, *walks(2, 3000)),
    "dtw_matrix": lambda: partial(fk.dtw_matrix, *_series(80, 40), n_jobs=1),
    "load_series": _loading,
    "series_from_frame": _from_frame,
    "cylinder_bell_funnel": lambda: partial(cylinder_bell_funnel, 2000),
    "NearestNeighbors": lambda: _estimator(
        fk.NearestNeighbors(), "kneighbors", "kneighbors_graph", "radius_neighbors", "radius_neighbors_graph"
    ),
    "KNeighborsClassifier": lambda: _estimator(
        fk.KNeighborsClassifier(), "predict", "predict_proba", "staged_predict", "staged_predict_proba"
    ),
    "KNeighborsClassifier, partial_fit": lambda: _in_batches(fk.KNeighborsClassifier),
    "KNeighborsRegressor, partial_fit": lambda: _in_batches(fk.KNeighborsRegressor),
    "KNeighborsClassifier, single queries": _predicting_singly,
    "KNeighborsRegressor": lambda: _estimator(fk.KNeighborsRegressor(), "predict", "staged_predict"),
    "KNeighborsClassifierCV": lambda: _estimator(fk.KNeighborsClassifierCV(range(1, 6)), "predict"),
    "KNeighborsRegressorCV": lambda: _estimator(fk.KNeighborsRegressorCV(range(1, 6)), "predict"),
    "RadiusNeighborsClassifier": lambda: _estimator(
        fk.RadiusNeighborsClassifier(outlier_label=0), "predict", "predict_proba"
    ),
    "RadiusNeighborsRegressor": lambda: _estimator(fk.RadiusNeighborsRegressor(1.3), "predict"),
    "KNeighborsTransformer": lambda: _estimator(fk.KNeighborsTransformer(), "transform", "fit_transform"),
    "RadiusNeighborsTransformer": lambda: _estimator(
        fk.RadiusNeighborsTransformer(), "transform", "fit_transform"
    ),
    "LocalOutlierFactor": lambda: _estimator(fk.LocalOutlierFactor(), "fit_predict"),
    "LocalOutlierFactor, novelty": lambda: _estimator(
        fk.LocalOutlierFactor(5, novelty=True), "predict", "decision_function"
    ),
    "DTWClassifier, learning the window": lambda: _estimator(
        fk.DTWClassifier(window="learn", normalize=True), "predict", data=_series(50, 50)
    ),
    "DTWRegressor": lambda: _estimator(fk.DTWRegressor(window=0.1), "predict", data=_series(300, 200)),
    "kneighbors_graph": lambda: partial(fk.kneighbors_graph, _rows(16, 3000, 0)[0], 5, n_jobs=1),
    "radius_neighbors_graph": lambda: partial(fk.radius_neighbors_graph, _rows(16, 2000, 0)[0], 1, n_jobs=1),
    "sort_graph_by_row_values": _sorting,
}
