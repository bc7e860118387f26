"""A node's bounds on its children, which is all that a kd-tree and a ball tree differ in.

`planes` is [node][plane][child]. Plane 0 counts the copies known to stand before every row of the child,
which is of no use to a search for that many neighbours or fewer. It is infinite where there is no child.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import inline, jit, methods
from ...runtime.memory import load
from ...runtime.simd import (
    cast,
    full,
    greatest,
    lane,
    least,
    max_lanes,
    maximum,
    min_lanes,
    minimum,
    sum_lanes,
)
from ...runtime.vector import Lanes
from ..distance import SAFE, totals_across
from . import FAN, FAN_BITS, LEAF
from .spaces import Space, rounded_up


@inline
def _column(leaves: np.ndarray, leaf: int, j: int) -> Lanes:
    return cast(load(leaves, (leaf * leaves.shape[1] + j) * LEAF, LEAF), np.float64)


@methods
class Boxes(NamedTuple):
    """The other planes are each column's least and greatest value.

    The nearest point of a box is no farther than any row in it, in any column. So its total is no greater,
    but for rounding, which the limit on totals covers.
    """

    planes: np.ndarray
    strict: bool  # whether only a copy is at distance 0

    def enclose(self, space: Space, leaves: np.ndarray, node: int, child: int, row: np.ndarray) -> None:
        for j in range(leaves.shape[1]):
            low = high = _column(leaves, 0, j)
            for leaf in range(1, leaves.shape[0]):
                low, high = minimum(low, _column(leaves, leaf, j)), maximum(high, _column(leaves, leaf, j))
            self.planes[node, 1 + 2 * j, child] = min_lanes(low)
            self.planes[node, 2 + 2 * j, child] = max_lanes(high)

    def lower_bounds(self, space: Space, query: np.ndarray, at: int) -> Lanes:
        """A lower bound for each child, to compare with `cutoff`."""
        total = full(0.0, 1, FAN)
        for j in range(query.size):
            low = load(self.planes, at + (1 + 2 * j) * FAN, FAN)
            high = load(self.planes, at + (2 + 2 * j) * FAN, FAN)
            value, weight = load(query, j, 1), load(space.metric.weights, j, 1)
            total = space.metric.add(total, value, minimum(maximum(value, low), high), weight)
        return maximum(total, 0.0)

    def cutoff(self, radius: float, limit: float) -> float:
        return limit

    def stops_at_copies(self) -> bool:
        """Whether the first k rows found at distance 0 are the k nearest."""
        return self.strict


@methods
class Balls(NamedTuple):
    """The other planes are a radius and then a centre.

    No row is nearer than the centre less the radius. The first is rounded down and the second up, each by
    the margin, whose root also covers the error in the row's own exact distance.
    """

    planes: np.ndarray
    on_row: bool  # centre on a row, not on the mean: for metrics to which an average means nothing

    def enclose(self, space: Space, leaves: np.ndarray, node: int, child: int, row: np.ndarray) -> None:
        count, zeros = leaves.shape[0], full(0.0, 1, LEAF)
        weight = 0.5 / (count * LEAF)  # halved, so that the sum cannot overflow
        for j in range(row.size):
            half = zeros
            for leaf in range(count):
                half = half + _column(leaves, leaf, j) * weight
            mean = 2 * least(greatest(sum_lanes(half), -8e307), 8e307)
            row[j] = leaves[count >> 1, j, 0] if self.on_row else mean
            self.planes[node, 2 + j, child] = row[j]
        largest = zeros
        for leaf in range(count):
            totals = totals_across(space.metric, row, leaves, leaf * row.size * LEAF, zeros)
            largest = maximum(largest, minimum(totals, np.inf))
        farthest = full(rounded_up(space, max_lanes(largest)), 1, 1)
        self.planes[node, 1, child] = lane(space.metric.root(farthest), 0)

    def lower_bounds(self, space: Space, query: np.ndarray, at: int) -> Lanes:
        total = totals_across(space.metric, query, self.planes, at + 2 * FAN, full(0.0, 1, FAN))
        total = minimum(maximum(total, 0.0), 1 / SAFE) * (1 / space.margin)
        return space.metric.root(total) - load(self.planes, at + FAN, FAN)

    def cutoff(self, radius: float, limit: float) -> float:
        return radius

    def stops_at_copies(self) -> bool:
        return False


@jit
def describe(
    nodes: Boxes | Balls,
    space: Space,
    leaves: np.ndarray,
    copies_before: np.ndarray,
    levels: np.ndarray,
    level: int,
    start: int,
    stop: int,
    row: np.ndarray,
) -> None:
    """Bound children [start, stop) of a level, whose first node is levels[level]."""
    span = 1 << FAN_BITS * level
    for i in range(start, stop):
        node, child, copies = levels[level] + i // FAN, i % FAN, np.inf
        for leaf in range(i * span, least((i + 1) * span, copies_before.size)):
            copies = least(copies, copies_before[leaf])
        nodes.planes[node, 0, child] = copies
        if copies < np.inf:
            nodes.enclose(space, leaves[i * span : (i + 1) * span], node, child, row)
