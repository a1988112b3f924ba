"""The target of successive words that an L-system should derive."""

import math
import os
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import PathLike, read_text
from prodsys.core.systems import System
from prodsys.evolution.targets.base import Target, compute_digest
from prodsys.evolution.targets.word_files.parser import parse_sequences
from prodsys.evolution.word_inference.stochastic import (
    RuleProbabilities,
    WordCorpus,
    extract_probabilities,
    has_alternatives,
)
from prodsys.lsystems import LSystem, Word
from prodsys.lsystems.productions import Term, Terms
from prodsys.lsystems.validation import check_brackets
from prodsys.lsystems.word import MAX_LETTERS

MIN_COMPATIBLE_SCORE = 0.5  # of a system that can derive every word from the previous one
_MIN_RULE_USES = 1.5  # expected; a stochastic rule with fewer probably explains a typing error


class Words(Target):
    """Successive words of a derivation, for L-system inference.

    The score is 1 for a system that always derives each word from the previous one. For a
    stochastic system that can, it is 0.5 plus half the likelihood per rewritten letter. Any other
    system scores below 0.5.

    Parameters
    ----------
    words : iterable of str, or iterable of such iterables
        One sequence, beginning with the axiom, or several. Each character is a letter.

    Raises
    ------
    ProdsysError
        If a sequence has fewer than two words, or a word has parameters, `%` or unbalanced
        brackets.

    Examples
    --------
    >>> Words(["b", "a", "ab", "aba"])(LSystem("b", ["a -> ab", "b -> a"]))
    1.0
    """

    max_score = 1.0

    def __init__(self, words: Iterable[str | Word] | Iterable[Iterable[str | Word]]) -> None:
        if isinstance(words, str | os.PathLike) or not isinstance(words, Iterable):
            raise ProdsysError(
                f"words must be a list of words, got {format_excerpt(words)}; "
                "for a file, use Words.read(path)"
            )
        items: list[Any] = list(words)
        sequences = [items] if any(isinstance(item, str | Word) for item in items) else items
        if not all(isinstance(sequence, Iterable) for sequence in sequences):
            raise ProdsysError(
                f"words must be a list of words or of such lists, got {format_excerpt(items)}"
            )
        self.sequences = tuple(tuple(map(_normalize_word, sequence)) for sequence in sequences)
        for sequence in self.sequences or [()]:
            _check_sequence(sequence)
        letters = {letter for sequence in self.sequences for word in sequence for letter in word}
        if len(letters) > MAX_LETTERS:
            raise ProdsysError(f"the words have more than {MAX_LETTERS} different letters")
        pairs = (pair for sequence in self.sequences for pair in pairwise(sequence))
        self.corpus = WordCorpus((source, derived) for source, derived in pairs if source)

    @classmethod
    def read(cls, path: PathLike, encoding: str | None = None) -> Self:
        """Read the words from a text or CSV file.

        The file has one word per line, with an empty line between sequences, or one sequence per
        row or column. Comments, titles, and columns of numbers or remarks are skipped.

        Parameters
        ----------
        path : path-like
            The file.
        encoding : str, optional
            The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.

        Returns
        -------
        Words
            The target.

        Raises
        ------
        ProdsysError
            If the file cannot be read, or its step numbers have a gap.
        """
        text = read_text(path, encoding)
        with prefix_errors(str(path)):
            return cls(parse_sequences(text))

    def __call__(self, system: System[Any, Any, Any]) -> float:
        if not isinstance(system, LSystem):
            raise ProdsysError(f"Words needs an L-system, got a system of kind {system.kind}")
        probabilities = extract_probabilities(system)
        if probabilities and has_alternatives(probabilities):
            return self._score_probabilities(probabilities)
        sources, expected = zip(*self.corpus.pairs, strict=True)
        if probabilities is None:
            actual = [system.run(1, start=to_terms(source)).symbols for source in sources]
        else:
            table = str.maketrans(dict(list(probabilities)))  # keys are (letter, successor)
            actual = [source.translate(table) for source in sources]
        similarities = list(map(_compute_similarity, actual, expected))
        if min(similarities) == 1:
            return 1.0
        return MIN_COMPATIBLE_SCORE * sum(similarities) / len(similarities)

    def _score_probabilities(self, probabilities: RuleProbabilities, penalty: float = 0) -> float:
        """Score stochastic rules, with `penalty` subtracted from their log-likelihood."""
        log_likelihoods = self.corpus.compute_log_likelihoods(probabilities)
        if not (is_possible := np.isfinite(log_likelihoods)).all():
            return MIN_COMPATIBLE_SCORE * float(is_possible.mean())
        mean = min(0, log_likelihoods.sum() - penalty) / self.corpus.rewrite_counts.total()
        return MIN_COMPATIBLE_SCORE + (1 - MIN_COMPATIBLE_SCORE) * math.exp(mean)

    def diagnose_result(self, system: Any, score: Any) -> str | None:
        advice = "check the words for a typing error or a skipped step"
        if score < MIN_COMPATIBLE_SCORE:
            return f"the result cannot derive all the words; {advice}"
        for (letter, successor), probability in (extract_probabilities(system) or {}).items():
            if (
                probability < 1
                and probability * self.corpus.rewrite_counts[letter] < _MIN_RULE_USES
            ):
                return (
                    "no deterministic system was found, and the words use the stochastic rule "
                    f"{format_excerpt(f'{letter} -> {successor}')} only once; {advice}, "
                    "or give more sequences"
                )
        return None

    def compute_fingerprint(self) -> str:
        return compute_digest(*(" ".join(sequence) for sequence in self.sequences))


def to_terms(word: str) -> Terms:
    """Return a word of one-character letters as modules without parameters."""
    return Terms(map(Term, word))


def _normalize_word(word: object) -> str:
    if not isinstance(word, str | Word):
        raise ProdsysError(f"a word must be text such as 'ab', got {format_excerpt(word)}")
    letters = "".join(str(word).replace("−", "-").split())
    with prefix_errors(f"word {format_excerpt(letters)}"):
        if "(" in letters:
            raise ProdsysError("rules with parameters cannot be inferred")
        if "%" in letters:
            raise ProdsysError("% is the cut symbol; use another character for this letter")
        check_brackets(to_terms(re.sub(r"[^][]", "", letters)))
    return letters


def _check_sequence(sequence: tuple[str, ...]) -> None:
    if len(sequence) < 2:
        content = f"only {format_excerpt(sequence[0])}" if sequence else "none"
        raise ProdsysError(f"a sequence needs at least two words, got {content}")
    if not sequence[0]:
        raise ProdsysError("a sequence cannot start with an empty word")
    for source, derived in pairwise(sequence):
        if derived and not source:
            raise ProdsysError(f"no rule can derive {format_excerpt(derived)} from an empty word")


def _compute_similarity(actual: str, expected: str) -> float:
    """Return the mean fraction of equal letters with the words aligned left and aligned right."""
    if actual == expected:
        return 1.0
    first, second = (
        np.frombuffer(word.encode("utf-32-le"), np.uint32) for word in (actual, expected)
    )
    length = min(len(first), len(second))
    left_count = (first[:length] == second[:length]).sum()
    right_count = (first[::-1][:length] == second[::-1][:length]).sum()
    return float((left_count + right_count) / (2 * max(len(first), len(second))))
