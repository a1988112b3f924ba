"""The base classes of organ shapes.

A shape's axes are those of the turtle at its start: x to the right, y along the heading, z up.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.limits import check_limit
from prodsys.core.settings import Settings, declare_field
from prodsys.graphics.geometry import Mesh
from prodsys.lsystems.organs.tessellation import merge_meshes, transform_mesh

Numbers = tuple[float, ...]

MAX_ANGLE = 720

_SEPARATORS = str.maketrans("()[],;", "      ")
_AXIS_KNOT_COUNT = 129  # the points at which a curled axis is integrated
_X, _Y, _Z = 0, 1, 2


def _check_numbers(group_size: int, max_groups: float, name: str, value: Any) -> Numbers:
    try:
        parts = value.translate(_SEPARATORS).split() if isinstance(value, str) else value
        numbers = np.array(parts, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise ProdsysError(f"{name} must be numbers, got {format_excerpt(value)}") from None
    if not (np.abs(numbers) < 1e30).all():
        raise ProdsysError(f"{name} must be finite and below 1e30, got {format_excerpt(value)}")
    if len(numbers) % group_size or not 0 < len(numbers) <= group_size * max_groups:
        expected = group_size if max_groups == 1 else f"a positive multiple of {group_size}"
        raise ProdsysError(f"{name} must have {expected} numbers, got {len(numbers)}")
    return tuple(numbers.tolist())


def declare_numbers(default: Numbers | None, description: str, group_size: int) -> Any:
    """Declare a flat tuple of points with `group_size` coordinates each."""
    convert = partial(_check_numbers, group_size, math.inf)
    return declare_field(default, description, convert=convert)


def declare_vector(default: Numbers | None, description: str) -> Any:
    """Declare a tuple of three coordinates."""
    return declare_field(default, description, convert=partial(_check_numbers, 3, 1))


def declare_angle(default: float, description: str) -> Any:
    """Declare an angle in degrees."""
    return declare_field(default, description, minimum=-MAX_ANGLE, maximum=MAX_ANGLE)


def declare_fraction(default: float, description: str) -> Any:
    """Declare a number from 0 to 1."""
    return declare_field(default, description, minimum=0, maximum=1)


def _build_rotation(source_axis: int, target_axis: int, degrees: float) -> FloatArray:
    """Return the matrix that turns `source_axis` toward `target_axis`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    rotation, axes = np.eye(3), [source_axis, target_axis]
    rotation[np.ix_(axes, axes)] = [[cos, -sin], [sin, cos]]
    return rotation


@dataclass(frozen=True)
class Shape(Settings):
    """The settings of every organ that is drawn as instances of one mesh."""

    count: int = declare_field(
        1, "Copies around the heading, as in a whorl of petals.", minimum=1, maximum=1000
    )
    pitch: float = declare_angle(0.0, "Degrees between each copy and the heading, as by `&`.")
    closing: float = declare_angle(0.0, "Degrees by which `pitch` falls from first to last copy.")
    divergence: float | None = declare_field(
        None, "Degrees between successive copies, as by `/`. By default they are evenly spaced."
    )
    rise: float = declare_field(
        0.0, "The distance along the heading that the copies cover.", minimum=0, maximum=1e6
    )
    scale: float = declare_field(1.0, "Factor of the size of each copy.", above=0, maximum=1e30)
    taper: float = declare_field(
        1.0, "The size of the last copy relative to the first.", above=0, maximum=100
    )
    detail: float = declare_field(
        1.0, "Factor of the number of mesh rows and columns.", minimum=0.1, maximum=8
    )
    parameter: str = declare_field(
        "curl",
        "The angle that a module's second parameter sets, to the nearest degree.",
        choices=("curl", "pitch", "twist", "fold", "cup"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parameter not in ("curl", *self.get_specs()):
            raise ProdsysError(f"parameter must be a setting of this shape, got {self.parameter!r}")

    @property
    def is_solid(self) -> bool:
        """Whether the mesh encloses a volume."""
        return False

    @property
    def end_point(self) -> FloatArray:
        """The point to which the turtle moves after it draws the organ."""
        return np.zeros(3)

    def build_copy(self) -> Mesh:
        """Return the mesh of one copy, before `scale` and `pitch` apply."""
        raise NotImplementedError

    def build_mesh(self) -> Mesh:
        """Return the mesh of all copies."""
        mesh = self.build_copy()
        if not len(mesh.triangles):
            raise ProdsysError("the organ has no triangle with an area")
        check_limit("segments", len(mesh.triangles) * self.count, "the organ", "lower its count")
        divergence = 360 / self.count if self.divergence is None else self.divergence
        copies = []
        for index, fraction in enumerate(np.linspace(0, 1, self.count)):
            roll = _build_rotation(_X, _Z, divergence * index)
            rotation = roll @ _build_rotation(_Z, _Y, self.pitch - self.closing * fraction)
            offset = np.array([0, self.rise * index / self.count, 0])
            scale = self.scale * (1 + (self.taper - 1) * fraction)
            copies.append(transform_mesh(mesh, rotation, offset, scale))
        return merge_meshes(copies)

    def scale_resolution(self, count: float) -> int:
        """Return `count` intervals multiplied by `detail`, and at least one."""
        return math.ceil(count * self.detail)


@dataclass(frozen=True)
class BentShape(Shape):
    """A shape of length 1 whose axis bends and twists."""

    curl: float = declare_angle(0.0, "Degrees by which the axis bends down from base to tip.")
    curl_power: float = declare_field(
        1.4, "1 bends the axis evenly; larger values bend mostly the tip.", minimum=0.1, maximum=10
    )
    twist: float = declare_angle(0.0, "Degrees by which the tip is rolled about the axis.")

    def bend_points(self, x: FloatArray, y: FloatArray, z: FloatArray) -> FloatArray:
        """Apply `twist` and `curl`, which keep the length of the y axis."""
        # Twist: rotate about the y axis, by an angle that is proportional to y.
        cos, sin = np.cos(np.radians(self.twist) * y), np.sin(np.radians(self.twist) * y)
        x, z = x * cos + z * sin, z * cos - x * sin

        # Curl: integrate the unit tangent by the midpoint rule to get the bent axis. A complex
        # number holds y and z.
        knots, arc_length = np.linspace(0, 1, _AXIS_KNOT_COUNT), y.clip(0, 1)
        midpoint_tangents, tangents = (
            np.exp(-1j * np.radians(self.curl) * fractions**self.curl_power)
            for fractions in ((knots[1:] + knots[:-1]) / 2, arc_length)
        )
        axis = np.interp(
            arc_length, knots, np.append(0, midpoint_tangents.cumsum() / len(midpoint_tangents))
        )

        # Offset each point by z along the normal, and along the tangent if y is outside [0, 1].
        points = axis + tangents * (y - arc_length + 1j * z)
        return np.stack(np.broadcast_arrays(x, points.real, points.imag), axis=-1)
