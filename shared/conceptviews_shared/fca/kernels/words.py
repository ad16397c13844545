"""Single machine instructions that Numba does not offer, and the kernels' decorators."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.extending import intrinsic

kernel: Callable[[Callable[..., Any]], Any] = njit(nogil=True, cache=True, error_model="numpy")
inlined: Callable[[Callable[..., Any]], Any] = njit(inline="always")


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
