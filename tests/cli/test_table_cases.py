"""Ambiguous tables: each gives the correct result, or an error that names its line."""

import pkgutil
import signal
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prodsys as ps
from prodsys.classifiers import RuleClassifier
from prodsys.cli.app import run_command

CASES = Path(__file__).with_name("tables")
LOAN_MODEL = CASES / "loan-model.rules"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_arguments(*arguments, exit_code=0):
        assert run_command([*map(str, arguments)]) == exit_code
        output = capsys.readouterr()
        return output.err if exit_code else output.out

    return run_arguments


def learn_model(run, table, label, *options):
    run("learn", "ucs", table, "--label", label, "--compact", "--seed=1", "-om.rules", *options)
    return ps.load("m.rules")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("german-time", ["--decimal=,"], ["yes", "yes"]),
        ("us-multi", ["--decimal=."], ["yes", "yes"]),
        ("no-name", [], ["no"]),
    ],
)
def test_only_tested_columns_are_read(run, name, options, expected):
    assert run("predict", LOAN_MODEL, CASES / f"{name}.csv", *options).split()[1:] == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("german-time", "line 2, column 'income': '4.500' may have decimals or thousands"),
        ("us-multi", "line 2, column 'income': '4,500' may have decimals or thousands"),
        ("blank-column", "the column 'age' is empty from line 2"),
        ("ditto", "line 3 has a quote that is not closed"),
        ("shifted", "line 3 has 6 cells and the header has 5"),
        ("short-row", "line 3 has 3 cells and the header has 4"),
    ],
)
def test_predict_rejects_ambiguous_rows(run, name, message):
    assert message in run("predict", LOAN_MODEL, CASES / f"{name}.csv", exit_code=1)


def test_units_row_gets_no_prediction(run):
    expected = pd.read_csv(CASES / "units-row.csv", skiprows=[1]).granted.tolist()
    assert run("predict", LOAN_MODEL, CASES / "units-row.csv").split()[1:] == expected


@pytest.mark.parametrize("options", [[], ["--ignore=uhrzeit"]])
def test_time_column_does_not_set_the_decimal_mark(run, options):
    arguments = ["learn", "xcs", CASES / "german-learn.csv", "--label=ok", "-om.rules", *options]
    assert "column 'preis'" in run(*arguments, exit_code=1)


def test_one_padded_number_keeps_the_column_numeric(run):
    model = learn_model(run, CASES / "one-padded.csv", "late")
    frame = pd.read_csv(CASES / "one-padded.csv")
    assert not model.inputs[1].categories
    assert model.predict(frame).tolist() == frame.late.tolist()


def test_numbers_with_units_need_an_explicit_choice(run):
    arguments = ["learn", "xcs", CASES / "units.csv", "--label=heavy", "-om.rules"]
    assert "line 2, column 'weight': '10 kg' is not a number" in run(*arguments, exit_code=1)
    run(*arguments, "--categorical=weight")


@pytest.mark.parametrize("name", ["case-labels", "section-labels", "long-labels", "region"])
def test_labels_keep_their_exact_text(run, name):
    labels = pd.read_csv(path := CASES / f"{name}.csv", dtype=str, na_filter=False).iloc[:, 1]
    learn_model(run, path, labels.name)
    assert run("predict", "m.rules", path).split()[1:] == labels.tolist()


def test_no_column_is_dropped_for_its_name(run):
    assert "body mass index" in learn_model(run, CASES / "bmi.csv", "risk").used_input_names


@pytest.mark.parametrize(
    "values", [("TRUE", "FALSE"), ("02134", "10001"), ("Red", "Blue"), ("NA", "EU"), ("1.50", "2")]
)
def test_command_and_data_frame_predict_equally(run, values):
    rows = [f"{value},{label}\n" for value, label in zip(values, "ab", strict=True)] * 20
    Path("t.csv").write_text("key,y\n" + "".join(rows))
    model = learn_model(run, "t.csv", "y")
    frame = pd.read_csv("t.csv").rename(columns=str.upper).replace("Red", "red")
    assert run("predict", "m.rules", "t.csv").split()[1:] == ["a", "b"] * 20
    assert model.predict(frame).tolist() == ["a", "b"] * 20


