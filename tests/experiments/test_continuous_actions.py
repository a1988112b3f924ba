import pytest

from prodsys.environments import Frog


def test_continuous_actions_beat_discrete_optimum(experiment_script):
    for _, curve in map(experiment_script.run_experiment, experiment_script.SEEDS):
        assert curve[-1] >= 0.98
    baseline = Frog().evaluate(experiment_script.select_discrete_action, 2000).score
    assert baseline == pytest.approx(0.9375, abs=0.003)


def test_main_prints_results(main_output):
    assert "discrete" in main_output
