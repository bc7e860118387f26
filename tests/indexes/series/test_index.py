"""`DTWIndex`, and the neighbours at every window."""

import itertools
import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.indexes.series import exact, windows
from fastknn.indexes.series.routes import Stage
from fastknn.runtime import work
from tests import hard_series, naive_dtw
from tests.hard_series import ROUTES, Source, routed


def assert_same(found, expected):
    assert_array_equal(found[1], expected[1])
    assert_array_equal(found[0], expected[0])


def assert_searches(index, queries, table, k, mask=None):
    """The k nearest, and all within the k-th distance, which puts a series on the boundary."""
    allowed = np.ones(table.shape, bool) if mask is None else np.tile(mask, (len(table), 1))
    if queries is None:
        np.fill_diagonal(allowed, False)
    expected = naive_dtw.nearest(table, k, allowed)
    within = allowed & (table <= expected[0][:, -1:])
    for route in ROUTES:
        asked = routed(index, route)
        assert_same(asked.query(queries, k, mask=mask), expected)
        indices, distances = asked.query_radius(queries, expected[0][:, -1], True, mask=mask)
        assert_array_equal([len(own) for own in indices], within.sum(axis=1))
        assert_same(
            (np.concatenate(distances), np.concatenate(indices)), (table[within], within.nonzero()[1])
        )


@pytest.mark.parametrize("name", hard_series.GENERATORS)
def test_every_kind_of_hard_series(name):
    for source, options in [(Source(name), {"band": 2}), (Source(name, 1, 21, 2, 0.7), {})]:
        rows, queries = source.draw(70, 5)
        assert_searches(fk.DTWIndex(rows, **options), queries, naive_dtw.table(queries, rows, **options), 2)


@given(hard_series.sources, hard_series.options, st.sampled_from([1, 3, 20, 90]), st.integers(1, 9))
def test_searches_are_the_naive_ones(source, options, k, count):
    rows, queries = source.draw(90, count)
    assert_searches(fk.DTWIndex(rows, **options), queries, naive_dtw.table(queries, rows, **options), k)


@given(hard_series.sources, hard_series.options, st.integers(1, 4), st.booleans())
def test_each_series_against_the_others(source, options, k, masked):
    rows, _ = source.draw(35, 1)
    mask = np.arange(35) % 3 > 0 if masked else None
    assert_searches(fk.DTWIndex(rows, **options), None, naive_dtw.table(rows, rows, **options), k, mask)


