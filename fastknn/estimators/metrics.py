"""scikit-learn's rules for which metric goes with which algorithm and input."""

import warnings

from ..metrics import KINDS, VALID_METRICS, base, minkowski
from ..metrics.elastic import ElasticMetric
from ..metrics.functions import Precomputed, UsersFunction
from ..metrics.vector import VectorMetric
from .aliases import Metric, MetricParams

_NAMED_ORDERS = {
    kind.p: kind.name for kind in (minkowski.Manhattan, minkowski.Euclidean, minkowski.Chebyshev)
}


def kind_of(metric: object) -> type[base.Metric]:
    """A metric's class. It never raises, since scikit-learn reads tags before it checks parameters."""
    return KINDS.get(metric, UsersFunction) if isinstance(metric, str) else UsersFunction


def is_elastic(metric: object) -> bool:
    """Whether X is a collection of series."""
    return issubclass(kind_of(metric), ElasticMetric)


def is_precomputed(metric: object) -> bool:
    """Whether X holds distances to the training rows."""
    return issubclass(kind_of(metric), Precomputed)


def effective_metric(
    metric: Metric, p: float | None, params: MetricParams | None
) -> tuple[Metric, MetricParams]:
    """The metric and its options, with `p` moved among the options or into the name."""
    options = dict(params or {})
    if "p" in options and p is not None:
        warnings.warn(
            "Parameter p is found in metric_params, so the estimator's own p is ignored.",
            SyntaxWarning,
            stacklevel=2,
        )
    if kind_of(metric) is not minkowski.Minkowski:
        return metric, options
    p, w = options.pop("p", p), options.pop("w", None)
    if w is None and p in _NAMED_ORDERS:
        return _NAMED_ORDERS[p], options
    return minkowski.Minkowski.name, {**options, "p": p, "w": w}


def usable_algorithm(algorithm: str, metric: Metric, options: MetricParams, sparse: bool) -> str:
    """The algorithm to ask an index for. Raises and warns where scikit-learn does."""
    kind, tree = kind_of(metric), algorithm.endswith("tree")
    if not isinstance(metric, str):
        if algorithm == "kd_tree" and callable(metric):
            raise ValueError(f"kd_tree does not support callable metric {metric!r}; use algorithm='auto'")
    elif tree and metric not in VALID_METRICS[algorithm]:
        raise ValueError(f"Metric {metric!r} not valid for {algorithm}; see VALID_METRICS[{algorithm!r}]")
    elif sparse and not kind.takes_sparse:
        raise ValueError(f"Metric {metric!r} not valid for sparse input. See VALID_METRICS_SPARSE['brute']")
    if sparse:
        if tree:
            warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=2)
        return "brute"
    if kind is minkowski.Minkowski and algorithm == "kd_tree" and options["w"] is not None:
        raise ValueError("algorithm='kd_tree' is not valid with the weights 'w'; use algorithm='auto'")
    if kind is minkowski.Minkowski and options["p"] is not None and options["p"] < 1:
        if tree:
            raise ValueError(
                f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. '
                'To resolve this problem either set p >= 1 or algorithm="brute".'
            )
        warnings.warn(
            "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
            "Continuing the execution with `algorithm='brute'`.",
            stacklevel=2,
        )
        return "brute"
    # scikit-learn's ball tree takes metrics that we scan.
    return algorithm if issubclass(kind, VectorMetric) else "brute"
