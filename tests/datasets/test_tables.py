"""Columns get their roles by one rule, from files and from frames."""

import bz2
import gzip
import io
import lzma
import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fastknn.datasets import load_series, series_from_frame

LONG = "id,time,ax,ay,label\n1,0,0.5,0.1,walk\n1,1,0.6,0.2,walk\n2,0,1.5,1.1,run\n2,1,1.6,1.2,run\n"
WALKS = [[[0.5, 0.6], [0.1, 0.2]], [[1.5, 1.6], [1.1, 1.2]]]
MOVES = ["walk", "run"]
WIDE = [[0.5, 0.6], [0.7, 0.8]]
DOWN = "time,s1,s2\n0,0.5,0.6\n1,0.7,0.8\n2,0.9,1.1\n"


@pytest.fixture(params=["file", "pandas", "polars"])
def read(request, load):
    """Load comma-separated text as a file, or as the frame that a library makes of it."""
    if request.param == "file":
        return load
    library = pytest.importorskip(request.param)
    return lambda text, **options: series_from_frame(library.read_csv(io.StringIO(text)), **options)


def check(result, series, labels):
    X, y = result
    assert isinstance(X, list) == (len({np.shape(one) for one in series}) > 1)
    for found, expected in zip(X, series, strict=True):
        assert_array_equal(found, np.array(expected, dtype=float), strict=True)
    assert repr(y if y is None else y.tolist()) == repr(labels)


def headed(header, text=LONG):
    return header + text[text.index("\n") :]


def widened(name, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(LONG.split(), [name, *cells], strict=True))


