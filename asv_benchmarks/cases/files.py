"""A memory-mapped file of four times the heap that its process may have, against the same rows in memory."""

import functools
import multiprocessing
import sys
import tempfile
import weakref
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer, Unavailable

HEAP, WIDTH, K = 2**29, 128, 10


def _cap_heap():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (HEAP, HEAP))  # this spares shared mappings of files


@functools.cache
def _mapped(path):
    return np.load(path, mmap_mode="r")


def _search_file(path, queries):
    return fk.search(_mapped(path), queries, K, n_jobs=2)[1]


class Rows:
    """Rows in this process, and in a file that a capped process keeps mapped while this object lives."""

    def __init__(self, rows):
        self._folder = tempfile.TemporaryDirectory()
        self.here, self.path = rows, Path(self._folder.name, "rows.npy")
        np.save(self.path, rows)
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _cap_heap)
        weakref.finalize(self, self.process.shutdown)


def load(count):
    if sys.platform != "linux":
        raise Unavailable("only Linux's limit on data covers the whole heap")
    rng = np.random.default_rng(0)
    rows, queries = (rng.random((data.scaled(own), WIDTH), np.float32) for own in (HEAP // WIDTH, count))
    return Rows(rows), queries


def from_file(rows, queries):
    return rows.process.submit(_search_file, rows.path, queries).result()


def in_memory(rows, queries):
    return fk.search(rows.here, queries, K, n_jobs=2)[1]


CASES = [
    Case(
        "file",
        f"2 GB, {count:,} queries",
        functools.partial(load, count),
        from_file,
        {"fastknn in memory": Peer(in_memory)},
        0.7,
    )
    for count in (10, 2000)
]
