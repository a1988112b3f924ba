"""Covering a mask with many small copies, which preserves thin branches and leaflets."""

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import Float32Array, FloatArray
from prodsys.core.kernels import kernel
from prodsys.evolution.ifs.ellipses import find_best_ellipse
from prodsys.evolution.ifs.gradient_fit import GradientFitter, Region, compute_weights
from prodsys.evolution.ifs.maps import LocalFrame, clip_spectral_norms
from prodsys.evolution.ifs.mask_pyramid import find_support_points
from prodsys.evolution.ifs.transfer_operator import (
    AFFINE,
    COLOR,
    LOG_WEIGHT,
    MASS,
    PARAMETER_COUNT,
    backpropagate,
)
from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.pixels import choose_block_size, sum_blocks

_MARGIN = 0.12  # of the grid around the shape, in radii
_MIN_RESOLUTION = 32
# Weights in the loss, in which the coverage of a foreground pixel has weight 1.
_BACKGROUND_WEIGHT = 1.5
_COLOR_WEIGHT = 0.5
# The gain of a pixel under a new copy, where an uncovered pixel of the copy's colour gains 1.
_BACKGROUND_GAIN = -2.0
_OTHER_COLOR_GAIN = -0.5
_COLOR_TOLERANCE = 0.25  # per channel, from 0 to 1
_MIN_OTHER_COLOR_FRACTION = 0.01  # of the foreground, from which it has several colours
_START_COUNT = 12  # hill climbs for the ellipse of each new copy


