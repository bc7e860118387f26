"""The tasks of a search among series: a scan by exact distances, and the cascade of lower bounds."""

import functools
from collections.abc import Iterator

import numpy as np

from ...kernels import selection
from ...kernels.elastic.cascade import Scratch, Search, cascade
from ...kernels.elastic.codes import LANES, Codes
from ...metrics.elastic import DTW
from ...runtime import work
from ...runtime.buffers import Allocator, temporaries
from ...runtime.threads import Progress
from ...searching.results import Nearest, ResultSet
from .codes import Encoder, ErrorBounds, block_of
from .exact import Pairs, workspace
from .routes import Stage

WAITING = 8  # the most blocks whose candidates are refined together
_DTW = DTW().compiled


def _blocks(stage: Stage, part: slice, segment: int) -> Iterator[slice]:
    """They grow, so that the first few give thresholds to the rest, and each lies within one segment."""
    at, size = part.start, stage.first_block
    while at < part.stop:
        stop = min(at + min(size, stage.block), part.stop, at - at % segment + segment)
        yield slice(at, stop)
        at, size = stop, min(8 * size, stage.block)


def scan(
    stage: Stage, mask: np.ndarray | None, pairs: Pairs, part: slice, results: ResultSet, advance: Progress
) -> None:
    for span in _blocks(stage, part, part.stop):
        indices = (
            np.arange(span.start, span.stop) if mask is None else span.start + np.flatnonzero(mask[span])
        )
        if indices.size:
            distances = pairs.table(indices, results.thresholds())
            results.admit(distances, indices[None], np.full(len(pairs), indices.size))
        advance(len(pairs) * (span.stop - span.start))


def _scratch(pairs: Pairs, rows: int, allocate: Allocator) -> Scratch:
    places, times = rows + -rows % LANES, pairs.longest + -pairs.longest % LANES + 3 * LANES
    tables = allocate((3, len(pairs), places + selection.LANES), np.float32)
    return Scratch(
        space=workspace(pairs.longest, pairs.rows.channels, np.float32, allocate),
        lowers=tables[0],
        priority=tables[1].view(np.int32),
        found=tables[2],
        keys=allocate((places + 2 * selection.LANES,), np.int32),
        waves=np.empty(len(pairs), np.int64),
        terms=allocate((2 * LANES * times,), np.float32),
        pairs=allocate((2, len(pairs) * places), np.int64),
    )


def _refine(pairs: Pairs, qs: np.ndarray, rs: np.ndarray, thresholds: np.ndarray, results: ResultSet) -> None:
    """Measure and offer candidates."""
    counts = np.bincount(qs, minlength=len(pairs))
    indices = np.zeros((len(pairs), counts[counts.argmax()]), np.int64)
    indices[np.arange(indices.shape[1]) < counts[:, None]] = rs[qs.argsort(kind="stable")]
    results.admit(pairs.measure_lists(indices, counts, thresholds), indices, counts)


def filter_and_refine(
    encoder: Encoder,
    segments: tuple[Codes, ...],
    stage: Stage,
    mask: np.ndarray | None,
    pairs: Pairs,
    part: slice,
    results: ResultSet,
    advance: Progress,
) -> None:
    """The cascade computes DTW. That bounds another metric only from below, and so lowers no threshold."""
    k = results.k if isinstance(results, Nearest) and pairs.metric.is_dtw else 0
    bounds, uppers = ErrorBounds(encoder, pairs), np.full((len(pairs), k), np.inf, np.float32)
    radii, segment = pairs.metric.sakoe_chiba.by_length(pairs.longest), len(segments[0].series.lengths)
    with temporaries() as allocate:
        codes = encoder.encode(pairs.queries, slice(0, len(pairs)), query=True, allocate=allocate)
        errors = bounds.errors(codes.peaks)
        search = functools.partial(Search, _DTW, bounds.filter, radii, encoder.span, k, errors)
        scratch = _scratch(pairs, min(stage.block, part.stop - part.start), allocate)
        waiting: list[np.ndarray] = []  # candidates, as [queries, rows]
        for span in _blocks(stage, part, segment):
            block = block_of(segments[span.start // segment], span.start % segment, span.stop - span.start)
            row_errors = bounds.errors(block.peaks, None if mask is None else mask[span])
            if not waiting:
                thresholds = bounds.thresholds(wanted := results.thresholds(), errors)
            count, bounded = cascade(codes, block, search(row_errors, thresholds, uppers), scratch)
            work.add("DTW bounds", bounded)
            waiting.append(scratch.pairs[:, :count] + np.array([[0], [span.start]]))
            # The cascade lowers its own thresholds, so candidates can wait and be measured together.
            if not k or span.stop == part.stop or count > 4 * k * len(pairs) or len(waiting) == WAITING:
                qs, rs = np.concatenate(waiting, axis=1)
                if qs.size:
                    _refine(pairs, qs, rs, np.minimum(wanted, bounds.distances(thresholds)), results)
                waiting = []
            advance(len(pairs) * (span.stop - span.start))
    work.add("DTW cells", scratch.space.state[0])
