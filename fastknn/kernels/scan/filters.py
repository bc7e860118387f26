"""Filters: cheap estimates of a distance, each with a bound on its error.

Let D be an increasing function of the exact distance, which the filter chooses, and A its estimate of D. Each
row and each query has an error bound e, and the filter has factors s, t >= 1 that cover its own rounding and
that of the exact distance, so that

    A <= s * D + e(row) + e(query)        and        D <= t * (A + e(row) + e(query)).

So a row with D <= R has A <= threshold + e(row), where threshold = s * R + e(query), and no other row need be
refined. If k rows have A + e(row) <= U, then R = t * (U + e(query)) holds k rows.

A filter's score is `power(A)`, which can save a root for each pair. A score of NaN, or an error of infinity,
marks a pair that the filter cannot judge, which always passes. An error of NaN marks a masked or padding row,
which never does.

`quantised` has the filters that read codes, and `in_place` those that read the rows themselves.
"""

from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...runtime.jit import methods
from ...runtime.vector import Lanes
from ..distance import Distance

LANES = 16
WORD = 64  # rows to a word of marks
WORDS = 32
# The most rows scored at a time: more find a first threshold sooner, and leave the cache.
BLOCK = WORD * WORDS
Data: TypeAlias = Any  # what one class of filter needs beside the rows


class Block(NamedTuple):
    """Rows [start, stop), and their scores for a batch of queries."""

    start: int
    stop: int
    errors: np.ndarray  # float32: e(row), padded to whole words
    scores: np.ndarray  # float32: the t-th query's start at t * pitch
    pitch: int


class Bounds(NamedTuple):
    margin: float  # s
    stretch: float  # s * t, which is infinite if A bounds D only from below
    floor: float = 0.0  # the least e, for errors that do not shrink with the distance
    scale: float = 1.0  # these three are for quantised filters: D over the metric's `proper_distance`,
    p: float = 2.0  # the order of that distance,
    spread: float = 1.0  # and D for two vectors that differ by 1 in every column


@methods
class Filter(Bounds):
    """In its methods, `space` holds its form of the queries."""

    # For quantised filters: the columns in a word of codes, and its size.
    columns: ClassVar[int] = 1
    word_bytes: ClassVar[int] = 4
    instructions: ClassVar[float] = 1.0  # cycles for a register of words, or of columns

    def threshold_for(self, metric: Distance, distance: float, error: float) -> float:
        """The threshold of a query with this error, if no row beyond that exact distance is wanted."""
        raise NotImplementedError

    def threshold_from(self, upper: Lanes, error: Lanes) -> Lanes:
        """The threshold of a query with this error, once k rows have A + e(row) <= upper."""
        return self.stretch * (upper + error) + error

    def power(self, estimate: Lanes) -> Lanes:
        return estimate

    def root(self, score: Lanes) -> Lanes:
        return score

    def batch(self) -> int:
        """How many queries are scored together."""
        raise NotImplementedError

    def space_bytes(self, data: Data, count: int, width: int) -> int:
        raise NotImplementedError

    def prepare(
        self, metric: Distance, data: Data, queries: np.ndarray, errors: np.ndarray, space: np.ndarray
    ) -> None:
        """Write the float64 queries to `space`, in the filter's form, and each one's e to `errors`."""

    def has_row_errors(self) -> bool:
        """Whether any e(row) is above 0."""
        return False

    def row_errors(self, data: Data, start: int, out: np.ndarray) -> None:
        """Write e(row) for the rows from `start`, if the filter `has_row_errors`."""

    def score(
        self,
        metric: Distance,
        data: Data,
        rows: np.ndarray,
        queries: np.ndarray,
        q: int,
        thresholds: np.ndarray,
        block: Block,
        space: np.ndarray,
    ) -> bool:
        """Score the batch that starts at query q. Returns False if it has read a row that is not finite."""
        raise NotImplementedError

    def flagged(self, t: int, space: np.ndarray) -> int:
        """A bit for each word of rows in which the batch's t-th query may have one within its threshold."""
        return -1
