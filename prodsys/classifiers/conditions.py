"""Rule conditions (schemata, conjunctions of clauses, and expressions) and their notation.

>>> print(parse_condition("age>30 and colour in {red,blue} or missing"))
age > 30 & colour in {blue, red} or missing
"""

import math
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.errors import ProdsysError, format_count, format_excerpt, make_unknown_name_error
from prodsys.core.expressions import Expression, collect_names, format_number, parse_expression
from prodsys.core.expressions.evaluator import check_expression, evaluate, parse_number
from prodsys.core.notation import format_label, mask_quoted, parse_label
from prodsys.core.schemata import Schema
from prodsys.environments.features import Input, Inputs

# A decimal number with an optional sign and exponent, such as 3, -.5 or 1.2e-3. The possessive
# quantifiers (++ and *+) prevent backtracking over a long run of digits.
NUMBER_PATTERN = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?"
# A label, which names an input or a category: any text in backticks, or a run of word characters,
# dots and signs.
LABEL_PATTERN = r"`[^`]+`|[\w.+-]+"

_OPEN_SUFFIX = " or other"  # marks an input that accepts categories beyond those listed
_KEYWORDS = ("and", "any", "in", "is", "missing", "or")

# The forms of a clause. Each number and label is a capture group, and keywords ignore case.
_NUMBER, _LABEL = f"({NUMBER_PATTERN})", f"({LABEL_PATTERN})"
# The suffix of "age > 30 or missing".
_OR_MISSING = re.compile(r"(?<=\s)or\s+missing$", re.IGNORECASE)
# "age in [18, 65]" captures the label and both bounds.
_IN_RANGE = re.compile(rf"{_LABEL}\s+(?i:in)\s*\[\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\]")
# "18 <= age < 65" captures the lower bound, an operator, the label, an operator, the upper bound.
_TWO_BOUNDS = re.compile(rf"{_NUMBER}\s*(<=?|≤)\s*{_LABEL}\s*(<=?|≤)\s*{_NUMBER}")
# "age > 30" or "age = 30" captures the label, the operator and the number.
_ONE_BOUND = re.compile(rf"{_LABEL}\s*([<>]=?|==?|≤|≥)\s*{_NUMBER}")
# "colour in {red, blue}" captures the label and the text between the braces.
_IN_SET = re.compile(rf"{_LABEL}\s+(?i:in)\s*\{{(.*)\}}")
# "colour is red" captures the label and the category.
_IS_CATEGORY = re.compile(rf"{_LABEL}\s+(?i:is)\s+{_LABEL}")
# "age is missing" or "age is not missing" captures the label and the "not", if there is one.
_IS_MISSING = re.compile(rf"{_LABEL}\s+(?i:is\s+(not\s+)?missing)")
# "colour = red" or "colour == red" captures both sides; see `_match_equality` for the ambiguity.
_EQUALS = re.compile(rf"{_LABEL}\s*==?\s*{_LABEL}")


class Clause(NamedTuple):
    """A predicate on one input: it is in the closed interval [low, high], or in `categories`.

    `missing` tells whether a missing value is accepted. Empty `categories` accept no other value.
    """

    name: str
    low: float = -math.inf
    high: float = math.inf
    categories: frozenset[str] | None = None
    missing: bool = False

    def matches(self, value: Any) -> bool:
        """Test a number, a category name, or None for a missing value."""
        if value is None:
            return self.missing
        if self.categories is not None:
            return value in self.categories
        return bool(self.low <= value <= self.high)

    def __str__(self) -> str:
        name = format_name(self.name)
        if self.categories is None and self.low == -math.inf and self.high == math.inf:
            text = f"{name} is not missing"
        elif self.categories is None:
            text = _format_range(name, self.low, self.high)
        elif self.missing and not self.categories:
            return f"{name} is missing"
        elif len(self.categories) == 1:
            text = f"{name} is {format_category(min(self.categories))}"
        else:
            text = f"{name} in {_format_set(sorted(self.categories))}"
        return f"{text} or missing" if self.missing else text


