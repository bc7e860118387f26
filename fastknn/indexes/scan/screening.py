"""Taking a chunk of queries through one screen, and having its shortlists measured."""

from collections.abc import Callable, Generator

import numpy as np

from ...kernels.scan import screened as kernel
from ...kernels.scan.filters import LANES, TILE, Codes
from ...kernels.scan.screened import BLOCK, WORD, WORDS, Scratch, Shortlists
from ...runtime.buffers import borrowed
from ...searching.results import Within
from ..metric import Metric
from .ladder import Rung
from .scanning import Scan

TWO_ROUNDS = 2_000_000  # cycles of measuring from which it pays to do it in two rounds
LIKELIEST = 7  # the least that the first round takes; with its ties, one group for the referee
_SCORES = (TILE + 2) * BLOCK * 4  # bytes


def shortlist_size(k: int | None, width: int) -> int:
    """The least room in which cutting a shortlist pays. The wider the rows, the more are near ties."""
    return 512 if k is None else (5 * k + 3 * WORD + min(width // 3, 2048)) // LANES * LANES


def finalist_cost(metric: Metric) -> float:
    """About how many cycles it takes to shortlist, fetch and measure a row."""
    return 25 + 1.5 * metric.cost


def shortlist_cost(metric: Metric, k: int) -> float:
    """About how many cycles a screened query spends on its shortlist, and on the rows that get through."""
    return 1300 + 2 * k * finalist_cost(metric)


def screened(
    scan: Scan, rung: Rung, codes_at: Callable[[int], Codes], start: int, stop: int, saving: float
) -> Generator[float, None, int]:
    """Scan rows [start, stop) through one screen, and return the row at which it stopped paying.

    `codes_at(row)` gives the segment that starts there. The screen saves `saving` cycles for each pair over
    the next rung, and has stopped paying when the rows that it let through have cost more than it has saved,
    with an eighth of the scan allowed in advance because bounds start loose.
    """
    count, k = len(scan.queries), scan.collector.k
    wanted = min(k, len(scan.rows)) if k < Within.k else None  # k may exceed one block of a longer search
    size = shortlist_size(wanted, scan.rows.shape[1])
    size = max(size if rung.bounds_above else 2 * size, 8192 // count // LANES * LANES)
    cost, origin = finalist_cost(scan.metric), start
    allowance = count * (saving * (stop - start) / 8 / cost + 2 * (wanted or 0))
    with borrowed(_SCORES + 24 * count * size) as space:
        lists = _Lists(scan, rung, start, size, space)
        while start < stop:
            first = start - start % rung.segment
            codes = _masked(codes_at(first), scan.mask, first)
            at, end = start - first, min(codes.slacks.size, -(-(stop - first) // WORD) * WORD)
            while (at := lists.fill(codes, first, at, end, first + end >= stop)) < end:
                lists.relieve(last=False)
                if (lists.measured - allowance) * cost > count * saving * (first + at - origin):
                    end = min(end, at + rung.block)
                    stop = min(stop, first + end)
                yield 0
            yield count * (min(first + end, stop) - start)
            start = first + end
        lists.relieve(last=True)
    return stop


def _masked(codes: Codes, mask: np.ndarray | None, first: int) -> Codes:
    if mask is None:
        return codes
    slacks, allowed = codes.slacks.copy(), mask[first : first + codes.slacks.size]
    slacks[: len(allowed)][~allowed] = np.nan
    return codes._replace(slacks=slacks)


class _Lists:
    """The shortlists of a chunk under one screen. Each has `size` places, which lie in `space`."""

    def __init__(self, scan: Scan, rung: Rung, start: int, size: int, space: np.ndarray) -> None:
        self._scan, self._rung, self._screen, self.measured = scan, rung, rung.fitted[0], 0
        self._queries = rung.encode(scan.queries, query=True)
        shape = count, _ = len(scan.queries), size
        self._distances, indices, scores, slacks = (
            np.ndarray(shape, dtype, space, _SCORES + before * count * size)
            for dtype, before in ((np.float64, 0), (np.int64, 8), (np.float32, 16), (np.float32, 20))
        )
        counts, quotas, cursors = np.zeros((3, count), np.int64)
        cursors.fill(start)
        reaches = np.full(self._queries.slacks.size, np.inf, np.float32)
        k = scan.collector.k if rung.bounds_above else Within.k
        self._lists = Shortlists(indices, scores, slacks, counts, quotas, reaches, cursors, k)
        tile, flags = np.ndarray((TILE + 2, BLOCK), np.float32, space), np.zeros((TILE, WORDS), np.int64)
        self._keys = np.empty(max(BLOCK, size) + LANES, np.int32)
        self._scratch = Scratch(tile[:TILE], flags, flags.view(np.uint8), tile[TILE:], self._keys)
        self._tighten()

    def fill(self, codes: Codes, first: int, start: int, stop: int, last: bool) -> int:
        """Scan places [start, stop) of the codes, or up to the block at which a list is full."""
        block, queries = self._rung.block, self._queries
        return kernel.scan(
            self._screen, codes, first, start, stop, block, queries, self._lists, self._scratch, last
        )

    def relieve(self, last: bool) -> None:
        """Measure enough to make room in the lists, or all that they hold if this is the `last` time.

        Where that is costly the likeliest go first. Their distances bound twice as tightly as the screen can,
        and the rest wait for as long as there is room, since later rows may yet rule them out.
        """
        lists, k = self._lists, self._scan.collector.k
        (count, size), counts = lists.indices.shape, lists.counts
        surplus = int(counts.sum()) - 1.5 * k * count
        if surplus * finalist_cost(self._scan.metric) > TWO_ROUNDS + 40 * k * count:
            wanted = max(k, LIKELIEST)
            indices, pulled = np.empty((count, wanted + wanted // LIKELIEST), np.int64), np.empty_like(counts)
            kernel.pull_likeliest(lists, wanted, 0 if last else size // 3, indices, pulled, self._keys)
            self._settle(indices, pulled, None)
            self._tighten()
            kernel.cut_all(self._screen, lists, pulled, self._queries.slacks, self._keys)
            counts = counts if last else counts * (counts > size // 2)
        if counts.any():
            self._settle(lists.indices, counts, self._distances)
        if not last:
            np.subtract(lists.counts, counts, out=lists.counts)
            self._tighten()

    def _settle(self, indices: np.ndarray, counts: np.ndarray, out: np.ndarray | None) -> None:
        self._scan.settle(indices, counts, out)
        self.measured += int(counts.sum())

    def _tighten(self) -> None:
        reaches = self._lists.reaches[: len(self._scan.queries)]
        np.minimum(
            reaches, self._rung.reaches(self._scan.collector.bounds(), self._queries.slacks), out=reaches
        )
