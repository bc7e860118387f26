"""Result sets, as kernels fill them: the k nearest rows of each query, or those within its radius.

A query's rows arrive in one of two ways. `admit` takes an array of them. A tree calls `open`, then `take`
with the lanes of each leaf that passed, then `close`. Those two return the query's threshold, the farthest
distance that it still wants, or NaN if the set is full. A query that is not closed leaves no trace.

No row is offered to a query twice.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import cpu
from ..runtime.jit import inline, jit, methods
from ..runtime.memory import alias, load, load_some, local, prefetch, store, store_some
from ..runtime.simd import (
    bits,
    cast,
    compress,
    count_bits,
    first_bits,
    full,
    least,
    lowest_bit,
    maximum,
    minimum,
    shifted,
    view,
    where,
)
from .selection import LANES, merge_nearest

TAKEN = 32  # the lanes that `take` is given
FEW = 16  # up to this k, `FewNearest` serves
UNLIMITED = 2**40  # the k of a radius search: no number of nearer rows rules a row out
_PART = 8  # lanes that are compressed at once
_COMPRESSES = cpu.REGISTER_BYTES == 64  # narrower registers have no instruction for it


class Open(NamedTuple):
    """The state of the query that is open. The first two are on the stack, with FEW elements each."""

    distances: np.ndarray
    integers: np.ndarray
    work: np.ndarray  # int64: `work_size` elements


def work_size(count: int, k: int) -> int:
    """The scratch space that `admit` needs for this many rows. For `take`, the count is `2 * k + TAKEN`."""
    return 6 * count + 4 * (k if k < UNLIMITED else 0) + 8 * LANES


@inline
def _copy(values: np.ndarray, source: int, target: int, count: int) -> None:
    for i in range(0, count, FEW):
        store_some(values, target + i, load_some(values, source + i, count - i, FEW), count - i)


@inline
def _append(
    distances: np.ndarray, indices: np.ndarray, offset: int, passed: int, out: np.ndarray, at: int, keys: int
) -> None:
    """Write the indices that passed to out[at:] and, unless `keys` is 0, their keys that much further on.

    There must be space for TAKEN of each.
    """
    if _COMPRESSES:
        for i in range(0, TAKEN, _PART):
            own, some = passed >> i, cast(load_some(indices, i, indices.size - i, _PART), np.int64)
            store(out, at, compress(some + offset, own))
            if keys:
                store(out, keys + at, compress(view(load(distances, i, _PART), np.int64), own))
            at += count_bits(own & (1 << _PART) - 1)
        return
    while passed:
        slot = np.uintp(lowest_bit(passed))
        store(out, at, full(indices[slot] + offset, 1, 1))
        if keys:
            store(out, keys + at, view(load(distances, slot, 1), np.int64))
        at, passed = at + 1, passed & (passed - 1)


@methods
class Nearest(NamedTuple):
    """The k nearest, sorted. `take` holds rows back, in `work`, and merges them in batches."""

    k: int
    distances: np.ndarray  # [query][k], infinite where nothing has been found
    indices: np.ndarray  # and LAST there

    def shrinks(self) -> bool:
        """Whether the rows that are found lower the threshold."""
        return True

    def wanted(self, q: int) -> float:
        """The query's threshold."""
        return self.distances[np.uintp(q), np.uintp(self.k - 1)]

    def is_final(self, q: int, distance: float, index: int) -> bool:
        """Whether the query wants no row that has at least this distance and this index."""
        return self.wanted(q) <= distance and self.indices[np.uintp(q), np.uintp(self.k - 1)] < index

    def admit(
        self, q: int, distances: np.ndarray, indices: np.ndarray, offset: int, work: np.ndarray
    ) -> bool:
        """Offer rows `indices + offset`. Returns False, with none of them kept, if the set is full."""
        best = alias(self.distances, q * self.k, self.k, np.int64)
        keys = alias(distances, 0, indices.size, np.int64)
        merge_nearest(best, self.indices[np.uintp(q)], keys, indices, offset, indices.size, work)
        return True

    def expect(self, q: int) -> None:
        """Start to fetch a query's memory."""
        prefetch(self.distances, q * self.k)
        prefetch(self.indices, q * self.k)
        prefetch(self.distances, (q + 1) * self.k - 1)
        prefetch(self.indices, (q + 1) * self.k - 1)

    def open(self, q: int, state: Open) -> float:
        state.integers[0] = 0  # the rows held back
        return self.wanted(q)

    def take(
        self, q: int, state: Open, distances: np.ndarray, indices: np.ndarray, offset: int, passed: int
    ) -> float:
        batch = self.k + (self.k >> 1)
        _append(distances, indices, offset, passed, state.work, state.integers[0], batch + TAKEN)
        state.integers[0] += count_bits(passed)
        if state.integers[0] > batch:
            self.close(q, state)
            state.integers[0] = 0
        return self.wanted(q)

    def close(self, q: int, state: Open) -> None:
        held, size = state.integers[0], self.k + (self.k >> 1) + TAKEN
        self.admit(q, alias(state.work, size, held, np.float64), state.work[:held], 0, state.work[2 * size :])

    def repeat(self, q: int, last: int) -> bool:
        """Give a query the answer of an equal one, the last to be closed. Returns whether it could."""
        _copy(self.distances, last * self.k, q * self.k, self.k)
        _copy(self.indices, last * self.k, q * self.k, self.k)
        return True


