"""The turtle's interpreter loop, which executes the `actions` of a word's modules."""

import math

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.vectors import Vector, add_scaled, scale_vector
from prodsys.lsystems.jitter import KEY_RANGE
from prodsys.lsystems.turtle import actions, polygons, state
from prodsys.lsystems.turtle.buffers import (
    CommandCodes,
    TurtleCommands,
    TurtleInput,
    TurtleMemory,
    TurtleOutput,
)
from prodsys.lsystems.turtle.cpfg import CpfgExtension, execute_cpfg_command, finish_cpfg_move
from prodsys.lsystems.turtle.extension import (
    Invocation,
    TurtleExtension,
    execute_extended_command,
    finish_extended_move,
)
from prodsys.lsystems.turtle.rotations import apply_tropism, compute_cos_sin, level_axes, turn_frame
from prodsys.lsystems.turtle.state import Frame, load_frame, store_frame, store_vector


@kernel
def count_actions(codes: CommandCodes, letter_actions: IntArray, counts: IntArray) -> int:
    """Add the histogram of actions to `counts`, and return the maximum relative stack depth."""
    depth = max_depth = 0
    for code in codes:
        action = letter_actions[code]
        counts[action] += 1
        depth += (action == actions.PUSH) - (action == actions.POP)
        max_depth = max(max_depth, depth)
    return max_depth


@kernel
def execute_commands(
    chunk: TurtleInput,
    commands: TurtleCommands,
    memory: TurtleMemory,
    output: TurtleOutput,
    extension: TurtleExtension | None,
    cpfg: CpfgExtension | None,
) -> None:
    """Execute one chunk of a word, and count what it writes to `output` in ``memory.counters``.

    The frame is held in a local variable for speed, and the rest of the turtle's state in
    ``memory.states[depth]``. Numba compiles no branch that uses an argument that is None.
    """
    chunk, commands, memory, output = borrow_arrays((chunk, commands, memory, output))
    counters, states = memory.counters[0], memory.states
    offset, depth = counters.parameter_offset, counters.depth
    counters.segment_offset += counters.segment_count
    counters.segment_count = counters.polygon_count = counters.query_count = 0
    frame = load_frame(states, depth)
    for index in range(len(chunk.codes)):
        code = chunk.codes[index]
        action, start, offset = commands.actions[code], offset, offset + commands.arities[code]
        if counters.cut_depth:
            counters.cut_depth += (action == actions.PUSH) - (action == actions.POP)
            counters.query_count += action == actions.QUERY  # its row of the output stays NaN
        if counters.cut_depth or action == actions.NO_OP:
            continue

        # Decode the module. An extension may execute it, or replace its action by a basic one.
        amount = commands.default_amounts[code]
        if offset > start:
            amount = commands.parameter_factors[code] * chunk.parameters[start]
        jitter = chunk.jitter_keys[index] * (2 / KEY_RANGE) - 1 if len(chunk.jitter_keys) else 0.0
        maturity = chunk.maturities[index] if len(chunk.maturities) else 1.0
        if maturity < 1:
            action, amount = _apply_maturity(action, amount, maturity, states[depth, state.WIDTH])
        if extension is not None:
            borrowed, parameters = borrow_arrays(extension), chunk.parameters[start:offset]
            command = Invocation(action, amount, commands.operands[code], parameters, maturity)
            action, frame = _run_extensions(
                borrowed, borrow_arrays(cpfg), memory, depth, frame, command
            )

        if actions.FIRST_MOVE <= action <= actions.LAST_MOVE:
            length = amount * states[depth, state.STEP] * (1 + commands.length_jitter * jitter)
            tropism = scale_vector(commands.tropism, maturity)
            frame = _move(memory, output, depth, frame, action, length, tropism)
            if extension is not None:
                store_frame(states, depth, frame)
                if cpfg is None:
                    finish_extended_move(borrowed, states, depth, command, action, length)
                else:
                    finish_cpfg_move(borrowed, states, depth, command)
                frame = load_frame(states, depth)
        elif actions.FIRST_TURN <= action <= actions.LAST_TURN:
            if action != actions.REVERSE:
                amount += commands.angle_jitter * jitter
            turn_sign = states[depth, state.TURN_SIGN]
            frame = turn_frame(frame, action, amount * maturity, turn_sign, memory.last_turns[code])
        elif action == actions.PUSH:
            store_frame(states, depth, frame)
            state_size = state.STATE_SIZE if extension is None else states.shape[1]
            for column in range(state.FRAME_SIZE, state_size):
                states[depth + 1, column] = states[depth, column]
            depth += 1
        elif action == actions.POP:
            depth -= 1
            frame = load_frame(states, depth)
        elif action == actions.LEVEL:
            frame = level_axes(frame)
        elif action == actions.CUT:
            counters.cut_depth = 1
        elif action == actions.QUERY:
            store_frame(output.frames, counters.query_count, frame)
            counters.query_count += 1
        elif actions.BEGIN_POLYGON <= action <= actions.END_POLYGON:
            polygons.execute_action(memory, output, action, frame, states[depth, state.COLOR])
        else:
            _update_attribute(states, depth, action, amount)
    store_frame(states, depth, frame)
    counters.parameter_offset, counters.depth = offset, depth


