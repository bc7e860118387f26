import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from tests import hard, naive


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(("m", "n"), [(1, 300_001), (5, 40_000), (701, 503), (70_000, 2)])
def test_every_cell_is_filled_however_the_work_is_split(m, n, n_jobs):
    b, a = hard.draw("gaussian", 0, n, 3, m)
    assert_array_equal(fk.pairwise_distances(a, b, n_jobs=n_jobs), naive.ordered_table(a, b, "euclidean"))


def test_no_rows_in_a():
    assert fk.pairwise_distances([], [[1, 2]]).shape == (0, 1)


def test_progress(capsys):
    fk.pairwise_distances([[1]], progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([[1, 2]], [[1]], "a has 2 columns, but b has 1"),
        ([[np.nan]], None, "a contains NaN in row 0"),
        ([[1]], [[1], [np.inf]], "b contains infinity in row 1"),
        ([[0], [1e308]], [[0], [0], [-1e308]], "row 1 of a to row 2 of b is too large"),
        (np.zeros((2 * 10**6, 1), bool), None, "needs no table"),
    ],
)
def test_bad_input(a, b, message):
    with pytest.raises(ValueError, match=message):
        fk.pairwise_distances(a, b)
