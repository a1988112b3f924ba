import numpy as np


def compute_mean_curve(script, name, delayed):
    return np.mean([script.run_experiment(seed, delayed)[name] for seed in script.SEEDS], axis=0)


def test_hints_speed_up_learning_from_delayed_reward(experiment_script):
    with_hints = compute_mean_curve(experiment_script, "with hints", True)
    without_hints = compute_mean_curve(experiment_script, "without hints", True)
    assert with_hints[:4].mean() > without_hints[:4].mean() + 0.3
    assert without_hints[-2:].mean() > experiment_script.evaluate_baselines()["random"] + 2


def test_immediate_reward_beats_scripted_policy(experiment_script):
    curve = compute_mean_curve(experiment_script, "without hints", False)
    assert curve[-2:].mean() > experiment_script.evaluate_baselines()["scripted"] > 1


def test_main_prints_results(main_output):
    assert "scripted" in main_output
