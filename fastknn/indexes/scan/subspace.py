"""A rung for wide rows that lie near a subspace: screen their projections onto its main directions.

Projecting lengthens no difference by more than a known factor, which joins the screen's factor s. It can
shorten one to nothing, so t is infinite, and only the referee's distances shorten a reach. The directions
come from a sample. Poor ones cost time, never a right answer.
"""

import dataclasses
import math

import numpy as np

from ...kernels.scan import projection
from ...kernels.scan.encode import Frame
from ...kernels.scan.filters import PLACING, TINY, Codes
from ...runtime import cpu, threads
from ...runtime.buffers import aligned, frozen
from .ladder import Rung, pair_cost

SIZES = 32, 64, 96, 128, 192, 256  # the numbers of directions to choose among
SAMPLE, PROBES = 1536, 64  # rows that find the directions, and that stand for queries in trying them
UNIT = 192  # whole tiles, panels and words of marks
PIECE_BYTES = 2**20  # of placed rows, which are projected while they are in the cache
_MULTIPLYING = 0.55 / cpu.FLOATS  # cycles for a product


def _padded(array: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The array, grown with zeros to multiples of these sizes."""
    shape = tuple(size + -size % unit for size, unit in zip(array.shape, (rows, columns), strict=True))
    if shape == array.shape and array.flags.c_contiguous:
        return array
    grown = aligned(shape, np.float32)
    grown.fill(0)
    grown[: len(array), : array.shape[1]] = array
    return grown


def _product(a: np.ndarray, b: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    left, right = _padded(a, cpu.TILE, 1), _padded(b, 1, cpu.PANEL)
    out = aligned((len(left), right.shape[1]), np.float32)
    team = threads.count(n_jobs, out.size * len(right) * _MULTIPLYING)
    parts = threads.spans(len(left), len(left), team, cpu.TILE)
    threads.each(lambda part: projection.multiply(left[part], right, out[part]), parts, team)
    return out[: len(a), : b.shape[1]]


def _placed(frame: Frame, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    placed, lengths = aligned((count, frame.centre.size), np.float32), np.empty(count, np.float32)
    projection.place_all(frame, frozen(vectors), placed, lengths)
    return placed, lengths


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


class Projected(Rung):
    """A screen of rows that are placed in `frame` and then projected on the rows of `directions`."""

    def __init__(self, whole: Rung, frame: Frame, directions: np.ndarray, usual: float) -> None:
        """The last direction gives way to the remainder, which is `usual` for a row near the subspace."""
        size, (screen, _, in_frame) = len(directions), whole.fitted
        super().__init__(whole.kind, whole.metric, whole.rows, size)
        self.encoding_cost += whole.encoding_cost + size * whole.width * _MULTIPLYING
        # Mixing the directions evens out the coordinates, whose largest sets the step of a code.
        halves = np.arange(size - 1) + 0.5
        cosines = np.cos(np.outer(halves, halves) * np.pi / (size - 1)).astype(np.float32)
        directions = np.ascontiguousarray(_product(cosines, directions[:-1]))
        projection.orthonormalise(directions, 2)
        self._basis, self._outer = _padded(directions.T, 1, max(SIZES[0], cpu.PANEL)), frame
        # A coordinate is rounded once for each column. That error, squared, is in the remainder twice over,
        # and half as much again covers summing the squares.
        skew = projection.skew(directions)
        rounding = (1 + skew) * (PLACING + (whole.width + 32) * 2.0**-24 * math.sqrt(size))
        margin = (1 + skew) * frame.margin
        self._remainder = projection.Remainder(usual, rounding, skew + 3 * rounding)
        inner = Frame(np.zeros(size), np.ones(size), False, frame.limit, frame.floor + TINY, margin)
        self._fitted = screen._replace(stretch=math.inf), inner, in_frame

    def fill(self, codes: Codes, vectors: np.ndarray, places: slice, query: bool = False) -> None:
        step = (PIECE_BYTES // (4 * self._outer.centre.size * UNIT) + 1) * UNIT
        for start in range(places.start, places.stop, step):
            piece = slice(start, min(start + step, places.stop))
            count = len(vectors[piece])
            placed, errors = _placed(self._outer, vectors[piece], count + -count % cpu.TILE)
            coordinates = np.empty((len(placed), self._basis.shape[1]), np.float32)
            projected = np.empty((count, self.width), np.float32)
            projection.multiply(placed, self._basis, coordinates)
            projection.complete(self._remainder, coordinates, errors, projected)
            self._write(codes, frozen(projected), piece, query)
            codes.slacks[start : start + count] += self.fitted[1].margin * errors[:count]


@dataclasses.dataclass
class Subspace:
    """The main directions of some rows, in order, and how well each number of them screens."""

    whole: Rung  # the screen that sees every column
    frame: Frame
    directions: np.ndarray
    passing: dict[int, np.ndarray]  # the share of a sample within its nearest and its eighth-nearest distance
    remainders: dict[int, float]  # the usual length of what they leave out
    rungs: dict[int, Projected] = dataclasses.field(default_factory=dict)

    def survivors(self, size: int, rows: int, k: int) -> float:
        """How many rows would pass. The share is taken to follow a power of the neighbour's rank."""
        first, eighth = self.passing[size]
        return max(k, rows * first * (k * SAMPLE / rows) ** (math.log(eighth / first) / math.log(8)))

    def best(self, rows: int, k: int, finalist: float) -> tuple[Projected, float] | None:
        """The rung that takes least for a query, with those cycles, if it is well ahead of the whole."""
        costs = {
            size: rows * pair_cost(self.whole.kind, size) + finalist * self.survivors(size, rows, k)
            for size in self.passing
        }
        size = min(costs, key=costs.__getitem__)
        if costs[size] > 0.7 * rows * self.whole.cost:
            return None
        if size not in self.rungs:
            self.rungs[size] = Projected(
                self.whole, self.frame, self.directions[:size], self.remainders[size]
            )
        return self.rungs[size], costs[size]


def _sizes(whole: Rung) -> list[int]:
    return [size for size in SIZES if 3 * size <= whole.width]


def study_cost(whole: Rung) -> float:
    """The cycles that finding a subspace and projecting the rows would take. Infinite if neither can help."""
    sizes = _sizes(whole)
    if whole.metric.p != 2 or not sizes or len(whole.rows) < 4 * SAMPLE or whole.width > 2**13:
        return math.inf
    return whole.width * _MULTIPLYING * (12 * SAMPLE * sizes[-1] + len(whole.rows) * 64)


def study(whole: Rung, n_jobs: int | None) -> Subspace | None:
    """None for rows that spread over most of their columns."""
    frame, sizes = whole.fitted[1], _sizes(whole)
    picks = np.random.default_rng(0).choice(len(whole.rows), 2 * SAMPLE + PROBES, replace=False)
    few = _tamed(*_placed(frame, whole.rows[picks[:PROBES]], PROBES))[0]
    if _spread(few) > whole.width / 4:
        return None
    sample, mean = _tamed(*_placed(frame, whole.rows[picks[:SAMPLE]], SAMPLE))
    with np.errstate(all="ignore"):
        frame = frame._replace(centre=frame.centre + np.where(frame.factors > 0, mean / frame.factors, 0))

    directions = sample[: sizes[-1]].copy()
    for _ in range(2):  # subspace iteration
        projection.orthonormalise(directions, 1)
        weights = _product(sample, directions.T, n_jobs)
        directions = np.ascontiguousarray(_product(weights.T, sample, n_jobs))
    projection.orthonormalise(directions, 1)

    others = _placed(frame, whole.rows[picks[SAMPLE:]], SAMPLE + PROBES)[0]
    projected, squares = _product(others, directions.T, n_jobs), _squares(others)
    reaches = np.partition(_distances(others, n_jobs), (0, 7))[:, (0, 7), None]
    subspace, slacks = Subspace(whole, frame, directions, {}, {}), 0.01 * np.sqrt(squares)
    for size in sizes:
        own = projected[:, :size].copy()
        remainders = np.sqrt(np.maximum(squares - _squares(own[:, :-1]), 0))
        subspace.remainders[size] = usual = float(max(np.median(remainders), 20 * np.median(slacks)))
        own[:, -1] = np.maximum(remainders - usual, 0)
        bounds = _distances(own, 1) - slacks[:PROBES, None] - slacks[PROBES:]
        subspace.passing[size] = np.maximum((bounds[:, None] <= reaches).mean(axis=(0, 2)), 1 / SAMPLE)
    return subspace


def _tamed(placed: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows about their mean, and that mean, once outliers are cut to twice the median length."""
    longest = 2 * np.float32(np.median(np.nan_to_num(lengths, posinf=0))) + np.float32(TINY)
    placed *= (longest / np.maximum(lengths, longest))[:, None]
    mean = placed.mean(axis=0)
    placed -= mean
    placed /= longest
    return placed, mean


def _spread(sample: np.ndarray) -> float:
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
