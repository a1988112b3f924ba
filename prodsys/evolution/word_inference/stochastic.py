"""S0L inference: successors and their probabilities, by expectation-maximisation (EM)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray, Int32Array
from prodsys.core.selection import get_weight
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.word_inference.deterministic import WordPair, is_balanced
from prodsys.evolution.word_inference.forward_backward import NO_NODE, accumulate_rule_counts
from prodsys.lsystems import LSystem
from prodsys.lsystems.productions import Production

# By (letter, successor). A letter without an entry is constant.
RuleProbabilities = dict[tuple[str, str], float]

_MAX_PROPOSAL_LENGTH = 32  # unless the words grow by a larger factor
_BATCH_STATE_COUNT = 20_000  # alignment states in the pairs of one training batch
_MAX_PAIR_STATE_COUNT = 1_000_000  # a larger pair proposes no successors
_MAX_BATCH_COUNT = 12
_MIN_EXPECTED_USES = 0.2  # a rule with fewer is dropped
# EM on a batch: a random number of plain iterations, and then some that discount the counts.
_PLAIN_ITERATION_RANGE = 4, 16
_DISCOUNTED_ITERATIONS = 12
_DISCOUNT = 0.6  # expected uses
_FINAL_ITERATIONS = 40
_UNUSED_RULE_FACTOR = 0.05  # on the probability of a rule that a batch does not use
_MIN_COUNT_FRACTION = 1e-3  # that a discount leaves
_MIN_ROW_TOTAL = 1e-300  # avoids 0 / 0 for a letter that is never rewritten
_CONVERGENCE_TOLERANCE = 1e-3  # nats
# A proposal's prior halves with each letter, which makes all segmentations equally likely.
_PRIOR_SCALE = 0.1
_ERASING_PRIOR = 1e-3  # of the empty successor


def extract_probabilities(system: LSystem) -> RuleProbabilities | None:
    """Return the rules of a context-free system of one-character letters, or else None."""
    if system.tables or system.decomposition or system.is_sequential:
        return None
    if any(len(symbol) > 1 or arity for symbol, arity in system.start.alphabet):
        return None
    rules_by_letter: dict[str, list[Production]] = defaultdict(list)
    for rule in system.rules:
        if len(rule.condition.letters) > 1 or rule.guard:
            return None
        rules_by_letter[rule.condition.letters[0][0]].append(rule)
    probabilities: RuleProbabilities = defaultdict(float)
    for letter, rules in rules_by_letter.items():
        # An unweighted first rule always applies; otherwise the weighted rules compete.
        active = rules[:1] if rules[0].weight is None else [rule for rule in rules if rule.weight]
        for rule in active:
            successor = "".join(term.symbol for term in rule.result)
            probabilities[letter, successor] += get_weight(rule) / sum(map(get_weight, active))
    return dict(probabilities)


def has_alternatives(probabilities: RuleProbabilities) -> bool:
    """Return whether any letter has more than one successor."""
    return any(probability < 1 for probability in probabilities.values())


class WordCorpus:
    """Observed derivation steps.

    Attributes
    ----------
    pairs : list of (str, str)
        The distinct pairs of a word and the next, smallest first.
    letter_codes : dict of str to int
        The alphabet, with each letter's index.
    rewrite_counts : Counter of str
        How often each letter is rewritten, over all pairs and their repeats.
    """

    def __init__(self, pairs: Iterable[WordPair]) -> None:
        self._pair_counts = Counter(sorted(pairs, key=_count_states))
        self.pairs = list(self._pair_counts)
        words = {word for pair in self.pairs for word in pair}
        self.letter_codes = {letter: i for i, letter in enumerate(sorted(set().union(*words)))}
        self.rewrite_counts = Counter("".join(pair[0] for pair in self._pair_counts.elements()))
        table = str.maketrans(self.letter_codes)
        self._encoded_words = {
            word: np.frombuffer(word.translate(table).encode("latin-1"), np.uint8) for word in words
        }

    def compute_log_likelihoods(self, probabilities: RuleProbabilities) -> FloatArray:
        """Return the log-probability of each of `pairs`, times its number of repeats."""
        return self._run_em(probabilities, self.pairs, [0])[1]

    def compute_description_length(self, probabilities: RuleProbabilities) -> float:
        """Return the code length of the rules, in nats."""
        symbol_count = sum(len(successor) + 1 for _, successor in probabilities)
        return symbol_count * math.log(len(self.letter_codes) + 1)

    def infer_rules(
        self, probabilities: RuleProbabilities, variables: str, rng: Generator
    ) -> RuleProbabilities:
        """Extend `probabilities` with successors of `variables`, until all pairs are explained.

        Short pairs are the least ambiguous, so each batch takes the shortest unexplained ones,
        proposes all their substrings as successors, and keeps those that EM uses.
        """
        for _ in range(_MAX_BATCH_COUNT):
            is_impossible = np.isinf(self.compute_log_likelihoods(probabilities))
            unexplained = _take_batch(list(compress(self.pairs, is_impossible)))
            if not unexplained or is_past_deadline():
                break
            batch = list(dict.fromkeys(unexplained + _take_batch(self.pairs)))
            proposals = _propose_rules(unexplained, variables, rng)
            # Plain EM first; the discounted iterations then remove rare successors.
            discounts = [0.0] * int(rng.integers(*_PLAIN_ITERATION_RANGE))
            discounts += [_DISCOUNT] * _DISCOUNTED_ITERATIONS
            fitted, _ = self._run_em(proposals | probabilities, batch, discounts)
            # Keep the rules that this batch does not use, since other pairs may need them.
            unused = {rule: _UNUSED_RULE_FACTOR * value for rule, value in probabilities.items()}
            probabilities = unused | fitted
        return self._run_em(probabilities, self.pairs, [0] * _FINAL_ITERATIONS)[0]

    def _run_em(
        self,
        probabilities: RuleProbabilities,
        pairs: Sequence[WordPair],
        discounts: Sequence[float],
    ) -> tuple[RuleProbabilities, FloatArray]:
        """Return the fitted rules, and the pairs' log-likelihoods in the last iteration.

        Each iteration subtracts its discount from the expected counts, which removes rare rules.
        """
        rules = self._complete_rules(probabilities)
        trie, nodes = self._build_trie(successor for _, successor in rules)
        # `table` has a probability for each letter (row) and each successor's trie node (column).
        rows = [self.letter_codes[letter] for letter, _ in rules]
        columns = [nodes[successor] for _, successor in rules]
        table = np.zeros((len(self.letter_codes), len(trie)))
        table[rows, columns] = list(rules.values())

        previous_total = math.nan
        for discount in discounts:
            counts, log_likelihoods = self._compute_expected_counts(pairs, trie, table)
            table = _normalize_counts(counts, discount)
            total = log_likelihoods[np.isfinite(log_likelihoods)].sum()
            has_converged = abs(total - previous_total) < _CONVERGENCE_TOLERANCE
            if (has_converged and discount == discounts[-1]) or is_past_deadline():
                break
            previous_total = total

        fitted = {
            rule: float(table[row, column])
            for rule, row, column in zip(rules, rows, columns, strict=True)
            if rule in probabilities and counts[row, column] > _MIN_EXPECTED_USES
        }
        return fitted, log_likelihoods

    def _complete_rules(self, probabilities: RuleProbabilities) -> RuleProbabilities:
        """Add an identity rule for each constant, and drop rules with letters not in the corpus."""
        alphabet, variables = self.letter_codes.keys(), {letter for letter, _ in probabilities}
        identities = {(letter, letter): 1.0 for letter in alphabet if letter not in variables}
        return {
            (letter, successor): probability
            for (letter, successor), probability in (probabilities | identities).items()
            if alphabet >= set(letter + successor)
        }

    def _compute_expected_counts(
        self, pairs: Sequence[WordPair], trie: Int32Array, table: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the expected uses of each rule in `table` (E step), and the log-likelihoods."""
        counts, log_likelihoods = np.zeros_like(table), np.empty(len(pairs))
        for index, (source, derived) in enumerate(pairs):
            weight = float(self._pair_counts[source, derived])
            log_likelihoods[index] = weight * accumulate_rule_counts(
                self._encoded_words[source],
                self._encoded_words[derived],
                trie,
                table,
                counts,
                weight,
            )
        return counts, log_likelihoods

    def _build_trie(self, words: Iterable[str]) -> tuple[Int32Array, dict[str, int]]:
        """Return the child table by (node, letter code), and the node of every prefix."""
        nodes = {"": 0}
        for word in words:
            while word not in nodes:
                nodes[word], word = len(nodes), word[:-1]
        trie = np.full((len(nodes), len(self.letter_codes)), NO_NODE, np.int32)
        for word, node in list(nodes.items())[1:]:
            trie[nodes[word[:-1]], self.letter_codes[word[-1]]] = node
        return trie, nodes


