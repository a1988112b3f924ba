"""Binning of a table, and the optimization of one condition on its bins."""

import numpy as np
import pytest

from prodsys.classifiers.conditions import Clauses, match_condition, parse_condition
from prodsys.classifiers.decision_lists.binning import BinnedTable
from prodsys.classifiers.decision_lists.cost_kernels import optimize_condition
from prodsys.classifiers.decision_lists.coverage import unpack_coverage
from prodsys.classifiers.estimators.discovery import RuleDiscoverer
from prodsys.classifiers.estimators.rule_arrays import concatenate_rules
from prodsys.classifiers.estimators.training_set import TrainingSet
from prodsys.environments.features import Input, Inputs

INPUTS = Inputs([Input("x"), Input("y"), Input("kind", categories=tuple("abcd"))])


def create_rows(rng):
    rows = np.c_[rng.normal(size=(200, 2)).round(1), rng.integers(4, size=200)]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    return rows


def match_rows(condition, rows):
    return [
        match_condition(condition, dict(zip(INPUTS.positions, INPUTS.decode(row), strict=True)))
        for row in rows
    ]


def test_thresholds_are_round_numbers_between_the_values():
    values = np.array([[0.1], [0.3], [3], [4], [4.71], [4.78], [1234.5]])
    assert BinnedTable(INPUTS[:1], values).thresholds[0].tolist() == [0.2, 2, 3, 4.4, 4.74, 1000]


@pytest.mark.parametrize("seed", range(20))
def test_optimized_mask_and_its_clauses_match_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    rows = create_rows(rng)
    table = BinnedTable(INPUTS, rows)
    row_gains, is_matched = rng.normal(size=200), np.empty(200, bool)
    condition = parse_condition("x > 0 & kind in {a, b}") if seed % 2 else Clauses()
    bin_mask = table.to_bin_mask(condition)
    net_gain = optimize_condition(bin_mask, table.arrays, row_gains, 0.1, is_matched)
    assert match_rows(table.to_clauses(bin_mask), rows) == is_matched.tolist()
    assert 0 < net_gain < row_gains[is_matched].sum()


@pytest.mark.parametrize("class_count", [0, 3])
def test_discovered_rules_cover_the_rows_that_their_clauses_match(class_count):
    rng = np.random.default_rng(0)
    rows, labels = create_rows(rng), rng.integers(3, size=200) * 1.0
    table = BinnedTable(INPUTS, rows)
    data = TrainingSet(table, labels, np.ones(200), class_count)
    rules = RuleDiscoverer(rng, 20, None, None).discover_rules(data, 1)
    conditions = rules.to_conditions(table)
    assert max(map(len, conditions)) == len(INPUTS)
    expected = [match_rows(condition, rows) for condition in conditions]
    assert unpack_coverage(rules.compute_coverage(table), 200).tolist() == expected

    distinct, inverse = concatenate_rules([rules, rules]).find_distinct()
    keys = [*zip(conditions, rules.choices.tolist(), strict=True)]
    assert [keys[index] for index in distinct] == [*dict.fromkeys(keys)]
    assert [keys[index] for index in distinct[inverse]] == keys * 2
