"""What classifiers and regressors share, whichever way their neighbours are found."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from ..indexes import room
from ..indexes.lazy import lazy
from ..indexes.storage import Rows
from ..kernels.votes import Ballots
from ..runtime import threads
from ..runtime.buffers import frozen
from . import targets, weighting
from .base import NeighborsBase
from .inputs import count_rows
from .snapshots import all_or_nothing, consistent
from .weighting import Scaled

VOTE_CYCLES = 10
STEP_CYCLES = 2**26  # the work between looks at Ctrl-C
_NONE = np.empty(0)

Tally = Callable[[Ballots], np.ndarray]


def can_grow(estimator: NeighborsBase) -> bool:
    return estimator.metric != "precomputed"


class Voter(NeighborsBase):
    """An estimator whose training rows have targets and weights.

    `_poll(X, tally, width)` searches, and returns `tally(ballots)`, which has `width` numbers for each query.
    It may tally the queries in chunks, so errors and warnings are left to `_decide`, which turns the tally
    into predictions.
    """

    _sample_weight: np.ndarray | None = None
    _fitted_in_parts = False  # whether the last rows came from `partial_fit`, so that more classes may follow
    # These read every row, so `partial_fit` leaves them to the next query.
    _derived: ClassVar[tuple[str, ...]] = ("_scaled_weights", "_row_weights", "_mask")

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the training rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix, shape (rows, columns)
            Or a collection of series under DTW, or a square table of distances if they are precomputed.
        y : array-like, shape (rows,) or (rows, outputs)
        sample_weight : array-like, shape (rows,), optional
            Multiplies each row's vote. A row of weight zero is never a neighbour.
        """
        self._train(self._training_rows(X), y, sample_weight)
        self._finish_fit()
        return self

    _fit = fit  # what subclasses written for scikit-learn call

    def _finish_fit(self) -> None:
        self.__dict__.pop("_fitted_in_parts", None)
        self._check_complete()

    def _apply_params(self, changed: set[str]) -> None:
        super()._apply_params(changed)
        if "class_weight" in changed and not self._fitted_in_parts:
            self._check_complete()

    def _check_complete(self) -> None:
        """The checks that hold only if no more rows are to come."""

    def _train(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        self._store(0, count_rows(X), y, sample_weight, classes)
        self._build(X)

    @all_or_nothing
    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        self._fitted_in_parts = True
        if "index_" not in vars(self):
            self._train(self._training_rows(X), y, sample_weight, classes)
            return self
        if X is None:
            raise TypeError("X must hold the rows to add, not None")
        if self._own_params is not self._checked_params:
            self._check_new_params()
        index, X = self._queries(X)
        if index is not self.index_:  # sparse rows join dense ones
            room.require(8.0 * X.shape[0] * X.shape[1], "X as dense rows", "fit on sparse rows instead")
            X = X.toarray()
        self._store(self.n_samples_fit_, count_rows(X), y, sample_weight, classes)
        self.index_ = self.index_.with_rows(X)
        return self

    def _store(self, old: int, new: int, y: Any, sample_weight: Any, classes: Any) -> np.ndarray:
        """Keep the targets and weights of `new` rows, after those of the first `old`. Returns y, checked."""
        y, weights = targets.checked_targets(y, new), self._sample_weight if old else None
        if not old:
            self.__dict__.pop("_append_buffers", None)
        if weights is not None or sample_weight is not None:
            added = weighting.checked(1 if sample_weight is None else sample_weight, new, "sample_weight")
            weights = self._appended("weights", np.ones(old) if weights is None else weights, added)
        self._sample_weight, self.n_samples_fit_ = weights, old + new
        self._store_targets(y, old > 0, classes)
        self._forget_derived()
        if not old:
            self._compute_derived()
        return y

    def _appended(self, key: Any, array: np.ndarray, more: np.ndarray) -> np.ndarray:
        """`array` and then `more`, in amortised constant time a row. `key` names the buffer."""
        if not len(array):
            return more
        growing = vars(self).get("_append_buffers", {})
        rows = growing[key] if key in growing and growing[key].array is array else Rows(array)
        self._append_buffers = {**growing, key: rows.extended(more)}
        return self._append_buffers[key].array

    @lazy
    def _scaled_weights(self) -> Scaled | None:
        """Each row's sample weight times its class weights. None stands for all ones."""
        given = self._sample_weight
        weights = self._weigh_rows(None if given is None else Scaled.of(given))
        if weights is not None and not weights.mantissas.any():
            raise ValueError(
                "sample_weight or class_weight is zero for all rows; some must have a non-zero weight"
            )
        return weights

    @lazy
    def _row_weights(self) -> np.ndarray | None:
        """`_scaled_weights` as plain floats: empty if all are one, and None if they span too wide a range."""
        if self._scaled_weights is None:
            return frozen(np.empty(0))
        return None if self._scaled_weights.is_wide() else frozen(self._scaled_weights.relative())

    @lazy
    def _mask(self) -> np.ndarray | None:  # type: ignore[override]
        return (
            None
            if self._scaled_weights is None or self._scaled_weights.mantissas.all()
            else self._scaled_weights.mantissas > 0
        )

    def _weigh_rows(self, weights: Scaled | None) -> Scaled | None:
        """The final weight of each row, given its sample weight. None stands for all ones."""
        return weights

    @property
    def _weighting(self) -> Any:
        return self.weights

    def _ballots(
        self, distances: np.ndarray, indices: np.ndarray, starts: np.ndarray, k: int, given: Any = None
    ) -> Ballots:
        """`given` holds the weights that a callable returned."""
        distances, indices = distances.ravel(), indices.ravel()
        if indices.size and indices[indices.argmax()] >= self.n_samples_fit_:  # kernels do not check bounds
            raise ValueError("index_ has rows that this estimator has no targets for; use partial_fit to add")
        by_distance, rows = self._weighting == "distance", self._row_weights
        ordinary = True
        if given is not None:
            given, moderate = weighting.from_callable(given, starts)
            ordinary = moderate and self._scaled_weights is None
        if ordinary and rows is not None:
            return Ballots(
                distances, indices, starts, k, by_distance, _NONE if given is None else given, rows
            )
        # A product of weights could overflow or vanish, so scale those of each query separately.
        factors = [] if self._scaled_weights is None else [self._scaled_weights.take(indices)]
        if given is not None:
            factors.append(Scaled.of(given))
        elif by_distance:
            factors.append(weighting.inverse_distances(distances, starts))
        weights = weighting.relative_in_lists(functools.reduce(Scaled.times, factors), starts, k)
        return Ballots(distances, indices, starts, k, False, weights, frozen(np.empty(0)))

    def _count(
        self, kernel: Callable[..., None], ballots: Ballots, *arguments: Any, classes: int = 0, width: int = 1
    ) -> None:
        """Run a vote kernel over all the queries, with space for any `classes`. A vote is `width` numbers."""

        def count(first: int, last: int) -> None:
            kernel(ballots, first, last, *arguments, *[np.empty(classes)] if classes else ())

        queries = len(ballots.starts) - 1
        cycles = min(ballots.indices.size, queries * ballots.k) * (VOTE_CYCLES + width)
        if cycles < threads.WAKING:
            count(0, queries)
            return
        team = threads.count(self.n_jobs, cycles)
        parts = threads.spans(queries, STEP_CYCLES * queries // cycles, team)
        threads.each(lambda part: count(part.start, part.stop), parts, team)

    def _require_table(self, queries: Any, width: int, copies: int = 1) -> None:
        count = self.n_samples_fit_ if queries is None else count_rows(queries)
        room.require(8.0 * copies * count * width, "the table of predictions", "predict in batches")

    @consistent
    def predict(self, X: Any) -> np.ndarray:
        """Predict each query's target. With X=None, predict each training row's from the other rows."""
        return self._decide(self._poll(X, self._tally, self._outputs))
