"""The screened scan: score a tile of queries against a block of rows, and shortlist the rows that pass.

Scoring has no branches. It stores every score, and flags each word of rows that may hold one in reach. Each
query then marks those rows and moves them to its shortlist, whose own bounds lower the reach (see `screens`).
Nothing is measured here: when a shortlist is full of rows that the screen cannot tell apart, the scan returns
to have them measured.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.cpu import FLOATS
from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, local, store
from ...runtime.simd import (
    bits,
    compress,
    count_bits,
    first_bits,
    full,
    greatest,
    least,
    lowest_bit,
    max_pieces,
    maximum,
    min_pieces,
    minimum,
    rows_of,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..selection import kth_float
from .filters import LANES, TILE, Codes, Screen, step_tile

WORD = 64  # rows to a word of marks; blocks start at multiples of it
WORDS = 32
BLOCK = WORD * WORDS  # the most rows in a block: larger ones find a first reach sooner, and leave the cache
BLOCK_BYTES = 2**18  # the most codes in a block, which every tile reads from the second-level cache
_HALF = LANES // 2


class Shortlists(NamedTuple):
    """The candidates of each query. The first three are [query][place]."""

    indices: np.ndarray
    scores: np.ndarray
    slacks: np.ndarray
    counts: np.ndarray
    quotas: np.ndarray  # the count at which the list is next cut
    reaches: np.ndarray  # padded to whole tiles
    cursors: np.ndarray  # the first row that the query has not yet seen
    k: int


class Scratch(NamedTuple):
    scores: np.ndarray  # float32 [TILE][BLOCK]
    flags: np.ndarray  # int64 [TILE][WORDS], zeros at first,
    flag_bytes: np.ndarray  # and the same memory as uint8, of which each panel writes one
    seeds: np.ndarray  # float32 [2][BLOCK]: scores and slacks
    keys: np.ndarray  # int32, for BLOCK or a whole shortlist, plus LANES


@inline
def _flag(
    screen: Screen,
    total: Lanes,
    panel: Lanes,
    queries: Codes,
    q: int,
    reaches: np.ndarray,
    out: Scratch,
    at: int,
) -> None:
    """Store one query's scores for a panel, and flag it unless all are out of reach.

    The rows that share a lane are judged together, by their least score and their largest slack.
    """
    slacks, numbers = panel
    scores = screen.finish(total, numbers, queries, q)
    store(out.scores, at, scores)
    near = bits(min_pieces(scores, FLOATS) <= screen.power(load(reaches, q, 1) + slacks))
    store(out.flag_bytes, at >> 3, full(np.uint8(near != 0), 1, 1))


@piece
def _score(
    screen: Screen,
    rows: Codes,
    start: int,
    stop: int,
    queries: Codes,
    q: int,
    reaches: np.ndarray,
    out: Scratch,
) -> None:
    _, depth, members = rows.words.shape
    for at in range(start, stop, members):
        total = screen.start(rows, at)
        for j in range(depth):
            panel = load(rows.words, at * depth + j * members, total)
            total = step_tile(screen, total, queries.words, q * depth + j * TILE, 1, panel)
        # One query after another, as in `step_tile`.
        a, b, c, d, e, f = rows_of(total)
        numbers = max_pieces(maximum(load(rows.slacks, at, total), 0.0), FLOATS), screen.numbers(rows, at)
        _flag(screen, a, numbers, queries, q, reaches, out, at - start)
        _flag(screen, b, numbers, queries, q + 1, reaches, out, at - start + BLOCK)
        _flag(screen, c, numbers, queries, q + 2, reaches, out, at - start + 2 * BLOCK)
        _flag(screen, d, numbers, queries, q + 3, reaches, out, at - start + 3 * BLOCK)
        _flag(screen, e, numbers, queries, q + 4, reaches, out, at - start + 4 * BLOCK)
        _flag(screen, f, numbers, queries, q + 5, reaches, out, at - start + 5 * BLOCK)


@piece
def _tighten(
    screen: Screen, scores: np.ndarray, slacks: np.ndarray, count: int, k: int, slack: float, keys: np.ndarray
) -> float:
    """A reach that holds the nearest k of these rows, for a query with the given slack."""
    for i in range(0, count, LANES):
        upper = screen.root(load(scores, i, LANES)) + load(slacks, i, LANES)
        store(keys, i, view(minimum(upper, np.inf), np.int32))
    return screen.reach(kth_float(keys, count, k), slack)


@inline
def _keep(lists: Shortlists, q: int, i: int, chosen: int, kept: int) -> int:
    """Move the `chosen` of the LANES entries from place i back to place `kept`, and return the next place."""
    start = q * lists.indices.shape[1]
    store(lists.scores, start + kept, compress(load(lists.scores, start + i, LANES), chosen))
    store(lists.slacks, start + kept, compress(load(lists.slacks, start + i, LANES), chosen))
    for half in range(0, LANES, _HALF):
        store(
            lists.indices,
            start + kept,
            compress(load(lists.indices, start + i + half, _HALF), chosen >> half),
        )
        kept += count_bits(first_bits(_HALF, _HALF) & chosen >> half)
    return kept


@piece
def _cut(screen: Screen, lists: Shortlists, q: int, slack: float, keys: np.ndarray) -> None:
    """Lower a query's reach by its own shortlist, and drop the rows that are then out of it."""
    scores, slacks, count = lists.scores[q], lists.slacks[q], lists.counts[q]
    if count >= lists.k:
        lists.reaches[q] = least(
            _tighten(screen, scores, slacks, count, lists.k, slack, keys), lists.reaches[q]
        )
    kept = 0
    for i in range(0, count, LANES):
        passed = bits(load(scores, i, LANES) <= screen.power(load(slacks, i, LANES) + lists.reaches[q]))
        kept = _keep(lists, q, i, passed & first_bits(count - i, LANES), kept)
    lists.counts[q], lists.quotas[q] = kept, kept + greatest(kept, 12)