def test_boolean_text_is_a_number(run):
    output = run("predict", CASES / "bool-model.rules", CASES / "bool-rows.csv")
    assert output.split()[1:] == ["a", "a", "b"]


def test_encoding_option(run):
    model = learn_model(run, CASES / "sjis.csv", "answer", "--encoding=shift_jis")
    assert set(model.actions) == {"はい", "いいえ"}


def test_truncated_format_1_model_still_opens():
    assert ps.load(CASES / "cut-model.rules").rules


def test_model_stores_only_the_values_that_its_rules_use():
    names, homes = ["Ann Lee", "Bob Ray", "Cy Dow"] * 40, ["owns", "rents", "family", "boat"] * 30
    frame = pd.DataFrame({"name": names, "home": homes, "salary": 31337})
    labels = np.where(frame.home == "rents", "no", "yes")
    text = RuleClassifier(compact=True, random_state=1).fit(frame, labels).system_.to_text()
    assert not [value for value in ("Ann", "Bob", "Cy", "31337") if value in text]
    with warnings.catch_warnings(action="error"):
        for rows in (frame, frame[["home"]], frame.to_numpy()):
            assert ps.parse(text).predict(rows).tolist() == labels.tolist()


def test_unknown_category_is_reported_by_the_command_and_the_api(run, capsys):
    Path("t.csv").write_text("age,income,home\n30,4000,boat\n")
    with pytest.warns(UserWarning, match="such as 'boat'"):
        ps.load(LOAN_MODEL).predict(pd.read_csv("t.csv"))
    assert run_command(["predict", str(LOAN_MODEL), "t.csv"]) == 0
    assert "such as 'boat', count as missing" in capsys.readouterr().err


@pytest.mark.parametrize("texts", [["x", "tbd", "<5"], ["5 kg"]])
def test_estimator_rejects_text_among_numbers(texts):
    frame = pd.DataFrame({"size": [*range(40), *texts]})
    with pytest.raises(ps.ProdsysError, match="is not a number like the others"):
        RuleClassifier().fit(frame, np.arange(len(frame)) % 2)


@pytest.mark.parametrize(
    "stage", ["discovery.boost_rules", "discovery.cover_rows", "fitting.distill_selection"]
)
def test_interrupted_fit_saves_a_usable_model(run, monkeypatch, stage):
    original = pkgutil.resolve_name(name := f"prodsys.classifiers.estimators.{stage}")

    def run_then_interrupt(*arguments):
        result = original(*arguments)
        signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(name, run_then_interrupt)
    table = CASES / "bmi.csv"
    run("learn", "ucs", table, "--label=risk", "--compact", "-om.rules", exit_code=130)
    frame = pd.read_csv(table)
    assert ps.load("m.rules").predict(frame).tolist() == frame.risk.tolist()


def test_estimator_follows_scikit_learn_on_feature_names():
    rows = np.random.default_rng(0).random((60, 2))
    labels, renamed = rows[:, 0] > 0.5, pd.DataFrame(rows, columns=["b", "a"])
    model = RuleClassifier(population=200).fit(pd.DataFrame(rows, columns=["x0", "x1"]), labels)
    with pytest.raises(ValueError, match="no column 'x"):
        model.predict(renamed)
    model.fit(rows, labels)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        predictions = model.predict(renamed.set_axis(["x1", "x0"], axis=1))
    assert predictions.tolist() == model.predict(rows).tolist()


def test_estimator_without_random_state_follows_the_global_seed():
    seeds = []
    for global_seed in (1, 1, 2):
        np.random.seed(global_seed)
        seeds.append(RuleClassifier(population=20).fit([[0], [1]], [0, 1]).seed_)
    assert seeds[0] == seeds[1] != seeds[2]
