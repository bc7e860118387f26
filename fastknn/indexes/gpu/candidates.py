"""Refining the candidates that come back from the device, and offering them to a result set."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ...runtime import threads
from ...runtime.threads import Progress
from ...searching.results import ResultSet

CANDIDATES = 2**21  # about the most that wait, or are measured, at once
TASK_CYCLES = 1e8


@dataclasses.dataclass
class Candidates:
    """Candidates wait here until there are enough to keep the threads busy."""

    queries: int
    measure: Callable[[slice, np.ndarray, np.ndarray], np.ndarray]  # (queries, indices, counts) to distances
    cost: float  # cycles for each
    results: ResultSet
    n_jobs: int | None
    advance: Progress
    _waiting: list[tuple[np.ndarray, np.ndarray]] = dataclasses.field(default_factory=list)

    def add(self, queries: np.ndarray, indices: np.ndarray) -> None:
        """Pairs must arrive in order of query."""
        self._waiting.append((queries, indices))
        if sum(len(queries) for queries, _ in self._waiting) > CANDIDATES:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        queries, indices = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        counts = np.bincount(queries, minlength=self.queries)
        most = min(CANDIDATES // self.queries, int(TASK_CYCLES / self.cost))
        for span in threads.spans(int(counts.max()), most):
            self._refine(indices, np.cumsum(counts) - counts, counts, np.arange(span.start, span.stop))
            self.advance(0)

    def _refine(
        self, indices: np.ndarray, starts: np.ndarray, counts: np.ndarray, places: np.ndarray
    ) -> None:
        """Refine and offer these places of every query's list."""
        sizes, shape = np.clip(counts - places[0], 0, len(places)), (self.queries, len(places))
        picks, distances = np.empty(shape, np.int64), np.empty(shape)

        def fill(part: slice) -> None:
            if sizes[part].any():
                picks[part] = indices.take(starts[part, None] + places, mode="clip")
                distances[part] = self.measure(part, picks[part], sizes[part])

        count = threads.count(self.n_jobs, sizes.sum() * self.cost)
        parts = threads.spans(self.queries, int(TASK_CYCLES / self.cost / len(places)), count)
        threads.each(fill, parts, count)
        self.results.admit(distances, picks, sizes)