class Clauses(tuple[Clause, ...]):
    """A conjunction of clauses. The empty one is written ``any``."""

    def __str__(self) -> str:
        return " & ".join(map(str, self)) or "any"


Condition = Schema | Clauses | Expression


def match_condition(condition: Condition, values: dict[str, Any]) -> bool:
    """Test one decoded row, given by input name."""
    if isinstance(condition, Schema):
        return condition.matches(values.values())
    if isinstance(condition, Clauses):
        return all(clause.matches(values[clause.name]) for clause in condition)
    variables = {name: math.nan if value is None else value for name, value in values.items()}
    return bool(match_expression(condition, variables))


def match_expression(expression: Expression, variables: dict[str, Any]) -> Any:
    """Test scalars or arrays: the value is neither 0 nor NaN, and no input in it is missing."""
    is_match = np.abs(evaluate(expression, variables)) > 0
    for name in collect_names(expression) & variables.keys():
        is_match = is_match & ~np.isnan(variables[name])
    return is_match


def count_tested_inputs(condition: Condition) -> int:
    """Return the number of inputs that a condition depends on."""
    if isinstance(condition, Schema):
        return condition.order
    if isinstance(condition, Clauses):
        return len({clause.name for clause in condition})
    return len(collect_names(condition))


# Formatting


def format_category(category: str, force_quotes: bool = False) -> str:
    """Write a label, in backticks if necessary, and with escapes if backticks cannot hold it."""
    # Backticks can hold only non-empty, printable text without a backtick or a double quote.
    if not re.fullmatch('[^`"]+', category) or not category.isprintable():
        return format_label(category)
    is_plain = format_label(category) == category and category.lower() not in _KEYWORDS
    return category if is_plain and not force_quotes else f"`{category}`"


def format_name(name: str) -> str:
    """Write an input's name so that it cannot be parsed as a number or an expression."""
    return format_category(name, force_quotes=not name.isidentifier())


def format_input(feature: Input) -> str:
    """Write a line of the ``[inputs]`` section."""
    interval = f"[{format_number(feature.low)}, {format_number(feature.high)}]"
    domain = _format_set(feature.categories) if feature.categories else interval
    text = f"{format_name(feature.name)} in {domain}{_OPEN_SUFFIX if feature.is_open else ''}"
    return f"{text} or missing" if feature.gaps else text


def _format_set(categories: Iterable[str]) -> str:
    return f"{{{', '.join(map(format_category, categories))}}}"


def _format_range(name: str, low: float, high: float) -> str:
    lower, lower_equals = _format_bound(low, -math.inf)
    upper, upper_equals = _format_bound(high, math.inf)
    if low == -math.inf:
        return f"{name} <{upper_equals} {upper}"
    if high == math.inf:
        return f"{name} >{lower_equals} {lower}"
    return f"{lower} <{lower_equals} {name} <{upper_equals} {upper}"


def _format_bound(bound: float, outward: float) -> tuple[str, str]:
    """Return a number and "=", or the adjacent float and "" if a strict bound is much shorter."""
    inclusive, strict = format_number(bound), format_number(math.nextafter(bound, outward))
    is_shorter = len(strict) + 3 < len(inclusive) and "inf" not in strict
    return (strict, "") if is_shorter else (inclusive, "=")


# Parsing


