import numpy as np


def test_growth_respects_bound_and_favors_short_schemata(experiment_script):
    runs = [experiment_script.run_experiment(seed) for seed in range(11, 16)]
    frequencies, bounds = np.mean(runs, axis=0)
    assert (frequencies[1:] > bounds[:-1] - 0.003).all()
    assert (frequencies[1:, 0] < 1.2 * bounds[:-1, 0]).all()  # nearly tight for a short schema
    short, long, control = frequencies[10]
    assert short > long + 0.1 > control + 0.3


def test_main_prints_results(main_output):
    assert "order 4" in main_output
