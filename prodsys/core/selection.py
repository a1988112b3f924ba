"""Conflict resolution: which of the rules that match at one position fire there.

A selection policy takes those matches, in rule order, and the step's random number generator, and
returns the matches that fire.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import StepRng
from prodsys.core.rules import Rule


class Match(NamedTuple):
    """A rule whose condition holds at one position of a state.

    Attributes
    ----------
    rule : Rule
        The rule.
    where : int
        The position, such as an index into a word; 0 for a state without positions.
    bindings : object
        Values that matching determined, for `System.apply`.
    priority : float
        A rank or a bid, for the selection policy.
    """

    rule: Rule[Any, Any]
    where: int = 0
    bindings: Any = None
    priority: float = 0


SelectionPolicy = Callable[[Sequence[Match], StepRng], Sequence[Match]]


def get_weight(rule: Rule[Any, Any]) -> float:
    """Return the weight of `rule`, or 1 if it has none."""
    return 1.0 if rule.weight is None else rule.weight


def select_by_roulette(weights: Sequence[float], uniform: float) -> int | None:
    """Return `sample_weighted_index`, or None if all `weights` are 0."""
    index = sample_weighted_index(np.asarray(weights, dtype=np.float64), uniform)
    return index if index >= 0 else None


def every(matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
    """Select all matches.

    Parameters
    ----------
    matches : sequence of Match
        The matches at one position, in rule order.
    chance : StepRng
        The step's random number generator; unused.

    Returns
    -------
    sequence of Match
        `matches`.
    """
    return matches


def by_weight(matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
    """Select one match by roulette wheel. A rule without a weight has weight 1.

    Parameters
    ----------
    matches : sequence of Match
        The matches at one position, in rule order.
    chance : StepRng
        The step's random number generator.

    Returns
    -------
    sequence of Match
        One match, or none if all weights are 0.
    """
    weights = [get_weight(match.rule) for match in matches]
    index = select_by_roulette(weights, chance.uniform(matches[0].where))
    return [] if index is None else [matches[index]]


def by_priority(matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
    """Select the first match of the highest priority.

    If its rule has a weight, select by roulette wheel among the weighted rules of that priority.

    Parameters
    ----------
    matches : sequence of Match
        The matches at one position, in rule order.
    chance : StepRng
        The step's random number generator.

    Returns
    -------
    sequence of Match
        At most one match.
    """
    first = max(matches, key=lambda match: match.priority)
    if first.rule.weight is None:
        return [first]
    tied = (match for match in matches if match.priority == first.priority)
    return by_weight([match for match in tied if match.rule.weight is not None], chance)


def by_vote(score: Callable[[Sequence[Match]], float]) -> SelectionPolicy:
    """Create a policy that groups matches by result and selects the best group.

    Parameters
    ----------
    score : callable
        Maps the matches that share a result to a number. A tie goes to the earlier rule.

    Returns
    -------
    callable
        The policy, ``policy(matches, chance)``.
    """

    def select_matches(matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        matches_by_result: dict[Hashable, list[Match]] = defaultdict(list)
        for match in matches:
            matches_by_result[match.rule.result].append(match)
        return max(matches_by_result.values(), key=score)

    return select_matches


def by_auction(winners: int = 1) -> SelectionPolicy:
    """Create a policy that selects the highest bidders. A match's priority is its bid.

    Parameters
    ----------
    winners : int, default 1
        The number of matches to select. A tie goes to the earlier rule.

    Returns
    -------
    callable
        The policy, ``policy(matches, chance)``.
    """
    return lambda matches, chance: sorted(matches, key=lambda match: -match.priority)[:winners]
