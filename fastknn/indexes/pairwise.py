"""The table of distances between two sets of rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from ..inputs import checks, frames
from ..runtime import capacity, subnormals, threads
from ..runtime.buffers import frozen
from ..searching import costs

TASK_CYCLES = 2e7


@subnormals.kept
def pairwise_distances(
    a: ArrayLike,
    b: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> np.ndarray:
    """The distance from every row of `a` to every row of `b`, bit for bit as a search returns it.

    Parameters
    ----------
    a : array-like, shape (m, columns)
    b : array-like, shape (n, columns), optional
        The default is `a`.
    metric, n_jobs, **options
        As for `BruteForce`.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray of float64, shape (m, n)

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.pairwise_distances([[1, 2]], [[4, 6], [1, 2]], metric="manhattan")
    array([[7., 0.]])
    """
    threads.check_jobs(n_jobs)
    rows = frozen(checks.vectors(a if b is None else b, "a" if b is None else "b", n_jobs=n_jobs))
    queries = rows if b is None else checks.vectors(a, "a", width=rows.shape[1], against="b", n_jobs=n_jobs)
    if b is not None and type(a) is not np.ndarray:
        frames.check_same(frames.column_names(a, "a"), frames.column_names(b, "b"), "a", "b")
    resolved, m, n = metrics.vector_metric(metric, rows.shape[1], options), len(queries), len(rows)
    resolved.check_domain(queries, "a")
    resolved.check_domain(rows, "b")
    cost = costs.exact(resolved)
    capacity.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "search() needs no table")
    table = np.empty((m, n))

    def fill(down: slice, across: slice) -> int:
        own, out = queries[down].astype(np.float64), table.reshape(-1)[down.start * n + across.start :]
        if not resolved.tabulate(own, rows[across], out, n):
            i, j = np.argwhere(table[down, across] == np.inf)[0] + (down.start, across.start)
            raise ValueError(f"the distance from row {i} of a to row {j} of b is too large for float64")
        return len(own) * (across.stop - across.start)

    if m and m * n * cost < 2 * threads.WAKING and not progress:
        fill(slice(0, m), slice(0, n))
        return table
    count, pairs = threads.count(n_jobs, m * n * cost), int(TASK_CYCLES / cost)
    downs = threads.spans(m, min(max(64, pairs // n), 2**20 // rows.shape[1]), count if m >= 8 * count else 1)
    acrosses = threads.spans(n, min(2**18, pairs // 32), count if len(downs) < count else 1)
    parts = [(down, across) for down in downs for across in acrosses]
    with threads.bar(progress, m * n) as advance:
        threads.each(lambda part: advance(fill(*part)), parts, count)
    return table
