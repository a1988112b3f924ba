"""The credit and discovery parts of ELF, which learns a fuzzy controller from episode returns.

Rules with the same antecedent form a subpopulation, of which one member is selected to act for a
whole episode. A rule's strength is stored as its prediction. The best member of a subpopulation
has fitness 1 and the others 0, so the exported system contains the greedy controller.
"""

from typing import Any, ClassVar

import numpy as np

from prodsys.classifiers.fuzzy.parts import FuzzyCredit
from prodsys.classifiers.parts import NONE, Constant, Discovery, Floats, Ints, Situation, verb
from prodsys.classifiers.parts.base import list_set_bits
from prodsys.classifiers.settings import Setup
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.selection import get_weight
from prodsys.core.settings import declare_field

# The columns of a rule's row.
_IS_SELECTED = 0  # whether it acts in this episode
_ACTIVATION = 1  # its maximum degree in this episode
_TOTAL_ACTIVATION = 2  # summed over the episodes in which it acted
_AGE = 3  # its activation, summed over all episodes
_COLUMN_COUNT = 4

_GREEDY_PROBABILITY = 0.5  # of selecting the best member rather than a random one
# A subpopulation's size limit decays by the factor `regret` in each period. The regret is the gap
# from the best member's strength to the highest return, as a fraction of the range of the returns.
_SHRINK_PERIOD = 10  # in averaging windows
_MIN_REGRET, _MAX_REGRET = 0.1, 0.5
_CONFIDENCE_EXPONENT = 0.25  # of the fraction of a window for which a rule has been tested


class EpisodeCredit(FuzzyCredit):
    """Acts with the selected rules, and records their activation and the episode's return."""

    decision: ClassVar[str] = "payoff"
    selection_weights: Floats
    max_steps: int
    step_count: int = declare_field(key="steps")
    episode_return: float = declare_field(key="earned")
    saved = ("step_count", "episode_return")

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self.selection_weights = np.zeros_like(self.population.error)
        self.max_steps = setup.max_steps
        # Every field must be set before the discovery part can refer to this one.
        self.predictions = setup.get_part("prediction", Constant)
        self.allocate(_COLUMN_COUNT)

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        super().restore(rule, written, state)
        self.population.fitness[rule] = get_weight(written)  # unlike in XCS, it may be 0

    @verb
    def lacking(self, situation: Situation) -> int:
        if self.is_covered(situation) or self.population.total == self.population.capacity:
            return NONE
        return next_below(self.population.draws, self.consequents.set_count)

    @verb
    def start(self, rule: int, situation: Situation) -> None:
        row = self.numbers[rule]
        self.population.fitness[rule], self.population.prediction[rule] = 1.0, 0.0
        row[_IS_SELECTED] = 1.0
        row[_ACTIVATION] = row[_TOTAL_ACTIVATION] = row[_AGE] = 0.0

    @verb
    def explore(self, situation: Situation) -> int:
        for rule in situation.matched[: situation.match_count]:
            self.selection_weights[rule] = self.numbers[rule, _IS_SELECTED]
        self.defuzzify(situation, self.selection_weights)
        return 0

    @verb
    def update(self, situation: Situation) -> None:
        self.step_count += 1
        self.episode_return += situation.reward
        if situation.exploring:
            for rule in situation.matched[: situation.match_count]:
                row = self.numbers[rule]
                row[_ACTIVATION] = max(row[_ACTIVATION], self.antecedents.degrees[rule])


