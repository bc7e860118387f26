"""The state of a sparse index: its rows in segments, each with an inverted index."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...inputs import arrays
from ...inputs.sparse import Matrix, SparseRows, finite_csr
from ...kernels import sparse as kernel
from ...kernels.distance import SUMS
from ...kernels.sparse import LANES, Csr, Measured, Postings, Scratch
from ...metrics.vector import VectorMetric
from ...runtime import threads, work
from ...runtime.buffers import aligned, frozen
from ...runtime.threads import Progress
from ...searching import costs
from ...searching.plans import Extensible, Plan
from ...searching.results import ResultSet

SEGMENT = 2**14  # rows to an inverted index: fewer keep the scores in cache, and let more pass the filter
COMMON = 8  # a column is kept whole if more than one row in this many fills it
CHUNK = 256
MOST_MEASURED = 2**19  # distances that a task holds between merges, where the filter lets many rows pass


class Route(NamedTuple):
    chunk: int  # queries in a task
    capacity: int  # rows that are measured for each, between merges, at first
    cycles: float


def _csr(matrix: Matrix, dtype: type | None = None) -> Csr:
    parts = (matrix.data, dtype), (matrix.indices, np.int32), (matrix.indptr, np.int64)
    return Csr(*(frozen(np.ascontiguousarray(*part)) for part in parts))


def without_zeros(matrix: Matrix) -> Matrix:
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


def _typical_peak(matrix: Matrix) -> float:
    """The median of the largest magnitudes in a sample of the rows that are not empty."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    spans = (slice(*matrix.indptr[row : row + 2]) for row in filled[:: len(filled) // 16 + 1])
    peaks = sorted(float(np.abs(matrix.data[span]).max()) for span in spans)
    return peaks[len(peaks) // 2] if peaks else 0.0


class _Segment:
    """Up to SEGMENT consecutive rows, and their inverted index."""

    def __init__(self, matrix: Matrix, form: int) -> None:
        self.matrix, self.rows = matrix, _csr(matrix)
        (count, width), self.longest = matrix.shape, np.diff(matrix.indptr).max()
        padded = -(-count // LANES) * LANES
        # Below 2**-400 exact squares may underflow, and the filter must not tell such rows apart.
        exponent = max(math.frexp(_typical_peak(matrix))[1], -400)
        scale = 1.0 if form == kernel.ANGLES else math.ldexp(1, -exponent)
        values, bases = np.empty(matrix.nnz, np.float32), np.full(padded, np.inf, np.float32)
        kernel.encode(self.rows, form, scale, values, bases, whole := np.zeros(padded, np.uint8))

        # Where most columns are empty, only the others get numbers, and one more stands for the rest.
        self._filled: np.ndarray | None = None
        terms = self.rows.columns
        if width > 8 * matrix.nnz:
            filled, terms = np.unique(terms, return_inverse=True)
            self._filled = np.append(filled, width)
        shape = count, width if self._filled is None else len(self._filled)
        columns = sparse.csr_array((values, terms, matrix.indptr), shape).tocsc()
        heavy = np.flatnonzero(np.diff(columns.indptr) > count // COMMON + LANES)
        slots, common = np.full(shape[1], -1, np.int32), aligned((len(heavy), padded), np.float32)
        slots[heavy], common[:, count:] = np.arange(len(heavy)), 0
        if heavy.size:
            common[:, :count] = columns[:, heavy].T.toarray()
        places, offsets = columns.indices.astype(np.uint16), columns.indptr.astype(np.int64)
        self.postings = Postings(columns.data, places, offsets, slots, common, bases, whole, scale, form)

    def terms(self, rows: Csr) -> np.ndarray:
        """The columns of `rows`, as the inverted index numbers them."""
        if self._filled is None:
            return rows.columns
        places = np.searchsorted(self._filled, rows.columns)
        return frozen(
            np.where(self._filled[places] == rows.columns, places, len(self._filled) - 1).astype(np.int32)
        )

    def allowing(self, mask: np.ndarray) -> Postings:
        bases = self.postings.bases.copy()
        bases[: len(mask)][~mask] = np.inf
        return self.postings._replace(bases=bases)


class Inverted(Extensible):
    metric: VectorMetric

    def __init__(self, metric: VectorMetric, width: int, segments: tuple[_Segment, ...] = ()) -> None:
        """The metric may be for any width."""
        self.metric, self.width, self._segments = metric, width, segments

    def __len__(self) -> int:
        return sum(segment.matrix.shape[0] for segment in self._segments)

    def matrix(self) -> Matrix:
        return sparse.vstack([segment.matrix for segment in self._segments], "csr")

    def arguments(self) -> dict[str, Any]:
        return {"data": self.matrix(), "metric": self.metric.name}

    def queries(self, values: Any, name: str, n_jobs: int | None) -> SparseRows:
        return SparseRows(without_zeros(finite_csr(values, name, self.width)))

    def own_queries(self) -> SparseRows:
        return SparseRows(self.matrix())

    def extended(self, values: Any, n_jobs: int | None) -> "Inverted":
        matrix = self.queries(values, "rows", n_jobs).matrix
        matrix.data = arrays.narrowed(matrix.data, self._segments[0].matrix.dtype)
        return self.with_matrix(matrix, n_jobs) if matrix.shape[0] else self

    def with_matrix(self, matrix: Matrix, n_jobs: int | None) -> "Inverted":
        # A short segment is rebuilt only with at least half as many new rows, so each row is rebuilt rarely.
        kept, count = len(self._segments), matrix.shape[0]
        while kept and (last := self._segments[kept - 1].matrix.shape[0]) < min(SEGMENT, 2 * count):
            kept, count = kept - 1, count + last
        rest = [segment.matrix for segment in self._segments[kept:]]
        matrix = sparse.vstack([*rest, matrix], "csr") if rest else matrix
        firsts, made = range(0, matrix.shape[0], SEGMENT), {}

        def make(first: int) -> None:
            rows = matrix[first : first + SEGMENT] if len(firsts) > 1 else matrix
            made[first] = _Segment(rows, self.metric.sparse_form)

        threads.each(make, firsts, threads.count(n_jobs, costs.SPARSE_INDEXING * matrix.nnz))
        return Inverted(self.metric, self.width, (*self._segments[:kept], *map(made.__getitem__, firsts)))

    def _in_filter_units(self, distances: np.ndarray, scale: float) -> np.ndarray:
        """Rounded up."""
        form = self.metric.sparse_form
        with np.errstate(over="ignore", under="ignore"):
            scaled = self.metric.proper_distance(distances) * scale
            scaled = (
                scaled if form == kernel.ABSOLUTE else scaled * scaled / (2 if form == kernel.ANGLES else 1)
            )
            return scaled * (1 + 2.0**-20)

    def route(self, queries: SparseRows, k: int | None, mask: np.ndarray | None) -> Route:
        count, stored = len(queries), self._segments[0].matrix
        values = queries.matrix.nnz / max(count, 1) + stored.nnz / stored.shape[0] + 1  # in a pair
        capacity = min(2 * (k or 128), SEGMENT) + 2 * LANES
        chunk = max(1, min(CHUNK, int(2**24 / (values * capacity)), 2**18 // capacity))
        cycles = count * (costs.SPARSE_ROW * len(self) + costs.SPARSE_VALUE * values * (k or 1))
        return Route(chunk, capacity, cycles)._replace(**self.requested)

    def plan(self, queries: SparseRows, k: int | None, mask: np.ndarray | None, n_jobs: int | None) -> Plan:
        route, segments = self.route(queries, k, mask), self._segments
        firsts = list(itertools.accumulate((segment.matrix.shape[0] for segment in segments), initial=0))
        postings = [
            segment.postings if mask is None else segment.allowing(mask[first:last])
            for segment, (first, last) in zip(segments, itertools.pairwise(firsts), strict=True)
        ]
        longest = np.diff(queries.matrix.indptr).max() + max(segment.longest for segment in segments)
        width = int(min(longest, self.width)) + SUMS
        metric = type(self.metric)(width).compiled

        def task(chunk: SparseRows, _: slice, results: ResultSet, advance: Progress) -> None:
            some, (counts, cursors) = _csr(chunk.matrix, np.float64), np.empty((2, len(chunk)), np.int64)
            capacity, most = route.capacity, min(SEGMENT + LANES, MOST_MEASURED // len(chunk))
            spare = (
                np.empty(SEGMENT + LANES, np.int32),
                np.empty(some.values.size, np.float32),
                np.zeros((2, width)),
            )
            for first, segment, inverted in zip(firsts, segments, postings, strict=False):
                terms = segment.terms(some)
                scratch = Scratch(aligned(inverted.bases.shape, np.float32), *spare)
                cursors.fill(0)
                while cursors.min() < inverted.bases.size:
                    if cursors.any():  # each call scores the rows afresh
                        capacity = max(capacity, min(4 * capacity, most))
                    shape = len(chunk), capacity
                    found = Measured(np.empty(shape), np.empty(shape, np.int64), counts, cursors)
                    thresholds = self._in_filter_units(results.thresholds(), inverted.scale)
                    kernel.search(
                        metric, segment.rows, inverted, some, terms, thresholds, results.k, found, scratch
                    )
                    results.admit(found.measured, found.indices, found.counts, first)
                    work.add("exact distances", counts)
                    advance(0)
                advance(len(chunk) * segment.matrix.shape[0])

        return Plan(task, queries, len(self), threads.count(n_jobs, route.cycles), route.chunk)
