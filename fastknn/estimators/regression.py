"""Turning neighbour lists into means."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from ..inputs import checks
from ..kernels import votes
from ..kernels.votes import NeighborLists
from ..runtime.buffers import frozen
from .aliases import Data
from .voting import Predictor, can_grow


class Regressor(Predictor):
    @available_if(can_grow)
    def partial_fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add training rows. The result is that of one `fit` on all the rows."""
        return self._partial_fit(X, y, sample_weight)

    def _store_targets(self, y: np.ndarray, more: bool, classes: None) -> None:
        if more and y.shape[1:] != self._y.shape[1:]:
            raise ValueError(f"y has shape {y.shape}, but earlier rows have {self._y.shape}")
        values = checks.real_array(y, "y").astype(np.float64, order="C")  # always a copy
        checks.vectors(values.reshape(len(y), -1), "y", n_jobs=self.n_jobs)
        self._float32_targets: bool = y.dtype == np.float32 and (not more or self._float32_targets)
        self._y: np.ndarray = self._appended("y", self._y, values) if more else values

    @property
    def _outputs(self) -> int:
        return self._y.size // len(self._y)

    def _aggregate(self, lists: NeighborLists) -> np.ndarray:
        means = np.zeros((len(lists.starts) - 1, self._outputs))
        targets = frozen(self._y.reshape(len(self._y), -1))
        self._run_kernel(votes.weighted_means, lists, targets, means, width=self._outputs)
        return means

    def _predictions(self, means: np.ndarray) -> np.ndarray:
        if self._float32_targets and self._weighting in ("uniform", None):  # as in scikit-learn
            means = means.astype(np.float32)
        return means.reshape(-1, *self._y.shape[1:])
