"""One chunk of queries against blocks of stored series, through the cascade or by the referee alone."""

import numpy as np

from ...kernels import selection
from ...kernels.dtw.bounds import LANES, Codes
from ...kernels.dtw.cascade import Scratch, Search, cascade
from .. import work
from ..collectors import Collector
from .codes import Margins, SeriesFrame
from .series import Collection
from .warping import Band, loom, measure_lists

MOST_UPPERS = 1024  # keeping a query's k least bounds sorted takes k steps for each pair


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
    """What a chunk of queries keeps from one block to the next."""

    def __init__(
        self, frame: SeriesFrame, band: Band, rows: Collection, queries: Collection, collector: Collector
    ) -> None:
        self._band, self._rows, self._queries, self._collector = band, rows, queries, collector
        self._span, self._margins = frame.span, Margins(frame, queries, rows)
        self._codes = frame.encode(queries, slice(0, len(queries)), query=True)
        self._slacks = self._margins.slacks(self._codes.peaks)
        self._k = collector.k if collector.k <= MOST_UPPERS else 0
        self._uppers = np.full((len(queries), self._k), np.inf, np.float32)
        longest = max(queries.longest, rows.longest)
        self._radii = band.radii(np.arange(longest + 1))
        self._loom = loom(longest, rows.channels, np.float32)
        self._shares = np.empty((2, LANES, longest + 3 * LANES), np.float32)

    def scan(self, codes: Codes, first: int, allowed: np.ndarray | None) -> None:
        """Search the series in `codes`, of which the first is row `first`."""
        margins, count, bounds = self._margins, len(self._queries), self._collector.bounds()
        slacks, reaches = margins.slacks(codes.peaks, allowed), margins.reaches(bounds, self._slacks)
        found = np.full((count, slacks.size), np.nan, np.float32)
        search = Search(
            margins.screen,
            self._radii,
            self._span,
            self._k,
            self._slacks,
            slacks,
            reaches,
            self._uppers,
            found,
        )
        scratch = Scratch(
            loom=self._loom,
            lowers=np.empty(found.shape, np.float32),
            promise=np.empty((count, slacks.size + selection.LANES), np.int32),
            waves=np.empty(count, np.int64),
            pairs=np.empty((2, LANES), np.int64),
            shares=self._shares,
            limits=np.empty(LANES, np.float32),
        )
        self._loom.cells[0] = 0
        work.add("DTW bounds", cascade(self._codes, codes, search, scratch))
        work.add("DTW cells", self._loom.cells)
        finalists, bounds = found <= reaches[:, None] + slacks, np.minimum(bounds, margins.bounds(reaches))
        settle(self._queries, self._rows, self._band, finalists, first, bounds, self._collector)
