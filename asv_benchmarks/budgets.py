"""Costs that have a limit and no peer. Each is measured in a new process."""

import math
import os
import subprocess
import sys
import tempfile

from .data import scaled

_ROWS = "import numpy as np, fastknn as fk; rows = np.random.default_rng(0).random(({}, 32), np.float32)"
# Not ru_maxrss, which a new process inherits from its parent.
_PEAK_MB = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024e-6"


def _rise(gauge, setup, statement, **environment):
    """How much the expression `gauge` rises over a statement."""
    code = f"import time\n{setup}\nbefore = {gauge}\n{statement}\nprint({gauge} - before)"
    return float(subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **environment}))


def _seconds(setup, statement, **environment):
    """CPU time, with BLAS on one thread. It is the wait on an idle machine, and changes little with load."""
    return _rise("time.process_time()", setup, statement, OPENBLAS_NUM_THREADS="1", **environment)


def import_seconds():
    return min(_seconds("", "import fastknn") for _ in range(5))


def _first_call(rows, statement):
    """With an empty cache: importing Numba, compiling, and a short search on one thread."""
    with tempfile.TemporaryDirectory() as empty:
        return _seconds(_ROWS.format(rows), statement, NUMBA_CACHE_DIR=empty)


def first_scan_seconds():
    return _first_call(20_000, "fk.BruteForce(rows, n_jobs=1).query(rows[:1000], 10)")


def first_tree_seconds():
    return _first_call(20_000, "fk.KDTree(rows[:, :3], n_jobs=1).query(rows[:1000, :3], 10)")


def first_dtw_seconds():
    return _first_call(200, "fk.DTWIndex(rows, n_jobs=1).query()")


def warm_start_seconds():
    """With a full cache: importing NumPy and fastknn, and searching 2,000 rows. The first try may compile."""
    return min(_seconds("", f"{_ROWS.format(2000)}; fk.search(rows, rows, 10, n_jobs=1)") for _ in range(3))


def extra_megabytes():
    """Peak memory beyond 128 MB of rows and the result. It includes Numba and the index's copy."""
    if sys.platform != "linux":
        return math.nan
    _seconds(_ROWS.format(20_000), "fk.BruteForce(rows).query(rows[:1000], 10)")  # compiling stays out
    setup, queries = _ROWS.format(scaled(10**6)), scaled(10**5)
    return _rise(_PEAK_MB, setup, f"fk.BruteForce(rows).query(rows[:{queries}], 10)") - queries * 160e-6


def tree_size_ratio():
    """What a kd-tree keeps, over the size of its rows. Two float32 columns make its nodes count most."""
    setup = f"{_ROWS.format(10**5)}.reshape(-1, 2); fk.KDTree(rows); import tracemalloc; tracemalloc.start()"
    return _rise("tracemalloc.get_traced_memory()[0] / rows.nbytes", setup, "tree = fk.KDTree(rows)")


# What each one measures, and its limit.
STARTING = {
    import_seconds: ("`import fastknn`", 0.1),
    first_scan_seconds: ("The first scan ever, with Numba's import and compiling", 5),
    first_tree_seconds: ("The first kd-tree ever, built and searched", 5),
    first_dtw_seconds: ("The first DTW search ever", 5),
    warm_start_seconds: ("Importing and searching 2,000 rows in a later process", None),
}
MEMORY = {
    extra_megabytes: (
        "Peak memory beyond data and result, for 128 MB of rows and 100,000 queries, with Numba and the "
        "index's copy",
        1.5 * 128 + 100,
    ),
    tree_size_ratio: ("A kd-tree's memory over its rows', for two float32 columns", 2.5),
}
LIMITS = STARTING | MEMORY


def unit(measure):
    return measure.__name__.split("_")[-1]
