"""Time series, through every DTW interface. `band` is a radius in samples, or None for free warping."""

import functools
import math
from functools import partial
from typing import NamedTuple

import numpy as np

import fastknn as fk

from ..data import scaled
from ..registry import Case, Peer

CELLS = 3e7  # about as many as a peer is given to warp


def walks(rng, count, length):
    return rng.standard_normal((count, length)).cumsum(axis=1)


def noise(rng, count, length):
    return rng.standard_normal((count, length))


def spikes(rng, count, length):
    return (rng.random((count, length)) < 0.03) * rng.exponential(5, (count, length))


def flat(rng, count, length):
    """Half are constant, and the rest have one step."""
    levels = rng.integers(5, size=(2, count, 1)).astype(float)
    return np.where(np.arange(length) < rng.integers(2 * length, size=(count, 1)), *levels)


def periodic(rng, count, length):
    phases = np.arange(length) * rng.uniform(0.3, 0.4, (count, 1)) + rng.uniform(0, 7, (count, 1))
    return np.sin(phases) + 0.1 * noise(rng, count, length)


def offsets(rng, count, length):
    """Five sensors, whose levels lie far apart."""
    return walks(rng, count, length) + 1e7 * rng.integers(1, 6, (count, 1))


KINDS = noise, spikes, flat, periodic, offsets