@pytest.mark.parametrize(
    ("text", "options", "series", "labels"),
    [
        (LONG, {}, WALKS, MOVES),
        (headed("PatientID,Time (s),x,y,Activity"), {}, WALKS, MOVES),
        (headed("Who,At When,ax,ay,m"), {"id": "who", "time": "at when", "labels": "M"}, WALKS, MOVES),
        (headed("id,time,ch1,ch2,label"), {}, WALKS, MOVES),
        (LONG, {"channels": ["ay", "ax"], "labels": "none"}, [walk[::-1] for walk in WALKS], None),
        (LONG, {"channels": "ax"}, [walk[0] for walk in WALKS], MOVES),
        (LONG, {"labels": "id"}, WALKS, [1, 2]),
        (widened("age", 30, 30, 41, 41), {}, WALKS, MOVES),
        (widened("town", *"aabb"), {}, WALKS, MOVES),
        ("id,time,y\n1,0,5\n1,1,6\n", {}, [[5, 6]], None),
        ("id,v\nb,5\na,1\nb,4\n", {"time": "rows"}, [[1], [5, 4]], None),
        ("time,a,b\n1,2,4\n0,1,3\n", {"id": "none", "time": "time"}, [[[1, 2], [3, 4]]], None),
        (
            "user,trial,t,v\n2,1,0,3\n1,2,0,2\n1,1,1,9\n1,1,0,1\n",
            {"id": ["user", "trial"]},
            [[1, 9], [2], [3]],
            None,
        ),
        ("id,t,v\n10,0,1\n9,0,2\n9,1,3\n", {}, [[2, 3], [1]], None),
        (
            "id,t,v,label\n9007199254740993,0,1,9007199254740993\n9007199254740992,0,2,9007199254740992\n",
            {"time": "t"},
            [[2], [1]],
            [2**53, 2**53 + 1],
        ),
        ("patient_id,t0,t1,label\n1002,0.5,0.6,a\n1001,0.7,0.8,b\n", {}, WIDE, ["a", "b"]),
        ("patient_id,t0,t1,outcome\n1001,0.5,0.6,0\n1002,0.7,0.8,1\n", {}, WIDE, [0, 1]),
        ("patient_id,t0,t1\n1001,0.5,0.6\n1002,0.7,0.8\n", {}, WIDE, None),
        ("name,label,t0,t1\nAl,a,0.5,0.6\nBo,b,0.7,0.8\n", {"labels": "label"}, WIDE, ["a", "b"]),
        ("date,t0,age,label,t1\n2024-01-01,0.5,30,a,0.6\n2024-01-01,0.7,41,b,0.8\n", {}, WIDE, ["a", "b"]),
        ("id,age,0,1,label\n7,30,0.5,0.6,a\n7,41,0.7,0.8,b\n", {}, WIDE, ["a", "b"]),
        ("label,t2,t1,t0\na,3,2,1\n", {}, [[1, 2, 3]], ["a"]),
        ("label,lag3,lag2,lag1\na,1,2,3\n", {}, [[1, 2, 3]], ["a"]),
        ("label,t-1,t,t+1\na,1,2,3\n", {}, [[1, 2, 3]], ["a"]),
        ("t1,t10,t2,label\n1,3,2,a\n", {}, [[1, 2, 3]], ["a"]),
        ("label,Dec 2023,Jan 2024,Feb 2024\na,1,2,3\n", {}, [[1, 2, 3]], ["a"]),
        ("label,a0,a1,b0,b1\na,1,2,3,4\n", {"channels": ["a0..a1", "b0..b1"]}, [[[1, 2], [3, 4]]], ["a"]),
        ("t0,t1,target\n0.5,0.6,1.5\n0.7,0.8,2.25\n", {}, WIDE, [1.5, 2.25]),
        (DOWN, {"time": "time"}, [[0.5, 0.7, 0.9], [0.6, 0.8, 1.1]], None),
        (DOWN, {"time": "time", "channels": "s2", "labels": "header"}, [[0.6, 0.8, 1.1]], ["s2"]),
    ],
)
def test_roles(read, text, options, series, labels):
    check(read(text, **options), series, labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DOWN, "run down the columns.*pass time='time'"),
        (headed("id,at,ax,ay,label"), "'id' repeats.*time=NAME"),
        (headed("who,time,ax,ay,label"), "id=NAME and time='time'"),
        (headed("sensor,ms,ax,ay,label"), "'sensor' repeats.*id='sensor' and time=NAME"),
        ("device,at,ax,label\np,7,0.1,a\np,8,0.2,a\nq,9,0.3,b\nq,10,0.4,b\n", "'device' repeats"),
        (headed("id,time,t0,t1,label"), "time='time'.*time='none'"),
        (headed("id,time,ax,ay,move"), "labels='move'"),
        (widened("trial", 1, 1, 1, 1), r"id=\['id', 'trial'\]"),
        (widened("dose", 1, 1, 2, 2), "'dose' may or may not be a channel.*channels='ax..ay'"),
        (widened("age", 1, 2, 3, 4), "'age' may or may not be a channel"),
        (
            "patient_id,t0,t1,sick\n1001,0.5,0.6,0\n1002,0.7,0.8,1\n",
            "'patient_id', 't0', 't1', 'sick'.*labels='sick'",
        ),
        ("label,dose,t0,t1\na,5,1,2\n", "channels='t0..t1' to leave it out, or channels='dose..t1'"),
        ("label,age,jan,feb\na,5,1,2\n", "channels='jan..feb'"),
        ("label,a0,a1,b0,b1\na,1,2,3,4\n", "several runs"),
        ("label,h22,h23,h0\na,1,2,3\n", "order is unclear"),
    ],
)
def test_doubt_is_an_error_whose_advice_works(read, text, cause):
    with pytest.raises(ValueError, match=cause) as error:
        read(text)
    advice = str(error.value).partition("; pass ")[2].split(", or ")[0]
    if "NAME" not in advice:
        options = {name: literal_eval(value) for name, value in re.findall(r"(\w+)=('.*?'|\[.*?\])", advice)}
        assert len(read(text, **options)[0])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (LONG + "2,1,0,0,run\n", {}, r"(line 6|row 4): series '?2'? has two rows at time 1"),
        (LONG + "2,2,0,0,walk\n", {}, r"(line 6|row 4): series '?2'? is labelled both 'run' and 'walk'"),
        (LONG + "2,,0,0,run\n", {}, "(line 6|row 4): the time is missing"),
        (LONG + ",2,0,0,run\n", {}, "(line 6|row 4): the id is missing"),
        (LONG + "2,2,0,0,\n", {}, "(line 6|row 4): the label is missing"),
        (LONG + "3,0,,,run\n", {}, "(line 6|row 4): the series has no values"),
        (LONG + "2,2,0,oops,run\n", {}, "column 'ay'"),
        (LONG + "2,2,0,inf,run\n", {}, "(line 6|row 4): .*finite"),
        (LONG + "2,9999999,0,0,run\n", {}, "(line 6|row 4): the times skip 9999997 steps"),
        ("id,date,v\n1,01/02/2024,1\n1,02/02/2024,1\n", {}, "'01/02/2024'.*ISO 8601"),
        (LONG, {"id": "who"}, "no header names a column 'who'.*'id', 'time', 'ax'"),
        (LONG, {"time": "time", "channels": ["time", "ax"]}, "'time' is named twice"),
        (LONG, {"channels": []}, "channels is empty"),
        (LONG, {"labels": "header"}, "only for series that run down"),
    ],
)
def test_faults(read, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, **options)


