"""The DTW cascade on the device: the bounds of `elastic.bounds`, and warping with one pair to a thread.

A thread holds STRIP rows of the matrix in registers and sweeps them across the band. It takes its next pair
as soon as one is abandoned, so no thread waits for a neighbour's longer job.
"""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np
from numba import cuda

from ...runtime import gpu
from ...runtime.gpu import Array
from ..elastic import bounds
from ..elastic.codes import CEILING, FLOOR, HIGH, LOW, MEAN, SHAPE, VALUE
from ..elastic.recurrence import Recurrence, best_move
from .scalars import maximum, on_device

STRIP = 16
TILE = 4  # queries that share each load of a PAA
PAIR_THREADS = 8  # that share a pair's bound, so that together they read whole sectors
START, LENGTH = 0, 1  # the rows of a collection's `places`
ZERO = np.float32(0)

_outside, _keogh_term = on_device(bounds.outside), on_device(bounds.keogh_term)
_webb_term = on_device(bounds.webb_term, keogh_term=_keogh_term)


@cuda.jit
def lb_paa(queries: Array, rows: Array, span: float, lowers: Array, priority: Array) -> None:
    """Fill the tables [query][row] from PAA laid out as [kind][segment and channel][series]."""
    sums, count = cuda.local.array((3, TILE), np.float32), lowers.shape[1]
    for item in range(cuda.grid(1), lowers.size // TILE, cuda.gridsize(1)):
        q, r = item // count * TILE, item % count
        for t in range(TILE):
            sums[0, t] = sums[1, t] = sums[2, t] = 0
        for j in range(rows.shape[1]):
            mean, low, high, shape = rows[MEAN, j, r], rows[LOW, j, r], rows[HIGH, j, r], rows[SHAPE, j, r]
            for t in range(TILE):
                sums[0, t] += _outside(mean, queries[LOW, j, q + t], queries[HIGH, j, q + t]) ** 2
                sums[1, t] += _outside(queries[MEAN, j, q + t], low, high) ** 2
                sums[2, t] += (queries[SHAPE, j, q + t] - shape) ** 2
        for t in range(TILE):
            lower = maximum(sums[0, t], sums[1, t])
            lowers[q + t, r] = lower * span
            priority[q + t, r] = lower + sums[2, t] * np.float32(bounds.SHAPE_WEIGHT)


@cuda.jit
def lb_webb(
    mine: Array,
    a_places: Array,
    theirs: Array,
    b_places: Array,
    channels: int,
    qs: Array,
    rs: Array,
    out: Array,
) -> None:
    """Sum to out[0][pair] LB_Webb, and to out[1][pair] LB_Keogh on the rows."""
    for item in range(cuda.grid(1), qs.size * PAIR_THREADS, cuda.gridsize(1)):
        pair, member = item // PAIR_THREADS, item % PAIR_THREADS
        a, n = a_places[START, qs[pair]], a_places[LENGTH, qs[pair]]
        b, m = b_places[START, rs[pair]], b_places[LENGTH, rs[pair]]
        both = rows = ZERO
        for c in range(channels):
            for j in range(member, min(n, m), PAIR_THREADS):
                x, y = np.uint64(a + c * n + j), np.uint64(b + c * m + j)
                value, low, high = mine[VALUE, x], theirs[LOW, y], theirs[HIGH, y]
                both += _keogh_term(theirs[VALUE, y], mine[LOW, x], mine[HIGH, x])
                both += _webb_term(value, mine[FLOOR, x], mine[CEILING, x], low, high)
                rows += _keogh_term(value, low, high)
        cuda.atomic.add(out, (0, pair), both)
        cuda.atomic.add(out, (1, pair), rows)


@functools.cache
def warp(real: type, several: bool) -> Callable[..., None]:
    """The kernel for float32, which abandons pairs, or float64, which keeps the exact distance's bits."""
    exact, far, zero = real is np.float64, real(math.inf), real(0)
    times = cuda.libdevice.dmul_rn if exact and not gpu.SIMULATED else operator.mul  # is never fused
    # DTW reads only the gap and the totals, and the band is masked apart.
    local_cost = on_device(Recurrence.local_cost, fma=gpu.function(lambda a, b, mask: times(a, b)))
    moves, best = on_device(Recurrence.moves), on_device(best_move, minimum=min)

    @gpu.function
    def square(gap: float) -> float:
        return local_cost(0, 0, gap, 0, 0, 0, 0)

    @gpu.function
    def column(costs: Array, totals: Array, up: float, corner: float) -> None:
        for h in range(STRIP):
            cost = costs[h] if several else square(costs[h])
            shared, by_both, by_a, by_b = moves(0, cost, corner, up, totals[h], 0, 0, 0)
            up, corner = best(shared, by_both, by_b, by_a), totals[h]
            totals[h] = up

    @cuda.jit
    def kernel(
        mine: Array,
        a_places: Array,
        theirs: Array,
        b_places: Array,
        channels: int,
        qs: Array,
        rs: Array,
        radii: Array,
        limits: Array,
        rests: Array,
        edges: Array,
        out: Array,
    ) -> None:
        """Set out[pair] to the squared distance, or to infinity once that must exceed limits[pair].

        rests[pair] is LB_Keogh on the rows. edges[j - i - low + STRIP][thread] is the row above a strip.
        """
        rows, costs = cuda.local.array(STRIP, real), cuda.local.array(STRIP, real)
        totals = cuda.local.array(STRIP, real)
        thread, i, rest = cuda.grid(1), 0, zero
        pair = thread if thread < edges.shape[1] else qs.size
        while pair < qs.size:
            a, n = a_places[START, qs[pair]], a_places[LENGTH, qs[pair]]
            b, m = b_places[START, rs[pair]], b_places[LENGTH, rs[pair]]
            low, high = max(min(0, m - n) - radii[pair], 1 - n), min(max(0, m - n) + radii[pair], m - 1)
            for h in range(STRIP):
                rows[h], totals[h] = mine[VALUE, a + min(i + h, n - 1)], far
            first, end, least = max(0, i + low), min(m, i + STRIP + high), far
            corner = zero if i == 0 else edges[first - 1 - i - low + STRIP, thread] if first else far
            for j in range(first, end):
                place, value = np.uint64(j - i - low), theirs[VALUE, np.uint64(b + j)]
                up = edges[place + np.uint64(STRIP), thread] if i and j - i < high else far
                for h in range(STRIP):  # a single channel is squared later, where that can be fused
                    costs[h] = square(rows[h] - value) if several else rows[h] - value
                if several:
                    for c in range(1, channels):
                        value = theirs[VALUE, b + c * m + j]
                        for h in range(STRIP):
                            costs[h] += square(mine[VALUE, a + c * n + min(i + h, n - 1)] - value)
                if not low + STRIP - 1 <= j - i <= high:
                    top, bottom = np.int32(j - i - high), np.int32(j - i - low)
                    for h in range(STRIP):
                        costs[h] = costs[h] if (top <= h) & (h <= bottom) else far
                column(costs, totals, up, corner)
                edges[place, thread], corner, least = totals[STRIP - 1], up, min(least, totals[STRIP - 1])

            if not exact:
                rest = rest if i else rests[pair]
                for c in range(channels):
                    for t in range(i, min(i + STRIP, min(n, m))):
                        y = b + c * m + t
                        rest -= _keogh_term(mine[VALUE, a + c * n + t], theirs[LOW, y], theirs[HIGH, y])
            i += STRIP
            if i >= n or (not exact and least + rest > limits[pair]):
                result = far
                for h in range(STRIP):
                    result = totals[h] if i - STRIP + h == n - 1 else result
                out[pair], pair, i = result, pair + edges.shape[1], 0

    return kernel
