"""Rule discovery on a table: gradient boosting, then covering of the rows that it fits worst."""

import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.estimators.boosting import BoostedModel, BoostingWorkspace, boost_rules
from prodsys.classifiers.estimators.covering import CoveringTask, cover_rows
from prodsys.classifiers.estimators.rule_arrays import RuleArrays, concatenate_rules
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import FloatArray
from prodsys.core.cancellation import check_cancelled
from prodsys.core.interrupts import catch_interrupt
from prodsys.core.randomness import RngState, create_rng_state

_BATCH_SIZE = 200  # rules grown between two checks for an interrupt

# Covering. A trial presents a row, and covers it with a probability that rises with its error.
_TRIALS_PER_RULE = 3
_MIN_COVERING_PROBABILITY = 0.2
_MAX_COVERING_PROBABILITY = 0.55
_POPULATION_SIZE = 1200  # by default, at an effort of 1
_MAX_RULES_PER_ROW = 100
_MIN_RULES_PER_CLASS = 4

# Boosting.
_BOOSTED_RULES_PER_CLASS = 10
_ROWS_PER_BOOSTED_RULE = 70  # for each class but one
_REGRESSION_CLASS_COUNT = 8  # a regression task is sized as if it had this many classes
_MAX_BOOSTED_RULES = 8000
_MAX_BOOSTED_REGRESSION_RULES = 2000  # these match many rows, which slows the fit of their values
_MAX_ROWS = 40_000
_MAX_BOOSTING_CELLS = 150_000_000  # the boosted rule count times the row count


class RuleDiscoverer(NamedTuple):
    """The settings of discovery. With `interrupted`, an interrupt sets it and ends discovery."""

    rng: Generator
    population: int | None
    trials: int | None
    interrupted: threading.Event | None

    @property
    def is_interrupted(self) -> bool:
        """Whether an interrupt has arrived."""
        return self.interrupted is not None and self.interrupted.is_set()

    def discover_rules(self, data: TrainingSet, effort: float, fold_count: int = 1) -> RuleArrays:
        """Return the rules for `data`. Those that an interrupt leaves ungrown are unconditional.

        `effort` multiplies the default rule counts, and `fold_count` runs share the covering.
        """
        rule_count = math.ceil(effort * _compute_boosted_rule_count(data))
        rule_count = min(rule_count, self.population or rule_count)
        data = data.sample_rows(min(_MAX_BOOSTING_CELLS // rule_count, _MAX_ROWS), self.rng)
        rng_state = create_rng_state(int(self.rng.integers(2**31)))
        boosted, errors = self._boost_rules(data, rule_count, rng_state)
        if self.is_interrupted:
            return boosted
        population = self.population or _compute_population_size(data, effort / fold_count)
        return concatenate_rules([boosted, self._cover_rows(data, errors, population, rng_state)])

    def _boost_rules(
        self, data: TrainingSet, rule_count: int, rng_state: RngState
    ) -> tuple[RuleArrays, FloatArray]:
        """Return rules for each direction in turn, and the remaining error of each row."""
        directions = np.arange(rule_count) % (data.class_count or 2)
        choices = directions if data.class_count else np.zeros(rule_count)
        rules = RuleArrays.from_choices(choices, data.table)
        model = BoostedModel.from_baseline(data)
        workspace = BoostingWorkspace.allocate(len(data.labels), data.table.max_bin_count)
        with catch_interrupt(self.interrupted):
            for batch in _iterate_batches(rule_count):
                new_rules, table = rules.select_rules(batch), data.table.arrays
                boost_rules(new_rules, directions[batch], table, model, workspace, rng_state)
        return rules, model.compute_errors()

    def _cover_rows(
        self, data: TrainingSet, errors: FloatArray, population: int, rng_state: RngState
    ) -> RuleArrays:
        """Return up to `population` rules, each for a random row; more often for large `errors`."""
        probabilities = np.interp(
            errors, [0, 1], [_MIN_COVERING_PROBABILITY, _MAX_COVERING_PROBABILITY]
        )
        trials = self.trials or _TRIALS_PER_RULE * population
        rule_count = min(math.ceil(trials * probabilities.mean()), population)
        rows = self.rng.choice(len(errors), rule_count, p=probabilities / probabilities.sum())
        choices = data.labels[rows] if data.class_count else np.zeros(rule_count)
        rules = RuleArrays.from_choices(choices, data.table)
        task = CoveringTask.from_training_set(data)
        with catch_interrupt(self.interrupted):
            for batch in _iterate_batches(rule_count):
                cover_rows(rules.select_rules(batch), rows[batch], task, rng_state)
        return rules


def _iterate_batches(rule_count: int) -> Iterator[slice]:
    for start in range(0, rule_count, _BATCH_SIZE):
        check_cancelled()
        yield slice(start, start + _BATCH_SIZE)


def _compute_population_size(data: TrainingSet, effort: float) -> int:
    """Return the default population size, scaled by `effort`."""
    size = effort * min(_POPULATION_SIZE, _MAX_RULES_PER_ROW * len(data.labels))
    return max(math.ceil(size), _MIN_RULES_PER_CLASS * data.class_count)


def _compute_boosted_rule_count(data: TrainingSet) -> int:
    """Return the default number of boosted rules, which grows with the row and class counts."""
    class_count = data.class_count or _REGRESSION_CLASS_COUNT
    count = _BOOSTED_RULES_PER_CLASS * class_count
    count += len(data.labels) * (class_count - 1) // _ROWS_PER_BOOSTED_RULE
    return min(count, _MAX_BOOSTED_RULES if data.class_count else _MAX_BOOSTED_REGRESSION_RULES)
