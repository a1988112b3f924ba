"""Population management across all parts: covering, insertion and deletion.

A rule is stored at one index, its *slot*, of the arrays of the population and of every part. Its
*numerosity* is the number of identical copies that it stands for. New rules are built in scratch
slots, outside the population, and then inserted.

Deletion is roulette-wheel selection on each rule's *deletion vote* (Butz and Wilson, 2002). Every
vote depends on the mean fitness, which changes at each step. To avoid recomputing all of them:

1. A sum tree holds an upper bound on each vote. It is computed for an overestimate of the mean
   fitness and rounded up, so it seldom changes.
2. A rule whose parameters change is listed as *stale*. The next deletion recomputes the bounds of
   the stale rules only.
3. Rejection sampling draws a rule in proportion to its bound, and accepts it with the probability
   vote / bound. The result is distributed exactly as the votes are.
"""

import numpy as np

from prodsys.classifiers.parts.base import (
    NONE,
    Part,
    Population,
    Situation,
    list_set_bits,
)
from prodsys.classifiers.parts.interfaces import Actions, Conditions, Credit, Predictions
from prodsys.classifiers.parts.sum_tree import (
    create_sum_tree,
    get_weight,
    sample_index,
    set_weights,
)
from prodsys.core.arrays import Floats, IntRows, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.jit.intrinsics import as_unsigned, count_trailing_zeros
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_uniform

_BOUND_MARGIN = 1.15  # the ratio of a new mean_fitness_bound to the mean fitness
_FITNESS_SCALE = 2.0**28  # the fixed-point representation of a fitness of 1
_STALE = -1  # in place of a fixed-point fitness that must be recomputed
_MAX_REJECTIONS = 1000  # after which deletion accepts its last sample
_MIN_VOTE, _MAX_VOTE = 1e-300, 1e300  # keep the sum of the votes positive and finite
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # of xorshift64*
_LOW_32_BITS = 0xFFFFFFFF
_LOW_MANTISSA_BITS = 2**51 - 1  # all but the highest of the 52 mantissa bits of a float64

# In the bitset `Population.alive`, slot i is bit ``i % 64`` of word ``i // 64``.
_WORD_SHIFT = 6
_BIT_INDEX_MASK = 63
_FULL_WORD = -1  # all 64 bits are set


