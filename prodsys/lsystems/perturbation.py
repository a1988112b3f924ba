"""Random scaling of the numbers of an L-system, which keeps the structure of its rules."""

import dataclasses
import math
from typing import Any

from numpy.random import Generator

from prodsys.core.expressions import Call, Expression, Number, collect_names, make_call
from prodsys.core.variants import choose_item
from prodsys.lsystems.mutation import round_significant, scale_expression
from prodsys.lsystems.productions import Production, Term, Terms
from prodsys.lsystems.screening import Arguments

RULE_SETS = ("rules", "decomposition", "interpretation")
_GEOMETRIC_SYMBOLS = frozenset('FGf+-&^/\\!"')  # whose parameter is a length, an angle or a width
_SHAPE_SETTINGS = ("width", "curl", "cup", "twist", "pitch", "widest", "tip")
_TILING_ANGLE = 30  # a multiple of it probably belongs to a tiling
_MIN_GROWTH_RATIO, _MAX_GROWTH_RATIO = 0.5, 1.5  # a constant between these is probably a ratio
_MIN_STEP_FRACTION = 0.3  # of the step size; a smaller change would be invisible

# The probabilities that a number changes.
_DEFAULT_PROBABILITY = 0.5
_ARGUMENT_PROBABILITY = 0.3
_ANGLE_PROBABILITY = 0.8
_TILING_ANGLE_PROBABILITY = 0.25

# Empirical exponents that damp a random factor.
_RECURSION_DAMPING = 0.3  # on a ratio, which compounds in a recursion
_CURVE_ANGLE_DAMPING = 0.2  # on the angle of a curve, which a small change already unfolds


def perturb_numbers(arguments: Arguments, rng: Generator, step_size: float) -> None:
    """Scale some of the angle, the constants, the turtle's parameters and one organ's shape."""
    constants, organs = dict(arguments["constants"]), dict(arguments["organs"] or {})
    perturber = _Perturber(rng, step_size, set(constants), set(organs))
    arguments["angle"] = perturber.perturb_angle(arguments["angle"], arguments["rules"])
    arguments["constants"] = {
        name: perturber.perturb_constant(value) for name, value in constants.items()
    }
    for key in RULE_SETS:
        arguments[key] = [perturber.perturb_rule(rule) for rule in arguments[key]]
    if names := [name for name, organ in organs.items() if "width" in organ.shape.get_specs()]:
        name = choose_item(names, rng)  # the others keep their cached meshes
        shape = perturber.perturb_shape(organs[name].shape)
        organs[name] = dataclasses.replace(organs[name], shape=shape)
    arguments["organs"] = organs


@dataclasses.dataclass
class _Perturber:
    """Scales numbers by random factors whose logarithms are within ±`step_size`."""

    rng: Generator
    step_size: float
    constant_names: set[str]
    organ_names: set[str]

    def perturb_angle(self, angle: float, rules: list[Production]) -> float:
        """Scale `angle`: less for a curve or a tiling, and less often for a tiling."""
        is_tiling = angle % _TILING_ANGLE == 0
        has_branches = any(term.symbol == "[" for rule in rules for term in rule.result)
        exponent = _CURVE_ANGLE_DAMPING if is_tiling or not has_branches else 1
        factor = self._sample_factor(_TILING_ANGLE_PROBABILITY if is_tiling else _ANGLE_PROBABILITY)
        scaled = angle * factor**exponent
        return angle if scaled == angle else round_significant(scaled)

    def perturb_constant(self, value: Any) -> Any:
        """Scale a number, keeping an integer integral. Other values are unchanged."""
        if not isinstance(value, int | float) or (factor := self._sample_factor()) == 1:
            return value
        if _MIN_GROWTH_RATIO < value < _MAX_GROWTH_RATIO and value != 1:  # its effect compounds
            return round_significant(value**factor)
        return round(value * factor) if value % 1 == 0 else round_significant(value * factor)

    def perturb_rule(self, rule: Production) -> Production:
        """Perturb each module of the successor. Its polygons are scaled by one common factor."""
        predecessor, polygon_depth, terms = rule.condition.predecessor[0].symbol, 0, []
        polygon_scale = self._sample_factor()  # independent edits would collapse a polygon
        for term in rule.result:
            polygon_depth += (term.symbol == "{") - (term.symbol == "}")
            if polygon_depth <= 0 or term.symbol not in _GEOMETRIC_SYMBOLS:
                term = self._perturb_term(term, term.symbol == predecessor)
            elif term.symbol in "FGf" and term.arguments and polygon_scale != 1:
                length, *others = term.arguments
                term = Term(term.symbol, (scale_expression(length, polygon_scale), *others))
            terms.append(term)
        return rule.replace(result=Terms(terms))

    def perturb_shape(self, shape: Any) -> Any:
        """Scale the nonzero settings of an organ's `shape`, up to their maxima."""
        specs = shape.get_specs()
        changes = {
            key: min(round_significant(value * self._sample_factor(1)), specs[key].maximum)
            for key in _SHAPE_SETTINGS
            if key in specs and (value := getattr(shape, key))
        }
        return shape.replace(**changes)

    def _perturb_term(self, term: Term, is_recursive: bool) -> Term:
        """Perturb a module; `is_recursive` means that it has the symbol of its predecessor."""
        # Of a turtle command, an organ or a recursive module, only the first argument changes.
        is_geometric = term.symbol in _GEOMETRIC_SYMBOLS or term.symbol in self.organ_names
        if not (is_geometric or is_recursive):
            return Term(term.symbol, tuple(map(self._perturb_fractions, term.arguments)))
        if not term.arguments or (factor := self._sample_factor(_ARGUMENT_PROBABILITY)) == 1:
            return term
        first, *others = term.arguments
        # An argument that is a bare constant is left to `perturb_constant`.
        if is_geometric and self.constant_names.isdisjoint(collect_names(first)):
            first = scale_expression(first, factor)
        elif isinstance(first, Call) and first.function in ("*", "/"):
            first = scale_expression(first, factor**_RECURSION_DAMPING)
        elif is_geometric and isinstance(first, Call):  # a formula of several numbers
            first = scale_expression(first, factor)
        return Term(term.symbol, (first, *others))

    def _perturb_fractions(self, node: Expression) -> Expression:
        """Perturb the literals of a formula, except integers, which usually count or age."""
        if isinstance(node, Call):
            return make_call(node.function, *map(self._perturb_fractions, node.arguments))
        if isinstance(node, Number) and node.value % 1:
            return Number(self.perturb_constant(node.value))
        return node

    def _sample_factor(self, probability: float = _DEFAULT_PROBABILITY) -> float:
        """Return a random factor with `probability`, and otherwise 1."""
        magnitude = self.rng.uniform(_MIN_STEP_FRACTION, 1) * self.step_size
        if self.rng.random() >= probability:
            magnitude = 0.0
        return math.exp(magnitude if self.rng.random() < 0.5 else -magnitude)
