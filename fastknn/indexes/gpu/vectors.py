"""The scan of `BruteForce`, with its screens on the device."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.gpu.vectors import TILE, Limits, kernels
from ...kernels.scan.filters import Products
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ...searching.plans import Plan
from ...searching.results import Collector
from ..metric import Metric
from ..scan.ladder import Rung
from ..scan.screening import finalist_cost
from .finalists import FINALISTS, Finalists
from .resident import Resident

SEGMENT = 2**20  # the most rows that are encoded and scored together
MEMBERS = 64  # rows in a group: fewer are read again, but more bounds are written
TABLE = 2**30  # the most scores held at once
PADDING = 32  # of vectors and of 8-bit columns; the tensor cores' fast kernels want a multiple of 16


class Codes(NamedTuple):
    words: Array  # int8 [vector][column], or float32 [column][vector]
    numbers: Array


def _encode(rung: Rung, vectors: Array) -> Codes:
    xp, (screen, frame, _), (count, width) = gpu.arrays(), rung.fitted, vectors.shape
    places, products = count + -count % PADDING, rung.kind is Products
    words = (
        xp.zeros((places, width + -width % PADDING), np.int8)
        if products
        else xp.zeros((width, places), np.float32)
    )
    numbers = xp.zeros((3, places), np.float32)
    numbers[0, count:] = np.nan
    limits = Limits(frame.unit, frame.limit, frame.floor, frame.margin)
    placing = gpu.upload(frame.centre), gpu.upload(frame.factors)
    out = words if products else words.T, numbers
    gpu.launch(kernels(rung.kind).encode, count, screen, limits, *placing, vectors, *out)
    return Codes(words, numbers)


class _Tile:
    """The scores of some queries against a segment, and the groups of rows that each query can reach."""

    def __init__(self, rung: Rung, rows: Codes, queries: Codes, part: slice, reaches: Array, k: int) -> None:
        xp, own, screen = gpu.arrays(), kernels(rung.kind), rung.fitted[0]
        padded = slice(part.start, part.stop + -part.stop % TILE)
        numbers, count = xp.ascontiguousarray(queries.numbers[:, padded]), part.stop - part.start
        if rung.kind is Products:
            table = gpu.products(queries.words[padded], rows.words)
        else:
            table = xp.empty((numbers.shape[1], rows.numbers.shape[1]), np.float32)
            words = xp.ascontiguousarray(queries.words[:, padded])
            gpu.launch(own.differences, table.size // 32, screen, rows.words, words, table)

        places = table.shape[1]
        self.groups = max(min(places, 2048), min(places, 4 * k), places // MEMBERS) // PADDING * PADDING
        self.members = -(-places // self.groups)
        lowers = xp.empty((len(table), self.groups), np.float32)
        uppers = xp.full((len(table), min(4 * k + 24, self.groups) if k <= places else 1), np.inf, np.float32)
        bounding = screen, table, rows.numbers, numbers, lowers, uppers
        gpu.launch(own.bound_groups, lowers.size // TILE, *bounding)
        if k <= uppers.shape[1]:
            kth = xp.sort(uppers[:count], axis=1)[:, k - 1]
            reaches = xp.minimum(reaches, screen.reach(kth, numbers[0, :count]))
        self.live = xp.flatnonzero(lowers[:count] <= reaches[:, None])
        self._collect, self._arguments = own.collect, (screen, table, rows.numbers, numbers, reaches)
        self._pieces = threads.spans(len(self.live), 16 * FINALISTS // self.members)
        self._first = self._passed(self._pieces[0]) if self._pieces else xp.empty(0)

    def _passed(self, piece: slice) -> Array:
        xp, live = gpu.arrays(), self.live[piece]
        passed = xp.empty((len(live), self.members), bool)
        gpu.launch(self._collect, passed.size, *self._arguments, live, passed, self.groups)
        return xp.flatnonzero(passed)

    def exceeds(self, finalists: float) -> bool:
        """Whether more rows than that seem to be in reach."""
        return len(self._first) * len(self._pieces) > finalists

    def finalists(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pieces of the list of (query, row) in reach, in order of query."""
        for piece in self._pieces:
            passed = self._passed(piece) if piece.start else self._first
            for span in threads.spans(len(passed), FINALISTS):
                pairs, members = divmod(passed[span], self.members)
                queries, groups = divmod(self.live[piece][pairs], self.groups)
                yield gpu.download(queries), gpu.download(groups + members * self.groups)


