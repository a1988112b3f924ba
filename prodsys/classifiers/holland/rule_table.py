"""Array storage for rules with several conditions."""

import numpy as np

from prodsys.classifiers.defaults import compute_default_settings
from prodsys.classifiers.holland.messages import (
    TAG_BITS,
    MessageCondition,
    MessageRule,
    count_action_bits,
)
from prodsys.classifiers.parts.base import NONE, Population
from prodsys.classifiers.parts.ternary import WILDCARD, Ternary, get_symbol
from prodsys.classifiers.settings import LearnerSettings, Setup, Task
from prodsys.core.arrays import Floats, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.kernels import inner
from prodsys.core.rules import Rule
from prodsys.environments.features import Inputs

UNUSED, POSITIVE, NEGATED = 0, 1, -1  # the polarity of a condition
DETECTOR_BIT = 1  # in `match_masks`: list position 0 holds the detector message


class RuleTable(Compiled):
    """Rules whose schemata are all rows of one `Ternary` part.

    Condition ``k`` of a rule is in row ``rule + k * stride``, and its result in row
    ``rule + result_offset``. Offspring are built in `scratch_slot` and the slot after it.
    """

    schemata: Ternary
    capacity: int
    scratch_slot: int  # the first slot after the population
    count: int
    condition_count: int
    stride: int
    result_offset: int
    action_count: int  # 0 if messages have no tags
    action_bits: int
    bid_base: float
    bid_per_bit: float
    polarity: Ints  # per condition row
    match_masks: Ints  # per condition row, one bit for each list position that it matches
    strength: Floats
    bid_factor: Floats  # bid / strength

    def __init__(
        self, capacity: int, condition_count: int, message_length: int, action_count: int
    ) -> None:
        self.capacity, self.stride = capacity, capacity + 2
        self.scratch_slot, self.condition_count = capacity, condition_count
        self.result_offset = condition_count * self.stride
        self.action_count, self.action_bits = action_count, count_action_bits(action_count)

        # `Ternary` needs a learner's setup, so give it a default one whose inputs are a message.
        task = Task(Inputs.from_spec(message_length), (), 1, False)
        schemata = Ternary()
        schemata.population = Population(self.result_offset + self.stride, np.zeros(2, np.int64))
        schemata.prepare(Setup(*task, LearnerSettings(**compute_default_settings(task, {}))))
        self.schemata = schemata
        self.polarity, self.match_masks = np.zeros((2, self.result_offset), dtype=np.int64)
        self.strength, self.bid_factor = np.zeros((2, self.stride))

    def append_rule(self, rule: MessageRule, strength: float) -> None:
        """Store `rule` in the next free slot."""
        condition = rule.condition
        polarities = [POSITIVE] * len(condition.positive) + [NEGATED] * len(condition.negated)
        rows = [self.count + index * self.stride for index in range(len(polarities))]
        self.polarity[rows], self.strength[self.count] = polarities, strength
        rows.append(self.result_offset + self.count)
        for row, schema in zip(rows, [*condition.schemata, rule.result], strict=True):
            self.schemata.restore(row, Rule(schema, schema), [])
        self.toggle_indexed(self.count)
        self.count += 1

    def export_rule(self, rule: int) -> MessageRule:
        """Return the rule in a slot, with its strength as its weight."""
        rows, describe = range(rule, self.result_offset, self.stride), self.schemata.describe
        positive, negated = (
            tuple(describe(row) for row in rows if self.polarity[row] == polarity)
            for polarity in (POSITIVE, NEGATED)
        )
        result = describe(self.result_offset + rule)
        return Rule(MessageCondition(positive, negated), result, self.strength[rule])

    @verb
    def toggle_indexed(self, rule: int) -> None:
        """Add the rule to the match index, or remove it if present, and compute its bid factor."""
        population, specified_count = self.schemata.population, 0
        for row in range(rule, self.result_offset, self.stride):
            if self.polarity[row] != UNUSED:
                # `alive` is a bitset of rows, and `extent` the number of its words in use.
                population.alive[row >> 6] ^= 1 << (row & 63)
                population.extent = max(population.extent, (row >> 6) + 1)
                self.schemata.admit(row)
                specified_count += _count_specified_bits(self, row)
        self.bid_factor[rule] = self.bid_base + self.bid_per_bit * specified_count

    @verb
    def list_satisfied(self, satisfied: Ints) -> int:
        """List the rules that `match_masks` satisfies in `satisfied`, and return their count."""
        # The first condition is always positive. `count` advances only past a kept rule.
        count = 0
        for rule in range(self.count):
            satisfied[count] = rule
            count += self.match_masks[rule] != 0

        # Drop a rule if a further condition is negated and matched, or positive and unmatched.
        for offset in range(self.stride, self.result_offset, self.stride):
            candidate_count, count = count, 0
            for rule in satisfied[:candidate_count]:
                satisfied[count] = rule
                violated = NEGATED if self.match_masks[offset + rule] else POSITIVE
                count += self.polarity[offset + rule] != violated
        return count

    @verb
    def compose_message(self, rule: int, source: Floats, message: Floats) -> int:
        """Write the result to `message`, filling ``#`` from `source`; return its action or NONE."""
        for index in range(len(message)):
            symbol = get_symbol(self.schemata, self.result_offset + rule, index)
            message[index] = source[index] if symbol == WILDCARD else symbol
        return _decode_action(self, message)


@inner
def get_condition_row(rules: RuleTable, rule: int, condition: int) -> int:
    """Return the row of `rules.schemata` that holds the condition with index `condition`."""
    return rule + condition * rules.stride


@inner
def get_result_row(rules: RuleTable, rule: int) -> int:
    """Return the row of `rules.schemata` that holds the result of `rule`."""
    return rule + rules.result_offset


@inner
def _count_specified_bits(rules: RuleTable, row: int) -> int:
    """Count the symbols of a schema that are not #, after any tag."""
    count = 0
    for index in range(TAG_BITS if rules.action_count else 0, rules.schemata.length):
        count += get_symbol(rules.schemata, row, index) != WILDCARD
    return count


@inner
def _decode_action(rules: RuleTable, message: Floats) -> int:
    """Return the action in the trailing bits of an effector message; NONE for other messages."""
    has_effector_tag = rules.action_count > 0 and message[0] == 0 and message[1] == 1
    if not has_effector_tag:
        return NONE
    action = 0
    for index in range(len(message) - rules.action_bits, len(message)):
        action = 2 * action + int(message[index])
    return action % rules.action_count
