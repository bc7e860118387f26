"""The referees: for each metric, the one float64 function that defines its distance.

Column j goes into partial sum j % 8, in order, and the eight are joined as ((0 + 1) + (2 + 3)) + ((4 + 5) +
(6 + 7)). No multiplication is fused with an addition. So the result has the same bits on every CPU. A
referee measures one query against GROUP rows at once, which fills eight registers at any vector width.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime import cpu
from ..runtime.jit import inline, jit, methods, piece
from ..runtime.memory import load, load_each, load_some, store_some
from ..runtime.simd import (
    bit_length,
    bits,
    cast,
    fold_max,
    fold_sum,
    full,
    greatest,
    lane,
    lanes_of,
    least,
    like,
    lowest_bit,
    max_lanes,
    maximum,
    minimum,
    ramp,
    sqrt,
    where,
)
from ..runtime.vector import Lanes
from .powers import raised, root

SUMS = 8
GROUP = cpu.DOUBLES
_WIDE = 2 * GROUP

# Weights are 0 or between these. Then a sum of powers between SAFE and 1 / SAFE has lost nothing that
# matters to underflow or overflow, and any other sum is measured again after rescaling.
WEIGHT_RANGE = 1e-100, 1e100
SAFE = 2.0**-500


@methods
class Referee(NamedTuple):
    """A metric whose distance is the `root` of a total, which sums one term for each column."""

    weights: np.ndarray  # one for each column
    p: float

    def nothing(self, zeros: Lanes) -> Lanes:
        """The total of no columns."""
        return zeros

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        """The partial sums, with SUMS more columns in them."""
        raise NotImplementedError

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        return total + other

    def root(self, total: Lanes) -> Lanes:
        return total

    def power(self, distance: float) -> float:
        """The inverse of `root`, to within rounding."""
        return distance

    def trusted(self, total: Lanes) -> Lanes:
        """Where the root of the total is the distance. Elsewhere `rescaled` is."""
        return total == total

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        """One distance, by a slower route that neither overflows nor underflows."""
        return np.nan

    def settle(self, total: Lanes, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        """The distances that these totals stand for, to the rows that start at these elements."""
        return _rescue(self, query, rows, starts, self.root(total), self.trusted(total))

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        """From the query to the GROUP rows that start at these elements."""
        total = fold_sum(_accumulate(self, query, rows, starts, full(0.0, GROUP, SUMS)))
        return self.settle(total, query, rows, starts)


@inline
def _accumulate(metric: Referee, query: np.ndarray, rows: np.ndarray, starts: Lanes, total: Lanes) -> Lanes:
    width = rows.shape[1]
    for j in range(0, width, SUMS):
        a, weight = load_some(query, j, width - j, SUMS), load_some(metric.weights, j, width - j, SUMS)
        b = cast(load_each(rows, starts, j, width - j, SUMS), np.float64)
        total = metric.add(total, a, b, weight)
    return total


@inline
def _rescue(
    metric: Referee, query: np.ndarray, rows: np.ndarray, starts: Lanes, distances: Lanes, safe: Lanes
) -> Lanes:
    """Measure the rows that are not `safe` again, by `metric.rescaled`."""
    unsafe = bits(safe) ^ ((1 << lanes_of(safe)) - 1)
    while unsafe:
        slot = lowest_bit(unsafe)
        unsafe &= unsafe - 1
        again = metric.rescaled(query, rows[lane(starts, slot) // rows.shape[1]])
        distances = where(ramp(distances) == slot, again, distances)
    return distances


@piece
def _largest_gap(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    largest = full(0.0, 1, SUMS)
    for j in range(0, a.size, SUMS):
        gap = load_some(a, j, a.size - j, SUMS) - cast(load_some(b, j, a.size - j, SUMS), np.float64)
        largest = where(load_some(weights, j, a.size - j, SUMS) > 0, maximum(abs(gap), largest), largest)
    return max_lanes(largest)


@inline
def _weigh(term: Lanes, weight: Lanes) -> Lanes:
    """A column of weight 0 counts for nothing, even where its term has overflowed."""
    return where(weight > 0, weight * term, 0.0)


@methods
class Euclidean(Referee):
    """sqrt(sum(w * (a - b) ** 2))"""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + (a - b) * weight * (a - b)

    def root(self, total: Lanes) -> Lanes:
        return sqrt(total)

    def power(self, distance: float) -> float:
        return distance * distance

    def trusted(self, total: Lanes) -> Lanes:
        return (total > SAFE) & (total < np.inf)

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        largest, total = _largest_gap(a, b, self.weights), 0.0
        if not 0 < largest < np.inf:
            return largest
        for j in range(a.size):
            if self.weights[j]:
                gap = (a[j] - b[j]) / largest
                total += gap * self.weights[j] * gap
        return largest * lane(sqrt(full(total, 1, 1)), 0)


@methods
class SquaredEuclidean(Referee):
    """sum(w * (a - b) ** 2)"""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(a - b, weight) * where(weight > 0, a - b, 0.0)


@methods
class Manhattan(Referee):
    """sum(w * |a - b|)"""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(abs(a - b), weight)


@methods
class Chebyshev(Referee):
    """max(|a - b|), over the columns whose weight is not 0"""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return where(weight > 0, maximum(abs(a - b), total), total)

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        return maximum(total, other)

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        return fold_max(_accumulate(self, query, rows, starts, full(0.0, GROUP, SUMS)))


@methods
class Minkowski(Euclidean):
    """sum(w * |a - b| ** p) ** (1 / p)"""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(raised(abs(a - b), self.p), weight)

    def root(self, total: Lanes) -> Lanes:
        return root(total, self.p)

    def power(self, distance: float) -> float:
        return distance**self.p

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        largest, total = _largest_gap(a, b, self.weights), 0.0
        if not 0 < largest < np.inf:
            return largest
        for j in range(a.size):
            if self.weights[j]:
                total += self.weights[j] * (abs(a[j] - b[j]) / largest) ** self.p
        return largest * lane(root(full(total, 1, 1), self.p), 0)


@methods
class Hamming(Referee):
    """The weighted share of columns that differ. `p` holds the sum of the weights."""

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return where(a == b, total, total + weight)

    def root(self, total: Lanes) -> Lanes:
        return total / self.p

    def power(self, distance: float) -> float:
        return distance * self.p


@inline
def _peak(values: np.ndarray) -> float:
    largest = full(0.0, 1, _WIDE)
    for j in range(0, values.size, _WIDE):
        largest = maximum(abs(cast(load_some(values, j, values.size - j, _WIDE), np.float64)), largest)
    return max_lanes(largest)


@inline
def _cosine(ab: Lanes, aa: Lanes, bb: Lanes) -> Lanes:
    """A copy gives exactly 0, because sqrt(x * x) is x in binary floating point."""
    return minimum(maximum(1 - ab / sqrt(aa * bb), 0.0), 2.0)


@methods
class Cosine(Referee):
    """1 - a.b / (|a| |b|), and 1 where either is all zeros"""

    def nothing(self, zeros: Lanes) -> Lanes:
        return zeros, full(0.0, 1, 1), zeros

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total[0] + a * b, total[1] + a * a, total[2] + b * b

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        return total[0] + other[0], total[1] + other[1], total[2] + other[2]

    def settle(self, total: Lanes, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        ab, aa, bb = total
        safe = (minimum(aa, bb) > SAFE) & (maximum(aa, bb) < 1 / SAFE)
        return _rescue(self, query, rows, starts, _cosine(ab, like(ab, aa), bb), safe)

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        zeros = full(0.0, GROUP, SUMS)
        ab, aa, bb = _accumulate(self, query, rows, starts, (zeros, full(0.0, 1, SUMS), zeros))
        return self.settle((fold_sum(ab), fold_sum(aa), fold_sum(bb)), query, rows, starts)

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        a_peak, b_peak, ab, aa, bb = _peak(a), _peak(b), 0.0, 0.0, 0.0
        if a_peak == 0 or b_peak == 0:
            return 1.0
        for j in range(a.size):
            x, y = a[j] / a_peak, b[j] / b_peak
            ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
        return lane(_cosine(full(ab, 1, GROUP), full(aa, 1, GROUP), full(bb, 1, GROUP)), 0)


@methods
class Haversine(Referee):
    """The angle between two points (latitude, longitude) on a sphere, in radians"""

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        distances = full(0.0, 1, GROUP)
        for slot in range(GROUP):
            if slot == 0 or lane(starts, slot) != lane(starts, 0):
                again = self.rescaled(query, rows[lane(starts, slot) >> 1])
                distances = where(starts == lane(starts, slot), again, distances)
        return distances

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        north, east = math.sin((a[0] - b[0]) / 2), math.sin((a[1] - b[1]) / 2)
        circles = math.cos(a[0]) * math.cos(np.float64(b[0]))  # just below 0 for a float32 pole
        scale = 1.0 if greatest(abs(north), abs(east)) > 2.0**-200 else 2.0**600
        square = (north * scale) * (north * scale) + circles * (east * scale) * (east * scale)
        return 2 * math.asin(least(math.sqrt(greatest(square, 0.0)) / scale, 1.0))


@inline
def _partial_sum(
    metric: Referee, query: np.ndarray, block: np.ndarray, at: int, first: int, zeros: Lanes
) -> Lanes:
    total = metric.nothing(zeros)
    for j in range(first, query.size, SUMS):
        column = cast(load(block, at + j * lanes_of(zeros), zeros), np.float64)
        total = metric.add(total, load(query, j, 1), column, load(metric.weights, j, 1))
    return total


@inline
def _two_sums(
    metric: Referee, query: np.ndarray, block: np.ndarray, at: int, first: int, zeros: Lanes
) -> Lanes:
    one = _partial_sum(metric, query, block, at, first, zeros)
    return metric.join(one, _partial_sum(metric, query, block, at, first + 1, zeros))


@inline
def totals_across(metric: Referee, query: np.ndarray, block: np.ndarray, at: int, zeros: Lanes) -> Lanes:
    """The referee's totals, bit for bit, for rows laid out from block[at] as [column][lane]."""
    total = _two_sums(metric, query, block, at, 0, zeros)
    if query.size > 2:
        total = metric.join(total, _two_sums(metric, query, block, at, 2, zeros))
    if query.size > 4:
        rest = _two_sums(metric, query, block, at, 4, zeros)
        total = metric.join(total, metric.join(rest, _two_sums(metric, query, block, at, 6, zeros)))
    return total


