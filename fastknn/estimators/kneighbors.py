"""Classification and regression by the k nearest neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, TypeVar

import numpy as np
from sklearn import neighbors

from ..kernels.votes import NeighborLists
from ..runtime import subnormals
from .aliases import Data, PerOutput, Weighting
from .classification import Classifier
from .constructors import with_constructor
from .queries import KNeighborsMixin
from .regression import Regressor
from .snapshots import on_snapshot
from .voting import Aggregate, Predictor

T = TypeVar("T")
MANY_VOTES = 2**17  # from here on, votes are counted chunk by chunk, while they are in cache


@with_constructor
class KNeighborsPredictor(KNeighborsMixin, Predictor):
    n_neighbors: int = 5
    _: KW_ONLY
    weights: Weighting = "uniform"

    def _search_and_aggregate(self, X: Data | None, aggregate: Aggregate, width: int) -> np.ndarray:
        index, queries = self.index_, self._queries(X)
        k = self._checked_k(None, queries)
        votes = k * self._count(queries)
        chunked = votes > MANY_VOTES and k >= width and not callable(self._weighting)
        self._check_memory(queries, width, 1 + chunked)
        if type(self).kneighbors is not KNeighborsMixin.kneighbors:  # a subclass chooses the neighbours
            return aggregate(self._first_k(*self.kneighbors(X)))
        options: dict[str, Any] = {"mask": self._mask, "progress": self.progress}
        if not chunked:
            return aggregate(self._first_k(*index.query(queries, k, **options)))
        parts = index.map_nearest(lambda *found: aggregate(self._first_k(*found)), queries, k, **options)
        return np.concatenate(parts)

    def _first_k(self, distances: np.ndarray, indices: np.ndarray, k: int | None = None) -> NeighborLists:
        """The neighbour lists in the first k columns of a search's result, or of them all."""
        given = None
        if callable(self._weighting):
            distances, indices = distances[:, :k], indices[:, :k]
            given = self._weighting(distances.copy())
        width = indices.shape[1]
        starts = np.arange(0, indices.size + 1, width)
        return self._neighbor_lists(distances, indices, starts, k or width, given)

    def _stages(
        self, X: Data | None, width: int, aggregate: Aggregate, finish: Callable[[np.ndarray], T]
    ) -> Iterator[T]:
        distances, indices = self.kneighbors(X)
        self._check_memory(indices, width)

        @subnormals.kept  # it runs after the public call has returned
        def stage(k: int) -> T:
            return finish(aggregate(self._first_k(distances, indices, k)))

        return map(stage, range(1, indices.shape[1] + 1))

    @on_snapshot
    def staged_predict(self, X: Data | None) -> Iterator[np.ndarray]:
        """What `predict` gives for k = 1, 2, ... n_neighbors, from one search.

        Examples
        --------
        >>> import fastknn as fk
        >>> model = fk.KNeighborsRegressor(3).fit([[0], [1], [2]], [10, 20, 60])
        >>> list(model.staged_predict([[0]]))
        [array([10.]), array([15.]), array([30.])]
        """
        return self._stages(X, self._outputs, self._aggregate, self._predictions)


@with_constructor
class KNeighborsClassifier(KNeighborsPredictor, Classifier, neighbors.KNeighborsClassifier):
    """Classify by a vote of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int
        How many training rows vote.
    weights : {"uniform", "distance"} or callable
        "distance" weighs a vote by 1 / distance; neighbours at distance zero then share all the weight. A
        callable maps an array of distances to an array of weights.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}
        It changes the speed, never the answer.
    leaf_size : int
        Accepted for compatibility. The trees choose their own.
    p : float
        The order of the Minkowski metric.
    metric : str or callable
        One of ``VALID_METRICS["brute"]``, or a function of two rows.
    metric_params : dict, optional
        The metric's own options, such as `w`, or `window` for "dtw".
    n_jobs : int, optional
        The most threads to use. None uses every core that the process may.
    tie_break : {"lowest", "nearest"}
        A tied vote goes to the lowest label; or to the class with the nearest member, then the one with more
        training rows, then the lowest label.
    class_weight : "balanced", dict, or a list of dicts with one for each output
        Multiplies the votes of each class. "balanced" gives every class the same total.
    device : {"cpu", "cuda"}
        Where rows are ruled out. The answers are the same.
    progress : bool
        Show a progress bar while searching.

    Attributes
    ----------
    classes_ : ndarray, or a list with one for each output
        The sorted labels, in the order of the columns of `predict_proba`.
    index_ : index
        What does the searching, as `build_index` chose it.
    effective_metric_, effective_metric_params_, n_features_in_, feature_names_in_, n_samples_fit_
        As in scikit-learn.

    Examples
    --------
    >>> import fastknn as fk
    >>> model = fk.KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [8]]).tolist()
    ['a', 'b']
    """

    __module__ = "fastknn"

    @on_snapshot
    def staged_predict_proba(self, X: Data | None) -> Iterator[PerOutput]:
        """What `predict_proba` gives for k = 1, 2, ... n_neighbors, from one search."""
        return self._stages(X, self._class_count, self._aggregate_probabilities, self._probabilities)


@with_constructor
class KNeighborsRegressor(KNeighborsPredictor, Regressor, neighbors.KNeighborsRegressor):
    """Predict the weighted mean of the targets of the k nearest training rows.

    Its parameters are those of `KNeighborsClassifier`, without `tie_break` and `class_weight`.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.KNeighborsRegressor(3, weights="distance").fit([[2], [2], [5]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    __module__ = "fastknn"
