"""Cosine search among TF-IDF rows, building included."""

from functools import partial

import numpy as np
from scipy import sparse

import fastknn as fk

from .. import data
from ..registry import Case, Peer

K, VOCABULARY, WORDS = 10, 100_000, 120


class Documents:
    """Sparse rows with a length, as the comparison needs of queries."""

    def __init__(self, matrix):
        self.matrix = matrix

    def __len__(self):
        return self.matrix.shape[0]

    def __getitem__(self, rows):
        return Documents(self.matrix[rows])


def documents(stop_words, rows=50_000, queries=5000):
    """Words drawn by Zipf's law, without the `stop_words` most common."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rows, count = data.scaled(rows), data.scaled(rows) + data.scaled(queries)
    odds = 1 / (np.arange(1, VOCABULARY + 1) + stop_words)
    words = np.random.default_rng(0).choice(VOCABULARY, count * WORDS, p=odds / odds.sum())
    counts = sparse.csr_matrix((np.ones(words.size), (np.arange(words.size) // WORDS, words)))
    weighted = TfidfTransformer().fit_transform(counts)
    return weighted[:rows], Documents(weighted[rows:])


def _ours(rows, queries):
    return fk.NearestNeighbors(metric="cosine").fit(rows).kneighbors(queries.matrix, K)[0]


def _scikit_learn(rows, queries):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(metric="cosine", n_jobs=-1).fit(rows).kneighbors(queries.matrix, K)[0]


def _sparse_dot_topn(rows, queries):
    from joblib import cpu_count
    from sparse_dot_topn import sp_matmul_topn

    best = sp_matmul_topn(queries.matrix, rows.T.tocsr(), K, sort=True, n_threads=cpu_count())
    return 1 - best.data.reshape(-1, K)


CASES = [
    Case(f"text, against {name}", label, partial(documents, stop_words), _ours, {name: peer}, target)
    for name, peer, target in [
        ("scikit-learn", Peer(_scikit_learn, share=0.2), 5),
        ("sparse_dot_topn", Peer(_sparse_dot_topn), 1),
    ]
    for label, stop_words in [("every word", 0), ("no stop words", 100)]
]
