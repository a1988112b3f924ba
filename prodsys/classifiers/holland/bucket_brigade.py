"""Holland's credit assignment: bids, taxes, the bucket brigade and rewards."""

import numpy as np

from prodsys.classifiers.holland.discovery import RuleDiscovery
from prodsys.classifiers.holland.engine import StrengthBasedEngine
from prodsys.classifiers.holland.message_list import Auction
from prodsys.classifiers.holland.rule_table import DETECTOR_BIT, POSITIVE
from prodsys.classifiers.holland.settings import HollandSettings
from prodsys.classifiers.parts.base import NONE
from prodsys.core.arrays import Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_uniform
from prodsys.core.settings import declare_field
from prodsys.environments.base import Episode

_MIN_STRENGTH = 1e-100  # avoids slow subnormal arithmetic


class BucketBrigade(StrengthBasedEngine):
    """The trial loop in which each winner pays its bid to the suppliers of its input messages.

    The suppliers of the detector message are the rules that acted in the previous step. The
    winner of rank ``k`` posts at list position ``1 + k``, after the detector message.
    """

    message_list: Auction
    discovery: RuleDiscovery
    bid_ratio: float
    bid_tax: float
    life_tax: float
    initial_strength: float
    uses_covering: bool
    covering_threshold: float
    coupling_rate: float
    ga_rate: float
    # The rule that posted at each list position. A scratch slot absorbs a deleted rule's income.
    suppliers: Ints = declare_field(key="posters")
    effector_mask: int = declare_field(key="acted")  # list positions with effector messages
    payments: Floats  # per winner
    saved_in_trial = ("suppliers", "effector_mask")

    def __init__(self, auction: Auction, settings: HollandSettings, padding_bits: int) -> None:
        super().__init__(auction, settings.noise, settings.discount)
        self.discovery = RuleDiscovery(auction, settings, padding_bits)
        self.bid_ratio, self.initial_strength = settings.bid, settings.strength
        self.bid_tax, self.life_tax = settings.bid_tax, settings.life_tax
        self.uses_covering, self.covering_threshold = settings.covering, settings.weakness
        self.coupling_rate, self.ga_rate = settings.coupling, settings.ga_rate
        self.suppliers = np.full(len(auction.messages), self.rules.capacity)
        self.payments = np.zeros_like(auction.winner_bids)

    def sanitize_loaded_state(self) -> None:
        self.suppliers = self.suppliers.clip(max=self.rules.capacity)

    @verb
    def begin_trial(self) -> None:
        self.message_list.clear_messages()
        self.effector_mask = 0

    @verb
    def act(self, episode: Episode, may_explore: bool) -> float:
        auction = self.message_list
        auction.noise = self.noise / self.bid_ratio if may_explore else 0.0  # its bids are unscaled
        auction.post_observation(episode.observation)
        action = auction.select_winners()
        if self.uses_covering and self.apply_covering(action):
            action = auction.select_winners()
        self.collect_payments()
        auction.post_messages()
        self.effector_mask = 0
        for rank in range(auction.winner_count):
            self.suppliers[1 + rank] = auction.winners[rank]
            self.effector_mask |= (auction.winner_actions[rank] != NONE) << (1 + rank)
        return max(action, 0)

    @verb
    def apply_covering(self, action: int) -> bool:
        """Add a rule if none acts or all bidders are weak, or else a coupled rule at random.

        Returns whether a rule was added.
        """
        rules, total_strength, max_strength = self.rules, 0.0, 0.0
        for rule in range(rules.count):
            total_strength += rules.strength[rule]
        for rule in self.message_list.bidders[: self.message_list.bidder_count]:
            max_strength = max(max_strength, rules.strength[rule])
        mean_strength = total_strength / rules.count if rules.count else self.initial_strength
        if action == NONE or max_strength < self.covering_threshold * mean_strength:
            self.insert_rule(self.discovery.create_covering_rule(True, False, mean_strength))
        elif self.coupling_rate and next_uniform(self.rng_state) < self.coupling_rate:
            is_effector = next_uniform(self.rng_state) < 0.5
            self.insert_rule(self.discovery.create_covering_rule(is_effector, True, max_strength))
        else:
            return False
        return True

    @verb
    def insert_rule(self, child: int) -> None:
        """Insert a new rule, which must not inherit payments due to the rule that it replaces."""
        slot = self.discovery.insert_rule(child)
        for position in range(len(self.suppliers)):
            if self.suppliers[position] == slot:
                self.suppliers[position] = self.rules.capacity

    @verb
    def collect_payments(self) -> None:
        """Deduct the taxes and the winners' bids, and pass the bids to the suppliers."""
        auction, rules, strength = self.message_list, self.rules, self.rules.strength
        for rank in range(auction.winner_count):
            rule = auction.winners[rank]
            self.payments[rank] = min(self.bid_ratio * rules.bid_factor[rule], 1.0) * strength[rule]
        if self.life_tax:
            for rule in range(rules.count):
                strength[rule] = max(strength[rule] * (1 - self.life_tax), _MIN_STRENGTH)
        for rule in auction.bidders[: auction.bidder_count]:
            strength[rule] = max(strength[rule] * (1 - self.bid_tax), _MIN_STRENGTH)
        for rank in range(auction.winner_count):
            rule = auction.winners[rank]
            strength[rule] = max(strength[rule] - self.payments[rank], _MIN_STRENGTH)
            self.pay_suppliers(rule, self.discount * self.payments[rank])

    @verb
    def pay_suppliers(self, rule: int, amount: float) -> None:
        """Divide `amount` equally among the rule's positive conditions, and pay their suppliers."""
        rules, positive_count = self.rules, 0
        for row in range(rule, rules.result_offset, rules.stride):
            positive_count += rules.polarity[row] == POSITIVE
        for row in range(rule, rules.result_offset, rules.stride):
            if rules.polarity[row] == POSITIVE:
                position_mask = rules.match_masks[row] & ~DETECTOR_BIT
                if rules.match_masks[row] & DETECTOR_BIT:
                    position_mask |= self.effector_mask
                self.distribute_payment(amount / positive_count, position_mask)

    @verb
    def distribute_payment(self, amount: float, position_mask: int) -> None:
        """Divide `amount` equally among the suppliers of the list positions in the mask."""
        count = 0
        for position in range(len(self.suppliers)):
            count += position_mask >> position & 1
        for position in range(len(self.suppliers)):
            if position_mask >> position & 1:
                self.rules.strength[self.suppliers[position]] += amount / count

    @verb
    def reinforce(self, episode: Episode) -> None:
        self.distribute_reward(episode)
        self.run_genetic_algorithm()

    @verb
    def distribute_reward(self, episode: Episode) -> None:
        """Pay the effectors. At a trial's end, the error is the payoff minus their bids."""
        payoff, effector_payments = self.record_reward(episode.reward, episode.terminated), 0.0
        self.distribute_payment(payoff, self.effector_mask)
        if episode.terminated:
            for rank in range(self.message_list.winner_count):
                if (self.effector_mask >> (1 + rank)) & 1:
                    effector_payments += self.payments[rank]
            self.cumulative_error += abs(payoff - effector_payments)
        self.steps += 1

    @verb
    def run_genetic_algorithm(self) -> None:
        if self.rules.count and next_uniform(self.rng_state) < self.ga_rate:
            self.discovery.create_offspring()
            self.insert_rule(self.rules.scratch_slot)
            self.insert_rule(self.rules.scratch_slot + 1)
