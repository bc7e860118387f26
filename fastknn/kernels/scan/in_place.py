"""Filters that read the rows where they lie, so that nothing need be encoded first.

D is the exact distance's total, `metric.power(distance)`. A is the same sum in any order, with fused
multiplications, and in float32 unless the rows are float64. The factors s = t cover a few roundings for each
column, e(row) is 0, and e(query) covers what underflows.

A float64 query may also move by some distance m when it is read as float32. By the triangle inequality that
changes a distance by m at most, and so a sum of squares T by 2 m sqrt(T) + m * m, which is at most
T / MOVED + (MOVED + 1) * m * m. The factors hold the first term, and e(query) the second.

A score of infinity stands for a total beyond float32.
"""

from typing import Self

import numpy as np

from ...runtime.jit import inline, methods, piece
from ...runtime.memory import alias, load, load_each, load_some, prefetch, store, store_rows
from ...runtime.simd import (
    cast,
    fma,
    fold_sum,
    full,
    lane,
    lanes_of,
    least,
    like,
    map_rows,
    maximum,
    minimum,
    ramp,
    sqrt,
    sum_lanes,
    transpose,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..distance import GROUP, Distance
from ..finite import is_finite
from .encode import inverse_length
from .filters import LANES, Block, Data, Filter

MOVED = 2.0**12
MOST_COLUMNS = 2**17  # beyond this, rounding errors would no longer add up as they are bounded here
BATCH = 64  # queries that share one pass over a block
TILE, PANEL = 4, 32  # queries, and the most rows, that are scored together; there are eight registers of sums
_PAIR = 2 * GROUP
_CACHED = 2**17  # fewer values than this are probably in the cache


@methods
class InPlace(Filter):
    """The metric's own terms, without weights. `data` is a zero of the type in which they are summed."""

    @classmethod
    def for_width(cls, width: int) -> Self:
        margin = 1 + (width + 32) * 2.0**-22 + 2 / MOVED
        return cls(margin, margin * margin, width * 2.0**-120)

    def threshold_for(self, metric: Distance, distance: float, error: float) -> float:
        return self.margin * metric.power(distance) + error

    def batch(self) -> int:
        return BATCH

    def space_bytes(self, data: Data, count: int, width: int) -> int:
        """For the queries in the type of the sums, each padded with zeros, and then for a panel of rows."""
        return 8 * (count + PANEL) * _padded(width)

    def prepare(
        self, metric: Distance, data: Data, queries: np.ndarray, errors: np.ndarray, space: np.ndarray
    ) -> None:
        (count, width), zeros = queries.shape, full(0.0, 1, LANES)
        lines = alias(space, 0, count * _padded(width), full(data, 1, 1))
        for q in range(count):
            scale, moved = self.query_scale(queries[q]), zeros
            for j in range(0, width, LANES):
                values = load_some(queries[q], j, width - j, LANES) * scale
                store(lines, q * _padded(width) + j, cast(values, lines))
                moved = self.accumulate(metric, moved, values - cast(cast(values, lines), np.float64), zeros)
            error = self.floor + self.margin * self.query_error(sum_lanes(moved))
            errors[q] = error if error < np.inf else np.inf

    def score(
        self,
        metric: Distance,
        data: Data,
        rows: np.ndarray,
        queries: np.ndarray,
        q: int,
        thresholds: np.ndarray,
        block: Block,
        space: np.ndarray,
    ) -> bool:
        pitch = _padded(rows.shape[1])
        lines = alias(space, 0, (len(queries) + PANEL) * pitch, full(data, 1, 1))
        own, count = rows[block.start : block.stop], least(BATCH, len(queries) - q)
        if count <= TILE:
            total = _score_along(self, metric, lines[q * pitch :], count, own, rows.size > _CACHED, block)
        else:
            total = _score_across(
                self, metric, lines[q * pitch :], count, own, lines[len(queries) * pitch :], block
            )
        return q > 0 or (self.proves_finite() and total < np.inf) or is_finite(own)

    def query_scale(self, query: np.ndarray) -> float:
        """What the query is multiplied by."""
        return 1.0

    def query_error(self, moved: float) -> float:
        """What e gains from this total between a query and its float32 form."""
        return moved

    def accumulate(self, metric: Distance, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        """The partial totals, with more columns of the query (`a`) and of the rows (`b`) in them."""
        return metric.add(total, a, b, like(a, 1))

    def accumulate_norms(self, norms: Lanes, b: Lanes) -> Lanes:
        """Partial sums that depend on the rows alone."""
        return norms

    def fold_totals(self, metric: Distance, total: Lanes) -> Lanes:
        return metric.fold(total)

    def to_scores(self, total: Lanes, norms: Lanes) -> Lanes:
        return total

    def proves_finite(self) -> bool:
        """Whether a finite score shows that its row is finite."""
        return False


@methods
class InPlaceManhattan(InPlace):
    def proves_finite(self) -> bool:
        return True


@methods
class InPlaceEuclidean(InPlaceManhattan):
    instructions = 0.65

    def query_error(self, moved: float) -> float:
        return (MOVED + 1) * moved

    def accumulate(self, metric: Distance, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a - b, a - b, total)


@methods
class InPlaceCosine(InPlaceManhattan):
    """All its errors are absolute, so the floor covers them."""

    instructions = 0.65

    @classmethod
    def for_width(cls, width: int) -> Self:
        return super().for_width(width)._replace(floor=(width + 32) * 2.0**-22)

    def query_scale(self, query: np.ndarray) -> float:
        return inverse_length(query)

    def accumulate(self, metric: Distance, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a, b, total)

    def accumulate_norms(self, norms: Lanes, b: Lanes) -> Lanes:
        return fma(b, b, norms)

    def fold_totals(self, metric: Distance, total: Lanes) -> Lanes:
        return fold_sum(total)

    def to_scores(self, total: Lanes, norms: Lanes) -> Lanes:
        inverse = where((norms > 2.0**-80) & (norms < np.inf), 1 / sqrt(norms), np.nan)
        return maximum(0.0, 1 - total * inverse)


@inline
def _padded(count: int) -> int:
    return (count + PANEL - 1) & -PANEL


@inline
def _fetch(rows: np.ndarray, start: int, count: int) -> None:
    for j in range(start, start + count, 64 // rows.itemsize):
        prefetch(rows, j)


@piece
def _score_along(
    filter: InPlace,
    metric: Distance,
    lines: np.ndarray,
    count: int,
    rows: np.ndarray,
    uncached: bool,
    block: Block,
) -> float:
    """Score a few queries, a column to a lane, against GROUP rows at a time. Returns the scores' sum."""
    (size, width), zeros = rows.shape, view(full(0.0, GROUP, GROUP), lines)
    everything = fold_sum(zeros)
    for at in range(0, size, GROUP):
        starts = minimum(ramp(full(0, 1, GROUP)) + at, size - 1) * width
        for q in range(count):
            total, norms = zeros, zeros
            for j in range(0, width, lanes_of(zeros)):
                if uncached and not q:
                    _fetch(rows, (at + 2 * GROUP) * width + j * GROUP, GROUP * lanes_of(zeros))
                b = cast(load_each(rows, starts, j, width - j, zeros), lines)
                total = filter.accumulate(metric, total, load(lines, q * _padded(width) + j, zeros), b)
                norms = filter.accumulate_norms(norms, b)
            scores = filter.to_scores(filter.fold_totals(metric, total), fold_sum(norms))
            store(block.scores, q * block.pitch + at, cast(scores, np.float32))
            everything = everything + scores
    return sum_lanes(everything)


@inline
def _accumulate(
    total: Lanes, t: int, filter: InPlace, metric: Distance, lines: np.ndarray, starts: Lanes, column: Lanes
) -> Lanes:
    return filter.accumulate(metric, total, load(lines, lane(starts, t), 1), column)


@piece
def _score_across(
    filter: InPlace,
    metric: Distance,
    lines: np.ndarray,
    count: int,
    rows: np.ndarray,
    panel: np.ndarray,
    block: Block,
) -> float:
    """Likewise for more queries, TILE at a time, which repay transposing the rows so that each has a lane."""
    (size, width), zeros = rows.shape, view(full(0.0, TILE, _PAIR), lines)
    places, members = cast(ramp(view(full(0.0, 1, GROUP), lines)), np.int64), lanes_of(zeros)
    blank = view(full(0.0, 1, _PAIR), lines)
    everything = cast(blank, np.float32)
    for at in range(0, size, members):
        for half in range(0, members, lanes_of(places)):
            starts = minimum(places + (at + half), size - 1) * width
            for j in range(0, width, lanes_of(places)):
                _fetch(
                    rows,
                    (at + half + members) * width + j * lanes_of(places),
                    lanes_of(places) * lanes_of(places),
                )
                square = cast(load_each(rows, starts, j, width - j, places), lines)
                store_rows(panel, j * members + half, transpose(square), members)
        for q in range(0, count, TILE):
            total, norms, own = zeros, blank, minimum(ramp(full(0, 1, TILE)) + q, count - 1) * _padded(width)
            for j in range(width):
                column = load(panel, j * members, zeros)
                total = map_rows(
                    _accumulate, total, (filter, metric, alias(lines, j, lines.size - j, lines), own, column)
                )
                norms = filter.accumulate_norms(norms, column)
            scores = cast(filter.to_scores(total, norms), np.float32)
            store_rows(block.scores, q * block.pitch + at, scores, block.pitch)
        everything = everything + load(block.scores, at, zeros)
    return sum_lanes(everything)
