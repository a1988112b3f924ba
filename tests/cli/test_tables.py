import csv
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.cli.app import run_command


@pytest.fixture(autouse=True)
def create_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, lines = np.random.default_rng(0), ["Harvest", "", "Size;Colour;Kind;Price"]
    for size, colour in zip(rng.random(200) * 10, ["red", "green"] * 100, strict=True):
        kind = "=plum" if colour == "red" and size < 5 else "apple"
        lines.append(f"{size:.1f};{colour};{kind};{3 * size:.2f}".replace(".", ","))
    Path("t.csv").write_text("\n".join(lines))
    Path("new.csv").write_text("colour,ID,SIZE\nRed,007,2.5\nred,008,8\n\nblue,009,9\n")


def run_line(line, capsys):
    assert run_command(line.split()) == 0
    return capsys.readouterr()


@pytest.mark.parametrize(
    "line",
    [
        "learn xcs t.csv",
        "learn ucs t.csv --compact",
        "evolve classifier t.csv --generations 3 --workers 1",
    ],
)
def test_saved_model_predicts_a_table_with_other_column_order(line, capsys):
    run_line(f"{line} --label kind --ignore price --seed 1 -o m.rules", capsys)
    output = run_line("predict m.rules new.csv --keep id", capsys)
    assert output.out == "ID,prediction\n007,'=plum\n008,apple\n009,apple\n"


def test_numbers_are_predicted_and_explained(capsys):
    run_line("learn xcs t.csv --label price --ignore kind --set max_rules=12 -o m.rules", capsys)
    run_line("predict m.rules new.csv --explain -o out.csv", capsys)
    rows = [*csv.DictReader(Path("out.csv").read_text().splitlines())]
    assert [float(row["prediction"]) for row in rows] == pytest.approx([7.5, 24, 27], abs=3)
    assert all(f"-> {row['prediction']}" in row["rules"] for row in rows)
    assert len(ps.load("m.rules").rules) <= 12


def test_ternary_model_predicts_bit_columns(capsys):
    Path("m.rules").write_text("kind: classifier\n1# -> on\n0# -> off\n")
    for text in ["x1,x0\n0,1\n1,0\n", "a,b\n1,0\n0,1\n", "1,0\n0,1\n"]:
        Path("bits.csv").write_text(text)
        assert run_line("predict m.rules bits.csv", capsys).out == "prediction\non\noff\n"


@pytest.mark.parametrize("row_count", [1, 3])
def test_identical_rows_need_no_header(row_count, capsys):
    Path("m.rules").write_text("kind: classifier\n1# -> on\n0# -> off\n")
    Path("bits.csv").write_text("1,0\n" * row_count)
    assert run_line("predict m.rules bits.csv", capsys).out == "prediction\n" + "on\n" * row_count


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn xcs t.csv -o out.rules", "--label COLUMN"),
        ("learn xcs t.csv --label kid -o out.rules", "did you mean 'Kind'"),
        ("learn xcsf t.csv --label kind -o out.rules", "line 4, column 'Kind'"),
        ("learn xcs t.csv --label kind --runs 3 -o out.rules", "fitted once"),
        ("learn xcs t.csv --label kind --set populaton=9 -o out.rules", "'population'"),
        ("learn xcs mux6 --compact -o out.rules", "--compact is for a table"),
        ("predict m.rules new.csv", "no column 'weight'"),
        ("predict m.rules new.csv -o new.csv", "also uses it"),
        ("predict fern new.csv", "only a classifier"),
    ],
)
def test_error_prints_one_message(line, message, capsys):
    Path("m.rules").write_text("kind: classifier\nweight > 2 & size < 3 -> heavy\n")
    assert run_command(line.split()) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.rules").exists()
