"""Metrics on rows of numbers, whose exact distances are compiled."""

import math
import numbers
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import arrays
from ..kernels import distance, table
from ..kernels.distance import Distance
from ..kernels.scan.in_place import InPlace
from ..kernels.scan.quantised import Quantised
from ..runtime import work
from ..runtime.buffers import frozen
from .base import CompiledMetric

# `tabulate` gives each row a lane, which does not pay for fewer queries, or for wider rows.
TRANSPOSED_QUERIES, TRANSPOSED_WIDTH = 12, 128
TRANSPOSED_VALUES = 2**12  # at a time, so that every query reads them from the first-level cache


class VectorMetric(CompiledMetric, Distance):
    """A metric on rows of one width. A subclass needs only a `name` and `Distance.add`.

    It may claim `trees`. A kd-tree needs each column's term never to fall as b moves away from a, and a ball
    tree needs the triangle inequality. Both allow for a few roundings in each term.

    It may claim `filters`, if `proper_distance` is the Minkowski distance of order `p` between rows once they
    are transformed and multiplied by `column_scales`.
    """

    interface, option_names = Distance, ("p", "w")
    fields: ClassVar[tuple[str, ...]] = ("weights",)

    p = 1.0
    takes_p: ClassVar[bool] = False  # whether users may state it
    takes_weights: ClassVar[bool] = True
    weight_range: ClassVar[tuple[float, float]] = distance.WEIGHT_RANGE  # of the weights that are not 0
    operations = 1.0  # for each register of columns, in units of the Euclidean distance's
    fixed_operations = 0.0  # and for each pair

    filters: tuple[type[Quantised], ...] = ()  # those that read encoded rows, the cheapest first
    in_place: type[InPlace] | None = None  # the one that reads the rows themselves
    on_cuda = True  # whether those filters bound distances tightly from above, as a device needs
    transforms: ClassVar[bool] = False  # whether `transform` changes the rows
    normalises: ClassVar[bool] = False  # whether it only makes unit vectors, which filters do by themselves
    sparse_form: ClassVar[int]  # with `takes_sparse`: how `kernels.sparse` bounds it

    zero_only_for_copies = False  # if so, a tree's search ends when it has k rows at distance 0
    has_means: ClassVar[bool] = True  # if not, balls are centred on rows

    def __init__(self, width: int, p: float | None = None, w: ArrayLike | None = None) -> None:
        if p is not None and not (self.takes_p and checked_order(p) == self.p):
            raise ValueError(f"p={p} does not apply to metric {self.name!r}; use metric='minkowski'")
        if w is not None and not self.takes_weights:
            raise ValueError(f"w does not apply to metric {self.name!r}")
        self.width, self.weighted = width, w is not None
        self.weights = frozen(np.ones(width) if w is None else _checked_weights(w, width, *self.weight_range))
        if self.weighted:
            self.in_place, self.zero_only_for_copies = None, False

    @classmethod
    def create(cls, width: int, **options: Any) -> "VectorMetric":
        """The metric with these options, which may be a special case with a class of its own."""
        return cls(width, **options)

    @property
    def options(self) -> dict[str, Any]:
        return {"w": self.weights if self.weighted else None}

    @property
    def absolute_error(self) -> float:
        """The part of the exact distance's error that does not shrink with it. By default, underflow."""
        return self.width * 2.0**-1070

    @property
    def root_order(self) -> float:
        """`root` divides a relative error by this, and `power` multiplies it. From 1 to 2 counts as 1."""
        return 1.0

    @property
    def column_scales(self) -> np.ndarray:
        """What each column of a transformed row is multiplied by, to apply the weights."""
        if self.transforms:
            return np.ones(self.width + 1)
        with np.errstate(over="ignore", under="ignore"):
            return np.where(self.weights > 0, self.weights ** (1 / self.p), 0)

    def transform(self, rows: np.ndarray, query: bool) -> np.ndarray:
        """With `transforms`: float64 points, with one more column, on which trees and filters work."""
        return rows

    def check_domain(self, rows: np.ndarray, name: str, first: int = 0) -> None:
        """With `has_domain`: refuse finite rows that have no distance. Errors number them from `first`."""

    def measure(
        self, queries: np.ndarray, rows: np.ndarray, indices: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """distances[q, i] from float64 query q to row indices[q, i], for i < counts[q]."""
        distances, stride = np.empty((len(queries), indices.shape[1])), indices.shape[1]
        work.add("exact distances", counts)
        queries, rows = frozen(queries), frozen(rows)  # writable ones would compile the kernel again
        distance.measure(self.compiled, queries, rows, indices, counts, distances.reshape(-1), stride)
        return distances

    def transposes(self, queries: int) -> bool:
        """Whether `tabulate` gives each row a lane."""
        sums_columns = type(self).add is not Distance.add
        return queries >= TRANSPOSED_QUERIES and self.width <= TRANSPOSED_WIDTH and sums_columns

    def tabulate(self, queries: np.ndarray, rows: np.ndarray, out: np.ndarray, stride: int) -> bool:
        """Set out[q * stride + i] to the distance from float64 query q to row i. False if one overflows."""
        (count, width), queries = rows.shape, frozen(queries)
        if not self.transposes(len(queries)):
            indices, counts = np.arange(count)[None], np.full(len(queries), count)
            return distance.measure(self.compiled, queries, rows, indices, counts, out, stride)
        block = TRANSPOSED_VALUES // width // table.SIDE * table.SIDE
        transposed = np.empty((min(count, block) + table.SIDE + 8) * width)
        return table.tabulate(self.compiled, queries, rows, block, transposed, out, stride)

    def table(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The distance from each query to each row, with infinity where it overflows."""
        out = np.empty((len(queries), len(rows)))
        self.tabulate(np.ascontiguousarray(queries, np.float64), frozen(rows), out.reshape(-1), len(rows))
        return out


def checked_order(p: object) -> float:
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    order = float(max(-1e300, min(p, 1e300)) if isinstance(p, int) else p)  # a longer integer has no float
    if not order > 0:
        raise ValueError(f"p must be above 0, not {order}")
    if order < 1e-9:
        raise ValueError(
            f"p={p} is too small for float64, since the root multiplies rounding errors by 1 / p; "
            "use 1e-9 or more, or metric='hamming' for the limit at 0"
        )
    return math.inf if order > 1e20 else order  # from there on, float64 cannot tell the two apart


def _checked_weights(w: ArrayLike, width: int, low: float, high: float) -> np.ndarray:
    weights = arrays.real_array(w, "w").astype(np.float64)
    if weights.shape != (width,):
        raise ValueError(f"w must have shape ({width},), one weight for each column, not {weights.shape}")
    bad = np.flatnonzero(~((weights == 0) | ((weights >= low) & (weights <= high))))
    if bad.size:
        raise ValueError(f"w[{bad[0]}] is {weights[bad[0]]}, but a weight must be 0, or from {low} to {high}")
    return weights + 0.0
