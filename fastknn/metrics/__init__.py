"""One class for each metric, and the registry of their names."""

import functools
from typing import Any

from ..inputs import checks
from . import angles, canberra, elastic, functions, hamming, minkowski
from .base import Metric
from .vector import VectorMetric

KINDS: dict[str, type[Metric]] = {}  # by name and by alias
VALID_METRICS: dict[str, list[str]] = {"ball_tree": [], "kd_tree": [], "brute": []}
VALID_METRICS_SPARSE: dict[str, list[str]] = {"ball_tree": [], "kd_tree": [], "brute": []}


def register(*kinds: type[Metric]) -> None:
    """Make metrics known by their names to every index and estimator."""
    for kind in kinds:
        names = kind.name, *kind.aliases
        KINDS.update(dict.fromkeys(names, kind))
        for algorithm in "brute", *(kind.trees if kind.listed_trees is None else kind.listed_trees):
            VALID_METRICS[algorithm] += names
        if kind.takes_sparse:
            VALID_METRICS_SPARSE["brute"] += names
    VALID_METRICS["brute"].sort()
    VALID_METRICS_SPARSE["brute"].sort()


register(
    minkowski.Euclidean,
    minkowski.SquaredEuclidean,
    minkowski.Minkowski,
    minkowski.Manhattan,
    minkowski.Chebyshev,
    angles.Cosine,
    angles.Haversine,
    hamming.Hamming,
    canberra.Canberra,
    elastic.DTW,
    *functions.KINDS,
)


def kind_of(metric: object) -> type[Metric]:
    """The class for what a user passes as `metric`."""
    if isinstance(metric, str):
        if metric not in KINDS:
            raise ValueError(f"metric {metric!r} is not one of {', '.join(KINDS)}")
        return KINDS[metric]
    if callable(metric) or hasattr(metric, "pairwise"):
        return functions.UsersFunction
    raise TypeError(f"metric must be a name or a function, not {type(metric).__name__}")


def names_of(family: type[Metric]) -> str:
    """The names of one family of metrics, for a message."""
    return ", ".join(name for name, kind in KINDS.items() if issubclass(kind, family))


def vector_metric(metric: object, width: int, options: dict[str, Any]) -> VectorMetric:
    """The built-in metric of that name for rows of this width. An option of None is one not given."""
    kind = kind_of(metric)
    if not issubclass(kind, VectorMetric):
        raise (ValueError if isinstance(metric, str) else TypeError)(
            f"metric {metric!r} is not one of {names_of(VectorMetric)}; "
            "build_index picks the index for any other, such as DTWIndex or FunctionIndex"
        )
    if options:
        checks.known_options(options, kind.option_names, f"metric {metric!r}")
        if given := {name: value for name, value in options.items() if value is not None}:
            return kind.create(width, **given)
    return _without_options(kind, width)  # type: ignore[arg-type]


@functools.lru_cache(32)
def _without_options(kind: type[VectorMetric], width: int) -> VectorMetric:
    return kind.create(width)