@pytest.mark.parametrize(
    "times",
    [
        [8, 9, 10, 11],
        [-20, -10, 0, 10],
        [0, 7, 19, 40],
        [0, 0.033, 0.067, 0.1],
        [1_700_000_000_000_000_000 + step for step in range(4)],
        [20240130, 20240131, 20240201, 20240202],
        ["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"],
        ["2024-01-01 23:59:59", "2024-01-02T00:00:00", "2024-01-02 00:00:01.0", "2024-01-02 00:00:02"],
        ["2024-10-27T02:00+02:00", "2024-10-27T02:30+02:00", "2024-10-27T02:00+01:00", "2024-10-27T01:30Z"],
        ["9:59:58", "9:59:59", "10:00:00", "10:00:01"],
    ],
)
def test_times_order_the_rows_and_a_skipped_one_is_a_gap(read, times):
    rows = [
        f"{name},{times[i]},{i}\n" for name, places in [("b", [3, 0, 1]), ("a", [2, 0, 3, 1])] for i in places
    ]
    text = "id,time,v\n" + "".join(rows)
    check(read(text), [[0, 1, 2, 3], [0, 1, nan, 3]], None)
    check(read(text, missing="interpolate"), [[0, 1, 2, 3]] * 2, None)


@pytest.mark.parametrize(
    "times",
    [
        ([1000, 1021, 1039, 1062], [1003, 1020, 1041, 1060]),
        ([0, 7, 19, 40], [11, 50, 58, 75]),
        ([4, 5, 8, 9], [4, 5, 8, 9]),
    ],
)
def test_irregular_or_identical_times_add_no_gaps(read, times):
    rows = [f"{name},{time},{i}\n" for name, own in enumerate(times) for i, time in enumerate(own)]
    check(read("id,time,v\n" + "".join(rows)), [[0, 1, 2, 3]] * 2, None)


@pytest.mark.parametrize("seed", range(3))
def test_rows_and_columns_in_any_order(load, seed):
    random = np.random.default_rng(seed)
    series = [random.normal(size=(2, length)) * 10.0 ** random.integers(-9, 9) for length in range(1, 30)]
    rows = [(i, t, *pair, f"c{i % 3}") for i, one in enumerate(series) for t, pair in enumerate(one.T)]
    frame = pd.DataFrame(rows, columns=list("itabc")).sample(frac=1, random_state=seed)
    frame = frame.sample(frac=1, axis=1, random_state=seed)
    options = {"id": "i", "time": "t", "labels": "c", "channels": ["a", "b"]}
    labels = [f"c{i % 3}" for i in range(len(series))]
    check(series_from_frame(frame, **options), series, labels)
    for style in ({}, {"sep": ";", "decimal": ","}, {"sep": " "}, {"sep": "\t", "quoting": 1}):
        check(load(frame.to_csv(index=False, **style), **options), series, labels)


@pytest.mark.parametrize(
    "text",
    [
        LONG.replace(",", ";").replace(".", ","),
        LONG.replace(",", " , ").replace("\n", "\r\n"),
        "\ufeffSensor export\n\n" + LONG.replace("\n", ",\n,,,,,\n") + "# the end",
        LONG.replace("\n", "\n,s,g,g,\n", 1),
        re.sub(r"([^,\n]+)", r'"\1"', LONG),
        LONG.replace("\n1,", "\n007,").replace("\n2,", "\n7,"),
    ],
)
def test_long_files_as_people_save_them(load, text):
    check(load(text), WALKS, MOVES)


