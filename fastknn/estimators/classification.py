"""Turning neighbour lists into labels and probabilities."""

import functools
from dataclasses import KW_ONLY
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from ..kernels import votes
from ..kernels.votes import NeighborLists
from ..runtime.buffers import frozen
from ..runtime.lazy import lazy
from . import labels, weighting
from .aliases import ClassRule, ClassWeight, Data, PerOutput
from .constructors import with_constructor
from .snapshots import on_snapshot
from .voting import Predictor, can_grow
from .weighting import Scaled


@with_constructor
class Classifier(Predictor):
    """For each output, `_labels` holds the classes and the rows' class numbers."""

    _: KW_ONLY
    tie_break: str = "lowest"
    class_weight: ClassWeight = None

    _derived: ClassVar[tuple[str, ...]] = (*Predictor._derived, "_sizes")

    @available_if(can_grow)
    def partial_fit(
        self, X: Data, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add training rows, of old or new classes. The result is that of one `fit` on all the rows.

        `classes` is never needed. It gives classes that have no rows yet their columns in `predict_proba`.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def _store_targets(self, y: np.ndarray, more: bool, classes: ArrayLike | None) -> None:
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

    def _class_rules(self) -> list[ClassRule]:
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

    def _one_or_all(self, outputs: list[np.ndarray]) -> PerOutput:
        return outputs if self.outputs_2d_ else outputs[0]

    def _default_label(self, output: int, queries: np.ndarray) -> object:
        """The label for queries whose neighbours have no weight."""
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
            f"case if you are using a user-defined function. The first is query {queries[0]}."
        )

    def _aggregate(self, lists: NeighborLists) -> np.ndarray:
        """The winning class numbers, of shape (queries, outputs)."""
        winners = np.empty((len(self._labels), len(lists.starts) - 1), np.intp)
        for output, (classes, codes) in enumerate(self._labels):
            sizes = self._sizes[output] if self.tie_break == "nearest" else codes[:0]
            self._run_kernel(
                votes.top_labels, lists, frozen(codes), frozen(sizes), winners[output], classes=len(classes)
            )
        return winners.T

    def _predictions(self, table: np.ndarray) -> np.ndarray:
        columns = []
        for output, (classes, _) in enumerate(self._labels):
            winners = table[:, output]
            columns.append(np.asarray(classes).take(winners))
            if winners[winners.argmin()] == votes.NO_LABEL:  # min() has several times the overhead
                empty = np.flatnonzero(winners == votes.NO_LABEL)
                columns[-1][empty] = self._default_label(output, empty)
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _aggregate_probabilities(self, lists: NeighborLists) -> np.ndarray:
        """The probabilities of every output's classes, side by side."""
        table, start = np.zeros((len(lists.starts) - 1, self._class_count)), 0
        for classes, codes in self._labels:
            self._run_kernel(votes.probabilities, lists, frozen(codes), start, table, classes=len(classes))
            start += len(classes)
        return table

    def _probabilities(self, table: np.ndarray) -> PerOutput:
        tables, start = [], 0
        for output, (classes, _) in enumerate(self._labels):
            part = np.ascontiguousarray(table[:, start : start + len(classes)])
            empty = np.isnan(part[:, 0]).nonzero()[0]
            if empty.size:
                part[empty] = classes == self._default_label(output, empty)
            tables.append(part)
            start += len(classes)
        return self._one_or_all(tables)

    @on_snapshot
    def predict_proba(self, X: Data | None) -> PerOutput:
        """Each class's fraction of the vote, of shape (queries, classes), or a list of those by output.

        With X=None, each training row is voted on by the other rows.
        """
        table = self._search_and_aggregate(X, self._aggregate_probabilities, self._class_count)
        return self._probabilities(table)
