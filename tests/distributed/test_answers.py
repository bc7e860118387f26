"""Every option and every error agrees with the search on one machine."""

import subprocess
import sys
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastknn as fk
from fastknn import distributed
from fastknn.distributed import arrays
from tests import hard
from tests.distributed.support import Overflow, assert_same, check, check_error, chunked

RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.random((60, 5)), RNG.random((9, 5))
DATA = chunked(ROWS, 2, 0, 30, 5, 5)
UNREADABLE = da.empty((60, 5), chunks=(30, 5)).map_blocks(lambda _: 1 / 0, meta=np.empty((0, 0)))
UNSIZED = UNREADABLE.map_blocks(lambda rows: rows, chunks=((np.nan,) * 2, (5,)), meta=np.empty((0, 0)))


def cut(draw, array):
    cuts = sorted(draw(st.lists(st.integers(0, len(array)), max_size=6)))
    return chunked(array, *np.diff([0, *cuts]).tolist())


@given(hard.names, hard.seeds, st.sampled_from(["euclidean", "cosine", "dtw"]), st.data())
def test_hard_data_cut_anywhere(name, seed, metric, choices):
    draw = choices.draw
    rows, queries = hard.draw(name, seed, 40, 9, 7)
    mask = draw(st.sampled_from([None, np.random.default_rng(seed).permutation(40) < 20]))
    queries = draw(st.sampled_from([None, queries, cut(draw, queries)]))
    data, k = cut(draw, rows), draw(st.integers(1, 19))
    with mock.patch.object(arrays, "BATCH_BYTES", draw(st.sampled_from([2000, 2**26]))):
        try:
            check(data, queries, k, mask, metric=metric)
        except Overflow:
            with pytest.raises(ValueError, match="too large for float64"):
                dask.compute(*distributed.search(data, queries, k, mask=mask, metric=metric))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "minkowski", "p": 3, "w": [1, 0, 2, 3, 0.5]},
        {"metric": "l1"},
        {"algorithm": "kd_tree"},
        {"metric": "dtw", "band": 1},
        {"metric": "correlation"},
        {"metric": "seuclidean", "V": ROWS.var(axis=0)},
        {"metric": "mahalanobis", "V": np.cov(ROWS.T)},
        {"metric": lambda a, b, shift: np.nan if b[0] < 0.9 else shift - a @ b, "shift": 1.2},
    ],
    ids=["weights", "l1", "tree", "dtw", "correlation", "seuclidean", "mahalanobis", "function"],
)
def test_options(options):
    check(DATA, da.from_array(QUERIES, (1, 5)), 20, **options)
    check(DATA, None, 20, **options)


def test_undefined_distances_rank_last():
    rows = np.where(np.random.default_rng(0).random(ROWS.shape) < 0.6, np.nan, ROWS)
    distances, _ = check(chunked(rows, 3, 20), None, 59, metric="nan_euclidean")
    assert np.isnan(distances).any()


def test_chunks_of_integers_that_are_stored_as_different_types():
    rows = np.array([[0], [255], [-3], [2**24], [2**24 + 1], [2**53 + 2], [2**53]])
    check(chunked(rows, 2, 2), None, 6)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_chunks(kind):
    rows, queries = (part * (part > 0.6) for part in (ROWS, QUERIES))
    data, expected = (
        da.from_array(rows, (25, 2)).map_blocks(kind),
        fk.search(rows, queries, 4, metric="cosine"),
    )
    for asked in queries, sparse.coo_array(queries), chunked(queries, 4).map_blocks(kind):
        assert_same(dask.compute(*distributed.search(data, asked, 4, metric="cosine")), expected)
    assert_same(dask.compute(*distributed.search(data, None, 4)), fk.search(rows, None, 4))
    check(kind(rows), kind(queries), 4)


def test_other_kinds_of_input():
    expected = fk.search(ROWS, QUERIES, 3)
    for data, queries in [
        (da.from_array(ROWS, (25, 2)), da.from_array(QUERIES, (4, 3))),
        (zarr.array(ROWS, chunks=(25, 2)), zarr.array(QUERIES, chunks=(4, 5))),
        (ROWS.tolist(), chunked(QUERIES, 4)),
        (chunked(ROWS.astype(">f8"), 7), pd.DataFrame(QUERIES, columns=["chunks", *"abcd"])),
    ]:
        assert_same(dask.compute(*distributed.search(data, queries, 3)), expected)


def test_a_list_of_series_against_itself():
    check([row[: 2 + i % 4] for i, row in enumerate(ROWS)], None, 3, metric="dtw")


def test_masks():
    mask = np.arange(60) % 3 == 0
    mask[:32] = False
    for own in mask, mask.tolist(), da.from_array(mask, 7):
        check(DATA, QUERIES, 9, own)
        check(DATA, None, 8, own)
    check_error(DATA, None, 9, da.from_array(mask, 7), match="only 8 other rows allowed by the mask")
    check_error(DATA, QUERIES, 1, da.zeros(60, dtype=bool), match="only 0 rows allowed by the mask")


def test_k_may_be_every_row():
    check(DATA, QUERIES, 60)
    check(DATA, None, 59)


@pytest.mark.parametrize("queries", [[], QUERIES[:0], da.from_array(QUERIES)[:0]], ids=type)
def test_no_queries(queries):
    check(DATA, queries, 3)


