"""Exact distances for many pairs, one to a lane: listed pairs, or whole tables.

Beyond its threshold, a pair may get infinity instead. Each kernel returns whether every distance can be
trusted. One that cannot has overflowed, or is small enough to have lost squares to underflow.
"""

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_each, load_some, local, store, store_rows, store_some
from ...runtime.simd import bits, full, lane, least, like, maximum, minimum, ramp, sqrt, where
from ...runtime.vector import Lanes
from ..distance import SAFE
from .lanes import Workspace, lay_out, pick, warp
from .recurrence import Recurrence
from .series import Series

GROUP = cpu.DOUBLES
TILE = 4  # queries whose sums advance together, to hide the latency of adding
_TILE_SIZE = TILE * GROUP


@inline
def _group(values: np.ndarray, at: int) -> Lanes:
    """GROUP values, repeating the first where they run out."""
    some = load_some(values, at, values.size - at, GROUP)
    return where(ramp(some) < values.size - at, some, lane(some, 0))


@inline
def _limits(metric: Recurrence, thresholds: Lanes) -> Lanes:
    squares = thresholds * thresholds * (1 + 2.0**-50)  # two squares can have the same root
    return maximum(squares if metric.rooted else thresholds, SAFE)


@inline
def _report(metric: Recurrence, totals: Lanes, limits: Lanes, out: np.ndarray, at: int, count: int) -> bool:
    store_some(out, at, sqrt(totals) if metric.rooted else totals, count)
    return not bits((totals <= SAFE) | (minimum(totals, limits) == np.inf))


@jit
def measure(
    metric: Recurrence,
    a: Series,
    b: Series,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    thresholds: np.ndarray,
    space: Workspace,
    out: np.ndarray,
) -> bool:
    """Each pair has its own radius and threshold."""
    trusted = True
    for at in range(0, out.size, GROUP):
        limits = _limits(metric, _group(thresholds, at))
        n = lay_out(a, _group(a_indices, at), like(limits, 0), space.a)
        m = lay_out(b, _group(b_indices, at), like(limits, np.inf), space.b)
        totals = warp(metric, space, a.channels, n, m, _group(radii, at), limits)
        trusted &= _report(metric, totals, limits, out, at, out.size - at)
    return trusted


@inline
def _spread(series: Series, i: int, out: np.ndarray) -> None:
    """Lay one series in every lane."""
    start, n, channels = series.starts[i], series.lengths[i], series.channels
    for c in range(channels):
        for t in range(n):
            store(out, (t * channels + c) * GROUP, full(load(series.values, start + c * n + t, 1), 1, GROUP))


@jit
def tabulate(
    metric: Recurrence,
    a: Series,
    b: Series,
    indices: np.ndarray,
    radii: np.ndarray,
    thresholds: np.ndarray,
    space: Workspace,
    out: np.ndarray,
) -> bool:
    """out[q, i] for every series q of `a`, with its threshold, and series indices[i] of `b`.

    `radii` goes by the length of a pair's longer series.
    """
    trusted, count = True, indices.size
    for at in range(0, count, GROUP):
        m = lay_out(b, _group(indices, at), full(np.inf, 1, GROUP), space.b)
        widest = pick(radii, m)
        for q in range(thresholds.size):
            if at == 0 or thresholds.size > 1:
                _spread(a, q, space.a)
            n, limits = a.lengths[q], _limits(metric, full(thresholds[q], 1, GROUP))
            totals = warp(metric, space, a.channels, like(m, n), m, maximum(widest, radii[n]), limits)
            trusted &= _report(metric, totals, limits, out, q * count + at, count - at)
    return trusted


@inline
def _squares(a: Series, starts: Lanes, at: int, laid_out: np.ndarray, place: int) -> Lanes:
    gaps = load_each(a.values, starts, at, 1, 1) - load(laid_out, place * GROUP, GROUP)
    return gaps * gaps


@jit
def tabulate_unwarped(
    metric: Recurrence, a: Series, b: Series, indices: np.ndarray, laid_out: np.ndarray, out: np.ndarray
) -> bool:
    """`tabulate` for DTW with one length and a radius of 0, which is the Euclidean distance."""
    trusted, count, queries, n, channels = True, indices.size, a.lengths.size, a.lengths[0], a.channels
    far, sums = full(np.inf, 1, GROUP), local(_TILE_SIZE, np.float64)
    for at in range(0, count, GROUP):
        lay_out(b, _group(indices, at), far, laid_out)
        for q in range(0, queries, TILE):
            starts = pick(a.starts, minimum(ramp(full(0, 1, TILE)) + q, queries - 1))
            totals = full(0.0, TILE, GROUP)
            for t in range(n if channels == 1 else 0):
                totals = _squares(a, starts, t, laid_out, t) + totals
            for t in range(0 if channels == 1 else n):
                costs = full(0.0, TILE, GROUP)
                for c in range(channels):
                    costs = costs + _squares(a, starts, c * n + t, laid_out, t * channels + c)
                totals = costs + totals
            store_rows(sums, 0, totals, GROUP)
            for i in range(least(TILE, queries - q)):
                own = load(sums, i * GROUP, GROUP)
                trusted &= _report(metric, own, far, out, (q + i) * count + at, count - at)
    return trusted
