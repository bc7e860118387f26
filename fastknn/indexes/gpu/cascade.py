"""`DTWIndex`'s cascade on the device. Errors and thresholds are as in `kernels.scan.filters`."""

import functools
from typing import NamedTuple

import numpy as np

from ...kernels.gpu.warping import TILE, lb_paa
from ...kernels.scan.filters import Filter
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ...runtime.threads import Progress
from ...searching.plans import Plan
from ...searching.results import ResultSet
from ..series.codes import Encoder, ErrorBounds
from ..series.collection import Collection
from ..series.exact import Pairs
from .candidates import CANDIDATES, Candidates
from .pairs import THREADS, Sent, Warper, send
from .resident import Resident

TABLE = 2**27  # the most pairs whose bounds are held at once
SEGMENT = 2**16  # the most series that are sent together
SEEDS = 8  # the fewest pairs that a query warps for its first threshold


class _Codes(NamedTuple):
    planes: Array
    places: Array
    paa: Array  # [kind][segment and channel][series]
    peaks: np.ndarray


class _Search(NamedTuple):
    """A chunk of queries against a segment."""

    filter: Filter
    warper: Warper
    radii: Array  # by the length of the longer series
    span: int
    k: int
    queries: _Codes
    rows: _Codes
    query_errors: Array
    row_errors: Array
    thresholds: Array


