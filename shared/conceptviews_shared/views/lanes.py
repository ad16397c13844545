"""512 bits as one value in compiled code, with `&`, `|` and `^`.

Numba vectorises only long loops over memory. This type stays in registers, and LLVM splits it
into whatever vectors the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

WORDS = 8
LANES = 64 * WORDS
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)


def lane_table(rows: int) -> NDArray[np.int64]:
    """Zeros, rows × WORDS, with each row in one cache line."""
    words = np.zeros((rows + 1) * WORDS, np.int64)
    return words[-words.ctypes.data // 8 % WORDS :][: rows * WORDS].reshape(rows, WORDS)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def load(_typing: Any, table: Any, row: Any) -> Any:
    """A row of a `lane_table`."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=8)

    return _lanes(table, types.int64), generate


@intrinsic
def store(_typing: Any, table: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(table, types.int64, _lanes), generate


def _define(operation: Callable, instruction: Callable) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda _, builder, __, pair: instruction(builder, *pair)

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.xor, ir.IRBuilder.xor)
