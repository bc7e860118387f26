"""The state of a scan: its rows and what has been learnt from them. It turns a route into a plan."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...inputs import checks, files
from ...inputs import rows as inputs
from ...kernels.results import UNLIMITED
from ...kernels.scan.encode import Codes
from ...kernels.scan.filters import WORD
from ...kernels.scan.quantised import SINGLY, TILE
from ...metrics.vector import VectorMetric
from ...runtime import capacity, threads
from ...runtime.buffers import frozen
from ...runtime.lazy import lazy
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.codes import LazyCodes
from ...searching.plans import Extensible, Plan, Queries, Snapshot
from ...searching.results import ResultSet
from ...searching.storage import Rows
from . import clusters, duplicates, pca, pieces, routes, stages
from .quantiser import Quantiser
from .routes import Route, Stage

TreeChooser = Callable[[np.ndarray, int], Snapshot | None]  # from rows and a number of queries


class _Learnt:
    """What has been fitted to the first `rows`. It is dropped once they have doubled."""

    def __init__(self, rows: int) -> None:
        self.rows, self.scanned = rows, 0.0  # cycles, until PCA has been tried
        self.components: pca.Components | None = None
        self.quantisers: dict[tuple[type | None, int], Quantiser] = {}
        self.codes: dict[tuple[type | None, int, int], LazyCodes[Codes]] = {}

    def copy(self) -> "_Learnt":
        other = _Learnt(self.rows)
        other.scanned, other.components = self.scanned, self.components
        other.codes = {key: codes.copy() for key, codes in self.codes.copy().items()}
        other.quantisers = self.quantisers.copy()  # after the codes, each of which needs its own
        return other


class Scan(Extensible):
    metric: VectorMetric
    _rates: tuple[pca.PassRate, ...] = ()
    _on_device: Any = None
    _asked = False

    def __init__(
        self,
        metric: VectorMetric,
        rows: Rows,
        reused: bool = True,
        first: int = 0,
        tree: TreeChooser | None = None,
    ) -> None:
        """Unless they are `reused`, the rows are checked only as one search reads them.

        Errors then number them from `first`. `tree` may give a faster snapshot for each streamed piece.
        """
        self.metric, self.rows, self._first, self._tree, self._checked = metric, rows, first, tree, reused
        array = rows.array
        usable, mapped = checks.is_usable(array), array.base is not None and files.mapping(array) is not None
        self._data = routes.Data(metric, len(array), array.itemsize, usable, mapped, reused)

    @lazy
    def _learnt(self) -> _Learnt:
        return _Learnt(len(self))

    def __len__(self) -> int:
        return self._data.rows

    def arguments(self) -> dict[str, Any]:
        return {"data": self.rows.array, "metric": self.metric.name, **self.metric.options}

    def queries(self, values: Any, name: str, n_jobs: int | None) -> Queries:
        return inputs.queries(values, name, self.metric, n_jobs)

    def own_queries(self) -> np.ndarray:
        self.check(None)
        return self.rows.array

    def check(self, n_jobs: int | None) -> None:
        """Refuse rows that are not finite, or not in the metric's domain, unless that has been done."""
        if not self._checked:
            for span in threads.spans(len(self), routes.STREAM_BYTES // (8 * self.metric.width)):
                self._converted(span, n_jobs)
            self._checked = True

    def _converted(self, span: slice, n_jobs: int | None) -> np.ndarray:
        return inputs.stored(
            self.rows.array[span], "data", self.metric, False, n_jobs, self._first + span.start
        )

    def extended(self, values: Any, n_jobs: int | None) -> "Scan":
        rows, more = self.rows, inputs.added(values, self.metric, n_jobs)
        if not len(more):
            return self
        if self._data.mapped:
            size = 1.5 * rows.array.size * max(rows.dtype.itemsize, more.itemsize)
            capacity.require(
                size, "a copy of the mapped rows, with space for more,", "write one file with them all"
            )
            rows = Rows(self._converted(slice(0, len(self)), n_jobs))
        longer = Scan(self.metric, rows.extended(more))
        longer.device, longer.requested = self.device, self.requested
        if len(longer) <= 2 * self._learnt.rows:
            longer._learnt, longer._rates = self._learnt.copy(), self._rates
        return longer

    def route(self, queries: Queries, k: int | None, mask: np.ndarray | None) -> Route:
        data = self._data
        allowed = data.rows if mask is None else int(np.count_nonzero(mask))
        route = routes.choose(data, allowed, len(queries) or 1, k, self._rates)
        return route._replace(**self.requested) if self.requested else route

    def plan(self, queries: Queries, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        if self.device == "cuda" and (scan := self._device_scan(n_jobs)):
            return scan.plan(queries, k, mask)
        route, rows = self.route(queries, k, mask), self.rows.array
        if route.streamed:
            spans = threads.spans(len(rows), route.streamed)
            piece = functools.partial(self._streamed, k, mask, n_jobs)
            return pieces.in_pieces(spans, piece, len(rows), queries, k, mask, n_jobs)
        if k and route.duplicates and (fewer := duplicates.without_surplus(rows, mask, k)) is not mask:
            mask, route = fewer, self.route(queries, k, fewer)
        if route.gathered and mask is not None:
            self.check(n_jobs)
            parts = pieces.cut(np.flatnonzero(mask), route.gathered)
            return pieces.in_pieces(parts, self._gathered, len(rows), queries, k, None, n_jobs)
        if k and route.clusters:
            self.check(n_jobs)
            with np.errstate(all="ignore"):  # the distances in a sample can be of any size
                found = clusters.find(self.metric, rows, len(queries), k, n_jobs)
            if found:
                return found.plan(self._gathered, queries, k, mask, n_jobs)
        return self._plan_stages(route, rows, queries, k, mask, n_jobs)

    def _streamed(
        self, k: int | None, mask: np.ndarray | None, n_jobs: int | None, span: slice, queries: int
    ) -> Snapshot:
        rows = self.rows.array[span]
        if self._tree and k and mask is None:
            with contextlib.suppress(ValueError):  # the scan reports bad rows, by their numbers in the file
                if tree := self._tree(rows, queries):
                    return tree
        converted = not self._data.usable
        piece = Scan(
            self.metric, Rows(self._converted(span, n_jobs) if converted else rows), False, span.start
        )
        piece._checked = converted or self._checked
        return piece.requesting(**{**self.requested, "streamed": 0})

    def _gathered(self, indices: np.ndarray, queries: int) -> Snapshot:
        piece = Scan(self.metric, Rows(frozen(self.rows.array.take(indices, axis=0))))
        return piece.requesting(**{**self.requested, "streamed": 0, "duplicates": False, "clusters": False})

    def _plan_stages(
        self,
        route: Route,
        rows: np.ndarray,
        queries: Queries,
        k: int | None,
        mask: np.ndarray | None,
        n_jobs: int | None,
    ) -> Plan:
        wanted, count = min(k or UNLIMITED, UNLIMITED), len(queries)
        if not self._checked and self.metric.has_domain:
            self.check(n_jobs)
        encoded: list[Callable[[], stages.Runner]] = []
        first, encoded_rows = next(stage for stage in route.stages if not stage.encoded), 0
        if route.stages[0].encoded:
            route = self._with_components(route, queries, k, mask, n_jobs)
            if in_use := self._encoded_runners(route, min(count, route.chunk), wanted, n_jobs):
                first, encoded_rows, encoded = in_use
        later = stages.unencoded(self.metric, route, wanted, rows.dtype)  # type: ignore[arg-type]

        def task(chunk: Queries, part: slice, results: ResultSet, advance: Progress) -> None:
            exact, start = np.ascontiguousarray(chunk, np.float64), part.start
            for make in encoded:
                if start < (stop := min(part.stop, encoded_rows)):
                    start = make().run(rows, mask, exact, slice(start, stop), results, advance)
            for runner in later:
                if start < part.stop:
                    start = runner.run(rows, mask, exact, slice(start, part.stop), results, advance)

        cycles = min(first.cycles / (2 if encoded else 1), 1e18)
        plan = Plan(task, queries, len(rows), threads.count(n_jobs, cycles), route.chunk, TILE)
        if plan.threads > 1:
            reading = SINGLY if encoded else 2 * TILE
            plan.split_rows(WORD, cycles, k, reading, costs.selecting(self.metric, min(k or 1, len(rows))))
        elif (
            cycles < 2 * threads.WAKING
            and count <= route.chunk
            and self._is_settled(route, first, encoded_rows)
        ):
            runner: Any = encoded[0]() if encoded else later[0]
            plan.call = functools.partial(runner.whole(rows, count), rows)
        return plan

    def _is_settled(self, route: Route, first: Stage, encoded_rows: int) -> bool:
        """Whether one kernel call can take the queries as they are, and no codes are still to be made."""
        if self.device != "cpu" or self._data.mapped or first.kind is None:
            return False
        if not route.stages[0].encoded:
            return True
        as_they_are = not first.components and (self.metric.normalises or not self.metric.transforms)
        return self._data.reused and as_they_are and encoded_rows == len(self) <= first.segment

    def _with_components(
        self, route: Route, queries: Queries, k: int | None, mask: np.ndarray | None, n_jobs: int | None
    ) -> Route:
        """Try PCA, once scanning has cost several times as much as that does."""
        learnt, first = self._learnt, route.stages[0]
        learnt.scanned += first.cycles
        if not learnt.scanned > 3 * pca.fitting_cost(self.metric, len(self)):
            return route
        self.check(n_jobs)
        learnt.scanned = -math.inf
        with np.errstate(all="ignore"):
            learnt.components = pca.fit(
                self._quantiser(first._replace(components=0)), self.rows.array, n_jobs
            )
        self._rates = learnt.components.rates if learnt.components else ()
        return self.route(queries, k, mask)

    def _quantiser(self, stage: Stage) -> Quantiser:
        """Threads that race fit alike."""
        learnt, key = self._learnt, (stage.kind, stage.components)
        if key not in learnt.quantisers:
            if stage.components and learnt.components:
                made: Quantiser = learnt.components.quantiser(stage.components)
            else:
                made = Quantiser.fit(stage.kind, self.metric, self.rows.array)  # type: ignore[arg-type]
            learnt.quantisers.setdefault(key, made)
        return learnt.quantisers[key]

    def _encoded_runners(
        self, route: Route, chunk: int, k: int, n_jobs: int | None
    ) -> tuple[Stage, int, list[Callable[[], stages.Runner]]] | None:
        """The first stage that has codes, the rows that they cover, and what makes each runner from there."""
        rows, encoded = self.rows.array, [stage for stage in route.stages if stage.encoded]

        def runner(stage: Stage, kept: tuple[Codes, ...]) -> stages.Runner:
            return stages.EncodedRunner(self._quantiser(stage), kept, stage, route.capacity, k, rows.dtype)

        def encode(stage: Stage, spans: list[slice]) -> list[Codes]:
            self.check(n_jobs)
            return self._quantiser(stage).encode([rows[span] for span in spans], stage.encoding, n_jobs)

        def codes(stage: Stage) -> LazyCodes[Codes]:
            key = stage.kind, stage.components, stage.segment
            return self._learnt.codes.setdefault(key, LazyCodes(stage.segment, stage.encoding))

        # A call like an earlier one would be spared planning too.
        planning, self._asked = costs.PLANNING * self._asked, True
        for place, first in enumerate(encoded):
            gain = first.gain and first.gain + planning
            if gain and (made := codes(first).get(len(rows), gain, functools.partial(encode, first))).rows:
                runners: list[Callable[[], stages.Runner]] = [functools.partial(runner, first, made.codes)]
                for stage in encoded[place + 1 :]:  # a later one needs codes, or a chunk that repays its own
                    own = codes(stage).made
                    kept = own.codes if own.rows >= made.rows else ()
                    if kept or chunk * stage.saving > stage.encoding:
                        runners.append(functools.partial(runner, stage, kept))
                return first, made.rows, runners
        return None

    def _device_scan(self, n_jobs: int | None) -> Any:
        checks.device(self.device)  # an unpickled index has not been checked
        if self._on_device is None and self._data.usable and routes.quantised_filters(self.metric, cuda=True):
            from ..gpu.vectors import DeviceScan

            self._on_device = DeviceScan(self.metric, self.rows.array, n_jobs)
        return self._on_device
