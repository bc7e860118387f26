"""The band, and the DTW referee: which kernel warps which pairs, and rescaling where squares would fail."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np

from ...kernels.dtw import diagonals, lanes
from ...kernels.metrics import SAFE
from ...runtime import cpu, threads
from ...runtime.memory import aligned
from .. import checks, work
from .series import Collection

TASK_CELLS = 2**29  # the most cells in one kernel call, which Ctrl-C has to wait for
LONGEST_IN_LANES = 2**17  # beyond this many values, a lane for each pair takes too much memory
RESCALING = 2.0**600
STEPS = 4  # a thread takes the GIL back between kernels, which costs about as much as waking it this often


@dataclasses.dataclass(frozen=True)
class Band:
    """A Sakoe-Chiba band: a `radius` in samples, or else a fraction of the pair's longer series."""

    window: Any  # a float, or an array with one for each pair
    radius: int | None

    def radii(self, lengths: Any) -> Any:
        """The radius for pairs whose longer series have these lengths."""
        if self.radius is not None:
            return np.minimum(min(self.radius, 2**62), lengths)
        return lengths if self.window is None else np.ceil(self.window * lengths - 1e-9).astype(np.int64)

    def radius_for(self, length: int) -> int:
        """`radii` for one length, without NumPy's overhead."""
        if self.radius is not None:
            return min(self.radius, length)
        return length if self.window is None else math.ceil(self.window * length - 1e-9)

    def cells(self, a: Collection, b: Collection) -> int:
        """The most cells, times channels, that a pair from these collections has."""
        longest = max(a.longest, b.longest)
        across = 2 * self.radius_for(longest) + 1 + longest - min(a.shortest, b.shortest)
        return min(a.longest * b.longest, longest * across) * a.channels


def band_of(window: Any, band: Any) -> Band:
    if window is None:
        return Band(None, None if band is None else checks.whole_number(band, "band", 0))
    if band is not None:
        raise ValueError("pass window, a fraction of the length, or band, a number of samples, but not both")
    if isinstance(window, bool) or not isinstance(window, float | numbers.Real):
        raise TypeError(f"window must be a fraction from 0.0 to 1.0, not {window!r}")
    if not 0 <= float(window) <= 1 or (window == 1 and isinstance(window, numbers.Integral)):
        raise ValueError(
            f"window is a fraction of the length, from 0.0 to 1.0, not {window}; "
            "for a radius in samples use band"
        )
    # A float32 0.1 is a little above a tenth, and would round up to one more sample.
    return Band(float(str(window)) if isinstance(window, np.floating) else float(window), None)


def fit_lanes(a: Collection, b: Collection, cells: int) -> bool:
    """Whether a group of pairs with this many cells each is quick and small enough for one kernel call."""
    return 2 * cells <= TASK_CELLS and max(a.longest, b.longest) * a.channels <= LONGEST_IN_LANES


def loom(longest: int, channels: int, dtype: Any) -> lanes.Loom:
    width = cpu.REGISTER_BYTES // np.dtype(dtype).itemsize
    size = (longest + 2 * cpu.FLOATS) * width
    space = aligned((2 * channels + 6, size), dtype)
    space[:2] = 0
    a_rest, b_rest, totals, results = space[0], space[1], space[2], space[3, :width]
    fences, both = space[4:6].ravel(), space[6:].reshape(2, -1)
    band, cells = np.ones(2 * width, np.int64), np.zeros(1, np.int64)
    return lanes.Loom(both[0], both[1], a_rest, b_rest, totals, fences, results, band, cells)


class Pair:
    """Two series, each (channels, length), laid out to be warped along their diagonals."""

    def __init__(self, a: np.ndarray, b: np.ndarray, radius: int) -> None:
        (channels, n), m = a.shape, b.shape[1]
        self.work = np.empty(diagonals.work_size(n, m, channels))
        self.work[: a.size], self.work[a.size : a.size + b.size] = a.ravel(), b.ravel()
        self.shape = n, m, channels, int(radius)
        self.across = min(n, m, int(radius) + abs(n - m) // 2 + 2)  # the most cells on a diagonal
        self.stages = threads.spans(n + m - 1, TASK_CELLS // ((self.across + 32) * channels))

    def distance(self, squared: bool, progress: bool = False, steps: np.ndarray | None = None) -> float:
        """Infinity if it is too large for float64. `steps` receives the `recorded` bytes of the path."""
        scale, total = 1.0, self._total(1.0, progress, steps)
        if not SAFE < total < math.inf:
            scale = RESCALING if total <= SAFE else 1 / RESCALING
            total = self._total(scale, progress, steps)
        return total / scale / scale if squared else math.sqrt(total) / scale

    def _total(self, scale: float, progress: bool, steps: np.ndarray | None) -> float:
        self.recorded, (n, m, _, radius) = 0, self.shape
        corner = max(min(n, m) - 1 - radius, 0)  # the side of each triangle outside the band
        work.add("DTW cells", n * m - corner * (corner + 1))
        with threads.bar(progress, len(self.stages)) as advance:
            for stage in self.stages:
                task = self.work, *self.shape, scale, stage.start, stage.stop
                if steps is None:
                    total = diagonals.sweep(*task)
                else:
                    total, self.recorded = diagonals.sweep_recording(*task, steps, self.recorded)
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
    totals, longest = np.empty(len(radii)), max(a.longest, b.longest)
    if not len(radii):
        return totals
    work.add("referee calls", len(radii))
    cells = Band(None, int(radii.max())).cells(a, b)
    if len(radii) < 3 or not fit_lanes(a, b, cells):
        return _one_by_one(a, b, a_indices, b_indices, radii, squared)
    with np.errstate(over="ignore"):
        limits = np.maximum(bounds * bounds * (1 + 2.0**-50), SAFE)  # two squares can share a root
    space = loom(longest, a.channels, np.float64)
    for part in threads.spans(len(radii), TASK_CELLS // (cells + 20 * longest), 1, lanes.GROUP):
        pairs = a_indices[part], b_indices[part], radii[part], limits[part]
        lanes.measure(a.series, b.series, *pairs, space, totals[part])
    work.add("DTW cells", space.cells)
    return refereed(a, b, a_indices, b_indices, radii, totals, limits, squared)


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


def refereed(
    a: Collection,
    b: Collection,
    a_indices: np.ndarray,
    b_indices: np.ndarray,
    radii: np.ndarray,
    totals: np.ndarray,
    limits: np.ndarray,
    squared: bool,
) -> np.ndarray:
    """Distances from unscaled totals. A pair whose total overflowed or underflowed is warped again."""
    unsafe = (totals == np.inf) & (limits == np.inf)
    if totals.min(initial=1) <= SAFE and (a.can_underflow or b.can_underflow):
        unsafe |= totals <= SAFE
    distances = totals if squared else np.sqrt(totals)
    if unsafe.any():
        distances[unsafe] = _one_by_one(a, b, a_indices[unsafe], b_indices[unsafe], radii[unsafe], squared)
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
    qs, rs, distances = np.repeat(np.arange(len(counts)), counts), indices[listed], np.empty(indices.shape)
    radii = band.radii(np.maximum(queries.series.lengths[qs], rows.series.lengths[rs]))
    distances[listed] = measure_pairs(queries, rows, qs, rs, radii, bounds[qs])
    return distances
