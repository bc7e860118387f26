"""Classification and regression by the neighbours within a radius."""

import warnings
from dataclasses import KW_ONLY
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neighbors

from ..runtime.lazy import lazy
from ..searching.searches import split
from .aliases import Data, Weighting
from .classification import Classifier
from .constructors import with_constructor
from .queries import RadiusNeighborsMixin
from .regression import Regressor
from .voting import Aggregate, Predictor


@with_constructor
class RadiusPredictor(RadiusNeighborsMixin, Predictor):
    radius: float = 1.0
    _: KW_ONLY
    weights: Weighting = "uniform"

    def _search_and_aggregate(self, X: Data | None, aggregate: Aggregate, width: int) -> np.ndarray:
        def reduce(distances: np.ndarray, indices: np.ndarray, starts: np.ndarray) -> np.ndarray:
            given = None
            if callable(self.weights):
                given = np.concatenate(cast(np.ndarray, self.weights(split(distances.copy(), starts))), None)
            return aggregate(self._neighbor_lists(distances, indices, starts, max(indices.size, 1), given))

        queries = self._queries(X)
        self._check_memory(queries, width, copies=2)
        radii = self._radii(None, queries)
        parts = self.index_.map_radius(reduce, queries, radii, mask=self._mask, progress=self.progress)
        return np.concatenate(parts)


@with_constructor
class RadiusNeighborsClassifier(RadiusPredictor, Classifier, neighbors.RadiusNeighborsClassifier):
    """Classify by a vote of the training rows within a radius, the boundary included.

    Parameters
    ----------
    radius : float
        Training rows within this distance vote, the boundary included.
    outlier_label : label, "most_frequent", or a list with a label for each output
        The answer for a query with no neighbours. Without one, such a query is an error.
    weights, tie_break, class_weight, algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> import fastknn as fk
    >>> model = fk.RadiusNeighborsClassifier(1, outlier_label="most_frequent").fit([[0], [5], [6]], [1, 2, 2])
    >>> model.predict([[1], [-9]])
    array([1, 2])
    """

    _: KW_ONLY
    outlier_label: ArrayLike | None = None

    _derived = (*Classifier._derived, "outlier_label_")
    __module__ = "fastknn"

    @lazy
    def outlier_label_(self) -> list[object] | None:
        """The label of each output for a query with no neighbours."""
        given, outputs = self._own_params["outlier_label"], self._labels
        if given is None:
            return None
        if isinstance(given, str) and given == "most_frequent":
            weights = None if self._scaled_weights is None else self._scaled_weights.relative()
            return [classes[np.bincount(codes, weights).argmax()] for classes, codes in outputs]
        labels = list(given) if np.ndim(given) else [given] * len(outputs)
        if len(labels) != len(outputs):
            raise ValueError(f"outlier_label is {given}, but y has {len(outputs)} outputs")
        for label, (classes, _) in zip(labels, outputs, strict=True):
            if np.ndim(label) or np.append(classes, label).dtype != classes.dtype:
                raise TypeError(f"outlier_label {label!r} must be a scalar of y's type, {classes.dtype}")
        return labels

    def _default_label(self, output: int, queries: np.ndarray) -> object:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {queries!r}; use a larger radius, or an outlier_label"
            )
        label = self.outlier_label_[output]
        if label not in self._labels[output][0]:
            warnings.warn(
                f"Outlier label {label} is not in training classes, so outliers' probabilities are all 0.",
                stacklevel=2,
            )
        return label


@with_constructor
class RadiusNeighborsRegressor(RadiusPredictor, Regressor, neighbors.RadiusNeighborsRegressor):
    """Predict the weighted mean of the targets within a radius, or NaN with a warning if there are none.

    Its parameters are those of `RadiusNeighborsClassifier`, without the three about classes.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.RadiusNeighborsRegressor(1).fit([[0], [2], [9]], [10, 20, 90]).predict([[1]])
    array([15.])
    """

    __module__ = "fastknn"

    def _predictions(self, means: np.ndarray) -> np.ndarray:
        if np.isnan(means).any():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=4
            )
        return super()._predictions(means)
