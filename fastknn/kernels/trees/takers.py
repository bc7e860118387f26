"""What a tree walk does with the rows that it finds: the compiled side of `indexes.collectors`.

`open` and `take` return the farthest distance that the query still wants. `take` is given a leaf's distances
and indices and the lanes that matter, and returns -1 if it has no room for them. `keys` and `places` are
scratch space for FEW numbers each, kept from `open` to `close`.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, methods
from ...runtime.memory import load, load_some, prefetch, store, store_some
from ...runtime.simd import (
    bits,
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
                at = where(later, where(shifted(later), shifted(at), index), at)
            else:
                at = where(best > distance, where(shifted(best) > distance, shifted(at), index), at)
            best = minimum(best, maximum(shifted(best), distance))
        store(keys, 0, best)
        store(places, 0, at)
        return keys[np.uintp(self.k - 1)]

    def close(self, q: int, keys: np.ndarray, places: np.ndarray) -> None:
        store_some(self.near, q * self.k, load(keys, 0, FEW), self.k)
        store_some(self.indices, q * self.k, load(places, 0, FEW), self.k)


@inline
def _append(
    distances: np.ndarray, order: np.ndarray, offset: int, passed: int, found: np.ndarray, count: int
) -> int:
    """Add the lanes that passed to found[keys, indices], which holds `count`. Returns the new count."""
    while passed:
        slot = np.uintp(lowest_bit(passed))
        passed &= passed - 1
        store(found, count, view(load(distances, slot, 1), np.int64))
        found[1, np.uintp(count)] = order[slot] + offset
        count += 1
    return count


@inline
def _admit(many: "Many", q: int, count: int) -> float:
    admit_one(many.keys[q], many.indices[q], many.found[0], many.found[1], 0, count, many.work)
    return lane(view(load(many.keys, (q + 1) * many.k - 1, 1), np.float64), 0)


@methods
class Many(NamedTuple):
    """The k nearest, for any k: rows wait in `found` and are admitted in batches. places[0] counts them."""

    k: int
    keys: np.ndarray
    indices: np.ndarray
    found: np.ndarray  # [keys, indices][place]
    work: np.ndarray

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


@methods
class Inside(NamedTuple):
    """The rows within a radius, packed in the order that queries are walked. places[0] counts a query's."""

    k: int  # more than there are rows
    radii: np.ndarray
    own: np.ndarray  # each query's own index, or empty
    counts: np.ndarray
    found: np.ndarray  # [keys, indices][place], or empty if only counts are wanted
    used: np.ndarray  # one number: the places in `found` that finished queries have filled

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
