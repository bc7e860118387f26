"""A new process, with a full kernel cache, imports a library and searches 2,000 rows."""

import subprocess
import sys
from functools import partial

import numpy as np

from ..registry import Case, Peer

_PROGRAM = """
import sys, numpy as np
rows = np.random.default_rng(0).random((2000, 32))
{}
sys.stdout.buffer.write(indices.astype(np.int64).tobytes())
"""
_SEARCH = "from fastknn import search; indices = search(rows, rows, 10)[1]"
_ESTIMATOR = "from {} import NearestNeighbors; indices = NearestNeighbors().fit(rows).kneighbors(rows, 10)[1]"


def _process(statement, *_):
    printed = subprocess.check_output([sys.executable, "-c", _PROGRAM.format(statement)])
    return np.frombuffer(printed, np.int64).reshape(-1, 10)


_PEERS = {"scikit-learn": Peer(partial(_process, _ESTIMATOR.format("sklearn.neighbors")))}

CASES = [
    Case(
        group, "2,000 rows of width 32", lambda: (None, [None]), partial(_process, statement), _PEERS, target
    )
    for group, statement, target in [
        ("new process, search", _SEARCH, 1),
        ("new process, estimator", _ESTIMATOR.format("fastknn"), 0.67),
    ]
]
