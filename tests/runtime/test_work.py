import numpy as np
import pytest

import fastknn as fk
from fastknn.runtime import work

RNG = np.random.default_rng(0)
ROWS, WALKS = RNG.random((20_000, 16)), RNG.normal(size=(520, 64)).cumsum(axis=1)


def count(call):
    with work.counted() as counts:
        call()
    return dict(counts)


def scan():
    return fk.BruteForce(ROWS, n_jobs=1).query(ROWS[:200], 5)


def walk():
    return fk.KDTree(ROWS[:, :2], n_jobs=1).query(ROWS[:200, 2:4], 5)


def warp():
    return fk.DTWIndex(WALKS[20:], band=6, n_jobs=1).query(WALKS[:20])


@pytest.mark.parametrize(
    ("search", "kind", "least", "unpruned"),
    [
        (scan, "exact distances", 200 * 5, 200 * 20_000),
        (walk, "tree nodes", 200, 200 * 20_000 / 32),
        (warp, "exact distances", 20, 20 * 500),
        (warp, "DTW bounds", 20, 20 * 500),
        (warp, "DTW cells", 20 * 64, 20 * 500 * 64 * 13),
    ],
)
def test_counts_repeat_and_show_pruning(search, kind, least, unpruned):
    counts = count(search)
    assert counts == count(search)
    assert least <= counts[kind] < unpruned / 5


@pytest.mark.parametrize(("n", "m", "band"), [(9, 9, 0), (9, 9, 2), (5, 12, 1), (12, 5, 3), (6, 7, 20)])
def test_one_pair_counts_the_cells_of_its_band(n, m, band):
    inside = sum(min(m - n, 0) - band <= j - i <= max(m - n, 0) + band for i in range(n) for j in range(m))
    assert count(lambda: fk.dtw_path(list(WALKS[0, :n]), WALKS[1, :m], band=band)) == {"DTW cells": inside}


def test_a_table_counts_every_pair_and_cell_on_any_number_of_threads():
    counts = count(lambda: fk.dtw_matrix(WALKS[:64], WALKS[64:128], n_jobs=2))
    assert counts == {"exact distances": 64 * 64, "DTW cells": 64 * 64 * 64 * 64}


def test_blocks_nest_and_stop_counting_when_they_end():
    with work.counted() as outer:
        inner = count(walk)
        walk()
    walk()
    assert outer["tree nodes"] == 2 * inner["tree nodes"]