@inline
def _seed(
    screen: Screen, scores: np.ndarray, slacks: np.ndarray, k: int, slack: float, scratch: Scratch
) -> float:
    """A reach from one block alone: the best row of each of 2k or more groups competes."""
    groups = least((2 * k + WORD) & -WORD, slacks.size)
    for group in range(0, groups, LANES):
        best = best_slack = full(np.float32(np.inf), 1, LANES)
        for i in range(group, slacks.size, groups):
            own = load(slacks, i, LANES)
            better = load(scores, i, LANES) + (own - own) < best  # false where the slack is not finite
            best, best_slack = where(better, load(scores, i, LANES), best), where(better, own, best_slack)
        store(scratch.seeds, group, best)
        store(scratch.seeds, BLOCK + group, best_slack)
    return _tighten(screen, scratch.seeds[0], scratch.seeds[1], groups, k, slack, scratch.keys)


@inline
def _mark(
    screen: Screen, scores: np.ndarray, slacks: np.ndarray, reach: float, live: int, marks: np.ndarray
) -> tuple[int, int]:
    """Set a bit for each row in reach, in the `live` words. Returns the words that have any, and how many."""
    left, hits = live, 0
    while left:
        word = lowest_bit(left)
        left &= left - 1
        limits = screen.power(load(slacks, word * WORD, WORD) + reach)
        marks[word] = marked = bits(load(scores, word * WORD, WORD) <= limits)
        live, hits = live ^ (np.int64(marked == 0) << word), hits + count_bits(marked)
    return live, hits