@inline
def measure_group(metric: Referee, query: np.ndarray, rows: np.ndarray, picks: Lanes, count: int) -> Lanes:
    """The distances to the first `count` of GROUP picked rows. The other lanes repeat the first."""
    return metric.measure_group(
        query, rows, where(ramp(picks) < count, picks, lane(picks, 0)) * rows.shape[1]
    )


@jit
def measure(
    metric: Referee,
    queries: np.ndarray,
    rows: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> bool:
    """Set out[q * stride + i] to the distance from query q to row indices[q, i], for i < counts[q].

    One row of indices may stand for all the queries. They take turns, each advancing by the same share of its
    list, so that a row that several ascending lists name is still in the cache. Returns whether every
    distance is finite.
    """
    longest, largest = 0, full(0.0, 1, GROUP)
    for q in range(counts.size):
        longest = greatest(longest, counts[q])
    shift = bit_length(longest // ((2048 // rows.shape[1] + 1) * 16))
    for turn in range(1 << shift):
        for q in range(counts.size):
            at, count = least(q, indices.shape[0] - 1) * indices.shape[1], counts[q]
            groups = (count + GROUP - 1) // GROUP
            for i in range((groups * turn >> shift) * GROUP, (groups * (turn + 1) >> shift) * GROUP, GROUP):
                picks = load_some(indices, at + i, count - i, GROUP)
                distances = measure_group(metric, queries[q], rows, picks, count - i)
                store_some(out, q * stride + i, distances, count - i)
                largest = maximum(largest, distances)
    return max_lanes(largest) < np.inf
