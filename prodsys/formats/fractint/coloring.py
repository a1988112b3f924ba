"""Translation of the coloring modes of a `.par` entry into the rules of an escape-time system.

The coloring rules run once after the last iteration, in order, and compute the palette `index`:

1. `index` starts as Fractint's iteration count.
2. ``outside``, ``decomp``, ``biomorph`` and ``potential`` replace it for the points that escape,
   and ``inside`` for the others.
3. A transfer function, ``ranges`` or ``logmap``, maps it to the 256 colors of the palette.

A rule has the form ``variable : guard -> expression``, in which the guard is optional. ``norm(z)``
is the squared modulus, and ``maxit`` is the iteration limit.
"""

import re
from typing import NamedTuple

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.validation import check_integer
from prodsys.escape.location import as_decimal
from prodsys.formats.fractint.parameter_set import ParameterSet

_PALETTE_SIZE = 256
_MAX_INDEX = _PALETTE_SIZE - 1
_MAX_RANGE_COUNT = 256
_FALLBACK_CHANGE_VERSION = 1960  # later versions replace an index out of range by 1 instead of 0
_LOGMAP_CHANGE_VERSION = 2002  # earlier versions add 1 in the linear part of `logmap`
_DEFAULT_PROXIMITY = 0.01  # the size of the orbit traps `fmod` and `epsiloncross`
# The values of `logmap` that select a mode. Any other value is the lowest count, with a sign that
# selects a logarithm (positive) or a square root (negative).
_LOGMAP_OLD = -1
_LOGMAP_AUTOMATIC = (-2, 2)
_LOGMAP_BY_INITIAL = {"y": "1", "n": "0", "o": "-1"}  # yes, no, old
# Without a transfer function, an index above 255 wraps around to 1.
_WRAP_INDEX = "index -> if(index > 255, index - 255*floor((index - 0.5)/255), abs(index))"


class _Mode(NamedTuple):
    """A coloring mode: an expression for the palette index, and the rules that it depends on.

    `initializers` run before the first iteration, and `rules` in every iteration. Their variables
    are capitalized, so that they cannot collide with those of a Fractint formula.
    """

    expression: str
    initializers: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()  # format strings; the field {test} is the bailout test


_ANGLE = "trunc(abs(imag(log({z})))*180/pi)"  # the absolute argument, in degrees
# An orbit trap: the squared modulus of the last z within `proximity` of the origin.
_FMOD = _Mode(
    "trunc(Trapped*256/{proximity})",
    rules=("Trapped : ({test}) && norm(z) < {proximity} -> norm(z)",),
)
# `Nearest` is the running minimum of the squared modulus.
_RESET_NEAREST = "Nearest -> 100000"
_TRACK_NEAREST = "Nearest -> if(norm(z) < Nearest, norm(z), Nearest)"
# Fractint stops after maxit - 1 iterations, so its last z is the value of `Previous`.
_KEEP_PREVIOUS = ("Previous -> Current", "Current -> z")
# The scale factors and offsets in these expressions are Fractint's.
_INSIDE_MODES = {
    "maxiter": _Mode("maxit"),
    "zmag": _Mode("trunc(norm(Previous)*trunc(maxit/2) + 1)", rules=_KEEP_PREVIOUS),
    "atan": _Mode(_ANGLE.format(z="Previous"), rules=_KEEP_PREVIOUS),
    "fmod": _FMOD,
    # The smallest modulus along the orbit, and the iteration that reaches it.
    "bof60": _Mode(
        "trunc(75*sqrt(Nearest))", initializers=(_RESET_NEAREST,), rules=(_TRACK_NEAREST,)
    ),
    "bof61": _Mode(
        "Nearest_step + 1 - {offset}",
        initializers=(_RESET_NEAREST,),
        rules=("Step -> Step + 1", "Nearest_step : norm(z) < Nearest -> Step", _TRACK_NEAREST),
    ),
    # The orbit ends within `proximity` of an axis, which selects the index 2 or 6.
    "epsiloncross": _Mode(
        "if(Axis, Axis, maxit)",
        rules=("Axis : {test} -> if(fold(z) < {proximity}, 2, 6*(fold(flip(z)) < {proximity}))",),
    ),
}
_OUTSIDE_MODES = {
    "iter": _Mode("index"),
    "real": _Mode("index + trunc(real(z)) + 7"),
    "imag": _Mode("index + trunc(imag(z)) + 7"),
    "mult": _Mode("if(imag(z), trunc(index*real(z)/imag(z)), index)"),
    "summ": _Mode("index + trunc(real(z) + imag(z))"),
    "atan": _Mode(_ANGLE.format(z="z")),
    "fmod": _FMOD,
    # The total distance that the orbit travels.
    "tdis": _Mode(
        "trunc(Distance)",
        initializers=("Last -> z",),
        rules=("Distance : {test} -> Distance + abs(z - Last)", "Last -> z"),
    ),
}


