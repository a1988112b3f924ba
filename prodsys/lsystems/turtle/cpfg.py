"""The actions that only cpfg's turtle has. Like those of `extension`, they work on `states`."""

import math
from typing import NamedTuple

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.kernels import inner
from prodsys.graphics.vectors import dot, normalize, scale_vector
from prodsys.lsystems.turtle import actions, state
from prodsys.lsystems.turtle.control_points import append_point
from prodsys.lsystems.turtle.extension import Invocation, TurtleExtension, place_organ
from prodsys.lsystems.turtle.rotations import rotate_axes
from prodsys.lsystems.turtle.state import LAST_POINT, NO_INDEX, STEP, WIDTH, load_frame, store_frame
from prodsys.lsystems.turtle.tropisms import keep_roll, store_axes, turn_without_roll

_DEFAULT_STRIP_COUNT = 4  # the faces along one span of a curve
_MIN_WIDTH = 1e-7
_COLOR_COUNT = 256  # a colour index wraps around


class CpfgExtension(NamedTuple):
    """What cpfg's turtle needs besides a `TurtleExtension`."""

    frustum_organ: int  # the index of the organ that replaces short lines, or NO_INDEX
    is_tapered: bool
    elasticity_increments: FloatArray  # of each declared tropism
    subsystem_scales: FloatArray  # a stack, which brackets do not affect
    subsystem_depth: IntArray  # (1,): the index of its top


@inner
def execute_cpfg_command(
    extension: TurtleExtension,
    cpfg: CpfgExtension,
    states: FloatArray,
    depth: int,
    command: Invocation,
    is_in_polygon: bool,
) -> int:
    """Execute cpfg's part of `command`, and return the action that remains."""
    action, amount = command.action, command.amount
    if action <= actions.LAST_MOVE:
        states[depth, state.LAST_FRUSTUM] = NO_INDEX
        length, width = amount * states[depth, STEP], states[depth, WIDTH]
        is_line = action in (actions.LINE, actions.EDGE) and not is_in_polygon
        if not (is_line and 0 < abs(length) <= width and cpfg.frustum_organ != NO_INDEX):
            return action
        # With `frustums`, a line that is no longer than wide becomes an organ and a jump.
        if cpfg.is_tapered:
            states[depth, state.LAST_FRUSTUM] = extension.placement_count[0]
            states[depth, state.POINT_DEPTH] = depth
        place_organ(extension, states, depth, cpfg.frustum_organ, (width, length, width))
        return actions.JUMP

    # Without the type of a curve as their parameter, braces make an ordinary polygon.
    if action == actions.BEGIN_CONTROL_POLYGON and amount == state.NO_CURVE:
        return actions.BEGIN_POLYGON
    if action == actions.CONTROL_VERTEX and is_in_polygon:
        return actions.VERTEX
    if action == actions.END_CONTROL_POLYGON and amount == state.NO_CURVE:
        return actions.END_POLYGON

    if actions.BEGIN_CURVE <= action <= actions.END_CONTROL_POLYGON:
        _execute_curve_command(extension, states, depth, command)
    elif action in (actions.SET_SCALED_WIDTH, actions.ADD_SCALED_WIDTH):
        _change_width(extension, states, depth, command)
    elif action in (actions.BEGIN_SUBSYSTEM, actions.END_SUBSYSTEM):
        _change_subsystem(cpfg, states, depth, command)
    elif action == actions.ADD_VALUE:
        states[depth, command.operand] += command.maturity * amount
    elif action == actions.DIVIDE_STEP:
        states[depth, STEP] /= amount if amount else 1.0
    elif command.maturity >= actions.SWITCH_MATURITY:
        _set_attribute(cpfg, states, depth, command)
        _set_frame(states, depth, command)
    return actions.NO_OP


