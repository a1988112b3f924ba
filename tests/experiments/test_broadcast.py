import pytest


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_units_compute_and_create_a_working_unit(experiment_script, seed):
    results = experiment_script.run_experiment(seed)
    assert results["stripped"] == [["00"], ["010"]] and results["concatenated"] == ["110001"]
    assert results["nand"] == [1, 1, 1, 0]
    assert list(results["counts"].values())[:50] == list(range(50))
    assert abs(results["flips"].mean() - 0.5) < 0.04
    prefix, suffix = results["query"]
    assert results["created_units"] == [f"*{prefix}y:y"]
    assert (results["response"], results["control_response"]) == ([suffix], [])


def test_main_prints_results(main_output):
    assert "Created unit" in main_output
