"""Derivation over many steps with the compiled rewriter, within the size limits."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain, count, islice
from typing import TYPE_CHECKING

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import IntArray
from prodsys.core.limits import check_limit, get_limits
from prodsys.core.randomness import StepRng
from prodsys.core.selection import Match
from prodsys.lsystems import growth
from prodsys.lsystems.declarations import AFTER_STEP, BEFORE_STEP, END
from prodsys.lsystems.definition import Definition
from prodsys.lsystems.evaluation import is_stochastic, round_parameters
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.interpretation import (
    INTERPRETATION_STEP,
    ParallelInterpreter,
    check_interpreted_size,
    check_word_size,
    find_recursive_terms,
)
from prodsys.lsystems.jitter import assign_jitter_keys
from prodsys.lsystems.productions import Production
from prodsys.lsystems.queries import Environment, answer_queries
from prodsys.lsystems.rewriting import Rewriter
from prodsys.lsystems.sequential.passes import Block, Pass
from prodsys.lsystems.tokens import CUT, QUERIES
from prodsys.lsystems.turtle import Turtle
from prodsys.lsystems.word import Alphabet, Word

if TYPE_CHECKING:
    from prodsys.lsystems.sequential.machine import Machine

_LOOKAHEAD_STEPS = 1000  # exponential growth reaches any limit within this many steps
_LARGE_WORD = 20_000  # from this length on, a run predicts its size and reports progress
_DECOMPOSITION_STREAM = 2  # follows the random streams of rule selection and jitter
_EXTRAPOLATION_MARGIN = 10  # the factor by which an extrapolated length may be too small
_MAX_UNCHECKED_SIZE = 2**30  # a smaller word fits the 32-bit positions


class Deriver:
    """An L-system's grammars, one per table, for the words of one alphabet.

    Recursive rules are applied depth first, since each parallel level would copy the whole word.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        definition: Definition,
        turtle: Turtle,
        environment: Environment | None,
    ) -> None:
        self.alphabet, self.definition, self.turtle = alphabet, definition, turtle
        self._schedule, self._environment = definition.schedule, environment
        base = definition.create_grammar(alphabet)
        tables = definition.tables.items()
        self._grammars = {
            name: base._replace(rules=(*rules, *base.rules)) for name, rules in tables
        }
        self._grammars = self._grammars or {"": base}
        self.decomposition = base._replace(rules=definition.decomposition, has_cuts=False)
        self.interpretation = base._replace(rules=definition.interpretation, has_cuts=False)
        special_symbols = {symbol for symbol, _ in alphabet if turtle.has_cuts_and_queries}
        self.has_queries = not special_symbols.isdisjoint(QUERIES)
        self._has_cuts = CUT in special_symbols

    @property
    def rules(self) -> list[Production]:
        """The rules of all tables and subsystems, and the decomposition rules."""
        tables = (grammar.rules for grammar in self._grammars.values())
        return [*chain(*tables, *self.definition.subsystems.values(), self.decomposition.rules)]

    @cached_property
    def is_stochastic(self) -> bool:
        """Whether the derived word depends on the seed."""
        return any(map(is_stochastic, self.rules))

    @cached_property
    def decomposition_pass(self) -> Pass:
        """The pass that decomposes a word."""
        return self._create_pass(self.decomposition, BEFORE_STEP, AFTER_STEP)._replace(
            is_recursive=[[True] * len(rule.result) for rule in self.decomposition.rules],
            max_depth=self.definition.settings.decomposition_depth,
        )

    @cached_property
    def interpretation_pass(self) -> Pass:
        """The pass that prepares a word for the turtle."""
        rules, max_depth = self.interpretation.rules, self.definition.settings.interpretation_depth
        return self._create_pass(self.interpretation, END)._replace(
            is_recursive=find_recursive_terms(rules, self.turtle.commands, max_depth),
            max_depth=max_depth,
            samples_by_key=True,
        )

    def get_grammar(self, step: int) -> Grammar:
        """Return the grammar that the schedule assigns to `step`."""
        return self._grammars[self._schedule.get_table_name(step)]

    def list_step_rules(self, step: int) -> list[Production]:
        """Return the rules that can fire in `step`, in the order of its fire counts."""
        subsystems = self.definition.subsystems.values()
        return [*chain(self.get_grammar(step).rules, *subsystems, self.decomposition.rules)]

    def find_matches(self, word: Word, rng: StepRng) -> Iterable[Match]:
        """Return the match set of the reference step."""
        return self.get_grammar(rng.step).find_matches(word, rng)

    def apply_matches(self, word: Word, matches: Sequence[Match], rng: StepRng) -> Word:
        """Complete the reference step: rewrite, decompose and answer the queries."""
        word = self.get_grammar(rng.step).apply_matches(word, matches, rng)
        if self.decomposition.rules:
            from prodsys.lsystems.sequential.reference import ReferencePass

            word, _ = ReferencePass(self.decomposition_pass, word, _derive_pass_rng(rng)).run()
        return self.update_queries(word, rng.seed, rng.step + 1)

    def prepare_axiom(self, word: Word, seed: int) -> Word:
        """Return the initial `word` with its jitter keys assigned and its queries answered."""
        has_jitter = self.turtle.settings.angle_jitter or self.turtle.settings.length_jitter
        if has_jitter or any(map(is_stochastic, self.interpretation.rules)):
            word = assign_jitter_keys(word, seed)
        return self.update_queries(word, seed, 0)

    def derive(
        self, word: Word, steps: int, seed: int, on_step: Callable[[int, Word], None] | None = None
    ) -> Word:
        """Return the word after `steps` steps; `on_step` receives each step count and word."""
        with ExitStack() as stack:
            report_progress = None
            recent_lengths = deque([len(word)], _LOOKAHEAD_STEPS)
            for step, (next_word, _) in enumerate(islice(self.iter_words(word, seed), steps), 1):
                recent_lengths.append(len(word := next_word))
                if on_step:
                    on_step(step, word)

                # Once the run proves large or long, check its future size and report progress.
                remaining = steps - step
                if report_progress:
                    report_progress(1, f"{len(word):,} modules")
                    if step > _LOOKAHEAD_STEPS:
                        _check_remaining_work(recent_lengths, remaining)
                elif remaining and (len(word) > _LARGE_WORD or step == _LOOKAHEAD_STEPS):
                    future_steps = range(step, step + min(remaining, _LOOKAHEAD_STEPS))
                    self._check_future_lengths(word, recent_lengths[-2], future_steps)
                    task = progress.track_task("Rewriting", remaining)
                    report_progress = stack.enter_context(task)
        return word

    def iter_words(self, word: Word, seed: int) -> Iterator[tuple[Word, IntArray]]:
        """Yield each later word and the rules' fire counts, until a fixed point is reached."""
        for step in count():
            previous, check_size = word, partial(_check_step_size, step)
            word = self.update_queries(word, seed, step, "before")
            word, fire_counts = self._rewrite(word, StepRng(seed, step), check_size)
            word = self.update_queries(word, seed, step + 1)
            yield word, fire_counts
            if len(word) == len(previous) and self._is_fixed_point(word, previous):
                return

    def update_queries(self, word: Word, seed: int, step: int, timing: str = "after") -> Word:
        """Answer the queries of `word`, which took `step` steps, if `query_timing` is `timing`."""
        if not (self.has_queries and len(word) and timing == self.definition.settings.query_timing):
            return word
        frames = self.turtle.compute_query_frames(self.interpret(word, seed))
        word = answer_queries(word, frames, self._environment, step)
        if self.interpretation.is_single_precision:
            round_parameters(word.parameters)
        return word

    def interpret(self, word: Word, seed: int) -> Word:
        """Return `word` with the interpretation rules applied."""
        return self.interpret_with_counts(word, seed)[0] if self.interpretation.rules else word

    def interpret_with_counts(self, word: Word, seed: int) -> tuple[Word, IntArray]:
        """Return the word that the turtle reads, and how often each interpretation rule fired."""
        if self.definition.is_sequential or self.definition.settings.interpretation_depth:
            rng = StepRng(seed, INTERPRETATION_STEP)
            return self._sequential_interpreter.rewrite(word, rng, check_interpreted_size)
        return self._parallel_interpreter.rewrite(word, seed)

    def predict_lengths(self, word: Word, steps: Iterable[int]) -> Iterator[int]:
        """Yield the exact length after each of `steps`, or nothing if it cannot be predicted."""
        if self._is_predictable:
            table_names = map(self._schedule.get_table_name, steps)
            yield from growth.predict_lengths(word, self._grammars, table_names)

    def find_inert_symbols(self) -> list[str]:
        """Return the symbols that are neither turtle commands nor interpreted."""
        patterns = (rule.condition for rule in self.interpretation.rules)
        interpreted = (term.symbol for pattern in patterns for term in pattern.predecessor)
        active = {*self.turtle.commands, *interpreted}
        return [*dict.fromkeys(symbol for symbol, _ in self.alphabet if symbol not in active)]

    def _rewrite(
        self, word: Word, rng: StepRng, check_size: Callable[[int, int], None]
    ) -> tuple[Word, IntArray]:
        """Return the next word, before its queries are answered, and the fire counts."""
        rewriter = self._rewriters[self._schedule.get_table_name(rng.step)]
        word, fire_counts, _ = rewriter.rewrite(word, rng, check_size)
        if not self.decomposition.rules:
            return word, fire_counts
        word, recursion_counts = self._decomposer.rewrite(word, _derive_pass_rng(rng), check_size)
        return word, np.concatenate([fire_counts, recursion_counts])

    def _create_pass(self, recursive: Grammar, prologue: str, epilogue: str = "") -> Pass:
        """Return a pass that applies only `recursive`, between the blocks with these names."""
        definition = self.definition
        return Pass(
            definition.namespace,
            productions={},
            recursive=recursive,
            is_recursive=[],
            max_depth=None,
            subsystem_end=definition.settings.subsystem_end,
            subsystem_numbers=frozenset(definition.subsystems),
            prologue=Block(prologue, definition.blocks.get(prologue, ())),
            epilogue=Block(epilogue, definition.blocks.get(epilogue, ())),
        )

    @property
    def _is_predictable(self) -> bool:
        """Whether the functions of `growth` support these rules."""
        if self.decomposition.rules or self._has_cuts:
            return False
        return all(len(rule.condition.predecessor) == 1 for rule in self.rules)

    def _check_future_lengths(self, word: Word, previous_length: int, steps: range) -> None:
        """Reject a run in advance if it is certain to exceed the `modules` limit."""
        if not (self._is_predictable and len(word)):
            return

        # Check the exact lengths, if they are known, and then the lower bounds.
        for step, length in zip(steps, self.predict_lengths(word, steps), strict=False):
            _check_step_size(step, length, 0)
        bounds = [growth.bound_lengths_by_letter]
        # The extrapolated length decides only whether the slower bound is worth computing.
        log_growth = len(steps) * math.log(len(word) / max(previous_length, 1))
        may_exceed = log_growth > math.log(get_limits().modules / len(word) / _EXTRAPOLATION_MARGIN)
        if may_exceed and any(rule.guard for rule in self.rules):
            bounds.insert(0, growth.bound_lengths_by_module)
        for bound_lengths in bounds:
            lengths = bound_lengths(word, self._grammars, map(self._schedule.get_table_name, steps))
            for step, length in zip(steps, lengths, strict=False):
                advice = f"the largest step count that fits is at most {step}"
                check_limit("modules", length, f"at best, step {step + 1}", advice)

    def _is_fixed_point(self, word: Word, previous: Word) -> bool:
        """Return whether `word` equals `previous`, and no later step can change it."""
        return (
            len(self._grammars) == 1
            and not (self.has_queries or self.is_stochastic or word.variables)
            and np.array_equal(word.codes, previous.codes)
            and np.array_equal(word.parameters, previous.parameters)
        )

    @cached_property
    def _rewriters(self) -> dict[str, Rewriter]:
        return {name: Rewriter(grammar, self.alphabet) for name, grammar in self._grammars.items()}

    @cached_property
    def _decomposer(self) -> "Machine":
        return self._compile_pass(self.decomposition_pass)

    @cached_property
    def _sequential_interpreter(self) -> "Machine":
        return self._compile_pass(self.interpretation_pass)

    def _compile_pass(self, rule_pass: Pass) -> "Machine":
        from prodsys.lsystems.sequential.machine import Machine  # slow to import

        return Machine(rule_pass, self.alphabet)

    @cached_property
    def _parallel_interpreter(self) -> ParallelInterpreter:
        return ParallelInterpreter(self.interpretation, self.alphabet, self.turtle.commands)


def _derive_pass_rng(rng: StepRng) -> StepRng:
    """Return the generator of a decomposition, which is independent of its step's productions."""
    return StepRng(rng.derive_key(_DECOMPOSITION_STREAM), rng.step)


def _check_remaining_work(recent_lengths: Sequence[int], remaining_steps: int) -> None:
    """Extrapolate slow growth linearly, as it can run for hours within the `modules` limit."""
    slope = max(recent_lengths[-1] - recent_lengths[0], 0) / len(recent_lengths)
    mean_length = recent_lengths[-1] + slope * remaining_steps / 2
    check_limit("iterations", mean_length * remaining_steps, "the run", "take fewer steps")


def _check_step_size(completed_steps: int, module_count: int, parameter_count: int) -> None:
    if max(module_count, parameter_count) > min(get_limits().modules, _MAX_UNCHECKED_SIZE):
        advice = f"the largest step count that fits is {completed_steps}"
        check_word_size(f"step {completed_steps + 1}", module_count, parameter_count, advice)
