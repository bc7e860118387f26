"""Fitting and querying at once, from any number of threads.

An estimator's state is its `__dict__`. A fit works on a copy and then swaps that in, and a query keeps a
reference to the one that it began with. So a failed fit changes nothing, and queries take no lock,
except for the first after a parameter has changed.
"""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from sklearn.base import BaseEstimator

from ..runtime import subnormals

F = TypeVar("F", bound=Callable[..., object])

# For each estimator, by process: a fork may inherit a lock that is held.
_fitting: weakref.WeakKeyDictionary[BaseEstimator, dict[int, threading.Lock]] = weakref.WeakKeyDictionary()
_assign = object.__setattr__  # bypasses the estimator's own, which is slower


def _with_state(estimator: BaseEstimator, state: dict[str, object]) -> BaseEstimator:
    view = object.__new__(type(estimator))
    _assign(view, "__dict__", state)
    return view


def atomic(fit: F) -> F:
    """Decorate a method that changes an estimator. It may assign attributes, but not edit their values."""

    @subnormals.kept
    @functools.wraps(fit)
    def wrapper(self: BaseEstimator, *args: object, **keywords: object) -> object:
        with _fitting.setdefault(self, {}).setdefault(os.getpid(), threading.Lock()):
            copy = _with_state(self, vars(self).copy())
            fit(copy, *args, **keywords)
            _assign(self, "__dict__", vars(copy))
        return self

    return wrapper  # type: ignore[return-value]


def on_snapshot(query: F) -> F:
    """Decorate a query. It needs a fitted estimator, and sees one state of it from start to end."""

    @subnormals.kept
    @functools.wraps(query)
    def wrapper(self: BaseEstimator, *args: object, **keywords: object) -> object:
        state = self.__dict__
        while state.get("_own_params") is not state.get("_checked_params", False):  # unfitted, or changed
            atomic(type(self)._check_new_params)(self)
            state = self.__dict__
        return query(_with_state(self, state), *args, **keywords)

    return wrapper  # type: ignore[return-value]
