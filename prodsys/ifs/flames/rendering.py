"""The flame rendering pipeline: histogram, density estimation, spatial filter and tone mapping.

Each thread fills its own histogram. If these would exceed `MAX_HISTOGRAM_BYTES`, the image is
rendered in horizontal strips, and the same points are generated again for each strip.
"""

import math
from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core import progress
from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.errors import EvaluationError, LimitError
from prodsys.core.executors import parallel_map, resolve_worker_count
from prodsys.core.limits import check_limit
from prodsys.core.randomness import create_generator
from prodsys.graphics.palettes import Color
from prodsys.ifs.flames.chaos_game import ChunkPlan, FlameChaosGame
from prodsys.ifs.flames.chaos_game_kernels import accumulate_histogram
from prodsys.ifs.flames.density_estimation import (
    LogCurve,
    build_density_kernels,
    estimate_log_density,
)
from prodsys.ifs.flames.filters import compute_filter_taps, downsample_bins
from prodsys.ifs.flames.histogram import (
    CELL_BYTES,
    FIELD_BITS,
    SUM_BYTES,
    FlameHistogram,
    build_color_table,
    merge_rows,
)
from prodsys.ifs.flames.precision import select_precision
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.tone_mapping import tone_map
from prodsys.ifs.flames.variations.base import Scalar, Vector2, from_polar, multiply_complex

MAX_HISTOGRAM_BYTES = 2_200_000_000

_BIN_BYTES = CELL_BYTES + SUM_BYTES
_MIN_FLOAT32_POINTS = 1e7  # for fewer, selecting the precision costs more than it saves
_MAX_KERNEL_RADIUS = 200  # in bins
_MIN_STRIP_HEIGHT = 1024  # in bins; the thread count is reduced before strips get shorter
_MIN_BAND_HEIGHT = 32  # in pixels
_MARGINS_PER_BAND = 6  # a band also processes its margins, so it is much taller than they are
_BRIGHTNESS_FACTOR = 268 / 256  # flam3's constant


class FlameCamera(NamedTuple):
    """The similarity transform from the plane to an image."""

    width: int
    height: int
    center: tuple[float, float]
    scale: float  # pixels per unit
    rotate: float  # degrees clockwise


