"""Finding a pattern in a long recording.

The answer is greedy, so a better match found late can evict two earlier ones, and the k-th of the matches so
far bounds nothing. Witnesses do: k windows so far apart that no window overlaps two of them. Each is taken or
overlapped by a better match of its own, so the k-th match is no worse than the worst witness.
"""

import contextlib
import math
import sys
import threading

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...inputs import arrays, checks, frames
from ...kernels.elastic import sliding
from ...kernels.elastic.codes import HIGH, LOW, VALUE
from ...metrics.elastic import DTW
from ...runtime import subnormals, threads
from ...runtime.buffers import frozen
from . import series
from .collection import normalised_runs, pack
from .index import DTWIndex

BLOCK, FILTER_CELLS = 2**17, 2**30  # the most windows, and windows times length, in one kernel call
BATCH_VALUES = 2**18  # the windows that pass are normalised and searched this many values at a time
SEEDS = 2048  # windows sampled for a first threshold


def _greedy(starts: np.ndarray, k: int, apart: int) -> list[int]:
    """The places of the first k starts that are at least `apart` from all taken before them."""
    places: list[int] = []
    taken: dict[int, int] = {}  # by stretches of `apart`, each of which can hold only one
    for place, start in enumerate(starts.tolist()):
        own = start // apart
        if own in taken:
            continue
        if taken.get(own - 1, -math.inf) + apart <= start <= taken.get(own + 1, math.inf) - apart:
            taken[own] = start
            places.append(place)
            if len(places) == k:
                break
    return places


class _Matches:
    """The measured windows that can still be in the answer, sorted by (distance, start)."""

    def __init__(self, k: int, length: int) -> None:
        self.distances, self.starts, self.threshold = np.empty(0), np.empty(0, np.intp), sys.float_info.max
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
            self.threshold = min(self.threshold, float(distances[order[-1]]))
        self.distances, self.starts, self._new = distances[order], starts[order], []


def _envelope(pattern: np.ndarray, radius: int) -> sliding.Pattern:
    m, planes = len(pattern), np.empty((5, len(pattern)))
    planes[VALUE] = pattern
    sliding.envelop(planes, radius, sliding.run_space(m).line)
    planes[LOW : HIGH + 1, :: max(m - 1, 1)] = pattern[:: max(m - 1, 1)]
    # Neighbouring samples say much the same, so each stretch gives its most extreme one in turn.
    middle, lows, highs = np.sort(pattern)[m // 2] / 2, planes[LOW, 1:-1] / 2, planes[HIGH, 1:-1] / 2
    inner = 1 + np.minimum(middle - lows, highs - middle).argsort(kind="stable")
    times = np.concatenate([[0, m - 1][:m], *(inner[turn * 5 % 8 :: 8] for turn in range(8))])
    return sliding.Pattern(radius, times, *planes.take(times, axis=1))


def _whole_windows(samples: np.ndarray, length: int, first: int) -> np.ndarray:
    """Which windows hold no NaN. It is replaced with 0."""
    finite = np.isfinite(samples)
    if finite.all():
        return np.ones(len(samples) - length + 1, bool)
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
        self._query = series.collection(pattern[None], "pattern", DTW())
        self.matches = _Matches(k, len(pattern))

    def _index(self, values: np.ndarray, starts: np.ndarray, n_jobs: int | None) -> DTWIndex:
        lengths = np.full(len(starts), self._length)
        if self._normalize:
            windows = normalised_runs(frozen(values), starts, lengths, 1)
        else:
            windows = pack(sliding_window_view(values, self._length)[starts], lengths, 1, np.float64)
        return DTWIndex(windows, band=self._radius, n_jobs=n_jobs)

    def seed(self, n_jobs: int | None) -> None:
        """Take a first threshold from a sample of windows, which are far enough apart to be witnesses."""
        m, k = self._length, self._k
        windows = len(self._samples) - m + 1
        step = windows // max(4 * k, min(SEEDS, 2**21 // m, 2 * math.isqrt(windows)))
        starts = np.arange(0, windows, max(step, 2 * m - 1 if k > 1 else 1))
        seeds = self._samples[starts[:, None] + np.arange(m)].astype(np.float64)
        seeds = seeds[np.isfinite(seeds).all(axis=1)]
        if len(seeds) >= k:
            index = self._index(seeds.ravel(), np.arange(len(seeds)) * m, n_jobs)
            with contextlib.suppress(ValueError):  # a distance too large for float64 bounds nothing
                self.matches.threshold = float(index.query(self._query, k)[0][0, -1])

    def scan(self, span: slice, advance: threads.Progress) -> None:
        m, size, matches = self._length, span.stop - span.start, self.matches
        values, passed = np.zeros(size + m - 1 + sliding.LANES), np.empty(size, np.int64)
        values[: -sliding.LANES] = arrays.as_float64(
            self._samples[span.start : span.stop + m - 1], "recording"
        )
        whole, space = _whole_windows(values, m, span.start), sliding.run_space(m)
        limit = sliding.limit_for(matches.threshold, m, self._normalize)
        flats = (self._k - 1) * (2 * m - 1) + 1  # so many flat windows hold k witnesses
        given = values, whole[:size].view(np.uint8), self._envelope, self._normalize, limit, flats, space
        passed = passed[: sliding.filter_windows(*given, passed)]
        for part in threads.spans(len(passed), BATCH_VALUES // m):
            index = self._index(values, passed[part], 1)
            ((distances, found, _),) = index.map_radius(lambda *lists: lists, self._query, matches.threshold)
            matches.add(distances, span.start + passed[part][found])
            advance(0)
        advance(size)


@subnormals.kept
def search_subsequences(
    recording: ArrayLike,
    pattern: ArrayLike,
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
    samples, k = arrays.real_array(recording, "recording", missing=True), checks.whole_number(k, "k")
    if frames.is_frame(recording) and samples.shape[1] == 1:
        samples = samples[:, 0]
    metric = DTW(window, band, normalize)
    shape = series.single(pattern, "pattern", normalize)
    if samples.ndim != 1 or len(shape) != 1:
        shapes = f"{samples.shape} and {np.shape(pattern)}"
        raise ValueError(f"recording and pattern must each be one channel, but have shapes {shapes}")
    m, count = shape.size, len(samples) - shape.size + 1
    if k > (most := len(samples) // m):
        raise ValueError(
            f"k is {k}, but {len(samples)} samples hold only {most} separate matches of length {m}"
        )

    search = _Search(samples, shape[0], k, metric.sakoe_chiba.radius_for(m), metric.normalize)
    search.seed(n_jobs)
    jobs = threads.count(n_jobs, 20 * count)
    with threads.bar(progress, count) as advance:
        threads.run(search.scan, threads.spans(count, min(BLOCK, FILTER_CELLS // m), jobs), jobs, advance)
    matches = search.matches
    matches.merge()
    best = _greedy(matches.starts, k, m)
    if len(best) < k:
        raise ValueError(
            f"k is {k}, but no window without NaN is left after the best {len(best)} separate matches"
            + ", or its distance is too large for float64" * (not normalize)
        )
    return matches.distances[best], matches.starts[best]
