"""Models saved in format 1 open in every release. Files in stored/ must never change."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers.agents import LEARNER_CLASSES, Agent
from prodsys.cli.app import run_command
from prodsys.environments import Maze, Table, named
from prodsys.environments.features import EncodedRows

STORED = Path(__file__).parent / "stored"
RECORDS = json.loads((STORED / "records.json").read_text(encoding="utf-8"))
LEARNER_NAMES = [name for name, record in RECORDS.items() if "settings" in record]

NUMBERS = np.arange(120).reshape(60, 2) * [0.37, 0.61] % 1
MIXED = [[a, b if b < 0.8 else None, ["sun", "light rain"][int(9 * a) % 2]] for a, b in NUMBERS]
TABLES = {
    "halves": lambda: Table(NUMBERS, NUMBERS[:, 0] > NUMBERS[:, 1]),
    "product": lambda: Table(NUMBERS, NUMBERS.prod(axis=1)),
    "mixed": lambda: Table(MIXED, np.where(NUMBERS[:, 0] > 0.5, "go", "stay")),
    "rare": lambda: Table(np.arange(8)[:, None] >> np.arange(3) & 1, [0] * 7 + [1], balance=False),
}
CORRUPT_VALUES = ["", *"-1 0 2 63 64 999 1e18 1e300 -1e300 0.5 nan 1,1 #".split()]  # noqa: SIM905


def create_task(name):
    return TABLES[name]() if name in TABLES else named(name)


def predict_recorded_rows(model, record):
    rows = EncodedRows.from_array(
        np.array(record["rows"], float), create_task(record["task"]).inputs
    )
    return model.predict(rows).tolist()


def corrupt_text(text, rng):
    """Replace a number or a word, delete or duplicate a line, or truncate the text."""
    lines = text.splitlines()
    index, uniform = rng.randrange(len(lines)), rng.random()
    if uniform < 0.05:
        return text[: rng.randrange(len(text))]
    if uniform < 0.2:
        lines[index : index + 1] = [lines[index]] * rng.choice([0, 2])
    elif tokens := list(re.finditer(r"[\d.]+" if uniform < 0.8 else r"\w+|\S", lines[index])):
        start, end = rng.choice(tokens).span()
        new = rng.choice(CORRUPT_VALUES if uniform < 0.9 else re.findall(r"\w+|\S", text))
        lines[index] = lines[index][:start] + new + lines[index][end:]
    return "\n".join(lines)


def test_every_learner_has_a_stored_model():
    classes = {name: LEARNER_CLASSES.lookup(name) for name in LEARNER_CLASSES}
    built_in = {name for name, cls in classes.items() if cls.__module__.startswith("prodsys.")}
    assert {Agent.load(STORED / f"{name}.rules").name for name in LEARNER_NAMES} == built_in


@pytest.mark.parametrize("name", RECORDS)
def test_stored_model_gives_its_recorded_predictions(name):
    record = RECORDS[name]
    assert predict_recorded_rows(ps.load(STORED / f"{name}.rules"), record) == pytest.approx(
        record["answers"]
    )


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_stored_learner_keeps_its_settings_and_resumes(name):
    agent, record = Agent.load(STORED / f"{name}.rules"), RECORDS[name]
    settings = agent.settings if isinstance(agent.settings, dict) else agent.settings.to_dict()
    assert record["settings"].items() <= settings.items()
    assert predict_recorded_rows(agent, record) == pytest.approx(record["answers"])
    before = agent.system
    assert agent.learn(create_task(record["task"]), 40).trials == record["trials"] + 40
    assert agent.system.rules != before.rules


def test_new_process_loads_every_kind():
    kinds = {ps.load(path).kind: str(path) for path in STORED.glob("*.rules")}
    for kind, path in kinds.items():
        process = subprocess.run(
            [sys.executable, "-m", "prodsys", "show", path], capture_output=True, text=True
        )
        assert f"kind: {kind}" in process.stdout, process.stderr


@pytest.mark.parametrize("name", ["holland", "scs", "ocs"])
def test_predict_command_runs_message_systems(name, tmp_path, capsys):
    np.savetxt(table := tmp_path / "rows.csv", RECORDS[name]["rows"], "%d", ",")
    assert run_command(["predict", str(STORED / f"{name}.rules"), str(table)]) == 0
    assert capsys.readouterr().out.split()[1:] == [*map(str, RECORDS[name]["answers"])]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow from values such as 1e300
@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_corrupt_learner_is_rejected_or_still_trains(name):
    text, rng = (STORED / f"{name}.rules").read_text(encoding="utf-8"), random.Random(1)
    task, rejected_count = create_task(RECORDS[name]["task"]), 0
    for _ in range(20):
        try:
            agent = Agent.from_system(ps.parse(corrupt_text(text, rng))).learn(task, 5)
        except ps.ProdsysError:
            rejected_count += 1
        else:
            assert ps.parse(agent.system.to_text()).kind == agent.system_kind
    assert 0 < rejected_count < 20


def test_corrupt_maze_is_rejected_or_solvable():
    rng, rejected_count = random.Random(1), 0
    for _ in range(200):
        try:
            maze = Maze(corrupt_text(str(Maze.named("woods101")), rng))
        except ps.ProdsysError:
            rejected_count += 1
        else:
            assert 1 <= maze.optimal_steps <= maze.mean_steps(lambda rows: [0] * len(rows))
    assert 0 < rejected_count < 200
