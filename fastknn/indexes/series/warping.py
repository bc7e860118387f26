"""The DTW referee: which kernel warps which pairs, and rescaling where squares would fail."""

import math
from collections.abc import Callable

import numpy as np

from ...kernels.distance import SAFE
from ...kernels.elastic import diagonals, referee
from ...kernels.elastic.lanes import Loom
from ...metrics.band import Band
from ...runtime import cpu, threads, work
from ...runtime.buffers import Allocator, aligned
from .collection import Collection

TASK_CELLS = 2**29  # the most cells in one kernel call, which Ctrl-C has to wait for
LONGEST_IN_LANES = 2**17  # beyond this many values, a lane for each pair takes too much memory
FEWEST_IN_LANES = 3
RESCALING = 2.0**600
STEPS = 4  # a thread takes the GIL back between kernels, which costs about as much as waking it this often
_NO_STEPS = np.empty(0, np.uint8)


def fit_lanes(a: Collection, b: Collection, cells: int) -> bool:
    """Whether a group of pairs with this many cells each is quick and small enough for one kernel call."""
    return 2 * cells <= TASK_CELLS and max(a.longest, b.longest) * a.channels <= LONGEST_IN_LANES


def is_unwarped(a: Collection, b: Collection, band: Band) -> bool:
    """Whether the diagonal is every pair's only path."""
    return band.widest(a, b) == 0


def pair_cycles(a: Collection, b: Collection, band: Band) -> float:
    """What one entry of a table costs, if no bound cuts it short."""
    values = max(a.longest, b.longest) * a.channels
    if is_unwarped(a, b, band):
        return (10 + 1.1 * values) / cpu.DOUBLES
    return (150 + 12 * values + 1.3 * band.cells(a, b)) / cpu.DOUBLES


def loom(longest: int, channels: int, dtype: type, allocate: Allocator = aligned) -> Loom:
    width = cpu.FLOATS if dtype is np.float32 else cpu.DOUBLES
    size = (longest + 2 * cpu.FLOATS) * width
    space, b = allocate(((2 * channels + 5) * size,), dtype), (5 + channels) * size
    space[: 2 * size] = 0
    rests, totals, fences = (space[:size], space[size:]), space[2 * size :], space[3 * size :]
    return Loom(space[5 * size : b], space[b:], *rests, totals, fences, np.zeros(1 + 2 * width, np.int64))


