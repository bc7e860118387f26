"""The table of distances between two sets of rows."""

from typing import Any

import numpy as np

from ..kernels.metrics import measure
from ..kernels.table import SIDE, tabulate
from ..runtime import threads
from ..runtime.memory import frozen
from . import checks, room
from .metric import resolve

TASK_CYCLES = 2e7
TURNING_QUERIES, TURNING_WIDTH = (
    12,
    512,
)  # fewer queries do not repay turning the rows; wider ones leave the cache
TURNED = 2**14  # values turned at a time, which every query then reads


def pairwise_distances(
    a: Any,
    b: Any = None,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> np.ndarray:
    """The distance from every row of `a` to every row of `b`, bit for bit as a search returns it.

    Parameters
    ----------
    a : array-like, shape (m, columns)
    b : array-like, shape (n, columns), optional
        The default is `a`.
    metric, p, w, n_jobs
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
    resolved, m, n = resolve(metric, rows.shape[1], p, w), len(queries), len(rows)
    resolved.checked(queries, "a")
    resolved.checked(rows, "b")
    room.require(8.0 * m * n, f"a table of {m:,} by {n:,} distances", "search() needs no table")
    table = np.empty((m, n))

    width = rows.shape[1]
    turning = m >= TURNING_QUERIES and width <= TURNING_WIDTH and resolved.name != "haversine"

    def fill(down: slice, across: slice) -> int:
        own, out = queries[down].astype(np.float64), table.reshape(-1)[down.start * n + across.start :]
        count = across.stop - across.start
        if turning:
            finite = tabulate(resolved.referee, own, rows[across], np.empty((count + SIDE) * width), out, n)
        else:
            indices = np.arange(across.start, across.stop)[None]
            finite = measure(resolved.referee, own, rows, indices, np.full(len(own), count), out, n)
        if not finite:
            i, j = np.argwhere(table[down, across] == np.inf)[0] + (down.start, across.start)
            raise ValueError(f"the distance from row {i} of a to row {j} of b is too large for float64")
        return len(own) * count

    if m and m * n * resolved.cost < 2 * threads.WAKING and not progress:
        fill(slice(0, m), slice(0, n))
        return table
    team, pairs = threads.count(n_jobs, m * n * resolved.cost), int(TASK_CYCLES / resolved.cost)
    span = max(TURNED // width, SIDE) if turning else min(2**18, pairs // 16)
    tall = min(max(32, pairs // min(n, span)), 2**20 // width)
    downs = threads.spans(m, tall, team if m >= 8 * team else 1)
    acrosses = threads.spans(n, span, team if len(downs) < team else 1, SIDE)
    parts = [(down, across) for down in downs for across in acrosses]
    with threads.bar(progress, m * n) as advance:
        threads.each(lambda part: advance(fill(*part)), parts, team)
    return table
