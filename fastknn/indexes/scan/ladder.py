"""Which screens suit a metric on this CPU, from the cheapest to the sharpest, and how each sees the data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.powers import ROUGH_FACTOR
from ...kernels.scan import filters
from ...kernels.scan.encode import SIDE, Frame, encode
from ...kernels.scan.screened import BLOCK, BLOCK_BYTES, WORD
from ...runtime import cpu
from ...runtime.buffers import aligned
from ..embedding import on_sphere
from ..metric import Metric

SEGMENT_BYTES = 2**23  # codes are made, kept and scanned in pieces of this size
MOST_COLUMNS = 2**17  # beyond this, 8-bit products could overflow int32
_LARGEST_ROUGH_P = 12  # float32 has too little range for higher powers

Fitted = tuple[filters.Screen, Frame, Callable[[Any], Any]]  # the last is `bound_in_frame`

# For each screen: the type of a word, the columns in it, and the cycles that a register of words takes.
_LAYOUTS: dict[type, tuple[type, int, float]] = {
    filters.Products: (np.int32, 4, 0.5 if cpu.DOT != "pmaddubsw" else 1),
    filters.GridGaps: (np.int64, 8, 0.6),
    filters.GridPeaks: (np.int32, 4, 1),
    filters.Squares: (np.float32, 1, 0.6),
    filters.Gaps: (np.float32, 1, 1),
    filters.Peaks: (np.float32, 1, 1),
    filters.Mismatches: (np.float32, 1, 1),
    filters.Powers: (np.float32, 1, 6),
}


def ladder(metric: Metric, rows: np.ndarray, cuda: bool = False) -> list["Rung"]:
    """A device never sees the referee's distances, so it takes only screens with tight upper bounds."""
    width, p = rows.shape[1], metric.p
    wide = width >= 8  # narrow rows lie too close together for bytes, which would save little anyway
    kinds: list[tuple[type, bool]]
    if not metric.bounded:
        kinds = []
    elif metric.name == "hamming":
        kinds = [(filters.Mismatches, not cuda)]
    elif metric.name == "haversine":
        kinds = [(filters.Squares, not cuda)]
    elif p == 2:
        kinds = [(filters.Products, wide and (cuda or cpu.DOT is not None)), (filters.Squares, True)]
    elif p == 1:
        kinds = [(filters.GridGaps, wide and cpu.HAS_BYTE_GAPS and not cuda), (filters.Gaps, True)]
    elif p > _LARGEST_ROUGH_P:
        kinds = [
            (filters.GridPeaks, wide and p == math.inf and not cuda),
            (filters.Peaks, p == math.inf or not cuda),
        ]
    else:
        kinds = [(filters.Powers, p >= 0.4)]  # below that, a weight's root could leave float64
    return [Rung(kind, metric, rows) for kind, suits in kinds if suits and width <= MOST_COLUMNS]


