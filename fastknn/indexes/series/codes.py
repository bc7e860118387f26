"""Series as the DTW cascade reads them: the frame, the float32 codes, and their slacks."""

import math

import numpy as np

from ...kernels.elastic.codes import LANES, SPACE, Codes, encode
from ...kernels.elastic.series import SPARE, Series
from ...kernels.scan.encode import ROUNDING, TINY
from ...kernels.scan.filters import Filter
from ...runtime import threads
from ...runtime.buffers import Allocator, aligned, frozen, temporaries
from .collection import Collection

SKETCH = 24  # segments in a sketch: more bound better, and cost more for every pair
_SAMPLE = np.arange(33)
_SCATTER = _SAMPLE * 0.618 % 1


class SeriesFrame:
    """A centre for each channel and one scale, fitted to some series, and a radius for their envelopes."""

    def __init__(self, rows: Collection, radius: int) -> None:
        self.radius, self.fitted_on = radius, len(rows)
        self.segments = min(SKETCH, -(-rows.longest // 4))
        self.span = rows.longest // self.segments
        values, starts, lengths, channels = rows.series
        # The median and upper quartile of 33 scattered samples, which a few outliers cannot move.
        picks = _SAMPLE * (len(rows) - 1) // 32
        times = (_SCATTER * lengths[picks]).astype(np.int64)
        places = (starts[picks] + times)[:, None] + lengths[picks, None] * np.arange(channels)
        sample = values[places].astype(np.float64)
        self.centres = np.sort(sample, axis=0)[16]
        with np.errstate(over="ignore"):
            spreads = np.sort(np.abs(sample - self.centres).max(axis=1))
        self.scale = 1 / min(max(float(spreads[24] or spreads[-1] or 1), 1e-300), 1e300)

    def suits(self, radius: int) -> bool:
        """Envelopes must be as wide as the band, and are no use if much wider."""
        return radius <= self.radius <= 2 * radius

    def encode(
        self,
        source: Collection,
        span: slice,
        query: bool,
        n_jobs: int | None = 1,
        allocate: Allocator = aligned,
    ) -> Codes:
        _, starts, lengths, channels = source.series
        starts, lengths = frozen(starts[span] - starts[span.start]), lengths[span]
        size, groups = int(starts[-1] + lengths[-1] * channels) + SPARE, -(-len(lengths) // LANES)
        planes = allocate((5 if query else 3, size + -size % LANES), np.float32)
        sketches = allocate((groups, 4, self.segments, channels, LANES), np.float32)
        codes = Codes(
            Series(planes[0], starts, lengths, channels), planes, sketches, np.empty(groups * LANES)
        )

        def fill(part: slice) -> None:
            placing = self.centres, self.scale, self.radius, self.span
            with temporaries() as temporary:
                space = temporary((SPACE, (source.longest + LANES) * LANES), np.float32)
                encode(source.series, span.start, part.start, part.stop, *placing, codes, space)

        team = threads.count(n_jobs, 2 * size)
        threads.each(fill, threads.spans(len(lengths), len(lengths), team, LANES), team)
        return codes


def block_of(codes: Codes, start: int, stop: int) -> Codes:
    """The codes of a run of series, which starts a group."""
    values, starts, lengths, channels = codes.series
    if stop - start == len(lengths):
        return codes
    groups = slice(start // LANES, -(-stop // LANES))
    own = Series(values, starts[start:stop], lengths[start:stop], channels)
    return Codes(own, codes.planes, codes.sketches[groups], codes.peaks[start : groups.stop * LANES])


class Margins:
    """The slacks and factors of `kernels.dtw.bounds`, for pairs from two collections."""

    def __init__(self, frame: SeriesFrame, a: Collection, b: Collection) -> None:
        terms, self._scale = (a.longest + b.longest) * a.channels, frame.scale
        self._margin, self._spread = 1 + (terms + 64) * 2.0**-23, math.sqrt(terms)
        self.screen = Filter(self._margin, self._margin**2)

    def slacks(self, peaks: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        floor = TINY + 2.0**-1070 * self._scale  # the referee's own underflow
        factor = self._margin * self._spread
        slacks = (factor * ROUNDING * peaks + factor * floor).astype(np.float32)
        if allowed is not None:
            slacks[: len(allowed)][~allowed] = np.nan
        return slacks

    def reaches(self, bounds: np.ndarray, slacks: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (bounds * self._scale * self._margin + slacks[: len(bounds)]).astype(np.float32)

    def bounds(self, reaches: np.ndarray) -> np.ndarray:
        """Distances beyond which no series is in reach."""
        with np.errstate(over="ignore"):
            return reaches.astype(np.float64) / self._scale
