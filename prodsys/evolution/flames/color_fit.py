"""A differentiable model of the flame renderer, and its loss against a picture.

The tone curve is flam3's at gamma 1: a pixel has the mass-weighted mean colour of its points, and
an opacity proportional to log(1 + gain * density). Filtering is then linear, so a flame has the
same tones at every size.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from prodsys.core.arrays import BoolArray, Float32Array, FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.core.kernels import kernel
from prodsys.evolution.flames.scoring import composite_over_white
from prodsys.evolution.ifs.ellipses import find_best_ellipse
from prodsys.evolution.ifs.gradient_fit import GradientFitter, Region
from prodsys.evolution.ifs.transfer_operator import MASS
from prodsys.evolution.targets.pixels import get_border_pixels, scale_frame

DENSITY_GAIN = 100.0  # on a density whose mean over the foreground is 1
BRIGHTNESS = 1 / math.log1p(0.6 * DENSITY_GAIN)  # a pixel is opaque at 0.6 of the mean density

_MAX_PICTURE_SIDE = 1024
_MIN_CONTRAST = 0.25  # of the largest difference from the background
_FOREGROUND_THRESHOLD = 0.05
_MARGIN = 0.25  # of the grid around the foreground, in radii
_ADDED_DENSITY = 0.3  # by which a new copy exceeds what it paints over, in mean densities
_COLOR_TRIAL_COUNT = 4  # colours tried for each new copy
_START_COUNT = 2  # hill climbs for the ellipse of each colour


class Picture(NamedTuple):
    """A target picture over white, at most 1,024 pixels a side."""

    colors: Float32Array  # (rows, columns, 3), from 0 to 1
    background: Float32Array  # (3,)
    foreground: BoolArray  # the pixels that differ from the background
    region: Region

    @classmethod
    def from_image(cls, image: Image.Image) -> Self:
        """Return the picture, with the median colour of its border as the background."""
        if max(image.size) > _MAX_PICTURE_SIDE:
            size = scale_frame(image.size[::-1], _MAX_PICTURE_SIDE)
            image = image.resize(size, Image.Resampling.LANCZOS)
        colors = np.divide(np.asarray(composite_over_white(image)), 255, dtype=np.float32)
        background = np.quantile(get_border_pixels(colors), 0.5, axis=0, method="lower")
        contrast = np.abs(colors - background).max(axis=2)
        if not contrast.any():
            raise ProdsysError("the picture is blank over white; composite it over another colour")
        foreground = contrast >= min(_FOREGROUND_THRESHOLD, _MIN_CONTRAST * contrast.max())
        return cls(colors, background, foreground, Region.from_mask(foreground))


class ColorFitter(GradientFitter):
    """Minimizes the mean squared RGB error of the tone-mapped histogram.

    Parameters
    ----------
    picture : Picture
        The target.
    resolution : int
        Grid pixels along the longer side of the foreground.
    """

    # By column: the affine part, the curvature, the log weight and the colour.
    step_scales = np.array([1, 1, 1, 1, 1, 1, 1.5, 1.5, 3, 0.7, 0.7, 0.7])
    min_relative_density = 0.1

    def __init__(self, picture: Picture, resolution: int) -> None:
        foreground = picture.foreground.astype(np.float32)
        planes = [*picture.colors.transpose(2, 0, 1), foreground, np.ones_like(foreground)]
        grid, frame = picture.region.resample(planes, resolution, _MARGIN)
        *channels, coverage, in_picture = grid.transpose(2, 0, 1)
        super().__init__(coverage.copy(), frame)
        self._colors, self._background = np.stack(channels, axis=-1), picture.background
        pixel_count = foreground.size * frame.scale_x * frame.scale_y / picture.region.radius**2
        self._pixel_weights: Float32Array = in_picture / (3 * pixel_count)
        self._gain = DENSITY_GAIN * self.area

    def _render(self, histogram: Float32Array) -> tuple[float, Float32Array, Float32Array]:
        """Return the loss, its gradient by `histogram`, and each pixel's error."""
        # NumPy's logarithm is vectorized, and the kernel's would not be.
        opacities = np.log(1 + self._gain * histogram[..., MASS], dtype=np.float32)
        opacities *= BRIGHTNESS
        target = self._colors, self._pixel_weights, self._background
        return _tone_map_with_gradient(histogram, opacities, self._gain, BRIGHTNESS, *target)

    def compute_loss(self, histogram: Float32Array) -> tuple[float, Float32Array]:
        return self._render(histogram)[:2]

    def insert_maps(self, parameters: FloatArray, count: int, rng: Generator) -> FloatArray:
        histogram = self.render_histogram(parameters)
        errors, densities = self._render(histogram)[2], histogram[..., MASS]
        rows = list(parameters)
        for _ in range(count):
            # Paint the most useful ellipse in its mean colour, densely enough to cover it.
            region = self._find_region(errors, rng)
            weights = self._pixel_weights[region] + 1e-12
            color = weights @ self._colors[region] / weights.sum()
            density = densities[region].mean() + _ADDED_DENSITY / self.area
            rows.append(self.create_map(region, density * region.sum(), color, rng))
            # Update the estimates without rendering, so that the next map goes elsewhere.
            errors[region] = np.minimum(errors, self._compute_errors(color))[region]
            densities[region] += density
        return self.constrain(np.array(rows))

    def _compute_errors(self, color: Float32Array) -> Float32Array:
        """Return the weighted squared error of each pixel if it had `color`."""
        differences = self._colors - color
        errors: Float32Array = np.einsum("ijk,ijk->ij", differences, differences)
        return errors * self._pixel_weights

    def _find_region(self, errors: Float32Array, rng: Generator) -> BoolArray:
        """Return the best of several ellipses, each filled with the colour of a wrong pixel."""
        scores = errors.ravel().astype(float) + 1e-20
        trials = []
        for index in rng.choice(len(scores), _COLOR_TRIAL_COUNT, p=scores / scores.sum()):
            gains = errors - self._compute_errors(self._colors.reshape(-1, 3)[index])
            trials.append(find_best_ellipse(gains, np.full(_START_COUNT, index), rng))
        return max(trials, key=lambda trial: trial[0])[1]


