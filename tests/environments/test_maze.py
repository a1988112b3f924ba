"""Mazes: published optima, exact evaluation and the text format."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.environments import Environment, Maze, named

SMALL = "OOOOO\nO..FO\nO.OOO\nOOOOO"


def move_east(rows):
    return np.full(len(rows), 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("woods1", 1.6875),
        ("woods2", 1.6875),
        ("woods7", 2.1844),
        ("woods14", 9.5),
        ("Maze 4", 3.5),
        ("maze5", 4.6111),
        ("maze6", 5.1944),
    ],
)
def test_standard_mazes_have_their_published_optima(name, expected):
    assert Maze.named(name).optimal_steps == pytest.approx(expected, abs=1e-4)


def test_truncated_episode_counts_as_max_steps():
    result = Maze(SMALL, max_steps=9).evaluate(move_east)
    assert result.mean_steps == (2 + 1 + 9) / 3
    assert result.capped == pytest.approx(1 / 3)


@pytest.mark.parametrize(("max_steps", "expected"), [(1, 2 / 3), (2, 1 / 3)])
def test_arrival_on_the_last_step_is_not_a_truncation(max_steps, expected):
    assert Maze(SMALL, max_steps=max_steps).evaluate(move_east).capped == pytest.approx(expected)


@pytest.mark.parametrize("memory", [0, 1])
def test_exact_evaluation_agrees_with_rollouts(memory):
    maze, wildcards = Maze.named("woods1", max_steps=7), "#" * 16
    rules = [f"{wildcards} -> 6"]
    if memory:
        rules = [f"{wildcards}0 -> 6 / 1", f"{wildcards}1 -> 4 / 0"]
    policy = ps.Classifier(rules, maze.inputs, maze.actions, memory=memory)
    exact, sampled = maze.evaluate(policy), Environment.evaluate(maze, policy, episodes=1500)
    assert 0 < exact.capped < 1
    assert sampled.mean_steps == pytest.approx(exact.mean_steps, abs=0.2)
    assert sampled.capped == pytest.approx(exact.capped, abs=0.04)


@pytest.mark.parametrize(
    "text",
    [
        SMALL.lower(),
        "\ufeff" + SMALL.replace("\n", "  \r\n\r\n"),
        "My first maze\n\n" + SMALL,
        "Maze 4\n" + SMALL,
        "# Woods\n" + SMALL,
        f"```text\n{SMALL}\n```",
        SMALL.replace("O", "#"),
        "Drawn with blanks\n" + SMALL.replace("O", "#").replace(".", " "),
        "\n".join(",".join(row) for row in SMALL.split()),
        "\n".join("|".join(row) for row in SMALL.split()),
        "\n".join("    " + " ".join(row) for row in SMALL.split()),
    ],
)
def test_format_variants_give_the_same_maze(text):
    assert str(Maze(text)) == SMALL


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL.replace("O.OOO", "O.OO"), "line 3 has 4 cells"),
        (SMALL.replace("O.OOO", "O.0OO"), "line 3: '0'"),
        ("OOXOO\n" + SMALL, "line 1: 'X'"),
        (SMALL.replace("F", "."), "needs a free cell"),
        ("OOOOO\nOFO.O\nOOOOO", "row 2, column 4"),
        ("OOOOO\nO. FO\nOOOOO", "line 2 has 4 cells"),
        ("O O O\nO   F\nO O O", "line 2 has 2 cells"),
        ("S.A.B\n" + SMALL, "line 1: 'S'"),
        ("maze4", "Maze.named"),
        ("OOOO\nO.FO\nOOOO\n\nOOOO\nOF.O\nOOOO", "line 5 starts a second maze"),
        ("*****\n*..F*\n*****", "write an obstacle as O"),
        ("O,O,O,O,O\nO,,,F,O\nO,O,O,O,O", "has empty cells"),
    ],
)
def test_invalid_maze_is_rejected_with_its_location(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Maze(text)


def test_environments_are_created_by_name_or_path(tmp_path):
    (path := tmp_path / "maze.txt").write_text(SMALL, encoding="utf-16")
    assert str(named(str(path))) == SMALL
    assert len(named("MUX-11").inputs) == 11
    assert not named("real-mux6").inputs.are_bits
    with pytest.raises(ps.ProdsysError, match="did you mean 'maze4'"):
        named("mase4")
