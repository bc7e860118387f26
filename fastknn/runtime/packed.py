"""The instructions on packed bytes that LLVM does not reach from portable code."""

from collections.abc import Callable

from llvmlite import binding, ir

from . import cpu
from .internals import TypingContext
from .vector import Builder, Intrinsic, Operand, Vector, call, elementwise, joined, primitive, shuffle

_BITS = cpu.REGISTER_BYTES * 8
_BYTES = ir.VectorType(ir.IntType(8), cpu.REGISTER_BYTES)
_SHORTS = ir.VectorType(ir.IntType(16), cpu.REGISTER_BYTES // 2)


def _by_register(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    def split_and_join(builder: Builder, vector: Vector, *rows: ir.Value) -> ir.Value:
        step = _BITS // vector.dtype.bitwidth
        parts = [
            emit(builder, *(shuffle(builder, row, row, range(at, at + step)) for row in rows))
            for at in range(0, vector.lanes, step)
        ]
        return joined(builder, parts)

    return split_and_join


def _x86(instruction: str) -> str:
    return f"llvm.x86.avx512.{instruction}.512" if _BITS == 512 else f"llvm.x86.avx2.{instruction}"


def _sdot(builder: Builder, *operands: ir.Value) -> ir.Value:
    """In assembly, because LLVM aborts on the intrinsic unless its target has `dotprod`.

    Numba's target may lack the feature where the CPU has it, and is shared with the user's own code.
    """
    binding.initialize_native_asmparser()
    signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    code = ir.InlineAsm(signature, ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.16b", "=w,0,w,w")
    return builder.call(code, operands, attrs=("nounwind", "readnone"))


def _dot(builder: Builder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    as_bytes = builder.bitcast(a, _BYTES), builder.bitcast(b, _BYTES)
    if cpu.DOT == "sdot":
        return _sdot(builder, total, *as_bytes)
    if cpu.DOT == "vpdpbusd":
        operands = as_bytes if binding.llvm_version_info[0] >= 22 else (a, b)
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", total.type, total, *operands)
    pairs = call(builder, _x86("pmaddubs.w" if _BITS == 512 else "pmadd.ub.sw"), _SHORTS, *as_bytes)
    return builder.bitcast(builder.add(builder.bitcast(total, _SHORTS), pairs), total.type)


def _sum_halves(builder: Builder, a: ir.Value) -> ir.Value:
    name, ones = "pmaddw.d" if _BITS == 512 else "pmadd.wd", _SHORTS([1] * _SHORTS.count)
    return call(builder, _x86(name), a.type, builder.bitcast(a, _SHORTS), ones)


def _sum_gaps(builder: Builder, a: ir.Value, b: ir.Value) -> ir.Value:
    return call(builder, _x86("psad.bw"), a.type, builder.bitcast(a, _BYTES), builder.bitcast(b, _BYTES))


@primitive
def dot(_: TypingContext, total: Vector, a: Operand, b: Operand) -> Intrinsic:
    """Add to each int32 lane the products of its four bytes in `a` and `b`. Needs `cpu.DOT`.

    The bytes of `a` are within `cpu.DOT_LEVELS` of `cpu.DOT_OFFSET`, and those of `b` within that of 0. With
    `cpu.DOT_WRAPS`, each half of a lane is a sum of its own, modulo 2**16, and gains two of the products.
    """
    return elementwise(_by_register(_dot), total, a, b)


@primitive
def sum_halves(_: TypingContext, a: Vector) -> Intrinsic:
    """For each int32 lane, the sum of its two signed halves. Needs AVX2."""
    return elementwise(_by_register(_sum_halves), a)


@primitive
def sum_gaps(_: TypingContext, a: Operand, b: Vector) -> Intrinsic:
    """For each int64 lane, the sum of |a - b| over its eight unsigned bytes. Needs `cpu.HAS_BYTE_GAPS`."""
    return elementwise(_by_register(_sum_gaps), a, b)
