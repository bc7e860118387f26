"""How a tree sees a metric: the space that it prunes in, and the margins for rounding."""

import math
from typing import Any

import numpy as np

from ...kernels import distance
from ...kernels.trees import spaces
from ...runtime import threads
from ...runtime.buffers import frozen
from ..embedding import directions, on_sphere
from ..metric import Metric


class Geometry:
    """The space in which trees prune for a metric, and the kind of node that they do it with."""

    def __init__(self, metric: Metric, boxes: bool) -> None:
        self.metric, self.width = metric, metric.referee.weights.size
        self.shape, self.spread = (self.width,), 1.5 ** min(self.width, 20) / 3  # how a search's cost grows
        self.embedded = metric.name in ("cosine", "haversine")
        self.boxes = boxes or self.embedded  # they fit unit vectors closer than balls do
        # A total rounds once for each column, and its root may move it by p times a few ulp.
        rounding, p = (self.width + 32) * 2.0**-50, metric.p if metric.name == "minkowski" else 1.0
        stretch = math.exp(rounding * max(p, 2)) if rounding * p < 700 else math.inf
        # A root that underflows is off by up to 2**-1074. Below p = 1, that is far more as a total.
        floor, weights = max(distance.SAFE, 2.0 ** (-1070 * min(p, 1))), metric.referee.weights
        self.space: Any
        if self.embedded:
            self.scales = frozen(np.ones(self.width + 1))
            chords, in_float32 = distance.Euclidean(self.scales, 2.0), 2.0**-23
            kind = spaces.Directions if metric.name == "cosine" else spaces.Sphere
            error = math.sqrt(2 * rounding) if metric.name == "cosine" else rounding
            self.space = kind(chords, stretch, floor, metric.referee, error + in_float32)
        else:
            self.scales = frozen(np.where(weights > 0, weights ** (1 / max(metric.p, 1)), 0))
            self.space = spaces.Direct(metric.referee, stretch, floor)

    def points(self, rows: np.ndarray, query: bool) -> np.ndarray:
        """Read-only rows as the tree sees them. Queries are float64."""
        if not self.embedded:
            return rows
        points = np.empty((len(rows), self.width + 1), np.float64 if query else np.float32)
        cosine = self.metric.name == "cosine"
        with np.errstate(under="ignore"):
            for span in threads.spans(len(rows), 2**16 // self.width):
                points[span] = directions(rows[span], query) if cosine else on_sphere(rows[span])
        return frozen(points)
