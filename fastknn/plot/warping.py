"""How DTW lines two series up."""

import functools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from ..indexes.series import series
from ..indexes.series.pairs import dtw_path
from ..inputs import checks
from ..inputs.layouts import Layout
from ..metrics.elastic import band_of
from .canvas import LITERAL, axes_or_new

LINKS = 80  # more lines than this between two series run together
PIXELS = 400  # the most samples of each series in the picture of their gaps


def _spread(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` positions, evenly spaced, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _warped(
    a: ArrayLike, b: ArrayLike, normalize: bool, layout: Layout, window: float | None, band: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Both series as DTW sees them, their path, and a title that gives the distance."""
    path, distance = dtw_path(a, b, normalize=normalize, layout=layout, window=window, band=band)
    title = f"DTW distance {distance:.4g}"
    return *series.pair(a, b, normalize, layout), np.array(path), title


def alignment(
    a: ArrayLike,
    b: ArrayLike,
    *,
    window: float | None = None,
    band: int | None = None,
    normalize: bool = False,
    layout: Layout = None,
    channel: int = 0,
    names: Sequence[str] = ("a", "b"),
    ax: Axes | None = None,
) -> Axes:
    """Draw one series above the other, with lines between the samples that DTW matches.

    Parameters
    ----------
    a, b, window, band, normalize, layout
        As for `fastknn.dtw`.
    channel : int
        The channel to draw. All of them decide the path.
    names : pair of str
        What to call the two series.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from fastknn import plot
    >>> plot.alignment([0, 0, 0, 3, 1, 0, 0, 0], [0, 2, 1, 0, 0, 0, 0, 0], band=1).get_title()
    'DTW distance 3'
    """
    a, b, path, title = _warped(a, b, normalize, layout, window, band)
    if checks.whole_number(channel, "channel", 0) >= len(a):
        raise ValueError(f"channel must be below the number of channels, {len(a)}, not {channel}")
    upper, lower = a[channel] - a[channel].min(), b[channel] - b[channel].max()
    upper += 0.25 * max(upper.max(), -lower.min()) or 1.0

    ax = axes_or_new(ax, (7, 3.5))
    links = [[(i, upper[i]), (j, lower[j])] for i, j in path[_spread(len(path), LINKS)]]
    ax.add_collection(LineCollection(links, colors="0.7", linewidths=0.6))
    ax.plot(upper, color="C0")
    ax.plot(lower, color="C1")
    ax.set_yticks([upper.mean(), lower.mean()], names, rotation=90, va="center", **LITERAL)
    ax.tick_params(left=False)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="sample", title=title + f", channel {channel} shown" * (len(a) > 1))
    return ax


def warping_path(
    a: ArrayLike,
    b: ArrayLike,
    *,
    window: float | None = None,
    band: int | None = None,
    normalize: bool = False,
    layout: Layout = None,
    names: Sequence[str] = ("a", "b"),
    ax: Axes | None = None,
) -> Axes:
    """Draw the best warping path inside its band, over the gaps between the samples of `a` and of `b`.

    A darker cell is a wider gap. Dashes mark the band, and the cells outside it are faded.

    Parameters
    ----------
    a, b, window, band, normalize, layout, names, ax
        As for `alignment`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from fastknn import plot
    >>> plot.warping_path([1, 2, 3], [1, 2, 2, 3]).lines[0].get_xydata().tolist()
    [[0.0, 0.0], [1.0, 1.0], [1.0, 2.0], [2.0, 3.0]]
    """
    a, b, path, title = _warped(a, b, normalize, layout, window, band)
    (n, m), (across, up) = (a.shape[1], b.shape[1]), names
    xs, ys = a[:, _spread(n, PIXELS)], b[:, _spread(m, PIXELS)]
    gaps = functools.reduce(np.hypot, (x - y[:, None] for x, y in zip(xs, ys, strict=True)), np.zeros(1))

    ax = axes_or_new(ax, (4.5, 4.5))
    extent = (-0.5, n - 0.5, -0.5, m - 0.5)
    ax.imshow(gaps, "Blues", origin="lower", extent=extent, aspect="auto")
    ax.plot(*path.T, color="C3", zorder=3)
    radius = band_of(window, band).radius_for(max(n, m))
    if radius < min(n, m) - 1:
        ends = np.array(extent[:2])
        below, above = ends - radius - max(n - m, 0) - 0.5, ends + radius + max(m - n, 0) + 0.5
        ax.fill_between(ends, below, below - m, color="white", alpha=0.7, linewidth=0)
        ax.fill_between(ends, above, above + m, color="white", alpha=0.7, linewidth=0)
        ax.plot(ends, below, "k--", linewidth=0.8)
        ax.plot(ends, above, "k--", linewidth=0.8)
        title += f", band {radius}"
    ax.set(xlim=extent[:2], ylim=extent[2:], title=title)
    ax.locator_params(integer=True, nbins=6)
    ax.set_xlabel(f"sample of {across}", **LITERAL)
    ax.set_ylabel(f"sample of {up}", **LITERAL)
    return ax
