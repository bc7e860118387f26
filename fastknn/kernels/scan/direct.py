"""The direct scan: glance at rows where they lie, measure those that pass, and collect them, in one call.

It reads each row once and needs nothing prepared, which suits few queries, few rows and small calls.
"""

import numpy as np

from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, load_each, load_some, local, prefetch, store, store_rows, to_line
from ...runtime.simd import (
    bits,
    cast,
    count_bits,
    fold_sum,
    full,
    lanes_of,
    least,
    lowest_bit,
    max_lanes,
    minimum,
    ramp,
    sum_lanes,
    transpose,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..distance import GROUP, measure_group
from ..finite import is_finite
from ..selection import FARTHEST, LANES, LAST, admit_one, as_distance, kth_float
from .glances import Glance

BATCH = 64  # queries that share one pass over the rows
SPAN = 4096  # rows that are scored before any is measured: more find a tight limit sooner, and fill the cache
TILE, PANEL = 4, 32  # queries, and the most rows, that are scored together; there are eight registers of sums
TROUBLE = -1
_PAIR = 2 * GROUP
_CACHED = 2**17  # fewer values than this are probably in the cache
_MINIMA = SPAN + LANES


def scratch_sizes(queries: int, rows: int, width: int, k: int) -> tuple[int, int]:
    """How many elements `scan` needs in `floats` (lines, a panel and scores) and in `work`."""
    span, batch = (rows if rows < SPAN else SPAN) + PANEL, queries if queries < BATCH else BATCH
    return (batch + PANEL) * (width + PANEL) + (batch + TILE) * span + PANEL, 6 * span + 4 * k + 8 * LANES


@inline
def _padded(count: int) -> int:
    return (count + PANEL - 1) & -PANEL


@inline
def _read(glance: Glance, query: np.ndarray, lines: np.ndarray, at: int) -> float:
    """Write a query to lines[at:] in their type, padded with zeros. Returns its allowance."""
    scale, zeros = glance.scale(query), full(0.0, 1, LANES)
    moved = zeros
    for j in range(0, query.size, LANES):
        values = load_some(query, j, query.size - j, LANES) * scale
        store(lines, at + j, cast(values, lines))
        moved = glance.step(moved, values - cast(cast(values, lines), np.float64), zeros)
    return glance.floor + glance.factor * glance.drift(sum_lanes(moved))


@inline
def _fetch(rows: np.ndarray, start: int, count: int) -> None:
    for j in range(start, start + count, 64 // rows.itemsize):
        prefetch(rows, j)


@inline
def _score_along(
    glance: Glance, lines: np.ndarray, count: int, rows: np.ndarray, scores: np.ndarray
) -> float:
    """Score a few queries, a column to a lane, against GROUP rows at a time. Returns the scores' sum."""
    (size, width), zeros = rows.shape, view(full(0.0, GROUP, GROUP), lines)
    everything = fold_sum(zeros)
    for at in range(0, size, GROUP):
        starts = minimum(ramp(full(0, 1, GROUP)) + at, size - 1) * width
        for q in range(count):
            total, notes = zeros, zeros
            for j in range(0, width, lanes_of(zeros)):
                if size * width > _CACHED and not q:
                    _fetch(rows, (at + 2 * GROUP) * width + j * GROUP, GROUP * lanes_of(zeros))
                b = cast(load_each(rows, starts, j, width - j, zeros), lines)
                total = glance.step(total, load(lines, q * _padded(width) + j, zeros), b)
                notes = glance.note(notes, b)
            own = glance.score(glance.fold(total), fold_sum(notes))
            store(scores, q * _padded(size) + at, own)
            everything = everything + own
    return sum_lanes(everything)


@inline
def _score_across(
    glance: Glance, lines: np.ndarray, count: int, rows: np.ndarray, scores: np.ndarray, panel: np.ndarray
) -> float:
    """Likewise for more queries, TILE at a time, which repay turning the rows so that each has a lane."""
    (size, width), zeros = rows.shape, view(full(0.0, TILE, _PAIR), lines)
    places, members = cast(ramp(view(full(0.0, 1, GROUP), lines)), np.int64), lanes_of(zeros)
    everything = blank = view(full(0.0, 1, _PAIR), lines)
    for at in range(0, size, members):
        for half in range(0, members, lanes_of(places)):
            starts = minimum(places + (at + half), size - 1) * width
            for j in range(0, width, lanes_of(places)):
                _fetch(rows, (at + half + members) * width + j * lanes_of(places), lanes_of(places) ** 2)
                square = cast(load_each(rows, starts, j, width - j, places), lines)
                store_rows(panel, j * members + half, transpose(square), members)
        for q in range(0, count, TILE):
            total, notes, own = zeros, blank, minimum(ramp(full(0, 1, TILE)) + q, count - 1) * _padded(width)
            for j in range(width):
                b = load(panel, j * members, zeros)
                total, notes = glance.step(total, load_each(lines, own, j, 1, 1), b), glance.note(notes, b)
            store_rows(scores, q * _padded(size) + at, glance.score(total, notes), _padded(size))
        everything = everything + load(scores, at, zeros)
    return sum_lanes(everything)


@piece
def _score(glance: Glance, floats: np.ndarray, count: int, rows: np.ndarray, scores: np.ndarray) -> bool:
    """Score the `count` queries at the start of `floats`. Returns whether that proves the rows finite."""
    if count <= TILE:
        total = _score_along(glance, floats, count, rows, scores)
    else:
        total = _score_across(glance, floats, count, rows, scores, floats[count * _padded(rows.shape[1]) :])
    return glance.vouches() and total < np.inf


@inline
def _blank(scores: np.ndarray, count: int, allowed: np.ndarray) -> None:
    """Give the padding, and the rows that are not allowed, a score of infinity."""
    last = _padded(count) - PANEL
    store(
        scores,
        last,
        where(ramp(full(np.int32(0), 1, PANEL)) < count - last, load(scores, last, PANEL), np.inf),
    )
    for i in range(0, allowed.size, PANEL):
        store(scores, i, where(load_some(allowed, i, count - i, PANEL) > 0, load(scores, i, PANEL), np.inf))


@inline
def _passing(scores: np.ndarray, i: int, limit: float) -> int:
    """A bit for each of the PANEL rows from i that is not known to score above the limit."""
    return bits(load(scores, i, PANEL) > limit) ^ ((1 << PANEL) - 1)


@inline
def _kth_score(scores: np.ndarray, count: int, k: int) -> float:
    """A score that k rows reach: the k-th smallest among the minima of about 3k groups."""
    minima, groups = local(_MINIMA, np.int32), (least(3 * k, count) + LANES - 1) & -LANES
    for group in range(0, groups, LANES):
        lowest: Lanes = full(np.float32(np.inf), 1, LANES)
        for i in range(group, count, groups):
            lowest = minimum(cast(load(scores, i, LANES), np.float32), lowest)
        store(minima, group, view(lowest, np.int32))
    return kth_float(minima, groups, k)


@piece
def _pick(
    glance: Glance,
    scores: np.ndarray,
    count: int,
    allowed: np.ndarray,
    bound: float,
    allowance: float,
    k: int,
    picks: np.ndarray,
) -> int:
    """List the rows that may be within `bound` and, unless k is 0, among the nearest k. Returns how many."""
    _blank(scores, count, allowed)
    limit, hits = glance.factor * glance.referee.power(bound) + allowance, count
    if limit < np.inf:
        hits = 0
        for i in range(0, count, PANEL):
            hits += count_bits(_passing(scores, i, limit))
    if k and hits > k + (k >> 2) + GROUP:
        total = glance.factor * _kth_score(scores, count, k) + allowance
        limit = least(glance.factor * total + allowance, limit)
    picked = 0
    for i in range(0, count if hits else 0, PANEL):
        passed = _passing(scores, i, limit)
        while passed:  # a limit beyond the scores' range lets blanked ones pass
            picks[picked] = row = i + lowest_bit(passed)
            picked += row < count and (not allowed.size or allowed[row] > 0)
            passed &= passed - 1
    return picked


@inline
def _append(
    found: np.ndarray,
    picks: np.ndarray,
    count: int,
    offset: int,
    radius: float,
    keys: np.ndarray,
    indices: np.ndarray,
    kept: int,
) -> int:
    """Add the measured rows that are within the radius to the `kept` so far. Returns the new number."""
    for i in range(count):
        keys[kept], indices[kept] = found[i], picks[i] + offset
        kept += as_distance(found[i]) <= radius
    return kept


@jit
def scan(
    glance: Glance,
    queries: np.ndarray,
    rows: np.ndarray,
    first: int,
    allowed: np.ndarray,
    radii: np.ndarray,
    keys: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    whole: bool,
    floats: np.ndarray,
    work: np.ndarray,
) -> int:
    """Offer rows, numbered from `first`, to float64 queries. Returns how many were measured.

    Without `radii`, `keys` and `indices` hold each query's nearest so far, as `selection` keeps them. With
    them, the rows within each radius are appended there and counted. `allowed` is empty, or has a byte for
    each row. If the call is the `whole` search, the nearest are cleared first. `floats` and `work` are
    scratch space, of the `scratch_sizes`.

    TROUBLE is returned if a value is not finite, or if a whole search meets a distance that is not.
    """
    width, k, measured = rows.shape[1], 0 if radii.size else keys.shape[1], 0
    floats, allowances = floats[to_line(floats) :], local(BATCH, np.float64)
    pitch, room = _padded(width), least(len(rows), SPAN) + LANES
    picks, found, spare = work[:room], work[room : 2 * room], work[2 * room :]
    for batch in range(0, len(queries), BATCH):
        size = least(BATCH, len(queries) - batch)
        if not is_finite(queries[batch : batch + size]):
            return TROUBLE
        for t in range(size):
            allowances[t] = _read(glance, queries[batch + t], floats, t * pitch)
        for start in range(0, len(rows), SPAN):
            span, own_allowed, scores = (
                rows[start : start + SPAN],
                allowed[start : start + SPAN],
                floats[(size + PANEL) * pitch :],
            )
            if not _score(glance, floats, size, span, scores) and not batch and not is_finite(span):
                return TROUBLE
            for q in range(batch, batch + size):
                for i in range(k if whole and not start else 0):
                    keys[q, i], indices[q, i] = FARTHEST, LAST
                bound = as_distance(keys[q, k - 1]) if k else radii[q]
                own = scores[(q - batch) * _padded(len(span)) :]
                count = _pick(glance, own, len(span), own_allowed, bound, allowances[q - batch], k, picks)
                for i in range(0, count, GROUP):
                    distances = measure_group(
                        glance.referee, queries[q], span, load(picks, i, GROUP), count - i
                    )
                    if whole and max_lanes(distances) == np.inf:
                        return TROUBLE
                    store(found, i, view(distances, np.int64))
                if not k:
                    counts[q] = _append(
                        found, picks, count, first + start, bound, keys[q], indices[q], counts[q]
                    )
                elif count:
                    admit_one(keys[q], indices[q], found, picks, first + start, count, spare)
                measured += count
    return measured
