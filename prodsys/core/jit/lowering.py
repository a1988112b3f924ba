"""Typing and lowering of `Compiled` objects: the only use of Numba's internal typing API.

In a kernel such an object is a pointer to 64-bit words. A scalar occupies one word, an array one
for its data and one per dimension, and another object or a method one for its address.
"""

# mypy: disable-error-code="misc, untyped-decorator"

import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing import Signature, templates

from prodsys.core.kernels import kernel

_WORD = ir.IntType(64)
_WORD_BYTES = 8


class Slot(NamedTuple):
    """The location and type of a field or method in an object's memory block."""

    offset: int  # in words
    numba_type: Any  # the Numba type of a field, or the signature of a method


class ObjectType(types.Type):
    """The Numba type of the instances of one `Compiled` class."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__qualname__}")

    @property
    def key(self) -> Any:
        return self.cls

    def can_convert_to(self, context: Any, other: Any) -> Any:
        """Allow an upcast: a subclass's slots follow those of its base, so one pointer serves."""
        is_base = isinstance(other, ObjectType) and issubclass(self.cls, other.cls)
        return Conversion.safe if is_base else None


class _BoundMethodType(types.Callable):
    """The Numba type of ``instance.method``. Its value is the pointer to the instance."""

    def __init__(self, object_type: ObjectType, name: str) -> None:
        self.slot = object_type.cls.slots[name]
        super().__init__(f"{object_type}.{name}")

    @property
    def key(self) -> Any:
        return self.name, self.slot

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        declared = self.slot.numba_type
        is_compatible = not keywords and context.resolve_overload(self, [declared], arguments, {})
        return Signature(declared.return_type, declared.args, self) if is_compatible else None

    def get_call_signatures(self) -> Any:
        return [self.slot.numba_type], False

    def get_impl_key(self, signature: Any) -> Any:
        return _BoundMethodType


@extending.register_model(ObjectType)
@extending.register_model(_BoundMethodType)
class _PointerModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WORD.as_pointer())


@extending.lower_cast(ObjectType, ObjectType)
def _upcast(context: Any, builder: Any, source: Any, target: Any, block: Any) -> Any:
    return block


@extending.infer_getattr
class _AttributeTemplate(templates.AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, object_type: ObjectType, name: str) -> Any:
        if name not in object_type.cls.slots:
            return None
        numba_type = object_type.cls.slots[name].numba_type
        is_method = isinstance(numba_type, Signature)
        return _BoundMethodType(object_type, name) if is_method else numba_type


def _get_slot_pointer(builder: Any, block: Any, offset: int, llvm_type: Any) -> Any:
    return builder.bitcast(builder.gep(block, [_WORD(offset)]), llvm_type.as_pointer())


def _load_invariant(builder: Any, block: Any, offset: int, llvm_type: Any) -> Any:
    """Load an address or a shape. Only Python changes those, so LLVM may hoist the load."""
    value = builder.load(_get_slot_pointer(builder, block, offset, llvm_type))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@extending.lower_getattr_generic(ObjectType)
def _lower_getattr(
    context: Any, builder: Any, object_type: ObjectType, block: Any, name: str
) -> Any:
    """Generate the code that reads a field or binds a method."""
    offset, numba_type = object_type.cls.slots[name]
    if isinstance(numba_type, Signature):
        return block
    if isinstance(numba_type, ObjectType):
        return _load_invariant(builder, block, offset, _WORD.as_pointer())
    if isinstance(numba_type, types.Array):
        return _load_array(context, builder, block, offset, numba_type)
    pointer = _get_slot_pointer(builder, block, offset, context.get_data_type(numba_type))
    return context.unpack_value(builder, numba_type, pointer)


def _load_array(context: Any, builder: Any, block: Any, offset: int, array_type: Any) -> Any:
    """Build a vector or matrix from its address and shape. It has no reference count."""
    array = context.make_array(array_type)(context, builder)
    shape_offsets = range(offset + 1, offset + 1 + array_type.ndim)
    shape = [_load_invariant(builder, block, index, _WORD) for index in shape_offsets]
    item_stride = _WORD(_WORD_BYTES)
    strides = [*(builder.mul(length, item_stride) for length in shape[1:]), item_stride]
    data = _load_invariant(builder, block, offset, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=_WORD_BYTES, meminfo=None
    )
    return array._getvalue()


@extending.lower_setattr_generic(ObjectType)
def _lower_setattr(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    """Generate the code that assigns a scalar field."""
    (object_type, value_type), (block, value) = signature.args, arguments
    offset, numba_type = object_type.cls.slots[name]
    if not isinstance(numba_type, types.Number | types.Boolean):
        raise TypeError(f"compiled code can assign only scalar fields, not {name}")
    pointer = _get_slot_pointer(builder, block, offset, context.get_data_type(numba_type))
    converted = context.cast(builder, value, value_type, numba_type)
    context.pack_value(builder, numba_type, converted, pointer)


def _emit_call(context: Any, builder: Any, address: Any, signature: Any, arguments: Any) -> Any:
    """Generate a call of the compiled function at `address`, and propagate its exception."""
    convention, return_type = context.call_conv, signature.return_type
    function_type = convention.get_function_type(return_type, signature.args)
    function = builder.inttoptr(address, function_type.as_pointer())
    status, value = convention.call_function(
        builder, function, return_type, signature.args, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@extending.lower_builtin(_BoundMethodType, _BoundMethodType, types.VarArg(types.Any))
def _lower_method_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Generate an indirect call through the method table."""
    address = _load_invariant(builder, arguments[0], signature.args[0].slot.offset, _WORD)
    return _emit_call(context, builder, address, signature, arguments)


@extending.intrinsic
def _call_address(typing_context: Any, address: Any, result: Any, arguments: Any) -> Any:
    """Call the function at `address` with a tuple of `arguments`; `result` has its return type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address_value, _, argument_tuple = values
        unpacked = cgutils.unpack_tuple(builder, argument_tuple)
        return _emit_call(context, builder, address_value, result(*arguments), unpacked)

    return result(address, result, arguments), generate


@functools.cache
def compile_trampoline(return_type: Any, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """Return a function that calls compiled code of the given Numba types from Python.

    Its arguments are the address of the code, a 0 that carries `return_type`, and a tuple of
    arguments.
    """

    def call(address: int, result: Any, arguments: tuple[Any, ...]) -> Any:
        return _call_address(address, result, arguments)

    # One cache file per signature: processes that add to one index at once can corrupt it.
    signature = (types.int64, return_type, types.Tuple(argument_types))
    call.__qualname__ = f"trampoline_{zlib.crc32(str(signature).encode())}"
    dispatcher: Any = kernel(call)
    return cast(Callable[..., Any], dispatcher.compile(signature))
