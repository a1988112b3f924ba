"""Rotations of the turtle's axes: heading, left and up, which are orthonormal."""

import math
from typing import Any

import numpy as np

from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector, add_scaled, dot, normalize, scale_vector
from prodsys.lsystems.turtle import actions
from prodsys.lsystems.turtle.state import Frame

Axes = tuple[Vector, Vector, Vector]

_MIN_BEND = 1e-12  # in radians; a smaller bend has no reliable direction
_MIN_TILT = 1e-9  # the sine of the angle to the vertical, below which a heading is vertical


@inner
def compute_cos_sin(degrees: float) -> tuple[float, float]:
    """Return values that are exact at right angles, so that lattices and planes stay exact."""
    radians = math.radians(degrees)
    cos, sin = math.cos(radians), math.sin(radians)
    if degrees == 90.0 * np.rint(degrees / 90.0):
        return np.rint(cos), np.rint(sin)
    return cos, sin


@inner
def rotate_axes(first: Vector, second: Vector, cos: float, sin: float) -> tuple[Vector, Vector]:
    """Rotate two axes in their plane, turning `first` toward `second`."""
    return (
        add_scaled(scale_vector(first, cos), sin, second),
        add_scaled(scale_vector(second, cos), -sin, first),
    )


@inner
def turn_frame(frame: Frame, action: int, degrees: float, yaw_sign: float, last_turn: Any) -> Frame:
    """Execute a pitch, a roll, a yaw or a reversal.

    A letter usually repeats its angle, so the record `last_turn` caches its cosine and sine.
    """
    if degrees != last_turn.degrees:
        last_turn.degrees = degrees
        last_turn.cos, last_turn.sin = compute_cos_sin(degrees)
    position, heading, left, up = frame
    cos, sin = last_turn.cos, last_turn.sin
    if action == actions.PITCH:
        heading, up = rotate_axes(heading, up, cos, sin)
    elif action == actions.ROLL:
        left, up = rotate_axes(left, up, cos, sin)
    else:
        sin *= yaw_sign if action == actions.YAW else 1.0
        heading, left = rotate_axes(heading, left, cos, sin)
    return position, heading, left, up


@inner
def apply_tropism(heading: Vector, left: Vector, up: Vector, tropism: Vector) -> Axes:
    """Rotate the axes toward `tropism` by ``|heading x tropism|`` radians, as in ABOP."""
    leftward, upward = dot(tropism, left), dot(tropism, up)
    angle = math.sqrt(leftward * leftward + upward * upward)
    if angle > _MIN_BEND:  # roll the left vector toward the tropism, yaw, and roll back
        left, up = rotate_axes(left, up, leftward / angle, upward / angle)
        heading, left = rotate_axes(heading, left, math.cos(angle), math.sin(angle))
        left, up = rotate_axes(left, up, leftward / angle, -upward / angle)
    return heading, left, up


@inner
def level_axes(frame: Frame) -> Frame:
    """Roll until left is horizontal and up points upward, unless the heading is vertical."""
    position, heading, left, up = frame
    tilt = math.sqrt(left[1] * left[1] + up[1] * up[1])
    if tilt > _MIN_TILT:
        left, up = rotate_axes(left, up, up[1] / tilt, -left[1] / tilt)
    return position, heading, left, up


@inner
def transport_vector(vector: Vector, source: Vector, target: Vector) -> Vector:
    """Apply the shortest rotation from `source` to `target` to a perpendicular `vector`.

    This is parallel transport. For such a vector, it equals a reflection along their bisector.
    """
    bisector = normalize(add_scaled(source, 1.0, target))
    return add_scaled(vector, -2 * dot(vector, bisector), bisector)
