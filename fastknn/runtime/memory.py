"""Moving vectors to and from arrays.

Arrays are C-contiguous, and a position counts elements from the start whatever the number of dimensions.
Under NUMBA_BOUNDSCHECK=1 every access is checked.
"""

from typing import TypeAlias

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.types import Array, Integer

from .internals import Context, Signature, TypingContext
from .vector import I32, Builder, Constant, Intrinsic, Values, Vector, call, primitive, splat

INTP = types.intp
Width: TypeAlias = Constant | Vector  # a number of lanes, or a vector with as many


def _pointer(
    context: Context,
    builder: Builder,
    array_type: Array,
    array: ir.Value,
    at: ir.Value,
    count: ir.Value | int,
    to: ir.Type,
) -> ir.Value:
    assert array_type.layout == "C"
    parts = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        count = at.type(count) if isinstance(count, int) else count
        with builder.if_then(builder.icmp_signed(">", count, at.type(0))):
            for position in (at, builder.add(at, builder.sub(count, at.type(1)))):
                cgutils.do_boundscheck(context, builder, position, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [at]), to.as_pointer())


def _count(lanes: Width) -> int:
    return lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value


def _first(builder: Builder, count: ir.Value, lanes: int) -> ir.Value:
    ramp = ir.Constant(ir.VectorType(I32, lanes), list(range(lanes)))
    return builder.icmp_signed("<", ramp, splat(builder, builder.trunc(count, I32), lanes))


def _alignment() -> list[ir.Value]:
    return [I32(1)] if binding.llvm_version_info[0] < 22 else []  # an operand until it became an attribute


def _load_rows(
    context: Context,
    builder: Builder,
    array_type: Array,
    array: ir.Value,
    ats: Values,
    count: ir.Value,
    vector: Vector,
) -> ir.Value:
    """A row from each position, with zeros from lane `count` on."""
    whole = builder.icmp_signed(">=", count, count.type(vector.lanes))
    count = builder.select(whole, count.type(vector.lanes), count)
    pointers = [_pointer(context, builder, array_type, array, at, count, vector.row_type) for at in ats]
    result = cgutils.alloca_once(builder, context.get_value_type(vector))
    with builder.if_else(whole, likely=True) as (plain, masked):
        with plain:
            builder.store(cgutils.pack_array(builder, [builder.load(p, align=1) for p in pointers]), result)
        with masked:
            options = *_alignment(), _first(builder, count, vector.lanes), ir.Constant(vector.row_type, None)
            name = f"llvm.masked.load.{vector.suffix}.p0"
            rows = [call(builder, name, vector.row_type, p, *options) for p in pointers]
            builder.store(cgutils.pack_array(builder, rows), result)
    return builder.load(result)


@primitive
def load(_: TypingContext, array: Array, at: Integer, lanes: Width) -> Intrinsic:
    """A row of consecutive elements."""
    vector = Vector(array.dtype, 1, _count(lanes))

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        pointer = _pointer(context, builder, array, args[0], args[1], vector.lanes, vector.row_type)
        return cgutils.pack_array(builder, [builder.load(pointer, align=1)])

    return vector(array, INTP, lanes), codegen


@primitive
def load_some(_: TypingContext, array: Array, at: Integer, count: Integer, lanes: Width) -> Intrinsic:
    """A row that reads at most `count` elements and is zero after them."""
    vector = Vector(array.dtype, 1, _count(lanes))

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return _load_rows(context, builder, array, args[0], [args[1]], args[2], vector)

    return vector(array, INTP, INTP, lanes), codegen


@primitive
def load_each(
    _: TypingContext, array: Array, starts: Vector, at: Integer, count: Integer, lanes: Width
) -> Intrinsic:
    """A row for each lane of `starts`: what `load_some` reads at that start plus `at`."""
    vector = Vector(array.dtype, starts.lanes, _count(lanes))

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        row = builder.extract_value(args[1], 0)
        ats = [builder.add(builder.extract_element(row, I32(i)), args[2]) for i in range(starts.lanes)]
        return _load_rows(context, builder, array, args[0], ats, args[3], vector)

    return vector(array, starts, INTP, INTP, lanes), codegen


