"""Deciding whether a tree beats a scan, from costs that depend only on the input.

A scan's cost follows from the shape of the data. A tree's grows exponentially with the intrinsic dimension,
which is estimated from a sample. Where building is cheap beside scanning, the tree is then built and tried.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..inputs import rows as inputs
from ..metrics.vector import VectorMetric
from ..searching import costs
from .scan import duplicates, routes

if TYPE_CHECKING:
    from .trees.index import TreeIndex

PROBES, NEIGHBOURS = 32, 8  # rows of the sample that stand for queries, and the distances used from each


def _spread(array: np.ndarray, count: int) -> np.ndarray:
    """Rows from all over the array, at steps that no period in it is likely to share."""
    return array[(np.arange(count) * 0.6180339887498949 % 1 * len(array)).astype(np.intp)]


def intrinsic_dimension(sample: np.ndarray, metric: VectorMetric) -> float:
    """Levina and Bickel's estimate, from how fast the distances to a row's neighbours grow."""
    probes, indices = sample[:PROBES].astype(np.float64), np.arange(len(sample))[None]
    distances = metric.measure(probes, sample, indices, np.full(len(probes), len(sample)))
    distances[distances == 0] = np.inf  # copies say nothing of the dimension
    distances.partition(NEIGHBOURS - 1)
    nearest = distances[:, :NEIGHBOURS]
    with np.errstate(all="ignore"):
        near = np.where(nearest < np.inf, metric.proper_distance(nearest), np.inf)
        growth = np.log(near[:, -1:] / near[:, :-1])
    growth = growth[np.isfinite(growth)]
    return min(sample.shape[1], growth.size / max(float(growth.sum()), 1e-9))


class Job(NamedTuple):
    """A search, and its cycles by each index."""

    metric: VectorMetric
    rows: int
    itemsize: int
    queries: int
    k: int

    @property
    def cached(self) -> bool:
        return self.rows < 2**16 and self.rows * self.metric.width * self.itemsize < 2**24

    def scanning(self) -> float:
        route = routes.choose(
            routes.Data(self.metric, self.rows, self.itemsize), self.rows, self.queries, self.k
        )
        return costs.SCAN_OVER_TREE * routes.cycles_once(route, self.rows)

    def building(self) -> float:
        return costs.building(self.metric, self.rows, self.cached)

    def walking(self, reads: float) -> float:
        return self.queries * costs.walking(self.metric, self.k, reads, self.cached)

    def reads(self, dimension: float) -> float:
        """Leaves and nodes for each query. Boxes fit loosely around a tilted subspace, and balls anywhere."""
        boxes = "kd_tree" in self.metric.trees or self.metric.transforms
        growth, tilt = 1.8 if boxes else 2.2, (self.metric.width / max(dimension, 1)) ** 0.25
        unlimited = (2 + growth ** min(dimension, 50)) * self.k**0.4 * tilt
        return 1 / (1 / unlimited + 22 / self.rows)


@functools.lru_cache(256)
def verdict(job: Job) -> bool | None:
    """Whether a tree is faster, or None if that depends on the rows' intrinsic dimension."""
    if not (job.metric.trees and job.metric.p >= 1 and max(32, 4 * job.k) < job.rows < 2**31 and job.queries):
        return False
    saving = job.scanning() - job.building()
    if job.walking(job.reads(job.metric.width)) < saving:  # even if the rows fill their space
        return True
    return None if saving - job.walking(0) > costs.SAMPLING else False


def tree_if_faster(
    rows: np.ndarray, metric: VectorMetric, k: int, queries: int | None, copy: bool, n_jobs: int | None
) -> "TreeIndex | None":
    """None also for a bad sample, which is left for the scan to refuse."""
    job = Job(metric, len(rows), rows.itemsize, len(rows) // 2 + 500 if queries is None else queries, k)
    if (certain := verdict(job)) is False:
        return None
    if queries and queries >= routes.DUPLICATED[0] and job.building() > costs.SAMPLING:  # a scan drops copies
        fewer = job._replace(rows=duplicates.rows_left(rows, k))
        if fewer.scanning() + len(rows) * costs.HASHING_ROW < job.building():
            return None
    from .trees.index import BallTree, KDTree

    kind = KDTree if "kd_tree" in metric.trees else BallTree
    build = functools.partial(kind, rows, metric.name, copy=copy, n_jobs=n_jobs, **metric.options)
    if certain:
        return build()
    scanning, building = job.scanning(), job.building()
    affordable = min(scanning / 100, costs.SAMPLING)  # it runs on one thread, however many the search has
    size = int(min(max(affordable / (PROBES * costs.exact(metric)), 256), 2048, len(rows)))
    try:
        sample = inputs.stored(_spread(rows, size), "data", metric, False, 1)
    except ValueError:
        return None
    benefit_of_doubt = 2 if 3 * building < scanning else 1
    if building + job.walking(job.reads(intrinsic_dimension(sample, metric)) / benefit_of_doubt) > scanning:
        return None
    tree = build()
    return tree if job.walking(tree.count_reads(sample[:PROBES], k + 1)) < scanning else None