class CoverageFitter(GradientFitter):
    """Minimizes the squared error between a mask and the soft coverage s*d / (1 + s*d).

    If the foreground has several colours, a further term keeps each copy within one of them.

    Parameters
    ----------
    target : Image
        The picture.
    search_frame : LocalFrame
        The frame, within the picture's, of `from_maps` and `to_maps`.
    max_resolution : int
        The largest number of pixels along the longer side of the shape.
    sharpness : float
        The factor s on the density d, whose mean over the shape is 1.
    """

    step_scales = np.array([1, 1, 1, 1, 1, 1, 0, 0, 3, 0.3, 0.3, 0.3])  # no curvature
    min_relative_density = 0.3

    def __init__(
        self, target: Image, search_frame: LocalFrame, max_resolution: int, sharpness: float
    ) -> None:
        # Reduce the picture to the resolution at which it is scored, with y up.
        block_size = choose_block_size(target.touched)
        mask = sum_blocks(target.touched[::-1], block_size)
        colors = target.foreground_colors[::-block_size, ::block_size] / np.float32(255)
        deviations = np.abs(colors[mask] - np.median(colors[mask], axis=0)).max(axis=1)
        other_fraction = np.mean(deviations > _COLOR_TOLERANCE)
        self._is_multicolored = target.has_colors and other_fraction > _MIN_OTHER_COLOR_FRACTION

        # Resample the mask and the colours to the grid of the fit.
        region = Region.from_mask(mask)
        resolution = min(max_resolution, max(round(2 * region.radius), _MIN_RESOLUTION))
        planes = [mask.astype(np.float32), *colors.transpose(2, 0, 1) * self._is_multicolored]
        grid, frame = region.resample(planes, resolution, _MARGIN)
        super().__init__(grid[..., 0].copy(), frame)
        self._colors, self._gain = grid[..., 1:].copy(), sharpness * self.area

        # Locate the region in the search's frame, and find the bounds that `constrain` needs.
        pixel_size = block_size / max(target.shape) / search_frame.unit
        origin = region.center * pixel_size - search_frame.origin / search_frame.unit
        self._local_frame = LocalFrame(origin, region.radius * pixel_size)
        points = (np.argwhere(mask)[:, ::-1] + 0.5 - region.center) / region.radius
        self._hull = find_support_points(points)
        self._half_sides = region.half_sides / region.radius + _MARGIN / 2

    def from_maps(self, maps: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the parameters for maps in the search's frame, with the colours beneath them."""
        parameters = np.zeros((len(maps), PARAMETER_COUNT))
        parameters[:, AFFINE] = self._local_frame.to_local(maps)
        parameters[:, LOG_WEIGHT] = np.log(weights + 1e-9)
        # The adjoint of a colour image is its mean over each copy.
        colors = np.pad(self._colors, [(0, 0), (0, 0), (0, 1)])
        means = backpropagate(
            parameters, np.ones(len(maps)), self.initial_table, self.frame, colors
        )
        parameters[:, COLOR] = means[0][:, COLOR]
        return parameters

    def to_maps(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the maps, in the search's frame, and their weights."""
        maps = clip_spectral_norms(self._local_frame.to_parent(parameters))
        return maps, compute_weights(parameters)

    def constrain(self, parameters: FloatArray) -> FloatArray:
        """Also keep each copy on the grid, whose clamping would hide its spill from the loss."""
        parameters = super().constrain(parameters)
        # Clip each translation to the range in which the image of the hull stays within bounds.
        images = parameters[:, :4].reshape(-1, 2, 2) @ self._hull.T
        lower, upper = -self._half_sides - images.min(axis=2), self._half_sides - images.max(axis=2)
        parameters[:, 4:6] = parameters[:, 4:6].clip(*np.sort([lower, upper], axis=0))
        return parameters

    def compute_loss(self, histogram: Float32Array) -> tuple[float, Float32Array]:
        color_weight = _COLOR_WEIGHT if self._is_multicolored else 0.0
        gradient = np.zeros_like(histogram)
        loss = _compute_coverage_loss(
            histogram, self.foreground, self._colors, self._gain, color_weight, self.area, gradient
        )
        return loss, gradient

    def insert_maps(self, parameters: FloatArray, count: int, rng: Generator) -> FloatArray:
        is_inside = self.foreground >= self.foreground.max() / 2
        indices, colors = np.flatnonzero(is_inside), self._colors[is_inside]
        masses = self.render_histogram(parameters)[is_inside, MASS]
        uncovered = 1 / (1 + self._gain * masses)  # 1 minus the soft coverage
        gains, rows = np.full(is_inside.shape, _BACKGROUND_GAIN, np.float32), list(parameters)
        for _ in range(count):
            # Draw the colour of a poorly covered pixel, and reward covering pixels of that colour.
            scores = uncovered.astype(float) ** 2 + 1e-9
            color = rng.choice(colors, p=scores / scores.sum())
            is_similar = np.abs(colors - color).max(axis=1) <= _COLOR_TOLERANCE
            gains[is_inside] = np.where(is_similar, uncovered, _OTHER_COLOR_GAIN)

            # Place the new copy on the ellipse of the largest gain.
            scores *= is_similar
            starts = rng.choice(indices, _START_COUNT, p=scores / scores.sum())
            region = find_best_ellipse(gains, starts, rng)[1]
            rows.append(self.create_map(region, region.sum() / self.area, color, rng))
            uncovered[region[is_inside]] = 0
        return np.array(rows)


@kernel(fastmath=True)
def _compute_coverage_loss(
    histogram: Float32Array,
    foreground: Float32Array,
    colors: Float32Array,
    gain: float,
    color_weight: float,
    area: float,
    gradient: Float32Array,
) -> float:
    """Return the weighted squared error per unit of `area`, and fill its `gradient`.

    `histogram` and the zeroed `gradient` have shape (rows, columns, 4), `foreground` (rows,
    columns) and `colors` (rows, columns, 3). The soft coverage is 1 - 1 / (1 + gain * mass).
    """
    loss = 0.0
    for i in range(foreground.shape[0]):
        for j in range(foreground.shape[1]):
            mass, expected = histogram[i, j, MASS], foreground[i, j]
            transparency = 1 / (1 + gain * mass)
            residual = 1 - transparency - expected
            weight = (expected + _BACKGROUND_WEIGHT * (1 - expected)) / area
            loss += weight * residual**2
            mass_gradient = 2 * weight * residual * gain * transparency**2

            # Within the shape, add the error of the colour, premultiplied by the coverage.
            weight, scale = color_weight * expected / area, gain * transparency
            if weight > 0:
                for channel in range(3):
                    color = colors[i, j, channel]
                    residual = (histogram[i, j, channel] - mass * color) * scale
                    loss += weight * residual**2
                    gradient[i, j, channel] = 2 * weight * residual * scale
                    mass_gradient -= gradient[i, j, channel] * (color + residual)
            gradient[i, j, MASS] = mass_gradient
    return loss
