import numpy as np


def test_evolved_units_beat_baselines(experiment_script):
    runs = [experiment_script.run_experiment(seed) for seed in experiment_script.SEEDS]
    accuracy = {key: np.array([run[0][key] for run in runs]) for key in runs[0][0]}
    for task in experiment_script.TASKS:
        assert sum(accuracy[task, "sharing"] == 1) >= 9
        assert accuracy[task, "perceptron"].max() < 0.9
    task = "6-multiplexer"
    assert accuracy[task, "fixed units"].mean() < 0.9
    assert sum(accuracy[task, "no sharing"] == 1) < sum(accuracy[task, "sharing"] == 1)
    assert np.mean([counts[task, "sharing"] - counts[task, "no sharing"] for _, counts in runs]) > 1


def test_networks_fit_oblique_boundary(experiment_script):
    for scores in map(experiment_script.compare_conditions, (1, 2, 3)):
        assert scores["networks"] > 0.98 > 0.95 > scores["intervals"]


def test_main_prints_results(main_output):
    assert "perceptron" in main_output
