"""The right margin of a flat leaf or petal of length 1, whose midrib is the y axis.

A pinnate blade has its lobes along the midrib, as an oak leaf does. A palmate blade has them around
its base, as a maple leaf does. The constants are chosen for a natural appearance.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray

_SAMPLE_COUNT = 2001
# The position of each sample of a pinnate margin along the midrib; it is dense at both ends.
_POSITIONS = (1 - np.cos(np.linspace(0, np.pi, _SAMPLE_COUNT))) / 2

_HEART_EXPONENT = 5  # confines the lobes of a heart shape to the base
_TERMINAL_LOBE = 0.6  # the part of a pinnate lobe that remains at the tip
_CUSP_ROUNDING = 0.06  # the minimum of the rectified sine between pinnate lobes
_LOBE_SWEEP = 0.3  # the shear of pinnate lobes toward the tip
_SWEEP_EXPONENT = 3  # ends that shear near the tip
_PALMATE_FALLOFF = 0.62  # the fraction of the radius that is lost at 180 degrees from the midrib
_FALLOFF_EXPONENT = 1.5

# An exponent below 1 widens the lobes, and narrows the sinuses between them.
_PINNATE_EXPONENT = 0.55
_PALMATE_EXPONENT = 0.62


class Margin(NamedTuple):
    """Points of a margin from the base to the tip. The scale of `x` is arbitrary."""

    x: FloatArray
    y: FloatArray
    midrib_y: FloatArray  # where a straight vein from each point meets the midrib


def trace_pinnate(widest: float, base: float, tip: float, heart: float, notch: float) -> Margin:
    """Trace two arcs that meet at the widest point. The parameters are the settings of `Blade`."""
    is_basal = widest > _POSITIONS
    # 1 at the base and at the tip, and 0 at the widest point.
    distances = np.abs(_POSITIONS - widest) / np.where(is_basal, widest, 1 - widest)
    x = (1 - distances**2).clip(0) ** np.where(is_basal, base, tip)

    heart_depths = heart * x * (1 - _POSITIONS) ** _HEART_EXPONENT
    notch_depths = np.where(is_basal, 0, notch * distances * (1 - x) ** 2)
    return Margin(x, _POSITIONS - heart_depths - notch_depths, _POSITIONS * (1 - notch))


def cut_pinnate_lobes(outline: Margin, lobe_count: int, depth: float, width: float) -> Margin:
    """Multiply a pinnate `outline` by a rectified sine, and shear the lobes toward the tip.

    `depth` is the fraction of the width that a sinus removes. `width` is that of the blade.
    """
    phases = np.pi * (lobe_count + _TERMINAL_LOBE) * _POSITIONS
    profile = np.hypot(np.sin(phases), _CUSP_ROUNDING) ** _PINNATE_EXPONENT
    x = outline.x * (1 - depth * (1 - profile))
    y = outline.y + _LOBE_SWEEP * width * x * (1 - _POSITIONS**_SWEEP_EXPONENT)
    return Margin(x, y, outline.midrib_y)


def trace_palmate(span: float, lobe_count: int, depth: float, tip: float) -> Margin:
    """Trace a polar curve about the base, for a blade that spreads over `span` degrees.

    `depth` is the fraction of the radius that a sinus removes. A larger `tip` sharpens the lobes.
    """
    angles = np.linspace(np.radians(span / 2), 0, _SAMPLE_COUNT)
    radii = 1 - _PALMATE_FALLOFF * (angles / np.pi) ** _FALLOFF_EXPONENT
    if lobe_count:
        # 0 on the axis of a lobe, and 1 in a sinus.
        offsets = compute_lobe_angles(angles, span, lobe_count) * 2 * lobe_count / np.radians(span)
        profile = (1 - offsets ** (1 / tip)).clip(0) ** _PALMATE_EXPONENT
        radii *= 1 - depth * (1 - profile)
    return Margin(radii * np.sin(angles), radii * np.cos(angles), np.zeros(_SAMPLE_COUNT))


def compute_lobe_angles(angles: FloatArray, span: float, lobe_count: int) -> FloatArray:
    """Convert `angles` from the midrib to angles from the nearest palmate lobe, in radians."""
    spacing = np.radians(span) / lobe_count
    phase = 0.5 if lobe_count % 2 else 0.0  # the midrib ends in a lobe, or else in a sinus
    lobe_angles: FloatArray = np.abs((angles / spacing + phase) % 1 - 0.5) * spacing
    return lobe_angles


def compute_tooth_offsets(margin: FloatArray, points_per_tooth: int, depth: float) -> FloatArray:
    """Return the displacements (n, 2) that serrate the evenly spaced points `margin` (n, 2).

    They form a sawtooth that fades at both ends. `depth` is relative to the length of a tooth.
    """
    sawtooth = np.arange(len(margin)) % points_per_tooth / (points_per_tooth - 1)
    envelope = np.sqrt(np.sin(np.pi * np.linspace(0, 1, len(margin))).clip(0))
    tangents = np.gradient(margin, axis=0) * points_per_tooth
    normals = tangents[:, ::-1] * (1, -1)
    offsets: FloatArray = (depth * sawtooth * envelope)[:, None] * (normals + tangents)
    return offsets
