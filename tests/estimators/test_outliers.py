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