@inline
def _take_nearest(state: Open, distances: np.ndarray, indices: np.ndarray, offset: int, passed: int) -> float:
    slot, (kept, kept_index) = np.uintp(lowest_bit(passed)), (state.distances[0], state.integers[0])
    best = distances[slot]
    while passed:
        other = np.uintp(lowest_bit(passed))
        passed &= passed - 1
        best, slot = least(distances[other], best), other if distances[other] < best else slot
    wins = (best < kept) | ((best == kept) & (indices[slot] + offset < kept_index))
    state.distances[0], state.integers[0] = least(best, kept), indices[slot] + offset if wins else kept_index
    return state.distances[0]


@methods
class FewNearest(Nearest):
    """An open query's list is in registers, and a row enters it without a branch.

    The int32 indices of each `take` must ascend, so that the first of equal distances wins.
    """

    def open(self, q: int, state: Open) -> float:
        store(state.distances, 0, load_some(self.distances, q * self.k, self.k, FEW))
        store(state.integers, 0, load_some(self.indices, q * self.k, self.k, FEW))
        return self.wanted(q)

    def take(
        self, q: int, state: Open, distances: np.ndarray, indices: np.ndarray, offset: int, passed: int
    ) -> float:
        if self.k == 1:
            return _take_nearest(state, distances, indices, offset, passed)
        best, at = load(state.distances, 0, FEW), load(state.integers, 0, FEW)
        near, worst = load(distances, 0, TAKEN), state.distances[np.uintp(self.k - 1)]
        last = least(state.integers[np.uintp(self.k - 1)] - offset, 2**31 - 1)
        earlier = load_some(indices, 0, indices.size, TAKEN) < last
        passed &= bits(near < worst) | (bits(near == worst) & bits(earlier))
        while passed:
            slot = np.uintp(lowest_bit(passed))
            passed &= passed - 1
            distance, index = distances[slot], indices[slot] + offset
            if bits(best == distance):  # comparing indices too takes twice as long, and is seldom needed
                later = (best > distance) | ((best == distance) & (at > index))
                moves = (shifted(best) > distance) | ((shifted(best) == distance) & (shifted(at) > index))
                at = where(later, where(moves, shifted(at), index), at)
                if not bits(later) >> (self.k - 1) & 1:  # it lost a tie, and so will the later rows
                    passed &= bits(near < distance)
            else:
                at = where(best > distance, where(shifted(best) > distance, shifted(at), index), at)
            best = minimum(best, maximum(shifted(best), distance))
        store(state.distances, 0, best)
        store(state.integers, 0, at)
        return state.distances[np.uintp(self.k - 1)]

    def close(self, q: int, state: Open) -> None:
        store_some(self.distances, q * self.k, load(state.distances, 0, FEW), self.k)
        store_some(self.indices, q * self.k, load(state.integers, 0, FEW), self.k)


