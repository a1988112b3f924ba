"""An xform: a pre-affine map, variations in three stages, and a post-affine map.

>>> print(XForm.parse("x/2, y/2 + 1 then 0.7*swirl(x, y) + julian(x, y, power=3)"))
0.5*x, 0.5*y + 1 then 0.7*swirl(x, y) + julian(x, y, power=3)
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    Number,
    make_call,
    negate_expression,
)
from prodsys.core.expressions.evaluator import FUNCTIONS, check_expression, evaluate_finite
from prodsys.core.validation import check_real
from prodsys.ifs.affine import AffineMap, parse_coordinates
from prodsys.ifs.base import ANY_POINT
from prodsys.ifs.flames.variations import find_variation, get_variation
from prodsys.ifs.flames.variations.base import (
    AffineCoefficients,
    Context,
    Scalar,
    Stage,
    Variation,
    VariationInput,
    VariationOutput,
    Vector2,
)

IDENTITY = AffineMap([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])

_PURITY_CHECK_COUNT = 16


class OrbitState(NamedTuple):
    """A point of an orbit. The fields are floats or symbols."""

    x: Scalar
    y: Scalar
    z: Scalar = 0.0
    color: Scalar = 0.0
    is_hidden: Scalar = False

    def transform(self, affine_map: AffineMap) -> Self:
        """Apply `affine_map` to x and y."""
        x, y = affine_map(self[:2])
        return self._replace(x=x, y=y)


class Term(NamedTuple):
    """A variation with its weight and its non-default parameters."""

    name: str
    weight: float = 1.0
    parameters: tuple[tuple[str, float], ...] = ()

    @classmethod
    def create_checked(cls, name: str, weight: float, parameters: Mapping[str, float]) -> Self:
        """Validate the name and the numbers, and drop parameters that equal their defaults."""
        defaults = dict((variation := get_variation(name)).defaults)
        with prefix_errors(name):
            for key in parameters.keys() - defaults.keys():
                raise make_unknown_name_error("parameter", key, defaults)
            values = defaults | {key: check_real(key, value) for key, value in parameters.items()}
            changed = tuple((key, value) for key, value in values.items() if value != defaults[key])
            term = cls(name, check_real("weight", weight, -1e100, 1e100) + 0.0, changed)
            if variation.flam3_number is None:  # calling it validates its parameters
                term.check_result(_PURITY_CHECK_COUNT if variation.is_registered else 1)
        return term

    def check_result(self, call_count: int) -> None:
        """Raise `ProdsysError` unless `call_count` calls on one input give one valid result."""
        state, context = OrbitState(0.43, 0.61), Context(lambda: np.float64(0.5))
        if len({repr(self.evaluate(state, context)) for _ in range(call_count)}) > 1:
            raise ProdsysError(  # tracing calls it once, so a random number would become a constant
                "the result changes between calls with the same point; "
                "for random numbers in [0, 1), use p.u, p.v and p.q"
            )

    @property
    def variation(self) -> Variation:
        """The definition of the variation."""
        return get_variation(self.name)

    def resolve_parameters(self) -> dict[str, float]:
        """Return every parameter, defaults included, in signature order."""
        return {**self.variation.defaults, **dict(self.parameters)}

    @np.errstate(all="ignore")
    def evaluate(
        self,
        state: OrbitState,
        context: Context,
        pre: AffineMap = IDENTITY,
        total: Vector2 = (0.0, 0.0),
        source: OrbitState | None = None,
    ) -> VariationOutput:
        """Call the variation on `state`. `VariationInput` describes the other arguments."""
        # NumPy scalars give infinity where Python floats would raise. Symbols are unchanged.
        x, y, z, color = (np.float64(1) * value for value in state[:4])
        weight, affine = np.float64(self.weight), AffineCoefficients(*np.array(pre))
        r2, sample = x * x + y * y, context.sample_uniform
        r, theta, phi = np.sqrt(r2), np.arctan2(x, y), np.arctan2(y, x)
        u, v, q = sample(), sample(), sample()
        gaussian = sample() + sample() + sample() + sample() - 2
        source_point = (source.x, source.y, source.z) if source else (x, y, z)
        inputs = VariationInput(
            x, y, z, color, r, r2, theta, phi, u, v, q, gaussian,
            weight, affine, total, source_point, context,
        )  # fmt: skip
        parameters = {key: np.float64(value) for key, value in self.resolve_parameters().items()}
        result = self.variation.function(inputs, **parameters)
        if not (isinstance(result, tuple | list) and 2 <= len(result) <= 5):
            raise ProdsysError(f"expected the result (x, y) or (x, y, z), got {result!r}")
        return VariationOutput(*result)


@dataclass(frozen=True)
class XForm:
    """The result of a flame's rule.

    The steps are the map `pre`, each pre variation in turn, the sum of the regular variations,
    each post variation in turn, and the map `post`. The maps leave z unchanged.
    """

    pre: AffineMap = IDENTITY
    terms: tuple[Term, ...] = (Term("linear"),)
    post: AffineMap = IDENTITY

    @np.errstate(all="ignore")
    def apply(self, state: OrbitState, context: Context, preserve_z: bool = False) -> OrbitState:
        """Return the image of `state`. With `preserve_z`, 2D variations scale z by their weight."""
        state = state.transform(self.pre)

        # Apply the pre variations in turn.
        terms = sorted(self.terms, key=lambda term: term.variation.priority)
        while terms and terms[0].variation.stage == Stage.PRE:
            state = self._apply_in_turn(terms.pop(0), state, state, context)

        # Sum the regular variations of `state`. A post variation transforms the sum so far.
        total = state._replace(x=0.0, y=0.0, z=0.0)
        for term in terms:
            if term.variation.stage == Stage.POST:
                total = self._apply_in_turn(term, total, state, context)
                continue
            output = term.evaluate(state._replace(color=total.color), context, self.pre, total[:2])
            if output.z is None and preserve_z and term.variation.carries_z:
                output = output._replace(z=term.weight * state.z)
            total = _merge_output(total, output, is_additive=True)
        return total.transform(self.post)

    def _apply_in_turn(
        self, term: Term, state: OrbitState, source: OrbitState, context: Context
    ) -> OrbitState:
        """Apply a pre or post variation, which acts on the result of the previous one."""
        output = term.evaluate(state, context, self.pre, source=source)
        return _merge_output(state, output, term.variation.is_additive)

    def to_affine_map(self) -> AffineMap | None:
        """Return the equivalent affine map, or None unless `linear` is the only variation."""
        if [term.name for term in self.terms] != ["linear"]:
            return None
        outer = self.terms[0].weight * self.post.linear
        translation = outer @ self.pre.translation + self.post.translation
        return AffineMap.from_parts(outer @ self.pre.linear, translation)

    def __str__(self) -> str:
        if self.terms == XForm.terms and self.post == IDENTITY:
            return str(self.pre)
        total = _build_term_expression(self.terms[0])
        for term in self.terms[1:]:
            magnitude = _build_term_expression(term._replace(weight=math.fabs(term.weight)))
            total = make_call("-" if term.weight < 0 else "+", total, magnitude)
        stages = (self.pre, total, self.post)
        return " then ".join(str(stage) for stage in stages if stage != IDENTITY)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse ``[affine then] variations [then affine]``, or a single affine map."""
        stage_texts = re.split(r"\bthen\b", text.lower())
        # An affine stage has two expressions, and a sum of variations has one.
        match [parse_coordinates(stage) for stage in stage_texts]:
            case [[_, _] as pre]:
                return cls(_parse_affine_map(pre))
            case [[total], *post] if len(post) < 2:
                pre_map, terms = _parse_variation_sum(total)
            case [pre, [total], *post] if len(post) < 2:
                pre_map = _parse_affine_map(pre)
                arguments, terms = _parse_variation_sum(total)
                if arguments != IDENTITY:
                    raise ProdsysError("after `then`, variations must be called on (x, y)")
            case _:
                raise ProdsysError(
                    "expected `affine map then sum of variations then affine map`, where either "
                    "map is optional; commas separate x from y, and decimals take a point"
                )
        return cls(pre_map, terms, _parse_affine_map(post[0]) if post else IDENTITY)


