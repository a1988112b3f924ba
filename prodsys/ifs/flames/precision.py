"""Selection of float32 or float64 for the chaos game, by running sample orbits in both.

The orbits run one at a time in a scalar interpreter, which emulates float32 by rounding. That small
kernel serves both precisions, so the vectorized chaos game compiles only in the selected one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.jit.vector_math import Real, atan2, exp, log, sin
from prodsys.core.kernels import inner, kernel
from prodsys.core.numerics import sample_cumulative_index
from prodsys.core.randomness import create_generator
from prodsys.ifs.flames.chaos_game import ORBIT_LENGTH, FlameChaosGame
from prodsys.ifs.flames.chaos_game_kernels import (
    BUCKET_REGISTER_COUNT,
    BURN_IN_STEPS,
    COLOR,
    FIRST_BUCKET,
    MAX_COORDINATE,
    OUTPUT_COLOR,
    OUTPUT_X,
    OUTPUT_Y,
    VISIBILITY,
    FlameProgram,
    X,
    Y,
    Z,
)
from prodsys.ifs.flames.interpreter import Opcode, Program, hash_to_uniform

_MAX_ERRORS = (0.25, 0.25, 0.002)  # of the column and the row in bins, and of the color
_MIN_VISIBLE_POINTS = 500
_MAX_UNDERFLOW_FRACTION = 0.01  # of the steps
_UNDERFLOW_NORM = 1e-19  # the square of a smaller norm underflows in float32
_SAMPLES_PER_STEP = 3  # x and y of a restart, and the next xform; those of instructions follow


class _Probe(NamedTuple):
    """The size of a sample of orbits, and the fraction of its visible points that may differ."""

    orbit_count: int
    step_count: int
    max_mismatch: float


_SHORT_PROBE = _Probe(orbit_count=8192, step_count=3, max_mismatch=0.005)
# An expanding map separates whole orbits without changing the distribution of their points.
_LONG_PROBE = _Probe(orbit_count=4, step_count=ORBIT_LENGTH, max_mismatch=0.18)


def select_precision(game: FlameChaosGame, program: FlameProgram, width: int, height: int) -> type:
    """Return float32 if it gives the same image as float64 in a histogram of this size.

    Short orbits detect rounding that is visible at once. They select all xforms equally often, as
    a log-density image shows even a rare one. Whole orbits detect drift and collapse. Frequent
    underflow rules out float32 even if the points agree, as other orbits may stick at the origin.
    """

    def is_accurate(probe: _Probe, probe_program: FlameProgram) -> bool:
        """Burn in orbits with `program`, and continue them in both precisions."""
        rng, count = create_generator(0), probe.orbit_count
        xforms = np.repeat(np.arange(len(game.weights)), rng.multinomial(count, game.weights))
        states = np.zeros((count, game.count_registers(program)))
        states[:, [X, Y, COLOR]] = rng.uniform([-1, -1, 0], 1, (count, 3))
        _advance_orbits(program, states, xforms, BURN_IN_STEPS, False, np.empty((count, 0, 3)))
        single, double = np.empty((2, count, probe.step_count, 3))
        _advance_orbits(probe_program, states.copy(), xforms.copy(), probe.step_count, True, single)
        underflows = _advance_orbits(probe_program, states, xforms, probe.step_count, False, double)
        if underflows > _MAX_UNDERFLOW_FRACTION * count * probe.step_count:
            return False
        return _measure_mismatch(single, double, width, height) <= probe.max_mismatch

    has_weight = np.diff(program.cumulative_weights, prepend=0) > 0
    counts = has_weight.cumsum(axis=1)
    equally_weighted = program._replace(cumulative_weights=counts / counts[:, -1:])
    if is_accurate(_SHORT_PROBE, equally_weighted) and is_accurate(_LONG_PROBE, program):
        return np.float32
    return np.float64


def _measure_mismatch(single: FloatArray, double: FloatArray, width: int, height: int) -> float:
    """Return the fraction of the visible points (..., 3) that differ; 1 if too few are visible."""
    x, y, _ = np.moveaxis(np.stack([single, double]), -1, 0)
    is_visible = ((x >= 0) & (x < width) & (y >= 0) & (y < height)).any(axis=0)
    with np.errstate(invalid="ignore"):
        is_close = np.all(abs(single - double) <= _MAX_ERRORS, axis=-1)[is_visible]
    return 1 - float(np.mean(is_close)) if len(is_close) >= _MIN_VISIBLE_POINTS else 1.0


@kernel(fastmath={"contract"})
def _advance_orbits(
    program: FlameProgram,
    states: FloatArray,
    xform_indices: IntArray,
    step_count: int,
    is_single: bool,
    points: FloatArray,
) -> int:
    """Advance orbits in place. Calls that differ only in `is_single` use the same random numbers.

    Parameters
    ----------
    program : FlameProgram
        The xforms and their weights.
    states : ndarray of shape (orbits, registers)
        The registers of each orbit.
    xform_indices : ndarray of shape (orbits,)
        The next xform of each orbit.
    step_count : int
        The number of steps.
    is_single : bool
        Whether to emulate float32.
    points : ndarray of shape (orbits, step_count, 3) or (orbits, 0, 3)
        Receives the column, the row and the color. The column of an invisible point is NaN.

    Returns
    -------
    int
        The number of points, other than the origin, with a norm below `_UNDERFLOW_NORM`.
    """
    code, offsets, weights = program.instructions, program.offsets, program.cumulative_weights
    counter: Any = np.int64(0)  # in the random stream; a literal would compile the callee twice
    underflow_count = 0
    for orbit in range(len(states)):
        registers = states[orbit]
        for step in range(step_count):
            # Apply the xform, which reads its bucket, and restart the orbit if it diverges.
            xform = xform_indices[orbit]
            bucket = FIRST_BUCKET + BUCKET_REGISTER_COUNT * xform
            for offset in range(BUCKET_REGISTER_COUNT):
                registers[bucket + offset] = registers[X + offset]
            _evaluate_code(code, offsets[xform], offsets[xform + 1], registers, is_single, counter)
            if not (abs(registers[X]) <= MAX_COORDINATE and abs(registers[Y]) <= MAX_COORDINATE):
                registers[X] = 2 * hash_to_uniform(np.uint32(counter - 1)) - 1
                registers[Y] = 2 * hash_to_uniform(np.uint32(counter - 2)) - 1
                registers[Z] = registers[VISIBILITY] = 0
            if 0 < abs(registers[X]) + abs(registers[Y]) < _UNDERFLOW_NORM:
                underflow_count += 1

            # Apply the final xform and the camera, and record the point.
            if step < points.shape[1]:
                _evaluate_code(code, offsets[-2], offsets[-1], registers, is_single, counter)
                points[orbit, step, 0] = registers[OUTPUT_X] if registers[VISIBILITY] else np.nan
                points[orbit, step, 1] = registers[OUTPUT_Y]
                points[orbit, step, 2] = registers[OUTPUT_COLOR]

            row = xform if len(weights) > 1 else 0
            uniform: Real = hash_to_uniform(np.uint32(counter - 3))
            xform_indices[orbit] = sample_cumulative_index(weights, row, uniform)
            counter += len(code) + _SAMPLES_PER_STEP
    return underflow_count


@kernel(fastmath={"contract"})
def _evaluate_code(
    code: Program, start: int, stop: int, registers: FloatArray, is_single: bool, counter: int
) -> None:
    """Run ``code[start:stop]`` on one point, as `interpreter.execute_program` does on many."""
    for index in range(start, stop):
        row = code[index]
        a = _load_operand(registers[row["a"]], row["a_scale"], row["a_shift"], is_single)
        b = _load_operand(registers[row["b"]], row["b_scale"], row["b_shift"], is_single)
        opcode = row["opcode"]
        if opcode == Opcode.ADD or opcode == Opcode.COPY:  # the b of a copy is 0
            value: Real = a + b
        elif opcode == Opcode.MULTIPLY:
            value = a * b
        elif opcode == Opcode.DIVIDE:
            value = a / b
        elif opcode == Opcode.LESS:
            value = 1.0 if a < b else 0.0
        elif opcode == Opcode.MASK:
            value = b if a != 0 else 0.0
        elif opcode == Opcode.MAXIMUM:
            value = b if b > a else a
        elif opcode == Opcode.FLOOR:
            value = np.floor(a)
        elif opcode == Opcode.SQRT:
            value = np.sqrt(a)
        elif opcode == Opcode.ATAN2:
            value = atan2(np.float32(a), np.float32(b)) if is_single else math.atan2(a, b)
        elif opcode == Opcode.SIN:
            value = sin(np.float32(a)) if is_single else np.sin(a)
        elif opcode == Opcode.EXP:
            value = exp(np.float32(a)) if is_single else np.exp(a)
        elif opcode == Opcode.LOG:
            value = log(np.float32(a)) if is_single else np.log(a)
        else:
            value = hash_to_uniform(np.uint32(counter + index))
        registers[row["target"]] = np.float32(value) if is_single else value


@inner
def _load_operand(value: float, scale: float, shift: float, is_single: bool) -> Real:
    """Return ``scale*value + shift``, computed in float32 if `is_single`."""
    if is_single:
        return np.float32(value) * np.float32(scale) + np.float32(shift)
    return value * scale + shift
