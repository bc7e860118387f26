"""Series as the DTW cascade reads them: the affine transform, the float32 codes, and their error bounds."""

import math

import numpy as np

from ...kernels.elastic.codes import LANES, LIMIT, SPACE, Codes, encode
from ...kernels.elastic.series import SPARE, Series
from ...kernels.scan.encode import ROUNDING, TINY
from ...kernels.scan.filters import Filter
from ...runtime import threads
from ...runtime.buffers import Allocator, aligned, frozen, temporaries
from ...searching import costs
from .collection import Collection
from .exact import Pairs

PAA_SEGMENTS = 24  # more bound better, and cost more for every pair
_SAMPLE = np.arange(33)
_SCATTER = _SAMPLE * 0.618 % 1


class Encoder:
    """A centre for each channel and one scale, fitted to some series, and a radius for their envelopes."""

    def __init__(self, rows: Collection, radius: int) -> None:
        self.radius, self.fitted_on = radius, len(rows)
        self.segments = min(PAA_SEGMENTS, -(-rows.longest // 4))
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
        return radius <= self.radius <= 1.5 * radius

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
        paa = allocate((groups, 4, self.segments, channels, LANES), np.float32)
        codes = Codes(Series(planes[0], starts, lengths, channels), planes, paa, np.empty(groups * LANES))

        def fill(part: slice) -> None:
            transform = self.centres, self.scale, self.radius, self.span
            with temporaries() as temporary:
                space = temporary((SPACE, (source.longest + LANES) * LANES), np.float32)
                encode(source.series, span.start, part.start, part.stop, *transform, codes, space)

        count = threads.count(n_jobs, costs.SERIES_ENCODING_VALUE * size)
        threads.each(fill, threads.spans(len(lengths), len(lengths), count, LANES), count)
        return codes


def block_of(codes: Codes, start: int, count: int) -> Codes:
    """The codes of a run of series, which starts a group."""
    (values, starts, lengths, channels), stop = codes.series, start + count
    if count == len(lengths):
        return codes
    groups = slice(start // LANES, -(-stop // LANES))
    own = Series(values, starts[start:stop], lengths[start:stop], channels)
    return Codes(own, codes.planes, codes.paa[groups], codes.peaks[start : groups.stop * LANES])


class ErrorBounds:
    """The error bounds and factors of `kernels.elastic.bounds`, for some pairs."""

    def __init__(self, encoder: Encoder, pairs: Pairs) -> None:
        terms, self._scale = (pairs.queries.longest + pairs.rows.longest) * pairs.rows.channels, encoder.scale
        margin = 1 + (terms + 64) * 2.0**-23
        self.filter, self._factor = Filter(margin, margin**2), margin * math.sqrt(terms)
        # The exact distance's own underflow. Only DTW is measured again after rescaling.
        floor = TINY + (2.0**-1070 if pairs.metric.is_dtw else 2.0**-530) * self._scale
        self._floor = self._factor * floor if floor < LIMIT else math.inf

    def errors(self, peaks: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        errors = (self._factor * ROUNDING * peaks + self._floor).astype(np.float32)
        if allowed is not None:
            errors[: len(allowed)][~allowed] = np.nan
        return errors

    def thresholds(self, distances: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The filter's thresholds for queries that want nothing beyond these exact distances."""
        with np.errstate(over="ignore"):
            return (distances * self._scale * self.filter.margin + errors[: len(distances)]).astype(
                np.float32
            )

    def distances(self, thresholds: np.ndarray) -> np.ndarray:
        """Exact distances beyond which no series is within these thresholds."""
        with np.errstate(over="ignore"):
            return thresholds.astype(np.float64) / self._scale
