"""scikit-learn's rules for which metric goes with which algorithm and input."""

import math
import warnings

from ..indexes.metric import NAMES
from .aliases import Metric, MetricParams

_MINKOWSKI = ["euclidean", "l2", "minkowski", "p", "manhattan", "cityblock", "l1", "chebyshev", "infinity"]
_OTHER_TRUE_METRICS = [
    "braycurtis", "canberra", "dice", "hamming", "haversine", "jaccard", "mahalanobis", "pyfunc",
    "rogerstanimoto", "russellrao", "seuclidean", "sokalmichener", "sokalsneath",
]  # fmt: skip
_SCANNED = ["correlation", "cosine", "dtw", "nan_euclidean", "precomputed", "sqeuclidean", "yule"]

VALID_METRICS = {
    "ball_tree": _MINKOWSKI + _OTHER_TRUE_METRICS,
    "kd_tree": _MINKOWSKI,
    "brute": sorted(_MINKOWSKI + _OTHER_TRUE_METRICS + _SCANNED),
}
VALID_METRICS_SPARSE = {
    "ball_tree": [],
    "kd_tree": [],
    "brute": ["cityblock", "cosine", "euclidean", "l1", "l2", "manhattan", "precomputed", "sqeuclidean"],
}
_NAMED_ORDERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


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
    if metric not in ("minkowski", "p"):
        return metric, options
    p, w = options.pop("p", p), options.pop("w", None)
    if w is None and p in _NAMED_ORDERS:
        return _NAMED_ORDERS[p], options
    return "minkowski", {**options, "p": p, "w": w}


def usable_algorithm(algorithm: str, metric: Metric, options: MetricParams, sparse: bool) -> str:
    """The algorithm to ask an index for. Raises and warns where scikit-learn does."""
    tree = algorithm.endswith("tree")
    if not isinstance(metric, str):
        if algorithm == "kd_tree" and callable(metric):
            raise ValueError(f"kd_tree does not support callable metric {metric!r}; use algorithm='auto'")
    elif tree and metric not in VALID_METRICS[algorithm]:
        raise ValueError(f"Metric {metric!r} not valid for {algorithm}; see VALID_METRICS[{algorithm!r}]")
    elif sparse and metric not in VALID_METRICS_SPARSE["brute"]:
        raise ValueError(f"Metric {metric!r} not valid for sparse input. See VALID_METRICS_SPARSE['brute']")
    if sparse:
        if tree:
            warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=2)
        return "brute"
    if metric == "minkowski" and algorithm == "kd_tree" and options["w"] is not None:
        raise ValueError("algorithm='kd_tree' is not valid with the weights 'w'; use algorithm='auto'")
    if metric == "minkowski" and options["p"] is not None and options["p"] < 1:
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
    return algorithm if metric in NAMES else "brute"  # scikit-learn's ball tree takes metrics that we scan
