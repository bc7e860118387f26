"""One chunk of queries against the stored series, through the cascade or by the referee alone."""

import functools

import numpy as np

from ...kernels import selection
from ...kernels.elastic.cascade import Scratch, Search, cascade
from ...kernels.elastic.codes import LANES, Codes
from ...metrics.band import Band
from ...runtime import work
from ...runtime.buffers import Allocator, temporaries
from ...runtime.threads import Progress
from ...searching.results import Nearest, ResultSet
from .codes import Margins, SeriesFrame, block_of
from .collection import Collection
from .warping import loom, measure_lists, measure_table


def by_scan(
    size: int,
    most: int,
    band: Band,
    queries: Collection,
    rows: Collection,
    mask: np.ndarray | None,
    part: slice,
    results: ResultSet,
    advance: Progress,
) -> None:
    """Blocks grow from `size` to `most` series."""
    own, at = queries.as_float64(), part.start
    while at < part.stop:
        stop = min(at + min(size, most), part.stop)
        indices = np.arange(at, stop) if mask is None else at + np.flatnonzero(mask[at:stop])
        if indices.size:
            distances = measure_table(own, rows, band, indices, results.thresholds())
            results.admit(distances, indices[None], np.full(len(own), indices.size))
        advance(len(own) * (stop - at))
        at, size = stop, 8 * size


def _scratch(queries: int, rows: int, longest: int, channels: int, allocate: Allocator) -> Scratch:
    places, times = rows + -rows % LANES, longest + -longest % LANES + 3 * LANES
    tables = allocate((3, queries, places + selection.LANES), np.float32)
    return Scratch(
        loom=loom(longest, channels, np.float32, allocate),
        lowers=tables[0],
        promise=tables[1].view(np.int32),
        found=tables[2],
        waves=np.empty(queries, np.int64),
        shares=allocate((2 * LANES * times,), np.float32),
        pairs=allocate((2, queries * places), np.int64),
    )


def _settle(
    queries: Collection,
    rows: Collection,
    band: Band,
    qs: np.ndarray,
    rs: np.ndarray,
    bounds: np.ndarray,
    collector: ResultSet,
) -> None:
    """Measure and collect pairs, which are in order of query."""
    counts = np.bincount(qs, minlength=len(queries))
    indices = np.zeros((len(queries), counts[counts.argmax()]), np.int64)
    indices[np.arange(indices.shape[1]) < counts[:, None]] = rs
    collector.admit(measure_lists(queries, rows, band, indices, counts, bounds), indices, counts)


def by_cascade(
    frame: SeriesFrame,
    segments: tuple[Codes, ...],
    most: int,
    band: Band,
    queries: Collection,
    rows: Collection,
    mask: np.ndarray | None,
    share: slice,
    collector: ResultSet,
    advance: Progress,
) -> None:
    """Blocks have `most` series, and end where the codes' segments do."""
    own, at, size = queries.as_float64(), share.start, len(segments[0].series.lengths)
    longest, k = max(own.longest, rows.longest), collector.k if isinstance(collector, Nearest) else 0
    margins, uppers = Margins(frame, own, rows), np.full((len(own), k), np.inf, np.float32)
    with temporaries() as allocate:
        codes = frame.encode(queries, slice(0, len(own)), query=True, allocate=allocate)
        slacks = margins.slacks(codes.peaks)
        search = functools.partial(Search, margins.screen, band.by_length(longest), frame.span, k, slacks)
        scratch = _scratch(len(own), min(most, share.stop - at), longest, rows.channels, allocate)
        while at < share.stop:
            span = slice(at, min(at + most, share.stop, at - at % size + size))
            block, bounds = (
                block_of(segments[at // size], at % size, at % size + span.stop - at),
                collector.thresholds(),
            )
            row_slacks = margins.slacks(block.peaks, None if mask is None else mask[span])
            reaches = margins.reaches(bounds, slacks)
            count, bounded = cascade(codes, block, search(row_slacks, reaches, uppers), scratch)
            work.add("DTW bounds", bounded)
            if count:
                qs, rs = scratch.pairs[:, :count]
                _settle(own, rows, band, qs, rs + at, np.minimum(bounds, margins.bounds(reaches)), collector)
            advance(len(own) * (span.stop - at))
            at = span.stop
    work.add("DTW cells", scratch.loom.notes[0])
