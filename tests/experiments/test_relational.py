import numpy as np
import pytest


@pytest.mark.parametrize("goal", ["stack", "unstack", "on"])
@pytest.mark.parametrize(("block_count", "minimum"), [(4, 0.99), (7, 0.9)])
def test_rules_trained_on_four_blocks_transfer(experiment_script, goal, block_count, minimum):
    systems = [experiment_script.train_rules(seed, goal) for seed in experiment_script.SEEDS]
    scores = [experiment_script.measure_optimality(rules, goal, block_count) for rules in systems]
    assert np.mean(scores) > minimum


def test_main_prints_results(main_output):
    assert "XCS on 7 blocks: expected" in main_output
