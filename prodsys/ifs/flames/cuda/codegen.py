"""Translation of an interpreter program into a CUDA device function.

The generated source consists of this module's templates and of integers. The program's constants
are passed in an array, so programs that differ only in them share a function.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import cuda

from prodsys.backends.cuda import IS_SIMULATED, DeviceArray
from prodsys.core.jit.vector_math import atan2, exp, log, sin
from prodsys.core.randomness import next_bits
from prodsys.ifs.flames.interpreter import Opcode, Program

DeviceFunction = Callable[..., None]

_TEMPLATES = {
    Opcode.ADD: "{a} + {b}",
    Opcode.MULTIPLY: "{a} * {b}",
    Opcode.DIVIDE: "{a} / {b}",
    Opcode.LESS: "real({a} < {b})",
    Opcode.MAXIMUM: "select({b} > {a}, {b}, {a})",
    Opcode.ATAN2: "atan2({a}, {b})",
    Opcode.FLOOR: "floor({a})",
    Opcode.SQRT: "sqrt({a})",
    Opcode.SIN: "sin({a})",
    Opcode.EXP: "exp({a})",
    Opcode.LOG: "log({a})",
    Opcode.RANDOM: "real(sample_uniform(rng_state))",
    Opcode.COPY: "{a}",
    Opcode.MASK: "select({a} != zero, {b}, zero)",
}


class Translation(NamedTuple):
    """The body of ``run(registers, constants, rng_state)``, and its `constants`."""

    source: str
    constants: list[float]


def translate_program(program: Program, aliases: dict[int, int]) -> Translation:
    """Return `program` as straight-line code. It reads register r at ``aliases.get(r, r)``."""
    constants: list[float] = []
    variables: dict[int, str] = {}  # the current value of each register
    loaded: set[int] = set()  # the registers that are read before they are written
    lines, stores = [], []

    def format_constant(value: float) -> str:
        constants.append(value)
        return f"constants[{len(constants) - 1}]"

    def format_operand(register: int, scale: float, shift: float) -> str:
        """Return the source of ``scale*register + shift``, without its trivial terms."""
        if not scale:
            return format_constant(shift) if shift else "zero"
        if register not in variables:
            loaded.add(register)
            variables[register] = f"registers[{aliases.get(register, register)}]"
        product = variables[register] + ("" if scale == 1 else f" * {format_constant(scale)}")
        return f"({product} + {format_constant(shift)})" if shift else f"({product})"

    # Each instruction defines a new local variable. The stores come last, so that an output does
    # not overwrite a register that is still to be read.
    for index, (opcode, is_output, target, a, b, *immediates) in enumerate(program.tolist()):
        operands = {
            "a": format_operand(a, *immediates[:2]),
            "b": format_operand(b, *immediates[2:]),
        }
        lines.append(f"v{index} = {_TEMPLATES[opcode].format(**operands)}")
        variables[target] = f"v{index}"
        if is_output or target in loaded:  # the latter is a state register
            stores.append(f"registers[{target}] = v{index}")
    return Translation("\n    ".join([*lines, *stores]), constants)


@functools.lru_cache(1024)
def compile_function(source: str) -> DeviceFunction:
    """Return the device function of a `Translation`."""
    header = "def run(registers, constants, rng_state):\n    real = type(registers[0])\n"
    return _define_function(f"{header}    zero = real(0)\n    {source}")


def compile_switch(sources: tuple[str, ...]) -> DeviceFunction:
    """Return ``run(case, registers, constants, rng_state)``, which runs ``sources[case]``."""
    functions = {f"run_{case}": compile_function(source) for case, source in enumerate(sources)}
    lines = ["def run(case, registers, constants, rng_state):"]
    for case, name in enumerate(functions):
        lines.append(f"    if case == {case}: return {name}(registers, constants, rng_state)")
    return _define_function("\n".join(lines), **functions)


@cuda.jit(device=True)
def sample_uniform(rng_state: DeviceArray) -> np.float32:
    """Return the next sample from [0, 1) of a thread's stream."""
    # The top 24 of the 64 bits, which a float32 holds exactly.
    return np.float32(np.int32(next_bits(rng_state) >> np.uint64(40))) * np.float32(2.0**-24)


def _define_function(source: str, **functions: DeviceFunction) -> DeviceFunction:
    # The simulator runs Python, where the functions of math would raise errors for NaN.
    library = np if IS_SIMULATED else math
    namespace = {"floor": library.floor, "sqrt": library.sqrt, "sample_uniform": sample_uniform}
    namespace |= {"select": _select, "atan2": atan2, "sin": sin, "exp": exp, "log": log}
    namespace |= {"__name__": __name__, **functions}
    exec(source, namespace)  # noqa: S102 (see the module's docstring)
    return cuda.jit(device=True)(namespace["run"])  # type: ignore[no-any-return]


@cuda.jit(device=True)
def _select(condition: bool, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false
