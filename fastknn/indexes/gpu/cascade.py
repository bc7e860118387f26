"""`DTWIndex`'s cascade on the device. Slacks and reaches are as in `kernels.screens`."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.gpu.warping import TILE, sketch_bounds
from ...kernels.scan.filters import Screen
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ...searching.plans import Plan
from ...searching.results import Collector
from ...metrics.band import Band
from ..series.codes import Margins, SeriesFrame
from ..series.collection import Collection
from ..series.warping import measure_lists
from .finalists import FINALISTS, Finalists
from .pairs import THREADS, Sent, Warper, send
from .resident import Resident

TABLE = 2**27  # the most pairs whose bounds are held at once
SEGMENT = 2**16  # the most series that are sent together
SEEDS = 8  # the fewest pairs that a query warps for its first reach


class _Codes(NamedTuple):
    planes: Array
    places: Array
    sketches: Array  # [kind][segment and channel][series]
    peaks: np.ndarray


class _Search(NamedTuple):
    """A chunk of queries against a segment."""

    screen: Screen
    warper: Warper
    radii: Array  # by the length of the longer series
    span: int
    k: int
    queries: _Codes
    rows: _Codes
    query_slacks: Array
    row_slacks: Array
    reaches: Array


class _Tile:
    """Some of a search's queries. Sketches bound all their pairs, which are then warped in waves."""

    def __init__(self, search: _Search, part: slice) -> None:
        xp, count, rows = gpu.arrays(), part.stop - part.start, search.rows
        self._search, self._slacks, self._reaches = search, search.query_slacks[part], search.reaches[part]
        self._a = Sent(search.queries.planes, xp.ascontiguousarray(search.queries.places[:, part]))
        self._b = Sent(rows.planes, rows.places)
        own = xp.ascontiguousarray(search.queries.sketches[:, :, part.start : part.stop + -count % TILE])
        lowers, promise = xp.empty((2, own.shape[2], rows.peaks.size), np.float32)
        span = np.float32(search.span)
        gpu.launch(sketch_bounds, lowers.size // TILE, own, rows.sketches, span, lowers, promise)
        self._lowers, self._promise = lowers[:count], promise[:count]
        # Row r is in group r % groups, and the least upper bound of each group competes for the reach.
        self._groups = min(max(4 * search.k, SEEDS), rows.peaks.size) if search.k <= rows.peaks.size else 0
        self._uppers = xp.full((count, self._groups), np.inf, np.float32)
        self._found: list[tuple[Array, Array, Array]] = []

    def _reach(self, qs: Array, rs: Array) -> Array:
        return self._reaches[qs] + self._search.row_slacks[rs]

    def _wave(self, qs: Array, rs: Array, sums: Array) -> None:
        """Warp the pairs whose bounds, `sums`, are still in reach, and shorten the reaches."""
        xp, search = gpu.arrays(), self._search
        limits = xp.square(self._reach(qs, rs))
        due = xp.flatnonzero(sums[0] <= limits)
        qs, rs, limits = qs[due], rs[due], limits[due]
        radii = search.radii[xp.maximum(self._a.places[1][qs], self._b.places[1][rs])]
        totals = search.warper.totals(self._a, self._b, qs, rs, radii, limits, sums[1][due])
        within = xp.flatnonzero(totals <= limits)
        qs, rs, found = qs[within], rs[within], xp.sqrt(totals[within])
        self._found.append((qs, rs, found))
        if self._groups and len(qs):
            xp.minimum.at(self._uppers, (qs, rs % self._groups), found + search.row_slacks[rs])
            kth = xp.sort(self._uppers, axis=1)[:, search.k - 1]
            self._reaches = xp.minimum(self._reaches, search.screen.reach(kth, self._slacks))

    def _seed(self) -> None:
        """Warp each query against the most promising row of each group."""
        xp, slacks, groups = gpu.arrays(), self._search.row_slacks, self._groups
        count, whole = len(self._reaches), len(slacks) // groups * groups
        promise = xp.where(slacks[:whole] >= 0, self._promise[:, :whole], np.float32(np.inf))
        rs = (promise.reshape(count, -1, groups).argmin(axis=1) * groups + xp.arange(groups)).ravel()
        wanted = xp.flatnonzero(slacks[rs] >= 0)
        qs, rs = wanted // groups, rs[wanted]
        self._wave(qs, rs, self._search.warper.bounds(self._a, self._b, qs, rs))
        self._lowers[qs, rs] = np.nan

    def finalists(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs in reach, in order of query."""
        xp, slacks = gpu.arrays(), self._search.row_slacks
        if self._groups:
            self._seed()
        passed = xp.flatnonzero(self._lowers <= xp.square(self._reaches[:, None] + slacks))
        qs, rs = divmod(passed, len(slacks))
        sums = self._search.warper.bounds(self._a, self._b, qs, rs)
        if self._groups and len(qs) > THREADS:  # the likeliest thirty-second first
            ratios = sums[0] / xp.square(self._reach(qs, rs))
            sample = xp.sort(ratios[:: len(qs) // 1024 + 1])
            early = xp.flatnonzero(ratios < xp.minimum(sample[len(sample) // 32], 0.6))
            self._wave(qs[early], rs[early], sums[:, early])
            sums[0][early] = np.nan
        self._wave(qs, rs, sums)
        qs, rs, found = map(xp.concatenate, zip(*self._found, strict=True))
        pairs = gpu.download((qs * len(slacks) + rs)[found <= self._reach(qs, rs)])
        return np.divmod(np.sort(pairs), len(slacks))


class DeviceCascade:
    """The host makes the codes, as for its own cascade, and the device does the rest of the filtering."""

    def __init__(self, rows: Collection, band: Band, radius: int, n_jobs: int | None) -> None:
        self.rows, self.frame, self._band, self._n_jobs = rows, SeriesFrame(rows, radius), band, n_jobs
        self._resident = Resident()

    def plan(self, queries: Collection, k: int | None, mask: np.ndarray | None) -> Plan:
        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            own = queries.part(chunk)
            with gpu.using(self._resident.device):
                codes = self._encode(own, True, slice(0, len(own)))
                for segment in threads.spans(len(self.rows), self._most(self.rows)):
                    yield from self._scan(own, codes, segment, mask, collector)

        chunks = threads.spans(len(queries), min(self._most(queries), FINALISTS // (k or 1)))
        return Plan(search, 1, chunks, [slice(0, len(self.rows))])

    def _most(self, series: Collection) -> int:
        """How many series to send together."""
        size = 20 * series.longest * series.channels + 1024
        return min(SEGMENT, min(self._resident.free // 16, 2**30) // size)

    def _encode(self, source: Collection, query: bool, span: slice) -> _Codes:
        codes = self.frame.encode(source, span, query, self._n_jobs)
        sketches = gpu.upload(codes.sketches).transpose(1, 2, 3, 0, 4).reshape(4, -1, codes.peaks.size)
        sent = send(codes.planes, codes.series, self._n_jobs)
        return _Codes(*sent, gpu.arrays().ascontiguousarray(sketches), codes.peaks)

    def _scan(
        self,
        queries: Collection,
        codes: _Codes,
        segment: slice,
        mask: np.ndarray | None,
        collector: Collector,
    ) -> Iterator[float]:
        rows, band, longest = self.rows, self._band, max(queries.longest, self.rows.longest)
        stored = self._resident.fetch(segment, functools.partial(self._encode, rows, False))
        margins = Margins(self.frame, queries, rows)
        slacks = margins.slacks(codes.peaks)
        search = _Search(
            screen=margins.screen,
            warper=Warper(band, queries, rows),
            radii=gpu.upload(band.radii(np.arange(longest + 1))),
            span=self.frame.span,
            k=collector.k,
            queries=codes,
            rows=stored,
            query_slacks=gpu.upload(slacks),
            row_slacks=gpu.upload(margins.slacks(stored.peaks, None if mask is None else mask[segment])),
            reaches=gpu.upload(margins.reaches(collector.bounds(), slacks)),
        )

        def measure(part: slice, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return measure_lists(queries.part(part), rows, band, indices, counts, collector.bounds()[part])

        cost = search.warper.cells / 4 + 20 * longest
        finalists = Finalists(len(queries), measure, cost, collector, self._n_jobs)
        size = min(TABLE, self._resident.free // 256) // stored.peaks.size
        for part in threads.spans(len(queries), size, 1, TILE):
            qs, rs = _Tile(search, part).finalists()
            yield from finalists.add(qs + part.start, rs + segment.start)
            yield (part.stop - part.start) * (segment.stop - segment.start)
        yield from finalists.settle()
