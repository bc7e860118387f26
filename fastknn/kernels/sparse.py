"""Search among sparse rows: an inverted index filters, and the dense exact distance refines.

The filter sees every metric as  base(a) + base(b) - 2 * score(a, b),  where only the columns that both rows
fill add to the score. In float32, on values scaled so that a typical row's largest is about 1:

    SQUARES    base = sum(a * a)    score = sum(a * b)
    ANGLES     the same, on rows scaled to a base of 1/2; a row of zeros has that base too
    ABSOLUTE   base = sum(|a|)      score = sum(min(|a|, |b|)) where the signs agree

The terms of a score have magnitudes that sum to at most B / 2, where B is the sum of the two bases. A query
with m values adds at most m terms, so with the rounding of the values, the bases and the last few operations,
the estimate is within (m + 8) * 2**-23 * B of the truth while m is below 2**23. The exact distance is within
2**-21 * B of it. So an error bound of (m + 16) * 2**-22 * B covers both, and FLOOR covers what underflows.
A row or query whose base reaches HUGE is measured against everything, so that no score overflows.

The estimate is exact for small whole numbers, such as counts, whose distances tie in masses. Then the first k
rows that pass win every tie.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline, jit, piece
from ..runtime.memory import load, store
from ..runtime.simd import (
    bits,
    fma,
    full,
    greatest,
    lane,
    least,
    lowest_bit,
    maximum,
    minimum,
    ramp,
    view,
    where,
)
from ..runtime.vector import Lanes
from .distance import SUMS, Distance
from .selection import FARTHEST_32, as_float32, minima_bound
from .selection import LANES as GROUPED

SQUARES, ANGLES, ABSOLUTE = range(3)
LANES = 64
FLOOR = 2.0**-100
HUGE = 2.0**100
EXACT = 2.0**22  # bases of whole numbers up to this, and all that is made of two of them, fit in float32
LEAST_ANGLE = 2.0**-60  # under ANGLES smaller values are raised to this, so that no product underflows
_MINUS_ZERO = int(np.float32(-0.0).view(np.int32))


class Csr(NamedTuple):
    """Rows whose columns are sorted and distinct, with no stored zeros."""

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray


class Postings(NamedTuple):
    """Encoded rows, column by column. A column that many rows fill is also kept whole, for vector code."""

    values: np.ndarray  # float32
    places: np.ndarray  # uint16: the row of each value
    offsets: np.ndarray  # where each column starts
    slots: np.ndarray  # each column's row in `common`, or -1
    common: np.ndarray  # float32 [slot][row], padded to whole LANES
    bases: np.ndarray  # float32, padded likewise; infinite if the row is not allowed, NaN if it is HUGE
    whole: np.ndarray  # uint8, padded likewise: `_is_whole`
    scale: float  # a power of two
    form: int


class Measured(NamedTuple):
    """Each query's measured rows, and the row at which its search goes on."""

    measured: np.ndarray
    indices: np.ndarray
    counts: np.ndarray
    cursors: np.ndarray


class Scratch(NamedTuple):
    scores: np.ndarray  # float32, one for each base
    keys: np.ndarray  # int32, LANES more
    encoded: np.ndarray  # float32, one for each value of the queries
    pair: np.ndarray  # float64 [2][each value of a query and a row, and SUMS more], zeros between uses


@piece
def _encode_row(rows: Csr, row: int, form: int, scale: float, out: np.ndarray) -> float:
    """Write a row's values as the filter sees them, and return its base."""
    start, stop, base, peak = rows.offsets[row], rows.offsets[row + 1], 0.0, 0.0
    if form != ANGLES:
        for i in range(start, stop):
            value = rows.values[i] * scale
            out[i], base = value, base + (abs(value) if form == ABSOLUTE else value * value)
        return base
    for i in range(start, stop):
        peak = greatest(abs(np.float64(rows.values[i])), peak)
    for i in range(start, stop):
        base += (rows.values[i] / peak) * (rows.values[i] / peak)
    for i in range(start, stop):
        value = rows.values[i] / peak / math.sqrt(2 * base)
        out[i] = greatest(value, LEAST_ANGLE) if value > 0 else least(value, -LEAST_ANGLE)
    return 0.5