class Pair:
    """Two series, each (channels, length), to be warped along their diagonals."""

    def __init__(self, a: np.ndarray, b: np.ndarray, radius: int) -> None:
        (channels, self.n), self.m, self.radius = a.shape, b.shape[1], int(radius)
        self._series = a.astype(np.float64, "C").ravel(), b.astype(np.float64, "C").ravel(), channels
        size, pitch = diagonals.sizes(self.n, self.m, channels, self.radius)
        self._work, strips = np.empty(size), -(-self.n // diagonals.ROWS)
        self.step_bytes = strips * pitch
        self._stages = threads.spans(strips, TASK_CELLS // (4 * pitch * channels))

    @property
    def cells(self) -> int:
        corner = max(min(self.n, self.m) - 1 - self.radius, 0)  # the side of each triangle outside the band
        return self.n * self.m - corner * (corner + 1)

    def distance(self, squared: bool, progress: bool = False, steps: np.ndarray = _NO_STEPS) -> float:
        """Infinity if it is too large for float64. `steps`, of `step_bytes`, receives the path."""
        scale, total = 1.0, self._total(1.0, progress, steps)
        if not SAFE < total < math.inf:
            scale = RESCALING if total <= SAFE else 1 / RESCALING
            total = self._total(scale, progress, steps)
        return total / scale / scale if squared else math.sqrt(total) / scale

    def _total(self, scale: float, progress: bool, steps: np.ndarray) -> float:
        work.add("DTW cells", self.cells)
        with threads.bar(progress, len(self._stages)) as advance:
            for stage in self._stages:
                total = diagonals.sweep(
                    *self._series, self.radius, scale, stage.start, stage.stop, self._work, steps
                )
                advance(1)
        return total


def measure_pairs(
    a: Collection,
    b: Collection,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    bounds: np.ndarray,
    squared: bool = False,
) -> np.ndarray:
    """The referee's distance for each pair. Beyond the pair's bound, it may be infinity instead."""
    distances, longest = np.empty(len(radii)), max(a.longest, b.longest)
    if not len(radii):
        return distances
    work.add("exact distances", len(radii))
    cells = Band(None, radii.item(radii.argmax())).cells(a, b)
    if not fit_lanes(a, b, cells) or (len(radii) < FEWEST_IN_LANES and cells > 10_000):
        return _one_by_one(a, b, a_indices, b_indices, radii, squared)
    space, trusted = loom(longest, a.channels, np.float64), True
    for part in threads.spans(len(radii), TASK_CELLS // (cells + 20 * longest), 1, referee.GROUP):
        pairs = a_indices[part], b_indices[part], radii[part], bounds[part]
        trusted &= referee.measure(a.series, b.series, *pairs, squared, space, distances[part])
    work.add("DTW cells", space.notes[0])
    return distances if trusted else rescued(a, b, a_indices, b_indices, radii, distances, bounds, squared)


def _one_by_one(
    a: Collection,
    b: Collection,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    squared: bool,
) -> np.ndarray:
    pairs = zip(a_indices, b_indices, radii, strict=True)
    return np.array([Pair(a.one(i), b.one(j), radius).distance(squared) for i, j, radius in pairs])


def _doubtful(
    a: Collection, b: Collection, distances: np.ndarray, bounds: np.ndarray, squared: bool
) -> np.ndarray:
    """Where a total may have overflowed, or lost its squares to underflow."""
    doubtful = (distances == np.inf) & (bounds > 2.0**511)
    small = distances <= (SAFE if squared else math.sqrt(SAFE))
    return doubtful | small if small.any() and (a.can_underflow or b.can_underflow) else doubtful


def rescued(
    a: Collection,
    b: Collection,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    distances: np.ndarray,
    bounds: np.ndarray,
    squared: bool,
) -> np.ndarray:
    """Distances that came from unscaled totals, with the doubtful ones warped again."""
    if (again := _doubtful(a, b, distances, bounds, squared)).any():
        distances[again] = _one_by_one(a, b, a_indices[again], b_indices[again], radii[again], squared)
    return distances


def measure_lists(
    queries: Collection,
    rows: Collection,
    band: Band,
    indices: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """distances[q, i] from query q to series indices[q, i], for i < counts[q]."""
    listed = np.arange(indices.shape[1]) < counts[:, None]
    qs, rs, distances = np.arange(len(counts)).repeat(counts), indices[listed], np.empty(indices.shape)
    distances[listed] = measure_pairs(queries, rows, qs, rs, band.between(queries, qs, rows, rs), bounds[qs])
    return distances


def table_by_pairs(
    measure: Callable[..., np.ndarray],
    queries: Collection,
    rows: Collection,
    band: Band,
    indices: np.ndarray,
    bounds: np.ndarray,
    squared: bool,
) -> np.ndarray:
    """`measure_table`, through a function like `measure_pairs`."""
    qs, rs = np.arange(len(queries)).repeat(len(indices)), np.tile(indices, len(queries))
    radii = band.between(queries, qs, rows, rs)
    return measure(queries, rows, qs, rs, radii, bounds[qs], squared).reshape(len(queries), -1)


def measure_table(
    queries: Collection,
    rows: Collection,
    band: Band,
    indices: np.ndarray,
    bounds: np.ndarray,
    squared: bool = False,
) -> np.ndarray:
    """distances[q, i] from query q to series indices[i], as `measure_pairs` gives them."""
    if len(indices) < FEWEST_IN_LANES or not fit_lanes(queries, rows, band.cells(queries, rows)):
        return table_by_pairs(measure_pairs, queries, rows, band, indices, bounds, squared)
    longest, table = max(queries.longest, rows.longest), np.empty((len(queries), len(indices)))
    # Like lengths share lanes.
    order = rows.series.lengths[indices].argsort(kind="stable") if rows.shortest < rows.longest else None
    pairs = (
        queries.series,
        rows.series,
        indices if order is None else indices[order],
    )
    space = loom(longest, rows.channels, np.float64)
    if is_unwarped(queries, rows, band):
        trusted, space.notes[0] = (
            referee.tabulate_unwarped(*pairs, squared, space.b, table),
            table.size * longest,
        )
    else:
        trusted = referee.tabulate(*pairs, band.by_length(longest), bounds.copy(), squared, space, table)
    work.add("exact distances", table.size)
    work.add("DTW cells", space.notes[0])
    if order is not None:
        table[:, order] = table.copy()
    if not trusted:
        qs, places = _doubtful(queries, rows, table, bounds[:, None], squared).nonzero()
        radii = band.between(queries, qs, rows, indices[places])
        table[qs, places] = _one_by_one(queries, rows, qs, indices[places], radii, squared)
    return table
