"""The public archives' files, against independent readers and against each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import arff

from fastknn.datasets import load_series


@pytest.mark.parametrize(
    ("pattern", "delimiter"),
    [("ucr/*/*_TRAIN.tsv", "\t"), ("formats/ucr2018*", "\t"), ("formats/ucr2015*", ","), ("*/white*", None)],
)
def test_tables_match_numpy(data_folder, pattern, delimiter):
    paths = list(data_folder.glob(pattern))
    assert paths
    for path in paths:
        X, y = load_series(path)
        assert y.dtype == np.int64
        assert_array_equal(np.column_stack([y, X]), np.loadtxt(path, delimiter=delimiter))


def test_arff_matches_scipy(data_folder):
    path = data_folder / "formats/arff_relational_BasicMotions_TRAIN.arff"
    X, y = load_series(path)
    rows, _ = arff.loadarff(path)
    assert_array_equal(X, [bag.tolist() for bag, _ in rows])
    assert y.tolist() == [label.decode() for _, label in rows]


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("ts_univariate_GunPoint_TRAIN.ts", "ucr/GunPoint/GunPoint_TRAIN.tsv"),
        ("arff_univariate_GunPoint_TRAIN.arff", "ucr/GunPoint/GunPoint_TRAIN.tsv"),
        ("arff_relational_BasicMotions_TRAIN.arff", "uea/BasicMotions/BasicMotions_TRAIN.ts"),
        ("ts_missing_CONVERTED_DodgerLoopGame_TRAIN.ts", "formats/ucr2018_missing_DodgerLoopGame_TRAIN.tsv"),
    ],
)
def test_formats_agree(data_folder, name, other):
    X, y = load_series(data_folder / "formats" / name)
    expected, labels = load_series(data_folder / other)
    assert_allclose(X, expected, atol=1e-6)
    assert_array_equal(y, labels)


@pytest.mark.parametrize(
    ("name", "count", "first_shape", "form", "kind"),
    [
        ("formats/ts_regression_Covid3Month_TRAIN.ts", 140, (84,), np.ndarray, "f"),
        ("formats/ts_timestamps_UnitTestTimeStamps_TRAIN.ts", 4, (4,), np.ndarray, "i"),
        ("formats/ts_unequal_PickupGestureWiimoteZ_TRAIN.ts", 50, (324,), list, "i"),
        ("uea/Epilepsy/Epilepsy_TRAIN.ts", 137, (3, 206), np.ndarray, "U"),
        ("uea/JapaneseVowels/JapaneseVowels_TRAIN.ts", 270, (12, 20), list, "i"),
    ],
)
def test_shapes(data_folder, name, count, first_shape, form, kind):
    X, y = load_series(data_folder / name)
    assert (len(X), len(y), X[0].shape, type(X), y.dtype.kind) == (count, count, first_shape, form, kind)
