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
from ...runtime.memory import alias, load, load_some, prefetch, store, store_rows
from ...runtime.simd import (
    bits,
    cast,
    fma,
    full,
    greatest,
    height_of,
    lane,
    lanes_of,
    least,
    map_rows,
    max_lanes,
    max_pieces,
    maximum,
    min_pieces,
    minimum,
    sqrt,
    sum_lanes,
    sum_pieces,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..distance import Distance
from ..powers import ROUGH_FACTOR, rough_power
from .encode import AHEAD, ROUNDING, TINY, Affine, Codes, encode, scratch_bytes
from .filters import LANES, WORD, Block, Filter

TILE, PANEL, FLOATS = cpu.TILE, cpu.PANEL, cpu.FLOATS
HALF_PANEL = PANEL // 2
MOST_COLUMNS = 2**17  # beyond this, 8-bit products could overflow int32
NARROWEST_BYTES = 8  # narrower rows lie too close together for bytes, which would save little anyway
SINGLY = 2 if cpu.REGISTER_BYTES == 64 else 3  # so few queries are quicker alone than in a whole tile
RUN = 16  # words whose products `Int8Wrapping` sums in 16 bits: more cost less, and need coarser codes
_FLAG_BYTES = 64  # at the start of a filter's space: what `flagged` gives for each query of the tile
_OFFSETS = int(np.full(4, cpu.DOT_OFFSET, np.uint8).view(np.int32)[0])
_LONGEST = 180.9 - math.sqrt(2 * RUN) / 2  # steps, before each of 2 * RUN columns is rounded by half of one

_scratch_bytes = inline(scratch_bytes)


class Encoded(NamedTuple):
    """A quantised filter's `data`."""

    affine: Affine
    rows: Codes
    first: int  # the row at place 0 of those codes
    points: np.ndarray  # float64: the queries, after any transform before the affine one; or empty, if none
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
        count, points = len(queries), data.points if data.points.size else queries
        codes, scratch = _query_codes(data, count, errors, space), space[_codes_end(data, count) :]
        encode(self, data.affine, points, True, codes, 0, count, scratch)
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
    ) -> bool:
        codes = _query_codes(data, len(queries), thresholds, space)
        flags, count = alias(space, 0, TILE, np.int64), len(queries) - q
        if count > SINGLY:
            _score(self, data.rows, block.start - data.first, codes, q, full(0, TILE, 1), block, flags)
        for t in range(0 if count > SINGLY else count):
            _score(self, data.rows, block.start - data.first, codes, q + t, full(0, 1, 1), block, flags)
        return True

    def flagged(self, t: int, space: np.ndarray) -> int:
        return alias(space, 0, TILE, np.int64)[np.uintp(t)]

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        """Write vector i's words to `line`, and return its distance from them. `peak` is max(|vector|)."""
        for j in range(0, vector.size, LANES):
            store(line, j, load(vector, j, LANES))
        return self.transform_error(peak)

    def transform_error(self, peak: float) -> float:
        return self.spread * (ROUNDING * peak + TINY)

    def initial_total(self, queries: Codes, q: int, first: int) -> Lanes:
        """One query's totals for a panel, before its words from the `first` on."""
        return full(np.float32(0), 1, PANEL)

    def tile_totals(self, rows: Codes, at: int, queries: Codes, q: int, tile: Lanes) -> Lanes:
        """For the panel at this place, and as many queries from q as `tile` has rows."""
        return _totals(self, rows, at, queries, q, tile, 0, rows.depth)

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
def _runs(depth: int) -> int:
    return (depth + RUN - 1) // RUN


@inline
def _codes_end(data: Encoded, count: int) -> int:
    depth = data.rows.depth
    return _FLAG_BYTES + _places(count) * (8 + 4 * _runs(depth) + depth * data.rows.words.itemsize)


@inline
def _query_codes(data: Encoded, count: int, errors: np.ndarray, space: np.ndarray) -> Codes:
    size, depth = _places(count), data.rows.depth
    steps = alias(space, _FLAG_BYTES, size, np.float32)
    norms = alias(space, _FLAG_BYTES + 4 * size, size, np.float32)
    starts = alias(space, _FLAG_BYTES + 8 * size, size * _runs(depth), np.int32)
    words = alias(space, _FLAG_BYTES + 8 * size + 4 * starts.size, size * depth, data.rows.words)
    return Codes(words, errors, steps, norms, starts, depth, int(TILE))


