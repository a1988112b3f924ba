import csv

import pytest
from PIL import Image

import prodsys as ps
from prodsys.cli.app import run_command

SMALL_DATASET = ["--classes", "2", "--images", "3", "--size", "48", "--seed", "1"]


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}


def test_dataset_is_labelled_and_independent_of_the_worker_count(tmp_path):
    for workers in "13":
        options = ["-o", str(tmp_path / workers), "--workers", workers]
        assert run_command(["dataset", *options, *SMALL_DATASET]) == 0
    directory = tmp_path / "1"
    assert read_files(directory) == read_files(tmp_path / "3")
    rows = list(csv.DictReader((directory / "labels.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == list("000111")
    assert len({(directory / row["file"]).read_bytes() for row in rows}) == 6
    with Image.open(directory / rows[0]["file"]) as picture:
        assert (picture.size, picture.mode) == ((48, 48), "L")
        assert picture.getextrema() == pytest.approx((0, 255), abs=40)
    assert ps.load(directory / "rules/000000.rules") != ps.load(directory / "rules/000001.rules")


def test_non_empty_directory_is_rejected_and_unchanged(tmp_path, capsys):
    (tmp_path / "labels.csv").write_text("mine")
    assert run_command(["dataset", "-o", str(tmp_path), *SMALL_DATASET]) == 1
    assert "not empty" in capsys.readouterr().err
    assert list(read_files(tmp_path).values()) == [b"mine"]
