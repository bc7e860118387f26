"""One chunk of queries against blocks of stored series, through the cascade or by the referee alone."""

import numpy as np

from ..kernels.dtw.bounds import LANES, Codes
from ..kernels.dtw.cascade import Scratch, Search, cascade
from .collectors import Collector
from .dtw_codes import Margins, SeriesFrame
from .series import Collection
from .warping import Band, loom, measure_lists


def settle(
    queries: Collection,
    rows: Collection,
    band: Band,
    wanted: np.ndarray,
    first: int,
    bounds: np.ndarray,
    collector: Collector,
) -> None:
    """Measure and collect the pairs marked in wanted[query][row - first]."""
    qs, rs = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
    if qs.size:
        counts = np.bincount(qs, minlength=len(queries))
        indices = np.zeros((len(queries), counts.max()), np.int64)
        indices[np.arange(indices.shape[1]) < counts[:, None]] = rs + first
        collector.take(measure_lists(queries, rows, band, indices, counts, bounds), indices, counts)


class Cascade:
    def __init__(
        self, frame: SeriesFrame, band: Band, rows: Collection, queries: Collection, collector: Collector
    ) -> None:
        self._frame, self._band, self._rows, self._queries, self._collector = (
            frame,
            band,
            rows,
            queries,
            collector,
        )
        self._codes = frame.encode(queries, slice(0, len(queries)), query=True)
        self._margins, self._longest = Margins(frame, queries, rows), max(queries.longest, rows.longest)
        self._slacks, self._radii = (
            self._margins.slacks(self._codes.peaks),
            band.radii(np.arange(self._longest + 1)),
        )
        self._uppers = np.full(
            (len(queries), collector.k if collector.k <= len(rows) else 0), np.inf, np.float32
        )
        self._loom = loom(self._longest, rows.channels, np.float32)
        self._shares = np.empty((2, LANES, self._longest + 3 * LANES), np.float32)

    def scan(self, codes: Codes, first: int, allowed: np.ndarray | None) -> None:
        """Search the series in `codes`, of which the first is row `first`."""
        frame, count, slacks, bounds = (
            self._frame,
            len(self._queries),
            self._margins.slacks(codes.peaks, allowed),
            self._collector.bounds(),
        )
        reaches, found = (
            self._margins.reaches(bounds, self._slacks),
            np.full((count, slacks.size), np.nan, np.float32),
        )
        k = self._uppers.shape[1]
        search = Search(
            self._margins.screen,
            self._radii,
            frame.span,
            k,
            self._slacks,
            slacks,
            reaches,
            self._uppers,
            found,
        )
        scratch = Scratch(
            self._loom,
            np.empty(found.shape, np.float32),
            np.empty((count, slacks.size + 16), np.int32),
            np.empty(count, np.int64),
            np.empty((2, LANES), np.int64),
            self._shares,
            np.empty(LANES, np.float32),
        )
        cascade(self._codes, codes, search, scratch)
        bounds = np.minimum(bounds, self._margins.bounds(reaches))
        settle(
            self._queries,
            self._rows,
            self._band,
            found <= reaches[:, None] + slacks,
            first,
            bounds,
            self._collector,
        )
