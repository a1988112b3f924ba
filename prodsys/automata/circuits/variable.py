"""Circuits whose mechanisms create, remove and rewire each other."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from prodsys.automata.base import Automaton
from prodsys.automata.circuits.system import CircuitSettings
from prodsys.automata.schemata import SchemaTuple
from prodsys.core.documents import Document
from prodsys.core.errors import (
    LimitError,
    ProdsysError,
    format_excerpt,
    make_unknown_name_error,
    prefix_errors,
)
from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.schemata import Schema
from prodsys.core.selection import Match
from prodsys.core.settings import declare_field

_SYMBOL_ENCODING = str.maketrans({"0": "10", "1": "11", "#": "00"})
_OPERATIONS = ("copy", "create", "remove", "retag")


@dataclass(frozen=True)
class Mechanism:
    """A component of a `VariableCircuit`, written ``tag(conditions) state``.

    Parameters
    ----------
    tag : str
        The bits by which other mechanisms address this one.
    conditions : tuple of Schema
        One per input. An input reads the oldest mechanism whose tag matches.
    state : str
        Any number of bits.

    Examples
    --------
    >>> Mechanism.parse("10(0#, 11) 0").description
    '10110001111100'
    """

    tag: str
    conditions: SchemaTuple
    state: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a mechanism.

        Parameters
        ----------
        text : str
            ``tag(conditions) state``; the conditions and the state are optional.

        Returns
        -------
        Mechanism
            The mechanism.

        Raises
        ------
        ProdsysError
            If `text` is malformed.
        """
        if not (groups := re.fullmatch(r"([01]+)\s*(?:\((.*)\))?\s*([01]*)", text.strip())):
            raise ProdsysError(
                f"a mechanism must be `tag(conditions) state`, not {format_excerpt(text)}"
            )
        tag, conditions, state = groups.groups()
        return cls(tag, SchemaTuple.parse(conditions) if conditions else SchemaTuple(), state)

    @property
    def description(self) -> str:
        """The encoding for ``create``: the tag, 1 before each condition, 0, and the state."""
        conditions = (f"1{item.pattern.translate(_SYMBOL_ENCODING)}" for item in self.conditions)
        return f"{self.tag}{''.join(conditions)}0{self.state}"

    def __str__(self) -> str:
        conditions = f"({self.conditions})" if self.conditions else ""
        return f"{self.tag}{conditions} {self.state}".rstrip()


Mechanisms = tuple[Mechanism, ...]


class MechanismAction(NamedTuple):
    """One action of a rule. `bits` is the next state for "set", and a schema for "retag"."""

    operation: str  # "set", which is written as the bits alone, or one of `_OPERATIONS`
    bits: str = ""

    def __str__(self) -> str:
        return self.bits if self.operation == "set" else f"{self.operation} {self.bits}".rstrip()


class ActionList(tuple[MechanismAction, ...]):
    """The result of a rule."""

    def __str__(self) -> str:
        return ", ".join(map(str, self))


@dataclass(frozen=True)
class VariableCircuitSettings(CircuitSettings):
    """The settings of `VariableCircuit`."""

    max_mechanisms: int = declare_field(
        1000, "A state with more mechanisms raises `LimitError`.", minimum=1, maximum=100_000
    )


