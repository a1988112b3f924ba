"""The flame rendering pipeline on a CUDA device. Only tables go to it, and only pixels return."""

import numpy as np
from numba import cuda

from prodsys.backends.cuda import (
    DeviceArray,
    allocate_zeros,
    get_free_bytes,
    get_multiprocessor_count,
    launch_kernel,
)
from prodsys.core import progress
from prodsys.core.arrays import ByteArray
from prodsys.core.randomness import create_generator
from prodsys.graphics.palettes import Color
from prodsys.ifs.flames.cuda import image_kernels
from prodsys.ifs.flames.cuda.chaos_game import FlameTables, compile_chaos_game
from prodsys.ifs.flames.histogram import FlameHistogram
from prodsys.ifs.flames.rendering import FlameRenderer
from prodsys.ifs.flames.tone_mapping import build_curve_tables

_BIN_BYTES = 160  # for all the arrays of a pass, which Numba frees lazily, and a reserve
_MAX_BIN_COUNT = 1 << 30  # bin indices have 32 bits
_ORBITS_PER_MULTIPROCESSOR = 4096  # in one launch, which cannot be interrupted


class CudaFlameRenderer(FlameRenderer):
    """A renderer whose strips are computed on the current CUDA device."""

    def _plan_strips(self) -> list[range]:
        return self._split_image(min(get_free_bytes() / _BIN_BYTES, _MAX_BIN_COUNT))

    def _render_strip(
        self, strip: range, pixels: ByteArray, background: Color, advance: progress.ProgressCallback
    ) -> None:
        height, width, _ = pixels.shape
        log_density = allocate_zeros((height, width, 4), np.float32)
        for pass_index in range(self._settings.passes):
            self._add_log_density(self._plot_orbits(strip, pass_index, advance), log_density)
        kernel, constants = image_kernels.compile_tone_mapping(self._settings, background)
        tables = map(cuda.to_device, [constants, build_curve_tables(self._settings)])
        device_pixels = cuda.device_array(pixels.shape, np.uint8)
        launch_kernel(kernel, height * width, log_density, *tables, device_pixels)
        device_pixels.copy_to_host(pixels)

    def _plot_orbits(
        self, strip: range, pass_index: int, advance: progress.ProgressCallback
    ) -> DeviceArray:
        """Return one pass's sums for `strip` and its margins, shape (rows, columns, 4)."""
        weights = self._game.weights
        chunk_count, walker_count, step_count = self._plan
        kernel, tables = compile_chaos_game(self._program, weights, self._color_table, self._real)
        tables = FlameTables._make(map(cuda.to_device, tables))
        width, height = self._histogram_width, self._count_bin_rows(strip)
        # A cell packs a bin's recent RGBA sums into 16-bit fields. It is added to the bin's float
        # `sums` before a field overflows, and once more at the end of the pass.
        cells = allocate_zeros((height * width,), np.uint64)
        sums = allocate_zeros((height * width, 4), np.float64)
        top = strip.start * self._settings.supersample
        histogram = FlameHistogram(cells, sums, width, height, top)
        totals = allocate_zeros((3,), float)  # counts of generated, diverged and plotted points
        key = int(create_generator(self._seed, pass_index).integers(2**63))
        batch_size = _ORBITS_PER_MULTIPROCESSOR * get_multiprocessor_count() // walker_count
        for first in range(0, chunk_count, batch_size):
            count = min(batch_size, chunk_count - first)
            arguments = first * walker_count, step_count, key, tables, histogram, totals
            launch_kernel(kernel, count * walker_count, *arguments)
            cuda.synchronize()
            advance(count)
        self._point_totals += totals.copy_to_host()
        launch_kernel(image_kernels.flush_cells, len(cells), cells, sums)
        return sums.reshape(height, width, 4)

    def _add_log_density(self, sums: DeviceArray, log_density: DeviceArray) -> None:
        """Add the estimated and filtered density of `sums` to `log_density`."""
        kernels = self._kernels._replace(
            weights=cuda.to_device(self._kernels.weights),
            offsets=cuda.to_device(self._kernels.offsets),
            radii=cuda.to_device(self._kernels.radii),
        )

        # Compute each bin's log density, and its footprint: the radius and offset of its kernel.
        height, width, _ = sums.shape
        densities = cuda.device_array(sums.shape, np.float32)
        footprints = cuda.device_array((2, height, width), np.int32)
        arguments = sums, kernels, self._log_curve, densities, footprints
        launch_kernel(image_kernels.scale_bins, height * width, *arguments)

        # Density estimation: sum the kernels that cover each bin within the margin.
        height, width = height - 2 * self._kernel_margin, width - 2 * self._kernel_margin
        bins = cuda.device_array((height, width, 4), np.float32)
        launch_kernel(
            image_kernels.gather_kernels, height * width, densities, footprints, kernels, bins
        )

        # Filter and downsample to pixels. The filter is separable, and each launch applies it along
        # the first axis and swaps the axes: vertically into `columns`, then horizontally.
        taps, stride = cuda.to_device(self._taps), self._settings.supersample
        columns = allocate_zeros((width, len(log_density), 4), np.float32)
        for source, target in [(bins, columns), (columns, log_density)]:
            launch_kernel(
                image_kernels.filter_and_transpose, target.size, source, taps, stride, target
            )