class Coloring(NamedTuple):
    """The parts of an escape-time system that implement the coloring keys.

    Attributes
    ----------
    initializers, rules : list of str
        The rules to append to the formula's initializers and to its loop.
    test : str
        The bailout test, which replaces that of the formula.
    coloring : list of str
        The rules that compute the palette index.
    """

    initializers: list[str]
    rules: list[str]
    test: str
    coloring: list[str]


def take_coloring(
    parameters: ParameterSet, inside: str, test: str, bailout: float, offset: int
) -> Coloring:
    """Translate the coloring keys. Fractint's count is `offset` less than our iteration count."""
    outside = parameters.take("outside", "iter")
    inside = "maxiter" if inside == "-1" else inside
    outside = "iter" if outside == "-1" else outside
    modes = (
        _get_mode("inside", inside, _INSIDE_MODES),
        _get_mode("outside", outside, _OUTSIDE_MODES),
    )
    coloring = _take_index_rules(parameters, inside, outside, bailout, offset)
    proximity = parameters.take_numbers("proximity", [_DEFAULT_PROXIMITY])[0]
    if proximity <= 0 and {inside, outside} & {"fmod", "epsiloncross"}:
        raise ProdsysError(f"proximity={proximity:g} is not supported; it must be above 0")

    fields = {"test": test, "proximity": proximity, "offset": offset}
    distinct_modes = dict.fromkeys(modes)  # if both are fmod, its rule must run once
    return Coloring(
        initializers=[rule for mode in modes for rule in mode.initializers],
        rules=[rule.format(**fields) for mode in distinct_modes for rule in mode.rules],
        test=f"({test}) && !Axis" if inside == "epsiloncross" else test,
        coloring=[rule.format(**fields) for rule in coloring],
    )


def _take_index_rules(
    parameters: ParameterSet, inside: str, outside: str, bailout: float, offset: int
) -> list[str]:
    """Return the coloring rules. Each mode is a valid name, or a fixed palette index."""
    rules = _make_count_rules(inside, offset)
    rules += _make_outside_rules(outside, parameters.version)
    rules += _take_angle_rules(parameters, bailout)
    rules += _take_potential_rules(parameters)
    if not inside.isdecimal():
        rules += [f"index : !escaped -> {_INSIDE_MODES[inside].expression}"]
    rules += _take_transfer_rules(parameters)

    # A fixed index bypasses the transfer function.
    for guard, mode in (("escaped", outside), ("!escaped", inside)):
        if mode.isdecimal():
            rules += [f"index : {guard} -> {mode}"]
    return rules


def _make_count_rules(inside: str, offset: int) -> list[str]:
    """Return the rules that set `index` to Fractint's count, and `escaped` as Fractint does."""
    rules = ["escaped -> escaped && !Axis"] if inside == "epsiloncross" else []
    if offset:
        return [*rules, f"index -> if(iterations > 1, iterations - {offset}, 1)"]
    return [*rules, "escaped -> escaped && iterations < maxit", "index -> iterations"]


def _make_outside_rules(outside: str, version: float) -> list[str]:
    """Return the rules that replace the count of an escaped point in the mode `outside`."""
    if outside == "iter" or outside.isdecimal():
        return []
    rule = f"index : escaped -> {_OUTSIDE_MODES[outside].expression}"
    if outside == "fmod":
        return [rule]
    fallback_index = 1 if version > _FALLBACK_CHANGE_VERSION else 0
    return [rule, f"index -> if(index > 0 && index <= maxit, index, {fallback_index})"]


def _get_mode(key: str, name: str, modes: dict[str, _Mode]) -> _Mode:
    """Return the mode `name` of the setting `key`; a number is a fixed palette index."""
    if not (name in modes or re.fullmatch(r"[0-9]{1,9}", name)):
        raise ProdsysError(
            f"{key}={format_excerpt(name)} is not supported; use an index or {', '.join(modes)}"
        )
    return modes.get(name, _Mode(name))


def _take_angle_rules(parameters: ParameterSet, bailout: float) -> list[str]:
    """Translate ``decomp`` and ``biomorph``, which color by the direction of the last z."""
    sector_count = parameters.take_integer("decomp", 0)
    biomorph = parameters.take_integer("biomorph", -1, minimum=-1)
    if sector_count > 0:
        turns = "imag(log(z))/(2*pi) + (imag(z) < 0)"  # the argument of z, from 0 to 1
        first_index = 1 if sector_count < _PALETTE_SIZE else 0  # a full palette includes index 0
        return [f"index : escaped -> floor({sector_count}*({turns})) + {first_index}"]
    if biomorph >= 0:
        is_near_axis = f"real(z)^2 < {bailout} || imag(z)^2 < {bailout}"
        return [f"index : escaped -> if({is_near_axis}, {biomorph}, index)"]
    return []


