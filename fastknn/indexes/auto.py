"""Deciding whether a tree beats a scan, from counts of cycles that depend only on the input.

A scan's cost follows from the shape of the data. A tree's grows exponentially with the intrinsic dimension,
which is estimated from a sample. Where building is cheap beside scanning, the tree is then built and tried.
"""

import dataclasses
from typing import Any

import numpy as np

from ..inputs import checks
from ..runtime import cpu
from ..searching.results import Nearest
from .base import Index
from .metric import Metric, resolve
from .scan.ladder import ladder
from .scan.planner import SETTING_UP, unscreened
from .scan.screening import shortlist_cost

STARTING = 350_000  # cycles that even a small tree takes to set up, in Python
STUDYING = 3_000_000  # unless a tree could save this many, looking at the data costs more than a wrong guess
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


@dataclasses.dataclass
class _Job:
    """A search, and its cycles by each route. The constants are fitted to asv_benchmarks/choosing.py."""

    data: np.ndarray
    metric: Metric
    queries: int
    k: int

    def __post_init__(self) -> None:
        self.count, self.width = self.data.shape
        self.angles = self.metric.name in ("cosine", "haversine")
        self.boxes = not self.angles and self.metric.name != "hamming"
        self.cached = self.count < 2**16 and self.data.nbytes < 2**24

    def scanning(self) -> float:
        """The scan's own estimates, scaled to what its whole calls take."""
        plain = 1.2 * unscreened(self.metric, self.data, self.queries, self.k, self.count)[1]
        if plain < SETTING_UP or not (rungs := ladder(self.metric, self.data)):
            return plain
        shortlist = shortlist_cost(self.metric, self.k) * (0.7 if self.metric.name == "haversine" else 1.6)
        each = self.count * rungs[0].cost + shortlist
        return min(plain, SETTING_UP + self.count * rungs[0].encoding_cost + self.queries * each)

    def building(self) -> float:
        embedding = 150 + 22 * self.width if self.angles else 0
        each = (60 + 2.5 * self.width if self.cached else 130 + 14 * self.width) + embedding
        return STARTING * (1 + self.angles) + self.count * each

    def walking(self, reads: float) -> float:
        cost, column = self.metric.cost, (48 if self.cached else 96) / cpu.DOUBLES
        leaf = 32 * cost if self.metric.name == "minkowski" else column * self.width
        each_read = leaf + (35 if self.k <= 16 else 120)  # more neighbours than that leave the registers
        neighbour = 50 + 2 * cost * self.angles
        return self.queries * (140 + 400 * self.angles + self.k * neighbour + reads * each_read)

    def reads(self, dimension: float) -> float:
        """Leaves and nodes for each query. Boxes fit loosely around a tilted subspace."""
        growth, tilt = 1.8 if self.boxes or self.angles else 2.2, (self.width / max(dimension, 1)) ** 0.25
        unlimited = (2 + growth ** min(dimension, 50)) * self.k**0.4 * tilt
        return 1 / (1 / unlimited + 22 / self.count)


def tree_if_faster(
    data: np.ndarray, name: str, k: int, queries: int | None, options: dict[str, Any]
) -> Index | None:
    """None also for bad data, which is left for the scan to refuse."""
    if data.ndim != 2 or not data.size or not max(32, 4 * k) < len(data) < 2**31:
        return None
    metric = resolve(name, data.shape[1], options.get("p"), options.get("w"))
    job = _Job(data, metric, len(data) // 2 + 500 if queries is None else queries, k)
    scanning, building = job.scanning(), job.building()
    if building > scanning or metric.p < 1 or not metric.bounded:
        return None

    def plant() -> Any:
        from .trees.index import BallTree, KDTree

        own = {key: value for key, value in options.items() if key != "device"}
        return (KDTree if job.boxes else BallTree)(data, name, **own)

    if building + job.walking(job.reads(job.width)) < scanning:  # even if the rows fill their space
        return plant()
    if scanning - building - job.walking(0) < STUDYING:
        return None
    size = int(min(max(scanning / (100 * PROBES * metric.cost), 256), 2048, len(data)))
    try:
        sample = metric.checked(checks.vectors(_spread(data, size), "data"), "data")
    except ValueError:
        return None
    reads = job.reads(intrinsic_dimension(sample, metric))
    benefit_of_doubt = 2 if 3 * building < scanning else 1
    if building + job.walking(reads / benefit_of_doubt) > scanning:
        return None
    tree = plant()
    return tree if job.walking(tree.count_reads(sample[:PROBES], k + 1)) < scanning else None
