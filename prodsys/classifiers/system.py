"""The Classifier: a rule set that maps rows of inputs to actions or numbers."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prodsys.classifiers.actions import (
    Linear,
    Result,
    decode_choice,
    encode_choice,
    format_action,
    get_action,
    parse_action,
    parse_prediction,
    parse_result,
)
from prodsys.classifiers.conditions import (
    Clauses,
    Condition,
    check_condition,
    count_tested_inputs,
    format_input,
    infer_inputs,
    match_condition,
    parse_condition,
)
from prodsys.classifiers.file_format import (
    format_rule,
    parse_actions,
    parse_constant,
    read_inputs,
    read_learner_section,
)
from prodsys.classifiers.inference import BatchEvaluator
from prodsys.classifiers.inference_kernels import find_greedy_choice, select_best_choices
from prodsys.classifiers.memory import MAX_MEMORY_BITS, append_register_bits
from prodsys.classifiers.mutation import mutate_condition, perturb_number, sample_condition
from prodsys.classifiers.plotting import draw_rules
from prodsys.core.arrays import BoolArray, FloatRows, Ints
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.expressions import collect_names
from prodsys.core.notation import RuleText, parse_count
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.core.selection import Match, get_weight
from prodsys.core.settings import expose_settings
from prodsys.core.systems import System
from prodsys.core.validation import check_choice, check_integer, check_real
from prodsys.environments.base import check_action_mask, normalize_actions
from prodsys.environments.features import Input, Inputs
from prodsys.environments.observations import ObservationInputs, format_layout
from prodsys.environments.policies import Action, create_label_array
from prodsys.graphics.images import Drawable, attach_metadata
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style

DECISIONS = ("vote", "first", "payoff")

_CONDITION_MUTATION_PROBABILITY = 0.8  # otherwise the result mutates

ClassifierRule = Rule[Condition, Result]


class Classifier(System[Any, Condition, Result], Drawable):
    """A rule set that maps rows of inputs to actions or numbers.

    Parameters
    ----------
    rules : iterable of Rule or str
        Rules such as ``"01# -> 1"`` or ``"wind > 30 & sky is rain -> coat"``.
    inputs : int or iterable of Input, optional
        A number of bits, or the features. By default they are inferred from the rules.
    actions : int or sequence of int or str, optional
        A number of actions, or their labels. By default those in the rules. With ``()``, results
        are linear functions, and a vote is their weighted mean.
    decision : {"vote", "first", "payoff"}, default "vote"
        The action with the largest total weight, that of the first matching rule (a decision
        list), or that with the highest weighted mean ``prediction``.
    default : int, str or float, optional
        The output where no rule matches. By default the first action, or 0.
    memory : int, default 0
        The number of register bits, which conditions read after the inputs and results write.
    style : Style, optional
        The defaults of `render`.
    learner : Document, optional
        The ``[learner]`` section: the settings and state from which training can resume.

    Raises
    ------
    ProdsysError
        If a rule cannot be parsed, or names an unknown input, category or action.

    Examples
    --------
    >>> xor = Classifier(["11 -> 0", "1# -> 1", "#1 -> 1"], decision="first", default=0)
    >>> xor.predict([[0, 0], [0, 1], [1, 1]])
    array([0, 1, 0])
    """

    kind = "classifier"
    halts = False
    accepts_action_mask = True
    learner: Document | None = None

    def __init__(
        self,
        rules: Iterable[ClassifierRule | RuleText | str] = (),
        inputs: int | Iterable[Input] | None = None,
        actions: int | Sequence[Action] | None = None,
        *,
        decision: str = "vote",
        default: Action | float | None = None,
        memory: int = 0,
        style: Style | None = None,
        learner: Document | None = None,
    ) -> None:
        self.decision = _check_decision(decision)
        self.style, self.learner = style or Style(), learner
        self.memory = check_integer("memory", memory, 0, MAX_MEMORY_BITS)
        self.is_regression = actions is not None and not normalize_actions(actions)
        declared = None if inputs is None else Inputs.from_spec(inputs)
        self.condition_inputs = declared.with_register(self.memory) if declared else Inputs()
        self.rules, self.steps = self.parse_rules(rules), 1
        self.inputs = self._infer_inputs() if declared is None else declared
        self.condition_inputs = self.inputs.with_register(self.memory)
        self.actions = (
            self._infer_actions(default) if actions is None else normalize_actions(actions)
        )
        self.default = self._check_default(default)
        lowest_row = [0 if item.categories else item.low for item in self.condition_inputs]
        self.start = self.condition_inputs.decode(lowest_row)
        self._check_rules(self.rules)

    def _infer_inputs(self) -> Inputs:
        outputs = [rule.result for rule in self.rules if isinstance(rule.result, Linear)]
        output_names = [name for output in outputs for name, _ in output.slopes]
        inputs = infer_inputs([rule.condition for rule in self.rules], output_names)
        if inputs.are_bits:
            return Inputs.from_spec(len(inputs) - self.memory)
        register_names = [f"memory{index}" for index in range(self.memory)]
        return Inputs(feature for feature in inputs if feature.name not in register_names)

    def _infer_actions(self, default: Any) -> tuple[Action, ...]:
        labels = [get_action(rule.result) for rule in self.rules]
        actions = normalize_actions([*dict.fromkeys(labels + [default] * (default is not None))])
        if not actions:
            raise ProdsysError("there are no rules; declare the actions with `actions: 0, 1`")
        return tuple(sorted(actions, key=lambda label: (isinstance(label, str), label)))

    def _check_default(self, default: Any) -> Any:
        if self.is_regression and self.memory:
            raise ProdsysError(f"memory must be 0 when the results are numbers, got {self.memory}")
        if self.is_regression:
            return check_real("default", 0 if default is None else default)
        if default is not None and default not in self.actions:
            raise make_unknown_name_error("default action", default, map(str, self.actions))
        return self.actions[0 if default is None else self.actions.index(default)]

    def _check_rules(self, rules: Iterable[ClassifierRule]) -> None:
        for rule in rules:
            try:
                check_condition(rule.condition, self.condition_inputs)
                self._encode_result(rule.result)
                if self.decision == "payoff":
                    parse_prediction(rule, self.condition_inputs)
            except ProdsysError:
                line = self._line_numbers.get(rule, 0)
                with rule.to_rule_text()._replace(line=line).prefix_errors():
                    raise

    def _encode_result(self, result: Result) -> int:
        """Validate a result, and return its index in the prediction array."""
        if self.is_regression and isinstance(result, Linear):
            result.to_coefficients(self.condition_inputs)
            return 0
        return encode_choice(result, self.actions, self.memory)

    @functools.cached_property
    def _line_numbers(self) -> dict[ClassifierRule, int]:
        """The source line of each parsed rule, for errors found after all rules are read."""
        return {}

    # Batch inference

    def predict(self, rows: Any, *, gaps: bool = False, action_mask: Any = None) -> NDArray[Any]:
        """Compute the output for each row. The memory register, if there is one, is 0.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count), dict or list of dict
            A data frame's columns and a dict's keys are matched by name. A dict is one row or, if
            its values are sequences, the columns of several.
        gaps : bool, default False
            Allow missing values in every input, not only in those declared ``or missing``.
        action_mask : array-like of shape (row_count, action_count), optional
            1 where an action is allowed. Rules for other actions are ignored.

        Returns
        -------
        ndarray of shape (row_count,)
            Action labels, or numbers.

        Raises
        ------
        ProdsysError
            If the shape is wrong, a column is absent or a value is invalid.
        """
        return self.recall(rows, None, gaps=gaps, action_mask=action_mask)[0]

    def recall(
        self, rows: Any, registers: Any, *, gaps: bool = False, action_mask: Any = None
    ) -> tuple[NDArray[Any], Ints]:
        """Predict with state: compute the outputs and the next memory registers.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            As in `predict`.
        registers : array-like of int, shape (row_count,), or None
            The current register for each row. None is all 0.
        gaps, action_mask
            As in `predict`.

        Returns
        -------
        outputs : ndarray of shape (row_count,)
            Action labels, or numbers.
        registers : ndarray of shape (row_count,)
            The next registers.
        """
        values = self._encode_rows(rows, registers, gaps)
        if action_mask is not None:
            action_mask = check_action_mask(action_mask, (len(values), len(self.actions)))
        votes = self._evaluator.compute_votes(values, action_mask)
        choices = np.zeros(len(values), dtype=np.int64)
        if self.is_regression:
            return np.where(np.isnan(votes[0]), self.default, votes[0]), choices
        select_best_choices(votes, self.actions.index(self.default), choices)
        registers, indices = np.divmod(choices, len(self.actions))
        if action_mask is not None:  # the default action may be excluded too
            is_allowed = action_mask[np.arange(len(values)), indices] != 0
            indices = np.where(is_allowed, indices, action_mask.argmax(axis=1))
        return create_label_array(self.actions)[indices], registers

    def votes(self, rows: Any, *, gaps: bool = False) -> FloatRows:
        """Compute the prediction array of each row.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            As in `predict`.
        gaps : bool, default False
            As in `predict`.

        Returns
        -------
        ndarray of shape (row_count, action_count)
            Each action's total weight or mean payoff; NaN where no matching rule advocates it.
        """
        return self._evaluator.compute_votes(self._encode_rows(rows, None, gaps)).T

    def matches(self, rows: Any, *, gaps: bool = False) -> BoolArray:
        """Test every rule on each row.

        Parameters
        ----------
        rows : array-like or data frame of shape (row_count, input_count)
            As in `predict`.
        gaps : bool, default False
            As in `predict`.

        Returns
        -------
        ndarray of bool, shape (row_count, rule_count)
        """
        return self._evaluator.compute_matches(self._encode_rows(rows, None, gaps))

    def _encode_rows(self, rows: Any, registers: Any, allow_missing: bool) -> FloatRows:
        values = self.inputs.encode(rows, allow_missing, self.used_input_names)
        return append_register_bits(values, registers, self.memory)

    @functools.cached_property
    def used_input_names(self) -> frozenset[str]:
        """The inputs that the rules depend on. A table needs only these columns."""
        if self.inputs.are_bits or self.decision == "payoff":
            return frozenset(self.inputs.positions)
        names: set[str] = set()
        for rule in self.rules:
            if isinstance(rule.condition, Clauses):
                names.update(clause.name for clause in rule.condition)
            elif not isinstance(rule.condition, Schema):
                names.update(collect_names(rule.condition))
            if isinstance(rule.result, Linear):
                names.update(name for name, _ in rule.result.slopes)
        return frozenset(names.intersection(self.inputs.positions))

    @functools.cached_property
    def _evaluator(self) -> BatchEvaluator:
        choices = [self._encode_result(rule.result) for rule in self.rules]
        inputs, choice_count = self.condition_inputs, max(len(self.actions), 1) << self.memory
        return BatchEvaluator(self.rules, inputs, self.decision, choices, choice_count)

    # The reference step, from one decoded row to its output

    def as_state(self, start: Any) -> Any:
        row = list(start.replace(" ", "")) if isinstance(start, str) else start
        return self.condition_inputs.decode(
            append_register_bits(self.inputs.encode([row]), None, self.memory)[0]
        )

    def match(self, state: Any, chance: StepRng) -> Iterable[Match]:
        if not isinstance(state, tuple):
            return []
        values = dict(zip(self.condition_inputs.positions, state, strict=True))
        matching = [rule for rule in self.rules if match_condition(rule.condition, values)]
        return [Match(rule, bindings=state) for rule in matching]

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        if self.decision == "first":
            return matches[:1]
        if self.is_regression and self.decision == "payoff":
            matches = [max(matches, key=self._compute_payoff)]
        by_choice: dict[int, list[Match]] = {}
        for match in matches:
            if get_weight(match.rule):
                by_choice.setdefault(self._encode_result(match.rule.result), []).append(match)
        groups = [by_choice[choice] for choice in sorted(by_choice)]
        votes = np.array([self._compute_vote(group) for group in groups])
        return groups[find_greedy_choice(votes, 0)] if groups else []

    def apply(self, state: Any, fired: Sequence[Match], chance: StepRng) -> Any:
        if not fired:
            return self.default if isinstance(state, tuple) else state
        if not self.is_regression:
            return get_action(fired[0].rule.result)
        models = [match.rule.result.to_coefficients(self.condition_inputs) for match in fired]
        outputs = [self._evaluate_linear(coefficients, state) for coefficients in models]
        return float(np.average(outputs, 0, [get_weight(match.rule) or 1 for match in fired]))

    def _compute_vote(self, matches: list[Match]) -> float:
        weights = [get_weight(match.rule) for match in matches]
        if self.decision == "payoff":
            return float(np.average([*map(self._compute_payoff, matches)], 0, weights))
        return sum(weights)

    def _compute_payoff(self, match: Match) -> float:
        coefficients = parse_prediction(match.rule, self.condition_inputs)
        return self._evaluate_linear(coefficients, match.bindings)

    def _evaluate_linear(self, coefficients: Any, row: tuple[Any, ...]) -> float:
        pairs = zip(self.condition_inputs, row, strict=True)
        values = [feature.midpoint if value is None else value for feature, value in pairs]
        terms = zip(coefficients, [1, *values], strict=False)
        return float(sum(slope * value for slope, value in terms if slope))

    # Text and pictures

    def parse_rule(self, text: RuleText) -> ClassifierRule:
        if text.guard:
            raise ProdsysError("a classifier's rule takes no guard; join conditions with &")
        condition = parse_condition(text.condition, self.condition_inputs or None)
        result = parse_result(text.result, self.is_regression, self.memory)
        rule = Rule.from_text(text, condition, result)
        self._line_numbers[rule] = text.line
        return rule

    @classmethod
    def from_document(cls, document: Document) -> Self:
        inputs, actions = read_inputs(document), document.take("actions", parse_actions)
        return cls(
            document.take_rules(),
            inputs,
            actions,
            decision=document.take("decision", _check_decision, "vote"),
            default=document.take("default", parse_constant if actions == () else parse_action),
            memory=document.take("memory", parse_count, 0),
            style=Style.from_document(document),
            learner=read_learner_section(document),
        )

    def to_document(self) -> Document:
        inputs = self.inputs
        settings = {
            "inputs": len(inputs) if inputs.are_bits else None,
            "observation": format_layout(inputs) if isinstance(inputs, ObservationInputs) else None,
            "memory": self.memory or None,
            "actions": ", ".join(map(format_action, self.actions)) or "number",
            "decision": self.decision,
            "default": self.default if self.is_regression else format_action(self.default),
        }
        document = Document(settings | self.style.to_settings(), [*map(format_rule, self.rules)])
        if not inputs.are_bits:
            document.sections["inputs"] = Document(data=[*map(format_input, inputs)])
        if self.learner:
            document.sections["learner"] = self.learner
        return document

    def facts(self) -> dict[str, object]:
        counts = [count_tested_inputs(rule.condition) for rule in self.rules]
        summary: dict[str, object] = {"rules": len(self.rules), "inputs": len(self.inputs)}
        return summary | {"inputs tested by a rule": f"{np.mean(counts or [0]):.2f}"}

    @expose_settings(Style)
    def render(
        self,
        size: Size = DEFAULT_SIZE,
        *,
        seed: int | None = None,
        workers: int | None = None,
        **style: Any,
    ) -> Image.Image:
        """Draw the first 48 rules, one a line, with their conditions, results and weights.

        Parameters
        ----------
        size : int or tuple of int, optional
            The longer side, or the width and the height, in pixels.
        seed, workers : int, optional
            Unused; every system's `render` accepts them.

        Returns
        -------
        PIL.Image.Image
        """
        resolved = self.style.with_options(**style)
        image = draw_rules(self.rules, self.condition_inputs, self.actions, size, resolved)
        return attach_metadata(image, self.to_text(), None, resolved.dpi)

    # Variation

    def with_rules(self, rules: Iterable[ClassifierRule | str]) -> Self:
        changed = copy.copy(self)
        for cached_name in ("_evaluator", "_line_numbers", "used_input_names"):
            vars(changed).pop(cached_name, None)
        changed.rules, changed.learner = changed.parse_rules(rules), None
        validated = set(map(id, self.rules))
        changed._check_rules(rule for rule in changed.rules if id(rule) not in validated)
        return changed

    def random_rule(self, random: np.random.Generator) -> ClassifierRule:
        condition = sample_condition(self.condition_inputs, random)
        attributes = {"prediction": 0.0} if self.decision == "payoff" else {}
        if self.rules and attributes:
            attributes = {"prediction": self._choose_rule(random).attributes["prediction"]}
        return Rule(condition, self._sample_result(random), attributes=attributes)

    def mutate_rule(self, rule: ClassifierRule, random: np.random.Generator) -> ClassifierRule:
        if random.random() < _CONDITION_MUTATION_PROBABILITY:
            condition = mutate_condition(rule.condition, self.condition_inputs, random)
            return rule.replace(condition=condition)
        if isinstance(rule.result, Linear):
            constant = perturb_number(rule.result.constant, random)
            return rule.replace(result=replace(rule.result, constant=constant))
        return rule.replace(result=self._sample_result(random))

    def _choose_rule(self, rng: np.random.Generator) -> ClassifierRule:
        return self.rules[int(rng.integers(len(self.rules)))]

    def _sample_result(self, rng: np.random.Generator) -> Result:
        if self.is_regression:
            center = self._choose_rule(rng).result.constant if self.rules else self.default  # type: ignore[union-attr]
            return Linear(perturb_number(center, rng))
        choice = int(rng.integers(len(self.actions) << self.memory))
        return decode_choice(choice, self.actions, self.memory)


def _check_decision(decision: str) -> str:
    return check_choice("decision", decision, DECISIONS)
