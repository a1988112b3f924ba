"""Classes whose fields and virtual methods are accessible from compiled code.

An instance is a memory block that holds its fields and the address of each `verb` method. A kernel
that calls such a method depends only on its signature, so every method is compiled once, and any
combination of objects works without recompilation.

>>> from prodsys.core.arrays import Ints
>>> class Counter(Compiled):
...     total: int
...     @verb
...     def add(self, amounts: Ints) -> None:
...         for amount in amounts:
...             self.total += amount
>>> counter = Counter()
>>> counter.add(np.array([1, 2]))
>>> counter.total
3
"""

import dataclasses
import functools
import inspect
import itertools
from abc import ABC
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numba import types
from numba.core.typing import Signature
from numpy.typing import NDArray

from prodsys.core.arrays import ArrayLayout
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.lowering import ObjectType, Slot, compile_trampoline
from prodsys.core.kernels import kernel

Method = TypeVar("Method", bound=Callable[..., Any])

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


def verb(method: Method) -> Method:
    """Mark a method of a `Compiled` class as a JIT-compiled virtual method.

    An override inherits the annotations of the base method, and cannot call ``super()``.

    Parameters
    ----------
    method : callable
        A method in Numba's nopython subset. Its parameters are annotated with field types, and it
        returns a number or None. Array bounds are not checked.

    Returns
    -------
    callable
        A method that both Python and compiled code can call.
    """
    return cast(Method, _JitMethod(method))


