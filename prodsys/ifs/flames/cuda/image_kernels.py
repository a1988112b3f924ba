"""Density estimation, the spatial filter and tone mapping on a CUDA device.

Each thread gathers one output, so the results do not depend on the order of the threads. The first
parameter of a kernel is the number of outputs.
"""

import functools

import numpy as np
from numba import cuda

from prodsys.backends.cuda import DeviceArray, Kernel, iterate_items
from prodsys.graphics.palettes import Color
from prodsys.ifs.flames.cuda.codegen import compile_function, translate_program
from prodsys.ifs.flames.density_estimation import (
    DensityKernels,
    LogCurve,
    compute_bin_scale,
    get_row_length,
    select_kernel,
)
from prodsys.ifs.flames.histogram import add_cell
from prodsys.ifs.flames.interpreter import RealArray
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.tone_mapping import CURVE_SUBDIVISIONS, compute_levels
from prodsys.ifs.flames.tracing import Tracer

_FIRST_INPUT, _FIRST_OUTPUT, _FIRST_TEMPORARY = 1, 5, 9  # registers of the tone mapping program


@cuda.jit
def flush_cells(count: int, cells: DeviceArray, sums: DeviceArray) -> None:
    """Add `cells` to `sums`."""
    for index in iterate_items(count):
        add_cell(sums, index, cells[index], 1.0)


@cuda.jit
def scale_bins(
    count: int,
    sums: DeviceArray,
    kernels: DensityKernels,
    curve: LogCurve,
    densities: DeviceArray,
    footprints: DeviceArray,
) -> None:
    """Store each bin's log density, and its kernel's radius (-1 if it is empty) and offset."""
    height, width, _ = sums.shape
    border = kernels.supersample // 2
    for index in iterate_items(count):
        row, column = divmod(index, width)
        point_count = sums[row, column, 3] * (1 / 255)
        footprints[0, row, column] = -1
        if (
            point_count > 0
            and border <= row < height - border
            and border <= column < width - border
        ):
            scale = compute_bin_scale(point_count, curve)
            for channel in range(4):
                densities[row, column, channel] = scale * sums[row, column, channel]
            kernel_index = select_kernel(sums, row, column, kernels)
            footprints[0, row, column] = kernels.radii[kernel_index]
            footprints[1, row, column] = kernels.offsets[kernel_index]


@cuda.jit
def gather_kernels(
    count: int,
    densities: DeviceArray,
    footprints: DeviceArray,
    kernels: DensityKernels,
    output: DeviceArray,
) -> None:
    """Sum the kernels that cover each bin of `output`, which is smaller by a margin."""
    margin, max_radius = (len(densities) - len(output)) // 2, kernels.radii[0]
    for index in iterate_items(count):
        row, column = divmod(index, output.shape[1])
        red = green = blue = alpha = np.float32(0)
        for dy in range(-max_radius, max_radius + 1):
            y = np.uint32(row + margin + dy)
            for dx in range(-max_radius, max_radius + 1):
                x = np.uint32(column + margin + dx)
                radius = footprints[0, y, x]
                if radius >= max(abs(dy), abs(dx)):
                    row_start = footprints[1, y, x] + abs(dy) * get_row_length(radius)
                    weight = kernels.weights[np.uint32(row_start + 4 * (radius + dx))]
                    red += weight * densities[y, x, 0]
                    green += weight * densities[y, x, 1]
                    blue += weight * densities[y, x, 2]
                    alpha += weight * densities[y, x, 3]
        output[row, column, 0], output[row, column, 1] = red, green
        output[row, column, 2], output[row, column, 3] = blue, alpha


@cuda.jit
def filter_and_transpose(
    count: int, bins: DeviceArray, taps: DeviceArray, stride: int, output: DeviceArray
) -> None:
    """Convolve `bins` along its first axis, and add the result to the transposed `output`."""
    for index in iterate_items(count):
        row, column = divmod(index // 4, len(output))
        total = np.float32(0)
        for offset in range(len(taps)):
            total += taps[offset] * bins[row * stride + offset, column, index % 4]
        output[column, row, index % 4] += total


def compile_tone_mapping(settings: FlameSettings, background: Color) -> tuple[Kernel, RealArray]:
    """Return the kernel for `tone_mapping.compute_levels`, and its constants."""
    tracer = Tracer(iter(()))
    channels = [tracer.load_register(_FIRST_INPUT + i) / settings.passes for i in range(4)]
    with np.errstate(all="ignore"):
        outputs = dict(enumerate(compute_levels(channels, settings, background), _FIRST_OUTPUT))
    source, constants = translate_program(tracer.compile_program(outputs, _FIRST_TEMPORARY), {})
    return _create_tone_mapping_kernel(source), np.array(constants)


@functools.lru_cache(64)
def _create_tone_mapping_kernel(source: str) -> Kernel:
    run_program = compile_function(source)

    def tone_map(
        count: int,
        log_density: DeviceArray,
        constants: DeviceArray,
        curve_tables: DeviceArray,
        pixels: DeviceArray,
    ) -> None:
        registers = cuda.local.array(_FIRST_TEMPORARY, np.float64)
        for index in iterate_items(count):
            row, column = divmod(index, pixels.shape[1])
            for channel in range(4):
                registers[_FIRST_INPUT + channel] = log_density[row, column, channel]
            run_program(registers, constants, 0)
            for channel in range(pixels.shape[2]):
                entry = int(CURVE_SUBDIVISIONS * registers[_FIRST_OUTPUT + channel])
                pixels[row, column, channel] = curve_tables[channel, entry]

    return cuda.jit(tone_map)
