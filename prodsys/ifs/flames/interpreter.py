"""A vector interpreter for traced xforms, so that a new flame needs no JIT compilation.

A register is a row of float32 or float64, one per walker. An instruction reads two registers,
applies ``scale*value + shift`` to each, and writes a third in a vectorized loop.

A *state register* keeps a variation's value from one run of its program to the next, and starts at
0. It is the only kind that a program both reads and then writes; an ADD at the end writes it.
"""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.jit.vector_math import atan2, exp, log, sin
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import RngState, next_bits

VECTOR_WIDTH = 8  # loop counts are rounded up to a multiple of this, to avoid a scalar remainder

INSTRUCTION_DTYPE = np.dtype(
    [(name, np.uint16) for name in ("opcode", "is_output")]
    + [(name, np.uint32) for name in ("target", "a", "b")]
    + [(name, np.float64) for name in ("a_scale", "a_shift", "b_scale", "b_shift")]
)

Program = NDArray[np.void]  # of INSTRUCTION_DTYPE
RealArray = NDArray[np.floating[Any]]


class Opcode(IntEnum):
    """An operation on the operands a and b; a unary one ignores b. LESS gives 0 or 1."""

    ADD = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    LESS = auto()
    MAXIMUM = auto()
    ATAN2 = auto()
    FLOOR = auto()
    SQRT = auto()
    SIN = auto()
    EXP = auto()
    LOG = auto()
    RANDOM = auto()
    COPY = auto()
    MASK = auto()  # b if a is nonzero, and else 0, even if b is not finite


@kernel(fastmath={"contract"})
def execute_program(
    program: Program, registers: RealArray, count: int, output_offset: int, rng_state: RngState
) -> None:
    """Run `program` on the first `count` columns. Outputs start at column `output_offset`."""
    width = (count + VECTOR_WIDTH - 1) & -VECTOR_WIDTH
    real = registers.dtype.type
    zero, one = real(0), real(1)
    for index in range(len(program)):
        instruction = program[index]
        opcode, first_column = instruction["opcode"], instruction["is_output"] * output_offset
        out = registers[instruction["target"]][first_column:]
        a, b = registers[instruction["a"]], registers[instruction["b"]]
        a_scale, a_shift = real(instruction["a_scale"]), real(instruction["a_shift"])
        b_scale, b_shift = real(instruction["b_scale"]), real(instruction["b_shift"])
        if opcode == Opcode.ADD:
            for i in range(width):
                out[i] = a[i] * a_scale + (b[i] * b_scale + (a_shift + b_shift))
        elif opcode == Opcode.MULTIPLY:
            for i in range(width):
                out[i] = (a[i] * a_scale + a_shift) * (b[i] * b_scale + b_shift)
        elif opcode == Opcode.COPY:
            for i in range(width):
                out[i] = a[i] * a_scale + a_shift
        elif opcode == Opcode.DIVIDE:
            for i in range(width):
                out[i] = (a[i] * a_scale + a_shift) / (b[i] * b_scale + b_shift)
        elif opcode == Opcode.LESS:
            for i in range(width):
                out[i] = one if a[i] * a_scale + a_shift < b[i] * b_scale + b_shift else zero
        elif opcode == Opcode.MASK:
            for i in range(width):
                value = b[i] * b_scale + b_shift
                out[i] = value if a[i] * a_scale + a_shift != zero else zero
        elif opcode == Opcode.MAXIMUM:
            for i in range(width):
                first, second = a[i] * a_scale + a_shift, b[i] * b_scale + b_shift
                out[i] = second if second > first else first
        elif opcode == Opcode.ATAN2:
            for i in range(width):
                out[i] = atan2(a[i] * a_scale + a_shift, b[i] * b_scale + b_shift)
        elif opcode == Opcode.FLOOR:
            for i in range(width):
                out[i] = np.floor(a[i] * a_scale + a_shift)
        elif opcode == Opcode.SQRT:
            for i in range(width):
                out[i] = np.sqrt(a[i] * a_scale + a_shift)
        elif opcode == Opcode.SIN:
            for i in range(width):
                out[i] = sin(a[i] * a_scale + a_shift)
        elif opcode == Opcode.EXP:
            for i in range(width):
                out[i] = exp(a[i] * a_scale + a_shift)
        elif opcode == Opcode.LOG:
            for i in range(width):
                out[i] = log(a[i] * a_scale + a_shift)
        else:
            bits = next_bits(rng_state)
            counter, increment = np.uint32(bits), np.uint32(bits >> np.uint64(32) | np.uint64(1))
            for i in range(width):
                out[i] = hash_to_uniform(np.uint32(counter + np.uint32(i) * increment))


@inner
def hash_to_uniform(counter: np.uint32) -> np.float32:
    """Return a uniform sample from [0, 1) with 24 bits.

    The hash is Wellons's lowbias32 without its last xorshift. Unlike a 64-bit one, it vectorizes.
    """
    bits = np.uint32((counter ^ (counter >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32((bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)
