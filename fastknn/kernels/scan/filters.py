"""Screens: cheap stand-ins for a referee, each with a bound on how wrong it can be.

Rows and queries are moved into a frame (see `encode`), where their distance is D, and rounded to codes. A
screen computes A, the distance between the codes. Each row and query has a slack e that covers its own
rounding, and the screen has factors s, t >= 1 that cover its arithmetic and the referee's, so that

    A <= s * D + e(row) + e(query)        and        D <= t * (A + e(row) + e(query)).

Both follow from the triangle inequality when e is s times the distance from a vector to its code. Every
screen's distance obeys that inequality: for p < 1 it is the sum of powers, without the root.

So a row with D <= R has A <= reach + e(row), where reach = s * R + e(query), and no other row need be
measured. If k rows have A + e(row) <= U, then R = t * (U + e(query)) holds k rows. `stretch` is s * t.

A screen's score is `power(A)`, which saves a root for each pair. A slack of infinity marks a vector that the
frame cannot hold, which always passes. A slack of NaN marks a masked or padding row, which never does.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime import cpu, packed
from ...runtime.jit import inline, methods
from ...runtime.memory import load, store
from ...runtime.simd import (
    cast,
    fma,
    full,
    max_lanes,
    maximum,
    minimum,
    rows_of,
    sqrt,
    stacked,
    sum_lanes,
    view,
    where,
)
from ...runtime.vector import Lanes
from ..powers import rough_power

TILE, PANEL = cpu.TILE, cpu.PANEL
HALF_PANEL = PANEL // 2
LANES = 16  # a placed vector is padded with zeros to a multiple of this

# Placing a value v in the frame moves it by less than |v| * 2**-23. This also covers what underflows.
PLACING, TINY = 2.0**-22, 2.0**-50


class Codes(NamedTuple):
    """Vectors in groups: of PANEL rows (HALF_PANEL where words are int64), or of TILE queries."""

    words: np.ndarray  # [group][word][member]; a word is one float32 column, or four or eight 8-bit ones
    slacks: np.ndarray
    steps: np.ndarray  # these three are for `Products`: what a code of 1 stands for,
    norms: np.ndarray  # the squared length of the code,
    starts: np.ndarray  # and what cancels the offset in the queries' bytes


@methods
class Screen(NamedTuple):
    """The defaults suit a screen that keeps float32 columns and sums a term for each."""

    stretch: float
    p: float
    spread: float  # the distance between two vectors that differ by 1 in every column

    def code(
        self, placed: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        """Write vector i's words to `line` and return its distance from them. `peak` is max(|placed|)."""
        for j in range(0, placed.size, LANES):
            store(line, j, load(placed, j, LANES))
        return self.misplaced(peak)

    def misplaced(self, peak: float) -> float:
        return self.spread * (PLACING * peak + TINY)

    def reach(self, upper: Lanes, slack: Lanes) -> Lanes:
        """The reach of a query with this slack, once k rows have A + e(row) <= upper."""
        return self.stretch * (upper + slack) + slack

    def start(self, rows: Codes, at: int) -> Lanes:
        return full(np.float32(0), TILE, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        """The totals, with one more word of the queries (`a`) and of the rows (`b`) in them."""
        raise NotImplementedError

    def numbers(self, rows: Codes, at: int) -> Lanes:
        """What `finish` needs to know about a panel of rows."""
        return 0

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return total

    def power(self, distance: Lanes) -> Lanes:
        return distance

    def root(self, score: Lanes) -> Lanes:
        return score


@inline
def step_tile(screen: Screen, total: Lanes, words: np.ndarray, at: int, stride: int, panel: Lanes) -> Lanes:
    """`screen.step` for a tile of queries, whose words lie `stride` apart.

    It goes one query after another. LLVM keeps this order, and the whole tile at once would spill registers.
    """
    a, b, c, d, e, f = rows_of(total)
    a = screen.step(a, load(words, at, 1), panel)
    b = screen.step(b, load(words, at + stride, 1), panel)
    c = screen.step(c, load(words, at + 2 * stride, 1), panel)
    d = screen.step(d, load(words, at + 3 * stride, 1), panel)
    e = screen.step(e, load(words, at + 4 * stride, 1), panel)
    f = screen.step(f, load(words, at + 5 * stride, 1), panel)
    return stacked((a, b, c, d, e, f))


@methods
class Squares(Screen):
    """Euclidean distance in float32."""

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(a - b, a - b, total)

    def power(self, distance: Lanes) -> Lanes:
        return distance * distance

    def root(self, score: Lanes) -> Lanes:
        return sqrt(maximum(score, 0.0))


@methods
class Gaps(Screen):
    """Manhattan distance in float32."""

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return fma(abs(a - b), np.float32(self.p), total)  # p is 1: this leaves the adders to subtract


@methods
class Peaks(Screen):
    """Chebyshev distance in float32. With t = width ** (1 / p) it also serves large p."""

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return maximum(total, abs(a - b))


@methods
class Powers(Screen):
    """Any other p, through `rough_power`."""

    def misplaced(self, peak: float) -> float:
        return self.spread * (PLACING * peak + TINY) ** (self.p if self.p < 1 else 1.0)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return total + rough_power(abs(a - b), self.p)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return total if self.p < 1 else rough_power(total, 1 / self.p)


@methods
class Mismatches(Screen):
    """Hamming distance in float32. Values that round apart were apart, but not the reverse: t is infinite."""

    def misplaced(self, peak: float) -> float:
        return 0.0

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return where(a == b, total, total + 1)


@inline
def _nearest_whole(values: Lanes) -> Lanes:
    return (values + 1.5 * 2.0**23) - 1.5 * 2.0**23


@inline
def product_slack(error: float, norm: float) -> float:
    """The distance to a code, from the squares of its error and its length, for a score made of products.

    The score is norm + norm - 2 * dot, and its six roundings move it by less than 2**-21 times the sum of
    the norms. That moves its root by less than 2**-10.5 times the sum of the lengths. The rest of 2**-10
    covers placing the vector and computing the error.
    """
    return math.sqrt(error) + math.sqrt(norm) * 2.0**-10 + TINY


@methods
class Products(Squares):
    """Euclidean distance from 8-bit dot products. Each vector has its own step, so outliers harm no other."""

    def code(
        self, placed: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        levels, offset = (cpu.DOT_LEVELS, cpu.DOT_OFFSET) if query else (127, 0)
        step = np.float32((peak + TINY) / levels)
        error, squares, total = (
            full(np.float32(0), 1, LANES),
            full(np.int32(0), 1, LANES),
            full(np.int32(0), 1, LANES),
        )
        for j in range(0, placed.size, LANES):
            values = load(placed, j, LANES)
            rounded = _nearest_whole(values * (np.float32(1) / step))
            error = fma(values - rounded * step, values - rounded * step, error)
            whole = cast(rounded, np.int32)
            squares, total = squares + whole * whole, total + whole
            store(line, j >> 2, view(cast(whole + offset, np.int8), np.int32))
        norm = np.float64(step) * step * sum_lanes(squares)
        codes.steps[i], codes.norms[i] = -2 * step if query else step, norm
        codes.starts[i] = -cpu.DOT_OFFSET * sum_lanes(total)
        return product_slack(np.float64(sum_lanes(error)), norm)

    def start(self, rows: Codes, at: int) -> Lanes:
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
class GridGaps(Screen):
    """Manhattan distance between bytes. All vectors share one grid, whose step is the frame's unit."""

    def code(
        self, placed: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        total = full(np.float32(0), 1, LANES)
        for j in range(0, placed.size, LANES):
            rounded, error = _on_grid(load(placed, j, LANES))
            store(line, j >> 3, view(rounded, np.int64))
            total = total + error
        return sum_lanes(total) + self.misplaced(peak)

    def start(self, rows: Codes, at: int) -> Lanes:
        return full(0, TILE, HALF_PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        return total + packed.sum_gaps(a, b)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        return cast(cast(total, np.int32), np.float32)


@methods
class GridPeaks(Screen):
    """Chebyshev distance between bytes, on one grid."""

    def code(
        self, placed: np.ndarray, peak: float, line: np.ndarray, codes: Codes, i: int, query: bool
    ) -> float:
        largest = full(np.float32(0), 1, LANES)
        for j in range(0, placed.size, LANES):
            rounded, error = _on_grid(load(placed, j, LANES))
            store(line, j >> 2, view(rounded, np.int32))
            largest = maximum(largest, error)
        return max_lanes(largest) + self.misplaced(peak)

    def start(self, rows: Codes, at: int) -> Lanes:
        return full(np.int32(0), TILE, PANEL)

    def step(self, total: Lanes, a: Lanes, b: Lanes) -> Lanes:
        x, y = view(full(a, 1, PANEL), np.uint8), view(b, np.uint8)
        return view(maximum(view(total, np.uint8), maximum(x, y) - minimum(x, y)), np.int32)

    def finish(self, total: Lanes, numbers: Lanes, queries: Codes, q: int) -> Lanes:
        total = view(maximum(view(total, np.uint8), view(total >> 16, np.uint8)), np.int32)
        total = view(maximum(view(total, np.uint8), view(total >> 8, np.uint8)), np.int32)
        return cast(total & 255, np.float32)
