"""The settings, sections and rule text of a classifier in a `.rules` file."""

from collections.abc import Iterable

from prodsys.classifiers.actions import Linear, Result, format_action, parse_action
from prodsys.classifiers.conditions import (
    Clauses,
    Condition,
    parse_condition,
    parse_input,
    split_list,
)
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import RuleText, parse_count
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.environments.base import normalize_actions
from prodsys.environments.features import Input, Inputs
from prodsys.environments.observations import ObservationInputs, parse_layout
from prodsys.environments.policies import Action


def read_learner_section(document: Document) -> Document | None:
    """Take the ``[learner]`` section as unparsed text, or return None if there is none."""
    section = document.take_section("learner")
    settings = {key: section.take(key, str) for key in section.settings}
    return Document(settings) if settings else None


def parse_actions(text: str) -> tuple[Action, ...]:
    """Parse the ``actions`` setting: a list of labels, or ``number``."""
    if text.lower() == "number":
        return ()
    items = split_list(text, r"[,;]" if len(split_list(text, "[,;]")) > 1 else r"\s+")
    return normalize_actions([parse_action(item) for item in items if item])


def read_inputs(document: Document) -> int | Iterable[Input] | None:
    """Take the bit count or the ``[inputs]`` section, with the layout of an observation."""
    features = [*map(parse_input, document.take_section("inputs").take_data())]
    bit_count = document.take("inputs", parse_count)
    if features and bit_count is not None:
        raise ProdsysError("there is both `inputs: N` and an [inputs] section")
    inputs, layout = features or bit_count, document.take("observation", parse_layout)
    if layout is None:
        return inputs
    if inputs is None:
        raise ProdsysError("`observation` needs `inputs: N` or an [inputs] section")
    return ObservationInputs.from_layout(Inputs.from_spec(inputs), layout)


def format_rule(rule: Rule[Condition, Result]) -> RuleText:
    """Return the text of a rule, in a form that parses to the same types."""
    text = rule.to_rule_text()
    # Without parentheses, an expression such as `x < 1` or `1` would be read as another type.
    is_expression = not isinstance(rule.condition, Schema | Clauses)
    if is_expression and isinstance(parse_condition(text.condition), Schema | Clauses):
        text = text._replace(condition=f"({text.condition})")
    if isinstance(rule.result, str):
        text = text._replace(result=format_action(rule.result))
    return text


def parse_constant(text: str) -> float:
    """Parse the ``default`` setting of a regression model."""
    if (output := Linear.parse(text)).slopes:
        raise ProdsysError(f"{format_excerpt(text)} is not a number")
    return output.constant
