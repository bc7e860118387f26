"""What classifiers and regressors share, whichever way their neighbours are found."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ..indexes.base import ExtensibleIndex
from ..kernels.votes import NeighborLists
from ..runtime import capacity, threads
from ..runtime.buffers import frozen
from ..runtime.lazy import lazy
from ..searching.storage import Rows
from . import targets, weighting
from .aliases import Data, Samples, Weighting
from .base import NeighborsBase
from .inputs import count_rows
from .metrics import is_precomputed
from .snapshots import atomic, on_snapshot
from .weighting import Scaled

VOTE_CYCLES = 10  # the cost of counting one vote
STEP_CYCLES = 2**26  # the work between checks for Ctrl-C
_NO_WEIGHTS = np.empty(0)
_NO_ROW_WEIGHTS = frozen(np.empty(0))

Aggregate = Callable[[NeighborLists], np.ndarray]


def can_grow(estimator: NeighborsBase) -> bool:
    return not is_precomputed(estimator.metric)


class Predictor(NeighborsBase):
    """An estimator whose training rows have targets and weights.

    A prediction has three steps. `_search_and_aggregate` finds the neighbour lists, by k or by radius.
    `_aggregate` reduces each list to `width` numbers, such as a class number or a mean; it may get the
    queries in chunks and on any thread. `_predictions` turns those into the result, and raises or warns.
    """

    _sample_weight: np.ndarray | None = None
    _fitted_in_parts = False  # whether the last rows came from `partial_fit`, so that more classes may follow
    # These read every row, so `partial_fit` leaves them to the next query.
    _derived: ClassVar[tuple[str, ...]] = ("_scaled_weights", "_row_weights", "_mask")

    @atomic
    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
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

    def _train(
        self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None, classes: ArrayLike | None = None
    ) -> None:
        self._store(0, count_rows(X), y, sample_weight, classes)
        self._build(X)

    @atomic
    def _partial_fit(
        self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None, classes: ArrayLike | None = None
    ) -> Self:
        self._fitted_in_parts = True
        if "index_" not in vars(self):
            self._train(self._training_rows(X), y, sample_weight, classes)
            return self
        if X is None:
            raise TypeError("X must hold the rows to add, not None")
        if self._own_params is not self._checked_params:
            self._check_new_params()
        rows = cast(Samples, self._queries(X))
        if self._needs_densifying(rows):
            matrix = csr_array(rows)
            capacity.require(8.0 * math.prod(matrix.shape), "X as dense rows", "fit on sparse rows instead")
            rows = matrix.toarray()
        self._store(self.n_samples_fit_, count_rows(rows), y, sample_weight, classes)
        self.index_ = cast(ExtensibleIndex, self.index_).with_rows(rows)
        return self

    def _store(
        self, old: int, new: int, y: ArrayLike, sample_weight: ArrayLike | None, classes: ArrayLike | None
    ) -> np.ndarray:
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

    def _appended(self, key: Hashable, array: np.ndarray, more: np.ndarray) -> np.ndarray:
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
        if weights is not None and not np.count_nonzero(weights.mantissas):
            raise ValueError(
                "sample_weight or class_weight is zero for all rows; some must have a non-zero weight"
            )
        return weights

    @lazy
    def _row_weights(self) -> np.ndarray | None:
        """`_scaled_weights` as plain floats: empty if all are one, and None if they span too wide a range."""
        if self._scaled_weights is None:
            return _NO_ROW_WEIGHTS
        return None if self._scaled_weights.is_wide() else frozen(self._scaled_weights.relative())

    @lazy
    def _mask(self) -> np.ndarray | None:  # type: ignore[override]
        weights = self._scaled_weights
        if weights is None or np.count_nonzero(weights.mantissas) == len(weights.mantissas):
            return None
        return weights.mantissas > 0

    def _weigh_rows(self, weights: Scaled | None) -> Scaled | None:
        """The final weight of each row, given its sample weight. None stands for all ones."""
        return weights

    @property
    def _weighting(self) -> Weighting:
        return self.weights

    def _neighbor_lists(
        self,
        distances: np.ndarray,
        indices: np.ndarray,
        starts: np.ndarray,
        k: int,
        given: ArrayLike | None = None,
    ) -> NeighborLists:
        """`given` holds the weights that a callable returned."""
        distances, indices = distances.ravel(), indices.ravel()
        if indices.size and indices[indices.argmax()] >= self.n_samples_fit_:  # kernels do not check bounds
            raise ValueError("index_ has rows that this estimator has no targets for; use partial_fit to add")
        by_distance, row_weights = self._weighting == "distance", self._row_weights
        weights, moderate = _NO_WEIGHTS, True
        if given is not None:
            weights, moderate = weighting.from_callable(given, starts, self._scaled_weights is not None)
        if moderate and row_weights is not None:
            return NeighborLists(distances, indices, starts, k, by_distance, weights, row_weights)
        # A product of weights could overflow or underflow, so scale those of each query separately.
        factors = [] if self._scaled_weights is None else [self._scaled_weights.take(indices)]
        if given is not None:
            factors.append(Scaled.of(weights))
        elif by_distance:
            factors.append(weighting.inverse_distances(distances, starts))
        weights = weighting.relative_in_lists(functools.reduce(Scaled.times, factors), starts, k)
        return NeighborLists(distances, indices, starts, k, False, weights, _NO_ROW_WEIGHTS)

    def _run_kernel(
        self,
        kernel: Callable[..., None],
        lists: NeighborLists,
        *arguments: np.ndarray | int,
        classes: int = 0,
        width: int = 1,
    ) -> None:
        """Run a vote kernel on all queries, with a workspace for any `classes`. A vote is `width` numbers."""

        def run(first: int, last: int) -> None:
            workspace = [np.empty(classes)] if classes else []
            kernel(lists, first, last, *arguments, *workspace)

        queries = len(lists.starts) - 1
        cycles = min(lists.indices.size, queries * lists.k) * (VOTE_CYCLES + width)
        if cycles < threads.WAKING:
            run(0, queries)
            return
        n_threads = threads.count(self.n_jobs, cycles)
        parts = threads.spans(queries, STEP_CYCLES * queries // cycles, n_threads)
        threads.each(lambda part: run(part.start, part.stop), parts, n_threads)

    def _check_memory(self, queries: Samples | None, width: int, copies: int = 1) -> None:
        size = 8.0 * copies * self._count(queries) * width
        capacity.require(size, "the table of predictions", "predict in batches")

    @on_snapshot
    def predict(self, X: Data | None) -> np.ndarray:
        """Predict each query's target. With X=None, predict each training row's from the other rows."""
        return self._predictions(self._search_and_aggregate(X, self._aggregate, self._outputs))
