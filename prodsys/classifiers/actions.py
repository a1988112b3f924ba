"""The results of a classifier's rules: an action, an action with a memory write, or a number."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from prodsys.classifiers.conditions import (
    LABEL_PATTERN,
    NUMBER_PATTERN,
    format_category,
    format_name,
)
from prodsys.core.arrays import Floats
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.expressions import format_number
from prodsys.core.notation import format_value, parse_label, parse_numbers
from prodsys.core.rules import Rule
from prodsys.core.validation import check_real
from prodsys.environments.features import Inputs
from prodsys.environments.policies import Action

_NAME_PATTERN = r"`[^`]+`|\w+"
_TERM = re.compile(
    rf"""\s* (?P<sign> [-+]? ) \s*
    (?: (?P<number> {NUMBER_PATTERN} ) (?: \s* \* \s* (?P<factor> {_NAME_PATTERN} ) )?
      | (?P<name> {_NAME_PATTERN} ) ) \s*""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class MemoryAction:
    """An action and the next bits of the memory register, written ``3 / 01``."""

    action: Action
    bits: str  # least significant first

    def __str__(self) -> str:
        return f"{format_action(self.action)} / {self.bits}"


@dataclass(frozen=True, slots=True)
class Linear:
    """A linear function of the inputs, written ``0.5 + 2*x - 0.1*y``."""

    constant: float
    slopes: tuple[tuple[str, float], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Linear":
        """Invert `str`. Terms in the same input are added."""
        terms: dict[str | None, float] = {}  # by input name; None for the constant
        position = 0
        while position < len(text) or not terms:
            if not (term := _TERM.match(text, position)) or (position and not term["sign"]):
                raise ProdsysError(
                    f"{format_excerpt(text)} is not a number or a sum such as 1 + 2*x"
                )
            label = term["factor"] or term["name"]
            name = parse_label(label) if label else None
            sign = -1 if term["sign"] == "-" else 1
            value = check_real("a coefficient", sign * float(term["number"] or 1))
            terms[name] = terms[name] + value if name in terms else value
            position = term.end()
        slopes = tuple((name, slope) for name, slope in terms.items() if name is not None)
        return cls(terms.get(None, 0.0), slopes)

    def to_coefficients(self, inputs: Inputs) -> Floats:
        """Return the constant, followed by a slope for each of `inputs`."""
        coefficients = np.zeros(1 + len(inputs))
        coefficients[0] = self.constant
        for name, slope in self.slopes:
            if name not in inputs.positions or inputs[inputs.positions[name]].categories:
                numeric_names = [feature.name for feature in inputs if not feature.categories]
                raise make_unknown_name_error("numeric input", name, numeric_names)
            coefficients[1 + inputs.positions[name]] = slope
        return coefficients

    def __str__(self) -> str:
        terms = [format_number(self.constant)]
        for name, slope in self.slopes:
            sign = "-" if math.copysign(1, slope) < 0 else "+"
            terms.append(f"{sign} {format_number(abs(slope))}*{format_name(name)}")
        return " ".join(terms)


Result = Action | MemoryAction | Linear


def get_action(result: Result) -> Any:
    """Return a result without its memory write."""
    return result.action if isinstance(result, MemoryAction) else result


def encode_choice(result: Result, actions: tuple[Action, ...], memory: int) -> int:
    """Return a result's index in the prediction array: ``register * len(actions) + action``."""
    action, bits = get_action(result), result.bits if isinstance(result, MemoryAction) else ""
    if action not in actions:
        raise make_unknown_name_error("action", action, map(str, actions))
    if len(bits) != memory:
        raise ProdsysError(f"the memory has {memory} bits, and the rule writes {len(bits)}")
    register = int(bits[::-1], 2) if bits else 0
    return register * len(actions) + actions.index(action)


def decode_choice(choice: int, actions: tuple[Action, ...], memory: int) -> Result:
    """Invert `encode_choice`."""
    register, index = divmod(choice, len(actions))
    bits = f"{register:0{memory}b}"[::-1]
    return MemoryAction(actions[index], bits) if memory else actions[index]


def format_action(action: Action) -> str:
    """Write an action label. A string that looks like a number is quoted, to keep its type."""
    if not isinstance(action, str):
        return str(action)
    is_ambiguous = re.fullmatch(f"{NUMBER_PATTERN}|(?i:number)", action)
    return format_category(action, force_quotes=bool(is_ambiguous))


def parse_action(text: str) -> Action:
    """Invert `format_action`."""
    if not text:
        raise ProdsysError("an action is missing")
    return int(text) if re.fullmatch("[-+]?[0-9]{1,18}", text) else parse_label(text)


def parse_result(text: str, is_regression: bool, memory: int) -> Result:
    """Parse the right-hand side of a rule."""
    if is_regression:
        return Linear.parse(text)
    if not memory:
        return parse_action(text)
    if not (match := re.fullmatch(rf"({LABEL_PATTERN})\s*/\s*([01]+)", text)):
        raise ProdsysError(f"with memory, a result is `action / bits`, got {format_excerpt(text)}")
    return MemoryAction(parse_action(match[1]), match[2])


def parse_prediction(rule: Rule[Any, Any], inputs: Inputs) -> tuple[float, ...]:
    """Return a rule's ``prediction`` attribute: a constant, and optionally a slope per input."""
    if (attribute := rule.attributes.get("prediction")) is None:
        raise ProdsysError("with `decision: payoff`, every rule needs `with prediction=...`")
    values = (
        (attribute,) if isinstance(attribute, float) else parse_numbers(format_value(attribute))
    )
    if len(values) not in (1, 1 + len(inputs)):
        raise ProdsysError(f"prediction must be 1 or {1 + len(inputs)} numbers, got {len(values)}")
    for slope, feature in zip(values[1:], inputs, strict=False):
        if slope and feature.categories:
            raise ProdsysError(f"the slope of the category {feature.name} must be 0, got {slope}")
    return values
