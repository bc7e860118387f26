"""`dtw`, `dtw_path` and `dtw_matrix`."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastknn as fk
from fastknn.indexes.series import matrix, series
from fastknn.kernels.elastic import cascade, codes, diagonals, exact
from fastknn.metrics.elastic import DTW
from fastknn.runtime import threads
from fastknn.runtime.buffers import frozen
from tests import hard_series, naive_dtw

EARLY, LATE = [0, 3, 0, 0], [0, 0, 0, 0, 0, 0, 3, 0]
SHIFTED = [0, 0, 0, 3, 1, 0, 0, 0], [0, 2, 1, 0, 0, 0, 0, 0]
SPIKES = np.eye(100)[[10, 39]]


@pytest.mark.parametrize(
    ("pair", "options", "square"),
    [
        (SHIFTED, {"band": 0}, 15),
        (SHIFTED, {"band": 1}, 9),
        (SHIFTED, {"band": 2}, 1),
        (SHIFTED, {"band": 10**30}, 1),
        ((EARLY, LATE), {"band": 0}, 18),
        ((EARLY, LATE), {"band": 1}, 0),
        (SPIKES, {"window": 0.29}, 0),
        (SPIKES, {"window": 0.28}, 2),
        (SPIKES, {"window": np.float32(0.28)}, 2),
        (([[0, 2, 0, 0], [0, 0, 2, 0]], [[0, 0, 2, 0], [0, 2, 0, 0]]), {}, 8),
        (([1, 4, np.nan], [1, 4, 4]), {}, 0),
        (([0.1, 0.1, 0.1], [5, 5, 5]), {"normalize": True}, 0),
        (([[1, np.nan], [2, np.nan]], [[0, 2], [3, 3]]), {"normalize": True}, 2),
        (([2], [5]), {}, 9),
    ],
)
def test_known_answers_through_every_interface(pair, options, square):
    for a, b in (pair, pair[::-1]):
        assert fk.dtw(a, b, squared=True, **options) == square
        assert fk.dtw(np.array(a, float), np.array(b, float), **options) == square**0.5
        assert fk.dtw_path(a, b, squared=True, **options)[1] == square
        assert_array_equal(fk.dtw_matrix([a] * 3, [b] * 3, squared=True, **options), square)
        assert_array_equal(fk.DTWIndex([b] * 20, **options).query([a])[0], square**0.5)


@given(hard_series.sources, hard_series.options)
def test_distances_and_paths_are_the_naive_ones(source, options):
    rows, (query, _) = source.draw(3, 2)
    for a, b in [(np.squeeze(query, 0) if len(query) == 1 else query, row) for row in rows]:
        b = b.reshape(*a.shape[:-1], -1)
        path, distance = naive_dtw.path(a, b, **options)
        assert fk.dtw(a, b, **options) == fk.dtw(b, a, **options) == distance
        assert fk.dtw_path(a, b, **options) == (path, distance)


@given(hard_series.sources, hard_series.options, st.integers(1, 19), st.booleans())
def test_tables_are_the_naive_ones(source, options, count, squared):
    rows, queries = source.draw(count, 3)
    for given_series in [(queries, rows), (rows,)]:
        expected = naive_dtw.table(given_series[0], rows, squared=squared, **options)
        if np.isinf(expected).any():
            with pytest.raises(ValueError, match="too large for float64"):
                fk.dtw_matrix(*given_series, squared=squared, **options)
        else:
            assert_array_equal(fk.dtw_matrix(*given_series, squared=squared, **options), expected)


def for_dtw(kernel):
    return [types for types in kernel.signatures if types[0].instance_class is DTW.Compiled]


def test_array_layouts_compile_nothing_new():
    a, b = np.array(SHIFTED, float)
    for form in (a, frozen(a), a.astype(np.float32), a.astype(">f8"), np.repeat(a, 2)[::2]):
        assert fk.dtw(form, b, band=1) == fk.dtw(b, form, band=1) == 3
        for route in hard_series.ROUTES:
            index = hard_series.routed(fk.DTWIndex([form] * 20, band=1), route)
            assert_array_equal(index.query(b[None])[0], 3)
    assert len(for_dtw(diagonals.align)) == len(cascade.cascade.signatures) == 1
    assert max(map(len, (codes.encode.signatures, for_dtw(exact.measure), for_dtw(exact.tabulate)))) <= 3


@pytest.mark.parametrize("count", [1, 17, 40])
@pytest.mark.parametrize("cells", [500, 10**9])
def test_a_symmetric_table_is_mirrored(monkeypatch, count, cells):
    monkeypatch.setattr(threads, "WAKING", 1)
    monkeypatch.setattr(matrix, "TASK_CELLS", cells)
    rows, _ = hard_series.Source("extremes", ragged=0.8).draw(count, 1)
    assert_array_equal(fk.dtw_matrix(rows, band=1, n_jobs=2), naive_dtw.table(rows, rows, band=1))


def test_a_table_made_in_many_parts():
    rows, _ = hard_series.Source("walks", ragged=0.5).draw(150, 1)
    expected = naive_dtw.table(rows, rows, band=2)
    assert_array_equal(fk.dtw_matrix(rows, band=2, n_jobs=3), expected)
    assert_array_equal(fk.dtw_matrix(rows[:1], rows, band=2, n_jobs=3), expected[:1])
    assert fk.dtw_matrix([], rows).shape == (0, 150)


@pytest.mark.parametrize("cells", [1, 50_000])
def test_a_pair_warped_in_stages(monkeypatch, cells):
    monkeypatch.setattr("fastknn.indexes.series.exact.TASK_CELLS", cells)
    (a,), (b, _) = hard_series.Source("steps", length=2300, channels=2, ragged=0.95).draw(1, 2)
    path, distance = naive_dtw.path(a, b, band=4)
    assert fk.dtw_path(a.tolist(), b, band=4) == (path, distance)
    assert fk.dtw(a, b, band=4) == distance


@pytest.mark.parametrize(("n", "m"), [(1, 5000), (7000, 2), (1980, 1990), (2990, 3000), (3100, 3090)])
def test_pairs_around_the_size_that_the_stack_holds(n, m):
    a, b = np.split(hard_series.walks(np.random.default_rng(0), 1, n + m)[0], [n])
    distance = fk.dtw_matrix([a], [b] * 3, band=3)[0, 0]
    path, length = fk.dtw_path(a, b, band=3)
    assert fk.dtw(a, b, band=3) == length == distance
    assert_allclose(sum((a[i] - b[j]) ** 2 for i, j in path), distance**2)


@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**-1000, 2.0**-520, 2.0**520, 2.0**1020])
def test_extreme_magnitudes_lose_nothing(scale):
    a, b = np.array(SHIFTED) * scale
    assert fk.dtw(a, b, band=1) == 3 * scale
    assert_array_equal(fk.dtw_matrix([a] * 3, [b] * 3, band=1), 3 * scale)
    assert fk.dtw(a, b, normalize=True) == fk.dtw(*SHIFTED, normalize=True)


@given(hard_series.names, hard_series.lengths)
def test_normalising_agrees_with_exact_arithmetic(name, length):
    (one,), _ = hard_series.Source(name, length=length).draw(1, 1)
    values = np.array([Fraction(value) for value in one[0].astype(float)])
    values -= values.sum() / length
    variance = (values * values).sum() / length or 1
    expected = [float(value * value / variance) ** 0.5 * (1 if value > 0 else -1) for value in values]
    assert_allclose(
        series.collection([one], "x", DTW(normalize=True)).flat(0), expected, 0, length * 2.0**-50
    )


def test_long_series_take_a_few_megabytes():
    zeros, ones = np.zeros(100_000), np.ones(100_000)
    fk.dtw(zeros[:9], ones[:9])  # compiling allocates too
    tracemalloc.start()
    try:
        assert fk.dtw(zeros, ones, band=5, squared=True) == 100_000
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_a_path_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match=r"25,000,000,000,000 cells would take 6,250\.\d+ GB"):
        fk.dtw_path(np.zeros(5_000_000), np.zeros(5_000_000))


@pytest.mark.parametrize(
    ("a", "options", "error", "message"),
    [
        (np.array([1, np.nan, 4]), {}, ValueError, "a contains NaN at position 1"),
        (np.array([1, 2, np.inf]), {}, ValueError, "a contains infinity at position 2"),
        (np.array([np.nan]), {}, ValueError, "a is all NaN"),
        (np.array([]), {}, ValueError, "a is empty"),
        (np.full(4, 1e308), {}, ValueError, "too large for float64"),
        (np.array([1e200]), {"squared": True}, ValueError, "too large for float64"),
        ([[1], [2]], {}, ValueError, "layout='channels_last'"),
        ([[1, 2], [3, 4]], {}, ValueError, "a has 2 channels and b has 1"),
        ([[[1, 2]]], {}, ValueError, "a must have shape"),
        (["x"], {}, TypeError, "a must hold real numbers"),
        (np.ones(2), {"window": 1}, ValueError, "use band"),
        (np.ones(2), {"window": np.nan}, ValueError, "fraction"),
        (np.ones(2), {"window": "all"}, TypeError, "fraction"),
        (np.ones(2), {"window": [0.1]}, TypeError, "fraction"),
        (np.ones(2), {"band": -1}, ValueError, "band must be at least 0"),
        (np.ones(2), {"band": 0.5}, TypeError, "band must be an integer"),
        (np.ones(2), {"window": 0.1, "band": 1}, ValueError, "not both"),
        (np.ones(2), {"normalize": "yes"}, TypeError, "normalize must be True or False"),
    ],
)
def test_bad_input(a, options, error, message):
    for function in (fk.dtw, fk.dtw_path):
        with pytest.raises(error, match=message):
            function(a, np.zeros(2), **options)


def test_a_table_of_very_different_lengths():
    rng = np.random.default_rng(0)
    rows = [rng.random(length) for length in (3, 290, 4, 20, 70, 1, 17)]
    expected = naive_dtw.table(rows, rows, window=0.2)
    assert_array_equal(fk.dtw_matrix(rows, window=0.2), expected)
    assert_array_equal(fk.dtw_matrix(rows[:3], rows, window=0.2), expected[:3])
    rows[3][0], rows[4][0] = 1e308, -1e308
    with pytest.raises(ValueError, match="from series 3 of A to series 4 of A"):
        fk.dtw_matrix(rows)
