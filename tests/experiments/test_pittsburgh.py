from pathlib import Path


def test_both_succeed_and_pittsburgh_is_smaller(experiment_script):
    for run in map(experiment_script.run_experiment, experiment_script.SEEDS):
        _, list_accuracy, list_size = run["Pittsburgh"][-1]
        _, xcs_accuracy, xcs_size = run["Michigan"][-1]
        assert min(list_accuracy, xcs_accuracy) > 0.99
        assert list_size <= 25 and xcs_size > 4 * list_size


def test_the_script_prints_and_plots(experiment_script, capsys):
    experiment_script.main()
    assert "Michigan" in capsys.readouterr().out and Path("output/pittsburgh.png").is_file()
