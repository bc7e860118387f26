"""Choosing k and the weighting, from one search for each split."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from scipy.stats import rankdata
from sklearn import model_selection
from sklearn.base import is_classifier

from ..inputs import checks
from . import groups as grouping
from . import parameters
from .aliases import Data, Samples, Scorer, Splits, Weighting
from .constructors import with_constructor
from .inputs import count_rows, take_rows
from .kneighbors import KNeighborsClassifier, KNeighborsPredictor, KNeighborsRegressor
from .metrics import is_precomputed
from .parameters import Parameters
from .scoring import CachedClassifier, CachedRegressor, CachedSearch
from .snapshots import atomic

Split = tuple[np.ndarray, np.ndarray] | tuple[None, None]  # training and validation rows
Fold = tuple[CachedSearch, np.ndarray, np.ndarray | None]  # a model, and the validation targets and weights


def _choices(values: Any, name: str) -> list[Any]:
    with checks.blaming(name):
        several = np.iterable(values) and not isinstance(values, str)
        return list(values) if several else [values]


@with_constructor
class CrossValidated(KNeighborsPredictor):
    n_neighbors: int | Iterable[int] = (1, 3, 5, 7, 9)  # type: ignore[assignment]
    _: KW_ONLY
    weights: Weighting | Iterable[Weighting] = "uniform"  # type: ignore[assignment]
    cv: Splits = None
    scoring: str | Scorer | None = None

    _fold_model: ClassVar[Callable[..., CachedSearch]]
    _needs_fit = (*KNeighborsPredictor._needs_fit, "n_neighbors", "weights", "cv", "scoring")
    _rules = parameters.CV_RULES

    @property
    def _k(self) -> int:
        return self.n_neighbors_

    @property
    def _weighting(self) -> Weighting:
        return self.weights_

    @atomic
    def fit(
        self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Score every candidate, then keep all the rows and the best candidate.

        `sample_weight` weighs the votes, and the scores if the scorer takes weights. `groups` names each
        row's group, such as its patient: a row is then never predicted from its own group.
        """
        self._train(self._training_rows(X), y, sample_weight, groups=groups)
        self._finish_fit()
        return self

    def _train(
        self,
        X: Samples,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        ks, weightings = _choices(self.n_neighbors, "n_neighbors"), _choices(self.weights, "weights")
        ks = [checks.whole_number(k, "each of n_neighbors") for k in ks]
        grid = [{"n_neighbors": k, "weights": weights} for k in ks for weights in weightings]
        if not grid:
            raise ValueError("n_neighbors and weights must each offer at least one candidate")
        for weights in weightings:
            parameters.validate({"weights": weights}, parameters.RULES, type(self).__name__)
        y = self._store(0, count_rows(X), y, sample_weight, classes)
        groups = None if groups is None else grouping.checked(groups, len(y))
        self.n_neighbors_ = ks[len(ks) // 2]  # a guess, for the choice of index
        self._build(X)  # before the folds, so that an error names the row of X and not of a fold
        folds = self._folds(X, y, max(ks), groups)
        scores = [model.scores(grid, self.scoring, truth, weights) for model, truth, weights in folds]
        self._choose(grid, np.array(scores).T)

    def _choose(self, grid: list[Parameters], scores: np.ndarray) -> None:
        """Keep the scores, of shape (candidates, splits), and the best candidate."""
        if not scores.size:
            raise ValueError(f"cv={self.cv!r} gave no splits")
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            k = min(candidate["n_neighbors"] for candidate in grid)
            raise ValueError(
                f"no candidate could be scored: n_samples = {self.n_samples_fit_} is too few for k = {k}, or "
                "a split is too small for the scorer. cv=None pools the predictions of leave-one-out"
            )
        if np.isnan(means).any():
            failed = grid[np.isnan(means).argmax()]
            warnings.warn(
                f"Some candidates, such as {failed}, have too few rows or scored NaN.", stacklevel=5
            )
        ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min").astype(np.int32)
        self.cv_results_ = {
            "params": grid,
            "param_n_neighbors": np.array([candidate["n_neighbors"] for candidate in grid]),
            "param_weights": np.array([candidate["weights"] for candidate in grid], object),
            **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }
        self.n_splits_, self.best_index_ = scores.shape[1], int(ranks.argmin())
        self.best_params_, self.best_score_ = grid[self.best_index_], float(means[self.best_index_])
        self.n_neighbors_, self.weights_ = self.best_params_.values()

    def _splits(self, X: Samples, y: np.ndarray, groups: np.ndarray | None) -> Iterator[Split]:
        """Leave-one-out is one split, of None and None."""
        if self.cv is None:
            yield None, None
            return
        with checks.blaming("cv"):
            numbers, codes = np.arange(len(y)), None if groups is None else grouping.numbered(groups)
            for train, test in self._splitter(y, groups is not None).split(X, y, groups):
                try:
                    split = numbers[train], numbers[test]
                except IndexError as error:
                    raise ValueError(f"cv must give pairs of lists of rows: {error}") from None
                if codes is not None:
                    grouping.check_split(codes, *split)
                yield split

    def _splitter(self, y: np.ndarray, grouped: bool) -> model_selection.BaseCrossValidator:
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self))
        if not grouped or not isinstance(self.cv, Integral):
            return splitter
        if isinstance(splitter, model_selection.StratifiedKFold):
            return model_selection.StratifiedGroupKFold(self.cv)
        return model_selection.GroupKFold(self.cv)

    def _folds(self, X: Samples, y: np.ndarray, max_k: int, groups: np.ndarray | None) -> Iterator[Fold]:
        """For each split, a model that has searched for the validation rows."""
        common = {name: getattr(self, name) for name in self._fold_model().get_params()}
        weights, X = self._sample_weight, csr_array(X) if issparse(X) else X
        for train, test in self._splits(X, y, groups):
            model = self._fold_model(**{**common, "n_neighbors": max_k, "weights": "uniform"})
            if train is None or test is None:
                model._partial_fit(X, y, weights)
                model.search_training_rows(X, max_k, None if groups is None else grouping.numbered(groups))
                yield model, y, weights
                continue
            table = X[:, train] if is_precomputed(self.metric) and not isinstance(X, list) else X
            known, rows = take_rows(table, train), take_rows(table, test)
            model._partial_fit(known, y[train], take_rows(weights, train))  # a fold may lack classes
            model.search(rows, max_k)
            yield model, y[test], take_rows(weights, test)


