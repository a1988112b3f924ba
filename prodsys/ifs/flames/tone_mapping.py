"""flam3's tone curve, from filtered log density to pixels, and other editors' adjustments.

`compute_levels` runs on arrays for the CPU, and is traced like a variation for a GPU. A *level* is
a channel's value as a float in [0, 255]. As in flam3, a channel of 1 is scaled to 256 and clipped.

References
----------
.. [1] S. Draves and E. Reckase, "The Fractal Flame Algorithm", 2003.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ByteArray, Float32Array, FloatArray
from prodsys.graphics.palettes import Color
from prodsys.ifs.flames.settings import CURVE_NAMES, FlameSettings
from prodsys.ifs.flames.variations.base import Scalar

CURVE_SUBDIVISIONS = 16  # curve table entries per level

_EPSILON = 1e-30
_UINT16_PER_LEVEL = 65535 // 255


def tone_map(
    log_density: Float32Array, settings: FlameSettings, background: Color, dtype: type = np.uint8
) -> NDArray[Any]:
    """Apply gamma, vibrancy and highlight handling, and composite over `background`.

    Parameters
    ----------
    log_density : ndarray of shape (rows, columns, 4)
        Mean color times log density in the first three channels, and log density in the fourth.
    settings : FlameSettings
        The parameters of the tone curve.
    background : tuple of int
        RGBA in [0, 255].
    dtype : {numpy.uint8, numpy.uint16}
        The type of the pixels.

    Returns
    -------
    ndarray of shape (rows, columns, 3) or (rows, columns, 4)
        The pixels, with straight alpha if `background` is not opaque.
    """
    with np.errstate(all="ignore"):
        levels = compute_levels(list(log_density.transpose(2, 0, 1).copy()), settings, background)
    if dtype is np.uint16:
        levels = [_apply_curves(level, settings, channel) for channel, level in enumerate(levels)]
        levels = [_UINT16_PER_LEVEL * level + 0.5 for level in levels]
    elif any(getattr(settings, name) for name in CURVE_NAMES):
        tables = zip(build_curve_tables(settings), levels, strict=False)
        levels = [table[(CURVE_SUBDIVISIONS * level).astype(int)] for table, level in tables]
    return np.stack(levels, axis=-1, dtype=dtype, casting="unsafe")


def compute_levels(
    log_density: Sequence[Scalar], settings: FlameSettings, background: Color
) -> list[Scalar]:
    """Map the four channels of `log_density` to 3 or 4 levels in [0, 255], before the curves."""
    *colors, density = (np.maximum(channel, _EPSILON) for channel in log_density)
    if settings.color_gain != (1, 1, 1):
        colors = [color * gain for color, gain in zip(colors, settings.color_gain, strict=True)]

    # Apply gamma to the density. The fraction `vibrancy` of each color is scaled along with it.
    gamma, vibrancy = settings.gamma, settings.vibrancy
    alpha = _apply_gamma(density, gamma, settings.gamma_threshold) * (density > _EPSILON)
    factor = 256 * vibrancy * alpha / density
    levels = _compress_highlights([factor * color for color in colors], settings.highlight_power)

    # Add the remaining fraction, with gamma applied per channel, and the background.
    alpha = np.minimum(alpha, 1)
    background_alpha = (1 - alpha) * (background[3] / 255)
    for channel, color in enumerate(colors):
        if vibrancy != 1:
            levels[channel] += 256 * (1 - vibrancy) * color ** (1 / gamma) * (color > _EPSILON)
        if background[channel]:
            levels[channel] += 256 / 255 * background[channel] * background_alpha

    # For an RGBA image, convert from premultiplied to straight alpha.
    if background[3] < 255:
        alpha = alpha + background_alpha
        straight_levels = [level / np.maximum(alpha, _EPSILON) for level in levels]
        levels = [*straight_levels, 255.5 * alpha]  # an alpha of nearly 1 truncates to 255

    # Clip the levels; `fmax` also replaces NaN by 0.
    levels = [np.minimum(np.fmax(0, level), 255) for level in levels]
    if settings.saturation != 1:
        levels[:3] = _shift_saturation(levels[:3], settings.saturation - 1)
    return levels


def build_curve_tables(settings: FlameSettings) -> ByteArray:
    """Return the pixel value of each RGBA channel, indexed by level times `CURVE_SUBDIVISIONS`."""
    levels = np.arange(255 * CURVE_SUBDIVISIONS + 1) / CURVE_SUBDIVISIONS
    return np.array([_apply_curves(levels, settings, channel) for channel in range(4)], np.uint8)


def _apply_curves(levels: FloatArray, settings: FlameSettings, channel: int) -> FloatArray:
    """Apply the overall curve and then the channel's own. Alpha has neither."""
    if channel < 3:
        channel_curve = getattr(settings, CURVE_NAMES[1 + channel])
        for curve in filter(None, [settings.overall_curve, channel_curve]):
            levels = 255 * _evaluate_spline(curve, levels / 255)
    return levels


def _apply_gamma(density: Scalar, gamma: float, threshold: float) -> Scalar:
    """Apply the gamma curve, blended into a line below `threshold` to suppress isolated points."""
    curve = np.exp(np.log(density) / gamma)  # NumPy vectorizes these on more CPUs than a power
    if threshold < _EPSILON:
        return curve
    fraction = np.minimum(density / threshold, 1)
    line = fraction * np.float32(threshold) ** (1 / gamma)
    return np.where(fraction < 1, line + fraction * (curve - line), curve)


def _compress_highlights(levels: list[Scalar], power: float) -> list[Scalar]:
    """Scale a color above 255 into range, and desaturate it if `power` > 0."""
    if power <= -1:
        return levels
    gain = 255 / reduce(np.maximum, levels, 255)
    if power < 0:
        return [level * (-power + (1 + power) * gain) for level in levels]
    whiteness = 1 - gain**power
    return [level * gain + (255 - level * gain) * whiteness for level in levels]


def _shift_saturation(levels: list[Scalar], shift: float) -> list[Scalar]:
    """Add `shift` to the HSL saturation of a color; gray has no hue, and stays."""
    low, high = reduce(np.minimum, levels), reduce(np.maximum, levels)
    lightness, chroma = (low + high) / 2, high - low
    max_chroma = 255 - np.abs(low + high - 255)
    gain = np.clip(chroma + shift * max_chroma, 0, max_chroma) / np.maximum(chroma, 1e-3)
    return [np.clip(lightness + (level - lightness) * gain, 0, 255) for level in levels]


def _evaluate_spline(control_points: Sequence[float], levels: FloatArray) -> FloatArray:
    """Evaluate Fractorium's cubic spline, whose second derivatives are local estimates."""
    knots, indices = np.unique(control_points[::2], return_index=True)
    values, widths = np.array(control_points[1::2])[indices], np.diff(knots)
    # The second derivative is 0 at both ends, as in a natural spline.
    curvatures = np.pad(3 * np.diff(np.diff(values) / widths) / (widths[1:] + widths[:-1]), 1)

    # Within a segment, the spline is the chord plus a cubic that vanishes at both knots.
    levels = np.clip(levels, knots[0], knots[-1])
    segment = np.clip(np.searchsorted(knots, levels) - 1, 0, len(widths) - 1)
    t = (levels - knots[segment]) / widths[segment]
    bend = (2 - t) * curvatures[segment] + (1 + t) * curvatures[segment + 1]
    line = np.interp(levels, knots, values)
    return np.asarray(np.clip(line - widths[segment] ** 2 / 6 * t * (1 - t) * bend, 0, 1))
