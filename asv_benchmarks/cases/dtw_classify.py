"""1-NN classification by DTW, fit plus predict, and learning the window."""

import math
from functools import partial

import numpy as np

import fastknn as fk

from .. import series_data
from ..registry import Case, Peer


def _classify(stored, queries, window=None):
    return fk.DTWClassifier(window=window).fit(*stored).predict(queries)


def _fraction(stored, window, extra):
    """The fraction that a peer rounds down to fastknn's radius, plus `extra`."""
    length = stored[0].shape[-1]
    return min(1.0, (math.ceil(window * length - 1e-9) + extra + 0.5) / length)


def _wildboar(stored, queries, window, n_jobs):
    from wildboar.distance import KNeighborsClassifier

    options = {"r": _fraction(stored, window, 1)}
    model = KNeighborsClassifier(1, metric="dtw", metric_params=options, n_jobs=n_jobs)
    return model.fit(*stored).predict(queries)


def _aeon(stored, queries, window=1):
    """On one thread: more gain it nothing, and on busy cores they slow it many times over."""
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier

    options = {} if window == 1 else {"window": _fraction(stored, window, 0)}
    return KNeighborsTimeSeriesClassifier(distance_params=options).fit(*stored).predict(queries)


def _tslearn(stored, queries):
    from tslearn.neighbors import KNeighborsTimeSeriesClassifier

    return KNeighborsTimeSeriesClassifier(1, n_jobs=-1).fit(*stored).predict(queries)


def _on_series(convert):
    """Applies `convert` to the queries, or to the series of (series, labels)."""
    return lambda given: (convert(given[0]), given[1]) if isinstance(given, tuple) else convert(given)


@_on_series
def _for_aeon(series):
    if isinstance(series, np.ndarray) and not np.isnan(series).any():
        return series
    return [one[:, ~np.isnan(one[0])] for one in map(np.atleast_2d, series)]


@_on_series
def _for_tslearn(series):
    from tslearn.utils import to_time_series_dataset

    return to_time_series_dataset([one.T for one in series])


def _same_labels(stored, queries, ours, theirs):
    return (ours[: len(theirs)] == theirs).mean()


def _ucr_case(group, name, window):
    share = 0.05 if name in series_data.LARGE_UCR else 0.25
    peers = {
        "wildboar": Peer(partial(_wildboar, window=window, n_jobs=-1), share=4 * share),
        "wildboar on one thread": Peer(partial(_wildboar, window=window, n_jobs=1), share=2 * share),
        "aeon": Peer(partial(_aeon, window=window), share=share),
    }
    return Case(
        group,
        name,
        partial(series_data.ucr, name),
        partial(_classify, window=window),
        peers,
        50,
        _same_labels,
    )


def _archive_case(group, name):
    peers = {"aeon": Peer(_aeon, _for_aeon, 0.25), "tslearn": Peer(_tslearn, _for_tslearn, 0.5)}
    return Case(group, name[4:], partial(series_data.labelled, name), _classify, peers, 30, _same_labels)


def _learn(stored, _):
    return fk.DTWClassifier(window="learn").fit(*stored).window_scores_[100:]


def _leave_one_out(stored, _):
    series, labels = stored
    return [np.mean(labels[fk.DTWIndex(series).query()[1][:, 0]] == labels)]


def _learning_case(name):
    """The peer is fastknn's own leave-one-out search at the full window."""
    peers = {"fastknn's one search": Peer(_leave_one_out)}
    return Case("DTW, learning the window", name, partial(series_data.ucr, name), _learn, peers, 0.25)


_UNEQUAL = "ucr/PickupGestureWiimoteZ", "ucr/ShakeGestureWiimoteZ", "uea/JapaneseVowels"
_CHANNELS = "uea/BasicMotions", "uea/ERing", "uea/Epilepsy", "uea/Libras", "uea/RacketSports"

CASES = [
    *(_ucr_case("DTW, learned window", name, percent / 100) for name, percent in series_data.UCR.items()),
    *(_ucr_case("DTW, full window", name, 1.0) for name in series_data.UCR),
    *(_archive_case("DTW, unequal lengths", name) for name in _UNEQUAL),
    *(_archive_case("DTW, channels", name) for name in _CHANNELS),
    *map(_learning_case, series_data.UCR),
]
