"""`DTWIndex` and `dtw_matrix` on the device."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...kernels.dtw.bounds import Codes
from ...kernels.gpu import warping as kernels
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ..base import Plan
from ..collectors import Collector
from ..dtw_codes import Margins, SeriesFrame, widest_radius
from ..series import Collection
from ..warping import Band, measure_lists, refereed
from .finalists import Finalists
from .resident import Resident

THREADS = 2**17  # the most pairs warped at once; each keeps a row of its band in memory
LAUNCH_CELLS = 2**39  # the most cells in one launch, which Ctrl-C has to wait for
TABLE = 2**27  # the most pairs whose bounds are held at once
SEGMENT = 2**16  # the most series that are sent together
SEEDS = 8  # the fewest pairs that a query warps for its first reach


class Sent(NamedTuple):
    """Series on the device."""

    planes: Array
    places: Array  # starts and lengths


def _send(planes: np.ndarray, series: Any, n_jobs: int | None) -> Sent:
    return Sent(gpu.upload(planes, n_jobs), gpu.upload(np.stack([series.starts, series.lengths])))


def _warp(
    a: Sent,
    b: Sent,
    shape: tuple[int, int, int],
    qs: Array,
    rs: Array,
    radii: Array,
    limits: Array,
    rests: Array,
) -> Array:
    """`shape` is the channels, and the most cells and the widest band of any pair."""
    xp, (channels, cells, across) = gpu.arrays(), shape
    out, kernel = xp.empty(len(qs), a.planes.dtype), kernels.warp(a.planes.dtype.type, channels > 1)
    across += 2 * kernels.STRIP
    edges = xp.empty((across, gpu.at_once(min(THREADS, len(qs), 2**27 // across + 1))), out.dtype)
    for part in threads.spans(len(qs), LAUNCH_CELLS // cells):
        pairs = qs[part], rs[part], radii[part], limits[part], rests[part]
        gpu.launch(kernel, edges.shape[1], *a, *b, channels, *pairs, edges, out[part])
        if part.stop < len(qs):
            gpu.download(out[:1])  # waits, so that Ctrl-C is not queued behind every launch
    return out


def _shape(band: Band, a: Collection, b: Collection) -> tuple[int, int, int]:
    return a.channels, band.cells(a, b), min(2 * widest_radius(band, a, b) + 1, a.longest + b.longest)


class DevicePairs:
    """`measure_pairs` for a table, where nothing can be ruled out and the device computes in float64."""

    def __init__(self, rows: Collection) -> None:
        self._device = gpu.current()
        with gpu.using(self._device):
            self._rows = self._exact(rows)

    @staticmethod
    def _exact(series: Collection) -> Sent:
        return _send(series.series.values.astype(np.float64, copy=False)[None], series.series, None)

    def measure_pairs(
        self,
        a: Collection,
        b: Collection,
        qs: np.ndarray,
        rs: np.ndarray,
        radii: np.ndarray,
        bounds: np.ndarray,
        squared: bool,
    ) -> np.ndarray:
        with gpu.using(self._device):
            pairs, unused = (gpu.upload(qs), gpu.upload(rs), gpu.upload(radii)), gpu.arrays().empty(len(qs))
            shape = _shape(Band(None, int(radii.max(initial=0))), a, b)
            totals = gpu.download(_warp(self._exact(a), self._rows, shape, *pairs, unused, unused))
        return refereed(a, b, qs, rs, radii, totals, bounds, squared)


class _Side(NamedTuple):
    """Queries or stored series, encoded."""

    planes: Array
    places: Array
    sketches: Array
    peaks: np.ndarray


class _Tile:
    """The cascade for some queries against a segment. Slacks and reaches are as in `kernels.screens`."""

    def __init__(
        self, queries: _Side, rows: _Side, part: slice, slacks: Array, reaches: Array, search: "_Search"
    ) -> None:
        xp, count = gpu.arrays(), part.stop - part.start
        self._a, self._b = (
            Sent(queries.planes, xp.ascontiguousarray(queries.places[:, part])),
            Sent(rows.planes, rows.places),
        )
        self._slacks, self._reaches, self._search = slacks, reaches, search
        sketches = xp.ascontiguousarray(
            queries.sketches[:, :, part.start : part.stop + -count % kernels.TILE]
        )
        lowers, promise = xp.empty((2, sketches.shape[2], len(search.row_slacks)), np.float32)
        gpu.launch(
            kernels.sketch_bounds,
            lowers.size // kernels.TILE,
            sketches,
            rows.sketches,
            np.float32(search.span),
            lowers,
            promise,
        )
        self._lowers, self._promise = lowers[:count], promise[:count]
        self._uppers = xp.full((count, min(max(4 * search.k, SEEDS), lowers.shape[1])), np.inf, np.float32)
        self._found: list[tuple[Array, Array, Array]] = []

    def _reach(self, qs: Array, rs: Array) -> Array:
        return self._reaches[qs] + self._search.row_slacks[rs]

    def _bounded(self, qs: Array, rs: Array) -> Array:
        sums = gpu.arrays().zeros((2, len(qs)), np.float32)
        gpu.launch(
            kernels.share_bounds,
            len(qs) * kernels.TEAM,
            *self._a,
            *self._b,
            self._search.shape[0],
            qs,
            rs,
            sums,
        )
        return sums

    def _wave(self, qs: Array, rs: Array, sums: Array) -> None:
        """Warp the pairs whose bound is still in reach, and shorten the reaches."""
        xp, search, limits = gpu.arrays(), self._search, self._reach(qs, rs) ** 2
        due = xp.flatnonzero(sums[0] <= limits)
        qs, rs, limits = qs[due], rs[due], limits[due]
        radii = search.radii[xp.maximum(self._a.places[1][qs], self._b.places[1][rs])]
        totals = _warp(self._a, self._b, search.shape, qs, rs, radii, limits, sums[1][due])
        within = xp.flatnonzero(totals <= limits)
        qs, rs, found = qs[within], rs[within], xp.sqrt(totals[within])
        self._found.append((qs, rs, found))
        if search.k <= self._uppers.shape[1]:  # the best row of each group competes
            xp.minimum.at(self._uppers, (qs, rs % self._uppers.shape[1]), found + search.row_slacks[rs])
            kth = xp.sort(self._uppers, axis=1)[:, search.k - 1]
            self._reaches = xp.minimum(self._reaches, search.screen.reach(kth, self._slacks))

    def finalists(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs in reach, in order of query."""
        xp, slacks, (count, groups) = gpu.arrays(), self._search.row_slacks, self._uppers.shape
        if self._search.k <= groups:
            whole = xp.where(slacks >= 0, self._promise, np.float32(np.inf))[
                :, : len(slacks) // groups * groups
            ]
            rs = (whole.reshape(count, -1, groups).argmin(axis=1) * groups + xp.arange(groups)).ravel()
            qs = xp.arange(count * groups) // groups
            qs, rs = qs[slacks[rs] >= 0], rs[slacks[rs] >= 0]
            self._wave(qs, rs, self._bounded(qs, rs))
            self._lowers[qs, rs] = np.nan
        qs, rs = divmod(xp.flatnonzero(self._lowers <= (self._reaches[:, None] + slacks) ** 2), len(slacks))
        sums = self._bounded(qs, rs)
        if self._search.k <= groups and len(qs) > THREADS:  # the likeliest first, to shorten the reaches
            ratios = sums[0] / self._reach(qs, rs) ** 2
            sample = xp.sort(ratios[:: len(qs) // 1024 + 1])
            early = ratios < xp.minimum(sample[len(sample) // 32], 0.6)
            self._wave(qs[early], rs[early], sums[:, early])
            sums[0][early] = np.nan
        self._wave(qs, rs, sums)
        qs, rs, found = map(xp.concatenate, zip(*self._found, strict=True))
        return np.divmod(
            np.sort(gpu.download((qs * len(slacks) + rs)[found <= self._reach(qs, rs)])), len(slacks)
        )


class _Search(NamedTuple):
    screen: Any
    shape: tuple[int, int, int]
    radii: Array  # by the length of the longer series
    span: int
    k: int
    row_slacks: Array


class DeviceCascade:
    """The host makes the codes, as for its own cascade, and the device does the rest of the filtering."""

    def __init__(self, rows: Collection, band: Band, radius: int, n_jobs: int | None) -> None:
        self.rows, self.frame, self._band, self._n_jobs = rows, SeriesFrame(rows, radius), band, n_jobs
        self._resident = Resident()

    def _most(self, series: Collection) -> int:
        """How many series to send together."""
        return min(
            SEGMENT, min(self._resident.free // 16, 2**30) // (20 * series.longest * series.channels + 1024)
        )

    def _encode(self, source: Collection, query: bool, span: slice) -> _Side:
        codes: Codes = self.frame.encode(source, span, query, self._n_jobs)
        sketches = gpu.upload(codes.sketches).transpose(1, 2, 3, 0, 4).reshape(4, -1, codes.peaks.size)
        return _Side(
            *_send(codes.planes, codes.series, self._n_jobs),
            gpu.arrays().ascontiguousarray(sketches),
            codes.peaks,
        )

    def plan(self, queries: Collection, k: int | None, mask: np.ndarray | None) -> Plan:
        rows, band, free = self.rows, self._band, self._resident.free
        margins, shape, longest = (
            Margins(self.frame, queries, rows),
            _shape(band, queries, rows),
            max(queries.longest, rows.longest),
        )

        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            def measure(part: slice, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
                own = queries.part(slice(chunk.start + part.start, chunk.start + part.stop))
                return measure_lists(own, rows, band, indices, counts, collector.bounds()[part])

            with gpu.using(self._resident.device):
                own, radii = (
                    self._encode(queries, True, chunk),
                    gpu.upload(band.radii(np.arange(longest + 1))),
                )
                own_slacks, count = margins.slacks(own.peaks), chunk.stop - chunk.start
                for segment in threads.spans(len(rows), self._most(rows)):
                    side = self._resident.fetch(segment, functools.partial(self._encode, rows, False))
                    slacks = margins.slacks(side.peaks, None if mask is None else mask[segment])
                    shared = _Search(
                        margins.screen, shape, radii, self.frame.span, collector.k, gpu.upload(slacks)
                    )
                    reaches = margins.reaches(collector.bounds(), own_slacks)
                    finalists = Finalists(
                        count, measure, shape[1] / 4 + 20 * longest, collector, self._n_jobs
                    )
                    for part in threads.spans(count, min(TABLE, free // 256) // len(slacks), 1, kernels.TILE):
                        qs, rs = _Tile(
                            own, side, part, gpu.upload(own_slacks[part]), gpu.upload(reaches[part]), shared
                        ).finalists()
                        yield from finalists.add(qs + part.start, rs + segment.start)
                        yield (part.stop - part.start) * (segment.stop - segment.start)
                    yield from finalists.settle()

        return Plan(
            search,
            1,
            threads.spans(len(queries), min(self._most(queries), 2**22 // (k or 1))),
            [slice(0, len(rows))],
        )
