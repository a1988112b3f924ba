"""D0L inference: one successor per letter, such that every word derives the next.

The successor of a word's first letter is a prefix of the next word, and that of its last letter a
suffix, so the backtracking search only guesses lengths. Letter counts bound each length, and the
known successors must occur, in order, in the remainder.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, product, repeat
from typing import NamedTuple

from prodsys.evolution.budget import get_remaining_seconds

Successors = dict[str, str]
WordPair = tuple[str, str]  # a word and the next
SearchSteps = Iterator[Successors | None]  # None for each guess, and each solution when found

BRACKETS = "[]"
TURNS = "+-&^\\/|"

_FIRST, _LAST = 0, -1  # the ends of a word, as indices
_MAX_GUESS_COUNT = 100_000
_MAX_DISCREPANCIES = 8
# Time slices for which the limited-discrepancy and the shortest-first searches wait.
_DISCREPANCY_DELAY = 2
_SHORTEST_FIRST_DELAY = 8
_GUESSES_PER_TIME_SLICE = 200
_MAX_LENGTHS_LONGEST_FIRST = 200  # with more, a letter is barely constrained and likely short
_LOOKAHEAD_LENGTH = 400  # the prefix of a word that is forward-checked after every guess


class _Residual(NamedTuple):
    """The part of a word pair between its explained prefix and suffix."""

    source: str
    derived: str
    letter_counts: Counter[str]  # of `source`


class _PartialSolution(NamedTuple):
    """Some successors, and the residuals that they leave unexplained."""

    residuals: Sequence[_Residual]
    known: Successors
    min_length: int  # of a successor

    def extend(self, successors: Successors) -> "_PartialSolution | None":
        """Add `successors`; return None if they contradict the words."""
        known, residuals = self.known | successors, []
        for residual in self.residuals:
            remainder = _strip_known_ends(residual, known)
            if remainder is None or not _is_feasible(remainder, known, self.min_length):
                return None
            residuals += [remainder] if remainder.source else []
        return _PartialSolution(residuals, known, self.min_length)


def is_balanced(word: str) -> bool:
    """Return whether the square brackets of `word` are properly nested."""
    brackets = re.sub(r"[^][]", "", word)
    while "[]" in brackets:
        brackets = brackets.replace("[]", "")
    return not brackets


def find_successors(pairs: Sequence[WordPair]) -> Successors | None:
    """Return successors that explain all pairs; None if none is found within the budget.

    Solutions with constant turns and no erasing rule are preferred. Long successors are tried
    first, because they seldom fit by coincidence.
    """
    residuals = [_Residual(*pair, Counter(pair[0])) for pair in dict.fromkeys(pairs)]
    letters = {letter for residual in residuals for letter in residual.letter_counts}
    constant_sets = dict.fromkeys(
        frozenset(letters.intersection(symbols)) for symbols in (BRACKETS + TURNS, BRACKETS)
    )

    # For each set of assumptions, run a portfolio of three search orders.
    searches: deque[SearchSteps] = deque()
    for min_length, constants in product((1, 0), constant_sets):
        identities = {letter: letter for letter in sorted(constants)}
        if root := _PartialSolution(residuals, {}, min_length).extend(identities):
            longest_first = partial(_search_depth_first, root, is_longest_first=True)
            limited = chain.from_iterable(map(longest_first, range(1, _MAX_DISCREPANCIES + 1)))
            shortest_first = _search_depth_first(root, math.inf, is_longest_first=False)
            searches += [
                longest_first(math.inf),
                _delay_search(limited, _DISCREPANCY_DELAY),
                _delay_search(shortest_first, _SHORTEST_FIRST_DELAY),
            ]

    reserved_seconds = get_remaining_seconds() / 3  # for the stochastic inference
    for solution in islice(_interleave_searches(searches), _MAX_GUESS_COUNT):
        if solution is not None or get_remaining_seconds() < reserved_seconds:
            return solution
    return None


def _delay_search(search: SearchSteps, time_slice_count: int) -> SearchSteps:
    return chain(repeat(None, time_slice_count * _GUESSES_PER_TIME_SLICE), search)


def _interleave_searches(searches: deque[SearchSteps]) -> SearchSteps:
    """Schedule round-robin, so that a search in a large dead subtree does not block the others."""
    while searches:
        search, step_count = searches.popleft(), 0
        for step in islice(search, _GUESSES_PER_TIME_SLICE):
            step_count += 1
            yield step
        if step_count == _GUESSES_PER_TIME_SLICE:
            searches.append(search)


def _search_depth_first(
    state: _PartialSolution, max_discrepancies: float, is_longest_first: bool
) -> SearchSteps:
    """Run a limited discrepancy search, branching on the letter with the fewest lengths.

    A discrepancy is a move to a further feasible length of one letter. Only a letter at either end
    of a residual can be guessed, since its successor is then an affix of the derived word.
    """
    if not state.residuals:
        yield state.known
        return

    # For each such letter, the first residual that has it at an end, and that end.
    ends = {
        residual.source[end]: (residual, end)
        for residual in reversed(state.residuals)
        for end in (_LAST, _FIRST)
    }
    domains = {letter: _find_possible_lengths(*ends[letter], state) for letter in ends}
    letter, lengths = min(domains.items(), key=lambda item: len(item[1]))

    is_reversed = is_longest_first and len(lengths) < _MAX_LENGTHS_LONGEST_FIRST
    for length in lengths[::-1] if is_reversed else lengths:
        yield None
        successor = _get_affix(*ends[letter], length)
        if is_balanced(successor) and (child := state.extend({letter: successor})):
            yield from _search_depth_first(child, max_discrepancies, is_longest_first)
            if (max_discrepancies := max_discrepancies - 1) < 0:
                return


def _strip_known_ends(residual: _Residual, known: Successors) -> _Residual | None:
    """Remove the known letters at both ends; return None if their successors do not match."""
    source, derived, letter_counts = residual

    # Split `source` into a known head, a middle that starts and ends unknown, and a known tail.
    letters, table = "".join(known), str.maketrans(known)
    head = source[: len(source) - len(source.lstrip(letters))]
    middle = source[len(head) :].rstrip(letters)
    tail = source[len(head) + len(middle) :]
    if source and not head and not tail:
        return residual

    # Their images must be a prefix and a suffix of `derived` that do not overlap.
    prefix, suffix = head.translate(table), tail.translate(table)
    length = len(derived) - len(prefix) - len(suffix)
    if length < 0 or (length and not middle):
        return None
    if not (derived.startswith(prefix) and derived.endswith(suffix)):
        return None
    letter_counts = letter_counts - Counter(head + tail) if middle else Counter()
    return _Residual(middle, derived[len(prefix) : len(prefix) + length], letter_counts)


def _compute_slack(residual: _Residual, known: Successors, min_length: int) -> int:
    """Return the derived letters left over if every unknown successor has `min_length`."""
    return len(residual.derived) - sum(
        count * (len(known[letter]) if letter in known else min_length)
        for letter, count in residual.letter_counts.items()
    )


def _is_feasible(residual: _Residual, known: Successors, min_length: int) -> bool:
    """Return whether the images of the known runs occur in order, with room between them."""
    if _compute_slack(residual, known, min_length) < 0:
        return False
    if not known:
        return True

    # Runs of unknown and known letters alternate. Match each known run as early as possible.
    runs = re.split(f"([{re.escape(''.join(known))}]+)", residual.source[:_LOOKAHEAD_LENGTH])
    position, table = 0, str.maketrans(known)
    for unknown_run, known_run in zip(runs[::2], runs[1::2], strict=False):
        image = known_run.translate(table)
        position = residual.derived.find(image, position + min_length * len(unknown_run))
        if position < 0:
            return False
        position += len(image)
    return True


def _get_affix(residual: _Residual, end: int, length: int) -> str:
    """Return `length` letters at one `end` of the derived word."""
    derived = residual.derived
    return derived[:length] if end == _FIRST else derived[len(derived) - length :]


def _find_possible_lengths(residual: _Residual, end: int, state: _PartialSolution) -> range:
    """Return the possible successor lengths of the letter `residual.source[end]`."""
    letter = residual.source[end]
    residuals, known, min_length = state
    containing = [item for item in residuals if letter in item.letter_counts]

    def is_too_rare(length: int) -> bool:
        affix = _get_affix(residual, end, length)
        return length > 0 and any(
            item.derived.count(affix) < item.letter_counts[letter] for item in containing
        )

    # The letter's occurrences share each residual's slack, which bounds the length from above. If
    # it is the only unknown letter, they must use all of the slack.
    lower, upper = min_length, len(residual.derived)
    for item in containing:
        slack = _compute_slack(item, known, min_length)
        quotient, remainder = divmod(slack, item.letter_counts[letter])
        upper = min(upper, min_length + quotient)
        if item.letter_counts.keys() - known.keys() == {letter}:
            lower = max(lower, min_length + quotient + bool(remainder))

    # A longer affix occurs no more often than a shorter one, so bisection finds the cutoff.
    lengths = range(lower, upper + 1)
    return lengths[: bisect_left(lengths, True, key=is_too_rare)]
