"""The values that parameters may take, and copying and comparing them."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from sklearn.metrics import DistanceMetric

from ..metrics import KINDS, VALID_METRICS

try:  # scikit-learn's error for a bad parameter is private, but its own estimators and checks catch it
    from sklearn.utils._param_validation import InvalidParameterError
except ImportError:

    class InvalidParameterError(ValueError, TypeError):  # type: ignore[no-redef]
        """A parameter has a wrong type or value."""


T = TypeVar("T")
Parameters = dict[str, Any]


class Rule(NamedTuple):
    """A set of allowed values. `|` makes the union of two."""

    description: str
    accepts: Callable[[object], bool]

    def __or__(self, other: "Rule") -> "Rule":
        description = f"{self.description} or {other.description}"
        return Rule(description, lambda value: self.accepts(value) or other.accepts(value))


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


def instance(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


def _number(description: str, kind: type, low: float, high: float = math.inf) -> Rule:
    """Numbers above `low`, and up to `high`."""
    return Rule(description, lambda value: isinstance(value, kind) and low < cast(float, value) <= high)


ANYTHING = Rule("anything", lambda value: True)  # for a parameter that is checked where it is used
NONE = Rule("None", lambda value: value is None)
CALLABLE = Rule("a callable", callable)
COUNT = _number("an int of at least 1", Integral, 0)
SPLITTER = Rule("a splitter", lambda value: hasattr(value, "split") and hasattr(value, "get_n_splits"))
SEQUENCE = Rule("a sequence", lambda value: isinstance(value, Iterable) and not isinstance(value, str))
_BOOLEAN = instance("a bool", bool, np.bool_)
_RADIUS = Rule("a float of at least 0", lambda value: isinstance(value, Real) and float(value) >= 0)
_METRIC_NAME = Rule("a name in VALID_METRICS['brute']", lambda name: isinstance(name, str) and name in KINDS)

RULES = {
    "algorithm": one_of("auto", *VALID_METRICS),
    "class_weight": one_of("balanced") | instance("a dict or a list of dicts", dict, list) | NONE,
    "contamination": one_of("auto") | _number("a float in (0, 0.5]", Real, 0, 0.5),
    "device": instance("'cpu' or 'cuda'", str),
    "leaf_size": COUNT,
    "metric": _METRIC_NAME | CALLABLE | instance("a DistanceMetric", DistanceMetric),
    "metric_params": instance("a dict", dict) | NONE,
    "mode": one_of("distance", "connectivity"),
    "n_jobs": instance("an int", Integral) | NONE,
    "n_neighbors": COUNT | NONE,
    "novelty": _BOOLEAN,
    "outlier_label": instance("an int or a str", Integral, str) | SEQUENCE | NONE,
    "p": _number("a float above 0", Real, 0) | NONE,
    "progress": _BOOLEAN,
    "radius": _RADIUS | NONE,
    "tie_break": one_of("lowest", "nearest"),
    "weights": one_of("uniform", "distance") | CALLABLE | NONE,
}
CV_RULES = RULES | {
    "n_neighbors": ANYTHING,
    "weights": ANYTHING,
    "cv": COUNT | SPLITTER | SEQUENCE | NONE,
    "scoring": instance("a str", str) | CALLABLE | NONE,
}
SERIES_RULES = RULES | {
    "n_neighbors": COUNT,
    "window": one_of("learn") | instance("a float", Real) | NONE,
    "band": ANYTHING,
    "normalize": ANYTHING,
    "layout": ANYTHING,
}


def validate(values: Mapping[str, object], rules: Mapping[str, Rule], estimator: str) -> None:
    for name, value in values.items():
        if not rules[name].accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {estimator} must be {rules[name].description}. "
                f"Got {value!r} instead."
            )


def owned(value: T) -> T:
    """A copy of any arrays and containers in `value`. Functions, splitters and the like are shared."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        duplicate = copy.copy(value)
        for key, item in value.items():
            duplicate[key] = owned(item)
        return cast(T, duplicate)
    if type(value) in (list, tuple):
        items = [owned(item) for item in cast(Iterable[object], value)]
        return cast(T, items if isinstance(value, list) else tuple(items))
    if type(value) in (np.ndarray, np.memmap):
        return cast(T, np.array(value))
    return copy.deepcopy(value) if hasattr(value, "__array__") else value


def same(a: object, b: object) -> bool:
    """Equality that looks inside containers and arrays."""
    if a is b:
        return True
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return np.array_equal(a, b)  # type: ignore[arg-type]
