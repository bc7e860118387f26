"""The PCA filter, for wide rows that lie near a subspace: quantise their first principal components.

Projecting lengthens no difference by more than a known factor, which joins the filter's factor s. It can
shorten one to nothing, so t is infinite, and only exact distances lower a threshold. The components come from
a sample. Poor ones cost time, never a right answer.
"""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.scan import projection
from ...kernels.scan.encode import ROUNDING, TINY, Affine
from ...kernels.scan.quantised import Float32Euclidean
from ...metrics.vector import VectorMetric
from ...runtime import cpu, threads
from ...runtime.buffers import aligned, frozen
from ...searching import costs
from .quantiser import Quantiser

SIZES = 32, 64, 96, 128, 192, 256  # the numbers of components to choose among
SAMPLE, PROBES = 1536, 66  # rows that find them, and that stand for queries in trying them
OUTLYING = 2  # the probes that pass the most rows are left out, so that one outlier decides nothing
PIECE_BYTES = 2**20  # of transformed rows, which are projected while they are in the cache


def _padded(array: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The array, grown with zeros to multiples of these sizes."""
    shape = tuple(size + -size % unit for size, unit in zip(array.shape, (rows, columns), strict=True))
    if shape == array.shape and array.flags.c_contiguous:
        return array
    grown = aligned(shape, np.float32)
    grown[: len(array), : array.shape[1]] = array
    grown[len(array) :] = grown[:, array.shape[1] :] = 0
    return grown


def _product(a: np.ndarray, b: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    left, right = _padded(a, cpu.TILE, 1), _padded(b, 1, cpu.PANEL)
    out = aligned((len(left), right.shape[1]), np.float32)
    count = threads.count(n_jobs, costs.product(out.size * len(right)))
    parts = threads.spans(len(left), len(left), count, cpu.TILE)
    threads.each(lambda part: projection.multiply(left[part], right, out[part]), parts, count)
    return out[: len(a), : b.shape[1]]


def _transformed(affine: Affine, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    points, lengths = aligned((count, affine.centre.size), np.float32), np.empty(count, np.float32)
    projection.transform_all(affine, frozen(vectors), points, lengths)
    return points, lengths


def _sampled(
    affine: Affine, rows: np.ndarray, picks: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """`_transformed` for some of the rows, in whole panels of columns, so that no product has to pad them."""
    width = affine.centre.size
    count = threads.count(n_jobs, picks.size * costs.encoding(Float32Euclidean, rows.shape[1]))
    points = aligned((picks.size, width + -width % cpu.PANEL), np.float32)
    lengths = np.empty(picks.size, np.float32)

    def fill(part: slice) -> None:
        points[part, width:] = 0
        projection.transform_all(affine, frozen(rows[picks[part]]), points[part], lengths[part])

    threads.each(fill, threads.spans(picks.size, picks.size, count), count)
    return points, lengths


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


class Projector(Quantiser):
    """Quantises vectors that go through `affine` and are then projected on the rows of `directions`."""

    def __init__(self, whole: Quantiser, affine: Affine, directions: np.ndarray, usual: float) -> None:
        """The last direction gives way to the residual, which is `usual` for a row near the subspace."""
        size = len(directions)
        # A cosine transform evens out the coordinates, whose largest sets the step of a code.
        halves = np.arange(size - 1) + 0.5
        cosines = np.cos(np.outer(halves, halves) * np.pi / (size - 1)).astype(np.float32)
        directions = np.ascontiguousarray(_product(cosines, directions[:-1]))
        projection.orthonormalise(directions, 2)
        self._basis, self._outer = _padded(directions.T, 1, max(SIZES[0], cpu.PANEL)), affine
        # A coordinate is rounded once for each column. That error, squared, is in the residual twice over,
        # and half as much again covers summing the squares.
        skew = projection.orthogonality_error(directions)
        rounding = (1 + skew) * (ROUNDING + (whole.width + 32) * 2.0**-24 * math.sqrt(size))
        self._residual = projection.Residual(usual, rounding, skew + 3 * rounding)
        filter = whole.filter
        filter = filter._replace(
            margin=(1 + skew) * filter.margin, stretch=math.inf, floor=filter.floor + TINY
        )
        super().__init__(
            whole.metric, filter, Affine(np.zeros(size), np.ones(size), False, affine.limit), size
        )

    def points(self, vectors: np.ndarray, query: bool) -> tuple[np.ndarray, np.ndarray]:
        points, errors = np.empty((len(vectors), self.width), np.float32), np.empty(len(vectors), np.float32)
        for piece in threads.spans(len(vectors), PIECE_BYTES // (4 * self._outer.centre.size) + cpu.TILE):
            count = piece.stop - piece.start
            transformed, lengths = _transformed(self._outer, vectors[piece], count + -count % cpu.TILE)
            coordinates = np.empty((len(transformed), self._basis.shape[1]), np.float32)
            projection.multiply(transformed, self._basis, coordinates)
            projection.complete(self._residual, coordinates, lengths, points[piece])
            errors[piece] = lengths[:count]
        return points, errors


class PassRate(NamedTuple):
    """The fraction of a sample that a projection leaves within a query's nearest and eighth distances."""

    components: int
    first: float
    eighth: float

    def survivors(self, rows: int, k: int) -> float:
        """How many rows would pass. The fraction is taken to follow a power of the neighbour's rank."""
        exponent = math.log(self.eighth / self.first) / math.log(8)
        return max(k, rows * self.first * (k * SAMPLE / rows) ** exponent)


class Components(NamedTuple):
    """The principal directions of some rows, in order, and how well each number of them filters."""

    whole: Quantiser  # the one that reads every column
    affine: Affine
    directions: np.ndarray
    rates: tuple[PassRate, ...]
    residuals: dict[int, float]  # the usual length of what each number leaves out

    def quantiser(self, size: int) -> Projector:
        return Projector(self.whole, self.affine, self.directions[:size], self.residuals[size])


def _sizes(width: int) -> list[int]:
    return [size for size in SIZES if 2 * size <= width]


def projecting_cost(width: int, size: int) -> float:
    return costs.product(width * size)


def fitting_cost(metric: VectorMetric, rows: int) -> float:
    """The cycles of `fit` and of projecting the rows. Infinite where PCA cannot help."""
    width, sizes = metric.width, _sizes(metric.width)
    if Float32Euclidean not in metric.filters or not sizes or rows < 4 * SAMPLE or width > 2**13:
        return math.inf
    return 12 * SAMPLE * projecting_cost(width, sizes[-1]) + rows * projecting_cost(width, 64)


def fit(whole: Quantiser, rows: np.ndarray, n_jobs: int | None) -> Components | None:
    """None for rows that spread over most of their columns."""
    affine, sizes = whole.affine, _sizes(whole.width)
    picks = np.random.default_rng(0).choice(len(rows), 2 * SAMPLE + PROBES, replace=False)
    if _dimension(_centred(*_sampled(affine, rows, picks[:PROBES], 1))[0]) > whole.width / 4:
        return None
    sample, mean = _centred(*_sampled(affine, rows, picks[:SAMPLE], n_jobs))
    mean = mean[: affine.centre.size]
    affine = affine._replace(centre=affine.centre + np.where(affine.factors > 0, mean / affine.factors, 0))

    directions = sample[: sizes[-1]].copy()
    for _ in range(2):  # subspace iteration
        projection.orthonormalise(directions, 1)
        weights = _product(sample, directions.T, n_jobs)
        directions = np.ascontiguousarray(_product(weights.T, sample, n_jobs))
    projection.orthonormalise(directions, 1)

    others = _sampled(affine, rows, picks[SAMPLE:], n_jobs)[0]
    projected, squares = _product(others, directions.T, n_jobs), _squares(others)
    thresholds = np.partition(_distances(others, n_jobs), (0, 7))[:, (0, 7), None]
    rates, usual, errors = {}, {}, 0.01 * np.sqrt(squares)

    def try_out(size: int) -> None:
        points = projected[:, :size].copy()
        with np.errstate(all="ignore"):
            residuals = np.sqrt(np.maximum(squares - _squares(points[:, :-1]), 0))
            usual[size] = float(max(np.median(residuals), 20 * np.median(errors)))
            points[:, -1] = np.maximum(residuals - usual[size], 0)
            bounds = _distances(points, 1) - errors[:PROBES, None] - errors[PROBES:]
        shares = np.sort((bounds[:, None] <= thresholds).mean(axis=2), axis=0)
        passing = shares[:-OUTLYING].mean(axis=0).tolist()
        rates[size] = PassRate(size, *(max(share, 1 / SAMPLE) for share in passing))

    threads.each(try_out, sizes, threads.count(n_jobs, costs.product(PROBES * SAMPLE * sum(sizes))))
    directions = np.ascontiguousarray(directions[:, : affine.centre.size])
    return Components(whole, affine, directions, tuple(map(rates.__getitem__, sizes)), usual)


def _centred(points: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows about their mean, and that mean, once outliers are cut to twice the median length."""
    longest = 2 * np.float32(np.median(np.nan_to_num(lengths, posinf=0))) + np.float32(TINY)
    points *= (longest / np.maximum(lengths, longest))[:, None]
    mean = points.mean(axis=0)
    points -= mean
    points /= longest
    return points, mean


def _dimension(sample: np.ndarray) -> float:
    """Over how many directions the rows spread. Random ones in n dimensions have a mean cos ** 2 of 1 / n."""
    products = _product(sample, sample.T).astype(np.float64)
    squares, pairs = products.diagonal(), len(sample) * (len(sample) - 1)
    # Centring a sample adds a cosine of -1 / (rows - 1) to every pair.
    cosines = products / np.sqrt(np.outer(squares, squares) + TINY) + 1 / (len(sample) - 1)
    np.fill_diagonal(cosines, 0)
    return pairs / (np.square(cosines).sum() + TINY)


def _distances(vectors: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Roughly, from each of the first PROBES vectors to each of the others."""
    squares, products = _squares(vectors), _product(vectors[PROBES:], vectors[:PROBES].T, n_jobs)
    return np.sqrt(np.maximum(squares[:PROBES, None] + squares[PROBES:] - 2 * products.T, 0))
