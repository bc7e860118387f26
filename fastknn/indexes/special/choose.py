"""Choosing the index for sparse rows, precomputed distances and metrics that are only a function."""

from typing import Any

from ...inputs import checks
from ..base import Index
from ..metric import NAMES


def special_index(data: Any, metric: Any, options: dict[str, Any]) -> Index | None:
    """None for series, and for dense rows under a built-in metric."""
    built_in, is_sparse = isinstance(metric, str) and metric in NAMES, hasattr(data, "tocsr")
    if (built_in and not is_sparse) or metric == "dtw":
        return None
    from ...metrics import functions
    from ..sparse import index
    from ..tables import function, precomputed

    options = dict(options)
    if (device := options.pop("device", "cpu")) != "cpu":
        what = "sparse rows" if built_in else f"metric {metric!r}"
        raise ValueError(f"device must be 'cpu' for {what}, not {device!r}")
    if built_in:
        checks.known_options(options, ("p", "copy", "n_jobs"), "sparse rows")
        options.pop("copy", None)
        return index.SparseIndex(data, metric, **options)
    if metric == "precomputed":
        checks.known_options(options, ("copy", "n_jobs"), "metric 'precomputed'")
        return precomputed.PrecomputedIndex(data, **options)
    if isinstance(metric, str) and metric not in functions.NAMES:
        raise ValueError(
            f"metric {metric!r} is not one of {', '.join([*NAMES, *functions.NAMES])}, precomputed, dtw"
        )
    return function.FunctionIndex(data, metric, **options)
