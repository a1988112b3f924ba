"""The compiled derivation step: kernels match and copy, and NumPy evaluates the expressions."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from prodsys.core.errors import LimitError
from prodsys.core.randomness import StepRng
from prodsys.lsystems import rewriting_kernels as kernels
from prodsys.lsystems import rule_arrays
from prodsys.lsystems.evaluation import BoundRule, round_parameters
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.jitter import JITTER_STREAM, find_inheriting_offset
from prodsys.lsystems.rewriting_kernels import ContextIndex, Offsets, Outcomes
from prodsys.lsystems.rule_arrays import as_int_array
from prodsys.lsystems.tokens import CUT
from prodsys.lsystems.word import Alphabet, JitterKeys, Word, get_arities

BLOCK_SIZE = 1 << 17  # modules whose expressions are evaluated together
MAX_RULES = 65_000  # outcomes are stored in 16 bits

_NO_OFFSETS = _NO_KEYS = np.empty(0, np.uint32)
_NO_LEFT_NEIGHBORS = np.empty(0, np.int32)
_NO_RIGHT_NEIGHBORS = np.empty((0, 0), np.int32)
_NO_GUARD_VALUES = np.empty((0, 0), np.bool_)


def compute_parameter_offsets(word: Word) -> Offsets:
    """Return the index in ``word.parameters`` of each module's first parameter."""
    offsets = np.empty(len(word), np.uint32)
    kernels.fill_parameter_offsets(word.codes, get_arities(word.alphabet), offsets)
    return offsets


