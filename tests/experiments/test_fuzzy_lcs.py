import numpy as np

from prodsys.environments import Cart


def test_fits_are_accurate_and_continuous(experiment_script):
    for name, function in experiment_script.FUNCTIONS.items():
        expected = function(experiment_script.GRID)
        step_error = np.abs(experiment_script.fit_step_function(expected) - expected).mean()
        for seed in experiment_script.SEEDS:
            fit = experiment_script.fit_function(name, seed)
            assert np.abs(fit - expected).mean() < min(0.05, step_error)
            assert np.abs(np.diff(fit)).max() < 0.03


def test_elf_approaches_linear_controller_with_one_rule_per_condition(experiment_script):
    for seed in experiment_script.SEEDS:
        scores, rule_counts, rules = experiment_script.train_controller(seed)
        assert scores[-1] > 0.9 * Cart().score(experiment_script.compute_linear_control)
        assert len(rules) == len({rule.condition for rule in rules}) < max(rule_counts) / 2


def test_main_prints_results(main_output):
    assert "linear controller" in main_output