class Compiled(ABC):
    """Base class of objects that compiled code can use.

    An attribute that is annotated as ``int``, ``float``, ``bool``, `Floats`, `Ints`, `FloatRows`,
    `IntRows` or a `Compiled` subclass is a field.

    Attributes
    ----------
    slots : dict of str to Slot
        The offset and Numba type of each field and compiled method.
    stored_keys : dict of str to str
        The file key of each attribute that declares one with ``declare_field(key=...)``.
    """

    slots: ClassVar[dict[str, Slot]] = {}
    stored_keys: ClassVar[dict[str, str]] = {}
    _word_count: ClassVar[int] = 0
    _block: NDArray[np.int64]
    _float_block: NDArray[np.float64]  # the same memory

    def __init_subclass__(cls) -> None:
        cls.slots, cls.stored_keys = dict(cls.slots), dict(cls.stored_keys)

        # Record the keys from `declare_field`, and remove its placeholders.
        for name, member in list(vars(cls).items()):
            if isinstance(member, dataclasses.Field):
                cls.stored_keys[name] = member.metadata["spec"].key or name
                delattr(cls, name)

        # Append a slot and a descriptor for each new field.
        for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
            if name not in cls.slots and (numba_type := _get_numba_type(annotation)):
                cls._add_slot(name, numba_type)
                field_class = _FIELD_CLASSES.get(numba_type, _ReferenceField)
                setattr(cls, name, field_class(name, cls.slots[name]))

        # Append a slot for each new method. An override reuses the slot of its base method.
        for name, member in list(vars(cls).items()):
            if isinstance(member, _JitMethod) and name not in cls.slots:
                cls._add_slot(name, member.get_declared_signature())

    @classmethod
    def _add_slot(cls, name: str, numba_type: Any) -> None:
        cls.slots[name] = Slot(cls._word_count, numba_type)
        cls._word_count += 1 + getattr(numba_type, "ndim", 0)  # an array also stores its shape

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        instance = super().__new__(cls)
        instance._block = np.zeros(cls._word_count, dtype=np.int64)
        instance._float_block = instance._block.view(np.float64)
        return instance

    @functools.cached_property
    def _address(self) -> int:
        """The address of the memory block. The first access compiles or loads the methods."""
        self._link_methods()
        return int(self._block.ctypes.data)

    def _list_unused_methods(self) -> list[str]:
        """Name the methods that compiled code never calls, given the fields' current values."""
        return []

    def _link_methods(self) -> None:
        """Fill the method table. An unused method is not compiled, and raises if it is called."""
        unused_names = self._list_unused_methods()
        for name, slot in self.slots.items():
            member = inspect.getattr_static(type(self), name)
            if isinstance(member, _JitMethod):
                member = vars(_UnusedMethod)["raise_error"] if name in unused_names else member
                self._block[slot.offset] = member.address
            elif not isinstance(member, _Field):
                raise ProdsysError(f"{type(self).__name__}.{name} must be a @verb or a field")
            elif not hasattr(self, name):
                raise ProdsysError(f"{type(self).__name__} never sets its field {name}")

    def __getstate__(self) -> dict[str, Any]:
        fields = [name for name, slot in self.slots.items() if slot.numba_type in _SCALARS.values()]
        state = vars(self) | {name: getattr(self, name) for name in fields}
        excluded_names = ("_block", "_float_block", "_address")
        return {name: value for name, value in state.items() if name not in excluded_names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            # joblib passes large arrays to its workers as read-only memory maps.
            read_only = isinstance(value, np.ndarray) and not value.flags.writeable
            setattr(self, name, value.copy() if read_only else value)


def is_jit_method(instance: Compiled, name: str) -> bool:
    """Return whether the attribute `name` of `instance` is a `verb` method."""
    return isinstance(inspect.getattr_static(instance, name), _JitMethod)


def _get_numba_type(annotation: Any) -> Any:
    """Return the Numba type for a field's or parameter's `annotation`; None if it has none."""
    if inspect.isclass(annotation) and issubclass(annotation, Compiled):
        return ObjectType(annotation)
    match getattr(annotation, "__metadata__", None):
        case (ArrayLayout(dtype, ndim),):
            return types.Array(getattr(types, dtype), ndim, "C")
    return _SCALARS.get(annotation)


class _Field:
    """Descriptor of a field, which occupies the memory block from `offset` on."""

    def __init__(self, name: str, slot: Slot) -> None:
        self.name, self.offset, self.numba_type = name, slot.offset, slot.numba_type


class _FloatField(_Field):
    def __get__(self, instance: Compiled | None, cls: type | None = None) -> Any:
        return self if instance is None else instance._float_block.item(self.offset)

    def __set__(self, instance: Compiled, value: Any) -> None:
        instance._float_block[self.offset] = value


class _IntegerField(_Field):
    def __get__(self, instance: Compiled | None, cls: type | None = None) -> Any:
        if instance is None:
            return self
        value = instance._block.item(self.offset)
        return bool(value) if self.numba_type is types.boolean else value

    def __set__(self, instance: Compiled, value: Any) -> None:
        instance._block[self.offset] = value


class _ReferenceField(_Field):
    """The block holds the address of an array or object, which the instance keeps alive."""

    def __get__(self, instance: Compiled | None, cls: type | None = None) -> Any:
        try:
            return self if instance is None else instance.__dict__[self.name]
        except KeyError:
            raise AttributeError(self.name) from None

    def __set__(self, instance: Compiled, value: Any) -> None:
        if isinstance(self.numba_type, ObjectType):
            words = [_to_address(value, self.numba_type)]
        else:
            value = _to_array(value, self.numba_type)
            words = [value.ctypes.data, *value.shape]
        instance._block[self.offset : self.offset + len(words)] = words
        instance.__dict__[self.name] = value


_FIELD_CLASSES = {
    types.float64: _FloatField,
    types.int64: _IntegerField,
    types.boolean: _IntegerField,
}


def _to_array(value: Any, numba_type: Any) -> NDArray[Any]:
    array = np.ascontiguousarray(value, dtype=numba_type.dtype.name)
    if array.ndim != numba_type.ndim:
        raise ProdsysError(f"expected an array with {numba_type.ndim} dimensions, not {array.ndim}")
    return array


def _to_address(value: Any, numba_type: ObjectType) -> int:
    if not isinstance(value, numba_type.cls):
        raise ProdsysError(f"expected a {numba_type.cls.__name__}, not {type(value).__name__}")
    return int(value._address)


def _to_argument(value: Any, numba_type: Any) -> Any:
    if type(numba_type) is ObjectType:
        return _to_address(value, numba_type)
    return _to_array(value, numba_type) if type(numba_type) is types.Array else value


class _JitMethod:
    """Descriptor of a `verb` method, which is compiled or loaded from the cache on first use."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method
        self.__wrapped__, self.__doc__ = method, method.__doc__  # for help() and inspect
        self.__name__, self.__qualname__ = method.__name__, method.__qualname__
        self.__isabstractmethod__ = getattr(method, "__isabstractmethod__", False)
        # Python calls few methods, so those share a trampoline in place of a wrapper each.
        self.dispatcher: Any = kernel(no_cpython_wrapper=True)(method)

    def __set_name__(self, cls: type[Compiled], name: str) -> None:
        self.cls, self.name = cls, name
        self.__objclass__ = cls  # lets inspect.getdoc find the base method's docstring

    def get_declared_signature(self) -> Any:
        """Return the Numba signature that the annotations declare, without ``self``."""
        annotations = inspect.get_annotations(self.method, eval_str=True)
        names = list(inspect.signature(self.method).parameters)[1:]
        for name in names:
            if not _get_numba_type(annotations.get(name, str)):
                raise ProdsysError(
                    f"the @verb method {self.name} needs a field type annotation for {name}"
                )
        arguments = tuple(_get_numba_type(annotations[name]) for name in names)
        return Signature(_get_numba_type(annotations.get("return")), arguments, None)

    @functools.cached_property
    def compile_result(self) -> Any:
        declared = self.cls.slots[self.name].numba_type
        arguments = (ObjectType(self.cls), *declared.args)
        self.dispatcher.compile(Signature(declared.return_type, arguments, None))
        return self.dispatcher.overloads[arguments]

    @functools.cached_property
    def address(self) -> int:
        """The address of the machine code, which an instance stores in its method table."""
        symbol_name = self.compile_result.fndesc.llvm_func_name
        return int(self.compile_result.library.get_pointer_to_function(symbol_name))

    @functools.cached_property
    def _call_compiled(self) -> Callable[[tuple[Any, ...]], Any]:
        """A function that calls the machine code with a tuple of converted arguments."""
        signature = self.compile_result.signature
        argument_types = tuple(
            types.intp if isinstance(argument, ObjectType) else argument
            for argument in signature.args
        )
        trampoline = compile_trampoline(signature.return_type, argument_types)
        return functools.partial(trampoline, self.address, 0)

    def __get__(self, instance: Compiled | None, cls: type | None = None) -> Any:
        return self if instance is None else functools.partial(self.__call__, instance)

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(arguments, self.compile_result.signature.args, strict=True)
        return self._call_compiled(tuple(itertools.starmap(_to_argument, pairs)))


class _UnusedMethod(Compiled):
    @verb
    def raise_error(self) -> None:
        """Replace a method of any signature: the calling convention ignores extra arguments."""
        raise RuntimeError("compiled code called a method that _list_unused_methods names")
