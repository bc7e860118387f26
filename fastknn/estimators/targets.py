"""Checking targets and weights, and turning labels into class numbers."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from ..indexes import checks
from .base import on_host


def _is_missing(value: Any) -> bool:
    same = value == value  # pandas' NA answers with itself, which has no truth value
    return value is None or not (same is True or same is np.True_)


def _plain(y: Any, name: str) -> Any:
    """Targets as an array. Numbers keep their type, whether pandas or an array of objects held them."""
    if issparse(y):
        return y
    array = np.asarray(y)
    if array.dtype.kind in "biufc" or not array.ndim:
        return array
    items = np.asarray(y, object)  # beside text, NumPy would make NaN the label "nan"
    types = set(map(type, items.flat))
    texts = {issubclass(kind, str) for kind in types}
    if False in texts:
        for place, item in enumerate(items.flat):
            if _is_missing(item):
                row = place // (items.size // len(items))
                raise ValueError(f"{name} contains NaN or a missing value in row {row}; drop or fill it")
    if array.dtype.kind not in "OT":
        return array
    if len(texts) > 1:
        found = " and ".join(sorted(kind.__name__ for kind in types))
        raise TypeError(f"{name} cannot mix text and numbers, but holds {found}")
    return np.array(items.tolist()) if all(issubclass(kind, Real | np.bool_) for kind in types) else items


def _checked(y: Any, name: str) -> np.ndarray:
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU":
        return y
    return check_array(_plain(on_host(y, name), name), ensure_2d=False, dtype=None, input_name=name)


def checked_targets(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = _checked(y, "y")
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
    if y.dtype.kind not in "biuSU":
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


def declared_classes(classes: Any, outputs: int) -> list[np.ndarray]:
    """The `classes` of `partial_fit`, as an array for each output."""
    if classes is None:
        return [np.empty(0)] * outputs
    groups = [classes] if outputs == 1 else list(classes)
    if len(groups) != outputs or not all(map(np.iterable, groups)):
        raise ValueError(f"classes must list the labels of each of y's {outputs} outputs, not be {classes!r}")
    return [_checked(list(group), "classes").ravel() for group in groups]


def encode(
    labels: np.ndarray, classes: np.ndarray, codes: np.ndarray, declared: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge `labels` and `declared` into `classes`. Returns those, the old rows' `codes`, and the labels'."""
    if not classes.size and not declared.size:
        classes, places = np.unique(labels, return_inverse=True)
        return classes, codes, places
    groups = [group for group in (classes, labels, declared) if group.size]
    if len({isinstance(group[0], str | bytes) for group in groups}) > 1:
        raise ValueError(
            f"labels cannot mix text and numbers, as in {[group[:1].tolist()[0] for group in groups]}"
        )
    if not classes.size:
        classes = labels[:0]
    given = np.concatenate([classes[:0], labels, *([declared] if declared.size else [])])
    classes = classes.astype(given.dtype, copy=False)
    unseen = given[np.searchsorted(classes, given) == np.searchsorted(classes, given, "right")]
    if unseen.size:
        unseen = np.unique(unseen)
        if classes.size and unseen[0] < classes[-1]:
            codes = (np.arange(len(classes)) + np.searchsorted(unseen, classes))[codes]
        classes = np.insert(classes, np.searchsorted(classes, unseen), unseen)
    return classes, codes, np.searchsorted(classes, given[: len(labels)])


def check_class_names(rule: Any, classes: np.ndarray) -> None:
    """Refuse weights for unknown classes, unless every class has one: a fold may lack some."""
    if isinstance(rule, dict):
        labels = set(classes.tolist())
        if (unknown := rule.keys() - labels) and not rule.keys() >= labels:
            raise ValueError(
                f"class_weight names {sorted(unknown, key=str)}, which are not among the classes in y"
            )


def class_weights(
    rule: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The weight of each class. "balanced" gives every class the same total."""
    if rule == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        return np.divide(totals.sum() / len(classes), totals, out=np.zeros(len(classes)), where=totals > 0)
    if not isinstance(rule, dict):
        raise TypeError(f"class_weight must be 'balanced' or a dict for each output, not {rule!r}")
    checked_weights(list(rule.values()), len(rule), "class_weight")
    return np.array([rule.get(label, 1) for label in classes.tolist()], np.float64)
