import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from tests.estimators.support import column


@pytest.mark.parametrize(
    "y",
    [[True, False], [-7, 2**62], [1.0, 3.0], ["b", "a"], pd.Series(["b", "a"]), pd.Categorical(["b", "a"])],
)
def test_labels_come_back_as_given(y):
    assert fk.KNeighborsClassifier(1).fit(column(0, 1), y).predict(column(0, 1)).tolist() == list(y)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([2**60, 2**60 + 1], dtype="Int64"),
        pd.Series([True, False], dtype="boolean"),
        np.array([4, 3], object),
        [b"b", b"a"],
    ],
)
def test_labels_keep_their_type(y):
    model = fk.KNeighborsClassifier(1).fit(column(0, 1), y)
    assert repr(model.predict(column(0, 1)).tolist()) == repr(np.asarray(y, object).tolist())


@pytest.mark.parametrize(
    "y",
    [
        ["a", np.nan],
        ["a", None],
        [["a", "b"], ["c", None]],
        pd.Series(["a", None], dtype="string"),
        np.array(["2020", "NaT"], "datetime64[D]"),
    ],
)
def test_a_missing_label_is_an_error(y):
    with pytest.raises(ValueError, match="missing value in row 1"):
        fk.KNeighborsClassifier(1).fit(column(0, 1), y)


@pytest.mark.parametrize(
    "batches",
    [
        [np.array([2**62, 2**62 + 1]), np.array([2**63, 2**63 + 1], np.uint64)],
        [np.array([-1, 5]), np.array([2**63, 2**63 + 1], np.uint64)],
        [np.array([3, 4], np.uint64), np.array([-1, 4])],
        [np.array([1.0, 2.0]), np.array([2**60, 2**60 + 1])],
        [[-1, 2**63 + 1], [2**63, 2**70]],
    ],
)
def test_integer_labels_of_any_size_and_type_stay_exact(batches):
    model = fk.KNeighborsClassifier(1).partial_fit(column(0, 1), batches[0])
    predicted = model.partial_fit(column(2, 3), batches[1]).predict(column(0, 1, 2, 3)).tolist()
    assert repr(predicted) == repr([int(label) for batch in batches for label in batch])


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float16, ">i4", object])
def test_classes_are_the_sorted_labels(dtype):
    y = np.tile([127, 0, 3, 126, 0 if dtype is np.uint64 else -128], 60).astype(dtype)
    model = fk.KNeighborsClassifier(1).fit(np.arange(300)[:, None], y)
    assert_array_equal(model.classes_, np.unique(y))
    assert_array_equal(model.predict(np.arange(300)[:, None]), y)
