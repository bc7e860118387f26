"""The choice between a tree and a scan, where one of them is plainly faster."""

from unittest import mock

import numpy as np
import pytest

import fastknn as fk
from fastknn.indexes.trees import tree
from tests.indexes.support import on_the_host


def draw(rows, width, dimension=None):
    rng = np.random.default_rng(0)
    flat = rng.uniform(-1, 1, (rows, dimension or width))
    return flat @ rng.normal(size=(dimension, width)) if dimension else flat


@pytest.mark.parametrize(
    ("shape", "options", "chosen"),
    [
        ((50_000, 3), {}, fk.KDTree),
        ((50_000, 50, 3), {}, fk.KDTree),
        ((50_000, 3), {"metric": "cosine"}, fk.BallTree),
        ((50_000, 2), {"metric": "haversine"}, fk.BallTree),
        ((100, 3), {}, fk.BruteForce),
        ((50_000, 3), {"queries": 2}, fk.BruteForce),
        ((50_000, 3), {"k": 20_000}, fk.BruteForce),
        ((20_000, 14), {"k": 10}, fk.BruteForce),
        ((50_000, 3), {"metric": "minkowski", "p": 0.5}, fk.BruteForce),
    ],
)
def test_the_choice(shape, options, chosen):
    on_the_host()
    assert type(fk.build_index(draw(*shape), **options)) is chosen


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", [(1000, 32), (20_000, 32), (200_000, 32), (5000, 300)])
def test_no_tree_is_tried_on_wide_rows_so_none_is_compiled(shape, metric):
    with mock.patch.object(tree, "build") as build:
        for k, queries in [(1, None), (10, 1000)]:
            assert type(fk.build_index(draw(*shape), metric, k=k, queries=queries)) is fk.BruteForce
    build.assert_not_called()


@pytest.mark.parametrize("width", [3, 30])
def test_an_error_names_the_row_of_the_data_and_not_of_a_sample(width):
    data = draw(50_000, width)
    data[1234:, 1] = np.nan
    with pytest.raises(ValueError, match="data contains NaN in row 1234, column 1"):
        fk.build_index(data)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_batch_is_scanned_where_few_rows_are_distinct(metric):
    data = draw(4, 2)[np.random.default_rng(0).integers(4, size=200_000)]
    assert type(fk.build_index(data, metric, queries=500)) is fk.BruteForce
