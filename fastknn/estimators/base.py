"""What every estimator shares: its parameters, its index, and pickling."""

import contextlib
import copy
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
from sklearn.utils.validation import check_is_fitted

from ..indexes import checks
from ..indexes.base import FORMAT, Index, check_format
from ..indexes.choose import build_index
from ..indexes.special.sparse_queries import SparseQueries
from ..runtime import threads
from .inputs import checked_rows, count_rows, stored_rows
from .metrics import VALID_METRICS, effective_metric, usable_algorithm
from .parameters import owned, same
from .snapshots import all_or_nothing

_PARAMETERS = frozenset([
    "algorithm", "band", "class_weight", "contamination", "cv", "device", "leaf_size", "metric",
    "metric_params", "mode", "n_jobs", "n_neighbors", "normalize", "novelty", "outlier_label", "p",
    "progress", "radius", "scoring", "tie_break", "weights", "window",
])  # fmt: skip
_ARRAYS = (
    "_labels", "_y", "_sample_weight", "_kth_distances", "_densities", "classes_", "cv_results_",
    "effective_metric_params_", "negative_outlier_factor_", "outlier_label_", "window_scores_",
)  # fmt: skip
_DERIVED_FROM = "class_weight", "contamination", "outlier_label"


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

    A fitted estimator has its own copies of the parameters in `_settings`, so that editing an array or a dict
    changes nothing. Assigning a parameter replaces `_settings`, and cannot fail, since `fit` may come next.
    Any other call first checks that they differ from those last `_accepted` only in ways that need no `fit`.
    """

    index_: Index
    _settings: dict[str, Any]
    _accepted: dict[str, Any]
    # scikit-learn's estimators have both attributes, whichever they use.
    n_neighbors: Any = None
    radius: Any = None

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
    _needs_fit: ClassVar[tuple[str, ...]] = (
        "metric",
        "p",
        "metric_params",
    )  # parameters that only fit applies
    _derived: ClassVar[tuple[str, ...]] = ()  # lazy attributes, which follow the rows and `_DERIVED_FROM`
    _mask: np.ndarray | None = None  # the rows that may be neighbours, if not all

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as parameters."""
        self.__dict__.update({name: value for name, value in arguments.items() if value is not self})

    def __setattr__(self, name: str, value: object) -> None:
        if name in _PARAMETERS and "_settings" in self.__dict__:
            self._change_setting(name, value)
        else:
            object.__setattr__(self, name, value)

    @all_or_nothing
    def _change_setting(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        self._settings = {**self._settings, name: owned(value)}
        if name in _DERIVED_FROM:
            self._forget_derived()

    def _forget_derived(self) -> None:
        for name in self._derived:
            self.__dict__.pop(name, None)

    def _copy_parameters(self) -> dict[str, object]:
        return {name: owned(value) for name, value in vars(self).items() if name in _PARAMETERS}

    def _accept_settings(self) -> None:
        """Check and apply the parameters that were assigned since the last call."""
        check_is_fitted(self, "index_")
        self._validate_params()
        old, new = self._accepted, self._settings
        changed = {name for name in new if not same(new[name], old.get(name, new[name]))}
        for name in self._needs_fit:
            if name in changed:
                raise ValueError(
                    f"{name} was changed to {new[name]!r} after the estimator was fitted with {old[name]!r}; "
                    "call fit again, or set it back"
                )
        self._apply_settings(changed)
        self._accepted = new

    def _apply_settings(self, changed: set[str]) -> None:
        if "device" in changed:
            checks.device(self.device)
        if changed & {"algorithm", "device"}:
            if hasattr(self.index_, "data"):
                self._build_index(self.index_.data)
            else:  # series have one kind of index, for every device
                usable_algorithm(self.algorithm, self.effective_metric_, {}, sparse=False)
                self.index_ = copy.copy(self.index_)
                self.index_.device = self.device
        if changed.intersection(_DERIVED_FROM):
            self._compute_derived()

    def _compute_derived(self) -> None:
        """Raise now whatever a query would."""
        for name in self._derived:
            getattr(self, name)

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
        for cache in ("_growing", "_weights", "_row_weights", "_mask", "_sizes"):
            state.pop(cache, None)
        for key in ("_settings", "_accepted"):  # only where they differ from the parameters, as is rare
            values = state.pop(key, {})
            if differing := {name: value for name, value in values.items() if not same(value, state[name])}:
                state[key] = differing
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state["format"], "estimator")
        for name, value in state.items():
            if name in _PARAMETERS or name in _ARRAYS:
                self.__dict__[name] = owned(value)  # they may be mapped from a file that can change
            elif name not in ("format", "_row_weights", "_mask", "_sizes"):
                self.__dict__[name] = value
        if "index_" in state:
            parameters = self._copy_parameters()
            self._settings = {**parameters, **owned(state.get("_settings", {}))}
            self._accepted = {**parameters, **owned(state.get("_accepted", {}))}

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
        self._settings = self._accepted = self._copy_parameters()
        self._forget_derived()
        if isinstance(X, BaseEstimator) or hasattr(type(X), "query_radius"):
            X = stored_rows(X)
        return checked_rows(self, X, reset=True)

    def _metric(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """The metric for the training rows X, and its options."""
        return effective_metric(self.metric, self.p, owned(self.metric_params))

    def _build(self, X: Any) -> None:
        self.effective_metric_, self.effective_metric_params_ = self._metric(X)
        self._build_index(X)

    def _build_index(self, X: Any) -> None:
        metric, options = self.effective_metric_, self.effective_metric_params_
        if options and callable(metric) and not is_jitted(metric):  # an option may be called k, or device
            with contextlib.suppress(TypeError):  # an option such as a module or a lock cannot be copied
                options = copy.deepcopy(options)
            metric, options = functools.partial(metric, **options), {}
        self.index_ = build_index(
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
