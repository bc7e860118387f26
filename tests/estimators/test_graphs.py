import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, neighbors

import fastknn as fk
from tests.estimators.support import X


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 4), ("radius_neighbors_graph", 0.3)])
def test_graphs(name, size, include_self):
    ours, theirs = (
        getattr(home, name)(X, size, mode="distance", include_self=include_self).sorted_indices()
        for home in (fk, neighbors)
    )
    assert type(ours) is type(theirs)
    for part in ("indptr", "indices", "data"):
        assert_allclose(getattr(ours, part), getattr(theirs, part))


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="this scikit-learn has no such setting")
def test_graphs_follow_scikit_learns_sparse_setting():
    with config_context(sparse_interface="sparray"):
        assert isinstance(fk.kneighbors_graph(X, 1), sparse.csr_array)


def test_sorting_a_graph_is_stable_for_any_sign():
    graph = sparse.csr_array(np.random.default_rng(0).integers(-3, 4, (30, 200)))
    ours, theirs = (home.sort_graph_by_row_values(graph, True, False) for home in (fk, neighbors))
    assert_array_equal([ours.data, ours.indices], [theirs.data, theirs.indices])
