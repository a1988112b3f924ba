"""Rule discovery: covering, and a steady-state genetic algorithm with crowding.

A schema starts with a *prefix* that never varies: the tag of its message type and, in SCS, the
padding before the input bits. `RuleTable` defines the rows of a rule's conditions and result.
"""

import numpy as np

from prodsys.classifiers.holland.message_list import MessageList
from prodsys.classifiers.holland.messages import TAG_BITS
from prodsys.classifiers.holland.rule_table import (
    POSITIVE,
    UNUSED,
    RuleTable,
    get_condition_row,
    get_result_row,
)
from prodsys.classifiers.holland.settings import HollandSettings
from prodsys.classifiers.parts.base import NONE
from prodsys.classifiers.parts.ternary import WILDCARD, compute_distance, get_symbol, set_symbol
from prodsys.core.arrays import Floats, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.kernels import inner
from prodsys.core.numerics import sample_weighted_index
from prodsys.core.randomness import next_below, next_uniform

# The index of the tag bit that is 1 in an internal message (10), and in an effector message (01).
_INTERNAL_BIT, _EFFECTOR_BIT = 0, 1


class RuleDiscovery(Compiled):
    """Creates rules in the table's scratch slots and inserts them."""

    message_list: MessageList
    rules: RuleTable
    rng_state: Ints
    prefix_length: int
    crossover_rate: float
    action_mutation_rate: float
    offspring_strength_ratio: float
    crowding_factor: int
    crowding_sample: int
    random_message: Floats  # supplies the values of the bits that mutation specifies

    def __init__(
        self, message_list: MessageList, settings: HollandSettings, padding_bits: int
    ) -> None:
        self.message_list, self.rules = message_list, message_list.rules
        self.rng_state = message_list.rng_state
        self.prefix_length = TAG_BITS + padding_bits
        self.crossover_rate = settings.crossover
        self.action_mutation_rate = settings.action_mutation
        self.offspring_strength_ratio = settings.inheritance
        self.crowding_factor = settings.crowding_factor
        self.crowding_sample = settings.crowding_sample
        self.random_message = np.zeros(self.rules.schemata.length)
        self.rules.schemata.specificity = settings.specificity
        self.rules.schemata.mutation = settings.mutation

    @verb
    def create_covering_rule(self, is_effector: bool, is_coupled: bool, strength: float) -> int:
        """Create a rule that the current list satisfies, and return its scratch slot.

        Its first condition matches the detector message. If `is_coupled`, the other conditions
        match posted messages; otherwise they are unused.
        """
        rules, messages, child = self.rules, self.message_list.messages, self.rules.scratch_slot
        posted_count = 0
        for position in range(1, len(messages)):
            posted_count += messages[position, 0] != NONE

        self.cover_message(get_condition_row(rules, child, 0), messages[0])
        for condition in range(1, rules.condition_count):
            row = get_condition_row(rules, child, condition)
            if is_coupled and posted_count:
                self.cover_message(row, messages[1 + next_below(self.rng_state, posted_count)])
            else:
                rules.polarity[row] = UNUSED
        self.sample_result(child, is_effector)
        rules.strength[child] = strength
        return child

    @verb
    def cover_message(self, row: int, message: Floats) -> None:
        """Create a random condition that matches `message`, and requires its tag."""
        schemata = self.rules.schemata
        schemata.cover(row, message)
        for index in range(self.prefix_length):
            set_symbol(schemata, row, index, int(message[index]) if index < TAG_BITS else WILDCARD)
        self.rules.polarity[row] = POSITIVE

    @verb
    def sample_result(self, rule: int, is_effector: bool) -> None:
        """Set the result to a random action, or to an internal message of pass-through bits."""
        schemata, row = self.rules.schemata, get_result_row(self.rules, rule)
        action = next_below(self.rng_state, self.rules.action_count)
        set_symbol(schemata, row, _INTERNAL_BIT, 0 if is_effector else 1)
        set_symbol(schemata, row, _EFFECTOR_BIT, 1 if is_effector else 0)
        # The action's least significant bit comes last.
        for index in range(schemata.length - 1, TAG_BITS - 1, -1):
            set_symbol(schemata, row, index, action & 1 if is_effector else WILDCARD)
            action >>= 1

    @verb
    def create_offspring(self) -> None:
        """Fill both scratch slots with offspring of parents selected by strength."""
        rules, child = self.rules, self.rules.scratch_slot
        parent, mate = self.select_parent(), self.select_parent()
        mean_strength = (rules.strength[parent] + rules.strength[mate]) / 2
        self.copy_rule(parent, child)
        self.copy_rule(mate, child + 1)

        # Cross the conditions that both offspring use. Results are not crossed.
        if next_uniform(self.rng_state) < self.crossover_rate:
            for condition in range(rules.condition_count):
                first_row = get_condition_row(rules, child, condition)
                second_row = get_condition_row(rules, child + 1, condition)
                if rules.polarity[first_row] != UNUSED and rules.polarity[second_row] != UNUSED:
                    rules.schemata.cross(first_row, second_row)

        self.mutate_rule(child, parent)
        self.mutate_rule(child + 1, mate)
        strength = self.offspring_strength_ratio * mean_strength
        rules.strength[child] = rules.strength[child + 1] = strength

    @verb
    def select_parent(self) -> int:
        """Select by roulette wheel; the last rule if all strengths are 0."""
        strength = self.rules.strength[: self.rules.count]
        rule = sample_weighted_index(strength, next_uniform(self.rng_state))
        return rule if rule >= 0 else len(strength) - 1

    @verb
    def mutate_rule(self, child: int, parent: int) -> None:
        """Mutate every used condition and, with `action_mutation_rate`, the result."""
        rules = self.rules
        for bit in range(len(self.random_message)):
            self.random_message[bit] = next_below(self.rng_state, 2)
        for condition in range(rules.condition_count):
            row = get_condition_row(rules, child, condition)
            if rules.polarity[row] != UNUSED:
                self.mutate_schema(row, get_condition_row(rules, parent, condition))
        if next_uniform(self.rng_state) < self.action_mutation_rate:
            # An effector gets a new random action; an internal message is mutated as a schema.
            schemata, parent_row = rules.schemata, get_result_row(rules, parent)
            is_internal = get_symbol(schemata, parent_row, _INTERNAL_BIT) == 1
            if not is_internal and get_symbol(schemata, parent_row, _EFFECTOR_BIT) == 1:
                self.sample_result(child, True)
            else:
                self.mutate_schema(get_result_row(rules, child), parent_row)

    @verb
    def mutate_schema(self, row: int, parent_row: int) -> None:
        """Mutate a schema, then restore its prefix from the parent's."""
        schemata = self.rules.schemata
        schemata.mutate(row, self.random_message)
        for index in range(self.prefix_length):
            set_symbol(schemata, row, index, get_symbol(schemata, parent_row, index))

    @verb
    def insert_rule(self, child: int) -> int:
        """Move a rule from a scratch slot into the population, and return its slot."""
        rules, slot = self.rules, self.rules.count
        if slot == rules.capacity:
            slot = self.select_replacement(child)
            # Remove the replaced rule from the match index, before its rows are overwritten.
            rules.toggle_indexed(slot)
        rules.count = max(rules.count, slot + 1)
        self.copy_rule(child, slot)
        rules.toggle_indexed(slot)  # adds the new rule to the match index
        return slot

    @verb
    def select_replacement(self, child: int) -> int:
        """Return the tournament loser that is most similar to `child` (Goldberg's crowding)."""
        rules, schemata = self.rules, self.rules.schemata
        nearest, min_distance = 0, np.inf
        for _ in range(self.crowding_factor):
            weakest = next_below(self.rng_state, rules.count)
            for _ in range(self.crowding_sample - 1):
                other = next_below(self.rng_state, rules.count)
                weakest = other if rules.strength[other] < rules.strength[weakest] else weakest
            distance = compute_distance(
                schemata, get_condition_row(rules, child, 0), get_condition_row(rules, weakest, 0)
            )
            distance += compute_distance(
                schemata, get_result_row(rules, child), get_result_row(rules, weakest)
            )
            if distance < min_distance:
                nearest, min_distance = weakest, distance
        return nearest

    @verb
    def copy_rule(self, source: int, target: int) -> None:
        """Copy the strength, the conditions with their polarities, and the result."""
        rules = self.rules
        rules.strength[target] = rules.strength[source]
        for condition in range(rules.condition_count):
            source_row = get_condition_row(rules, source, condition)
            target_row = get_condition_row(rules, target, condition)
            _copy_schema(rules, source_row, target_row)
            rules.polarity[target_row] = rules.polarity[source_row]
        _copy_schema(rules, get_result_row(rules, source), get_result_row(rules, target))


@inner
def _copy_schema(rules: RuleTable, source_row: int, target_row: int) -> None:
    words = rules.schemata.words
    for index in range(words.shape[1]):
        words[target_row, index] = words[source_row, index]
