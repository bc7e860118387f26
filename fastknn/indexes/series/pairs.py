"""DTW between given series: one distance, its path, or a whole table."""

import functools
from math import inf, sqrt
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from ...inputs import checks, frames
from ...inputs.layouts import Layout
from ...kernels.distance import SAFE
from ...kernels.elastic import diagonals
from ...metrics.elastic import DTW
from ...runtime import capacity, subnormals, threads, work
from ...runtime.jit import entry
from ...searching import costs
from . import series
from .exact import NO_PATH, NO_SPACE, TASK_CELLS, Pairs, align

_TOO_LARGE = "too large for float64; rescale the series"


def _metric(window: float | None, band: int | None, squared: bool, normalize: bool, layout: Layout) -> DTW:
    metric = DTW(window, band, normalize, layout)
    metric.rooted = not squared
    return metric


class _Aligner:
    """Aligns users' pairs under one set of options. In a short pair, each call that Python makes shows."""

    def __init__(self, *options: Any) -> None:
        metric = self._metric = _metric(*options)
        self._compiled, self._as_given = metric.compiled, not (metric.normalize or metric.layout)
        self._radius = metric.sakoe_chiba.radius_for(2**40) if metric.window is None else None
        examples = metric.compiled, NO_SPACE, NO_SPACE, 1, 0, 1.0, 0, 0, NO_SPACE, NO_PATH
        self._kernel = entry(diagonals.align, *examples)

    def align(self, a: Any, b: Any, paths: list[ndarray] | None, progress: bool, read: bool = False) -> float:
        """The distance, with its path appended to `paths`. Arrays are `read` once the kernel refuses them."""
        if not (subnormals.LEAST_NORMAL * 0.5 or read):
            return subnormals.kept(self.align)(a, b, paths, progress, True)
        unread = type(a) is type(b) is ndarray and self._as_given and not read
        if unread and a.strides == b.strides == (8,) and a.dtype is b.dtype is series.FLOAT64:
            x, y, channels = a, b, 1
        else:
            x, y, channels = series.flat_pair(a, b, self._metric, unread)
        radius, path = self._radius, NO_PATH
        if radius is None:
            radius = self._metric.sakoe_chiba.radius_for((len(x) if len(x) > len(y) else len(y)) // channels)
        if paths is not None:
            paths.append(path := np.empty((2, (len(x) + len(y)) // channels), np.int64))
        total = self._kernel(self._compiled, x, y, channels, radius, 1.0, 0, 0, NO_SPACE, path)
        if SAFE < total < inf and not (progress or work.tallies):  # `exact.align` would have nothing to add
            return sqrt(total) if self._metric.rooted else total
        distance = align(self._metric, x.copy(), y.copy(), channels, radius, path, progress)
        if distance < inf:
            return distance
        if read or distance == inf:
            raise ValueError(f"the distance from a to b is {_TOO_LARGE}")
        return self.align(a, b, paths, progress, True)  # which drops padding, or says what is wrong


_aligner = functools.lru_cache(256, typed=True)(_Aligner)


def dtw(
    a: ArrayLike,
    b: ArrayLike,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
    layout: Layout = None,
    progress: bool = False,
) -> float:
    """The DTW distance: the square root of the least sum of squared differences along a warping path.

    Parameters
    ----------
    a, b : array-like, shape (length,) or (channels, length)
        Lengths may differ. Channels share one path. Trailing NaN is padding.
    window : float, optional
        The band's radius as a fraction of the longer series, rounded up.
    band : int, optional
        The band's radius in samples, so 0 is the Euclidean distance. For unequal lengths the band widens by
        their difference, on the longer side. With neither option, warping is free.
    squared : bool
        Leave out the square root.
    normalize : bool
        First give each channel mean 0 and variance 1. A flat one becomes zeros.
    layout : {"channels_first", "channels_last"}, optional
        Whether a series is (channels, length) or, as in tslearn, (length, channels). By default time goes
        last, except down the rows of a frame with named columns, and more channels than samples are refused.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.dtw([0, 0, 0, 3, 1, 0, 0, 0], [0, 2, 1, 0, 0, 0, 0, 0], band=1)
    3.0
    """
    try:
        aligner = _aligner(window, band, squared, normalize, layout)
    except TypeError:  # an option may be unhashable
        aligner = _Aligner(window, band, squared, normalize, layout)
    return aligner.align(a, b, None, progress)


def dtw_path(
    a: ArrayLike,
    b: ArrayLike,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
    layout: Layout = None,
    progress: bool = False,
) -> tuple[list[tuple[int, int]], float]:
    """The best warping path, and its distance. The arguments are those of `dtw`.

    It takes two bits for each cell in the band. Traced back from the end, a tie goes to a step in both
    series, and then to a step in `a`.

    Returns
    -------
    path : list of (position in a, position in b)
    distance : float

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.dtw_path([1, 2, 3], [1, 2, 2, 3])
    ([(0, 0), (1, 1), (1, 2), (2, 3)], 0.0)
    """
    try:
        aligner = _aligner(window, band, squared, normalize, layout)
    except TypeError:  # an option may be unhashable
        aligner = _Aligner(window, band, squared, normalize, layout)
    paths: list[np.ndarray] = []
    distance, path = aligner.align(a, b, paths, progress), paths[-1]
    return list(zip(*path[:, path.item(0) :].tolist())), distance  # noqa: B905


def _blocks(m: int, n: int, pairs: int, jobs: int, triangle: bool) -> list[tuple[slice, slice]]:
    """Cut a table into blocks of about `pairs` at most, and enough for that many threads.

    Its lower `triangle` is cut into squares on the diagonal, and the blocks to their left.
    """
    pairs = min(pairs, m * n // (2 * jobs - 1) + 8)
    height = min(max(16, pairs // n), pairs // 8, max(16, m // 16) if triangle else m)
    strips = threads.spans(m, height, 1, 8 if height >= 8 else 1)
    return [
        (down, across)
        for down in reversed(strips)
        for across in threads.spans(down.start if triangle else n, pairs // (down.stop - down.start), 1, 8)
    ] + [(down, down) for down in strips if triangle]


def _square(pairs: Pairs, first: int) -> np.ndarray:
    """The distances among the queries, which are the stored series from `first` on, each measured once."""
    table = np.zeros((len(pairs), len(pairs)))
    qs, rs = np.divmod(np.flatnonzero(np.tri(len(pairs), k=-1)), len(pairs))
    table[qs, rs] = table[rs, qs] = pairs.measure(
        qs, rs + first, pairs.radii(qs, rs + first), np.full(len(qs), inf)
    )
    return table


@subnormals.kept
def dtw_matrix(
    A: object,
    B: object = None,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
    layout: Layout = None,
    n_jobs: int | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> np.ndarray:
    """The DTW distance from every series of `A` to every series of `B`, bit for bit as `dtw` gives it.

    Parameters
    ----------
    A, B : collections of series
        As for `DTWIndex`. The default for `B` is `A`, which halves the work.
    window, band, squared, normalize, layout, progress
        As for `dtw`.
    n_jobs, device
        As for `DTWIndex`.

    Returns
    -------
    ndarray of float64, shape (len(A), len(B))

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.dtw_matrix([[0, 3, 0], [0, 0, 3, 0], [4, 3, 0]])
    array([[0., 0., 4.],
           [0., 0., 5.],
           [4., 5., 0.]])
    """
    threads.check_jobs(n_jobs)
    checks.device(device)
    metric, name = _metric(window, band, squared, normalize, layout), "A" if B is None else "B"
    rows = series.collection(A if B is None else B, name, metric)
    pairs = Pairs(metric, rows if B is None else series.collection(A, "A", metric, rows), rows)
    frames.check_order(A, frames.column_names(B, "B") if frames.is_frame(B) else None, "A", "B")
    m, n = len(pairs), len(rows)
    capacity.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "DTWIndex needs no table")
    table = np.empty((m, n))
    cycles = costs.series_pair(pairs.values, pairs.cells, pairs.warped) * m * n / (1 + (B is None))
    mirrored = B is None and cycles > threads.WAKING  # a small table is quicker done whole
    jobs, most = threads.count(n_jobs, cycles), min(2**16, max(8, TASK_CELLS // 8 // pairs.cells))
    if device == "cuda":
        from ..gpu.pairs import DevicePairs

        jobs, most = 1, min(2**22, max(2**14, 2**38 // pairs.cells))
        pairs = DevicePairs(metric, pairs.queries, rows)

    def fill(block: tuple[slice, slice], advance: threads.Progress) -> None:
        down, across = block
        own, indices = pairs[down], np.arange(across.start, across.stop)
        if mirrored and down == across:
            distances = _square(own, down.start)
        else:
            distances = own.table(indices, np.full(len(own), inf))
        table[block] = distances
        if mirrored:
            table[across, down] = distances.T
        if distances.item(worst := distances.argmax()) == inf:
            i, j = down.start + worst // len(indices), indices[worst % len(indices)]
            raise ValueError(f"the distance from series {i} of A to series {j} of {name} is {_TOO_LARGE}")
        advance(distances.size)

    blocks = _blocks(m, n, most, jobs, mirrored)
    size = sum((down.stop - down.start) * (across.stop - across.start) for down, across in blocks)
    with threads.bar(progress, size) as advance:
        threads.run(fill, blocks, jobs, advance)
    return table
