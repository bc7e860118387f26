"""The scan of `BruteForce`, with its filters on the device."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.gpu.vectors import TILE, Limits, kernels_for
from ...kernels.scan.quantised import Int8Euclidean, Quantised
from ...metrics.vector import VectorMetric
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ...runtime.threads import Progress
from ...runtime.vector import Lanes
from ...searching import costs
from ...searching.plans import Plan, Queries
from ...searching.results import ResultSet
from ..scan import routes
from ..scan.quantiser import Quantiser
from .candidates import CANDIDATES, Candidates
from .resident import Resident

SEGMENT = 2**20  # the most rows that are encoded and scored together
MEMBERS = 64  # rows in a group: fewer are read again, but more bounds are written
TABLE = 2**30  # the most scores held at once
PADDING = 32  # of vectors and of 8-bit columns; the tensor cores' fast kernels want a multiple of 16


class _Codes(NamedTuple):
    words: Array  # int8 [vector][column], or float32 [column][vector]
    numbers: Array


def _encode(quantiser: Quantiser, vectors: Array) -> _Codes:
    xp, filter, affine, (count, width) = gpu.arrays(), quantiser.filter, quantiser.affine, vectors.shape
    places, products = count + -count % PADDING, type(filter) is Int8Euclidean
    shape = (places, width + -width % PADDING) if products else (width, places)
    words = xp.zeros(shape, np.int8 if products else np.float32)
    numbers = xp.zeros((3, places), np.float32)
    numbers[0, count:] = np.nan
    limits = Limits(affine.unit, affine.limit)
    transform = gpu.upload(affine.centre), gpu.upload(affine.factors)
    out = words if products else words.T, numbers
    gpu.launch(kernels_for(filter).encode, count, filter, limits, *transform, vectors, *out)
    return _Codes(words, numbers)


class _Tile:
    """The scores of some queries against a segment, and the groups of rows that may pass for each."""

    def __init__(
        self, filter: Quantised, rows: _Codes, queries: _Codes, part: slice, thresholds: Array, k: int
    ) -> None:
        xp, compiled = gpu.arrays(), kernels_for(filter)
        padded = slice(part.start, part.stop + -part.stop % TILE)
        numbers, count = xp.ascontiguousarray(queries.numbers[:, padded]), part.stop - part.start
        if type(filter) is Int8Euclidean:
            table = gpu.products(queries.words[padded], rows.words)
        else:
            table = xp.empty((numbers.shape[1], rows.numbers.shape[1]), np.float32)
            words = xp.ascontiguousarray(queries.words[:, padded])
            gpu.launch(compiled.differences, table.size // 32, filter, rows.words, words, table)

        places = table.shape[1]
        self.groups = max(min(places, 2048), min(places, 4 * k), places // MEMBERS) // PADDING * PADDING
        self.members = -(-places // self.groups)
        lowers = xp.empty((len(table), self.groups), np.float32)
        uppers = xp.full((len(table), min(4 * k + 24, self.groups) if k <= places else 1), np.inf, np.float32)
        bounding = filter, table, rows.numbers, numbers, lowers, uppers
        gpu.launch(compiled.bound_groups, lowers.size // TILE, *bounding)
        if k <= uppers.shape[1]:
            kth = xp.sort(uppers[:count], axis=1)[:, k - 1]
            thresholds = xp.minimum(thresholds, filter.threshold_from(kth, numbers[0, :count]))
        self.live = xp.flatnonzero(lowers[:count] <= thresholds[:, None])
        self._collect, self._arguments = compiled.collect, (filter, table, rows.numbers, numbers, thresholds)
        self._pieces = threads.spans(len(self.live), 16 * CANDIDATES // self.members)
        self._first = self._passed(self._pieces[0]) if self._pieces else xp.empty(0)

    def _passed(self, piece: slice) -> Array:
        xp, live = gpu.arrays(), self.live[piece]
        passed = xp.empty((len(live), self.members), bool)
        gpu.launch(self._collect, passed.size, *self._arguments, live, passed, self.groups)
        return xp.flatnonzero(passed)

    def exceeds(self, candidates: float) -> bool:
        """Whether more rows than that seem to pass."""
        return len(self._first) * len(self._pieces) > candidates

    def candidates(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pieces of the list of (query, row) that pass, in order of query."""
        for piece in self._pieces:
            passed = self._passed(piece) if piece.start else self._first
            for span in threads.spans(len(passed), CANDIDATES):
                pairs, members = divmod(passed[span], self.members)
                queries, groups = divmod(self.live[piece][pairs], self.groups)
                yield gpu.download(queries), gpu.download(groups + members * self.groups)


