"""Eight rows at a time, in LLVM's portable vectors. Numba's own vectors need longer loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_WORD, _INDEX = ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANES)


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
