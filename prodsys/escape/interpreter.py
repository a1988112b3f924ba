"""A vector interpreter for escape-time formulas, so that a new formula needs no JIT compilation.

Each instruction is a loop over a batch of pixels, one per *lane*. A register is a row of real
parts followed by a row of imaginary parts, and is addressed by its offset in one flat array.
"""

import math
import operator
from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.core.randomness import derive_key, sample_uniform_at
from prodsys.escape import complex_math

_LANE_COUNT = 512  # amortizes the dispatch and the reference counting of each instruction
_VECTOR_LENGTH = 8  # doubles in the widest SIMD register
_ROW_SIZE = _LANE_COUNT + 8  # padded so that rows map to different cache sets
REGISTER_SIZE = 2 * _ROW_SIZE

# The offsets of the fixed registers. The first three are rewritten before each use.
(
    TEST,  # the value of the bailout test
    _IS_PERIODIC,
    PREVIOUS_BAILOUT,
    BAILOUT,  # the lesser and the greater side of the test's inequality
    INDICES,  # real part: the index of the lane's point in the input; imaginary part: its pixel
    FIRST_VARIABLE,
) = range(0, 6 * REGISTER_SIZE, REGISTER_SIZE)

# The columns of an instruction. All but the first hold the offset of a register.
OPCODE, TARGET, _FIRST_OPERAND, _SECOND_OPERAND, _THIRD_OPERAND = range(5)

_CYCLE_CHECK_INTERVAL = 8  # iterations


class Opcode(IntEnum):
    """The operations. `_execute` dispatches on ranges, so the order matters."""

    SKIP = auto()  # jump over `target` instructions if the operand is false in every lane
    END_SKIP = auto()  # marks the destination in the IR; it is not encoded
    SELECT = auto()
    RANDOM = auto()
    COPY = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    PAIR = auto()
    NORM = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    NEGATE = auto()
    FLIP = auto()
    CONJUGATE = auto()
    FOLD = auto()
    FLOOR = auto()
    TRUNCATE = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    SIN = auto()
    COS = auto()


class EscapeProgram(NamedTuple):
    """A compiled formula.

    The fixed registers are followed by the variables, a snapshot of the variables for cycle
    detection, the constants and the temporaries.
    """

    code: IntArray  # (instructions, 5)
    loop_start: int  # index of the first instruction after the initializers
    variable_count: int
    mutable_count: int  # the variables that an iteration can assign come first
    initial_values: ComplexArray  # (registers,)
    output_count: int = 0  # the number of variables whose final values are stored
    detects_cycles: bool = True


@kernel
def run_program(
    program: EscapeProgram,
    memory: FloatArray,
    inputs: ComplexArray,
    pixel_indices: IntArray,
    max_iterations: int,
    seed: int,
    counts: IntArray,
    bailouts: ComplexArray,
) -> None:
    """Iterate each of n points until it escapes.

    Parameters
    ----------
    program : EscapeProgram
    memory : ndarray of shape (registers * REGISTER_SIZE,)
        Scratch space.
    inputs : ndarray of shape (variables, n)
        The initial value of each variable. Output: the final values of the first `output_count`.
    pixel_indices : ndarray of shape (n,)
        The pixel of each point, which selects its random stream.
    max_iterations, seed : int
    counts : ndarray of shape (n,)
        Output: the iteration in which the test fails. Unchanged for points that do not escape.
    bailouts : ndarray of shape (n, 2)
        Output: the BAILOUT register before and after that iteration.
    """
    for register in range(len(program.initial_values)):
        for lane in range(_LANE_COUNT):
            _store(memory, register * REGISTER_SIZE + lane, program.initial_values[register])
    for first in range(0, len(pixel_indices), _LANE_COUNT):
        lane_count = min(_LANE_COUNT, len(pixel_indices) - first)
        for lane in range(lane_count):
            _store(memory, INDICES + lane, complex(first + lane, pixel_indices[first + lane]))
            _store(memory, BAILOUT + lane, complex(math.nan, math.nan))
            for variable in range(program.variable_count):
                value = inputs[variable, first + lane]
                _store(memory, FIRST_VARIABLE + variable * REGISTER_SIZE + lane, value)

        # Iteration 0 runs the initializers. One call serves both, since each call is compiled.
        start, stop = 0, program.loop_start
        for iteration in range(max_iterations + 1):
            key = derive_key(derive_key(seed, iteration - 1), 0)
            # Rounding up to whole vectors avoids scalar remainder loops.
            padded_count = (lane_count + _VECTOR_LENGTH - 1) & -_VECTOR_LENGTH
            _execute(program.code, start, stop, memory, padded_count, key)
            start, stop = program.loop_start, len(program.code)
            if iteration > 0:
                outputs = (inputs, counts, bailouts)
                lane_count = _compact_lanes(program, memory, lane_count, iteration, outputs)
            if lane_count == 0:
                break

        # The remaining lanes have reached `max_iterations`.
        for lane in range(lane_count):
            _store_variables(program, memory, lane, inputs)


