import numpy as np
import pytest


def test_strength_propagates_backward_along_chain(experiment_script):
    strengths = experiment_script.record_strengths(discount=1)
    assert strengths[-1] == pytest.approx([10] * 10, abs=0.01)
    assert (np.diff((strengths > 5).argmax(axis=0)) < 0).all()
    control = experiment_script.record_strengths(discount=0)
    assert control[-1] == pytest.approx([0] * 9 + [10], abs=0.01)


def test_message_list_solves_delayed_cue(experiment_script):
    runs = [experiment_script.run_experiment(seed) for seed in range(1, 6)]
    assert np.median([run["Holland"][-1] for run in runs]) > 0.85
    assert all(abs(run["SCS"][-1] - 0.5) < 0.05 for run in runs)


def test_main_prints_results(main_output):
    assert "SCS" in main_output
