"""How the space in which a tree prunes relates to the distances that it returns.

A tree computes totals by `metric`, in float64 and in the order of the exact distance. A row is wanted only if
its total is within `rounded_up` of the power of `radius(threshold)`.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, methods
from ...runtime.memory import load, store
from ...runtime.simd import bits, cast, count_bits, full, lane, least, lowest_bit, ramp, where
from ...runtime.vector import Lanes
from ..distance import GROUP, SAFE, Distance
from . import LEAF


@inline
def rounded_up(space: "Direct | Transformed", total: float) -> float:
    """A total that covers the rounding, underflow and overflow of any total that is truly no greater.

    Within WEIGHT_RANGE, terms that underflow lose less than SAFE, and one that overflows exceeds 1 / SAFE.
    """
    return (total + space.floor) * space.margin if total < 1 / SAFE else np.inf


@methods
class Direct(NamedTuple):
    """The leaves hold the rows themselves, so their totals are those of the exact distance."""

    metric: Distance
    margin: float  # covers the rounding of a total, and of its root
    floor: float  # covers underflow, in a total and in its root

    def radius(self, threshold: float) -> float:
        return threshold

    def limit_from(self, total: float) -> float:
        """The limit, once enough rows are known to have totals within this one."""
        return rounded_up(self, total)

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
        distances, unsafe = self.metric.root(totals), passed & ~bits(self.metric.in_range(totals))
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
class Transformed(NamedTuple):
    """Leaves hold transformed rows in float32, and exact distances come from the rows themselves."""

    metric: Distance  # Euclidean
    margin: float
    floor: float
    original: Distance
    error: float  # covers rounding the points, and the exact distance's own error

    def radius(self, threshold: float) -> float:
        return self.original.proper_distance(threshold) + self.error

    def limit_from(self, total: float) -> float:
        return rounded_up(self, (math.sqrt(total) + 2 * self.error) ** 2)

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
            distances = self.original.measure_group(query, rows, starts * rows.shape[1])
            for i in range(count_bits(taken ^ passed)):
                out[lowest_bit(taken)], taken = lane(distances, i), taken & (taken - 1)


Space = Direct | Transformed
