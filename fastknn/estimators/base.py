"""What every estimator shares: its parameters, its index, and pickling."""

import functools
import inspect
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numba.extending import is_jitted
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.metrics import DistanceMetric
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from ..indexes.base import FORMAT, Index, check_format
from ..indexes.choose import build_index
from ..indexes.special.sparse_queries import SparseQueries
from ..runtime import threads
from .inputs import checked_rows, count_rows, stored_rows
from .metrics import VALID_METRICS, effective_metric, usable_algorithm


def _likely_queries(rows: int) -> int:
    """A fitted model is usually asked again and again, so a small one gets more queries than it has rows."""
    return rows // 2 + min(4 * rows, 2000)


@functools.cache
def _defaults(estimator: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(estimator).parameters.items()}


class NeighborsBase(BaseEstimator):
    """An estimator around one index, `index_`.

    A public class lists its scikit-learn namesake as its last base, so that the classes of this folder
    override every method that fits or searches. What it inherits, such as `score`, calls those overrides.
    """

    n_neighbors = radius = None  # scikit-learn's estimators have both attributes, whichever they use

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "algorithm": [StrOptions({"auto", *VALID_METRICS})],
        "class_weight": [StrOptions({"balanced"}), dict, list, None],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "device": [str],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions(set(VALID_METRICS["brute"])), callable, DistanceMetric],
        "metric_params": [dict, None],
        "mode": [StrOptions({"distance", "connectivity"})],
        "n_jobs": [Integral, None],
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "novelty": ["boolean"],
        "outlier_label": [Integral, str, "array-like", None],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "progress": ["boolean"],
        "radius": [Interval(Real, 0, None, closed="both"), None],
        "tie_break": [StrOptions({"lowest", "nearest"})],
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
    }
    _mask: np.ndarray | None = None  # the rows that may be neighbours, if not all

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as parameters."""
        self.__dict__.update({name: value for name, value in arguments.items() if value is not self})

    def _validate_params(self) -> None:
        """Check the parameters that are not the defaults. Checking all takes longer than a small fit."""
        defaults = _defaults(type(self))  # type: ignore[arg-type]
        given = {name: value for name, value in vars(self).items() if value is not defaults.get(name, value)}
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "dtw"
        tags.input_tags.three_d_array = self.metric == "dtw"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "format": FORMAT}
        state.pop("_growing", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state["format"], "estimator")
        self.__dict__.update({name: value for name, value in state.items() if name != "format"})

    @property
    def _k(self) -> Any:
        """The number of neighbours that a query gets unless it asks for another."""
        return self.n_neighbors

    # scikit-learn reads these three from a fitted estimator that is passed in place of X.

    @property
    def _fit_X(self) -> Any:
        return self.index_.data  # type: ignore[attr-defined]

    @property
    def _fit_method(self) -> str:
        return {"KDTree": "kd_tree", "BallTree": "ball_tree"}.get(type(self.index_).__name__, "brute")

    @property
    def _tree(self) -> Index | None:
        return None if self._fit_method == "brute" else self.index_

    def _queries(self, X: Any) -> tuple[Index, Any]:
        """The index to ask about X, and what to give it. X may be None, for the training rows."""
        index = self.index_
        if index.n_jobs != self.n_jobs:  # it may be set after `fit`
            threads.check_jobs(self.n_jobs)
            index.n_jobs = self.n_jobs
        if X is None:
            return index, None
        X = checked_rows(self, X, reset=False)
        if type(X) is np.ndarray or not issparse(X) or self.metric == "precomputed" or self._fit_sparse:
            return index, X
        if self.algorithm.endswith("tree"):
            raise ValueError(f"{self.algorithm} does not work with sparse matrices; use algorithm='auto'")
        return SparseQueries(index, self.n_features_in_), X

    def _training_rows(self, X: Any) -> Any:
        """Check the parameters and X. A fitted estimator, an index or a tree stands for its rows."""
        self._validate_params()
        if isinstance(X, BaseEstimator) or hasattr(type(X), "query_radius"):
            X = stored_rows(X)
        return checked_rows(self, X, reset=True)

    def _metric(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """The metric for the training rows X, and its options."""
        return effective_metric(self.metric, self.p, self.metric_params)

    def _build(self, X: Any) -> None:
        metric, options = self.effective_metric_, self.effective_metric_params_ = self._metric(X)
        if options and callable(metric) and not is_jitted(metric):  # an option may be called k, or device
            metric, options = functools.partial(metric, **options), {}
        self.index_: Index = build_index(
            X,
            metric,
            algorithm=usable_algorithm(self.algorithm, metric, options, issparse(X)),
            k=self._k or 1,
            queries=_likely_queries(count_rows(X)),
            device=self.device,
            n_jobs=self.n_jobs,
            **options,
        )
        self.n_samples_fit_, self._fit_sparse = len(self.index_), issparse(X)
