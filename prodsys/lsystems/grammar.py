"""The reference implementation of one derivation step, in plain Python.

It defines the semantics. `rewriting` implements the same step on arrays and is tested against it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from prodsys.core.expressions.evaluator import Functions
from prodsys.core.limits import check_limit
from prodsys.core.randomness import StepRng
from prodsys.core.selection import Match
from prodsys.lsystems.evaluation import BoundRule, Constants, instantiate_modules, round_parameters
from prodsys.lsystems.jitter import JITTER_STREAM, derive_jitter_key, find_inheriting_offset
from prodsys.lsystems.productions import Pattern, Production
from prodsys.lsystems.tokens import BRANCH_CHANGES, CUT
from prodsys.lsystems.word import Letter, Module, Word, encode_word

Modules = Sequence[Module]

# A right context searches for a module, for a `[`, or for the `]` of the current branch.
FIND_MODULE, FIND_BRANCH, FIND_BRANCH_END = range(3)

_SEARCH_MODES = {"[": FIND_BRANCH, "]": FIND_BRANCH_END}
_SKIP = ("=", 0)  # in a literal right context, the rest of the branch


class Grammar(NamedTuple):
    """The rules of one step, and the settings that matching depends on."""

    rules: Sequence[Production]
    constants: Constants
    ignored: frozenset[str]  # the symbols that context matching skips
    has_cuts: bool  # whether % removes the rest of its branch
    functions: Functions = MappingProxyType({})  # the graphical functions
    is_ordered: bool = False  # whether all rules have the same priority
    is_single_precision: bool = False
    is_ring: bool = False  # whether contexts wrap around
    is_literal: bool = False  # whether the setting `right_context` is "literal"

    def list_right_terms(self, pattern: Pattern) -> list[tuple[Letter, int]]:
        """Return each letter that the right context matches, and how it is searched for."""
        letters = pattern.right.letters
        if not self.is_literal:
            return [(letter, _SEARCH_MODES.get(letter[0], FIND_MODULE)) for letter in letters]

        # In a literal context, a run of `=` skips to the `]` that ends the branch. That `]` is
        # matched once, whether or not it is written.
        terms = []
        for previous, letter in pairwise([("", 0), *letters]):
            if previous == _SKIP and letter != _SKIP:
                terms.append((("]", 0), FIND_BRANCH_END))
                if letter[0] == "]":
                    continue
            if letter != _SKIP:
                terms.append((letter, FIND_BRANCH if letter[0] == "[" else FIND_MODULE))
        return terms

    def compute_priorities(self) -> list[int]:
        """Return 1 for each context-sensitive rule and 0 for each context-free rule.

        A letter's leading context-free rules also have priority 1 while each has a guard and no
        weight. They are special cases, not defaults, like cell division in ABOP's Anabaena model.
        """
        priorities, letters_with_default = [], set()
        for rule in self.rules:
            letter, has_context = rule.condition.predecessor.letters[0], rule.condition.has_context
            if not has_context and (rule.guard is None or rule.weight is not None):
                letters_with_default.add(letter)
            priorities.append(
                int(self.is_ordered or has_context or letter not in letters_with_default)
            )
        return priorities

    def find_matches(self, word: Word, rng: StepRng) -> Iterator[Match]:
        """Yield every rule whose left side and guard match, at every position."""
        modules, priorities = list(word), self.compute_priorities()
        for position, module in enumerate(modules):
            for index, rule in enumerate(self.rules):
                if rule.condition.predecessor.letters[0] != module.letter:
                    continue
                span = range(position, position + len(rule.condition.predecessor))
                predecessor = modules[span.start : span.stop]
                if matched := self.match_pattern(rule.condition, predecessor, modules, span):
                    values = [value for module in matched for value in module.parameters]
                    bindings = dict(zip(rule.condition.variables, values, strict=True))
                    variables = {**self.constants, **bindings}
                    bound_rule = BoundRule(
                        rule, index, np.array([position]), variables, rng, self.functions
                    )
                    if bound_rule.evaluate_guard():
                        yield Match(rule, position, bound_rule, priorities[index])

    def apply_matches(self, word: Word, matches: Sequence[Match], rng: StepRng) -> Word:
        """Return the word in which each match is replaced by its rule's successor."""
        modules, stream_key = list(word), rng.derive_key(JITTER_STREAM)
        result: list[Module] = []
        jitter_keys: list[int] = []
        for position, match in self.resolve_overlaps(word, matches):
            successor, inheriting_offset = [modules[position]], 0
            if match:
                values = [np.ravel(value)[0] for value in match.bindings.evaluate_parameters()]
                successor = instantiate_modules(match.rule.result, values)
                inheriting_offset = find_inheriting_offset(match.rule)
            result += successor
            check_limit("modules", len(result), "the word")
            if word.jitter_keys is not None:
                parent_key = int(word.jitter_keys[position])
                jitter_keys += [
                    derive_jitter_key(stream_key, parent_key, offset, inheriting_offset)
                    for offset in range(len(successor))
                ]
        keys = None if word.jitter_keys is None else np.array(jitter_keys, np.uint32)
        word = replace(encode_word(result, word.alphabet), jitter_keys=keys)
        if self.is_single_precision:
            round_parameters(word.parameters)
        return word

    def resolve_overlaps(
        self, word: Word, matches: Sequence[Match]
    ) -> Iterator[tuple[int, Match | None]]:
        """Yield each position and its match, skipping those cut off or in an earlier match."""
        modules, matches_by_position = list(word), {match.where: match for match in matches}
        position = 0
        while position < len(modules):
            if self.has_cuts and modules[position].symbol == CUT:
                position = _find_branch_end(modules, position)
                continue
            yield position, (match := matches_by_position.get(position))
            position += len(match.rule.condition.predecessor) if match else 1

    def match_pattern(
        self, pattern: Pattern, predecessor: Modules, modules: Modules, span: range
    ) -> Modules | None:
        """Return the matched modules, if `predecessor` and the neighbours of `span` match."""
        if tuple(module.letter for module in predecessor) != pattern.predecessor.letters:
            return None
        # Collect the modules that the contexts reach, and compare their letters with the pattern.
        left = right = modules
        if self.is_ring:  # repeat the word as often as a context can wrap around
            left = [*modules] * (len(pattern.left) + 1)
            right = [*modules] * (len(pattern.right) + 1)
        start, right_terms = span.start + len(left) - len(modules), self.list_right_terms(pattern)
        matched = [
            *self._find_left_context(len(pattern.left), left, start),
            *predecessor,
            *self._find_right_context(right_terms, right, span.stop),
        ]
        expected = [
            *pattern.left.letters,
            *pattern.predecessor.letters,
            *(letter for letter, _ in right_terms),
        ]
        return matched if [module.letter for module in matched] == expected else None

    def _find_left_context(self, length: int, modules: Modules, position: int) -> Modules:
        """Return the last `length` modules on the path from the root, skipping closed branches."""
        context: list[Module] = []
        depth = 0
        while len(context) < length and (position := position - 1) >= 0:
            symbol = modules[position].symbol
            if symbol in ("[", "]"):
                depth = depth + 1 if symbol == "]" else max(depth - 1, 0)
            elif depth == 0 and symbol not in self.ignored:
                context.append(modules[position])
        return context[::-1]

    def _find_right_context(
        self, context: list[tuple[Letter, int]], modules: Modules, position: int
    ) -> Iterator[Module]:
        """Yield the module against which each term of `context` is compared."""
        for _, mode in context:
            if mode == FIND_BRANCH_END:
                position = _find_branch_end(modules, position)
            # Skip ignored symbols, and whole side branches unless the term is a `[`.
            while position < len(modules):
                symbol = modules[position].symbol
                is_considered = symbol not in self.ignored or mode == FIND_BRANCH_END
                if is_considered and symbol == "[" and mode != FIND_BRANCH:
                    position = _find_branch_end(modules, position + 1)
                elif is_considered:
                    yield modules[position]
                    break
                position += 1
            position += 1


def _find_branch_end(modules: Modules, start: int) -> int:
    """Return the position of the ``]`` that ends the current branch, or the word's length."""
    depth = 0
    for position in range(start, len(modules)):
        depth += BRANCH_CHANGES.get(modules[position].symbol, 0)
        if depth < 0:
            return position
    return len(modules)
