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


def pairwise(metric, width, rows=3000, queries=2000):
    return Case(
        "pairwise",
        f"{metric}, {queries:,} by {rows:,} rows of width {width:,}",
        partial(data.gaussian, width, rows, queries, np.float64),
        partial(_pairwise, metric=metric),
        {"SciPy": Peer(partial(_cdist, metric=metric))},
        target=3,
    )


def smallest(count, length, k):
    return Case(
        "smallest_k",
        f"k={k:,}, {count:,} x {length:,}",
        lambda: (None, np.random.default_rng(0).random((count, max(data.scaled(length), k)))),
        partial(_smallest, k=k),
        {"NumPy": Peer(partial(_partition, k=k))},
        target=3,
    )


CASES = [
    *(pairwise(*own) for own in [("euclidean", 16), ("euclidean", 128), ("cityblock", 128), ("cosine", 128)]),
    *(smallest(count, 100_000, k) for count in (100, 1) for k in (1, 100)),
]
