import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn as fk

rng = np.random.default_rng(0)
DATA, QUERIES = np.split(rng.integers(0, 5, (2400, 3)), [2300])


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("mask", [None, rng.random(len(DATA)) < 0.5])
@pytest.mark.parametrize("form", ["table", "graph"])
def test_answers_equal_those_from_the_rows(form, mask, queries):
    def distances(rows):
        if form == "table":
            return fk.pairwise_distances(rows, DATA)
        return fk.RadiusNeighborsTransformer(radius=1.5).fit(DATA).transform(rows)

    index, plain = fk.build_index(distances(DATA), "precomputed"), fk.BruteForce(DATA)
    asked = None if queries is None else distances(queries)
    assert_array_equal(index.query(asked, 30, mask=mask), plain.query(queries, 30, mask=mask))
    found, expected = index.query_radius(asked, 1, mask=mask), plain.query_radius(queries, 1, mask=mask)
    assert [row.tolist() for row in found] == [row.tolist() for row in expected]


def test_both_zeros_are_one_distance():
    assert fk.search(np.zeros((2, 2)), [[0.0, -0.0]], metric="precomputed")[1] == 0


def test_a_graph_may_leave_a_row_without_neighbours():
    index = fk.PrecomputedIndex(sparse.csr_array((2, 2)))
    assert index.query_radius(None, 1, count_only=True).tolist() == [0, 0]
    with pytest.raises(ValueError, match="have only 0"):
        index.query(sparse.csr_array([[0, 1], [0, 0]]))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("table", "message"), [([[0, 1, 2]], "square"), ([[0, 1], [-1, 0]], "data has one in row 1, column 0")]
)
def test_bad_tables(form, table, message):
    with pytest.raises(ValueError, match=message):
        fk.PrecomputedIndex(form(table))
