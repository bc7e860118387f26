"""A scan's task: filter the rows for a chunk of queries, refine those that pass, and collect them.

Rows are scored a block at a time. Those within a query's threshold join its list of candidates, whose own
upper bounds then lower the threshold (see `filters`). Exact distances wait until the end, or until the list
is full of rows that the filter cannot tell apart, since later rows may yet rule its candidates out.

All state is in the workspace, so a call can return when its work budget is spent, and the next one resume.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit, piece
from ...runtime.memory import alias, load, load_some, local, store
from ...runtime.simd import (
    bits,
    compress,
    count_bits,
    first_bits,
    full,
    greatest,
    least,
    lowest_bit,
    max_lanes,
    maximum,
    minimum,
    ramp,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..distance import GROUP, Distance, measure_rows
from ..results import UNLIMITED, Results, work_size
from ..selection import FARTHEST_32, as_float32, bound_kth, minima_bound
from .filters import BLOCK, LANES, WORD, WORDS, Block, Data, Filter

NOT_FINITE, TOO_SMALL = -1, -2
LIKELIEST = 7  # the fewest that are refined first; with their ties, one group of exact distances
_HALF = LANES // 2

_work_size = inline(work_size)


class Task(NamedTuple):
    start: int  # of the rows
    stop: int
    block: int  # a multiple of WORD, up to BLOCK
    capacity: int  # of a list of candidates: a multiple of LANES, and at least 2 * WORD
    costly: int  # from this many candidates, it pays to refine the likeliest first
    budget: int  # exact distances
    begins: bool  # whether this is the first call for these queries and this filter
    ends: bool  # whether `stop` is their last row


class Candidates(NamedTuple):
    """Flat [query][place]."""

    indices: np.ndarray
    scores: np.ndarray
    errors: np.ndarray


@inline
def _row_errors(filter: Filter, data: Data, allowed: np.ndarray, block: Block) -> None:
    """Fill the block's errors, with NaN for padding and for the rows that are not allowed."""
    filter.row_errors(data, block.start, block.errors)
    for i in range(0, block.errors.size, LANES):
        errors = load(block.errors, i, LANES) if filter.has_row_errors() else full(np.float32(0), 1, LANES)
        left = greatest(block.stop - block.start - i, 0)
        if allowed.size:
            errors = where(load_some(allowed, block.start + i, left, LANES) > 0, errors, np.nan)
        store(block.errors, i, errors if left >= LANES else where(ramp(errors) < left, errors, np.nan))


@inline
def _passing(filter: Filter, scores: Lanes, errors: Lanes, threshold: float) -> int:
    return bits(maximum(scores, -np.inf) <= filter.power(errors + threshold))  # a score of NaN passes


@inline
def _read_scores(source: tuple[np.ndarray, np.ndarray], i: int) -> Lanes:
    """Keys for the scores that bound their rows from above."""
    scores, errors = load(source[0], i, LANES), load(source[1], i, LANES)
    return view(maximum(minimum(scores + (errors - errors), np.inf), 0.0), np.int32)


_bound_scores = minima_bound(_read_scores)


@inline
def _upper_of_block(
    filter: Filter, scores: np.ndarray, errors: np.ndarray, k: int, keys: np.ndarray
) -> float:
    """A value of A + e(row) that k of a block's rows are within."""
    score = as_float32(_bound_scores((scores, errors), errors.size, 3 * k, k, FARTHEST_32, keys))
    largest = full(np.float32(0), 1, LANES)
    for i in range(0, errors.size if filter.has_row_errors() else 0, LANES):
        own = load(errors, i, LANES)
        largest = maximum(where((load(scores, i, LANES) <= score) & (own < np.inf), own, 0.0), largest)
    return max_lanes(filter.root(full(score, 1, 1))) + max_lanes(largest)


@inline
def _mark(
    filter: Filter, scores: np.ndarray, errors: np.ndarray, threshold: float, words: int, marks: np.ndarray
) -> tuple[int, int]:
    """Set a bit for each row that passes, in these words. Returns the words that have any, and how many."""
    left, hits = words, 0
    while left:
        word = lowest_bit(left)
        left &= left - 1
        marked = _passing(filter, load(scores, word * WORD, WORD), load(errors, word * WORD, WORD), threshold)
        marks[np.uintp(word)] = marked
        words, hits = words ^ (np.int64(marked == 0) << word), hits + count_bits(marked)
    return words, hits


