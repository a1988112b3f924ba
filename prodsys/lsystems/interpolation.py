"""Continuous growth: the turtle's commands at any time between two derivation steps.

The interpreted words of both steps are merged. A module that both have interpolates its parameters,
so it stays fixed unless a rule changes it or a module below it. A module that only the later word
has grows from a maturity of 0 to 1, and one that only the earlier word has shrinks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeGuard

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.limits import check_limit
from prodsys.graphics.bounds import measure_geometry
from prodsys.graphics.geometry import Geometry
from prodsys.lsystems.derivation import Deriver
from prodsys.lsystems.jitter import assign_jitter_keys
from prodsys.lsystems.rewriting import compute_parameter_offsets
from prodsys.lsystems.turtle import Turtle
from prodsys.lsystems.turtle.actions import (
    INDEX_ACTIONS,
    POP,
    PUSH,
    SELECT_CYLINDER,
    SIZED_ACTIONS,
    SWITCH_MATURITY,
    YAW,
)
from prodsys.lsystems.turtle.buffers import TurtleCommands
from prodsys.lsystems.turtle.commands import join_cpfg_commands
from prodsys.lsystems.turtle.tables import build_command_table
from prodsys.lsystems.word import Word, build_alphabet, get_arities

_SMALL_SIZE_FRACTION = 0.25  # of the largest size; a smaller drawing gets fewer frames
_MIN_FRAME_WEIGHT = 1e-3  # keeps the cumulative weights strictly increasing
_REVOLUTION_TOLERANCE = 1e-9
_TIME_DECIMALS = 9  # rounding makes whole steps exact
_PLANAR_ACTIONS = (YAW, PUSH, POP, SELECT_CYLINDER, *INDEX_ACTIONS)


class Transition(NamedTuple):
    """The merged word of two consecutive steps."""

    word: Word  # with the parameters of the earlier step
    final_parameters: FloatArray
    is_index: BoolArray  # per parameter: whether it selects something, and has no values between
    is_growing: BoolArray  # per module
    is_shrinking: BoolArray

    def interpolate(self, fraction: float) -> Word:
        """Return the commands at `fraction` of the way from the earlier step to the later one."""
        weights = np.where(self.is_index, fraction >= SWITCH_MATURITY, fraction)
        parameters = self.word.parameters + weights * (self.final_parameters - self.word.parameters)
        maturities = np.select([self.is_growing, self.is_shrinking], [fraction, 1 - fraction], 1.0)
        return replace(self.word, parameters=parameters, maturities=maturities)


def build_transition(old: Word, new: Word, turtle: Turtle) -> Transition:
    """Merge the interpreted words of two consecutive steps, which must have jitter keys."""
    from prodsys.lsystems.alignment import align_words

    assert old.jitter_keys is not None
    assert new.jitter_keys is not None

    # Concatenate the words, so that one index identifies a module of either.
    keys = np.append(old.jitter_keys, new.jitter_keys)
    concatenated = Word(
        new.alphabet, np.append(old.codes, new.codes), np.append(old.parameters, new.parameters)
    )
    if turtle.settings.turtle == "cpfg":  # a command of several modules must stay whole
        letters, joined_codes = join_cpfg_commands(concatenated, turtle.commands)
        alphabet = build_alphabet(letters)
        new_codes = np.array([*map(alphabet.index, letters)], np.uint8)
        concatenated = Word(alphabet, new_codes[joined_codes], concatenated.parameters)

    # Align them. A module that only one word has uses its parameters at both ends.
    actions = build_command_table(turtle.settings, concatenated.alphabet).actions
    old_indices, new_indices = align_words(concatenated.codes, keys, len(old), actions)
    is_old, is_new = old_indices >= 0, new_indices >= 0
    initial_indices = np.where(is_old, old_indices, new_indices)
    final_indices = np.where(is_new, new_indices, old_indices)
    codes = concatenated.codes[initial_indices]
    word = Word(
        concatenated.alphabet,
        codes,
        _gather_parameters(concatenated, initial_indices),
        keys[initial_indices],
    )
    return Transition(
        word,
        _gather_parameters(concatenated, final_indices),
        np.isin(actions, INDEX_ACTIONS)[codes].repeat(get_arities(word.alphabet)[codes]),
        is_growing=_find_gradual_modules(word, turtle, is_old),
        is_shrinking=_find_gradual_modules(word, turtle, is_new),
    )


def _find_gradual_modules(word: Word, turtle: Turtle, is_present: BoolArray) -> BoolArray:
    """Return the mask of the modules of a merged `word` whose maturity must change gradually.

    `is_present` marks the modules of one of the two steps. Of the others, the gradual ones are the
    lines, the organs, and any command that would displace a line or an organ of that step.
    """
    from prodsys.lsystems.alignment import find_supporting_modules

    table = build_command_table(turtle.settings, word.alphabet)
    is_sized = np.isin(table.actions, SIZED_ACTIONS)[word.codes]
    is_supporting = find_supporting_modules(word.codes, table.actions, is_sized & is_present)
    is_gradual: BoolArray = (is_sized | is_supporting) & ~is_present
    if not turtle.settings.angle_jitter:
        is_gradual[_find_cancelling_turns(word, table, is_gradual & ~is_sized, is_present)] = False
    return is_gradual


def _find_cancelling_turns(
    word: Word, table: TurtleCommands, is_candidate: BoolArray, is_present: BoolArray
) -> IntArray:
    """Return the candidate yaws that sum to whole revolutions, as in a Koch curve.

    They are summed over each run of absent modules, unless the run leaves the plane.
    """
    # Consecutive absent modules have the same run index.
    actions, run_indices = table.actions[word.codes], np.cumsum(is_present)
    turns = np.flatnonzero(is_candidate & (actions == YAW))

    # A yaw turns by its default angle, or by its parameter times the letter's factor.
    codes = word.codes[turns]
    angles, factors = table.default_amounts[codes], table.parameter_factors[codes]
    has_parameter = table.arities[codes] > 0
    offsets = compute_parameter_offsets(word)[turns[has_parameter]]
    angles[has_parameter] = factors[has_parameter] * word.parameters[offsets]

    # Sum the angles of each run, and exclude the runs that leave the plane.
    revolutions = np.bincount(run_indices[turns], angles / 360, len(word) + 1)
    is_cancelled = np.abs(revolutions - revolutions.round()) < _REVOLUTION_TOLERANCE
    is_cancelled[run_indices[is_candidate & ~np.isin(actions, _PLANAR_ACTIONS)]] = False
    cancelling_turns: IntArray = turns[is_cancelled[run_indices[turns]]]
    return cancelling_turns


def derive_commands_at(
    deriver: Deriver, axiom: Word, times: Sequence[float], seed: int
) -> list[Callable[[], Word]]:
    """Derive once, and return for each of `times` a function that gives the turtle's word.

    A time is a step count, and may be fractional.
    """
    required_steps = {bound(time) for time in times for bound in (math.floor, math.ceil)}
    commands: dict[int, Word] = {}

    def store_commands(step: int, word: Word) -> None:
        if step in required_steps:
            commands[step] = deriver.interpret(word, seed)
            module_count = sum(map(len, commands.values()))
            check_limit("modules", module_count, "the growth", "try fewer frames or steps")

    # Interpret the steps that bracket a time. Those after a fixed point equal the last word.
    store_commands(0, axiom := assign_jitter_keys(axiom, seed))
    last_word = deriver.derive(axiom, max(required_steps), seed, store_commands)
    if steps_at_fixed_point := required_steps - commands.keys():
        commands |= dict.fromkeys(steps_at_fixed_point, deriver.interpret(last_word, seed))

    # A fractional time interpolates the transition from its step to the next.
    transitions = {
        step: build_transition(commands[step], commands[step + 1], deriver.turtle)
        for step in {int(time) for time in times if time % 1}
    }

    def get_word(time: float) -> Word:
        step, fraction = int(time), time % 1
        return transitions[step].interpolate(fraction) if fraction else commands[step]

    return [partial(get_word, time) for time in times]


def derive_growth_commands(
    deriver: Deriver, axiom: Word, steps: float, frame_count: int, seed: int
) -> list[Callable[[], Word]]:
    """Return for each frame a function that gives the turtle's word.

    If there are more frames than steps, time passes faster while the drawing is small, so that
    exponential growth does not spend half of the frames on a dot.
    """
    times = _choose_growth_times(deriver, axiom, steps, frame_count, seed)
    words = derive_commands_at(deriver, axiom, times, seed)
    if frame_count <= math.ceil(times[-1] - times[0]) + 1:
        return words
    sizes = np.array([_measure_size(deriver.turtle.compute_geometry(word())) for word in words])
    if sizes[1:].min() >= (threshold := _SMALL_SIZE_FRACTION * sizes.max()):
        return words
    # Resample the times, giving each interval frames in proportion to its capped size.
    weights = np.append(0, (sizes[1:] / threshold).clip(_MIN_FRAME_WEIGHT, 1).cumsum())
    times = np.interp(np.linspace(0, weights[-1], frame_count), weights, times).tolist()
    return derive_commands_at(deriver, axiom, times, seed)


def _measure_size(geometry: Geometry) -> float:
    if not geometry.primitive_count:
        return 0.0
    return float(np.ptp(measure_geometry([geometry], np.eye(3)).world_box, axis=0).max())


def _choose_growth_times(
    deriver: Deriver, axiom: Word, steps: float, frame_count: int, seed: int
) -> list[float]:
    """Return evenly spaced times from the first step that draws to `steps`."""
    words = chain([axiom], (word for word, _ in deriver.iter_words(axiom, seed)))
    for step, word in enumerate(islice(words, math.ceil(steps))):
        if deriver.turtle.compute_geometry(deriver.interpret(word, seed)).primitive_count:
            times = np.linspace(steps, step, frame_count)[::-1]  # a single frame is at `steps`
            return [*map(float, times.round(_TIME_DECIMALS))]
    # Only the last step draws, so it grows from nothing, and the empty first frame is dropped.
    times = np.linspace(max(math.ceil(steps) - 1, 0), steps, frame_count + 1)
    return [*map(float, times[1:])]


def is_fractional(steps: object) -> TypeGuard[float]:
    """Return whether `steps` is a time between two steps."""
    return isinstance(steps, float | np.floating) and bool(0 < steps < math.inf and steps % 1)


def _gather_parameters(word: Word, indices: IntArray) -> FloatArray:
    """Return the concatenated parameters of the modules at `indices`."""
    counts = get_arities(word.alphabet)[word.codes[indices]]
    # For each module, its offset in `word` minus its offset in the result.
    shifts = compute_parameter_offsets(word)[indices] - (np.cumsum(counts) - counts)
    parameters: FloatArray = word.parameters[np.arange(counts.sum()) + shifts.repeat(counts)]
    return parameters
