"""The flame chaos game on a CUDA device: each thread runs one orbit."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from prodsys.backends.cuda import DeviceArray, Kernel, iterate_items
from prodsys.core.arrays import FloatArray
from prodsys.core.numerics import sample_cumulative_index
from prodsys.ifs.flames.chaos_game import get_bucket_register
from prodsys.ifs.flames.chaos_game_kernels import (
    BURN_IN_STEPS,
    COLOR,
    MAX_STEP_FACTOR,
    OUTPUT_COLOR,
    OUTPUT_X,
    OUTPUT_Y,
    UNIFORM,
    VISIBILITY,
    FlameProgram,
    X,
    Y,
    Z,
    is_bounded,
)
from prodsys.ifs.flames.cuda.codegen import (
    compile_function,
    compile_switch,
    sample_uniform,
    translate_program,
)
from prodsys.ifs.flames.histogram import (
    FIELD_BITS,
    FIELD_TOP_BITS,
    CellArray,
    FlameHistogram,
    find_bin,
    find_color,
    get_field,
)

_ORBIT_STREAM_BITS = 30  # each orbit owns 2^30 counters of the random stream


class FlameTables(NamedTuple):
    """The data of a flame, on the host or on the device."""

    cases: DeviceArray  # (xforms,): the switch case of each xform
    constants: DeviceArray  # a row for each xform
    output_constants: DeviceArray
    cumulative_weights: DeviceArray  # with xaos, a last row selects an orbit's first xform
    color_table: DeviceArray


def compile_chaos_game(
    program: FlameProgram, weights: FloatArray, color_table: CellArray, real: type
) -> tuple[Kernel, FlameTables]:
    """Return the kernel for the structure of `program`, and the host tables that it needs."""
    # Translate each program. A thread has no buckets, so an xform reads the fixed registers.
    *xform_programs, output_program = np.split(program.instructions, program.offsets[1:-1])
    xforms = [
        translate_program(code, dict(enumerate([X, Y, COLOR, Z], get_bucket_register(index))))
        for index, code in enumerate(xform_programs)
    ]
    output = translate_program(output_program, {})

    # Xforms that differ only in their constants share a switch case.
    sources, cases = np.unique([xform.source for xform in xforms], return_inverse=True)
    row_length = 1 + max(len(xform.constants) for xform in xforms)
    constants = [xform.constants + [0] * (row_length - len(xform.constants)) for xform in xforms]
    cumulative_weights = program.cumulative_weights
    if len(cumulative_weights) > 1:
        cumulative_weights = np.vstack([cumulative_weights, weights.cumsum()])
    with np.errstate(over="ignore"):
        tables = FlameTables(
            cases.astype(np.int32),
            np.array(constants, real),
            np.array([*output.constants, 0], real),
            cumulative_weights.astype(real),
            color_table,
        )

    register_count = 1 + int(program.instructions["target"].max())
    register_count = 1 << register_count.bit_length()  # so that more flames share a kernel
    kernel = _create_kernel(tuple(sources.tolist()), output.source, register_count, real)
    return kernel, tables


@functools.lru_cache(64)
def _create_kernel(
    xform_sources: tuple[str, ...], output_source: str, register_count: int, real: Any
) -> Kernel:
    """Return the chaos game kernel with these program sources and the float type `real`."""
    run_xform, run_output = compile_switch(xform_sources), compile_function(output_source)

    def plot_orbits(
        orbit_count: int,
        first_orbit: int,
        step_count: int,
        key: int,
        tables: FlameTables,
        histogram: FlameHistogram,
        totals: DeviceArray,
    ) -> None:
        """Plot orbits, and add the numbers of generated, diverged and plotted points to totals."""
        registers, rng_state = cuda.local.array(register_count, real), cuda.local.array(2, np.int64)
        last_row = len(tables.cumulative_weights) - 1
        for orbit in iterate_items(orbit_count):
            # Start the orbit at a random point and color, in its own part of the random stream.
            for register in range(register_count):
                registers[register] = 0
            rng_state[0], rng_state[1] = key, (first_orbit + orbit) << _ORBIT_STREAM_BITS
            _restart_orbit(registers, rng_state)
            registers[COLOR] = sample_uniform(rng_state)
            registers[UNIFORM] = sample_uniform(rng_state)

            # Negative steps are the burn-in. Extra steps replace the points that diverged.
            xform, step, diverged, plotted = last_row, -BURN_IN_STEPS, 0, 0
            while step - diverged < step_count and step < MAX_STEP_FACTOR * step_count:
                # Sample the next xform and apply it.
                row = min(xform, last_row)
                xform = sample_cumulative_index(tables.cumulative_weights, row, registers[UNIFORM])
                run_xform(tables.cases[xform], registers, tables.constants[xform], rng_state)
                if not is_bounded(registers[X], registers[Y]):
                    _restart_orbit(registers, rng_state)
                    diverged += step >= 0

                # Apply the final xform and the camera, which also refills UNIFORM, and plot.
                run_output(registers, tables.output_constants, rng_state)
                bin_index = find_bin(histogram, registers[OUTPUT_X], registers[OUTPUT_Y])
                if (step >= 0) & (bin_index >= 0) & (registers[VISIBILITY] > real(0)):
                    entry = find_color(tables.color_table, registers[OUTPUT_COLOR])
                    _plot_point(
                        histogram, bin_index, tables.color_table[entry], registers[VISIBILITY]
                    )
                    plotted += 1
                step += 1

            cuda.atomic.add(totals, 0, step)
            cuda.atomic.add(totals, 1, diverged)
            cuda.atomic.add(totals, 2, plotted)

    return cuda.jit(plot_orbits)


@cuda.jit(device=True)
def _restart_orbit(registers: DeviceArray, rng_state: DeviceArray) -> None:
    """Move to a random invisible point in [-1, 1]^2."""
    registers[X] = 2 * sample_uniform(rng_state) - 1
    registers[Y] = 2 * sample_uniform(rng_state) - 1
    registers[Z] = registers[VISIBILITY] = 0


@cuda.jit(device=True)
def _plot_point(histogram: FlameHistogram, index: int, color: np.uint64, visibility: float) -> None:
    """Add a point with one atomic operation, unless it is translucent or a field overflows.

    A cell cannot be cleared in the same operation, so its fields wrap around, and the thread that
    caused a carry corrects the sums of both fields.
    """
    if visibility != 1:
        for channel in range(4):
            cuda.atomic.add(
                histogram.sums, (index, channel), visibility * get_field(color, channel)
            )
        return
    old = cuda.atomic.add(histogram.cells, index, color)
    # A field has wrapped around if its top bit changed from 1 to 0. Its carry went into the next
    # field, and is subtracted there.
    carries = old & ~(old + color) & FIELD_TOP_BITS
    if carries:
        for channel in range(4):
            if get_field(carries, channel):
                cuda.atomic.add(histogram.sums, (index, channel), 1 << FIELD_BITS)
                if channel < 3:
                    cuda.atomic.add(histogram.sums, (index, channel + 1), -1)