@given(hard_series.sources, hard_series.options, st.sampled_from([1, 2, 7]), st.sampled_from([1, 5, 40]))
def test_segments_blocks_threads_and_masks_change_nothing(source, options, count, k):
    rows, queries = source.draw(210, count)
    mask = (np.arange(210) % 5 > 0) & (np.arange(210) // 50 != 1)
    index, stage = (
        fk.DTWIndex(rows, n_jobs=3, **options),
        Stage(chunk=2, first_block=16, block=32, cycles=1e9),
    )
    index = routed(index, "scan", scan=stage._replace(first_block=3), cascade=stage, segment=48)
    assert_searches(index, queries, naive_dtw.table(queries, rows, **options), k, mask)


@given(st.lists(hard_series.sources, min_size=2, max_size=4), hard_series.options, st.booleans())
def test_any_history_of_adding(sources, options, same_length):
    """Later series may have another type, scale and length, and so may the queries."""
    shape = {"channels": sources[0].channels, **({"length": 20, "ragged": None} if same_length else {})}
    batches = [source._replace(**shape).draw(41 - 12 * i, 2) for i, source in enumerate(sources)]
    rows, queries = batches[0]
    index = routed(fk.DTWIndex(rows, **options), "cascade", segment=16)
    index.query(queries)
    for more, others in batches[1:]:
        rows, queries = rows + more, queries + others
        assert_searches(index.add(more), queries, naive_dtw.table(queries, rows, **options), 2)


def test_series_that_were_added_are_scanned_until_codes_for_them_pay():
    rows, queries = Source("walks").draw(520, 4)
    index = routed(fk.DTWIndex(rows[:500], band=3), "cascade")
    index.query(queries)
    index = routed(index.add(rows[500:]), "cascade", gain=1)
    with work.counted() as counts:
        assert_same(index.query(queries, 2), naive_dtw.nearest(naive_dtw.table(queries, rows, band=3), 2))
    assert 4 * 20 < counts["exact distances"] < 4 * 30


def test_a_route_depends_only_on_sizes():
    rows = hard_series.walks(np.random.default_rng(0), 2000, 64)
    index = fk.DTWIndex(rows, band=6)
    route = index.explain(rows)
    assert route.cascade and route.gain > 0
    index.query(rows[:200])
    assert index.explain(rows) == route == fk.DTWIndex(-rows, band=6).explain(rows)
    assert fk.DTWIndex(rows[:5], band=6).explain(rows[:1]).gain == 0
    assert index.explain(np.zeros((1, 200_000))).cascade is None


@pytest.mark.parametrize("limit", ["TASK_CELLS", "LONGEST_IN_LANES"])
def test_series_too_long_for_lanes(monkeypatch, limit):
    monkeypatch.setattr(exact, limit, 30)
    rows, queries = Source("walks", ragged=0.5).draw(20, 2)
    assert_searches(fk.DTWIndex(rows, band=3), queries, naive_dtw.table(queries, rows, band=3), 2)


@pytest.mark.parametrize(
    "source",
    [Source("walks"), Source("offset_walks"), Source("tiny"), Source("huge"), Source("walks", 0, 40, 3, 0.5)],
    ids=str,
)
def test_the_cascade_leaves_few_candidates(source):
    rows, queries = source.draw(500, 20)
    with work.counted() as counts:
        routed(fk.DTWIndex(rows, window=0.1), "cascade").query(queries)
    assert 20 <= counts["exact distances"] <= 30


def test_codes_are_made_once_single_queries_have_paid_for_them():
    rows = hard_series.walks(np.random.default_rng(0), 20_000, 32)
    index, measured = fk.DTWIndex(rows, band=2, n_jobs=1), []
    for query in rows[:12, None] + 0.1:
        with work.counted() as counts:
            index.query(query)
        measured.append(counts["exact distances"])
    assert measured[0] == len(rows)
    assert measured[-1] < 20


def test_every_form_of_collection_gives_one_answer():
    rows = np.abs(np.concatenate(Source("steps").draw(30, 1)[0]))
    expected = naive_dtw.nearest(naive_dtw.table(rows, rows), 3)
    forms = [rows.astype(dtype) for dtype in (np.uint8, np.int16, np.float16, ">f8", np.longdouble, object)]
    forms += [rows.tolist(), list(rows), rows[:, None], np.asfortranarray(rows), pd.DataFrame(rows)]
    forms += [pd.Series(list(rows)), np.hstack([rows, np.full((30, 2), np.nan)])]
    forms += [[np.append(row, [np.nan] * (i % 3)) for i, row in enumerate(rows)]]
    for form in forms:
        assert_same(fk.search(form, form, 3, metric="dtw"), expected)


def test_an_index_keeps_its_own_copy():
    rows = np.arange(6.0).reshape(2, 3)
    index = fk.DTWIndex(rows, copy=False)
    rows[0] = 99
    assert_same(index.query([[0, 1, 2]]), ([[0]], [[0]]))


@pytest.mark.parametrize("nothing", [[], np.empty((0, 2, 5))])
def test_zero_queries(nothing):
    index = fk.DTWIndex(np.ones((3, 2, 4)), normalize=True).add(nothing)
    assert index.query(nothing, 2)[0].shape == (0, 2)
    assert len(index.query_radius(nothing, 1)) == 0


@pytest.mark.parametrize("name", ["offset_walks", "pixels", "float32"])
@pytest.mark.parametrize("normalize", [False, True])
def test_a_pickle_gives_the_same_bits(name, normalize):
    rows, queries = Source(name, channels=2, ragged=0.5).draw(30, 4)
    index = pickle.loads(pickle.dumps(fk.DTWIndex(rows[:20], window=0.1, normalize=normalize)))
    assert_searches(index.add(rows[20:]), queries, naive_dtw.table(queries, rows, normalize, window=0.1), 5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2], [1, np.nan, 4]], "series 1 of rows contains NaN at position 1"),
        ([[1, 2], [3, np.inf]], "series 1 of rows contains infinity at position 1"),
        ([[1, 2], [np.nan, np.nan]], "series 1 of rows is all NaN"),
        ([[1, 2], []], "series 1 of rows is empty"),
        ([[1, 2], [[1, 2], [3, 4]]], "series 1 of rows has 2 channels"),
        ([[[1, 2], [3]]], "series 0 of rows must have rows of equal length"),
        (np.ones((2, 5, 1)), "layout='channels_last'"),
        ([1, 2, 3], r"use \[rows\] for one series"),
    ],
)
def test_bad_series_are_named_and_change_nothing(rows, message):
    index = fk.DTWIndex([[1, 2, 3]])
    with pytest.raises(ValueError, match=message):
        index.add(rows)
    assert len(index) == 1