class VariableCircuit(Automaton[Mechanisms, SchemaTuple, ActionList]):
    """A circuit whose wiring is part of its state: Holland's cgp-v.

    Each mechanism fires its first matching rule. All read the old state; retagging, removal and
    creation then take effect in that order. A state is a tuple of `Mechanism`, oldest first.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        Rules ``tag, input, input ... -> actions``. An input's schema matches a prefix of the state
        that it reads. An action is the next state's bits, or ``copy``, ``create``, ``remove`` or
        ``retag SCHEMA``, which operate on the first input.
    start : str or iterable of Mechanism or str
        The initial mechanisms, with tags of equal length.
    steps : int, default 1
        The default number of steps.
    max_mechanisms : int, default 1000
        A state with more mechanisms raises `LimitError`.

    Raises
    ------
    ProdsysError
        If a rule or a mechanism is invalid, or `start` is empty.
    """

    kind = "cgp_v"
    settings_class = VariableCircuitSettings
    settings: VariableCircuitSettings

    def __init__(
        self,
        rules: Iterable[Rule[SchemaTuple, ActionList] | RuleText | str],
        start: Iterable[Mechanism | str],
        steps: int | None = None,
        max_mechanisms: int | None = None,
    ) -> None:
        self.settings = VariableCircuitSettings().replace(
            steps=steps, max_mechanisms=max_mechanisms
        )
        if not (mechanisms := _parse_mechanisms(start)):
            raise ProdsysError("start must contain at least one mechanism")
        self._tag_bits = len(mechanisms[0].tag)
        super().__init__(rules, self.as_state(mechanisms), self.settings.steps)

    def match(self, state: Mechanisms, chance: StepRng) -> Iterator[Match]:
        # The lowest index of each tag.
        oldest = {mechanism.tag: index for index, mechanism in reversed(list(enumerate(state)))}

        @functools.cache
        def find_source(condition: Schema) -> int | None:
            """Return the index of the oldest mechanism whose tag matches `condition`."""
            return min((oldest[tag] for tag in oldest if condition.matches(tag)), default=None)

        for index, mechanism in enumerate(state):
            # A rule's schemata apply, in order, to the tag and to the state that each input reads.
            sources = [find_source(condition) for condition in mechanism.conditions]
            inputs = ["" if source is None else state[source].state for source in sources]
            fields = [mechanism.tag, *inputs]
            for rule in self.rules:
                has_inputs = len(rule.condition) <= len(fields)
                if has_inputs and all(map(_matches_prefix, rule.condition, fields)):
                    yield Match(rule, index, bindings=sources)

    def apply(self, state: Mechanisms, fired: Sequence[Match], chance: StepRng) -> Mechanisms:
        updated, removed, created = list(state), set(), []
        for rule, index, sources, _ in fired:
            for operation, bits in rule.result:
                source = (
                    sources[0] if sources else index
                )  # the mechanism that the first input reads
                match operation:
                    case "set":
                        updated[index] = replace(updated[index], state=bits)
                    case "copy":
                        updated[index] = replace(updated[index], state=state[source].state)
                    case "create":
                        created.append(_decode_description(state[source].state, self._tag_bits))
                    case "remove":
                        removed.add(source)
                    case "retag":
                        tag = Schema(bits).fill(updated[source].tag)
                        updated[source] = replace(updated[source], tag=tag)
        survivors = (mechanism for index, mechanism in enumerate(updated) if index not in removed)
        return self._check_size((*survivors, *filter(None, created)))

    def as_state(self, start: Any) -> Mechanisms:
        for mechanism in (mechanisms := _parse_mechanisms(start)):
            with prefix_errors(f"mechanism {format_excerpt(mechanism)}"):
                self._check_tags([mechanism.tag, *map(str, mechanism.conditions)])
        return self._check_size(mechanisms)

    def _check_size(self, mechanisms: Mechanisms) -> Mechanisms:
        if len(mechanisms) > (maximum := self.settings.max_mechanisms):
            raise LimitError(
                f"the circuit has {len(mechanisms):,} mechanisms; max_mechanisms is {maximum:,}"
            )
        return mechanisms

    def _check_tags(self, tags: Iterable[str]) -> None:
        for tag in tags:
            if len(tag) != self._tag_bits:
                raise ProdsysError(
                    f"tags must have {self._tag_bits} bits, not {format_excerpt(tag)}"
                )

    def _parse_sides(self, condition: str, result: str) -> tuple[SchemaTuple, ActionList]:
        schemata = SchemaTuple.parse(condition)
        actions = ActionList(map(_parse_action, result.lower().split(",")))
        new_tags = (bits for operation, bits in actions if operation == "retag")
        self._check_tags([schemata[0].pattern, *new_tags])
        if len(schemata) == 1 and any(action.operation != "set" for action in actions):
            raise ProdsysError(
                "the action uses the first input, so the condition must test that input"
            )
        return schemata, actions

    @classmethod
    def _take_arguments(cls, document: Document) -> dict[str, Any]:
        return {"start": document.take_section("start").take_data()}

    def to_document(self) -> Document:
        document = super().to_document()
        document.sections["start"] = Document(data=list(map(str, self.start)))
        return document

    def facts(self) -> dict[str, object]:
        return super().facts() | {"mechanisms": len(self.start), "tag bits": self._tag_bits}


def _decode_description(bits: str, tag_bits: int) -> Mechanism | None:
    """Invert `Mechanism.description`; return None if `bits` is truncated."""
    # Each condition is a marker 1 and two bits per symbol. A marker 0 starts the state.
    condition = f"1(.{{{2 * tag_bits}}})"
    pattern = f"(?P<tag>.{{{tag_bits}}})(?P<conditions>(?:{condition})*+)0(?P<state>.*)"
    if not (groups := re.fullmatch(pattern, bits)):
        return None
    conditions = map(_decode_schema, re.findall(condition, groups["conditions"]))
    return Mechanism(groups["tag"], SchemaTuple(conditions), groups["state"])


def _decode_schema(bits: str) -> Schema:
    """Invert `_SYMBOL_ENCODING`. The first bit of each pair tells whether the second counts."""
    pairs = zip(bits[::2], bits[1::2], strict=True)
    return Schema("".join(value if flag == "1" else "#" for flag, value in pairs))


def _matches_prefix(schema: Schema, bits: str) -> bool:
    return len(bits) >= len(schema) and schema.matches(bits[: len(schema)])


def _parse_mechanisms(start: Any) -> Mechanisms:
    lines = filter(str.strip, start.splitlines()) if isinstance(start, str) else start
    if not isinstance(lines, Iterable):
        raise ProdsysError(f"start must be a list of mechanisms, not {format_excerpt(start)}")
    return tuple(Mechanism.parse(str(line)) for line in lines)


def _parse_action(text: str) -> MechanismAction:
    if re.fullmatch("[01]+", text := text.strip()):
        return MechanismAction("set", text)
    if text.startswith("retag"):
        return MechanismAction("retag", Schema.parse(text.removeprefix("retag")).pattern)
    if text not in _OPERATIONS:
        raise make_unknown_name_error("action", text, _OPERATIONS)
    return MechanismAction(text)
