"""Scanning rows that fall into clusters far apart, one cluster at a time.

A query searches its own cluster first, and then only those that the triangle inequality cannot rule out: a
row is no nearer than its centre, less the cluster's radius. Each cluster is also quantised by itself, so that
8 bits can tell its rows apart. Centres come from a sample. Poor ones cost time, never an answer.

Distances here are the metric's proper ones.
"""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterator

import numpy as np

from ...inputs import checks
from ...kernels.selection import FARTHEST
from ...metrics.vector import VectorMetric
from ...runtime import threads
from ...runtime.buffers import frozen
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.plans import Plan, Queries, Snapshot
from ...searching.results import Nearest
from . import pieces, routes

SAMPLE, PROBES = 512, 24  # rows among which centres are chosen, and those of them that stand for queries
COUNTS = 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128  # the numbers of centres to choose among
APART = 0.4  # of the usual distance: rows whose neighbours are farther than this are not clustered
BATCH = 2**16  # queries that share the gathering of each cluster
MARGIN = 1 + 2.0**-20  # far more than an exact distance's relative error


def _proper(metric: VectorMetric, distances: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return metric.proper_distance(distances)


def _from_each(metric: VectorMetric, centres: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Distances, as [centre][vector]."""
    indices, counts = np.arange(len(vectors))[None], np.full(len(centres), len(vectors))
    return _proper(metric, metric.measure(centres.astype(np.float64), vectors, indices, counts))


def _homes(
    metric: VectorMetric, centres: np.ndarray, vectors: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's nearest centre, and its distance. That is rounded up a little."""
    exact, keys = centres.astype(np.float64), np.empty(len(vectors), np.int64)

    def assign(part: slice) -> None:
        table = np.empty((len(centres), part.stop - part.start))
        metric.tabulate(exact, frozen(vectors[part]), table.reshape(-1), table.shape[1])
        bits = table.view(np.int64)  # they order as the distances do, and the lowest can carry the centre
        bits &= -256
        bits |= np.arange(len(centres))[:, None]
        bits.min(axis=0, out=keys[part])

    count = threads.count(n_jobs, len(vectors) * len(centres) * costs.exact(metric))
    threads.each(assign, threads.spans(len(vectors), 2**16 // len(centres), count), count)
    rounded_up = np.minimum((keys & -256) + 256, FARTHEST).view(np.float64)
    return keys.astype(np.uint8), _proper(metric, rounded_up)


def _groups(homes: np.ndarray, count: int) -> list[np.ndarray]:
    """The ascending positions of each home."""
    return np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes, minlength=count))[:-1])


@dataclasses.dataclass
class Clusters:
    """Rows by their nearest centre. A last group holds the outliers, which every query must search."""

    metric: VectorMetric
    rows: np.ndarray
    centres: np.ndarray
    members: list[np.ndarray]
    radii: np.ndarray

    @classmethod
    def around(
        cls, metric: VectorMetric, rows: np.ndarray, centres: np.ndarray, far: float, n_jobs: int | None
    ) -> "Clusters":
        """An outlier is farther than `far` from every centre."""
        homes, distances = _homes(metric, centres, rows, n_jobs)
        homes[distances > far] = len(centres)
        members = _groups(homes, len(centres) + 1)
        return cls(
            metric, rows, centres, members, np.array([distances[own].max(initial=0) for own in members[:-1]])
        )

    def plan(
        self,
        gather: Callable[[np.ndarray, int], Snapshot],
        queries: Queries,
        k: int,
        mask: np.ndarray | None,
        n_jobs: int | None,
    ) -> Plan:
        """`gather(indices, queries)` gives a snapshot of some of the rows."""
        rows, lock = self.rows, threading.Lock()
        count = threads.count(n_jobs, len(self.members) * costs.CLUSTER_VISIT * 100)

        def visit_all(
            batch: np.ndarray, found: Nearest, visitors: Iterator[np.ndarray], advance: Progress
        ) -> None:
            size = routes.GATHER_BYTES // rows.strides[0]
            visits = [
                (chosen, members)
                for chosen, cluster in zip(visitors, self.members, strict=False)
                if len(chosen)
                for members in pieces.cut(cluster if mask is None else cluster[mask[cluster]], size)
            ]
            visits.sort(key=lambda visit: -len(visit[0]) * len(visit[1]))
            # A visit may use threads that fall idle, but under a limit the visits must divide it up.
            jobs = n_jobs if n_jobs == -1 else max(1, count // max(len(visits), 1))

            def visit(part: tuple[np.ndarray, np.ndarray], advance: Progress) -> None:
                chosen, members = part

                def absorb(chunk: slice, branch: Nearest) -> None:
                    with lock:
                        found.absorb(chosen[chunk], branch, members)

                plan = gather(members, len(chosen)).plan(batch.take(chosen, axis=0), k, None, jobs)
                plan.run(lambda chunk: found.branch(chosen[chunk]), absorb, lambda _: advance(0))
                advance(len(batch) * len(rows) / 2 / len(visits))

            threads.run(visit, visits, count, advance)

        def task(chunk: Queries, _: slice, found: Nearest, advance: Progress) -> None:
            batch = frozen(checks.prepared(np.asarray(chunk), "queries"))
            homes = _homes(self.metric, self.centres, batch, n_jobs)[0]
            visit_all(batch, found, iter(_groups(homes, len(self.centres))), advance)
            visit_all(batch, found, self._other_visitors(batch, homes, found.thresholds()), advance)

        return Plan(task, queries, len(rows), 1, min(BATCH, 2**24 // rows.shape[1]))

    def _other_visitors(
        self, queries: np.ndarray, homes: np.ndarray, thresholds: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each group, the queries from other homes that may want one of its rows."""
        metric = self.metric
        # Each side of the triangle has the exact distance's absolute error.
        thresholds = _proper(metric, thresholds) + 3 * _proper(metric, np.array(metric.absolute_error))
        for number, radius in enumerate(self.radii):
            distances = _from_each(metric, self.centres[number : number + 1], queries)[0]
            with np.errstate(over="ignore", under="ignore"):
                beyond = (distances > MARGIN * (thresholds + radius)) & (distances < np.inf)
            yield np.flatnonzero(~beyond & (homes != number))
        yield np.arange(len(queries))


def find(metric: VectorMetric, rows: np.ndarray, queries: int, k: int, n_jobs: int | None) -> Clusters | None:
    """Clusters that would take well under the time of a plain scan of codes, finding them included."""
    rank = k * SAMPLE // len(rows) + 1
    if len(rows) < 8 * SAMPLE or rank > SAMPLE // 16:
        return None
    sample = frozen(rows[np.random.default_rng(0).choice(len(rows), SAMPLE, replace=False)])
    ordered = np.sort(_from_each(metric, sample[:PROBES], sample))
    nearest, near, usual = ordered[:, rank], *np.median(ordered[:, [rank, 3 * SAMPLE // 4]], axis=0)
    if not near < APART * usual < 1e300:
        return None

    kind, width = routes.quantised_filters(metric)[0], routes.encoded_width(metric)
    score, encoding = costs.score(kind, width), costs.encoding(kind, width)
    least = len(rows) * (encoding + queries * score)
    if near < 0.01 * math.sqrt(width) * usual:  # too close together for 8 bits that span all the rows
        neighbours = len(rows) * np.mean(ordered < 1.5 * near)
        least += queries * min(neighbours * costs.candidate(metric), 3 * len(rows) * score)
    least, best = 0.6 * least, None
    for picks, table in _spread_centres(metric, sample):
        count = len(picks)
        assigning = len(rows) * count * costs.assigning(metric)
        if assigning + 1.5 * count * costs.CLUSTER_VISIT > least:
            break
        cover, sizes = table.min(axis=0).max(), np.bincount(table.argmin(axis=0), minlength=count)
        seen = (sizes @ (table[:, :PROBES] <= nearest + 1.1 * cover)).mean() / SAMPLE  # by a query
        visits = max(seen * count, 1)
        gathering = (
            len(rows) * (rows.strides[0] * costs.COPYING_BYTE + encoding) + count * costs.CLUSTER_VISIT
        )
        each = 2 * count * costs.exact(metric) + visits * (costs.selecting(metric, k) + 2 * encoding)
        cycles = assigning + min(visits, 2) * gathering + queries * (each + seen * len(rows) * score)
        if cycles < least:
            least, best = cycles, (sample[picks], cover, table[:, :PROBES] - nearest)
    if best is None:
        return None

    centres, cover, gaps = best
    found = Clusters.around(metric, rows, centres, 1.5 * cover, n_jobs)
    sizes = np.array([len(members) for members in found.members])
    seen = sizes[-1] + (sizes[:-1] @ (gaps <= found.radii[:, None])).mean()
    return found if seen < 0.6 * len(rows) else None  # the sample may have made the clusters look small


def _spread_centres(metric: VectorMetric, sample: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Farthest-point sampling. Yields the rows taken, and their distances, at each of COUNTS."""
    picks, table, gaps = [SAMPLE - 1], np.empty((COUNTS[-1], SAMPLE)), np.full(SAMPLE, np.inf)
    for count in range(1, COUNTS[-1] + 1):
        table[count - 1] = _from_each(metric, sample[picks[-1:]], sample)[0]
        np.minimum(gaps, table[count - 1], out=gaps)
        if not table[count - 1].max() < 1e300:
            return
        if count in COUNTS:
            yield picks[:], table[:count]
        picks.append(int(gaps.argmax()))
