"""Ctrl-C, SIGTERM and cancellation keep the best result."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from prodsys.evolution.checkpoint import Checkpoint
from prodsys.evolution.optimizer import Optimizer
from prodsys.evolution.rule_search import RuleSearch
from tests.evolution.spelling import FITNESS, run_evolution, summarize_result


@pytest.fixture(autouse=True)
def default_sigint_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def send_sigint():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def create_stopping_fitness(stop, scores):
    def count_matches(system):
        scores.append(FITNESS(system))
        if len(scores) == 170:
            stop()
        return FITNESS(system)

    return count_matches


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("reason", ["interrupt", "cancel"])
def test_stopped_run_returns_the_best_and_resumes_exactly(tmp_path, workers, reason):
    scores, path, cancel = [], tmp_path / "run.json", threading.Event()
    fitness = create_stopping_fitness(cancel.set if reason == "cancel" else send_sigint, scores)
    result = run_evolution(fitness, generations=12, workers=workers, checkpoint=path, cancel=cancel)
    assert result.stopped_by == reason and result.score >= max(scores[:160])
    assert result.generations < 12
    resumed = run_evolution(generations=12, checkpoint=path)
    assert summarize_result(resumed) == summarize_result(run_evolution(generations=12))


def test_run_that_is_cancelled_in_advance_returns_the_start():
    cancel = threading.Event()
    cancel.set()
    result = run_evolution(seconds=1000, cancel=cancel)
    assert (result.stopped_by, result.best.run()) == ("cancel", "ubcdef")


@pytest.mark.parametrize(
    ("owner", "method_name"),
    [(Checkpoint, "write"), (RuleSearch, "postprocess_front"), (Optimizer, "create_result")],
)
def test_repeated_ctrl_c_does_not_lose_the_result(monkeypatch, tmp_path, owner, method_name):
    scores, path, method = [], tmp_path / "run.json", getattr(owner, method_name)

    def interrupt_again(*arguments, **keywords):
        if len(scores) >= 170:
            send_sigint()
        return method(*arguments, **keywords)

    monkeypatch.setattr(owner, method_name, interrupt_again)
    result = run_evolution(
        create_stopping_fitness(send_sigint, scores), seconds=99, checkpoint=path
    )
    assert result.stopped_by == "interrupt" and result.score >= max(scores[:169])
    assert len(json.loads(path.read_text())["history"]) == result.generations == 2


@pytest.mark.parametrize("interrupt_count", [1, 2])
def test_interrupted_postprocessing_reports_the_target_score_or_warns(monkeypatch, interrupt_count):
    calls = []

    def postprocess_front(self, front, rng):
        calls.append(front)
        if len(calls) <= interrupt_count:
            raise KeyboardInterrupt
        return [individual.genome for individual in front]

    monkeypatch.setattr(RuleSearch, "postprocess_front", postprocess_front)
    monkeypatch.setattr(RuleSearch, "uses_exact_fitness", False)
    monkeypatch.setattr(RuleSearch, "evaluate_fitness", lambda _, genome, seed: FITNESS(genome) / 9)
    result = run_evolution(generations=2)
    assert result.stopped_by == "interrupt"
    if interrupt_count == 1:
        assert (result.score, result.warning) == (FITNESS(result.best), None)
    else:
        assert "the score is an estimate" in result.warning


def test_sigterm_writes_the_checkpoint_and_terminates_the_program(tmp_path):
    program = f"""
import signal
from tests.evolution.spelling import run_evolution
stop = lambda generation: generation.number == 4 and signal.raise_signal(signal.SIGTERM)
run_evolution(seconds=99, callback=stop, checkpoint={str(tmp_path / "run.json")!r})
"""
    process = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2])
    assert process.returncode == -signal.SIGTERM
    assert len(json.loads((tmp_path / "run.json").read_text())["history"]) == 4
