"""The translations in docs/other-libraries.md, against each library that is installed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastknn as fk

WALKS = np.random.default_rng(0).normal(size=(40, 3, 50)).cumsum(axis=2)
X, y = WALKS[:, 0].copy(), np.arange(40) % 3
a, b, n = X[0], X[1], 50
RADII = [0, 1, 2, 7]


def test_aeon():
    aeon = pytest.importorskip("aeon.distances")
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier

    assert_allclose(aeon.dtw_distance(WALKS[0], WALKS[1]), fk.dtw(WALKS[0], WALKS[1], squared=True))
    assert_allclose(aeon.dtw_distance(a, b[:30]), fk.dtw(a, b[:30], squared=True))
    for window in 0.0, 0.03, 0.05, 0.15:
        ours = fk.dtw_matrix(X, band=int(window * n), squared=True)
        assert_allclose(aeon.dtw_pairwise_distance(X, window=window), ours)
    assert aeon.dtw_alignment_path(a, b)[0] == fk.dtw_path(a, b)[0]
    theirs = KNeighborsTimeSeriesClassifier("dtw", {"window": 0.1}, 3, "distance").fit(X[:20], y[:20])
    ours = fk.DTWClassifier(3, band=5, weights=lambda d: 1 / (d**2 + 2**-52)).fit(X[:20], y[:20])
    assert_allclose(theirs.predict_proba(X), ours.predict_proba(X))


def test_tslearn():
    tslearn = pytest.importorskip("tslearn.metrics")
    from tslearn.neighbors import KNeighborsTimeSeriesClassifier
    from tslearn.preprocessing import TimeSeriesScalerMeanVariance
    from tslearn.utils import to_time_series_dataset

    padded = to_time_series_dataset([one.T[: 30 + i] for i, one in enumerate(WALKS[:8])])
    for r in RADII:
        ours = fk.dtw_matrix(padded.transpose(0, 2, 1), band=r)
        theirs = tslearn.cdist_dtw(padded, global_constraint="sakoe_chiba", sakoe_chiba_radius=r)
        assert_allclose(theirs, ours)
    assert tslearn.dtw_path(a, b)[0] == fk.dtw_path(a, b)[0]
    scaled = TimeSeriesScalerMeanVariance().fit_transform(X)
    assert_allclose(tslearn.cdist_dtw(scaled), fk.dtw_matrix(X, normalize=True))
    theirs = KNeighborsTimeSeriesClassifier().fit(X[:20], y[:20])
    assert_array_equal(theirs.predict(X), fk.DTWClassifier(5).fit(X[:20], y[:20]).predict(X))


def test_dtaidistance():
    dtw = pytest.importorskip("dtaidistance.dtw")
    from dtaidistance import dtw_ndim

    for r in RADII:
        assert_allclose(
            dtw.distance_matrix_fast(X, window=r + 1, use_pruning=False), fk.dtw_matrix(X, band=r)
        )
        assert_allclose(dtw.distance(a, b[:30], window=r + 1), fk.dtw(a, b[:30], band=r))
    assert_allclose(dtw_ndim.distance(WALKS[0].T, WALKS[1].T), fk.dtw(WALKS[0], WALKS[1]))
    assert dtw.warping_path(a, b) == fk.dtw_path(a, b)[0]


def test_wildboar():
    wildboar = pytest.importorskip("wildboar.distance")
    for r in RADII:
        theirs = wildboar.pairwise_distance(X, metric="dtw", metric_params={"r": (r + 1.5) / n})
        assert_allclose(theirs, fk.dtw_matrix(X, band=r))
