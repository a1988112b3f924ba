import numpy as np
import pytest


def test_accuracy_matches_goldberg(experiment_script):
    runs = [experiment_script.run_experiment(seed) for seed in range(11, 21)]
    accuracy = {name: np.mean([run[name][-1] for run in runs]) for name in runs[0]}
    assert accuracy["flat bids"] == pytest.approx(0.94, abs=0.01)
    assert accuracy["bids by specificity"] == pytest.approx(0.996, abs=0.002)


def test_main_prints_results(main_output):
    assert "flat" in main_output
