"""Counts of the work that searches do, which show lost pruning however noisy the clock is.

Kernels report their work whether or not anyone is counting, so counting runs the same compiled code. On one
thread and one instruction set, a search's counts are always the same.
"""

import collections
import contextlib
import threading
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

Kind = Literal[
    "exact distances",  # pairs measured in float64, by a scan, or a search of sparse rows or series
    "tree nodes",  # leaves and nodes read
    "DTW bounds",  # pairs that passed LB_PAA, and were bounded sample by sample
    "DTW cells",  # cells of warping matrices, in float32 or float64; every lane of a vector counts
]

tallies: dict[object, collections.Counter[str]] = {}  # empty unless someone is counting
_lock = threading.Lock()


def add(kind: Kind, amount: Any) -> None:
    """Report work. An array stands for its sum, which is taken only while someone is counting."""
    if tallies:
        with _lock:
            for tally in list(tallies.values()):
                tally[kind] += int(np.sum(amount))


@contextlib.contextmanager
def counted() -> Iterator[collections.Counter[str]]:
    """Count, by kind, what every thread of the process does within the block.

    Examples
    --------
    >>> import fastknn as fk
    >>> with counted() as work:
    ...     _ = fk.BruteForce([[0], [1], [2]]).query([[5], [6]], k=3)
    >>> work["exact distances"]
    6
    """
    key = object()
    tallies[key] = collections.Counter()
    try:
        yield tallies[key]
    finally:
        del tallies[key]
