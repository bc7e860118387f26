"""Deciding whether a tree beats a scan, from counts of cycles that depend only on the input.

A scan's cost follows from the shape of the data. A tree's grows exponentially with the intrinsic dimension,
which is estimated from a sample. Where building is cheap beside scanning, the tree is then built and tried.
"""

from typing import Any

import numpy as np

from . import checks
from .base import Index
from .collectors import Nearest
from .ladder import ladder
from .metric import Metric, resolve

STARTING = 250_000  # cycles that even a small tree or screen takes to set up, in Python
PROBES, NEIGHBOURS = 32, 8


def _spread(array: np.ndarray, count: int) -> np.ndarray:
    """Rows from all over the array, at steps that no period in it is likely to share."""
    return array[(np.arange(count) * 0.6180339887498949 % 1 * len(array)).astype(np.intp)]


def intrinsic_dimension(sample: np.ndarray, metric: Metric) -> float:
    """Levina and Bickel's estimate, from how fast the distances to a row's neighbours grow."""
    probes, indices = sample[:PROBES].astype(np.float64), np.arange(len(sample))[None]
    counts, found = np.full(len(probes), len(sample)), Nearest(len(probes), NEIGHBOURS)
    distances = metric.measure(probes, sample, indices, counts)
    distances[distances == 0] = np.inf  # copies say nothing of the dimension
    found.take(distances, indices, counts)
    with np.errstate(all="ignore"):
        growth = np.log(found.distances[:, -1:] / found.distances[:, :-1])
    growth = growth[np.isfinite(growth)] / (2 if metric.name in ("cosine", "sqeuclidean") else 1)
    return min(sample.shape[1], growth.size / max(float(growth.sum()), 1e-9))


def _scan_cycles(rows: np.ndarray, metric: Metric, queries: int, k: int) -> float:
    plain = queries * (len(rows) * metric.cost + 200 * k)
    if plain < STARTING or not (rungs := ladder(metric, rows)):
        return plain
    each = 1500 + 1.3 * len(rows) * rungs[0].cost + k * (170 + 3 * metric.cost)
    return min(plain, STARTING + len(rows) * rungs[0].encoding_cost + queries * each)


def tree_if_faster(
    data: np.ndarray, name: str, k: int, queries: int | None, options: dict[str, Any]
) -> Index | None:
    """None also for bad input, which is left for the scan to refuse."""
    if (
        data.ndim != 2
        or not data.size
        or not max(256, 8 * k) < len(data) < 2**31
        or checks.is_read_only_file(data)
    ):
        return None
    (count, width), queries = data.shape, len(data) // 2 + 500 if queries is None else queries
    metric = resolve(name, width, options.get("p"), options.get("w"))
    boxes, angles = (
        metric.name not in ("cosine", "haversine", "hamming"),
        metric.name in ("cosine", "haversine"),
    )
    scanning = _scan_cycles(data, metric, queries, k)
    cached = data.nbytes < 2**24
    building = STARTING + count * (90 + (2.5 if cached else 10) * width + 200 * angles)
    if building > scanning or metric.p < 1:
        return None

    def walking(reads: float) -> float:
        each_read = 40 + (metric.cost * 32 if metric.name == "minkowski" else (5 if cached else 9) * width)
        return queries * (100 + k * (50 + 4 * metric.cost * angles) + 1000 * angles + reads * each_read)

    dimension: float = width
    if width > 3:
        size = int(min(max(scanning / (100 * PROBES * metric.cost), 256), 2048, count))
        try:
            dimension = intrinsic_dimension(
                metric.checked(checks.vectors(_spread(data, size), "data"), "data"), metric
            )
        except ValueError:
            return None
    # Fitted to counts on uniform, Gaussian and rotated data. Boxes fit loosely around a tilted subspace.
    reads = (2 + (1.8 if boxes else 2.2) ** min(dimension, 50)) * k**0.4 * (width / max(dimension, 1)) ** 0.25
    reads = 1 / (1 / reads + 28 / count)
    worth_trying = 3 * building < scanning and building + walking(reads / 2) < scanning
    if not worth_trying and building + walking(reads) > scanning:
        return None

    from .trees import BallTree, KDTree

    own = {key: value for key, value in options.items() if key != "device"}
    tree = (KDTree if boxes else BallTree)(data, name, **own)
    return tree if width <= 3 or walking(tree._reads(_spread(data, 48), k + 1)) < scanning else None
