"""Metrics that can only fill a table of distances: SciPy's rarer ones, and the user's own."""

import functools
import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from numba.extending import is_jitted

from ..inputs import checks
from ..kernels import pairs
from .base import Metric, Trees

NAN_KEY = np.finfo(np.float64).max  # stands for NaN among the k nearest, so that it ranks last


class Precomputed(Metric):
    """The rows are themselves distances."""

    name, takes_sparse = "precomputed", True


class FunctionMetric(Metric):
    """Nothing bounds it, so every pair is measured. It may be negative, or NaN."""

    signed = True
    listed_trees: ClassVar[Trees] = ("ball_tree",)  # as in scikit-learn, though it is scanned here

    def __init__(self, width: int, **options: Any) -> None:
        self.width, self._options = width, deepcopy(options)

    @property
    def options(self) -> dict[str, Any]:
        return self._options

    def table(self, queries: Any, rows: Any) -> np.ndarray:
        """The distance from each float64 query to each float64 row."""
        raise NotImplementedError

    @staticmethod
    def make_keys(distances: np.ndarray, nan: float) -> None:
        """Change distances in place so that their bits order as they do, which result sets assume."""
        if not distances.view(np.uint64).max() <= np.float64(np.inf).view(np.uint64):  # a sign bit, or NaN
            undefined = np.isnan(distances)
            distances[(distances <= 0) & (distances > -(2.0**-1022))] = 0  # flipped, these would be NaN
            _flip_negatives(distances)
            distances[undefined] = nan

    @staticmethod
    def restore(keys: np.ndarray) -> None:
        _flip_negatives(keys)
        keys[keys == NAN_KEY] = np.nan


def _flip_negatives(distances: np.ndarray) -> None:
    words = distances.view(np.int64)
    words ^= (words >> 63) & (2**63 - 1)


class UsersFunction(FunctionMetric):
    """A Python or Numba function of two rows, or one of scikit-learn's `DistanceMetric` objects."""

    name = "pyfunc"

    def __init__(self, width: int, function: Any, /, **options: Any) -> None:
        super().__init__(width, **options)
        if not (callable(function) or hasattr(function, "pairwise")):
            raise TypeError(f"metric 'pyfunc' needs a function as its option func, not {function!r}")
        self.function = function if callable(function) else deepcopy(function)  # which may hold arrays
        self.in_python = callable(function) and not is_jitted(function)
        source = getattr(function, "py_func", function)
        if not callable(function):
            checks.known_options(options, (), "a DistanceMetric")
        elif inspect.isfunction(source) and not (known := inspect.getfullargspec(source)).varkw:
            checks.known_options(options, known.args[2:] + known.kwonlyargs, f"metric {source.__name__}")

    def table(self, queries: Any, rows: Any) -> np.ndarray:
        if not callable(self.function):
            return self.function.pairwise(queries, rows)
        out = np.empty((queries.shape[0], rows.shape[0]))
        if self.in_python:
            _call_on_pairs(functools.partial(self.function, **self.options), queries, rows, out)
        else:
            arguments = inspect.signature(self.function.py_func).bind(None, None, **self.options)
            arguments.apply_defaults()
            pairs.apply(self.function, arguments.args[2:], queries, rows, out)
        return out


def _call_on_pairs(function: Callable[[Any, Any], float], queries: Any, rows: Any, out: np.ndarray) -> None:
    def split(block: Any) -> list[Any]:
        return list(block) if isinstance(block, np.ndarray) else [block[[i]] for i in range(block.shape[0])]

    others = split(rows)
    for distances, query in zip(out, split(queries), strict=True):
        found = [function(query, row) for row in others]
        values = np.ravel(found)
        if values.size != len(others) or (values.dtype.kind not in "buif" and None in found):
            raise TypeError(f"metric must return one number for two rows, not {found[0]!r}")
        distances[:] = values


class NanEuclidean(FunctionMetric):
    name, option_names = "nan_euclidean", ("missing_values", "squared")
    listed_trees, takes_nan = (), True

    def __init__(self, width: int, missing_values: float = np.nan, squared: bool = False) -> None:
        super().__init__(width, missing_values=float(missing_values), squared=bool(squared))

    def table(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(queries), len(rows)))
        pairs.nan_euclidean(self.options["missing_values"], self.options["squared"], queries, rows, out)
        return out


class SciPyMetric(FunctionMetric):
    """One of `scipy.spatial.distance.cdist`'s."""

    option_names: ClassVar[tuple[str, ...]] = ("w",)
    scipy_name: ClassVar[str | None] = None  # where it is not `name`
    boolean: ClassVar[bool] = False

    def __init__(self, width: int, **options: Any) -> None:
        super().__init__(width, **options)
        self.table(*np.ones((2, 1, width)))  # a wrong option fails at once

    def table(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        if self.boolean:
            queries, rows = queries != 0, rows != 0
        return cdist(queries, rows, self.scipy_name or self.name, **self.options)

    def _require(self, options: dict[str, Any], name: str, shape: tuple[int, ...]) -> None:
        """SciPy would estimate it from each block, so that the metric differed from block to block."""
        if np.shape(options.get(name, 0)) != shape:
            raise ValueError(
                f"The {name!r} parameter is required for the {self.name} metric, with shape {shape}"
            )


class StandardisedEuclidean(SciPyMetric):
    name, option_names = "seuclidean", ("V",)

    def __init__(self, width: int, **options: Any) -> None:
        self._require(options, "V", (width,))
        super().__init__(width, **options)


class Mahalanobis(SciPyMetric):
    name, option_names = "mahalanobis", ("V", "VI")

    def __init__(self, width: int, **options: Any) -> None:
        options = {"VI": np.linalg.inv(options["V"])} if "V" in options else options
        self._require(options, "VI", (width, width))
        super().__init__(width, **options)


def _from_scipy(name: str, **attributes: object) -> type[SciPyMetric]:
    return type(name.title(), (SciPyMetric,), {"name": name, **attributes})


KINDS = (
    Precomputed,
    UsersFunction,
    NanEuclidean,
    StandardisedEuclidean,
    Mahalanobis,
    _from_scipy("braycurtis"),
    _from_scipy("correlation", listed_trees=(), option_names=("w", "centered")),
    _from_scipy("dice", boolean=True),
    _from_scipy("jaccard", boolean=True),
    _from_scipy("rogerstanimoto", boolean=True),
    _from_scipy("russellrao", boolean=True),
    _from_scipy("sokalmichener", boolean=True, scipy_name="rogerstanimoto"),
    _from_scipy("sokalsneath", boolean=True),
    _from_scipy("yule", boolean=True, listed_trees=()),
)
