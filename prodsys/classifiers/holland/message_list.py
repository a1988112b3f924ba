"""The message list of a Holland classifier system, and its match-bid-post cycle.

A message is a vector of bits. The *detector message* encodes the observation, an *effector message*
proposes an action, and any other message is *internal*: it passes state to the next cycle. In one
cycle, the rules whose conditions the list satisfies bid for the right to post, and the messages of
the winners replace the list.
"""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.classifiers.holland.rule_table import RuleTable
from prodsys.classifiers.parts.base import NONE
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.jit.classes import Compiled, verb
from prodsys.core.jit.intrinsics import count_trailing_zeros
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_normal
from prodsys.core.settings import declare_field

_DETECTOR_ROW = 0
_FIRST_POSTED_ROW = 1
_DEFAULT_ACTION = 0  # predicted if no rule proposes an action


class MessageList(Compiled):
    """Base class of message lists. A subclass defines which rules win a cycle.

    Attributes
    ----------
    rules : RuleTable
        The rules that read and post the messages.
    messages : ndarray of shape (1 + capacity, message_length)
        The detector message, followed by the posted ones. A row that starts with NONE is empty.
    rng_state : ndarray of shape (2,)
        The random generator state.
    noise : float
        The standard deviation of the noise on bids. It affects their ranking, not the payments.
    bidders, bidder_count : ndarray of int, int
        ``bidders[:bidder_count]`` are the rules that were satisfied in the last cycle.
    """

    rules: RuleTable
    messages: FloatRows = declare_field(key="list")
    rng_state: Ints
    noise: float
    bidders: Ints
    bidder_count: int

    def __init__(self, rules: RuleTable, capacity: int) -> None:
        self.rules = rules
        self.rng_state = rules.schemata.population.draws
        self.messages = np.full((_FIRST_POSTED_ROW + capacity, rules.schemata.length), NONE)
        self.bidders = np.zeros(rules.stride, dtype=np.int64)

    @verb
    @abstractmethod
    def select_winners(self) -> int:
        """Select the rules that fire, and return the resulting action index or NONE."""

    @verb
    @abstractmethod
    def post_messages(self) -> None:
        """Replace the list with the winners' messages."""

    @verb
    def clear_messages(self) -> None:
        """Mark every row of `messages` as empty."""
        for position in range(len(self.messages)):
            self.messages[position, 0] = NONE

    @verb
    def post_observation(self, observation: Floats) -> None:
        """Write the detector message: zeros, followed by `observation`."""
        message = self.messages[_DETECTOR_ROW]
        start = len(message) - len(observation)
        for bit in range(len(message)):
            message[bit] = observation[bit - start] if bit >= start else 0.0

    @verb
    def predict_actions(self, rows: FloatRows, lists: FloatRows, actions: Ints) -> None:
        """Run one independent cycle for each observation, without learning.

        Parameters
        ----------
        rows : ndarray of shape (row_count, input_count)
            The observations.
        lists : ndarray of shape (row_count, stored_count * message_length)
            For each observation, the concatenated messages of the previous cycle, which those of
            this cycle replace. `stored_count` is 0 if no messages are carried over.
        actions : ndarray of shape (row_count,)
            Receives the action indices.
        """
        length = self.messages.shape[1]
        stored_count = lists.shape[1] // length
        for row in range(len(rows)):
            self.clear_messages()
            for index in range(stored_count):
                stored_message = lists[row, index * length : (index + 1) * length]
                copy_row(stored_message, self.messages[_FIRST_POSTED_ROW + index])

            self.post_observation(rows[row])
            action = self.select_winners()
            actions[row] = _DEFAULT_ACTION if action == NONE else action
            self.post_messages()

            for index in range(stored_count):
                stored_message = lists[row, index * length : (index + 1) * length]
                copy_row(self.messages[_FIRST_POSTED_ROW + index], stored_message)


