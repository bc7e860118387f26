"""Filters that read codes: float32 or 8-bit copies of the rows, laid out for the registers.

Rows and queries go through one affine transform, after which their distance is D, and are rounded to codes. A
is the distance between the codes. Both inequalities of `filters` follow from the triangle inequality when e
is s times the distance from a vector to its code. For p < 1, D is the sum of powers, which obeys it too.

A tile of queries is scored against a panel of rows in registers, without branches.
"""

import math
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ...runtime import cpu, packed
from ...runtime.jit import inline, methods, piece
from ...runtime.memory import alias, load, store
from ...runtime.simd import (
    bits,
    cast,
    fma,
    full,
    max_lanes,
    max_pieces,
    maximum,
    min_pieces,
    minimum,
    rows_of,
    sqrt,
    stacked,
    sum_lanes,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..distance import Distance
from ..powers import ROUGH_FACTOR, rough_power
from .encode import ROUNDING, TINY, Affine, Codes, encode, scratch_bytes
from .filters import LANES, WORDS, Block, Filter

TILE, PANEL, FLOATS = cpu.TILE, cpu.PANEL, cpu.FLOATS
HALF_PANEL = PANEL // 2
MOST_COLUMNS = 2**17  # beyond this, 8-bit products could overflow int32
NARROWEST_BYTES = 8  # narrower rows lie too close together for bytes, which would save little anyway
_FLAG_BYTES = 8 * TILE * WORDS  # at the start of a filter's space: a byte for each query and each 8 rows

_scratch_bytes = inline(scratch_bytes)


class Encoded(NamedTuple):
    """A quantised filter's `data`."""

    affine: Affine
    rows: Codes
    first: int  # the row at place 0 of those codes
    points: np.ndarray  # float64: the queries, after any transform that comes before the affine one
    point_errors: np.ndarray  # float32: how far that may have moved each; or empty


@methods
class Quantised(Filter):
    """The defaults suit a filter that keeps float32 columns and sums a term for each."""

    word: ClassVar[type] = np.float32
    on_grid: ClassVar[bool] = False  # whether the affine transform must fit the rows to the range of a byte
    on_cpu: ClassVar[bool] = True
    on_cuda: ClassVar[bool] = True

    @classmethod
    def serves(cls, width: int, cuda: bool) -> bool:
        narrowest = NARROWEST_BYTES if cls.columns > 1 else 1
        return (cls.on_cuda if cuda else cls.on_cpu) and narrowest <= width <= MOST_COLUMNS

    @classmethod
    def bounding(cls, p: float, width: int, scale: float, error: float) -> Self:
        """The filter for a transform of this `scale`. `error` is the exact distance's, as a proper one."""
        margin = 1 + (width + 32) * 2.0**-23  # float32 rounds a few times for each column
        scale = scale ** min(p, 1)
        return cls(margin, margin * margin, error * scale, scale, p, width ** (1 / max(p, 1)))

    @classmethod
    def largest_value(cls, p: float) -> float:
        return 2.0**40

    def threshold_for(self, metric: Distance, distance: float, error: float) -> float:
        return self.margin * (metric.proper_distance(distance) * self.scale) + error

    def batch(self) -> int:
        return TILE

    def space_bytes(self, data: Encoded, count: int, width: int) -> int:
        return _codes_end(data, count) + _scratch_bytes(data.affine.centre.size)

    def prepare(
        self, metric: Distance, data: Encoded, queries: np.ndarray, errors: np.ndarray, space: np.ndarray
    ) -> None:
        for i in range(0, _FLAG_BYTES, 64):
            store(space, i, full(np.uint8(0), 1, 64))
        count, scratch = len(queries), space[_codes_end(data, len(queries)) :]
        encode(
            self, data.affine, data.points, True, _query_codes(data, count, errors, space), 0, count, scratch
        )
        for q in range(data.point_errors.size):
            errors[q] += self.margin * data.point_errors[q]

    def has_row_errors(self) -> bool:
        return True

    def row_errors(self, data: Encoded, start: int, out: np.ndarray) -> None:
        for i in range(0, out.size, LANES):
            store(out, i, load(data.rows.errors, start - data.first + i, LANES))

    def score(
        self,
        metric: Distance,
        data: Encoded,
        rows: np.ndarray,
        queries: np.ndarray,
        q: int,
        thresholds: np.ndarray,
        block: Block,
        space: np.ndarray,
    ) -> int:
        codes = _query_codes(data, len(queries), thresholds, space)
        _score(self, data.rows, block.start - data.first, codes, q, block, space)
        return 0

    def flagged(self, t: int, space: np.ndarray) -> int:
        return ~bits(load(alias(space, 0, TILE * WORDS, np.int64), t * WORDS, WORDS) == 0)

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        """Write vector i's words to `line`, and return its distance from them. `peak` is max(|vector|)."""
        for j in range(0, vector.size, LANES):
            store(line, j, load(vector, j, LANES))
        return self.transform_error(peak)

    def transform_error(self, peak: float) -> float:
        return self.spread * (ROUNDING * peak + TINY)

    def initial_total(self, rows: Codes, at: int) -> Lanes:
        return full(np.float32(0), TILE, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        """The totals, with one more word of the queries (`a`) and of the rows (`b`) in them."""
        raise NotImplementedError

    def numbers(self, rows: Codes, at: int) -> Lanes:
        """What `finish` needs to know about a panel of rows."""
        return 0

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return total


@inline
def _places(count: int) -> int:
    return (count + TILE + LANES) & -LANES


@inline
def _codes_end(data: Encoded, count: int) -> int:
    return _FLAG_BYTES + _places(count) * (12 + data.rows.depth * data.rows.words.itemsize)


@inline
def _query_codes(data: Encoded, count: int, errors: np.ndarray, space: np.ndarray) -> Codes:
    size, depth = _places(count), data.rows.depth
    steps = alias(space, _FLAG_BYTES, size, np.float32)
    norms = alias(space, _FLAG_BYTES + 4 * size, size, np.float32)
    starts = alias(space, _FLAG_BYTES + 8 * size, size, np.int32)
    words = alias(space, _FLAG_BYTES + 12 * size, size * depth, data.rows.words)
    return Codes(words, errors, steps, norms, starts, depth, int(TILE))


@inline
def step_tile(
    filter: Quantised, total: Lanes, words: np.ndarray, at: int, stride: int, panel: Lanes
) -> Lanes:
    """`filter.step` for a tile of queries, whose words lie `stride` apart.

    It goes one query after another. LLVM keeps this order, and the whole tile at once would spill registers.
    """
    a, b, c, d, e, f = rows_of(total)
    a = filter.step(a, load(words, at, 1), panel)
    b = filter.step(b, load(words, at + stride, 1), panel)
    c = filter.step(c, load(words, at + 2 * stride, 1), panel)
    d = filter.step(d, load(words, at + 3 * stride, 1), panel)
    e = filter.step(e, load(words, at + 4 * stride, 1), panel)
    f = filter.step(f, load(words, at + 5 * stride, 1), panel)
    return stacked((a, b, c, d, e, f))


@inline
def _flag(
    filter: Quantised, total: Lanes, panel: Lanes, queries: Codes, q: int, t: int, out: tuple, i: int
) -> None:
    """Store the scores of the tile's t-th query for a panel, and flag it unless all exceed the threshold.

    The rows that share a lane are judged together, by their least score and their largest error.
    """
    (errors, numbers), (table, pitch, flags) = panel, out
    scores = filter.finish(total, numbers, queries, q + t)
    store(table, t * pitch + i, scores)
    near = bits(min_pieces(scores, FLOATS) <= filter.power(load(queries.errors, q + t, 1) + errors))
    store(flags, t * 8 * WORDS + (i >> 3), full(np.uint8(near != 0), 1, 1))


@piece
def _score(
    filter: Quantised, rows: Codes, start: int, queries: Codes, q: int, block: Block, flags: np.ndarray
) -> None:
    """`start` is the block's place among the codes. The queries have their thresholds in place of errors."""
    depth, members, out = rows.depth, rows.members, (block.scores, block.pitch, flags)
    for i in range(0, block.errors.size, members):
        at = start + i
        total = filter.initial_total(rows, at)
        for j in range(depth):
            words = load(rows.words, at * depth + j * members, total)
            total = step_tile(filter, total, queries.words, q * depth + j * TILE, 1, words)
        a, b, c, d, e, f = rows_of(total)
        panel = max_pieces(maximum(load(block.errors, i, total), 0.0), FLOATS), filter.numbers(rows, at)
        _flag(filter, a, panel, queries, q, 0, out, i)
        _flag(filter, b, panel, queries, q, 1, out, i)
        _flag(filter, c, panel, queries, q, 2, out, i)
        _flag(filter, d, panel, queries, q, 3, out, i)
        _flag(filter, e, panel, queries, q, 4, out, i)
        _flag(filter, f, panel, queries, q, 5, out, i)


@methods
class Float32Euclidean(Quantised):
    instructions = 0.6

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a - b, a - b, total)

    def power(self, estimate: Lanes) -> Lanes:
        return estimate * estimate

    def root(self, score: Lanes) -> Lanes:
        return sqrt(maximum(score, 0.0))


@methods
class Float32Manhattan(Quantised):
    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(abs(a - b), np.float32(self.p), total)  # p is 1: this leaves the adders to subtract


@methods
class Float32Chebyshev(Quantised):
    """With t = width ** (1 / p), it also serves large finite p."""

    @classmethod
    def bounding(cls, p: float, width: int, scale: float, error: float) -> Self:
        usual = super().bounding(p, width, scale, error)
        return usual._replace(stretch=usual.stretch * usual.spread, spread=1.0)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return maximum(total, abs(a - b))


@methods
class Float32Minkowski(Quantised):
    """Any other p, through `rough_power`."""

    instructions = 6

    @classmethod
    def bounding(cls, p: float, width: int, scale: float, error: float) -> Self:
        usual = super().bounding(p, width, scale, error)
        margin, underflow = usual.margin * ROUGH_FACTOR, (width * 2.0**-125) ** (1 / max(p, 1))
        return usual._replace(margin=margin, stretch=margin * margin, floor=usual.floor + underflow)

    @classmethod
    def largest_value(cls, p: float) -> float:
        return 2 ** min(40, 100 / p - 1)

    def transform_error(self, peak: float) -> float:
        return self.spread * (ROUNDING * peak + TINY) ** (self.p if self.p < 1 else 1.0)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return total + rough_power(abs(a - b), self.p)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return total if self.p < 1 else rough_power(total, 1 / self.p)


@methods
class Float32Hamming(Quantised):
    """Values that round apart were apart, but not the reverse, so t is infinite. No scale changes a count."""

    @classmethod
    def bounding(cls, p: float, width: int, scale: float, error: float) -> Self:
        return super().bounding(p, width, 1.0, error)._replace(stretch=math.inf)

    def transform_error(self, peak: float) -> float:
        return 0.0

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return where(a == b, total, total + 1)


@inline
def _nearest_whole(values: Lanes) -> Lanes:
    return (values + 1.5 * 2.0**23) - 1.5 * 2.0**23


@inline
def product_error(error: float, norm: float) -> float:
    """The distance to a code, from the squares of its error and its length, for a score made of products.

    The score is norm + norm - 2 * dot, and its six roundings move it by less than 2**-21 times the sum of
    the norms. That moves its root by less than 2**-10.5 times the sum of the lengths. The rest of 2**-10
    covers transforming the vector and computing the error.
    """
    return math.sqrt(error) + math.sqrt(norm) * 2.0**-10 + TINY


@methods
class Int8Euclidean(Float32Euclidean):
    """Euclidean distance from 8-bit dot products. Each vector has its own step, so outliers harm no other."""

    word, columns, on_cpu = np.int32, 4, cpu.DOT is not None
    instructions = 1 if cpu.DOT == "pmaddubsw" else 0.5

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        levels, offset = (cpu.DOT_LEVELS, cpu.DOT_OFFSET) if query else (127, 0)
        step = np.float32((peak + TINY) / levels)
        error = full(np.float32(0), 1, LANES)
        squares = full(np.int32(0), 1, LANES)
        total = full(np.int32(0), 1, LANES)
        for j in range(0, vector.size, LANES):
            values = load(vector, j, LANES)
            rounded = _nearest_whole(values * (np.float32(1) / step))
            error = fma(values - rounded * step, values - rounded * step, error)
            whole = cast(rounded, np.int32)
            squares, total = squares + whole * whole, total + whole
            store(line, j >> 2, view(cast(whole + offset, np.int8), np.int32))
        norm = np.float64(step) * step * sum_lanes(squares)
        codes.steps[i], codes.norms[i] = -2 * step if query else step, norm
        codes.starts[i] = -cpu.DOT_OFFSET * sum_lanes(total)
        return product_error(np.float64(sum_lanes(error)), norm)

    def initial_total(self, rows: Codes, at: int) -> Lanes:
        return full(load(rows.starts, at, PANEL), TILE, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return packed.dot(total, a, b)

    def numbers(self, rows: Codes, at: int) -> Lanes:
        return load(rows.steps, at, PANEL), load(rows.norms, at, PANEL)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        steps, norms = numbers
        return fma(
            cast(total, np.float32) * steps, load(queries.steps, q, 1), norms + load(queries.norms, q, 1)
        )


@inline
def _on_grid(values: Lanes) -> Lanes:
    """The nearest bytes to `values` + 128, and how far off they are."""
    rounded = minimum(maximum(_nearest_whole(values), -128.0), 127.0)
    return cast(cast(rounded, np.int32) + 128, np.uint8), abs(values - rounded)


@methods
class Uint8Manhattan(Quantised):
    """Manhattan distance between bytes. All vectors share one grid, the whole numbers."""

    word, word_bytes, columns, instructions = np.int64, 8, 8, 0.6
    on_grid, on_cpu, on_cuda = True, cpu.HAS_BYTE_GAPS, False

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        total = full(np.float32(0), 1, LANES)
        for j in range(0, vector.size, LANES):
            rounded, error = _on_grid(load(vector, j, LANES))
            store(line, j >> 3, view(rounded, np.int64))
            total = total + error
        return sum_lanes(total) + self.transform_error(peak)

    def initial_total(self, rows: Codes, at: int) -> Lanes:
        return full(0, TILE, HALF_PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return total + packed.sum_gaps(a, b)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return cast(cast(total, np.int32), np.float32)


@methods
class Uint8Chebyshev(Quantised):
    """Chebyshev distance between bytes, on one grid."""

    word, columns, on_grid, on_cuda = np.int32, 4, True, False

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        largest = full(np.float32(0), 1, LANES)
        for j in range(0, vector.size, LANES):
            rounded, error = _on_grid(load(vector, j, LANES))
            store(line, j >> 2, view(rounded, np.int32))
            largest = maximum(largest, error)
        return max_lanes(largest) + self.transform_error(peak)

    def initial_total(self, rows: Codes, at: int) -> Lanes:
        return full(np.int32(0), TILE, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        x, y = view(full(a, 1, PANEL), np.uint8), view(b, np.uint8)
        return view(maximum(view(total, np.uint8), maximum(x, y) - minimum(x, y)), np.int32)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        total = view(maximum(view(total, np.uint8), view(total >> 16, np.uint8)), np.int32)
        total = view(maximum(view(total, np.uint8), view(total >> 8, np.uint8)), np.int32)
        return cast(total & 255, np.float32)
