"""Fitting a quantised filter to some rows, and encoding them for it."""

import numpy as np

from ...kernels.scan.encode import Affine, Codes, encode_rows, scratch_bytes
from ...kernels.scan.filters import LANES, WORD
from ...kernels.scan.quantised import Quantised
from ...metrics.vector import VectorMetric
from ...runtime import cpu, threads
from ...runtime.buffers import aligned, frozen

NO_ERRORS, _NO_STARTS = np.empty(0, np.float32), np.empty(0, np.int32)


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[len(values) // 2]


def _typical(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre among the rows, and a typical row's largest value about it, whatever the outliers."""
    centre = _median(sample)
    peaks = (np.abs(sample - centre) * factors).max(axis=1)
    return centre, float(_median(peaks) or peaks.max() or 1.0)


def _fit_floats(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and scale that make a typical row's largest value 1."""
    centre, typical = _typical(sample, factors)
    return centre, 1 / np.float64(typical)


def _fit_grid(sample: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre and scale that spread all rows but the outliers over the range of a byte."""
    centre, typical = _typical(sample[:: len(sample) // 32 + 1], factors)
    usual = sample[~((np.abs(sample - centre) * factors).max(axis=1) > 6 * typical)]
    low, high = usual.min(axis=0), usual.max(axis=0)
    extent = ((high - low) * factors).max() or 1.0
    if extent < 256 and (factors == 1).all() and (usual == np.rint(usual)).all():
        already_bytes = 0 <= low.min() <= high.max() < 256
        return np.full_like(low, 128) if already_bytes else np.ceil((low + high) / 2), 1.0
    return (low + high) / 2, 255 / extent


class Quantiser:
    """A quantised filter, and the affine transform that takes vectors of `width` to its codes."""

    def __init__(self, metric: VectorMetric, filter: Quantised, affine: Affine, width: int) -> None:
        self.metric, self.filter, self.affine, self.width = metric, filter, affine, width

    @classmethod
    def fit(cls, kind: type[Quantised], metric: VectorMetric, rows: np.ndarray) -> "Quantiser":
        size = min(512, 2**18 // metric.width) if kind.on_grid else 32
        with np.errstate(all="ignore"):
            sample = metric.transform(rows[:: -(-len(rows) // size) | 1], True).astype(np.float64)
            sample = sample[:, : metric.width] if metric.normalises else sample
            width = sample.shape[1]
            factors, padding = metric.column_scales[:width], np.zeros(-width % LANES)
            centre, scale = (_fit_grid if kind.on_grid else _fit_floats)(sample, factors)
            # Whatever the sample, no factor overflows or underflows.
            largest = 1e300 / max(factors.max(), 1 / factors[factors > 0].min(initial=1), 1)
            scale = float(np.clip(scale, 1 / largest, largest)) if scale == scale else 1.0
            error = float(metric.proper_distance(metric.absolute_error))
            arrays = np.append(centre, padding), np.append(factors * scale, padding)
        affine = Affine(*arrays, metric.normalises, kind.largest_value(metric.p))
        return cls(metric, kind.bounding(metric.p, width, scale, error), affine, width)

    def points(self, vectors: np.ndarray, query: bool) -> tuple[np.ndarray, np.ndarray]:
        """The vectors as the affine transform takes them, and how far that has moved each, if at all."""
        with np.errstate(under="ignore"):
            return vectors if self.metric.normalises else self.metric.transform(vectors, query), NO_ERRORS

    def blank(self, count: int) -> Codes:
        """Space for the codes of `count` rows, and for their padding."""
        filter, places = self.filter, -(-count // WORD) * WORD
        depth = -(-self.width // filter.columns)
        errors, steps, norms = aligned((3, places), np.float32)
        words, members = aligned((places * depth,), filter.word), cpu.PANEL * 4 // filter.word_bytes
        return Codes(words, errors, steps, norms, _NO_STARTS, depth, members)

    def fill(self, codes: Codes, rows: np.ndarray, places: slice) -> None:
        points, errors = self.points(rows[places], False)
        scratch = aligned((scratch_bytes(self.affine.centre.size),), np.uint8)
        encode_rows(self.filter, self.affine, frozen(points), codes, places.start, places.stop, scratch)
        codes.errors[places.start : places.start + len(errors)] += self.filter.margin * errors

    def encode(self, segments: list[np.ndarray], cost: float, n_jobs: int | None) -> list[Codes]:
        """The codes of each segment of rows. A row takes `cost` cycles."""
        codes = [self.blank(len(rows)) for rows in segments]
        count = threads.count(n_jobs, sum(map(len, segments)) * cost / 2)
        longest = min(2**22 // self.metric.width, int(1e8 / (cost + 1))) + WORD
        parts = [
            (own, rows, places)
            for own, rows in zip(codes, segments, strict=True)
            for places in threads.spans(own.errors.size, longest, -(-2 * count // len(segments)), WORD)
        ]
        threads.each(lambda part: self.fill(*part), parts, count)
        return codes
