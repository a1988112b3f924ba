"""The part of `LSystem` that derives words: the `System` protocol, on either kind of deriver."""

import dataclasses
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from prodsys.core.notation import RuleText
from prodsys.core.randomness import StepRng, resolve_seed
from prodsys.core.rules import RuleSet
from prodsys.core.selection import Match
from prodsys.core.systems import Step, System
from prodsys.lsystems import mutation
from prodsys.lsystems.definition import Definition, Rules
from prodsys.lsystems.derivation import Deriver
from prodsys.lsystems.evaluation import is_stochastic
from prodsys.lsystems.parser import parse_production
from prodsys.lsystems.productions import Pattern, Production, Terms
from prodsys.lsystems.queries import Environment
from prodsys.lsystems.turtle import Turtle
from prodsys.lsystems.word import Alphabet, Word, recode_word


class RewritingSystem(System[Word, Pattern, Terms]):
    """The base class of `LSystem`, which derives words from an axiom but does not draw them.

    The rewriting is delegated to a deriver, which holds the rules prepared for one alphabet. A
    `Deriver` rewrites all modules in parallel. If `is_sequential`, a `SequentialDeriver` rewrites
    them one after another instead, so that a rule can read the variables that an earlier one set.

    Parameters
    ----------
    definition : Definition
        The parsed rules, tables, constants and settings.
    axiom : object
        The initial word, in any form that `Definition.parse_axiom` accepts.
    environment : Environment or None
        The source of the values of environment query modules.
    """

    halts = False  # a later table or random sample may fire a rule again

    def __init__(
        self, definition: Definition, axiom: object, environment: Environment | None
    ) -> None:
        self._definition, self._environment = definition, environment
        self._turtle, self.modules = Turtle(definition.settings), definition.settings.modules
        self.rules, self.tables = definition.rules, definition.tables
        self.decomposition = definition.decomposition
        self.interpretation = definition.interpretation
        self.constants = definition.namespace.constants
        self.functions = definition.namespace.functions
        self._derivers: dict[Alphabet, Deriver] = {}
        self._axiom = definition.parse_axiom(axiom)
        self.start = self._evaluate_axiom(self._axiom, definition.alphabet, 0)

    @property
    def is_sequential(self) -> bool:
        """Whether the modules are rewritten one after another, as variables and statements need."""
        return self._definition.is_sequential

    @property
    def is_stochastic(self) -> bool:
        """Whether any rule or block has a weight or calls a random function."""
        interpretation = map(is_stochastic, self.interpretation)
        return self._get_deriver(self.start).is_stochastic or any(interpretation)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derivers": {}}  # rebuilding the arrays is faster than copying them

    def match(self, state: Word, chance: StepRng) -> Iterable[Match]:
        return self._get_deriver(state).find_matches(state, chance)

    def apply(self, state: Word, fired: Sequence[Match], chance: StepRng) -> Word:
        return self._get_deriver(state).apply_matches(state, fired, chance)

    def step(self, state: Word, chance: StepRng) -> Step[Word]:
        from prodsys.lsystems.sequential_derivation import SequentialDeriver

        deriver = self._get_deriver(state)
        # Query modules are filled in here only if the setting `query_timing` is "before".
        state = deriver.update_queries(state, chance.seed, chance.step, "before")

        # A sequential match can depend on the rules that fired before it, so the step cannot be
        # split into the match, select and apply phases of the base class.
        if isinstance(deriver, SequentialDeriver):
            return Step(*deriver.run_reference_step(state, chance))

        # The base class selects a match at each position independently. Report only those that
        # were applied: not those in a branch that is cut off, or within an earlier predecessor.
        word, selected = super().step(state, chance)
        applied = deriver.get_grammar(chance.step).resolve_overlaps(state, selected)
        return Step(word, tuple(match for _, match in applied if match))

    def advance(self, steps: int, state: Word, seed: int) -> Word:
        return self._get_deriver(state).derive(state, steps, seed) if steps else deepcopy(state)

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, Word, int]:
        seed, terms = resolve_seed(seed), self._axiom if start is None else start

        # `self.start` and `as_state` evaluate an axiom with seed 0. An axiom may read variables
        # that the start block sets at random, so evaluate it with this run's seed if it is given
        # as text, or if it is the system's own and reads variables.
        if isinstance(terms, str) or (start is None and self._definition.reads_variables(terms)):
            terms = self._definition.parse_axiom(terms)
            start = self._evaluate_axiom(terms, self.start.alphabet, seed)

        # The base class validates the arguments and fills in the defaults. The deriver then adds
        # what the first step needs: initial variables, jitter keys and the values of queries.
        steps, word, seed = super().resolve_run_arguments(steps, start, seed)
        return steps, self._get_deriver(word).prepare_axiom(word, seed), seed

    def as_state(self, start: Any) -> Word:
        if not isinstance(start, Word):
            terms = self._definition.parse_axiom(start)
            return self._evaluate_axiom(terms, self.start.alphabet, 0)
        variables = self._definition.namespace.adopt_variables(start.variables)
        return dataclasses.replace(recode_word(start, self.start.alphabet), variables=variables)

    def interpret(self, steps: int | None = None, seed: int | None = None) -> Word:
        """Derive a word and apply the interpretation rules to it.

        Parameters
        ----------
        steps : int, optional
            The derivation length; by default the system's own.
        seed : int, optional
            Seed of the stochastic rules; by default a random one.

        Returns
        -------
        Word
            The word that the turtle reads.
        """
        steps, start, seed = self.resolve_run_arguments(steps, None, seed)
        deriver = self._get_deriver(start)
        return deriver.interpret(deriver.derive(start, steps, seed), seed)

    def _get_deriver(self, word: Word) -> Deriver:
        """Return the deriver for the alphabet of `word`, which is created on first use."""
        if (deriver := self._derivers.get(word.alphabet)) is None:
            deriver_class = Deriver
            if self._definition.is_sequential:
                from prodsys.lsystems.sequential_derivation import SequentialDeriver

                deriver_class = SequentialDeriver
            deriver = deriver_class(
                word.alphabet, self._definition, self._turtle, self._environment
            )
            self._derivers[word.alphabet] = deriver
        return deriver

    def _evaluate_axiom(self, terms: Terms, alphabet: Alphabet, seed: int) -> Word:
        """Evaluate `terms`; if they read variables, do so after the start block."""
        definition, variables = self._definition, None
        if definition.reads_variables(terms):
            from prodsys.lsystems.sequential_derivation import SequentialDeriver

            deriver = SequentialDeriver(alphabet, definition, self._turtle, None)
            variables = deriver.run_start_block(seed).variables
        return definition.evaluate_axiom(terms, alphabet, variables or {})

    def parse_rule(self, text: RuleText) -> Production:
        return parse_production(text, self.modules)

    def parse_rules(self, rules: Rules) -> RuleSet[Pattern, Terms]:
        return self._definition.parse_rules(rules)

    def random_rule(self, random: np.random.Generator) -> Production:
        return mutation.sample_production(self.start.alphabet, self.rules, random)

    def mutate_rule(self, rule: Production, random: np.random.Generator) -> Production:
        return mutation.mutate_production(rule, self.start.alphabet, random)