def _normalize_counts(counts: FloatArray, discount: float) -> FloatArray:
    """Return each row of `counts` as probabilities (M step), after absolute discounting."""
    discounted = np.maximum(counts - discount, _MIN_COUNT_FRACTION * counts)
    row_totals = np.maximum(discounted.sum(axis=1, keepdims=True), _MIN_ROW_TOTAL)
    return np.asarray(discounted / row_totals)


def _propose_rules(pairs: Sequence[WordPair], variables: str, rng: Generator) -> RuleProbabilities:
    """Propose every balanced substring of the derived words for every variable."""
    max_length = max(_MAX_PROPOSAL_LENGTH, *(len(new) // len(old) for old, new in pairs))
    substrings = dict.fromkeys(
        derived[start:end]
        for _, derived in pairs
        for start in range(len(derived) + 1)
        for end in range(start, min(start + max_length, len(derived)) + 1)
    )
    priors = {
        successor: _PRIOR_SCALE * 0.5 ** len(successor) if successor else _ERASING_PRIOR
        for successor in filter(is_balanced, substrings)
    }
    return {
        (letter, successor): priors[successor] * jitter
        for letter in variables
        if any(letter in source for source, _ in pairs)
        for successor, jitter in zip(priors, rng.uniform(0.5, 1, len(priors)), strict=True)
    }


def _count_states(pair: WordPair) -> int:
    return len(pair[0]) * (len(pair[1]) + 1)


def _take_batch(pairs: Sequence[WordPair]) -> list[WordPair]:
    """Return the first pairs, up to `_BATCH_STATE_COUNT` alignment states."""
    cumulative_counts = np.cumsum([_count_states(pair) for pair in pairs])
    count = max(1, int(np.searchsorted(cumulative_counts, _BATCH_STATE_COUNT)))
    return [pair for pair in pairs[:count] if _count_states(pair) <= _MAX_PAIR_STATE_COUNT]