def split_list(text: str, separator: str = ",") -> list[str]:
    """Split at a regular expression, except inside backticks, and strip the items."""
    matches = list(re.finditer(separator, mask_quoted(text), re.IGNORECASE))
    starts = [0, *(match.end() for match in matches)]
    ends = [*(match.start() for match in matches), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def parse_condition(text: str, inputs: Inputs | None = None) -> Condition:
    """Parse a condition. Declared `inputs` disambiguate ``a = b`` and unusual names."""
    # A schema consists of bits and wildcards. Other text of word characters and spaces with a #
    # is a mistyped schema, which `Schema.parse` reports best.
    if not text.strip("01#*` \t") or re.fullmatch(r"[\w ]*#[\w# ]*", text):
        return Schema.parse(text)
    if text.lower() in ("any", "else"):
        return Clauses()

    # The text is a conjunction if every item between "&", "&&" or "and" is a clause.
    clauses = [_parse_clause(item, inputs) for item in split_list(text, r"&&?|\sand\s")]
    if all(clauses):
        return Clauses(filter(None, clauses))

    # Otherwise it is an expression, in which the words "and" and "or" stand for "&" and "|".
    return parse_expression(re.sub(r"(?i)\sor\s", " | ", re.sub(r"(?i)\sand\s", " & ", text)))


def parse_input(line: str) -> Input:
    """Invert `format_input`."""
    text = _OR_MISSING.sub("", line).rstrip()
    if match := _IN_RANGE.fullmatch(text):
        return Input(parse_label(match[1]), float(match[2]), float(match[3]), gaps=text != line)
    if match := _IN_SET.fullmatch(text.removesuffix(_OPEN_SUFFIX)):
        categories = tuple(map(parse_label, split_list(match[2])))
        is_open = text.endswith(_OPEN_SUFFIX)
        return Input(
            parse_label(match[1]), categories=categories, gaps=text != line, is_open=is_open
        )
    raise ProdsysError(
        f"an input is `name in [0, 1]` or `name in {{a, b}}`, got {format_excerpt(line)}"
    )


def _parse_clause(clause_text: str, inputs: Inputs | None) -> Clause | None:
    """Return None if the text is not a clause; it may then be part of an expression."""
    text = _OR_MISSING.sub("", clause_text).rstrip()
    clause = _parse_category_test(text, inputs) or _parse_comparison(text)
    if clause is None:
        return None
    label, missing = clause.name, clause.missing or text != clause_text
    if label.isidentifier() or label.startswith("`") or (inputs and label in inputs.positions):
        return Clause(parse_label(label), clause.low, clause.high, clause.categories, missing)
    return None


def _parse_category_test(text: str, inputs: Inputs | None) -> Clause | None:
    """Parse a test for categories or a missing value. The name keeps any backticks."""
    if match := _IS_MISSING.fullmatch(text):
        label, negation = match.groups()
        return Clause(label) if negation else Clause(label, categories=frozenset(), missing=True)
    match = _IN_SET.fullmatch(text) or _IS_CATEGORY.fullmatch(text) or _match_equality(text, inputs)
    if match:
        label, listed = match.groups()
        categories = frozenset(parse_label(item) for item in split_list(listed) if item)
        return Clause(label, categories=categories)
    return None


def _parse_comparison(text: str) -> Clause | None:
    """Parse ``x in [0, 1]``, ``0 < x <= 1`` or ``x > 0``. The name keeps any backticks."""
    if match := _IN_RANGE.fullmatch(text):
        label, lower, upper = match.groups()
        return Clause(label, parse_number(lower), parse_number(upper))
    if match := _TWO_BOUNDS.fullmatch(text):
        lower, lower_operator, label, upper_operator, upper = match.groups()
        low = _parse_bound(lower, lower_operator, math.inf)
        return Clause(label, low, _parse_bound(upper, upper_operator, -math.inf))
    if match := _ONE_BOUND.fullmatch(text):
        label, operator, number = match.groups()
        low = -math.inf if operator[0] in "<≤" else _parse_bound(number, operator, math.inf)
        high = math.inf if operator[0] in ">≥" else _parse_bound(number, operator, -math.inf)
        return Clause(label, low, high)
    return None


def _match_equality(text: str, inputs: Inputs | None) -> re.Match[str] | None:
    """Match ``a = b`` if `a` is categorical or, without declared inputs, if `b` is a word."""
    if not (match := _EQUALS.fullmatch(text)):
        return None
    if inputs is None:
        return None if "==" in mask_quoted(text) or re.fullmatch(_NUMBER, match[2]) else match
    index = inputs.positions.get(parse_label(match[1]))
    return match if index is not None and inputs[index].categories else None


def _parse_bound(number: str, operator: str, inward: float) -> float:
    """Return the inclusive bound, which for a strict `operator` is the adjacent float."""
    bound = parse_number(number)
    return math.nextafter(bound, inward) if operator in "<>" else bound


# Conditions and their inputs


def check_condition(condition: Condition, inputs: Inputs) -> None:
    """Raise ProdsysError if `condition` cannot be evaluated on `inputs`."""
    if isinstance(condition, Schema):
        if len(condition) != len(inputs) or not inputs.are_bits:
            length, expected = format_count(len(condition), "bit"), format_count(len(inputs), "bit")
            expected = expected if inputs.are_bits else "inputs that are not bits"
            raise ProdsysError(f"the schema has {length}, and the classifier {expected}")
    elif isinstance(condition, Clauses):
        for clause in condition:
            _check_clause(clause, inputs)
    elif isinstance(condition, Expression):
        check_expression(condition, [feature.name for feature in inputs if not feature.categories])
    else:
        raise ProdsysError(f"{format_excerpt(condition)} is not a schema, clauses or an expression")


def _check_clause(clause: Clause, inputs: Inputs) -> None:
    if clause.name not in inputs.positions:
        raise make_unknown_name_error("input", clause.name, inputs.positions)
    declared = inputs[inputs.positions[clause.name]].categories
    if not clause.low <= clause.high:
        raise ProdsysError(f"the interval {format_excerpt(clause)} is empty")
    if declared and (math.isfinite(clause.low) or math.isfinite(clause.high)):
        raise ProdsysError(f"{format_excerpt(clause.name)} is categorical, and has no order")
    if clause.categories and not declared:
        raise ProdsysError(f"{format_excerpt(clause.name)} is numeric, and has no categories")
    if clause.categories and (unknown := clause.categories.difference(declared)):
        raise make_unknown_name_error(f"category of {clause.name}", min(unknown), declared)


def infer_inputs(conditions: Collection[Condition], other_names: Iterable[str] = ()) -> Inputs:
    """Infer undeclared inputs from the conditions, in order of first occurrence."""
    for condition in conditions:
        if isinstance(condition, Schema):
            return Inputs.from_spec(len(condition))
    clauses: dict[str, list[Clause]] = {}
    for condition in conditions:
        if isinstance(condition, Clauses):
            for clause in condition:
                clauses.setdefault(clause.name, []).append(clause)
        elif not isinstance(condition, Schema):
            for name in sorted(collect_names(condition) - {"pi"}):
                clauses.setdefault(name, [])
    clauses |= {name: clauses.get(name, []) for name in other_names}
    if not clauses:
        raise ProdsysError("no rule names an input; declare their number with `inputs: N`")
    # If all names are x0 to x9999, without leading zeros, they are input indices, so those that no
    # rule uses are filled in.
    if all(numbered := [re.fullmatch("x(0|[1-9][0-9]{0,3})", name) for name in clauses]):
        count = 1 + max(int(match[1]) for match in numbered if match)
        clauses = {f"x{index}": clauses.get(f"x{index}", []) for index in range(count)}
    return Inputs(map(_infer_input, clauses, clauses.values()))


def _infer_input(name: str, clauses: list[Clause]) -> Input:
    bounds = [bound for item in clauses for bound in (item.low, item.high) if math.isfinite(bound)]
    categories = sorted({category for clause in clauses for category in clause.categories or ()})
    allows_missing = bool(categories) or any(clause.missing for clause in clauses)
    return Input(name, min([0, *bounds]), max([1, *bounds]), tuple(categories), allows_missing)
