"""On a real cluster of two worker processes."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream, wait

import fastknn as fk
from fastknn import distributed
from tests import naive, naive_dtw
from tests.distributed.support import assert_same, check, check_error, chunked

RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.standard_normal((300, 12)), RNG.standard_normal((40, 12))
PAIRS = da.from_array(QUERIES, (2, 12))


@pytest.fixture(scope="module", autouse=True)
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "sizes",
    [(1, 170, 33, 2, 80), (0, 100, 0, 0, 200), (3,) * 99],
    ids=["uneven", "empty", "smaller than k"],
)
def test_chunks_of_any_size(sizes):
    expected = naive.nearest(naive.ordered_table(QUERIES, ROWS, "euclidean"), 7)
    assert_same(check(chunked(ROWS, *sizes), QUERIES, 7), expected)
    assert_same(check(chunked(ROWS, *sizes), chunked(QUERIES, 0, 11, 0, 1, 5, 5, 5), 7), expected)


def test_ties_across_chunks_go_to_the_lowest_index():
    rows = np.random.default_rng(1).integers(2, size=(120, 3)).astype(float)
    table = naive.ordered_table(rows, rows, "euclidean")
    assert_same(check(chunked(rows, *[7] * 17), rows, 40), naive.nearest(table, 40))
    assert_same(check(chunked(rows, 50, 1, 9), None, 5), naive.nearest(table, 5, own=True))


def test_series():
    series = np.random.default_rng(2).standard_normal((30, 2, 16))
    padded, ragged = series.copy(), [one[:, : 9 + i % 8] for i, one in enumerate(series)]
    for one, kept in zip(padded, ragged, strict=True):
        one[:, kept.shape[1] :] = np.nan
    options = {"window": 0.2, "normalize": True}
    found = check(da.from_array(padded[6:], (5, 1, 7)), ragged[:6], 3, metric="dtw", **options)
    distances, indices = naive.nearest(naive_dtw.table(ragged[:6], ragged[6:], **options), 3)
    np.testing.assert_array_equal(found[1], indices)
    np.testing.assert_allclose(found[0], distances, rtol=1e-12)


def test_a_function_of_the_users_reaches_the_workers():
    check(chunked(ROWS[:30], 4, 9), chunked(QUERIES[:6], 2), 5, metric=lambda a, b: -a @ b)


def test_nan_is_reported_by_its_row_in_the_whole_array():
    rows = ROWS.copy()
    rows[217, 5] = np.nan
    check_error(chunked(rows, 100, 100, 50), QUERIES, match="data contains NaN in row 217, column 5")
    check_error(
        chunked(ROWS, 100), chunked(rows, 100, 100, 50), match="queries contains NaN in row 217, column 5"
    )


def test_a_chunk_is_read_and_searched_in_one_task(tmp_path):
    """So only queries and results are ever held or moved."""
    da.from_array(np.tile(ROWS, (200, 1)), (3000, 12)).to_zarr(tmp_path / "rows.zarr")
    rows = da.from_zarr(tmp_path / "rows.zarr")
    lazy = distributed.search(rows, QUERIES, 3)
    with get_task_stream() as stream:
        dask.compute(*lazy)
    assert len(stream.data) > 20
    assert max(task["nbytes"] for task in stream.data) < rows.blocks[0].nbytes / 10


def test_rows_already_on_the_workers(client):
    rows = chunked(ROWS, *[30] * 9).map_blocks(np.negative).persist()
    wait(rows)
    for queries in QUERIES, PAIRS, None:
        expected = fk.search(-ROWS, None if queries is None else QUERIES, 4)
        assert_same(dask.compute(*distributed.search(rows, queries, 4)), expected)


@pytest.mark.parametrize("queries", [QUERIES, PAIRS], ids=["one batch", "two"])
def test_a_worker_killed_in_the_middle_of_a_search(client, tmp_path, queries):
    def fatal(a, b):
        if b[0] == ROWS[60, 0] and a[0] == QUERIES[15, 0] and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os._exit(1)
        return abs(a - b).max()

    client.wait_for_workers(2)
    found = dask.compute(*distributed.search(chunked(ROWS[:100], *[10] * 9), queries, 15, metric=fatal))
    assert int((tmp_path / "killed").read_text()) not in {os.getpid(), *client.run(os.getpid).values()}
    assert_same(found, naive.nearest(naive.ordered_table(QUERIES, ROWS[:100], "chebyshev"), 15))