@kernel(fastmath=True)
def _tone_map_with_gradient(
    histogram: Float32Array,
    opacities: Float32Array,
    gain: float,
    brightness: float,
    expected: Float32Array,
    pixel_weights: Float32Array,
    background: Float32Array,
) -> tuple[float, Float32Array, Float32Array]:
    """Return the weighted squared error, its gradient by `histogram`, and each pixel's error.

    `histogram` has shape (rows, columns, 4) and `expected` (rows, columns, 3); `opacities` and
    `pixel_weights` have one value per pixel. ``by_x`` is the derivative of the error by x.
    """
    gradient, errors = np.zeros(histogram.shape, np.float32), np.zeros(opacities.shape, np.float32)
    loss = 0.0
    for i in range(len(opacities)):
        for j in range(opacities.shape[1]):
            weight, opacity, mass = pixel_weights[i, j], opacities[i, j], histogram[i, j, MASS]
            if weight == 0:
                continue
            inverse_mass = 1 / (mass + 1e-12)
            error = by_mass = by_opacity = 0.0
            for channel in range(3):
                color = min(histogram[i, j, channel] * inverse_mass, 1.0)
                level = color * opacity + max(1 - opacity, 0.0) * background[channel]
                # The gradient passes through the clip, so that a saturated pixel can recover.
                residual = min(level, 1.0) - expected[i, j, channel]
                error += weight * residual**2
                by_level = 2 * weight * residual
                gradient[i, j, channel] = by_level * opacity * inverse_mass
                by_mass -= by_level * opacity * inverse_mass * color
                by_opacity += by_level * (color - background[channel] * (opacity < 1))
            gradient[i, j, MASS] = by_mass + by_opacity * brightness * gain / (1 + gain * mass)
            errors[i, j] = error
            loss += error
    return loss, gradient, errors
