"""How many cores the process has, and how many threads the user's settings allow."""

import functools
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from numba import config

from . import internals

_CGROUP = Path("/sys/fs/cgroup")
_OPENBLAS_MOST = 64  # threads, in NumPy's and SciPy's wheels


def _setting(*names: str) -> int:
    """The first of these environment variables that holds a count, or a list such as "4,2"."""
    for name in names:
        value = os.environ.get(name, "").partition(",")[0].strip()
        if value.isdecimal() and int(value):
            return int(value)
    return sys.maxsize


@functools.cache
def _quota() -> int:
    """The cores that a container's CPU quota pays for, under cgroups v2 or v1."""
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        try:
            quota, period = (int(word) for file in files for word in (_CGROUP / file).read_text().split())
        except (OSError, ValueError):  # v2 writes "max" for no quota
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return sys.maxsize


def _read_environment() -> None:
    """Once for each process, as OpenMP does: Dask may later set these here, meant for its workers."""
    global _process_limit, _openmp_limit, _openblas_default
    _process_limit = _setting("LOKY_MAX_CPU_COUNT")
    _openmp_limit = min(_setting("OMP_NUM_THREADS"), _setting("OMP_THREAD_LIMIT"))
    _openblas_default = min(_setting("OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS"), _OPENBLAS_MOST)


_process_limit = _openmp_limit = _openblas_default = sys.maxsize
_read_environment()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_read_environment)


@functools.lru_cache(maxsize=1)
def _native_pools(modules: int) -> tuple[list[Callable[[], int]], list[Callable[[], int]]]:
    """What gives the thread count of each OpenMP runtime, and of each OpenBLAS that has threads of its own.

    Finding them takes milliseconds, so it is repeated only when the number of imported modules has changed.
    """
    import threadpoolctl

    libraries = threadpoolctl.ThreadpoolController()
    openmp = libraries.select(user_api="openmp").lib_controllers
    openblas = libraries.select(internal_api="openblas").lib_controllers
    threaded = [library for library in openblas if library.threading_layer == "pthreads"]
    return [library.get_num_threads for library in openmp], [library.get_num_threads for library in threaded]


def _threadpoolctl_limit() -> int:
    """What `threadpoolctl.threadpool_limits` has set. It keeps no record but the libraries' own counts.

    Before scikit-learn is imported, the only such library may be NumPy's OpenBLAS. So its count is a limit
    too, but only below what it started with: OPENBLAS_NUM_THREADS is meant for BLAS alone.
    """
    if not hasattr(sys.modules.get("threadpoolctl"), "ThreadpoolController"):
        return sys.maxsize
    openmp, openblas = _native_pools(len(sys.modules))
    lowered = [count for ask in openblas if (count := ask()) < _openblas_default]
    return min([sys.maxsize, *lowered, *(ask() for ask in openmp)])


def cores() -> int:
    """The cores that this thread may run on."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(affinity, _quota())


def all_threads() -> int:
    """What `n_jobs=-1` means. joblib sets NUMBA_NUM_THREADS to each worker's part of the cores."""
    return min(cores(), config.NUMBA_NUM_THREADS, _process_limit)


def default_threads() -> int:
    """What `n_jobs=None` means. Some limits belong to the calling thread, and can change at any time."""
    return min(all_threads(), _openmp_limit, internals.thread_limit(), _threadpoolctl_limit())
