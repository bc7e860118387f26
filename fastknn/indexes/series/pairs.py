"""DTW between two series: one distance, or its path."""

import functools
from math import inf, sqrt
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from ...inputs.layouts import Layout
from ...kernels.distance import SAFE
from ...kernels.elastic import diagonals
from ...metrics.elastic import DTW
from ...runtime import subnormals, work
from ...runtime.jit import entry
from . import series
from .exact import NO_PATH, NO_SPACE, align

TOO_LARGE = "too large for float64; rescale the series"


def dtw_metric(window: float | None, band: int | None, squared: bool, normalize: bool, layout: Layout) -> DTW:
    metric = DTW(window, band, normalize, layout)
    metric.rooted = not squared
    return metric


class _Aligner:
    """Aligns users' pairs under one set of options. In a short pair, each call that Python makes shows."""

    def __init__(self, *options: Any) -> None:
        metric = self._metric = dtw_metric(*options)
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
            raise ValueError(f"the distance from a to b is {TOO_LARGE}")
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
