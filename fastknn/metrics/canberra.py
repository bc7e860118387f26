"""The Canberra distance."""

import sys

from ..runtime.simd import like, where
from ..runtime.vector import Lanes
from .vector import VectorMetric

HUGE = 2.0**970  # half an ulp of the largest float64: while |a| is less, |a| + |b| cannot overflow


class Canberra(VectorMetric):
    """sum(w * |a - b| / (|a| + |b|)), where 0 / 0 counts as 0.

    A box bounds it: as b moves away from a, a term rises until it is 1, and is 1 wherever the signs differ.
    A ball does too, since each term is a metric on the real line. A term is good to four roundings.
    """

    name, trees = "canberra", ("kd_tree", "ball_tree")
    listed_trees = ("ball_tree",)  # as in scikit-learn
    weight_range = 0.0, sys.float_info.max  # as in SciPy. What a weight multiplies is 0, or from 2**-54 to 1
    operations = 3.0
    zero_only_for_copies = True

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        # Testing only a is cheaper. Halving can round a subnormal b, but beside such an a the term is 1.
        scale = where(abs(a) < HUGE, like(a, 1.0), 0.5)
        a, b = a * scale, b * scale
        size = abs(a) + abs(b)
        return total + where(size > 0, weight * (abs(a - b) / size), 0.0)
