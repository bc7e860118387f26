import os
import signal
import time

import pytest

# Each is quick on a small `noise`, and takes minutes to days on a large one.
CALLS = [
    "fk.search(noise.reshape(-1, 4), metric='minkowski', p=0.2, **jobs)",
    "fk.search(noise.reshape(-1, 10), algorithm='brute', **jobs)",
    "fk.KDTree(noise.reshape(-1, 25), **jobs).query()",
    "fk.BruteForce(noise.reshape(-1, 10), **jobs).query_radius(None, 1, count_only=True)",
    "fk.pairwise_distances(noise.reshape(1000, -1), noise.reshape(1000, -1), 'minkowski', p=0.2, **jobs)",
    "fk.search(sparse.csr_array(noise[: noise.size // 5].reshape(-1, 4)), **jobs)",
    "fk.search(noise.reshape(-1, 1000), metric='mahalanobis', VI=np.eye(1000), **jobs)",
    "fk.KNeighborsRegressorCV(algorithm='brute', **jobs).fit(noise.reshape(-1, 10), noise[::10])",
    "fk.RadiusNeighborsRegressor(9, **jobs).fit(noise.reshape(-1, 10), noise[::10]).predict(None)",
    "fk.dtw(noise, noise[::-1])",
    "fk.dtw_matrix(noise.reshape(-1, 1000), **jobs)",
    "fk.DTWIndex(noise.reshape(-1, 1000), **jobs).query()",
    "fk.DTWRegressor(window='learn', **jobs).fit(noise.reshape(-1, 1000), noise[::1000])",
    "fk.search_subsequences(noise, noise[-noise.size // 400 :], **jobs)",
]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_long_calls_and_the_threads_go_on_to_answer_rightly(start):
    process = start(f"""
        import signal, numpy as np, fastknn as fk
        from scipy import sparse
        signal.signal(signal.SIGINT, signal.default_int_handler)
        large = np.random.default_rng(0).random(10**7)
        for number, call in enumerate({CALLS}):
            noise, jobs = large[:4000], {{"n_jobs": 1 + number % 2}}
            eval(call)
            noise = large
            try:
                print("started", flush=True)
                eval(call)
            except KeyboardInterrupt:
                pass
        rows = large[:200_000].reshape(-1, 10)
        print((fk.search(rows, rows, n_jobs=2)[1].ravel() == range(len(rows))).all())
    """)
    for _ in CALLS:
        assert process.stdout.readline() == "started\n", process.communicate(timeout=100)[1]
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=100) == ("True\n", "")


def test_ctrl_c_while_llvm_makes_a_kernel_is_neither_lost_nor_harmful(run, tmp_path):
    code = """
        import signal, time, fastknn as fk
        from numba.core.codegen import CPUCodeLibrary as Library

        def interrupted(module, code, real=Library._object_compiled_hook):
            if "measure" in module.name and armed:
                signal.raise_signal(armed.pop())
                time.sleep(0.5)  # so the kernel is still compiling when Ctrl-C arrives
            real(module, code)

        Library._object_compiled_hook, armed = staticmethod(interrupted), [signal.SIGINT]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            fk.pairwise_distances([[0]], [[2]], "manhattan")
        except KeyboardInterrupt:
            print(fk.pairwise_distances([[0]], [[2]], "manhattan").item())
    """
    assert run(code, NUMBA_CACHE_DIR=tmp_path) == "2.0"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_compiling_leaves_handlers_that_were_set_in_c(run, tmp_path):
    code = """
        import faulthandler, signal, sys, threading, fastknn as fk

        faulthandler.register(signal.SIGINT, sys.stdout, all_threads=False)
        fk.pairwise_distances([[0]], [[2]], "manhattan")
        signal.raise_signal(signal.SIGINT)
        print(threading.active_count())
    """
    lines = run(code, NUMBA_CACHE_DIR=tmp_path).splitlines()
    assert (lines[0], lines[-1]) == ("Stack (most recent call first):", "1")
