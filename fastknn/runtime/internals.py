"""Uses of Numba's private names."""

import sys

import numba


def thread_limit() -> int:
    """What `numba.set_num_threads` last set on this thread. Asking does not start Numba's threads."""
    try:
        numba.threading_layer()
    except ValueError:
        return sys.maxsize
    # The public function takes a lock that forked processes share, and that a killed one would never release.
    module = sys.modules[numba.get_num_threads.__module__]
    return getattr(module, "_get_num_threads", numba.get_num_threads)()
