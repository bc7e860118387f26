import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastknn.searching.results import Nearest
from tests import hard, naive
from tests.indexes.support import assert_same


@given(seed=hard.seeds, values=st.sampled_from([1, 3, 1000]), k=st.integers(1, 80))
def test_tied_candidates_may_arrive_in_any_order_and_any_batches(seed, values, k):
    rng = np.random.default_rng(seed)
    distances, best = rng.integers(values, size=(4, 700)).astype(float), Nearest(4, k)
    order = rng.permuted(np.tile(np.arange(700), (4, 1)), axis=1)
    for batch in np.split(order, np.sort(rng.integers(700, size=3)), axis=1):
        best.admit(np.take_along_axis(distances, batch, 1), batch.copy(), np.full(4, batch.shape[1]))
    assert_same((best.distances, best.indices), naive.nearest(distances, k))
