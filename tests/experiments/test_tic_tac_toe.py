import numpy as np
import pytest


def compute_final_rates(script, names, seed):
    """Return the win rates and the loss rates of `names`, over the last two measurements."""
    return np.transpose([script.run_experiment(name, seed)[-2:].mean(axis=0) for name in names])


@pytest.mark.parametrize("seed", [1, 2])
def test_rewards_determine_win_and_loss_rates(experiment_script, seed):
    names = ["XCS 1/0/-1", "XCS 1/0/0", "XCS 1/1/-1"]
    win_rates, loss_rates = compute_final_rates(experiment_script, names, seed)
    assert win_rates.min() > 0.7  # random moves win fewer than half of the games
    standard, wins_only, draws_rewarded = loss_rates
    assert draws_rewarded < 0.05 and standard < 0.25 and wins_only > 0.8


@pytest.mark.parametrize("seed", [1, 2])
def test_strength_beats_random_moves_but_not_accuracy(experiment_script, seed):
    names = ["XCS 1/0.5/0", "ZCS 1/0.5/0", "ZCS 1/0.5/0, specific rules"]
    win_rates, loss_rates = compute_final_rates(experiment_script, names, seed)
    assert win_rates[0] > win_rates[1:].max() and win_rates[1:].min() > 0.55
    assert loss_rates[0] < loss_rates[1:].min()
    assert loss_rates[2] < 0.7  # random moves lose over 80% of the games


def test_main_prints_compartments_of_both_learners(main_output):
    assert main_output.count("FITNESS") == 6
