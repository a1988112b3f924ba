"""The base class of affine systems and flames: each step applies one rule, sampled by weight."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError, ProdsysError, format_excerpt, prefix_errors
from prodsys.core.expressions import Expressions, Name
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, parse_numbers
from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import StepRng, resolve_seed
from prodsys.core.rules import Result
from prodsys.core.selection import Match, get_weight
from prodsys.core.systems import System
from prodsys.core.validation import check_integer, check_real
from prodsys.graphics.images import Drawable
from prodsys.graphics.style import Style

DEFAULT_RUN_STEPS = 100

# The condition of every rule, by number of dimensions.
ANY_POINT = {2: Expressions(map(Name, "xy")), 3: Expressions(map(Name, "xyz"))}


class Point(tuple[float, ...]):
    """The state of an iterated system: a tuple of coordinates with further attributes.

    Attributes
    ----------
    rule_index : int or None
        The rule that produced the point, which selects the row of the transition matrix.
    color : float
        The color coordinate of a flame, in [0, 1].
    z : float
        The third coordinate of a flame, which only its 3D variations and camera use.
    """

    rule_index: int | None
    color: float
    z: float

    def __new__(
        cls,
        coordinates: Iterable[float],
        rule_index: int | None = None,
        color: float = 0.0,
        z: float = 0.0,
    ) -> Self:
        point = super().__new__(cls, map(float, coordinates))
        point.rule_index, point.color, point.z = rule_index, color, z
        return point


class IteratedSystem(System[Point, Expressions, Result], Drawable):
    """A system in which every rule matches every point. Subclasses define `apply`.

    A rule's attribute ``next=1,0,2`` multiplies the weights of the first three rules in the
    following step. Omitted factors are 1.
    """

    style: Style

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a point: 2 or 3."""
        return len(self.start)

    @property
    def weights(self) -> FloatArray:
        """The probability of each rule, with shape (rules,) and sum 1."""
        return _normalize_rows(np.array([get_weight(rule) for rule in self.rules]))

    @property
    def transitions(self) -> FloatArray | None:
        """The probability of rule j after rule i, shape (rules, rules); None without ``next``."""
        if not any("next" in rule.attributes for rule in self.rules):
            return None
        weights = self.weights
        matrix = np.tile(weights, (len(weights), 1))
        for index, rule in enumerate(self.rules):
            factors = as_transition_factors(rule.attributes.get("next", ()))[: len(weights)]
            matrix[index, : len(factors)] *= factors
            if not matrix[index].any():
                if weights[index]:
                    raise EvaluationError(
                        f"no rule can follow rule {index + 1}: its next= makes every weight 0"
                    )
                matrix[index] = weights
        return _normalize_rows(matrix)

    def points(self, count: int, seed: int | None = None, workers: int | None = None) -> FloatArray:
        """Sample the attractor with the chaos game.

        Parameters
        ----------
        count : int
            The number of points.
        seed : int, optional
            The random seed. The result does not depend on `workers`.
        workers : int, optional
            The number of threads; by default, one per core.

        Returns
        -------
        ndarray of shape (count, 2) or (count, 3)
            The points of an `IFS`, in orbit order, or the points that a `Flame` plots, after its
            final xform and its 3D camera.

        Raises
        ------
        EvaluationError
            If affine maps do not contract on average, or nearly all points are invisible or
            diverge.
        LimitError
            If `count` exceeds the ``points`` limit.
        """
        count = check_integer("count", count)
        check_limit("points", count, "the point cloud")
        return self._sample_points(count, resolve_seed(seed), workers)

    @abstractmethod
    def _sample_points(self, count: int, seed: int, workers: int | None) -> FloatArray:
        """Compute the result of `points` from validated arguments."""

    def match(self, state: Point, chance: StepRng) -> Iterable[Match]:
        # A match's bindings are the rule's index, and its priority is the rule's probability.
        transitions, previous = self.transitions, state.rule_index
        row = self.weights if transitions is None or previous is None else transitions[previous]
        return [Match(rule, 0, index, row[index]) for index, rule in enumerate(self.rules)]

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        priorities = np.array([match.priority for match in matches])
        return [matches[sample_weighted_index(priorities, chance.uniform())]]

    def as_state(self, start: Any) -> Point:
        values = parse_numbers(start) if isinstance(start, str) else start
        values = [check_real("start", x) for x in values] if isinstance(values, Iterable) else []
        if len(values) != self.dimensions:
            raise ProdsysError(
                f"start must be {self.dimensions} numbers, got {format_excerpt(start)}"
            )
        if isinstance(start, Point) and (start.rule_index or 0) < len(self.rules):
            return start
        return Point(values)


def parse_condition(text: RuleText, allowed: Sequence[str]) -> Expressions:
    """Return the condition of a rule, whose variables must be one of `allowed`, such as "x, y"."""
    variables = text.condition.lower().strip("()").replace(",", " ").split()
    if ", ".join(variables) not in allowed:
        expected = " or ".join(f"`{each}`" for each in allowed)
        raise ProdsysError(
            f"expected {expected} before the arrow, got {format_excerpt(text.condition)}"
        )
    if text.guard:
        raise ProdsysError("a map takes no guard; its weight goes at the end, after a colon")
    return ANY_POINT[len(variables)]


def as_transition_factors(value: Any) -> tuple[float, ...]:
    """Convert the value of a ``next`` attribute, numbers or their text, to validated floats."""
    with prefix_errors("next"):
        factors = parse_numbers(value) if isinstance(value, str) else np.ravel(value)
        return tuple(check_real("a factor", factor, minimum=0) for factor in factors)


def _normalize_rows(weights: FloatArray) -> FloatArray:
    if not weights.any():
        raise EvaluationError("no rule has a weight above 0")
    weights = weights / weights.max(axis=-1, keepdims=True)  # prevents overflow of the sum
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
