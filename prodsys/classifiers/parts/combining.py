"""Specific-to-general learning for delayed rewards, after rule combining (XCS-RC).

With delayed rewards, one overgeneral rule corrupts the payoffs of all earlier steps. So each state
starts with fully specific rules, and rules with equal predictions are combined only where no other
rule contradicts the result. A combined rule is a default: where it mispredicts, it is not updated,
and a fully specific exception overrides it.

References
----------
N. Fredivianus, H. Prothmann and H. Schmeck, "XCS revisited: a novel discovery component for the
eXtended classifier system", Simulated Evolution and Learning, 2010.
"""

import numpy as np

from prodsys.classifiers.parts.actions import Discrete
from prodsys.classifiers.parts.base import NONE, Situation
from prodsys.classifiers.parts.credit import MIN_FITNESS, Accuracy, record_payoff
from prodsys.classifiers.parts.population import Discovery
from prodsys.classifiers.parts.predictions import Constant
from prodsys.classifiers.parts.ternary import (
    Ternary,
    compute_distance,
    generalize_to_cover,
    has_wildcard,
    overlaps,
)
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import Ints
from prodsys.core.errors import ProdsysError
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned
from prodsys.core.kernels import inner

_DEFAULT_FITNESS = 1e-9  # of a combined rule, so that an exception outvotes it
_ERROR_RATE = 0.3  # of the moving average of a fully specific rule's error
_FAILURE_RATE = 0.05  # of the moving average of a combined rule's mispredictions
_MAX_FAILURE_FRACTION = 0.3  # above which a combined rule is deleted
_MAX_EXCEPTIONS = 12  # up to which a combined rule is kept, so that two never displace each other
_MAX_PARTNERS = 8  # tried in one combination
_MAX_KEY = 2**62  # above any element of `Combining._partner_keys`


class Hierarchical(Accuracy):
    """Credit assignment in a default hierarchy of two levels, for use with `Combining`.

    A fully specific rule has fitness 1 and always learns. A rule with wildcards has a negligible
    fitness and a fixed prediction, and its error is the fraction of steps that it mispredicts.
    """

    conditions: Ternary
    needs_exception: bool  # the last step was mispredicted, and has no fully specific rule
    # The rules of each choice form a doubly linked list, which ends with NONE.
    first_advocates: Ints  # by choice
    next_advocates: Ints  # by slot
    _previous_advocates: Ints

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.conditions = setup.get_part("condition", Ternary)
        self.predictions = setup.get_part("prediction", Constant)
        if setup.settings.specificity < 1:
            raise ProdsysError(
                f"Hierarchical needs specificity=1, got {setup.settings.specificity}"
            )
        self.first_advocates = np.full(setup.get_part("action", Discrete).choices, NONE)
        shape = 2, len(self.population.choice)
        self.next_advocates, self._previous_advocates = np.zeros(shape, dtype=np.int64)

    @verb
    def admit(self, rule: int) -> None:
        choice = self.population.choice[rule]
        following, self.first_advocates[choice] = self.first_advocates[choice], rule
        self._previous_advocates[rule], self.next_advocates[rule] = NONE, following
        if following != NONE:
            self._previous_advocates[following] = rule

    @verb
    def retire(self, rule: int) -> None:
        previous, following = self._previous_advocates[rule], self.next_advocates[rule]
        if previous == NONE:
            self.first_advocates[self.population.choice[rule]] = following
        else:
            self.next_advocates[previous] = following
        if following != NONE:
            self._previous_advocates[following] = previous

    @verb
    def deletion_vote(self, rule: int, mean_fitness: float) -> float:
        return float(1.0 / (1 + self.population.experience[rule]))

    @verb
    def learn(self, situation: Situation, payoff: float) -> None:
        population, rules = self.population, situation.acting[: situation.action_count]
        record_payoff(self, situation, payoff)
        self.needs_exception = not _are_close(self, payoff, situation.votes[situation.choice])
        for index, rule in enumerate(rules):
            population.experience[rule] += 1
            prediction, error = population.prediction[rule], population.error[rule]
            if has_wildcard(self.conditions, rule):
                has_failed = not _are_close(self, payoff, prediction)
                error += _FAILURE_RATE * (has_failed - error)
            else:
                if population.experience[rule] > 1:  # the initial prediction is arbitrary
                    error += _ERROR_RATE * (abs(payoff - prediction) - error)
                self.predictions.update(rules[index : index + 1], situation.inputs, payoff)
                self.needs_exception = False
            population.error[rule] = error if error > MIN_FITNESS else 0.0


