import numpy as np


def test_woods101_requires_memory(experiment_script):
    runs = [experiment_script.run_experiment(seed) for seed in range(11, 16)]
    assert np.median([run["one bit of memory"][-1] for run in runs]) <= 3
    assert min(run["no memory"].min() for run in runs) > 10


def test_main_prints_results(main_output):
    assert "memory" in main_output
