"""DTW between given series: one distance, its path, or a whole table."""

import functools
from collections.abc import Callable
from math import inf, sqrt
from typing import Any

import numpy as np
from numpy import empty, int64, ndarray  # looking them up in `np` shows in a short pair

from ...inputs import arrays, checks
from ...inputs.layouts import Layout
from ...kernels.distance import SAFE
from ...kernels.elastic import diagonals
from ...metrics.band import Band, band_of
from ...runtime import capacity, subnormals, threads
from . import series
from .collection import Collection
from .warping import TASK_CELLS, Pair, measure_pairs, measure_table, pair_cycles, table_by_pairs

_FLOAT64, _PLAIN_OPTIONS = np.dtype(np.float64), (type(None), int, float)
_TOO_LARGE = "too large for float64; rescale the series"


def _pair(a: Any, b: Any, window: Any, band: Any, normalize: bool, layout: Layout) -> Pair:
    limits, (a, b) = band_of(window, band), series.pair(a, b, normalize, layout)
    return Pair(a, b, limits.radius_for(max(a.shape[1], b.shape[1])))


@functools.lru_cache(256, typed=True)
def _radius(window: float | None, band: int | None, length: int) -> int:
    return band_of(window, band).radius_for(length)


def _plain(a: Any, b: Any, window: Any, band: Any) -> tuple[ndarray, ndarray, int, int] | None:
    """Ordinary arrays as the kernels for short pairs take them, which hand back anything unusual as NaN."""
    if not (type(a) is type(b) is ndarray and a.ndim == b.ndim):
        return None
    if a.ndim == 1:
        channels, n, m = 1, len(a), len(b)
    elif a.ndim == 2 and 0 < len(a) == len(b) <= a.shape[1]:
        (channels, n), m, a, b = a.shape, b.shape[1], a.ravel(), b.ravel()
    else:
        return None
    if not (a.dtype is b.dtype is _FLOAT64 and a.flags.carray and b.flags.carray):
        if not (a.dtype.char in "dflq" and b.dtype.char in "dflq"):
            return None
        a, b = arrays.as_float64(a, "a").copy(), arrays.as_float64(b, "b").copy()
    if not (n and m):
        return None
    if window is None and (band is None or (type(band) is int and 0 <= band < n)):
        return a, b, channels, n + m if band is None else band
    if type(window) in _PLAIN_OPTIONS and type(band) in _PLAIN_OPTIONS:
        return a, b, channels, _radius(window, band, n if n > m else m)
    return None


def _finite(distance: float) -> float:
    if distance == inf:
        raise ValueError(f"the distance from a to b is {_TOO_LARGE}")
    return distance


@subnormals.kept
def dtw(
    a: Any,
    b: Any,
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
    if normalize is progress is False and layout is None and (plain := _plain(a, b, window, band)):
        total = diagonals.short_distance(*plain)
        if SAFE < total < inf:
            return total if squared else sqrt(total)
    return _finite(_pair(a, b, window, band, normalize, layout).distance(squared, progress))


@subnormals.kept
def dtw_path(
    a: Any,
    b: Any,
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
    if normalize is progress is False and layout is None and (plain := _plain(a, b, window, band)):
        path = empty((2, a.shape[-1] + b.shape[-1]), int64)
        total, start = diagonals.short_path(*plain, path)
        if SAFE < total < inf:
            return list(zip(*path[:, start:].tolist())), total if squared else sqrt(total)  # noqa: B905
    pair = _pair(a, b, window, band, normalize, layout)
    advice = "narrow the band, or use dtw() for the distance"
    capacity.require(pair.step_bytes, f"the path through {pair.cells:,} cells", advice)
    steps, path = empty(pair.step_bytes, np.uint8), empty((2, pair.n + pair.m), int64)
    distance = _finite(pair.distance(squared, progress, steps))
    start = diagonals.trace(steps, pair.n, pair.m, pair.radius, path)
    return list(zip(*path[:, start:].tolist(), strict=True)), distance


def _blocks(m: int, n: int, pairs: int, team: int, triangle: bool) -> list[tuple[slice, slice]]:
    """Cut a table into blocks of about `pairs` at most, and enough for the team.

    Its lower `triangle` is cut into squares on the diagonal, and the blocks to their left.
    """
    pairs = min(pairs, m * n // (2 * team - 1) + 8)
    height = min(max(16, pairs // n), pairs // 8, max(16, m // 16) if triangle else m)
    strips = threads.spans(m, height, 1, 8 if height >= 8 else 1)
    return [
        (down, across)
        for down in reversed(strips)
        for across in threads.spans(down.start if triangle else n, pairs // (down.stop - down.start), 1, 8)
    ] + [(down, down) for down in strips if triangle]


def _square(
    measure: Callable[..., ndarray], own: Collection, rows: Collection, band: Band, first: int, squared: bool
) -> ndarray:
    """The distances among `own`, which are the rows from `first` on. Each pair is measured once."""
    table = np.zeros((len(own), len(own)))
    qs, rs = np.divmod(np.flatnonzero(np.tri(len(own), k=-1)), len(own))
    radii = band.between(own, qs, own, rs)
    table[qs, rs] = table[rs, qs] = measure(own, rows, qs, rs + first, radii, np.full(len(qs), inf), squared)
    return table


@subnormals.kept
def dtw_matrix(
    A: Any,
    B: Any = None,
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
    limits, same = band_of(window, band), B is None
    name = "A" if same else "B"
    rows = series.collection(A if same else B, name, normalize=normalize, layout=layout)
    queries = rows if same else series.collection(A, "A", like=rows, normalize=normalize, layout=layout)
    m, n, cells = len(queries), len(rows), limits.cells(queries, rows)
    capacity.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "DTWIndex needs no table")
    table = empty((m, n))
    measure: Callable[..., ndarray] = measure_pairs
    tabulate: Callable[..., ndarray] = measure_table
    cycles = pair_cycles(queries, rows, limits) * m * n / (1 + same)
    mirrored = same and cycles > threads.WAKING  # a small table is quicker done whole
    team, pairs = threads.count(n_jobs, cycles), min(2**16, max(8, TASK_CELLS // 8 // cells))
    if device == "cuda":
        from ..gpu.pairs import DevicePairs

        team, pairs = 1, min(2**22, max(2**14, 2**38 // cells))
        measure = DevicePairs(rows).measure_pairs
        tabulate = functools.partial(table_by_pairs, measure)

    def fill(block: tuple[slice, slice], advance: threads.Progress) -> None:
        down, across = block
        own, indices = queries[down].as_float64(), np.arange(across.start, across.stop)
        if mirrored and down == across:
            distances = _square(measure, own, rows, limits, down.start, squared)
        else:
            distances = tabulate(own, rows, limits, indices, np.full(len(own), inf), squared)
        table[block] = distances
        if mirrored:
            table[across, down] = distances.T
        if distances.item(worst := distances.argmax()) == inf:
            i, j = down.start + worst // len(indices), indices[worst % len(indices)]
            raise ValueError(f"the distance from series {i} of A to series {j} of {name} is {_TOO_LARGE}")
        advance(distances.size)

    blocks = _blocks(m, n, pairs, team, mirrored)
    size = sum((down.stop - down.start) * (across.stop - across.start) for down, across in blocks)
    with threads.bar(progress, size) as advance:
        threads.run(fill, blocks, team, advance)
    return table
