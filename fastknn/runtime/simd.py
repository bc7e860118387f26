"""Functions of vectors: making, converting, choosing between and folding them."""

import math

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .internals import Context, Signature, TypingContext
from .vector import (
    Builder,
    Constant,
    Emit,
    Intrinsic,
    Operand,
    Values,
    Vector,
    call,
    compare,
    elementwise,
    joined,
    primitive,
    rows_as,
    shuffle,
)


def _each_row(result: Vector, operands: tuple[types.Type, ...], emit: Emit) -> Intrinsic:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return cgutils.pack_array(
            builder, [emit(builder, row) for row in cgutils.unpack_tuple(builder, args[0])]
        )

    return result(*operands), codegen


@primitive
def full(_: TypingContext, value: Operand, height: Constant, lanes: Constant) -> Intrinsic:
    """A scalar or a smaller vector, broadcast to the given shape."""
    dtype = value.dtype if isinstance(value, Vector) else types.unliteral(value)
    vector = Vector(dtype, height.literal_value, lanes.literal_value)

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return cgutils.pack_array(builder, rows_as(context, builder, args[0], value, vector))

    return vector(value, height, lanes), codegen


@primitive
def like(_: TypingContext, a: Vector, value: Operand) -> Intrinsic:
    """`value`, with the shape and type of `a`."""
    return elementwise(lambda builder, vector, a, value: value, a, value)


@primitive
def ramp(_: TypingContext, a: Vector) -> Intrinsic:
    """0, 1, 2, ... along each row, with the shape and type of `a`."""
    return _each_row(a, (a,), lambda builder, row: ir.Constant(a.row_type, list(range(a.lanes))))


@primitive
def cast(_: TypingContext, a: Vector, dtype: types.Type) -> Intrinsic:
    """Convert each element. A float becomes an integer by truncation, and must be in its range.

    `dtype` is a NumPy type, or an array or vector of that type.
    """
    old, new = a.dtype, dtype.dtype
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        name = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
    elif isinstance(old, types.Float):
        name = "fptosi"
    elif isinstance(new, types.Float):
        name = "sitofp" if old.signed else "uitofp"
    else:
        name = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"
    return _each_row(
        a.of(new), (a, dtype), lambda builder, row: getattr(builder, name)(row, a.of(new).row_type)
    )


