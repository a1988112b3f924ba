"""The broadcast language as a production system."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from prodsys.automata.base import Automaton, split_items
from prodsys.automata.broadcast.units import (
    VARIABLES,
    Unit,
    compile_pattern,
    expand_output,
    is_persistent,
    normalize_string,
    parse_units,
    substitute_quoted,
)
from prodsys.core.documents import Document
from prodsys.core.errors import LimitError, ProdsysError
from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule
from prodsys.core.selection import Match
from prodsys.core.settings import Settings, declare_field
from prodsys.core.systems import Step

_DELETION_STREAM = 3  # streams 1 and 2 choose the strings for a unit's two arguments


class BroadcastState(frozenset[str]):
    """The strings that are present at one time, including those that encode units."""

    @property
    def signals(self) -> list[str]:
        """The strings that encode no unit, sorted."""
        return sorted(string for string in self if not parse_units(string))

    def __repr__(self) -> str:
        return f"BroadcastState({sorted(self)})"


class RuleSide(NamedTuple):
    """The text of one side of a rule. It prints with backticks around words with a colon."""

    text: str

    def __str__(self) -> str:
        return re.sub(r"\S*:\S*", r"`\g<0>`", self.text)


BroadcastRule = Rule[RuleSide, RuleSide]


class Effect(NamedTuple):
    """The bindings of a match: a unit, and the string that it writes or deletes."""

    unit: Unit
    string: str


@dataclass(frozen=True)
class BroadcastSettings(Settings):
    """The settings of `Broadcast`."""

    steps: int = declare_field(1, "Default number of steps.", minimum=0)
    max_strings: int = declare_field(
        1000, "A state with more signals and units raises `LimitError`.", minimum=1, maximum=100_000
    )
    max_length: int = declare_field(
        1000, "A longer string raises `LimitError`.", minimum=1, maximum=100_000
    )


class Broadcast(Automaton[BroadcastState, RuleSide, RuleSide]):
    """Holland's broadcast language, in which strings are both signals and rules.

    A state is a set of strings; its ``signals`` lists those that encode no unit. The bindings of
    a match are the unit and the string that it writes or deletes.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        The initial units: ``A -> B``, ``not A -> B``, ``A -> delete B`` and ``A and B -> C``. In
        the state they are the strings ``*A:B``, ``*:A:B``, ``*A::B`` and ``*A:B:C``.
    start : str or iterable of str, optional
        Further initial strings.
    steps : int, default 1
        The default number of steps.
    max_strings, max_length : int, default 1000
        The limits on the number of signals and units, and on the length of a string.

    Raises
    ------
    ProdsysError
        If a rule, a string or a setting is invalid.

    References
    ----------
    J. H. Holland, *Adaptation in Natural and Artificial Systems*, 1975, chapter 8.

    Examples
    --------
    >>> Broadcast(["11x -> x"]).run(start="11010").signals
    ['010']
    """

    kind = "broadcast"
    settings_class = BroadcastSettings
    settings: BroadcastSettings

    def __init__(
        self,
        rules: Iterable[BroadcastRule | RuleText | str] = (),
        start: str | Iterable[str] = (),
        steps: int | None = None,
        max_strings: int | None = None,
        max_length: int | None = None,
    ) -> None:
        self.settings = BroadcastSettings().replace(
            steps=steps, max_strings=max_strings, max_length=max_length
        )
        strings = map(normalize_string, split_items(start))
        super().__init__(rules, self._create_state(strings), self.settings.steps)

    def match(self, state: BroadcastState, chance: StepRng) -> Iterator[Match]:
        return self._match_units(state, chance, instantaneous=False)

    def apply(
        self, state: BroadcastState, fired: Sequence[Match], chance: StepRng
    ) -> BroadcastState:
        effects = [match.bindings for match in fired]
        deleted = {string for unit, string in effects if unit.deletes}
        written = {string for unit, string in effects if not unit.deletes}
        return self._create_state((set(filter(is_persistent, state)) - deleted) | written)

    def step(self, state: BroadcastState, chance: StepRng) -> Step[BroadcastState]:
        return self._compute_closure(*super().step(state, chance))

    def _compute_closure(
        self, state: BroadcastState, fired: Sequence[Match] = ()
    ) -> Step[BroadcastState]:
        """Fire instantaneous units to a fixed point. They write constants, so any seed will do."""
        while True:
            matches = self._match_units(state, StepRng(0, 0), instantaneous=True)
            new_matches = [match for match in matches if match.bindings.string not in state]
            if not new_matches:
                return Step(state, fired)
            state = self._create_state(state | {match.bindings.string for match in new_matches})
            fired = (*fired, *new_matches)

    def _match_units(
        self, state: BroadcastState, rng: StepRng, instantaneous: bool
    ) -> Iterator[Match]:
        strings = sorted(state)
        for index, unit in enumerate(unit for string in strings for unit in parse_units(string)):
            if unit.is_instantaneous != instantaneous:
                continue
            if output := self._evaluate_unit(unit, index, strings, rng):
                yield Match(_convert_to_rule(unit), index, Effect(unit, output))

    def _evaluate_unit(self, unit: Unit, index: int, strings: list[str], rng: StepRng) -> str:
        """Return the string that `unit` writes or deletes, or "" if it does not fire."""

        def sample_match(
            pattern: re.Pattern[str], candidates: Iterable[str], stream: int
        ) -> re.Match[str] | None:
            matches = list(filter(None, map(pattern.fullmatch, candidates)))
            if len(matches) > 1:
                return matches[int(rng.uniform(index, stream) * len(matches))]
            return next(iter(matches), None)

        if unit.forbidden and any(map(compile_pattern(unit.forbidden).fullmatch, strings)):
            return ""
        bindings: dict[str, str] = {}
        for stream, argument in enumerate(unit.required, 1):
            pattern = compile_pattern(argument, frozenset(bindings))
            if not (match := sample_match(pattern, strings, stream)):
                return ""
            bindings |= match.groupdict()
        substrings = expand_output(unit.output, bindings)
        length = sum(map(len, substrings))
        if not unit.deletes:
            self._check_length(length)
            return "".join(substrings)
        if length > self.settings.max_length + 1:  # cannot match, and would be slow to compile
            return ""
        pattern = compile_pattern(substitute_quoted(unit.output, bindings), VARIABLES)
        match = sample_match(pattern, filter(is_persistent, strings), _DELETION_STREAM)
        return match[0] if match else ""

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, BroadcastState, int]:
        start = list(self.start) if start is None else start
        return super().resolve_run_arguments(steps, start, seed)

    def as_state(self, start: Any) -> BroadcastState:
        # A state from an earlier run has its units already, less any that were deleted.
        units = [] if isinstance(start, BroadcastState) else self._encode_rules()
        strings = [*units, *map(normalize_string, split_items(start))]
        return self._compute_closure(self._create_state(strings)).state

    def _encode_rules(self) -> list[str]:
        return [str(_parse_unit(rule.condition.text, rule.result.text)) for rule in self.rules]

    def _create_state(self, strings: Iterable[str]) -> BroadcastState:
        """Collect `strings` into a state, checking both size limits."""
        state, maximum = BroadcastState(strings), self.settings.max_strings
        self._check_length(max(map(len, state), default=0))
        if (count := sum(len(parse_units(string)) or 1 for string in state)) > maximum:
            raise LimitError(f"{count:,} signals and units exceed max_strings={maximum:,}")
        return state

    def _check_length(self, length: int) -> None:
        if length > (maximum := self.settings.max_length):
            raise LimitError(f"a string of {length:,} symbols exceeds max_length={maximum:,}")

    def _parse_sides(self, condition: str, result: str) -> tuple[RuleSide, RuleSide]:
        rule = _convert_to_rule(_parse_unit(condition, result))
        return rule.condition, rule.result

    def to_document(self) -> Document:
        document = super().to_document()
        document.settings["start"] = " ".join(sorted(self.start)) or None
        return document

    def facts(self) -> dict[str, object]:
        return super().facts() | {"units": " ".join(self._encode_rules())}

    def random_rule(self, random: Generator) -> BroadcastRule:
        def sample_bits() -> str:
            return "".join(map(str, random.integers(2, size=random.integers(3))))

        argument = f"{sample_bits()}{random.integers(2)}x"
        return _convert_to_rule(Unit((argument,), f"{sample_bits()}x{sample_bits()}"))


def _convert_to_rule(unit: Unit) -> BroadcastRule:
    condition = f"not {unit.forbidden}" if unit.forbidden else " and ".join(unit.required)
    result = f"delete {unit.output}" if unit.deletes else unit.output
    return Rule(RuleSide(condition), RuleSide(result))


def _parse_unit(condition: str, result: str) -> Unit:
    """Parse the two sides of a rule as a unit."""
    match condition.lower().split(), result.lower().split():
        case ["not", forbidden], [output]:
            unit = Unit((), normalize_string(output), forbidden=normalize_string(forbidden))
        case [first], ["delete", output]:
            unit = Unit((normalize_string(first),), normalize_string(output), deletes=True)
        case [_, "and", _] | [_] as words, [output]:
            unit = Unit(tuple(map(normalize_string, words[::2])), normalize_string(output))
        case _:
            raise ProdsysError(
                "a rule must be `A -> B`, `not A -> B`, `A -> delete B` or `A and B -> C`"
            )
    if parse_units(str(unit)) != (unit,):
        raise ProdsysError("a * or a : inside a rule needs a quote (') before it")
    return unit
