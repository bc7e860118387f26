import os
import shutil
from pathlib import Path

import pytest

import fastknn
from fastknn.runtime import cache
from fastknn.runtime.jit import jit

# Prints a distance, and whether its kernel came from the cache.
MEASURE = """
    import fastknn as fk
    from fastknn.kernels.metrics import measure
    print(fk.pairwise_distances([[0]], [[2]], "manhattan").item(), bool(measure.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    source, ignore = Path(fastknn.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "fastknn", ignore=ignore)


def test_the_cache_is_used_until_it_is_damaged_or_any_kernel_source_changes(run, package, tmp_path):
    def measure():
        return run(MEASURE, cwd=tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache")

    assert measure() == "2.0 False"
    (file,) = (tmp_path / "cache" / "fastknn").iterdir()
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert measure() == "2.0 False"
    assert measure() == "2.0 True"

    callee = package / "runtime" / "vector.py"  # the edit keeps the file's size and time
    before = callee.stat()
    callee.write_bytes(callee.read_bytes().replace(b'"sub": "sub"', b'"sub": "mul"'))
    os.utime(callee, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert measure() == "0.0 False"


@pytest.mark.skipif(os.name != "posix", reason="needs limits on file size")
def test_a_full_disk_costs_only_the_compiling_and_leaves_no_litter(run, tmp_path):
    full = "\n    import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(full + MEASURE, NUMBA_CACHE_DIR=tmp_path) == "2.0 False"
    assert not list((tmp_path / "fastknn").iterdir())


def test_a_cache_entry_that_is_empty_cut_short_or_a_folder_is_a_miss(tmp_path, monkeypatch):
    def double(x):
        return 2 * x

    def hits():
        kernel = jit(double)
        assert kernel(4) == 8
        return bool(kernel.stats.cache_hits)

    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    assert [hits(), hits()] == [False, True]
    (file,) = tmp_path.iterdir()
    for size in (0, 20, 200):
        file.write_bytes(file.read_bytes()[:size])
        assert [hits(), hits()] == [False, True]
    file.unlink()
    file.mkdir()
    assert [hits(), hits()] == [False, False]


def test_the_stamp_covers_subpackages(run, package, tmp_path):
    code = "from fastknn.runtime import cache; print(cache._STAMP)"
    (package / "kernels" / "inner").mkdir()
    before = run(code, cwd=tmp_path)
    (package / "kernels" / "inner" / "callee.py").write_text("SCALE = 2")
    assert run(code, cwd=tmp_path) != before


def test_it_runs_where_nothing_is_writable(run, package, tmp_path):
    home = package / "py.typed" / "home"  # not even root can write below a file
    before = sorted(tmp_path.rglob("*"))
    assert run(MEASURE, cwd=tmp_path, HOME=home, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=home) == "2.0 False"
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.skipif(os.name != "posix", reason="needs the password database")
def test_a_user_without_a_home_leaves_nothing_in_the_working_folder(run, package, tmp_path):
    code = "\n    import pwd; pwd.getpwuid = {}.__getitem__" + MEASURE
    assert run(code, cwd=tmp_path, HOME=None, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None) == "2.0 False"
    assert list(tmp_path.iterdir()) == [package]


def test_eight_processes_share_an_empty_cache(start, run, tmp_path):
    code = "import fastknn as fk; print(fk.search([[1], [5]], [[4]], metric='manhattan')[1].item())"
    for process in [start(code, NUMBA_CACHE_DIR=tmp_path) for _ in range(8)]:
        assert process.communicate(timeout=400) == ("1\n", "")
    assert run(MEASURE, NUMBA_CACHE_DIR=tmp_path) == "2.0 True"


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_of_compiling(run, tmp_path):
    screen, terminal = os.openpty()
    for _ in range(2):
        run("import fastknn as fk; fk.smallest_k([1.0])", stderr=terminal, NUMBA_CACHE_DIR=tmp_path)
    os.write(terminal, b"end\n")
    with open(screen) as lines, open(terminal):
        assert "compiling" in lines.readline()
        assert lines.readline() == "end\n"
