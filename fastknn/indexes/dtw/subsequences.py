"""Finding a pattern in a long recording.

The answer is greedy, so a better match found late can evict two earlier ones, and the k-th of the matches so
far bounds nothing. Witnesses do: k windows so far apart that no window overlaps two of them. Each is taken or
overlapped by a better match of its own, so the k-th match is no worse than the worst witness.
"""

import bisect
import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...kernels.dtw import sliding
from ...runtime import threads
from ...runtime.memory import frozen
from .. import checks
from . import series
from .index import DTWIndex
from .warping import Pair, band_of

BLOCK, SIFT_CELLS = 2**17, 2**30  # the most windows, and windows times length, that one kernel call sifts
BATCH_VALUES = 2**18  # the windows that pass are normalised and searched this many values at a time
SEEDS = 2048  # windows sampled for a first bound


def _greedy(starts: np.ndarray, k: int, apart: int) -> list[int]:
    """The places of the first k starts that are at least `apart` from all taken before them."""
    places: list[int] = []
    taken: list[int] = []
    for place, start in enumerate(starts.tolist()):
        after = bisect.bisect(taken, start)
        if all(abs(start - other) >= apart for other in taken[max(after - 1, 0) : after + 1]):
            taken.insert(after, start)
            places.append(place)
            if len(places) == k:
                break
    return places


class _Matches:
    """The measured windows that can still be in the answer, sorted by (distance, start)."""

    def __init__(self, k: int, length: int) -> None:
        self.distances, self.starts, self.bound = np.empty(0), np.empty(0, np.intp), sys.float_info.max
        self._k, self._length, self._lock = k, length, threading.Lock()
        self._new: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, distances: np.ndarray, starts: np.ndarray) -> None:
        with self._lock:
            self._new.append((distances, starts))
            if 8 * sum(len(new) for new, _ in self._new) > len(self.starts):
                self.merge()

    def merge(self) -> None:
        distances, starts = map(np.concatenate, zip((self.distances, self.starts), *self._new, strict=True))
        order = np.lexsort((starts, distances))
        witnesses = _greedy(starts[order], self._k, 2 * self._length - 1)
        if len(witnesses) == self._k:
            order = order[: witnesses[-1] + 1]
            self.bound = min(self.bound, float(distances[order[-1]]))
        self.distances, self.starts, self._new = distances[order], starts[order], []


