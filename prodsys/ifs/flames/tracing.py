"""Symbolic tracing of Python functions into the shared IR, for `interpreter.execute_program`.

A function is called with `Symbol` arguments, which record the operations applied to them.
Whatever does not depend on a symbol is evaluated during tracing, which folds constants.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from prodsys.core.errors import ProdsysError
from prodsys.core.expressions.compiler import allocate_registers, coalesce_copies
from prodsys.core.expressions.ir import Instruction, ProgramBuilder
from prodsys.ifs.flames.interpreter import INSTRUCTION_DTYPE, Opcode, Program
from prodsys.ifs.flames.variations.base import Context, Scalar, compute_sign

_ALGEBRAIC_EXPONENTS = (0, 0.25, 0.5, 1, 2, 3)  # cheaper as products and square roots
_ZERO_REGISTER = 0  # always holds 0, so that a constant is an ordinary operand


class Operand(NamedTuple):
    """``scale*source + shift``, where `source` is an IR register or temporary."""

    source: int = _ZERO_REGISTER
    scale: float = 0.0
    shift: float = 0.0


class Tracer(Context):
    """Records the operations on its symbols as one program; `state_registers` are unused ones."""

    def __init__(self, state_registers: Iterator[int]) -> None:
        super().__init__(lambda: self.emit(Opcode.RANDOM, 0.0))
        self._builder, self._state_registers = ProgramBuilder(), state_registers
        self._next_states: dict[int, Scalar] = {}

    def load_register(self, register: int) -> "Symbol":
        """Return a symbol for the contents of `register`."""
        return Symbol(self, Operand(register, 1.0))

    def allocate_state(self) -> "Symbol":
        return self.load_register(next(self._state_registers))

    def store_state(self, variable: "Symbol", value: Scalar) -> None:
        self._next_states[variable.operand.source] = value

    def find_dependencies(self, values: Iterable[Scalar]) -> set[int]:
        """Return the registers and temporaries from which `values` are computed."""
        sources = {value.operand.source for value in values if isinstance(value, Symbol)}
        for instruction in reversed(self._builder.instructions):
            if instruction.target in sources:
                sources.update(instruction.operands)
        return sources

    def emit(self, opcode: Opcode, a: Scalar, b: Scalar = 0.0) -> "Symbol":
        """Return a symbol for ``opcode(a, b)``."""
        sources, immediates = _encode_operands(a, b)
        is_pure = opcode != Opcode.RANDOM
        result = self._builder.emit(opcode, *sources, immediates=immediates, is_pure=is_pure)
        return Symbol(self, Operand(result, 1.0))

    def compile_program(self, outputs: Mapping[int, Scalar], first_free: int) -> Program:
        """Return the program that stores `outputs` by register; temporaries use `first_free` up."""
        for opcode, values in [(Opcode.COPY, outputs), (Opcode.ADD, self._next_states)]:
            for register, value in values.items():
                sources, immediates = _encode_operands(value, 0.0)
                self._builder.emit_store(opcode, register, *sources, immediates=immediates)
        instructions = coalesce_copies(self._builder.instructions, Opcode.COPY, _fold_copy)
        rows = [
            (i.opcode, i.target in outputs, i.target, *i.operands, *i.immediates)
            for i in allocate_registers(instructions, first_free)
        ]
        return np.array(rows, dtype=INSTRUCTION_DTYPE)


class Symbol(NDArrayOperatorsMixin):
    """A value that is known only at run time. It supports operators and NumPy's ufuncs."""

    def __init__(self, tracer: Tracer, operand: Operand) -> None:
        self.tracer, self.operand = tracer, operand

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Scalar, **_: Any) -> Scalar:
        if any(isinstance(value, complex) for value in inputs):
            raise ProdsysError("a variation must compute with real numbers, got a complex one")
        if ufunc in _PRIMITIVE_UFUNCS:
            return self.tracer.emit(_PRIMITIVE_UFUNCS[ufunc], *inputs)
        return _trace_call(ufunc, inputs)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Sequence[Scalar], keywords: Any
    ) -> Scalar:
        return _trace_call(function, [*arguments, *keywords.values()])

    def __bool__(self) -> bool:
        raise ProdsysError(
            "a variation cannot branch on the point; use numpy.where, numpy.minimum, "
            "numpy.maximum, & and | in place of if, min, max, and and or"
        )

    def __float__(self) -> float:
        raise ProdsysError("a variation must apply NumPy's functions to the point, not math's")

    def fold_affine(self, factor: float, addend: float = 0.0) -> Scalar:
        """Return ``factor*self + addend`` without emitting an instruction."""
        source, scale, shift = self.operand
        operand = Operand(source, scale * float(factor), shift * float(factor) + float(addend))
        return Symbol(self.tracer, operand) if factor else np.float64(addend)


def _encode_operands(*values: Scalar) -> tuple[tuple[int, int], tuple[float, ...]]:
    """Return the IR operands and the immediates of two values."""
    a, b = (v.operand if isinstance(v, Symbol) else Operand(shift=float(v)) for v in values)
    return (a.source, b.source), (a.scale, a.shift, b.scale, b.shift)


def _fold_copy(producer: Instruction, copy: Instruction) -> Instruction | None:
    """Return `producer` with the scale and shift of `copy` in its immediates, if possible."""
    scale, shift, _, _ = copy.immediates
    a_scale, a_shift, b_scale, b_shift = producer.immediates
    if producer.opcode == Opcode.ADD:
        b_scale, b_shift = b_scale * scale, b_shift * scale + shift
    elif shift or (scale != 1 and producer.opcode not in (Opcode.MULTIPLY, Opcode.DIVIDE)):
        return None
    return producer._replace(immediates=(a_scale * scale, a_shift * scale, b_scale, b_shift))