def test_a_distance_too_large_is_an_error_only_if_it_is_returned():
    index = fk.DTWIndex([[1e308] * 4] * 20 + [[-1e308] * 4])
    assert_same(index.query([[-1e308] * 3]), ([[0]], [[20]]))
    with pytest.raises(ValueError, match="too large for float64"):
        index.query([[-1e308] * 3], 2)


def test_no_table_of_queries_by_series_is_made():
    rows = hard_series.walks(np.random.default_rng(0), 40_000, 16)
    fk.DTWIndex(rows[:99]).query()  # compiling allocates too
    tracemalloc.start()
    try:
        fk.DTWIndex(rows, band=1, n_jobs=2).query(rows[:2000])
        assert tracemalloc.get_traced_memory()[1] < 60e6 < 2000 * len(rows)
    finally:
        tracemalloc.stop()


@given(hard_series.sources, st.integers(1, 3), st.booleans(), st.sampled_from([10**6, 200]))
def test_the_neighbours_at_every_window(source, k, normalize, pairs):
    rows, _ = source.draw(22, 1)
    with mock.patch.object(windows, "PAIRS", pairs):
        distances, indices = windows.nearest_by_window(rows, k, normalize=normalize)
    for percent in {0, 100, *np.random.default_rng(source.seed).geometric(0.08, 5) % 101}:
        table = naive_dtw.table(rows, rows, normalize, window=percent / 100)
        assert_same((distances[percent], indices[percent]), naive_dtw.nearest(table, k, np.eye(22) == 0))


def test_all_windows_agree_with_separate_searches():
    rows = hard_series.walks(np.random.default_rng(0), 80, 130)
    for percent, found in enumerate(zip(*windows.nearest_by_window(rows, 2, n_jobs=2), strict=True)):
        assert_same(found, fk.DTWIndex(rows, window=percent / 100).query(None, 2))


def test_neighbours_too_many_to_hold_are_refused():
    with pytest.raises(ValueError, match="at every window would take"):
        windows.nearest_by_window(np.zeros((100_000, 2)), 50_000)


@pytest.mark.parametrize("options", [{}, {"window": 0.1}])
def test_one_long_series_costs_only_its_own_pairs(options):
    rng = np.random.default_rng(0)
    rows, long = list(hard_series.walks(rng, 200, 32)), hard_series.walks(rng, 1, 3000)[0]
    with work.counted() as usual:
        fk.search(rows, rows, 2, metric="dtw", **options)
    with work.counted() as counts:
        found = fk.search([long, *rows], rows, 2, metric="dtw", **options)
    assert_same(found, naive_dtw.nearest(fk.dtw_matrix(rows, [long, *rows], **options), 2))
    assert fk.DTWIndex([long, *rows], **options).explain(rows).classes
    assert counts["DTW cells"] < usual["DTW cells"] + 200 * 32 * 3000 * 2


@pytest.mark.parametrize("band", [0, 1, 3])
def test_envelopes_cover_the_band_for_every_difference_in_length(band):
    rng = np.random.default_rng(0)
    for n, m in itertools.product((20, 21), range(14, 28)):
        rows, queries = np.eye(m) * 3, np.eye(n) * 3 + 0.01 * rng.random((n, n))
        distances = naive_dtw.table(queries, rows, band=band)
        found = routed(fk.DTWIndex(rows, band=band), "cascade").query_radius(queries, 1.0, count_only=True)
        assert_array_equal(found, (distances <= 1).sum(axis=1))


@pytest.mark.parametrize("k", [8, 16, 21, 24])
def test_no_series_comes_in_two_waves(k):
    """An early wave's bound on the priorities can be loose enough to exceed the next one's."""
    rows, _ = fk.datasets.cylinder_bell_funnel(300)
    found = routed(fk.DTWIndex(rows, window=0.1, n_jobs=1), "cascade").query(rows, k)
    assert_same(found, naive_dtw.nearest(fk.dtw_matrix(rows, window=0.1), k))