def _merge_output(state: OrbitState, output: VariationOutput, is_additive: bool) -> OrbitState:
    """Add the coordinates that `output` has to those of `state`, or replace them."""
    coordinates = list(state[:3])
    for axis, value in enumerate(output[:3]):
        if value is not None:
            coordinates[axis] = coordinates[axis] + value if is_additive else value
    x, y, z = coordinates
    color = state.color if output.color is None else output.color
    return OrbitState(x, y, z, color, state.is_hidden | output.is_hidden)


def _build_term_expression(term: Term) -> Expression:
    parameters = (make_call("=", Name(name), Number(value)) for name, value in term.parameters)
    call = make_call(term.name, *ANY_POINT[2], *parameters)
    return call if term.weight == 1 else make_call("*", Number(term.weight), call)


def _parse_affine_map(expressions: Sequence[Expression]) -> AffineMap:
    hint = "nonlinear maps are variations, as in `x/2, y/2 then swirl(x, y)`"
    return AffineMap.from_expressions("xy", expressions, hint)


def _parse_variation_sum(total: Expression) -> tuple[AffineMap, tuple[Term, ...]]:
    """Return the affine map that all calls in `total` take as their argument, and the terms."""
    argument_maps, terms = set(), []
    for weight, call in _iter_weighted_calls(total, Number(1)):
        name, coordinates, parameters = call.function, [], {}
        for argument in call.arguments:
            match argument:
                case Call("=", (Name(key), _)) if key in parameters:
                    raise ProdsysError(f"{key} is given twice in {format_excerpt(call)}")
                case Call("=", (Name(key), value)):
                    parameters[key] = _evaluate_constant(value)
                case _:
                    coordinates.append(argument)
        terms.append(Term.create_checked(name, _evaluate_constant(weight), parameters))
        if len(coordinates) not in (0, 2):
            raise ProdsysError(f"{format_excerpt(call)} takes x and y, then name=value parameters")
        argument_maps.add(_parse_affine_map(coordinates) if coordinates else IDENTITY)
    if len(argument_maps) > 1:
        raise ProdsysError("all variations of a rule must be called on the same two expressions")
    return argument_maps.pop(), tuple(terms)


