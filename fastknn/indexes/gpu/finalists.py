"""Handing the candidates that come back from the device to the referee and the collector."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from ...runtime import threads
from ...searching.results import Collector

FINALISTS = 2**21  # about the most that wait, or are measured, at once
TASK_CYCLES = 1e8


@dataclasses.dataclass
class Finalists:
    """Candidates wait here until there are enough to keep the threads busy."""

    queries: int
    measure: Callable[[slice, np.ndarray, np.ndarray], np.ndarray]  # (queries, indices, counts) to distances
    cost: float  # cycles for each
    collector: Collector
    n_jobs: int | None
    _waiting: list[tuple[np.ndarray, np.ndarray]] = dataclasses.field(default_factory=list)

    def add(self, queries: np.ndarray, indices: np.ndarray) -> Iterator[float]:
        """Pairs must arrive in order of query."""
        self._waiting.append((queries, indices))
        if sum(len(queries) for queries, _ in self._waiting) > FINALISTS:
            yield from self.settle()

    def settle(self) -> Iterator[float]:
        if not self._waiting:
            return
        queries, indices = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        counts = np.bincount(queries, minlength=self.queries)
        for span in threads.spans(
            int(counts.max()), min(FINALISTS // self.queries, int(TASK_CYCLES / self.cost))
        ):
            self._take(indices, np.cumsum(counts) - counts, counts, np.arange(span.start, span.stop))
            yield 0

    def _take(self, indices: np.ndarray, starts: np.ndarray, counts: np.ndarray, places: np.ndarray) -> None:
        """Measure and collect these places of every query's list."""
        sizes, shape = np.clip(counts - places[0], 0, len(places)), (self.queries, len(places))
        picks, distances = np.empty(shape, np.int64), np.empty(shape)

        def fill(part: slice) -> None:
            if sizes[part].any():
                picks[part] = indices.take(starts[part, None] + places, mode="clip")
                distances[part] = self.measure(part, picks[part], sizes[part])

        team = threads.count(self.n_jobs, sizes.sum() * self.cost)
        threads.each(
            fill, threads.spans(self.queries, int(TASK_CYCLES / self.cost / len(places)), team), team
        )
        self.collector.take(distances, picks, sizes)
