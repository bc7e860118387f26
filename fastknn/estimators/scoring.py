"""Scoring many candidates for k and the weighting from one search."""

import warnings

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from .aliases import Data, Samples, Scorer
from .groups import largest_small_group, nearest_outside
from .inputs import take_rows
from .kneighbors import KNeighborsClassifier, KNeighborsPredictor, KNeighborsRegressor
from .metrics import is_precomputed
from .parameters import Parameters
from .voting import Aggregate
from .weighting import summable


def _accuracy(
    model: KNeighborsPredictor, X: Samples, y: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """scikit-learn's accuracy without its checks, which take several times as long as the vote."""
    return np.average(model.predict(X) == y.ravel(), weights=sample_weight)


def _weighted_score(
    scorer: Scorer, model: KNeighborsPredictor, X: Samples, y: np.ndarray, weights: np.ndarray | None
) -> float:
    """Only a call shows whether a scorer takes weights, since scikit-learn's hide their signatures."""
    if weights is not None:
        try:
            return scorer(model, X, y, sample_weight=weights)
        except TypeError as error:
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warnings.warn(
            f"The scoring {scorer} takes no sample_weight, so only votes are weighted.", stacklevel=2
        )
    return scorer(model, X, y)


class CachedSearch(KNeighborsPredictor):
    """A model that keeps the neighbours of the validation rows, and reuses them for each call by a scorer."""

    _distances: np.ndarray
    _indices: np.ndarray

    def search(self, rows: Samples, max_k: int, leave_one_out: bool = False) -> None:
        """Find up to `max_k` neighbours of the validation rows, which may be the training rows."""
        usable = self.n_samples_fit_ if self._mask is None else self._mask.sum()
        k, self._rows = min(max_k, usable - leave_one_out), rows
        queries = None if leave_one_out else rows
        self._distances, self._indices = self.kneighbors(queries, k) if k else np.empty((2, 0, 0))

    def search_training_rows(self, rows: Samples, max_k: int, groups: np.ndarray | None) -> None:
        """Find up to `max_k` neighbours of each training row, among the others or those of other groups."""
        if groups is None:
            return self.search(rows, max_k, leave_one_out=True)

        def search(picks: np.ndarray, k: int, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            return self.index_.query(take_rows(rows, picks), k, mask=mask, progress=self.progress)

        graph = is_precomputed(self.metric) and issparse(rows)  # it need not hold any extra neighbours
        small = 0 if graph else largest_small_group(len(groups))
        self._rows = rows
        self._distances, self._indices = nearest_outside(search, groups, max_k, self._mask, small)

    def _search_and_aggregate(self, X: Data | None, aggregate: Aggregate, width: int) -> np.ndarray:
        if X is not self._rows:
            return super()._search_and_aggregate(X, aggregate, width)
        self._check_memory(self._indices, width)
        return aggregate(self._first_k(self._distances, self._indices, self.n_neighbors))

    def scores(
        self, grid: list[Parameters], scoring: str | Scorer | None, y: np.ndarray, weights: np.ndarray | None
    ) -> list[float]:
        """The score of each candidate, or NaN if it needs more neighbours than there are."""
        plain = scoring in (None, "accuracy") and is_classifier(self) and not self.outputs_2d_
        scorer = _accuracy if plain else check_scoring(self, scoring)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero for all the validation rows of a split")
        weights = None if weights is None else summable(weights)
        scores = []
        for candidate in grid:
            self.__dict__.update(candidate)
            enough = self.n_neighbors <= self._indices.shape[1]
            scores.append(_weighted_score(scorer, self, self._rows, y, weights) if enough else np.nan)
        return scores


class CachedClassifier(CachedSearch, KNeighborsClassifier):
    pass


class CachedRegressor(CachedSearch, KNeighborsRegressor):
    pass
