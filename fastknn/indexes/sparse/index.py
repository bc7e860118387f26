"""The index for sparse rows."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ...inputs import arrays, frames
from ...inputs.sparse import SparseRows, finite_csr
from ...kernels import sparse as kernel
from ...kernels.distance import SUMS
from ...kernels.sparse import LANES, Csr, Finalists, Postings, Scratch
from ...runtime import subnormals, threads
from ...runtime.buffers import aligned, frozen
from ...searching.plans import Plan
from ...searching.results import Collector
from ..base import Index
from ..metric import resolve

SEGMENT = 2**14  # rows to an inverted index: fewer keep the scores in cache, and send more to the referee
COMMON = 8  # a column is kept whole if more than one row in this many fills it
CHUNK = 256
_FORMS = {
    "euclidean": kernel.SQUARES,
    "sqeuclidean": kernel.SQUARES,
    "cosine": kernel.ANGLES,
    "manhattan": kernel.GAPS,
}


def _csr(matrix: Any, dtype: Any = None) -> Csr:
    parts = (matrix.data, dtype), (matrix.indices, np.int32), (matrix.indptr, np.int64)
    return Csr(*(frozen(np.ascontiguousarray(*part)) for part in parts))


def _without_zeros(matrix: Any) -> SparseRows:
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return SparseRows(matrix)


class _Segment:
    """Up to SEGMENT consecutive rows, and their inverted index."""

    def __init__(self, matrix: Any, form: int) -> None:
        self.matrix, self.rows = matrix, _csr(matrix)
        (count, width), self.longest = matrix.shape, np.diff(matrix.indptr).max()
        padded = -(-count // LANES) * LANES
        # Below 2**-400 the referee's squares may underflow, and the filter must not tell such rows apart.
        exponent = max(math.frexp(np.abs(matrix.data).max(initial=0))[1], -400)
        scale = 1.0 if form == kernel.ANGLES else math.ldexp(1, -exponent)
        values, bases = np.empty(matrix.nnz, np.float32), np.full(padded, np.inf, np.float32)
        kernel.encode(self.rows, form, scale, values, bases)

        # Where most columns are empty, only the others get numbers, and one more stands for the rest.
        self._filled = np.append(np.unique(matrix.indices), width) if width > 4 * matrix.nnz else None
        shape = count, width if self._filled is None else len(self._filled)
        columns = sparse.csr_array((values, self.terms(self.rows), matrix.indptr), shape).tocsc()
        heavy = np.flatnonzero(np.diff(columns.indptr) > count // COMMON + LANES)
        slots, common = np.full(shape[1], -1, np.int32), aligned((len(heavy), padded), np.float32)
        slots[heavy], common[:, count:] = np.arange(len(heavy)), 0
        if heavy.size:
            common[:, :count] = columns[:, heavy].T.toarray()
        places, offsets = columns.indices.astype(np.uint16), columns.indptr.astype(np.int64)
        self.postings = Postings(columns.data, places, offsets, slots, common, bases, scale, form)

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


@dataclasses.dataclass(frozen=True)
class _Segments:
    parts: tuple[_Segment, ...] = ()

    def __len__(self) -> int:
        return sum(part.matrix.shape[0] for part in self.parts)

    def joined(self) -> Any:
        return sparse.vstack([part.matrix for part in self.parts], "csr")


class SparseIndex(Index):
    """Exact search among sparse rows, such as TF-IDF text, through an inverted index.

    Rows are never made dense, and the distances have the bits that `BruteForce` gives for dense rows.

    Parameters
    ----------
    data : sparse matrix, shape (rows, columns)
        In any format. It is copied.
    metric : {"euclidean", "sqeuclidean", "manhattan", "cosine"}
    p, n_jobs
        As for `BruteForce`.

    Examples
    --------
    >>> import fastknn as fk, scipy.sparse
    >>> rows = scipy.sparse.csr_array([[1, 0, 0], [0, 3, 4]])
    >>> fk.SparseIndex(rows, "cosine").query([[0, 6, 8]], k=2)
    (array([[0., 1.]]), array([[1, 0]]))
    """

    __module__ = "fastknn"

    @subnormals.kept
    def __init__(
        self, data: Any, metric: str = "euclidean", *, p: float | None = None, n_jobs: int | None = None
    ) -> None:
        super().__init__(n_jobs)
        self._name = resolve(metric, 1, p).name
        if self._name not in _FORMS:
            raise ValueError(f"sparse rows take the metrics {', '.join(_FORMS)}, not {self._name!r}")
        rows = _without_zeros(finite_csr(data, "data"))
        self._width = rows.matrix.shape[1]
        if self._width >= 2**31:
            raise ValueError(f"data has {self._width:,} columns, but sparse rows must have fewer than 2**31")
        self._stored, self._columns = self._extended(_Segments(), rows), frames.column_names(data, "data")

    @property
    def data(self) -> Any:
        """A copy of the stored rows, as a CSR array."""
        return self._stored.joined()

    def __repr__(self) -> str:
        return f"<SparseIndex: {len(self)} rows, {self._width} columns, {self._name}>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, "metric": self._name}

    def _checked(self, values: Any, name: str) -> SparseRows:
        matrix = finite_csr(values, name, self._width)
        matrix.data = arrays.narrowed(matrix.data, self._stored.parts[0].matrix.dtype)
        return _without_zeros(matrix)

    def _extended(self, stored: _Segments, rows: SparseRows) -> _Segments:
        # A short segment is rebuilt only with at least half as many new rows, so each row is rebuilt rarely.
        kept, count = len(stored.parts), len(rows)
        while kept and (last := stored.parts[kept - 1].matrix.shape[0]) < min(SEGMENT, 2 * count):
            kept, count = kept - 1, count + last
        rest = [part.matrix for part in stored.parts[kept:]]
        matrix = sparse.vstack([*rest, rows.matrix], "csr") if rest else rows.matrix
        firsts, made = range(0, matrix.shape[0], SEGMENT), {}

        def make(first: int) -> None:
            own = matrix[first : first + SEGMENT] if len(firsts) > 1 else matrix
            made[first] = _Segment(own, _FORMS[self._name])

        threads.each(make, firsts, threads.count(self.n_jobs, 50 * matrix.nnz))
        return _Segments((*stored.parts[:kept], *map(made.__getitem__, firsts)))

    def _reaches(self, bounds: np.ndarray, scale: float) -> np.ndarray:
        """Distances in the filter's units, rounded up."""
        with np.errstate(over="ignore"):
            reaches = bounds * scale
            reaches *= reaches if self._name == "euclidean" else scale if self._name == "sqeuclidean" else 1
            return reaches * (1 + 2.0**-20)

    def _plan(
        self, stored: _Segments, queries: SparseRows | None, k: int | None, mask: np.ndarray | None
    ) -> Plan:
        matrix = stored.joined() if queries is None else queries.matrix
        asked, count, parts = _csr(matrix, np.float64), matrix.shape[0], stored.parts
        firsts = list(itertools.accumulate((part.matrix.shape[0] for part in parts), initial=0))
        postings = [
            part.postings if mask is None else part.allowing(mask[first:last])
            for part, (first, last) in zip(parts, itertools.pairwise(firsts), strict=True)
        ]
        longest = np.diff(asked.offsets).max() + max(part.longest for part in parts)
        width = min(SUMS * longest, self._width) + SUMS
        referee, room = resolve(self._name, width).referee, min(2 * (k or 128), SEGMENT) + 2 * LANES

        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            offsets, size = asked.offsets[chunk.start : chunk.stop + 1], chunk.stop - chunk.start
            own = slice(offsets[0], offsets[-1])
            some = Csr(asked.values[own], asked.columns[own], frozen(offsets - offsets[0]))
            found = Finalists(
                np.empty((size, room)), np.empty((size, room), np.int64), *np.empty((2, size), np.int64)
            )
            spare = (
                np.empty(SEGMENT + LANES, np.int32),
                np.empty(some.values.size, np.float32),
                np.zeros((2, width)),
            )
            for first, part, inverted in zip(firsts, parts, postings, strict=False):
                terms, scratch = part.terms(some), Scratch(aligned(inverted.bases.shape, np.float32), *spare)
                found.cursors.fill(0)
                while found.cursors.min() < inverted.bases.size:
                    reaches = self._reaches(collector.bounds(), inverted.factor)
                    kernel.search(
                        referee, part.rows, inverted, some, terms, reaches, collector.k, found, scratch
                    )
                    collector.take(found.measured, found.indices + first, found.counts)
                    yield 0
                yield size * part.matrix.shape[0]

        filled = matrix.nnz / count + parts[0].matrix.nnz / parts[0].matrix.shape[0] + 1
        team = threads.count(self.n_jobs, count * (2 * len(stored) + 30 * filled * (k or 1)))
        size = max(1, min(CHUNK, int(2**24 / (filled * room)), 2**18 // room))
        return Plan(search, team, threads.spans(count, size, team), [slice(0, len(stored))])
