"""The trial loop of the organizational classifier system.

The *reputation* of a rule or an organization estimates the payoff of the trials in which it acted.
The short-term reputation is an exponential moving average, and decides who acts. The long-term
reputation is a running mean, by which changes of the organizations are hill-climbed.
"""

import numpy as np

from prodsys.classifiers.holland.engine import StrengthBasedEngine
from prodsys.classifiers.holland.message_list import copy_row
from prodsys.classifiers.holland.organizations.message_list import OrganizationMessageList
from prodsys.classifiers.holland.settings import OrganizationSettings
from prodsys.classifiers.parts.base import NONE
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below
from prodsys.core.settings import declare_field
from prodsys.environments.base import Episode

_SHORT_TERM, _LONG_TERM, _PAYOFF_COUNT = range(3)  # the columns of a row of statistics
_EXPEL, _RECRUIT, _MERGE = range(3)  # the operations that change organizations
_ELITE_RATIO = 0.9  # a rule above this fraction of the best reputation moves only in a merger


class OrganizationEngine(StrengthBasedEngine):
    """Credits a trial's return to the organizations that acted and to their rules that fired.

    At fixed intervals it makes one tentative change to the organizations, and reverts the previous
    change if the long-term reputation fell.
    """

    message_list: OrganizationMessageList
    learning_rate: float
    max_size: int
    reorganization_interval: int
    rule_statistics: FloatRows = declare_field(key="rule_records")
    statistics: FloatRows = declare_field(key="records")  # per organization
    changed_organization: int  # the one that the pending change is tested on, or NONE
    other_organization: int  # the one that received or gave up the rules
    previous_statistics: FloatRows = declare_field(key="former_records")  # of those two
    previous_memberships: Ints
    has_fired: Ints = declare_field(key="fired")  # per rule, in this trial
    has_acted: Ints = declare_field(key="acted")  # per organization, in this trial
    trial_return: float = declare_field(key="earned")
    saved = (
        *StrengthBasedEngine.saved,
        *("rule_statistics", "statistics", "changed", "previous_statistics"),
    )
    saved_in_trial = ("has_fired", "has_acted", "trial_return")

    def __init__(
        self, message_list: OrganizationMessageList, settings: OrganizationSettings
    ) -> None:
        super().__init__(message_list, settings.noise, discount=0.0)
        self.learning_rate, self.max_size = settings.learning_rate, settings.max_size
        self.reorganization_interval = settings.probation
        strength = self.rules.strength[: self.rules.count]
        self.rule_statistics = np.column_stack([strength, strength, np.ones_like(strength)])
        self.statistics = np.outer(message_list.reputations, [1, 0, 0])
        self.changed_organization = self.other_organization = NONE
        self.previous_statistics = np.zeros((2, self.statistics.shape[1]))
        self.previous_memberships = message_list.memberships.copy()
        self.has_fired = np.zeros_like(message_list.memberships)
        self.has_acted = np.zeros_like(message_list.winners)

    @property
    def changed(self) -> Ints:
        """The stored form of the pending change: its organizations numbered from 1, or zeros."""
        return np.array([self.changed_organization + 1, self.other_organization + 1])

    @changed.setter
    def changed(self, numbers: Ints) -> None:
        indices = numbers.clip(max=len(self.statistics)) - 1 if numbers.all() else (NONE, NONE)
        self.changed_organization, self.other_organization = indices

    def get_accepted_structure(self) -> tuple[list[int], list[float]]:
        """Return the memberships and reputations as they are without the pending change."""
        reputations = self.message_list.reputations.copy()
        if self.changed_organization == NONE:
            return self.message_list.memberships.tolist(), reputations.tolist()
        organizations = [self.changed_organization, self.other_organization]
        reputations[organizations] = self.previous_statistics[:, _SHORT_TERM]
        return self.previous_memberships.tolist(), reputations.tolist()

    def sanitize_loaded_state(self) -> None:
        message_list, count = self.message_list, len(self.statistics)
        message_list.memberships = message_list.memberships.clip(max=count - 1)
        for statistics in (self.rule_statistics, self.statistics, self.previous_statistics):
            statistics[:] = np.nan_to_num(statistics).clip(0, 2**53)
        message_list.reputations = self.statistics[:, _SHORT_TERM].copy()

    @verb
    def begin_trial(self) -> None:
        if self.reorganization_interval and self.trials % self.reorganization_interval == 0:
            self.evaluate_change()
            self.propose_change()
        self.message_list.clear_messages()
        self.trial_return = 0.0
        for rule in range(len(self.has_fired)):
            self.has_fired[rule] = 0
        for organization in range(len(self.has_acted)):
            self.has_acted[organization] = 0
            self.message_list.reputations[organization] = self.statistics[organization, _SHORT_TERM]

    @verb
    def act(self, episode: Episode, may_explore: bool) -> float:
        message_list = self.message_list
        message_list.noise = self.noise if may_explore else 0.0
        message_list.priority_organization = self.changed_organization if may_explore else NONE
        message_list.post_observation(episode.observation)
        action = message_list.select_winners()
        message_list.post_messages()
        for rule in message_list.winners:
            if rule != NONE:
                self.has_fired[rule] = 1
        if action != NONE:
            self.has_acted[message_list.acting_organization] = 1
        return max(action, 0)

    @verb
    def reinforce(self, episode: Episode) -> None:
        self.trial_return += episode.reward
        self.steps += 1
        if episode.terminated or episode.truncated:
            self.update_reputations(self.record_reward(self.trial_return, True))

    @verb
    def update_reputations(self, payoff: float) -> None:
        """Credit the organizations that acted in this trial, then their rules that fired."""
        reputations = self.message_list.reputations
        for organization in range(len(self.has_acted)):
            if self.has_acted[organization]:
                self.cumulative_error += abs(payoff - reputations[organization])
                _update_statistics(self.statistics[organization], payoff, self.learning_rate)
                reputations[organization] = self.statistics[organization, _SHORT_TERM]
        for rule in range(len(self.has_fired)):
            if self.has_fired[rule] and self.has_acted[self.message_list.memberships[rule]]:
                _update_statistics(self.rule_statistics[rule], payoff, self.learning_rate)
                self.rules.strength[rule] = self.rule_statistics[rule, _LONG_TERM]

    @verb
    def evaluate_change(self) -> None:
        """Revert the pending change if the long-term reputation fell; otherwise accept it."""
        if self.changed_organization == NONE:
            return
        # The changed organization must do as well as the better of the two did before.
        changed_backup, other_backup = self.previous_statistics[0], self.previous_statistics[1]
        baseline = max(changed_backup[_LONG_TERM], other_backup[_LONG_TERM])
        if self.statistics[self.changed_organization, _LONG_TERM] < baseline:
            copy_row(self.previous_memberships, self.message_list.memberships)
            copy_row(changed_backup, self.statistics[self.changed_organization])
            copy_row(other_backup, self.statistics[self.other_organization])
        self.changed_organization = self.other_organization = NONE

    @verb
    def propose_change(self) -> None:
        """Let a random rule's organization expel it, recruit another rule, or absorb another.

        If the precondition of the sampled operation fails, there is no pending change.
        """
        memberships = self.message_list.memberships
        member = next_below(self.rng_state, len(memberships))
        recruit = next_below(self.rng_state, len(memberships))
        operation = next_below(self.rng_state, _MERGE + 1)
        organization, other = memberships[member], memberships[recruit]
        size = self.count_members(organization)
        vacancies = self.max_size - size if organization != other else 0

        if operation == _EXPEL and size > 1 and not self.is_elite(member):
            self.expel_rule(member)
        elif operation == _RECRUIT and vacancies >= 1 and not self.is_elite(recruit):
            self.begin_change(organization, other)
            memberships[recruit] = organization
        elif operation == _MERGE and vacancies >= self.count_members(other):
            self.begin_change(organization, other)
            for rule in range(len(memberships)):
                if memberships[rule] == other:
                    memberships[rule] = organization

    @verb
    def expel_rule(self, rule: int) -> None:
        """Move a rule to the first empty organization, which takes its short-term reputation."""
        empty = 0
        while self.count_members(empty):
            empty += 1
        statistics = self.statistics[empty]
        statistics[_LONG_TERM] = statistics[_PAYOFF_COUNT] = 0.0
        self.begin_change(self.message_list.memberships[rule], empty)
        self.message_list.memberships[rule] = empty
        statistics[_SHORT_TERM] = self.rule_statistics[rule, _SHORT_TERM]

    @verb
    def begin_change(self, organization: int, other: int) -> None:
        """Back up what `evaluate_change` may restore, and reset the long-term reputation."""
        self.changed_organization, self.other_organization = organization, other
        statistics = self.statistics[organization]
        copy_row(self.message_list.memberships, self.previous_memberships)
        copy_row(statistics, self.previous_statistics[0])
        copy_row(self.statistics[other], self.previous_statistics[1])
        statistics[_LONG_TERM] = statistics[_PAYOFF_COUNT] = 0.0

    @verb
    def is_elite(self, rule: int) -> bool:
        """Return whether the rule's short-term reputation is near the best organization's."""
        best = 0.0
        for reputation in self.message_list.reputations:
            best = max(best, reputation)
        return bool(self.rule_statistics[rule, _SHORT_TERM] > _ELITE_RATIO * best)

    @verb
    def count_members(self, organization: int) -> int:
        count = 0
        for membership in self.message_list.memberships:
            count += membership == organization
        return count


@inner
def _update_statistics(statistics: Floats, payoff: float, learning_rate: float) -> None:
    """Add `payoff` to a row's count, exponential moving average and running mean."""
    statistics[_PAYOFF_COUNT] += 1
    statistics[_SHORT_TERM] += learning_rate * (payoff - statistics[_SHORT_TERM])
    statistics[_LONG_TERM] += (payoff - statistics[_LONG_TERM]) / statistics[_PAYOFF_COUNT]