@inner
def finish_cpfg_move(
    extension: TurtleExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Apply the `tropism` setting as a pitch and then a yaw, and add the move's control point."""
    position, heading, left, up = load_frame(states, depth)
    pull = scale_vector(extension.tropism, command.maturity * states[depth, state.ELASTICITY])
    # The pull's component along an axis is the sine of the turn toward that axis.
    sin = min(max(dot(pull, up), -1.0), 1.0)
    heading, up = rotate_axes(heading, up, math.sqrt(1 - sin * sin), sin)
    sin = min(max(dot(pull, left), -1.0), 1.0)
    heading, left = rotate_axes(heading, left, math.sqrt(1 - sin * sin), sin)
    store_frame(states, depth, (position, heading, left, up))
    if command.action in (actions.LINE, actions.EDGE):
        keep_roll(states, depth)
    if states[depth, state.MOVES_ADD_POINTS] and command.action in (actions.EDGE, actions.MOVE):
        append_point(extension.points, extension.point_count, states, depth, states, depth)


@inner
def _get_parameter(command: Invocation, index: int, default: float) -> float:
    """Return the module's parameter `index`, or `default` if it has fewer."""
    return float(command.parameters[index]) if index < len(command.parameters) else default


@inner
def _execute_curve_command(
    extension: TurtleExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Execute a command that begins a generalized cylinder, adds a control point, or ends one."""
    action, points, point_count = command.action, extension.points, extension.point_count
    if action == actions.BEGIN_CONTROL_POLYGON:  # {(curve type, strip count)
        if state.OPEN_HERMITE <= command.amount < state.CLOSED_BSPLINE + 1:
            _begin_curve(states, depth, int(command.amount), _get_parameter(command, 1, 0.0), True)
        return

    # @Gs begins a curve, and so do @Gc and @Ge outside of one.
    is_outside_curve = states[depth, state.CURVE_TYPE] == state.NO_CURVE
    if action == actions.BEGIN_CURVE:
        _begin_curve(states, depth, state.OPEN_HERMITE, 0.0, False)
    elif action in (actions.CURVE_POINT, actions.END_CURVE) and is_outside_curve:
        _begin_curve(states, depth, state.OPEN_HERMITE, 0.0, True)

    # Every command but } adds a control point, and its parameter is a strip count.
    if states[depth, state.CURVE_TYPE] != state.NO_CURVE and action != actions.END_CONTROL_POLYGON:
        row = append_point(points, point_count, states, depth, states, depth)
        if command.amount:
            points[row, state.STRIPS] = command.amount
    if action in (actions.END_CURVE, actions.END_CONTROL_POLYGON):
        _end_curve(points, point_count, states, depth)


@inner
def _begin_curve(
    states: FloatArray, depth: int, curve_type: int, strip_count: float, moves_add_points: bool
) -> None:
    """Start a curve without control points. A `strip_count` below 1 selects the default."""
    states[depth, state.CURVE_TYPE], states[depth, LAST_POINT] = curve_type, NO_INDEX
    states[depth, state.STRIPS] = strip_count if strip_count >= 1 else _DEFAULT_STRIP_COUNT
    states[depth, state.MOVES_ADD_POINTS] = moves_add_points


@inner
def _end_curve(points: FloatArray, point_count: IntArray, states: FloatArray, depth: int) -> None:
    """End the curve. A closed one repeats its first point or, as a B-spline, its first three."""
    curve_type = states[depth, state.CURVE_TYPE]
    if curve_type in (state.CLOSED_HERMITE, state.CLOSED_BSPLINE):
        # Follow the links back to the start, remembering the last three rows visited.
        first = second = third = NO_INDEX
        row = int(states[depth, LAST_POINT])
        while row != NO_INDEX:
            first, second, third, row = row, first, second, int(points[row, LAST_POINT])
        for row in (first, second, third):
            if row != NO_INDEX and (row == first or curve_type == state.CLOSED_BSPLINE):
                append_point(points, point_count, states, depth, points, row)
    states[depth, state.CURVE_TYPE] = state.NO_CURVE
    states[depth, state.MOVES_ADD_POINTS] = False


@inner
def _change_width(
    extension: TurtleExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Set or change the width, which the tip of a frustum that was just drawn also takes."""
    change = command.amount * states[depth, STEP]
    if command.action == actions.SET_SCALED_WIDTH:
        change -= states[depth, WIDTH]
    width = min(max(states[depth, WIDTH] + command.maturity * change, _MIN_WIDTH), state.MAX_WIDTH)
    states[depth, WIDTH] = width

    row = int(states[depth, state.LAST_FRUSTUM])
    if row != NO_INDEX and states[depth, state.POINT_DEPTH] == depth:
        frustum = extension.placements[row]
        x_axis = frustum.transform[0, 0], frustum.transform[1, 0], frustum.transform[2, 0]
        tip_percentage = 100 * width / math.sqrt(dot(x_axis, x_axis))
        frustum.angle, frustum.has_angle = tip_percentage, True


@inner
def _change_subsystem(
    cpfg: CpfgExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Push or pop a subsystem's cumulative scale, which becomes the step and rescales the width."""
    scales, old_level = cpfg.subsystem_scales, cpfg.subsystem_depth[0]
    if command.action == actions.BEGIN_SUBSYSTEM:  # ?(number, scale)
        level = old_level + 1
        scales[level] = scales[old_level] * _get_parameter(command, 1, 1.0)
    elif old_level > 0:
        level = old_level - 1
    else:
        return
    cpfg.subsystem_depth[0], states[depth, STEP] = level, scales[level]
    if scales[old_level]:
        states[depth, WIDTH] *= scales[level] / scales[old_level]


@inner
def _set_attribute(
    cpfg: CpfgExtension, states: FloatArray, depth: int, command: Invocation
) -> None:
    """Execute `command` if it sets an index, an elasticity or the tangents of a curve."""
    action, amount, operand, parameters, _ = command
    if action == actions.SET_INDEX:
        states[depth, operand] = min(max(amount, -state.MAX_INDEX), state.MAX_INDEX)
    elif action == actions.ADD_INDEX:
        states[depth, operand] = (states[depth, operand] // 1 + amount) % _COLOR_COUNT
    elif action in (actions.SET_ELASTICITY, actions.ADD_ELASTICITY):  # (tropism number, value)
        if not 1 <= amount < len(cpfg.elasticity_increments) + 1:
            return
        index = int(amount) - 1
        if action == actions.SET_ELASTICITY:
            states[depth, state.TROPISM_ELASTICITIES + index] = _get_parameter(command, 1, 0.0)
        else:  # `operand` is the sign
            increment = _get_parameter(command, 1, cpfg.elasticity_increments[index])
            states[depth, state.TROPISM_ELASTICITIES + index] += operand * increment
    elif action == actions.SET_TANGENTS and len(parameters):  # one length, or one for each side
        states[depth, state.TANGENT_IN] = parameters[0]
        states[depth, state.TANGENT_OUT] = _get_parameter(command, 1, parameters[0])
    elif action == actions.SET_RADIUS_TANGENTS and len(parameters) == 1:
        states[depth, state.SCALES_RADIUS_TANGENTS] = parameters[0]
    elif action == actions.SET_RADIUS_TANGENTS and len(parameters):
        # The parameters are one pair (angle, length), or one for each side.
        outgoing = 2 if len(parameters) >= 4 else 0
        for column, first in ((state.RADIUS_TANGENT_IN, 0), (state.RADIUS_TANGENT_OUT, outgoing)):
            angle, length = math.radians(parameters[first]), parameters[first + 1]
            states[depth, column] = length * math.cos(angle)
            states[depth, column + 1] = length * math.sin(angle)


@inner
def _set_frame(states: FloatArray, depth: int, command: Invocation) -> None:
    """Execute `command` if it sets the position, the heading or the roll."""
    action, parameters = command.action, command.parameters
    if action == actions.KEEP_ROLL:
        keep_roll(states, depth)
    elif action == actions.UNDO_ROLL:
        turn_without_roll(states, depth, state.load_vector(states, depth, state.HEADING))
    elif action in (actions.SET_POSITION, actions.SET_HEADING) and len(parameters) >= 2:
        vector = parameters[0], parameters[1], _get_parameter(command, 2, 0.0)
        if action == actions.SET_POSITION:
            state.store_vector(states, depth, state.POSITION, vector)
            states[depth, state.PARENT] = NO_INDEX
            return
        heading = normalize(vector) if dot(vector, vector) else (0.0, 1.0, 0.0)
        up = (0.0, 0.0, 0.0)
        if len(parameters) >= 6:  # an up vector follows; cpfg's is the opposite of ABOP's
            up = -parameters[3], -parameters[4], -parameters[5]
        if dot(up, up) and not dot(up, heading):
            store_axes(states, depth, heading, up)
        else:
            turn_without_roll(states, depth, heading)
