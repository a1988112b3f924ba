"""Interpolation between two flames.

The xforms of the two flames are paired by an optimal assignment. Within a pair, the affine maps
are interpolated in polar form and the variations linearly, so that the attractor deforms
continuously.
"""

import math
from collections import Counter
from typing import Any, TypeVar

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.ifs.affine import AffineMap
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.variations.base import Context, Stage
from prodsys.ifs.flames.xform import OrbitState, Term, XForm
from prodsys.ifs.flames.xform_rules import ResolvedXForm
from prodsys.ifs.interpolation import expand_transitions, pair_maps, split_weights

Value = TypeVar("Value", float, FloatArray)

_IDENTITY_FINAL = ResolvedXForm(XForm(), color=0, color_speed=0)
_WEIGHT_DIFFERENCE_COST = 4  # in the assignment, where a variation that is not shared costs 1
_NEGLIGIBLE_WEIGHT = 1e-9
_NEGLIGIBLE_OUTPUT = 1e-3
_GEOMETRIC_SETTINGS = ("scale", "brightness", "quality")


def interpolate_linearly(start: Value, end: Value, fraction: float) -> Value:
    """Return `start` at a `fraction` of 0 and `end` at 1; equal values stay exact."""
    return start + fraction * (end - start)


def interpolate_games(
    first: FlameChaosGame, second: FlameChaosGame, fraction: float
) -> FlameChaosGame:
    """Interpolate xforms that are paired by similarity. Both settings need `center` and `scale`.

    A pair whose variations cannot be interpolated gives two xforms, whose weights cross-fade.
    """
    if fraction in (0, 1):
        return second if fraction else first
    start_indices, end_indices = _pair_xforms(first, second)

    # For each resulting xform, record its pair and its fraction of the pair's weight.
    xforms, pair_indices, factors = [], [], []
    for pair_index, (i, j) in enumerate(zip(start_indices, end_indices, strict=True)):
        start, end = first.xforms[i], second.xforms[j]
        blended_terms = _interpolate_terms(start.xform, end.xform, fraction)
        cross_fade = [(start.xform.terms, 1 - fraction), (end.xform.terms, fraction)]
        weighted_terms = [(blended_terms, 1.0)] if blended_terms else cross_fade
        for terms, factor in weighted_terms:
            xforms.append(_interpolate_xform(start, end, terms, fraction))
            pair_indices.append(pair_index)
            factors.append(factor)

    # An xform that is in several pairs divides its weight among them.
    start_weights = split_weights(first.weights, start_indices)
    end_weights = split_weights(second.weights, end_indices)
    weights = interpolate_linearly(start_weights, end_weights, fraction)[pair_indices] * factors
    transitions = None
    if first.transitions is not None or second.transitions is not None:
        start_rows = expand_transitions(first.weights, first.transitions, start_indices)
        end_rows = expand_transitions(second.weights, second.transitions, end_indices)
        transitions = interpolate_linearly(start_rows, end_rows, fraction)
        transitions = transitions[np.ix_(pair_indices, pair_indices)] * factors
    final = _interpolate_final(first.final, second.final, fraction)
    settings = _interpolate_settings(first.settings, second.settings, fraction)
    return FlameChaosGame(xforms, final, weights, transitions, settings)


def _pair_xforms(first: FlameChaosGame, second: FlameChaosGame) -> tuple[IntArray, IntArray]:
    """Return the indices of an optimal assignment. The flame with fewer xforms repeats some."""

    def compute_cost(start: XForm, end: XForm) -> float:
        unshared_names = {term.name for term in start.terms} ^ {term.name for term in end.terms}
        return len(unshared_names) + math.dist(start.pre + start.post, end.pre + end.post)

    starts, ends = ([resolved.xform for resolved in game.xforms] for game in (first, second))
    costs = np.array([[compute_cost(start, end) for end in ends] for start in starts])
    costs += _WEIGHT_DIFFERENCE_COST * abs(first.weights[:, None] - second.weights)
    return pair_maps(costs)


def _interpolate_final(
    start: ResolvedXForm | None, end: ResolvedXForm | None, fraction: float
) -> ResolvedXForm | None:
    """Interpolate the final xforms, of which a missing one counts as the identity."""
    if not (start or end):
        return None
    start, end = start or _IDENTITY_FINAL, end or _IDENTITY_FINAL
    if terms := _interpolate_terms(start.xform, end.xform, fraction):
        return _interpolate_xform(start, end, terms, fraction)
    nearest = start if fraction < 0.5 else end  # one fades out, and then the other fades in
    return nearest._replace(opacity=min(nearest.opacity, 1) * abs(1 - 2 * fraction))


