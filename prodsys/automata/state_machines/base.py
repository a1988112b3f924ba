"""The base class of Mealy machines with rules ``input, memory -> output, memory``."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from prodsys.automata.base import Automaton, parse_names
from prodsys.automata.schemata import SchemaTuple, mutate_symbol, sample_schema
from prodsys.automata.state_machines.kernels import WILDCARD, TransitionTable, transduce
from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_count, make_unknown_name_error
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, format_value, parse_numbers
from prodsys.core.rules import Rule
from prodsys.core.schemata import to_bit_string
from prodsys.core.selection import get_weight
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_integer

Transition = Rule[SchemaTuple, SchemaTuple]

_STATE_NAME = re.compile(r"(?<![\w#])[^\W\d]\w*")
_SYMBOL_CODES = bytes.maketrans(b"01#", bytes([0, 1, WILDCARD]))


def _parse_state_names(name: str, value: Any) -> tuple[str, ...]:
    states = parse_names(value)
    check_integer(f"the number of {name}", len(states), 0, 256)
    for state in states:
        if states.count(state) > 1:
            raise ProdsysError(f"the state {state!r} is named twice")
    return states


@dataclass(frozen=True)
class MachineSettings(Settings):
    """The settings of `StateMachine` and `FuzzyMachine`."""

    inputs: int = declare_field(1, "Number of input bits.", minimum=1, maximum=10_000)
    outputs: int = declare_field(1, "Number of output bits.", minimum=1, maximum=60)
    memory: int | None = declare_field(
        None,
        "Number of memory bits: at most 16, or 1,000 if fuzzy. By default what `states` needs.",
        minimum=0,
    )
    states: tuple[str, ...] = declare_field(
        (),
        "Up to 256 names for the values of the leading memory bits. The first is initial.",
        convert=_parse_state_names,
    )


@dataclass(frozen=True)
class MachineState:
    """The configuration of a machine after it has read `position` rows of `tape`."""

    tape: FloatArray = field(compare=False, repr=False)
    position: int
    output: tuple[float, ...]
    memory: tuple[float, ...]

    @property
    def condition_values(self) -> list[float]:
        """The next input row followed by the memory."""
        return [*self.tape[self.position].tolist(), *self.memory]

    def advance(
        self, output: Iterable[float], memory: Iterable[float], steps: int = 1
    ) -> "MachineState":
        """Return the configuration `steps` rows later."""
        return MachineState(self.tape, self.position + steps, tuple(output), tuple(memory))


class Machine(Automaton[MachineState, SchemaTuple, SchemaTuple]):
    """A transducer that reads one tape row per step. ``#`` in a result keeps that memory bit."""

    value_type: ClassVar[type[float]]
    max_memory: ClassVar[int]
    settings_class = MachineSettings
    settings: MachineSettings

    def __init__(
        self,
        rules: Iterable[Transition | RuleText | str] = (),
        inputs: int | None = None,
        outputs: int | None = None,
        memory: int | None = None,
        states: str | Iterable[str] | None = None,
        start: ArrayLike = (),
    ) -> None:
        settings = MachineSettings().replace(
            inputs=inputs, outputs=outputs, memory=memory, states=states
        )
        self._condition_codes, self._result_codes = self._encode_states(settings.states)
        initial_code = next(iter(self._result_codes.values()), "")
        memory = len(initial_code) if settings.memory is None else settings.memory
        self.memory = check_integer("memory", memory, len(initial_code), self.max_memory)
        self.inputs, self.outputs = settings.inputs, settings.outputs
        self.settings = replace(settings, memory=self.memory)
        self._initial_memory = tuple(map(self.value_type, initial_code.ljust(self.memory, "0")))
        super().__init__(rules, state := self.as_state(start), len(state.tape))

    @abstractmethod
    def _encode_states(self, names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
        """Return the bit pattern of each state name in conditions, and in results."""

    # Compiled runs

    def respond(self, tape: ArrayLike) -> NDArray[Any]:
        """Transduce a tape, or a batch of tapes, from the initial memory.

        Parameters
        ----------
        tape : array_like of shape (steps, inputs) or (tapes, steps, inputs), or str
            The inputs. A flat sequence is split into rows.

        Returns
        -------
        ndarray of shape (steps, outputs) or (tapes, steps, outputs)
            The output of each step.

        Raises
        ------
        ProdsysError
            If `tape` has the wrong shape or a value out of range.
        """
        tapes = self._parse_tape(tape)
        batch = tapes if tapes.ndim == 3 else tapes[None]
        outputs, _ = self._transduce(batch, np.tile(self._initial_memory, (len(batch), 1)))
        return (outputs if tapes.ndim == 3 else outputs[0]).astype(self.value_type, copy=False)

    def as_state(self, start: Any) -> MachineState:
        if isinstance(start, MachineState):
            if (sizes := (start.tape.shape[1], len(start.memory))) != (self.inputs, self.memory):
                raise ProdsysError(
                    f"start has (inputs, memory) = {sizes}, expected {self.inputs, self.memory}"
                )
            return start
        if (tape := self._parse_tape(start).copy()).ndim == 3:
            raise ProdsysError("start must be a single tape; `respond` accepts a batch")
        return MachineState(tape, 0, (self.value_type(0),) * self.outputs, self._initial_memory)

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, MachineState, int]:
        state = self.start if start is None else self.as_state(start)
        remaining = len(state.tape) - state.position
        if steps is not None and check_integer("steps", steps) > remaining:
            rows = format_count(remaining, "unread row")
            raise ProdsysError(f"steps={steps} needs a longer tape: start has {rows}")
        return super().resolve_run_arguments(remaining if steps is None else steps, state, seed)

    def advance(self, steps: int, state: MachineState, seed: int) -> MachineState:
        if not steps:
            return state
        tapes = state.tape[None, state.position : state.position + steps]
        outputs, memories = self._transduce(tapes, np.array([state.memory]))
        output, memory = map(self.value_type, outputs[0, -1]), map(self.value_type, memories[0])
        return state.advance(output, memory, steps)

    def _transduce(
        self, tapes: FloatArray, memories: NDArray[Any]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the outputs and the final memories for a batch of tapes."""
        check_limit("points", len(tapes) * tapes.shape[1] * self.outputs, "the response")
        outputs, memories = np.zeros((*tapes.shape[:2], self.outputs)), memories.astype(np.float64)
        transduce(self._compiled, tapes, memories, outputs)
        return outputs, memories

    @cached_property
    def _compiled(self) -> TransitionTable:
        def encode_sides(sides: Iterable[SchemaTuple], bit_count: int) -> NDArray[np.int8]:
            codes = "".join(side.pattern for side in sides).encode().translate(_SYMBOL_CODES)
            return np.frombuffer(codes, np.int8).reshape(-1, bit_count + self.memory)

        return TransitionTable(
            encode_sides((rule.condition for rule in self.rules), self.inputs),
            encode_sides((rule.result for rule in self.rules), self.outputs),
            np.array([get_weight(rule) for rule in self.rules]),
        )

    def _parse_tape(self, tape: Any) -> FloatArray:
        is_binary = self.value_type is int
        if isinstance(tape, str) and is_binary:
            tape = list(map(int, to_bit_string(re.sub(r"[\s,;]", "", tape))))
        values = parse_numbers(tape) if isinstance(tape, str) else tape
        try:
            rows = np.require(values, np.float64, ["C", "W", "E"])
        except (TypeError, ValueError):
            raise ProdsysError("a tape must be rows of numbers with equal lengths") from None
        if rows.ndim == 1 and len(rows) % self.inputs == 0:
            rows = rows.reshape(-1, self.inputs)
        if rows.ndim not in (2, 3) or rows.shape[-1] != self.inputs:
            raise ProdsysError(f"a tape must have shape (steps, {self.inputs}), not {rows.shape}")
        is_valid = (rows == 0) | (rows == 1) if is_binary else (rows >= 0) & (rows <= 1)
        if not is_valid.all():
            expected = "0 or 1 (FuzzyMachine accepts fractions)" if is_binary else "from 0 to 1"
            raise ProdsysError(f"a tape's values must be {expected}, not {rows[~is_valid][0]:g}")
        return rows

    # Serialization

    def _parse_sides(self, condition: str, result: str) -> tuple[SchemaTuple, SchemaTuple]:
        def parse_side(text: str, codes: dict[str, str], **bit_counts: int) -> SchemaTuple:
            def get_code(name: re.Match[str]) -> str:
                if name[0] not in codes:
                    raise make_unknown_name_error("state", name[0], codes)
                return codes[name[0]]

            text = _STATE_NAME.sub(get_code, text)
            return SchemaTuple.parse(text, bit_counts | {"memory": self.memory})

        outputs = parse_side(result, self._result_codes, output=self.outputs)
        if "#" in outputs[0].pattern:
            raise ProdsysError(f"an output must consist of 0 and 1, not {outputs[0]}")
        return parse_side(condition, self._condition_codes, input=self.inputs), outputs

    def to_document(self) -> Document:
        def format_side(side: SchemaTuple, codes: dict[str, str]) -> str:
            for name, code in codes.items():
                if side[1].pattern.startswith(code):
                    return f"{side[0]}, {name} {side[1].pattern.removeprefix(code)}".rstrip()
            return str(side)

        rules = [
            rule.to_rule_text()._replace(
                condition=format_side(rule.condition, self._condition_codes),
                result=format_side(rule.result, self._result_codes),
            )
            for rule in self.rules
        ]
        settings = self.settings.to_dict() | {"states": ", ".join(self.settings.states) or None}
        settings["start"] = " ".join(map(format_value, self.start.tape.tolist())) or None
        return Document(settings, rules)

    def facts(self) -> dict[str, object]:
        return super().facts() | {"memory bits": self.memory}

    # Variation

    def random_rule(self, random: Generator) -> Transition:
        condition = [sample_schema(self.inputs, min(0.7, 2 / self.inputs), random)]
        result = [sample_schema(self.outputs, 1, random)]
        if self.memory:
            condition.append(sample_schema(self.memory, min(0.7, 2 / self.memory), random))
            result.append(sample_schema(self.memory, 0.7, random))
        return Rule(SchemaTuple(condition), SchemaTuple(result))

    def mutate_rule(self, rule: Transition, random: Generator) -> Transition:
        side = "condition" if random.random() < 0.5 else "result"
        schemata = list(getattr(rule, side))
        index = int(random.integers(len(schemata)))
        alphabet = "01" if (side, index) == ("result", 0) else "01#"
        bit = int(random.integers(len(schemata[index])))
        schemata[index] = mutate_symbol(schemata[index], bit, random, alphabet)
        return rule.replace(**{side: SchemaTuple(schemata)})
