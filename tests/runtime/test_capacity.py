"""Results too large for memory."""

import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.runtime import capacity
from fastknn.searching import searches

MEMINFO = "MemTotal:  8000 kB\nMemFree:  10 kB\nAnonPages:  2000 kB\nShmem:  1000 kB\nHugePages_Total:  0\n"
VERSION_1 = "rss 1\nhierarchical_memory_limit 900\ntotal_cache 500\ntotal_rss 100\ntotal_shmem 50\n"
VERSION_2 = "anon 100\nfile 500\nshmem 50\n"

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")


@linux
@pytest.mark.parametrize(
    ("groups", "files", "free"),
    [
        ("0::/\n", {}, 5000 * 1024),
        ("0::/\n", {"memory.max": "max\n", "memory.stat": VERSION_2}, 5000 * 1024),
        ("0::/\n", {"memory.max": "900\n", "memory.stat": VERSION_2}, 750),
        ("0::/pod/app\n", {"pod/memory.max": "900\n", "pod/memory.stat": VERSION_2}, 750),
        ("5:cpu:/\n4:memory:/job\n", {"memory/job/memory.stat": VERSION_1}, 750),
        ("4:memory:/docker/f00\n", {"memory/memory.stat": VERSION_1}, 750),
    ],
)
def test_free_memory_is_what_programs_leave_within_any_container(tmp_path, monkeypatch, groups, files, free):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/meminfo": MEMINFO, "proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "ROOT", tmp_path)
    assert capacity.free_bytes() == free


@linux
def test_without_proc_no_limit_is_known(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "ROOT", tmp_path)
    assert capacity.free_bytes() == np.inf


@linux
@pytest.mark.parametrize(("kind", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_under_a_ulimit_what_is_called_free_can_be_allocated_and_no_more(run, kind, used):
    code = f"""
        import resource, numpy as np, psutil, pytest
        from fastknn.runtime import capacity

        limit = psutil.Process().memory_info().{used} + 500_000_000
        resource.setrlimit(resource.{kind}, (limit, limit))
        free = capacity.free_bytes()
        np.empty(free - 10**7, np.uint8)
        with pytest.raises(MemoryError):
            np.empty(free + 10**7, np.uint8)
        print(round(free / 1e8))
    """
    assert run(code) == "5"


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_elsewhere_free_memory_is_what_this_process_leaves(monkeypatch, platform):
    monkeypatch.setattr(capacity, "sys", SimpleNamespace(platform=platform))
    before = capacity.free_bytes()
    taken = np.ones(10**8, np.uint8)
    assert before < psutil.virtual_memory().total
    assert before - capacity.free_bytes() == pytest.approx(taken.nbytes, rel=0.2)


@pytest.fixture
def cramped(monkeypatch):
    """A machine with 10 MB free."""
    monkeypatch.setattr(capacity, "SMALL", 2**16)
    monkeypatch.setattr(capacity, "free_bytes", lambda: 1e7)


X = np.random.default_rng(0).random((10_000, 2))


@pytest.mark.parametrize(
    ("call", "size"),
    [
        (lambda: fk.search(X, X, 1000), "0.16"),
        (lambda: fk.pairwise_distances(X), "0.80"),
        (lambda: fk.smallest_k(np.zeros((10**4, 1000), np.int8), 1000), "0.16"),
        (lambda: fk.dtw_matrix(X), "0.80"),
        (lambda: fk.dtw_path(X.ravel(), X.ravel()), "0.10"),
        (lambda: fk.DTWClassifier(10, window="learn").fit(X, np.arange(len(X))), "0.16"),
        (lambda: fk.kneighbors_graph(X, 1000), r"0\.\d\d"),
        (lambda: fk.KNeighborsClassifier().fit(X, np.arange(len(X))).predict_proba(X), "0.80"),
        (lambda: fk.BruteForce(X).query_radius(X, 2), "about 0.80"),
        (lambda: fk.KDTree(X).query_radius(X, 2, return_distance=True), "about 1.60"),
        (lambda: fk.BruteForce(X).query_radius(X[:200], 2), r"(more than )?0\.0[12]"),
        (lambda: fk.radius_neighbors_graph(X, 2), "about 2.40"),
    ],
)
def test_a_result_too_large_is_refused_with_its_size(cramped, call, size):
    with pytest.raises(ValueError, match=f"would take {size} GB, and 0.01 GB of memory is free"):
        call()


def test_long_lists_for_a_few_queries_do_not_forecast_too_much(cramped):
    radii = np.where(np.arange(len(X)) < 50, 2, 0)
    assert sum(map(len, fk.BruteForce(X).query_radius(X, radii))) == 51 * len(X) - 50


SHAPES = {
    "even": np.ones(100_000),
    "few queries": np.ones(200),
    "long last": np.repeat([0.0, 1], 50_000),
    "long first": np.repeat([1.0, 0], [10_000, 90_000]),
    "heavy tail": np.random.default_rng(0).lognormal(0, 1.5, 100_000),
}


def follow(shape, total):
    """Report a search of `total` bytes in chunks of 32 MB. Returns the bytes that it got to hold."""
    counts = (SHAPES[shape] * (total / 8 / SHAPES[shape].sum())).astype(np.int64)
    growth, held = capacity.Growth(8, len(counts), counts.item), 0
    for chunk in np.split(counts, np.flatnonzero(np.diff(counts.cumsum() // 2**22)) + 1):
        try:
            growth.add(len(chunk), int(chunk.sum()))
        except ValueError:
            break
        held += 8 * chunk.sum()
    return held


@pytest.mark.parametrize("shape", SHAPES)
def test_a_radius_search_is_refused_early_unless_it_fits(monkeypatch, shape):
    monkeypatch.setattr(capacity, "free_bytes", lambda: 24e9)
    assert follow(shape, 22.8e9) == pytest.approx(22.8e9, rel=1e-4)
    assert follow(shape, 80e9) < 1e9
    assert follow(shape, 24.1e9) < 24e9


def test_a_radius_search_a_little_too_large_is_refused_early(monkeypatch):
    monkeypatch.setattr(capacity, "free_bytes", lambda: 24e9)
    assert follow("even", 26e9) < 0.5e9


def test_votes_within_a_wide_radius_hold_few_rows_at_once(monkeypatch):
    monkeypatch.setattr(searches, "CROWDED", 2**17)
    model = fk.RadiusNeighborsRegressor(2, algorithm="brute", n_jobs=1).fit(X, np.ones(len(X)))
    model.predict(X[:100])
    tracemalloc.start()
    try:
        assert_array_equal(model.predict(X[:500]), 1)
        assert tracemalloc.get_traced_memory()[1] < 8 * 500 * len(X)
    finally:
        tracemalloc.stop()
