"""Fitting and querying at once, from any number of threads.

An estimator's state is its `__dict__`. A fit works on a copy and then swaps that in, and a query holds on to
the one that it began with. So a failed fit changes nothing, and queries take no lock.
"""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# For each estimator, by process: a fork may inherit a lock that is held.
_fitting: weakref.WeakKeyDictionary[Any, dict[int, threading.Lock]] = weakref.WeakKeyDictionary()
_assign = object.__setattr__  # bypasses the estimator's own, which is slower


def _with_state(estimator: Any, state: dict[str, Any]) -> Any:
    twin = object.__new__(type(estimator))
    _assign(twin, "__dict__", state)
    return twin


def all_or_nothing(fit: F) -> F:
    """Make a fitting method, which may assign attributes but must not change their values in place."""

    @functools.wraps(fit)
    def on_a_draft(self: Any, *args: Any, **keywords: Any) -> Any:
        with _fitting.setdefault(self, {}).setdefault(os.getpid(), threading.Lock()):
            draft = _with_state(self, vars(self).copy())
            fit(draft, *args, **keywords)
            _assign(self, "__dict__", vars(draft))
        return self

    return on_a_draft  # type: ignore[return-value]


def consistent(query: F) -> F:
    """Make a method that needs a fitted estimator, and sees one state of it from start to end."""

    @functools.wraps(query)
    def on_a_snapshot(self: Any, *args: Any, **keywords: Any) -> Any:
        state = self.__dict__
        while state.get("_own_params") is not state.get(
            "_checked_params", False
        ):  # unfitted, or a parameter is new
            all_or_nothing(type(self)._check_new_params)(self)
            state = self.__dict__
        return query(_with_state(self, state), *args, **keywords)

    return on_a_snapshot  # type: ignore[return-value]
