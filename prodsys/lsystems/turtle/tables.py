"""The arrays that the turtle's kernel starts from: its command tables and its initial state."""

import math
from functools import lru_cache

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.lsystems.organs.cylinders import Cylinder
from prodsys.lsystems.organs.tessellation import normalize_vectors
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.turtle import actions, state
from prodsys.lsystems.turtle.buffers import TurtleCommands
from prodsys.lsystems.turtle.commands import Command, build_commands, list_organs
from prodsys.lsystems.turtle.extension import PLACEMENT_DTYPE, TurtleExtension
from prodsys.lsystems.word import Alphabet, get_arities

_FRACTINT_WHITE = 15
_CPFG_TANGENT_LENGTH = 1.2  # in chords


@lru_cache(maxsize=256)
def build_command_table(settings: LSystemSettings, alphabet: Alphabet) -> TurtleCommands:
    """Return the command of each letter of `alphabet`, as arrays for the kernel."""
    by_symbol = build_commands(settings)
    commands = [by_symbol.get(symbol, Command(actions.NO_OP)) for symbol, _ in alphabet]
    letter_actions = [
        command.setter if arity and command.setter else command.action
        for command, (_, arity) in zip(commands, alphabet, strict=True)
    ]
    x, y, z = (settings.elasticity * value for value in settings.tropism or (0.0, 0.0, 0.0))
    return TurtleCommands(
        actions=np.array(letter_actions, dtype=np.int64),
        arities=get_arities(alphabet),
        operands=np.array([command.operand for command in commands], np.int64),
        default_amounts=np.array([command.amount for command in commands], np.float64),
        parameter_factors=np.array([command.factor for command in commands], np.float64),
        tropism=(x, y, z),
        angle_jitter=settings.angle_jitter,
        length_jitter=settings.length_jitter,
    )


@lru_cache(maxsize=256)
def build_extension_tables(settings: LSystemSettings) -> TurtleExtension:
    """Return an extension whose buffers are empty."""
    shapes = [organ.shape for _, organ in list_organs(settings)]
    end_points = [(0, 0, 0) if isinstance(shape, Cylinder) else shape.end_point for shape in shapes]
    tropism_rows = [
        (
            *tropism.intensity * normalize_vectors(np.array(tropism.direction, np.float64)),
            math.cos(math.radians(tropism.angle)),
            math.sin(math.radians(tropism.angle)),
            tropism.torque,
        )
        for tropism in (settings.tropisms or {}).values()
    ]
    x, y, z = settings.tropism or (0.0, 0.0, 0.0)
    return TurtleExtension(
        end_points=np.array(end_points, np.float64).reshape(-1, 3),
        twists=np.array([isinstance(shape, Cylinder) and shape.twist for shape in shapes], bool),
        tropisms=np.array(tropism_rows, np.float64) if tropism_rows else None,
        tropism=(x, y, z),
        is_cpfg=settings.turtle == "cpfg",
        placements=np.empty(0, PLACEMENT_DTYPE),
        placement_count=np.zeros(1, np.int64),
        points=np.empty((0, 0)),
        point_count=np.zeros(1, np.int64),
    )


@lru_cache(maxsize=256)
def build_initial_state(settings: LSystemSettings, is_extended: bool) -> FloatArray:
    """Return the first row of the stack of states, which the caller must not modify."""
    row = np.zeros(state.TROPISM_ELASTICITIES)
    heading, left, up = (0, 1, 0), (-1, 0, 0), (0, 0, 1)
    if settings.turtle == "fractint":
        heading, left, row[state.COLOR] = (1, 0, 0), (0, 1, 0), _FRACTINT_WHITE
    row[state.HEADING : state.FRAME_SIZE] = *heading, *left, *up
    row[state.LINE_HEADING : state.LINE_UP + 3] = *heading, *up
    row[[state.WIDTH, state.STEP, state.TURN_SIGN, state.TANGENT_IN, state.TANGENT_OUT]] = 1
    references = [
        state.PARENT,
        state.BACK_COLOR,
        state.CONTOUR,
        state.LAST_POINT,
        state.LAST_FRUSTUM,
    ]
    row[references] = state.NO_INDEX
    row[state.ELASTICITY] = settings.elasticity
    if settings.turtle == "cpfg":
        options = settings.cpfg_options
        row[[state.TANGENT_IN, state.TANGENT_OUT]] = _CPFG_TANGENT_LENGTH
        row[[state.WIDTH, state.COLOR, state.STEP]] = options.width, options.color, options.scale
        row[[state.CONTOUR, state.SIDES, state.TWISTS]] = 0, options.sides, options.twist
        if options.back_color is not None:
            row[state.BACK_COLOR] = options.back_color
    elasticities = [tropism.elasticity for tropism in (settings.tropisms or {}).values()]
    return np.append(row, elasticities) if is_extended else row[: state.STATE_SIZE]
