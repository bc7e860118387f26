"""What every estimator shares: its parameters, the checks on X, its index, and pickling."""

import functools
import inspect
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

import numpy as np
from numba.extending import is_jitted
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.metrics import DistanceMetric
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..indexes import checks
from ..indexes.base import FORMAT, Index
from ..indexes.choose import build_index
from ..runtime import threads
from .metrics import VALID_METRICS, effective_metric, usable_algorithm

F = TypeVar("F", bound=Callable[..., Any])


def all_or_nothing(fit: F) -> F:
    """Make a fitting method check the parameters, and leave its estimator as it was if it fails."""

    @functools.wraps(fit)
    def guarded(self: "NeighborsBase", *args: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            if fit.__name__ == "fit":
                self._validate_params()
            return fit(self, *args, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return guarded  # type: ignore[return-value]


def on_host(values: Any, name: str) -> Any:
    """A GPU array or a tensor as NumPy's. Refuses masked values, which scikit-learn would unmask."""
    foreign = type(values).__module__.partition(".")[0] in ("cupy", "torch")
    masked = isinstance(values, np.ma.MaskedArray) and values.mask.any()
    return checks.real_array(values, name) if foreign or masked else values


def count_rows(X: Any) -> int:
    return X.shape[0] if issparse(X) else len(X)


def take_rows(X: Any, picks: Any) -> Any:
    if isinstance(X, list):
        return [X[pick] for pick in np.arange(len(X))[picks]]
    return None if X is None else X[picks]


def stored_rows(holder: Any) -> Any:
    """The rows of a fitted estimator, an index or one of scikit-learn's trees."""
    if isinstance(holder, BaseEstimator):
        check_is_fitted(holder)
    rows = getattr(holder, "_fit_X" if isinstance(holder, BaseEstimator) else "data", None)
    if rows is None:
        raise TypeError(f"X is a {type(holder).__name__} that does not give its rows back; pass the rows")
    return rows


def _is_ragged(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len({np.shape(series) for series in X}) > 1
    return getattr(X, "ndim", None) == 1 and getattr(X, "dtype", None) == np.dtype(object)


@functools.cache
def _defaults(estimator: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(estimator).parameters.items()}


class NeighborsBase(MultiOutputMixin, BaseEstimator):
    """An estimator around one index, `index_`."""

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
        return {name: value for name, value in vars(self).items() if name != "_growing"} | {"format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(
                f"this estimator was pickled in format {state['format']}, and this fastknn reads up to "
                f"{FORMAT}; upgrade fastknn"
            )
        self.__dict__.update({name: value for name, value in state.items() if name != "format"})

    @property
    def _k(self) -> Any:
        """The number of neighbours that a query gets unless it asks for another."""
        return getattr(self, "n_neighbors", None)

    @property
    def _fit_X(self) -> Any:
        return self.index_.data  # type: ignore[attr-defined]

    @property
    def _fit_method(self) -> str:
        return {"KDTree": "kd_tree", "BallTree": "ball_tree"}.get(type(self.index_).__name__, "brute")

    def _check_fitted(self) -> None:
        if "index_" not in vars(self):
            check_is_fitted(self, "index_")

    def _checked(self, X: Any, reset: bool = False) -> Any:
        """X with its shape and feature names checked. Its values are left to the index."""
        known = vars(self)
        if (
            type(X) is np.ndarray
            and (X.ndim == 2 or (X.ndim == 3 and self.metric == "dtw"))
            and X.size
            and X.dtype.kind in "buif"
            and "feature_names_in_" not in known
            and (reset or X.shape[1] == known.get("n_features_in_"))
        ):  # scikit-learn's checks would pass, and take longer than a small search
            if reset:
                self.n_features_in_ = X.shape[1]
            return X
        X = on_host(X, "X")
        if self.metric == "dtw":
            return self._checked_series(X, reset)
        if self.metric == "precomputed" and issparse(X):  # converting it here could lose explicit zeros
            return validate_data(self, X, reset=reset, skip_check_array=True)
        finite = self.metric == "precomputed"  # scikit-learn then reports NaN ahead of a wrong width
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=finite)

    def _checked_series(self, X: Any, reset: bool) -> Any:
        """As `_checked`, for series, whose lengths are free."""
        if _is_ragged(X):
            if reset:
                self.__dict__.pop("n_features_in_", None)
                self.__dict__.pop("feature_names_in_", None)
            return list(X)
        series = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=self, input_name="X")
        if reset or series.shape[1] == vars(self).get("n_features_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return series

    def _queries(self, X: Any) -> Any:
        """What to give the index for X, which may be None for the training rows."""
        self._check_fitted()
        if self.index_.n_jobs != self.n_jobs:  # it may be set after `fit`
            threads.check_jobs(self.n_jobs)
            self.index_.n_jobs = self.n_jobs
        if X is None:
            return None
        X = self._checked(X)
        if type(X) is np.ndarray or not issparse(X) or self.metric == "precomputed" or self._fit_sparse:
            return X
        if self.algorithm.endswith("tree"):
            raise ValueError(f"{self.algorithm} does not work with sparse matrices; use algorithm='auto'")
        return X.toarray()

    def _training_rows(self, X: Any) -> Any:
        """X, checked. A fitted estimator, an index or a scikit-learn tree stands for its rows."""
        if isinstance(X, BaseEstimator) or hasattr(X, "query_radius"):
            X = stored_rows(X)
        return self._checked(X, reset=True)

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
            device=self.device,
            n_jobs=self.n_jobs,
            **options,
        )
        self.n_samples_fit_, self._fit_sparse = len(self.index_), issparse(X)