@inline
def _is_whole(rows: Csr, row: int, form: int, scale: float, base: float) -> bool:
    """Whether the filter holds the row exactly."""
    unit = scale if form == ABSOLUTE else scale * scale
    whole = form != ANGLES and unit > FLOOR and base <= EXACT * unit < HUGE
    for i in range(rows.offsets[row], rows.offsets[row + 1] if whole else 0):
        whole &= rows.values[i] == np.floor(rows.values[i])
    return whole


@jit
def encode(
    rows: Csr, form: int, scale: float, values: np.ndarray, bases: np.ndarray, whole: np.ndarray
) -> None:
    for row in range(rows.offsets.size - 1):
        base = _encode_row(rows, row, form, scale, values)
        bases[row], whole[row] = base if base < HUGE else np.nan, _is_whole(rows, row, form, scale, base)
        for i in range(rows.offsets[row], rows.offsets[row + 1] if base >= HUGE else 0):
            values[i] = 0


@inline
def _add_term(score: Lanes, a: float, b: Lanes, form: int) -> Lanes:
    if form == ABSOLUTE:
        return score + maximum(minimum(b if a > 0 else 0 - b, abs(a)), 0.0)
    return fma(a, b, score)


@piece
def _score(postings: Postings, terms: np.ndarray, encoded: np.ndarray, scores: np.ndarray) -> None:
    """Score every row against one query. Under ANGLES, a score stays -0.0 only if nothing is added to it."""
    for i in range(0, scores.size, LANES):
        store(scores, i, full(np.float32(-0.0), 1, LANES))
    for j in range(terms.size):
        a, slot = encoded[j], postings.slots[terms[j]]
        if slot >= 0:
            for i in range(0, scores.size, LANES):
                column = load(postings.common, slot * scores.size + i, LANES)
                store(scores, i, _add_term(load(scores, i, LANES), a, column, postings.form))
            continue
        start, stop = postings.offsets[terms[j]], postings.offsets[terms[j] + 1]
        places, values = postings.places[start:stop], postings.values[start:stop]
        for i in range(places.size):
            score = _add_term(full(scores[places[i]], 1, 1), a, full(values[i], 1, 1), postings.form)
            scores[places[i]] = lane(score, 0)


@inline
def _read_uppers(source: tuple[np.ndarray, np.ndarray, float, float], i: int) -> Lanes:
    bases, scores, error, own = source
    uppers = (
        load(bases, i, GROUPED) * (1 + error) - 2 * load(scores, i, GROUPED) + (own * (1 + error) + FLOOR)
    )
    return view(minimum(uppers, np.inf), np.int32)


_bound_uppers = minima_bound(_read_uppers)


