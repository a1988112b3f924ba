def test_xcs_beats_random_selection_and_approaches_best_heuristic(experiment_script):
    for run in map(experiment_script.run_experiment, experiment_script.SEEDS):
        excess = {name: bins.mean() for name, bins in run.items()}
        learned, random = excess.pop("XCS"), excess.pop("random")
        assert learned < random - 0.2 and learned < min(excess.values()) + 0.2


def test_main_prints_results(main_output):
    assert "random" in main_output