class RulePool(Compiled):
    """A population together with the four parts that store its rules.

    All arrays but `_vote_bounds` and `_single_rule` have the shape (slot_count,).
    """

    population: Population
    conditions: Conditions
    actions: Actions
    predictions: Predictions
    credit: Credit

    # The state of insertion.
    _hashes: Ints  # of each rule's condition and action
    _first_vacant_word: int  # no earlier word of `population.alive` has a clear bit

    # The roulette wheel for deletion.
    mean_fitness_bound: float  # the mean fitness for which `_vote_bounds` was computed
    _vote_bounds: Floats  # a sum tree of upper bounds on the deletion votes
    _stale_rules: Ints  # the first `_stale_count` have changed since `_update_bounds`
    _stale_count: int
    _new_bounds: Floats  # a buffer for the bound of each element of `_stale_rules`
    _single_rule: Ints  # a buffer of length 1, since compiled methods avoid allocation

    # A running sum for the mean fitness. In fixed point it does not depend on the order of the
    # updates, so a learner that is saved and loaded continues identically.
    _fitnesses: Ints  # each rule's term of the sum; _STALE for a stale rule
    _fitness_sum: int  # without the stale rules

    saved = optional_saved = ("mean_fitness_bound",)

    def __init__(
        self, conditions: Conditions, actions: Actions, predictions: Predictions, credit: Credit
    ) -> None:
        self.population = credit.population
        self.conditions, self.actions = conditions, actions
        self.predictions, self.credit = predictions, credit
        slot_count = len(self.population.numerosity)
        self._hashes = np.zeros(slot_count, np.int64)
        self._vote_bounds = create_sum_tree(slot_count)
        self._stale_rules = np.zeros(slot_count, np.int64)
        self._new_bounds = np.zeros(slot_count)
        self._single_rule = np.zeros(1, np.int64)
        self._fitnesses = np.zeros(slot_count, np.int64)

    @verb
    def update_credit(self, situation: Situation) -> None:
        """Call `Credit.update`, and invalidate the deletion votes that it may have changed."""
        self.credit.update(situation)
        if self.credit.updates_only_action_set:
            self.invalidate_votes(situation.acting[: situation.action_count])
        else:
            self.invalidate_votes(situation.matched[: situation.match_count])

    @verb
    def invalidate_votes(self, rules: Ints) -> None:
        """Mark `rules` as stale, and subtract their fitnesses from the running sum."""
        stale_count, fitness_sum = self._stale_count, self._fitness_sum
        for rule in as_unsigned(rules):
            fitness = self._fitnesses[rule]
            self._fitnesses[rule] = _STALE
            # A branchless append: always store the rule, but count it only if it is newly stale.
            is_newly_stale = fitness != _STALE
            self._stale_rules[np.uint64(stale_count)] = rule
            stale_count += is_newly_stale
            fitness_sum -= max(fitness, 0)  # 0 if it was subtracted before
        self._stale_count, self._fitness_sum = stale_count, fitness_sum

    @verb
    def _invalidate_vote(self, rule: int) -> None:
        """Mark one rule as stale."""
        self._single_rule[0] = rule
        self.invalidate_votes(self._single_rule)

    @verb
    def add_copies(self, rule: int, count: int) -> None:
        """Increase a rule's numerosity by `count`."""
        self.population.numerosity[rule] += count
        self.population.total += count
        self._invalidate_vote(rule)

    @verb
    def inherit(self, child: int, parent: int, mate: int) -> None:
        """Initialize an offspring's parameters, which may reduce the fitness of `parent`."""
        self.credit.inherit(child, parent, mate)
        self.predictions.start(child, False)
        self._invalidate_vote(parent)

    @verb
    def copy(self, source: int, target: int) -> None:
        """Copy the rule in slot `source` to `target`, with numerosity 1 and experience 0."""
        population = self.population
        population.numerosity[target] = 1
        population.experience[target] = 0
        population.stamp[target] = population.time
        population.prediction[target] = population.prediction[source]
        population.error[target] = population.error[source]
        population.fitness[target] = population.fitness[source]
        population.niche_size[target] = population.niche_size[source]
        _copy_row(self.conditions.words, source, target)
        _copy_row(self.actions.words, source, target)
        _copy_row(self.predictions.words, source, target)
        _copy_row(self.credit.words, source, target)

    @verb
    def cover(self, situation: Situation, choice: int) -> int:
        """Build a matching rule that advocates `choice` in a scratch slot, and return the slot."""
        rule = self.population.nursery
        self.conditions.cover(rule, situation.inputs)
        self.actions.cover(rule, situation, choice)
        self.credit.start(rule, situation)
        self.predictions.start(rule, True)
        return rule

    @verb
    def find_duplicate(self, child: int, situation: Situation) -> int:
        """Return the rule in the match set with the condition and action of `child`, or NONE."""
        child_hash = _compute_hash(self, child)
        for rule in as_unsigned(situation.matched[: situation.match_count]):
            if self._hashes[rule] == child_hash:
                return int(rule)
        return NONE

    @verb
    def insert(self, child: int, situation: Situation) -> int:
        """Insert the rule in a scratch slot, or increment its duplicate; return the final slot."""
        rule = self.find_duplicate(child, situation)
        if rule != NONE:
            self.add_copies(rule, 1)
            return rule
        self.population.total += 1
        rule = self.find_vacant_slot()
        self.copy(child, rule)
        self.admit(rule)
        situation.matched[situation.match_count] = rule  # so that an identical sibling is merged
        situation.match_count += 1
        return rule

    @verb
    def find_vacant_slot(self) -> int:
        """Return the lowest unoccupied slot."""
        alive = self.population.alive
        while alive[self._first_vacant_word] == _FULL_WORD:
            self._first_vacant_word += 1
        first_clear_bit = count_trailing_zeros(~alive[self._first_vacant_word])
        return int((self._first_vacant_word << _WORD_SHIFT) + first_clear_bit)

    @verb
    def admit(self, rule: int) -> None:
        """Mark a filled slot as occupied, and notify the parts."""
        population = self.population
        word_index, bit_index = rule >> _WORD_SHIFT, rule & _BIT_INDEX_MASK
        population.alive[word_index] |= 1 << bit_index
        population.extent = max(population.extent, word_index + 1)
        self._hashes[rule] = _compute_hash(self, rule)
        self._invalidate_vote(rule)
        self.conditions.admit(rule)
        self.actions.admit(rule)
        self.predictions.admit(rule)
        self.credit.admit(rule)

    @verb
    def remove(self, rule: int) -> None:
        """Decrement a rule's numerosity, and free its slot at 0."""
        population = self.population
        self.add_copies(rule, -1)
        if population.numerosity[rule]:
            return
        self.conditions.retire(rule)
        self.actions.retire(rule)
        self.predictions.retire(rule)
        self.credit.retire(rule)

        # Free the slot, and exclude trailing empty words from the bitset's extent.
        word_index, bit_index = rule >> _WORD_SHIFT, rule & _BIT_INDEX_MASK
        population.alive[word_index] &= ~(1 << bit_index)
        self._first_vacant_word = min(self._first_vacant_word, word_index)
        while population.extent and not population.alive[population.extent - 1]:
            population.extent -= 1

    @verb
    def remove_all_copies(self, rule: int) -> None:
        """Delete a rule, whatever its numerosity."""
        self.add_copies(rule, 1 - self.population.numerosity[rule])
        self.remove(rule)

    @verb
    def delete_excess(self) -> None:
        """Delete copies by roulette wheel until the population is within its capacity."""
        while self.population.total > self.population.capacity:
            self.remove(self.select_for_deletion())

    @verb
    def select_for_deletion(self) -> int:
        """Select a rule in proportion to its deletion vote, as the module docstring outlines."""
        population = self.population
        self._update_bounds()
        mean_fitness = max(self._fitness_sum, 1) / _FITNESS_SCALE / population.total

        # Recompute all bounds if the mean fitness has exceeded its bound, or is far below it.
        if not mean_fitness <= self.mean_fitness_bound <= _BOUND_MARGIN**2 * mean_fitness:
            self.mean_fitness_bound = _BOUND_MARGIN * mean_fitness
            self._stale_count = list_set_bits(population.alive, self._stale_rules)
            self._fitness_sum = 0
            self._update_bounds()

        # Sample in proportion to the bounds, and accept with the probability vote / bound.
        rule = NONE
        for _ in range(_MAX_REJECTIONS):
            rule = sample_index(self._vote_bounds, next_uniform(population.draws))
            threshold = next_uniform(population.draws) * get_weight(self._vote_bounds, rule)
            if self.credit.deletion_vote(rule, mean_fitness) >= threshold:
                break
        return rule

    @verb
    def _update_bounds(self) -> None:
        """Recompute the vote bound and the fixed-point fitness of each stale rule."""
        population, new_bounds = self.population, self._new_bounds
        rules = as_unsigned(self._stale_rules[: self._stale_count])
        fitness_sum = self._fitness_sum
        for index, rule in enumerate(rules):
            bound, fitness = 0.0, 0  # of a vacant slot
            if population.numerosity[rule]:
                bound = _round_up_vote(self.credit.deletion_vote(rule, self.mean_fitness_bound))
                fitness = _to_fixed_point(population.fitness[rule])
            new_bounds[index] = bound
            self._fitnesses[rule] = fitness
            fitness_sum += fitness

        # Most bounds are unchanged, so move the others to the front and pass only those to the sum
        # tree. This branchless filter is a separate loop so that the votes above stay independent
        # of each other, and the CPU can overlap them.
        changed_count = np.uint64(0)
        for index, rule in enumerate(rules):
            bound = new_bounds[index]
            rules[changed_count], new_bounds[changed_count] = rule, bound
            has_changed = bound != get_weight(self._vote_bounds, rule)
            changed_count += np.uint64(has_changed)
        set_weights(self._vote_bounds, rules[:changed_count], new_bounds)
        self._stale_count, self._fitness_sum = 0, fitness_sum


