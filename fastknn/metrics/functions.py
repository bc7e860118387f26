"""Turning SciPy's rarer metrics, and the user's own, into functions that fill a table of distances."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import is_jitted
from scipy import sparse

from ..inputs import checks
from ..kernels import pairs

Tabulator = Callable[[Any, Any], np.ndarray]  # from two blocks of rows to their distances

BOOLEAN = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"
NAMES = (
    *BOOLEAN,
    "braycurtis",
    "canberra",
    "correlation",
    "mahalanobis",
    "nan_euclidean",
    "pyfunc",
    "seuclidean",
)
_OPTIONS = {  # the other metrics take weights
    "correlation": ("w", "centered"),
    "mahalanobis": ("V", "VI"),
    "nan_euclidean": ("missing_values", "squared"),
    "seuclidean": ("V",),
}


def _filled_by(kernel: Callable[..., None], *options: Any) -> Tabulator:
    def table(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(queries), len(rows)))
        kernel(*options, queries, rows, out)
        return out

    return table


def _nan_euclidean(missing_values: float = np.nan, squared: bool = False) -> Tabulator:
    return _filled_by(pairs.nan_euclidean, float(missing_values), bool(squared))


def _compiled(function: Any, options: dict[str, Any]) -> Tabulator:
    arguments = inspect.signature(function.py_func).bind(None, None, **options)
    arguments.apply_defaults()
    return _filled_by(pairs.apply, function, arguments.args[2:])


def _interpreted(function: Callable[..., float], options: dict[str, Any]) -> Tabulator:
    def split(block: Any) -> list[Any]:
        return [block[[row]] for row in range(block.shape[0])] if sparse.issparse(block) else list(block)

    def table(queries: Any, rows: Any) -> np.ndarray:
        out, others = np.empty((queries.shape[0], rows.shape[0])), split(rows)
        for distances, query in zip(out, split(queries), strict=True):
            found = [function(query, row, **options) for row in others]
            values = np.ravel(found)
            if values.size != len(others) or (values.dtype.kind not in "buif" and None in found):
                raise TypeError(f"metric must return one number for two rows, not {found[0]!r}")
            distances[:] = values
        return out

    return table


def _scipy(name: str, options: dict[str, Any], width: int) -> Tabulator:
    from scipy.spatial.distance import cdist

    if name == "mahalanobis" and "V" in options:
        options = {"VI": np.linalg.inv(options["V"])}
    # SciPy would estimate these from each block, which would make the metric differ from block to block.
    needed, shape = {"seuclidean": ("V", (width,)), "mahalanobis": ("VI", (width, width))}.get(name, ("", ()))
    if needed and np.shape(options.get(needed, 0)) != shape:
        raise ValueError(f"The {needed!r} parameter is required for the {name} metric, with shape {shape}")
    measure = functools.partial(
        cdist, metric="rogerstanimoto" if name == "sokalmichener" else name, **options
    )
    measure(*np.ones((2, 1, width), bool if name in BOOLEAN else float))  # a wrong option fails at once
    return (lambda queries, rows: measure(queries != 0, rows != 0)) if name in BOOLEAN else measure


def _check_parameters(function: Callable[..., float], options: dict[str, Any]) -> None:
    if inspect.isfunction(function) and not (parameters := inspect.getfullargspec(function)).varkw:
        checks.known_options(
            options, parameters.args[2:] + parameters.kwonlyargs, f"metric {function.__name__}"
        )


def tabulator(metric: Any, options: dict[str, Any], width: int) -> Tabulator:
    if callable(metric):
        _check_parameters(getattr(metric, "py_func", metric), options)
        return (_compiled if is_jitted(metric) else _interpreted)(metric, options)
    if hasattr(metric, "pairwise"):
        checks.known_options(options, (), "a DistanceMetric")
        return metric.pairwise
    if metric not in NAMES:
        error = ValueError if isinstance(metric, str) else TypeError
        raise error(f"metric must be a function or a name, such as {', '.join(NAMES)}; not {metric!r}")
    checks.known_options(options, _OPTIONS.get(metric, ("w",)), f"metric {metric!r}")
    return _nan_euclidean(**options) if metric == "nan_euclidean" else _scipy(metric, options, width)
