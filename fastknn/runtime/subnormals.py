"""Keeping subnormal numbers on a thread that flushes them to zero.

Some libraries set that mode, by request or as they load. It changes distances, in NumPy's conversions as in
kernels, so each public call turns it off until it returns. Pool threads start within such calls, and inherit
the right mode.
"""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from llvmlite import ir
from numba import types

from . import cpu
from .internals import Context, Signature, TypingContext
from .jit import jit
from .vector import Builder, Intrinsic, Values, call, primitive

P = ParamSpec("P")
R = TypeVar("R")

FLUSHING = 1 << 24 if cpu.ARM else 1 << 15 | 1 << 6  # FPCR's FZ, or MXCSR's FTZ and DAZ
LEAST_NORMAL = sys.float_info.min  # half of it is 0 on a thread that flushes


@primitive
def _exchange(_: TypingContext, bits: types.Integer) -> Intrinsic:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        word, half = ir.IntType(64), ir.IntType(32)
        if cpu.ARM:
            old = call(builder, "llvm.aarch64.get.fpcr", word)
        else:
            slot = builder.alloca(half)
            call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
            old = builder.zext(builder.load(slot), word)
        new = builder.or_(builder.and_(old, word(~FLUSHING)), args[0])
        if cpu.ARM:
            call(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), new)
        else:
            builder.store(builder.trunc(new, half), slot)
            call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        return builder.and_(old, word(FLUSHING))

    return types.int64(types.int64), codegen


@jit
def set_flushing(bits: int) -> int:
    """Set this thread's FLUSHING bits to these, and return what they were."""
    return _exchange(bits)


def kept(function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function, during which subnormal numbers are kept."""

    @functools.wraps(function)
    def keeping(*args: P.args, **keywords: P.kwargs) -> R:
        if LEAST_NORMAL * 0.5:
            return function(*args, **keywords)
        before = set_flushing(0)
        try:
            return function(*args, **keywords)
        finally:
            set_flushing(before)

    return keeping