@with_constructor
class KNeighborsClassifierCV(CrossValidated, KNeighborsClassifier):
    """A `KNeighborsClassifier` that chooses its k and weighting by cross-validation.

    Each split is searched once, for the largest k. With a splitter, the scores are those that `GridSearchCV`
    gives for `KNeighborsClassifier`. Of equal candidates, the first wins. `partial_fit` keeps the choice.

    Parameters
    ----------
    n_neighbors : sequence of int
        The candidates. One that exceeds a split's training rows scores NaN, with a warning.
    weights : "uniform", "distance", callable, or a sequence of those
    cv : None, int, splitter or iterable of splits
        None is leave-one-out: one search in all, and one score for the pooled predictions.
        With `groups`, None leaves out each row's whole group, and an integer splits by group.
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is accuracy.
    tie_break, class_weight, algorithm, leaf_size, p, metric, metric_params, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    n_neighbors_, weights_
        The best candidate.
    cv_results_, best_index_, best_params_, best_score_, n_splits_
        As `GridSearchCV`'s, without the timings.

    Examples
    --------
    >>> import fastknn as fk
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], [0, 0, 1, 0, 0, 1, 1, 1]
    >>> model = fk.KNeighborsClassifierCV([1, 3, 7]).fit(X, y)
    >>> model.n_neighbors_, model.cv_results_["mean_test_score"].tolist()
    (3, [0.75, 0.875, 0.0])
    """

    _fold_model = CachedClassifier
    __module__ = "fastknn"


@with_constructor
class KNeighborsRegressorCV(CrossValidated, KNeighborsRegressor):
    """A `KNeighborsRegressor` that chooses its k and weighting by cross-validation.

    Its parameters and attributes are those of `KNeighborsClassifierCV`. The default score is R squared.

    Examples
    --------
    >>> import fastknn as fk
    >>> line = [[x] for x in range(20)]
    >>> fk.KNeighborsRegressorCV(range(1, 6)).fit(line, range(20)).n_neighbors_
    2
    """

    _fold_model = CachedRegressor
    __module__ = "fastknn"
