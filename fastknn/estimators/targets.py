"""Checking targets and weights, and turning labels into class numbers."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from ..indexes import checks
from .base import on_host


def checked_targets(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"):
        y = check_array(on_host(y, "y"), ensure_2d=False, dtype=None, input_name="y")
    if len(y) != rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {rows}, and y has {len(y)}")
    return y


def checked_labels(y: np.ndarray) -> np.ndarray:
    """Labels, with a column for each output."""
    if y.ndim == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected; pass y.ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return y.reshape(len(y), -1)


def checked_weights(values: Any, rows: int, name: str) -> np.ndarray:
    weights = checks.real_array(np.asarray(on_host(values, name)), name).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"{name} must have shape ({rows},), not {weights.shape}")
    bad = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if bad.size:
        raise ValueError(f"{name}[{bad[0]}] is {weights[bad[0]]}, but must be finite and not negative")
    return weights


def finite_weights(given: Any, starts: np.ndarray) -> np.ndarray:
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


def encode(
    labels: np.ndarray, classes: np.ndarray, codes: np.ndarray, declared: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them, once `labels` follow the rows that have `codes`.

    `declared` may name classes that have no rows yet.
    """
    fresh, places = np.unique(labels, return_inverse=True)
    if not classes.size and declared is None:
        return fresh, places
    groups = [
        group for group in (classes, fresh, np.asarray([] if declared is None else declared)) if group.size
    ]
    if len({isinstance(group[0], str) for group in groups}) > 1:
        raise ValueError(
            f"labels cannot mix text and numbers, as in {[group.tolist()[0] for group in groups]}"
        )
    merged = np.unique(np.concatenate(groups))
    if len(merged) > len(classes) > 0:
        codes = np.searchsorted(merged, classes)[codes]
    return merged, np.concatenate([codes, np.searchsorted(merged, fresh)[places]])


def class_weights(
    rule: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The weight of each class. "balanced" gives every class the same total."""
    if rule == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        return np.divide(totals.sum() / len(classes), totals, out=np.zeros(len(classes)), where=totals > 0)
    if not isinstance(rule, dict):
        raise TypeError(f"class_weight must be 'balanced' or a dict for each output, not {rule!r}")
    labels = classes.tolist()
    unknown = rule.keys() - set(labels)
    if unknown and not rule.keys() >= set(labels):  # the weights may cover classes that a fold lacks
        raise ValueError(
            f"class_weight names {sorted(unknown, key=str)}, which are not among the classes in y"
        )
    return checked_weights([rule.get(label, 1) for label in labels], len(labels), "class_weight")