@inline
def _select(
    filter: Filter,
    block: Block,
    t: int,
    words: int,
    k: int,
    error: float,
    threshold: float,
    marks: np.ndarray,
    keys: np.ndarray,
) -> tuple[int, float]:
    """Mark the rows that pass for the batch's t-th query. Returns the words that have any, and the threshold.

    Where many would, the block's own scores first lower the threshold.
    """
    scores, size = alias(block.scores, t * block.pitch, block.pitch, np.float32), block.errors.size
    lowering = threshold == np.inf and size > 2 * k + LANES
    while True:
        if lowering:
            upper = _upper_of_block(filter, scores, block.errors, k, keys)
            threshold = least(filter.threshold_from(upper, error), threshold)
        words, hits = _mark(filter, scores, block.errors, threshold, words, marks)
        if lowering or hits <= 2 * k + LANES or 2 * count_bits(words) * WORD <= size:
            return words, threshold
        lowering = True


@inline
def _list(
    block: Block, t: int, words: int, marks: np.ndarray, lists: Candidates, end: int, most: int
) -> tuple[int, int]:
    """Append marked rows from place `end`, until it passes `most`. Returns that end, and the next row."""
    while words:
        word = lowest_bit(words)
        if end > most:
            return end, block.start + word * WORD
        marked, words = marks[np.uintp(word)], words & (words - 1)
        while marked:
            i, place = word * WORD + lowest_bit(marked), np.uintp(end)
            lists.scores[place] = block.scores[np.uintp(t * block.pitch + i)]
            lists.errors[place] = block.errors[np.uintp(i)]
            lists.indices[place], end, marked = block.start + i, end + 1, marked & (marked - 1)
    return end, block.stop


@piece
def _cut(
    filter: Filter,
    lists: Candidates,
    start: int,
    size: int,
    k: int,
    error: float,
    threshold: float,
    keys: np.ndarray,
) -> tuple[int, float]:
    """Lower a threshold by the query's own candidates, and drop those beyond it. Returns both anew."""
    if size >= k:
        for i in range(0, size, LANES):
            upper = filter.root(load(lists.scores, start + i, LANES)) + load(lists.errors, start + i, LANES)
            store(keys, i, view(minimum(upper, np.inf), np.int32))
        threshold = least(
            filter.threshold_from(as_float32(bound_kth(keys, size, k, FARTHEST_32)), error), threshold
        )
    end = start
    for i in range(start, start + size, LANES):
        scores, errors = load(lists.scores, i, LANES), load(lists.errors, i, LANES)
        kept = _passing(filter, scores, errors, threshold) & first_bits(start + size - i, LANES)
        store(lists.scores, end, compress(scores, kept))
        store(lists.errors, end, compress(errors, kept))
        for half in range(0, LANES, _HALF):
            store(lists.indices, end, compress(load(lists.indices, i + half, _HALF), kept >> half))
            end += count_bits(first_bits(_HALF, _HALF) & kept >> half)
    return end - start, threshold


@inline
def _take_likeliest(
    lists: Candidates, start: int, size: int, k: int, picks: np.ndarray, keys: np.ndarray
) -> int:
    """Copy about k of the lowest scores' rows to `picks`, and leave them for the next cut to drop."""
    wanted, taken = greatest(k, LIKELIEST), 0
    for i in range(0, size, LANES):
        store(keys, i, view(maximum(load(lists.scores, start + i, LANES), 0.0), np.int32))
    limit = as_float32(bound_kth(keys, size, wanted, FARTHEST_32))
    for i in range(start, start + size, LANES):
        low = bits(load(lists.scores, i, LANES) <= limit) & first_bits(start + size - i, LANES)
        while low and taken < wanted + wanted // LIKELIEST:
            place = np.uintp(i + lowest_bit(low))
            picks[np.uintp(taken)], lists.errors[place] = lists.indices[place], np.nan
            taken, low = taken + 1, low & (low - 1)
    return taken


