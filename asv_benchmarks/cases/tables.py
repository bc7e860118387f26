"""`pairwise_distances` and `smallest_k`."""

from functools import partial

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer


def _cdist(rows, queries, metric):
    from scipy.spatial.distance import cdist

    return cdist(queries, rows, metric)


def _pairwise(rows, queries, metric):
    return fk.pairwise_distances(queries, rows, metric)


def _partition(_, values, k):
    indices = np.argpartition(values, k - 1)[:, :k]
    smallest = np.take_along_axis(values, indices, 1)
    return np.take_along_axis(indices, np.argsort(smallest), 1)


def _smallest(_, values, k):
    return fk.smallest_k(values, k)[1]


CASES = [
    Case(
        "pairwise",
        f"{metric}, width {width}",
        partial(data.gaussian, width, 3000, 2000, np.float64),
        partial(_pairwise, metric=metric),
        {"SciPy": Peer(partial(_cdist, metric=metric))},
        target=3,
    )
    for metric, width in [("euclidean", 16), ("euclidean", 128), ("cityblock", 128), ("cosine", 128)]
] + [
    Case(
        "smallest_k",
        f"k={k}, {count} x 100,000",
        lambda count=count: (None, np.random.default_rng(0).random((count, data.scaled(100_000)))),
        partial(_smallest, k=k),
        {"NumPy": Peer(partial(_partition, k=k))},
        target=3,
    )
    for count, k in [(100, 1), (100, 100), (1, 1), (1, 100)]
]