@primitive
def view(_: TypingContext, a: Vector, dtype: types.Type) -> Intrinsic:
    """The same bits, read as another type."""
    result = Vector(dtype.dtype, a.height, a.lanes * a.dtype.bitwidth // dtype.dtype.bitwidth)
    return _each_row(result, (a, dtype), lambda builder, row: builder.bitcast(row, result.row_type))


def _llvm(name: str) -> Emit:
    return lambda builder, vector, *rows: call(
        builder, f"llvm.{name}.{vector.suffix}", vector.row_type, *rows
    )


def _pick(symbol: str) -> Emit:
    return lambda builder, vector, a, b: builder.select(compare(symbol, builder, vector, a, b), a, b)


def _add(builder: Builder, vector: Vector, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fadd(a, b) if isinstance(vector.dtype, types.Float) else builder.add(a, b)


@primitive
def fma(_: TypingContext, a: Operand, b: Operand, c: Operand) -> Intrinsic:
    """a * b + c, rounded once or twice as the CPU prefers. Filters may use it; exact distances may not."""
    return elementwise(_llvm("fmuladd"), a, b, c)


@primitive
def sqrt(_: TypingContext, a: Vector) -> Intrinsic:
    return elementwise(_llvm("sqrt"), a)


@primitive
def power(_: TypingContext, a: Operand, b: Operand) -> Intrinsic:
    """The C library's `pow`, a lane at a time."""
    return elementwise(_llvm("pow"), a, b)


@primitive
def minimum(_: TypingContext, a: Operand, b: Operand) -> Intrinsic:
    """`a if a < b else b`, so `b` where either is NaN."""
    return elementwise(_pick("<"), a, b)


@primitive
def maximum(_: TypingContext, a: Operand, b: Operand) -> Intrinsic:
    """`a if a > b else b`, so `b` where either is NaN."""
    return elementwise(_pick(">"), a, b)


@primitive
def where(_: TypingContext, condition: Vector, a: Operand, b: Operand) -> Intrinsic:
    return elementwise(lambda builder, vector, *rows: builder.select(*rows), condition, a, b)


def _fold(a: Vector, emit: Emit) -> Intrinsic:
    """Reduce each row to one lane of a single row, by joining neighbours: (0 + 1) + (2 + 3), and so on."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        rows = cgutils.unpack_tuple(builder, args[0])
        for _ in range(int(math.log2(a.lanes))):
            count = rows[0].type.count * min(len(rows), 2)
            pairs = zip(rows[::2], rows[1::2] or rows, strict=True)
            halves = [[shuffle(builder, *pair, range(odd, count, 2)) for odd in (0, 1)] for pair in pairs]
            rows = [emit(builder, a, *half) for half in halves]
        return cgutils.pack_array(builder, rows)

    assert a.height <= a.lanes
    return Vector(a.dtype, 1, a.height)(a), codegen


@primitive
def fold_sum(_: TypingContext, a: Vector) -> Intrinsic:
    return _fold(a, _add)


def _halved(builder: Builder, a: Vector, value: ir.Value, lanes: int, emit: Emit) -> ir.Value:
    """A row, narrowed by joining its halves: faster than `_fold`, but not in an exact distance's order."""
    row = builder.extract_value(value, 0)
    while (count := row.type.count) > lanes:
        row = emit(
            builder, a, *(shuffle(builder, row, row, range(at, at + count // 2)) for at in (0, count // 2))
        )
    return row


def _halve(a: Vector, emit: Emit) -> Intrinsic:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return builder.extract_element(_halved(builder, a, args[0], 1, emit), ir.IntType(32)(0))

    return a.dtype(a), codegen


def _narrow(a: Vector, lanes: Constant, emit: Emit) -> Intrinsic:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return cgutils.pack_array(builder, [_halved(builder, a, args[0], lanes.literal_value, emit)])

    return Vector(a.dtype, 1, lanes.literal_value)(a, lanes), codegen


@primitive
def min_pieces(_: TypingContext, a: Vector, lanes: Constant) -> Intrinsic:
    """The lane-by-lane minimum of a row's pieces of this many lanes."""
    return _narrow(a, lanes, _pick("<"))


@primitive
def max_pieces(_: TypingContext, a: Vector, lanes: Constant) -> Intrinsic:
    return _narrow(a, lanes, _pick(">"))


@primitive
def sum_pieces(_: TypingContext, a: Vector, lanes: Constant) -> Intrinsic:
    return _narrow(a, lanes, _add)


@primitive
def sum_lanes(_: TypingContext, a: Vector) -> Intrinsic:
    return _halve(a, _add)


@primitive
def min_lanes(_: TypingContext, a: Vector) -> Intrinsic:
    return _halve(a, _pick("<"))


@primitive
def max_lanes(_: TypingContext, a: Vector) -> Intrinsic:
    return _halve(a, _pick(">"))


@primitive
def shifted(_: TypingContext, a: Vector) -> Intrinsic:
    """Each lane moved up by one, with zero or False in the first."""
    zeros = ir.Constant(a.row_type, None)
    return _each_row(
        a, (a,), lambda builder, row: shuffle(builder, row, zeros, [a.lanes, *range(a.lanes - 1)])
    )


@primitive
def rolled(_: TypingContext, a: Vector, first: Vector) -> Intrinsic:
    """Each element moved on by one, reading down the columns, with the one of `first` in front.

    All rows but one only change places, which takes no instruction.
    """

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        *rows, last = cgutils.unpack_tuple(builder, args[0])
        (front,) = rows_as(context, builder, args[1], first, Vector(a.dtype, 1, a.lanes))
        return cgutils.pack_array(
            builder, [shuffle(builder, last, front, [a.lanes, *range(a.lanes - 1)]), *rows]
        )

    return a(a, first), codegen


@primitive
def flat(_: TypingContext, a: Vector) -> Intrinsic:
    """The rows, end to end. Their number is a power of two."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return cgutils.pack_array(builder, [joined(builder, cgutils.unpack_tuple(builder, args[0]))])

    return Vector(a.dtype, 1, a.height * a.lanes)(a), codegen


@primitive
def fold_max(_: TypingContext, a: Vector) -> Intrinsic:
    return _fold(a, _pick(">"))


@primitive
def lane(_: TypingContext, a: Vector, position: types.Integer) -> Intrinsic:
    """One element of the first row."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return builder.extract_element(builder.extract_value(args[0], 0), args[1])

    return a.dtype(a, types.intp), codegen


@primitive
def map_rows(typing: TypingContext, function: types.Type, a: Vector, others: types.BaseTuple) -> Intrinsic:
    """The rows `function(row, its number, *others)`, one after another.

    LLVM keeps this order, so a tile that fills the registers needs spare ones for only one of its rows.
    """
    each = typing.resolve_function_type(function, (Vector(a.dtype, 1, a.lanes), types.intp, *others), {})

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        apply, rest = context.get_function(function, each), cgutils.unpack_tuple(builder, args[2])
        rows = [
            apply(builder, [cgutils.pack_array(builder, [row]), context.get_constant(types.intp, i), *rest])
            for i, row in enumerate(cgutils.unpack_tuple(builder, args[1]))
        ]
        return cgutils.pack_array(builder, [builder.extract_value(row, 0) for row in rows])

    return Vector(each.return_type.dtype, a.height, each.return_type.lanes)(function, a, others), codegen


@primitive
def upright(_: TypingContext, a: Vector) -> Intrinsic:
    """A row, turned into a column."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        row = builder.extract_value(args[0], 0)
        return cgutils.pack_array(builder, [shuffle(builder, row, row, [i]) for i in range(a.lanes)])

    return Vector(a.dtype, a.lanes, 1)(a), codegen


@primitive
def bits(_: TypingContext, condition: Vector) -> Intrinsic:
    """A row of up to 64 booleans as the bits of an integer, the first lane lowest."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        packed = builder.bitcast(builder.extract_value(args[0], 0), ir.IntType(condition.lanes))
        return builder.zext(packed, ir.IntType(64))

    return types.int64(condition), codegen


@primitive
def compress(_: TypingContext, a: Vector, word: types.Integer) -> Intrinsic:
    """The lanes of a row whose bits are set in `word`, moved to the front. The rest are undefined."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        assert a.lanes * a.dtype.bitwidth <= 512  # LLVM's way of splitting a wider row crashes
        chosen = builder.bitcast(builder.trunc(args[1], ir.IntType(a.lanes)), a.of(types.boolean).row_type)
        operands = builder.extract_value(args[0], 0), chosen, ir.Constant(a.row_type, ir.Undefined)
        packed = call(builder, f"llvm.experimental.vector.compress.{a.suffix}", a.row_type, *operands)
        return cgutils.pack_array(builder, [packed])

    return a(a, types.int64), codegen


@primitive
def first_bits(_: TypingContext, count: types.Integer, lanes: types.Integer) -> Intrinsic:
    """The word that marks the first `count` of fewer than 64 lanes, or all of them."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        one, fewer = args[0].type(1), builder.icmp_signed("<", *args)
        return builder.sub(builder.shl(one, builder.select(fewer, *args)), one)

    return types.int64(types.int64, types.int64), codegen


@primitive
def lowest_bit(_: TypingContext, word: types.Integer) -> Intrinsic:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.cttz(
        args[0], cgutils.false_bit
    )


@primitive
def bit_length(_: TypingContext, word: types.Integer) -> Intrinsic:
    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), codegen


@primitive
def count_bits(_: TypingContext, word: types.Integer) -> Intrinsic:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@primitive
def least(_: TypingContext, a: types.Number, b: types.Number) -> Intrinsic:
    """`min` of two scalars, which unlike Numba's own costs no compile time."""
    return _scalar_pick("<", a, b)


@primitive
def greatest(_: TypingContext, a: types.Number, b: types.Number) -> Intrinsic:
    """`max` of two scalars, likewise."""
    return _scalar_pick(">", a, b)


def _scalar_pick(symbol: str, a: types.Number, b: types.Number) -> Intrinsic:
    dtype = max(
        types.unliteral(a), types.unliteral(b), key=lambda t: (isinstance(t, types.Float), t.bitwidth)
    )
    emit = _pick(symbol)
    return dtype(dtype, dtype), lambda context, builder, _, args: emit(builder, Vector(dtype, 1, 1), *args)


@primitive
def height_of(_: TypingContext, a: Vector) -> Intrinsic:
    return types.intp(a), lambda context, *_: context.get_constant(types.intp, a.height)


@primitive
def lanes_of(_: TypingContext, a: Vector) -> Intrinsic:
    return types.intp(a), lambda context, *_: context.get_constant(types.intp, a.lanes)


def _unpacked(width: int, span: int, block: int, half: int) -> list[int]:
    """From each span of two rows, the blocks of its first or second half, alternately."""
    starts = [at + half * span // 2 + j for at in range(0, width, span) for j in range(0, span // 2, block)]
    return [row + start + j for start in starts for row in (0, width) for j in range(block)]


@primitive
def transpose(_: TypingContext, a: Vector) -> Intrinsic:
    """Swap the rows and lanes of a square vector."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        rows, width = cgutils.unpack_tuple(builder, args[0]), a.lanes
        for step in (1 << power for power in range(int(math.log2(width)))):
            # Blocks smaller than 128 bits are interleaved within each 128, which takes one instruction.
            span = min(max(128 // a.dtype.bitwidth, 2 * step), width)
            for i in (i for i in range(width) if not i & step):
                pair = rows[i], rows[i + step]
                rows[i], rows[i + step] = (
                    shuffle(builder, *pair, _unpacked(width, span, step, h)) for h in (0, 1)
                )
        # Interleaving leaves the low digits of a row's number reversed.
        inner = min(128 // a.dtype.bitwidth, width)
        digits = inner.bit_length() - 1
        order = [i - i % inner + int(f"{i % inner:0{digits}b}"[::-1], 2) for i in range(width)]
        return cgutils.pack_array(builder, [rows[i] for i in order])

    assert a.height == a.lanes
    return a(a), codegen
