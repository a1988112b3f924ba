"""The lengths of future words, or lower bounds on them, without deriving those words.

A letter is a symbol with its arity, and a module is a letter with parameter values. Each public
function takes the current `word`, the `grammars` by table name and the `table_names` of the future
steps, and yields one length per step. None supports cuts or predecessors of several modules, which
can shorten a word arbitrarily.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.core.randomness import StepRng
from prodsys.lsystems.evaluation import is_stochastic
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.productions import Production
from prodsys.lsystems.rewriting import Rewriter
from prodsys.lsystems.tokens import QUERIES
from prodsys.lsystems.word import Alphabet, Letter, Word, get_arities

# These limit the cost of `bound_lengths_by_module`. Omitting modules only lowers the bound.
_MAX_INITIAL_MODULES = 1 << 17  # read from the start of the current word
_MAX_DISTINCT_MODULES = 1024  # rewritten in each step


def predict_lengths(
    word: Word, grammars: Mapping[str, Grammar], table_names: Iterable[str]
) -> Iterator[int]:
    """Yield the exact lengths, or nothing if a rule has a context, a weight or a guard.

    Each step multiplies the letter counts (the Parikh vector) by the table's growth matrix.
    """
    rules = _list_rules(grammars)
    if any(rule.condition.has_context or rule.weight is not None or rule.guard for rule in rules):
        return
    successors_by_table = {name: _map_successors(grammar) for name, grammar in grammars.items()}
    counts = _count_letters(word)
    for name in table_names:
        next_counts: Counter[Letter] = Counter()
        for letter, count in counts.items():
            for child in successors_by_table[name].get(letter, [letter]):
                next_counts[child] += count
        counts = next_counts
        yield counts.total()


def bound_lengths_by_letter(
    word: Word, grammars: Mapping[str, Grammar], table_names: Iterable[str]
) -> Iterator[int]:
    """Yield lower bounds, assuming that every letter takes the successor that grows least."""
    candidates = _collect_candidate_successors(word.alphabet, grammars)
    counts = _count_letters(word)

    # Dynamic programming: after n iterations, `min_lengths` is the least length to which each
    # letter can grow in n steps.
    min_lengths = dict.fromkeys(word.alphabet, 1)
    for _ in table_names:
        previous_lengths = min_lengths.copy()
        for letter, successors in candidates.items():
            min_lengths[letter] = min(
                sum(previous_lengths[child] for child in successor) for successor in successors
            )
        yield sum(counts[letter] * length for letter, length in min_lengths.items())


def bound_lengths_by_module(
    word: Word, grammars: Mapping[str, Grammar], table_names: Iterable[str]
) -> Iterator[int]:
    """Yield lower bounds by rewriting each distinct module once, which evaluates the guards.

    The word is reduced to a multiset: its distinct modules, each with a multiplicity that its
    successor inherits. The bound omits the descendants of rare modules, and of those whose
    successor can depend on a context, a random sample or a query. Without such modules it is exact.
    """
    rules = _list_rules(grammars)
    predecessors = {_get_predecessor(rule) for rule in rules}
    unpredictable = {_get_predecessor(rule) for rule in rules if _is_unpredictable(rule)}
    rewriters = {
        name: Rewriter(_remove_rules(grammar, unpredictable), word.alphabet)
        for name, grammar in grammars.items()
    }
    is_rewritten = np.array([letter in predecessors for letter in word.alphabet])
    is_predictable = np.array([letter not in unpredictable for letter in word.alphabet])

    multiplicities = np.ones(min(len(word), _MAX_INITIAL_MODULES))
    for name in table_names:
        word, multiplicities = _merge_equal_modules(
            word, multiplicities, is_rewritten, is_predictable
        )
        rewriter = rewriters[name]
        word, fire_counts, outcomes = rewriter.rewrite(
            word, StepRng(0, 0), check_size=lambda *_: None
        )
        if len(grammars) == 1 and not fire_counts.any():
            return  # a fixed point
        successor_lengths, _ = rewriter.outcome_sizes
        multiplicities = multiplicities.repeat(successor_lengths[outcomes])
        yield int(multiplicities.sum())


def _list_rules(grammars: Mapping[str, Grammar]) -> list[Production]:
    return [rule for grammar in grammars.values() for rule in grammar.rules]


def _get_predecessor(rule: Production) -> Letter:
    return rule.condition.predecessor.letters[0]


def _count_letters(word: Word) -> Counter[Letter]:
    histogram = np.bincount(word.codes, minlength=len(word.alphabet))
    return Counter(dict(zip(word.alphabet, histogram.tolist(), strict=True)))


def _map_successors(grammar: Grammar) -> dict[Letter, Alphabet]:
    """Map each predecessor to the successor of its first rule, which takes precedence."""
    return {_get_predecessor(rule): rule.result.letters for rule in reversed(grammar.rules)}


def _collect_candidate_successors(
    alphabet: Alphabet, grammars: Mapping[str, Grammar]
) -> dict[Letter, list[Alphabet]]:
    """Map each letter to its successors in any table, and to itself unless a rule always fires."""
    rules = _list_rules(grammars)
    candidates: dict[Letter, list[Alphabet]] = {letter: [(letter,)] for letter in alphabet}
    if len(grammars) == 1 and all(rule.weight != 0 for rule in rules):
        for rule in rules:
            if not (rule.guard or rule.condition.has_context):
                candidates[_get_predecessor(rule)].clear()
    for rule in rules:
        candidates[_get_predecessor(rule)].append(rule.result.letters)
    return candidates


def _is_unpredictable(rule: Production) -> bool:
    """Return whether the result of `rule` can depend on a query, a context or a random sample."""
    symbol, _ = _get_predecessor(rule)
    return symbol in QUERIES or rule.condition.has_context or is_stochastic(rule)


def _remove_rules(grammar: Grammar, predecessors: set[Letter]) -> Grammar:
    """Return `grammar` without the rules that rewrite one of `predecessors`."""
    rules = [rule for rule in grammar.rules if _get_predecessor(rule) not in predecessors]
    return grammar._replace(rules=rules)


def _merge_equal_modules(
    word: Word, multiplicities: FloatArray, is_rewritten: BoolArray, is_predictable: BoolArray
) -> tuple[Word, FloatArray]:
    """Return the most frequent distinct modules of a prefix of `word`, and their multiplicities.

    `multiplicities` has one entry per module of the prefix, and the two masks have one per letter
    of the alphabet. Only the modules of predictable letters are returned.
    """
    codes = word.codes[: len(multiplicities)]
    arities = get_arities(word.alphabet)

    # Pad the parameters with zeros to the shape (module count, maximum arity).
    has_parameter = np.arange(arities.max()) < arities[codes, np.newaxis]
    parameters = np.zeros(has_parameter.shape)
    parameters[has_parameter] = word.parameters[: arities[codes].sum()]
    parameters[~is_rewritten[codes]] = 0  # no rule reads these, so their modules can be merged

    indices, totals = _sum_by_unique_row(np.column_stack([parameters, codes]), multiplicities)
    ranking = np.argsort(-totals)
    ranked_codes = codes[indices[ranking]]
    selected = ranking[is_predictable[ranked_codes]][:_MAX_DISTINCT_MODULES]

    indices = indices[selected]
    merged_word = Word(word.alphabet, codes[indices], parameters[indices][has_parameter[indices]])
    return merged_word, totals[selected]


def _sum_by_unique_row(rows: FloatArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the first index of each distinct row, and the sum of the `weights` of its copies."""
    # One byte string per row sorts faster than the records of `np.unique(rows, axis=0)`.
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return indices, np.bincount(inverse, weights).astype(np.float64)
