"""Hamming's distance."""

import math

from numpy.typing import ArrayLike

from ..kernels.distance import Floats
from ..kernels.scan import in_place, quantised
from ..runtime.simd import where
from ..runtime.vector import Lanes
from .vector import VectorMetric


class Hamming(VectorMetric):
    """sum(w * (a != b)) / sum(w)"""

    name, fields = "hamming", ("weights", "total_weight")
    trees, has_means = ("ball_tree",), False
    in_place, on_cuda = in_place.InPlace, False

    def __init__(self, width: int, p: float | None = None, w: ArrayLike | None = None) -> None:
        super().__init__(width, p, w)
        self.total_weight = math.fsum(self.weights)
        if not self.total_weight:
            raise ValueError("w must have a weight above 0, since Hamming's distance divides by their sum")
        self.filters = () if self.weighted else (quantised.Float32Hamming,)

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return where(a == b, total, total + weight)

    def root(self, total: Lanes) -> Lanes:
        return total / self.total_weight

    def power(self, distance: float) -> float:
        return distance * self.total_weight

    def proper_distance(self, distance: Floats) -> Floats:
        return distance * self.total_weight