def _trace_call(function: Callable[..., Any], arguments: Sequence[Scalar]) -> Scalar:
    if function not in _DERIVED_FUNCTIONS:
        raise ProdsysError(f"a variation cannot apply numpy.{function.__name__} to the point")
    return _DERIVED_FUNCTIONS[function](*arguments)


def _trace_where(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    """Sum the two branches under complementary masks, so that an unselected NaN is dropped."""
    if not isinstance(condition, Symbol):
        return if_true if condition else if_false
    if not isinstance(if_true, Symbol) and not isinstance(if_false, Symbol) and if_true == if_false:
        return np.float64(if_true)
    emit = condition.tracer.emit
    is_true = emit(Opcode.MASK, condition, 1.0)
    terms = [(is_true, if_true), (1 - is_true, if_false)]
    return sum(emit(Opcode.MASK, mask, v) for mask, v in terms if isinstance(v, Symbol) or v)


def _trace_add(a: Scalar, b: Scalar) -> Scalar:
    a, b = (a, b) if isinstance(a, Symbol) else (b, a)
    return a.tracer.emit(Opcode.ADD, a, b) if isinstance(b, Symbol) else a.fold_affine(1, b)


def _trace_multiply(a: Scalar, b: Scalar) -> Scalar:
    a, b = (a, b) if isinstance(a, Symbol) else (b, a)
    return a.tracer.emit(Opcode.MULTIPLY, a, b) if isinstance(b, Symbol) else a.fold_affine(b)


def _trace_divide(a: Scalar, b: Scalar) -> Scalar:
    return b.tracer.emit(Opcode.DIVIDE, a, b) if isinstance(b, Symbol) else a * np.divide(1.0, b)


def _trace_power(base: Symbol, exponent: Scalar) -> Scalar:
    """Use products and square roots for a few constant exponents, and else exp and log."""
    if isinstance(exponent, Symbol) or abs(exponent) not in _ALGEBRAIC_EXPONENTS:
        return _trace_general_power(base, exponent)
    if exponent < 0:
        return 1 / base**-exponent
    if 0 < exponent < 1:
        return np.sqrt(base ** (2 * exponent))
    return math.prod([base] * int(exponent), start=np.float64(1))


def _trace_general_power(base: Symbol, exponent: Scalar) -> Scalar:
    """Use exp and log. A negative base has a real power only for an integer exponent."""
    if not isinstance(exponent, Symbol) and exponent % 1:
        return np.exp(exponent * np.log(base))
    parity = exponent % 2
    sign = np.where(parity == 0, 1.0, np.where(parity == 1, -1.0, np.nan))
    return np.where(base < 0, sign, 1.0) * np.exp(exponent * np.log(abs(base)))


_PRIMITIVE_UFUNCS: dict[np.ufunc, Opcode] = {
    np.less: Opcode.LESS,
    np.maximum: Opcode.MAXIMUM,
    np.fmax: Opcode.MAXIMUM,  # ignores a NaN only in the second operand
    np.arctan2: Opcode.ATAN2,
    np.floor: Opcode.FLOOR,
    np.sqrt: Opcode.SQRT,
    np.sin: Opcode.SIN,
    np.exp: Opcode.EXP,
    np.log: Opcode.LOG,
}

_DERIVED_FUNCTIONS: dict[Callable[..., Any], Callable[..., Scalar]] = {
    np.add: _trace_add,
    np.multiply: _trace_multiply,
    np.divide: _trace_divide,
    np.power: _trace_power,
    np.where: _trace_where,
    np.positive: lambda a: a,
    np.negative: lambda a: -1 * a,
    np.subtract: lambda a, b: a + -b,
    np.absolute: lambda a: np.maximum(a, -a),
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: 1 - np.less(a, b),
    np.less_equal: lambda a, b: 1 - np.less(b, a),
    np.equal: lambda a, b: (a <= b) & (a >= b),
    np.not_equal: lambda a, b: 1 - np.equal(a, b),
    np.bitwise_and: np.multiply,  # on truth values
    np.bitwise_or: np.maximum,
    np.invert: lambda a: 1 - a,
    np.minimum: lambda a, b: -np.maximum(-1.0 * a, -1.0 * b),
    np.clip: lambda a, low, high: np.minimum(np.maximum(a, low), high),
    np.sign: lambda a: (a > 0) - (a < 0),
    np.square: lambda a: a * a,
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.rint: lambda a: np.floor(a + 0.5),
    np.round: np.rint,
    np.ceil: lambda a: -np.floor(-a),
    np.floor_divide: lambda a, b: np.floor(a / b),
    np.trunc: lambda a: compute_sign(a) * np.floor(abs(a)),
    np.fmod: lambda a, b: a - b * np.trunc(a / b),
    np.remainder: lambda a, b: a - b * np.floor(a / b),
    np.cos: lambda a: np.sin(a + math.pi / 2),
    np.tan: lambda a: np.sin(a) / np.cos(a),
    np.arcsin: lambda a: np.arctan2(a, np.sqrt(1 - a * a)),
    np.arccos: lambda a: np.arctan2(np.sqrt(1 - a * a), a),
    np.arctan: lambda a: np.arctan2(a, 1.0),
    np.tanh: lambda a: 1 - 2 / (np.exp(2 * a) + 1),
    np.sinh: lambda a: (np.exp(a) - 1 / np.exp(a)) / 2,
    np.cosh: lambda a: (np.exp(a) + 1 / np.exp(a)) / 2,
}