def _interpolate_xform(
    start: ResolvedXForm, end: ResolvedXForm, terms: tuple[Term, ...], fraction: float
) -> ResolvedXForm:
    pre = _interpolate_map(start.xform.pre, end.xform.pre, fraction)
    post = _interpolate_map(start.xform.post, end.xform.post, fraction)
    attributes = interpolate_linearly(np.array(start[1:]), np.array(end[1:]), fraction)
    return ResolvedXForm(XForm(pre, terms, post), *attributes.tolist())


def _interpolate_map(start: AffineMap, end: AffineMap, fraction: float) -> AffineMap:
    """Interpolate the matrix columns in polar form, so that a rotation does not shrink."""
    if start == end:
        return start
    # Each column is a complex number, whose angle and length are interpolated.
    start_columns, end_columns = (np.array([1, 1j]) @ each.linear for each in (start, end))
    turns = np.angle(end_columns * start_columns.conj())
    turns[1] = turns[0] + math.remainder(turns[1] - turns[0], math.tau)  # in the same direction
    angles = np.angle(start_columns) + fraction * turns
    # A zero column has no angle of its own.
    angles = np.where(start_columns == 0, np.angle(end_columns), angles)
    lengths = interpolate_linearly(abs(start_columns), abs(end_columns), fraction)
    translation = interpolate_linearly(start.translation, end.translation, fraction)
    return AffineMap.from_parts(lengths * np.array([np.cos(angles), np.sin(angles)]), translation)


def _interpolate_terms(start: XForm, end: XForm, fraction: float) -> tuple[Term, ...]:
    """Return the interpolated terms, or none if they have no continuous interpolation."""
    start_terms, end_terms = _index_terms(start), _index_terms(end)
    terms = []
    for key, term in (start_terms | end_terms).items():
        is_shared = key in start_terms and key in end_terms
        # A term that only one xform has is paired with a copy of weight 0.
        absent = term._replace(weight=0.0)
        first, second = start_terms.get(key, absent), end_terms.get(key, absent)
        if not (is_shared or _can_fade_out(term)) or _has_discontinuity(first, second):
            return ()
        end_values = second.resolve_parameters()
        parameters = {
            name: interpolate_linearly(value, end_values[name], fraction)
            for name, value in first.resolve_parameters().items()
        }
        weight = interpolate_linearly(first.weight, second.weight, fraction)
        terms.append(Term.create_checked(term.name, weight, parameters))
    return tuple(terms)


def _has_discontinuity(start: Term, end: Term) -> bool:
    """Return whether a parameter would pass through a singularity, or between two modes."""
    variation, end_values = start.variation, end.resolve_parameters()
    for name, value in start.resolve_parameters().items():
        # Outside flam3, a parameter with integer values may select a mode.
        may_be_mode = name not in variation.flam3_parameters or variation.flam3_number is None
        are_integers = value % 1 == end_values[name] % 1 == 0
        if may_be_mode and are_integers and value != end_values[name]:
            return True
        if name == "power" and value * end_values[name] < 0:  # singular at a power of 0
            return True
    return False


def _can_fade_out(term: Term) -> bool:
    """Return whether `term` contributes nothing as its weight tends to 0."""
    if term.variation.stage != Stage.REGULAR:  # it would collapse the point, or blur the other's
        return False
    # Evaluate it at an arbitrary point with a negligible weight.
    state, context = OrbitState(0.3, 0.4, 0.5), Context(lambda: np.float64(0.4))
    x, y, z, color, _ = term._replace(weight=_NEGLIGIBLE_WEIGHT).evaluate(state, context)
    return color is None and all(abs(value or 0) < _NEGLIGIBLE_OUTPUT for value in (x, y, z))


def _index_terms(xform: XForm) -> dict[tuple[str, int], Term]:
    """Return the terms by name and occurrence, since a variation may repeat."""
    counts: Counter[str] = Counter()
    terms = {}
    for term in xform.terms:
        counts[term.name] += 1
        terms[term.name, counts[term.name]] = term
    return terms


def _interpolate_settings(
    start: FlameSettings, end: FlameSettings, fraction: float
) -> FlameSettings:
    """Interpolate the real-valued settings, and take the others from the nearer flame."""
    values: dict[str, Any] = {}
    for name, spec in start.get_specs().items():
        first, second = getattr(start, name), getattr(end, name)
        if name == "rotate":
            second = first + math.remainder(second - first, 360)
        if name in _GEOMETRIC_SETTINGS and first and second:
            values[name] = first * (second / first) ** fraction
        elif float in spec.types or name in ("center", "color_gain"):
            blended = interpolate_linearly(np.array(first), np.array(second), fraction)
            values[name] = blended.tolist()
    return (start if fraction < 0.5 else end).replace(**values)
