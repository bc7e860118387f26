"""Turning labels into class numbers."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from ..inputs import checks
from . import targets


def checked(y: np.ndarray) -> np.ndarray:
    """Labels, with a column for each output."""
    if y.ndim == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected; pass y.ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    kind = y.dtype.kind
    if kind == "f":
        discrete = np.array_equal(y, np.rint(y)) and float(np.abs(y).max()) < 2**63
    else:
        discrete = kind in "biuSU" or (kind == "O" and isinstance(y.item(0), str | int))
    if not discrete:
        with checks.blaming("y"):
            check_classification_targets(y)
    return y.reshape(len(y), -1)


def declared(classes: ArrayLike | None, outputs: int) -> list[np.ndarray]:
    """The `classes` of `partial_fit`, as an array for each output."""
    if classes is None:
        return [np.empty(0)] * outputs
    groups: list = list(classes) if outputs > 1 and np.iterable(classes) else [classes]
    if len(groups) != outputs or any(isinstance(one, str | bytes) or not np.iterable(one) for one in groups):
        raise ValueError(f"classes must list the labels of each of y's {outputs} outputs, not be {classes!r}")
    return [targets.checked(list(group), "classes").ravel() for group in groups]


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes and each label's class number, where possible without sorting the labels."""
    if labels.dtype.kind == "O":
        items = labels.tolist()
        numbers = {label: number for number, label in enumerate(sorted(set(items)))}
        codes = np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))
        return np.array(list(numbers), object), codes
    if labels.dtype.kind in "iuf":
        labels = np.ascontiguousarray(labels)
        low, high = int(labels.min()), int(labels.max())
        if high - low <= len(labels) and high < 2**63:
            offsets = labels.astype(np.intp)
            offsets -= low
            present = np.zeros(high - low + 1, bool)
            present[offsets] = True
            classes = (present.nonzero()[0] + low).astype(labels.dtype)
            return classes, offsets if len(classes) == len(present) else (present.cumsum() - 1)[offsets]
    return np.unique(labels, return_inverse=True)


def _common_type(groups: list[np.ndarray]) -> np.dtype:
    """A type that holds all the labels exactly."""
    if len({isinstance(group[0], str | bytes) for group in groups}) > 1:
        raise ValueError(f"labels cannot mix text and numbers, as in {[group.item(0) for group in groups]}")
    with checks.blaming("y"):
        dtype = np.result_type(*groups)
    if dtype.kind == "f" and any(group.dtype.kind in "iu" for group in groups):
        ends = [int(end) for group in groups for end in (group.min(), group.max())]
        if max(map(abs, ends)) > 2**53 or all(group.dtype.kind != "f" for group in groups):
            return targets.exact_integers(ends).dtype
    return dtype


def encode(
    labels: np.ndarray, classes: np.ndarray, codes: np.ndarray, declared: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge `labels` and `declared` into `classes`. Returns those, the old rows' `codes`, and the labels'."""
    found, numbers = _numbered(labels)
    if not classes.size and not declared.size:
        return found, codes, numbers
    dtype = _common_type([group for group in (classes, found, declared) if group.size])
    classes, found, declared = (group.astype(dtype, copy=False) for group in (classes, found, declared))
    given = np.concatenate([found, declared])
    unseen = given[np.searchsorted(classes, given) == np.searchsorted(classes, given, "right")]
    if unseen.size:
        unseen = np.unique(unseen)
        if classes.size and unseen[0] < classes[-1]:
            codes = (np.arange(len(classes)) + np.searchsorted(unseen, classes))[codes]
        classes = np.insert(classes, np.searchsorted(classes, unseen), unseen)
    return classes, codes, np.searchsorted(classes, found)[numbers]
