"""The weights of rows, of classes and of neighbours."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import checks
from .aliases import ClassRule

# Weights whose exponents are within this range can be multiplied and summed as plain floats.
MODERATE_EXPONENT = 200
_ZERO_EXPONENT = -(2**30)  # below that of any product of weights


class Scaled(NamedTuple):
    """Numbers as mantissas * 2 ** exponents, whose products neither overflow nor underflow.

    Scaling by a power of two is exact, so the ratios are those of plain floats wherever these suffice.
    """

    mantissas: np.ndarray
    exponents: np.ndarray

    @staticmethod
    def of(values: np.ndarray, exponents: np.ndarray | int = 0) -> "Scaled":
        mantissas, powers = np.frexp(values)
        powers += exponents
        powers[mantissas == 0] = _ZERO_EXPONENT
        return Scaled(mantissas, powers)

    def times(self, other: "Scaled") -> "Scaled":
        return Scaled.of(self.mantissas * other.mantissas, self.exponents + other.exponents)

    def take(self, picks: np.ndarray) -> "Scaled":
        return Scaled(self.mantissas[picks], self.exponents[picks])

    @property
    def _top(self) -> int:
        return self.exponents[self.exponents.argmax()]  # max() has several times the overhead

    def relative(self) -> np.ndarray:
        """Plain floats in the same ratios, the largest just below one. Negligible ones become zero."""
        return np.ldexp(self.mantissas, self.exponents - self._top)

    def relative_within(self, sets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`relative` within each of `count` numbered sets, and the exponent that each set was divided by."""
        largest = np.full(count, _ZERO_EXPONENT, self.exponents.dtype)
        np.maximum.at(largest, sets, self.exponents)
        return np.ldexp(self.mantissas, self.exponents - largest[sets]), largest

    def is_wide(self) -> bool:
        tiny = self.exponents < self._top - MODERATE_EXPONENT
        return bool(np.count_nonzero(self.mantissas[tiny]))


def checked(values: ArrayLike, rows: int, name: str) -> np.ndarray:
    weights = checks.real_array(values, name).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"{name} must have shape ({rows},), not {weights.shape}")
    valid = (weights >= 0) & (weights < np.inf)
    if np.count_nonzero(valid) < rows:
        bad = valid.argmin()
        raise ValueError(f"{name}[{bad}] is {weights[bad]}, but must be finite and not negative")
    return weights


def _query_numbers(starts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _only_infinite(weights: np.ndarray, infinite: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where a query has infinite weights, give those 1 and its others 0."""
    queries = _query_numbers(starts)
    return np.where(np.isin(queries, queries[infinite]), infinite, weights)


def from_callable(given: ArrayLike, starts: np.ndarray, multiplied: bool) -> tuple[np.ndarray, bool]:
    """The weights that a callable returned, flat and finite, and whether plain floats suffice for them.

    They must be small enough to sum, and if they are `multiplied` by row weights, too large to underflow.
    """
    weights = np.asarray(given, np.float64).ravel()
    magnitudes = np.abs(weights)
    largest = magnitudes[magnitudes.argmax()] if weights.size else 0.0  # max() has several times the overhead
    if weights.size != starts[-1] or math.isnan(largest):
        raise ValueError("a callable `weights` must return one weight, not NaN, for each distance")
    if largest == math.inf:
        return from_callable(_only_infinite(weights, np.isinf(weights), starts), starts, multiplied)
    limit = 2.0**MODERATE_EXPONENT
    tiny = multiplied and weights.size and magnitudes[magnitudes.argmin()] < 1 / limit
    return weights, largest < limit and not tiny


def inverse_distances(distances: np.ndarray, starts: np.ndarray) -> Scaled:
    """1 / distance, as the vote kernels define it: zeros share all the weight, and NaN has none."""
    mantissas, exponents = np.frexp(np.abs(distances))
    inverses = np.divide(1, mantissas, out=np.zeros(len(mantissas)), where=mantissas > 0)
    return Scaled.of(_only_infinite(inverses, distances == 0, starts), -exponents)


def relative_in_lists(weights: Scaled, starts: np.ndarray, k: int) -> np.ndarray:
    """The weights of each query's first k neighbours, relative to the largest of them."""
    queries = _query_numbers(starts)
    voting = np.arange(len(queries)) - starts[queries] < k
    weights = Scaled.of(weights.mantissas * voting, weights.exponents)
    return weights.relative_within(queries, len(starts) - 1)[0]


def summable(weights: np.ndarray) -> np.ndarray:
    """The weights for a score: as they are, unless so large or small that they must be scaled."""
    exponent = math.frexp(weights.max())[1]
    return weights if abs(exponent) < MODERATE_EXPONENT else np.ldexp(weights, -exponent)


def check_class_names(rule: ClassRule, classes: np.ndarray) -> None:
    """Refuse weights for unknown classes, unless every class has one: a fold may lack some."""
    if isinstance(rule, dict):
        labels = set(classes.tolist())
        if (unknown := rule.keys() - labels) and not rule.keys() >= labels:
            raise ValueError(
                f"class_weight names {sorted(unknown, key=str)}, which are not among the classes in y"
            )


def of_classes(rule: ClassRule, classes: np.ndarray, codes: np.ndarray, weights: Scaled | None) -> Scaled:
    """The weight of each class. "balanced" gives every class the same total."""
    if isinstance(rule, str) and rule == "balanced":
        relative, exponents = (None, 0) if weights is None else weights.relative_within(codes, len(classes))
        totals = np.bincount(codes, relative, len(classes))
        mean = Scaled.of(totals, exponents).relative().sum() / len(classes)
        return Scaled.of(np.divide(mean, totals, out=np.zeros(len(classes)), where=totals > 0), -exponents)
    if not isinstance(rule, dict):
        raise TypeError(f"class_weight must be 'balanced' or a dict for each output, not {rule!r}")
    checked(list(rule.values()), len(rule), "class_weight")
    return Scaled.of(np.array([rule.get(label, 1) for label in classes.tolist()], np.float64))
