"""The two kinds of query, as lists of neighbours and as sparse graphs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config

from ..inputs import checks
from ..runtime import capacity
from .aliases import Data, Neighbors, Samples, Sparse
from .base import NeighborsBase
from .snapshots import on_snapshot


def _wants_distances(mode: str) -> bool:
    if not isinstance(mode, str) or mode not in ("connectivity", "distance"):
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead'
        )
    return mode == "distance"


def _graph(values: np.ndarray, indices: np.ndarray, starts: np.ndarray, rows: int) -> Sparse:
    kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
    return kind((values.ravel(), indices.ravel(), starts), shape=(len(starts) - 1, rows))


class KNeighborsMixin(NeighborsBase):
    @on_snapshot
    def kneighbors(
        self, X: Data | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbors | np.ndarray:
        """Find the nearest training rows of each query, sorted by (distance, index).

        Parameters
        ----------
        X : array-like, sparse matrix or None
            The queries. None searches each training row against the others.
        n_neighbors : int, optional
            The default is the estimator's.
        return_distance : bool
            If False, return the indices alone.

        Returns
        -------
        distances, indices : ndarray of shape (queries, n_neighbors)

        Examples
        --------
        >>> import fastknn as fk
        >>> fk.KNeighborsRegressor(1).fit([[0], [4], [5]], [1, 2, 3]).kneighbors([[1]], 2)
        (array([[1., 3.]]), array([[0, 1]]))
        """
        queries = self._queries(X)
        k = self._checked_k(n_neighbors, queries)
        return self.index_.query(
            queries, k, mask=self._mask, return_distance=return_distance, progress=self.progress
        )

    def _checked_k(self, n_neighbors: int | None, X: Samples | None) -> int:
        k = self._k if n_neighbors is None else n_neighbors
        if not isinstance(k, (int, np.integer)):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if k < 1:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}, n_samples = {self._count(X)}"
            )
        if self._mask is not None and k > (usable := np.count_nonzero(self._mask) - (X is None)):
            raise ValueError(f"n_neighbors is {k}, but only {usable} rows to choose from have any weight")
        return int(k)

    @on_snapshot
    def kneighbors_graph(
        self, X: Data | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Sparse:
        """The result of `kneighbors` as a CSR matrix of shape (queries, training rows).

        It holds ones, or with ``mode="distance"`` the distances, zeros included.
        """
        weighted = _wants_distances(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        capacity.require(4.0 * indices.size, "the graph's indices", "search in batches")
        if not weighted:
            distances.fill(1)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return _graph(distances, indices, starts, self.n_samples_fit_)


class RadiusNeighborsMixin(NeighborsBase):
    @on_snapshot
    def radius_neighbors(
        self,
        X: Data | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Neighbors | np.ndarray:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X, return_distance
            As for `NearestNeighbors.kneighbors`.
        radius : float or array-like, optional
            One radius, or one for each query. The default is the estimator's.
        sort_results : bool
            Sort by (distance, index), not by index. Needs `return_distance`.

        Returns
        -------
        distances, indices : ndarray of objects
            An array for each query.
        """
        queries = self._queries(X)
        found = self.index_.query_radius(
            queries,
            self._radii(radius, queries),
            return_distance,
            sort_results=sort_results,
            mask=self._mask,
            progress=self.progress,
        )
        return found[::-1] if return_distance else found

    @on_snapshot
    def radius_neighbors_graph(
        self,
        X: Data | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Sparse:
        """The result of `radius_neighbors` as a CSR matrix of shape (queries, training rows).

        It holds ones, or with ``mode="distance"`` the distances, which `sort_results` sorts within each row.
        """
        weighted = _wants_distances(mode)

        def reduce(distances: np.ndarray, indices: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
            narrow = indices.astype(np.int32 if self.n_samples_fit_ < 2**31 else np.int64)
            return distances if weighted else np.ones(indices.size), narrow, np.diff(starts)

        queries = self._queries(X)
        parts = self.index_.map_radius(
            reduce,
            queries,
            self._radii(radius, queries),
            weighted,
            weighted and sort_results,
            mask=self._mask,
            progress=self.progress,
            row_bytes=2 * 12,  # a value and an index, in a chunk's arrays and again in the graph
        )
        values, indices, counts = map(np.concatenate, zip(*parts, strict=True))
        return _graph(values, indices, np.concatenate([[0], np.cumsum(counts)]), self.n_samples_fit_)

    def _radii(self, radius: ArrayLike | None, queries: Samples | None) -> float | np.ndarray:
        """Check the radius here, so that an error names `radius` and not the index's `r`."""
        radius = self.radius if radius is None else radius
        if type(radius) is float and radius >= 0:
            return radius
        return checks.radii(radius, self._count(queries), "radius")
