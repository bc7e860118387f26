"""Selection, through `smallest_k`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fastknn as fk
from tests import hard, naive
from tests.indexes.support import assert_same


def check(values, k, **options):
    expected = naive.nearest(values.reshape(-1, values.shape[-1]), k)
    assert_same(
        fk.smallest_k(values, k, **options), [part.reshape(*values.shape[:-1], k) for part in expected]
    )


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i4", "i8", "u8", ">u8", "f2", "f4", "f8", ">f8"])
@given(data=st.data())
def test_any_values_type_and_shape(dtype, data):
    elements = arrays.from_dtype(np.dtype(dtype), allow_nan=False, allow_infinity=False)
    values = data.draw(
        arrays.arrays(dtype, arrays.array_shapes(max_side=40, max_dims=2), elements=elements)
    ).T
    check(values, data.draw(st.integers(1, values.shape[-1])))


@pytest.mark.parametrize("name", ["gaussian", "ties", "all_equal", "farthest_first", "row_scales"])
def test_every_k(name):
    values = hard.draw(name, 0, 301, 2, 1)[0].T
    for k in range(1, 302):
        check(values, k)


@pytest.mark.parametrize("name", ["gaussian", "ties", "farthest_first"])
@pytest.mark.parametrize("k", [1, 100, 20_000, 140_001])
def test_rows_longer_than_a_block(name, k):
    check(hard.draw(name, 0, 140_001, 2, 1)[0].T.reshape(2, 1, -1), k, n_jobs=2)


def test_extreme_keys():
    for dtype in (np.int64, np.uint64):
        limits = np.iinfo(dtype)
        for k in (1, 50, 101, 200):
            check(np.array([limits.max, limits.min] * 100, dtype), k)
    assert fk.smallest_k([0.0, -0.0, 0.0], 3)[1].tolist() == [0, 1, 2]


def test_no_rows_and_progress(capsys):
    assert fk.smallest_k(np.empty((0, 4)), 2)[1].shape == (0, 2)
    fk.smallest_k([1, 2], progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("values", "k", "message"),
    [
        ([1, 2], 3, "k is 3, but there are only 2"),
        ([1, 2], 0, "at least 1"),
        (5, 1, "at least one axis"),
        ([[1, 2], [3, np.nan]], 1, "NaN in row 1, column 1"),
    ],
)
def test_bad_input(values, k, message):
    with pytest.raises(ValueError, match=message):
        fk.smallest_k(values, k)
