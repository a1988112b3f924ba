"""Evolution of decision lists for regression."""

from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.classifiers import Classifier
from prodsys.classifiers.actions import Linear
from prodsys.classifiers.explanation import find_first_matches
from prodsys.environments.features import EncodedRows
from prodsys.environments.supervised import SupervisedEnvironment
from prodsys.evolution.pittsburgh.base import ClassifierRuleSearch
from prodsys.evolution.search import Problem

_CHANCE_ROW_COUNT = 8  # a rule can remove the error of this many rows by chance
_MAX_CHANCE_PENALTY = 0.1  # a fraction of the error
_MIN_RULE_PENALTY = 0.002


class RegressionSearch(ClassifierRuleSearch):
    """Evolves the conditions. Each rule predicts the mean label of the cases that it decides."""

    uses_exact_fitness = False

    def __init__(self, problem: Problem, task: SupervisedEnvironment) -> None:
        self.task = task
        rows, self.labels = task.cases
        self.rows = EncodedRows.from_array(rows, task.inputs)
        super().__init__(problem._replace(start=self._create_list([], self.labels.mean())))
        self.penalty = min(_CHANCE_ROW_COUNT / len(rows), _MAX_CHANCE_PENALTY) + _MIN_RULE_PENALTY

    def _create_list(self, rules: Any, default: Any) -> Classifier:
        return Classifier(rules, self.task.inputs, (), decision="first", default=float(default))

    def refine(self, genome: Any, rng: Generator) -> Any:
        """Refit the predictions, and remove the rules that decide no case."""
        first_matches = find_first_matches(genome, self.rows)
        counts = np.bincount(first_matches, minlength=len(genome.rules) + 1)
        means = np.bincount(first_matches, self.labels, len(counts)) / counts.clip(1)
        rules = [
            rule.replace(result=Linear(float(mean)))
            for rule, mean, count in zip(genome.rules, means, counts, strict=False)
            if count
        ]
        return self._create_list(rules, means[-1] if counts[-1] else self.labels.mean())

    def evaluate_fitness(self, genome: Any, seed: int) -> float:
        """Return R squared, with the error inflated per rule so that lists do not fit noise."""
        error = 1 - self.task.score(genome)
        return 1 - error * (1 + self.penalty) ** len(genome.rules)
