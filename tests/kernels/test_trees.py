"""Each kind of node, space and result set once. These run on every instruction set."""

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


def test_runs_of_equal_queries_are_walked_once():
    data, queries = hard.draw("ties", 0, 6500, 3, 20)
    data, queries = data * 0.5, queries.repeat(15, axis=0)
    index, distances = fk.KDTree(data[:5400]).add(data[5400:]), table(queries, data, {})
    for k in (1, 5, 40):
        check_nearest(index, queries, distances, k)
    for radii in (np.sort(distances)[:, 1500], np.arange(len(queries)) // 7 % 3):
        check_within(index, queries, distances, radii)
    assert index.count_reads(queries, 40) < index.count_reads(queries[::15], 40) / 2


def test_balls_of_directions():
    data, queries = hard.draw("zero_rows", 0, 700, 5, 40)
    for k in (1, 7):
        check_nearest(fk.BallTree(data, "cosine"), queries, table(queries, data, {"metric": "cosine"}), k)
