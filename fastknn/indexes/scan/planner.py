"""Choosing the route of a scan, its screens and its threads, from estimates of their cycles."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np

from ...kernels.scan.direct import BATCH
from ...kernels.scan.filters import TILE, Codes
from ...kernels.scan.screened import WORD
from ...runtime import threads
from ...searching.plans import Plan
from ...searching.results import Collector
from ..metric import Metric
from . import clusters, subspace
from .copies import without_surplus
from .gathering import gathered, gathering_cost
from .glancing import Glancer, glancer
from .kept import Coded, Kept
from .ladder import Rung, ladder
from .scanning import PLACES, Scan
from .screening import finalist_cost, screened, shortlist_cost, shortlist_size

CHUNK = 510  # queries that share one pass over the codes
SETTING_UP = 600_000  # cycles that a screened search spends in Python
READING = 1 / 16  # cycles for each byte that comes from beyond the core's own caches
CLUSTERED_QUERIES = 200  # fewer would not repay gathering the rows of each cluster
RADIUS_ROWS = 16  # a radius is priced as this many neighbours


def unscreened(
    metric: Metric, rows: np.ndarray, queries: int, k: int, allowed: int
) -> tuple[Glancer | None, float]:
    """The cheaper way to do without screens, a glancer or the referee alone, and its cycles."""
    glance, cycles = glancer(metric, rows), queries * (allowed * (metric.cost + 2) + 100 * k)
    if glance and (glancing := glance.cycles(queries, len(rows), k)) < cycles:
        return glance, max(glancing, rows.nbytes * READING * -(-queries // BATCH))
    return None, max(cycles, allowed * rows.strides[0] * READING)


@dataclasses.dataclass
class _Screens:
    """What has been learnt from the rows. It is dropped once they have doubled."""

    rungs: list[Rung]
    kept: dict[Rung, Kept] = dataclasses.field(default_factory=dict)
    spent: float = 0  # cycles of scanning, until the rows have been studied for a subspace
    subspace: "subspace.Subspace | None" = None


class Planner:
    """Plans scans under one metric, of rows that may grow between calls but do not otherwise change."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._screens: _Screens | None = None

    def forked(self, rows: int) -> "Planner":
        """A planner that knows what this one does of the first `rows`, and shares no later codes with it."""
        twin = Planner(self._metric)
        if screens := self._screens:
            kept = {rung: own.forked(rows) for rung, own in screens.kept.copy().items()}
            twin._screens = dataclasses.replace(screens, kept=kept)
        return twin

    def plan(
        self,
        rows: np.ndarray,
        queries: np.ndarray,
        k: int | None,
        mask: np.ndarray | None,
        n_jobs: int | None,
        check: Callable[[], object] | None = None,
    ) -> Plan:
        """Rows that may not be finite come with a `check`, which raises the error if they are not."""
        if k is None:
            return self._plan_whole(rows, queries, k, mask, n_jobs, check)
        mask = without_surplus(rows, mask, len(queries), k)
        allowed = len(rows) if mask is None else int(np.count_nonzero(mask))
        if mask is not None and self._repays_gathering(rows, len(queries), k, allowed):
            if check:
                check()
            return gathered(
                lambda part, asked: Planner(self._metric).plan(part, asked, k, None, n_jobs),
                rows,
                queries,
                mask,
            )
        if len(queries) >= CLUSTERED_QUERIES and (rungs := self._rungs(rows).rungs):
            scanning = len(queries) * allowed * rungs[0].cost
            if scanning > 30 * clusters.study_cost(self._metric):
                if check:
                    check()
                    check = None
                with np.errstate(all="ignore"):  # the distances in a sample can be of any size
                    found = clusters.find(rungs[0], rows, len(queries), k, n_jobs)
                if found:
                    return found.plan(functools.partial(self._plan_part, k), queries, mask, n_jobs)
        return self._plan_whole(rows, queries, k, mask, n_jobs, check)

    def _repays_gathering(self, rows: np.ndarray, queries: int, k: int, allowed: int) -> bool:
        """Whether to screen a copy of the allowed rows, rather than measure them or screen every row."""
        cycles = unscreened(self._metric, rows, queries, k, allowed)[1]
        if cycles < SETTING_UP or not (rungs := self._rungs(rows).rungs):
            return False
        gathering = SETTING_UP + allowed * (gathering_cost(rungs[0]) + queries * rungs[0].cost)
        return gathering < 0.6 * min(cycles, queries * len(rows) * rungs[0].cost)

    def _plan_part(self, k: int, rows: np.ndarray, queries: np.ndarray, n_jobs: int | None) -> Plan:
        return Planner(self._metric)._plan_whole(rows, queries, k, None, n_jobs, None)

    def _plan_whole(
        self,
        rows: np.ndarray,
        queries: np.ndarray,
        k: int | None,
        mask: np.ndarray | None,
        n_jobs: int | None,
        check: Callable[[], object] | None,
    ) -> Plan:
        metric, count, wanted = self._metric, len(queries), k or RADIUS_ROWS
        allowed = len(rows) if mask is None else int(np.count_nonzero(mask))
        glance, cycles = unscreened(metric, rows, count, wanted, allowed)
        foot = cycles / (count * len(rows))  # for a pair, below the ladder's last rung
        screening = cycles > (self._least_screening(rows, count) if check else SETTING_UP)
        if check and (screening or not glance):  # only the direct scan notices a bad row as it reads
            check()
        rungs, coded = self._ladder(rows, count, wanted, cycles, n_jobs) if screening else ([], Coded())
        costs = [*(rung.cost for rung in rungs), foot]

        def search(chunk: slice, share: slice, collector: Collector) -> Iterator[float]:
            scan = Scan(metric, rows, mask, queries[chunk], collector)
            start, stop = share.start, min(share.stop, coded.rows)
            for place, rung in enumerate(rungs):
                kept = () if place else coded.segments
                saving = min(costs[place + 1 :]) - rung.cost
                if not kept:
                    saving -= rung.encoding_cost / (chunk.stop - chunk.start)
                if start < stop and saving > 0.2 * rung.cost:
                    codes_at = functools.partial(_segment, rung, rows[: coded.rows], kept)
                    start = yield from screened(scan, rung, codes_at, start, stop, saving)
            if glance:
                yield from scan.directly(glance, start, share.stop, check)
            else:
                yield from scan.plainly(start, share.stop)

        if rungs:  # each thread sets up for itself, and they take turns to
            cycles = (max(count, TILE) * len(rows) * costs[0] + count * shortlist_cost(metric, wanted)) / 3
        team = threads.count(n_jobs, cycles)
        size = max(1, min(CHUNK, 4 * PLACES // shortlist_size(k, rows.shape[1]), 2**21 // rows.shape[1]))
        if count < (4 * TILE if rungs else BATCH) * team and len(rows) > 64 * count and team > 1:
            shares = threads.spans(len(rows), len(rows), team, WORD)
            return Plan(search, team, threads.spans(count, size), shares)
        if not rungs:  # with few rows, a chunk needs many queries to be worth a task
            size = max(size, min(4 * PLACES // max(len(rows), k or 0), 2**18 // rows.shape[1]))
        return Plan(
            search, team, threads.spans(count, size, team, TILE if size > TILE else 1), [slice(0, len(rows))]
        )

    def _rungs(self, rows: np.ndarray) -> _Screens:
        screens = self._screens
        if screens is None or (screens.rungs and len(rows) > 2 * len(screens.rungs[0].rows)):
            screens = self._screens = _Screens(ladder(self._metric, rows))
        return screens

    def _least_screening(self, rows: np.ndarray, queries: int) -> float:
        """No search of new rows that takes fewer cycles than this is screened."""
        rungs = self._rungs(rows).rungs
        return (
            SETTING_UP + len(rows) * (rungs[0].encoding_cost + queries * rungs[0].cost) if rungs else np.inf
        )

    def _ladder(
        self, rows: np.ndarray, queries: int, k: int, cycles: float, n_jobs: int | None
    ) -> tuple[list[Rung], Coded]:
        """The screens that beat a search of `cycles` without them, and the codes of the first."""
        screens, metric = self._rungs(rows), self._metric
        if not (rungs := screens.rungs):
            return [], Coded()
        scanning = max(queries, TILE) * len(rows) * rungs[0].cost
        saving = (
            cycles - SETTING_UP - scanning - queries * (rungs[0].encoding_cost + shortlist_cost(metric, k))
        )
        if saving <= 0:
            return [], Coded()
        screens.spent += scanning
        if screens.spent > 3 * subspace.study_cost(rungs[0]):
            with np.errstate(all="ignore"):
                screens.spent, screens.subspace = -np.inf, subspace.study(rungs[0], n_jobs)
        tries = [(rungs, saving)]
        finalist = 2 * (finalist_cost(metric) + rows.strides[0] * READING)  # reaches start loose
        if screens.subspace and (best := screens.subspace.best(len(rows), k, finalist)):
            tries.insert(0, ([best[0], *rungs], scanning - queries * (best[1] + best[0].encoding_cost)))
        for own, gain in tries:
            coded = screens.kept.setdefault(own[0], Kept(own[0])).codes(rows, gain, n_jobs)
            if coded.rows:
                return own, coded
        return [], Coded()


def _segment(rung: Rung, rows: np.ndarray, kept: tuple[Codes, ...], first: int) -> Codes:
    return kept[first // rung.segment] if kept else rung.encode(rows[first : first + rung.segment])