class Auction(MessageList):
    """A message list to which the `max_winners` highest bidders post.

    Attributes
    ----------
    matched_rows : ndarray of int
        A buffer for the conditions, as rows of `RuleTable.schemata`, that match one message.
    winners, winner_count : ndarray of shape (max_winners,), int
        ``winners[:winner_count]`` are the winning rules, in descending order of bid.
    winner_bids : ndarray of shape (max_winners,)
        Their bids, including noise. Valid until `resolve_action_conflict` drops winners.
    winner_actions : ndarray of shape (max_winners,)
        The action that each one proposes; NONE for an internal message.
    winner_messages : ndarray of shape (max_winners, message_length)
        The message that each one posts.
    """

    matched_rows: Ints
    winners: Ints
    winner_count: int
    winner_bids: Floats
    winner_actions: Ints
    winner_messages: FloatRows

    def __init__(self, rules: RuleTable, max_winners: int, capacity: int) -> None:
        super().__init__(rules, capacity)
        self.matched_rows = np.zeros_like(rules.match_masks)
        self.winners = np.zeros(max_winners, dtype=np.int64)
        self.winner_actions = np.zeros(max_winners, dtype=np.int64)
        self.winner_bids = np.zeros(max_winners)
        self.winner_messages = self.messages[:max_winners].copy()

    @verb
    def select_winners(self) -> int:
        """Hold the auction, and return the resulting action index or NONE."""
        rules = self.rules
        _match_conditions(self)
        self.bidder_count = rules.list_satisfied(self.bidders)

        self.winner_count = 0
        for rule in self.bidders[: self.bidder_count]:
            bid = rules.bid_factor[rule] * rules.strength[rule]
            _insert_bid(self, rule, add_noise(self, bid))

        # A # in a rule's result copies a bit of the first message that its first condition matches.
        for rank in range(self.winner_count):
            rule, message = self.winners[rank], self.winner_messages[rank]
            first_match = self.messages[count_trailing_zeros(rules.match_masks[rule])]
            self.winner_actions[rank] = rules.compose_message(rule, first_match, message)
        return self.resolve_action_conflict()

    @verb
    def resolve_action_conflict(self) -> int:
        """Return the action with the highest total bid, and drop the winners that oppose it."""
        actions = self.winner_actions[: self.winner_count]
        best_action, best_total = NONE, -np.inf
        for action in actions:
            total_bid = 0.0
            for rank in range(len(actions)):
                if actions[rank] == action:
                    total_bid += self.winner_bids[rank]
            if action != NONE and total_bid > best_total:
                best_action, best_total = action, total_bid

        # Filter the winners in place, keeping the internal messages and those for `best_action`.
        kept_count = 0
        for rank in range(len(actions)):
            if actions[rank] == NONE or actions[rank] == best_action:
                self.winners[kept_count] = self.winners[rank]
                actions[kept_count] = actions[rank]
                copy_row(self.winner_messages[rank], self.winner_messages[kept_count])
                kept_count += 1
        self.winner_count = kept_count
        return best_action

    @verb
    def post_messages(self) -> None:
        """Replace the list with the winners' messages, in descending order of bid."""
        self.clear_messages()
        for rank in range(self.winner_count):
            copy_row(self.winner_messages[rank], self.messages[_FIRST_POSTED_ROW + rank])

    @verb
    def run_cycles(self, count: int) -> None:
        """Run `count` cycles, without new observations and without learning."""
        for _ in range(count):
            self.select_winners()
            self.post_messages()


@inner
def _match_conditions(auction: Auction) -> None:
    """Fill `RuleTable.match_masks`: bit i of a condition's mask is set if it matches message i."""
    messages, match_masks = auction.messages, auction.rules.match_masks
    for row in range(len(match_masks)):
        match_masks[row] = 0
    for position in range(len(messages)):
        if messages[position, 0] != NONE:
            match_count = auction.rules.schemata.match(messages[position], auction.matched_rows)
            for row in auction.matched_rows[:match_count]:
                match_masks[row] |= 1 << position


@inner
def _insert_bid(auction: Auction, rule: int, bid: float) -> None:
    """Add a bid to the winners by one step of insertion sort. An earlier rule wins a tie.

    If there are `max_winners` already, the lowest bid is dropped, which may be the new one.
    """
    winners, bids = auction.winners, auction.winner_bids
    max_winners, rank = len(winners), auction.winner_count
    auction.winner_count = min(rank + 1, max_winners)
    while rank > 0 and bids[rank - 1] < bid:
        if rank < max_winners:
            winners[rank], bids[rank] = winners[rank - 1], bids[rank - 1]
        rank -= 1
    if rank < max_winners:
        winners[rank], bids[rank] = rule, bid


@inner
def add_noise(message_list: MessageList, value: float) -> float:
    """Add Gaussian noise to `value`. A noise level of 0 consumes no random numbers."""
    noise = message_list.noise
    return value + noise * next_normal(message_list.rng_state) if noise else value


@inner
def copy_row(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill `target` from the start of `source`."""
    for index in range(len(target)):
        target[index] = source[index]
