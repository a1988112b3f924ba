"""Procedural textures. Each is a factor of at most 1 that multiplies the colour of a material.

A pattern maps texture coordinates u and v, of shape (side, side), to RGB of shape (side, side, 3).
It computes the coverage of its marks from lines and noise, and blends two colours by it. Lengths
are fractions of the texture's side. All coefficients are chosen for their appearance.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from prodsys.core.arrays import ByteArray, FloatArray

_SIDE = 256
_SPECTRUM_EXPONENT = 1.25  # of the low-pass filter of the noise
_WHITE = (1.0, 1.0, 1.0)


@cache
def draw_pattern(name: str) -> ByteArray:
    """Return the RGBA pixels of the pattern `name`, with the top row (v = 1) first."""
    centers = (np.arange(_SIDE) + 0.5) / _SIDE
    u, v = np.meshgrid(centers, centers[::-1])
    pixels = np.full((_SIDE, _SIDE, 4), 255, np.uint8)
    pixels[..., :3] = (255 * PATTERNS[name](u, v).clip(0, 1)).round()
    return pixels


def _generate_noise(*, seed: int, u_cycles: float, v_cycles: float) -> FloatArray:
    """Return tileable Gaussian noise of unit variance, by spectral synthesis.

    The phases are random, and the amplitudes fall off beyond `u_cycles` and `v_cycles` per tile.
    """
    frequencies = np.fft.fftfreq(_SIDE, 1 / _SIDE)
    radii = np.hypot(frequencies / u_cycles, frequencies[:, None] / v_cycles)
    phases = np.random.default_rng(seed).random((_SIDE, _SIDE))
    spectrum = np.exp(2j * np.pi * phases) / (1 + radii**2) ** _SPECTRUM_EXPONENT
    noise = np.fft.ifft2(spectrum).real
    standardized: FloatArray = (noise - noise.mean()) / noise.std()
    return standardized


def _threshold_noise(noise: FloatArray, *, level: float, sharpness: float) -> FloatArray:
    """Return a coverage that is 0 where `noise` equals `level`, and rises at `sharpness`."""
    return (noise - level) * sharpness


def _draw_line(distances: FloatArray, *, width: float | FloatArray) -> FloatArray:
    """Return the coverage of a line with a Gaussian profile, at `distances` from its centre."""
    return np.exp(-((distances / width) ** 2))


def _draw_parallel_lines(phases: FloatArray, *, width: float | FloatArray) -> FloatArray:
    """Return the coverage of one line in each unit of `phases`, which is also that of `width`."""
    return _draw_line(phases % 1 - 0.5, width=width)


def _blend_colors(
    coverage: FloatArray, *, base: tuple[float, ...], mark: tuple[float, ...]
) -> FloatArray:
    """Blend from the RGB `base` to the RGB `mark` as `coverage` goes from 0 to 1."""
    colors: FloatArray = base + coverage.clip(0, 1)[..., None] * np.subtract(mark, base)
    return colors


def _draw_bark(u: FloatArray, v: FloatArray) -> FloatArray:
    """Draw fissures along the zero contours of noise that is stretched along v, over a grain."""
    base_coverage = 0.15
    fissure_strength = 0.7
    grain_strength = 0.13

    fissures = _draw_line(_generate_noise(seed=1, u_cycles=9, v_cycles=1.6), width=0.45)
    grain = _generate_noise(seed=2, u_cycles=40, v_cycles=14)
    coverage = base_coverage + fissure_strength * fissures + grain_strength * grain
    return _blend_colors(coverage, base=_WHITE, mark=(0.5, 0.47, 0.45))


def _draw_birch(u: FloatArray, v: FloatArray) -> FloatArray:
    """Draw thin horizontal lenticels, and larger scars with ragged edges."""
    raggedness = 0.3

    dashes = _generate_noise(seed=3, u_cycles=4, v_cycles=36)
    lenticels = _threshold_noise(dashes, level=1.3, sharpness=1.5)
    blotches = _generate_noise(seed=4, u_cycles=2.5, v_cycles=5)
    blotches += raggedness * _generate_noise(seed=5, u_cycles=10, v_cycles=40)
    scars = _threshold_noise(blotches, level=1.4, sharpness=4)
    return _blend_colors(np.maximum(lenticels, scars), base=_WHITE, mark=(0.22, 0.2, 0.19))


def _draw_veins(u: FloatArray, v: FloatArray) -> FloatArray:
    """Draw a midrib at u = 0.5 that tapers toward the tip, and lateral veins on a mottled blade."""
    vein_strength = 1.2
    base_coverage = 0.1
    mottling_strength = 0.05

    base_width, tip_width = 0.026, 0.01
    midrib = _draw_line(u - 0.5, width=base_width + (tip_width - base_width) * v)
    veins = np.maximum(midrib, _draw_lateral_veins(u, v))
    mottling = _generate_noise(seed=6, u_cycles=8, v_cycles=8)
    coverage = base_coverage + vein_strength * veins + mottling_strength * mottling
    return _blend_colors(coverage, base=(0.8, 0.84, 0.8), mark=(1, 1, 0.95))


def _draw_lateral_veins(u: FloatArray, v: FloatArray) -> FloatArray:
    """Return the coverage of alternate veins that slant toward the tip, and fade outward."""
    veins_per_side = 8
    slant = 0.5
    slant_exponent = 0.8  # below 1, so that a vein is steepest at the midrib
    right_side_phase = 0.4
    inner_width = 0.075  # relative to the spacing of the veins
    narrowing = 0.07  # per unit of distance from the midrib
    inner_strength = 0.7

    distances = np.abs(u - 0.5)
    phases = veins_per_side * (v - slant * distances**slant_exponent)
    phases += np.where(u > 0.5, right_side_phase, 0)
    lines = _draw_parallel_lines(phases, width=inner_width - narrowing * distances)
    coverage: FloatArray = inner_strength * (1 - distances) * lines
    return coverage


def _draw_stripes(u: FloatArray, v: FloatArray) -> FloatArray:
    """Draw parallel veins along v, with a midrib and faint streaks."""
    vein_count = 13
    base_coverage = 0.2
    vein_strength = 0.4
    midrib_strength = 0.5
    streak_strength = 0.12

    veins = vein_strength * _draw_parallel_lines(vein_count * u, width=0.2)
    midrib = midrib_strength * _draw_line(u - 0.5, width=0.02)
    streaks = streak_strength * _generate_noise(seed=7, u_cycles=24, v_cycles=1)
    coverage = base_coverage + veins + midrib + streaks
    return _blend_colors(coverage, base=_WHITE, mark=(0.8, 0.8, 0.76))


def _draw_spots(u: FloatArray, v: FloatArray) -> FloatArray:
    """Draw dark spots, scattered over the basal part of a petal, over faint stripes."""
    spot_count = 46
    aspect_ratio = 2  # a petal stretches its texture along v
    edge_exponent = 4  # of a super-Gaussian, whose edge is sharper than a Gaussian's
    minima = (0.14, 0.14, 0.012)  # of a spot's u, v and radius
    maxima = (0.86, 0.62, 0.028)

    coverage = np.zeros_like(u)
    spots = np.random.default_rng(seed=8).uniform(minima, maxima, (spot_count, 3))
    for center_u, center_v, radius in spots:
        distances = np.hypot(u - center_u, aspect_ratio * (v - center_v))
        coverage += np.exp(-((distances / radius) ** edge_exponent))
    faint_stripes: FloatArray = np.sqrt(_draw_stripes(u, v))
    return faint_stripes * _blend_colors(coverage, base=_WHITE, mark=(0.42, 0.12, 0.16))


PATTERNS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "bark": _draw_bark,
    "birch": _draw_birch,
    "veins": _draw_veins,
    "stripes": _draw_stripes,
    "spots": _draw_spots,
}
