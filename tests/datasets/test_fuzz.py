"""Random collections survive a trip through each format, and random damage never escapes unexplained."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

LAYOUTS = ["ts", "stamped", "arff", ",", "\t", ";", " "]
DAMAGE = [*"\n\t ,;:'\"()@#%{}?.-e_\\0\x00é", "", "1e999", "nan", "@data", "label", "\\n"]


@st.composite
def files(draw):
    """A file's text, and the series and labels in it."""
    layout = draw(st.sampled_from(LAYOUTS))
    values = st.floats(allow_infinity=False, allow_nan=False) | st.sampled_from([np.nan, 0, 1, 2])
    X = draw(arrays(float, array_shapes(min_dims=3, max_dims=3, max_side=4), elements=values))
    X[:, :, 0] = np.nan_to_num(X[:, :, 0])
    X = X[:, :1] if len(layout) == 1 else X
    classes = draw(st.sampled_from([(-1, 0, 12), ("Up", "up", "é2")]))
    y = [draw(st.sampled_from(classes)) for _ in X]
    cells = [[[repr(value).replace("nan", "?") for value in row] for row in one] for one in X.tolist()]
    text = "\n".join(write(layout, cells, y, ",".join(map(str, classes))))
    return text, X[:, 0] if X.shape[1] == 1 else X, y


def write(layout, cells, y, classes):
    times = range(len(cells[0][0]))
    if layout == "arff":
        yield from ["@relation r", "@attribute b relational", *(f"@attribute t{t} numeric" for t in times)]
        yield from ["@end b", f"@attribute c {{{classes}}}", "@data"]
    elif layout in ("ts", "stamped"):
        yield from [f"@timeStamps {layout == 'stamped'}", f"@classLabel true {classes}", "@data"]
    else:
        yield layout.join(["label", *(f"t{t}" for t in times)])
    for rows, label in zip(cells, y, strict=True):
        if layout == "stamped":
            rows = [[f"({t},{row[t]})" for t in times] for row in rows]
        if layout == "arff":
            yield "'" + "\\n".join(map(",".join, rows)) + f"',{label}"
        elif layout in ("ts", "stamped"):
            yield ":".join([*map(",".join, rows), str(label)])
        else:
            yield layout.join([str(label), *rows[0]]).replace(".", "," if layout == ";" else ".")


@given(files())
def test_round_trip(load, file):
    text, series, labels = file
    X, y = load(text)
    assert_array_equal(X, series, strict=True)
    assert y.tolist() == labels


@given(files(), st.data(), st.sampled_from(["keep", "interpolate"]))
def test_damage_loads_or_is_explained(load, file, data, missing):
    text = file[0]
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(st.sampled_from(DAMAGE)) + text[at + data.draw(st.integers(0, 5)) :]
    try:
        X, y = load(text, missing=missing)
    except ValueError as error:
        place = re.search(r"sample\.txt, line (\d+): .", str(error))
        assert place and 1 <= int(place[1]) <= text.count("\n") + 1
    else:
        assert y is None or len(y) == len(X)
        assert all(np.isfinite(series).any() for series in X)


@given(arrays(float, (5, 4), elements=st.floats(-9, 9)), st.sampled_from(",;\t "), st.data())
def test_a_damaged_row_is_never_dropped(load, X, delimiter, data):
    rows = [[label, *(f"{value:.2f}" for value in row)] for label, row in zip("abcde", X, strict=True)]
    row = rows[data.draw(st.integers(0, 4))]
    row[data.draw(st.integers(0, 4))] = data.draw(st.sampled_from(["x", "", "?", "--", "1.2.3", "#x", "x y"]))
    try:
        found, _ = load("\n".join(map(delimiter.join, rows)))
    except ValueError as error:
        assert re.search(r"sample\.txt, line \d", str(error))
    else:
        assert len(found) == len(X)