@inline
def _begin(_: Lanes, t: int, filter: Quantised, queries: Codes, q: int, first: int) -> Lanes:
    return filter.initial_total(queries, q + t, first)


@inline
def _step(total: Lanes, t: int, filter: Quantised, words: np.ndarray, at: int, panel: Lanes) -> Lanes:
    return filter.step(total, load(words, at + t, 1), panel)


@inline
def _totals(
    filter: Quantised, rows: Codes, at: int, queries: Codes, q: int, tile: Lanes, first: int, stop: int
) -> Lanes:
    """`tile_totals`, over words [first, stop)."""
    depth, total = rows.depth, map_rows(_begin, tile, (filter, queries, q, first))
    own = q * depth - q % TILE * (depth - 1)
    for j in range(first, stop):
        place = at * depth + j * lanes_of(total)
        if height_of(tile) == 1:  # it has too little arithmetic to hide the wait for memory
            for line in range(0, lanes_of(total), LANES):
                prefetch(rows.words, place + AHEAD + line)
        panel = load(rows.words, place, total)
        total = map_rows(_step, total, (filter, queries.words, own + j * TILE, panel))
    return total


@inline
def _finish(
    total: Lanes, t: int, filter: Quantised, numbers: Lanes, queries: Codes, q: int, block: Block, at: int
) -> Lanes:
    """Store a query's scores for a panel, and return the least in each lane."""
    scores = filter.finish(total, numbers, queries, q + t)
    store(block.scores, at + t * block.pitch, scores)
    return min_pieces(scores, FLOATS)


@inline
def _any_near(lowest: Lanes, t: int, filter: Quantised, queries: Codes, q: int, errors: Lanes) -> Lanes:
    return full(np.int64(bits(lowest <= filter.power(load(queries.errors, q + t, 1) + errors)) != 0), 1, 1)


@piece
def _score(
    filter: Quantised,
    rows: Codes,
    start: int,
    queries: Codes,
    q: int,
    tile: Lanes,
    block: Block,
    out: np.ndarray,
) -> None:
    """`start` is the block's place among the codes. The queries have their thresholds in place of errors.

    Rows that share a lane are flagged together, by their least score and their largest error.
    """
    first, flags, members = q % TILE * block.pitch, tile, lanes_of(filter.initial_total(queries, q, 0))
    for word in range(0, block.errors.size, WORD):
        lowest = cast(tile, np.float32) + full(np.float32(np.inf), 1, FLOATS)
        for i in range(word, word + WORD, members):
            total = filter.tile_totals(rows, start + i, queries, q, tile)
            numbers = filter.numbers(rows, start + i)
            some = map_rows(_finish, total, (filter, numbers, queries, q, block, first + i))
            lowest = some if members == WORD else minimum(some, lowest)
        errors = max_pieces(maximum(load(block.errors, word, WORD), 0.0), FLOATS)
        flags = flags | map_rows(_any_near, lowest, (filter, queries, q, errors)) << word // WORD
    store_rows(out, q % TILE, flags, 1)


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


@inline
def _round(
    vector: np.ndarray, step: np.float32, line: np.ndarray, codes: Codes, i: int, query: bool
) -> float:
    """`quantise`, to whole multiples of the float32 `step`."""
    error, squares = full(np.float32(0), 1, LANES), full(np.int32(0), 1, LANES)
    for j in range(0, vector.size, LANES):
        values = load(vector, j, LANES)
        rounded = _nearest_whole(values * (np.float32(1) / step))
        error = fma(values - rounded * step, values - rounded * step, error)
        whole = cast(rounded, np.int32)
        squares = squares + whole * whole
        store(line, j >> 2, view(cast(whole + (0 if query else cpu.DOT_OFFSET), np.int8), np.int32))
    norm = np.float64(step) * step * sum_lanes(squares)
    codes.steps[i], codes.norms[i] = -2 * step if query else step, norm
    return product_error(np.float64(sum_lanes(error)), norm)