class Combining(Discovery):
    """Combines accurate rules with equal predictions, for use with `Hierarchical`.

    Among the rules with one action, a rule's *partners* are accurate and predict the same payoff.
    The others are its *opponents*. The rule is generalized to cover each of its nearest partners
    in turn, unless it would then overlap an opponent.
    """

    conditions: Ternary
    credit: Hierarchical
    min_experience: int
    _advocates: Ints
    _opponents: Ints
    _opponent_count: int
    _partner_keys: Ints  # distance * slot count + slot, which orders partners by distance
    _partner_count: int

    def prepare(self, setup: Setup) -> None:
        self.conditions = setup.get_part("condition", Ternary)
        self.credit = setup.get_part("credit", Hierarchical)
        self.min_experience = setup.settings.subsumption_experience
        shape = 3, len(self.population.numerosity)
        self._advocates, self._opponents, self._partner_keys = np.zeros(shape, dtype=np.int64)

    @verb
    def run(self, situation: Situation) -> None:
        pool = self.pool
        candidate = self._review_action_set(situation.acting[: situation.action_count])
        situation.match_count = 0  # `insert` need not look for a duplicate
        if self.credit.needs_exception:
            situation.acting[0] = pool.insert(pool.cover(situation, situation.choice), situation)
            situation.action_count = 1
            pool.update_credit(situation)
        elif candidate != NONE:
            rules = self._advocates[: self._list_advocates(situation.choice)]
            self._list_partners_and_opponents(candidate, rules)
            if self._cover_partners(candidate):
                self._insert_combined_rule(rules, situation)
        pool.delete_excess()

    @verb
    def _review_action_set(self, rules: Ints) -> int:
        """Delete the defaults that fail too often; return a rule to generalize, or NONE."""
        population, candidate = self.population, NONE
        for rule in rules:
            is_default = has_wildcard(self.conditions, rule)
            if is_default and population.error[rule] > _MAX_FAILURE_FRACTION:
                self.pool.remove_all_copies(rule)
                continue
            # Trying at powers of two makes the number of scans logarithmic in the experience.
            count = population.experience[rule] - self.min_experience
            is_power_of_two = count > 0 and count & (count - 1) == 0
            if is_power_of_two and _is_accurate(self, rule):
                candidate = rule
        return candidate

    @verb
    def _list_advocates(self, choice: int) -> int:
        """Write all rules with this choice to `_advocates` in any order, and return their count."""
        rule, count = self.credit.first_advocates[choice], 0
        while rule != NONE:
            self._advocates[count] = rule
            rule = self.credit.next_advocates[np.uint64(rule)]
            count += 1
        return count

    @verb
    def _list_partners_and_opponents(self, rule: int, rules: Ints) -> None:
        """Fill `_partner_keys` and `_opponents` from the experienced ones of `rules`."""
        population, slot_count = self.population, len(self._advocates)
        prediction = population.prediction[rule]
        partner_count = opponent_count = 0
        for other in as_unsigned(rules):
            if other == np.uint64(rule) or not population.experience[other]:
                continue
            agrees = _are_close(self.credit, population.prediction[other], prediction)
            if agrees and _is_accurate(self, other):
                distance = compute_distance(self.conditions, rule, other)
                self._partner_keys[partner_count] = distance * slot_count + np.int64(other)
                partner_count += population.experience[other] > self.min_experience
            # A default that `rule` refutes and that has many exceptions may be replaced.
            elif not (_is_refuted(self, other, rule) and self._has_many_exceptions(other, rules)):
                self._opponents[opponent_count] = other
                opponent_count += 1
        self._partner_count, self._opponent_count = partner_count, opponent_count

    @verb
    def _has_many_exceptions(self, default: int, rules: Ints) -> bool:
        """Test whether `default` subsumes more than _MAX_EXCEPTIONS other rules of `rules`."""
        count = 0
        for rule in rules:
            count += rule != default and self.conditions.subsumes(default, rule)
            if count > _MAX_EXCEPTIONS:
                return True
        return False

    @verb
    def _cover_partners(self, rule: int) -> bool:
        """Generalize a copy of `rule` in the first scratch slot; return whether it changed."""
        pool, keys = self.pool, self._partner_keys[: self._partner_count]
        combined, trial = self.population.nursery, self.population.nursery + 1
        pool.copy(rule, combined)
        key, has_changed = -1, False
        for _ in range(min(len(keys), _MAX_PARTNERS)):
            key = _find_next_key(keys, key)
            pool.copy(combined, trial)
            generalize_to_cover(self.conditions, trial, key % len(self._advocates))
            if not self._overlaps_opponent(trial):
                pool.copy(trial, combined)
                has_changed = True
        return has_changed

    @verb
    def _overlaps_opponent(self, rule: int) -> bool:
        for index in range(self._opponent_count):
            if overlaps(self.conditions, rule, self._opponents[index]):
                return True
        return False

    @verb
    def _insert_combined_rule(self, rules: Ints, situation: Situation) -> None:
        """Insert the rule in the scratch slot, in place of those that it subsumes or refutes."""
        pool, population, combined = self.pool, self.population, self.population.nursery
        for rule in rules:
            if not overlaps(self.conditions, combined, rule):  # a fast path for most rules
                continue
            if self.conditions.subsumes(combined, rule) or _is_refuted(self, rule, combined):
                pool.remove_all_copies(rule)
        population.fitness[combined], population.error[combined] = _DEFAULT_FITNESS, 0.0
        population.experience[pool.insert(combined, situation)] = self.min_experience + 1


@inner
def _are_close(credit: Hierarchical, first: float, second: float) -> bool:
    """Compare payoffs relative to their excess over the lowest, which discounting scales down."""
    return abs(first - second) <= credit.target_error * abs(max(first, second) - credit.min_payoff)


@inner
def _is_accurate(part: Combining, rule: int) -> bool:
    """Test whether a rule has a small error. A default is accurate until it is deleted."""
    prediction, error = part.population.prediction[rule], part.population.error[rule]
    has_small_error = _are_close(part.credit, prediction, prediction + error)
    return has_small_error or has_wildcard(part.conditions, rule)


@inner
def _is_refuted(part: Combining, default: int, rule: int) -> bool:
    """Test whether `default` has wildcards, and `rule` is an exception to it."""
    predictions = part.population.prediction
    return (
        overlaps(part.conditions, default, rule)
        and has_wildcard(part.conditions, default)
        and not _are_close(part.credit, predictions[default], predictions[rule])
    )


@inner
def _find_next_key(keys: Ints, previous: int) -> int:
    """Return the smallest of `keys` that exceeds `previous`."""
    smallest = _MAX_KEY
    for index in range(len(keys)):
        smallest = min(smallest, keys[index] if keys[index] > previous else _MAX_KEY)
    return smallest
