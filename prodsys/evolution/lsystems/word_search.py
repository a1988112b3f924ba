"""The search for an L-system that derives given words."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from numpy.random import Generator

from prodsys.core.rules import Rule
from prodsys.core.variants import choose_item
from prodsys.evolution.individuals import Individual
from prodsys.evolution.lsystems.grammars import GrammarSearch
from prodsys.evolution.search import Problem
from prodsys.evolution.targets.base import Score
from prodsys.evolution.targets.words import MIN_COMPATIBLE_SCORE, Words, to_terms
from prodsys.evolution.word_inference.deterministic import BRACKETS, TURNS, find_successors
from prodsys.evolution.word_inference.stochastic import (
    RuleProbabilities,
    extract_probabilities,
    has_alternatives,
)
from prodsys.lsystems import LSystem
from prodsys.lsystems.productions import Pattern

_BRANCHING_ANGLE = 25  # degrees, for words with brackets; the words do not determine it
_CONSTANT_TURNS_PROBABILITY = 0.85


class WordSearch(GrammarSearch):
    """Infers context-free rules; with contexts or frozen rules, it falls back on mutation."""

    def __init__(self, problem: Problem, target: Words) -> None:
        self.target, self.corpus = target, target.corpus

        # The longest sequence determines the axiom and the number of steps.
        longest = max(target.sequences, key=len)
        observed = {"axiom": to_terms(longest[0]), "steps": len(longest) - 1}
        observed = {key: observed[key] for key in observed.keys() - problem.frozen_settings}
        angle = _BRANCHING_ANGLE if "[" in self.corpus.letter_codes else None
        starts: Sequence[Any] = problem.starts or [LSystem("", angle=angle)]
        start, *other_starts = (system.replace(**observed) for system in starts)
        super().__init__(
            problem._replace(
                start=start,
                other_starts=tuple(other_starts),
                frozen_settings=problem.frozen_settings | {"axiom", "angle", "steps"},
            )
        )
        self.problem = self.problem._replace(start=problem.start and start)
        self.letters = [(letter, 0) for letter in self.corpus.letter_codes]
        derived_lengths = (len(derived) for _, derived in self.corpus.pairs)
        self.max_successor_length = max(self.max_successor_length, *derived_lengths)

        # Rules that can be inferred directly need only a small population to refine them.
        has_frozen_rules = problem.frozen_rules or "rules" in problem.frozen_settings
        self.uses_inference = extract_probabilities(start) is not None and not has_frozen_rules
        self.solution = find_successors(self.corpus.pairs) if self.uses_inference else None
        if self.uses_inference:
            self.island_count, self.population_size, self.offspring_count = 1, 6, 4
            self.crossover_probability, self.uses_exact_fitness = 0.0, False
            self.max_stagnant_generations = 3 if self.solution is None else 0

    def compute_niche(self, genome: Any) -> Hashable:
        return None if self.uses_inference else super().compute_niche(genome)

    def is_stochastic(self, genome: Any) -> bool:
        return extract_probabilities(genome) is None and super().is_stochastic(genome)

    def evaluate_fitness(self, genome: Any, seed: int) -> Score:
        """Penalise stochastic rules by description length, or the best would list the words."""
        probabilities = extract_probabilities(genome)
        if self.uses_inference and probabilities and has_alternatives(probabilities):
            penalty = self.corpus.compute_description_length(probabilities)
            return self.target._score_probabilities(probabilities, penalty)
        return super().evaluate_fitness(genome, seed)

    def is_solved(self, best: Individual[Any]) -> bool:
        needs_stochastic_rules = self.uses_inference and self.solution is None
        return bool(best.score >= (MIN_COMPATIBLE_SCORE if needs_stochastic_rules else 1))

    def create_initial_genomes(self, island_index: int, rng: Generator) -> Iterable[Any]:
        if self.solution is None:
            return super().create_initial_genomes(island_index, rng)
        return [self.create_genome(rng)]

    def create_genome(self, rng: Generator) -> Any:
        if self.solution is not None:
            return self._build_system(dict.fromkeys(self.solution.items(), 1.0))
        if not self.uses_inference:
            return super().create_genome(rng)
        initial = extract_probabilities(self.initial_system) if rng.random() < 0.5 else None
        return self._infer_system(initial or {}, rng)

    def mutate(self, genome: Any, rng: Generator) -> Any:
        """Remove one rule, one letter's rules or all the rarer rules, and infer again."""
        probabilities = extract_probabilities(genome) if self.uses_inference else None
        if probabilities is None:
            return super().mutate(genome, rng)
        if not probabilities:
            return self.create_genome(rng)
        removed = choose_item(list(probabilities), rng)
        subsets = [
            [rule for rule in probabilities if rule != removed],
            [rule for rule in probabilities if rule[0] != removed[0]],
            [
                rule
                for rule, probability in probabilities.items()
                if probability > probabilities[removed]
            ],
        ]
        kept = {rule: probabilities[rule] for rule in choose_item(subsets, rng)}
        return self._infer_system(kept, rng)

    def _infer_system(self, probabilities: RuleProbabilities, rng: Generator) -> LSystem:
        constants = BRACKETS + TURNS if rng.random() < _CONSTANT_TURNS_PROBABILITY else BRACKETS
        variables = "".join(
            letter for letter in self.corpus.letter_codes if letter not in constants
        )
        return self._build_system(self.corpus.infer_rules(probabilities, variables, rng))

    def _build_system(self, probabilities: RuleProbabilities) -> LSystem:
        rule_counts = Counter(letter for letter, _ in probabilities)
        rules = [
            Rule(
                Pattern(to_terms(letter)),
                to_terms(successor),
                float(f"{probability:.4g}") if rule_counts[letter] > 1 else None,
            )
            for (letter, successor), probability in sorted(probabilities.items())
            if rule_counts[letter] > 1 or letter != successor
        ]
        return self.apply_changes(self.initial_system, {"rules": rules})

    def postprocess_front(self, front: Sequence[Individual[Any]], rng: Generator) -> Sequence[Any]:
        if self.uses_inference:
            return [individual.genome for individual in front]
        return super().postprocess_front(front, rng)