class DeviceScan:
    """A segment on the device holds its rows, and their codes for the first screen."""

    def __init__(self, metric: Metric, rungs: list[Rung], rows: np.ndarray, n_jobs: int | None) -> None:
        self.rows, self._metric, self._rungs, self._n_jobs = rows, metric, rungs, n_jobs
        self._resident = Resident()
        free, row_bytes = self._resident.free, rows.strides[0] + 5 * rows.shape[1] + 2 * PADDING
        self._segments = threads.spans(len(rows), min(SEGMENT, free // 16 // row_bytes))
        self._table = min(TABLE, free // 64)

    def plan(self, queries: np.ndarray, k: int | None, mask: np.ndarray | None) -> Plan:
        def search(chunk: slice, _: slice, collector: Collector) -> Iterator[float]:
            with gpu.using(self._resident.device):
                sent = gpu.upload(queries[chunk], self._n_jobs)
                for segment in self._segments:
                    yield from self._scan(segment, queries[chunk], sent, mask, collector)

        size = min(2**16, FINALISTS // (k or 1), self._table // 8 // self.rows.shape[1])
        return Plan(search, 1, threads.spans(len(queries), size), [slice(0, len(self.rows))])

    def _send(self, segment: slice) -> tuple[Array, ...]:
        rows = gpu.upload(self.rows[segment], self._n_jobs)
        return rows, *_encode(self._rungs[0], rows)

    def _scan(
        self, segment: slice, queries: np.ndarray, sent: Array, mask: np.ndarray | None, collector: Collector
    ) -> Iterator[float]:
        """Go through the queries a tile at a time, and to the next screen once one lets too much by."""
        (rows, *first_codes), k = self._resident.fetch(segment, self._send), collector.k

        def measure(part: slice, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return self._metric.measure(queries[part].astype(np.float64), self.rows, indices, counts)

        def tiles(rung: Rung) -> Callable[[slice], _Tile]:
            codes, own = (
                Codes(*first_codes) if rung is self._rungs[0] else _encode(rung, rows),
                _encode(rung, sent),
            )
            if mask is not None:
                codes = Codes(codes.words, codes.numbers.copy())
                codes.numbers[0, : len(rows)][gpu.upload(~mask[segment])] = np.nan
            reaches = gpu.upload(rung.reaches(collector.bounds(), gpu.download(own.numbers[0])))
            return lambda part: _Tile(rung, codes, own, part, reaches[part], k)

        finalists = Finalists(
            len(queries), measure, 500 + finalist_cost(self._metric), collector, self._n_jobs
        )
        tile_of, *sharper = tiles(self._rungs[0]), *self._rungs[1:]
        for part in threads.spans(len(queries), max(TILE, self._table // len(rows)), 1, TILE):
            tile, count = tile_of(part), part.stop - part.start
            # The device scores a pair in float32 about a thousand times faster than the host measures one.
            if sharper and tile.exceeds(count * (len(rows) / 1000 + 8 * min(k, len(rows) / 1000) + 64)):
                del tile
                tile_of = tiles(sharper.pop(0))
                tile = tile_of(part)
            for chosen, indices in tile.finalists():
                yield from finalists.add(chosen + part.start, indices + segment.start)
            del tile
            yield count * len(rows)
        yield from finalists.settle()
