"""A thread that flushes subnormal numbers to zero gets the usual bits, and keeps its mode."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from scipy import sparse

import fastknn as fk
from fastknn.runtime import subnormals

ROWS = (np.random.default_rng(0).random((3000, 16)) * 1e-39).astype(np.float32)
MATRIX = sparse.csr_array(ROWS[:50])
CALLS = {
    "scan": lambda: fk.search(ROWS, ROWS[:1500], 3, n_jobs=2),
    "one query": lambda: fk.BruteForce(ROWS).query(ROWS[:1], 3),
    "tree": lambda: fk.KDTree(ROWS[:, :2]).query(None, 3),
    "sparse": lambda: fk.SparseIndex(MATRIX).query(),
    "table": lambda: fk.pairwise_distances(ROWS[:9]),
    "smallest": lambda: fk.smallest_k(ROWS[0], 3),
    "dtw": lambda: fk.dtw(ROWS[0], ROWS[1]),
    "series": lambda: fk.DTWIndex(ROWS[:50], normalize=True).query(),
    "estimator": lambda: fk.KNeighborsRegressor(weights="distance").fit(ROWS, ROWS[:, 0]).predict(None),
    "stages": lambda: list(fk.KNeighborsRegressor().fit(ROWS, ROWS[:, 0]).staged_predict(ROWS[:9])),
    "dask": lambda: fk.distributed.search(ROWS[:9], [ROWS[0], np.zeros(16)], 3)[0].compute(),
    "frame": lambda: fk.series_from_frame(pd.DataFrame(ROWS[:9]))[0],
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_flushing_changes_no_bit(call):
    expected = call()
    subnormals.set_flushing(subnormals.FLUSHING)
    try:
        found, flushed = call(), not (ROWS[0] * 1).any()
    finally:
        subnormals.set_flushing(0)
    assert flushed
    assert_equal(found, expected)
