"""Local search that widens discovered rules and removes their chance predicates.

Greedy discovery places the first thresholds of a pure interaction at random. This corrects them.
"""

import numpy as np
from numpy.random import Generator

from prodsys.classifiers.decision_lists.cost_kernels import optimize_condition
from prodsys.classifiers.decision_lists.coverage import unpack_coverage
from prodsys.classifiers.estimators.rule_arrays import MAX_PREDICATES, RuleArrays
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.core.arrays import BoolArray, FloatArray

_RULE_COUNT = 20
_MAX_ROWS = 5000
_PENALTY = 0.2  # per predicate, in standard deviations of the weighted sum of all targets


def generalize_rules(rules: RuleArrays, data: TrainingSet, rng: Generator) -> RuleArrays:
    """Return the local optima that a sample of `rules` leads to."""
    data = data.sample_rows(_MAX_ROWS, rng)
    rules = rules.select_rules(rng.permutation(len(rules.choices))[:_RULE_COUNT])
    matches = unpack_coverage(rules.compute_coverage(data.table), len(data.labels))
    generalized, table = RuleArrays.from_choices(rules.choices, data.table), data.table.arrays
    for rule in np.flatnonzero(matches.any(axis=1)).tolist():
        row_gains, penalty = _compute_row_gains(data, rules.choices[rule], matches[rule])
        bin_mask = rules.to_bin_mask(rule, data.table)
        optimize_condition(bin_mask, table, row_gains, penalty, matches[rule])
        columns = np.flatnonzero(~bin_mask.all(axis=1))[:MAX_PREDICATES]
        generalized.columns[rule, : len(columns)] = columns
        generalized.accepted[rule, : len(columns)] = bin_mask[columns]
    return generalized


def _compute_row_gains(
    data: TrainingSet, choice: int, is_matched: BoolArray
) -> tuple[FloatArray, float]:
    """Return the gain of matching each row, and the penalty for a predicate.

    A row is a gain if its target is nearer to the mean of the matched rows than to the table's.
    """
    targets = data.labels == choice if data.class_count else data.labels
    deviations = data.weights * (targets - targets @ data.weights / data.weights.sum())
    shift = deviations @ is_matched / (data.weights @ is_matched)  # between the two means
    row_gains = np.sign(shift) * (deviations - data.weights * shift / 2)
    return row_gains, _PENALTY * float(np.linalg.norm(deviations))
