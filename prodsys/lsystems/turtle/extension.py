"""The turtle's commands for organs, generalized cylinders and declared tropisms.

The interpreter loop stores its frame in ``states[depth]`` before it calls these functions. They
record a *placement* for each instance of an organ, and the control points of each cylinder.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.kernels import inner
from prodsys.graphics.vectors import Vector, dot, scale_vector
from prodsys.lsystems.turtle import actions, state
from prodsys.lsystems.turtle.control_points import sweep_line
from prodsys.lsystems.turtle.rotations import apply_tropism
from prodsys.lsystems.turtle.state import NO_INDEX, load_frame, load_vector, store_frame
from prodsys.lsystems.turtle.tropisms import apply_declared_tropisms

MAX_ORGAN_PARAMETERS = 3

PLACEMENT_DTYPE = np.dtype(
    [
        ("transform", np.float64, (3, 4)),  # from the organ's coordinates to the world's
        ("angle", np.float64),  # the value of the shape's `parameter`, if `has_angle` holds
        ("organ", np.int32),
        ("color", np.float64),
        ("back_color", np.float64),
        ("texture", np.int32),
        ("has_angle", np.bool_),
        ("has_excess_parameters", np.bool_),
    ],
    align=True,
)


class Invocation(NamedTuple):
    """A module that the turtle executes."""

    action: int
    amount: float
    operand: int
    parameters: FloatArray
    maturity: float  # between two derivation steps, the fraction of the action to execute


class TurtleExtension(NamedTuple):
    """The input tables and output buffers of the extended commands."""

    end_points: FloatArray  # (organs, 3): the point of each organ to which the turtle moves
    twists: BoolArray  # (organs,): whether a cylinder's contour follows the turtle's rolls
    tropisms: FloatArray | None  # one row for each declared tropism
    tropism: Vector  # the `tropism` setting
    is_cpfg: bool
    placements: NDArray[np.void]  # (capacity,) of PLACEMENT_DTYPE
    placement_count: IntArray  # (1,)
    points: FloatArray  # (capacity, POINT_SIZE)
    point_count: IntArray  # (1,)


@inner
def execute_extended_command(
    extension: TurtleExtension,
    states: FloatArray,
    depth: int,
    command: Invocation,
    is_in_polygon: bool,
) -> int:
    """Execute the extended part of `command`, and return the action that remains."""
    action, amount, operand, parameters, maturity = command
    if action <= actions.LAST_MOVE:
        is_line, is_cpfg = action in (actions.LINE, actions.EDGE), extension.is_cpfg
        if is_line or is_cpfg:
            apply_declared_tropisms(extension.tropisms, states, depth, maturity, not is_cpfg)
        # A line of a generalized cylinder is a jump, which `finish_extended_move` then sweeps.
        is_swept = states[depth, state.CONTOUR] != NO_INDEX and not (is_in_polygon or is_cpfg)
        return actions.JUMP if is_line and is_swept else action

    if action in actions.ORGAN_ACTIONS:
        _draw_organ(extension, states, depth, command)
    elif action == actions.SET_VALUE:
        states[depth, operand] = maturity * amount + (1 - maturity) * states[depth, operand]
    elif action == actions.SELECT_CYLINDER:  # a parameter is the width, or 0 for plain lines
        if states[depth, state.CONTOUR] != operand:
            states[depth, state.LAST_POINT] = NO_INDEX
        states[depth, state.CONTOUR] = operand if amount else NO_INDEX
        states[depth, state.TWISTS] = extension.twists[operand]
        if len(parameters) and amount:
            width = maturity * amount + (1 - maturity) * states[depth, state.WIDTH]
            states[depth, state.WIDTH] = min(max(width, 0.0), state.MAX_WIDTH)
    else:
        return action
    return actions.NO_OP


@inner
def finish_extended_move(
    extension: TurtleExtension,
    states: FloatArray,
    depth: int,
    command: Invocation,
    executed_action: int,
    length: float,
) -> None:
    """Add a line of `length` to its generalized cylinder, and apply the `tropism` setting."""
    is_line = command.action in actions.LINE_ACTIONS
    if is_line and executed_action == actions.JUMP:
        sweep_line(extension.points, extension.point_count, states, depth, length)
    else:
        states[depth, state.LAST_POINT] = NO_INDEX
    if is_line:
        position, heading, left, up = load_frame(states, depth)
        elasticity = command.maturity * states[depth, state.ELASTICITY]
        tropism = scale_vector(extension.tropism, elasticity)
        heading, left, up = apply_tropism(heading, left, up, tropism)
        store_frame(states, depth, (position, heading, left, up))


@inner
def place_organ(
    extension: TurtleExtension, states: FloatArray, depth: int, organ: int, scale: Vector
) -> Any:
    """Append a placement of `organ` in the turtle's frame, and return that record.

    The organ's y axis is the heading, and `scale` has a factor for each of its axes.
    """
    placement = extension.placements[extension.placement_count[0]]
    extension.placement_count[0] += 1
    position, heading, left, up = load_frame(states, depth)
    sign = -1.0 if extension.is_cpfg else 1.0  # cpfg's up vector is the opposite of ABOP's
    transform = placement.transform
    for axis in range(3):
        transform[axis, 0] = -sign * scale[0] * left[axis]
        transform[axis, 1] = scale[1] * heading[axis]
        transform[axis, 2] = sign * scale[2] * up[axis]
        transform[axis, 3] = position[axis]
    placement.organ, placement.texture = organ, states[depth, state.TEXTURE]
    placement.color = states[depth, state.COLOR]
    placement.back_color = states[depth, state.BACK_COLOR]
    placement.has_angle = placement.has_excess_parameters = False
    return placement


@inner
def _draw_organ(
    extension: TurtleExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Place an organ, and move to its end point.

    The module's parameters are a size, a size and an angle, or one size for each axis.
    """
    action, amount, organ, parameters, maturity = command
    unit = maturity * states[depth, state.STEP]
    is_in_steps = len(parameters) > 0 or action == actions.ORGAN
    x_size = y_size = z_size = (
        amount * unit if is_in_steps else maturity * states[depth, state.WIDTH]
    )
    if action == actions.ORGAN and len(parameters) >= MAX_ORGAN_PARAMETERS:
        y_size, z_size = unit * parameters[1], unit * parameters[2]
    placement = place_organ(extension, states, depth, organ, (x_size, y_size, z_size))

    x, y, z = load_vector(extension.end_points, organ, 0)
    if not extension.is_cpfg:
        placement.has_excess_parameters = len(parameters) > MAX_ORGAN_PARAMETERS
        if len(parameters) == 2:
            placement.angle, placement.has_angle = parameters[1], True
    elif y_size and z_size:  # cpfg scales the end point uniformly
        y, z = y * x_size / y_size, z * x_size / z_size

    transform, end = placement.transform, (x, y, z)
    for axis in range(3):
        coefficients = transform[axis, 0], transform[axis, 1], transform[axis, 2]
        states[depth, state.POSITION + axis] += dot(coefficients, end)
        if action == actions.UNROTATED_ORGAN:  # keep only the scale and the translation
            for column in range(3):
                transform[axis, column] = x_size if column == axis else 0.0
    if dot(end, end) > 0:  # the turtle has left its last segment
        states[depth, state.PARENT] = NO_INDEX
