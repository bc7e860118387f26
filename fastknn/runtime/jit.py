"""All compilation goes through here.

Compiled code is serial, releases the GIL, keeps IEEE arithmetic and never allocates: its caller passes in
every array. That removes reference counting from the loops and much of the compile time.
"""

import contextlib
import functools
import inspect
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numba
import numpy as np
from numba import config, types
from numba.extending import overload_method

from . import internals, interrupts
from .cache import KernelCache
from .internals import Dispatcher, Function

F = TypeVar("F", bound=Function)
C = TypeVar("C", bound=type)

_this_thread = threading.local()


class _DisabledForOthers(int):
    """A value for Numba's DISABLE_JIT that is false on a thread while it compiles for fastknn."""

    def __bool__(self) -> bool:
        return not getattr(_this_thread, "compiling", False)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is meant for the user's own code. Kernels cannot run as Python."""
    if type(config.DISABLE_JIT) is not _DisabledForOthers and config.DISABLE_JIT:
        config.DISABLE_JIT = _DisabledForOthers(config.DISABLE_JIT)
    before, _this_thread.compiling = getattr(_this_thread, "compiling", False), True
    try:
        yield
    finally:
        _this_thread.compiling = before


def _kernel(function: Function, **options: object) -> Dispatcher:
    with _jit_enabled():
        kernel = numba.njit(nogil=True, **options)(function)
    if not hasattr(kernel, "compile"):
        return kernel
    compile_signature = kernel.compile

    def compile_enabled(signature: Sequence[types.Type]) -> Function:
        if "NUMBA_DISABLE_JIT" in os.environ:
            config.reload_config()  # or Numba would, halfway, if the environment has changed
        with _jit_enabled():
            return compile_signature(signature)

    @functools.cache  # `entry` asks again for each new index
    def compile_shielded(signature: Sequence[types.Type]) -> Function:
        return interrupts.shielded(lambda: compile_enabled(signature))

    kernel.compile = compile_shielded
    return kernel


def jit(function: F) -> F:
    """Make a kernel, which Python calls. It compiles on first use and is cached on disk."""
    kernel = _kernel(function, **internals.options)
    internals.attach_cache(kernel, KernelCache(function))
    return kernel


def uncached(function: F) -> F:
    """Make a kernel that calls a user's compiled function, whose source the cache could not watch.

    That function inherits its caller's options and may allocate, so they are Numba's defaults.
    """
    return _kernel(function)


def entry(kernel: Dispatcher, *examples: object) -> Function:
    """A kernel's code for arguments like these, without the half microsecond of looking at their types.

    Nothing then checks them. An array must have the example's layout and size of element, and is read as the
    example's type. A plain tuple may stand for a named one.
    """
    if hasattr(kernel, "compile") and callable(code := kernel.compile(tuple(map(numba.typeof, examples)))):
        return code
    return lambda *args: kernel(*map(_read_as, examples, args))


def _read_as(example: object, value: Any) -> object:
    if isinstance(example, np.ndarray):
        return value.view(example.dtype)
    if isinstance(example, tuple):
        return tuple.__new__(type(example), map(_read_as, example, value))
    return value


def piece(function: F) -> F:
    """Make a function that only compiled code calls."""
    with _jit_enabled():
        return internals.make_piece(function)


def inline(function: F) -> F:
    """Make a `piece` that is always merged into its caller, so that its vectors stay in registers."""
    with _jit_enabled():
        return internals.make_piece(function, forceinline=True)


def methods(cls: C) -> C:
    """Let compiled code call the methods of a named tuple class.

    A kernel that takes such a tuple is written once and compiled for each class, with the methods inlined.
    """
    internals.classes_with_methods.append(cls)
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in _registered:
            _register_method(name, member)
    return cls


_registered: set[str] = set()


def _register_method(name: str, member: Function) -> None:
    """Methods that share a name, in whatever class, must take as many arguments."""

    @functools.wraps(member)
    def find(self: types.BaseNamedTuple, *args: types.Type) -> Function | None:
        method = getattr(self.instance_class, name, None)
        has_methods = issubclass(self.instance_class, tuple(internals.classes_with_methods))
        return method if has_methods and inspect.isfunction(method) else None

    _registered.add(name)
    options = {"forceinline": True, **internals.options}
    attribute = internals.method_prefix + name
    overload_method(types.BaseNamedTuple, attribute, strict=False, jit_options=options)(find)
