"""Fuzzy state machines."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from prodsys.automata.state_machines.base import Machine, MachineState, Transition
from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng
from prodsys.core.selection import Match, get_weight
from prodsys.core.validation import check_real


class FuzzyMachine(Machine):
    """A Mealy machine whose inputs, outputs and memory are truth values from 0 to 1.

    A rule's degree is its weight times the minimum truth of its symbols: ``v`` for 1, and
    ``1 - v`` for 0. Rules fire in order, each with its degree times the activation that earlier
    rules left unused, and move the output and the memory toward their result by that fraction.

    Parameters
    ----------
    rules : str or iterable of Rule or str
        As for `StateMachine`, with optional weights of at most 1. Named states are one-hot.
    inputs, outputs : int, default 1
        The numbers of input and output bits.
    memory : int, optional
        The number of memory bits, at most 1,000; by default what `states` needs.
    states : str or iterable of str, optional
        Up to 256 names for the values of the leading memory bits. The first is initial.
    start : array_like of shape (steps, inputs), or str, optional
        The tape that `run` and `trace` read by default.

    Raises
    ------
    ProdsysError
        If a rule, a setting or the tape is invalid.

    Examples
    --------
    >>> FuzzyMachine(["1, * -> 1, 1 : 0.5"], memory=1).run(start=[1, 0.5]).memory
    (0.625,)
    """

    kind = "fuzzy_machine"
    allows_weight = True
    value_type = float
    max_memory = 1000

    def _encode_states(self, names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
        # A condition tests only the state's own bit; a result also clears the others.
        size = len(names)
        codes = {name: ("#" * index + "1").ljust(size, "#") for index, name in enumerate(names)}
        return codes, {name: code.replace("#", "0") for name, code in codes.items()}

    def match(self, state: MachineState, chance: StepRng) -> Iterator[Match]:
        values = state.condition_values
        for rule in self.rules:
            pairs = zip(rule.condition.pattern, values, strict=True)
            truths = [
                value if symbol == "1" else 1 - value for symbol, value in pairs if symbol != "#"
            ]
            if (degree := min([1.0, *truths]) * get_weight(rule)) > 0:
                yield Match(rule, bindings=degree)

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        return matches

    def apply(self, state: MachineState, fired: Sequence[Match], chance: StepRng) -> MachineState:
        defaults = [0.0] * self.outputs + list(state.memory)
        values, remaining = defaults.copy(), 1.0
        for match in fired:
            activation = remaining * match.bindings
            for index, symbol in enumerate(match.rule.result.pattern):
                if symbol != "#":
                    values[index] += activation * (int(symbol) - defaults[index])
            remaining -= activation
        return state.advance(values[: self.outputs], values[self.outputs :])

    def parse_rule(self, text: RuleText) -> Transition:
        rule = super().parse_rule(text)
        check_real("a fuzzy rule's weight", get_weight(rule), 0, 1)
        return rule

    def random_rule(self, random: Generator) -> Transition:
        return super().random_rule(random).replace(weight=int(random.integers(1, 11)) / 10)

    def mutate_rule(self, rule: Transition, random: Generator) -> Transition:
        if random.random() < 0.5:
            return super().mutate_rule(rule, random)
        weight = get_weight(rule) * np.exp(random.normal(0, 0.4))
        return rule.replace(weight=float(np.clip(round(weight, 3), 0.001, 1)))
