"""Costs that have a limit and no peer. Each is measured in a new process."""

import math
import os
import subprocess
import sys
import tempfile

from .data import scaled

_ROWS = "import numpy as np, fastknn as fk; rows = np.random.default_rng(0).random(({}, 32), np.float32)"
_SEARCH = "fk.search(rows, rows[:1000], 10)"
# Not ru_maxrss, which a new process inherits from its parent.
_PEAK_MB = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024e-6"


def _rise(gauge, setup, statement, **environment):
    """How much the expression `gauge` rises over a statement."""
    code = f"import time\n{setup}\nbefore = {gauge}\n{statement}\nprint({gauge} - before)"
    return float(subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **environment}))


def _seconds(setup, statement, **environment):
    return _rise("time.perf_counter()", setup, statement, **environment)


def import_seconds():
    return _seconds("", "import fastknn")


def first_search_seconds():
    """With an empty cache: importing Numba, compiling, and a screened search."""
    with tempfile.TemporaryDirectory() as empty:
        return _seconds(_ROWS.format(20_000), _SEARCH, NUMBA_CACHE_DIR=empty)


def first_dtw_search_seconds():
    """With an empty cache."""
    with tempfile.TemporaryDirectory() as empty:
        return _seconds(_ROWS.format(200), "fk.DTWIndex(rows).query()", NUMBA_CACHE_DIR=empty)


def warm_search_seconds():
    """The Euclidean search with a full cache."""
    return min(_seconds(_ROWS.format(20_000), _SEARCH) for _ in range(2))


def extra_megabytes():
    """Peak memory beyond 128 MB of rows and the result. It includes Numba and the index's copy."""
    if sys.platform != "linux":
        return math.nan
    warm_search_seconds()
    setup, queries = _ROWS.format(scaled(10**6)), scaled(10**5)
    return _rise(_PEAK_MB, setup, f"fk.BruteForce(rows).query(rows[:{queries}], 10)") - queries * 160e-6


def tree_size_ratio():
    """What a kd-tree keeps, over the size of its rows. Two float32 columns leave the least room for nodes."""
    setup = f"{_ROWS.format(10**5)}.reshape(-1, 2); fk.KDTree(rows); import tracemalloc; tracemalloc.start()"
    return _rise("tracemalloc.get_traced_memory()[0] / rows.nbytes", setup, "tree = fk.KDTree(rows)")


LIMITS = {
    import_seconds: 0.1,
    first_search_seconds: 8,
    warm_search_seconds: None,
    first_dtw_search_seconds: None,
    extra_megabytes: 1.5 * 128 + 100,
    tree_size_ratio: 2.5,
}
