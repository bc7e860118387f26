import tracemalloc

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

CSV = "1,0.5,-2,30\n2,4,0.005,6\n"
TS = "@problemName x\n@univariate true\n@equalLength true\n@classLabel true 1 2\n@data\n"
ARFF = "@relation x\n@attribute a0 numeric\n@attribute a1 real\n@attribute a2 integer\n"
CLASS = "@attribute c {1,2}\n@data\n"
BAG = "@relation x\n@attribute b relational\n@attribute a0 real\n@attribute a1 real\n@end b\n"
BARE = "@classLabel false\n@data\n"
STAMPED = "@timeStamps true\n" + BARE

SAME = [
    CSV,
    CSV.replace(",", "\t"),
    CSV.replace(",", " , "),
    CSV.replace(",", "|"),
    CSV.replace(",", ";").replace(".", ","),
    CSV.replace(",", "\t").replace(".", ","),
    CSV.replace(",", " ").replace(".", ","),
    CSV.replace("\n", ",,\n,,,,,\n"),
    "  1.0e+00   5e-1 \t-2  +30\n  2.0e+00   4.  .005  6",
    '"1","0,5","-2","30"\n"2","4","0,005","6"',
    "label,t0,t1,t2\n" + CSV,
    "V1,V2,V3,V4\n" + CSV,
    "move,t0,t1,t2\n" + CSV,
    "kind,a,b,c\n" + CSV,
    "y,x,x.1,x.2\n" + CSV,
    "Class,0,1,2\n" + CSV,
    "Results 2024,,,\nSaved on 3 May at 10:15\n\nlabel,a,b,c\n" + CSV,
    "sep=,\n" + CSV,
    "Saved on 3 May\n" + CSV.replace(",", " "),
    "# 1 2 3\n" + CSV + "#the end\n",
    "t0,t1,t2,label\n0.5,-2,30,1\n4,0.005,6,2\n",
    "# t0 t1 t2 label\n0.5 -2 30 1\n4 0.005 6 2\n",
    ",0,1,2,label\n0,0.5,-2,30,1\n1,4,0.005,6,2\n",
    "id,y,t0,t1,t2\n7,1,0.5,-2,30\n8,2,4,0.005,6\n",
    TS + "0.5,-2,30:1\n4,0.005,6:2\n",
    "A title\n% note\n" + TS.upper() + ' 0.5, -2, 30, : "1"\n# note\n4,0.005,6:2.0:\n',
    ARFF + CLASS + "0.5,-2,30,1\n4,0.005,6,2\n",
    (ARFF + CLASS).upper() + "0.5, -2, 30, '1' % note\n% note\n4\t0.005\t6\t2,\n",
]


@pytest.mark.parametrize("text", SAME)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\n \n"), ("", "\r")])
def test_files_as_people_save_them(load, text, start, newline):
    X, y = load(start + text.replace("\n", newline))
    assert X.tolist() == [[0.5, -2, 30], [4, 0.005, 6]]
    assert y.tolist() == [1, 2]
    assert y.dtype == np.int64


@pytest.mark.parametrize(
    ("text", "series", "labels"),
    [
        ("@classLabel true Up up\n@data\n1:Up\n2:up", [[1], [2]], ["Up", "up"]),
        ("@targetLabel true\n@data\n1:2\n3:4", [[1], [3]], [2.0, 4.0]),
        ("1.50,7\n2,8", [[7], [8]], ["1.50", "2"]),
        ("y,t0\n0.5,7\n2.5,8", [[7], [8]], [0.5, 2.5]),
        ("class,t0\n0.5,7\n2.5,8", [[7], [8]], ["0.5", "2.5"]),
        ("1_0,7\n10,8", [[7], [8]], ["1_0", "10"]),
        ("9007199254740993,7\n-1,8", [[7], [8]], [9007199254740993, -1]),
        ("class 1\t7\nclass 2\t8", [[7], [8]], ["class 1", "class 2"]),
        ('"a, b",7\né,8', [[7], [8]], ["a, b", "é"]),
        ("target,1,2\nother,3,4", [[1, 2], [3, 4]], ["target", "other"]),
        ("label,a,b,c\n0,1,2,3\n1,5,5,5", [[1, 2, 3], [5, 5, 5]], [0, 1]),
        ("1,?,NA,,4\n2,1,NaN,,", [[nan, nan, nan, 4], [1, nan, nan, nan]], [1, 2]),
        (BARE + "1,2\n3", [[1, 2], [3]], None),
        (BARE + "1,2:3\n4:5", [[[1, 2], [3, nan]], [[4], [5]]], None),
        (STAMPED + "(0,2),(1,5),(4,7)\n(10,1),(20,2)", [[2, 5, nan, nan, 7], [1, 2]], None),
        (STAMPED + "(2020-01-09 10:00,2),(2020-01-01,1):(2020-01-01,3)", [[[1, 2], [3, nan]]], None),
        (BAG + CLASS + "'1,?\\n3,4',2", [[[1, nan], [3, 4]]], [2]),
        (BAG + "@attribute price real\n@data\n'1,2',3", [[1, 2]], [3.0]),
        (ARFF + "@data\n1,2,3", [[1, 2, 3]], None),
        (ARFF + "@attribute c {'it\\'s, b',d}\n@data\n1,2,3,'it\\'s, b'", [[1, 2, 3]], ["it's, b"]),
    ],
)
def test_series_and_labels(load, text, series, labels):
    X, y = load(text)
    assert isinstance(X, list) == (len({np.shape(one) for one in series}) > 1)
    for found, expected in zip(X, series, strict=True):
        assert_array_equal(found, np.array(expected, dtype=float), strict=True)
    assert repr(y if y is None else y.tolist()) == repr(labels)