@primitive
def prefetch(_: TypingContext, array: Array, at: Integer) -> Intrinsic:
    """Start to fetch an element's cache line. It need not be inside the array."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        pointer = _pointer(context, builder, array, args[0], args[1], 0, ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))

    return types.none(array, INTP), codegen


@primitive
def to_line(_: TypingContext, array: Array) -> Intrinsic:
    """The position of the first element that starts a cache line."""

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        address = builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, ir.IntType(64))
        gap = builder.and_(builder.neg(address), address.type(63))
        return builder.udiv(gap, address.type(array.dtype.bitwidth // 8))

    return INTP(array), codegen


@primitive
def local(_: TypingContext, size: Constant, dtype: types.Type) -> Intrinsic:
    """An empty array of constant size on the stack, valid until the function that made it returns."""
    kind = types.Array(dtype.dtype, 1, "C")

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        element, array = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, element, size.literal_value)
        data.align, step = 64, context.get_abi_sizeof(element)
        count, step = (context.get_constant(INTP, number) for number in (size.literal_value, step))
        context.populate_array(array, data=data, shape=[count], strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return kind(size, dtype), codegen


@primitive
def store(_: TypingContext, array: Array, at: Integer, vector: Vector) -> Intrinsic:
    """Write a row."""
    return _store_block(array, vector, (array, INTP, vector))


@primitive
def store_rows(_: TypingContext, array: Array, at: Integer, vector: Vector, stride: Integer) -> Intrinsic:
    """Write each row `stride` elements after the last. Booleans are packed, eight to an element of uint8."""
    return _store_block(array, vector, (array, INTP, vector, INTP))


def _store_block(array: Array, vector: Vector, operands: tuple[types.Type, ...]) -> Intrinsic:
    packed = vector.dtype == types.boolean
    assert array.mutable and array.dtype == (types.uint8 if packed else vector.dtype)

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        at, count = args[1], vector.lanes // 8 if packed else vector.lanes
        for i, row in enumerate(cgutils.unpack_tuple(builder, args[2])):
            at = builder.add(at, args[3]) if i else at
            row = builder.bitcast(row, ir.IntType(vector.lanes)) if packed else row
            builder.store(row, _pointer(context, builder, array, args[0], at, count, row.type), align=1)

    return types.none(*operands), codegen


@primitive
def store_some(_: TypingContext, array: Array, at: Integer, vector: Vector, count: Integer) -> Intrinsic:
    """Write at most the first `count` lanes of a row."""
    assert array.mutable and array.dtype == vector.dtype

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        row, lanes = builder.extract_value(args[2], 0), args[3].type(vector.lanes)
        whole = builder.icmp_signed(">=", args[3], lanes)
        count = builder.select(whole, lanes, args[3])
        pointer = _pointer(context, builder, array, args[0], args[1], count, row.type)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(row, pointer, align=1)
            with masked:
                name, mask = f"llvm.masked.store.{vector.suffix}.p0", _first(builder, args[3], vector.lanes)
                call(builder, name, ir.VoidType(), row, pointer, *_alignment(), mask)

    return types.none(array, INTP, vector, INTP), codegen


@primitive
def alias(_: TypingContext, array: Array, at: Integer, size: Integer, dtype: types.NumberClass) -> Intrinsic:
    """`size` elements of another type, in an array's memory from position `at`. They may not fit."""
    kind = types.Array(dtype.dtype, 1, "C")

    def codegen(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        element, result = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
        data = _pointer(context, builder, array, args[0], args[1], 0, element)
        step = context.get_constant(INTP, context.get_abi_sizeof(element))
        context.populate_array(
            result, data=data, shape=[args[2]], strides=[step], itemsize=step, meminfo=None
        )
        return result._getvalue()

    return kind(array, INTP, INTP, dtype), codegen
