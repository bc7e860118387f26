"""SIMD vectors as a Numba type, with arithmetic.

A `Vector` is a small two-dimensional array that lives in registers: `height` rows of `lanes` elements. LLVM
splits a row that is wider than a register, so the same code is vector code on every CPU. Operands broadcast
as NumPy's do, and a scalar takes the type of the vector beside it. Comparisons give vectors of booleans.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model

from .internals import Context, Function, Signature, type_operator

Lanes = Any  # annotates a Vector, which exists only inside compiled code

# A `primitive` is given the Numba types of its arguments, and returns a signature and a code generator.
Operand: TypeAlias = types.Type  # a Vector, or a scalar that is broadcast to one
Constant: TypeAlias = types.IntegerLiteral
Builder: TypeAlias = ir.IRBuilder
Values: TypeAlias = Sequence[ir.Value]
Emit: TypeAlias = Callable[..., ir.Value]  # adds instructions to a builder
Intrinsic: TypeAlias = tuple[Signature, Emit] | None  # None refuses the types

I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, height: int, lanes: int) -> None:
        self.dtype, self.height, self.lanes = dtype, height, lanes
        super().__init__(f"Vector({dtype}, {height}, {lanes})")

    @property
    def row_type(self) -> ir.VectorType:
        if isinstance(self.dtype, types.Float):
            element = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        else:
            element = ir.IntType(1 if self.dtype == types.boolean else self.dtype.bitwidth)
        return ir.VectorType(element, self.lanes)

    @property
    def suffix(self) -> str:
        """How the names of LLVM's intrinsics spell a row."""
        return f"v{self.lanes}{self.row_type.element.intrinsic_name}"

    def of(self, dtype: types.Type) -> "Vector":
        return Vector(dtype, self.height, self.lanes)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.row_type, vector.height))


def primitive(define: Callable[..., Intrinsic]) -> Function:
    """Numba's `intrinsic`, with constant arguments, such as a number of lanes, passed as literals."""
    return intrinsic(prefer_literal=True)(define)


def call(builder: Builder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def shuffle(builder: Builder, a: ir.Value, b: ir.Value, picks: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(picks)), list(picks)))


def joined(builder: Builder, parts: Values) -> ir.Value:
    """A power of two of equal rows, end to end."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def splat(builder: Builder, scalar: ir.Value, lanes: int) -> ir.Value:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0))
    return shuffle(builder, single, single, [0] * lanes)


def rows_as(
    context: Context, builder: Builder, value: ir.Value, given: Operand, wanted: Vector
) -> list[ir.Value]:
    """The rows of a vector or scalar, broadcast to the shape of `wanted`."""
    if not isinstance(given, Vector):
        return [
            splat(builder, context.cast(builder, value, given, wanted.dtype), wanted.lanes)
        ] * wanted.height
    rows = cgutils.unpack_tuple(builder, value)
    if given.lanes != wanted.lanes:
        rows = [shuffle(builder, row, row, [0] * wanted.lanes) for row in rows]
    return rows * (wanted.height // given.height)


def common(*operands: Operand) -> Vector | None:
    """The type that the operands broadcast to, if they do. Booleans only lend their shape."""
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    dtypes = {vector.dtype for vector in vectors}
    dtypes = dtypes - {types.boolean} or dtypes
    heights, lanes = {vector.height for vector in vectors}, {vector.lanes for vector in vectors}
    if len(dtypes) != 1 or len(heights - {1}) > 1 or len(lanes - {1}) > 1:
        return None
    return Vector(dtypes.pop(), max(heights), max(lanes))


def _by_row(emit: Emit) -> Emit:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        vector = common(*signature.args)
        assert vector is not None
        operands = [
            rows_as(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True)
        ]
        return cgutils.pack_array(
            builder, [emit(builder, vector, *row) for row in zip(*operands, strict=True)]
        )

    return codegen


def elementwise(emit: Emit, *operands: Operand) -> Intrinsic:
    """What a `primitive` returns in order to call `emit(builder, vector type, *rows)` for each row."""
    vector = common(*operands)
    return None if vector is None else (vector(*operands), _by_row(emit))


def compare(symbol: str, builder: Builder, vector: Vector, a: ir.Value, b: ir.Value) -> ir.Value:
    """Every comparison with NaN is false."""
    if isinstance(vector.dtype, types.Float):
        return builder.fcmp_ordered(symbol, a, b)
    return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(symbol, a, b)


def _define(function: Function, emit: Emit, dtype: types.Type | None = None) -> None:
    def result(operands: Sequence[Operand]) -> Vector | None:
        vector = common(*operands)
        return None if vector is None else vector.of(dtype or vector.dtype)

    type_operator(function, result)
    mixes = (
        [(Vector,)] if function is abs else [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    )
    for mix in mixes:
        lower_builtin(function, *mix)(_by_row(emit))


def _arithmetic(instruction: str) -> Emit:
    def emit(builder: Builder, vector: Vector, a: ir.Value, b: ir.Value) -> ir.Value:
        return getattr(builder, "f" * isinstance(vector.dtype, types.Float) + instruction)(a, b)

    return emit


def _comparison(symbol: str) -> Emit:
    return lambda *args: compare(symbol, *args)


for _name, _instruction in {
    "add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_", "or": "or_", "xor": "xor",
    "lshift": "shl", "rshift": "ashr",
}.items():  # fmt: skip
    _define(getattr(operator, f"__{_name}__"), _arithmetic(_instruction))
    _define(getattr(operator, f"__i{_name}__"), _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _comparison(_symbol), types.boolean)
_define(abs, lambda builder, vector, a: call(builder, f"llvm.fabs.{vector.suffix}", a.type, a))
