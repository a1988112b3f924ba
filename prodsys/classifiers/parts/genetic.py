"""The steady-state niche genetic algorithm."""

import numpy as np

from prodsys.classifiers.parts.base import NONE, Population, Situation, list_set_bits
from prodsys.classifiers.parts.population import Discovery
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.jit.classes import verb
from prodsys.core.jit.intrinsics import as_unsigned
from prodsys.core.kernels import inner
from prodsys.core.numerics import sample_cumulative_index
from prodsys.core.randomness import next_uniform

_TOURNAMENT_FRACTION = 0.4  # the probability that a copy in the niche enters the tournament
_MAX_CONDENSATION_INTERVAL = 25.0


class Genetic(Discovery):
    """A steady-state genetic algorithm that creates two offspring at a time.

    It runs in a niche when the mean time since it last ran there exceeds ``ga_interval``, plus
    ``ga_cooling`` times the number of steps so far.
    """

    interval: float
    interval_growth: float
    crossover: float
    uses_tournament: bool
    uses_match_set: bool
    is_panmictic: bool
    uses_subsumption: bool
    uses_action_set_subsumption: bool
    subsumption_experience: int
    is_condensing: bool  # offspring are exact copies
    uses_specify: bool
    target_error: float
    _all_rules: Ints
    _subsumers: Ints
    _parents: Ints
    _selection_weights: FloatRows  # one row

    def prepare(self, setup: Setup) -> None:
        settings = setup.settings
        self.interval, self.interval_growth = settings.ga_interval, settings.ga_cooling
        self.crossover = settings.crossover
        self.uses_tournament = settings.selection == "tournament"
        self.uses_match_set = settings.niche == "match"
        self.is_panmictic = settings.niche == "population"
        self.uses_subsumption = settings.subsumption
        self.uses_action_set_subsumption = settings.action_set_subsumption
        self.subsumption_experience = settings.subsumption_experience
        self.uses_specify, self.target_error = settings.specify, settings.target_error
        self._all_rules, self._subsumers = np.zeros((2, len(self.population.fitness)), np.int64)
        self._parents = np.zeros(2, dtype=np.int64)
        self._selection_weights = np.zeros((1, len(self.population.fitness)))

    def _list_unused_methods(self) -> list[str]:
        is_used = {
            "_select_by_tournament": self.uses_tournament,
            "_select_by_roulette": not self.uses_tournament,
            "_subsume_action_set": self.uses_action_set_subsumption,
            "_apply_specify": self.uses_specify,
        }
        return [name for name in is_used if not is_used[name]]

    def set_selection(self, uses_tournament: bool) -> None:
        """Change the parent selection after `prepare`.

        Parameters
        ----------
        uses_tournament : bool
            Whether to select by tournament, rather than by roulette wheel.
        """
        self.uses_tournament = uses_tournament
        self._link_methods()

    @verb
    def run(self, situation: Situation) -> None:
        self._run_genetic_algorithm(situation)

    @verb
    def create_offspring(self, niche: Ints, situation: Situation) -> None:
        """Select two parents, insert their two offspring, and delete down to the capacity.

        Parameters
        ----------
        niche : ndarray of int
            The slots of the candidate parents.
        situation : Situation
            The current step.
        """
        pool, scratch, parents = self.pool, self.population.nursery, self._parents

        # Select the parents, and copy them to the scratch slots.
        if self.uses_tournament:
            self._select_by_tournament(niche)
        else:
            self._select_by_roulette(niche)
        pool.copy(parents[0], scratch)
        pool.copy(parents[1], scratch + 1)

        # Apply crossover and mutation, unless the population is being condensed.
        is_crossed = not self.is_condensing and next_uniform(self.population.draws) < self.crossover
        if is_crossed:
            self._cross_conditions(scratch, scratch + 1)
        for index in range(2):
            child = scratch + index
            pool.inherit(child, parents[index], parents[1 - index if is_crossed else index])
            if not self.is_condensing:
                self._mutate_condition(child, situation.inputs)
                pool.actions.mutate(child)

        # Insertion comes last, since an operator that calls Python may raise KeyboardInterrupt.
        candidate_count = self._list_subsumers(niche) if self.uses_subsumption else 0
        for child in (scratch, scratch + 1):
            subsumer = self._find_offspring_subsumer(child, self._subsumers[:candidate_count])
            if subsumer == NONE:
                pool.insert(child, situation)
            else:
                pool.add_copies(subsumer, 1)
        pool.delete_excess()

    @verb
    def _cross_conditions(self, first: int, second: int) -> None:
        self.pool.conditions.cross(first, second)

    @verb
    def _mutate_condition(self, rule: int, inputs: Floats) -> None:
        self.pool.conditions.mutate(rule, inputs)

    @verb
    def _run_genetic_algorithm(self, situation: Situation) -> None:
        """Apply action set subsumption and specify, then create offspring if that is due."""
        population = self.population
        if self.uses_action_set_subsumption:
            self._subsume_action_set(situation)
        if self.uses_specify and self._apply_specify(situation):
            return

        interval = self.interval + self.interval_growth * population.time
        if self.is_condensing:
            interval = min(interval, _MAX_CONDENSATION_INTERVAL)
        if self.is_panmictic:
            # Parents come from the whole population, once per `interval` steps on average.
            if next_uniform(population.draws) * interval < 1:
                rule_count = list_set_bits(population.alive, self._all_rules)
                self.create_offspring(self._all_rules[:rule_count], situation)
            return

        # Run if the mean time since the last run, over the niche's copies, exceeds `interval`.
        niche = situation.acting[: situation.action_count]
        if self.uses_match_set:
            niche = situation.matched[: situation.match_count]
        elapsed_sum, niche_size = 0, 0
        for rule in as_unsigned(niche):
            elapsed_sum += (population.time - population.stamp[rule]) * population.numerosity[rule]
            niche_size += population.numerosity[rule]
        if elapsed_sum > interval * niche_size:
            for rule in as_unsigned(niche):
                population.stamp[rule] = population.time
            self.create_offspring(niche, situation)

    @verb
    def _apply_specify(self, situation: Situation) -> bool:
        """Cover a mispredicted step, in a variant of Lanzi's specify; return whether it did.

        While the population is at most half full, every new state is covered for all allowed
        choices.
        """
        pool, population = self.pool, self.population
        has_room = 2 * population.total <= population.capacity
        if pool.credit.miss <= self.target_error and not has_room:
            return False

        # Cover the choice that was taken, and let the new rule alone learn from this step.
        child = pool.cover(situation, situation.choice)
        if pool.find_duplicate(child, situation) != NONE:
            return False
        situation.acting[0], situation.action_count = pool.insert(child, situation), 1
        pool.update_credit(situation)

        # Cover the other choices.
        for choice in range(len(situation.votes) if has_room else 0):
            child = pool.cover(situation, choice)
            is_new = pool.find_duplicate(child, situation) == NONE
            is_allowed = situation.votes[choice] != -np.inf
            if is_new and is_allowed and population.total < population.capacity:
                pool.insert(child, situation)
        pool.delete_excess()
        return True

    @verb
    def _select_by_roulette(self, niche: Ints) -> None:
        """Fill `_parents` with two rules of `niche`, sampled in proportion to fitness."""
        cumulative, total = self._selection_weights[:, : len(niche)], 0.0
        for index, rule in enumerate(as_unsigned(niche)):
            total += self.population.fitness[rule]
            cumulative[0, index] = total
        for index in range(2):
            uniform = next_uniform(self.population.draws)
            self._parents[index] = niche[sample_cumulative_index(cumulative, 0, uniform)]

    @verb
    def _select_by_tournament(self, niche: Ints) -> None:
        """Fill `_parents` with the winners of two tournaments on fitness per copy.

        A winner's rank among the copies is geometrically distributed, so the ranks are sampled.
        """
        population, fitnesses = self.population, self._selection_weights[0][: len(niche)]
        for index, rule in enumerate(as_unsigned(niche)):
            fitnesses[index] = population.fitness[rule] / population.numerosity[rule]

        # Visit the rules by descending fitness. `rank` counts their copies, and each tournament
        # goes to the last rule that starts at or before its sampled rank.
        ranks, rank = (_sample_rank(population.draws), _sample_rank(population.draws)), 0
        for _ in range(len(niche)):
            best_index = _find_maximum(fitnesses)
            for index in range(2):
                if rank <= ranks[index]:
                    self._parents[index] = niche[best_index]
            fitnesses[best_index] = -1.0  # mark it as visited
            rank += population.numerosity[niche[best_index]]
            if rank > max(ranks):
                break

    @verb
    def _list_subsumers(self, niche: Ints) -> int:
        """Write the rules that may subsume others to `_subsumers`; return their count."""
        population, count = self.population, 0
        for rule in as_unsigned(niche):
            is_experienced = population.experience[rule] > self.subsumption_experience
            is_accurate = population.error[rule] < population.tolerance
            self._subsumers[np.uint64(count)] = rule
            count += is_experienced & is_accurate
        return count

    @verb
    def _find_offspring_subsumer(self, child: int, candidates: Ints) -> int:
        """Return the most general of `candidates` that subsumes `child`, or NONE."""
        subsumer = child
        for rule in candidates:
            if self._subsumes(rule, subsumer):
                subsumer = rule
        return NONE if subsumer == child else subsumer

    @verb
    def _subsumes(self, general: int, special: int) -> bool:
        """Test whether a rule has the action of another, and matches every input that it does."""
        actions = self.pool.actions.words
        for column in range(actions.shape[1]):
            if actions[general, column] != actions[special, column]:
                return False
        return self.pool.conditions.subsumes(general, special)

    @verb
    def _subsume_action_set(self, situation: Situation) -> None:
        """Let a most general accurate rule of the action set absorb those that it subsumes."""
        population, subsumer = self.population, NONE
        rules = situation.acting[: situation.action_count]
        for index in range(self._list_subsumers(rules)):
            rule = self._subsumers[index]
            if subsumer == NONE or self._subsumes(rule, subsumer):
                subsumer = rule
        if subsumer == NONE:
            return
        for rule in rules:
            if rule != subsumer and self._subsumes(subsumer, rule):
                self.pool.add_copies(subsumer, population.numerosity[rule])
                self.pool.remove_all_copies(rule)
        matched = situation.matched[: situation.match_count]
        situation.action_count = _drop_deleted(population, rules)
        situation.match_count = _drop_deleted(population, matched)


@inner
def _sample_rank(rng_state: Ints) -> int:
    """Sample how many of the fittest copies miss the tournament, by inverse transform."""
    return int(np.log(1.0 - next_uniform(rng_state)) / np.log(1.0 - _TOURNAMENT_FRACTION))


@inner
def _find_maximum(values: Floats) -> int:
    """Return the index of the first maximum."""
    best_index, best_value = 0, -np.inf
    for index in range(len(values)):
        if values[index] > best_value:
            best_index, best_value = index, values[index]
    return best_index


@inner
def _drop_deleted(population: Population, rules: Ints) -> int:
    """Move the rules that still exist to the start of `rules`, and return their count."""
    count = 0
    for rule in rules:
        rules[count] = rule
        count += population.numerosity[rule] > 0
    return count
