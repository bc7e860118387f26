"""What a tree walk does with the rows that it finds: the compiled side of `indexes.collectors`.

`open` and `take` return the farthest distance that the query still wants. `take` is given a leaf's distances
and indices and the lanes that matter, and returns -1 if it has no room for them. `keys` and `places` are
scratch space for FEW numbers each, kept from `open` to `close`. `repeat` gives a query the answer of an equal
one, the last to be closed, and returns whether it could.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, methods
from ...runtime.memory import load, load_some, prefetch, store, store_some
from ...runtime.simd import (
    bits,
    cast,
    compress,
    count_bits,
    full,
    lane,
    least,
    lowest_bit,
    maximum,
    minimum,
    shifted,
    view,
    where,
)
from ..selection import LAST, admit_one
from . import LEAF

FEW = 16
_PART = 8  # lanes that are packed at once
_PACKS = cpu.REGISTER_BYTES == 64  # narrower registers have no instruction for it


@inline
def _copy(values: np.ndarray, source: int, target: int, count: int) -> None:
    for i in range(0, count, FEW):
        store_some(values, target + i, load_some(values, source + i, count - i, FEW), count - i)


@inline
def _take_nearest(
    distances: np.ndarray, order: np.ndarray, offset: int, passed: int, keys: np.ndarray, places: np.ndarray
) -> float:
    slot = np.uintp(lowest_bit(passed))
    best = distances[slot]
    while passed:  # a leaf is in order of index, so the first of equals wins
        other = np.uintp(lowest_bit(passed))
        passed &= passed - 1
        best, slot = least(distances[other], best), other if distances[other] < best else slot
    wins = (best < keys[0]) | ((best == keys[0]) & (order[slot] + offset < places[0]))
    keys[0], places[0] = least(best, keys[0]), order[slot] + offset if wins else places[0]
    return keys[0]


@methods
class Few(NamedTuple):
    """The k nearest, for k up to FEW: a sorted list in registers, which a row enters without a branch."""

    k: int
    near: np.ndarray  # the distances
    indices: np.ndarray
    fresh: bool  # whether they hold nothing yet

    def narrows(self) -> bool:
        """Whether the rows that are found shorten the search."""
        return True

    def expect(self, q: int) -> None:
        prefetch(self.near, q * self.k)
        prefetch(self.indices, q * self.k)
        prefetch(self.near, (q + 1) * self.k - 1)
        prefetch(self.indices, (q + 1) * self.k - 1)

    def open(self, q: int, keys: np.ndarray, places: np.ndarray) -> float:
        if self.fresh:
            store(keys, 0, full(np.inf, 1, FEW))
            store(places, 0, full(LAST, 1, FEW))
            return np.inf
        store(keys, 0, load_some(self.near, q * self.k, self.k, FEW))
        store(places, 0, load_some(self.indices, q * self.k, self.k, FEW))
        return self.near[q, self.k - 1]

    def take(
        self,
        q: int,
        distances: np.ndarray,
        order: np.ndarray,
        offset: int,
        passed: int,
        keys: np.ndarray,
        places: np.ndarray,
    ) -> float:
        if self.k == 1:
            return _take_nearest(distances, order, offset, passed, keys, places)
        best, at = load(keys, 0, FEW), load(places, 0, FEW)
        near, worst = load(distances, 0, LEAF), keys[np.uintp(self.k - 1)]
        last = least(places[np.uintp(self.k - 1)] - offset, 2**31 - 1)
        earlier = load_some(order, 0, order.size, LEAF) < last
        passed &= bits(near < worst) | (bits(near == worst) & bits(earlier))
        while passed:
            slot = np.uintp(lowest_bit(passed))
            passed &= passed - 1
            distance, index = distances[slot], order[slot] + offset
            if bits(best == distance):  # comparing indices too takes twice as long, and is seldom needed
                later = (best > distance) | ((best == distance) & (at > index))
                moves = (shifted(best) > distance) | ((shifted(best) == distance) & (shifted(at) > index))
                at = where(later, where(moves, shifted(at), index), at)
                if not bits(later) >> (self.k - 1) & 1:  # it came too late, and so will the leaf's other ties
                    passed &= bits(near < distance)
            else:
                at = where(best > distance, where(shifted(best) > distance, shifted(at), index), at)
            best = minimum(best, maximum(shifted(best), distance))
        store(keys, 0, best)
        store(places, 0, at)
        return keys[np.uintp(self.k - 1)]

    def close(self, q: int, keys: np.ndarray, places: np.ndarray) -> None:
        store_some(self.near, q * self.k, load(keys, 0, FEW), self.k)
        store_some(self.indices, q * self.k, load(places, 0, FEW), self.k)

    def repeat(self, q: int, last: int) -> bool:
        _copy(self.near, last * self.k, q * self.k, self.k)
        _copy(self.indices, last * self.k, q * self.k, self.k)
        return True


@inline
def _append(
    distances: np.ndarray, order: np.ndarray, offset: int, passed: int, found: np.ndarray, count: int
) -> int:
    """Add the lanes that passed to found[indices, keys], which holds `count`. Returns the new count.

    There must be room for a whole leaf. Keys are kept only if `found` has a row for them.
    """
    keyed, size = found.shape[0] > 1, found.shape[1]
    if _PACKS:
        for at in range(0, LEAF, _PART):
            own, indices = passed >> at, cast(load_some(order, at, order.size - at, _PART), np.int64)
            store(found, count, compress(indices + offset, own))
            if keyed:
                store(found, size + count, compress(view(load(distances, at, _PART), np.int64), own))
            count += count_bits(own & (1 << _PART) - 1)
        return count
    while passed:
        slot = np.uintp(lowest_bit(passed))
        found[0, np.uintp(count)] = order[slot] + offset
        if keyed:
            store(found, size + count, view(load(distances, slot, 1), np.int64))
        count, passed = count + 1, passed & (passed - 1)
    return count


@inline
def _admit(many: "Many", q: int, count: int) -> float:
    admit_one(many.keys[q], many.indices[q], many.found[1], many.found[0], 0, count, many.work)
    return lane(view(load(many.keys, (q + 1) * many.k - 1, 1), np.float64), 0)


@methods
class Many(NamedTuple):
    """The k nearest, for any k: rows wait in `found` and are admitted in batches. places[0] counts them."""

    k: int
    keys: np.ndarray
    indices: np.ndarray
    found: np.ndarray  # [indices, keys][place]
    work: np.ndarray

    def narrows(self) -> bool:
        return True

    def expect(self, q: int) -> None:
        prefetch(self.keys, (q + 1) * self.k - 1)

    def open(self, q: int, keys: np.ndarray, places: np.ndarray) -> float:
        places[0], keys[0] = 0, lane(view(load(self.keys, (q + 1) * self.k - 1, 1), np.float64), 0)
        return keys[0]

    def take(
        self,
        q: int,
        distances: np.ndarray,
        order: np.ndarray,
        offset: int,
        passed: int,
        keys: np.ndarray,
        places: np.ndarray,
    ) -> float:
        places[0] = _append(distances, order, offset, passed, self.found, places[0])
        if places[0] + LEAF > self.found.shape[1]:
            places[0], keys[0] = 0, _admit(self, q, places[0])
        return keys[0]

    def close(self, q: int, keys: np.ndarray, places: np.ndarray) -> None:
        _admit(self, q, places[0])

    def repeat(self, q: int, last: int) -> bool:
        _copy(self.keys, last * self.k, q * self.k, self.k)
        _copy(self.indices, last * self.k, q * self.k, self.k)
        return True


@methods
class Inside(NamedTuple):
    """The rows within a radius, packed in the order that queries are walked. places[0] counts a query's."""

    k: int  # more than there are rows
    radii: np.ndarray
    own: np.ndarray  # each query's own index, or empty
    counts: np.ndarray
    found: np.ndarray  # [indices, keys][place], less the rows that are not wanted
    used: np.ndarray  # one number: the places in `found` that finished queries have filled

    def narrows(self) -> bool:
        return False

    def expect(self, q: int) -> None:
        prefetch(self.radii, q)
        prefetch(self.counts, q)

    def open(self, q: int, keys: np.ndarray, places: np.ndarray) -> float:
        places[0] = 0
        return self.radii[q]

    def take(
        self,
        q: int,
        distances: np.ndarray,
        order: np.ndarray,
        offset: int,
        passed: int,
        keys: np.ndarray,
        places: np.ndarray,
    ) -> float:
        passed &= bits(load(distances, 0, LEAF) <= self.radii[q])
        if self.own.size and 0 <= self.own[q] - offset < 2**31:
            passed &= ~bits(load_some(order, 0, order.size, LEAF) == self.own[q] - offset)
        if self.found.size:
            if self.used[0] + places[0] + LEAF > self.found.shape[1]:
                return -1.0
            _append(distances, order, offset, passed, self.found, self.used[0] + places[0])
        places[0] += count_bits(passed)
        return self.radii[q]

    def close(self, q: int, keys: np.ndarray, places: np.ndarray) -> None:
        self.counts[q] = places[0]
        self.used[0] += places[0]

    def repeat(self, q: int, last: int) -> bool:
        used, count, size = self.used[0], self.counts[last], self.found.shape[1]
        if self.own.size or self.radii[q] != self.radii[last] or (self.found.size and used + count > size):
            return False
        for row in range(self.found.shape[0]):
            _copy(self.found, row * size + used - count, row * size + used, count)
        self.counts[q], self.used[0] = count, used + count
        return True
