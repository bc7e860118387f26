"""What classifiers and regressors share, whichever way their neighbours are found."""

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
    # Lazy attributes that read every row. `partial_fit` leaves them to the next query.
    _derived: ClassVar[tuple[str, ...]] = ("_row_weights", "_mask")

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
        self._check_complete()
        return self

    _fit = fit  # what subclasses written for scikit-learn call

    def _check_complete(self) -> None:
        """The checks that hold only if no more rows are to come."""

    def _train(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        self._store(0, count_rows(X), y, sample_weight, classes)
        self._build(X)

    @all_or_nothing
    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if "index_" not in vars(self):
            self._train(self._training_rows(X), y, sample_weight, classes)
            return self
        if X is None:
            raise TypeError("X must hold the rows to add, not None")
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
            self.__dict__.pop("_growing", None)
        if weights is not None or sample_weight is not None:
            added = weighting.checked(1 if sample_weight is None else sample_weight, new, "sample_weight")
            weights = self._appended("weights", np.ones(old) if weights is None else weights, added)
        self._sample_weight, self.n_samples_fit_ = weights, old + new
        self._store_targets(y, old > 0, classes)
        for name in self._derived:
            self.__dict__.pop(name, None)
            if not old:
                getattr(self, name)
        return y

    def _appended(self, key: Any, array: np.ndarray, more: np.ndarray) -> np.ndarray:
        """`array` and then `more`, in amortised constant time a row. `key` names the buffer."""
        if not len(array):
            return more
        growing = vars(self).get("_growing", {})
        rows = growing[key] if key in growing and growing[key].array is array else Rows(array)
        self._growing = {**growing, key: rows.extended(more)}
        return self._growing[key].array

    @lazy
    def _row_weights(self) -> np.ndarray:
        """Empty if all are one."""
        given = self._sample_weight
        weights = self._weigh_rows(None if given is None else weighting.below_one(given))
        if weights is not None and not weights.any():
            raise ValueError(
                "sample_weight or class_weight is zero for all rows; some must have a non-zero weight"
            )
        return _NONE if weights is None else weights

    @lazy
    def _mask(self) -> np.ndarray | None:  # type: ignore[override]
        return None if self._row_weights.all() else self._row_weights > 0

    def _weigh_rows(self, weights: np.ndarray | None) -> np.ndarray | None:
        """The final weight of each row, given its sample weight. None stands for all ones."""
        return weights

    @property
    def _weighting(self) -> Any:
        return self.weights

    def _ballots(
        self, distances: np.ndarray, indices: np.ndarray, starts: np.ndarray, k: int, given: Any = None
    ) -> Ballots:
        """`given` holds the weights that a callable returned."""
        given = _NONE if given is None else weighting.from_callable(given, starts)
        indices = indices.ravel()
        if indices.size and indices[indices.argmax()] >= self.n_samples_fit_:  # kernels do not check bounds
            raise ValueError("index_ has rows that this estimator has no targets for; use partial_fit to add")
        by_distance = self._weighting == "distance"
        weights = frozen(self._row_weights)
        return Ballots(distances.ravel(), indices, starts, k, by_distance, given, weights)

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