class SubpopulationDiscovery(Discovery):
    """At the end of an episode, updates and evolves each subpopulation that was activated."""

    credit: EpisodeCredit
    window: float  # a strength averages the returns over about this much activation
    min_return: float = declare_field(key="lowest")
    max_return: float = declare_field(key="highest")
    episode_count: int = declare_field(key="episodes")
    live_rules: Ints
    members: Ints  # of the current subpopulation
    saved = ("min_return", "max_return", "episode_count")

    def prepare(self, setup: Setup) -> None:
        self.credit = setup.get_part("credit", EpisodeCredit)
        self.window = 1 / setup.settings.learning_rate
        self.live_rules, self.members = np.zeros((2, len(self.population.error)), dtype=np.int64)

    @verb
    def run(self, situation: Situation) -> None:
        credit = self.credit
        if not situation.terminated and credit.step_count < credit.max_steps:
            return

        # The episode has ended. Track the range of the returns.
        self.episode_count += 1
        if self.episode_count == 1:
            self.min_return = self.max_return = credit.episode_return
        self.min_return = min(self.min_return, credit.episode_return)
        self.max_return = max(self.max_return, credit.episode_return)

        # The update clears the activation of all members, so each subpopulation is visited once.
        live_rules = self.live_rules[: list_set_bits(self.population.alive, self.live_rules)]
        for rule in live_rules:
            if credit.numbers[rule, _ACTIVATION]:
                size = self.list_members(rule, live_rules)
                self.update_strengths(self.members[:size])
                self.evolve_subpopulation(size, situation)
        credit.step_count, credit.episode_return = 0, 0.0

    @verb
    def list_members(self, rule: int, candidates: Ints) -> int:
        """Write the candidates with the antecedent of `rule` to `members`; return their count."""
        masks, size = self.pool.conditions.words, 0
        for other in candidates:
            is_member = self.population.numerosity[other] > 0
            for index in range(masks.shape[1]):
                is_member &= masks[other, index] == masks[rule, index]
            self.members[size] = other
            size += is_member
        return size

    @verb
    def update_strengths(self, members: Ints) -> None:
        """Move the selected member's strength toward the return, and reset the episode state."""
        population = self.population
        for rule in members:
            row = self.credit.numbers[rule]
            if row[_IS_SELECTED] and row[_ACTIVATION]:
                row[_TOTAL_ACTIVATION] += row[_ACTIVATION]
                error = self.credit.episode_return - population.prediction[rule]
                window = min(row[_TOTAL_ACTIVATION], self.window)
                population.prediction[rule] += error * row[_ACTIVATION] / window
                population.experience[rule] += 1
            row[_AGE] += row[_ACTIVATION]
            row[_IS_SELECTED] = row[_ACTIVATION] = population.fitness[rule] = 0.0

    @verb
    def evolve_subpopulation(self, size: int, situation: Situation) -> None:
        """Mark the best member, delete the worst or add one, and select the next to act."""
        population, members = self.population, self.members
        best = self.find_best_member(members[:size])
        population.fitness[best] = 1.0

        # Shrink once every member is tested; otherwise try a random consequent if it is new.
        consequent = next_below(population.draws, self.credit.consequents.set_count)
        are_all_tested, is_new = True, True
        for rule in members[:size]:
            are_all_tested &= self.credit.numbers[rule, _TOTAL_ACTIVATION] >= self.window
            is_new &= not (self.pool.actions.words[rule, 0] >> consequent) & 1
        has_room = population.total < population.capacity
        if are_all_tested and size > 1:
            self.remove_worst_member(members[:size])
            size -= 1
        elif is_new and has_room and size < self.compute_size_limit(best):
            members[size] = self.add_member(best, consequent, situation)
            size += 1

        # Select the member that acts in the next episode.
        sampled = members[next_below(population.draws, size)]
        is_greedy = next_uniform(population.draws) < _GREEDY_PROBABILITY
        self.credit.numbers[best if is_greedy else sampled, _IS_SELECTED] = 1.0

    @verb
    def find_best_member(self, members: Ints) -> int:
        """Return the first member with the highest score."""
        best: int = members[0]
        for rule in members[1:]:
            if self.compute_score(rule) > self.compute_score(best):
                best = rule
        return best

    @verb
    def remove_worst_member(self, members: Ints) -> None:
        """Delete the last member with the lowest score, and move the final member to its index."""
        worst_index = 0
        for index in range(1, len(members)):
            if self.compute_score(members[index]) <= self.compute_score(members[worst_index]):
                worst_index = index
        self.pool.remove(members[worst_index])
        members[worst_index] = members[-1]

    @verb
    def compute_size_limit(self, best: int) -> int:
        """Return a limit that decays to 1 with age, faster if the `best` member is strong."""
        return_range = self.max_return - self.min_return or 1.0
        regret = (self.max_return - self.population.prediction[best]) / return_range
        # A frequently active subpopulation must not converge before the others that it depends on.
        max_age = self.episode_count / self.population.capacity
        age = min(self.credit.numbers[best, _AGE] / _SHRINK_PERIOD, max_age) / self.window
        regret = min(max(regret, _MIN_REGRET), _MAX_REGRET)
        return 1 + int(self.credit.consequents.set_count * regret**age)

    @verb
    def compute_score(self, rule: int) -> float:
        """Return the strength, discounted until the rule has been tested for a full window."""
        confidence = min(self.credit.numbers[rule, _TOTAL_ACTIVATION] / self.window, 1.0)
        strength = self.population.prediction[rule] - self.min_return
        return float(strength * confidence**_CONFIDENCE_EXPONENT)

    @verb
    def add_member(self, parent: int, consequent: int, situation: Situation) -> int:
        """Insert an untested copy of `parent` with another consequent, and return its slot."""
        pool, rule = self.pool, self.pool.find_vacant_slot()
        pool.copy(parent, rule)
        pool.actions.cover(rule, situation, consequent)
        self.credit.numbers[rule, _TOTAL_ACTIVATION] = self.population.fitness[rule] = 0.0
        pool.admit(rule)
        self.population.total += 1
        return rule