def _iter_weighted_calls(node: Expression, weight: Expression) -> Iterator[tuple[Expression, Call]]:
    """Expand a linear combination into (weight, call) pairs."""
    match node:
        case Call("+" | "-" as sign, (left, right)):
            right_weight = weight if sign == "+" else negate_expression(weight)
            yield from _iter_weighted_calls(left, weight)
            yield from _iter_weighted_calls(right, right_weight)
        case Call("-", (operand,)):
            yield from _iter_weighted_calls(operand, negate_expression(weight))
        case Call("*", (factor, operand)) if _is_constant(factor):
            yield from _iter_weighted_calls(operand, make_call("*", weight, factor))
        case Call("*" | "/" as operator, (operand, factor)):
            yield from _iter_weighted_calls(operand, make_call(operator, weight, factor))
        case Name(name) if name not in ("x", "y"):
            yield weight, make_call(name)
        case Call(name) if find_variation(name) or name not in FUNCTIONS:
            yield weight, node
        case _:
            raise ProdsysError(
                f"expected a variation such as 0.5*swirl(x, y), got {format_excerpt(node)}"
            )


def _is_constant(node: Expression) -> bool:
    try:
        check_expression(node, ())
    except ProdsysError:
        return False
    return True


def _evaluate_constant(node: Expression) -> float:
    check_expression(node, ())
    return float(evaluate_finite(node, {}))
