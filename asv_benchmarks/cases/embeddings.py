"""A kept index of sentence embeddings, asked a few queries at a time; and one large batch."""

import dataclasses
import functools
from functools import partial

import numpy as np

import fastknn as fk

from .. import data, peers
from ..registry import Case, Peer

K, QUERIES = 10, 128
SETTLING = 1800  # untimed single queries, after which fastknn has made its codes; a peer gets two


class Kept:
    """Rows, with each library's search of them. The untimed first call builds it."""

    def __init__(self, rows, queries):
        self.rows, self._queries, self.search = rows, queries, functools.cache(self._built)

    def _built(self, build, metric):
        search = build(self.rows, metric)
        for query in self._queries[: SETTLING if build is _fastknn else 2, None]:
            search(query)
        return search


@functools.lru_cache(1)
def _kept(count):
    rows, queries = data.embeddings(count)
    return Kept(rows, queries), queries[-QUERIES:]


def _fastknn(rows, metric):
    return partial(fk.BruteForce(rows, metric).query, k=K, return_distance=False)


def _numpy(rows, metric):
    """The rows have length 1, so the product alone orders them by either metric. Nothing is sorted."""
    return lambda queries: np.argpartition(queries @ rows.T, -K, axis=1)[:, -K:]


def _faiss(description, rows, metric):
    import faiss

    by_product = metric == "cosine" and description == "Flat"
    index = faiss.index_factory(
        rows.shape[1], description, faiss.METRIC_INNER_PRODUCT if by_product else faiss.METRIC_L2
    )
    index.train(rows[:100_000])
    index.add(rows)
    return lambda queries: index.search(queries, K)[1]


_PEERS = {
    "NumPy": _numpy,
    "faiss": partial(_faiss, "Flat"),
    "faiss Panorama": partial(_faiss, "PCA384,FlatL2Panorama8_512"),
}


def _in_batches(build, metric, size, kept, queries):
    search = kept.search(build, metric)
    return np.concatenate([search(queries[at : at + size]) for at in range(0, len(queries), size)])


def _right(metric, kept, queries, ours, theirs):
    return peers.share_nearest(
        kept.rows, queries, fk.search(kept.rows, queries, K, metric=metric), theirs, metric=metric
    )


def _case(group, label, count, metric, size, target):
    share = 1 if count < 10**6 else 1 / 8
    rivals = {
        name: Peer(partial(_in_batches, build, metric, size), share=share) for name, build in _PEERS.items()
    }
    run = partial(_in_batches, _fastknn, metric, size)
    return Case(group, label, partial(_kept, count), run, rivals, target, partial(_right, metric))


def _large_batch():
    options = {"k": K, "metric": "cosine"}
    return Case(
        "embeddings, 2,000 queries",
        "100,000 rows",
        partial(data.embeddings, 100_000),
        partial(fk.search, **options),
        peers.searches({"faiss": 1}, **options),
        6,
        partial(peers.share_nearest, metric="cosine"),
    )


def _cases():
    for count in 1000, 10_000, 100_000, 10**6:
        for metric in "cosine", "euclidean":
            yield _case(
                "embeddings, one query", f"{count:,} rows, {metric}", count, metric, 1, 2 + (count > 10_000)
            )
        for size in (2, 4, 8, 16, 32) if count < 10**6 else ():
            yield _case("embeddings, a few queries", f"{size} on {count:,} rows", count, "cosine", size, 2)
    yield _large_batch()


def _on_avx2(case):
    return dataclasses.replace(case, group=f"AVX2, {case.group}", environment=peers.AVX2)


CASES = [*_cases(), *(_on_avx2(case) for case in _cases() if "euclidean" not in case.label)]
