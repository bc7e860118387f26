"""Running a chunk of queries through the stages of a scan, a kernel call at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...inputs import checks
from ...kernels.results import UNLIMITED
from ...kernels.scan import task as kernel
from ...kernels.scan.encode import Codes
from ...kernels.scan.filters import WORD, Data, Filter
from ...kernels.scan.quantised import Encoded
from ...metrics.vector import VectorMetric
from ...runtime import buffers, work
from ...runtime.buffers import frozen
from ...runtime.jit import entry
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.results import ResultSet
from .quantiser import NO_ERRORS, Quantiser
from .routes import CALL_CYCLES, Route, Stage

_EVERY_ROW, _THE_QUERIES = np.empty(0, np.uint8), frozen(np.empty((0, 0)))
_compiled: dict[tuple[type, ...], dict[type, Callable[..., tuple[int, int]]]] = {}


class NotFinite(ValueError):
    """A kernel has read NaN or infinity in the rows."""

    def __str__(self) -> str:
        return "the data now hold NaN or infinity; they must not be changed"


class ExactRunner:
    """The last stage, which measures every pair."""

    def __init__(self, metric: VectorMetric, stage: Stage) -> None:
        self._metric, self._block = metric, stage.block

    def run(
        self,
        rows: np.ndarray,
        mask: np.ndarray | None,
        queries: np.ndarray,
        part: slice,
        results: ResultSet,
        advance: Progress,
    ) -> int:
        for start in range(part.start, part.stop, self._block):
            own = rows[start : min(start + self._block, part.stop)]
            if not checks.is_finite(own):
                raise NotFinite
            places = np.arange(len(own)) if mask is None else np.flatnonzero(mask[start : start + len(own)])
            distances = self._metric.table(queries, own if mask is None else own[places])
            results.admit(distances, places[None], np.full(len(queries), len(places)), start)
            work.add("exact distances", distances.size)
            advance(len(queries) * len(own))
        return part.stop


class Runner:
    """One filter, ready to run on rows of one type. This class reads them in place."""

    _reader: Any = None  # from the rows and queries, what gives the filter's `data` for a segment's first row

    def __init__(
        self, metric: VectorMetric, stage: Stage, filter: Filter, capacity: int, k: int, dtype: np.dtype
    ) -> None:
        self.metric, self._stage, self._filter = metric, stage, filter
        self._entries = _compiled.setdefault((type(metric), type(filter), dtype.type), {})  # by result set
        self._zero = np.promote_types(dtype, np.float32).type(0)
        self._capacity = capacity if filter.stretch < np.inf else 2 * capacity
        self._cost = costs.candidate(metric)
        self._saved = stage.saving / self._cost  # exact distances, for a pair
        self._budget = int(CALL_CYCLES / self._cost)
        self._costly = max(int(1.5 * k + costs.two_rounds(k) / self._cost), 2 * kernel.LIKELIEST)
        self._expected = self._costly if k < UNLIMITED else 0  # exact distances for a query

    def run(
        self,
        rows: np.ndarray,
        mask: np.ndarray | None,
        queries: np.ndarray,
        part: slice,
        results: ResultSet,
        advance: Progress,
    ) -> int:
        """Offer a part of the rows to some queries. Returns the row at which the stage stopped paying.

        That is once the rows that passed have cost more than the filter has saved. An eighth of the whole
        saving is allowed in advance, because thresholds start loose.
        """
        start, stop = part.start, part.stop
        stage, count, read = self._stage, len(queries), self._reader and self._reader(rows, queries)
        saved, credit = count * self._saved, count * (self._saved * (stop - start) / 8 + self._expected)
        metric, allowed = self.metric.compiled, _EVERY_ROW if mask is None else mask
        space, begins = buffers.borrow(), True
        while start < stop:
            first = start - start % stage.segment
            end = stop if stop < first + stage.segment else first + stage.segment
            data = read(first) if read else self._zero
            budget = int(credit) if 0 <= credit < self._budget else self._budget
            task = start, end, stage.block, self._capacity, self._costly, budget, begins, end == stop
            if not (scan := self._entries.get(results.kind)):
                inputs = metric, self._filter, data, frozen(rows), frozen(_EVERY_ROW), frozen(queries)
                others = results.kind(*results.fields), kernel.Task(*task), space
                scan = self._entries[results.kind] = entry(kernel.scan, *inputs, *others)
            reached, measured = scan(
                metric, self._filter, data, rows, allowed, queries, results.fields, task, space
            )
            if reached < 0:
                if reached == kernel.NOT_FINITE:
                    raise NotFinite
                space = buffers.borrow(measured)
                continue
            work.add("exact distances", measured)
            advance(count * (reached - start))
            if reached == stop:
                break
            if reached < end:
                results.make_space()
            credit = credit - measured + (reached > start and saved * (reached - start))
            start, stop, begins = reached, stop if credit >= 0 else min(stop, reached + stage.block), False
        buffers.give_back(space)
        return stop

    def whole(self, rows: np.ndarray, count: int) -> Callable[..., bool]:
        """The first kernel call of `run`, for all the rows and so many queries. It says if that sufficed."""
        budget = int(min(count * (self._saved * len(rows) + 2 * self._expected + WORD), self._budget))
        task = 0, len(rows), self._stage.block, self._capacity, self._costly, budget, True, True
        metric, filter, entries, data = self.metric.compiled, self._filter, self._entries, self._whole_data()

        def call(rows: np.ndarray, queries: np.ndarray, results: ResultSet, mask: np.ndarray | None) -> bool:
            if not (scan := entries.get(results.kind)):
                return False
            space, allowed = buffers.borrow(), _EVERY_ROW if mask is None else mask
            reached, measured = scan(
                metric, filter, data, rows, allowed, queries, results.fields, task, space
            )
            buffers.give_back(space)
            if work.tallies:
                work.add("exact distances", measured)
            return reached == task[1]

        return call

    def _whole_data(self) -> Data:
        return self._zero


@functools.lru_cache(256)
def unencoded(metric: VectorMetric, route: Route, k: int, dtype: np.dtype) -> list[Runner | ExactRunner]:
    """The runners of the stages that read the rows themselves."""
    return [
        Runner(metric, stage, stage.kind.for_width(metric.width), route.capacity, k, dtype)  # type: ignore[attr-defined]
        if stage.kind
        else ExactRunner(metric, stage)
        for stage in route.stages
        if not stage.encoded
    ]


class EncodedRunner(Runner):
    """A stage that reads codes: those that are `kept`, or else its own, made a segment at a time."""

    def __init__(
        self,
        quantiser: Quantiser,
        kept: tuple[Codes, ...],
        stage: Stage,
        capacity: int,
        k: int,
        dtype: np.dtype,
    ) -> None:
        super().__init__(quantiser.metric, stage, quantiser.filter, capacity, k, dtype)
        self._quantiser, self._kept = quantiser, kept

    def _whole_data(self) -> Encoded:
        return Encoded(self._quantiser.affine, self._kept[0], 0, _THE_QUERIES, NO_ERRORS)

    def _reader(self, rows: np.ndarray, queries: np.ndarray) -> Callable[[int], Encoded]:
        quantiser, stage = self._quantiser, self._stage
        points, errors = quantiser.points(queries, True)
        points = frozen(np.ascontiguousarray(points, np.float64))
        latest: dict[int, Codes] = {}

        def read(first: int) -> Encoded:
            if first not in latest:
                latest.clear()
                own = rows[first : first + stage.segment]
                latest[first] = (
                    self._kept[first // stage.segment] if self._kept else quantiser.encode([own], 0, 1)[0]
                )
            return Encoded(quantiser.affine, latest[first], first, points, errors)

        return read