@methods
class Within(NamedTuple):
    """The rows within each radius, logged as they come. Each `close` ends a run of one query's rows."""

    k: int  # UNLIMITED
    radii: np.ndarray
    own: np.ndarray  # each query's own index, which it must not find; or empty
    log: np.ndarray  # [indices, keys][place], without either row if it is not wanted
    runs: np.ndarray  # [queries, counts][run]
    used: np.ndarray  # the places and the runs that closed queries have filled; then 1 if the log is full

    def shrinks(self) -> bool:
        return False

    def wanted(self, q: int) -> float:
        return self.radii[np.uintp(q)]

    def is_final(self, q: int, distance: float, index: int) -> bool:
        return self.wanted(q) < distance

    def admit(
        self, q: int, distances: np.ndarray, indices: np.ndarray, offset: int, work: np.ndarray
    ) -> bool:
        state = Open(local(TAKEN, np.float64), local(FEW, np.int64), work)
        threshold = self.open(q, state)
        for i in range(0, indices.size, TAKEN):
            store(state.distances, 0, load_some(distances, i, indices.size - i, TAKEN))
            threshold += self.take(
                q, state, state.distances, indices[i:], offset, first_bits(indices.size - i, TAKEN)
            )
        if threshold == threshold:
            self.close(q, state)
        return threshold == threshold

    def expect(self, q: int) -> None:
        prefetch(self.radii, q)

    def open(self, q: int, state: Open) -> float:
        state.integers[0] = 0  # the rows found
        return self.wanted(q) if self.used[1] < self.runs.shape[1] else np.nan

    def take(
        self, q: int, state: Open, distances: np.ndarray, indices: np.ndarray, offset: int, passed: int
    ) -> float:
        passed &= bits(load(distances, 0, TAKEN) <= self.wanted(q))
        if self.own.size:
            passed &= ~bits(
                cast(load_some(indices, 0, indices.size, TAKEN), np.int64) == self.own[q] - offset
            )
        if self.log.size:
            at, size = self.used[0] + state.integers[0], self.log.shape[1]
            if at + TAKEN > size:
                self.used[2] = 1
                return np.nan
            _append(distances, indices, offset, passed, self.log, at, size * (len(self.log) - 1))
        state.integers[0] += count_bits(passed)
        return self.wanted(q)

    def close(self, q: int, state: Open) -> None:
        _end_run(self, q, state.integers[0])

    def repeat(self, q: int, last: int) -> bool:
        used, count, size = self.used[0], self.runs[1, self.used[1] - 1], self.log.shape[1]
        full = self.used[1] == self.runs.shape[1] or (self.log.size > 0 and used + count > size)
        if full or self.own.size or self.radii[q] != self.radii[last]:
            return False
        for row in range(len(self.log)):
            _copy(self.log, row * size + used - count, row * size + used, count)
        _end_run(self, q, count)
        return True


@inline
def _end_run(within: Within, q: int, count: int) -> None:
    run = np.uintp(within.used[1])
    within.runs[0, run], within.runs[1, run] = q, count
    within.used[0] += count
    within.used[1] += 1


Results = Nearest | Within


@jit
def admit_all(
    results: Results,
    distances: np.ndarray,
    indices: np.ndarray,
    offset: int,
    counts: np.ndarray,
    start: int,
    work: np.ndarray,
) -> int:
    """Offer each query from `start` its first counts[q] rows. Returns the one at which the set was full.

    One row of `indices` may stand for all the queries.
    """
    for q in range(start, counts.size):
        if not results.admit(q, distances[q], indices[least(q, len(indices) - 1)][: counts[q]], offset, work):
            return q
    return counts.size