class _Tile:
    """Some of a search's queries. LB_PAA bounds all their pairs, which are then warped in waves."""

    def __init__(self, search: _Search, part: slice) -> None:
        xp, count, rows = gpu.arrays(), part.stop - part.start, search.rows
        self._search, self._errors = search, search.query_errors[part]
        self._thresholds = search.thresholds[part]
        self._a = Sent(search.queries.planes, xp.ascontiguousarray(search.queries.places[:, part]))
        self._b = Sent(rows.planes, rows.places)
        own = xp.ascontiguousarray(search.queries.paa[:, :, part.start : part.stop + -count % TILE])
        lowers, priority = xp.empty((2, own.shape[2], rows.peaks.size), np.float32)
        span = np.float32(search.span)
        gpu.launch(lb_paa, lowers.size // TILE, own, rows.paa, span, lowers, priority)
        self._lowers, self._priority = lowers[:count], priority[:count]
        # Row r is in group r % groups, and the least upper bound of each group competes for the threshold.
        self._groups = min(max(4 * search.k, SEEDS), rows.peaks.size) if search.k <= rows.peaks.size else 0
        self._uppers = xp.full((count, self._groups), np.inf, np.float32)
        self._found: list[tuple[Array, Array, Array]] = []

    def _threshold(self, qs: Array, rs: Array) -> Array:
        return self._thresholds[qs] + self._search.row_errors[rs]

    def _wave(self, qs: Array, rs: Array, sums: Array) -> None:
        """Warp the pairs whose bounds, `sums`, are still within their thresholds, and tighten those."""
        xp, search = gpu.arrays(), self._search
        limits = xp.square(self._threshold(qs, rs))
        due = xp.flatnonzero(sums[0] <= limits)
        qs, rs, limits = qs[due], rs[due], limits[due]
        radii = search.radii[xp.maximum(self._a.places[1][qs], self._b.places[1][rs])]
        totals = search.warper.totals(self._a, self._b, qs, rs, radii, limits, sums[1][due])
        within = xp.flatnonzero(totals <= limits)
        qs, rs, found = qs[within], rs[within], xp.sqrt(totals[within])
        self._found.append((qs, rs, found))
        if self._groups and len(qs):
            xp.minimum.at(self._uppers, (qs, rs % self._groups), found + search.row_errors[rs])
            kth = xp.sort(self._uppers, axis=1)[:, search.k - 1]
            self._thresholds = xp.minimum(self._thresholds, search.filter.threshold_from(kth, self._errors))

    def _seed(self) -> None:
        """Warp each query against the row of each group that has the best priority."""
        xp, errors, groups = gpu.arrays(), self._search.row_errors, self._groups
        count, whole = len(self._thresholds), len(errors) // groups * groups
        priority = xp.where(errors[:whole] >= 0, self._priority[:, :whole], np.float32(np.inf))
        rs = (priority.reshape(count, -1, groups).argmin(axis=1) * groups + xp.arange(groups)).ravel()
        wanted = xp.flatnonzero(errors[rs] >= 0)
        qs, rs = wanted // groups, rs[wanted]
        self._wave(qs, rs, self._search.warper.bounds(self._a, self._b, qs, rs))
        self._lowers[qs, rs] = np.nan

    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs within their thresholds, in order of query."""
        xp, errors = gpu.arrays(), self._search.row_errors
        if self._groups:
            self._seed()
        passed = xp.flatnonzero(self._lowers <= xp.square(self._thresholds[:, None] + errors))
        qs, rs = divmod(passed, len(errors))
        sums = self._search.warper.bounds(self._a, self._b, qs, rs)
        if self._groups and len(qs) > THREADS:  # the likeliest thirty-second first
            ratios = sums[0] / xp.square(self._threshold(qs, rs))
            sample = xp.sort(ratios[:: len(qs) // 1024 + 1])
            early = xp.flatnonzero(ratios < xp.minimum(sample[len(sample) // 32], 0.6))
            self._wave(qs[early], rs[early], sums[:, early])
            sums[0][early] = np.nan
        self._wave(qs, rs, sums)
        qs, rs, found = map(xp.concatenate, zip(*self._found, strict=True))
        pairs = gpu.download((qs * len(errors) + rs)[found <= self._threshold(qs, rs)])
        return np.divmod(np.sort(pairs), len(errors))


class DeviceCascade:
    """The host makes the codes, as for its own cascade, and the device does the rest of the filtering."""

    def __init__(self, rows: Collection, radius: int, n_jobs: int | None) -> None:
        self._rows, self.encoder, self._n_jobs = rows, Encoder(rows, radius), n_jobs
        self._resident = Resident()

    def plan(self, queries: Pairs, k: int | None, mask: np.ndarray | None) -> Plan:
        def task(chunk: Pairs, _: slice, results: ResultSet, advance: Progress) -> None:
            with gpu.using(self._resident.device):
                codes = self._encode(chunk.queries, True, slice(0, len(chunk)))
                for segment in threads.spans(len(self._rows), self._most(self._rows)):
                    self._scan(chunk, codes, segment, mask, results, advance)

        return Plan(
            task,
            queries,
            len(self._rows),
            1,
            max(1, min(self._most(queries.queries), CANDIDATES // (k or 1))),
        )

    def _most(self, series: Collection) -> int:
        """How many series to send together."""
        size = 20 * series.longest * series.channels + 1024
        return min(SEGMENT, min(self._resident.free // 16, 2**30) // size)

    def _encode(self, source: Collection, query: bool, span: slice) -> _Codes:
        codes = self.encoder.encode(source, span, query, self._n_jobs)
        paa = gpu.upload(codes.paa).transpose(1, 2, 3, 0, 4).reshape(4, -1, codes.peaks.size)
        sent = send(codes.planes, codes.series, self._n_jobs)
        return _Codes(*sent, gpu.arrays().ascontiguousarray(paa), codes.peaks)

    def _scan(
        self,
        pairs: Pairs,
        codes: _Codes,
        segment: slice,
        mask: np.ndarray | None,
        results: ResultSet,
        advance: Progress,
    ) -> None:
        stored = _Codes(*self._resident.fetch(segment, functools.partial(self._encode, self._rows, False)))
        bounds = ErrorBounds(self.encoder, pairs)
        errors = bounds.errors(codes.peaks)
        search = _Search(
            filter=bounds.filter,
            warper=Warper(pairs),
            radii=gpu.upload(pairs.metric.sakoe_chiba.by_length(pairs.longest)),
            span=self.encoder.span,
            k=results.k,
            queries=codes,
            rows=stored,
            query_errors=gpu.upload(errors),
            row_errors=gpu.upload(bounds.errors(stored.peaks, None if mask is None else mask[segment])),
            thresholds=gpu.upload(bounds.thresholds(results.thresholds(), errors)),
        )

        def measure(part: slice, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return pairs[part].measure_lists(indices, counts, results.thresholds()[part])

        cost = pairs.cells / 4 + 20 * pairs.longest
        candidates = Candidates(len(pairs), measure, cost, results, self._n_jobs, advance)
        size = min(TABLE, self._resident.free // 256) // stored.peaks.size
        for part in threads.spans(len(pairs), size, 1, TILE):
            qs, rs = _Tile(search, part).candidates()
            candidates.add(qs + part.start, rs + segment.start)
            advance((part.stop - part.start) * (segment.stop - segment.start))
        candidates.flush()
