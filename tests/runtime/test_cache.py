import compileall
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import fastknn
from fastknn.runtime import cache
from fastknn.runtime.jit import jit, methods

# Prints a distance, and whether its kernel came from the cache.
MEASURE = """
    import fastknn as fk
    from fastknn.kernels.distance import measure
    print(fk.pairwise_distances([[0]], [[2]], "manhattan").item(), bool(measure.stats.cache_hits))
"""
STAMP = "from fastknn.runtime import cache; print(cache._STAMP)"
# As under PyInstaller: the modules can be imported, but the package's folder is empty and new on each run.
FROZEN = """
    import importlib.resources, numba, pathlib, sys, uuid
    sys.frozen, importlib.resources.files = True, lambda package: pathlib.Path(uuid.uuid4().hex)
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

    double.__module__, double.__qualname__ = "fastknn.kernels.example", "double"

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


def test_the_stamp_covers_subpackages_and_metrics(run, package, tmp_path):
    stamps = {run(STAMP, cwd=tmp_path)}
    for folder in package / "kernels" / "inner", package / "metrics":
        folder.mkdir(exist_ok=True)
        (folder / "callee.py").write_text("SCALE = 2")
        stamps.add(run(STAMP, cwd=tmp_path))
    assert len(stamps) == 3


@methods
class Stamped(NamedTuple):
    factor: int

    def scaled_by_factor(self, x):
        return self.factor * x


class Outside(Stamped):
    def scaled_by_factor(self, x):
        return -self.factor * x


class Inheriting(Outside):
    pass


def apply(scales, x):
    return scales[0].scaled_by_factor(x)


def test_code_from_outside_the_stamped_packages_is_never_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    for definition in Stamped, Stamped.scaled_by_factor, Inheriting:
        monkeypatch.setattr(definition, "__module__", "fastknn.kernels")
    assert jit(apply)((Stamped(2),), 4) == 8
    monkeypatch.setattr(apply, "__module__", "fastknn.kernels")
    assert jit(apply)((Outside(2),), 4) == jit(apply)((Inheriting(2),), 4) == -8
    assert not list(tmp_path.iterdir())
    assert jit(apply)((Stamped(2),), 4) == 8
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("form", ["zip", "bytecode", "frozen"])
def test_a_package_without_source_files_is_cached_until_it_changes(run, package, tmp_path, form):
    (tmp_path / "empty").mkdir()

    def measure(times):
        folder = tmp_path / "installed"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(package, folder / "fastknn")
        if form == "bytecode":
            assert compileall.compile_dir(folder, legacy=True, quiet=1)
            for source in folder.rglob("*.py"):
                source.unlink()
        path = shutil.make_archive(folder, "zip", folder) if form == "zip" else folder
        code = (FROZEN if form == "frozen" else "") + MEASURE
        settings = {"PYTHONPATH": path, "NUMBA_CACHE_DIR": tmp_path / "cache"}
        return [run(code, cwd=tmp_path / "empty", **settings) for _ in range(times)]

    assert measure(2) == ["2.0 False", "2.0 True"]
    callee = package / "runtime" / "vector.py"
    callee.write_bytes(callee.read_bytes().replace(b'"sub": "sub"', b'"sub": "mul"'))
    assert measure(1) == ["0.0 False"]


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
    for process in [start(MEASURE, NUMBA_CACHE_DIR=tmp_path) for _ in range(8)]:
        printed, errors = process.communicate(timeout=400)
        assert (printed.split()[0], errors) == ("2.0", "")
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
