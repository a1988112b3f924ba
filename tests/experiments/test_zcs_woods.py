import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "max_xcs_steps", "max_zcs_steps"), [("woods1", 1.02 * 1.6875, 4), ("woods7", 8, 8)]
)
def test_learners_beat_random_walk(experiment_script, name, max_xcs_steps, max_zcs_steps):
    runs = [experiment_script.run_experiment(seed, name) for seed in range(11, 16)]
    assert np.mean([run["XCS"][-4:] for run in runs]) < max_xcs_steps
    assert np.mean([run["ZCS"][-4:] for run in runs]) < max_zcs_steps
    assert experiment_script.compute_random_walk_steps(experiment_script.MAZES[name]) > 20


def test_main_prints_results(main_output):
    assert "ZCS" in main_output
