"""Search among sparse rows: an inverted index filters, and the dense exact distance refines.

The filter sees every metric as  base(a) + base(b) - 2 * score(a, b),  where only the columns that both rows
fill add to the score. In float32, on values scaled so that no stored one exceeds 1:

    SQUARES    base = sum(a * a)    score = sum(a * b)
    ANGLES     the same, on rows scaled to a base of 1/2; a row of zeros has that base too
    ABSOLUTE   base = sum(|a|)      score = sum(min(|a|, |b|)) where the signs agree

The terms of a score have magnitudes that sum to at most B / 2, where B is the sum of the two bases. A query
with m values adds at most m terms, so with the rounding of the values, the bases and the last few operations,
the estimate is within (m + 8) * 2**-23 * B of the truth while m is below 2**23. The exact distance is within
2**-21 * B of it. So an error bound of (m + 16) * 2**-22 * B covers both, and FLOOR covers what underflows.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline, jit, piece
from ..runtime.memory import load, store
from ..runtime.simd import bits, fma, full, greatest, lane, least, lowest_bit, maximum, minimum, view
from ..runtime.vector import Lanes
from .distance import GROUP, SUMS, Distance
from .selection import FARTHEST_32, as_float32, minima_bound
from .selection import LANES as GROUPED

SQUARES, ANGLES, ABSOLUTE = range(3)
LANES = 64
FLOOR = 2.0**-100
HUGE = 2.0**100  # a query whose base thresholds this is not filtered, so that no score overflows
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
    bases: np.ndarray  # float32, padded likewise; infinite for a row that must not be returned
    scale: float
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
    pair: np.ndarray  # float64 [2][SUMS for each value of a query and a row], all zeros between uses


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


@jit
def encode(rows: Csr, form: int, scale: float, values: np.ndarray, bases: np.ndarray) -> None:
    for row in range(rows.offsets.size - 1):
        bases[row] = _encode_row(rows, row, form, scale, values)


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
    return view(uppers, np.int32)


_bound_uppers = minima_bound(_read_uppers)


@piece
def _measure(metric: Distance, queries: Csr, q: int, rows: Csr, row: int, pair: np.ndarray) -> float:
    """The exact distance, on the pair with most of its empty columns left out.

    An empty column adds exactly nothing. The others keep their order and their partial sum, so the result
    has the bits that the dense rows give.
    """
    i = queries.offsets[q]
    i_stop = queries.offsets[q + 1]
    j = rows.offsets[row]
    j_stop = rows.offsets[row + 1]
    width = 0
    while (i < i_stop) | (j < j_stop):
        a = queries.columns[i] if i < i_stop else 2**31
        b = rows.columns[j] if j < j_stop else 2**31
        width += (least(a, b) - width) & (SUMS - 1)
        pair[0, width] = queries.values[i] if a <= b else 0.0
        pair[1, width] = rows.values[j] if b <= a else 0.0
        i, j, width = i + (a <= b), j + (b <= a), width + 1
    width = (width + SUMS) & -SUMS
    distances = metric.measure_group(pair[0, :width], pair[1, :width].reshape(1, width), full(0, 1, GROUP))
    for at in range(0, width, SUMS):
        store(pair[0], at, full(0.0, 1, SUMS))
        store(pair[1], at, full(0.0, 1, SUMS))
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

        for at in range(first, count, LANES):
            scores = load(scratch.scores, at, LANES)
            passed = bits(load(postings.bases, at, LANES) * (1 - error) - 2 * scores <= limit)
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
                disjoint = (apart >> place) & 1
                distance = 1.0 if disjoint else _measure(metric, queries, q, rows, at + place, scratch.pair)
                found.measured[q, taken], found.indices[q, taken] = distance, at + place
                taken, disjoint_rows = taken + 1, disjoint_rows + disjoint
        found.counts[q] = taken
