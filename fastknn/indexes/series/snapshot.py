"""The state of an index of series: the series and their codes. It turns a route into a plan."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...inputs import checks
from ...kernels.elastic.codes import LANES, Codes
from ...metrics.elastic import ElasticMetric
from ...runtime import threads
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.codes import LazyCodes, Segments
from ...searching.plans import Extensible, Plan
from ...searching.results import ResultSet
from . import routes, scanning, series
from .codes import SeriesFrame
from .collection import Collection
from .routes import Route
from .warping import fit_lanes

if TYPE_CHECKING:
    from ..gpu.cascade import DeviceCascade


class _Encoded(NamedTuple):
    encoder: SeriesFrame
    codes: LazyCodes[Codes]


class SeriesScan(Extensible):
    metric: ElasticMetric
    _encoded: tuple[_Encoded, ...] = ()  # for bands of several widths; only the first has made codes
    _on_device: "DeviceCascade | None" = None

    def __init__(self, metric: ElasticMetric, rows: Collection) -> None:
        self.metric, self.rows = metric, rows

    def __len__(self) -> int:
        return len(self.rows)

    def arguments(self) -> dict[str, Any]:
        values, _, lengths, channels = self.rows.series
        data = values[: lengths.sum() * channels], lengths, channels
        return {"data": data, "channel_names": self.rows.names, **self.metric.options}

    def queries(self, values: object, name: str, n_jobs: int | None) -> Collection:
        normalize, layout = self.metric.normalize, self.metric.layout
        return series.collection(
            values, name, like=self.rows, normalize=normalize, layout=layout, n_jobs=n_jobs
        )

    def own_queries(self) -> Collection:
        return self.rows

    def extended(self, values: object, n_jobs: int | None) -> "SeriesScan":
        if not len(more := self.queries(values, "rows", n_jobs)):
            return self
        longer = SeriesScan(self.metric, self.rows.extended(more))
        longer.device, longer.requested = self.device, self.requested
        kept = [one for one in self._encoded if len(longer) <= 2 * one.encoder.fitted_on]
        longer._encoded = tuple(_Encoded(encoder, codes.copy()) for encoder, codes in kept)
        return longer

    def route(self, queries: Collection, k: int | None, mask: np.ndarray | None) -> Route:
        rows, band = self.rows, self.metric.band
        cells, values = band.cells(queries, rows), max(queries.longest, rows.longest) * rows.channels
        warped, bounded = band.widest(queries, rows) > 0, fit_lanes(queries, rows, cells)
        sizes = routes.Sizes(values, rows.longest * rows.channels, cells, warped, bounded)
        allowed = len(rows) if mask is None else int(np.count_nonzero(mask))
        route = routes.choose(sizes, len(rows), allowed, len(queries), k)
        return route._replace(**self.requested) if self.requested else route

    def plan(self, queries: Collection, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        route, rows, band = self.route(queries, k, mask), self.rows, self.metric.band
        stage, encoded = route.scan, 0
        if route.cascade and self.device == "cuda":
            return self._device_cascade(band.widest(queries, rows), n_jobs).plan(queries, k, mask)
        if route.cascade and route.gain > 0:
            encoder, made = self._codes(route, band.widest(queries, rows), n_jobs)
            if made.rows:
                stage, encoded = route.cascade, made.rows
                cascade = functools.partial(scanning.by_cascade, encoder, made.codes, stage.block)

        def task(chunk: Collection, part: slice, results: ResultSet, advance: Progress) -> None:
            middle, search = min(max(part.start, encoded), part.stop), (band, chunk, rows, mask)
            if part.start < middle:
                cascade(*search, slice(part.start, middle), results, advance)
            if middle < part.stop:
                block = min(route.scan.block, route.scan.block * route.scan.chunk // len(chunk) + 1)
                scanning.by_scan(
                    route.first_block, block, *search, slice(middle, part.stop), results, advance
                )

        plan = Plan(task, queries, len(rows), threads.count(n_jobs, stage.cycles), stage.chunk)
        if plan.threads > 1 and len(queries) < 2 * plan.threads and len(rows) >= 4 * LANES * plan.threads:
            plan.split_rows(LANES)
        return plan

    def _codes(self, route: Route, radius: int, n_jobs: int | None) -> tuple[SeriesFrame, Segments[Codes]]:
        """The codes whose envelopes suit a band of this radius, as far as they have been made."""
        rows, own = self.rows, next((one for one in self._encoded if one.encoder.suits(radius)), None)
        if own is None:
            cost = costs.SERIES_ENCODING_ROW + costs.SERIES_ENCODING_VALUE * rows.longest * rows.channels
            own = _Encoded(SeriesFrame(rows, radius), LazyCodes(route.segment, cost))
            self._encoded += (own,)

        def encode(spans: list[slice]) -> list[Codes]:
            self._encoded = (own,)
            return [own.encoder.encode(rows, span, False, n_jobs) for span in spans]

        return own.encoder, own.codes.get(len(rows), route.gain, encode)

    def _device_cascade(self, radius: int, n_jobs: int | None) -> "DeviceCascade":
        checks.device(self.device)  # an unpickled index has not been checked
        from ..gpu.cascade import DeviceCascade

        kept = self._on_device
        if kept is None or not kept.frame.suits(radius):
            kept = self._on_device = DeviceCascade(self.rows, self.metric.band, radius, n_jobs)
        return kept
