from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.indexes.series import subsequences
from fastknn.indexes.series.snapshot import SeriesScan
from fastknn.kernels.elastic import sliding
from fastknn.runtime import threads, work
from tests import hard, hard_series, naive_dtw


def assert_matches(recording, pattern, ks, n_jobs=None, **options):
    expected = np.array(naive_dtw.matches(recording, pattern, **options))
    for k in ks:
        k = min(k, expected.shape[1])
        assert_array_equal(
            fk.search_subsequences(recording, pattern, k, n_jobs=n_jobs, **options), expected[:, :k]
        )


def test_known_answer():
    found = fk.search_subsequences([0, 1, 2, 1, 0, 1, 2, 9], [0, 1, 2], 2, band=0, normalize=False)
    assert_array_equal(found, [[0, 0], [0, 4]])


@given(hard_series.names, hard.seeds, hard_series.lengths, hard_series.bands, st.booleans(), st.booleans())
def test_matches_are_the_naive_ones(name, seed, length, band, normalize, gaps):
    rng = np.random.default_rng(seed)
    recording = hard_series.GENERATORS[name](rng, 9, length + 20).ravel()
    pattern = recording[rng.integers(20) :][:length]
    if gaps:
        recording = np.where(rng.random(recording.size) < 0.3 / (length + 2), np.nan, recording)
    with (
        mock.patch.multiple(subsequences, BLOCK=int(rng.choice([50, 300])), BATCH_VALUES=100 * length),
        mock.patch.object(threads, "WAKING", 1),
        mock.patch.object(SeriesScan, "requested", hard_series.ROUTES[rng.choice(list(hard_series.ROUTES))]),
    ):
        assert_matches(recording, pattern, [1, 3, 99], n_jobs=2, normalize=normalize, **band)


def test_one_match_evicts_two(monkeypatch):
    """Windows 0 and 2 are apart, but the better window 1 overlaps both, so a far worse one comes second."""
    monkeypatch.setattr(subsequences, "BLOCK", 1)
    recording = [2, 1, 1, 2, 50, 50, 50, 7, 7, 50]
    found = fk.search_subsequences(recording, [0, 0], 2, band=0, normalize=False)
    assert_array_equal(found, [[2**0.5, 98**0.5], [1, 7]])


@pytest.mark.parametrize("disturbance", [1e15, 1e200, np.nan, 0.1])
def test_offsets_spikes_gaps_and_flat_stretches_spoil_no_other_window(disturbance):
    recording = hard_series.walks(np.random.default_rng(0), 1, 1500)[0] + 1e9
    recording[600:700] = disturbance
    assert_matches(recording, recording[701:733] * 3, [1, 5], band=2)
    assert_matches(recording, np.ones(32), [2], band=2)


@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_flat_matches_are_taken_in_order(gap):
    recording = np.r_[0, 0, gap, np.zeros(20), gap, np.ones(200), 5, 1]
    assert_matches(recording, np.ones(7), [1, 2, 9], band=1)


def test_the_first_threshold_and_a_long_silence_leave_few_windows():
    recording = hard_series.offset_walks(np.random.default_rng(0), 1, 200_000)[0]
    recording[100_000:150_000] = 0
    with mock.patch.object(fk.DTWIndex, "__init__", autospec=True, side_effect=fk.DTWIndex.__init__) as build:
        assert fk.search_subsequences(recording, recording[1000:1128], band=12)[1] == [1000]
    assert sum(len(call.args[1]) for call in build.call_args_list) < 4000


def test_a_distance_too_large_is_an_error_only_if_it_is_returned():
    recording, pattern = [0] * 9 + [1e308] * 4, [1e308] * 4
    assert_array_equal(fk.search_subsequences(recording, pattern, normalize=False), [[0], [9]])
    with pytest.raises(ValueError, match="too large for float64"):
        fk.search_subsequences(recording, pattern, 2, normalize=False)


def test_a_long_pattern_is_filtered_in_short_calls(monkeypatch):
    monkeypatch.setattr(subsequences, "FILTER_CELLS", 1000)
    recording = hard_series.walks(np.random.default_rng(0), 1, 400)[0]
    with mock.patch.object(sliding, "filter_windows", wraps=sliding.filter_windows) as kernel:
        assert_matches(recording, recording[200:300] + 1, [2], band=3)
    assert max(len(call.args[1]) for call in kernel.call_args_list) <= 10


@pytest.mark.parametrize(
    ("recording", "pattern", "k", "message"),
    [
        ([1, 2, 3], [1, 2], 2, "k is 2, but 3 samples hold only 1"),
        ([1, np.nan, 3, 4], [1, 2], 2, "k is 2, but no window without NaN is left after the best 1"),
        ([1, 2, np.inf], [1, 2], 1, "recording contains infinity at position 2"),
        ([1, 2, 3], [1, np.nan, 2], 1, "pattern contains NaN at position 1"),
        ([[1, 2], [3, 4]], [1, 2], 1, "one channel"),
        ([1, 2, 3], [1, 2], 0, "k must be at least 1"),
    ],
)
def test_bad_input(recording, pattern, k, message):
    with pytest.raises(ValueError, match=message):
        fk.search_subsequences(recording, pattern, k)


def test_a_flat_recording_with_gaps_is_not_all_measured():
    recording, pattern = np.ones(50_000), np.sin(np.arange(20))
    recording[[3, 30, 9000, 40_000]] = np.nan
    with work.counted() as counts:
        assert fk.search_subsequences(recording, pattern, 3, band=2)[1].tolist() == [4, 31, 51]
    assert counts["exact distances"] < 2000
