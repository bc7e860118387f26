"""How a tree sees a metric: the space that it prunes in, and the margins for rounding."""

import math

import numpy as np

from ...kernels.distance import SAFE
from ...kernels.trees import spaces
from ...metrics.minkowski import Euclidean
from ...metrics.vector import VectorMetric
from ...runtime import threads
from ...runtime.buffers import frozen


class Geometry:
    """The space in which trees prune for a metric, and whether their nodes are boxes or balls."""

    def __init__(self, metric: VectorMetric, boxes: bool) -> None:
        self.metric = metric
        self.boxes = boxes or metric.transforms  # they fit unit vectors closer than balls
        # A total rounds once for each column, and its root may move it by p times a few ulp.
        rounding, p = (metric.width + 32) * 2.0**-50, metric.root_order
        margin = math.exp(rounding * max(p, 2)) if rounding * p < 700 else math.inf
        # A root that underflows is off by up to 2**-1074. Below p = 1, that is far more as a total.
        floor = max(SAFE, 2.0 ** (-1070 * min(p, 1)))
        self.space: spaces.Space = spaces.Direct(metric.compiled, margin, floor)
        self.scales = frozen(metric.column_scales if metric.p >= 1 else metric.weights)  # to choose a cut
        if metric.transforms:
            error = float(metric.proper_distance(metric.absolute_error)) + 2.0**-23  # leaves are float32
            self.space = spaces.Transformed(
                Euclidean(metric.width + 1).compiled, margin, floor, metric.compiled, error
            )

    def points(self, rows: np.ndarray, query: bool) -> np.ndarray:
        """Rows as the tree sees them. Queries are float64."""
        metric = self.metric
        if not metric.transforms:
            return rows
        points = np.empty((len(rows), metric.width + 1), np.float64 if query else np.float32)
        with np.errstate(under="ignore"):
            for span in threads.spans(len(rows), 2**16 // metric.width):
                points[span] = metric.transform(rows[span], query)
        return frozen(points)