class FlameRenderer:
    """The state of one render. A *strip* is a range of pixel rows, and a *band* is part of one.

    Parameters
    ----------
    game : FlameChaosGame
        The xforms and the settings.
    camera : FlameCamera
        The image size and the view.
    colors : ndarray of shape (256, 4)
        The palette as RGBA in [0, 255].
    seed : int
        The random seed.
    time_samples : sequence of FlameChaosGame, optional
        For motion blur, the games that share the points in place of `game`.
    """

    def __init__(
        self,
        game: FlameChaosGame,
        camera: FlameCamera,
        colors: FloatArray,
        seed: int,
        time_samples: Sequence[FlameChaosGame] = (),
    ) -> None:
        self._game, self._camera, self._seed = game, camera, seed
        settings = self._settings = game.settings
        supersample = settings.supersample
        _check_kernel_radius(settings)

        self._point_count = settings.quality * 4**settings.zoom * camera.width * camera.height
        sample_count = len(time_samples) or 1
        plan = ChunkPlan.from_point_count(self._point_count / settings.passes / sample_count)
        self._plan = plan._replace(chunk_count=plan.chunk_count * sample_count)

        self._color_table = build_color_table(colors, settings.palette_mode)
        self._taps = compute_filter_taps(settings.filter_shape, settings.filter, supersample)
        # Bins hold no separate count, so it is derived from alpha: exactly, if alpha is uniform.
        mean_alpha = float(np.mean(self._color_table[:-1] >> np.uint64(3 * FIELD_BITS)))
        self._kernels = build_density_kernels(settings, mean_alpha or 255.0)
        self._kernel_margin = int(self._kernels.radii[0]) + supersample // 2
        self._margin = self._kernel_margin + (len(self._taps) - supersample) // 2
        self._histogram_width = camera.width * supersample + 2 * self._margin

        bins_per_unit, contrast = supersample * camera.scale, settings.contrast
        self._log_curve = LogCurve(
            brightness=settings.brightness * _BRIGHTNESS_FACTOR * contrast,
            gain=bins_per_unit * bins_per_unit / math.prod(self._plan) / contrast,
            glow=settings.low_density_brightness / (settings.quality * contrast),
        )

        self._program = game.compile_program(self._project_point)
        programs = [(each, each.compile_program(self._project_point)) for each in time_samples]
        self._time_samples = programs or [(game, self._program)]
        self._real: type = np.float64  # the precision of the chaos game
        self._workers = self._histogram_count = 1
        self._point_totals = np.zeros(3)  # generated, diverged and plotted

    def render_pixels(
        self, background: Color, workers: int | None, dtype: type = np.uint8
    ) -> NDArray[Any]:
        """Return RGB pixels (height, width, 3), or RGBA if `background` is not opaque."""
        self._game.check_drawable()
        self._workers = resolve_worker_count(workers)
        camera, strips = self._camera, self._plan_strips()
        check_limit("iterations", self._point_count * len(strips), "the image", "lower the quality")
        if self._point_count >= _MIN_FLOAT32_POINTS:
            size = self._histogram_width, self._count_bin_rows(range(camera.height))
            self._real = select_precision(self._game, self._program, *size)
        channel_count = 3 if background[3] == 255 else 4
        pixels: NDArray[Any] = np.empty((camera.height, camera.width, channel_count), dtype)
        total = len(strips) * self._settings.passes * self._plan.chunk_count
        with progress.track_task("Plotting", total) as advance:
            for strip in strips:
                self._render_strip(strip, pixels[strip.start : strip.stop], background, advance)
        _, _, plotted_count = self._point_totals
        if not (plotted_count and pixels.any()):
            raise EvaluationError(f"the image is blank: {self._diagnose_blank_image()}")
        return pixels

    def _project_point(self, x: Scalar, y: Scalar) -> Vector2:
        """Return the histogram column and row of a point."""
        width, height, center, scale, rotate = self._camera
        supersample = self._settings.supersample
        factor = from_polar(scale * supersample, math.radians(rotate))
        x, y = multiply_complex((x - center[0], y - center[1]), factor)
        column, row = x + width * supersample / 2, y + height * supersample / 2
        offset = self._margin - (0.5 if self._settings.cam_model == "jwildfire" else 0)
        return column + offset, row + offset

    def _count_bin_rows(self, strip: range) -> int:
        """Return the height of the histogram of `strip`, with its margins."""
        return len(strip) * self._settings.supersample + 2 * self._margin

    def _split_image(self, max_bin_count: float) -> list[range]:
        """Return the fewest strips whose histograms have at most `max_bin_count` bins."""
        max_rows = int(max_bin_count // self._histogram_width)
        strip_height = (max_rows - 2 * self._margin) // self._settings.supersample
        if strip_height < 1:
            raise LimitError(
                f"a width of {self._camera.width} needs a lower supersample or estimator_radius"
            )
        return _split_range(range(self._camera.height), strip_height)

    def _plan_strips(self) -> list[range]:
        """Choose the number of histograms, and return strips that fit in `MAX_HISTOGRAM_BYTES`."""
        # With several passes, half of the memory is left for their running sums.
        bin_budget = MAX_HISTOGRAM_BYTES // _BIN_BYTES // min(self._settings.passes, 2)
        row_count = min(self._camera.height * self._settings.supersample, _MIN_STRIP_HEIGHT)
        max_count = bin_budget // (self._histogram_width * (row_count + 2 * self._margin))
        self._histogram_count = max(1, min(self._workers, self._plan.chunk_count, max_count))
        return self._split_image(bin_budget // self._histogram_count)

    def _render_strip(
        self,
        strip: range,
        pixels: NDArray[Any],
        background: Color,
        advance: progress.ProgressCallback,
    ) -> None:
        """Fill `pixels`, which are the rows `strip` of the image."""
        settings = self._settings
        margin_height = _MARGINS_PER_BAND * self._kernel_margin // settings.supersample
        band_height = max(_MIN_BAND_HEIGHT, margin_height)
        band_sums: dict[range, Float32Array] = {}

        def resolve_band(histograms: list[FlameHistogram], is_last_pass: bool, band: range) -> None:
            log_density = self._filter_band(histograms, band)
            if settings.passes > 1:
                log_density /= settings.passes
                log_density += band_sums.pop(band, 0)
            if is_last_pass:
                band_pixels = tone_map(log_density, settings, background, pixels.dtype.type)
                pixels[band.start : band.stop] = band_pixels
            else:
                band_sums[band] = log_density

        for pass_index in range(settings.passes):
            histograms = self._fill_histograms(strip, pass_index, advance)
            task = partial(resolve_band, histograms, pass_index == settings.passes - 1)
            list(parallel_map(task, _split_range(range(len(strip)), band_height), self._workers))
            del histograms, task  # before the next are allocated

    def _fill_histograms(
        self, strip: range, pass_index: int, advance: progress.ProgressCallback
    ) -> list[FlameHistogram]:
        """Plot one pass into a histogram of `strip` and its margins for each thread."""
        plan, thread_count = self._plan, self._histogram_count
        size = self._histogram_width, self._count_bin_rows(strip)
        top = strip.start * self._settings.supersample
        is_dense = any(self._program.is_translucent)  # such points bypass the cells
        histograms = [FlameHistogram.allocate(*size, top, is_dense) for _ in range(thread_count)]

        # Each running chunk borrows a histogram of its own, so that plotting needs no lock.
        idle_histograms: SimpleQueue[FlameHistogram] = SimpleQueue()
        for histogram in histograms:
            idle_histograms.put(histogram)

        def plot_chunk(chunk_index: int) -> tuple[int, int, int]:
            rng = create_generator(self._seed, pass_index, chunk_index)
            game, program = self._time_samples[chunk_index % len(self._time_samples)]
            walkers = game.create_walkers(program, plan.walker_count, rng, self._real)
            histogram = idle_histograms.get()
            try:
                return accumulate_histogram(
                    program, walkers, plan.step_count, self._color_table, histogram
                )
            finally:
                idle_histograms.put(histogram)

        for totals in parallel_map(plot_chunk, range(plan.chunk_count), thread_count):
            self._point_totals += totals
            advance()
        return histograms

    def _filter_band(self, histograms: list[FlameHistogram], rows: range) -> Float32Array:
        """Return the filtered log density of some pixel rows, shape (len(rows), width, 4)."""
        supersample = self._settings.supersample
        band = merge_rows(histograms, rows.start * supersample, self._count_bin_rows(rows))
        bins = estimate_log_density(band, self._kernels, self._log_curve, self._kernel_margin)
        return downsample_bins(bins, self._taps, supersample)

    def _diagnose_blank_image(self) -> str:
        generated, diverged, plotted = self._point_totals
        if diverged > 0.99 * generated:
            return "the points escape to infinity, or a variation is undefined for its parameters"
        if not plotted:
            points = self._game.sample_points(10_000, self._seed)
            low, high = np.quantile(points, [0.01, 0.99], axis=0)
            return (
                f"no point is in view; most have x from {low[0]:.6g} to {high[0]:.6g} "
                f"and y from {low[1]:.6g} to {high[1]:.6g}"
            )
        if not self._settings.brightness:
            return "brightness is 0"
        return "the palette is black at the rules' color coordinates, or brightness is too low"


def _check_kernel_radius(settings: FlameSettings) -> None:
    radius = max(settings.estimator_radius, settings.estimator_minimum) * settings.supersample
    if settings.estimator_radius and radius > _MAX_KERNEL_RADIUS:
        raise LimitError(
            f"estimator_radius times supersample must be at most {_MAX_KERNEL_RADIUS}, "
            f"got {radius:g}"
        )


def _split_range(indices: range, max_length: int) -> list[range]:
    """Split `indices` into the fewest nearly equal parts of at most `max_length`."""
    length = math.ceil(len(indices) / math.ceil(len(indices) / max_length))
    return [indices[start : start + length] for start in range(0, len(indices), length)]