@pytest.mark.parametrize("labels", ["auto", "last", "label"])
def test_an_empty_column_of_labels_is_not_passed_over(load, labels):
    text = "t0,t1,label\n0.5,0.6,\n0.7,0.8,\n"
    with pytest.raises(ValueError, match="'label' has no labels"):
        load(text, labels=labels)
    check(load(text, labels="none"), WIDE, None)


@pytest.mark.parametrize("row", ["1,1,0.5", "1,1,0.5,0.5,0.5", "1,1,0.5,x"])
def test_a_fault_is_found_wherever_a_block_starts(load, monkeypatch, row):
    monkeypatch.setattr("fastknn.datasets.delimited._BLOCK_BYTES_PER_COLUMN", 1)
    rows = [f"0,{t},{t},{t / 4}" for t in range(30)]
    check(load("\n".join(["id,t,a,b", *rows])), [[range(30), np.arange(30) / 4]], None)
    for at in range(1, 30):
        with pytest.raises(ValueError, match=f"line {at + 2}: "):
            load("\n".join(["id,t,a,b", *rows[:at], row, *rows[at:]]))


def test_a_first_row_of_gaps_is_not_a_title(load):
    check(load("id,time,v,label\na,2024-01-01,,up\na,2024-01-02,5,up\n"), [[nan, 5]], ["up"])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("label,t0\n1.5,7\n2.5,8\n", ["1.5", "2.5"]),
        ("target,t0\n1.0,7\n2.0,8\n", [1, 2]),
        ("grade,t0,t1\n1.5,7,7\n1.5,8,8\n", ["1.5", "1.5"]),
        ("target,t0\n1.5,7\n1.5,8\n", [1.5, 1.5]),
        ("label,t0\n" + "".join(f"{i}.5,7\n" for i in range(12)), [i + 0.5 for i in range(12)]),
        ("label,t0\nNA,7\nnone,8\n", ["NA", "none"]),
        ("label,t0\n99999999999999999999,7\n99999999999999999998,8\n", ["9" * 20, "9" * 19 + "8"]),
    ],
)
def test_fractions_are_targets_unless_they_look_like_classes(load, text, labels):
    assert repr(load(text)[1].tolist()) == repr(labels)


TS = "#\x96\n@problemName x\n@class_label true café b\n@data\n1,2:café\n"
ARFF = "%\x96\n@relation x\n@attribute a0 real\n@attribute a1 real\n@attribute c {café,b}\n@data\n1,2,café\n"


@pytest.mark.parametrize("text", [TS, ARFF, "# \x96\nlabel,t0,t1\ncafé,1,2\n# \x96\n"])
def test_encodings_and_compression(load, tmp_path, text):
    check(load(text.replace("é", "e").encode("latin-1")), [[1, 2]], ["cafe"])
    with pytest.raises(ValueError, match=r"line \d: .*encoding="):
        load(text.encode("latin-1"))
    check(load(text.encode("latin-1"), encoding="cp1252"), [[1, 2]], ["café"])
    check(load(text.encode("utf-16"), encoding="utf-16"), [[1, 2]], ["café"])
    with pytest.raises(ValueError, match="encoding='klingon'"):
        load(text, encoding="klingon")
    for suffix, library in {"gz": gzip, "bz2": bz2, "XZ": lzma}.items():
        path, packed = tmp_path / f"a.{suffix}", library.compress(text.encode())
        path.write_bytes(packed)
        check(load_series(path), [[1, 2]], ["café"])
        path.write_bytes(packed[:-9])
        with pytest.raises(ValueError, match="not a whole"):
            load_series(path)


@pytest.mark.parametrize("text", [TS, ARFF])
@pytest.mark.parametrize("argument", ["id", "time", "labels", "channels"])
def test_columns_cannot_be_named_in_other_formats(load, text, argument):
    with pytest.raises(ValueError, match=f"leave out {argument}="):
        load(text, **{argument: "last"})


