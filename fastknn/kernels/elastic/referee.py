"""The referee's distances for many pairs, one to a lane: listed pairs, or whole tables.

Beyond its bound, a pair may get infinity instead. Each kernel returns whether every distance can be trusted.
One that cannot has overflowed, or is small enough to have lost squares to underflow.
"""

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_each, load_some, local, store, store_rows, store_some
from ...runtime.simd import bits, full, lane, least, like, maximum, minimum, ramp, sqrt, where
from ...runtime.vector import Lanes
from ..distance import SAFE
from .lanes import Loom, lay_out, pick, warp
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
def _limits(bounds: Lanes) -> Lanes:
    return maximum(bounds * bounds * (1 + 2.0**-50), SAFE)  # two squares can share a root


@inline
def _report(totals: Lanes, limits: Lanes, squared: bool, out: np.ndarray, at: int, count: int) -> bool:
    store_some(out, at, totals if squared else sqrt(totals), count)
    return not bits((totals <= SAFE) | (minimum(totals, limits) == np.inf))


@jit
def measure(
    a: Series,
    b: Series,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    bounds: np.ndarray,
    squared: bool,
    loom: Loom,
    out: np.ndarray,
) -> bool:
    """Each pair has its own radius and bound."""
    trusted = True
    for at in range(0, out.size, GROUP):
        limits = _limits(_group(bounds, at))
        n = lay_out(a, _group(a_indices, at), like(limits, 0), loom.a)
        m = lay_out(b, _group(b_indices, at), like(limits, np.inf), loom.b)
        totals = warp(loom, a.channels, n, m, _group(radii, at), limits)
        trusted &= _report(totals, limits, squared, out, at, out.size - at)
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
    a: Series,
    b: Series,
    indices: np.ndarray,
    radii: np.ndarray,
    bounds: np.ndarray,
    squared: bool,
    loom: Loom,
    out: np.ndarray,
) -> bool:
    """out[q, i] for every series q of `a`, with its bound, and series indices[i] of `b`.

    `radii` goes by the length of a pair's longer series.
    """
    trusted, count = True, indices.size
    for at in range(0, count, GROUP):
        m = lay_out(b, _group(indices, at), full(np.inf, 1, GROUP), loom.b)
        widest = pick(radii, m)
        for q in range(bounds.size):
            if at == 0 or bounds.size > 1:
                _spread(a, q, loom.a)
            n, limits = a.lengths[q], _limits(full(bounds[q], 1, GROUP))
            totals = warp(loom, a.channels, like(m, n), m, maximum(widest, radii[n]), limits)
            trusted &= _report(totals, limits, squared, out, q * count + at, count - at)
    return trusted


@inline
def _squares(a: Series, starts: Lanes, at: int, laid_out: np.ndarray, place: int) -> Lanes:
    gaps = load_each(a.values, starts, at, 1, 1) - load(laid_out, place * GROUP, GROUP)
    return gaps * gaps


@jit
def tabulate_unwarped(
    a: Series, b: Series, indices: np.ndarray, squared: bool, laid_out: np.ndarray, out: np.ndarray
) -> bool:
    """`tabulate` for one length and a radius of 0, where the only path is the diagonal."""
    trusted, count, queries, n, channels = True, indices.size, a.lengths.size, a.lengths[0], a.channels
    far, sums = full(np.inf, 1, GROUP), local(_TILE_SIZE, np.float64)
    for at in range(0, count, GROUP):
        lay_out(b, _group(indices, at), far, laid_out)
        for q in range(0, queries, TILE):
            starts, totals = (
                pick(a.starts, minimum(ramp(full(0, 1, TILE)) + q, queries - 1)),
                full(0.0, TILE, GROUP),
            )
            for t in range(n if channels == 1 else 0):
                totals = _squares(a, starts, t, laid_out, t) + totals
            for t in range(0 if channels == 1 else n):
                costs = full(0.0, TILE, GROUP)
                for c in range(channels):
                    costs = costs + _squares(a, starts, c * n + t, laid_out, t * channels + c)
                totals = costs + totals
            store_rows(sums, 0, totals, GROUP)
            for i in range(least(TILE, queries - q)):
                trusted &= _report(
                    load(sums, i * GROUP, GROUP), far, squared, out, (q + i) * count + at, count - at
                )
    return trusted
