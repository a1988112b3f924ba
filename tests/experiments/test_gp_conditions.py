import numpy as np
import pytest


@pytest.mark.parametrize("bits", [6, 11])
def test_trees_solve_multiplexer(experiment_script, bits):
    for seed in experiment_script.SEEDS:
        assert experiment_script.solve_multiplexer(bits, seed)[0] == 1


def test_trees_need_fewer_rules_than_intervals(experiment_script):
    for seed in experiment_script.SEEDS:
        trees, tree_accuracy = experiment_script.learn_diagonal("trees", seed)
        intervals, interval_accuracy = experiment_script.learn_diagonal("intervals", seed)
        assert len(trees.rules) <= 4 and tree_accuracy > 0.99
        assert len(intervals.rules) >= 12 and interval_accuracy < tree_accuracy


def test_transferred_fragments_reduce_trials(experiment_script):
    runs = [experiment_script.measure_transfer(seed) for seed in experiment_script.TRANSFER_SEEDS]
    with_transfer, without_transfer = np.mean(runs, axis=0)
    assert with_transfer < 0.9 * without_transfer < 90_000


def test_main_prints_results(main_output):
    assert "transfer" in main_output