@pytest.mark.parametrize("names", [None, ["instances", "timepoints"], ["who", "when"]])
def test_a_frame_indexed_by_series_and_time(names):
    X = np.arange(18.0).reshape(3, 2, 3)
    index = pd.MultiIndex.from_product([[5, 2, 9], range(3)], names=names)
    frame = pd.DataFrame(X.transpose(0, 2, 1).reshape(9, 2), index, ["var_0", "var_1"])
    check(series_from_frame(frame), X, None)
    check(series_from_frame(frame.sample(frac=1, random_state=0)), X[[1, 0, 2]], None)
    check(series_from_frame(frame.assign(label=list("aaabbbccc"))), X[[1, 0, 2]], list("bac"))


@pytest.mark.parametrize("levels", ["id", "time", ["id", "time"], ["time", "id"], ["id", "label"]])
def test_named_levels_are_columns(levels):
    frame = pd.read_csv(io.StringIO(LONG))
    check(series_from_frame(frame.set_index(levels)), WALKS, MOVES)
    check(series_from_frame(frame.set_index(levels, drop=False), id="id", time="time"), WALKS, MOVES)


def test_a_series_in_each_cell():
    columns = {"dim_0": [[1, 2], [5, 6, 7]], "dim_1": [[3, 4], [8, 9]]}
    series = [[[1, 2], [3, 4]], [[5, 6, 7], [8, 9, nan]]]
    frame = pd.DataFrame({name: [pd.Series(cell) for cell in cells] for name, cells in columns.items()})
    check(series_from_frame(frame), series, None)
    check(series_from_frame(frame.assign(class_val=["a", "b"]), labels="class_val"), series, ["a", "b"])
    with pytest.raises(ValueError, match="row 1: column 'dim_0'"):
        series_from_frame(frame.assign(dim_0=[[1], ["x"]]))
    polars = pytest.importorskip("polars")
    check(series_from_frame(polars.DataFrame({**columns, "label": [3, 4]})), series, [3, 4])


def test_the_types_of_pandas():
    frame = pd.DataFrame(
        {
            "id": pd.Categorical(list("baab"), list("zba")),
            "time": pd.to_datetime([1, 1, 0, 0], unit="D", utc=True),
            "v": pd.array([4, 2, 1, None], "Int64"),
            "on": [True, False, True, False],
            "label": pd.Categorical([7, 5, 5, 7]),
        }
    )
    check(series_from_frame(frame), [[[1, 2], [1, 0]], [[nan, 4], [0, 1]]], [5, 7])
    with pytest.raises(ValueError, match=r"'v' holds integers beyond 2\*\*53"):
        series_from_frame(frame.assign(v=[1, 2, 3, 2**53 + 1]))
    with pytest.raises(TypeError, match="pandas or polars DataFrame, not ndarray"):
        series_from_frame(np.ones((2, 2)))


def test_a_frame_is_neither_changed_nor_shared():
    frame = pd.DataFrame([[1, nan, 3.0]])
    X, y = series_from_frame(frame, missing="interpolate")
    assert (X.tolist(), y) == ([[1, 2, 3]], None)
    assert np.isnan(frame.iloc[0, 1]) and not np.shares_memory(X, frame.to_numpy())


def test_a_grid_of_ids_and_times_is_not_taken_for_samples(read):
    text = "sensor,ms,ax\n1,0,0.5\n1,10,0.6\n2,0,0.7\n2,10,0.8\n"
    with pytest.raises(ValueError, match="'sensor' repeats"):
        read(text, labels="none")
    assert read(text, id="sensor", time="ms")[0].tolist() == WIDE
    assert read(text, labels="none", time="none")[0].shape == (4, 3)


@pytest.mark.parametrize(
    "text",
    ["label,t0,t1\na,{},1\n", "label,t0,t1\na,{},1\nb,0.5,1\n", "@classLabel false\n@data\n{},1\n"],
)
def test_no_integer_in_a_file_is_rounded(load, text):
    with pytest.raises(ValueError, match=r"'1700000000000000050'.*subtract an origin"):
        load(text.format("1700000000000000050"))
    for accepted in ("1700000000000000000", "1700000000000000050.0"):
        assert load(text.format(accepted))[0][0, 0] == 1.7e18
