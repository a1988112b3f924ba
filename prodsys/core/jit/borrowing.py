"""Views of a kernel's arguments that need no reference counting.

Numba counts the references to an array atomically whenever it is passed to a function, and removes
these operations only from simple control flow. In an inner loop, they can double the run time.
"""

from typing import Any, TypeVar

from numba import types
from numba.extending import lower_builtin, type_callable

Value = TypeVar("Value")


def borrow_arrays(value: Value) -> Value:
    """Return `value`, an array or a tuple. In a kernel, each array becomes a view without an owner.

    The arrays must be arguments of the kernel, which its caller keeps alive, and the views must not
    be returned to Python.
    """
    return value


@type_callable(borrow_arrays)  # type: ignore[untyped-decorator]
def _type_borrow_arrays(context: Any) -> Any:
    return lambda value: value


@lower_builtin(borrow_arrays, types.Any)  # type: ignore[untyped-decorator]
def _lower_borrow_arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _clear_owners(context, builder, signature.return_type, arguments[0])


def _clear_owners(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Generate the code that sets the owner of each array in the LLVM `value` to null."""
    if isinstance(numba_type, types.Array):
        array = context.make_array(numba_type)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    if isinstance(numba_type, types.BaseTuple):
        for index, item_type in enumerate(numba_type):
            item = _clear_owners(context, builder, item_type, builder.extract_value(value, index))
            value = builder.insert_value(value, item, index)
    return value