@inner
def _store_variables(
    program: EscapeProgram, memory: FloatArray, lane: int, values: ComplexArray
) -> None:
    """Write the output variables of `lane` to its point's column of `values`."""
    for variable in range(program.output_count):
        value = _load(memory, FIRST_VARIABLE + variable * REGISTER_SIZE + lane)
        values[variable, int(memory[INDICES + lane])] = value


@inner
def _compact_lanes(
    program: EscapeProgram,
    memory: FloatArray,
    lane_count: int,
    iteration: int,
    outputs: tuple[ComplexArray, IntArray, ComplexArray],
) -> int:
    """Remove the lanes that escaped or entered a cycle, and return the new lane count.

    `outputs` are the arrays `inputs`, `counts` and `bailouts` of `run_program`.
    """
    has_periodic_lane = False
    if program.detects_cycles and iteration % _CYCLE_CHECK_INTERVAL == 0:
        has_periodic_lane = _detect_cycles(program, memory, lane_count, iteration)
    if not has_periodic_lane and _count_true(memory, TEST, lane_count) == lane_count:
        return lane_count

    values, counts, bailouts = outputs
    # A lane's state ends with the variables and the snapshot of the mutable ones.
    state_end = FIRST_VARIABLE + (program.variable_count + program.mutable_count) * REGISTER_SIZE
    for lane in range(lane_count - 1, -1, -1):  # backward, as the last lane fills each vacancy
        has_escaped = not _is_true(memory, TEST + lane)
        if has_escaped:
            index = int(memory[INDICES + lane])
            counts[index] = iteration
            bailouts[index, 0] = _load(memory, PREVIOUS_BAILOUT + lane)
            bailouts[index, 1] = _load(memory, BAILOUT + lane)
        if has_escaped or (has_periodic_lane and _is_true(memory, _IS_PERIODIC + lane)):
            _store_variables(program, memory, lane, values)
            lane_count -= 1
            for register in range(BAILOUT, state_end, REGISTER_SIZE):
                _store(memory, register + lane, _load(memory, register + lane_count))
    return lane_count


@inner
def _detect_cycles(
    program: EscapeProgram, memory: FloatArray, lane_count: int, iteration: int
) -> bool:
    """Flag the lanes whose variables equal their snapshot, and return whether there is one.

    As in Brent's algorithm, the snapshot is renewed at each power of two.
    """
    has_snapshot = iteration > _CYCLE_CHECK_INTERVAL
    for lane in range(lane_count):
        memory[np.uint64(_IS_PERIODIC + lane)] = has_snapshot
    for variable in range(program.mutable_count):
        current = FIRST_VARIABLE + variable * REGISTER_SIZE
        snapshot = current + program.variable_count * REGISTER_SIZE
        for lane in range(lane_count):
            is_equal = _load(memory, current + lane) == _load(memory, snapshot + lane)
            memory[np.uint64(_IS_PERIODIC + lane)] *= is_equal
        if iteration & (iteration - 1) == 0:
            _map_unary(_copy, memory, snapshot, current, lane_count)
    return _count_true(memory, _IS_PERIODIC, lane_count) > 0


@inner
def _count_true(memory: FloatArray, register: int, lane_count: int) -> int:
    count = 0
    for lane in range(lane_count):
        count += _is_true(memory, register + lane)
    return count