class ContextIndexer:
    """Finds the neighbours that the contexts of a grammar's rules need."""

    def __init__(self, grammar: Grammar, alphabet: Alphabet) -> None:
        self._grammar, self._alphabet = grammar, alphabet
        self._has_left_context = any(rule.condition.left for rule in grammar.rules)
        patterns = (rule.condition for rule in grammar.rules if rule.condition.right)
        modes = (mode for pattern in patterns for _, mode in grammar.list_right_terms(pattern))
        self._search_mode_count = max(modes, default=-1) + 1

    @cached_property
    def roles(self) -> rule_arrays.SearchRoles:
        """The role of each letter in the searches for contexts."""
        return rule_arrays.build_search_roles(self._alphabet, self._grammar.ignored)

    def build_index(self, word: Word) -> ContextIndex:
        """Return the neighbours of every module of `word`."""
        left, right = _NO_LEFT_NEIGHBORS, _NO_RIGHT_NEIGHBORS
        if self._has_left_context or self._search_mode_count:
            stack = np.empty(len(word) // 2 + 1, np.int32)
        if self._has_left_context:
            left = np.empty(len(word), np.int32)
            last = kernels.find_left_neighbors(word.codes, self.roles.left, left, stack)
            if self._grammar.is_ring:
                left[left < 0] = last
        if self._search_mode_count:
            right = np.empty((self._search_mode_count, len(word) + 1), np.int32)
            for roles, neighbors in zip(self.roles.right, right, strict=False):
                kernels.find_right_neighbors(word.codes, roles, neighbors, stack)
                if self._grammar.is_ring:
                    neighbors[neighbors == len(word)] = neighbors[0]
        return ContextIndex(word.codes, left, right)


class RewriteResult(NamedTuple):
    """The next word, the number of times each rule fired, and each old module's outcome."""

    word: Word
    fire_counts: IntArray
    outcomes: Outcomes


class _StepInput(NamedTuple):
    word: Word
    context_index: ContextIndex
    parameter_offsets: Offsets
    rng: StepRng
    sample_indices: JitterKeys  # if empty, the positions
    is_active: BoolArray | None


class Rewriter:
    """A grammar encoded for the words of one alphabet.

    A module's random samples depend on its position or, with `samples_by_key`, on its jitter key.
    """

    def __init__(self, grammar: Grammar, alphabet: Alphabet, samples_by_key: bool = False) -> None:
        self.grammar, self.alphabet, self._samples_by_key = grammar, alphabet, samples_by_key
        if len(rules := grammar.rules) > MAX_RULES:
            raise LimitError(f"at most {MAX_RULES:,} rules apply at one step, got {len(rules):,}")
        self._letter_outcomes = rule_arrays.build_letter_outcomes(grammar, alphabet)
        self._successors = rule_arrays.build_successor_table(grammar, alphabet)
        starts, _, parameter_counts = self._successors
        # The module count and the parameter count that each outcome produces.
        self.outcome_sizes = as_int_array([starts[1:] - starts[:-1], parameter_counts])
        self._guarded_rules = [index for index, rule in enumerate(rules) if rule.guard]
        self._parametric_rules = [
            index for index, rule in enumerate(rules) if rule.result.arguments
        ]
        self._has_weights = any(rule.weight is not None for rule in rules)
        self._has_parameters = any(arity for _, arity in alphabet)
        self._indexer = ContextIndexer(grammar, alphabet)
        # The modules that each outcome consumes, as in `delete_consumed_modules`; None if all 1.
        spans = [len(rule.condition.predecessor) for rule in rules]
        spans += [0 if grammar.has_cuts and symbol == CUT else 1 for symbol, _ in alphabet]
        self._spans = as_int_array([*spans, 1]) if set(spans) - {1} else None

    def rewrite(
        self,
        word: Word,
        rng: StepRng,
        check_size: Callable[[int, int], None],
        is_active: BoolArray | None = None,
    ) -> RewriteResult:
        """Apply one derivation step to `word`, or only to the modules where `is_active` holds.

        `check_size` receives the module and parameter counts before the next word is allocated.
        """
        # Select an outcome for each module.
        offsets = compute_parameter_offsets(word) if self._has_parameters else _NO_OFFSETS
        keys = word.jitter_keys
        indices = keys if self._samples_by_key and keys is not None else _NO_KEYS
        step = _StepInput(word, self._indexer.build_index(word), offsets, rng, indices, is_active)
        outcomes = self._select_outcomes(step)

        # The histogram of the outcomes gives the size of the next word.
        counts = np.zeros(self.outcome_sizes.shape[1], np.int64)
        kernels.count_outcomes(outcomes, counts)
        module_count, parameter_count = (self.outcome_sizes @ counts).tolist()
        check_size(module_count, parameter_count)

        # Write the next word's codes, parameters and jitter keys.
        codes = self.expand_outcomes(outcomes, self._successors.codes, module_count)
        parameters, keys = np.empty(parameter_count), None
        if parameter_count:
            self._fill_parameters(step, outcomes, counts, parameters)
            if self.grammar.is_single_precision:
                round_parameters(parameters)
        if word.jitter_keys is not None:
            keys, stream_key = np.empty(module_count, np.uint32), rng.derive_key(JITTER_STREAM)
            tables = self._successors.starts, self._inheriting_offsets
            kernels.expand_jitter_keys(*tables, outcomes, stream_key, word.jitter_keys, keys)
        next_word = Word(self.alphabet, codes, parameters, keys)
        return RewriteResult(next_word, counts[: len(self.grammar.rules)], outcomes)

    def expand_outcomes(self, outcomes: Outcomes, values: ByteArray, length: int) -> ByteArray:
        """Return one byte per module of the next word.

        `values` holds one byte for each successor module of each rule, then one for each letter.
        """
        output = np.empty(length, np.uint8)
        kernels.expand_outcomes(self._successors.starts, values, outcomes, output)
        return output

    @cached_property
    def _patterns(self) -> kernels.PatternTable:
        return rule_arrays.build_pattern_table(self.grammar, self.alphabet)

    @cached_property
    def _inheriting_offsets(self) -> IntArray:
        offsets = map(find_inheriting_offset, self.grammar.rules)
        return as_int_array([*offsets, *[0] * (len(self.alphabet) + 1)])

    def _select_outcomes(self, step: _StepInput) -> Outcomes:
        """Return the outcome of each module, as `rewriting_kernels` defines it."""
        codes = step.word.codes
        outcomes = np.empty(len(codes), np.uint16)
        if self._letter_outcomes is None:
            self._match_rules(step, outcomes)
        else:
            kernels.look_up_outcomes(codes, self._letter_outcomes, outcomes)
        if step.is_active is not None:  # an inactive module is kept
            identity = np.add(codes, len(self.grammar.rules), dtype=np.uint16)
            outcomes = np.where(step.is_active, outcomes, identity)
        if self._spans is not None:
            kernels.delete_consumed_modules(codes, self._indexer.roles.left, self._spans, outcomes)
        return outcomes

    def _match_rules(self, step: _StepInput, outcomes: Outcomes) -> None:
        """Fill `outcomes` block by block, which bounds the memory for the values of the guards."""
        patterns, context, indices = self._patterns, step.context_index, step.sample_indices
        key = step.rng.derive_key() if self._has_weights else 0
        rule_count = len(patterns.rules)
        scratch = kernels.MatchScratch(
            np.empty(rule_count, np.int64), np.empty(rule_count), np.empty_like(patterns.codes)
        )
        for start in range(0, len(outcomes), BLOCK_SIZE):
            block = outcomes[start : start + BLOCK_SIZE]
            guards = self._evaluate_guards(step, start) if self._guarded_rules else _NO_GUARD_VALUES
            kernels.select_outcomes(patterns, context, start, guards, key, indices, scratch, block)

    def _evaluate_guards(self, step: _StepInput, start: int) -> BoolArray:
        """Return the value of each guard at each position of the block at `start`."""
        block = slice(start, start + BLOCK_SIZE)
        codes = step.word.codes[block]
        guard_values = np.zeros((len(self._guarded_rules), len(codes)), np.bool_)
        for row, index in zip(guard_values, self._guarded_rules, strict=True):
            letter = self.grammar.rules[index].condition.predecessor.letters[0]
            is_candidate = codes == self.alphabet.index(letter)
            if step.is_active is not None:
                is_candidate &= step.is_active[block]
            if len(candidates := is_candidate.nonzero()[0]):
                bound_rule = self._bind_rule(step, index, start + candidates)
                if len(bound_rule.positions):
                    row[bound_rule.positions - start] = bound_rule.evaluate_guard()
        return guard_values

    def _fill_parameters(
        self, step: _StepInput, outcomes: Outcomes, counts: IntArray, output: FloatArray
    ) -> None:
        """Copy the parameters of kept modules, and evaluate those of the successors."""
        output_offsets = np.empty(min(BLOCK_SIZE, len(outcomes)), np.int64)
        fired_rules = [index for index in self._parametric_rules if counts[index]]
        for start in range(0, len(outcomes), BLOCK_SIZE):
            block = outcomes[start : start + BLOCK_SIZE]
            length = kernels.copy_kept_parameters(
                self._successors.parameter_counts,
                len(self.grammar.rules),
                block,
                step.parameter_offsets[start:],
                step.word.parameters,
                output,
                output_offsets,
            )
            for index in fired_rules:
                if len(matches := (block == index).nonzero()[0]):
                    offsets = output_offsets[matches]
                    bound_rule = self._bind_rule(step, index, start + matches)
                    for parameter, values in enumerate(bound_rule.evaluate_parameters()):
                        output[parameter:][offsets] = values
            output = output[length:]

    def _bind_rule(self, step: _StepInput, index: int, starts: IntArray) -> BoundRule:
        """Bind rule `index` at those of `starts` where its left side matches."""
        rule = self.grammar.rules[index]

        # `positions` has a row for each match, and a column for each term of the left side.
        pattern, positions = rule.condition, starts[:, None]
        if len(pattern.letters) > 1:
            positions = np.empty((len(starts), len(pattern.letters)), np.int64)
            count = kernels.find_matches(
                self._patterns, index, step.context_index, starts, positions
            )
            positions = positions[:count]
            starts = positions[:, len(pattern.left)].copy()

        # Gather one array of values for each formal parameter.
        values = []
        for term, (_, arity) in enumerate(pattern.letters):
            if arity:  # the columns hold the left context in reverse
                column = len(pattern.left) - 1 - term if term < len(pattern.left) else term
                offsets = step.parameter_offsets[positions[:, column]]
                values += [step.word.parameters[shift:].take(offsets) for shift in range(arity)]
        variables = {**self.grammar.constants, **dict(zip(pattern.variables, values, strict=True))}
        keys = step.sample_indices[starts].astype(np.int64) if len(step.sample_indices) else None
        return BoundRule(rule, index, starts, variables, step.rng, self.grammar.functions, keys)
