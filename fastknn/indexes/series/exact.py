"""Exact distances between series: which kernel warps which pairs, and rescaling where squares would fail."""

import copy
from math import inf, isnan, sqrt
from typing import Self

import numpy as np

from ...kernels.distance import SAFE
from ...kernels.elastic import diagonals, exact
from ...kernels.elastic.lanes import Workspace
from ...metrics.elastic import ElasticMetric
from ...runtime import capacity, cpu, threads, work
from ...runtime.buffers import Allocator, aligned
from .collection import Collection

TASK_CELLS = 2**29  # the most cells in one kernel call, which Ctrl-C has to wait for
LONGEST_IN_LANES = 2**17  # beyond this many values, a lane for each pair takes too much memory
FEWEST_IN_LANES = 3
RESCALING = 2.0**600
NO_SPACE, NO_PATH = np.empty(0), np.empty((2, 0), np.int64)


def workspace(longest: int, channels: int, dtype: type, allocate: Allocator = aligned) -> Workspace:
    width = cpu.FLOATS if dtype is np.float32 else cpu.DOUBLES
    size = (longest + 2 * cpu.FLOATS) * width
    space, b = allocate(((2 * channels + 5) * size,), dtype), (5 + channels) * size
    space[: 2 * size] = 0
    rests, totals, masks = (space[:size], space[size:]), space[2 * size :], space[3 * size :]
    return Workspace(space[5 * size : b], space[b:], *rests, totals, masks, np.zeros(1 + 2 * width, np.int64))


