"""Glances: estimates of a referee's total from the rows where they lie, with no codes to make first.

A glance sums in any order, with fused multiplications, and in float32 unless the rows are float64. Its
score S and the total T that stands for the referee's distance satisfy

    S <= factor * T + allowance        and        T <= factor * S + allowance.

The factor covers a few roundings for each column, and the allowance what underflows. A float64 query may
also move by some distance e when it is read as float32. By the triangle inequality that changes a distance
by e at most, and so a sum of squares t by 2 e sqrt(t) + e * e <= t / MOVED + (MOVED + 1) * e * e. The factor
holds that 1 / MOVED, and the allowance the rest.

A score of infinity stands for a total beyond float32, and NaN for one that is not known.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import methods
from ...runtime.simd import fma, fold_max, fold_sum, like, maximum, sqrt, where
from ...runtime.vector import Lanes
from ..distance import Referee
from .encode import inverse_length

MOVED = 2.0**12


@methods
class Glance(NamedTuple):
    """The defaults take the referee's own terms, without weights."""

    referee: Referee
    factor: float
    floor: float  # the allowance for a query that does not move

    def scale(self, query: np.ndarray) -> float:
        """What the query is multiplied by."""
        return 1.0

    def drift(self, moved: float) -> float:
        """What the allowance gains from this total between a query and its float32 self."""
        return moved

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        """The partial totals, with more columns of the query (`a`) and of the rows (`b`) in them."""
        return self.referee.add(total, a, b, like(a, 1))

    def note(self, notes: Lanes, b: Lanes) -> Lanes:
        """Partial sums that depend on the rows alone."""
        return notes

    def fold(self, total: Lanes) -> Lanes:
        """Join each row's partial totals."""
        return fold_sum(total)

    def score(self, total: Lanes, notes: Lanes) -> Lanes:
        return total

    def vouches(self) -> bool:
        """Whether a finite score proves its row finite."""
        return False


@methods
class GapsGlance(Glance):
    """For Manhattan distance."""

    def vouches(self) -> bool:
        return True


@methods
class SquaresGlance(GapsGlance):
    """For Euclidean distance and its square."""

    def drift(self, moved: float) -> float:
        return (MOVED + 1) * moved

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a - b, a - b, total)


@methods
class PeaksGlance(Glance):
    """For Chebyshev distance."""

    def fold(self, total: Lanes) -> Lanes:
        return fold_max(total)


@methods
class AnglesGlance(GapsGlance):
    """For cosine distance, whose errors are all absolute: the floor covers them."""

    def scale(self, query: np.ndarray) -> float:
        return inverse_length(query)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a, b, total)

    def note(self, notes: Lanes, b: Lanes) -> Lanes:
        return fma(b, b, notes)

    def score(self, total: Lanes, notes: Lanes) -> Lanes:
        inverse = where((notes > 2.0**-80) & (notes < np.inf), 1 / sqrt(notes), np.nan)
        return maximum(0.0, 1 - total * inverse)
