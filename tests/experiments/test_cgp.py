import pytest


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_constructions_give_expected_results(experiment_script, seed):
    results = experiment_script.run_experiment(seed)
    assert results.pop("games of tic-tac-toe") == 255_168
    assert results.pop("games without stopping at a win") == 362_880
    assert results.pop("sums of the constructed adder") == [bits.bit_count() for bits in range(8)]
    assert results.pop("sums without the constructor") == [None] * 8
    assert results == dict.fromkeys(results, True) and len(results) == 5


def test_main_prints_results(main_output):
    assert "255168" in main_output
