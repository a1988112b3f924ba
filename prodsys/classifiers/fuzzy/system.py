"""A fuzzy rule system that maps numeric inputs to one numeric output."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from prodsys.classifiers.conditions import (
    Clause,
    Clauses,
    format_input,
    parse_condition,
    parse_input,
)
from prodsys.classifiers.file_format import read_learner_section
from prodsys.classifiers.fuzzy.inference import compute_centroid, infer_outputs
from prodsys.classifiers.fuzzy.partition import (
    FuzzyPartition,
    SetUnion,
    get_input_bounds,
    parse_range,
    split_set_names,
)
from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError
from prodsys.core.notation import RuleText, parse_numbers
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.selection import Match, get_weight
from prodsys.core.systems import System
from prodsys.environments.features import Input, Inputs

FuzzyRule = Rule[Clauses, SetUnion]


class FuzzySystem(System[Any, Clauses, SetUnion]):
    """Fuzzy rules over uniform triangular partitions, with weighted-average defuzzification.

    A rule's degree is the minimum over its clauses of the maximum membership. The output is the
    mean of the results' peaks, weighted by rule weight times degree. If no rule fires, it is the
    midpoint of `output`. `run` takes one row as its start, and returns the output.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules such as ``heat in {medium, high} & damp is low -> medium : 2``.
    inputs : iterable of Input
        The numeric inputs and their ranges. Values outside a range are clipped.
    sets : int or sequence of str, default 5
        The number of sets in every range, from 2 to 31, or their names in ascending order.
    output : (float, float), default (0, 1)
        The range of the output.
    learner : Document, optional
        The state of the learner that produced the rules.

    Raises
    ------
    ProdsysError
        If a rule names an unknown input or set, or an input is not numeric.

    Examples
    --------
    >>> rules = ["heat is low -> low", "heat is high -> high"]
    >>> FuzzySystem(rules, [Input("heat", 10, 30)], sets=2, output=(0, 100)).predict([[15], [40]])
    array([ 25., 100.])
    """

    kind = "fuzzy"
    halts = False
    actions = ()
    memory = 0
    learner: Document | None = None

    def __init__(
        self,
        rules: Iterable[FuzzyRule | RuleText | str],
        inputs: Iterable[Input],
        *,
        sets: int | Sequence[str] = 5,
        output: Sequence[float] = (0, 1),
        learner: Document | None = None,
    ) -> None:
        self.inputs, self.sets = Inputs.from_spec(inputs), FuzzyPartition.from_spec(sets)
        self.output, self.learner = parse_range("output", output), learner
        self._bounds = get_input_bounds(self.inputs)
        super().__init__(rules, tuple(self.inputs.midpoints.tolist()))
        masks = [self.sets.encode_condition(rule.condition, self.inputs) for rule in self.rules]
        self._masks = np.array(masks, dtype=np.int64).reshape(-1, len(self.inputs))
        self._weights = np.array([get_weight(rule) for rule in self.rules], dtype=np.float64)
        self._centroids = np.array([self._defuzzify(rule.result) for rule in self.rules])

    def _defuzzify(self, result: SetUnion) -> float:
        position = compute_centroid(self.sets.encode_union(result))
        return float(np.interp(position, (0, len(self.sets) - 1), self.output))

    def predict(self, rows: Any, *, gaps: bool = False) -> FloatArray:
        """Compute the output for each row.

        Parameters
        ----------
        rows : array_like or data frame of shape (n, input_count)
            The inputs. A missing value has zero membership in every set.
        gaps : bool, default False
            Allow missing values in inputs that do not declare them.

        Returns
        -------
        ndarray of shape (n,)
            The outputs.

        Raises
        ------
        ProdsysError
            If `rows` does not fit the inputs.
        """
        values = self.inputs.encode(rows, gaps)
        outputs = infer_outputs(
            self._masks, self._weights, self._centroids, self._bounds, len(self.sets), values
        )
        return np.where(np.isnan(outputs), np.mean(self.output), outputs)

    # Reference step: from a tuple of inputs to a number, which is a fixed point

    def as_state(self, start: Any) -> Any:
        return tuple(self.inputs.encode([start])[0].tolist())

    def match(self, state: Any, chance: StepRng) -> Iterable[Match]:
        def compute_membership(clause: Clause) -> float:
            index = self.inputs.positions[clause.name]
            low, high = self._bounds[index]
            peaks = np.linspace(low, high, len(self.sets))
            indicators = [np.equal(self.sets, name) for name in clause.categories or ()]
            degrees = [np.interp(state[index], peaks, indicator) for indicator in indicators]
            return float(np.nan_to_num(degrees).max())

        for rule in self.rules if isinstance(state, tuple) else ():
            degree = min(map(compute_membership, rule.condition), default=1.0)
            if degree * get_weight(rule):
                yield Match(rule, bindings=degree)

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        return matches

    def apply(self, state: Any, fired: Sequence[Match], chance: StepRng) -> Any:
        if not fired:
            return float(np.mean(self.output)) if isinstance(state, tuple) else state
        centroids = [self._defuzzify(match.rule.result) for match in fired]
        activations = [match.bindings * get_weight(match.rule) for match in fired]
        return float(np.average(centroids, weights=activations))

    # Serialization

    def parse_rule(self, text: RuleText) -> FuzzyRule:
        clauses, names = parse_condition(text.condition), split_set_names(text.result)
        if (
            not isinstance(clauses, Clauses)
            or any(clause.missing or not clause.categories for clause in clauses)
            or not names
            or text.guard
        ):
            raise ProdsysError(
                "a fuzzy rule must have the form `x is low & y in {low, high} -> high`"
            )
        # A round trip through masks validates the names and normalizes their case and order.
        masks = self.sets.encode_condition(clauses, self.inputs)
        result = self.sets.decode_union(self.sets.encode_union(names))
        return Rule.from_text(text, self.sets.decode_condition(masks, self.inputs), result)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        return cls(
            document.take_rules(),
            map(parse_input, document.take_section("inputs").take_data()),
            sets=document.take("sets", FuzzyPartition.from_spec, 5),
            output=document.take("output", parse_numbers, (0, 1)),
            learner=read_learner_section(document),
        )

    def to_document(self) -> Document:
        settings = {"sets": ", ".join(self.sets), "output": self.output}
        sections = {"inputs": Document(data=[*map(format_input, self.inputs)])}
        sections |= {"learner": self.learner} if self.learner else {}
        return Document(settings, [rule.to_rule_text() for rule in self.rules], sections)

    def facts(self) -> dict[str, object]:
        return {"rules": len(self.rules), "inputs": len(self.inputs), "sets": len(self.sets)}

    # Variation

    def with_rules(self, rules: Iterable[FuzzyRule | str]) -> Self:
        return type(self)(rules, self.inputs, sets=self.sets, output=self.output)

    def random_rule(self, random: np.random.Generator) -> FuzzyRule:
        result, *masks = (1 << random.integers(len(self.sets), size=1 + len(self.inputs))).tolist()
        # A rule has 1.5 clauses on average.
        masks = [mask * (random.random() * len(masks) < 1.5) for mask in masks]
        return Rule(self.sets.decode_condition(masks, self.inputs), self.sets.decode_union(result))
