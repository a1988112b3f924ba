import numpy as np
import pytest


@pytest.mark.parametrize(
    ("rounds", "low", "high"), [(1, -0.02, 0.02), (3, 0.1, 1), (4, 0.1, 1), (10, 0, 0.1)]
)
def test_cooperation_gain_from_tags(experiment_script, rounds, low, high):
    runs = [experiment_script.run_experiment(seed, rounds) for seed in range(11, 16)]
    gains = [(run["tags"] - run["no tags"])[experiment_script.BURN_IN :].mean() for run in runs]
    assert low < np.mean(gains) < high


def test_main_prints_results(main_output):
    assert "no tags" in main_output
