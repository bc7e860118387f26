import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import neighbors

import fastknn as fk
from tests.estimators.support import QUERIES, X


def test_outlier_factors():
    ours, theirs = (
        home.LocalOutlierFactor(novelty=True, contamination=0.1).fit(X) for home in (fk, neighbors)
    )
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(QUERIES), theirs.decision_function(QUERIES))


ROWS = {
    "distinct": X[:200, :2],
    "some duplicates": np.r_[X[:200, :2], np.tile(X[:2, :2], (9, 1))],
    "only duplicates": np.tile(X[:9, :2], (9, 1)),
    "all equal": np.ones((9, 2)),
}


@pytest.mark.parametrize("unit", [1e-13, 1e13, 1e-300, 1e300])
@pytest.mark.parametrize("name", ROWS)
def test_scores_do_not_depend_on_the_unit(name, unit):
    rows = ROWS[name]
    queries = np.r_[rows[:3], QUERIES[:9, :2]]
    plain, scaled = (fk.LocalOutlierFactor(5, novelty=True, p=1).fit(rows * each) for each in (1, unit))
    assert_allclose(scaled.negative_outlier_factor_, plain.negative_outlier_factor_)
    assert_allclose(scaled.score_samples(queries * unit), plain.score_samples(queries))


def test_duplicates_among_whole_numbers_score_as_in_scikit_learn():
    rows = np.array([0] * 9 + [1, 4, 10, 22])[:, None]
    ours, theirs = (home.LocalOutlierFactor(3, novelty=True).fit(rows) for home in (fk, neighbors))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)


def test_a_row_without_defined_distances_is_named():
    rows = [(1, 2, 3), (1, 2, 3.1), (1, 2, 3.2), (1, 2, 3.3), (3, 2, 1), (5, 5, 5)]
    model = fk.LocalOutlierFactor(2, metric="correlation", contamination=0.2, novelty=True)
    with pytest.raises(ValueError, match=r"row 5 of X.*constant row"):
        model.fit(rows)
    assert model.fit(rows[:5]).predict().tolist() == [1, 1, 1, 1, -1]
    with pytest.raises(ValueError, match="row 1 of X"):
        model.predict(rows[4:])
    with pytest.raises(ValueError, match="row 0 of X"):
        fk.LocalOutlierFactor(1, metric="nan_euclidean").fit([[np.nan, 1], [1, np.nan], [2, np.nan]])


def test_negative_distances_are_an_error():
    with pytest.raises(ValueError, match="negative"):
        fk.LocalOutlierFactor(2, metric=lambda a, b: -a @ b).fit(X[:9] + 9)
