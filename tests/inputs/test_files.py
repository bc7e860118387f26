"""An index owns its answers, whatever happens to the file that its rows came from."""

import os
import pickle
import stat
from unittest import mock

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn as fk
from fastknn.inputs import files

ROWS = np.random.default_rng(0).random((40, 40))
BUILDERS = {
    "scan": fk.BruteForce,
    "function": lambda rows, **options: fk.FunctionIndex(rows, "braycurtis", **options),
    "precomputed": fk.PrecomputedIndex,
}
each_kind = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
posix = pytest.mark.skipif(os.name != "posix", reason="Windows refuses to change or replace a mapped file")


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    os.utime(tmp_path / "rows.npy", (0, 0))  # the clock may not tick during a test
    return tmp_path / "rows.npy"


@pytest.fixture
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(files, "LARGE", 0)


@pytest.mark.parametrize("build", [*BUILDERS.values(), lambda rows: fk.BallTree(rows, "cosine")])
def test_a_small_file_is_copied(build, path):
    index = build(np.load(path, mmap_mode="r"))
    np.save(path, ROWS[:1])
    assert_array_equal(index.query(None, 2), build(ROWS).query(None, 2))


@posix
@each_kind
@pytest.mark.parametrize("others", [ROWS[::-1], ROWS[:1]], ids=["as long", "shorter"])
@pytest.mark.parametrize("asked", [False, True])
def test_a_change_to_a_mapped_file_is_an_error(build, path, others, asked, monkeypatch):
    monkeypatch.setattr(files, "LARGE", np.inf if asked else 0)
    index = build(np.load(path, mmap_mode="r"), copy=not asked)
    assert files.mapping(index.data) is not None
    np.save(path, others)
    for call in (index.query, lambda: index.query_radius(None, 1.0), lambda: pickle.dumps(index)):
        with pytest.raises(ValueError, match=r"rows\.npy has changed"):
            call()


def test_so_is_a_write_through_another_mapping(path, every_file_is_large):
    writer = np.load(path, mmap_mode="r+")
    index = fk.BruteForce(np.load(path, mmap_mode="r"))
    writer[0] = 5
    writer.flush()
    with pytest.raises(ValueError, match="has changed"):
        index.query(ROWS[:1])


@posix
def test_replacing_or_deleting_the_file_changes_nothing(path, every_file_is_large):
    index = fk.BruteForce(np.load(path, mmap_mode="r"))
    np.save(path.with_name("new.npy"), ROWS[:1])
    os.replace(path.with_name("new.npy"), path)
    assert_array_equal(index.query(), fk.search(ROWS))
    path.unlink()
    assert_array_equal(index.query(), fk.search(ROWS))


def test_sparse_rows_are_given_back_as_a_copy():
    for index in (fk.PrecomputedIndex(sparse.csr_array(ROWS)), fk.SparseIndex(sparse.csr_array(ROWS))):
        expected = index.query()
        index.data.data[:] = 0
        assert_array_equal(index.query(), expected)


@each_kind
@pytest.mark.parametrize("mmap", [False, pytest.param(True, marks=posix)])
def test_saving_an_index_over_its_own_file(build, tmp_path, mmap):
    fk.save(build(ROWS), path := tmp_path / "index")
    opened = fk.load(path, mmap=mmap)
    assert (files.mapping(opened.data) is not None) == mmap
    fk.save(opened, path)
    for index in (opened, fk.load(path)):
        assert_array_equal(index.query(), build(ROWS).query())
    assert os.listdir(tmp_path) == ["index"]


def test_joblib_can_save_a_small_mapped_model_over_its_own_file(tmp_path):
    joblib.dump(fk.KNeighborsRegressor().fit(ROWS, ROWS, ROWS[0]), path := tmp_path / "model")
    expected = joblib.load(path).predict(ROWS)
    joblib.dump(joblib.load(path, mmap_mode="r"), path)
    assert_array_equal(fk.load(path).predict(ROWS), expected)


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    fk.save(fk.BruteForce(ROWS), path := tmp_path / "index")
    with pytest.raises(pickle.PicklingError):
        fk.save(fk.FunctionIndex(ROWS, lambda a, b: 0), path)
    with mock.patch("os.fsync", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        fk.save(fk.BruteForce(ROWS[:1]), path)
    assert len(fk.load(path)) == 40
    assert os.listdir(tmp_path) == ["index"]


def test_being_killed_while_saving_leaves_the_old_file(tmp_path, start):
    fk.save(fk.BruteForce(ROWS), path := tmp_path / "index")
    code = f"""
        import os, fastknn as fk
        class Fatal:
            def __reduce__(self):
                os._exit(9)
        fk.save([bytes(10**6), Fatal()], {str(path)!r})
    """
    assert start(code).wait() == 9
    assert len(fk.load(path)) == 40


@posix
def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    fk.save(fk.BruteForce(ROWS), path := tmp_path / "index")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    fk.save(fk.BruteForce(ROWS[:1]), link)
    assert (link.is_symlink(), len(fk.load(path)), stat.S_IMODE(path.stat().st_mode)) == (True, 1, 0o600)


def test_loading_other_files(tmp_path):
    (path := tmp_path / "index").write_bytes(whole := pickle.dumps(fk.BruteForce(ROWS)))
    assert len(fk.load(path, mmap=True)) == 40
    for content in (b"", b"\x93NUMPY", whole[:-100]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved model"):
            fk.load(path)
