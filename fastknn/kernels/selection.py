"""Partial-sort selection in the one order: by key, then by index.

Keys are int64. A distance's bits serve as its key, because floats that are not negative order as their bits
do. `work` is scratch space of `work_size` elements, in four parts: keys, spare keys, indices, spare indices.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.jit import inline, piece
from ..runtime.memory import load, load_some, local, store, store_some
from ..runtime.simd import (
    bit_length,
    bits,
    cast,
    count_bits,
    first_bits,
    full,
    greatest,
    lane,
    least,
    like,
    lowest_bit,
    max_lanes,
    maximum,
    min_lanes,
    minimum,
    ramp,
    view,
    where,
)
from ..runtime.vector import Lanes

LANES = 16
FEW = 48  # up to this many keys, counting each one's rank beats bisecting
RUN = 256  # up to this many pairs, counting each one's rank beats merging
_BOTH, _TAGS = 2 * LANES, RUN + 2 * LANES
FARTHEST = int(np.float64(np.inf).view(np.int64))  # the key of infinity
FARTHEST_32 = int(np.float32(np.inf).view(np.int32))
LAST = np.iinfo(np.int64).max  # the key and the index of an empty place


def work_size(count: int, k: int) -> int:
    """The scratch space needed to merge `count` candidates into the best k."""
    return 4 * (count + k + 2 * LANES)


@piece
def bound_kth(keys: np.ndarray, count: int, k: int, limit: int) -> int:
    """The lesser of `limit` and a bound on the k-th smallest key that few more than k keys reach.

    It ranks a few keys, and for more it bisects on the key's value. There must be space for LANES keys after
    the last.
    """
    store(keys, count, like(load(keys, 0, LANES), keys[0]))
    lows = highs = load(keys, 0, LANES)
    for i in range(LANES, count, LANES):
        lows, highs = minimum(lows, load(keys, i, LANES)), maximum(highs, load(keys, i, LANES))
    low, top = np.int64(min_lanes(lows)), np.int64(max_lanes(highs))
    if k == 1:
        return least(low, limit)
    store(keys, count, like(lows, top))
    high = least(top, limit)
    if count <= FEW:
        for i in range(0, count, LANES):
            own, rank = load(keys, i, LANES), like(lows, 0)
            for j in range(count):
                rank = where(own >= load(keys, j, 1), rank + 1, rank)
            highs = minimum(highs, where(rank >= k, own, top)) if i else where(rank >= k, own, top)
        return least(np.int64(min_lanes(highs)), high)
    middle = high - 1 if low < high else high  # a first look tells whether the limit can be improved at all
    while low < high:
        below = 0
        for i in range(0, count, LANES):
            below += count_bits(bits(load(keys, i, LANES) <= middle))
        if below < k:
            low = middle + 1
        else:
            high = middle
            if below <= k + (k >> 3):
                break
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
    return high


@inline
def _as_they_are(keys: Lanes) -> Lanes:
    return keys


def minima_bound(
    read: Callable[[Any, int], Lanes], as_keys: Callable[[Lanes], Lanes] = _as_they_are
) -> Callable[..., int]:
    """Make the bound on the k-th smallest of many values: the k-th smallest among the minima of groups.

    Each minimum is a different value, so k values reach the bound. With a few groups for each of the k, not
    many more do. `read(source, i)` gives the LANES values from i on, with the largest possible for any that
    must not count, and `as_keys` turns values into keys.
    """

    def bound(source: Any, count: int, groups: int, k: int, limit: int, keys: np.ndarray) -> int:
        groups = (least(groups, count) + LANES - 1) & -LANES
        for group in range(0, groups, LANES):
            lowest = read(source, group)
            for i in range(group + groups, count, groups):
                lowest = minimum(read(source, i), lowest)
            store(keys, group, as_keys(lowest))
        return bound_kth(keys, least(groups, count), k, limit)

    return inline(bound)


@inline
def as_float32(key: int) -> float:
    """The value whose int32 key this is."""
    return np.float64(lane(view(full(np.int32(key), 1, 1), np.float32), 0))


@inline
def _before(work: np.ndarray, a: int, b: int) -> bool:
    half, i, j = np.uintp(work.size >> 1), np.uintp(a), np.uintp(b)
    return (work[i] < work[j]) | ((work[i] == work[j]) & (work[half + i] < work[half + j]))


@inline
def _move(work: np.ndarray, source: int, target: int) -> None:
    half, i, j = np.uintp(work.size >> 1), np.uintp(source), np.uintp(target)
    work[j], work[half + j] = work[i], work[half + i]


@inline
def _merge(work: np.ndarray, start: int, middle: int, stop: int, out: int, count: int) -> None:
    """Write to `out` the first `count` of the sorted pairs in [start, middle) and [middle, stop)."""
    a, b = start, middle
    for at in range(out, out + count):
        first = (_before(work, a, b) & (a < middle)) | (b == stop)
        _move(work, a if first else b, at)
        a, b = a + first, b + 1 - first


@inline
def _sort_run(work: np.ndarray, start: int, count: int, out: int) -> None:
    """Sort up to RUN pairs to `out`.

    Each key is cut to its leading bits and tagged with its position, and these are ranked by counting, in
    vectors. An insertion sort then orders the few that were cut to the same bits.
    """
    tags, ranks = local(_TAGS, np.int32), local(_TAGS, np.int32)
    lows = highs = full(work[start], 1, LANES)
    for i in range(0, count, LANES):
        keys = where(ramp(lows) < count - i, load(work, start + i, LANES), lows)
        lows, highs = minimum(lows, keys), maximum(highs, keys)
    halved = np.int64(min_lanes(lows) < 0)  # so that no difference overflows
    low = min_lanes(lows) >> halved
    shift = greatest(bit_length((max_lanes(highs) >> halved) - low) - 23, 0)
    for i in range(0, count, LANES):
        leading = ((load(work, start + i, LANES) >> halved) - low) >> shift
        store(tags, i, cast((leading << 8) + ramp(leading) + i, np.int32))
    for i in range(0, count, 2 * LANES):
        own, rank = load(tags, i, _BOTH), full(np.int32(0), 1, _BOTH)
        for j in range(count):
            rank = where(own > load(tags, j, 1), rank + 1, rank)
        store(ranks, i, rank)
    for i in range(count):
        _move(work, start + i, out + ranks[i])
    for i in range(out + 1, out + count):
        if _before(work, i, i - 1):
            _move(work, i, start)
            j = i
            while j > out and _before(work, start, j - 1):
                _move(work, j - 1, j)
                j -= 1
            _move(work, start, j)


@piece
def sort_pairs(work: np.ndarray, count: int) -> int:
    """Sort the first `count` pairs, which are distinct. Returns where they then start: in keys or spares."""
    source, target, length = work.size >> 2, 0, RUN
    for start in range(0, count, RUN):
        _sort_run(work, start, least(RUN, count - start), source + start)
    while length < count:
        for start in range(0, count, 2 * length):
            middle, stop = least(start + length, count), least(start + 2 * length, count)
            _merge(work, source + start, source + middle, source + stop, target + start, stop - start)
        source, target, length = target, source, 2 * length
    return source


@inline
def _read_keys(source: tuple[np.ndarray, int], i: int) -> Lanes:
    keys, count = source
    some = load_some(keys, i, count - i, LANES)
    return some if count - i >= LANES else where(ramp(some) < count - i, some, LAST)


_bound_keys = minima_bound(_read_keys)


@inline
def _insert(keys: np.ndarray, indices: np.ndarray, key: int, index: int) -> None:
    """Put a pair in its place among sorted ones, the last of which comes after it and is dropped."""
    i = keys.size - 1
    while i and (key < keys[i - 1] or (key == keys[i - 1] and index < indices[i - 1])):
        keys[i], indices[i] = keys[i - 1], indices[i - 1]
        i -= 1
    keys[i], indices[i] = key, index


@piece
def merge_nearest(
    best_keys: np.ndarray,
    best_indices: np.ndarray,
    keys: np.ndarray,
    indices: np.ndarray,
    offset: int,
    count: int,
    work: np.ndarray,
) -> None:
    """Merge `count` candidates, with `offset` added to their indices, into the k best, which are sorted.

    Empty places have the index LAST.
    """
    k, half, spare = best_keys.size, work.size >> 1, work.size >> 2
    limit, taken, highest = best_keys[k - 1], 0, 0
    if count > k + (k >> 2) + LANES:
        limit = _bound_keys((keys, count), count, 4 * k, k, limit, work)
    # A key equal to the limit needs an index below `last`, or k pairs come before it.
    last = best_indices[k - 1] if limit == best_keys[k - 1] else LAST
    for i in range(0, count, LANES):
        some = load_some(keys, i, count - i, LANES)
        passed = bits(some <= limit) & first_bits(count - i, LANES)
        if passed:
            passed &= bits((some < limit) | (load_some(indices, i, count - i, LANES) + offset < last))
            while passed:
                j = i + lowest_bit(passed)
                passed &= passed - 1
                work[taken], work[half + taken] = keys[j], indices[j] + offset
                taken, highest = taken + 1, greatest(highest, indices[j] + offset)
            last = least(last, highest) if taken >= k else last
    if taken <= 1:
        if taken:
            _insert(best_keys, best_indices, work[0], work[half])
        return
    start, taken = sort_pairs(work, taken), least(taken, k)
    if best_indices[0] != LAST:
        for i in range(k):
            work[start + taken + i], work[half + start + taken + i] = best_keys[i], best_indices[i]
        _merge(work, start, start + taken, start + taken + k, spare - start, k)
        start, taken = spare - start, k
    for i in range(0, taken, LANES):
        store_some(best_keys, i, load(work, start + i, LANES), taken - i)
        store_some(best_indices, i, load(work, half + start + i, LANES), taken - i)
