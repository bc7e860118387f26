"""The Minkowski family."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import powers, sparse
from ..kernels.distance import SAFE, SUMS, Floats
from ..kernels.scan import in_place, quantised
from ..runtime.jit import inline, piece
from ..runtime.memory import load_some
from ..runtime.simd import cast, fold_max, full, lane, max_lanes, maximum, sqrt, where
from ..runtime.vector import Lanes
from .base import Trees
from .vector import VectorMetric, checked_order

# The orders that `Float32Minkowski` serves. Below them a weight's root could leave float64, and above them
# float32 has too little range.
ROUGH_ORDERS = 0.4, 12


@piece
def _largest_difference(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    largest = full(0.0, 1, SUMS)
    for j in range(0, a.size, SUMS):
        difference = load_some(a, j, a.size - j, SUMS) - cast(load_some(b, j, a.size - j, SUMS), np.float64)
        counts = load_some(weights, j, a.size - j, SUMS) > 0
        largest = where(counts, maximum(abs(difference), largest), largest)
    return max_lanes(largest)


@inline
def _weigh(term: Lanes, weight: Lanes) -> Lanes:
    """A column of weight 0 counts for nothing, even where its term has overflowed."""
    return where(weight > 0, weight * term, 0.0)


class _Norm(VectorMetric):
    trees: Trees = "kd_tree", "ball_tree"
    takes_p = zero_only_for_copies = True


class Euclidean(_Norm):
    """sqrt(sum(w * (a - b) ** 2))"""

    name, aliases, p = "euclidean", ("l2",), 2.0
    filters = quantised.EUCLIDEAN
    in_place = in_place.InPlaceEuclidean
    takes_sparse, sparse_form = True, sparse.SQUARES

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + (a - b) * weight * (a - b)

    def root(self, total: Lanes) -> Lanes:
        return sqrt(total)

    def power(self, distance: float) -> float:
        return distance * distance

    def in_range(self, total: Lanes) -> Lanes:
        return (total > SAFE) & (total < np.inf)

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        largest, total = _largest_difference(a, b, self.weights), 0.0
        if not 0 < largest < np.inf:
            return largest
        for j in range(a.size):
            if self.weights[j]:
                difference = (a[j] - b[j]) / largest
                total += difference * self.weights[j] * difference
        return largest * lane(sqrt(full(total, 1, 1)), 0)


class SquaredEuclidean(_Norm):
    """sum(w * (a - b) ** 2)"""

    name, p = "sqeuclidean", 2.0
    trees, listed_trees = ("kd_tree",), ()
    zero_only_for_copies = False  # squares underflow
    filters, in_place = Euclidean.filters, Euclidean.in_place
    takes_sparse, sparse_form = True, sparse.SQUARES

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(a - b, weight) * where(weight > 0, a - b, 0.0)

    def proper_distance(self, distance: Floats) -> Floats:
        return np.sqrt(distance)


class Manhattan(_Norm):
    """sum(w * |a - b|)"""

    name, aliases = "manhattan", ("cityblock", "l1")
    filters = quantised.Uint8Manhattan, quantised.Float32Manhattan
    in_place = in_place.InPlaceManhattan
    takes_sparse, sparse_form = True, sparse.ABSOLUTE

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(abs(a - b), weight)


class Chebyshev(_Norm):
    """max(|a - b|), over the columns whose weight is not 0"""

    name, aliases, p = "chebyshev", ("infinity",), math.inf
    filters = quantised.Uint8Chebyshev, quantised.Float32Chebyshev
    in_place = in_place.InPlace

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return where(weight > 0, maximum(abs(a - b), total), total)

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        return maximum(total, other)

    def fold(self, total: Lanes) -> Lanes:
        return fold_max(total)


class Minkowski(_Norm):
    """sum(w * |a - b| ** p) ** (1 / p)"""

    name, aliases, fields = "minkowski", ("p",), ("weights", "p")
    fixed_operations = 37
    in_range = Euclidean.in_range

    def __init__(self, width: int, p: float, w: ArrayLike | None) -> None:
        self.p = p
        super().__init__(width, p, w)
        self.operations = 4 if p <= 8 and 2 * p % 1 == 0 else 32  # products, or a series
        if p < 1:
            self.trees, self.zero_only_for_copies = ("kd_tree",), False
        if p > ROUGH_ORDERS[1]:
            self.filters, self.on_cuda = (quantised.Float32Chebyshev,), False
        elif p >= ROUGH_ORDERS[0]:
            self.filters = (quantised.Float32Minkowski,)

    @classmethod
    def create(cls, width: int, **options: Any) -> VectorMetric:
        p = checked_order(options.pop("p", 2))
        special = {1: Manhattan, 2: Euclidean, math.inf: Chebyshev}.get(p)
        return special(width, **options) if special else cls(width, p, options.get("w"))

    @property
    def options(self) -> dict[str, Any]:
        return {**super().options, "p": self.p}

    @property
    def root_order(self) -> float:
        return self.p

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total + _weigh(powers.raised(abs(a - b), self.p), weight)

    def root(self, total: Lanes) -> Lanes:
        return powers.root(total, self.p)

    def power(self, distance: float) -> float:
        return distance**self.p

    def proper_distance(self, distance: Floats) -> Floats:
        return distance**self.p if self.p < 1 else distance

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        largest, total = _largest_difference(a, b, self.weights), 0.0
        if not 0 < largest < np.inf:
            return largest
        for j in range(a.size):
            if self.weights[j]:
                total += self.weights[j] * (abs(a[j] - b[j]) / largest) ** self.p
        return largest * lane(powers.root(full(total, 1, 1), self.p), 0)
