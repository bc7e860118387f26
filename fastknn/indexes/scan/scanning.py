"""One chunk of queries on its way down the ladder of screens, and through the plain scan at its foot."""

from collections.abc import Callable, Generator, Iterator

import numpy as np

from ...kernels import scan as kernel
from ...kernels.scan import BLOCK, WORD, WORDS, Scratch, Shortlists
from ...kernels.screens import LANES, TILE, Codes
from ...runtime.memory import aligned
from ..collectors import Collector, Within
from ..metric import Metric
from .glancing import Glancer
from .ladder import Rung

PLACES = 2**17  # candidates held at once by a chunk, unless k needs more
TWO_ROUNDS = 2_000_000  # cycles of measuring from which it pays to do it in two rounds


def shortlist_size(k: int | None, width: int) -> int:
    """The least room in which cutting a shortlist pays. The wider the rows, the more are near ties."""
    return 512 if k is None else (5 * k + 3 * WORD + min(width // 3, 2048)) // LANES * LANES


def finalist_cost(metric: Metric) -> float:
    """About how many cycles it takes to shortlist, fetch and measure a row."""
    return 25 + 1.5 * metric.cost


def shortlist_cost(metric: Metric, k: int) -> float:
    """About how many cycles a screened query spends on the rows that get through."""
    return 200 + 2 * k * finalist_cost(metric)


class Scan:
    def __init__(
        self,
        metric: Metric,
        rows: np.ndarray,
        mask: np.ndarray | None,
        queries: np.ndarray,
        collector: Collector,
    ) -> None:
        self._metric, self._rows, self._mask, self._collector = metric, rows, mask, collector
        self._queries, self._exact_queries = queries, queries.astype(np.float64)

    def _settle(self, indices: np.ndarray, counts: np.ndarray) -> None:
        self._collector.take(
            self._metric.measure(self._exact_queries, self._rows, indices, counts), indices, counts
        )

    def plainly(self, start: int, stop: int) -> Iterator[float]:
        """Measure every allowed row."""
        count, k = len(self._queries), self._collector.k
        places = max(PLACES, 4 * k * count) if k < stop else PLACES
        step = max(8, int(min(places, 2e8 / self._metric.cost) // count))
        for at in range(start, stop, step):
            indices = np.arange(at, min(at + step, stop))
            pairs = count * len(indices)
            if self._mask is not None:
                indices = indices[self._mask[at : at + len(indices)]]
            if indices.size:
                self._settle(indices[None], np.full(count, indices.size))
            yield pairs

    def directly(
        self, glancer: Glancer, start: int, stop: int, check: Callable[[], object] | None
    ) -> Iterator[float]:
        """Measure the allowed rows that a glance does not rule out. `check` raises if one is not finite."""
        count, k = len(self._queries), self._collector.k
        most = 1e8 / self._metric.cost if k < Within.k else 8 * PLACES
        step = max(WORD, int(most // count) // WORD * WORD)
        for at in range(start, stop, step):
            part = slice(at, min(at + step, stop))
            mask = None if self._mask is None else self._mask[part]
            if not glancer.offer(self._exact_queries, self._rows[part], at, mask, self._collector):
                if check:
                    check()
                raise ValueError("the data or the queries now hold NaN or infinity; they must not be changed")
            yield count * (part.stop - at)

    def screened(
        self, rung: Rung, codes_at: Callable[[int], Codes], start: int, stop: int, saving: float
    ) -> Generator[float, None, int]:
        """Scan rows [start, stop) through one screen, and return the row at which it stopped paying.

        `codes_at(row)` gives the segment that starts there. The screen saves `saving` cycles for each pair
        over the next rung, and has stopped paying when the rows that it let through have cost more than it
        has saved, with an eighth of the scan allowed in advance because bounds start loose.
        """
        count, k = len(self._queries), self._collector.k
        queries, screen = rung.encode(self._queries, query=True), rung.fitted[0]
        lists, scratch = self._shortlists(start, queries.slacks.size, screen.stretch < np.inf)
        cost, origin, measured = finalist_cost(self._metric), start, 0
        allowance = count * (saving * (stop - start) / 8 / cost + (2 * k if k < stop else 0))
        self._tighten(rung, lists, queries.slacks)
        while start < stop:
            first = start - start % rung.segment
            codes = self._masked(codes_at(first), first)
            at, end = start - first, min(codes.slacks.size, -(-(stop - first) // WORD) * WORD)
            while True:
                at = kernel.scan(
                    screen, codes, first, at, end, rung.block, queries, lists, scratch, first + end >= stop
                )
                if at == end and first + end < stop:
                    break
                measured += self._empty(rung, lists, queries.slacks, scratch.keys, at == end)
                if at == end:
                    break
                self._tighten(rung, lists, queries.slacks)
                if (measured - allowance) * cost > count * saving * (first + at - origin):
                    end = min(end, at + rung.block)
                    stop = min(stop, first + end)
                yield 0
            yield count * (min(first + end, stop) - start)
            start = first + end
        return stop

    def _tighten(self, rung: Rung, lists: Shortlists, slacks: np.ndarray) -> None:
        reaches = lists.reaches[: len(self._queries)]
        np.minimum(reaches, rung.reaches(self._collector.bounds(), slacks), out=reaches)

    def _empty(self, rung: Rung, lists: Shortlists, slacks: np.ndarray, keys: np.ndarray, last: bool) -> int:
        """Measure enough to make room in the shortlists, or all they need if `last`. Returns how many rows.

        Where that is costly the likeliest go first. Their distances bound twice as tightly as the screen can,
        and the rest wait for as long as there is room, since later rows may yet rule them out.
        """
        (count, size), k = lists.indices.shape, self._collector.k
        counts, measured = lists.counts, 0
        if (int(counts.sum()) - 1.5 * k * count) * finalist_cost(self._metric) > TWO_ROUNDS + 40 * k * count:
            wanted = max(k, 7)
            indices, pulled = np.empty((count, wanted + wanted // 7), np.int64), np.empty(count, np.int64)
            kernel.pull_likeliest(lists, wanted, 0 if last else size // 3, indices, pulled, keys)
            self._settle(indices, pulled)
            self._tighten(rung, lists, slacks)
            kernel.cut_all(rung.fitted[0], lists, pulled, slacks, keys)
            counts, measured = counts if last else counts * (counts > size // 2), int(pulled.sum())
        self._settle(lists.indices, counts)
        measured += int(counts.sum())
        np.subtract(lists.counts, counts, out=lists.counts)
        return measured

    def _masked(self, codes: Codes, first: int) -> Codes:
        if self._mask is None:
            return codes
        slacks, allowed = codes.slacks.copy(), self._mask[first : first + codes.slacks.size]
        slacks[: len(allowed)][~allowed] = np.nan
        return codes._replace(slacks=slacks)

    def _shortlists(self, start: int, padded: int, tightening: bool) -> tuple[Shortlists, Scratch]:
        """Without `tightening`, the screen has no upper bounds to shorten a reach by."""
        count, k = len(self._queries), self._collector.k
        size = shortlist_size(k if k <= len(self._rows) else None, self._rows.shape[1])
        size = max(size if tightening else 2 * size, 8192 // count // LANES * LANES)
        numbers = np.zeros((3, count), np.int64)
        numbers[2] = start
        lists = Shortlists(
            indices=np.empty((count, size), np.int64),
            scores=np.empty((count, size), np.float32),
            slacks=np.empty((count, size), np.float32),
            counts=numbers[0],
            quotas=numbers[1],
            reaches=np.full(padded, np.inf, np.float32),
            cursors=numbers[2],
            k=k if tightening else Within.k,
        )
        scores, marks = aligned((TILE + 2, BLOCK), np.float32), np.empty((TILE, WORDS), np.int64)
        keys = np.empty(max(BLOCK, size) + LANES, np.int32)
        return lists, Scratch(scores[:TILE], marks, marks.view(np.uint8), scores[TILE:], keys)
