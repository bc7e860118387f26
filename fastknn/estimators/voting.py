"""The classifier and the regressor, whichever way their neighbours are found."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from ..indexes import checks, room
from ..indexes.storage import Rows
from ..kernels import votes
from ..kernels.votes import Ballots
from ..runtime import threads
from ..runtime.memory import frozen
from . import targets
from .base import NeighborsBase, all_or_nothing, count_rows

VOTE_CYCLES = 20
BLOCK = 2**22  # votes counted between looks at Ctrl-C
_NONE = np.empty(0)

Tally = Callable[[Ballots], np.ndarray]


def _can_grow(estimator: NeighborsBase) -> bool:
    return estimator.metric != "precomputed"


class Voter(NeighborsBase):
    """An estimator whose training rows have targets and weights.

    `_poll(X, tally)` searches, and returns `tally(ballots)`, which has a row for each query. It may tally the
    queries in chunks, so errors and warnings are left to `_decide`, which turns the tally into predictions.
    """

    _sample_weight: np.ndarray | None = None
    # Cached properties that read every row. `partial_fit` leaves them to the next query.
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
        self._fit(self._training_rows(X), y, sample_weight)
        self._check_complete()
        return self

    def _check_complete(self) -> None:
        """The checks that hold only if no more rows are to come."""

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        self._store(0, count_rows(X), y, sample_weight, classes)
        self._build(X)

    @all_or_nothing
    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if "index_" not in vars(self):
            self._validate_params()
            self._fit(self._training_rows(X), y, sample_weight, classes)
            return self
        if X is None:
            raise TypeError("X must hold the rows to add, not None")
        X = self._queries(X)
        self._store(self.n_samples_fit_, count_rows(X), y, sample_weight, classes)
        self.index_.add(X)  # last, because it cannot be undone
        return self

    def _store(self, old: int, new: int, y: Any, sample_weight: Any, classes: Any) -> np.ndarray:
        """Keep the targets and weights of `new` rows, after those of the first `old`. Returns y, checked."""
        y, weights = targets.checked_targets(y, new), self._sample_weight if old else None
        if not old:
            self.__dict__.pop("_growing", None)
        if weights is not None or sample_weight is not None:
            added = targets.checked_weights(
                1 if sample_weight is None else sample_weight, new, "sample_weight"
            )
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

    @cached_property
    def _row_weights(self) -> np.ndarray:
        """Empty if all are one."""
        given = self._sample_weight
        weights = self._weigh_rows(None if given is None else targets.below_one(given))
        if weights is not None and not weights.any():
            raise ValueError("The weights are all zero; at least one row must have a non-zero weight")
        return _NONE if weights is None else weights

    @cached_property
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
        given = _NONE if given is None else targets.finite_weights(given, starts)
        indices = indices.ravel()
        if indices.size and indices[indices.argmax()] >= self.n_samples_fit_:  # kernels do not check bounds
            raise ValueError("index_ has rows that this estimator has no targets for; use partial_fit to add")
        by_distance = self._weighting == "distance"
        weights = frozen(self._row_weights)
        return Ballots(distances.ravel(), indices, starts, k, by_distance, given, weights)

    def _count(self, kernel: Callable[..., None], ballots: Ballots, *arguments: Any) -> None:
        """Run a vote kernel over all the queries."""
        queries, places = len(ballots.starts) - 1, ballots.indices.size + 1
        if VOTE_CYCLES * places < threads.WAKING:
            kernel(ballots, 0, queries, *arguments)
            return
        team = threads.count(self.n_jobs, VOTE_CYCLES * min(places, queries * ballots.k))
        parts = threads.spans(queries, BLOCK * queries // places, team)
        threads.each(lambda part: kernel(ballots, part.start, part.stop, *arguments), parts, team)

    def predict(self, X: Any) -> np.ndarray:
        """Predict each query's target. With X=None, predict each training row's from the other rows."""
        return self._decide(self._poll(X, self._tally))


def _elect(
    ballots: Ballots,
    first: int,
    last: int,
    codes: np.ndarray,
    sizes: np.ndarray,
    by_nearest: bool,
    out: np.ndarray,
) -> None:
    """`votes.elect`, with a hash table of its own."""
    size = 4 * min(ballots.k, len(sizes))
    votes.elect(
        ballots, first, last, codes, sizes, by_nearest, np.empty(size, np.intp), np.empty((size, 2)), out
    )


class Classifier(ClassifierMixin, Voter):
    """For each output, `_labels` holds the classes and the rows' class numbers."""

    _derived: ClassVar[tuple[str, ...]] = (*Voter._derived, "_sizes")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(_can_grow)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add training rows, of old or new classes. The result is that of one `fit` on all the rows.

        `classes` is never needed. It gives classes that have no rows yet their columns in `predict_proba`.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def _store_targets(self, y: np.ndarray, more: bool, classes: Any) -> None:
        columns = targets.checked_labels(y).T
        if more and len(columns) != len(self._labels):
            raise ValueError(f"y has {len(columns)} outputs, but earlier rows have {len(self._labels)}")
        self.outputs_2d_ = len(columns) > 1
        before = self._labels if more else [(_NONE, np.empty(0, np.intp))] * len(columns)
        declared = targets.declared_classes(classes, len(columns))
        self._labels: list[tuple[np.ndarray, np.ndarray]] = []
        for output, column in enumerate(columns):
            names, codes = before[output]
            names, codes, added = targets.encode(column, names, codes, declared[output])
            self._labels.append((names, self._appended(output, codes, added)))
        self.classes_ = self._one_or_all([classes for classes, _ in self._labels])

    def _class_rules(self) -> list[Any]:
        """The `class_weight` of each output."""
        rules, outputs = self.class_weight, len(self._labels)
        if isinstance(rules, list) and len(rules) != outputs:
            raise ValueError(f"class_weight has {len(rules)} entries, but y has {outputs} outputs")
        return rules if isinstance(rules, list) else [rules] * outputs

    def _check_complete(self) -> None:
        for rule, (classes, _) in zip(self._class_rules(), self._labels, strict=True):
            targets.check_class_names(rule, classes)

    def _weigh_rows(self, weights: np.ndarray | None) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        factors = [
            targets.below_one(targets.class_weights(rule, classes, codes, weights))[codes]
            for rule, (classes, codes) in zip(self._class_rules(), self._labels, strict=True)
        ]
        return np.prod(factors if weights is None else [*factors, weights], axis=0)

    @cached_property
    def _sizes(self) -> list[np.ndarray]:
        """For each output, how many candidate rows each class has."""
        return [
            np.bincount(codes if self._mask is None else codes[self._mask], None, len(classes))
            for classes, codes in self._labels
        ]

    def _one_or_all(self, outputs: list[np.ndarray]) -> Any:
        return outputs if self.outputs_2d_ else outputs[0]

    def _unopposed(self, output: int, queries: np.ndarray) -> Any:
        """The label for queries whose neighbours have no weight."""
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
            f"case if you are using a user-defined function. The first is query {queries[0]}."
        )

    def _tally(self, ballots: Ballots) -> np.ndarray:
        """The winning class numbers, of shape (queries, outputs)."""
        winners = np.empty((len(self._labels), len(ballots.starts) - 1), np.intp)
        by_nearest = self.tie_break == "nearest"
        for output, (classes, codes) in enumerate(self._labels):
            sizes = self._sizes[output] if by_nearest else np.empty(len(classes), np.intp)  # else unread
            self._count(_elect, ballots, frozen(codes), frozen(sizes), by_nearest, winners[output])
        return winners.T

    def _decide(self, tally: np.ndarray) -> np.ndarray:
        columns = []
        for output, (classes, _) in enumerate(self._labels):
            winners = tally[:, output]
            columns.append(np.asarray(classes)[winners])
            if winners[winners.argmin()] == votes.NOBODY:  # min() has several times the overhead
                nobody = np.flatnonzero(winners == votes.NOBODY)
                columns[-1][nobody] = self._unopposed(output, nobody)
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _tally_shares(self, ballots: Ballots) -> np.ndarray:
        """The shares of every output's classes, side by side."""
        queries, width = len(ballots.starts) - 1, sum(len(classes) for classes, _ in self._labels)
        what = f"the probabilities of {width:,} classes for {queries:,} queries"
        room.require(8.0 * queries * width, what, "predict() needs no such table")
        table, start = np.zeros((queries, width)), 0
        for classes, codes in self._labels:
            self._count(votes.share, ballots, frozen(codes), start, start + len(classes), table)
            start += len(classes)
        return table

    def _probabilities(self, tally: np.ndarray) -> Any:
        tables, start = [], 0
        for output, (classes, _) in enumerate(self._labels):
            table, start = np.ascontiguousarray(tally[:, start : start + len(classes)]), start + len(classes)
            nobody = np.flatnonzero(~table.any(axis=1))
            if nobody.size:
                table[nobody] = classes == self._unopposed(output, nobody)
            tables.append(table)
        return self._one_or_all(tables)

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, of shape (queries, classes); with several outputs, a list of those.

        With X=None, each training row is voted on by the other rows.
        """
        return self._probabilities(self._poll(X, self._tally_shares))


class Regressor(RegressorMixin, Voter):
    @available_if(_can_grow)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add training rows. The result is that of one `fit` on all the rows."""
        return self._partial_fit(X, y, sample_weight)

    def _store_targets(self, y: np.ndarray, more: bool, classes: None) -> None:
        if more and y.shape[1:] != self._y.shape[1:]:
            raise ValueError(f"y has shape {y.shape}, but earlier rows have {self._y.shape}")
        values = checks.real_array(y, "y").astype(np.float64, order="C")
        if not np.isfinite(values).all():
            raise checks.not_finite(values.reshape(len(y), -1), "y")
        self._single: bool = y.dtype == np.float32 and (not more or self._single)
        self._y: np.ndarray = self._appended("y", self._y, values) if more else values

    def _tally(self, ballots: Ballots) -> np.ndarray:
        y = self._y
        means = np.zeros((len(ballots.starts) - 1, y.size // len(y)))
        self._count(votes.average, ballots, frozen(y.reshape(len(y), -1)), means)
        return means

    def _decide(self, means: np.ndarray) -> np.ndarray:
        if self._single and self._weighting in ("uniform", None):  # as scikit-learn's plain mean does
            means = means.astype(np.float32)
        return means.reshape(-1, *self._y.shape[1:])
