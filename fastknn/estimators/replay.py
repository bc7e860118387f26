"""Scoring many candidates for k and the weighting from one search."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from .groups import largest_small_group, nearest_outside
from .inputs import take_rows
from .kneighbors import KNeighborsClassifier, KNeighborsRegressor, KVoter
from .voting import Tally
from .weighting import summable


def _accuracy(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
    """scikit-learn's accuracy without its checks, which take several times as long as the vote."""
    return np.average(model.predict(X) == y.ravel(), weights=sample_weight)


def _weighted_score(scorer: Any, model: KVoter, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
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


class Replay(KVoter):
    """A model whose search for the validation rows is done beforehand. Scorers get one of these."""

    _distances: np.ndarray
    _indices: np.ndarray

    def search(self, rows: Any, most: int, own: bool) -> None:
        """Find up to `most` neighbours of the validation rows. `own` says that they are the training rows."""
        usable = self.n_samples_fit_ if self._mask is None else self._mask.sum()
        k, self._rows = min(most, usable - own), rows
        self._distances, self._indices = (
            self.kneighbors(None if own else rows, k) if k else np.empty((2, 0, 0))
        )

    def search_other_groups(self, rows: Any, most: int, groups: np.ndarray) -> None:
        """Find up to `most` neighbours of each training row, among the rows of other groups."""

        def search(picks: np.ndarray, k: int, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            return self.index_.query(take_rows(rows, picks), k, mask=mask, progress=self.progress)

        graph = self.metric == "precomputed" and issparse(rows)  # it need not hold any extra neighbours
        small = 0 if graph else largest_small_group(len(groups))
        self._rows = rows
        self._distances, self._indices = nearest_outside(search, groups, most, self._mask, small)

    def _poll(self, X: Any, tally: Tally, width: int) -> np.ndarray:
        if X is not self._rows:
            return super()._poll(X, tally, width)
        self._require_table(self._indices, width)
        return tally(self._first(self._distances, self._indices, self.n_neighbors))

    def scores(self, grid: list[dict[str, Any]], scoring: Any, y: np.ndarray, weights: Any) -> list[float]:
        """The score of each candidate, or NaN if it needs more neighbours than there are."""
        plain = scoring in (None, "accuracy") and is_classifier(self) and not self.outputs_2d_
        scorer = _accuracy if plain else check_scoring(self, scoring)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero for all the validation rows of a split")
        weights, scores = None if weights is None else summable(weights), []
        for candidate in grid:
            self.__dict__.update(candidate)
            enough = self.n_neighbors <= self._indices.shape[1]
            scores.append(_weighted_score(scorer, self, self._rows, y, weights) if enough else np.nan)
        return scores


class ClassifierReplay(Replay, KNeighborsClassifier):
    pass


class RegressorReplay(Replay, KNeighborsRegressor):
    pass
