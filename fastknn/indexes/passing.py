"""The index behind a single search, which reads the data only once."""

import contextlib
from typing import Any

import numpy as np

from ..runtime.buffers import frozen
from ..searching.plans import Plan
from ..searching.storage import Rows
from .auto import tree_if_faster
from .scan.brute import BruteForce


class Passing(BruteForce):
    """A scan that keeps nothing. Rows are converted and checked a block at a time, as the search reads them.

    So it must be given one search, of at least one query, to report bad rows.
    """

    def __init__(self, data: Any, metric: str, *, trees: bool, **options: Any) -> None:
        """With `trees`, each block gets a tree where that is faster."""
        super().__init__(data, metric, **options)
        self._trees = trees

    def _held(self, array: np.ndarray, copy: bool) -> Rows:
        return Rows(frozen(array))

    def _keeps_codes(self, rows: np.ndarray) -> bool:
        return False

    def _plan_block(
        self, rows: np.ndarray, k: int | None, span: slice, queries: np.ndarray, mask: np.ndarray | None
    ) -> Plan:
        if self._trees and k and mask is None:
            options = {"p": self._metric.options["p"], "w": self._metric.weights, "n_jobs": self.n_jobs}
            with contextlib.suppress(ValueError):  # the scan reports bad rows, by their numbers in the file
                if tree := tree_if_faster(rows[span], self._metric.name, k, len(queries), options):
                    return tree._plan(tree._stored, queries, k, None)
        return super()._plan_block(rows, k, span, queries, mask)
