"""The rules of an affine system: construction from text or arrays, sampling and mutation."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.expressions import Expressions
from prodsys.core.notation import RuleText
from prodsys.core.rules import Rule, RuleSet
from prodsys.core.validation import check_integer
from prodsys.ifs.affine import (
    DIMENSIONS_BY_LENGTH,
    AffineMap,
    check_coefficients,
    compute_area_weights,
    parse_coordinates,
    perturb_affine_map,
    sample_affine_map,
    to_homogeneous,
)
from prodsys.ifs.base import ANY_POINT, as_transition_factors, parse_condition
from prodsys.ifs.chaos_game import ChaosGame

AffineRule = Rule[Expressions, AffineMap]
AffineRuleSet = RuleSet[Expressions, AffineMap]

_MAX_MAP_COUNT = 10_000
_MAX_MAP_COUNT_WITH_TRANSITIONS = 256
_SINGULAR_VALUE_RANGE = (0.2, 0.7)  # of a random map
_MAX_FIXED_POINT_OFFSET = 0.6  # from the attractor's center, as a fraction of its diameter
_WEIGHT_MUTATION_PROBABILITY = 0.2
_LOG_WEIGHT_SIGMA = 0.3


def parse_affine_rule(text: RuleText) -> AffineRule:
    """Parse a rule such as ``x, y -> x/2, y/2 : 3 with next=1,0``."""
    condition = parse_condition(text, ["x, y", "x, y, z"])
    for name in text.attributes.keys() - {"next"}:
        raise make_unknown_name_error("attribute", name, ["next"])
    coordinates = parse_coordinates(text.result)
    attributes = {name: as_transition_factors(value) for name, value in text.attributes.items()}
    result = AffineMap.from_expressions(list(map(str, condition)), coordinates)
    return Rule.from_text(text._replace(attributes=attributes), condition, result)


def check_affine_rules(rules: AffineRuleSet, start: Sequence[float]) -> None:
    """Raise `ProdsysError` unless `rules` and the point `start`, if not empty, form a system."""
    if not all(isinstance(rule.result, AffineMap) for rule in rules):
        raise ProdsysError(
            "an IFS rule must be text such as 'x, y -> x/2, y/2', or a rule of another IFS"
        )
    if {len(start), *(rule.result.dimensions for rule in rules)} >= {2, 3}:
        raise ProdsysError("2D maps and 3D maps cannot be mixed")
    if any("next" in rule.attributes for rule in rules):
        maximum = _MAX_MAP_COUNT_WITH_TRANSITIONS
        check_integer("the number of maps with transitions", len(rules), 0, maximum)
    check_integer("the number of maps", len(rules), 0, _MAX_MAP_COUNT)


def convert_rows_to_rules(maps: Any) -> Any:
    """Convert coefficient rows to rules, and return text and rules unchanged."""
    if isinstance(maps, str):
        return maps
    if isinstance(maps, Iterable) and not isinstance(maps, np.ndarray):
        maps = list(maps)
        if all(isinstance(rule, Rule | RuleText | str) for rule in maps):
            return maps
    rows = _as_float_array(maps, "maps")
    width = rows.shape[1] if rows.ndim == 2 else 0
    if (length := width - width % 2) not in DIMENSIONS_BY_LENGTH:  # an odd column holds weights
        raise ProdsysError(
            f"maps must have shape (n, 6), or (n, 12) in 3D, got {rows.shape}; a row is a "
            "flattened matrix and then a translation: a b c d e f for ax + by + e, cx + dy + f"
        )
    check_coefficients(rows)
    condition = ANY_POINT[DIMENSIONS_BY_LENGTH[length]]
    return [Rule(condition, AffineMap(row[:length]), *row[length:]) for row in rows.tolist()]


def assign_weights(rules: AffineRuleSet, weights: Any) -> AffineRuleSet:
    """Return `rules` with the array-like `weights` of shape (n,)."""
    values = _as_float_array(weights, "weights", (len(rules),)).tolist()
    return RuleSet(rule.replace(weight=value) for rule, value in zip(rules, values, strict=True))


def assign_transitions(rules: AffineRuleSet, transitions: Any) -> AffineRuleSet:
    """Return `rules` with the rows of `transitions`, shape (n, n), as their ``next`` attributes."""
    matrix = _as_float_array(transitions, "transitions", (len(rules), len(rules)))
    pairs = zip(rules, map(as_transition_factors, matrix), strict=True)
    return RuleSet(rule.replace(attributes={"next": factors}) for rule, factors in pairs)


def sample_affine_rule(
    rules: AffineRuleSet, dimensions: int, rng: np.random.Generator
) -> AffineRule:
    """Sample a contraction near the attractor of `rules`, with their mean weight."""
    center, diameter = _estimate_extent(rules, dimensions)
    offset = rng.uniform(-_MAX_FIXED_POINT_OFFSET, _MAX_FIXED_POINT_OFFSET, dimensions)
    singular_values = rng.uniform(*_SINGULAR_VALUE_RANGE, dimensions)
    result = sample_affine_map(rng, singular_values, center + diameter * offset)
    weights = [rule.weight for rule in rules if rule.weight is not None]
    return Rule(ANY_POINT[dimensions], result, float(np.mean(weights)) if weights else None)


def mutate_affine_rule(
    rule: AffineRule, rules: AffineRuleSet, rng: np.random.Generator
) -> AffineRule:
    """Perturb the weight of `rule`, or its map by an amount that suits the attractor of `rules`."""
    if rule.weight and rng.random() < _WEIGHT_MUTATION_PROBABILITY:
        return rule.replace(weight=rule.weight * rng.lognormal(0, _LOG_WEIGHT_SIGMA))
    center, diameter = _estimate_extent(rules, rule.result.dimensions)
    return rule.replace(result=perturb_affine_map(rule.result, rng, center, diameter))


def _estimate_extent(rules: AffineRuleSet, dimensions: int) -> tuple[FloatArray, float]:
    """Return the approximate center and diameter of the attractor, without sampling it."""
    if not rules:
        return np.full(dimensions, 0.5), 1.0
    maps = np.array([rule.result for rule in rules], dtype=np.float64)
    game = ChaosGame(to_homogeneous(maps), compute_area_weights(maps), None)
    images = game.matrices[:, :3] @ np.append(game.mean_point, 1)
    return game.mean_point[:dimensions], 2 * float(np.ptp(images, axis=0).max()) or 1.0


def _as_float_array(values: Any, name: str, shape: tuple[int, ...] | None = None) -> FloatArray:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ProdsysError(f"{name} must be numbers, in rows of equal length") from None
    if shape and array.shape != shape:
        raise ProdsysError(f"{name} must have shape {shape} for these maps, got {array.shape}")
    return array