class DeviceScan:
    """A segment on the device holds its rows, and their codes for the first filter."""

    def __init__(self, metric: VectorMetric, rows: np.ndarray, n_jobs: int | None) -> None:
        self.rows, self._metric, self._n_jobs = rows, metric, n_jobs
        kinds = routes.quantised_filters(metric, cuda=True)
        self._quantisers = [Quantiser.fit(kind, metric, rows) for kind in kinds]
        self._resident = Resident()
        free, row_bytes = self._resident.free, rows.strides[0] + 5 * rows.shape[1] + 2 * PADDING
        self._segments = threads.spans(len(rows), min(SEGMENT, free // 16 // row_bytes))
        self._table = min(TABLE, free // 64)

    def plan(self, queries: Queries, k: int | None, mask: np.ndarray | None) -> Plan:
        def task(chunk: Queries, _: slice, results: ResultSet, advance: Progress) -> None:
            dense = np.asarray(chunk)
            with gpu.using(self._resident.device):
                sent = self._upload(dense, query=True)
                for segment in self._segments:
                    self._scan(segment, dense, sent, mask, results, advance)

        size = min(2**16, CANDIDATES // (k or 1), self._table // 8 // self.rows.shape[1])
        return Plan(task, queries, len(self.rows), 1, max(size, 1))

    def _upload(self, vectors: np.ndarray, query: bool) -> Array:
        return gpu.upload(self._quantisers[0].points(vectors, query)[0], self._n_jobs)

    def _send(self, segment: slice) -> tuple[Array, ...]:
        rows = self._upload(self.rows[segment], query=False)
        return rows, *_encode(self._quantisers[0], rows)

    def _scan(
        self,
        segment: slice,
        queries: np.ndarray,
        sent: Array,
        mask: np.ndarray | None,
        results: ResultSet,
        advance: Progress,
    ) -> None:
        """Go through the queries a tile at a time, and to the next filter once too many rows pass."""
        (rows, *first_codes), k = self._resident.fetch(segment, self._send), results.k

        def measure(part: slice, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return self._metric.measure(queries[part].astype(np.float64), self.rows, indices, counts)

        def tiles(quantiser: Quantiser) -> Callable[[slice], _Tile]:
            codes = _Codes(*first_codes) if quantiser is self._quantisers[0] else _encode(quantiser, rows)
            query_codes = _encode(quantiser, sent)
            if mask is not None:
                codes = _Codes(codes.words, codes.numbers.copy())
                codes.numbers[0, : len(rows)][gpu.upload(~mask[segment])] = np.nan
            farthest: Lanes = results.thresholds()
            errors: Lanes = gpu.download(query_codes.numbers[0])[: len(queries)]
            with np.errstate(over="ignore", under="ignore"):
                on_host = quantiser.filter.threshold_for(self._metric, farthest, errors)
                thresholds = gpu.upload(np.asarray(on_host, np.float32))
            return lambda part: _Tile(quantiser.filter, codes, query_codes, part, thresholds[part], k)

        cost = 500 + costs.candidate(self._metric)
        candidates = Candidates(len(queries), measure, cost, results, self._n_jobs, advance)
        tile_of, *later = tiles(self._quantisers[0]), *self._quantisers[1:]
        for part in threads.spans(len(queries), max(TILE, self._table // len(rows)), 1, TILE):
            tile, count = tile_of(part), part.stop - part.start
            # The device scores a pair in float32 about a thousand times faster than the host measures one.
            if later and tile.exceeds(count * (len(rows) / 1000 + 8 * min(k, len(rows) / 1000) + 64)):
                del tile
                tile_of = tiles(later.pop(0))
                tile = tile_of(part)
            for chosen, indices in tile.candidates():
                candidates.add(chosen + part.start, indices + segment.start)
            del tile
            advance(count * len(rows))
        candidates.flush()