class Discovery(Part):
    """A rule discovery mechanism.

    Attributes
    ----------
    pool : RulePool
        The operations that copy, cover, insert and delete rules.
    """

    pool: RulePool

    @verb
    def run(self, situation: Situation) -> None:
        """Create rules after a credit update. By default it does nothing.

        Parameters
        ----------
        situation : Situation
            The completed step.
        """


@inner
def _copy_row(rows: IntRows, source: int, target: int) -> None:
    """Copy ``rows[source]`` to ``rows[target]``. A loop compiles faster than a slice."""
    for column in range(rows.shape[1]):
        rows[target, column] = rows[source, column]


@inner
def _compute_hash(pool: RulePool, rule: int) -> int:
    """Hash a condition and an action to 64 bits. Collisions within a match set are negligible."""
    result = 0
    for rows in (pool.conditions.words, pool.actions.words):
        for column in range(rows.shape[1]):
            result = (result + rows[rule, column] + 1) * _HASH_MULTIPLIER
            result ^= (result >> 32) & _LOW_32_BITS  # mixes the high half into the low half
    return result


@inner
def _to_fixed_point(fitness: float) -> int:
    """Convert `fitness` to fixed point, clamped so that it fits an int64. NaN becomes 0."""
    return int(min(fitness, _FITNESS_SCALE) * _FITNESS_SCALE) if fitness > 0 else 0


@inner
def _round_up_vote(vote: float) -> float:
    """Return the next number above `vote` in the series ..., 1, 1.5, 2, 3, 4, 6, 8, ..."""
    clamped = min(vote, _MAX_VOTE) if vote > _MIN_VOTE else _MIN_VOTE  # also replaces NaN
    bits = np.float64(clamped).view(np.int64)
    # With the low mantissa bits set, adding 1 clears them and carries into the higher bits.
    rounded_bits = np.int64((bits | _LOW_MANTISSA_BITS) + 1)
    return float(rounded_bits.view(np.float64))
