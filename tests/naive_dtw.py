"""Slow, plain definitions of everything in DTW. They share no code with fastknn.

A series is an array (length,) or (channels, length), without padding.
"""

import math

import numba
import numpy as np


@numba.njit
def _totals(a, b, radius, scale):
    """totals[i + 1, j + 1] is the least cost of a path to (i, j)."""
    n, m = a.shape[1], b.shape[1]
    totals = np.full((n + 1, m + 1), np.inf)
    totals[0, 0] = 0
    for i in range(n):
        for j in range(max(0, i - radius - max(0, n - m)), min(m, i + 1 + radius + max(0, m - n))):
            cost = 0.0
            for channel in range(a.shape[0]):
                gap = (a[channel, i] - b[channel, j]) * scale
                cost += gap * gap
            totals[i + 1, j + 1] = cost + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    return totals


def _mean(values):
    """Value j goes to partial sum j % 8, and neighbouring sums are then joined."""
    sums = np.cumsum(np.append(values, np.zeros(-len(values) % 8)).reshape(-1, 8), axis=0)[-1]
    while len(sums) > 1:
        sums = sums[::2] + sums[1::2]
    return sums[0] / len(values)


def _standard(values):
    values = np.ldexp(values, max(-1022, min(1022, 1 - math.frexp(np.abs(values).max())[1])))
    values = values - values[0]
    values = values - _mean(values)
    return values / (math.sqrt(_mean(values * values)) or 1)


def prepared(series, normalize=False):
    series = np.array(series, np.float64, ndmin=2, order="C")
    return np.array([_standard(channel) for channel in series]) if normalize else series


def _warp(a, b, window=None, band=None, squared=False):
    longer = max(a.shape[1], b.shape[1])
    radius = band if band is not None else longer if window is None else math.ceil(window * longer - 1e-9)
    scale, totals = 1.0, _totals(a, b, radius, 1.0)
    if not 2.0**-500 < totals[-1, -1] < math.inf:
        scale = 2.0**600 if totals[-1, -1] < 1 else 2.0**-600
        totals = _totals(a, b, radius, scale)
    total = float(totals[-1, -1])
    return totals, total / scale / scale if squared else math.sqrt(total) / scale


def path(a, b, normalize=False, **options):
    """(path, distance)"""
    totals, distance = _warp(prepared(a, normalize), prepared(b, normalize), **options)
    cells = [(len(totals) - 1, len(totals[0]) - 1)]
    while cells[-1] != (1, 1):
        i, j = cells[-1]
        cells.append(min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=totals.__getitem__))
    return [(i - 1, j - 1) for i, j in reversed(cells)], distance


def table(queries, rows, normalize=False, **options):
    queries, rows = ([prepared(one, normalize) for one in some] for some in (queries, rows))
    return np.array([[_warp(query, row, **options)[1] for row in rows] for query in queries])


def nearest(distances, k, allowed=True):
    """(distances, indices) from a table, among the pairs that are `allowed`."""
    indices = np.argsort(np.where(allowed, distances, np.nan), kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, 1), indices


def matches(recording, pattern, normalize=True, **options):
    """(distances, starts) of every match that the greedy rule takes."""
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(recording, np.float64), len(pattern))
    starts = np.flatnonzero(~np.isnan(windows).any(axis=1))
    distances, taken = table([pattern], windows[starts], normalize, **options)[0], []
    for place in np.argsort(distances, kind="stable"):
        if (np.abs(starts[taken] - starts[place]) >= len(pattern)).all():
            taken.append(place)
    return distances[taken], starts[taken]
