"""Scanning rows that fall into clusters far apart, one cluster at a time.

A query searches its own cluster first, and then only those that the triangle inequality leaves in reach: a
row is no nearer than its centre, less the cluster's radius. Each cluster is also screened in a frame of its
own, where 8 bits can tell its rows apart. Centres come from a sample. Poor ones cost time, never an answer.
"""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...kernels.selection import FARTHEST
from ...runtime import threads
from ...runtime.buffers import frozen
from ...searching.plans import Plan
from ...searching.results import Nearest
from ..metric import Metric
from .gathering import BATCH, gathering_cost, pieces
from .ladder import Rung, absolute_error, bound_in_frame
from .screening import finalist_cost, shortlist_cost

SAMPLE, PROBES = 512, 24  # rows among which centres are chosen, and those of them that stand for queries
COUNTS = 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128  # the numbers of centres to choose among
APART = 0.4  # of the usual distance: rows whose neighbours are farther than this are not clustered
VISITING = 1_000_000  # cycles of Python for each gather
MARGIN = 1 + 2.0**-20  # far more than the referee's relative error

PartPlanner = Callable[[np.ndarray, np.ndarray, int | None], Plan]  # (rows, queries, n_jobs)


def _straightened(metric: Metric, distances: np.ndarray) -> np.ndarray:
    """Distances in the form that obeys the triangle inequality."""
    with np.errstate(over="ignore", under="ignore"):
        return bound_in_frame(metric, metric.referee.weights.size, 1.0)(distances)


def _from_each(metric: Metric, centres: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Straightened distances, as [centre][vector]."""
    indices, counts = np.arange(len(vectors))[None], np.full(len(centres), len(vectors))
    return _straightened(metric, metric.measure(centres.astype(np.float64), vectors, indices, counts))


def _homes(metric: Metric, centres: np.ndarray, vectors: np.ndarray, n_jobs: int | None) -> tuple[Any, Any]:
    """Each vector's nearest centre, and its straightened distance. That is rounded up a little."""
    exact, keys = centres.astype(np.float64), np.empty(len(vectors), np.int64)

    def assign(part: slice) -> None:
        table = np.empty((len(centres), part.stop - part.start))
        metric.tabulate(exact, vectors[part], table.reshape(-1), table.shape[1])
        bits = table.view(np.int64)  # they order as the distances do, and the lowest can carry the centre
        bits &= -256
        bits |= np.arange(len(centres))[:, None]
        bits.min(axis=0, out=keys[part])

    team = threads.count(n_jobs, len(vectors) * len(centres) * metric.cost)
    threads.each(assign, threads.spans(len(vectors), 2**16 // len(centres), team), team)
    rounded_up = np.minimum((keys & -256) + 256, FARTHEST).view(np.float64)
    return keys.astype(np.uint8), _straightened(metric, rounded_up)


def _groups(homes: np.ndarray, count: int) -> list[np.ndarray]:
    """The ascending positions of each home."""
    return np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes, minlength=count))[:-1])