@inner
def _apply_maturity(action: int, amount: float, maturity: float, width: float) -> tuple[int, float]:
    """Return the fraction `maturity` of a move or of an action that sets an attribute."""
    if action <= actions.LAST_MOVE:
        return action, maturity * amount
    if action in (actions.SCALE_WIDTH, actions.SCALE_STEP) and amount > 0:
        return action, amount**maturity
    if action == actions.SET_WIDTH:
        return action, maturity * amount + (1 - maturity) * width
    is_attribute = actions.FIRST_ATTRIBUTE <= action <= actions.LAST_ATTRIBUTE
    return (
        actions.NO_OP if is_attribute and maturity < actions.SWITCH_MATURITY else action
    ), amount


@inner
def _run_extensions(
    extension: TurtleExtension,
    cpfg: CpfgExtension | None,
    memory: TurtleMemory,
    depth: int,
    frame: Frame,
    command: Invocation,
) -> tuple[int, Frame]:
    """Execute the extensions' part of `command`; return the remaining action and the new frame."""
    action = command.action
    is_move = actions.FIRST_MOVE <= action <= actions.LAST_MOVE
    if is_move or action > actions.LAST_ATTRIBUTE:
        states, is_in_polygon = memory.states, memory.counters[0].polygon_depth > 0
        store_frame(states, depth, frame)
        action = execute_extended_command(extension, states, depth, command, is_in_polygon)
        if cpfg is not None and action != actions.NO_OP:
            action = execute_cpfg_command(extension, cpfg, states, depth, command, is_in_polygon)
        frame = load_frame(states, depth)
    return action, frame


@inner
def _move(
    memory: TurtleMemory,
    output: TurtleOutput,
    depth: int,
    frame: Frame,
    action: int,
    length: float,
    tropism: Vector,
) -> Frame:
    """Advance by `length`, add the end to an open polygon, and draw and bend a line."""
    counters, states = memory.counters[0], memory.states
    start, heading, left, up = frame
    direction = heading
    if action in (actions.FREE_LINE, actions.FREE_MOVE):
        cos, sin = compute_cos_sin(states[depth, state.FREE_HEADING])
        direction = (cos, sin, 0.0)
    x, y, z = end = add_scaled(start, length, direction)
    if not math.isfinite(x + y + z):
        counters.has_overflow = True
    if counters.polygon_depth and action not in (actions.LINE, actions.JUMP):
        polygons.add_edge(memory, start, end)
    if action not in actions.LINE_ACTIONS:
        states[depth, state.PARENT] = state.NO_INDEX
        return end, heading, left, up

    # The state numbers the segments of the whole word, and the output those of this chunk.
    row = counters.segment_count
    store_vector(output.segments, row, 0, start)
    store_vector(output.segments, row, 3, end)
    output.widths[row], output.colors[row] = states[depth, state.WIDTH], states[depth, state.COLOR]
    output.parents[row] = max(states[depth, state.PARENT] - counters.segment_offset, -1.0)
    states[depth, state.PARENT] = counters.segment_offset + row
    counters.segment_count += 1
    if tropism != (0.0, 0.0, 0.0):
        heading, left, up = apply_tropism(heading, left, up, tropism)
    return end, heading, left, up


@inner
def _update_attribute(states: FloatArray, depth: int, action: int, amount: float) -> None:
    """Execute an action that changes neither the position nor the orientation."""
    if action in (actions.SET_WIDTH, actions.SCALE_WIDTH):
        width = amount * states[depth, state.WIDTH] if action == actions.SCALE_WIDTH else amount
        states[depth, state.WIDTH] = min(max(width, 0.0), state.MAX_WIDTH)
    elif action in (actions.SET_COLOR, actions.ADD_COLOR):
        color = amount + states[depth, state.COLOR] if action == actions.ADD_COLOR else amount
        states[depth, state.COLOR] = min(max(color, -state.MAX_INDEX), state.MAX_INDEX)
    elif action == actions.FREE_YAW:
        states[depth, state.FREE_HEADING] += states[depth, state.TURN_SIGN] * amount
    elif action == actions.MIRROR:
        states[depth, state.TURN_SIGN] *= -1
    elif action == actions.SCALE_STEP:
        states[depth, state.STEP] *= amount