def _sample(rows: np.ndarray, size: int, unit: bool) -> np.ndarray:
    sample = rows[:: -(-len(rows) // size) | 1].astype(np.float64)
    return (
        np.nan_to_num(sample / np.linalg.norm(sample, axis=1, keepdims=True), posinf=0, neginf=0)
        if unit
        else sample
    )


def _middle(values: np.ndarray) -> Any:
    return np.sort(values, axis=0)[len(values) // 2]


def _typical(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre among the rows, and a typical row's peak about it, whatever the outliers."""
    centre = _middle(sample)
    peaks = (np.abs(sample - centre) * factors).max(axis=1)
    return centre, _middle(peaks) or peaks.max() or 1.0


def _fit_floats(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and scale that make a typical row's peak 1."""
    centre, typical = _typical(sample, factors)
    return centre, 1 / typical


def _fit_grid(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and scale that spread all rows but the outliers over the range of a byte."""
    centre, typical = _typical(sample[:: len(sample) // 32 + 1], factors)
    usual = sample[~((np.abs(sample - centre) * factors).max(axis=1) > 6 * typical)]
    low, high = usual.min(axis=0), usual.max(axis=0)
    extent = ((high - low) * factors).max() or 1.0
    if extent < 256 and (factors == 1).all() and (usual == np.rint(usual)).all():
        return np.full_like(low, 128) if 0 <= low.min() <= high.max() < 256 else np.ceil(
            (low + high) / 2
        ), 1.0
    return (low + high) / 2, 255 / extent


def bound_in_frame(metric: Metric, width: int, scale: float) -> Callable[[Any], Any]:
    """The function from a distance that the referee returns to D, the screens' distance in the frame.

    Each is concave, so it also turns the referee's absolute error into a slack.
    """
    if metric.name == "hamming":
        return lambda distance: distance * width
    if metric.name == "haversine":
        return lambda distance: 2 * np.sin(np.minimum(distance, np.pi) / 2) * scale
    if metric.name in ("cosine", "sqeuclidean"):
        return lambda distance: np.sqrt(distance * (2 if metric.name == "cosine" else 1)) * scale
    return (
        (lambda distance: distance**metric.p * scale**metric.p)
        if metric.p < 1
        else lambda distance: distance * scale
    )


def absolute_error(metric: Metric, width: int, scale: float) -> float:
    """The part of the referee's error that does not shrink with the distance, in the frame.

    Angles err by a few ulp of 1 at any distance. Other distances do only where they underflow.
    """
    error = (width + 32) * 2.0**-50 if metric.name in ("cosine", "haversine") else width * 2.0**-1070
    return bound_in_frame(metric, width, scale)(error)


def pair_cost(kind: type, width: int) -> float:
    """The cycles that a screen takes for a pair."""
    word, columns, cycles = _LAYOUTS[kind]
    return (5 + -(-width // columns) * cycles) * np.dtype(word).itemsize / cpu.REGISTER_BYTES


class Rung:
    """A screen, fitted to some rows when it is first used."""

    def __init__(self, kind: type, metric: Metric, rows: np.ndarray, width: int | None = None) -> None:
        """`width` is that of the vectors which are encoded, if they are not the rows as they stand."""
        self.kind, self.metric, self.rows = kind, metric, rows
        self.word, columns, _ = _LAYOUTS[kind]
        size = np.dtype(self.word).itemsize
        self.width = width or (3 if metric.name == "haversine" else rows.shape[1])
        self.depth, self.members = -(-self.width // columns), cpu.PANEL * 4 // size
        self.row_bytes = self.depth * size + 16
        self.block = min(BLOCK, (BLOCK_BYTES // (self.row_bytes * WORD) + 1) * WORD)
        self.segment = (SEGMENT_BYTES // (self.row_bytes * self.block) + 1) * self.block
        self.cost = pair_cost(kind, self.width)
        self.encoding_cost = 50 + self.width * (1.2 if columns > 1 else 1.8)  # cycles for a vector
        self._fitted: Fitted | None = None

    @property
    def fitted(self) -> Fitted:
        """Threads that race fit alike. `cached_property` would take a lock, which a fork can inherit held."""
        if self._fitted is None:
            with np.errstate(all="ignore"):
                self._fitted = self._fit()
        return self._fitted

    @property
    def bounds_above(self) -> bool:
        """Whether scores bound distances from above too, and so can shorten a reach by themselves."""
        return self.fitted[0].stretch < math.inf

    def _fit(self) -> Fitted:
        metric, width, p = self.metric, self.width, self.metric.p
        unit, padding = metric.name == "cosine", np.zeros(-width % filters.LANES)
        factors = (
            np.ones(width)
            if metric.weights is None
            else np.where(metric.weights > 0, metric.weights ** (1 / p), 0)
        )
        centre, scale = np.zeros(width), 1.0
        if self.kind in (filters.GridGaps, filters.GridPeaks):
            centre, scale = _fit_grid(_sample(self.rows, min(512, 2**18 // width), unit), factors)
        elif metric.name not in ("hamming", "haversine"):
            centre, scale = _fit_floats(_sample(self.rows, 32, unit), factors)
        # Whatever the sample, no factor overflows or underflows.
        room = 1e300 / max(factors.max(), 1 / factors[factors > 0].min(initial=1), 1)
        scale = float(np.clip(scale, 1 / room, room)) if scale == scale else 1.0
        in_frame = bound_in_frame(metric, width, scale)

        # s: float32 rounds a few times for each column, and the referee far less.
        margin = 1 + (width + 32) * 2.0**-23
        floor = absolute_error(metric, width, scale)
        limit, looseness, spread = 2.0**40, 1.0, width ** (1 / max(p, 1))
        if self.kind is filters.Powers:
            margin, limit = margin * ROUGH_FACTOR, min(limit, 2 ** (100 / p - 1))
            floor += (width * 2.0**-125) ** (1 / max(p, 1))
        elif p > _LARGEST_ROUGH_P:
            looseness, spread = spread, 1.0
        elif metric.name == "hamming":
            looseness = math.inf
        screen = self.kind(margin * margin * looseness, p, float(spread))
        frame = Frame(
            np.append(centre, padding), np.append(factors * scale, padding), unit, limit, float(floor), margin
        )
        return screen, frame, in_frame

    def reaches(self, bounds: np.ndarray, slacks: np.ndarray) -> np.ndarray:
        """The reach of each query, where no row beyond its bound is wanted."""
        _, frame, in_frame = self.fitted
        with np.errstate(over="ignore", under="ignore"):
            return (frame.margin * in_frame(bounds) + slacks[: len(bounds)]).astype(np.float32)

    def blank(self, count: int, query: bool = False) -> filters.Codes:
        """Room for the codes of `count` vectors, and for their padding."""
        members, unit = (cpu.TILE, cpu.TILE) if query else (self.members, WORD)
        places = -(-count // unit) * unit
        numbers = aligned((4, places), np.float32)
        words = aligned((places // members, self.depth, members), self.word)
        return filters.Codes(words, numbers[0], numbers[1], numbers[2], numbers[3].view(np.int32))

    def fill(self, codes: filters.Codes, vectors: np.ndarray, places: slice, query: bool = False) -> None:
        own = on_sphere(vectors[places]) if self.metric.name == "haversine" else vectors[places]
        self._write(codes, own, places, query)

    def _write(self, codes: filters.Codes, vectors: np.ndarray, places: slice, query: bool) -> None:
        screen, frame, _ = self.fitted
        placed, lines = (aligned((SIDE, frame.centre.size), dtype) for dtype in (np.float32, self.word))
        encode(screen, frame, vectors, query, codes, places.start, places.stop, placed, lines)

    def encode(self, vectors: np.ndarray, query: bool = False) -> filters.Codes:
        codes = self.blank(len(vectors), query)
        self.fill(codes, vectors, slice(0, codes.slacks.size), query)
        return codes
