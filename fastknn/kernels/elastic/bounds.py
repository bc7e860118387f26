"""Lower bounds on DTW, from float32 codes.

Series go through an affine transform and are rounded to float32. Along one path, DTW is a Euclidean distance
over at most (n + m) * channels terms. So rounding moves every path's distance, and hence the least, by at
most sqrt((n + m) * channels) times the largest error in a value: that is a series' error bound, and the
inequalities in `scan.filters` hold. Sums of that many float32 terms are covered by the factors s and t.

The bounds are on the rounded series, channel by channel. Let b be a stored series and a the query. Their
middles are taken to be at the same time, about which the band is symmetric: its radius grows by half the
difference in length. Beyond its ends, a series' envelope stays as it is at the end.

LB_Webb. Every column j of the matrix holds a cell of the path, which costs at least b[j]'s squared distance
from a's envelope. That is the column's term, and their sum is LB_Keogh (Keogh and Ratanamahatana, "Exact
indexing of dynamic time warping", 2005). The row's term is h * h - l * l. Here h is a[i]'s distance from b's
envelope; say a[i] is above it. l is how far the greatest of a's lower envelope near i is above it, or 0, so
l <= h. A cell (i, j) with b[j] at x below the envelope's top costs (h + x) ** 2, its column's term is at most
(l + x) ** 2, and the difference is at least h * h - l * l. So the terms of rows and columns may be added
(Webb and Petitjean, "Tight lower bounds for Dynamic Time Warping", 2021). The first and last cells count
whole, in place of their rows and columns, and only the times that both series have get terms. A row's term
may cancel, but its error is small beside h * h, which the path pays in that row.

LB_PAA (Keogh and Ratanamahatana). Over a segment, the columns' terms add up to at least its length times the
squared distance of b's mean from the range of a's envelope, by Jensen's inequality; likewise with a and b
swapped. Rounding a mean is no worse than rounding each value again, which the error bound also covers.
"""

import numpy as np

from ...runtime.jit import inline
from ...runtime.memory import load, store, store_some
from ...runtime.simd import fma, full, lane, least, maximum, minimum, ramp, sum_lanes, where
from ...runtime.vector import Lanes
from .codes import CEILING, FLOOR, HIGH, LANES, LOW, SHAPE, Codes

SHAPE_WEIGHT = 0.05  # pairs are tried in order of their bound plus this much of the distance between shapes


@inline
def outside(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """How far a value is from a range; 0 for NaN."""
    return maximum(maximum(value - high, low - value), 0.0)


@inline
def keogh_term(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    gap = value - minimum(maximum(value, low), high)
    return gap * gap


@inline
def webb_term(value: Lanes, floor: Lanes, ceiling: Lanes, low: Lanes, high: Lanes) -> Lanes:
    near = maximum(maximum(floor - high, low - ceiling), 0.0)
    return keogh_term(value, low, high) - near * near


@inline
def lb_paa(queries: Codes, q: int, rows: Codes, group: int, span: int) -> tuple[Lanes, Lanes]:
    """For a group of stored series: a lower bound, and the squared distance between shapes."""
    size = rows.paa.shape[2] * rows.paa.shape[3] * LANES
    own, at = (q // LANES) * 4 * size + q % LANES, group * 4 * size
    one = other = shapes = full(np.float32(0), 1, LANES)
    mine, theirs, low, high = queries.paa, rows.paa, LOW * size, HIGH * size
    for j in range(0, size, LANES):
        a, b = own + j, at + j
        x = outside(load(theirs, b, LANES), load(mine, a + low, 1), load(mine, a + high, 1))
        y = outside(load(mine, a, 1), load(theirs, b + low, LANES), load(theirs, b + high, LANES))
        z = load(mine, a + SHAPE * size, 1) - load(theirs, b + SHAPE * size, LANES)
        one, other, shapes = fma(x, x, one), fma(y, y, other), fma(z, z, shapes)
    return maximum(one, other) * span, shapes * span


@inline
def _channel_terms(
    mine: np.ndarray,
    a: int,
    theirs: np.ndarray,
    b: int,
    count: int,
    rows: bool,
    fresh: bool,
    out: np.ndarray,
    at: int,
) -> Lanes:
    """One channel's first `count` terms of rows or of columns: add them to `out`, and return their sum."""
    total, a_size, b_size = full(np.float32(0), 1, LANES), mine.shape[1], theirs.shape[1]
    left = ramp(total)
    for j in range(0, count, LANES):
        x, y = a + j, b + j
        if rows:
            floor, ceiling = load(mine, FLOOR * a_size + x, LANES), load(mine, CEILING * a_size + x, LANES)
            low, high = load(theirs, LOW * b_size + y, LANES), load(theirs, HIGH * b_size + y, LANES)
            term = webb_term(load(mine, x, LANES), floor, ceiling, low, high)
        else:
            low, high = load(mine, LOW * a_size + x, LANES), load(mine, HIGH * a_size + x, LANES)
            term = keogh_term(load(theirs, y, LANES), low, high)
        term = where(left < count, term, 0.0)
        store(out, at + j, term if fresh else term + load(out, at + j, LANES))
        total, left = total + term, left + LANES
    return total


@inline
def _clear_around(out: np.ndarray, at: int, skip: int, count: int, length: int) -> None:
    """Zeros for a series' samples that have no term, but for its first."""
    for t in range(1, skip, LANES):
        store_some(out, at + t, full(np.float32(0), 1, LANES), skip - t)
    for t in range(skip + count, length, LANES):
        store(out, at + t, full(np.float32(0), 1, LANES))


@inline
def lb_webb(
    queries: Codes, q: int, rows: Codes, r: int, channels: int, limit: float, out: np.ndarray, slot: int
) -> bool:
    """Whether a pair's bound is within the limit. If so, out[rows, columns][slot][time] holds its terms."""
    i, j = np.uintp(q), np.uintp(r)  # spares the checks for negative indices
    n, m, mine, theirs = queries.series.lengths[i], rows.series.lengths[j], queries.planes, rows.planes
    a, b, inner = queries.series.starts[i], rows.series.starts[j], least(n, m) - 2
    a_skip, b_skip = (n >> 1) - (inner >> 1), (m >> 1) - (inner >> 1)  # the samples before the first term
    row_at = slot * (out.size // (2 * LANES))
    column_at = row_at + out.size // 2
    head = tail = full(np.float32(0), 1, 1)
    total = full(np.float32(0), 1, LANES)
    for c in range(channels):
        x, y = a + c * n, b + c * m
        first = load(mine, x, 1) - load(theirs, y, 1)
        last = load(mine, x + n - 1, 1) - load(theirs, y + m - 1, 1)
        head, tail = fma(first, first, head), fma(last, last, tail)
        total = total + _channel_terms(
            mine, x + a_skip, theirs, y + b_skip, inner, False, c == 0, out, column_at + b_skip
        )
    ends = lane(tail + head if n + m > 2 else tail, 0)
    if not sum_lanes(total) + ends <= limit:
        return False
    for c in range(channels):
        x, y = a + c * n + a_skip, b + c * m + b_skip
        total = total + _channel_terms(mine, x, theirs, y, inner, True, c == 0, out, row_at + a_skip)
    if not sum_lanes(total) + ends <= limit:
        return False
    if n != m:
        _clear_around(out, row_at, a_skip, inner, n)
        _clear_around(out, column_at, b_skip, inner, m)
    store(out, column_at + m - 1, full(np.float32(0), 1, 1))
    store(out, row_at + n - 1, tail)
    return True