@inner
def _execute(
    code: IntArray, counter: int, stop: int, memory: FloatArray, lane_count: int, key: int
) -> None:
    """Run ``code[counter:stop]`` on the first `lane_count` lanes. `key` seeds RANDOM."""
    while counter < stop:
        opcode, target = code[counter, OPCODE], code[counter, TARGET]
        first, second = code[counter, _FIRST_OPERAND], code[counter, _SECOND_OPERAND]
        third, offsets = code[counter, _THIRD_OPERAND], (target, first, second)
        counter += 1
        if opcode == Opcode.SKIP:
            if _count_true(memory, first, lane_count) == 0:
                counter += target
        elif opcode == Opcode.SELECT:
            for lane in range(lane_count):
                z, w = _load(memory, second + lane), _load(memory, third + lane)
                _store(memory, target + lane, z if _is_true(memory, first + lane) else w)
        elif opcode == Opcode.RANDOM:
            for lane in range(lane_count):
                index = 2 * int(memory[INDICES + _ROW_SIZE + lane])
                z = complex(sample_uniform_at(key, index), sample_uniform_at(key, index + 1))
                _store(memory, target + lane, z)
        elif opcode == Opcode.ADD:
            _map_binary(operator.add, memory, offsets, lane_count)
        elif opcode == Opcode.SUBTRACT:
            _map_binary(operator.sub, memory, offsets, lane_count)
        elif opcode == Opcode.MULTIPLY:
            _map_binary(operator.mul, memory, offsets, lane_count)
        elif opcode == Opcode.DIVIDE:
            _map_binary(_divide, memory, offsets, lane_count)
        elif opcode == Opcode.COPY:
            _map_unary(_copy, memory, target, first, lane_count)
        elif opcode == Opcode.PAIR:
            _map_binary(_pair_real_parts, memory, offsets, lane_count)
        elif opcode == Opcode.NORM:
            _map_unary(_compute_norm, memory, target, first, lane_count)
        elif opcode <= Opcode.EQUAL:  # the comparisons
            accepts_less, accepts_equal = opcode != Opcode.EQUAL, opcode != Opcode.LESS
            for lane in range(lane_count):
                left, right = memory[np.uint64(first + lane)], memory[np.uint64(second + lane)]
                result = ((left < right) & accepts_less) | ((left == right) & accepts_equal)
                _store(memory, target + lane, complex(1.0 if result else 0.0, 0.0))
        elif opcode < Opcode.EXP:  # NEGATE to TRUNCATE
            for lane in range(lane_count):
                z = _apply_componentwise(opcode, _load(memory, first + lane))
                _store(memory, target + lane, z)
        elif opcode == Opcode.EXP:
            _map_unary(complex_math.exp, memory, target, first, lane_count)
        elif opcode == Opcode.LOG:
            _map_unary(complex_math.log, memory, target, first, lane_count)
        elif opcode == Opcode.SQRT:
            _map_unary(complex_math.sqrt, memory, target, first, lane_count)
        elif opcode == Opcode.SIN:
            _map_unary(complex_math.sin, memory, target, first, lane_count)
        else:
            _map_unary(complex_math.cos, memory, target, first, lane_count)


@inner
def _map_unary(
    function: Callable[[complex], complex],
    memory: FloatArray,
    target: int,
    source: int,
    lane_count: int,
) -> None:
    for lane in range(lane_count):
        _store(memory, target + lane, function(_load(memory, source + lane)))


@inner
def _map_binary(
    function: Callable[[complex, complex], complex],
    memory: FloatArray,
    offsets: tuple[int, int, int],
    lane_count: int,
) -> None:
    target, first, second = offsets
    for lane in range(lane_count):
        z, w = _load(memory, first + lane), _load(memory, second + lane)
        _store(memory, target + lane, function(z, w))


@inner
def _load(memory: FloatArray, offset: int) -> complex:
    """Return the value at `offset`. An unsigned index omits the check for negative ones."""
    return complex(memory[np.uint64(offset)], memory[np.uint64(offset + _ROW_SIZE)])


@inner
def _store(memory: FloatArray, offset: int, value: complex) -> None:
    memory[np.uint64(offset)], memory[np.uint64(offset + _ROW_SIZE)] = value.real, value.imag


@inner
def _is_true(memory: FloatArray, offset: int) -> bool:
    return bool(abs(memory[np.uint64(offset)]) > 0)


@inner
def _copy(z: complex) -> complex:
    return z


@inner
def _pair_real_parts(z: complex, w: complex) -> complex:
    return complex(z.real, w.real)


@inner
def _compute_norm(z: complex) -> complex:
    return complex(z.real * z.real + z.imag * z.imag, 0.0)


@inner
def _divide(z: complex, w: complex) -> complex:
    scale = max(abs(w.real), abs(w.imag))  # scaling prevents overflow of the squared modulus
    x, y = w.real / scale if scale else 1.0, w.imag / scale if scale else 0.0
    divisor = x * w.real + y * w.imag
    return complex((z.real * x + z.imag * y) / divisor, (z.imag * x - z.real * y) / divisor)


@inner
def _apply_componentwise(opcode: int, z: complex) -> complex:
    x, y = z.real, z.imag
    if opcode == Opcode.NEGATE:
        return complex(-x, -y)
    if opcode == Opcode.FLIP:
        return complex(y, x)
    if opcode == Opcode.CONJUGATE:
        return complex(x, -y)
    if opcode == Opcode.FOLD:
        return complex(abs(x), abs(y))
    if opcode == Opcode.FLOOR:
        return complex(np.floor(x), np.floor(y))
    return complex(np.trunc(x), np.trunc(y))
