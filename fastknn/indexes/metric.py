"""Metrics by name: their options, and the referee that each one uses."""

import dataclasses
import functools
import math
import numbers
from typing import Any

import numpy as np

from ..inputs import checks
from ..kernels import distance, table
from ..runtime import cpu, work
from ..runtime.buffers import frozen

TURNING_QUERIES = 12  # fewer do not repay giving each row a lane
TURNING_WIDTH = 128  # wider rows then leave the cache
TURNED = 2**12  # values turned at a time, which every query then reads from the first-level cache

ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_REFEREES = {
    "euclidean": distance.Euclidean,
    "sqeuclidean": distance.SquaredEuclidean,
    "manhattan": distance.Manhattan,
    "chebyshev": distance.Chebyshev,
    "minkowski": distance.Minkowski,
    "cosine": distance.Cosine,
    "hamming": distance.Hamming,
    "haversine": distance.Haversine,
}
NAMES = (*_REFEREES, *ALIASES)
_ORDERS = {
    "euclidean": 2.0,
    "sqeuclidean": 2.0,
    "manhattan": 1.0,
    "chebyshev": math.inf,
    "cosine": 2.0,
    "hamming": 1.0,
    "haversine": 2.0,
}
# Screens, glances and trees have bounds for these. They would lose the neighbours of any other metric.
_BOUNDED = "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming", "haversine"
_FIXED = "cosine", "hamming", "haversine"  # these take no p
_FARTHEST = np.array([np.float32(np.pi / 2), 4 * np.pi])  # float32 rounds the pole up
_TUNED = {2.0: "euclidean", 1.0: "manhattan", math.inf: "chebyshev"}


@dataclasses.dataclass(frozen=True)
class Metric:
    """A metric on rows of one width. As the screens see them, cosine and haversine have p = 2, Hamming 1."""

    name: str
    p: float
    weights: np.ndarray | None
    referee: distance.Referee

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that name this metric."""
        return {"metric": self.name, "p": self.p if self.name == "minkowski" else None, "w": self.weights}

    @property
    def bounded(self) -> bool:
        return self.name in _BOUNDED and (self.name != "hamming" or self.weights is None)

    @property
    def cost(self) -> float:
        """About how many cycles the referee takes for a pair."""
        steps = self.referee.weights.size / cpu.DOUBLES
        if self.name == "minkowski":
            return 40 + steps * (4 if self.p <= 8 and 2 * self.p % 1 == 0 else 32)
        if self.name == "haversine":
            return 150
        return 3 + steps * (1.6 if self.name == "cosine" else 1)

    def checked(self, rows: np.ndarray, name: str, first: int = 0) -> np.ndarray:
        """`rows`, read-only, if they are in the metric's domain. Errors number them from `first`."""
        if self.name == "haversine" and (beyond := np.abs(rows) > _FARTHEST).any():
            row, column = divmod(int(beyond.argmax()), 2)
            what, limit = [("latitude", "pi/2"), ("longitude", "4 pi")][column]
            raise ValueError(
                f"{name} has {what} {rows[row, column]} in row {first + row}, beyond {limit}; "
                "haversine takes (latitude, longitude) in radians, so use np.radians"
            )
        return frozen(rows)

    def measure(
        self,
        queries: np.ndarray,
        rows: np.ndarray,
        indices: np.ndarray,
        counts: np.ndarray,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """distances[q, i] from float64 query q to row indices[q, i], for i < counts[q]."""
        distances = np.empty((len(queries), indices.shape[1])) if out is None else out
        work.add("referee calls", counts)
        queries = frozen(queries)
        distance.measure(
            self.referee, queries, rows, indices, counts, distances.reshape(-1), indices.shape[1]
        )
        return distances

    def tabulate(self, queries: np.ndarray, rows: np.ndarray, out: np.ndarray, stride: int) -> bool:
        """Set out[q * stride + i] to the distance from float64 query q to row i. False if one overflows."""
        (count, width), queries = rows.shape, frozen(queries)
        if len(queries) < TURNING_QUERIES or width > TURNING_WIDTH or self.name == "haversine":
            indices, counts = np.arange(count)[None], np.full(len(queries), count)
            return distance.measure(self.referee, queries, rows, indices, counts, out, stride)
        block = TURNED // width // table.SIDE * table.SIDE
        turned = np.empty((min(count, block) + table.SIDE + 8) * width)
        return table.tabulate(self.referee, queries, rows, block, turned, out, stride)


def _order(p: Any) -> float:
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    p = max(-1e300, min(p, 1e300)) if isinstance(p, int) else p  # a longer integer has no float
    if not float(p) > 0:
        raise ValueError(f"p must be above 0, not {p}")
    if float(p) < 1e-9:
        raise ValueError(
            f"p={p} is too small for float64, since the root multiplies rounding errors by 1 / p; "
            "use 1e-9 or more, or metric='hamming' for the limit at 0"
        )
    return math.inf if float(p) > 1e20 else float(p)  # from there on, float64 cannot tell the two apart


def _weights(w: Any, width: int) -> np.ndarray:
    weights = checks.real_array(w, "w").astype(np.float64)
    if weights.shape != (width,):
        raise ValueError(f"w must have shape ({width},), one weight for each column, not {weights.shape}")
    low, high = distance.WEIGHT_RANGE
    bad = np.flatnonzero(~((weights == 0) | ((weights >= low) & (weights <= high))))
    if bad.size:
        raise ValueError(f"w[{bad[0]}] is {weights[bad[0]]}, but a weight must be 0, or from {low} to {high}")
    return weights + 0.0


def resolve(metric: Any, width: int, p: Any = None, w: Any = None) -> Metric:
    """The metric that users call `metric`, with its options checked."""
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name, such as 'euclidean', not {metric!r}")
    return _without_options(metric, width) if p is None and w is None else _resolved(metric, width, p, w)


@functools.lru_cache(32)
def _without_options(metric: str, width: int) -> Metric:
    return _resolved(metric, width, None, None)


def _resolved(metric: str, width: int, p: Any, w: Any) -> Metric:
    name = ALIASES.get(metric, metric)
    if name not in _REFEREES:
        raise ValueError(f"metric {metric!r} is not one of {', '.join(NAMES)}")
    if name == "minkowski":
        order = 2.0 if p is None else _order(p)
        name = _TUNED.get(order, name)
    else:
        order = _ORDERS[name]
        if p is not None and (_order(p) != order or name in _FIXED):
            raise ValueError(f"p={p} does not apply to metric {metric!r}; use metric='minkowski'")
    if w is not None and name in ("cosine", "haversine"):
        raise ValueError(f"w does not apply to metric {metric!r}, only to the Minkowski family and Hamming")
    if name == "haversine" and width != 2:
        raise ValueError(f"haversine needs 2 columns, latitude and longitude in radians, not {width}")
    weights = None if w is None else _weights(w, width)
    each = frozen(np.ones(width) if weights is None else weights)
    if name == "hamming" and not each.any():
        raise ValueError("w must have a weight above 0, since Hamming's distance divides by their sum")
    referee = _REFEREES[name](each, math.fsum(each) if name == "hamming" else order)
    return Metric(name, order, weights, referee)
