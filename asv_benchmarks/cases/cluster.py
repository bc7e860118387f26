"""Two Dask workers of one thread each, against one process with two threads, on a job of ten seconds."""

import logging
import os
import weakref
from unittest import mock

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer, Unavailable

K = 10
CHUNKS = 8  # of 128 MB, which is about Dask's default


class Rows:
    """The same rows in this process and in the workers', which run for as long as this object lives."""

    def __init__(self, rows):
        try:
            import dask.array as da
            from distributed import Client, LocalCluster
        except ImportError as error:
            raise Unavailable(f"Dask is not installed: {error}") from None
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with mock.patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS=1 here, which would hobble later peers
            cluster = LocalCluster(
                n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **loopback
            )
        self.client = Client(cluster, set_as_default=False)
        weakref.finalize(self, _stop, self.client, cluster)
        parts = np.array_split(rows, CHUNKS)
        placed = zip(self.client.scatter(parts), parts, strict=True)
        self.here = rows
        self.there = da.concatenate([da.from_delayed(held, part.shape, part.dtype) for held, part in placed])


def _stop(client, cluster):
    client.close()
    cluster.close()


def load():
    rows, queries = data.gaussian(128, 2 * 10**6, 30_000)
    return Rows(rows), queries


def on_workers(rows, queries):
    """Sending the queries and fetching the answer are included."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        return rows.client.compute(fk.distributed.search(rows.there, queries, K)[1]).result()


def on_threads(rows, queries):
    return fk.search(rows.here, queries, K, n_jobs=2)[1]


CASES = [Case("cluster", "two workers", load, on_workers, {"fastknn on two threads": Peer(on_threads)}, 0.7)]
