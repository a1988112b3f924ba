"""The camera, sampling and tone settings of a flame, under flam3's attribute names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import parse_numbers
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_integer, check_real
from prodsys.graphics.style import DEFAULT_SIZE
from prodsys.ifs.flames.filters import FILTER_SHAPES

CURVE_NAMES = ("overall_curve", "red_curve", "green_curve", "blue_curve")


def _convert_numbers(name: str, value: Any, *bounds: float) -> tuple[float, ...]:
    with prefix_errors(name):
        values = parse_numbers(value) if isinstance(value, str) else value
    if not isinstance(values, Iterable):
        return ()  # the caller reports the expected length
    return tuple(check_real(name, number, *bounds) for number in values)


def _convert_point(name: str, value: Any) -> tuple[float, ...]:
    if len(point := _convert_numbers(name, value)) != 2:
        raise ProdsysError(f"{name} must be two numbers, x and y, got {format_excerpt(value)}")
    return point


def _convert_size(name: str, value: Any) -> tuple[int, ...]:
    """Parse a size without the pixel limit: a flame designed for print may be rendered small."""
    with prefix_errors(name):
        values = parse_numbers(re.sub("[xX×]", " ", value)) if isinstance(value, str) else value
    sides = list(values) if isinstance(values, Iterable) else [values]
    if len(sides) not in (1, 2):
        raise ProdsysError(f"{name} must be N or WxH in pixels, got {format_excerpt(value)}")
    return tuple(check_integer(name, side, minimum=1) for side in (sides[0], sides[-1]))


def _convert_gains(name: str, value: Any) -> tuple[float, ...]:
    if len(gains := _convert_numbers(name, value, 0, 1e6)) != 3:
        raise ProdsysError(f"{name} must be red, green and blue, got {format_excerpt(value)}")
    return gains


def _convert_curve(name: str, value: Any) -> tuple[float, ...]:
    numbers = _convert_numbers(name, value, -10, 10)
    if len(numbers) % 2 or not 4 <= len(numbers) <= 1024 or len(set(numbers[::2])) < 2:
        raise ProdsysError(
            f"{name} must be 2 to 512 control points as x, y, x, y, ..., not all with the same x, "
            f"got {format_excerpt(value)}"
        )
    return numbers


def _declare_curve(description: str) -> Any:
    return declare_field(None, description, convert=_convert_curve)


@dataclass(frozen=True)
class FlameSettings(Settings):
    """The settings of a `Flame`. Those from `post_symmetry_type` on are unknown to flam3."""

    size: tuple[int, int] = declare_field(
        (DEFAULT_SIZE, DEFAULT_SIZE), "Image size in pixels: `N` or `WxH`.", convert=_convert_size
    )
    center: tuple[float, float] | None = declare_field(
        None, "The point at the center of the image.", convert=_convert_point
    )
    scale: float | None = declare_field(
        None,
        "Pixels per unit at the flame's own `size`. By default, nearly all points are in view.",
        minimum=1e-30,
        maximum=1e30,
    )
    zoom: float = declare_field(
        0, "Multiplies the scale by 2^zoom and the point count by 4^zoom.", minimum=-60, maximum=60
    )
    rotate: float = declare_field(0, "Clockwise rotation in degrees.")
    quality: float = declare_field(100, "Points per pixel.", above=0, maximum=1e12)
    passes: int = declare_field(
        1, "Number of renders that share the points and are averaged.", minimum=1, maximum=1000
    )
    supersample: int = declare_field(1, "Histogram bins per pixel side.", minimum=1, maximum=16)
    filter: float = declare_field(0.5, "Spatial filter radius in pixels.", minimum=0, maximum=20)
    filter_shape: str = declare_field("gaussian", "Spatial filter kernel.", choices=FILTER_SHAPES)
    estimator_radius: float = declare_field(
        9, "Density estimation radius of sparse bins in pixels; 0 is off.", minimum=0, maximum=100
    )
    estimator_minimum: float = declare_field(
        0, "Density estimation radius of dense bins in pixels.", minimum=0, maximum=100
    )
    estimator_curve: float = declare_field(
        0.4, "The radius is divided by the bin's count to this power.", minimum=0, maximum=100
    )
    brightness: float = declare_field(4, "Factor on the log density.", minimum=0, maximum=1e12)
    gamma: float = declare_field(4, "Gamma of the tone curve.", above=0)
    gamma_threshold: float = declare_field(
        0.01, "Density below which the tone curve becomes linear.", minimum=0, maximum=1e6
    )
    vibrancy: float = declare_field(
        1, "1 applies gamma to the density, and 0 to each channel.", minimum=-1e6, maximum=1e6
    )
    highlight_power: float = declare_field(
        -1,
        "-1 clips each channel. From 0 up, highlights keep their hue and fade to white.",
        minimum=-1e6,
        maximum=1e6,
    )
    palette_mode: str = declare_field(
        "step",
        "Interpolation between palette entries. `nearest` is JWildfire's round(254*color).",
        choices=("step", "linear", "nearest"),
    )
    post_symmetry_type: str = declare_field(
        "none",
        "Plot rotated (`point`) or mirrored copies of each point, after the final xform.",
        choices=("none", "point", "x_axis", "y_axis"),
    )
    post_symmetry_order: int = declare_field(3, "Number of rotated copies.", minimum=1, maximum=1e6)
    post_symmetry_centre_x: float = declare_field(0, "x of the center of symmetry.")
    post_symmetry_centre_y: float = declare_field(0, "y of the center of symmetry.")
    post_symmetry_distance: float = declare_field(1.25, "Gap between the mirrored copies.")
    post_symmetry_rotation: float = declare_field(6, "Rotation of each mirrored copy in degrees.")
    preserve_z: bool = declare_field(False, "2D variations multiply z by their weight, not by 0.")
    cam_yaw: float = declare_field(0, "Rotation of the 3D camera about z in radians.")
    cam_roll: float = declare_field(0, "Rotation about y in radians, after the yaw.")
    cam_pitch: float = declare_field(0, "Rotation about x in radians, after the roll.")
    cam_persp: float = declare_field(0, "Perspective: x and y are divided by 1 - cam_persp*depth.")
    cam_zpos: float = declare_field(0, "The z that is in focus.")
    cam_dof: float = declare_field(0, "Depth of field: the blur radius at a defocus of 10.")
    cam_model: str = declare_field(
        "apophysis",
        "`apophysis` subtracts `cam_zpos` from z. `jwildfire` blurs only beyond the depth "
        "`cam_zpos`, clips points behind the camera, and offsets the image by half a bin.",
        choices=("apophysis", "jwildfire"),
    )
    blur_curve: float = declare_field(
        0,
        "If positive, depth of field grows with the squared distance from the axis, over this.",
        minimum=0,
    )
    contrast: float = declare_field(
        1,
        "Divides the density before the logarithm and multiplies it after.",
        minimum=1e-6,
        maximum=1e6,
    )
    low_density_brightness: float = declare_field(
        0,
        "Over quality*(n + 1), this is added to the log density of a bin of n points.",
        minimum=-1e6,
        maximum=1e6,
    )
    color_gain: tuple[float, float, float] = declare_field(
        (1, 1, 1), "Factors on red, green and blue before the tone curve.", convert=_convert_gains
    )
    saturation: float = declare_field(
        1, "This minus 1 is added to each pixel's HSL saturation.", minimum=0
    )
    overall_curve: tuple[float, ...] | None = _declare_curve(
        "Control points x, y, x, y, ... in [0, 1] of a spline that maps each channel's level."
    )
    red_curve: tuple[float, ...] | None = _declare_curve("The same for red, after `overall_curve`.")
    green_curve: tuple[float, ...] | None = _declare_curve("The same for green.")
    blue_curve: tuple[float, ...] | None = _declare_curve("The same for blue.")


_SETTING_NAMES = tuple(FlameSettings.get_specs())
FLAM3_SETTING_NAMES = _SETTING_NAMES[: _SETTING_NAMES.index("post_symmetry_type")]