def align(
    metric: ElasticMetric,
    a: np.ndarray,
    b: np.ndarray,
    channels: int,
    radius: int,
    path: np.ndarray = NO_PATH,
    progress: bool = False,
    scale: float = 1.0,
) -> float:
    """One pair's distance, or infinity if it is too large. The arguments are those of `diagonals.align`."""
    given = metric.compiled, a, b, channels, radius, scale
    if isnan(total := diagonals.align(*given, 0, 0, NO_SPACE, path)):
        return total
    if total < 0 or progress or work.tallies:
        n, m, size = len(a) // channels, len(b) // channels, int(max(-total, 0))
        corner = max(min(n, m) - 1 - radius, 0)  # the side of each triangle outside the band
        cells, strips = n * m - corner * (corner + 1), -(-n // diagonals.ROWS)
        work.add("DTW cells", cells)
        advice = "narrow the band, or use dtw() for the distance"
        capacity.require(8.0 * size * bool(path.size), f"the path through {cells:,} cells", advice)
        stages = threads.spans(strips, TASK_CELLS // ((cells // strips + diagonals.ROWS**2) * channels))
        space = np.empty(size)
        with threads.bar(progress, len(stages)) as advance:
            for stage in stages if size else ():
                total = diagonals.align(*given, stage.start, stage.stop, space, path)
                advance(1)
    if SAFE < total < inf or scale != 1 or not metric.is_dtw:
        return sqrt(total) / scale if metric.rooted else total / scale / scale
    scale = RESCALING if total <= SAFE else 1 / RESCALING
    return align(metric, a, b, channels, radius, path, progress, scale)


class Pairs:
    """Queries, each paired with every stored series. Beyond its threshold, a pair may measure infinity."""

    def __init__(self, metric: ElasticMetric, queries: Collection, rows: Collection) -> None:
        self.metric, self.queries, self.rows = metric, queries, rows
        longest = self.longest = max(queries.longest, rows.longest)
        radius = metric.sakoe_chiba.radius_for(longest)
        # The farthest that any pair's band is from the diagonal, and the most cells, times channels, in it.
        self.widest = min(longest, radius + longest - min(queries.shortest, rows.shortest))
        # How far that is from the line through both series' middles.
        apart = max(queries.longest - rows.shortest, rows.longest - queries.shortest)
        self.envelope = min(longest, radius + (apart + 1) // 2)
        self.cells = min(queries.longest * rows.longest, longest * (radius + self.widest + 1)) * rows.channels
        self.values, self.warped = longest * rows.channels, self.widest > 0 or not metric.is_dtw
        self.in_lanes = 2 * self.cells <= TASK_CELLS and self.values <= LONGEST_IN_LANES

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, chunk: slice) -> Self:
        if (queries := self.queries[chunk]) is self.queries:
            return self
        part = copy.copy(self)  # with whatever a subclass holds
        Pairs.__init__(part, self.metric, queries, self.rows)
        return part

    def radii(self, qs: np.ndarray, rs: np.ndarray) -> np.ndarray:
        longer = np.maximum(self.queries.series.lengths[qs], self.rows.series.lengths[rs])
        return self.metric.sakoe_chiba.radii(longer)

    def measure(
        self, qs: np.ndarray, rs: np.ndarray, radii: np.ndarray, thresholds: np.ndarray
    ) -> np.ndarray:
        """The distance from query qs[i] to series rs[i], for each i."""
        work.add("exact distances", len(qs))
        if not self.in_lanes or (len(qs) < FEWEST_IN_LANES and self.cells > 10_000):
            return self._one_by_one(qs, rs, radii)
        space, trusted = workspace(self.longest, self.rows.channels, np.float64), True
        given = self.metric.compiled, self.queries.in_float64, self.rows.series
        distances = np.empty(len(qs))
        for part in threads.spans(len(qs), TASK_CELLS // (self.cells + 20 * self.longest), 1, exact.GROUP):
            listed = qs[part], rs[part], radii[part], thresholds[part]
            trusted &= exact.measure(*given, *listed, space, distances[part])
        work.add("DTW cells", space.state[0])
        return distances if trusted else self._rescaled(distances, qs, rs, radii, thresholds)

    def _one_by_one(self, qs: np.ndarray, rs: np.ndarray, radii: np.ndarray) -> np.ndarray:
        distances = np.empty(len(qs))
        for i, radius in enumerate(radii.tolist()):
            a, b = self.queries.flat(qs[i]), self.rows.flat(rs[i])
            distances[i] = align(self.metric, a, b, self.rows.channels, radius)
        return distances

    def _doubtful(self, distances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Where a total may have overflowed, or lost its squares to underflow."""
        doubtful = (distances == inf) & (thresholds > 2.0**511)
        small = distances <= (sqrt(SAFE) if self.metric.rooted else SAFE)
        underflow = small.any() and (self.queries.can_underflow or self.rows.can_underflow)
        return doubtful | small if underflow else doubtful

    def _rescaled(
        self, distances: np.ndarray, qs: np.ndarray, rs: np.ndarray, radii: np.ndarray, thresholds: np.ndarray
    ) -> np.ndarray:
        """Distances that came from unscaled totals, with the doubtful ones warped again."""
        again = self._doubtful(distances, thresholds)
        distances[again] = self._one_by_one(qs[again], rs[again], radii[again])
        return distances

    def measure_lists(self, indices: np.ndarray, counts: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """distances[q, i] from query q to series indices[q, i], for i < counts[q]."""
        listed = np.arange(indices.shape[1]) < counts[:, None]
        qs, rs, distances = np.arange(len(counts)).repeat(counts), indices[listed], np.empty(indices.shape)
        distances[listed] = self.measure(qs, rs, self.radii(qs, rs), thresholds[qs])
        return distances

    def table_by_pairs(self, indices: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        qs, rs = np.arange(len(self)).repeat(len(indices)), np.tile(indices, len(self))
        return self.measure(qs, rs, self.radii(qs, rs), thresholds[qs]).reshape(len(self), -1)

    def table(self, indices: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """distances[q, i] from query q to series indices[i]."""
        if len(indices) < FEWEST_IN_LANES or not self.in_lanes:
            return self.table_by_pairs(indices, thresholds)
        metric, rows, table = self.metric, self.rows, np.empty((len(self), len(indices)))
        # Like lengths share lanes.
        order = rows.series.lengths[indices].argsort(kind="stable") if rows.shortest < rows.longest else None
        ordered = indices if order is None else indices[order]
        given = metric.compiled, self.queries.in_float64, rows.series, ordered
        space = workspace(self.longest, rows.channels, np.float64)
        if self.warped:
            radii = metric.sakoe_chiba.by_length(self.longest)
            trusted = exact.tabulate(*given, radii, thresholds.copy(), space, table)
        else:
            trusted = exact.tabulate_unwarped(*given, space.b, table)
        work.add("exact distances", table.size)
        work.add("DTW cells", space.state[0] if self.warped else table.size * self.longest)
        if order is not None:
            table[:, order] = table.copy()
        if not trusted:
            qs, places = self._doubtful(table, thresholds[:, None]).nonzero()
            table[qs, places] = self._one_by_one(qs, indices[places], self.radii(qs, indices[places]))
        return table