@jit
def scan(
    metric: Distance,
    filter: Filter,
    data: Data,
    rows: np.ndarray,
    allowed: np.ndarray,
    queries: np.ndarray,
    results: Results,
    task: Task,
    space: np.ndarray,
) -> tuple[int, int]:
    """Offer the task's rows to float64 queries. `allowed` is empty, or has a byte for each row.

    Returns the row from which to resume, which is `task.stop` if it is done, and the exact distances taken.
    It stops early once those exceed the budget, or when `results` is full. In place of the row it returns
    NOT_FINITE if one is not, or TOO_SMALL with the bytes of `space` that it needs.
    """
    count, capacity, batch = len(queries), task.capacity, filter.batch()
    each, places = (count + 2 * LANES) & -LANES, count * capacity
    pitch = ((least(task.block, task.stop - task.start) + WORD - 1) & -WORD) + LANES
    spare = (_work_size(capacity, results.k) + LANES) & -LANES
    # Per query: the size of its list, the size at which that is next cut, and the first row not yet seen.
    sizes, quotas = alias(space, 0, each, np.int64), alias(space, 8 * each, each, np.int64)
    cursors, thresholds = alias(space, 16 * each, each, np.int64), alias(space, 24 * each, each, np.float32)
    errors, at = alias(space, 28 * each, each, np.float32), 32 * each
    lists = Candidates(
        alias(space, at, places, np.int64),
        alias(space, at + 8 * places, places, np.float32),
        alias(space, at + 12 * places, places, np.float32),
    )
    at += 16 * places
    own, at = space[at:], at + ((filter.space_bytes(data, count, rows.shape[1]) + 63) & -64)
    # The rest is scratch space.
    picks = alias(space, at, capacity, np.int64)
    distances = alias(space, at + 8 * capacity, capacity, np.float64)
    work, at = alias(space, at + 16 * capacity, spare, np.int64), at + 16 * capacity + 8 * spare
    keys, at = alias(space, at, capacity + BLOCK + LANES, np.int32), at + 4 * (capacity + BLOCK + LANES)
    scores, marks = alias(space, at + 4 * pitch, batch * pitch, np.float32), local(WORDS, np.int64)
    if at + 4 * pitch * (1 + batch) > space.size:
        return TOO_SMALL, at + 4 * (BLOCK + LANES) * (1 + batch)

    if task.begins:
        filter.prepare(metric, data, queries, errors, own)
        for q in range(count):
            sizes[q], quotas[q], cursors[q] = 0, 2 * results.k + LANES, task.start
            thresholds[q] = filter.threshold_for(metric, results.wanted(q), np.float64(errors[q]))

    k, measured = results.k if filter.stretch < np.inf else UNLIMITED, 0
    for start in range(task.start, task.stop, task.block):
        stop, scored = least(start + task.block, task.stop), -1
        block = Block(
            start, stop, alias(space, at, (stop - start + WORD - 1) & -WORD, np.float32), scores, pitch
        )
        _row_errors(filter, data, allowed, block)
        last = task.ends and stop == task.stop
        for q in range(count):
            u, first, t = np.uintp(q), q * capacity, q % batch
            error, all_next = np.float64(errors[u]), False
            while cursors[u] < stop or (last and sizes[u]):
                if measured > task.budget:
                    return start, measured
                size, threshold = sizes[u], thresholds[u] + 0.0
                if cursors[u] < stop:
                    if scored != q - t:
                        scored = q - t
                        if not filter.score(metric, data, rows, queries, scored, thresholds, block, own):
                            return NOT_FINITE, measured
                    unseen = -1 << (cursors[u] - start) // WORD
                    words = first_bits(block.errors.size // WORD, WORDS) & unseen
                    words &= filter.flagged(t, own)
                    words, threshold = _select(filter, block, t, words, k, error, threshold, marks, keys)
                    most = first + capacity - WORD
                    size, cursors[u] = _list(block, t, words, marks, lists, first + size, most)
                    size -= first
                crowded = cursors[u] < stop
                if crowded or size >= quotas[u] or (last and size > k + (k >> 2) + GROUP):
                    size, threshold = _cut(filter, lists, first, size, k, error, threshold, keys)
                    quotas[u] = size + greatest(size, 12)
                sizes[u], thresholds[u] = size, threshold
                if not (4 * size > 3 * (capacity - WORD) if crowded else last and size > 0):
                    continue

                # The likeliest candidates' exact distances bound twice as tightly as their codes can.
                all_now = all_next or size < task.costly or not filter.has_row_errors()
                all_next = not all_now
                chosen = lists.indices[first : first + size]
                if not all_now:
                    chosen = picks[: _take_likeliest(lists, first, size, results.k, picks, keys)]
                    quotas[u] = 0
                measure_rows(metric, queries[u], rows, chosen, distances)
                measured += chosen.size
                if not results.admit(q, distances, chosen, 0, work):
                    return start, measured
                sizes[u] = 0 if all_now else size
                thresholds[u] = least(filter.threshold_for(metric, results.wanted(q), error), threshold)
                if all_now and crowded and results.is_final(q, metric.least_distance(queries[u]), cursors[u]):
                    thresholds[u] = np.nan  # later rows could only lose a tie
    return task.stop, measured
