"""Searching Dask arrays, on one machine or many."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

try:
    import dask.array as da
except ImportError as error:
    raise ImportError(
        "fastknn.distributed needs Dask, which is fastknn's extra 'dask': pip install '.[dask]'"
    ) from error

from .. import metrics
from ..indexes.base import Index
from ..indexes.choose import build_index
from ..indexes.shards import Job
from ..inputs import checks, frames
from ..metrics.elastic import ElasticMetric
from ..metrics.functions import Precomputed
from ..runtime import subnormals
from . import arrays
from .arrays import Rows
from .graph import Graph

__all__ = ["search"]


@subnormals.kept
def search(
    data: ArrayLike | Rows,
    queries: ArrayLike | Rows | None = None,
    k: int = 1,
    *,
    metric: str | Callable[..., float] = "euclidean",
    mask: ArrayLike | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> tuple[da.Array, da.Array]:
    """`fastknn.search` for Dask arrays: lazy, and bit for bit the same answer.

    Each chunk of rows is searched by an ordinary index, and the results are merged in a tree. Wrong arguments
    raise here, and wrong values in a chunk, such as NaN, when the result is computed.

    Parameters
    ----------
    data : Dask array, shape (rows, columns)
        Or (series, channels, length) for DTW, where trailing NaN is padding. Chunks may be SciPy's sparse
        matrices. A Zarr array, or anything that `fastknn.search` takes, is chunked here.
    queries : Dask array, array-like or None
        None searches each row against the others.
    k : int
    metric : str or callable
        Any but "precomputed".
    mask : Dask array or array-like of bool, optional
        One for each row. Only rows marked True are returned.
    n_jobs : int, optional
        Threads for each task. The default is one, since Dask runs a task on each of its own threads.
    **options
        The metric's own, such as `p` and `window`, and `algorithm` and `device`.

    Returns
    -------
    distances : Dask array of float64, shape (queries, k)
    indices : Dask array of intp, shape (queries, k)
        Both are chunked as the queries are. Pass them to one `dask.compute` to search once.

    Examples
    --------
    >>> import dask, dask.array as da
    >>> from fastknn.distributed import search
    >>> data = da.from_array([[1], [-1], [1], [-1], [0]], chunks=2)
    >>> dask.compute(*search(data, [[0]], k=3))
    (array([[0., 1., 1.]]), array([[4, 0, 1]]))
    """
    k, own = checks.whole_number(k, "k"), queries is None
    options = {**copy.deepcopy(options), "n_jobs": 1 if n_jobs is None else n_jobs}
    frames.check_same(frames.column_names(queries, "queries"), frames.column_names(data, "data"), "queries")
    series, layout = issubclass(metrics.kind_of(metric), ElasticMetric), options.get("layout")
    data = arrays.checked(data, "data", series, layout)
    trial = _trial_index(data, metric, options)
    queries = data if own else arrays.checked(queries, "queries", series, layout)
    if not own:
        sample = arrays.sample(queries) if isinstance(queries, da.Array) else queries
        trial.snapshot.queries(sample, "queries", 1)
    mask, allowed = arrays.checked_mask(mask, data.shape[0])
    checks.enough_rows(k, allowed, own, mask is not None)
    if not queries.shape[0]:
        return da.empty((0, k), chunks=-1, dtype=np.float64), da.empty((0, k), chunks=-1, dtype=np.intp)

    job = Job(metric, options, queries.shape[0], k, own, mask is not None, trial.snapshot.metric.restore)
    data = arrays.in_whole_rows(data)
    queries = data if own else arrays.in_whole_rows(queries, job.result_bytes)
    mask = None if mask is None else arrays.mask_like(data, mask)
    distances, indices = Graph(job, data, arrays.in_batches(queries, data, job.result_bytes), mask).results()
    return arrays.rechunked(distances, queries.chunks[0]), arrays.rechunked(indices, queries.chunks[0])


def _trial_index(data: Rows, metric: str | Callable[..., float], options: dict[str, Any]) -> Index:
    """An index of one row, which refuses now whatever each worker's would."""
    if issubclass(metrics.kind_of(metric), Precomputed):
        raise ValueError(
            "metric 'precomputed' has no rows to share out; use fastknn.smallest_k on blocks of the table"
        )
    if options.pop("progress", False):
        raise ValueError("progress is Dask's to show: use its dashboard, or dask.diagnostics.ProgressBar")
    if options.get("device") == "cuda":  # only the workers need one
        options = {**options, "device": "cpu"}
    return build_index(arrays.sample(data), metric, **options)
