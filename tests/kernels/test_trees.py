"""Each kind of node, space and taker once. These run on every instruction set."""

import numpy as np
import pytest

import fastknn as fk
from tests import hard
from tests.indexes.support import check_nearest, check_within, table


@pytest.mark.parametrize("rows", [1, 31, 32, 33, 64, 256, 257, 2049])
def test_boxes_of_every_fullness(rows):
    for name, width in [("gaussian", 1), ("one_ulp_apart", 3), ("zero_rows", 9), ("all_equal", 2)]:
        data, queries = hard.draw(name, rows, rows, width, 40)
        index, distances = fk.KDTree(data), table(queries, data, {})
        for k in {min(k, rows) for k in (1, 16, 17, 31, 300)}:
            check_nearest(index, queries, distances, k)
        for radii in (distances[:, 0], np.inf):
            check_within(index, queries, distances, radii)


def test_balls_of_directions():
    data, queries = hard.draw("zero_rows", 0, 700, 5, 40)
    for k in (1, 7):
        check_nearest(fk.BallTree(data, "cosine"), queries, table(queries, data, {"metric": "cosine"}), k)
