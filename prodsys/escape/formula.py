"""An escape-time formula, its predefined variables, and its reference evaluation with NumPy."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from prodsys.core.expressions import Call, Expression, Name, collect_names
from prodsys.core.expressions.evaluator import Value, Variables, evaluate
from prodsys.core.rules import Rule, RuleSet
from prodsys.escape.functions import build_function_table, is_true
from prodsys.escape.location import PixelGrid

Assignment = Rule[str, Expression]

PREDEFINED_CONSTANTS = {"i": 1j, "pi": math.pi, "e": math.e, "ismand": 1}
PREDEFINED_NAMES = {"pixel", "maxit", "rand", "scrnpix", "scrnmax", "whitesq", "center", "magxmag"}
PREDEFINED_NAMES |= {"rotskew", *PREDEFINED_CONSTANTS}
COLORING_NAMES = {"iterations", "escaped"}  # further variables of the coloring rules


class Formula(NamedTuple):
    """The part of an `EscapeTime` system that determines the orbit of a pixel."""

    constants: Mapping[str, complex]
    aliases: Mapping[str, str]  # the function that each name such as fn1 denotes
    initializers: RuleSet[str, Expression]  # applied once
    rules: RuleSet[str, Expression]  # applied in each iteration
    test: Expression  # the orbit continues while this is true after an iteration
    coloring: RuleSet[str, Expression]  # applied to the final values; they assign `index`
    signed_zero: bool

    def collect_assigned_names(self) -> set[str]:
        """Return the variables that a rule or an initializer assigns."""
        return {rule.condition for rule in (*self.initializers, *self.rules)}

    def collect_variable_names(self) -> list[str]:
        """Return the variables that are assigned or read, sorted."""
        read_names = collect_read_names((*self.initializers, *self.rules))
        return sorted(self.collect_assigned_names() | read_names | collect_names(self.test))

    def collect_output_names(self, interior: bool = False) -> set[str]:
        """Return the assigned variables that the coloring reads; optionally, in the interior."""
        rules = [rule for rule in self.coloring if not interior or rule.guard != Name("escaped")]
        return collect_read_names(rules) & self.collect_assigned_names() - COLORING_NAMES

    def propagate_constants(self) -> dict[str, complex]:
        """Return the variables that have one value in every iteration, at every pixel."""
        values = {name: value for name, value in self.constants.items() if name != "rand"}
        for rule in self.initializers:
            if rule.guard is None and collect_names(rule.result) <= values.keys():
                values[rule.condition] = self.evaluate(rule.result, values)
            else:
                values.pop(rule.condition, None)
        mutable_names = {"rand", *(rule.condition for rule in self.rules)}
        return {name: value for name, value in values.items() if name not in mutable_names}

    def find_bailout_inequality(self) -> tuple[Expression, Expression] | None:
        """Return the lesser and the greater side of the inequality that the test starts with."""
        node = self.test
        while isinstance(node, Call) and node.function == "&&":
            node = node.arguments[0]
        match node:
            case Call("<" | "<=", (lesser, greater)) | Call(">" | ">=", (greater, lesser)):
                return lesser, greater
        return None

    def evaluate(self, expression: Expression, values: Variables) -> Value:
        """Evaluate `expression` with this formula's function aliases."""
        return evaluate(expression, values, build_function_table(self.aliases, self.signed_zero))

    def apply_rules(
        self, rules: Iterable[Assignment], values: dict[str, Value]
    ) -> list[Assignment]:
        """Apply `rules` in order to the scalars or arrays in `values`; return those that fired."""
        fired = []
        for rule in rules:
            mask = rule.guard is None or is_true(self.evaluate(rule.guard, values))
            if np.any(mask):
                result, name = self.evaluate(rule.result, values), rule.condition
                previous = values.get(name, 0)
                values[name] = result if np.all(mask) else np.where(mask, result, previous)
                fired.append(rule)
        return fired

    def create_variables(
        self, points: Value, pixel_indices: Value, grid: PixelGrid, max_iterations: int
    ) -> dict[str, Value]:
        """Return the value of each variable before the initializers run.

        `points` are positions in the complex plane, and `pixel_indices` are the row-major indices
        of the pixels of `grid` that contain them.
        """
        names = sorted({*self.collect_variable_names(), *collect_read_names(self.coloring)})
        predefined = PREDEFINED_CONSTANTS | grid.variables
        predefined |= {"pixel": points, "maxit": max_iterations}
        if "scrnpix" in names or "whitesq" in names:
            row, column = np.divmod(pixel_indices, grid.width)
            predefined |= {"scrnpix": column + 1j * row, "whitesq": (column + row) % 2}
        return {name: self.constants.get(name, predefined.get(name, 0)) for name in names}


def collect_read_names(rules: Iterable[Assignment]) -> set[str]:
    """Return the variables in the guards and results of `rules`."""
    expressions = (part for rule in rules for part in (rule.guard, rule.result) if part)
    return {name for expression in expressions for name in collect_names(expression)}
