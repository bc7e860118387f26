"""Joining and sorting the lists of a radius search, which lie end to end in flat arrays."""

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.memory import load, load_some, local, store, store_some
from ..runtime.simd import bit_length, full, greatest, least, where
from .selection import LANES, sort_pairs

SHORT = 64  # up to this many indices, counting each one's rank beats a radix sort
_DIGIT = 9  # the most bits in a pass
_BUCKETS = 2**_DIGIT


@jit
def count_runs(runs: np.ndarray, used: int, counts: np.ndarray) -> None:
    """Add each of the first `used` runs[queries, counts] to its query's count."""
    for run in range(used):
        counts[runs[0, run]] += runs[1, run]


@jit
def lay_out(counts: np.ndarray, starts: np.ndarray) -> int:
    """Set where each list starts, also in place of its count. Returns the length of the longest."""
    starts[0] = longest = 0
    for q in range(counts.size):
        longest, starts[q + 1], counts[q] = greatest(longest, counts[q]), starts[q] + counts[q], starts[q]
    return longest


@jit
def append_runs(
    log: np.ndarray, runs: np.ndarray, used: int, indices: np.ndarray, keys: np.ndarray, ends: np.ndarray
) -> None:
    """Move each run of log[indices, keys] to the end of its query's list, and advance that end."""
    start = 0
    for run in range(used):
        at, count = ends[runs[0, run]], runs[1, run]
        for j in range(0, count, LANES):
            store_some(indices, at + j, load_some(log[0], start + j, count - j, LANES), count - j)
            if keys.size:
                store_some(keys, at + j, load_some(log[1], start + j, count - j, LANES), count - j)
        ends[runs[0, run]], start = at + count, start + count


@jit
def sort_lists(keys: np.ndarray, others: np.ndarray, ends: np.ndarray, work: np.ndarray) -> None:
    """Sort each query's list by (key, other). List q stops at ends[q]."""
    start, half = 0, work.size >> 1
    for stop in ends:
        for i in range(stop - start):
            work[i], work[half + i] = keys[start + i], others[start + i]
        at = sort_pairs(work, stop - start)
        for i in range(stop - start):
            keys[start + i], others[start + i] = work[at + i], work[half + at + i]
        start = stop


@inline
def _place_by_rank(indices: np.ndarray, keys: np.ndarray, spare: np.ndarray) -> None:
    """Write up to SHORT distinct indices, and their keys, to spare[indices, keys] in order."""
    ranks = local(SHORT, np.int64)
    for i in range(0, indices.size, LANES):
        own, rank = load_some(indices, i, indices.size - i, LANES), full(0, 1, LANES)
        for j in range(indices.size):
            rank = where(own > load(indices, j, 1), rank + 1, rank)
        store(ranks, i, rank)
    for i in range(indices.size):
        spare[0, np.uintp(ranks[i])] = indices[i]
    for i in range(keys.size):
        spare[1, np.uintp(ranks[i])] = keys[i]


@inline
def _place_by_digit(indices: np.ndarray, keys: np.ndarray, spare: np.ndarray, shift: int, width: int) -> None:
    """Write indices and their keys to spare[indices, keys], stably, in order of `width` of their bits."""
    starts, mask, total = local(_BUCKETS, np.int64), (1 << width) - 1, 0
    for digit in range(mask + 1):
        starts[digit] = 0
    for i in range(indices.size):
        starts[np.uintp(indices[i] >> shift & mask)] += 1
    for digit in range(mask + 1):
        starts[digit], total = total, total + starts[digit]
    for i in range(indices.size):
        own = np.uintp(indices[i] >> shift & mask)
        place = np.uintp(starts[own])
        starts[own] += 1
        spare[0, place] = indices[i]
        if keys.size:
            spare[1, place] = keys[i]


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(0, target.size, LANES):
        store_some(target, i, load(source, i, LANES), target.size - i)


@jit
def sort_by_index(indices: np.ndarray, keys: np.ndarray, ends: np.ndarray, spare: np.ndarray) -> None:
    """Sort each query's list by index. `keys` may be empty. `spare` has space for a list and SHORT more."""
    start = 0
    for stop in ends:
        own, own_keys, start = indices[start:stop], keys[start:stop], stop
        differing, descents = 1, 0
        for i in range(1, own.size):
            differing, descents = differing | (own[i] ^ own[0]), descents + (own[i] < own[i - 1])
        length = bit_length(differing)
        passes = 1 if own.size <= SHORT else -(-length // least(bit_length(own.size), _DIGIT))
        width = -(-length // passes)
        for turn in range(passes if descents else 0):
            if own.size <= SHORT:
                _place_by_rank(own, own_keys, spare)
            else:
                _place_by_digit(own, own_keys, spare, turn * width, width)
            _copy(spare[0], own)
            _copy(spare[1], own_keys)
