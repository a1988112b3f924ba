"""The compiled cycle of rules in organizations."""

import numpy as np

from prodsys.classifiers.holland.message_list import MessageList, add_noise, copy_row
from prodsys.classifiers.holland.rule_table import DETECTOR_BIT, UNUSED, RuleTable
from prodsys.classifiers.parts.base import NONE
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.settings import declare_field

_PRIVATE_BIT = 2  # in `match_masks`: the condition matches its organization's message


class OrganizationMessageList(MessageList):
    """A list in which row ``1 + k`` is private to the rules of organization ``k``."""

    memberships: Ints = declare_field(key="employers")  # each rule's organization index
    reputations: Floats  # short-term, per organization
    priority_organization: int  # wins whenever it proposes an action; NONE if there is none
    acting_organization: int  # NONE if no action was proposed
    winners: Ints  # per organization; NONE if no rule is satisfied
    winner_bids: Floats
    winner_messages: FloatRows

    def __init__(self, rules: RuleTable, memberships: list[int], reputations: list[float]) -> None:
        super().__init__(rules, len(reputations))
        self.memberships, self.reputations = np.array(memberships), np.array(reputations)
        self.priority_organization = NONE
        self.winners, self.winner_bids = np.full(len(reputations), NONE), np.zeros(len(reputations))
        self.winner_messages = self.messages[1:].copy()

    @verb
    def select_winners(self) -> int:
        """Hold one auction in each organization, and return the chosen action or NONE."""
        rules, winners = self.rules, self.winners
        self.match_conditions()
        for organization in range(len(winners)):
            winners[organization] = NONE
        for rule in self.bidders[: rules.list_satisfied(self.bidders)]:
            organization, bid = self.memberships[rule], add_noise(self, rules.strength[rule])
            if winners[organization] == NONE or bid > self.winner_bids[organization]:
                winners[organization], self.winner_bids[organization] = rule, bid
        return self.resolve_action_conflict()

    @verb
    def match_conditions(self) -> None:
        """Match each condition against the detector message and its organization's message."""
        rules = self.rules
        for rule in range(rules.count):
            private_message = self.messages[1 + self.memberships[rule]]
            has_private_message = private_message[0] != NONE
            for row in range(rule, rules.result_offset, rules.stride):
                if rules.polarity[row] != UNUSED:
                    mask = DETECTOR_BIT if rules.schemata.holds(row, self.messages[0]) else 0
                    if has_private_message and rules.schemata.holds(row, private_message):
                        mask |= _PRIVATE_BIT
                    rules.match_masks[row] = mask

    @verb
    def resolve_action_conflict(self) -> int:
        """Compose the winners' messages; return the most reputable organization's action."""
        rules = self.rules
        best_action, best_bid = NONE, -np.inf
        self.acting_organization = NONE
        for organization in range(len(self.winners)):
            rule = self.winners[organization]
            if rule == NONE:
                continue
            matches_detector = rules.match_masks[rule] & DETECTOR_BIT
            source = self.messages[0 if matches_detector else 1 + organization]
            action = rules.compose_message(rule, source, self.winner_messages[organization])
            if action != NONE:
                has_priority = organization == self.priority_organization
                bid = np.inf if has_priority else add_noise(self, self.reputations[organization])
                if bid > best_bid:
                    best_action, best_bid, self.acting_organization = action, bid, organization
        return best_action

    @verb
    def post_messages(self) -> None:
        self.clear_messages()
        for organization in range(len(self.winners)):
            if self.winners[organization] != NONE:
                copy_row(self.winner_messages[organization], self.messages[1 + organization])
