"""All compilation goes through here.

Compiled code is serial, releases the GIL, keeps IEEE arithmetic and never allocates: its caller passes in
every array. That removes reference counting from the loops and much of the compile time.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numba.extending import overload

from . import interrupts
from .cache import KernelCache
from .pipeline import Compiler

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler that another thread has locked
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("fastknn: compiling kernels for this CPU. Later runs reuse them.", file=sys.stderr)


class _AnnouncingCache(KernelCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce()
        return compiled


def jit(function: F) -> F:
    """Make a kernel, which Python calls. It compiles on first use and is cached on disk."""
    kernel = numba.njit(nogil=True, pipeline_class=Compiler, **_OPTIONS)(function)
    kernel._cache = _AnnouncingCache(function)
    kernel.compile = interrupts.held()(kernel.compile)
    return kernel


def entry(kernel: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's code for arguments like these, without the half microsecond of looking at their types.

    Nothing then checks them. An array must have the example's layout and size of element, and is read as the
    example's type.
    """
    return kernel.compile(tuple(map(numba.typeof, examples)))


def uncached(function: F) -> F:
    """Make a kernel that calls a user's compiled function, whose source the cache could not watch.

    That function inherits its caller's options and may allocate, so they are Numba's defaults.
    """
    return numba.njit(nogil=True)(function)


class _Piece(numba.core.registry.CPUDispatcher):
    def __call__(self, *args: Any) -> None:
        raise TypeError(f"{self.__name__} is a piece of a kernel, and only compiled code can call it")

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        # Numba would compile the piece again for each constant that it is passed.
        return super().get_call_template([types.unliteral(arg) for arg in args], keywords)


def piece(function: F) -> F:
    """Make a function that only compiled code calls."""
    return _Piece(
        function,
        targetoptions={"nopython": True, "no_cpython_wrapper": True, **_OPTIONS},
        pipeline_class=Compiler,
    )


def inline(function: F) -> F:
    """Make a `piece` that is always merged into its caller, so that its vectors stay in registers."""
    compiled: Any = piece(function)
    compiled.targetoptions["forceinline"] = True
    return compiled


def methods(cls: C) -> C:
    """Let compiled code call the methods of a named tuple class.

    A kernel that takes such a tuple is written once and compiled for each class, with the methods inlined.
    """
    _classes.append(cls)
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in _registered:
            _register_method(name, member)
    return cls


_classes: list[type] = []
_registered: set[str] = set()


def _register_method(name: str, member: Callable[..., Any]) -> None:
    """Methods that share a name, in whatever class, must take as many arguments."""

    @functools.wraps(member)
    def find(self: Any, *args: Any) -> Any:
        method = getattr(self.instance_class, name, None)
        return (
            method
            if issubclass(self.instance_class, tuple(_classes)) and inspect.isfunction(method)
            else None
        )

    _registered.add(name)
    options = {"strict": False, "jit_options": {"forceinline": True, "pipeline_class": Compiler, **_OPTIONS}}
    any_tuple: Any = templates.make_overload_method_template(
        types.BaseNamedTuple, name, find, "never", **options
    )

    # Numba's `overload_method` would hide every field of that name, in users' named tuples too.
    @templates.infer_getattr
    class OursOnly(any_tuple):
        def _resolve(self, kind: Any, attribute: str) -> Any:
            return super()._resolve(kind, attribute) if attribute == name and find(kind) else None

    overload(find, **options)(find)
