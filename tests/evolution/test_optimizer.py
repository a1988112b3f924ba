"""The ask-and-tell interface."""

import math

import pytest

import prodsys as ps
from prodsys.evolution import Optimizer
from tests.evolution.spelling import FITNESS, START, run_evolution, summarize_result


def test_told_scores_give_the_generations_of_evolve():
    optimizer, expected = Optimizer(START, seed=1), run_evolution(generations=12)
    for _ in range(12):
        optimizer.tell([FITNESS(system) for system in optimizer.ask()])
    result = optimizer.get_result()
    assert list(result.history) == list(expected.history)
    assert result.improvements == expected.improvements
    assert (result.score, result.stopped_by) == (FITNESS(result.best), "caller")


@pytest.mark.parametrize("evaluate", [False, True])
def test_target_scores_give_the_result_of_evolve(evaluate):
    optimizer = Optimizer(START, FITNESS, seed=1)
    while optimizer.generation < 7:
        assert all(isinstance(system, type(START)) for system in optimizer.ask(evaluate=evaluate))
        optimizer.tell()
        result = optimizer.get_result()
    assert summarize_result(result) == summarize_result(run_evolution(generations=7))


def test_repeated_ask_returns_the_same_systems():
    optimizer = Optimizer(START, seed=1)
    for _ in range(7):
        systems = optimizer.ask()
        assert optimizer.ask() == systems
        optimizer.tell(map(FITNESS, systems))


def test_none_and_nan_are_failures():
    optimizer = Optimizer(START, seed=1, islands=1, population=4)
    systems = optimizer.ask()
    optimizer.tell([None, math.nan, -3, math.inf, -5])
    result = optimizer.get_result()
    assert (result.best, result.score, result.failures) == (systems[2], -3, 3)


def test_rejected_tell_can_be_repeated():
    optimizer = Optimizer(START, seed=1, islands=1, population=2)
    with pytest.raises(ps.ProdsysError, match=r"needs a preceding call to ask\(\)"):
        optimizer.tell([])
    optimizer.ask()
    with pytest.raises(ps.EvaluationError, match="no result before the first call to tell"):
        optimizer.get_result()
    for scores, message in [
        ([1, 2], "needs 3 scores, .* got 2"),
        ([1, 2, "3"], "must be a number"),
        ([1, 2, (3, 4)], "number of objectives"),
        (None, "without a target needs scores"),
    ]:
        with pytest.raises(ps.ProdsysError, match=message):
            optimizer.tell(scores)
    optimizer.tell([1, 2, 3])
    assert (optimizer.get_result().score, optimizer.get_result().evaluations) == (3, 3)