@inline
def _harvest(
    screen: Screen,
    slacks: np.ndarray,
    first: int,
    lists: Shortlists,
    q: int,
    slack: float,
    t: int,
    scratch: Scratch,
) -> bool:
    """Shortlist the marked rows of the block that starts at row `first`. False if the list fills up."""
    scores, marks, words = scratch.scores[t], local(WORDS, np.int64), slacks.size // WORD
    unseen = ((1 << words) - 1) & (-1 << ((lists.cursors[q] - first) // WORD))
    live = ~bits(load(scratch.flags, t * WORDS, WORDS) == 0) & unseen
    seeding = lists.reaches[q] == np.inf and slacks.size > 2 * lists.k + LANES
    if not seeding:
        live, hits = _mark(screen, scores, slacks, lists.reaches[q], live, marks)
        seeding = hits > 2 * lists.k + LANES and 2 * count_bits(live) > words
    if seeding:
        lists.reaches[q] = least(_seed(screen, scores, slacks, lists.k, slack, scratch), lists.reaches[q])
        live, hits = _mark(screen, scores, slacks, lists.reaches[q], live, marks)

    room = lists.indices.shape[1] - WORD
    while live:
        word = lowest_bit(live)
        live &= live - 1
        if lists.counts[q] > room:
            _cut(screen, lists, q, slack, scratch.keys)
            if 4 * lists.counts[q] > 3 * room:
                lists.cursors[q] = first + word * WORD
                return False
        marked, count = marks[word], lists.counts[q]
        while marked:
            i = word * WORD + lowest_bit(marked)
            marked &= marked - 1
            lists.scores[q, count], lists.slacks[q, count], lists.indices[q, count] = (
                scores[i],
                slacks[i],
                first + i,
            )
            count += 1
        lists.counts[q] = count
    lists.cursors[q] = first + slacks.size
    return True


@jit
def scan(
    screen: Screen,
    rows: Codes,
    first: int,
    start: int,
    stop: int,
    block: int,
    queries: Codes,
    lists: Shortlists,
    scratch: Scratch,
    last: bool,
) -> int:
    """Scan places [start, stop) of `rows`, where place 0 is row `first`, and cut the lists if that is `last`.

    Returns `stop`, or the start of a block to scan again once the shortlists have been emptied.
    """
    count = lists.counts.size
    for at in range(start, stop, block):
        end, finished, scored = least(at + block, stop), True, -1
        slacks = rows.slacks[at:end]
        for q in range(count):
            if lists.cursors[q] >= first + end:
                continue
            if scored != q - q % TILE:
                scored = q - q % TILE
                _score(screen, rows, at, end, queries, scored, lists.reaches, scratch)
            slack = np.float64(queries.slacks[q])
            finished &= _harvest(screen, slacks, first + at, lists, q, slack, q - scored, scratch)
            if lists.counts[q] >= lists.quotas[q] or (last and end == stop):
                _cut(screen, lists, q, slack, scratch.keys)
        if not finished:
            return at
    return stop


@jit
def pull_likeliest(
    lists: Shortlists,
    wanted: int,
    longer_than: int,
    indices: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Move about the `wanted` lowest scores of each long shortlist to `indices`, as far as there is room."""
    for q in range(counts.size):
        count, kept, pulled = lists.counts[q], 0, 0
        if count > longer_than:
            for i in range(0, count, LANES):
                store(keys, i, view(maximum(load(lists.scores[q], i, LANES), 0.0), np.int32))
            limit = kth_float(keys, count, wanted) if count > wanted else np.inf
            for i in range(0, count, LANES):
                staying = first_bits(count - i, LANES)
                low = bits(load(lists.scores[q], i, LANES) <= limit) & staying
                while low and pulled < indices.shape[1]:
                    indices[q, pulled] = lists.indices[q, i + lowest_bit(low)]
                    pulled, staying, low = pulled + 1, staying ^ (low & -low), low & (low - 1)
                kept = _keep(lists, q, i, staying, kept)
            lists.counts[q] = kept
        counts[q] = pulled


@jit
def cut_all(
    screen: Screen, lists: Shortlists, chosen: np.ndarray, slacks: np.ndarray, keys: np.ndarray
) -> None:
    """Cut the shortlist of each query whose entry in `chosen` is not 0."""
    for q in range(lists.counts.size):
        if chosen[q]:
            _cut(screen, lists, q, np.float64(slacks[q]), keys)
