"""Derivation over many steps, with a sequential pass for each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

from prodsys.core.arrays import IntArray
from prodsys.core.errors import ProdsysError
from prodsys.core.expressions.statements import walk_statements
from prodsys.core.randomness import StepRng
from prodsys.core.selection import Match
from prodsys.lsystems.declarations import START
from prodsys.lsystems.derivation import Deriver
from prodsys.lsystems.evaluation import RANDOM_FUNCTIONS, contains_call
from prodsys.lsystems.sequential.machine import Machine
from prodsys.lsystems.sequential.passes import MAIN_SYSTEM, Pass, apply_stored_seed
from prodsys.lsystems.sequential.reference import ReferencePass
from prodsys.lsystems.word import Word, encode_word

_START_STEP = 2**42  # a step number that no derivation reaches
_NO_MATCH_SET = "a sequential L-system matches and fires its rules one by one; use step or trace"


class SequentialDeriver(Deriver):
    """A `Deriver` whose words carry the values of the global variables."""

    @cached_property
    def is_stochastic(self) -> bool:
        blocks = self.definition.blocks.values()
        values = (statement.value for block in blocks for statement, _ in walk_statements(block))
        return super().is_stochastic or contains_call(values, RANDOM_FUNCTIONS)

    @cached_property
    def passes(self) -> dict[str, Pass]:
        """The pass of each table."""
        passes = {}
        for name, grammar in self._grammars.items():
            productions = {MAIN_SYSTEM: grammar}
            for number, rules in self.definition.subsystems.items():
                productions[number] = grammar._replace(rules=rules)
            passes[name] = self.decomposition_pass._replace(productions=productions)
        return passes

    def run_start_block(self, seed: int) -> Word:
        """Return an empty word with the variables that the axiom reads."""
        word = encode_word([], self.alphabet)
        return self._start_machine.rewrite(word, StepRng(seed, _START_STEP), lambda *_: None)[0]

    def prepare_axiom(self, word: Word, seed: int) -> Word:
        if word.variables is None:
            word = replace(word, variables=self.run_start_block(seed).variables)
        return super().prepare_axiom(word, apply_stored_seed(word, StepRng(seed, 0)).seed)

    def run_reference_step(self, word: Word, rng: StepRng) -> tuple[Word, tuple[Match, ...]]:
        """Return the next word, and the rules that fired."""
        rule_pass = self.passes[self.definition.schedule.get_table_name(rng.step)]
        word, fired = ReferencePass(rule_pass, word, rng).run()
        return self.update_queries(word, rng.seed, rng.step + 1), tuple(fired)

    def find_matches(self, word: Word, rng: StepRng) -> NoReturn:
        raise ProdsysError(_NO_MATCH_SET)

    def apply_matches(self, word: Word, matches: Sequence[Match], rng: StepRng) -> NoReturn:
        raise ProdsysError(_NO_MATCH_SET)

    def _rewrite(
        self, word: Word, rng: StepRng, check_size: Callable[[int, int], None]
    ) -> tuple[Word, IntArray]:
        machine = self._machines[self.definition.schedule.get_table_name(rng.step)]
        return machine.rewrite(word, rng, check_size)

    @property
    def _is_predictable(self) -> bool:
        return False

    @cached_property
    def _machines(self) -> dict[str, Machine]:
        return {name: Machine(each, self.alphabet) for name, each in self.passes.items()}

    @cached_property
    def _start_machine(self) -> Machine:
        no_rules = self.interpretation._replace(rules=())
        return Machine(self._create_pass(no_rules, START), self.alphabet)