@pytest.mark.parametrize(
    ("text", "place", "labels"),
    [
        ("0.5,-2,30,1\n4,0.005,6,2\n", "last", [1, 2]),
        ("0,5;-2;30;a;\n4;0,005;6;b;\n", "last", ["a", "b"]),
        ("id,a,b,c,kind\n7,0.5,-2,30,1\n8,4,0.005,6,2\n", "last", [1, 2]),
        ("0.1,0.5,-2,30\n0.2,4,0.005,6\n", "first", ["0.1", "0.2"]),
        (",kind,a,b,c\n0,1,0.5,-2,30\n1,2,4,0.005,6\n", "first", [1, 2]),
        ("0,1,2,Kind\n0.5,-2,30,a\n4,0.005,6,b\n", "kind", ["a", "b"]),
        (",kind,0,1,2\n0,a,0.5,-2,30\n1,b,4,0.005,6\n", "Kind", ["a", "b"]),
        ("id,a,b,y\n" + CSV, "id", [1, 2]),
        ("0.5,-2,30\n4,0.005,6\n", "none", None),
        ("id,a,b,c\n" + CSV, "none", None),
        ("a,kind,b,c\n0.5,1,-2,30\n4,2,0.005,6\n", "kind", [1, 2]),
    ],
)
def test_the_caller_says_where_the_labels_are(load, text, place, labels):
    X, y = load(text, labels=place)
    assert X.tolist() == [[0.5, -2, 30], [4, 0.005, 6]]
    assert (y if y is None else y.tolist()) == labels


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (CSV, "kind", "no header names a column 'kind'"),
        ("label,a,b,c\n" + CSV, "kind", "no header names a column 'kind'"),
        ("a,kind,kind,c\n" + CSV, "kind", "several columns are named 'kind'"),
        ("0,1,2,3\n" + CSV, "none", "header or a series"),
        ("1,2,up\n3,5,down", "none", "value 3 is 'up'"),
    ],
)
def test_labels_that_are_not_where_the_caller_says(load, text, place, cause):
    with pytest.raises(ValueError, match=f"line 1: .*{cause}"):
        load(text, labels=place)


