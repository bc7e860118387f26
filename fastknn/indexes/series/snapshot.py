"""The state of an index of series: the series and their codes. It turns a route into a plan."""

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
from . import lengths, routes, series, tasks
from .codes import Encoder
from .collection import Collection
from .exact import Pairs
from .routes import Route

if TYPE_CHECKING:
    from ..gpu.cascade import DeviceCascade

KEPT_BANDS = 3  # queries of other lengths need other envelopes, each set of which takes 12 bytes a value


class _Encoded(NamedTuple):
    encoder: Encoder
    codes: LazyCodes[Codes]


class SeriesScan(Extensible):
    metric: ElasticMetric
    _encoded: tuple[_Encoded, ...] = ()  # for bands of several widths, the latest last
    _by_length: tuple[float, lengths.Classes] = 0.0, {}
    _on_device: "DeviceCascade | None" = None

    def __init__(self, metric: ElasticMetric, rows: Collection) -> None:
        self.metric, self.rows = metric, rows

    def __len__(self) -> int:
        return len(self.rows)

    def arguments(self) -> dict[str, Any]:
        values, _, counts, channels = self.rows.series
        data, metric = (values[: counts.sum() * channels], counts, channels), self.metric
        return {"data": data, "channel_names": self.rows.names, "metric": metric.name, **metric.options}

    def queries(self, values: object, name: str, n_jobs: int | None) -> Pairs:
        return Pairs(self.metric, series.collection(values, name, self.metric, self.rows, n_jobs), self.rows)

    def own_queries(self) -> Pairs:
        return Pairs(self.metric, self.rows, self.rows)

    def extended(self, values: object, n_jobs: int | None) -> "SeriesScan":
        if not len(more := series.collection(values, "rows", self.metric, self.rows, n_jobs)):
            return self
        longer = SeriesScan(self.metric, self.rows.extended(more))
        longer.device, longer.requested = self.device, self.requested
        kept = [one for one in self._encoded if len(longer) <= 2 * one.encoder.fitted_on]
        longer._encoded = tuple(_Encoded(encoder, codes.copy()) for encoder, codes in kept)
        return longer

    def route(self, queries: Pairs, k: int | None, mask: np.ndarray | None) -> Route:
        rows, metric = self.rows, self.metric
        allowed = len(rows) if mask is None else int(np.count_nonzero(mask))
        stored, bounded = rows.longest * rows.channels, queries.in_lanes and metric.above_dtw
        spreads = queries.queries.longest / queries.queries.shortest, rows.longest / rows.shortest
        banded = 4 * metric.sakoe_chiba.radius_for(queries.longest) < queries.longest
        outliers = rows.has_outliers or queries.queries.has_outliers
        pairs = queries.values, queries.cells, queries.warped
        sizes = routes.Sizes(*pairs, stored, bounded, metric.is_dtw, spreads, banded, outliers)
        route = routes.choose(sizes, len(rows), allowed, len(queries) or 1, k)
        return route._replace(**self.requested) if self.requested else route

    def plan(self, queries: Pairs, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        route, rows = self.route(queries, k, mask), len(self)
        if route.cascade and self.device == "cuda" and self.metric.is_dtw:
            return self._device_cascade(queries.widest, n_jobs).plan(queries, k, mask)
        if route.classes:
            return lengths.by_class(self._classes(route.classes), route.classes, queries, k, mask, n_jobs)
        stage, scan, encoded = route.scan, route.scan, 0
        if route.cascade and route.gain > 0:
            encoder, (segments, encoded) = self._codes(route, queries.envelope, n_jobs)
            if encoded:  # series that were added later have no codes yet, and are scanned in the same chunks
                stage = route.cascade
                scan = scan._replace(block=min(scan.block, scan.block * scan.chunk // stage.chunk + 1))

        def task(chunk: Pairs, part: slice, results: ResultSet, advance: Progress) -> None:
            if part.start < encoded:
                head = slice(part.start, min(part.stop, encoded))
                tasks.filter_and_refine(encoder, segments, stage, mask, chunk, head, results, advance)
            tasks.scan(scan, mask, chunk, slice(max(part.start, encoded), part.stop), results, advance)

        plan = Plan(task, queries, rows, threads.count(n_jobs, stage.cycles), stage.chunk)
        if plan.threads > 1:  # a part that finds its own thresholds prunes less
            plan.split_rows(LANES, stage.cycles, k, 0, stage.cycles / len(queries) / 8)
        return plan

    def _classes(self, ratio: float) -> lengths.Classes:
        """Those of the latest ratio are kept."""
        kept, made = self._by_length
        if kept != ratio:
            made = {}
            for number, indices in lengths.classes(self.rows, ratio).items():
                own = SeriesScan(self.metric, self.rows.taken(indices))
                made[number] = indices, own.rows, own.requesting(**{**self.requested, "classes": 0.0})
            self._by_length = ratio, made
        return made

    def _codes(self, route: Route, radius: int, n_jobs: int | None) -> tuple[Encoder, Segments[Codes]]:
        """The codes whose envelopes suit a band of this radius, as far as they have been made."""
        rows, own = self.rows, next((one for one in self._encoded if one.encoder.suits(radius)), None)
        if own is None:
            cost = costs.SERIES_ENCODING_ROW + costs.SERIES_ENCODING_VALUE * rows.longest * rows.channels
            own = _Encoded(Encoder(rows, radius), LazyCodes(route.segment, cost))
            self._encoded = (*self._encoded[1 - KEPT_BANDS :], own)

        def encode(spans: list[slice]) -> list[Codes]:
            return [own.encoder.encode(rows, span, False, n_jobs) for span in spans]

        return own.encoder, own.codes.get(len(rows), route.gain, encode)

    def _device_cascade(self, radius: int, n_jobs: int | None) -> "DeviceCascade":
        checks.device(self.device)  # an unpickled index has not been checked
        from ..gpu.cascade import DeviceCascade

        kept = self._on_device
        if kept is None or not kept.encoder.suits(radius):
            kept = self._on_device = DeviceCascade(self.rows, radius, n_jobs)
        return kept
