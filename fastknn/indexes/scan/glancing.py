"""Calling the direct scan: for part of a planned search, or at once for the whole of a small one."""

import functools
import math
from typing import Any

import numpy as np

from ...inputs import arrays, checks
from ...kernels.scan import direct, glances
from ...runtime import cpu, work
from ...runtime.buffers import frozen
from ...runtime.jit import entry
from ...searching.results import Collector, Nearest
from ..metric import ALIASES, Metric, resolve
from .ladder import MOST_COLUMNS

AT_ONCE = 400_000  # cycles up to which no plan could gain what making it takes

_GLANCES = {
    "euclidean": glances.SquaresGlance,
    "sqeuclidean": glances.SquaresGlance,
    "manhattan": glances.GapsGlance,
    "chebyshev": glances.PeaksGlance,
    "cosine": glances.AnglesGlance,
    "hamming": glances.Glance,
}
_EVERY_ROW, _NO_RADII, _NO_COUNTS = np.empty(0, np.uint8), np.empty(0), np.empty(0, np.int64)
_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
_REAL = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))


class Glancer:
    """The direct scan under one metric, for rows of one width and type."""

    def __init__(self, metric: Metric, width: int, dtype: np.dtype) -> None:
        rounding = (width + 32) * 2.0**-22
        floor = rounding if metric.name == "cosine" else width * 2.0**-120
        self._glance = _GLANCES[metric.name](metric.referee, 1 + rounding + 2 / glances.MOVED, floor)
        self._dtype, self._floats = dtype, np.promote_types(dtype, np.float32)
        registers = width * self._floats.itemsize / cpu.REGISTER_BYTES
        self._along = 2.3 + 1.1 * math.ceil(registers)  # cycles for a pair, among few queries and among more
        self._across = 0.6 + registers * (0.65 if metric.p == 2 else 1)
        self._turning = 5 * math.ceil(registers)  # and for a row
        self._finalist = 30 + 1.3 * metric.cost
        self._scan: Any = None

    def cycles(self, queries: int, rows: int, k: int) -> float:
        """The time that a search would compute for."""
        if queries <= direct.TILE:
            each = queries * self._along
        else:
            each = (queries + 2) * self._across + (queries // direct.BATCH + 1) * self._turning
        spans = rows // direct.SPAN  # each is merged into the nearest k, though ever fewer of its rows pass
        return rows * each + queries * (500 + k * (self._finalist * (1 + spans.bit_length()) + 6 * spans))

    def _compiled(self) -> Any:
        queries, rows, table = (np.empty((0, 0), dtype) for dtype in (float, self._dtype, np.int64))
        inputs = self._glance, frozen(queries), frozen(rows), 0, frozen(_EVERY_ROW), frozen(_NO_RADII)
        outputs = table, table, _NO_COUNTS, False, np.empty(0, self._floats), _NO_COUNTS
        self._scan = entry(direct.scan, *inputs, *outputs)
        return self._scan

    def _run(
        self,
        queries: np.ndarray,
        rows: np.ndarray,
        first: int,
        allowed: np.ndarray,
        radii: np.ndarray,
        distances: np.ndarray,
        indices: np.ndarray,
        counts: np.ndarray,
        k: int,
        whole: bool,
    ) -> bool:
        """`direct.scan`, which writes its keys straight to `distances`. False after trouble."""
        floats, words = direct.scratch_sizes(len(queries), len(rows), rows.shape[1], k)
        measured = (self._scan or self._compiled())(
            self._glance, queries, rows, first, allowed, radii, distances, indices, counts, whole,
            np.empty(floats, self._floats), np.empty(words, _INT64),
        )  # fmt: skip
        work.add("referee calls", measured)
        return measured != direct.TROUBLE

    def offer(
        self, queries: np.ndarray, rows: np.ndarray, first: int, mask: np.ndarray | None, collector: Collector
    ) -> bool:
        """Offer rows, numbered from `first`, to float64 queries. False if one of them is not finite."""
        inputs = np.ascontiguousarray(queries), rows, first, _EVERY_ROW if mask is None else mask
        if isinstance(collector, Nearest):
            return self._run(
                *inputs, _NO_RADII, collector.keys, collector.indices, _NO_COUNTS, collector.k, False
            )
        found = _lists(len(queries), len(rows))
        if sound := self._run(*inputs, np.ascontiguousarray(collector.radii), *found, 0, False):
            collector.take(*found)
        return sound

    def nearest(self, queries: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
        shape = len(queries), k
        distances, indices = np.empty(shape), np.empty(shape, _INT64)
        if self._run(queries, rows, 0, _EVERY_ROW, _NO_RADII, distances, indices, _NO_COUNTS, k, True):
            return distances, indices
        return None

    def within(self, queries: np.ndarray, rows: np.ndarray, r: float) -> tuple[np.ndarray, np.ndarray] | None:
        count = len(queries)
        distances, indices, counts = _lists(count, len(rows))
        if not self._run(
            queries, rows, 0, _EVERY_ROW, np.array([r] * count), distances, indices, counts, 0, True
        ):
            return None
        lists = np.empty(count, object), np.empty(count, object)
        for q, found in enumerate(counts.tolist()):
            lists[0][q], lists[1][q] = indices[q, :found].copy(), distances[q, :found].copy()
        return lists


def _lists(queries: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for every distance and index, and empty counts. Only the pages that are written cost anything."""
    return np.empty((queries, rows)), np.empty((queries, rows), _INT64), np.zeros(queries, _INT64)


@functools.lru_cache(64)
def _named(name: str, width: int, dtype: np.dtype) -> Glancer | None:
    name = ALIASES.get(name, name)
    if name not in _GLANCES or not 0 < width <= MOST_COLUMNS or dtype not in checks.STORAGE:
        return None
    return Glancer(resolve(name, width), width, dtype)


def plain_name(metric: Metric) -> str | None:
    """The metric's name, if it has a glance. The name alone then says all about it."""
    return metric.name if metric.weights is None and metric.name in _GLANCES else None


def glancer(metric: Metric, rows: np.ndarray) -> Glancer | None:
    name = plain_name(metric)
    return _named(name, rows.shape[1], rows.dtype) if name else None


def _for_small(rows: Any, queries: Any, k: int, metric: Any) -> Glancer | None:
    """The glancer for a search that is small, of arrays that need no more checks than the kernel makes."""
    if type(rows) is type(queries) is np.ndarray and rows.ndim == 2 == queries.ndim and type(metric) is str:
        (size, width), (count, columns), flags = rows.shape, queries.shape, rows.flags
        if (
            width == columns
            and flags.c_contiguous
            and flags.aligned
            and queries.dtype in _REAL
            and (own := _named(metric, width, rows.dtype))
            and k <= size
            and count
            and own.cycles(count, size, k) < AT_ONCE
        ):
            return own
    return None


def _exact(queries: np.ndarray) -> np.ndarray:
    if queries.itemsize == 8 and queries.dtype is not _FLOAT64:
        queries = arrays.as_float64(queries, "queries")
    return queries.astype(_FLOAT64, "C")


def nearest_at_once(rows: Any, queries: Any, k: Any, metric: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """The whole of a small, ordinary search in one kernel call. None for any other, or any error."""
    if type(k) is int and k > 0 and (own := _for_small(rows, queries, k, metric)):
        return own.nearest(_exact(queries), rows, k)
    return None


def within_at_once(rows: Any, queries: Any, r: Any, metric: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Likewise for one radius. The indices come first."""
    if isinstance(r, float) and r >= 0 and (own := _for_small(rows, queries, 1, metric)):
        return own.within(_exact(queries), rows, r)
    return None
