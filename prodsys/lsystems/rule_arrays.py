"""Encoding of a grammar as arrays, so that the kernels need no compilation per grammar."""

from collections.abc import Collection
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import IntArray
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.productions import Production
from prodsys.lsystems.rewriting_kernels import (
    CLOSING,
    CONSIDERED,
    IGNORED,
    IGNORED_CLOSING,
    NO_GUARD,
    OPENING,
    PATTERN_DTYPE,
    UNKNOWN_OUTCOME,
    Outcomes,
    PatternTable,
    SuccessorTable,
)
from prodsys.lsystems.word import Alphabet

_BRACKET_ROLES = {"[": OPENING, "]": CLOSING}
_SKIPPED_BRACKET_ROLES = {"[": IGNORED, "]": IGNORED_CLOSING}


class SearchRoles(NamedTuple):
    """The role of each of K letters in the search for a context."""

    left: IntArray  # (K,)
    right: IntArray  # (3, K), by search mode


def as_int_array(values: object) -> IntArray:
    """Convert `values` to an int64 array."""
    return np.array(values, dtype=np.int64)


def build_pattern_table(grammar: Grammar, alphabet: Alphabet) -> PatternTable:
    """Encode the left sides, weights and priorities of the rules."""
    codes_by_letter = {letter: code for code, letter in enumerate(alphabet)}
    rules, priorities = grammar.rules, grammar.compute_priorities()
    rows, guard_count = [], 0
    codes: list[int] = []
    search_modes: list[int] = []
    candidates: list[list[int]] = [[] for _ in alphabet]
    for index, rule in enumerate(rules):
        predecessor, left, right = rule.condition

        # The left context is reversed, since it is matched outward from the predecessor.
        letters = left.letters[::-1] + predecessor.letters + right.letters
        offsets = accumulate([len(codes), len(left), len(predecessor), len(right)])
        guard_row = guard_count if rule.guard else NO_GUARD
        rows.append(
            (*offsets, priorities[index], guard_row, rule.weight or 0, rule.weight is not None)
        )
        guard_count += bool(rule.guard)
        codes += [codes_by_letter[letter] for letter in letters]
        search_modes += [0] * (len(left) + len(predecessor))
        search_modes += [mode for _, mode in grammar.list_right_terms(rule.condition)]
        candidates[codes_by_letter[predecessor.letters[0]]].append(index)
    for group in candidates:
        group.sort(key=lambda index: -priorities[index])

    # The cache has an axis for a neighbour only if some rule has a context on that side.
    left_size = len(alphabet) + 1 if any(rule.condition.left for rule in rules) else 1
    right_size = len(alphabet) + 1 if any(rule.condition.right for rule in rules) else 1
    is_cacheable = [all(_is_cacheable(rules[index]) for index in group) for group in candidates]
    return PatternTable(
        rules=np.array(rows, PATTERN_DTYPE),
        codes=as_int_array(codes),
        search_modes=np.array(search_modes, np.uint32),
        candidates=np.array([*chain(*candidates)], np.uint32),
        candidate_starts=np.array([0, *accumulate(map(len, candidates))], np.uint32),
        is_cacheable=np.array(is_cacheable, np.bool_),
        cache=np.full((len(alphabet), left_size, right_size), UNKNOWN_OUTCOME, np.uint16),
    )


def _is_cacheable(rule: Production) -> bool:
    """Return whether a module's letter and its neighbours' letters decide if `rule` fires."""
    predecessor, left, right = rule.condition
    is_short = len(predecessor) == 1 and len(left) <= 1 and len(right) <= 1
    has_bracket = any(symbol in _BRACKET_ROLES for symbol, _ in right)
    return is_short and not has_bracket and rule.weight is None and rule.guard is None


def build_letter_outcomes(grammar: Grammar, alphabet: Alphabet) -> Outcomes | None:
    """Return the outcome of each letter, or None if some outcome depends on more than a letter."""
    rules = grammar.rules
    if any(rule.condition.has_context or not _is_cacheable(rule) for rule in rules):
        return None
    outcomes = {letter: len(rules) + code for code, letter in enumerate(alphabet)}
    for index in reversed(range(len(rules))):  # the first rule for a letter wins
        outcomes[rules[index].condition.letters[0]] = index
    return np.array([*outcomes.values()], np.uint16)


def build_successor_table(grammar: Grammar, alphabet: Alphabet) -> SuccessorTable:
    """Encode the successor of each rule, then each letter's identity, then the empty word."""
    codes_by_letter = {letter: code for code, letter in enumerate(alphabet)}
    successors = [rule.result for rule in grammar.rules]
    codes = [codes_by_letter[letter] for successor in successors for letter in successor.letters]
    parameter_counts = [len(successor.arguments) for successor in successors]
    lengths = [*map(len, successors), *(1 for _ in alphabet), 0]
    return SuccessorTable(
        starts=as_int_array([0, *accumulate(lengths)]),
        codes=np.array([*codes, *range(len(alphabet))], dtype=np.uint8),
        parameter_counts=as_int_array([*parameter_counts, *(arity for _, arity in alphabet), 0]),
    )


def build_search_roles(alphabet: Alphabet, ignored: Collection[str]) -> SearchRoles:
    """Return the role of each letter in a left search and in each mode of a right one."""
    roles = np.empty((4, len(alphabet)), np.int64)
    for code, (symbol, _) in enumerate(alphabet):
        module_role = IGNORED if symbol in ignored else CONSIDERED
        right_brackets = _SKIPPED_BRACKET_ROLES if symbol in ignored else _BRACKET_ROLES
        roles[:, code] = (
            _BRACKET_ROLES.get(symbol, module_role),  # a left search
            right_brackets.get(symbol, module_role),  # FIND_MODULE
            module_role,  # FIND_BRANCH, which compares brackets like modules
            _BRACKET_ROLES.get(symbol, IGNORED),  # FIND_BRANCH_END
        )
    return SearchRoles(left=roles[0], right=roles[1:])
