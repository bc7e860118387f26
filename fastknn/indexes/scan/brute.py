"""The index that looks at every row."""

import functools
from typing import Any

import numpy as np

from ...inputs import checks, files, frames
from ...runtime import capacity, subnormals
from ...runtime.buffers import frozen
from ...searching.plans import Plan
from ...searching.storage import Rows
from ..base import Index
from ..metric import resolve
from . import glancing, streaming
from .ladder import ladder
from .planner import Planner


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
        Weights, which multiply the powered differences of the Minkowski family, or Hamming's mismatches.
    copy : bool
        False lets the index use `data` itself, which must then never change. Either way, a read-only file
        mapping above 64 MB stays in its file, and a change to that file is an error at the next call.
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

    @subnormals.kept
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
        array = checks.table(data, "data")
        self._metric = resolve(metric, array.shape[1], p, w)
        self._stored, self._columns = self._held(array, copy), frames.column_names(data, "data")
        self._planner = Planner(self._metric)
        self._on_device: Any = None

    def _held(self, array: np.ndarray, copy: bool) -> Rows:
        """The rows to store, checked. A file that stays where it is may have any type and layout."""
        if self.device == "cpu" and files.stays_on_disk(array, copy):
            rows = Rows(frozen(array), file=files.watch(array))
            for span in streaming.blocks(self._metric, array):
                self._block(array, span)
            return rows
        array = checks.prepared(array, "data", copy=copy, n_jobs=self.n_jobs)
        return Rows(self._metric.checked(array, "data"), file=files.watch(array))

    def _block(self, rows: np.ndarray, span: slice) -> np.ndarray:
        """Some of the rows, checked and in a stored type."""
        block = checks.prepared(rows[span], "data", n_jobs=self.n_jobs, first=span.start)
        return self._metric.checked(block, "data", span.start)

    @property
    def data(self) -> np.ndarray:
        """The stored rows, read-only."""
        return self._stored.array

    def __repr__(self) -> str:
        return f"<BruteForce: {len(self)} rows, {self._stored.shape[1]} columns, {self._metric.name}>"

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, **self._metric.options}

    def _checked(self, values: Any, name: str) -> np.ndarray:
        stored = self._stored
        rows = checks.rows_like(values, name, stored.dtype, stored.shape[1], self.n_jobs)
        return self._metric.checked(rows, name)

    def _extended(self, stored: Rows, rows: np.ndarray) -> Rows:
        if files.mapping(stored.array) is not None:
            size = 1.5 * stored.array.size * max(stored.array.itemsize, rows.itemsize)
            capacity.require(
                size, "a copy of the mapped rows, with room for more,", "write one file with them all"
            )
            stored = Rows(self._block(stored.array, slice(0, len(stored))))
        self._planner = self._planner.forked(len(stored))  # a twin from `with_rows` may add other rows
        return stored.extended(rows)

    def _nearest_at_once(self, queries: Any, k: Any) -> tuple[np.ndarray, np.ndarray] | None:
        return glancing.nearest_at_once(self._stored.array, queries, k, self._glance_name())

    def _within_at_once(self, queries: Any, r: Any) -> tuple[np.ndarray, np.ndarray] | None:
        return glancing.within_at_once(self._stored.array, queries, r, self._glance_name())

    def _glance_name(self) -> str | None:
        return glancing.plain_name(self._metric) if self.device == "cpu" else None

    def _plan(self, stored: Rows, queries: np.ndarray | None, k: int | None, mask: np.ndarray | None) -> Plan:
        rows, metric = stored.array, self._metric
        queries = rows if queries is None else queries
        if self.device == "cuda" and checks.is_usable(rows) and (rungs := ladder(metric, rows, cuda=True)):
            from ..gpu.vectors import DeviceScan

            scan = self._on_device
            if scan is None or scan.rows is not rows:
                scan = self._on_device = DeviceScan(metric, rungs, rows, self.n_jobs)
            return scan.plan(queries, k, mask)
        if self._keeps_codes(rows):
            return self._planner.plan(rows, queries, k, mask, self.n_jobs)
        plan_block = functools.partial(self._plan_block, rows, k)
        return streaming.streamed(streaming.blocks(metric, rows, len(queries)), plan_block, queries, k, mask)

    def _keeps_codes(self, rows: np.ndarray) -> bool:
        """Not for a file, nor where they would be large beside the rows."""
        spare = streaming.BLOCK_BYTES + 0.45 * rows.nbytes
        fits = 20 * rows.size < spare or len(rows) * streaming.code_bytes(self._metric, rows) <= spare
        return fits and files.mapping(rows) is None

    def _plan_block(
        self, rows: np.ndarray, k: int | None, span: slice, queries: np.ndarray, mask: np.ndarray | None
    ) -> Plan:
        """Blocks are checked as they are read, since a single search has not checked them before."""
        if checks.is_usable(rows) and self._metric.name != "haversine":
            block, check = rows[span], functools.partial(self._block, rows, span)
        else:
            block, check = self._block(rows, span), None
        if not checks.is_usable(queries):  # a batch of the file's own rows
            queries = frozen(checks.prepared(queries, "data", n_jobs=self.n_jobs))
        return Planner(self._metric).plan(block, queries, k, mask, self.n_jobs, check)
