"""Memory-mapped files: the same answers, one read for each call, and memory that does not follow the rows."""

import os
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.indexes import auto
from fastknn.indexes.scan import routes
from fastknn.indexes.scan.snapshot import Scan
from fastknn.inputs import files
from tests import hard, naive
from tests.indexes.support import assert_same, check_nearest, check_within, on_the_host, table


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGE", 0)

    def mapped(rows, mode="r"):
        np.save(path := tmp_path / f"{len(os.listdir(tmp_path))}.npy", rows)
        return np.load(path, mmap_mode=mode)

    return mapped


@pytest.fixture
def small_blocks(monkeypatch):
    """Requested of every scan, since `search` and the estimators make their own."""
    monkeypatch.setattr(Scan, "requested", {"streamed": 1400})


LAYOUTS = {
    "float32": lambda rows: rows.astype(np.float32),
    "float16": lambda rows: rows.astype(np.float16),
    "int16": lambda rows: (
        rows.astype(np.int16) * np.where(np.arange(len(rows)) < 3000, 1, -9).astype("h")[:, None]
    ),
    "big-endian": lambda rows: rows.astype(">f4"),
    "Fortran": lambda rows: np.asfortranarray(rows, np.float32),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("count", [2, 600])
def test_any_type_and_layout_stays_in_its_file(mapped, small_blocks, layout, count):
    data, queries = hard.draw("pixels", 0, 6000, 24, count)
    file = mapped(layout(data // 64))  # with ties across blocks
    queries, mask = queries // 64, np.arange(6000) % 5 > 0
    distances, index = table(queries, np.array(file), {}), fk.BruteForce(file)
    assert np.shares_memory(index.data, file)
    assert_same(fk.search(file, queries, 7), naive.nearest(distances, 7))
    check_nearest(index, queries, distances, 7, mask)
    check_within(index, queries[:50], distances[:50], np.sort(distances[:50])[:, 9], mask)
    assert index.add(queries[:1] + 0.5).query(queries[:1] + 0.5)[1].item() == 6000


def test_a_file_against_itself(mapped, small_blocks):
    data = hard.draw("pixels", 0, 1500, 130, 1)[0].astype(np.float16)
    data[1400] = data[3]
    distances, index = table(data, data, {}), fk.BruteForce(mapped(data))
    check_nearest(index, None, distances, 4)
    check_within(index, None, distances, np.sort(distances)[:, 2])


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_each_row_is_read_once_however_many_the_queries(mapped, small_blocks, mode):
    data, queries = hard.draw("float32", 0, 5000, 32, 3 * routes.CHUNK)
    file, plan = mapped(data, mode), Scan.plan
    with mock.patch.object(Scan, "plan", autospec=True, side_effect=plan) as planned:
        found = fk.search(file, queries, 3)
    blocks = [call.args[0].rows.array for call in planned.call_args_list[1:]]
    assert len(blocks) > 2
    assert all(np.shares_memory(block, file) for block in blocks)
    assert_array_equal(np.concatenate(blocks), data)
    assert_same(found, fk.BruteForce(data).query(queries, 3))


def test_narrow_rows_get_a_tree_for_each_block(mapped, monkeypatch):
    on_the_host()
    monkeypatch.setattr(Scan, "requested", {"streamed": 40_000})
    rng, choose = np.random.default_rng(0), auto.tree_if_faster
    data, queries, trees = rng.integers(300, size=(150_000, 2)).astype(float), rng.random((3000, 2)) * 300, []
    monkeypatch.setattr(auto, "tree_if_faster", lambda *args: trees.append(choose(*args)) or trees[-1])
    for k in (3, 40):
        assert_same(fk.search(mapped(data), queries, k), fk.KDTree(data).query(queries, k))
    assert len(trees) > 4
    assert all(trees)
    data[140_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 140000, column 1"):
        fk.search(mapped(data), queries)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_bad_row_is_named_by_its_place_in_the_file(mapped, small_blocks, dtype):
    data = np.zeros((40_000, 2), dtype)
    data[39_000, 0] = 3
    with pytest.raises(ValueError, match=r"latitude 3\.0 in row 39000"):
        fk.search(mapped(data), data[:1], metric="haversine")
    data[30_000, 1] = np.nan
    for call in (fk.BruteForce, lambda file: fk.search(file, data[:1]), fk.NearestNeighbors().fit):
        with pytest.raises(ValueError, match="NaN in row 30000, column 1"):
            call(mapped(data))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    "search",
    [
        lambda file, queries: fk.search(file, queries, 5, n_jobs=1),
        lambda file, queries: fk.NearestNeighbors(n_jobs=1).fit(file).kneighbors(queries),
        lambda file, queries: fk.NearestNeighbors(radius=2, n_jobs=1).fit(file).radius_neighbors(queries),
    ],
    ids=["search", "kneighbors", "radius_neighbors"],
)
def test_memory_does_not_grow_with_the_rows(mapped, small_blocks, monkeypatch, dtype, search):
    monkeypatch.setattr(routes, "STREAM_BYTES", 2**18)  # for checking the rows, which follows no route
    data, queries = hard.draw("float32", 0, 100_000, 32, 150)
    peaks = []
    for file in [
        mapped(data[:rows].astype(dtype)) for rows in (10_000, 10_000, 100_000)
    ]:  # the first compiles
        tracemalloc.start()
        search(file, queries)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 300_000


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="reads 2 GB, and no instruction set bears on it")
def test_indices_past_two_to_the_31(tmp_path):
    rows = 2**31 + 1000
    file = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(rows, 1))  # a hole, which takes no disk
    file[:4] = 200  # so that the zeros are ruled out, and not measured as ties
    file[[5, 2**31 - 1, 2**31 + 7, rows - 1], 0] = 250, 252, 255, 255
    distances, indices = fk.search(file, [[255]], 4)
    assert indices.tolist() == [[2**31 + 7, rows - 1, 2**31 - 1, 5]]
    assert distances.tolist() == [[0, 0, 3, 5]]
