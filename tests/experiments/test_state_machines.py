import pytest


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_memory_improves_evolved_machines(experiment_script, seed):
    results = experiment_script.run_experiment(seed)
    accuracy, error = results["accuracy"], results["error"]
    assert accuracy["finite"] > 0.9
    assert 0.77 < accuracy["finite, no memory"] < 0.8  # the memoryless optimum is 11/14
    assert error["fuzzy"] < error["fuzzy, no memory"] < error["unfiltered"]


def test_main_prints_results(main_output):
    assert "Detecting 101" in main_output
