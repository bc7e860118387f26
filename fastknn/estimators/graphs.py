"""Neighbour graphs in one call, and sorting a graph's rows."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import EfficiencyWarning

from ..indexes.tables.precomputed import check_graph_format
from ..kernels.keys import keys_of
from ..kernels.radius import sort_lists
from ..kernels.selection import work_size
from ..runtime import threads
from .aliases import Data, Metric, MetricParams, Sparse
from .base import NeighborsBase
from .inputs import stored_rows
from .unsupervised import NearestNeighbors

SORTED_AT_ONCE = 2**20  # entries of a graph, between checks for Ctrl-C


def _model_and_queries(
    X: Data, mode: str, include_self: bool | str, **parameters: Any
) -> tuple[NeighborsBase, Data | None]:
    if not np.isscalar(include_self) or include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto', not {include_self!r}")
    include_self = mode == "connectivity" if include_self == "auto" else include_self
    if not isinstance(X, NeighborsBase):
        return NearestNeighbors(**parameters).fit(X), X if include_self else None
    for name in ("metric", "p", "metric_params"):
        if parameters[name] != getattr(X, name):
            raise ValueError(f"Got {parameters[name]} for {name}, while the estimator has {getattr(X, name)}")
    return X, stored_rows(X) if include_self else None


def kneighbors_graph(
    X: Data | NeighborsBase,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: MetricParams | None = None,
    include_self: bool | str = False,
    **options: int | str | bool | None,
) -> Sparse:
    """The graph that links each row to its nearest rows.

    Parameters
    ----------
    X : array-like, sparse matrix or a fitted estimator
    n_neighbors : int
        How many neighbours each row gets.
    mode : {"connectivity", "distance"}
        Whether the graph holds ones or distances.
    metric, p, metric_params
        As for `KNeighborsClassifier`.
    include_self : bool or "auto"
        Whether a row may be its own neighbour. "auto" means only for "connectivity".
    **options
        `n_jobs`, `algorithm`, `device` and `progress`.

    Returns
    -------
    CSR matrix of shape (rows, rows)

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.kneighbors_graph([[0], [1], [5]], 1).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    given = {"n_neighbors": n_neighbors, "metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _model_and_queries(X, mode, include_self, **given, **options)
    return model.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Data | NeighborsBase,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: MetricParams | None = None,
    include_self: bool | str = False,
    **options: int | str | bool | None,
) -> Sparse:
    """The graph that links each row to the rows within `radius`. The rest is as for `kneighbors_graph`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.radius_neighbors_graph([[0], [2], [5]], 2, mode="distance").toarray().tolist()
    [[0.0, 2.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    given = {"radius": radius, "metric": metric, "p": p, "metric_params": metric_params}
    model, queries = _model_and_queries(X, mode, include_self, **given, **options)
    return model.radius_neighbors_graph(queries, radius, mode)


def sort_graph_by_row_values(graph: Sparse, copy: bool = False, warn_when_not_sorted: bool = True) -> Sparse:
    """Sort each row of a sparse graph by its values, as scikit-learn's estimators want a graph.

    fastknn's own estimators take a graph in any order.

    Parameters
    ----------
    graph : sparse matrix
    copy : bool
        False sorts in place, which needs the CSR format.
    warn_when_not_sorted : bool
        Give an `EfficiencyWarning` if there was anything to do.

    Examples
    --------
    >>> import fastknn as fk, scipy.sparse
    >>> graph = scipy.sparse.csr_array([[3.0, 0, 1]])
    >>> fk.sort_graph_by_row_values(graph, warn_when_not_sorted=False).data
    array([1., 3.])
    """
    if not issparse(graph):
        raise TypeError(f"graph must be a sparse matrix, not {type(graph).__name__}")
    check_graph_format(graph, "graph")
    if graph.format != "csr" and not copy:
        raise ValueError("graph is not in CSR format. Use copy=True to allow the conversion.")
    if graph.ndim != 2 or graph.dtype.kind not in "buif":
        raise TypeError(f"graph must be a table of real numbers, not {graph.dtype} of shape {graph.shape}")
    rows = graph.tocsr()
    rows.check_format()  # the kernel trusts the structure
    descents = np.flatnonzero(rows.data[1:] < rows.data[:-1]) + 1
    if np.isin(descents, rows.indptr).all():
        return rows
    if warn_when_not_sorted:
        warnings.warn(
            "Precomputed sparse input was not sorted by row values.", EfficiencyWarning, stacklevel=2
        )
    rows = rows.copy() if copy and rows is graph else rows
    rows.has_sorted_indices = rows.has_canonical_format = False
    for part in threads.spans(rows.shape[0], SORTED_AT_ONCE * rows.shape[0] // rows.nnz):
        offsets = rows.indptr[part.start : part.stop + 1].astype(np.int64)
        values, columns = (flat[offsets[0] : offsets[-1]] for flat in (rows.data, rows.indices))
        order, work = np.arange(len(values)), np.empty(work_size(int(np.diff(offsets).max()), 0), np.int64)
        sort_lists(keys_of(values), order, offsets[1:] - offsets[0], work)
        values[:], columns[:] = values[order], columns[order]
    return rows
