"""Exhaustive search of vectors, building included."""

from functools import partial

import fastknn as fk

from .. import data, peers
from ..registry import Case

GAUSSIAN = {f"width {width}": partial(data.gaussian, width) for width in (16, 64, 256, 784)}
LARGE = {**GAUSSIAN, "MNIST": data.mnist, "MNIST standardised": lambda: data.standardised(*data.mnist())}
SMALL = {
    "optdigits": data.optdigits,
    "optdigits standardised": lambda: data.standardised(*data.optdigits()),
    "GloVe": partial(data.against_itself, "glove10k_50d"),
    "SIFT": partial(data.against_itself, "sift5k"),
}
NARROW = {label: GAUSSIAN[label] for label in ("width 16", "width 64")}
TABULAR = {"4,000 rows of width 48": partial(data.gaussian, 48, 4000, 2000)}
SPREAD = {label: GAUSSIAN[label] for label in ("width 16", "width 256")}

EVERY_PEER = ("oneDAL", "faiss", "scikit-learn")


def _search(rows, queries, **options):
    return fk.search(rows, queries, algorithm="brute", **options)


def group(name, sets, target, shares, k=10, environment=None, **options):
    options = {"metric": "euclidean", **options}
    run, rivals = partial(_search, k=k, **options), peers.searches(shares, k=k, **options)
    right = partial(peers.share_nearest, **options)
    return [Case(name, label, load, run, rivals, target, right, environment) for label, load in sets.items()]


CASES = [
    *group("euclidean", LARGE, 2, {"oneDAL": 1, "faiss": 0.2, "scikit-learn": 0.2}),
    *group("cosine", LARGE, 2, {"oneDAL": 0.2, "faiss": 0.2, "scikit-learn": 0.1}, metric="cosine"),
    *group("MNIST, k=5", {"uint8": data.mnist}, 15, {"oneDAL": 1}, k=5),
    *group("k=100", SPREAD, 2, {"oneDAL": 1, "faiss": 0.2, "scikit-learn": 0.2}, k=100),
    *group("small", SMALL | TABULAR, 2, dict.fromkeys(EVERY_PEER, 1)),
    *group("manhattan", SPREAD, 2, dict.fromkeys(EVERY_PEER, 0.04), metric="manhattan"),
    *group("chebyshev", SPREAD, 2, dict.fromkeys(EVERY_PEER, 0.04), metric="chebyshev"),
    *group("p=3", NARROW, 20, {"scikit-learn": 0.004}, metric="minkowski", p=3),
    *group("p=1.5", NARROW, 20, {"scikit-learn": 0.004}, metric="minkowski", p=1.5),
    *group("AVX2", GAUSSIAN, 3.5, {"oneDAL": 1}, environment=peers.AVX2),
    *group("AVX2, MNIST", {"uint8": data.mnist}, 10, {"oneDAL": 1}, k=5, environment=peers.AVX2),
    *group("AVX2, small", TABULAR, 2, dict.fromkeys(EVERY_PEER, 1), environment=peers.AVX2),
]
