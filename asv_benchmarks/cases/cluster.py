"""Two Dask workers of one thread each, against one process with two threads, on a job of ten seconds."""

import weakref

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer, Unavailable

K, CHUNKS = 10, 16


class Rows:
    """The same rows in this process and in the workers', which run for as long as this object lives."""

    def __init__(self, rows):
        try:
            import dask.array as da
            from distributed import Client
        except ImportError as error:
            raise Unavailable(f"Dask is not installed: {error}") from None
        self.client = Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        weakref.finalize(self, self.client.close)
        parts = np.array_split(rows, CHUNKS)
        placed = zip(self.client.scatter(parts), parts, strict=True)
        self.here = rows
        self.there = da.concatenate(
            [da.from_delayed(future, part.shape, part.dtype) for future, part in placed]
        )


def load():
    rows, queries = data.gaussian(128, 2 * 10**6, 25_000)
    return Rows(rows), queries


def on_workers(rows, queries):
    from fastknn import distributed

    return rows.client.compute(distributed.search(rows.there, queries, K)[1]).result()


def on_threads(rows, queries):
    return fk.search(rows.here, queries, K, n_jobs=2)[1]


CASES = [Case("cluster", "two workers", load, on_workers, {"fastknn on two threads": Peer(on_threads)}, 0.7)]
