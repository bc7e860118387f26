"""The index that looks at every row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import metrics
from ...inputs import checks, files, frames
from ...inputs import rows as inputs
from ...runtime import subnormals
from ...runtime.buffers import frozen
from ...searching.storage import Rows
from ..base import ExtensibleIndex
from .snapshot import Scan


class BruteForce(ExtensibleIndex):
    """Exact search by scanning every row, the best choice for wide rows.

    Parameters
    ----------
    data : array-like, shape (rows, columns)
        Finite numbers of any real or boolean type.
    metric : str
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming", "canberra"
        or "haversine".
    p : float, optional
        The order of "minkowski", above 0. The default is 2.
    w : array-like, shape (columns,), optional
        Weights, which multiply each column's term: for the Minkowski family, its powered difference.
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
    snapshot: Scan

    @subnormals.kept
    def __init__(
        self,
        data: ArrayLike,
        metric: str = "euclidean",
        *,
        copy: bool = True,
        n_jobs: int | None = None,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        super().__init__(n_jobs)
        checks.device(device)
        array, self.columns = checks.table(data, "data"), frames.column_names(data, "data")
        resolved = metrics.vector_metric(metric, array.shape[1], options)
        if device == "cpu" and files.stays_on_disk(array, copy):  # whatever its type and layout
            rows = Rows(frozen(array), file=files.watch(array))
            Scan(resolved, rows, reused=False).check(n_jobs)
        else:
            array = inputs.stored(array, "data", resolved, copy, n_jobs)
            rows = Rows(array, file=files.watch(array))
        self.snapshot = Scan(resolved, rows)
        self.snapshot.device = device

    @property
    def data(self) -> np.ndarray:
        """The stored rows, read-only."""
        return self.snapshot.rows.array

    def __repr__(self) -> str:
        metric = self.snapshot.metric
        return f"<BruteForce: {len(self)} rows, {metric.width} columns, {metric.name}>"