@inline
def _offset_products(total: Lanes, line: np.ndarray, first: int, depth: int) -> Lanes:
    """The total, with what the offset in a row's bytes adds to its products with a RUN of a query's words."""
    return packed.dot(total, _OFFSETS, load_some(line, first, depth - first, RUN))


@methods
class Int8Euclidean(Float32Euclidean):
    """Euclidean distance from 8-bit dot products. Each vector has its own step, so outliers harm no other."""

    word, columns, instructions = np.int32, 4, 0.5
    on_cpu = cpu.DOT is not None and not cpu.DOT_WRAPS

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        distance = _round(vector, np.float32((peak + TINY) / cpu.DOT_LEVELS), line, codes, i, query)
        if query:
            total = full(np.int32(0), 1, RUN)
            for first in range(0, codes.depth, RUN):
                total = _offset_products(total, line, first, codes.depth)
            codes.starts[i] = -sum_lanes(total)
        return distance

    def initial_total(self, queries: Codes, q: int, first: int) -> Lanes:
        return full(load(queries.starts, first // RUN * queries.steps.size + q, 1), 1, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return packed.dot(total, b, a)

    def numbers(self, rows: Codes, at: int) -> Lanes:
        return load(rows.steps, at, PANEL), load(rows.norms, at, PANEL)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        steps, norms = numbers
        return fma(
            cast(total, np.float32) * steps, load(queries.steps, q, 1), norms + load(queries.norms, q, 1)
        )


@methods
class Int8Wrapping(Int8Euclidean):
    """For x86 without VNNI, where widening each product to 32 bits would take as long as making it.

    Each half of a lane sums two columns of every word in a RUN, modulo 2**16. The step keeps the length of
    the code in those columns within 181. So by Cauchy and Schwarz the true sum is within 181 ** 2 < 2**15 of
    0, and the wrapped sum equals it.
    """

    instructions, on_cpu, on_cuda = 0.6, cpu.DOT_WRAPS, False

    def quantise(
        self, vector: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        longest = np.float32(0)
        for first in range(0, vector.size, 4 * RUN):
            squares = full(np.float32(0), 1, LANES)
            for j in range(first, least(first + 4 * RUN, vector.size), LANES):
                squares = fma(load(vector, j, LANES), load(vector, j, LANES), squares)
            sums = sum_pieces(squares, 4)
            longest = greatest(
                greatest(lane(sums, 0) + lane(sums, 1), lane(sums, 2) + lane(sums, 3)), longest
            )
        step = greatest((peak + TINY) / cpu.DOT_LEVELS, math.sqrt(longest) / _LONGEST)
        distance = _round(vector, np.float32(step), line, codes, i, query)
        for first in range(0, codes.depth if query else 0, RUN):
            halves = view(_offset_products(full(np.int32(0), 1, RUN), line, first, codes.depth), np.int16)
            store(
                codes.starts, first // RUN * codes.steps.size + i, view(0 - sum_pieces(halves, 2), np.int32)
            )
        return distance

    def tile_totals(self, rows: Codes, at: int, queries: Codes, q: int, tile: Lanes) -> Lanes:
        total = packed.sum_halves(_totals(self, rows, at, queries, q, tile, 0, least(RUN, rows.depth)))
        for first in range(RUN, rows.depth, RUN):
            stop = least(first + RUN, rows.depth)
            total = total + packed.sum_halves(_totals(self, rows, at, queries, q, tile, first, stop))
        return total


EUCLIDEAN = Int8Euclidean, Int8Wrapping, Float32Euclidean  # a CPU serves at most one of the first two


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

    def initial_total(self, queries: Codes, q: int, first: int) -> Lanes:
        return full(0, 1, HALF_PANEL)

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

    def initial_total(self, queries: Codes, q: int, first: int) -> Lanes:
        return full(np.int32(0), 1, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        x, y = view(full(a, 1, PANEL), np.uint8), view(b, np.uint8)
        return view(maximum(view(total, np.uint8), maximum(x, y) - minimum(x, y)), np.int32)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        total = view(maximum(view(total, np.uint8), view(total >> 16, np.uint8)), np.int32)
        total = view(maximum(view(total, np.uint8), view(total >> 8, np.uint8)), np.int32)
        return cast(total & 255, np.float32)
