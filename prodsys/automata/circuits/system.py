"""Circuits with fixed wiring."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from prodsys.automata.base import Automaton, parse_names, split_items
from prodsys.automata.circuits.kernels import Netlist, propagate_signals
from prodsys.automata.circuits.wiring import Wiring, flatten_wiring, read_wiring, write_wiring
from prodsys.automata.schemata import mutate_symbol, sample_schema
from prodsys.automata.truth_tables import MAX_INPUTS, build_truth_table, evaluate_guard, parse_bit
from prodsys.core.documents import Document
from prodsys.core.errors import (
    ProdsysError,
    format_count,
    format_excerpt,
    make_unknown_name_error,
    prefix_errors,
)
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema, to_bit_string
from prodsys.core.selection import Match
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_integer

Signals = dict[str, int]

_READS_PER_CALL = 2**26  # bounds the latency of KeyboardInterrupt


class GateCondition(NamedTuple):
    """The condition of a circuit rule, such as ``xor(01)``."""

    mechanism: str
    schema: Schema

    def __str__(self) -> str:
        return f"{self.mechanism}({self.schema})"


GateRule = Rule[GateCondition, int]


@dataclass(frozen=True)
class CircuitSettings(Settings):
    """The settings of `Circuit`."""

    steps: int = declare_field(1, "Default number of steps.", minimum=0)


class Circuit(Automaton[Signals, GateCondition, int]):
    """A synchronous circuit of one-bit mechanisms: Holland's constrained generating procedure.

    All mechanisms update together, each by its first matching rule. An unmatched mechanism keeps
    its state. A state is a dict from signal names to 0 and 1.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules such as ``xor(01) -> 1`` that define the mechanisms. In a guard, ``n`` counts the
        inputs that are 1.
    wiring : Wiring
        The top-level connections.
    procedures : mapping of str to Wiring, optional
        Subcircuits, which a wiring can instantiate like mechanisms.
    start : str, iterable of str, or mapping of str to int, optional
        The names of the signals that are initially 1, or their values. The others are 0.
    steps : int, default 1
        The default number of steps.

    Raises
    ------
    ProdsysError
        If the rules and the wiring are inconsistent, or a procedure is recursive.

    Examples
    --------
    >>> clock = Circuit(["not(0) -> 1", "not(1) -> 0"], Wiring(["not(tick) -> tick"]))
    >>> [signals["tick"] for signals, fired in clock.trace(4)]
    [0, 1, 0, 1, 0]
    """

    kind = "cgp"
    allows_guard = True
    settings_class = CircuitSettings
    settings: CircuitSettings

    def __init__(
        self,
        rules: Iterable[GateRule | RuleText | str],
        wiring: Wiring,
        procedures: Mapping[str, Wiring] | None = None,
        start: Any = (),
        steps: int | None = None,
    ) -> None:
        self.settings = CircuitSettings().replace(steps=steps)
        self.wiring, self.procedures = wiring, dict(procedures or {})
        wirings = [wiring, *self.procedures.values()]
        if not all(isinstance(item, Wiring) for item in wirings):
            raise ProdsysError("wiring and the values of procedures must be Wiring objects")
        if len({"wiring", *map(str.lower, parse_names(self.procedures))}) < len(wirings):
            raise ProdsysError("procedure names must differ in more than case, and not be `wiring`")
        self._gates = flatten_wiring(wiring, self.procedures)
        self._arities = _infer_arities(wirings, self.procedures)
        names = [*wiring.inputs, *(gate.outputs[0] for gate in self._gates)]
        self._zero_state = dict.fromkeys(names, 0)
        super().__init__(rules, self.as_state(start), self.settings.steps)
        defined = {rule.condition.mechanism for rule in self.rules}
        if undefined := self._arities.keys() - defined:
            choices = [*sorted(defined), *self.procedures]
            raise make_unknown_name_error("mechanism", min(undefined), choices)

    # Reference step

    def match(self, state: Signals, chance: StepRng) -> Iterator[Match]:
        for index, gate in enumerate(self._gates):
            bits = to_bit_string(state[name] for name in gate.inputs)
            for rule in self._get_rules(gate.component):
                is_match = rule.condition.schema.matches(bits)
                if is_match and evaluate_guard(rule.guard, bits.count("1")):
                    yield Match(rule, index)

    def apply(self, state: Signals, fired: Sequence[Match], chance: StepRng) -> Signals:
        return state | {self._gates[match.where].outputs[0]: match.rule.result for match in fired}

    def _get_rules(self, mechanism: str) -> list[GateRule]:
        return [rule for rule in self.rules if rule.condition.mechanism == mechanism]

    # Compiled runs

    def as_state(self, start: Any) -> Signals:
        if not isinstance(start, Mapping):
            start = dict.fromkeys(map(str, split_items(start)), 1)
        for name, value in start.items():
            if name not in self._zero_state:
                raise make_unknown_name_error("signal", name, self._zero_state)
            if value not in (0, 1):
                raise ProdsysError(f"the signal {name} must be 0 or 1, not {format_excerpt(value)}")
        return self._zero_state | {name: int(value) for name, value in start.items()}

    def advance(self, steps: int, state: Signals, seed: int) -> Signals:
        netlist, signals = self._compiled, np.array(list(state.values()), np.uint8)
        check_limit("iterations", steps * len(self._gates), "the run")
        steps_per_call = _READS_PER_CALL // (len(netlist.input_signals) + 1) + 1
        for first_step in range(0, steps, steps_per_call):
            if propagate_signals(netlist, signals, min(steps_per_call, steps - first_step)):
                break
        return dict(zip(state, signals.tolist(), strict=True))

    @cached_property
    def _compiled(self) -> Netlist:
        check_limit("points", sum(2**arity for arity in self._arities.values()), "the truth tables")
        tables, offsets = bytearray(), {}
        for name, arity in self._arities.items():
            rules = [
                (rule.condition.schema, rule.guard, rule.result) for rule in self._get_rules(name)
            ]
            offsets[name] = len(tables)
            tables += build_truth_table(rules, arity).tobytes()
        indices = {name: index for index, name in enumerate(self._zero_state)}
        return Netlist(
            np.array(tables, np.uint8),
            np.array([offsets[gate.component] for gate in self._gates], np.int64),
            np.array([indices[name] for gate in self._gates for name in gate.inputs], np.int64),
            np.cumsum([0, *(len(gate.inputs) for gate in self._gates)]),
        )

    # Serialization

    def _parse_sides(self, condition: str, result: str) -> tuple[GateCondition, int]:
        name, parenthesis, inputs = condition.removesuffix(")").partition("(")
        if not (parenthesis and (name := name.strip()).isidentifier()):
            raise ProdsysError("a circuit rule must have the form `xor(01) -> 1`")
        if name not in self._arities:
            raise ProdsysError(f"no part of the wiring uses the mechanism {format_excerpt(name)}")
        if len(schema := Schema.parse(inputs.replace(",", ""))) != (arity := self._arities[name]):
            raise ProdsysError(
                f"{name} is wired to {format_count(arity, 'input')}, not {len(schema)}"
            )
        return GateCondition(name, schema), parse_bit(result)

    @classmethod
    def _take_arguments(cls, document: Document) -> dict[str, Any]:
        wiring, procedures = read_wiring(document.take_section("wiring")), {}
        if not wiring.parts:
            raise ProdsysError("a circuit needs a [wiring] section with parts: `xor(a, b) -> c`")
        for name in document.sections:
            if name.lower() != "wiring":
                with prefix_errors(f"[{name}]"):
                    procedures[name] = read_wiring(document.take_section(name))
        return super()._take_arguments(document) | {"wiring": wiring, "procedures": procedures}

    def to_document(self) -> Document:
        document = super().to_document()
        document.settings["start"] = ", ".join(filter(self.start.get, self.start)) or None
        wirings = {"wiring": self.wiring, **self.procedures}
        document.sections = {name: write_wiring(wiring) for name, wiring in wirings.items()}
        return document

    def facts(self) -> dict[str, object]:
        return super().facts() | {"mechanisms": len(self._gates), "inputs": len(self.wiring.inputs)}

    # Variation

    def with_rules(self, rules: Iterable[GateRule | str]) -> Self:
        return type(self)(rules, self.wiring, self.procedures, self.start, steps=self.steps)

    def random_rule(self, random: Generator) -> GateRule:
        name, arity = list(self._arities.items())[random.integers(len(self._arities))]
        schema = sample_schema(arity, min(0.8, 3 / arity), random)
        return Rule(GateCondition(name, schema), int(random.integers(2)))

    def mutate_rule(self, rule: GateRule, random: Generator) -> GateRule:
        name, schema = rule.condition
        if (index := int(random.integers(len(schema) + 1))) == len(schema):
            return rule.replace(result=1 - rule.result)
        return rule.replace(condition=GateCondition(name, mutate_symbol(schema, index, random)))


def _infer_arities(wirings: Iterable[Wiring], procedures: Mapping[str, Wiring]) -> dict[str, int]:
    """Return the number of inputs of each mechanism, on which all its instances must agree."""
    arities: dict[str, int] = {}
    for name, inputs, _ in (part for wiring in wirings for part in wiring.parts):
        if name not in procedures:
            arity = check_integer(f"the number of inputs of {name}", len(inputs), 1, MAX_INPUTS)
            if arities.setdefault(name, arity) != arity:
                raise ProdsysError(f"{name} is wired to both {arities[name]} and {arity} inputs")
    return arities
