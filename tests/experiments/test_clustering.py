def test_eight_separated_blobs_give_eight_clusters(experiment_script):
    distance = experiment_script.MIN_DISTANCES["separated"]
    runs = [experiment_script.run_experiment(seed, distance) for seed in experiment_script.SEEDS]
    assert sum(model.n_clusters_ == 8 and score >= 0.95 for model, score, _ in runs) >= 9


def test_main_prints_results(main_output):
    assert "overlapping" in main_output
