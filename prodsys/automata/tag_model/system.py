"""The tag model as a production system, in which each agent is a rule."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.automata.base import Automaton
from prodsys.automata.schemata import SchemaTuple, compute_bit_masks, sample_schema
from prodsys.automata.tag_model.kernels import (
    NO_PARTNER,
    STRATEGY_BITS,
    TagModelParameters,
    play_and_reproduce,
    run_generations,
    tabulate_games,
)
from prodsys.core.arrays import FloatArray, IntArray
from prodsys.core.documents import Document
from prodsys.core.errors import LimitError, ProdsysError, format_excerpt
from prodsys.core.limits import check_limit
from prodsys.core.notation import RuleText, parse_numbers
from prodsys.core.randomness import StepRng, create_generator, derive_key
from prodsys.core.rules import Rule, RuleSet
from prodsys.core.schemata import Schema, to_bit_string
from prodsys.core.selection import Match, by_weight
from prodsys.core.settings import Settings, declare_field, expose_settings
from prodsys.core.validation import check_real

AgentRule = Rule[Schema, SchemaTuple]
Agents = RuleSet[Schema, SchemaTuple]

_COMPARISONS_PER_CALL = 2**26  # bounds the latency of KeyboardInterrupt
_COMPARISONS_PER_GAME = 100  # the cost of an agent's game and offspring, in tag comparisons


def _parse_payoffs(name: str, value: Any) -> tuple[float, ...]:
    values = parse_numbers(value) if isinstance(value, str) else value
    if len(payoffs := list(values) if isinstance(values, Iterable) else []) != 4:
        raise ProdsysError(f"{name} must be four numbers (T, R, P, S), not {format_excerpt(value)}")
    return tuple(check_real("a payoff", payoff, -1e100, 1e100) for payoff in payoffs)


@dataclass(frozen=True)
class SocietySettings(Settings):
    """The settings of `Society`."""

    population: int = declare_field(
        200, "Number of agents. Run time is quadratic in it.", minimum=2, maximum=20_000
    )
    tag_bits: int = declare_field(16, "Length of a tag.", minimum=1, maximum=62)
    rounds: int = declare_field(4, "Rounds per game.", minimum=1, maximum=10_000)
    steps: int = declare_field(1000, "Default number of generations.", minimum=0)
    payoffs: tuple[float, ...] = declare_field(
        (5, 3, 1, 0), "Temptation, reward, punishment and sucker's payoff.", convert=_parse_payoffs
    )
    mutation: float = declare_field(
        0.01, "Mutation probability per bit of a tag, schema or strategy.", minimum=0, maximum=1
    )
    blind: bool = declare_field(False, "Ignore tags, so that every opponent is random.")


@expose_settings(SocietySettings)
class Society(Automaton[Agents, Schema, SchemaTuple]):
    """Agents that choose partners by tag and evolve in the iterated prisoner's dilemma.

    A step is a generation, and a state is a `RuleSet` of agents. Each agent plays a random agent
    that its schema accepts, or any random agent if there is none. Offspring are mutated copies of
    binary tournament winners.

    Parameters
    ----------
    rules : str or iterable of Rule or str, optional
        The founders ``schema -> tag, strategy``, repeated to fill the population; by default
        random. The schema matches the XOR of the two agents' tags. A strategy gives the first
        move and the replies to cooperation and to defection, with 1 for cooperation.
    steps : int, default 1000
        The default number of generations.

    Raises
    ------
    ProdsysError
        If a rule or a setting is invalid.
    """

    kind = "society"
    settings_class = SocietySettings
    settings: SocietySettings

    def __init__(
        self,
        rules: Iterable[AgentRule | RuleText | str] = (),
        steps: int | None = None,
        **options: Any,
    ) -> None:
        self.settings = SocietySettings().replace(steps=steps, **options)
        super().__init__(rules, RuleSet(), self.settings.steps)

    # Reference step

    def match(self, state: Agents, chance: StepRng) -> Iterator[Match]:
        if self.settings.blind:
            return
        tags = [agent.result[0].pattern for agent in state]
        for index, agent in enumerate(state):
            for partner, tag in enumerate(tags):
                difference = to_bit_string(a != b for a, b in zip(tag, tags[index], strict=True))
                if partner != index and agent.condition.matches(difference):
                    yield Match(agent, index, bindings=partner)

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        return by_weight(matches, chance)

    def apply(self, state: Agents, fired: Sequence[Match], chance: StepRng) -> Agents:
        genomes, partners = _encode_agents(state), np.full(len(state), NO_PARTNER)
        partners[[match.where for match in fired]] = [match.bindings for match in fired]
        play_and_reproduce(self._compiled, genomes, partners, derive_key(chance.seed, chance.step))
        return self._decode_agents(genomes)

    # Compiled runs

    def advance(self, steps: int, state: Agents, seed: int) -> Agents:
        return self._decode_agents(self._simulate(steps, state, seed)[0])

    def cooperation(
        self, steps: int | None = None, start: Any = None, seed: int | None = None
    ) -> FloatArray:
        """Run the model and measure its cooperation rate.

        Parameters
        ----------
        steps, start, seed : optional
            As for `run`.

        Returns
        -------
        ndarray of shape (steps,)
            The fraction of cooperative moves in each generation.

        Raises
        ------
        LimitError
            If the run exceeds the limit on iterations, or the founders exceed `population`.
        """
        return self._simulate(*self.resolve_run_arguments(steps, start, seed))[1]

    def _simulate(self, steps: int, state: Agents, seed: int) -> tuple[IntArray, FloatArray]:
        """Return the final genomes and the cooperation rate of each generation."""
        genomes, rates = _encode_agents(state), np.empty(steps)
        step_cost = len(genomes) * (len(genomes) + _COMPARISONS_PER_GAME)
        steps_per_call = _COMPARISONS_PER_CALL // step_cost + 1
        for first in range(0, steps, steps_per_call):
            run_generations(self._compiled, genomes, seed, first, rates[first:][:steps_per_call])
        return genomes, rates

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, Agents, int]:
        steps, founders, seed = super().resolve_run_arguments(steps, start, seed)
        founders, size = founders or self.rules, self.settings.population
        check_limit("iterations", steps * size**2, "the run")
        if len(founders) > size:
            raise LimitError(f"{len(founders)} founders exceed population={size}")
        rng = create_generator(seed)
        agents = (
            founders[index % len(founders)] if founders else self.random_rule(rng)
            for index in range(size)
        )
        return steps, RuleSet(agents), seed

    def as_state(self, start: Any) -> Agents:
        return self.parse_rules(start)

    @cached_property
    def _compiled(self) -> TagModelParameters:
        settings = self.settings
        tables = tabulate_games(settings.rounds, settings.payoffs)
        return TagModelParameters(*tables, settings.tag_bits, settings.mutation, settings.blind)

    def _decode_agents(self, genomes: IntArray) -> Agents:
        tag_bits = self.settings.tag_bits

        def decode_agent(mask: int, value: int, tag: int, strategy: int) -> AgentRule:
            bits = reversed(range(tag_bits))
            schema = "".join(str(value >> bit & 1) if mask >> bit & 1 else "#" for bit in bits)
            result = (f"{tag:0{tag_bits}b}", f"{strategy:0{STRATEGY_BITS}b}")
            return Rule(Schema(schema), SchemaTuple(map(Schema, result)))

        return RuleSet(decode_agent(*genome) for genome in genomes.tolist())

    # Serialization and variation

    def _parse_sides(self, condition: str, result: str) -> tuple[Schema, SchemaTuple]:
        tag_bits = self.settings.tag_bits
        traits = SchemaTuple.parse(result, {"tag": tag_bits, "strategy": STRATEGY_BITS})
        if "#" in traits.pattern:
            raise ProdsysError(
                f"a tag and a strategy must consist of 0 and 1, not {format_excerpt(result)}"
            )
        return SchemaTuple.parse(condition, {"partner schema": tag_bits})[0], traits

    @classmethod
    def _take_arguments(cls, document: Document) -> dict[str, Any]:
        return {}

    def facts(self) -> dict[str, object]:
        return {"founders": len(self.rules) or "random", "agents": self.settings.population}

    def random_rule(self, random: Generator) -> AgentRule:
        tag_bits = self.settings.tag_bits
        schema = sample_schema(tag_bits, 0.5, random)
        traits = (sample_schema(length, 1, random) for length in (tag_bits, STRATEGY_BITS))
        return Rule(schema, SchemaTuple(traits))


def _encode_agents(agents: Agents) -> IntArray:
    """Pack the agents into a genome array of shape (population, 4)."""
    genomes = []
    for agent in agents:
        tag, strategy = (int(trait.pattern, 2) for trait in agent.result)
        genomes.append([*compute_bit_masks(agent.condition), tag, strategy])
    return np.array(genomes)
