"""How the geometry in which a tree prunes relates to the distances that it returns.

A tree measures with `metric`, in float64 and in the referee's order. A row is wanted only if its total is
within the guarded power of `radius(bound)`, where `bound` is the farthest distance still wanted.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, methods
from ...runtime.memory import load, store
from ...runtime.simd import bits, cast, count_bits, full, lane, least, lowest_bit, ramp, where
from ...runtime.vector import Lanes
from ..distance import GROUP, SAFE, Referee
from . import LEAF


@inline
def guarded(space: "Direct | Directions", total: float) -> float:
    """A total that covers the rounding, underflow and overflow of any total that is truly no greater.

    Within WEIGHT_RANGE, terms that underflow lose less than SAFE, and one that overflows exceeds 1 / SAFE.
    """
    return (total + space.floor) * space.stretch if total < 1 / SAFE else np.inf


@methods
class Direct(NamedTuple):
    """The leaves hold the rows themselves, so their totals are the referee's."""

    metric: Referee
    stretch: float  # covers the rounding of a total, and of its root
    floor: float  # covers underflow, in a total and in its root

    def radius(self, bound: float) -> float:
        return bound

    def loosened(self, total: float) -> float:
        """The limit, once enough rows are known to have totals within this one."""
        return guarded(self, total)

    def exact(
        self,
        query: np.ndarray,
        leaf: np.ndarray,
        rows: np.ndarray,
        order: np.ndarray,
        totals: Lanes,
        passed: int,
        row: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Write the distances of the lanes that `passed` to `out`. `row` is scratch space."""
        distances, unsafe = self.metric.root(totals), passed & ~bits(self.metric.trusted(totals))
        if unsafe:
            copies = totals == 0
            for j in range(query.size):
                copies = copies & (cast(load(leaf, j * LEAF, LEAF), np.float64) == query[j])
            distances, unsafe = where(copies, 0.0, distances), unsafe & ~bits(copies)
        store(out, 0, distances)
        while unsafe:
            slot = lowest_bit(unsafe)
            unsafe &= unsafe - 1
            for j in range(query.size):
                row[j] = leaf[j, slot]
            out[slot] = self.metric.rescaled(query, row)


@methods
class Directions(NamedTuple):
    """For cosine distance. Leaves hold float32 unit vectors, and the referee reads the rows themselves."""

    metric: Referee  # Euclidean
    stretch: float
    floor: float
    referee: Referee
    slack: float  # covers rounding the vectors, and the referee's own error, as a chord

    def radius(self, bound: float) -> float:
        return math.sqrt(2 * bound) + self.slack

    def loosened(self, total: float) -> float:
        return guarded(self, (math.sqrt(total) + 2 * self.slack) ** 2)

    def exact(
        self,
        query: np.ndarray,
        leaf: np.ndarray,
        rows: np.ndarray,
        order: np.ndarray,
        totals: Lanes,
        passed: int,
        row: np.ndarray,
        out: np.ndarray,
    ) -> None:
        while passed:
            starts, taken = full(np.int64(order[lowest_bit(passed)]), 1, GROUP), passed
            for i in range(least(count_bits(passed), GROUP)):
                starts = where(ramp(starts) == i, order[lowest_bit(passed)], starts)
                passed &= passed - 1
            distances = self.referee.measure_group(query, rows, starts * rows.shape[1])
            for i in range(count_bits(taken ^ passed)):
                out[lowest_bit(taken)], taken = lane(distances, i), taken & (taken - 1)


@methods
class Sphere(Directions):
    """For haversine distance."""

    def radius(self, bound: float) -> float:
        return (bound if bound < 0.1 else 2 * math.sin(least(bound, np.pi) / 2)) + self.slack