def _take_potential_rules(parameters: ParameterSet) -> list[str]:
    """Translate ``potential=color/slope``, a continuous function of the last z."""
    max_color, slope = parameters.take_numbers("potential", [0, 0])
    if not max_color:
        return []
    # The square root of the Douady-Hubbard potential, log|z|^2 / 2^(index + 2).
    potential = "if(norm(z) > 1, sqrt(log(norm(z))*exp(-log(2)*(index + 2))), 0)"
    return [
        f"index : escaped -> floor({max_color - 1} - {slope}*{potential})",
        f"index -> if(index < 1, 1, if(index > {_MAX_INDEX}, {_MAX_INDEX}, index))",
    ]


def _take_transfer_rules(parameters: ParameterSet) -> list[str]:
    """Translate ``ranges`` or ``logmap``, which compress the index; by default it wraps."""
    ranges = parameters.take("ranges")
    logmap_text = parameters.take("logmap", "0")
    logmap = _parse_integer("logmap", _LOGMAP_BY_INITIAL.get(logmap_text[0], logmap_text))
    if ranges:
        return _translate_ranges(ranges.split("/"))
    return _translate_logmap(logmap, parameters.version) if logmap else [_WRAP_INDEX]


def _translate_logmap(logmap: int, version: float) -> list[str]:
    """Compress the counts by a logarithm or, if `logmap` is below -1, by a square root."""
    if logmap in _LOGMAP_AUTOMATIC:
        raise ProdsysError(
            f"logmap={logmap}, an automatic start, is not supported; give the lowest count instead"
        )

    lowest_count = abs(logmap) if abs(logmap) > 1 else 0
    if logmap == _LOGMAP_OLD:  # it has no linear part
        index_rule = "index -> if(excess < 1, 1, floor(gain*log(excess)) + 1)"
        return [*_make_scaling_rules("log", lowest_count), index_rule]

    # The index is linear in the count until the count exceeds the curve.
    if logmap < 0:
        curve = "if(excess <= gain^2, excess, floor(gain*sqrt(excess))) + 1"
        return [*_make_scaling_rules("sqrt", lowest_count), f"index -> if(excess < 1, 1, {curve})"]
    linear = "excess + 1" if lowest_count and version < _LOGMAP_CHANGE_VERSION else "excess"
    return [
        *_make_scaling_rules("log", lowest_count),
        "level -> gain*log(excess)",
        f"index -> if(excess <= 1, 1, if(excess <= level, {linear}, floor(level) + 1))",
    ]


def _make_scaling_rules(function: str, lowest_count: int) -> list[str]:
    """Return the rules that define the variables of a ``logmap`` curve.

    `excess` is the count above `lowest_count`, `span` is its maximum, and `gain` is the factor that
    scales ``function(span)`` to the palette. Counts up to `lowest_count` share index 1.
    """
    index_count = _MAX_INDEX - 1 if lowest_count else _MAX_INDEX
    return [
        f"span -> if(maxit > {lowest_count + 1}, maxit - {lowest_count}, 2)",
        f"excess -> if(index < maxit, index, maxit) - {lowest_count}",
        f"gain -> {index_count}/{function}(span)",
    ]


def _translate_ranges(parts: list[str]) -> list[str]:
    """Translate ``ranges``, whose values are the last counts of consecutive ranges.

    Each range gets the next palette index. A negative value ``-n`` makes the following range
    alternate between the next two indices, in stripes that are n counts wide.
    """
    if len(parts) > _MAX_RANGE_COUNT:
        raise ProdsysError(f"ranges has more than {_MAX_RANGE_COUNT} values")
    rules = ["count -> index"]
    index = first_count = stripe_width = 0
    for part in parts:
        value = _parse_integer("ranges", part)
        if value < 0:
            stripe_width = -value
            continue
        rule = f"index : count >= {first_count} -> {index}"
        if stripe_width:
            stripe = f"floor((count - {first_count} + 0.5)/{stripe_width})"
            rule += f" + {stripe} - 2*floor({stripe}/2)"  # the stripe number modulo 2
        rules.append(rule)
        index += 2 if stripe_width else 1
        first_count = value + 1
        stripe_width = 0
    return rules


def _parse_integer(key: str, text: str) -> int:
    """Parse the value `text` of the setting `key` as an integer of either sign."""
    return check_integer(key, float(as_decimal(key, text)), -np.inf)