def test_a_distance_too_large_is_an_error_only_if_it_is_returned():
    rows, queries = chunked(np.array([[-1e308], [0], [1e308], [1e308]]), 2), np.array([[0], [0], [-1e308]])
    check(rows, chunked(queries, 2), 2)
    check(rows, None, 1)
    check_error(rows, chunked(queries, 1, 1), 3, match="from query 2 to row 2 is too large")


@pytest.mark.parametrize(
    ("value", "options", "match"),
    [
        (np.inf, {}, "infinity in row 41, column 0"),
        (np.nan, {"metric": "braycurtis"}, "NaN in row 41"),
        (2, {"metric": "haversine"}, "latitude 2.0 in row 41"),
        (np.nan, {"metric": "dtw"}, "series 41 of .* contains NaN at position 0"),
    ],
)
def test_errors_number_rows_and_queries_in_the_whole(value, options, match):
    good, bad = ROWS[:, :2], ROWS[:, :2].copy()
    bad[41, 0] = value
    check_error(chunked(bad, 20, 20), good, match=match, **options)
    check_error(chunked(bad, 20, 20), None, match=match, **options)
    check_error(chunked(bad, 20, 20), good, 1, np.arange(60) < 5, match=match, **options)
    check_error(chunked(good, 7), chunked(bad, 15, 15, 15), match=match, **options)


def test_errors_number_sparse_rows_in_the_whole():
    rows = ROWS.copy()
    rows[41, 3] = np.nan
    lazy = distributed.search(chunked(rows, 40).map_blocks(sparse.csr_array), QUERIES)
    with pytest.raises(ValueError, match="data contains NaN in row 41, column 3"):
        dask.compute(*lazy)


@pytest.mark.parametrize(
    ("arguments", "error", "match"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 1.5}, TypeError, "k must be an integer"),
        ({"k": 61}, ValueError, "k is 61, but there are only 60 rows"),
        ({"k": 60, "queries": None}, ValueError, "only 59 other rows"),
        ({"k": 3, "mask": np.arange(60) < 2}, ValueError, "only 2 rows allowed by the mask"),
        ({"mask": np.ones(59, bool)}, ValueError, "mask must have shape"),
        ({"mask": da.ones(59, dtype=bool)}, ValueError, "mask must hold 60 booleans"),
        ({"mask": da.ones(60)}, TypeError, "mask must hold 60 booleans"),
        ({"metric": "euclidian"}, ValueError, "'euclidian' is not one of"),
        ({"metric": "precomputed"}, ValueError, "no rows to share out"),
        ({"metric": "seuclidean"}, ValueError, "'V' parameter is required"),
        ({"metric": "mahalanobis"}, ValueError, "'VI' parameter is required"),
        ({"metric": "haversine"}, ValueError, "needs 2 columns"),
        ({"metric": "dtw", "window": 5}, ValueError, "band"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, ValueError, "KDTree serves only"),
        ({"w": [1, 2]}, ValueError, "w must have shape"),
        ({"window": 0.1}, TypeError, "window"),
        ({"algorithm": "fast"}, ValueError, "algorithm must be one of"),
        ({"n_jobs": 0}, ValueError, "n_jobs cannot be 0"),
        ({"device": "gpu"}, ValueError, "device must be"),
        ({"progress": True}, ValueError, "dashboard"),
        ({"queries": UNREADABLE[:, :4]}, ValueError, "queries has 4 columns, but the data has 5"),
        ({"queries": QUERIES[0]}, ValueError, r"queries must have shape \(rows, columns\), not \(5,\)"),
        ({"queries": [[0] * 5, [np.nan] * 5]}, ValueError, "queries contains NaN in row 1"),
        ({"queries": UNSIZED}, ValueError, r"queries.compute_chunk_sizes\(\)"),
        ({"data": UNSIZED}, ValueError, r"data.compute_chunk_sizes\(\)"),
        ({"data": np.broadcast_to(0.0, (10**13, 5))}, ValueError, "data, a broadcast array"),
        ({"data": UNREADABLE[:0]}, ValueError, "data has no rows"),
        ({"data": UNREADABLE[:, :0]}, ValueError, "data has no columns"),
        ({"data": UNREADABLE[:, None]}, ValueError, r"not \(60, 1, 5\)"),
        ({"data": UNREADABLE.astype(complex)}, TypeError, "must hold real numbers"),
        (
            {"data": da.stack([UNREADABLE] * 2, 1), "metric": "dtw"},
            ValueError,
            "1 channels, but the others have 2",
        ),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_computed(arguments, error, match):
    with pytest.raises(error, match=match):
        distributed.search(**{"data": UNREADABLE, "queries": QUERIES, **arguments})


def test_later_edits_do_not_reach_the_graph():
    queries, mask, w = QUERIES.copy(), np.arange(60) > 9, np.arange(5.0)
    expected = fk.search(ROWS, queries, 3, mask=mask, w=w)
    lazy = distributed.search(DATA, queries, 3, mask=mask, w=w)
    queries[:], mask[:], w[:] = 0, True, 1
    assert_same(dask.compute(*lazy), expected)


def test_nor_do_edits_to_a_list_of_series():
    series = [np.arange(5.0), np.ones(3), np.zeros(4)]
    expected, lazy = fk.search(series, metric="dtw"), distributed.search(series, metric="dtw")
    series[0][:] = 0
    assert_same(dask.compute(*lazy), expected)


def test_without_dask_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['dask'] = None; import fastknn; fastknn.distributed"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.stderr.endswith("pip install '.[dask]'\n")
    assert "ImportError: fastknn.distributed needs Dask" in ended.stderr
