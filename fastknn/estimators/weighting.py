"""The weights of rows, of classes and of neighbours."""

from typing import Any

import numpy as np

from ..indexes import checks


def checked(values: Any, rows: int, name: str) -> np.ndarray:
    weights = checks.real_array(values, name).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"{name} must have shape ({rows},), not {weights.shape}")
    bad = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if bad.size:
        raise ValueError(f"{name}[{bad[0]}] is {weights[bad[0]]}, but must be finite and not negative")
    return weights


def from_callable(given: Any, starts: np.ndarray) -> np.ndarray:
    """The weights that a callable returned, flat. A query's infinite ones share all its weight."""
    weights = np.asarray(given, np.float64).ravel()
    if weights.size != starts[-1] or np.isnan(weights).any():
        raise ValueError("a callable `weights` must return one weight, not NaN, for each distance")
    infinite = np.isinf(weights)
    if not infinite.any():
        return weights
    queries = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.where(np.isin(queries, queries[infinite]), infinite, weights)


def below_one(weights: np.ndarray) -> np.ndarray:
    """Weights with the same ratios, bit for bit, whose sums and products cannot overflow."""
    return np.ldexp(weights, -np.frexp(weights.max())[1])


def check_class_names(rule: Any, classes: np.ndarray) -> None:
    """Refuse weights for unknown classes, unless every class has one: a fold may lack some."""
    if isinstance(rule, dict):
        labels = set(classes.tolist())
        if (unknown := rule.keys() - labels) and not rule.keys() >= labels:
            raise ValueError(
                f"class_weight names {sorted(unknown, key=str)}, which are not among the classes in y"
            )


def of_classes(rule: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weight of each class. "balanced" gives every class the same total."""
    if rule == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        return np.divide(totals.sum() / len(classes), totals, out=np.zeros(len(classes)), where=totals > 0)
    if not isinstance(rule, dict):
        raise TypeError(f"class_weight must be 'balanced' or a dict for each output, not {rule!r}")
    checked(list(rule.values()), len(rule), "class_weight")
    return np.array([rule.get(label, 1) for label in classes.tolist()], np.float64)
