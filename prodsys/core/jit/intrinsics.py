"""LLVM intrinsics that Numba does not provide."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import uint64, void
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


def _prefetch_item(typing_context: Any, array: Any, index: Any) -> Any:
    """Prefetch item `index` of a flattened contiguous `array` for writing. Any index is safe."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        byte_pointer = ir.IntType(8).as_pointer()
        address = builder.bitcast(builder.gep(data, [arguments[1]]), byte_pointer)
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], function_type)
        # The constants select write access, maximum temporal locality and the data cache.
        builder.call(function, [address, _INT32(1), _INT32(3), _INT32(1)])

    return void(array, index), generate_code


def _count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of an integer, or its width if it is 0."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return word(word), generate_code


def _count_set_bits(typing_context: Any, word: Any) -> Any:
    """Return the population count of an integer."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return word(word), generate_code


def _as_unsigned(typing_context: Any, indices: Any) -> Any:
    """View an int64 array as uint64. Numba indexes with its items without a test for negatives.

    It is equivalent to ``indices.view(np.uint64)``, which takes half a second to compile.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, indices, arguments[0])  # the caller owns the result
        return arguments[0]

    return indices.copy(dtype=uint64)(indices), generate_code


as_unsigned = cast(Callable[..., Any], intrinsic(_as_unsigned))
count_set_bits = cast(Callable[..., int], intrinsic(_count_set_bits))
count_trailing_zeros = cast(Callable[..., int], intrinsic(_count_trailing_zeros))
prefetch_item = cast(Callable[..., None], intrinsic(_prefetch_item))
