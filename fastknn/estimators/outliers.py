"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn import neighbors
from sklearn.utils.metaestimators import available_if

from ..inputs import checks
from ..runtime.lazy import lazy
from .aliases import Data, Samples
from .constructors import with_constructor
from .inputs import take_rows
from .queries import KNeighborsMixin
from .snapshots import atomic, on_snapshot
from .unsupervised import Searcher

# Added to each mean reachability distance, to keep the density of duplicates finite. scikit-learn adds this
# number itself. Wherever that would make scores depend on the unit, it is a fraction of the rows' spacing.
EPSILON = 1e-10
MODERATE = 2.0**300  # densities are plain floats while the spacing is within this factor of one


def _needs_novelty(method: str, estimator: "LocalOutlierFactor") -> bool:
    if not estimator.novelty:
        raise AttributeError(
            f"{method} is not available when novelty=False. Pass novelty=True to score new rows; the "
            "scores of the training rows are in negative_outlier_factor_."
        )
    return True


def _score_type(X: Data) -> type:
    dtypes = getattr(X, "dtypes", None)  # a DataFrame has one for each column
    dtypes = dtypes if np.iterable(dtypes) else [getattr(X, "dtype", None)]
    return np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64


@with_constructor
class LocalOutlierFactor(KNeighborsMixin, Searcher, neighbors.LocalOutlierFactor):
    """Find rows that are much more isolated than their neighbours are.

    Parameters
    ----------
    n_neighbors : int
        Lowered to one less than the number of rows, if need be.
    contamination : "auto" or float
        The fraction of the training rows that are outliers. "auto" means those with a factor above 1.5.
    novelty : bool
        False offers `fit_predict`, for the training rows. True offers `predict`, `decision_function` and
        `score_samples`, for new rows.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray, shape (rows,)
        About -1 for an ordinary training row, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
        The number of neighbours in use.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.LocalOutlierFactor(2).fit_predict([[0], [1], [2], [50]])
    array([ 1,  1,  1, -1])
    """

    n_neighbors: int = 20
    _: KW_ONLY
    contamination: float | str = "auto"
    novelty: bool = False

    __module__ = "fastknn"
    _needs_fit = (*Searcher._needs_fit, "n_neighbors")
    _derived = ("offset_",)
    _epsilon = EPSILON  # added to mean reachability distances
    _distance_unit = 1.0  # the unit of `_densities` and `_epsilon`; zero if all the rows are equal

    @atomic
    def fit(self, X: Data, y: object = None) -> Self:
        """Store the training rows and score them. `y` is ignored."""
        X = self._training_rows(X)
        checks.whole_number(self.n_neighbors, "n_neighbors")
        self._build(X)
        if self.n_neighbors > self.n_samples_fit_:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples "
                f"({self.n_samples_fit_}). n_neighbors will be set to (n_samples - 1) for estimation.",
                stacklevel=3,
            )
        self.n_neighbors_ = max(1, min(self.n_neighbors, self.n_samples_fit_ - 1))
        distances, indices = self.kneighbors(None, self.n_neighbors_)
        self._check_defined(distances)
        self._kth_distances = distances[:, -1].copy()
        self._choose_epsilon(self._spacing(X))
        self._densities = self._density(distances, indices)
        scores = self.negative_outlier_factor_ = self._scores(self._densities, indices, X)
        self._compute_derived()
        if scores.min() < -1e7 and not self.novelty:
            warnings.warn(
                "Duplicate values are leading to incorrect results. "
                "Increase the number of neighbors for more accurate results.",
                stacklevel=3,
            )
        return self

    @lazy
    def offset_(self) -> float:
        """The score below which a row is an outlier."""
        if isinstance(self.contamination, str):  # "auto"
            return -1.5
        return np.percentile(self.negative_outlier_factor_, 100 * self.contamination)

    def _check_defined(self, distances: np.ndarray) -> None:
        """Refuse rows without enough neighbours at a defined distance. NaN ranks last."""
        if np.isnan(distances[:, -1]).any():
            defined = np.isfinite(distances).sum(axis=1)
            raise ValueError(
                f"row {defined.argmin()} of X has a defined distance to only {defined.min()} training rows, "
                f"and needs {self.n_neighbors_}. metric={self.metric!r} gives NaN for the rest, as "
                "correlation does for a constant row; drop that row, or use another metric"
            )

    def _spacing(self, X: Samples) -> float:
        """The least k-th distance that is neither zero nor, beside the median, a rounding error."""
        distances = self._kth_distances
        if not (distances > 0).any():  # every row has k duplicates, so look further
            first = take_rows(csr_array(X) if issparse(X) else X, [0])
            distances = self.index_.query_radius(first, np.inf, return_distance=True)[1][0]
        positive = distances[distances > 0]
        if not positive.size:
            return 0.0
        median = np.partition(positive, positive.size // 2)[positive.size // 2]
        return float(positive[positive >= EPSILON * median].min())

    def _choose_epsilon(self, spacing: float) -> None:
        """Ordinary rows keep the class's defaults, which are scikit-learn's."""
        self.__dict__.pop("_distance_unit", None)
        self.__dict__.pop("_epsilon", None)
        if not 1 / MODERATE < spacing < MODERATE:
            self._distance_unit = spacing
        elif self._kth_distances.min() < max(spacing, 0.1):  # otherwise EPSILON itself is negligible
            self._epsilon = EPSILON * spacing

    def _density(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The local reachability density: 1 / the mean of max(distance, the neighbour's k-th distance)."""

        def reachability(part: slice) -> np.ndarray:
            values = np.maximum(distances[part], self._kth_distances[indices[part]])
            if not self._distance_unit:  # without a scale, a row is either a duplicate or not
                return np.sign(values)
            return np.divide(values, self._distance_unit, out=values)

        means = self._means(reachability, indices) + self._epsilon
        if not 0 < means.min() <= means.max() < np.inf:
            row = np.flatnonzero(~((means > 0) & (means < np.inf)))[0]
            raise ValueError(
                f"row {row} of X has no density: the distances to its neighbours are "
                + ("negative; use a metric that is not" if means[row] <= 0 else "too large; rescale X")
            )
        return 1 / means

    def _scores(self, densities: np.ndarray, indices: np.ndarray, X: Data) -> np.ndarray:
        neighbor_densities = self._means(lambda part: self._densities[indices[part]], indices)
        dtype = _score_type(X)
        with np.errstate(over="ignore"):
            return np.maximum(-neighbor_densities / densities, np.finfo(dtype).min).astype(dtype)

    def _means(self, values: Callable[[slice], np.ndarray], indices: np.ndarray) -> np.ndarray:
        """Each query's mean of a value for every neighbour, which `values` gives for a block of queries."""
        means = np.empty(len(indices))

        def fill(part: slice) -> None:
            with np.errstate(over="ignore"):
                means[part] = values(part).mean(axis=1)

        checks.in_blocks(fill, indices, self.n_jobs)
        return means

    @on_snapshot
    def _predict(self, X: Data | None = None) -> np.ndarray:
        """What the inherited `predict` and `fit_predict` call."""
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return np.where(scores < self.offset_, -1, 1)

    @available_if(functools.partial(_needs_novelty, "decision_function"))
    @on_snapshot
    def decision_function(self, X: Data) -> np.ndarray:
        """The score less `offset_`, so negative for an outlier."""
        return self.score_samples(X) - self.offset_

    @available_if(functools.partial(_needs_novelty, "score_samples"))
    @on_snapshot
    def score_samples(self, X: Data) -> np.ndarray:
        """The negative outlier factor of each new row."""
        distances, indices = self.kneighbors(X, self.n_neighbors_)
        self._check_defined(distances)
        return self._scores(self._density(distances, indices), indices, X)
