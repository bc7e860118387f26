"""Constructors, from parameters that are each declared once, as the fields of a dataclass are."""

import dataclasses
import inspect
from typing import TypeVar, dataclass_transform

from .aliases import Metric, MetricParams

T = TypeVar("T")
_dataclasses: dict[type, type] = {}


@dataclass_transform(eq_default=False)
def with_constructor(cls: type[T]) -> type[T]:
    """Give a class the `__init__` of a dataclass, from its own annotations and those of its decorated bases.

    The class does not become a dataclass, since Dask and others would take the fields for its whole state.
    """
    annotations = inspect.get_annotations(cls)
    defaults = {name: value for name, value in vars(cls).items() if name in annotations}
    bases = tuple(_dataclasses[base] for base in cls.__mro__ if base in _dataclasses)
    fields = type(cls.__name__, bases, {**defaults, "__annotations__": annotations})
    # A frozen one's constructor goes around the estimator's `__setattr__`, which is slower.
    _dataclasses[cls] = dataclasses.dataclass(frozen=True, eq=False, repr=False)(fields)
    cls.__init__ = vars(fields)["__init__"]  # type: ignore[method-assign]
    return cls


@with_constructor
class SearchParameters:
    """Those that every estimator has. `KNeighborsClassifier` describes them."""

    _: dataclasses.KW_ONLY
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = 2
    metric: Metric = "minkowski"
    metric_params: MetricParams | None = None
    n_jobs: int | None = None
    device: str = "cpu"
    progress: bool = False
