"""The command sets of ABOP, Fractint and cpfg: the action of each symbol."""

from functools import cache
from typing import NamedTuple

import numpy as np

from prodsys.core.errors import EvaluationError
from prodsys.graphics.materials import Material
from prodsys.lsystems.dialects import STEP_SCALE
from prodsys.lsystems.organs.cylinders import Cylinder
from prodsys.lsystems.organs.declarations import Organ
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.tokens import CUT, QUERIES
from prodsys.lsystems.turtle import actions, state
from prodsys.lsystems.turtle.buffers import CommandCodes
from prodsys.lsystems.word import Alphabet, Word

FRUSTUM_NAME = "@F"

_DEFAULT_SIDE_COUNT = 8  # of cpfg's @! without a parameter
_MAX_TURNS_PER_CIRCLE = 1e9  # keeps the count finite for a tiny angle

# In a cpfg word, each character is a module, and these start commands of several.
_PREFIXES = ("~", "@", "@D", "@G", "@P", "@T", "@b", "@m")
_SKIPPED_COMMANDS = ("@I", "@J", "@L", "@S", "@mo", "@PS", "@PC")
_UNSUPPORTED_COMMANDS = ("@PD", "@bc", "@bo", "@mc")


class Command(NamedTuple):
    """What the turtle does for a symbol."""

    action: int
    amount: float = 1  # for a module without parameters
    factor: float = 1  # converts a module's first parameter to its amount
    operand: int = 0  # an organ's index, a column of the state, or a sign
    setter: int | None = None  # the action of a module with parameters, if it differs


@cache
def _build_cpfg_organs() -> dict[str, Organ]:
    """Return the built-in organs of cpfg's turtle, whose indices follow the declared ones."""
    from prodsys.lsystems.organs.solids import Disc, Frustum, Sphere

    shapes = {"@O": Sphere(), "@c": Disc(), FRUSTUM_NAME: Frustum()}
    return {name: Organ(name, shape, Material(), False) for name, shape in shapes.items()}


def list_organs(settings: LSystemSettings) -> list[tuple[str, Organ]]:
    """Return the name and the declaration of each organ, by organ index."""
    built_in = _build_cpfg_organs() if settings.turtle == "cpfg" else {}
    return [*(settings.organs or {}).items(), *built_in.items()]


def find_organ_index(settings: LSystemSettings, name: str | None) -> int:
    """Return the index of the organ `name`, or NO_INDEX if there is none."""
    names = [key for key, _ in list_organs(settings)]
    return names.index(name) if name in names else state.NO_INDEX


def build_commands(settings: LSystemSettings) -> dict[str, Command]:
    """Return the command of each symbol that has one."""
    angle = settings.angle
    commands = {"+": Command(actions.YAW, angle), "-": Command(actions.YAW, -angle, factor=-1)}
    if settings.turtle == "fractint":
        commands |= _build_fractint_commands(settings)
    else:
        commands |= {
            "F": Command(actions.MOVE),  # unless it is in `draws`
            "f": Command(actions.MOVE),
            "^": Command(actions.PITCH, angle),
            "&": Command(actions.PITCH, -angle, factor=-1),
            "\\": Command(actions.ROLL, angle),
            "/": Command(actions.ROLL, -angle, factor=-1),
            "|": Command(actions.REVERSE, 180),
        }
        build = _build_cpfg_commands if settings.turtle == "cpfg" else _build_abop_commands
        commands |= build(settings)
        commands |= dict.fromkeys(QUERIES, Command(actions.QUERY))
    return commands | {"[": Command(actions.PUSH), "]": Command(actions.POP)}


def _build_line_commands(settings: LSystemSettings) -> dict[str, Command]:
    """Return the commands of `draws`. As in ABOP, ``G`` adds no vertex to a polygon."""
    symbols = settings.draws or ()
    return {symbol: Command(actions.LINE if symbol == "G" else actions.EDGE) for symbol in symbols}


def _build_abop_commands(settings: LSystemSettings) -> dict[str, Command]:
    step_scales = [] if settings.foreign_commands == "ignore" else [STEP_SCALE[0]]
    commands = {
        "$": Command(actions.LEVEL),
        "!": Command(actions.SCALE_WIDTH, settings.narrowing, setter=actions.SET_WIDTH),
        "#": Command(actions.SCALE_WIDTH, 1 / settings.narrowing, setter=actions.SET_WIDTH),
        "'": Command(actions.ADD_COLOR, setter=actions.SET_COLOR),
        "{": Command(actions.BEGIN_POLYGON),
        ".": Command(actions.VERTEX),
        "}": Command(actions.END_POLYGON),
        **dict.fromkeys(step_scales, Command(actions.SCALE_STEP)),
        **_build_line_commands(settings),
        CUT: Command(actions.CUT),
    }
    for index, (name, organ) in enumerate((settings.organs or {}).items()):
        action = actions.SELECT_CYLINDER if isinstance(organ.shape, Cylinder) else actions.ORGAN
        commands[name] = Command(action, operand=index)
    for index, (name, tropism) in enumerate((settings.tropisms or {}).items()):
        column = state.TROPISM_ELASTICITIES + index
        commands[name] = Command(actions.SET_VALUE, tropism.elasticity, operand=column)
    return commands


