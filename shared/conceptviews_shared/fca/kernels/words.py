"""Single machine instructions that Numba does not offer, and the kernels' decorators."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from conceptviews_shared.fca.kernels.compiling import compiler

kernel = compiler(error_model="numpy")
inlined: Callable[[Callable[..., Any]], Any] = njit(inline="always")

LANES = 8
_WORD, _INDEX = ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANES)


@intrinsic
def popcount(_typing: Any, word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The index of the lowest set bit of a word that is not 0."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), emit


@intrinsic
def highest_bit(_typing: Any, word: Any) -> Any:
    """The index of the highest set bit of a word that is not 0."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], context.get_constant(types.boolean, True))
        return builder.xor(zeros, context.get_constant(types.int64, 63))

    return types.int64(types.int64), emit


@intrinsic
def word_at(_typing: Any, raw: Any, start: Any) -> Any:
    """The eight bytes of `raw` from `start` on, which must all be there."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(raw)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _WORD.as_pointer())
        return builder.load(address, align=1)

    return types.int64(raw, types.int64), emit


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. An index out of range does no harm."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, to_read, to_keep, is_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@intrinsic
def meet_and_join(_typing: Any, rows: Any, start: Any, bit: Any) -> Any:
    """The AND and the OR of those of `rows[start : start + LANES]` that have `bit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def reduce(operator: str, vector: Any) -> Any:
            kind, name = ir.FunctionType(_WORD, [_VECTOR]), f"llvm.vector.reduce.{operator}"
            function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}i64")
            return builder.call(function, [vector])

        data = context.make_array(rows)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        words, zeros = builder.load(address, align=8), _VECTOR(None)
        first = builder.insert_element(zeros, arguments[2], _INDEX(0))
        bits = builder.shuffle_vector(first, zeros, ir.VectorType(_INDEX, LANES)(None))
        lacks = builder.sext(builder.icmp_signed("==", builder.and_(words, bits), zeros), _VECTOR)
        meet = reduce("and", builder.or_(words, lacks))
        join = reduce("or", builder.and_(words, builder.not_(lacks)))
        return context.make_tuple(builder, signature.return_type, [meet, join])

    return types.UniTuple(types.int64, 2)(rows, start, types.int64), emit
