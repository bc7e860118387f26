"""One chunk of queries against the stored series, through the cascade or by the referee alone.

Both searches are generators, as a `Plan` takes them once their first arguments are given.
"""

import functools
from collections.abc import Iterator

import numpy as np

from ...kernels import selection
from ...kernels.elastic.cascade import Scratch, Search, cascade
from ...kernels.elastic.codes import LANES
from ...runtime import work
from ...runtime.buffers import Allocator, temporaries
from ...searching.results import Collector, Nearest
from .band import Band
from .codes import Coded, Margins
from .collection import Collection
from .warping import loom, measure_lists, measure_table, pair_cycles

FIRST_BLOCK = 100_000  # cycles; a shorter block would cost more in Python than its bounds could save


def by_referee(
    band: Band,
    rows: Collection,
    queries: Collection,
    mask: np.ndarray | None,
    most: int,
    chunk: slice,
    share: slice,
    collector: Collector,
) -> Iterator[float]:
    """Blocks grow to `most` series, so that the first few give bounds at which the rest are abandoned."""
    own, at, size = queries.part(chunk), share.start, most
    if isinstance(collector, Nearest) and band.widest(own, rows):
        size = max(8 * collector.k, int(FIRST_BLOCK / (len(own) * pair_cycles(own, rows, band))))
    while at < share.stop:
        stop = min(at + min(size, most), share.stop)
        indices = np.arange(at, stop) if mask is None else at + np.flatnonzero(mask[at:stop])
        if indices.size:
            distances = measure_table(own, rows, band, indices, collector.bounds())
            collector.take(distances, indices[None], np.full(len(own), indices.size))
        yield len(own) * (stop - at)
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
    collector: Collector,
) -> None:
    """Measure and collect pairs, which are in order of query."""
    counts = np.bincount(qs, minlength=len(queries))
    indices = np.zeros((len(queries), counts[counts.argmax()]), np.int64)
    indices[np.arange(indices.shape[1]) < counts[:, None]] = rs
    collector.take(measure_lists(queries, rows, band, indices, counts, bounds), indices, counts)


def by_cascade(
    coded: Coded,
    band: Band,
    rows: Collection,
    queries: Collection,
    mask: np.ndarray | None,
    most: int,
    chunk: slice,
    share: slice,
    collector: Collector,
) -> Iterator[float]:
    """Blocks have `most` series, and end where the codes' segments do."""
    own, frame, at = queries.part(chunk), coded.frame, share.start
    longest, k = max(own.longest, rows.longest), collector.k if isinstance(collector, Nearest) else 0
    margins, uppers = Margins(frame, own, rows), np.full((len(own), k), np.inf, np.float32)
    with temporaries() as allocate:
        codes = frame.encode(queries, chunk, query=True, allocate=allocate)  # in their type, as the rows are
        slacks = margins.slacks(codes.peaks)
        search = functools.partial(Search, margins.screen, band.by_length(longest), frame.span, k, slacks)
        scratch = _scratch(len(own), min(most, share.stop - at), longest, rows.channels, allocate)
        while at < share.stop:
            span = slice(at, min(at + most, share.stop, at - at % coded.size + coded.size))
            block, bounds = coded.block(span), collector.bounds()
            row_slacks = margins.slacks(block.peaks, None if mask is None else mask[span])
            reaches = margins.reaches(bounds, slacks)
            count, bounded = cascade(codes, block, search(row_slacks, reaches, uppers), scratch)
            work.add("DTW bounds", bounded)
            if count:
                qs, rs = scratch.pairs[:, :count]
                _settle(own, rows, band, qs, rs + at, np.minimum(bounds, margins.bounds(reaches)), collector)
            yield len(own) * (span.stop - at)
            at = span.stop
    work.add("DTW cells", scratch.loom.notes[0])