@dataclasses.dataclass
class Clusters:
    """Rows by their nearest centre. A last group holds the strays, which every query must search."""

    metric: Metric
    rows: np.ndarray
    centres: np.ndarray
    members: list[np.ndarray]
    radii: np.ndarray

    @classmethod
    def around(
        cls, metric: Metric, rows: np.ndarray, centres: np.ndarray, stray: float, n_jobs: int | None
    ) -> "Clusters":
        """A row strays if it is farther than `stray` from every centre."""
        homes, distances = _homes(metric, centres, rows, n_jobs)
        homes[distances > stray] = len(centres)
        members = _groups(homes, len(centres) + 1)
        return cls(
            metric, rows, centres, members, np.array([distances[own].max(initial=0) for own in members[:-1]])
        )

    def plan(
        self, plan_part: PartPlanner, queries: np.ndarray, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        metric, rows, lock = self.metric, self.rows, threading.Lock()
        team = threads.count(n_jobs, len(self.members) * VISITING * 100)

        def visit(
            asked: np.ndarray, found: Nearest, chosen: np.ndarray, members: np.ndarray, jobs: int | None
        ) -> Iterator[float]:
            def keep(chunk: slice, branch: Nearest) -> None:
                with lock:
                    found.absorb_among(chosen[chunk], branch, members)

            plan = plan_part(frozen(rows.take(members, axis=0)), frozen(asked.take(chosen, axis=0)), jobs)
            yield from plan.run_in_rounds(lambda chunk: found.branch(chosen[chunk]), keep)

        def visit_all(asked: np.ndarray, found: Nearest, visitors: Iterator[np.ndarray]) -> Iterator[float]:
            tasks = [
                (chosen, members)
                for chosen, everyone in zip(visitors, self.members, strict=False)
                if len(chosen)
                for members in pieces(rows, everyone if mask is None else everyone[mask[everyone]])
            ]
            tasks.sort(key=lambda task: -len(task[0]) * len(task[1]))
            # A visit may enlist threads that fall idle, but under a limit the visits must divide it up.
            jobs = n_jobs if n_jobs in (None, -1) else max(1, team // max(len(tasks), 1))
            for wave in threads.spans(len(tasks), 8 * team):
                threads.run(lambda task: visit(asked, found, *task, jobs), tasks[wave], team)
                yield len(asked) * len(rows) / 2 * (wave.stop - wave.start) / len(tasks)

        def search(batch: slice, _: slice, found: Any) -> Iterator[float]:
            asked = queries[batch]
            homes = _homes(metric, self.centres, asked, n_jobs)[0]
            yield from visit_all(asked, found, iter(_groups(homes, len(self.centres))))
            yield from visit_all(asked, found, self._in_reach(asked, homes, found.bounds()))

        return Plan(search, 1, threads.spans(len(queries), BATCH), [slice(0, len(rows))])

    def _in_reach(self, queries: np.ndarray, homes: np.ndarray, bounds: np.ndarray) -> Iterator[np.ndarray]:
        """For each group, the queries from other homes that may want one of its rows."""
        metric, width = self.metric, queries.shape[1]
        # Each side of the triangle has the referee's absolute error.
        reaches = _straightened(metric, bounds) + 3 * absolute_error(metric, width, 1.0)
        for number, radius in enumerate(self.radii):
            distances = _from_each(metric, self.centres[number : number + 1], queries)[0]
            with np.errstate(over="ignore", under="ignore"):
                beyond = (distances > MARGIN * (reaches + radius)) & (distances < np.inf)
            yield np.flatnonzero(~beyond & (homes != number))
        yield np.arange(len(queries))


def _visiting(whole: Rung, rows: int, queries: int, k: int, count: int, share: float) -> float:
    """The cycles of a search by `count` clusters, in which a query sees this share of the rows."""
    visits = max(share * count, 1)
    gathering = min(visits, 2) * (rows * gathering_cost(whole) + count * VISITING)
    each = 2 * count * whole.metric.cost + visits * (
        shortlist_cost(whole.metric, k) + 2 * whole.encoding_cost
    )
    return gathering + queries * (each + share * rows * whole.cost)


def study_cost(metric: Metric) -> float:
    """The cycles that `find` takes to turn down rows that are not clustered."""
    return 400_000 + SAMPLE * PROBES * metric.cost


def find(whole: Rung, rows: np.ndarray, queries: int, k: int, n_jobs: int | None) -> Clusters | None:
    """Clusters that would take well under the time of a plain screened search, finding them included."""
    metric, rank = whole.metric, k * SAMPLE // len(rows) + 1
    if len(rows) < 8 * SAMPLE or rank > SAMPLE // 16:
        return None
    sample = frozen(rows[np.random.default_rng(0).choice(len(rows), SAMPLE, replace=False)])
    ordered = np.sort(_from_each(metric, sample[:PROBES], sample))
    nearest, near, usual = ordered[:, rank], *np.median(ordered[:, [rank, 3 * SAMPLE // 4]], axis=0)
    if not near < APART * usual < 1e300:
        return None

    least = len(rows) * (whole.encoding_cost + queries * whole.cost)
    if near < 0.01 * math.sqrt(whole.width) * usual:  # too close together for one frame of 8 bits
        neighbours = len(rows) * np.mean(ordered < 1.5 * near)
        least += queries * min(neighbours * finalist_cost(metric), 3 * len(rows) * whole.cost)
    least, best = 0.6 * least, None
    for picks, table in _spread_centres(metric, sample):
        assigning = len(rows) * len(picks) * (0.7 * metric.cost + 4)
        if assigning + 1.5 * len(picks) * VISITING > least:
            break
        cover, sizes = table.min(axis=0).max(), np.bincount(table.argmin(axis=0), minlength=len(picks))
        share = (sizes @ (table[:, :PROBES] <= nearest + 1.1 * cover)).mean() / SAMPLE
        if (cycles := assigning + _visiting(whole, len(rows), queries, k, len(picks), share)) < least:
            least, best = cycles, (sample[picks], cover, table[:, :PROBES] - nearest)
    if best is None:
        return None

    centres, cover, gaps = best
    found = Clusters.around(metric, rows, centres, 1.5 * cover, n_jobs)
    sizes = np.array([len(own) for own in found.members])
    seen = sizes[-1] + (sizes[:-1] @ (gaps <= found.radii[:, None])).mean()
    return found if seen < 0.6 * len(rows) else None  # the sample may have made the clusters look small


def _spread_centres(metric: Metric, sample: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Take in turn the row farthest from those taken. Yields them, and their distances, at each of COUNTS."""
    picks, table, gaps = [SAMPLE - 1], np.empty((COUNTS[-1], SAMPLE)), np.full(SAMPLE, np.inf)
    for count in range(1, COUNTS[-1] + 1):
        table[count - 1] = _from_each(metric, sample[picks[-1:]], sample)[0]
        np.minimum(gaps, table[count - 1], out=gaps)
        if not table[count - 1].max() < 1e300:
            return
        if count in COUNTS:
            yield picks[:], table[:count]
        picks.append(int(gaps.argmax()))