@piece
def _measure(metric: Distance, queries: Csr, q: int, rows: Csr, row: int, pair: np.ndarray) -> float:
    """The exact distance, with the bits that the dense rows give.

    An empty column adds exactly nothing. The others keep their order and their partial sum.
    """
    i, i_stop = queries.offsets[np.uintp(q)], queries.offsets[np.uintp(q + 1)]
    j, j_stop = rows.offsets[np.uintp(row)], rows.offsets[np.uintp(row + 1)]
    zeros, width = full(0.0, 1, SUMS), 0
    total = metric.empty_total(zeros, zeros)
    while (i < i_stop) | (j < j_stop):
        # Both are read whichever comes first, since that cannot be predicted.
        x, y = np.uintp(least(i, queries.values.size - 1)), np.uintp(least(j, rows.values.size - 1))
        a_column = (queries.columns[x] if queries.values.size else 0) | (i == i_stop) << 31
        b_column = (rows.columns[y] if rows.values.size else 0) | (j == j_stop) << 31
        a = (queries.values[x] if queries.values.size else 0.0) * (a_column <= b_column)
        b = (np.float64(rows.values[y]) if rows.values.size else 0.0) * (b_column <= a_column)
        own = ramp(full(0, 1, SUMS)) == least(a_column, b_column) % SUMS
        total = metric.add(total, where(own, a, zeros), where(own, b, zeros), zeros + 1)
        pair[0, np.uintp(width)], pair[1, np.uintp(width)] = a, b  # in case it has to be rescaled
        i, j, width = i + (a_column <= b_column), j + (b_column <= a_column), width + 1
    distances = metric.from_totals(metric.fold(total), pair[0, :width], pair[1:], full(0, 1, 1))
    for at in range(0, width, SUMS):
        store(pair[1], at, zeros)
    return lane(distances, 0)


@jit
def search(
    metric: Distance,
    rows: Csr,
    postings: Postings,
    queries: Csr,
    terms: np.ndarray,
    thresholds: np.ndarray,
    k: int,
    found: Measured,
    scratch: Scratch,
) -> None:
    """Measure the rows that may be among each query's k nearest and within its threshold, while they fit.

    `terms` are the queries' columns as `postings` numbers them, and `thresholds` are in the filter's units.
    """
    count, most = postings.bases.size, found.indices.shape[1] - LANES
    for q in range(thresholds.size):
        first, taken, disjoint_rows = found.cursors[q], 0, 0
        found.counts[q], found.cursors[q] = 0, count
        if first == count:
            continue
        start, stop = queries.offsets[q], queries.offsets[q + 1]
        own = _encode_row(queries, q, postings.form, postings.scale, scratch.encoded)
        error, limit = least((stop - start + 16) * 2.0**-22, 0.5), HUGE
        filtered = own < HUGE and error < 0.5
        _score(postings, terms[start : stop if filtered else start], scratch.encoded[start:], scratch.scores)
        if filtered:
            threshold, source = thresholds[q], (postings.bases, scratch.scores, error, own)
            if k <= count:
                key = _bound_uppers(source, count, 2 * k + LANES, k, FARTHEST_32, scratch.keys)
                threshold = least(threshold, as_float32(key))
            limit = least(threshold - own * (1 - error) + FLOOR, HUGE)

        exact = filtered and _is_whole(queries, q, postings.form, postings.scale, own)
        judged, worst = 0, -np.inf  # rows that passed on an exact estimate, and the greatest of the first k
        for at in range(first, count, LANES):
            scores, bases = load(scratch.scores, at, LANES), load(postings.bases, at, LANES)
            passed = ~bits(bases * (1 - error) - 2 * scores > limit)
            if passed and judged >= k:
                passed &= ~(bits(bases - 2 * scores >= worst) & bits(load(postings.whole, at, LANES) > 0))
            if not passed:
                continue
            if taken > most:
                found.cursors[q] = at
                break
            # A row that shares no column is at a cosine distance of exactly 1, and the first k win that tie.
            apart = bits(view(scores, np.int32) == _MINUS_ZERO) if filtered and postings.form == ANGLES else 0
            passed &= ~apart if disjoint_rows >= k else -1
            while passed:
                place = lowest_bit(passed)
                passed &= passed - 1
                if exact and judged < k and postings.whole[at + place]:
                    judged, worst = judged + 1, greatest(lane(bases - 2 * scores, place), worst)
                disjoint = (apart >> place) & 1
                distance = 1.0 if disjoint else _measure(metric, queries, q, rows, at + place, scratch.pair)
                found.measured[q, taken], found.indices[q, taken] = distance, at + place
                taken, disjoint_rows = taken + 1, disjoint_rows + disjoint
        found.counts[q] = taken
