"""The generic search, which evolves any kind of system by editing its rule set."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from numpy.random import Generator

from prodsys.core.documents import Document
from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.core.rules import Rule, RuleSet
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.crossover import cross_one_point, transfer_rule
from prodsys.evolution.evaluation import (
    CANDIDATE_ERRORS,
    average_objectives,
    derive_seeds,
    evaluate_objectives,
)
from prodsys.evolution.individuals import Individual, Population, sort_by_rank, to_score
from prodsys.evolution.mutation import mutate_rule_set
from prodsys.evolution.search import AnySystem, Problem, Search
from prodsys.evolution.targets.base import Score

# In these kinds, rule weights do not make the score depend on the seed.
_SEED_INDEPENDENT_KINDS = ("ifs", "flame", "fuzzy", "fuzzy_machine")
_MINIMAL_RULES = {"ifs": "x, y -> 0.5*x, 0.5*y\nx, y -> 0.5*x + 0.5, 0.5*y + 0.5"}
REPEAT_MUTATION_PROBABILITY = 0.3  # that one more edit follows
_MAX_INITIAL_MUTATION_COUNT = 3
_MAX_EXTRA_RULES = 30  # allowed beyond twice the largest start
_EXTRA_NICHE_COUNT = 6  # all systems with this many more rules than the start share one niche
_SEEDS_PER_EVALUATION = 4
_RERANKED_COUNT = 8


class RuleSearch(Search[AnySystem]):
    """A search whose genome is the system. The kind supplies `random_rule` and `mutate_rule`."""

    uses_exact_fitness = True
    max_stagnant_generations = 10

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.start = _create_minimal(problem.kind) if problem.start is None else problem.start
        self.frozen_rules = list(problem.get_frozen_rules().values())
        rule_count = max(len(start.rules) for start in (self.start, *problem.other_starts))
        self.max_rule_count = 2 * rule_count + _MAX_EXTRA_RULES
        self.freezable_settings = (*self.freezable_settings, *self.start.to_document().settings)

    def to_system(self, genome: AnySystem) -> AnySystem:
        return genome

    def from_system(self, system: AnySystem) -> AnySystem:
        return system

    def to_json(self, genome: AnySystem) -> Any:
        return str(genome.to_document())

    def from_json(self, data: Any) -> AnySystem:
        system = self.problem.kind.from_document(Document.parse(data))
        # A user's kind may have attributes that its document omits; the start supplies them.
        rebuilt = self.start.with_rules(system.rules)
        return rebuilt if rebuilt == system else system

    def compute_size(self, genome: AnySystem) -> int:
        return len(genome.rules)

    def compute_niche(self, genome: AnySystem) -> Hashable:
        return min(len(genome.rules), len(self.start.rules) + _EXTRA_NICHE_COUNT)

    def are_similar(self, first: Individual[AnySystem], second: Individual[AnySystem]) -> bool:
        """Exempt the members of a list of starts: equally fit ones may be complementary."""
        if not super().are_similar(first, second):
            return False
        starts = self.problem.starts if self.problem.other_starts else ()
        is_start = any(start.rules in (first.genome.rules, second.genome.rules) for start in starts)
        return not is_start or first.genome == second.genome

    def create_genome(self, rng: Generator) -> AnySystem:
        system, other_starts = self.start, self.problem.other_starts
        if other_starts and (index := rng.integers(len(other_starts) + 1)):
            system = self.from_system(other_starts[index - 1])
        for _ in range(rng.integers(1, _MAX_INITIAL_MUTATION_COUNT + 1)):
            with suppress(*CANDIDATE_ERRORS):
                system = self.mutate(system, rng)
        return system

    def mutate(self, genome: AnySystem, rng: Generator) -> AnySystem:
        if "rules" in self.problem.frozen_settings:
            return genome
        rules = genome.rules
        while True:
            indices = self.get_mutable_indices(rules)
            rules = mutate_rule_set(genome, rules, indices, self.max_rule_count, rng)
            if rng.random() >= REPEAT_MUTATION_PROBABILITY:
                return self.replace_rules(genome, rules)

    def mate(self, genome: AnySystem, other: AnySystem, rng: Generator) -> AnySystem:
        donor_indices = self.get_mutable_indices(other.rules)
        if not donor_indices or "rules" in self.problem.frozen_settings:
            return self.mutate(genome, rng)
        if self.frozen_rules or rng.random() < 0.5:
            rule = other.rules[donor_indices[rng.integers(len(donor_indices))]]
            rules = transfer_rule(genome.rules, self.get_mutable_indices(genome.rules), rule, rng)
        else:
            rules = cross_one_point(genome.rules, other.rules, rng)
        if rules == genome.rules or len(rules) > self.max_rule_count:
            return self.mutate(genome, rng)
        return self.replace_rules(genome, rules)

    def get_mutable_indices(self, rules: RuleSet[Any, Any]) -> list[int]:
        """Return the indices of the rules that are not frozen."""
        return [index for index, rule in enumerate(rules) if rule not in self.frozen_rules]

    def replace_rules(self, system: AnySystem, rules: Iterable[Rule[Any, Any]]) -> AnySystem:
        """Return `system` with `rules`; raise EvaluationError if its kind rejects them."""
        try:
            return system.with_rules(rules)
        except ProdsysError as error:
            raise EvaluationError(str(error)) from error

    def is_stochastic(self, genome: AnySystem) -> bool:
        has_weights = any(rule.weight is not None for rule in genome.rules)
        return has_weights and genome.kind not in _SEED_INDEPENDENT_KINDS

    def evaluate_fitness(self, genome: AnySystem, seed: int) -> Score:
        if not self.is_stochastic(genome):
            return self.evaluate_final_fitness(genome, seed)
        samples = [
            evaluate_objectives(self.evaluate_final_fitness, genome, sample_seed)
            for sample_seed in derive_seeds(seed, _SEEDS_PER_EVALUATION)
        ]
        return to_score(average_objectives(samples))

    def postprocess_front(
        self, front: Sequence[Individual[AnySystem]], rng: Generator
    ) -> Sequence[AnySystem]:
        seed = int(rng.integers(2**31))
        if not front[0].is_multi_objective and self.is_stochastic(front[0].genome):
            front = self._rerank_leaders(front, seed)
        return [self._prune_rules(individual.genome, seed) for individual in front]

    def _rerank_leaders(self, front: Population, seed: int) -> Population:
        """Rank the leaders on a new seed, since selection overfits the evaluation seed."""
        reranked = []
        for individual in front[:_RERANKED_COUNT]:
            with suppress(*CANDIDATE_ERRORS):
                if not is_past_deadline():
                    objectives = evaluate_objectives(self.evaluate_fitness, individual.genome, seed)
                    reranked.append(Individual(individual.genome, objectives, individual.size))
        reranked_ids = {id(individual.genome) for individual in reranked}
        others = [individual for individual in front if id(individual.genome) not in reranked_ids]
        return [*sort_by_rank(reranked), *others]

    def _prune_rules(self, system: AnySystem, seed: int) -> AnySystem:
        """Remove each rule whose removal lowers no objective."""
        baseline = None
        for index in reversed(self.get_mutable_indices(system.rules)):
            if len(system.rules) == 1 or is_past_deadline():
                break
            with suppress(*CANDIDATE_ERRORS):
                baseline = baseline or evaluate_objectives(self.evaluate_fitness, system, seed)
                pruned = self.replace_rules(system, system.rules.drop(index))
                objectives = evaluate_objectives(self.evaluate_fitness, pruned, seed)
                if all(new >= old for new, old in zip(objectives, baseline, strict=False)):
                    system, baseline = pruned, objectives
        return system


def _create_minimal(kind: type[AnySystem]) -> AnySystem:
    """Return the smallest valid system of a kind."""
    try:
        return kind.from_document(Document.parse(_MINIMAL_RULES.get(kind.kind, "")))
    except ProdsysError:
        raise ProdsysError(
            f"start must be a system for this target, got the kind {kind.kind}; "
            "give one to start from"
        ) from None
