"""Local search on one rule of a decision list, with the other rules fixed.

Conditions are grown and pruned as in Quinlan's FOIL and Cohen's RIPPER. Sets of cases are bitsets.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.decision_lists.predicates import (
    Conjunction,
    DecisionList,
    ListRule,
    Predicate,
)
from prodsys.evolution.pittsburgh.cases import Cases

Item = TypeVar("Item")

_COVERAGE_BONUS = 0.05  # nats per matched gain, which breaks ties toward general predicates
_NOISE_RANGE = 0.5, 1  # of the random factor on each candidate's information gain


class RuleObjective(NamedTuple):
    """The cases that a rule would correct (`gains`) and break (`losses`), as bitsets."""

    cases: Cases
    gains: int
    losses: int
    loss_weight: float = 1  # the cost of a loss, in gains

    def compute_net_gain(self, predicates: Conjunction) -> float:
        """Return the matched gains minus the weighted losses and the penalties."""
        matched = self.cases.match_conjunction(predicates)
        gained, lost = (matched & self.gains).bit_count(), (matched & self.losses).bit_count()
        net_gain = gained - self.loss_weight * lost - self.cases.rule_penalty
        return net_gain - self.cases.predicate_penalty * len(predicates)

    def grow_condition(self, case: int, rng: Generator) -> Conjunction:
        """Add predicates that match `case`, by a noisy FOIL gain, until no loss is matched."""
        predicates: Conjunction = ()
        cases, gains, losses = self.cases, self.gains, self.losses
        gain_count, loss_count = gains.bit_count(), losses.bit_count()
        while losses:
            # A useful candidate matches `case` and excludes at least one loss.
            indices = cases.filter_candidates(cases.sample_candidates(rng), case)
            lost = cases.count_matches(indices, losses)
            indices, lost = indices[lost < loss_count], lost[lost < loss_count]
            if not len(indices):
                break

            # FOIL gain: the matched gains times the log ratio of the new to the old precision.
            gained = cases.count_matches(indices, gains)
            prior_precision = gain_count / (gain_count + loss_count)
            log_lift = np.log(gained / (gained + lost) / prior_precision)
            information_gain = gained * (log_lift + _COVERAGE_BONUS)
            best = (information_gain * rng.uniform(*_NOISE_RANGE, len(indices))).argmax()

            predicate = cases.candidates[indices[best]]
            predicates = insert_predicate(predicates, predicate)
            matched = cases.match_conjunction((predicate,))
            gains, losses = gains & matched, losses & matched
            gain_count, loss_count = int(gained[best]), int(lost[best])
        return predicates

    def prune_condition(self, predicates: Conjunction) -> Conjunction:
        """Remove predicates while the net gain does not fall, and keep at least one."""
        net_gain = self.compute_net_gain(predicates)
        while len(predicates) > 1:
            shorter = [remove_item(predicates, index) for index in range(len(predicates))]
            net_gains = [*map(self.compute_net_gain, shorter)]
            if max(net_gains) < net_gain:
                break
            net_gain = max(net_gains)
            predicates = shorter[net_gains.index(net_gain)]
        return predicates

    def improve_condition(self, predicates: Conjunction, rng: Generator) -> Conjunction:
        """Replace a random predicate with the best candidate, or add one, unless that is worse."""
        # An index past the end removes nothing, so the new predicate is added.
        index = int(rng.integers(len(predicates) + 1))
        others = remove_item(predicates, index)
        matched = self.cases.match_conjunction(others)
        gains, losses = self.gains & matched, self.losses & matched
        is_threshold = index < len(predicates) and predicates[index].operator in ("<=", ">=")
        if is_threshold and rng.random() < 0.5:
            predicate = self.cases.optimize_threshold(predicates[index], gains, losses)
        elif self.cases.candidates:
            predicate = _select_best_candidate(self.cases, gains, losses, rng)
        else:
            return predicates
        return max(insert_predicate(others, predicate), predicates, key=self.compute_net_gain)


def _select_best_candidate(cases: Cases, gains: int, losses: int, rng: Generator) -> Predicate:
    """Return the sampled candidate that matches the most `gains` minus `losses`."""
    indices = cases.sample_candidates(rng)
    net_gains = cases.count_matches(indices, gains) - cases.count_matches(indices, losses)
    tied = indices[net_gains == net_gains.max()]
    return cases.candidates[int(tied[len(tied) // 2])]  # the middle threshold


def create_insertion_objective(
    cases: Cases, rules: DecisionList, index: int, correct_cases: Sequence[int], action: int
) -> RuleObjective:
    """Return the objective of a new rule with `action`, inserted before `index`."""
    # The new rule sees only the cases that the rules from `index` on decide.
    reachable = solved_cases = 0
    for decided_cases, other in list(cases.iterate_decisions(rules))[index:]:
        reachable |= decided_cases
        solved_cases |= decided_cases & correct_cases[other]
    return RuleObjective(
        cases,
        reachable & correct_cases[action] & ~solved_cases,
        solved_cases & ~correct_cases[action],
    )


def prune_list(
    cases: Cases, rules: DecisionList, rng: Generator, improvement_probability: float
) -> DecisionList:
    """Prune each rule from the last to the first, and remove those without a net gain."""
    correct_cases = cases.find_correct_cases(rules)

    # Forward pass: the cases that reach each rule.
    reachable_by_rule, remaining = [], cases.all_cases
    for predicates, _ in rules[:-1]:
        reachable_by_rule.append(remaining)
        remaining &= ~cases.match_conjunction(predicates)

    # The default is the action that is correct in most remaining cases; a tie keeps the old one.
    actions = (rules[-1].action, *range(len(correct_cases)))
    default = max(actions, key=lambda action: (remaining & correct_cases[action]).bit_count())

    # Backward pass: `solved_cases` are those that the rules kept so far would get right, so a rule
    # gains the unsolved cases that it gets right, and loses the solved ones that it gets wrong.
    kept, solved_cases = [ListRule((), default)], correct_cases[default]
    for (predicates, action), reachable in zip(
        rules[-2::-1], reversed(reachable_by_rule), strict=True
    ):
        correct = correct_cases[action]
        objective = RuleObjective(
            cases, reachable & correct & ~solved_cases, reachable & solved_cases & ~correct
        )
        if rng.random() < improvement_probability:
            predicates = objective.improve_condition(predicates, rng)
        predicates = objective.prune_condition(predicates)
        if objective.compute_net_gain(predicates) > 0:
            kept.append(ListRule(predicates, action))
            matched = cases.match_conjunction(predicates)
            solved_cases = (matched & correct) | (solved_cases & ~matched)
    return tuple(reversed(kept))


def insert_predicate(predicates: Conjunction, predicate: Predicate) -> Conjunction:
    """Add `predicate`, replacing one with the same column and operator. "!=" may repeat."""
    others = [
        other
        for other in predicates
        if other.column != predicate.column
        or other.operator != predicate.operator
        or (other.operator == "!=" and other.value != predicate.value)
    ]
    return tuple(sorted([predicate, *others]))


def remove_item(items: tuple[Item, ...], index: int) -> tuple[Item, ...]:
    """Return `items` without the one at `index`."""
    return items[:index] + items[index + 1 :]
