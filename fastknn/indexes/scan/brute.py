"""The index that looks at every row."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...kernels.scan import WORD
from ...kernels.screens import TILE, Codes
from ...runtime import threads
from .. import checks
from ..base import Index, Plan
from ..collectors import Collector
from ..metric import resolve
from ..storage import Rows
from .copies import without_surplus
from .ladder import Rung, ladder
from .scanning import PLACES, Scan, shortlist_cost, shortlist_size

CHUNK = 510  # queries that share one pass over the codes
SETTING_UP = 200_000  # cycles that a screened search spends in Python


@dataclasses.dataclass
class _Coded:
    """The first rung's codes, kept between calls for the first `count` rows."""

    rungs: list[Rung]
    segments: tuple[Codes, ...] = ()
    count: int = 0
    regret: float = 0  # cycles that codes for the other rows would have saved so far


class BruteForce(Index):
    """Exact search by scanning every row, the best choice for wide rows.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        Finite numbers of any real or boolean type.
    metric : str
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming" or
        "haversine".
    p : float, optional
        The order of "minkowski", above 0. The default is 2.
    w : array-like, shape (columns,), optional
        Weights, which multiply the powered differences of the Minkowski family.
    copy : bool
        False lets the index use `data` itself, which must then never change. A read-only file mapping is
        never copied.
    n_jobs : int, optional
        The most threads to use. None uses every core that the process may.
    device : {"cpu", "cuda"}
        Where rows are ruled out. The answers are the same.

    Examples
    --------
    >>> import fastknn as fk
    >>> index = fk.BruteForce([[0], [10]]).add([[6]])
    >>> index.query([[7]], k=2)
    (array([[1., 3.]]), array([[2, 1]]))
    """

    __module__ = "fastknn"

    def __init__(
        self,
        data: Any,
        metric: str = "euclidean",
        *,
        p: float | None = None,
        w: Any = None,
        copy: bool = True,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(n_jobs, device)
        rows = checks.vectors(data, "data", copy=copy, n_jobs=n_jobs)
        self._metric = resolve(metric, rows.shape[1], p, w)
        self._stored = Rows(self._metric.checked(rows, "data"))
        self._coded: _Coded | None = None
        self._on_device: Any = None

    @property
    def data(self) -> np.ndarray:
        """The stored rows, read-only."""
        return self._stored.array

    def __repr__(self) -> str:
        return f"<BruteForce: {len(self)} rows, {self.data.shape[1]} columns, {self._metric.name}>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, **self._metric.options}

    def _checked(self, values: Any, name: str) -> np.ndarray:
        return self._metric.checked(
            checks.vectors(values, name, width=self.data.shape[1], n_jobs=self.n_jobs), name
        )

    def _extended(self, stored: Rows, rows: np.ndarray) -> Rows:
        return stored.extended(rows)

    def _plan(self, stored: Rows, queries: np.ndarray | None, k: int | None, mask: np.ndarray | None) -> Plan:
        rows, metric = stored.array, self._metric
        queries = rows if queries is None else queries
        if self.device == "cuda" and (rungs := ladder(metric, rows, cuda=True)):
            from ..gpu.vectors import DeviceScan

            scan = self._on_device
            if scan is None or scan.rows is not rows:
                scan = self._on_device = DeviceScan(metric, rungs, rows, self.n_jobs)
            return scan.plan(queries, k, mask)
        if k is not None:
            mask = without_surplus(rows, mask, len(queries), k)
        allowed = len(rows) if mask is None else np.count_nonzero(mask)
        cycles = len(queries) * allowed * metric.cost
        rungs, coded = (
            self._screens(rows, len(queries), k or 0, cycles) if cycles > SETTING_UP else ([], None)
        )
        screened = min(coded.count, len(rows)) if coded else len(rows)
        costs = [*(rung.cost for rung in rungs), metric.cost]

        def search(chunk: slice, share: slice, collector: Collector) -> Iterator[float]:
            scan, start = Scan(metric, rows, mask, queries[chunk], collector), share.start
            for place, rung in enumerate(rungs):
                kept = coded.segments if coded and place == 0 else ()
                saving = costs[place + 1] - rung.cost
                if not kept:
                    saving -= rung.encoding_cost / (chunk.stop - chunk.start)
                if start < min(share.stop, screened) and saving > 0:
                    codes_at = functools.partial(_segment, rung, rows[:screened], kept)
                    start = yield from scan.screened(rung, codes_at, start, min(share.stop, screened), saving)
            yield from scan.plainly(start, share.stop)

        if rungs:
            cycles = max(len(queries), TILE) * len(rows) * costs[0]
        cycles += len(queries) * (k or 1) * 100 + (0 if rungs else allowed * rows.strides[0] / 8)
        # Each thread of a screened search sets up for itself, and they take turns to.
        team = threads.count(self.n_jobs, cycles / (3 if rungs else 1))
        size = max(1, min(CHUNK, 4 * PLACES // shortlist_size(k, rows.shape[1]), 2**21 // rows.shape[1]))
        if len(queries) < 4 * TILE * team and len(rows) > 64 * len(queries) and team > 1:
            return Plan(
                search,
                team,
                threads.spans(len(queries), size),
                threads.spans(len(rows), len(rows), team, WORD),
            )
        if not rungs:  # with few rows, a chunk needs many queries to be worth a task
            size = max(size, min(PLACES // len(rows), 2**20 // rows.shape[1]))
        chunks = threads.spans(len(queries), size, team, TILE if size > TILE else 1)
        return Plan(search, team, chunks, [slice(0, len(rows))])

    def _screens(
        self, rows: np.ndarray, queries: int, k: int, plain: float
    ) -> tuple[list[Rung], _Coded | None]:
        """The screens that beat a plain scan of `plain` cycles, and their codes if those are kept.

        Rows get codes once going without has cost as much as making them. So one query never pays for
        encoding, many single queries soon do, and `add` leaves the codes that exist in use.
        """
        coded = self._coded
        if coded is None or not len(rows) <= 2 * len(coded.rungs[0].rows) or coded.count > len(rows):
            rungs = ladder(self._metric, rows)
            if not rungs:
                return [], None
            coded = self._coded = _Coded(rungs)
        rung = coded.rungs[0]
        scanning = max(queries, TILE) * len(rows) * rung.cost + queries * rung.encoding_cost
        saving = plain - SETTING_UP - scanning - queries * shortlist_cost(self._metric, k)
        if saving <= 0:
            return [], None
        if len(rows) * rung.row_bytes > 2**26 + 0.45 * rows.nbytes or checks.is_read_only_file(rows):
            return (coded.rungs, None) if saving > len(rows) * rung.encoding_cost else ([], None)
        if coded.count < len(rows):
            whole = coded.count // rung.segment
            coded.regret += saving * (1 - coded.count / len(rows))
            if coded.regret > (len(rows) - whole * rung.segment) * rung.encoding_cost:
                segments = coded.segments[:whole] + self._encode(rung, rows[whole * rung.segment :])
                coded = self._coded = _Coded(coded.rungs, segments, len(rows))
        return (coded.rungs, coded) if coded.count else ([], None)

    def _encode(self, rung: Rung, rows: np.ndarray) -> tuple[Codes, ...]:
        pieces = [rows[at : at + rung.segment] for at in range(0, len(rows), rung.segment)]
        segments = tuple(rung.blank(len(piece)) for piece in pieces)
        team = threads.count(self.n_jobs, len(rows) * rung.encoding_cost / 2)
        parts = [
            (codes, piece, places)
            for codes, piece in zip(segments, pieces, strict=True)
            for places in threads.spans(codes.slacks.size, rung.segment, -(-2 * team // len(pieces)), WORD)
        ]
        rung.fill(segments[0], rows, slice(0, 0))  # fit and compile once, not in every thread
        threads.each(lambda part: rung.fill(*part), parts, team)
        return segments


def _segment(rung: Rung, rows: np.ndarray, kept: tuple[Codes, ...], first: int) -> Codes:
    return kept[first // rung.segment] if kept else rung.encode(rows[first : first + rung.segment])
