import numpy as np


def compute_mean_accuracy(script, parasite_count, seeds):
    runs = [script.run_experiment(seed, parasite_count) for seed in seeds]
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


def test_all_systems_succeed_without_parasites(experiment_script):
    assert min(compute_mean_accuracy(experiment_script, 0, experiment_script.SEEDS).values()) > 0.95


def test_organizations_resist_parasites(experiment_script):
    # The accuracy of one run has a standard deviation of up to 0.23, so the margin of about 0.28
    # has a standard error of 0.04 over 40 seeds. The bound is two standard errors below it.
    accuracy = compute_mean_accuracy(experiment_script, 32, range(11, 51))
    baseline = max(accuracy["bucket brigade"], accuracy["fixed groups"])
    assert min(accuracy["organizations"], accuracy["one group"]) > baseline + 0.2


def test_main_prints_results(main_output):
    assert "brigade" in main_output