class Shape(NamedTuple):
    length: int
    band: int | None
    kind: object = walks
    channels: int = 1
    ragged: bool = False  # lengths run from half of `length` up to it

    def __str__(self):
        band = "no band" if self.band is None else f"band {self.band}"
        channels = f", {self.channels} channels" * (self.channels > 1)
        return f"{self.kind.__name__}, length {'up to ' * self.ragged}{self.length:,}, {band}{channels}"

    @property
    def cells(self):
        return self.length * self.channels * (self.length if self.band is None else 2 * self.band + 4)

    @property
    def plain(self):
        return self.channels == 1 and not self.ragged

    def draw(self, *counts):
        rng, shape = np.random.default_rng(0), (-1, self.channels, self.length)
        parts = [
            self.kind(rng, scaled(count) * self.channels, self.length).reshape(shape) for count in counts
        ]
        parts = [part[:, 0] if self.channels == 1 else part for part in parts]
        if self.ragged:
            ends = partial(rng.integers, self.length // 2, self.length + 1)
            return [[one[..., : ends()].copy() for one in part] for part in parts]
        return parts

    def fraction(self, extra=0):
        """What a peer rounds down to the band, plus `extra`."""
        return 1.0 if self.band is None else min(1.0, (self.band + extra + 0.5) / self.length)

    def peers(self, pairs, queries, **runs):
        """Peers that take this shape, each with as many of the queries as it can do quickly."""
        share = min(1, max(CELLS / (pairs * self.cells), 8 / queries))
        able = {name: run for name, run in runs.items() if self.plain or name != "wildboar"}
        return {name: Peer(partial(run, self), share=share) for name, run in able.items()}


def _dtaidistance_options(shape):
    return {"window": None if shape.band is None else shape.band + 1}


def _dtaidistance_pair(shape, series, others):
    from dtaidistance import dtw, dtw_ndim

    options = _dtaidistance_options(shape)
    if shape.channels == 1:
        return [dtw.distance_fast(series[0], other, use_pruning=False, **options) for other in others]
    return [dtw_ndim.distance_fast(series[0].T.copy(), other.T.copy(), **options) for other in others]


def _aeon_pair(shape, series, others):
    from aeon.distances import dtw_distance

    window = None if shape.band is None else shape.fraction()
    return [math.sqrt(dtw_distance(series[0], other, window)) for other in others]


def _listed(shape, count):
    return [list(part) for part in shape.draw(1, count)]


def pair(shape):
    count = int(min(300, max(1, CELLS / 4 / shape.cells)))
    return Case(
        "dtw",
        str(shape),
        partial(_listed, shape, count),
        lambda series, others: np.array([fk.dtw(series[0], other, band=shape.band) for other in others]),
        shape.peers(count, count, dtaidistance=_dtaidistance_pair, aeon=_aeon_pair),
    )


def _aeon_path(shape, series, others):
    from aeon.distances import dtw_alignment_path

    return [math.sqrt(dtw_alignment_path(series[0], other, shape.fraction())[1]) for other in others]


def _tslearn_path(shape, series, others):
    from tslearn.metrics import dtw_path

    return [dtw_path(series[0].T, other.T, sakoe_chiba_radius=shape.band)[1] for other in others]


def path(shape):
    def ours(series, others):
        return np.array([fk.dtw_path(series[0], other, band=shape.band)[1] for other in others])

    count = int(min(100, max(1, CELLS / 10 / shape.length**2)))
    peers = shape.peers(count, count, aeon=_aeon_path, tslearn=_tslearn_path)
    return Case("dtw_path", str(shape), partial(_listed, shape, count), ours, peers)


def _dtaidistance_table(shape, series, queries, **options):
    from dtaidistance import dtw, dtw_ndim

    both = [np.ascontiguousarray(one.T) for one in (*queries, *series)]
    block = (0, len(queries)), (len(queries), len(both))
    matrix = (dtw if shape.channels == 1 else dtw_ndim).distance_matrix_fast
    table = matrix(both, block=block, compact=True, **_dtaidistance_options(shape), **options)
    return np.reshape(table, (len(queries), -1))


def _aeon_table(shape, series, queries):
    from aeon.distances import dtw_pairwise_distance

    window = None if shape.band is None else shape.fraction()
    return np.sqrt(dtw_pairwise_distance(queries, series, window))


def _wildboar_options(shape):
    return {"metric": "dtw", "metric_params": {"r": shape.fraction(1)}, "n_jobs": -1}


def _wildboar_table(shape, series, queries):
    from wildboar.distance import pairwise_distance

    return pairwise_distance(queries, series, dim=0, **_wildboar_options(shape)).reshape(len(queries), -1)


def table(shape, count, queries):
    runs = {"dtaidistance": _dtaidistance_table, "aeon": _aeon_table, "wildboar": _wildboar_table}
    return Case(
        "dtw_matrix",
        f"{queries:,} by {count:,} {shape}",
        partial(shape.draw, count, queries),
        lambda series, asked: fk.dtw_matrix(asked, series, band=shape.band),
        shape.peers(count * queries, queries, **runs),
    )


def _wildboar_nearest(shape, series, queries, k):
    from wildboar.distance import argmin_distance

    options = {**_wildboar_options(shape), "n_jobs": -1 if len(queries) > 8 else 1}
    return argmin_distance(queries, series, k=k, sorted=True, return_distance=True, **options)[1]


def _dtaidistance_nearest(shape, series, queries, k):
    return np.sort(_dtaidistance_table(shape, series, queries), axis=1)[:, :k]


def nearest(shape, count, queries, k=1):
    """Building is timed too. wildboar abandons pairs early, and beats a whole table where it can be used."""
    runs = {"wildboar": _wildboar_nearest} if shape.plain else {"dtaidistance": _dtaidistance_nearest}
    return Case(
        "DTWIndex",
        f"{count:,} {shape}, {queries:,} queries, k={k:,}",
        partial(shape.draw, count, queries),
        lambda series, asked: fk.DTWIndex(series, band=shape.band).query(asked, min(k, len(series)))[0],
        shape.peers(count * queries, queries, **{name: partial(run, k=k) for name, run in runs.items()}),
    )


class Indexed:
    """Series, with an index of them and a radius. The untimed first call makes both."""

    def __init__(self, shape, series, queries):
        self.shape, self.series, self._queries = shape, series, queries

    @functools.cached_property
    def index(self):
        return fk.DTWIndex(self.series, band=self.shape.band)

    @functools.cached_property
    def radius(self):
        return 1.0001 * float(np.median(self.index.query(self._queries[:20], 10)[0][:, -1]))


def _indexed(shape, *counts):
    series, queries = shape.draw(*counts)
    return Indexed(shape, series, queries), queries


def singly(shape, count):
    def ours(stored, queries):
        return np.concatenate([stored.index.query(query)[0] for query in queries[:, None]])

    def wildboar(shape, stored, queries):
        return np.concatenate([_wildboar_nearest(shape, stored.series, one, 1) for one in queries[:, None]])

    peers = shape.peers(count * 20, 20, wildboar=wildboar)
    return Case(
        "DTWIndex, single queries", f"{count:,} {shape}", partial(_indexed, shape, count, 20), ours, peers
    )


def within(shape, count, queries):
    def dtaidistance(shape, stored, asked):
        distances = _dtaidistance_table(shape, stored.series, asked, max_dist=stored.radius)
        return (distances <= stored.radius).sum(axis=1)

    return Case(
        "DTWIndex.query_radius",
        f"{count:,} {shape}, {queries:,} queries",
        partial(_indexed, shape, count, queries),
        lambda stored, asked: np.array([len(own) for own in stored.index.query_radius(asked, stored.radius)]),
        shape.peers(count * queries, queries, dtaidistance=dtaidistance),
    )


def classify(shape, count, queries, k=1):
    def predicted(model, series, asked):
        return model.fit(series, np.arange(len(series)) % 3).predict(asked)

    def wildboar(shape, series, asked):
        from wildboar.distance import KNeighborsClassifier

        return predicted(KNeighborsClassifier(k, **{**_wildboar_options(shape), "n_jobs": 1}), series, asked)

    return Case(
        "DTWClassifier",
        f"{count:,} {shape}, {queries:,} queries, k={k}",
        partial(shape.draw, count, queries),
        lambda series, asked: predicted(fk.DTWClassifier(k, band=shape.band), series, asked),
        shape.peers(count * queries, queries, wildboar=wildboar),
    )


def subsequences(shape, samples, k=1):
    """For several matches the peer measures every window, and is spared choosing among them."""

    def draw():
        rng = np.random.default_rng(0)
        return shape.kind(rng, 1, max(scaled(samples), 20 * k * shape.length))[0], shape.kind(
            rng, 1, shape.length
        )

    def wildboar(recording, patterns):
        from wildboar.distance import distance_profile, pairwise_subsequence_distance

        options = {"metric": "scaled_dtw", "metric_params": {"r": shape.fraction()}}
        if k == 1:
            return np.ravel(pairwise_subsequence_distance(patterns[0], recording, **options))
        return distance_profile(patterns[0], recording, **options).min(keepdims=True)

    return Case(
        "search_subsequences",
        f"{samples:,} samples of {shape}, k={k}",
        draw,
        lambda recording, patterns: fk.search_subsequences(recording, patterns[0], k, band=shape.band)[0][:1],
        {"wildboar": Peer(wildboar)},
    )


_UNUSUAL = Shape(100, 10, channels=3), Shape(50, None, channels=12), Shape(100, None, ragged=True)

CASES = [
    *(pair(Shape(length, None)) for length in (16, 40, 100, 3000)),
    *(pair(Shape(length, band)) for length, band in [(16, 2), (100, 0), (100, 5), (1000, 1), (10_000, 30)]),
    *map(pair, [Shape(16, None, channels=3), *_UNUSUAL]),
    *(path(Shape(length, band)) for length, band in [(16, None), (100, None), (100, 5), (2000, 20)]),
    path(Shape(50, None, channels=3)),
    *(table(Shape(16, None), *counts) for counts in [(10, 10), (100, 1), (1000, 1000), (10**5, 1)]),
    *(table(Shape(128, band), 100, 100) for band in (0, 1, 12, None)),
    table(Shape(10_000, 20), 10, 10),
    *(table(shape, 100, 50) for shape in _UNUSUAL),
    *(nearest(Shape(16, 2), count, queries) for count in (100, 10**4, 10**6) for queries in (1, 30)),
    nearest(Shape(16, 2), 100, 10**5),
    *(nearest(Shape(128, band), 100, 1) for band in (0, 12)),
    *(nearest(Shape(128, band), 3000, queries) for band in (0, 1, 12, None) for queries in (1, 200)),
    *(
        nearest(Shape(length, length // 100), 100, queries)
        for length in (1000, 10_000)
        for queries in (1, 10)
    ),
    *(nearest(Shape(64, band), 3000, 100, k) for band in (0, 6) for k in (10, 100, 1000)),
    *(nearest(Shape(100, band, kind), 3000, 100, 3) for kind in KINDS for band in (0, 5, None)),
    *(nearest(shape, 1000, 30, 3) for shape in _UNUSUAL),
    *(singly(Shape(length, length // 10), count) for length in (16, 128) for count in (100, 10**4)),
    *(within(Shape(100, 10, kind), 3000, 50) for kind in (walks, *KINDS)),
    *(within(Shape(16, 2), count, 1) for count in (100, 10**5)),
    *(classify(Shape(24, band), 100, queries) for band in (0, None) for queries in (1, 1000)),
    classify(Shape(256, 25), 1000, 100, 5),
    *(subsequences(Shape(64, 3), samples) for samples in (2000, 20_000, 10**6)),
    *(
        subsequences(Shape(length, band), 300_000)
        for length, band in [(16, 0), (16, None), (128, 0), (1000, 10)]
    ),
    *(subsequences(Shape(64, 3), 100_000, k) for k in (10, 300)),
    *(subsequences(Shape(100, 5, kind), 100_000) for kind in KINDS),
]