def _build_fractint_commands(settings: LSystemSettings) -> dict[str, Command]:
    turns_per_circle = round(min(360 / abs(settings.angle or 360), _MAX_TURNS_PER_CIRCLE))
    half_turn = turns_per_circle // 2 * settings.angle  # less than 180 degrees if that is odd
    line_actions = dict.fromkeys("DM", actions.FREE_LINE)
    return {
        "F": Command(actions.MOVE),
        "G": Command(actions.MOVE),
        "D": Command(actions.FREE_MOVE),
        "M": Command(actions.FREE_MOVE),
        "|": Command(actions.REVERSE, -half_turn),
        "\\": Command(actions.FREE_YAW, 0),
        "/": Command(actions.FREE_YAW, 0, factor=-1),
        "!": Command(actions.MIRROR),
        "@": Command(actions.SCALE_STEP, 0),
        "C": Command(actions.SET_COLOR, 0),
        "<": Command(actions.ADD_COLOR, 0),
        ">": Command(actions.ADD_COLOR, 0, factor=-1),
        **{key: Command(line_actions.get(key, actions.EDGE)) for key in settings.draws or ()},
    }


def _build_cpfg_commands(settings: LSystemSettings) -> dict[str, Command]:
    options, organs = settings.cpfg_options, dict(settings.organs or {})
    sphere_index, disc_index = (find_organ_index(settings, name) for name in ("@O", "@c"))
    commands = {
        "G": Command(actions.JUMP),
        "g": Command(actions.JUMP),
        "{": Command(actions.BEGIN_CONTROL_POLYGON, 0),
        ".": Command(actions.CONTROL_VERTEX, 0),
        "}": Command(actions.END_CONTROL_POLYGON, 0),
        "_": Command(
            actions.ADD_VALUE,
            options.elasticity_increment,
            operand=state.ELASTICITY,
            setter=actions.SET_VALUE,
        ),
        "?": Command(actions.NO_OP, setter=actions.BEGIN_SUBSYSTEM),
        "$": Command(actions.END_SUBSYSTEM),
        CUT: Command(actions.NO_OP if options.draws_past_cut else actions.CUT),
        "@O": Command(actions.ROUND_ORGAN, operand=sphere_index),
        "@c": Command(actions.ROUND_ORGAN, operand=disc_index),
        "@o": Command(actions.UNROTATED_ORGAN, operand=disc_index),
        "@v": Command(actions.LEVEL),
        "@M": Command(actions.SET_POSITION),
        "@R": Command(actions.SET_HEADING),
        "@D": Command(actions.NO_OP, operand=state.STEP, setter=actions.SET_VALUE),
        "@Di": Command(actions.SCALE_STEP, options.scale_multiplier),
        "@Dd": Command(actions.DIVIDE_STEP, options.scale_multiplier),
        "@Gs": Command(actions.BEGIN_CURVE, 0, factor=0),
        "@Gc": Command(actions.CURVE_POINT, 0),
        "@Ge": Command(actions.END_CURVE, 0),
        "@Gt": Command(actions.SET_TANGENTS),
        "@Gr": Command(actions.SET_RADIUS_TANGENTS),
        "@#": Command(actions.SET_INDEX, 0, operand=state.CONTOUR),
        "@!": Command(actions.SET_INDEX, _DEFAULT_SIDE_COUNT, operand=state.SIDES),
        "@Tx": Command(actions.SET_INDEX, 0, operand=state.TEXTURE),
        "@Ts": Command(actions.SET_ELASTICITY, 0),
        "@Ti": Command(actions.ADD_ELASTICITY, 0, operand=1),
        "@Td": Command(actions.ADD_ELASTICITY, 0, operand=-1),
        "@Tf": Command(actions.KEEP_ROLL),
        "@Tp": Command(actions.UNDO_ROLL),
        **dict.fromkeys(_SKIPPED_COMMANDS + _UNSUPPORTED_COMMANDS, Command(actions.NO_OP)),
        **_build_line_commands(settings),
    }
    for sign, width_symbol, color_symbol in ((1, "#", ";"), (-1, "!", ",")):
        width_step, color_step = sign * options.width_increment, sign * options.color_increment
        commands[width_symbol] = Command(
            actions.ADD_SCALED_WIDTH, width_step, setter=actions.SET_SCALED_WIDTH
        )
        for prefix, column in (("", state.COLOR), ("@", state.BACK_COLOR)):
            command = Command(
                actions.ADD_INDEX, color_step, operand=column, setter=actions.SET_INDEX
            )
            is_inactive = prefix and options.back_color is None
            commands[prefix + color_symbol] = Command(actions.NO_OP) if is_inactive else command
    for index, (name, organ) in enumerate(organs.items()):
        if not isinstance(organ.shape, Cylinder):
            commands[f"~{name}"] = Command(actions.ORGAN, operand=index)
    return commands


def join_cpfg_commands(word: Word, commands: dict[str, Command]) -> tuple[Alphabet, CommandCodes]:
    """Recode `word` so that the last module of a command such as ``@Gc(4)`` has its whole name."""
    letters, codes = [*word.alphabet, ("", 0)], word.codes.astype(np.uint16)
    blank_code = len(word.alphabet)  # of an inert letter, which replaces the other modules
    for prefix in _PREFIXES:
        if (prefix, 0) not in letters:
            continue
        positions = np.flatnonzero(codes[:-1] == letters.index((prefix, 0)))
        following = codes[positions + 1]
        for code in np.unique(following):
            symbol, arity = letters[code]
            if (name := prefix + symbol) in _UNSUPPORTED_COMMANDS:
                raise EvaluationError(f"cpfg's turtle command {name} is not supported")
            is_surface = prefix == "~" and symbol not in ("[", "]", *QUERIES)
            if symbol and (is_surface or name in commands or name in _PREFIXES):
                joined = positions[following == code]
                codes[joined], codes[joined + 1] = blank_code, len(letters)
                letters.append((name, arity))
    return tuple(letters), codes
