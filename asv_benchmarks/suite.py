"""What asv tracks from commit to commit."""

import ctypes
import functools
import gc
import platform
import time
import tracemalloc

import fastknn as fk

from . import budgets, calls, cores, registry

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

# Under the fork server, this saves every measurement seconds of starting Numba and scikit-learn.
fk.KNeighborsClassifier(1).fit([[0.5]], [0]).predict([[0.5]])


@functools.cache
def _warm(prepare, name):
    """asv sets up again before every sample, but the data is made once. Two calls compile, and fill codes."""
    call = prepare(name)
    call()
    call()
    return call


def _call(name):
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory. Faulting it in again can triple a call's time, by an amount that varies widely.
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**30)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
    return calls.CALLS[name]()


def _case(name):
    case = registry.cases()[name]
    return functools.partial(case.run, *case.data())


class _Measured:
    param_names = ["name"]
    timeout = 600

    def time_run(self, name):
        self.call()

    def track_peak_memory(self, name):
        """Kernels never allocate, so this sees all that a call takes, without the noise of resident size."""
        gc.disable()  # when it collects would depend on what ran before
        tracemalloc.start()
        self.call()
        return tracemalloc.get_traced_memory()[1]

    track_peak_memory.unit = "bytes"


class Calls(_Measured):
    """Short calls, by the CPU time of their one thread."""

    params = [list(calls.CALLS)]
    timer = time.thread_time
    rounds, repeat, number, warmup_time = 1, 15, 1, 0

    def setup(self, name):
        self.call = _warm(_call, name)


class Cases(_Measured):
    """The cases that are raced against peers: full size, on every core, by the clock."""

    params = [[name for name, case in registry.cases().items() if not case.environment]]
    rounds, repeat, number, warmup_time = 1, (2, 10, 1.0), 1, 0

    def setup(self, name):
        self.call = _warm(_case, name)


class Cores:
    """Speed-ups on more cores than this machine may have, by the model in `cores.py`."""

    params, param_names, timeout = [list(cores.JOBS), [16, 128]], ["name", "cores"], 600

    def setup(self, name, count):
        cores.JOBS[name]()  # asv skips a job whose data is missing

    def track_share_of_one_cores_time(self, name, count):
        return 1 / cores.speed_ups(name, [count])[0]


class Clients:
    def track_share_of_one_threads_time(self):
        return 1 / cores.clients_speed_up()


def _counter(kind, searches):
    def track(self, name):
        answers, counts = calls.counted(_warm(_call, name))
        assert counts[kind], f"{name} counted no {kind}"
        return counts[kind] / len(answers[0] if isinstance(answers, tuple) else answers)

    track.__name__, track.unit = f"track_{kind.lower().replace(' ', '_')}", f"{kind} a query"
    track.params, track.param_names = [list(searches)], ["name"]
    return track


class Work:
    """Counts, which are exactly repeatable."""

    timeout = 600
    track_exact_distances = _counter("exact distances", calls.SCANS | calls.WARPS)
    track_tree_nodes = _counter("tree nodes", calls.WALKS)
    track_dtw_bounds = _counter("DTW bounds", calls.CASCADES)
    track_dtw_cells = _counter("DTW cells", calls.WARPS)


def _budgets(name, measures):
    def tracked(measure):
        def track(self):
            return measure()

        track.__name__, track.unit = f"track_{measure.__name__}", budgets.unit(measure)
        return track

    return type(name, (), {"timeout": 600} | {track.__name__: track for track in map(tracked, measures)})


Starting, Memory = _budgets("Starting", budgets.STARTING), _budgets("Memory", budgets.MEMORY)
