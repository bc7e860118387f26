"""Each series' nearest neighbours among the others, for every window from 0 to 100%.

A wider window never raises a distance (Tan, Herrmann and Webb, "Ultra fast warping window optimization for
Dynamic Time Warping", 2021). So between windows lo and hi, a series can be a neighbour only if its distance
at hi is within the k-th distance at lo. A few radius searches find those candidates. Each bracket is then
split, which thins them again, until its two ends have the same neighbours at the same distances, and so has
every window between.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...inputs import checks
from ...inputs.layouts import Layout
from ...metrics.elastic import DTW, Band
from ...runtime import capacity, threads
from ...searching import costs
from ...searching.results import Nearest
from . import series
from .collection import Collection
from .exact import Pairs
from .index import DTWIndex

WINDOWS = 101
SEARCHED = 0, 2, 8, 100  # fewer searches leave more candidates to each bracket
PAIRS = 2**22  # the most candidates there can be at once


class _Candidates(NamedTuple):
    """Pairs in brackets of windows, sorted by (low, query)."""

    low: np.ndarray
    high: np.ndarray
    query: np.ndarray
    row: np.ndarray
    distance: np.ndarray  # at the window `high`

    def only(self, places: np.ndarray) -> "_Candidates":
        return _Candidates(*[column[places] for column in self])


class _Table:
    """The neighbours of some queries, at the windows where they are known."""

    def __init__(self, distances: np.ndarray, indices: np.ndarray) -> None:
        """The arguments are the neighbours at window 0."""
        shape = WINDOWS, *distances.shape
        self.distances, self.indices = np.zeros(shape), np.zeros(shape, np.intp)
        self.known = np.zeros(shape[:2], bool)
        self.distances[0], self.indices[0], self.known[0] = distances, indices, True

    def record(self, pairs: _Candidates) -> None:
        """Keep the best k of each query's candidates at their window `high`."""
        keys = np.concatenate([[-1], pairs.high * self.known.shape[1] + pairs.query, [-1]])
        cuts = (keys[1:] != keys[:-1]).nonzero()[0]
        starts, counts = cuts[:-1], cuts[1:] - cuts[:-1]
        places = pairs.high[starts], pairs.query[starts]
        best, most = Nearest(len(starts), self.distances.shape[2]), int(counts.max())
        for span in threads.spans(most, max(8, 4 * len(pairs.row) // len(starts))):
            picks = starts[:, None] + np.arange(span.start, span.stop)
            sizes = np.minimum(np.maximum(counts, span.start), span.stop) - span.start
            best.admit(pairs.distance.take(picks, mode="clip"), pairs.row.take(picks, mode="clip"), sizes)
        self.distances[places], self.indices[places], self.known[places] = best.distances, best.indices, True

    def open(self, pairs: _Candidates) -> _Candidates:
        """The pairs that may still be neighbours at a window that is not yet known."""
        within = pairs.distance <= self.distances[pairs.low, pairs.query, -1]
        pairs = pairs.only((within & (pairs.high > pairs.low + 1)).nonzero()[0])
        low, high = (pairs.low, pairs.query), (pairs.high, pairs.query)
        changed = (self.distances[low] != self.distances[high]) | (self.indices[low] != self.indices[high])
        return pairs.only(changed.any(axis=1).nonzero()[0])

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        last_known = np.maximum.accumulate(self.known * np.arange(WINDOWS)[:, None])
        places = last_known, np.arange(self.known.shape[1])
        return self.distances[places], self.indices[places]


def _joined(parts: list[_Candidates]) -> _Candidates:
    return _Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _middle(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Nearer the low end, since narrow windows are cheaper to warp, and differ more from each other."""
    return np.maximum(np.sqrt(low * high).astype(np.int64), low + 1)


def _split(
    queries: Collection, rows: Collection, table: _Table, pairs: _Candidates, n_jobs: int | None
) -> _Candidates:
    middle, distances = _middle(pairs.low, pairs.high), np.empty(len(pairs.row))
    longer = np.maximum(queries.series.lengths[pairs.query], rows.series.lengths[pairs.row])
    radii, thresholds = Band(middle / 100, None).radii(longer), table.distances[pairs.low, pairs.query, -1]
    widest = Pairs(DTW(band=int(radii.max())), queries, rows)

    def measure(part: slice) -> None:
        distances[part] = widest.measure(pairs.query[part], pairs.row[part], radii[part], thresholds[part])

    jobs = threads.count(n_jobs, (longer * (radii / 3 + 5)).sum() * rows.channels / costs.SERIES_STEPS)
    threads.each(measure, threads.spans(len(radii), 4096, 2 * jobs - 1, 8), jobs)
    lower = pairs._replace(high=middle, distance=distances)
    table.record(lower)
    pairs = table.open(_joined([lower, pairs._replace(low=middle)]))
    return pairs.only(np.argsort(pairs.low.astype(np.uint8), kind="stable"))


def _within(index: DTWIndex, queries: Collection, radii: np.ndarray) -> Iterator[np.ndarray]:
    """How many series each query has within its radius, and all their indices and distances in turn."""
    parts = index.map_radius(lambda near, at, starts: (starts[1:] - starts[:-1], at, near), queries, radii)
    return map(np.concatenate, zip(*parts, strict=True))


def nearest_by_window(
    data: object,
    k: int = 1,
    *,
    normalize: bool = False,
    layout: Layout = None,
    n_jobs: int | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """What `DTWIndex(data, window=w / 100).query(None, k)` returns, for every w: shapes (101, series, k)."""
    rows = series.collection(data, "data", DTW(normalize=normalize, layout=layout))
    size = 16.0 * WINDOWS * len(rows) * checks.whole_number(k, "k")
    capacity.require(size, f"{k:,} neighbours of {len(rows):,} series at every window", "lower k")
    first, *indexes = (DTWIndex(rows, window=w / 100, n_jobs=n_jobs, device=device) for w in SEARCHED)
    narrowest = first.query(None, k)
    distances, indices = np.empty((WINDOWS, len(rows), k)), np.empty((WINDOWS, len(rows), k), np.intp)
    with threads.bar(progress, len(rows)) as advance:
        for chunk in threads.spans(len(rows), min(1024, PAIRS // len(rows))):
            queries = rows[chunk]
            table, brackets = _Table(narrowest[0][chunk], narrowest[1][chunk]), []
            for (low, high), index in zip(itertools.pairwise(SEARCHED), indexes, strict=True):
                counts, row, distance = _within(index, queries, table.distances[low, :, -1])
                query = np.arange(len(queries)).repeat(counts)
                pairs = _Candidates(np.full(len(row), low), np.full(len(row), high), query, row, distance)
                brackets.append(pairs.only(pairs.row != query + chunk.start))
                table.record(brackets[-1])
            pairs = table.open(_joined(brackets))
            while len(pairs.row):
                pairs = _split(queries, rows, table, pairs, n_jobs)
            distances[:, chunk], indices[:, chunk] = table.filled()
            advance(len(queries))
    return distances, indices
