"""The default number of threads obeys the usual limits, and `n_jobs` asks for more."""

import os
import sys

import pytest

from fastknn.runtime import limits

pytestmark = pytest.mark.skipif(limits.cores() < 2, reason="needs two cores")

VARIABLES = "OMP_NUM_THREADS OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS GOTO_NUM_THREADS LOKY_MAX_CPU_COUNT"
UNSET = {**dict.fromkeys(VARIABLES.split()), "NUMBA_NUM_THREADS": 2}
PRELUDE = """
        import numpy

        def default(n_jobs=None):
            from fastknn.runtime import threads
            return threads.count(n_jobs, 1e12)
"""


@pytest.fixture
def counts(run):
    return lambda code, **settings: run(PRELUDE + code, **UNSET | settings).split()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1", 1),
        (" 4,2", 4),
        ("", None),
        ("0", None),
        ("-1", None),
        ("1.5", None),
        ("all", None),
        ("²", None),
    ],
)
def test_values_of_a_variable(monkeypatch, value, expected):
    monkeypatch.setenv("THREADS", value)
    assert limits._setting("THREADS") == (expected or sys.maxsize)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("OMP_NUM_THREADS", "123"),
        ("NUMBA_NUM_THREADS", "113"),
        ("LOKY_MAX_CPU_COUNT", "113"),
        ("OPENBLAS_NUM_THREADS", "223"),
    ],
)
def test_variables(counts, name, expected):
    code = "        import threadpoolctl; print(default(), default(-1), default(3))"
    assert counts(code, **{name: 1}) == list(expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_a_containers_quota(monkeypatch, tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    assert limits._quota.__wrapped__() == (expected or sys.maxsize)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_affinity_that_changes_after_first_use():
    before = os.sched_getaffinity(0)
    assert limits.cores() > 1
    os.sched_setaffinity(0, [min(before)])
    try:
        assert limits.default_threads() == limits.all_threads() == 1
    finally:
        os.sched_setaffinity(0, before)


def test_threadpoolctl_before_and_after_first_use(counts):
    code = """
        from threadpoolctl import threadpool_info, threadpool_limits
        if not threadpool_info():  # NumPy uses Apple's Accelerate, which has no limit to set
            import sklearn
        with threadpool_limits(1):
            print(default(), default(2))
            import sklearn  # loads an OpenMP that the limit never reached
            print(default())
        print(default())
        for api in None, "openmp":
            with threadpool_limits(1, api):
                print(default())
            print(default())
    """
    assert counts(code) == list("12121212")


def test_numbas_limit_is_obeyed_without_starting_its_threads_and_reaches_nested_work(counts):
    code = """
        import threading, numba, pytest
        from fastknn.runtime import threads

        def nested():
            together, found = threading.Barrier(2, timeout=60), []
            threads.each(lambda _: (together.wait(), found.append(default())), range(2), 2)
            return found

        print(*nested())
        pytest.raises(ValueError, numba.threading_layer)
        numba.set_num_threads(1)
        print(*nested(), default(2))
        numba.set_num_threads(2)
        print(*nested())
    """
    assert counts(code) == list("2211222")


def test_joblibs_workers_divide_the_cores(counts):
    code = """
        from joblib import Parallel, delayed, parallel_config
        with parallel_config("loky", inner_max_num_threads=1):
            print(*Parallel(2)(delayed(default)(n_jobs) for n_jobs in (None, -1, 2)))
    """
    assert counts(code) == list("112")
