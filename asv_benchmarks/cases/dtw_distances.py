"""DTW on random walks: single pairs, tables, large indexes and subsequences."""

import math
from functools import partial

import numpy as np

import fastknn as fk

from ..data import scaled
from ..registry import Case, Peer
from ..series_data import walks


def _pairs(series, others, band):
    return np.array([fk.dtw(series, other, band=band) for other in others])


def _dtaidistance_pairs(series, others, band):
    from dtaidistance.dtw import distance_fast

    return [distance_fast(series, other, window=band and band + 1, use_pruning=False) for other in others]


def _aeon_pairs(series, others, band):
    from aeon.distances import dtw_distance

    window = band and (band + 0.5) / len(series)
    return [math.sqrt(dtw_distance(series, other, window)) for other in others]


def _tslearn_pairs(series, others, band):
    from tslearn.metrics import dtw

    return [dtw(series, other, sakoe_chiba_radius=band) for other in others]


def _pair_case(length, count, band):
    peers = {"dtaidistance": _dtaidistance_pairs, "aeon": _aeon_pairs, "tslearn": _tslearn_pairs}
    return Case(
        "DTW, pairs",
        f"{count:,} of length {length:,}, " + (f"band {band}" if band else "no band"),
        lambda: (walks(1, length, 1)[0], list(walks(count, length))),
        partial(_pairs, band=band),
        {name: Peer(partial(run, band=band)) for name, run in peers.items()},
        target=3 if length >= 1000 else 1,
    )


def _table(_, series, band):
    return fk.dtw_matrix(series, band=band)


def _dtaidistance_table(_, series, band):
    from dtaidistance.dtw import distance_matrix_fast

    return distance_matrix_fast(series, window=band and band + 1, use_pruning=False)


def _table_case(count, length, band):
    return Case(
        "DTW, table",
        f"{count} of length {length}, " + (f"band {band}" if band else "no band"),
        lambda: (None, walks(count, length)),
        partial(_table, band=band),
        {"dtaidistance": Peer(partial(_dtaidistance_table, band=band))},
        target=30,
    )


def _recording():
    return walks(1, 100 * scaled(100_000))[0], walks(1, 256, 1)


def _match(recording, patterns, band):
    return fk.search_subsequences(recording, patterns[0], band=band)[1]


def _wildboar_match(recording, patterns, band):
    from wildboar.distance import pairwise_subsequence_distance

    options = {"metric": "scaled_dtw", "metric_params": {"r": (band + 0.5) / 256}, "return_index": True}
    return np.ravel(pairwise_subsequence_distance(patterns[0], recording, **options)[1])


def _subsequence_case(band):
    peers = {"wildboar": Peer(partial(_wildboar_match, band=band))}
    return Case("DTW, subsequence", f"band {band}", _recording, partial(_match, band=band), peers, target=10)


def _search(rows, queries):
    return fk.DTWIndex(rows, window=0.1).query(queries)


def _built(n_jobs):
    return fk.DTWIndex(walks(scaled(50_000), 128), window=0.1, n_jobs=n_jobs), walks(20, 128, 1)


def _one_at_a_time(index, queries):
    return [index.query([query]) for query in queries]


_LARGE = {
    "50,000 of length 128, 200 queries": lambda: (walks(scaled(50_000), 128), walks(200, 128, 1)),
    "200 of length 10,000, 10 queries": lambda: (walks(200, scaled(10_000)), walks(10, scaled(10_000), 1)),
}

CASES = [
    _pair_case(20, 1000, None),
    _pair_case(1000, 20, None),
    _pair_case(1000, 20, 100),
    _pair_case(5000, 2, None),
    _table_case(200, 128, None),
    _table_case(200, 128, 13),
    _table_case(100, 512, 52),
    _subsequence_case(13),
    _subsequence_case(26),
    *(Case("DTW, large", label, inputs, _search, {}) for label, inputs in _LARGE.items()),
    Case("DTW, large", "20 single queries of 50,000, one thread", partial(_built, 1), _one_at_a_time, {}),
    Case("DTW, large", "20 single queries of 50,000", partial(_built, None), _one_at_a_time, {}),
]
