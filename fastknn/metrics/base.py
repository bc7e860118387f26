"""What every metric has, and how its methods reach compiled code."""

import collections
import inspect
from typing import Any, ClassVar, Literal

import numpy as np

from ..runtime.jit import methods
from ..runtime.lazy import lazy

Tree = Literal["kd_tree", "ball_tree"]
Trees = tuple[Tree, ...]


class Metric:
    """A distance and its options. Indexes, estimators and Dask ask it what they need, never its name."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    option_names: ClassVar[tuple[str, ...]] = ()

    trees: Trees = ()  # those whose bounds hold for it
    listed_trees: ClassVar[Trees | None] = None  # in VALID_METRICS, where scikit-learn's differ
    takes_sparse: ClassVar[bool] = False
    has_domain = False  # whether it refuses some finite rows
    takes_nan: ClassVar[bool] = False
    in_python = False  # whether it holds the interpreter lock, and can be given sparse rows
    signed: ClassVar[bool] = False  # whether result sets hold keys, which `restore` turns into distances

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that make this metric again, beside its name."""
        return {}

    @staticmethod
    def restore(keys: np.ndarray) -> None:
        """Turn the keys of a `signed` metric into its distances, in place."""


class CompiledMetric(Metric):
    """A metric whose kernels are compiled for its class, with its methods inlined.

    Kernels receive `compiled`: a named tuple of the attributes in `fields`, with this class's version of each
    method of `interface`. Within those methods, `self` is that tuple.
    """

    interface: ClassVar[type]
    fields: ClassVar[tuple[str, ...]]
    Compiled: ClassVar[type]

    def __init_subclass__(cls) -> None:
        names = [name for name, member in vars(cls.interface).items() if inspect.isfunction(member)]
        members = {name: getattr(cls, name) for name in names}
        members |= {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.Compiled"}
        cls.Compiled = methods(type(cls.__name__, (collections.namedtuple("Fields", cls.fields),), members))

    @lazy
    def compiled(self) -> Any:
        return self.Compiled(*(getattr(self, name) for name in self.fields))
