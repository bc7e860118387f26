"""Series are never read sideways."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from tests.inputs.support import with_polars

SERIES = np.random.default_rng(0).random((6, 3, 20))
NAMES = ["ax", "ay", "az"]
IDS = [9, 2, 7, 1, 8, 3]


def long_frame():
    """Each series is together but out of time order, and the ids are out of order too."""
    frames = {i: pd.DataFrame(one.T, columns=NAMES)[::-1] for i, one in zip(IDS, SERIES, strict=True)}
    return pd.concat(frames, names=["series", "time"])


FORMS = {
    "pandas": [pd.DataFrame(one.T, columns=NAMES) for one in SERIES],
    "polars": with_polars(lambda pl: [pl.DataFrame(one.T, schema=NAMES, orient="row") for one in SERIES]),
    "dates": [pd.DataFrame(one.T, pd.date_range("2020", periods=20)) for one in SERIES],
    "named rows": [pd.DataFrame(one, NAMES) for one in SERIES],
    "long": long_frame(),
    "nested": pd.DataFrame({name: [pd.Series(one[c]) for one in SERIES] for c, name in enumerate(NAMES)}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_frames_are_read_by_their_labels(form):
    assert_array_equal(fk.dtw_matrix(form, SERIES), fk.dtw_matrix(SERIES))
    assert_array_equal(fk.DTWIndex(form).query(form, 6)[0], np.sort(fk.dtw_matrix(SERIES)))
    model = fk.DTWRegressor(window="learn").fit(form, IDS)
    assert model.predict(SERIES).tolist() == model.predict(form).tolist() == IDS


def test_channels_are_matched_by_name():
    index, swapped = pickle.loads(pickle.dumps(fk.DTWIndex(FORMS["long"]))), FORMS["pandas"][0][NAMES[::-1]]
    for call in (
        lambda: index.query([swapped]),
        lambda: index.query([swapped.T]),
        lambda: fk.dtw(FORMS["named rows"][0], swapped.T),
        lambda: index.add(SERIES).query([swapped]),
        lambda: fk.DTWIndex([*FORMS["pandas"], swapped]),
        lambda: fk.dtw(FORMS["pandas"][0], swapped),
        lambda: fk.DTWRegressor().fit(FORMS["nested"], IDS).predict([swapped]),
    ):
        with pytest.raises(ValueError, match=r"order \('az', 'ay', 'ax'\)"):
            call()


def test_more_channels_than_samples_need_a_layout():
    last = SERIES.transpose(0, 2, 1)
    for call in (
        lambda **options: fk.dtw_matrix(last, **options)[0, 1],
        lambda **options: fk.dtw(last[0], last[1], **options),
        lambda **options: fk.dtw_path(last[0], last[1], **options)[1],
        lambda **options: fk.search(list(last[:1]), last[1:2], metric="dtw", **options)[0].item(),
        lambda **options: fk.DTWRegressor(**options).fit(last[:1], [0]).kneighbors(last[1:2])[0].item(),
    ):
        with pytest.raises(ValueError, match=r"20 channels of length 3.*layout='channels_last'"):
            call()
        assert call(layout="channels_last") == fk.dtw_matrix(SERIES)[0, 1]
        assert call(layout="channels_first") == fk.dtw(last[0], last[1], layout="channels_first")
        with pytest.raises(ValueError, match="layout must be"):
            call(layout="last")


def test_lengths_that_differ_show_the_layout():
    short = [np.ones((12, 7)), np.ones((12, 9))]
    assert fk.DTWIndex(short).query(short[:1])[0] == fk.dtw(*short) == 0


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (long_frame().reset_index(), "series_from_frame"),
        (pd.DataFrame({"patient_id": [1, 2], "t0": [0.5, 1]}), "'patient_id'"),
        *(
            (pd.DataFrame({name: [1, 2], "t0": [0.5, 1]}), "would be read as samples")
            for name in ("PatientID", "subject", "Unnamed: 0", "labels", "time (s)", "start_date")
        ),
        (long_frame().set_axis([0, 1, 2], axis=1), "not named as channels"),
        (pd.concat([long_frame()] * 2), "distinct times"),
    ],
)
def test_a_frame_that_may_hold_more_than_samples_is_refused(frame, message):
    with pytest.raises(ValueError, match=message):
        fk.DTWIndex(frame)


def test_names_that_only_resemble_those_are_samples():
    assert len(fk.DTWIndex(pd.DataFrame(SERIES[0, :, :3], columns=["time_0", "humid", "ACID"]))) == 3


def test_a_wide_frame_may_have_other_times_but_not_in_another_order():
    wide = pd.DataFrame({"t0": [1.0, 5], "t1": [5.0, 1], "t2": [5.0, 1]})
    index = pickle.loads(pickle.dumps(fk.DTWIndex(wide)))
    assert index.query(wide[["t0", "t1"]])[1].tolist() == [[0], [1]]
    for call in (index.query, index.add, lambda frame: fk.dtw_matrix(frame, wide)):
        with pytest.raises(ValueError, match=r"columns in the order \('t1', 't0'\)"):
            call(wide[["t1", "t0"]])


def test_a_recording_may_be_a_frame_of_one_column():
    assert fk.search_subsequences(pd.DataFrame({"a": [1, 2, 9, 1, 2, 4]}), [1, 2, 4])[1].tolist() == [3]
