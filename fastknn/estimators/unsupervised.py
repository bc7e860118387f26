"""Estimators that only search: for lists of neighbours, or for graphs inside a pipeline."""

from dataclasses import KW_ONLY
from typing import Self

from sklearn import neighbors

from ..inputs import checks
from .aliases import Data, Sparse
from .base import NeighborsBase
from .constructors import with_constructor
from .queries import KNeighborsMixin, RadiusNeighborsMixin
from .snapshots import atomic


class Searcher(NeighborsBase):
    @atomic
    def fit(self, X: Data, y: object = None) -> Self:
        """Store the training rows. `y` is ignored."""
        self._build(self._training_rows(X))
        return self

    _fit = fit  # what subclasses written for scikit-learn call


@with_constructor
class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, Searcher, neighbors.NearestNeighbors):
    """Find the k nearest training rows, or those within a radius.

    Parameters
    ----------
    n_neighbors : int
        How many neighbours `kneighbors` finds by default.
    radius : float
        The default radius of `radius_neighbors`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> import fastknn as fk
    >>> model = fk.NearestNeighbors(n_neighbors=1).fit([[0], [1], [5]])
    >>> model.kneighbors(return_distance=False).tolist()
    [[1], [0], [1]]
    >>> model.radius_neighbors([[3]], 2, return_distance=False)[0]
    array([1, 2])
    """

    _: KW_ONLY
    n_neighbors: int = 5
    radius: float = 1.0

    __module__ = "fastknn"


@with_constructor
class GraphTransformer(Searcher):
    _: KW_ONLY
    mode: str = "distance"

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


@with_constructor
class KNeighborsTransformer(KNeighborsMixin, GraphTransformer, neighbors.KNeighborsTransformer):
    """Turn rows into the sparse graph of their nearest training rows, for ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        "distance" keeps one neighbour more, since a training row is its own nearest.
    n_neighbors, algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """

    _: KW_ONLY
    n_neighbors: int = 5

    __module__ = "fastknn"

    def transform(self, X: Data) -> Sparse:
        """A CSR matrix of shape (queries, training rows), each row sorted by distance."""
        k = checks.whole_number(self.n_neighbors, "n_neighbors") + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)


@with_constructor
class RadiusNeighborsTransformer(
    RadiusNeighborsMixin, GraphTransformer, neighbors.RadiusNeighborsTransformer
):
    """Turn rows into the sparse graph of the training rows within a radius, for ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether the graph holds distances or ones.
    radius : float
        Rows within this distance are neighbours, the boundary included.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.RadiusNeighborsTransformer(radius=2).fit([[0], [1], [5]]).transform([[3]]).toarray()
    array([[0., 2., 2.]])
    """

    _: KW_ONLY
    radius: float = 1.0

    __module__ = "fastknn"

    def transform(self, X: Data) -> Sparse:
        """A CSR matrix of shape (queries, training rows). Distances are sorted within each row."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