def test_interpolation_fills_gaps_and_keeps_padding(load):
    X, _ = load("1,?,2,?,?,8,?", missing="interpolate")
    assert_array_equal(X, [[2, 2, 4, 6, 8, nan]])
    X, _ = load(BARE + "1,2,?,?:1,?,5,?", missing="interpolate")
    assert_array_equal(X, [[[1, 2, 2, nan], [1, 3, 5, nan]]])
    with pytest.raises(ValueError, match="line 3: channel 2 has no values"):
        load(BARE + "1,2:?,?", missing="interpolate")
    with pytest.raises(ValueError, match="missing must be 'keep' or 'interpolate'"):
        load(CSV, missing="drop")


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "no series"),
        ("label,0,1", 1, "no series"),
        (TS, 1, "no series"),
        (b"1,2\n\xe9,3", 2, "UTF-8"),
        (CSV.encode("utf-16"), 1, "UTF-8"),
        (CSV + "\n1,2,x,4", 4, "value 2 is 'x'"),
        ("a,x,2,3\n" + CSV.replace("2,4", "b,4"), 1, "value 1 is 'x'"),
        ("1,x,x,x\n" + CSV, 1, "value 1 is 'x'"),
        ("a,x,x\na,1,2", 1, "expected numbers"),
        ("1;2;3;4\n" + CSV, 1, "found 1 column"),
        (CSV + "1,2,1e999,4", 3, "finite"),
        (CSV + "1,2,1_0,4", 3, "'1_0'"),
        (CSV + "1,2,3", 3, "found 3 column.*line 1 has 4"),
        (CSV + "1,2,3,4,5", 3, "found 5 column"),
        (CSV + ",2,3,4", 3, "label is missing"),
        (CSV + "1,?,?,?", 3, "no values"),
        (CSV + '"1,2,3,4', 3, "quoted"),
        (CSV + "#1,2,3,4", 3, "comment or a series"),
        (CSV * 2 + "Total,9,-4,72", 5, "footer"),
        ("a,1,2\nb,3,4\nTotal,4,6", 3, "footer"),
        ("0.5,-2,30,1\n4.5,0.005,6,2", 1, "samples, not labels"),
        ("0,1,2,3\n" + CSV, 1, "header or a series"),
        ("kind,400,410,420\n" + CSV, 1, "header or a series"),
        ("kind,0.1,0.2,0.3,0.4\nup,5,1,7,2", 1, "header or a series"),
        ("a,label,class,c\n" + CSV, 1, "column is unclear"),
        (",a,b,c\n" + CSV, 1, "column is unclear"),
        ("t0,t1,t2,t3\n" + CSV, 1, "column is unclear"),
        ("name,t0,t1,t2\n" + CSV, 1, "labels='name'"),
        ("id,t0,t1,t2\n" + CSV * 2, 1, "labels='id'"),
        ("label,a,b\n" + CSV, 1, "names 3 columns"),
        ("1\t1,234\t5\n2\t6\t7", 1, "decimals or thousands"),
        ("1;1.234;5\n2;6;7", 1, "decimals or thousands"),
        ("1;0,5\n1;0,5\n2;1.234,5", 3, "one decimal mark"),
        (TS + "1,2:3", 6, "not among the classes"),
        (TS + "1,2:1\n1,2", 7, "label is missing"),
        (TS + "1,2:1\n1:2", 7, "expected 2 values"),
        (TS + "1:2:1", 6, "expected 1 channel"),
        (TS.replace("@data", "1,2:1"), 5, "expected a keyword"),
        (TS.replace("@data\n", ""), 4, "without an @data"),
        (TS.strip() + " 1,2:1\n3,4:2", 5, "line after @data"),
        ("@problemName x\n@data\n1:2", 1, "needs @classLabel"),
        ("@univariate yes\n" + BARE, 1, "true or false"),
        ("@dimensions two\n" + BARE, 1, "whole number"),
        ("@targetLabel true\n@data\n1,2:?", 3, "target"),
        (STAMPED + "(0,1),2", 4, "pairs"),
        (STAMPED + "(0,1),(0,2)", 4, "same time stamp"),
        (STAMPED + "(01/02/2024,1)", 4, "ISO 8601"),
        (STAMPED + "(0,1),(1,1),(99999999999,1)", 4, "resample"),
        (ARFF + CLASS + "1,2,3,1,1", 7, "expected 4 attribute"),
        (ARFF + CLASS + "1,2,3,?", 7, "label is missing"),
        (ARFF + CLASS + "{0 1, 3 2}", 7, "sparse"),
        (ARFF + "@attribute d date\n" + CLASS, 5, "not numeric"),
        (ARFF + "@attribute s string\n" + CLASS, 5, "not part of a series"),
        (BAG.replace("@end b\n", "") + CLASS, 2, "no @end"),
        (BAG + CLASS + "'1,2\\n3',1", 8, "expected 2 values"),
        (BAG + CLASS + "'1,2\\n3,4',1\n'1,2',1", 9, "expected 2 channel"),
    ],
)
def test_errors_name_the_file_line_and_cause(load, content, line, cause):
    with pytest.raises(ValueError, match=rf"sample\.txt, line {line}: .*{cause}"):
        load(content)


def test_memory_is_a_small_multiple_of_the_file(load):
    content = (b"1" + b",-0.1234567" * 200 + b"\n") * 500
    tracemalloc.start()
    try:
        load(content)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * len(content)