def _envelope(pattern: np.ndarray, radius: int) -> sliding.Pattern:
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    width = 2 * radius + 1  # the filters reflect at the ends, which adds no value from farther away
    lows, highs = minimum_filter1d(pattern, width), maximum_filter1d(pattern, width)
    floors, ceilings = maximum_filter1d(lows, width), minimum_filter1d(highs, width)
    lows[[0, -1]] = highs[[0, -1]] = pattern[[0, -1]]
    # Neighbouring samples say much the same, so each stretch gives its most extreme one in turn.
    middle = np.sort(pattern)[len(pattern) // 2] / 2
    times = np.argsort(-np.maximum(lows / 2 - middle, middle - highs / 2), kind="stable")
    times = times[np.argsort(np.arange(len(times)) * 5 % 8, kind="stable")]
    ends = np.isin(times, [0, len(pattern) - 1])
    times = np.concatenate([times[ends], times[~ends]])
    return sliding.Pattern(radius, times, *(one[times] for one in (pattern, lows, highs, floors, ceilings)))


def _whole_windows(samples: np.ndarray, length: int, first: int) -> np.ndarray | None:
    """Which windows hold no NaN, or None if there is none. NaN is replaced with 0."""
    finite = np.isfinite(samples)
    if finite.all():
        return None
    if np.isinf(samples).any():
        raise ValueError(f"recording contains infinity at position {first + np.isinf(samples).argmax()}")
    samples[~finite] = 0
    gaps = np.concatenate([[0], np.cumsum(~finite)])
    return gaps[length:] == gaps[:-length]


class _Search:
    """One pattern against blocks of a recording's windows."""

    def __init__(
        self, samples: np.ndarray, pattern: np.ndarray, k: int, radius: int, normalize: bool
    ) -> None:
        self._samples, self._k, self._radius, self._normalize = samples, k, radius, normalize
        self._length, self._envelope = len(pattern), _envelope(pattern, radius)
        self._query = series.collection(pattern[None], "pattern")
        self.matches = _Matches(k, len(pattern))

    def _index(self, values: np.ndarray, starts: np.ndarray, n_jobs: int | None) -> DTWIndex:
        lengths = np.full(len(starts), self._length)
        if self._normalize:
            windows = series.normalised_runs(frozen(values), starts, lengths, 1)
        else:
            windows = series.pack(sliding_window_view(values, self._length)[starts], lengths, 1, np.float64)
        return DTWIndex(windows, band=self._radius, n_jobs=n_jobs)

    def seed(self, n_jobs: int | None) -> None:
        """Take a first bound from a sample of windows, which are far enough apart to be witnesses."""
        m, k = self._length, self._k
        windows = sliding_window_view(self._samples, m)
        step = max(2 * m - 1, len(windows) // max(4 * k, min(SEEDS, 2**21 // m)))
        seeds = windows[::step].astype(np.float64)
        seeds = seeds[np.isfinite(seeds).all(axis=1)]
        if len(seeds) >= k:
            index = self._index(seeds.ravel(), np.arange(len(seeds)) * m, n_jobs)
            with contextlib.suppress(ValueError):  # a distance too large for float64 bounds nothing
                self.matches.bound = float(index.query(self._query, k)[0][0, -1])

    @functools.cached_property
    def _flat_distance(self) -> float:
        return Pair(self._query.one(0), np.zeros((1, self._length)), self._radius).distance(squared=False)

    def _without_flat(self, values: np.ndarray, starts: np.ndarray, first: int) -> np.ndarray:
        """Settle the flat windows, which `sift` never rules out and which all normalise to zeros."""
        changes = np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])
        flat = changes[starts] == changes[starts + self._length - 1]
        if flat.any() and self._flat_distance <= self.matches.bound:
            self.matches.add(np.full(flat.sum(), self._flat_distance), first + starts[flat])
        return starts[~flat]

    def scan(self, span: slice) -> Iterator[float]:
        m, size, matches = self._length, span.stop - span.start, self.matches
        values, passed = np.zeros(size + m - 1 + sliding.LANES), np.empty(size, np.int64)
        values[: -sliding.LANES] = self._samples[span.start : span.stop + m - 1]
        whole, space = _whole_windows(values, m, span.start), sliding.run_space(m)
        limit = sliding.limit_for(matches.bound, m, self._normalize)
        passed = passed[: sliding.sift(values, size, self._envelope, self._normalize, limit, space, passed)]
        passed = passed if whole is None else passed[whole[passed]]
        if self._normalize and len(passed) > size // 64:
            passed = self._without_flat(values, passed, span.start)
        for part in threads.spans(len(passed), BATCH_VALUES // m):
            index = self._index(values, passed[part], 1)
            found, distances = index.query_radius(self._query, matches.bound, return_distance=True)
            matches.add(distances[0], span.start + passed[part][found[0]])
            yield 0
        yield size


def search_subsequences(
    recording: Any,
    pattern: Any,
    k: int = 1,
    *,
    window: float | None = None,
    band: int | None = None,
    normalize: bool = True,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The k best matches of a pattern in a recording, by DTW, that do not overlap.

    The first is the best window by (distance, start). Each next one is the best that overlaps none before it.

    Parameters
    ----------
    recording : array-like, shape (samples,)
        Windows that hold NaN are skipped.
    pattern : array-like, shape (length,)
        Every window has this length.
    k : int
        How many matches to find.
    window, band
        As for `dtw`.
    normalize : bool
        z-normalise the pattern and each window.
    n_jobs : int, optional
        The most threads to use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    distances : ndarray of float64, shape (k,)
    starts : ndarray of intp, shape (k,)

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.search_subsequences([0, 1, 2, 1, 0, 1, 2, 9], [0, 1, 2], k=2, band=0, normalize=False)
    (array([0., 0.]), array([0, 4]))
    """
    threads.check_jobs(n_jobs)
    samples, k = checks.real_array(recording, "recording"), checks.whole_number(k, "k")
    shape = series.single(pattern, "pattern", normalize)
    if samples.ndim != 1 or len(shape) != 1:
        shapes = f"{samples.shape} and {np.shape(pattern)}"
        raise ValueError(f"recording and pattern must each be one channel, but have shapes {shapes}")
    m, count = shape.size, len(samples) - shape.size + 1
    if k > (most := len(samples) // m):
        raise ValueError(
            f"k is {k}, but {len(samples)} samples hold only {most} separate matches of length {m}"
        )

    search = _Search(samples, shape[0], k, band_of(window, band).radius_for(m), bool(normalize))
    search.seed(n_jobs)
    team = threads.count(n_jobs, 20 * count)
    with threads.bar(progress, count) as advance:
        threads.run(search.scan, threads.spans(count, min(BLOCK, SIFT_CELLS // m), team), team, advance)
    matches = search.matches
    matches.merge()
    best = _greedy(matches.starts, k, m)
    if len(best) < k:
        raise ValueError(
            f"k is {k}, but no window without NaN is left after the best {len(best)} separate matches"
            + ", or its distance is too large for float64" * (not normalize)
        )
    return matches.distances[best], matches.starts[best]
