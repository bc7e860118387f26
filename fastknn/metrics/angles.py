"""Cosine and haversine distances. Both order pairs as the chords between unit vectors do."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..kernels import sparse
from ..kernels.distance import GROUP, SAFE, Floats, remeasured
from ..kernels.scan import in_place, quantised
from ..runtime.jit import inline, piece
from ..runtime.memory import load_some
from ..runtime.simd import (
    cast,
    fold_sum,
    full,
    greatest,
    lane,
    least,
    like,
    max_lanes,
    maximum,
    minimum,
    sqrt,
    where,
)
from ..runtime.vector import Lanes
from .vector import VectorMetric

_WIDE = 2 * GROUP
_FARTHEST = np.array([np.float32(np.pi / 2), 4 * np.pi])  # float32 rounds the pole up


class _Angle(VectorMetric):
    p, trees = 2.0, ("ball_tree",)
    transforms, takes_weights = True, False

    @property
    def absolute_error(self) -> float:
        """A few ulp of 1, at any distance."""
        return (self.width + 33) * 2.0**-50


@piece
def _largest_magnitude(values: np.ndarray) -> float:
    largest = full(0.0, 1, _WIDE)
    for j in range(0, values.size, _WIDE):
        largest = maximum(abs(cast(load_some(values, j, values.size - j, _WIDE), np.float64)), largest)
    return max_lanes(largest)


@inline
def _cosine(ab: Lanes, aa: Lanes, bb: Lanes) -> Lanes:
    """A copy gives exactly 0, because sqrt(x * x) is x in binary floating point."""
    return minimum(maximum(1 - ab / sqrt(aa * bb), 0.0), 2.0)


class Cosine(_Angle):
    """1 - a.b / (|a| |b|), and 1 where either is all zeros"""

    name, listed_trees = "cosine", ()
    operations, normalises = 1.6, True
    filters = quantised.EUCLIDEAN
    in_place = in_place.InPlaceCosine
    takes_sparse, sparse_form = True, sparse.ANGLES

    def empty_total(self, zeros: Lanes, query_zeros: Lanes) -> Lanes:
        return zeros, query_zeros, zeros

    def add(self, total: Lanes, a: Lanes, b: Lanes, weight: Lanes) -> Lanes:
        return total[0] + a * b, total[1] + a * a, total[2] + b * b

    def join(self, total: Lanes, other: Lanes) -> Lanes:
        return total[0] + other[0], total[1] + other[1], total[2] + other[2]

    def fold(self, total: Lanes) -> Lanes:
        return fold_sum(total[0]), fold_sum(total[1]), fold_sum(total[2])

    def from_totals(self, total: Lanes, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        ab, aa, bb = total
        safe = (minimum(aa, bb) > SAFE) & (maximum(aa, bb) < 1 / SAFE)
        return remeasured(self, query, rows, starts, _cosine(ab, like(ab, aa), bb), safe)

    def least_distance(self, query: np.ndarray) -> float:
        return 0.0 if _largest_magnitude(query) else 1.0

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        a_scale, b_scale, ab, aa, bb = _largest_magnitude(a), _largest_magnitude(b), 0.0, 0.0, 0.0
        if a_scale == 0 or b_scale == 0:
            return 1.0
        for j in range(a.size):
            x, y = a[j] / a_scale, b[j] / b_scale
            ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
        return lane(_cosine(full(ab, 1, GROUP), full(aa, 1, GROUP), full(bb, 1, GROUP)), 0)

    def proper_distance(self, distance: Floats) -> Floats:
        return np.sqrt(2 * distance)

    def transform(self, rows: np.ndarray, query: bool) -> np.ndarray:
        """A stored row of zeros points along the added column, at distance 1 from every other direction.

        A query of zeros stays at the origin, where all rows are equally far and none seems farther than it
        is.
        """
        unit = np.zeros((len(rows), self.width + 1))
        unit[:, :-1] = rows
        largest = np.abs(unit).max(axis=1, keepdims=True)
        if not query:
            unit[:, -1:] = largest == 0
        with np.errstate(under="ignore"):
            unit /= np.where(largest > 0, largest, 1)
            unit /= np.maximum(np.sqrt(np.einsum("ij,ij->i", unit, unit)), 1)[:, None]
        return unit


class Haversine(_Angle):
    """The angle between two points (latitude, longitude) on a sphere, in radians"""

    name, fixed_operations, has_domain = "haversine", 147, True
    filters, on_cuda = (quantised.Float32Euclidean,), False

    def __init__(self, width: int, p: float | None = None, w: ArrayLike | None = None) -> None:
        super().__init__(width, p, w)
        if width != 2:
            raise ValueError(f"haversine needs 2 columns, latitude and longitude in radians, not {width}")

    def check_domain(self, rows: np.ndarray, name: str, first: int = 0) -> None:
        if (beyond := np.abs(rows) > _FARTHEST).any():
            row, column = divmod(int(beyond.argmax()), 2)
            what, limit = [("latitude", "pi/2"), ("longitude", "4 pi")][column]
            raise ValueError(
                f"{name} has {what} {rows[row, column]} in row {first + row}, beyond {limit}; "
                "haversine takes (latitude, longitude) in radians, so use np.radians"
            )

    def measure_group(self, query: np.ndarray, rows: np.ndarray, starts: Lanes) -> Lanes:
        distances = full(0.0, 1, GROUP)
        for slot in range(GROUP):
            if slot == 0 or lane(starts, slot) != lane(starts, 0):
                distance = self.rescaled(query, rows[lane(starts, slot) >> 1])
                distances = where(starts == lane(starts, slot), distance, distances)
        return distances

    def rescaled(self, a: np.ndarray, b: np.ndarray) -> float:
        north, east = math.sin((a[0] - b[0]) / 2), math.sin((a[1] - b[1]) / 2)
        circles = math.cos(a[0]) * math.cos(np.float64(b[0]))  # just below 0 for a float32 pole
        scale = 1.0 if greatest(abs(north), abs(east)) > 2.0**-200 else 2.0**600
        square = (north * scale) * (north * scale) + circles * (east * scale) * (east * scale)
        return 2 * math.asin(least(math.sqrt(greatest(square, 0.0)) / scale, 1.0))

    def proper_distance(self, distance: Floats) -> Floats:
        return 2 * np.sin(np.minimum(distance, np.pi) / 2)

    def transform(self, rows: np.ndarray, query: bool) -> np.ndarray:
        north, east = rows.T.astype(np.float64)
        circle = np.cos(north)
        return np.stack([circle * np.cos(east), circle * np.sin(east), np.sin(north)], axis=1)
