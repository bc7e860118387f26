"""Exact distances between rows, in float64. Every distance that a search returns comes from here.

Column j goes into partial sum j % 8, in order, and the eight are joined as ((0 + 1) + (2 + 3)) + ((4 + 5) +
(6 + 7)). No multiplication is fused with an addition. So the result has the same bits on every CPU. One query
is measured against GROUP rows at once, which fills eight registers at any vector width.
"""

from typing import TypeVar

import numpy as np

from ..runtime import cpu
from ..runtime.jit import inline, jit, piece
from ..runtime.memory import load, load_each, load_some, prefetch, store_some
from ..runtime.simd import (
    bit_length,
    bits,
    cast,
    fold_sum,
    full,
    greatest,
    lane,
    lanes_of,
    least,
    lowest_bit,
    max_lanes,
    maximum,
    ramp,
    where,
)
from ..runtime.vector import Lanes

Floats = TypeVar("Floats", float, np.ndarray)

SUMS = 8
GROUP = cpu.DOUBLES

# Weights are 0 or between these. Then a sum of powers between SAFE and 1 / SAFE has lost nothing that
# matters to underflow or overflow, and any other sum is measured again after rescaling.
WEIGHT_RANGE = 1e-100, 1e100
SAFE = 2.0**-500


class Distance:
    """The compiled methods of a vector metric. A distance is the `root` of a total of one term a column."""

    weights: np.ndarray  # one for each column

    def empty_total(self, zeros: Lanes, query_zeros: Lanes) -> Lanes:
        """The total of no columns. A sum over the query alone starts from `query_zeros`."""
        return zeros

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        """The total, with more columns of the query (`a`) and the rows (`b`). Past the last, all are 0."""
        raise NotImplementedError

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        """Two partial totals as one."""
        return total + other

    def fold(self, total: Lanes) -> Lanes:
        """`join` across each row's lanes."""
        return fold_sum(total)

    def root(self, total: Lanes) -> Lanes:
        return total

    def power(self, distance: float) -> float:
        """The inverse of `root`, to within rounding."""
        return distance

    def proper_distance(self, distance: Floats) -> Floats:
        """A concave function of the distance that obeys the triangle inequality. Python passes it arrays."""
        return distance

    def least_distance(self, query: np.ndarray) -> float:
        """No row can be nearer to this query."""
        return 0.0

    def in_range(self, total: Lanes) -> Lanes:
        """Where the root of the total is the distance. Elsewhere `rescaled` is."""
        return total == total

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        """One distance, by a slower method that neither overflows nor underflows."""
        return np.inf

    def from_totals(self, total: Lanes, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        """The distances that these totals stand for, to the rows that start at these elements."""
        return remeasured(self, query, rows, starts, self.root(total), self.in_range(total))

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        """From the query to the GROUP rows that start at these elements."""
        width, total = rows.shape[1], self.empty_total(full(0.0, GROUP, SUMS), full(0.0, 1, SUMS))
        for j in range(0, width, SUMS):
            a, weight = load_some(query, j, width - j, SUMS), load_some(self.weights, j, width - j, SUMS)
            total = self.add(total, a, cast(load_each(rows, starts, j, width - j, SUMS), np.float64), weight)
        return self.from_totals(self.fold(total), query, rows, starts)


@inline
def remeasured(
    metric: Distance, query: np.ndarray, rows: np.ndarray, starts: Lanes, distances: Lanes, safe: Lanes
) -> Lanes:
    """The distances, with those that are not `safe` from `metric.rescaled`."""
    unsafe = bits(safe) ^ ((1 << lanes_of(safe)) - 1)
    while unsafe:
        slot = lowest_bit(unsafe)
        unsafe &= unsafe - 1
        again = metric.rescaled(query, rows[lane(starts, slot) // rows.shape[1]])
        distances = where(ramp(distances) == slot, again, distances)
    return distances


@inline
def _partial_sum(
    metric: Distance, query: np.ndarray, block: np.ndarray, at: int, first: int, zeros: Lanes
) -> Lanes:
    total = metric.empty_total(zeros, full(0.0, 1, 1))
    for j in range(first, query.size, SUMS):
        column = cast(load(block, at + j * lanes_of(zeros), zeros), np.float64)
        total = metric.add(total, load(query, j, 1), column, load(metric.weights, j, 1))
    return total


@inline
def _two_sums(
    metric: Distance, query: np.ndarray, block: np.ndarray, at: int, first: int, zeros: Lanes
) -> Lanes:
    one = _partial_sum(metric, query, block, at, first, zeros)
    return metric.join(one, _partial_sum(metric, query, block, at, first + 1, zeros))


@inline
def totals_across(metric: Distance, query: np.ndarray, block: np.ndarray, at: int, zeros: Lanes) -> Lanes:
    """The totals of `measure_group`, bit for bit, for rows laid out from block[at] as [column][lane]."""
    total = _two_sums(metric, query, block, at, 0, zeros)
    if query.size > 2:
        total = metric.join(total, _two_sums(metric, query, block, at, 2, zeros))
    if query.size > 4:
        rest = _two_sums(metric, query, block, at, 4, zeros)
        total = metric.join(total, metric.join(rest, _two_sums(metric, query, block, at, 6, zeros)))
    return total


@piece
def measure_rows(
    metric: Distance, query: np.ndarray, rows: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> bool:
    """Set out[i] to the distance from the query to row indices[i]. Returns whether all are finite."""
    count, width, largest = indices.size, rows.shape[1], full(0.0, 1, GROUP)
    for i in range(0, count, GROUP):
        for ahead in range(i + GROUP, least(i + 2 * GROUP, count)):
            prefetch(rows, indices[np.uintp(ahead)] * width)
        picks = load_some(indices, i, count - i, GROUP)
        starts = where(ramp(picks) < count - i, picks, lane(picks, 0)) * width  # spare lanes repeat the first
        distances = metric.measure_group(query, rows, starts)
        store_some(out, i, distances, count - i)
        largest = maximum(largest, distances)
    return max_lanes(largest) < np.inf


@jit
def measure(
    metric: Distance,
    queries: np.ndarray,
    rows: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> bool:
    """Set out[q * stride + i] to the distance from query q to row indices[q, i], for i < counts[q].

    One row of indices may stand for all the queries. They take turns, each advancing by the same fraction of
    its list, so that a row that several ascending lists name is still in the cache. Returns whether every
    distance is finite.
    """
    longest, finite = 0, True
    for q in range(counts.size):
        longest = greatest(longest, counts[q])
    shift = bit_length(longest // ((2048 // rows.shape[1] + 1) * 16))
    for turn in range(1 << shift):
        for q in range(counts.size):
            groups, listed = (counts[q] + GROUP - 1) // GROUP, indices[least(q, indices.shape[0] - 1)]
            start = (groups * turn >> shift) * GROUP
            stop = least((groups * (turn + 1) >> shift) * GROUP, counts[q])
            finite &= measure_rows(metric, queries[q], rows, listed[start:stop], out[q * stride + start :])
    return finite
