"""What every estimator shares: its parameters, its index, and pickling."""

import contextlib
import copy
import functools
from typing import Any, ClassVar

import numpy as np
from numba.extending import is_jitted
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..indexes.base import Index
from ..indexes.choose import build_index
from ..inputs import checks
from ..runtime import threads
from . import state
from .aliases import Data, Metric, MetricParams, Samples
from .constructors import SearchParameters
from .inputs import checked_rows, count_rows, stored_rows
from .metrics import effective_metric, is_elastic, is_precomputed, kind_of, usable_algorithm
from .parameters import RULES, Parameters, Rule, owned, same, validate
from .snapshots import atomic

_DERIVED_FROM = "class_weight", "contamination", "outlier_label"


def _likely_queries(rows: int) -> int:
    """The queries that an index is chosen for. Models are reused, so a small one has more than its rows."""
    return rows // 2 + min(4 * rows, 2000)


class NeighborsBase(SearchParameters, BaseEstimator):
    """An estimator around one index, `index_`.

    A public class lists its scikit-learn namesake as its last base, so that the classes of this folder
    override every method that fits or searches. What it inherits, such as `score`, calls those overrides.

    A fitted estimator keeps copies of its parameters in `_own_params`, so that editing an array or a dict
    changes nothing. Assigning a parameter replaces `_own_params` and cannot fail, since `fit` may come next.
    Any other call first compares them with `_checked_params`, and applies or refuses the differences.
    """

    index_: Index
    _own_params: Parameters
    _checked_params: Parameters
    # scikit-learn's estimators have both attributes, whichever they use.
    n_neighbors: Any = None
    radius: Any = None

    _rules: ClassVar[dict[str, Rule]] = RULES
    # The parameters that only `fit` can apply.
    _needs_fit: ClassVar[tuple[str, ...]] = "metric", "p", "metric_params"
    _derived: ClassVar[tuple[str, ...]] = ()  # lazy attributes, which follow the rows and `_DERIVED_FROM`
    _mask: np.ndarray | None = None  # the rows that may be neighbours, if not all

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._rules and "_own_params" in self.__dict__:
            self._set_param(name, value)
        else:
            object.__setattr__(self, name, value)

    @atomic
    def _set_param(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        self._own_params = {**self._own_params, name: owned(value)}
        if name in _DERIVED_FROM:
            self._forget_derived()

    def _forget_derived(self) -> None:
        for name in self._derived:
            self.__dict__.pop(name, None)

    def _parameters(self) -> Parameters:
        return {name: value for name, value in vars(self).items() if name in self._rules}

    def _check_new_params(self) -> None:
        """Check and apply the parameters that were assigned since the last call."""
        check_is_fitted(self, "index_")
        self._validate_params()
        old, new = self._checked_params, self._own_params
        changed = {name for name in new if not same(new[name], old.get(name, new[name]))}
        for name in self._needs_fit:
            if name in changed:
                raise ValueError(
                    f"{name} was changed to {new[name]!r} after the estimator was fitted with {old[name]!r}; "
                    "call fit again, or set it back"
                )
        self._apply_params(changed)
        self._checked_params = new

    def _apply_params(self, changed: set[str]) -> None:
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
        """Compute the lazy attributes, so that their errors are raised now."""
        for name in self._derived:
            getattr(self, name)

    def _validate_params(self) -> None:
        validate(self._parameters(), self._rules, type(self).__name__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not is_elastic(self.metric)
        tags.input_tags.three_d_array = is_elastic(self.metric)
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        tags.input_tags.allow_nan = kind_of(self.metric).takes_nan
        return tags

    def __getstate__(self) -> state.State:
        return state.dump(vars(self))

    def __setstate__(self, pickled: state.State) -> None:
        self.__dict__.update(state.load(pickled, self._rules))

    @property
    def _k(self) -> int | None:
        """The number of neighbours that a query gets unless it asks for another."""
        return self.n_neighbors

    # scikit-learn reads these three from a fitted estimator that is passed in place of X.

    @property
    def _fit_X(self) -> Samples:
        return self.index_.data  # type: ignore[attr-defined]

    @property
    def _fit_method(self) -> str:
        return {"KDTree": "kd_tree", "BallTree": "ball_tree"}.get(type(self.index_).__name__, "brute")

    @property
    def _tree(self) -> Index | None:
        return None if self._fit_method == "brute" else self.index_

    def _queries(self, X: Data | None) -> Samples | None:
        """X as the index takes it. It may be None, for the training rows."""
        if self.index_.n_jobs != self.n_jobs:  # it may be set after `fit`
            threads.check_jobs(self.n_jobs)
            self.index_.n_jobs = self.n_jobs
        rows = None if X is None else checked_rows(self, X, reset=False)
        if type(rows) is not np.ndarray and self._needs_densifying(rows) and self.algorithm.endswith("tree"):
            raise ValueError(f"{self.algorithm} does not work with sparse matrices; use algorithm='auto'")
        return rows

    def _count(self, queries: Samples | None) -> int:
        return self.n_samples_fit_ if queries is None else count_rows(queries)

    def _needs_densifying(self, X: Samples | None) -> bool:
        return issparse(X) and not self._fitted_on_sparse

    def _training_rows(self, X: Data) -> Samples:
        """Check the parameters and X. A fitted estimator, an index or a tree stands for its rows."""
        self._validate_params()
        self._own_params = self._checked_params = owned(self._parameters())
        self._forget_derived()
        if isinstance(X, BaseEstimator) or hasattr(type(X), "query_radius"):
            X = stored_rows(X)
        return checked_rows(self, X, reset=True)

    def _metric(self, X: Samples) -> tuple[Metric, MetricParams]:
        """The metric for the training rows X, and its options."""
        return effective_metric(self.metric, self.p, owned(self.metric_params))

    def _build(self, X: Samples) -> None:
        self.effective_metric_, self.effective_metric_params_ = self._metric(X)
        self._build_index(X)

    def _build_index(self, X: Samples) -> None:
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
        self.n_samples_fit_, self._fitted_on_sparse = len(self.index_), issparse(X)
