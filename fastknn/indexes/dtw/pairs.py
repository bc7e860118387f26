"""DTW between given series: one distance, its path, or a whole table."""

import itertools
from collections.abc import Callable, Iterator
from math import inf, sqrt
from typing import Any

import numpy as np
from numpy import empty, ndarray  # looking them up in `np` shows in a short pair

from ...kernels.dtw import diagonals
from ...kernels.metrics import SAFE
from ...runtime import threads
from .. import checks, room
from . import series
from .warping import TASK_CELLS, Pair, band_of, measure_pairs

_SHORT = 2**22  # cells; a pair with fewer is warped in one call
_FLOAT64 = np.dtype(np.float64)
_TOO_LARGE = "too large for float64; rescale the series"


def _pair(a: Any, b: Any, window: Any, band: Any, normalize: bool) -> Pair:
    limits, a, b = band_of(window, band), series.single(a, "a", normalize), series.single(b, "b", normalize)
    if len(a) != len(b):
        raise ValueError(f"a has {len(a)} channels and b has {len(b)}; a series has shape (channels, length)")
    return Pair(a, b, limits.radius_for(max(a.shape[1], b.shape[1])))


def _finite(distance: float) -> float:
    if distance == inf:
        raise ValueError(f"the distance from a to b is {_TOO_LARGE}")
    return distance


def dtw(
    a: Any,
    b: Any,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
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
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.dtw([0, 0, 0, 3, 1, 0, 0, 0], [0, 2, 1, 0, 0, 0, 0, 0], band=1)
    3.0
    """
    # Short plain arrays go straight to the kernel, which hands back anything unusual as NaN, 0 or infinity.
    if type(a) is type(b) is ndarray and a.ndim == b.ndim == 1 and normalize is progress is False:
        n, m = len(a), len(b)
        if 0 < n * m < _SHORT and a.dtype.char in "df" and b.dtype.char in "df":
            radius = n + m if window is band is None else band_of(window, band).radius_for(max(n, m))
            x = a if a.dtype is _FLOAT64 and a.flags.carray else a.astype(_FLOAT64)
            y = b if b.dtype is _FLOAT64 and b.flags.carray else b.astype(_FLOAT64)
            total = diagonals.sweep_whole(x, y, radius, empty(diagonals.work_size(n, m, 1)))
            if SAFE < total < inf:
                return total if squared else sqrt(total)
    return _finite(_pair(a, b, window, band, normalize).distance(squared, progress))


def dtw_path(
    a: Any,
    b: Any,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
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
    pair = _pair(a, b, window, band, normalize)
    n, m, _, radius = pair.shape
    cells = min(n * m, (n + m) * pair.across)
    size = cells // 4 + 2 * (n + m) + 2
    advice = "narrow the band, or use dtw() for the distance"
    room.require(size, f"the path through {cells:,} cells", advice)
    steps = np.empty(size, np.uint8)
    distance = _finite(pair.distance(squared, progress, steps))
    path = np.empty((n + m, 2), np.int64)
    path = path[diagonals.trace(steps, pair.recorded, n, m, radius, path) :]
    return list(zip(*path.T.tolist(), strict=True)), distance


def dtw_matrix(
    A: Any,
    B: Any = None,
    *,
    window: float | None = None,
    band: int | None = None,
    squared: bool = False,
    normalize: bool = False,
    n_jobs: int | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> np.ndarray:
    """The DTW distance from every series of `A` to every series of `B`, bit for bit as `dtw` gives it.

    Parameters
    ----------
    A, B : collections of series
        As for `DTWIndex`. The default for `B` is `A`, which halves the work.
    window, band, squared, normalize, progress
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
    rows = series.collection(A if same else B, name, normalize=normalize)
    queries = rows if same else series.collection(A, "A", channels=rows.channels, normalize=normalize)
    m, n, cells = len(queries), len(rows), limits.cells(queries, rows)
    room.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "DTWIndex needs no table")
    table = np.zeros((m, n))
    order = np.argsort(rows.series.lengths, kind="stable")  # like lengths share lanes
    measure: Callable[..., np.ndarray] = measure_pairs
    team = threads.count(n_jobs, m * n * (cells / 5 + 50))
    pairs = min(2**16, max(8, TASK_CELLS // 8 // cells), m * n // (4 * team) + 8)
    if device == "cuda":
        from ..gpu.pairs import DevicePairs

        team, pairs, measure = 1, min(2**22, max(2**14, 2**38 // cells)), DevicePairs(rows).measure_pairs

    def fill(part: tuple[slice, slice]) -> Iterator[float]:
        down, across = part
        own = queries.part(down)
        qs, rs = np.repeat(np.arange(len(own)), len(order[across])), np.tile(order[across], len(own))
        if same:
            qs, rs = qs[qs + down.start < rs], rs[qs + down.start < rs]
        radii = limits.radii(np.maximum(own.series.lengths[qs], rows.series.lengths[rs]))
        distances = measure(own, rows, qs, rs, radii, np.full(len(qs), np.inf), squared)
        table[qs + down.start, rs] = distances
        if same:
            table[rs, qs + down.start] = distances
        if distances.max(initial=0) == np.inf:
            i, j = down.start + qs[distances.argmax()], rs[distances.argmax()]
            raise ValueError(f"the distance from series {i} of A to series {j} of {name} is {_TOO_LARGE}")
        yield len(own) * len(order[across])

    parts = list(itertools.product(threads.spans(m, pairs // n), threads.spans(n, pairs, 1, 8)))
    with threads.bar(progress, m * n) as advance:
        threads.run(fill, parts, team, advance)
    return table
