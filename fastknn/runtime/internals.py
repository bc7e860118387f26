"""Every use of Numba's private names, each with a substitute from its public API.

A hook makes compilation or kernels faster, or keeps them apart from the user's own Numba code. None changes
an answer. Each is set up in a `_hook` block, whose last statement replaces the substitute. So if a release of
Numba renames something, that block stops early and the substitute stays.
"""

import contextlib
import gc
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias

import numba
from llvmlite import binding, ir
from numba import extending, types

# Classes that Numba passes to extensions, but does not export.
Dispatcher: TypeAlias = Any  # a function under `numba.njit`
Context: TypeAlias = Any  # lowers operations to LLVM
TypingContext: TypeAlias = Any
Signature: TypeAlias = Any
Compiled: TypeAlias = Any  # one signature of a function, compiled
Expression: TypeAlias = Any  # in Numba's IR

Function: TypeAlias = Callable[..., Any]

failures: dict[str, str] = {}  # the hooks that did not work, and why
options: dict[str, object] = {"error_model": "numpy", "fastmath": False}  # for every function
piece_options: dict[str, object] = {}  # and for those that only compiled code calls


@contextlib.contextmanager
def _hook(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failures[name] = repr(error)


# Options. Kernels never allocate, so they need no reference counts, and only Python needs wrappers.

with _hook("options"):
    from numba.core.cpu import CPUTargetOptions

    CPUTargetOptions._nrt, CPUTargetOptions.no_cfunc_wrapper, CPUTargetOptions.no_cpython_wrapper  # noqa: B018
    piece_options["no_cpython_wrapper"] = True
    options |= {"_nrt": False, "no_cfunc_wrapper": True}


# The compiler's lock. Without it, any thread is assumed to hold it.

holds_compiler: Callable[[], bool] = lambda: True  # noqa: E731

with _hook("lock"):
    from numba.core.compiler_lock import global_compiler_lock

    if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler that another thread has locked
        _lock = global_compiler_lock._lock
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
    global_compiler_lock.is_locked()
    holds_compiler = global_compiler_lock.is_locked


def thread_limit() -> int:
    """What `numba.set_num_threads` last set on this thread. Asking does not start Numba's threads."""
    try:
        numba.threading_layer()
    except ValueError:
        return sys.maxsize
    # The public function takes a lock that forked processes share, and that a killed one would never release.
    module = sys.modules[numba.get_num_threads.__module__]
    return getattr(module, "_get_num_threads", numba.get_num_threads)()


# Pieces.


def _plain_piece(function: Function, **more: object) -> Dispatcher:
    return numba.njit(**options, **piece_options, **more)(function)


make_piece: Callable[..., Dispatcher] = _plain_piece

with _hook("pieces"):
    from numba.core.registry import CPUDispatcher

    class _Piece(CPUDispatcher):
        def __call__(self, *args: object) -> None:
            raise TypeError(f"{self.__name__} is a piece of a kernel, and only compiled code can call it")

        def get_call_template(self, args: Sequence[types.Type], *rest: object) -> object:
            # Numba would compile the piece again for each constant that it is passed.
            return super().get_call_template([types.unliteral(arg) for arg in args], *rest)

    def _piece(function: Function, **more: object) -> Dispatcher:
        target = {"nopython": True, **options, **piece_options, **more}
        pipeline = {"pipeline_class": target.pop("pipeline_class")} if "pipeline_class" in target else {}
        return _Piece(function, targetoptions=target, **pipeline)

    inspect.signature(CPUDispatcher).bind(_piece, targetoptions={}, pipeline_class=None)
    inspect.signature(CPUDispatcher.get_call_template).bind("self", args=(), kws={})
    make_piece = _piece


# Operators on a type of our own. The public `type_callable` inspects its function's signature at every use.

Typer: TypeAlias = Callable[[Sequence[types.Type]], types.Type | None]


def _plain_operator(function: Function, typer: Typer) -> None:
    def one(a: types.Type) -> types.Type | None:
        return typer([a])

    def two(a: types.Type, b: types.Type) -> types.Type | None:
        return typer([a, b])

    extending.type_callable(function)(lambda context: one if function is abs else two)


type_operator: Callable[[Function, Typer], None] = _plain_operator

with _hook("operators"):
    from numba.core.typing.templates import AbstractTemplate, infer_global

    def _operator(function: Function, typer: Typer) -> None:
        @infer_global(function)
        class Template(AbstractTemplate):
            def generic(self, args: Sequence[types.Type], *_: object) -> Signature:
                result = typer(args)
                return None if result is None else result(*args)

    type_operator = _operator


# Named tuples. Numba overloads an attribute for all named tuples at once, so the user's overloads and ours
# would replace each other, and hide each other's fields. Ours get a prefix, and a template that is asked
# before any other resolves the attributes of our own classes.

classes_with_methods: list[type] = []
method_prefix = ""


def _is_ours(kind: types.Type) -> bool:
    cls = kind.instance_class if isinstance(kind, types.BaseNamedTuple) else object
    return cls.__module__.startswith("fastknn.") or issubclass(cls, tuple(classes_with_methods))


with _hook("attributes"):
    from numba.core.typing.templates import AttributeTemplate

    class _Attributes(AttributeTemplate):
        metadata = {"target": "cpu"}  # noqa: RUF012  # sorts before the default, "generic"

        def generic_resolve(self, kind: types.BaseNamedTuple, name: str) -> types.Type | None:
            if not _is_ours(kind) or name.startswith(method_prefix):
                return None
            if name in kind.fields:
                return kind[kind.fields.index(name)]
            return self.context.resolve_getattr(kind, method_prefix + name)

    AttributeTemplate.generic_resolve  # noqa: B018
    for _key in types.NamedTuple, types.NamedUniTuple:
        extending.infer_getattr(type("Attributes", (_Attributes,), {"key": _key}))
    method_prefix = "fastknn_"


# The disk cache. Numba's own cannot be told what a kernel depends on, so without this hook nothing is kept.


class Store(Protocol):
    def load(self, signature: Sequence[types.Type]) -> bytes | None: ...

    def save(self, signature: Sequence[types.Type], dump: Callable[[], bytes]) -> None: ...


attach_cache: Callable[[Dispatcher, Store], None] = lambda kernel, store: None  # noqa: E731

with _hook("cache"):
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.serialize import dumps

    class _Cache(NullCache):
        def __init__(self, store: Store) -> None:
            self._store = store

        def load_overload(self, signature: Sequence[types.Type], context: Context, *_: object) -> Compiled:
            with _hook("cache"):
                payload = self._store.load(signature)
                return payload and CompileResult._rebuild(context, *pickle.loads(payload))

        def save_overload(self, signature: Sequence[types.Type], compiled: Compiled, *_: object) -> None:
            with _hook("cache"):
                if not compiled.library.has_dynamic_globals:
                    self._store.save(signature, lambda: dumps(compiled._reduce()))

    def _attach_cache(kernel: Dispatcher, store: Store) -> None:
        kernel._cache = _Cache(store)

    attach_cache = _attach_cache


# The compiler's pipeline, changed to make better loops and to finish sooner.


def _forbid_unrolling(function: ir.Function) -> None:
    """Keep LLVM from unrolling loops of unknown length.

    Kernels unroll by hand, in vectors, and many of their inner loops run once or twice. LLVM would make eight
    copies of each, which takes registers from the loops around it.
    """
    module = function.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.runtime.disable")])
    loops: dict[ir.Block, ir.MDValue | None] = {}  # by the blocks seen so far, any of which may head a loop
    for block in function.blocks:
        loops[block] = None
        for target in block.terminator.operands if block.terminator else ():
            if isinstance(target, ir.Block) and target in loops:
                if loops[target] is None:  # a loop's node has itself as its first operand
                    loop = loops[target] = ir.MDValue(module, [], name=str(len(module.metadata)))
                    loop.operands = loop, hint
                block.terminator.set_metadata("llvm.loop", loops[target])


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """It would otherwise take a tenth of the compiler's time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


with _hook("pipeline"):
    from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes

    # Passes for language features that kernels do without, such as closures.
    _UNUSED = {
        "WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "InlineInlinables", "LiteralUnroll",
        "InlineOverloads", "NopythonRewrites",
    }  # fmt: skip

    class _Lower(lowering.Lower):
        def lower_expr(self, result: types.Type, expression: Expression) -> ir.Value:
            """Read our tuples' fields directly, since a user's `overload_attribute` would take them over."""
            if expression.op == "getattr":
                kind, name = self.typeof(expression.value.name), expression.attr
                if _is_ours(kind) and name in kind.fields:
                    whole = self.loadvar(expression.value.name)
                    field = self.builder.extract_value(whole, kind.fields.index(name))
                    self.incref(result, field)
                    return field
            return super().lower_expr(result, expression)

        def post_lower(self) -> None:
            _forbid_unrolling(self.function)
            super().post_lower()

    class _Library(codegen.JITCodeLibrary):
        """Optimised once as a whole, where Numba goes over each function and then twice over them all."""

        def _optimize_functions(self, module: "binding.ModuleRef") -> None:
            module.data_layout = self._codegen._data_layout

        def _optimize_final_module(self) -> None:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

    class _ForLinking(_Library):
        """LLVM code that never becomes machine code by itself, since every kernel links in a copy.

        It is still optimised, because leaving all of that to the kernel makes slower code.
        """

        _finalized: bool
        codegen = SimpleNamespace(set_env=lambda name, environment: None)

        def _finalize_final_module(self) -> None:
            assert not self._finalized  # fails if the flag is renamed, where an assignment would not
            self._finalized = True

    @compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
    class _Lowering(typed_passes.NativeLowering):
        _name = "fastknn_lowering"
        lowering_class = _Lower

        def run_pass(self, state: "compiler.StateDict") -> bool:
            kind = _ForLinking if state.flags.no_cpython_wrapper else _Library
            state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
            return super().run_pass(state)

    class _Tuned(compiler.CompilerBase):
        def define_pipelines(self) -> list["compiler_machinery.PassManager"]:
            manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
            manager.passes = [
                (_Lowering if step is typed_passes.NativeLowering else step, description)
                for step, description in manager.passes
                if step.__name__ not in _UNUSED
            ]
            manager.finalize()
            return [manager]

    class _Compiler(compiler.Compiler):
        """Tries the tuned pipeline, then Numba's own. A faulty function fails in both."""

        def __init__(self, *args: object, **keywords: object) -> None:
            self._args, self._keywords = args, keywords

        def compile_extra(self, *function: object) -> Compiled:
            with _without_garbage_collection():
                try:
                    return _Tuned(*self._args, **self._keywords).compile_extra(*function)
                except Exception as error:
                    reason = repr(error)
                compiled = compiler.Compiler(*self._args, **self._keywords).compile_extra(*function)
                failures["pipeline"] = reason
                return compiled

    compiler.Compiler.compile_extra, inspect.signature(numba.jit).parameters["pipeline_class"]
    options["pipeline_class"] = _Compiler
