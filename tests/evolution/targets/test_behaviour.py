import numpy as np
import pytest

import prodsys as ps
from prodsys.environments import Maze, Multiplexer
from prodsys.evolution.targets import Behaviour

ROWS = np.arange(100.0)[:, None]


@pytest.mark.parametrize(
    ("arguments", "poor_score", "acceptable_score"),
    [
        ((Multiplexer(6),), 0.53, 0.6),
        ((ROWS, ["common"] * 90 + ["rare"] * 10), 0.9, 0.95),
        ((ROWS, ROWS[:, 0] * 0.37), 0.05, 0.2),
        ((Maze.named("woods1"),), 0.4, 0.6),
    ],
)
def test_warning_threshold_depends_on_the_task(arguments, poor_score, acceptable_score):
    target = Behaviour(*arguments)
    assert "poor fit" in target.diagnose_result(None, poor_score)
    assert target.diagnose_result(None, acceptable_score) is None


def test_unpredictable_labels_give_a_warning():
    target = Behaviour([[0], [1]] * 20, ["a", "a", "b", "b"] * 10)
    result = ps.evolve(ps.Classifier, target, generations=2, seed=1, workers=1)
    assert "its score is 0.5, and a constant prediction scores 0.5" in result.warning
