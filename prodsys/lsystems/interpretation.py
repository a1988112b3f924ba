"""Interpretation rules, which rewrite a word for the turtle only."""

from collections.abc import Collection, Sequence
from itertools import chain, count

import numpy as np

from prodsys.core.arrays import IntArray
from prodsys.core.errors import LimitError
from prodsys.core.limits import check_limit
from prodsys.core.randomness import StepRng
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.productions import Production
from prodsys.lsystems.rewriting import Rewriter
from prodsys.lsystems.word import Alphabet, Letter, Word

INTERPRETATION_STEP = 2**40  # selects random streams that no derivation step uses
_MAX_WORD_SIZE = 2**31 - 2  # positions are stored in 32 bits


def check_word_size(label: str, module_count: int, parameter_count: int, advice: str) -> None:
    """Raise `LimitError` if a word of this size exceeds the `modules` limit."""
    check_limit("modules", module_count, label, advice)
    check_limit("modules", parameter_count // 2, f"{label}, at two parameters per module,", advice)
    if max(module_count, parameter_count) > _MAX_WORD_SIZE:
        raise LimitError(f"a word has at most {_MAX_WORD_SIZE:,} modules or parameters; {advice}")


def check_interpreted_size(module_count: int, parameter_count: int) -> None:
    """Raise `LimitError` if an interpreted word of this size exceeds the `modules` limit."""
    check_word_size("the interpreted word", module_count, parameter_count, "take fewer steps")


def find_recursive_terms(
    rules: Sequence[Production], commands: Collection[str], max_depth: int | None
) -> list[list[bool]]:
    """Return whether each module of each interpretation rule's successor is interpreted again.

    With a `max_depth`, all are, up to that depth. Without one, a module is only if it is none of
    the turtle's `commands` and cannot lead back to the rule that produced it, so recursion ends.
    """
    if max_depth:
        return [[True] * len(rule.result) for rule in rules]
    predecessors = [rule.condition.predecessor.letters[0] for rule in rules]
    expandable = {letter for letter in predecessors if letter[0] not in commands}
    edges: dict[Letter, set[Letter]] = {letter: set() for letter in predecessors}
    for predecessor, rule in zip(predecessors, rules, strict=True):
        edges[predecessor] |= expandable.intersection(rule.result.letters)
    reachable = {letter: _find_reachable(edges, letter) for letter in expandable}
    return [
        [letter in expandable and source not in reachable[letter] for letter in rule.result.letters]
        for source, rule in zip(predecessors, rules, strict=True)
    ]


class ParallelInterpreter:
    """Applies interpretation rules that nest without recursion, level by level."""

    def __init__(self, grammar: Grammar, alphabet: Alphabet, commands: Collection[str]) -> None:
        self._rewriter = Rewriter(grammar, alphabet, samples_by_key=True)
        flags = chain(*find_recursive_terms(grammar.rules, commands, None))
        self._is_nested = np.array([*flags, *[False] * len(alphabet)], np.uint8)

    def rewrite(self, word: Word, seed: int) -> tuple[Word, IntArray]:
        """Return the word that the turtle reads, and how often each rule fired."""
        rewriter, is_active = self._rewriter, None
        total_counts = np.zeros(len(rewriter.grammar.rules), np.int64)
        for step in count(INTERPRETATION_STEP):
            rng = StepRng(seed, step)
            word, counts, outcomes = rewriter.rewrite(word, rng, check_interpreted_size, is_active)
            total_counts += counts
            if not self._is_nested.any():
                break
            is_active = rewriter.expand_outcomes(outcomes, self._is_nested, len(word)).view(bool)
            if not is_active.any():
                break
        return word, total_counts


def _find_reachable(edges: dict[Letter, set[Letter]], source: Letter) -> set[Letter]:
    """Return `source` and all letters that a path of `edges` leads to."""
    visited, frontier = set(), {source}
    while frontier:
        visited |= frontier
        frontier = {target for letter in frontier for target in edges[letter]} - visited
    return visited
