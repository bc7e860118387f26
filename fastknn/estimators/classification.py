"""Turning ballots into labels and probabilities."""

import functools
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..indexes.lazy import lazy
from ..kernels import votes
from ..kernels.votes import Ballots
from ..runtime.buffers import frozen
from . import labels, weighting
from .snapshots import consistent
from .voting import Voter, can_grow
from .weighting import Scaled


class Classifier(Voter):
    """For each output, `_labels` holds the classes and the rows' class numbers."""

    _derived: ClassVar[tuple[str, ...]] = (*Voter._derived, "_sizes")

    @available_if(can_grow)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add training rows, of old or new classes. The result is that of one `fit` on all the rows.

        `classes` is never needed. It gives classes that have no rows yet their columns in `predict_proba`.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def _store_targets(self, y: np.ndarray, more: bool, classes: Any) -> None:
        columns = labels.checked(y).T
        if more and len(columns) != len(self._labels):
            raise ValueError(f"y has {len(columns)} outputs, but earlier rows have {len(self._labels)}")
        self.outputs_2d_ = len(columns) > 1
        before = self._labels if more else [(np.empty(0), np.empty(0, np.intp))] * len(columns)
        declared = labels.declared(classes, len(columns))
        self._labels: list[tuple[np.ndarray, np.ndarray]] = []
        for output, column in enumerate(columns):
            names, codes = before[output]
            names, codes, added = labels.encode(column, names, codes, declared[output])
            self._labels.append((names, self._appended(output, codes, added)))
        self.classes_ = self._one_or_all([classes for classes, _ in self._labels])

    @property
    def _y(self) -> np.ndarray:
        """The rows' class numbers, under scikit-learn's name for them."""
        columns = [codes for _, codes in self._labels]
        return np.stack(columns, axis=1) if self.outputs_2d_ else frozen(columns[0])

    def _class_rules(self) -> list[Any]:
        """The `class_weight` of each output."""
        rules, outputs = self._own_params["class_weight"], len(self._labels)
        if isinstance(rules, list) and len(rules) != outputs:
            raise ValueError(f"class_weight has {len(rules)} entries, but y has {outputs} outputs")
        return rules if isinstance(rules, list) else [rules] * outputs

    def _check_complete(self) -> None:
        for rule, (classes, _) in zip(self._class_rules(), self._labels, strict=True):
            weighting.check_class_names(rule, classes)

    def _weigh_rows(self, weights: Scaled | None) -> Scaled | None:
        if self.class_weight is None:
            return weights
        factors = [
            weighting.of_classes(rule, classes, codes, weights).take(codes)
            for rule, (classes, codes) in zip(self._class_rules(), self._labels, strict=True)
        ]
        return functools.reduce(Scaled.times, factors if weights is None else [*factors, weights])

    @lazy
    def _sizes(self) -> list[np.ndarray]:
        """For each output, how many candidate rows each class has."""
        return [
            np.bincount(codes if self._mask is None else codes[self._mask], None, len(classes))
            for classes, codes in self._labels
        ]

    @property
    def _outputs(self) -> int:
        return len(self._labels)

    @property
    def _class_count(self) -> int:
        return sum(len(classes) for classes, _ in self._labels)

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
        for output, (classes, codes) in enumerate(self._labels):
            sizes = self._sizes[output] if self.tie_break == "nearest" else codes[:0]
            self._count(
                votes.elect, ballots, frozen(codes), frozen(sizes), winners[output], classes=len(classes)
            )
        return winners.T

    def _decide(self, tally: np.ndarray) -> np.ndarray:
        columns = []
        for output, (classes, _) in enumerate(self._labels):
            winners = tally[:, output]
            columns.append(np.asarray(classes).take(winners))
            if winners[winners.argmin()] == votes.NOBODY:  # min() has several times the overhead
                nobody = np.flatnonzero(winners == votes.NOBODY)
                columns[-1][nobody] = self._unopposed(output, nobody)
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _tally_shares(self, ballots: Ballots) -> np.ndarray:
        """The shares of every output's classes, side by side."""
        table, start = np.zeros((len(ballots.starts) - 1, self._class_count)), 0
        for classes, codes in self._labels:
            self._count(votes.share, ballots, frozen(codes), start, table, classes=len(classes))
            start += len(classes)
        return table

    def _probabilities(self, tally: np.ndarray) -> Any:
        tables, start = [], 0
        for output, (classes, _) in enumerate(self._labels):
            table, start = np.ascontiguousarray(tally[:, start : start + len(classes)]), start + len(classes)
            nobody = np.isnan(table[:, 0]).nonzero()[0]
            if nobody.size:
                table[nobody] = classes == self._unopposed(output, nobody)
            tables.append(table)
        return self._one_or_all(tables)

    @consistent
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, of shape (queries, classes); with several outputs, a list of those.

        With X=None, each training row is voted on by the other rows.
        """
        return self._probabilities(self._poll(X, self._tally_shares, self._class_count))
