"""Running a chunk of queries through the stages of a scan, a kernel call at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.results import UNLIMITED
from ...kernels.scan import task as kernel
from ...kernels.scan.encode import Codes
from ...kernels.scan.filters import NOT_FINITE, Filter
from ...kernels.scan.quantised import Encoded
from ...metrics.vector import VectorMetric
from ...runtime import buffers, work
from ...runtime.buffers import frozen
from ...runtime.jit import entry
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.plans import Queries
from ...searching.results import ResultSet
from .quantiser import Quantiser
from .routes import CALL_CYCLES, Stage

_EVERY_ROW, _FLOAT64 = np.empty(0, np.uint8), np.dtype(np.float64)
_compiled: dict[tuple[type, ...], dict[type, Callable[..., tuple[int, int]]]] = {}


class NotFinite(ValueError):
    """A kernel has read NaN or infinity in the rows."""


class Runner:
    """One stage, ready to run on rows of one type. This class reads them in place."""

    _reader: Any = None  # from the rows and queries, what gives the filter's `data` for a segment's first row

    def __init__(
        self, metric: VectorMetric, stage: Stage, filter: Filter, capacity: int, k: int, dtype: np.dtype
    ) -> None:
        self.metric, self._stage, self._filter = metric, stage, filter
        self._entries = _compiled.setdefault((type(metric), stage.kind, dtype.type), {})  # by result set
        self._zero = np.promote_types(dtype, np.float32).type(0)
        self._capacity = capacity if filter.stretch < np.inf else 2 * capacity
        self._cost = costs.candidate(metric)
        self._budget = int(CALL_CYCLES / self._cost)
        self._costly = max(int(1.5 * k + costs.two_rounds(k) / self._cost), 2 * kernel.LIKELIEST)
        self._expected = self._costly if k < UNLIMITED else 0  # exact distances for a query

    def run(
        self,
        rows: np.ndarray,
        mask: np.ndarray | None,
        chunk: Queries,
        part: slice,
        results: ResultSet,
        advance: Progress,
    ) -> int:
        """Offer a part of the rows to some queries. Returns the row at which the stage stopped paying.

        That is once the rows that passed have cost more than the filter has saved. An eighth of the whole
        saving is allowed in advance, because thresholds start loose.
        """
        queries, start, stop = np.ascontiguousarray(chunk, _FLOAT64), part.start, part.stop
        stage, count, read = self._stage, len(queries), self._reader and self._reader(rows, queries)
        saved = count * stage.saving / self._cost  # exact distances, for each row
        credit = saved * (stop - start) / 8 + count * self._expected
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
                if reached == NOT_FINITE:
                    raise NotFinite("the data now hold NaN or infinity; they must not be changed")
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

    def call(self, rows: np.ndarray, queries: np.ndarray, results: ResultSet) -> bool:
        """The first kernel call of `run` in place, on all the rows. Returns whether it was the only one."""
        if not (scan := self._entries.get(results.kind)):
            return False
        task = 0, len(rows), self._stage.block, self._capacity, self._costly, self._budget, True, True
        metric, space = self.metric.compiled, buffers.borrow()
        reached, measured = scan(
            metric, self._filter, self._zero, rows, _EVERY_ROW, queries, results.fields, task, space
        )
        buffers.give_back(space)
        work.add("exact distances", measured)
        return reached == task[1]


@functools.lru_cache(256)
def in_place(metric: VectorMetric, stage: Stage, capacity: int, k: int, dtype: np.dtype) -> Runner:
    return Runner(metric, stage, stage.kind.for_width(metric.width), capacity, k, dtype)  # type: ignore[attr-defined]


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
