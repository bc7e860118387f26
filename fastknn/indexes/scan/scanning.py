"""One chunk of queries and the rows that it is searching, with the two ways to scan them without codes."""

from collections.abc import Callable, Iterator

import numpy as np

from ...kernels.scan.screened import WORD
from ...searching.results import Collector, Within
from ..metric import Metric
from .glancing import Glancer

PLACES = 2**17  # candidates held at once by a chunk, unless k needs more


class Scan:
    def __init__(
        self,
        metric: Metric,
        rows: np.ndarray,
        mask: np.ndarray | None,
        queries: np.ndarray,
        collector: Collector,
    ) -> None:
        self.metric, self.rows, self.mask, self.collector = metric, rows, mask, collector
        self.queries, self._exact_queries = queries, queries.astype(np.float64)

    def settle(self, indices: np.ndarray, counts: np.ndarray, out: np.ndarray | None = None) -> None:
        """Measure the first counts[q] of each query's `indices`, into `out` if given, and collect them."""
        distances = self.metric.measure(self._exact_queries, self.rows, indices, counts, out)
        self.collector.take(distances, indices, counts)

    def plainly(self, start: int, stop: int) -> Iterator[float]:
        """Measure every allowed row."""
        count, k = len(self.queries), self.collector.k
        places = max(PLACES, 4 * k * count) if k < Within.k else PLACES
        step = max(8, int(min(places, 2e8 / self.metric.cost) // count))
        window = max(PLACES // step, 1) * step  # so that a sparse mask still fills the steps
        for at in range(start, stop, window):
            end = min(at + window, stop)
            allowed = np.arange(at, end) if self.mask is None else at + np.flatnonzero(self.mask[at:end])
            for first in range(0, len(allowed), step):
                indices = allowed[first : first + step]
                self.settle(indices[None], np.full(count, len(indices)))
                yield count * len(indices)
            yield count * (end - at - len(allowed))

    def directly(
        self, glancer: Glancer, start: int, stop: int, check: Callable[[], object] | None
    ) -> Iterator[float]:
        """Measure the allowed rows that a glance does not rule out. `check` raises if one is not finite."""
        count, k = len(self.queries), self.collector.k
        most = 1e8 / self.metric.cost if k < Within.k else 8 * PLACES
        step = max(WORD, int(most // count) // WORD * WORD)
        for at in range(start, stop, step):
            part = slice(at, min(at + step, stop))
            mask = None if self.mask is None else self.mask[part]
            if not glancer.offer(self._exact_queries, self.rows[part], at, mask, self.collector):
                if check:
                    check()
                raise ValueError("the data or the queries now hold NaN or infinity; they must not be changed")
            yield count * (part.stop - at)
