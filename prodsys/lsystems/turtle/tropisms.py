"""Declared tropisms, which turn the heading without rolling the turtle about it, as in cpfg."""

import math

from prodsys.core.arrays import FloatArray
from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector, add_scaled, cross, dot, normalize, scale_vector
from prodsys.lsystems.turtle import state
from prodsys.lsystems.turtle.rotations import apply_tropism, rotate_axes, transport_vector
from prodsys.lsystems.turtle.state import HEADING, LEFT, UP, load_frame, load_vector, store_vector

# The columns of the table of tropisms.
DIRECTION = 0  # a vector, scaled by the intensity
COS, SIN = 3, 4  # of the angle to that direction at which the bending stops
IS_TORQUE = 5

# A cross product whose squared length is below these belongs to parallel vectors.
_MIN_SQUARED_TURN = 1e-12  # of two headings
_MIN_SQUARED_NORMAL = 1e-14  # of the heading and a tropism's direction
_MIN_BEND = 1e-6  # in radians


@inner
def store_axes(states: FloatArray, depth: int, heading: Vector, up: Vector) -> None:
    """Store the unit vector `heading`, and the perpendicular up vector that is nearest to `up`."""
    left = normalize(cross(up, heading))
    if dot(left, left) < 0.5:  # `up` is parallel to `heading`
        left = load_vector(states, depth, LEFT)
    store_vector(states, depth, HEADING, heading)
    store_vector(states, depth, LEFT, left)
    store_vector(states, depth, UP, cross(heading, left))


@inner
def keep_roll(states: FloatArray, depth: int) -> None:
    """Make the current axes those from which `turn_without_roll` starts."""
    store_vector(states, depth, state.LINE_HEADING, load_vector(states, depth, HEADING))
    store_vector(states, depth, state.LINE_UP, load_vector(states, depth, UP))


@inner
def turn_without_roll(states: FloatArray, depth: int, heading: Vector) -> None:
    """Set the heading, and carry the up vector over from the last line."""
    up = load_vector(states, depth, UP)
    line_heading = load_vector(states, depth, state.LINE_HEADING)
    axis = cross(heading, line_heading)
    if dot(axis, axis) > _MIN_SQUARED_TURN:
        up = transport_vector(load_vector(states, depth, state.LINE_UP), line_heading, heading)
    store_axes(states, depth, heading, up)


@inner
def apply_declared_tropisms(
    tropisms: FloatArray | None, states: FloatArray, depth: int, maturity: float, keeps_roll: bool
) -> None:
    """Bend the heading toward the sum of the tropisms, and roll toward that of the torques.

    Without `keeps_roll`, bending undoes any roll since the last line, as it does in cpfg.
    """
    if tropisms is None:  # Numba then compiles nothing below
        return
    _, heading, left, up = load_frame(states, depth)
    pull = torque = (0.0, 0.0, 0.0)
    for row in range(len(tropisms)):
        direction = load_vector(tropisms, row, DIRECTION)
        elasticity = maturity * states[depth, state.TROPISM_ELASTICITIES + row]
        if tropisms[row, IS_TORQUE]:
            torque = add_scaled(torque, elasticity, direction)
            continue
        # The target lies in the plane of the heading and the direction, at the tropism's angle.
        normal = cross(heading, direction)
        normal = normalize(normal) if dot(normal, normal) > _MIN_SQUARED_NORMAL else left
        sideways = cross(direction, normal)
        pull = add_scaled(pull, elasticity * tropisms[row, COS], direction)
        pull = add_scaled(pull, elasticity * tropisms[row, SIN], sideways)

    angle = math.hypot(dot(pull, left), dot(pull, up))
    if angle > _MIN_BEND:
        if keeps_roll:
            keep_roll(states, depth)
        pull = scale_vector(pull, min(1 / angle, 1.0))  # at most one radian
        turn_without_roll(states, depth, normalize(apply_tropism(heading, left, up, pull)[0]))
    if dot(torque, torque) > 0:
        left, up = load_vector(states, depth, LEFT), load_vector(states, depth, UP)
        angle = min(max(dot(torque, left), -1.0), 1.0)
        up, left = rotate_axes(up, left, math.cos(angle), math.sin(angle))
        store_vector(states, depth, LEFT, left)
        store_vector(states, depth, UP, up)
        keep_roll(states, depth)
