"""Finite and fuzzy state machines."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.automata import FuzzyMachine, StateMachine
from prodsys.environments import Maze, Multiplexer


def sample_machine(machine_class, rng):
    inputs, outputs = rng.integers(1, 4, size=2)
    template = machine_class(inputs=inputs, outputs=outputs, memory=rng.integers(4))
    return template.with_rules([template.random_rule(rng) for _ in range(rng.integers(9))])


@pytest.mark.parametrize("machine_class", [StateMachine, FuzzyMachine])
def test_compiled_run_equals_reference_step(machine_class):
    rng = np.random.default_rng(1)
    for _ in range(60):
        machine = sample_machine(machine_class, rng)
        tape = rng.random((30, machine.inputs)).round(0 if machine_class is StateMachine else 1)
        states = [state for state, _ in machine.trace(start=tape)]
        expected = np.array([state.output for state in states[1:]])
        assert machine.respond(tape) == pytest.approx(expected)
        resumed = machine.run(start=machine.run(11, tape))
        assert resumed.memory == pytest.approx(states[-1].memory)
        assert (machine.respond([tape[::-1], tape])[1] == machine.respond(tape)).all()


def test_fuzzy_rule_uses_remaining_activation():
    machine = FuzzyMachine(["10 -> 10", "#1 -> 01 : 0.5"], inputs=2, outputs=2)
    assert machine.respond([0.8, 0.4])[0] == pytest.approx([0.6, 0.4 * 0.4 * 0.5])


def test_named_states_work_in_both_machines():
    rules = ["1, shut -> 0, open", "0, open -> 1, shut"]
    for machine_class in (StateMachine, FuzzyMachine):
        turnstile = machine_class(rules, states="shut open")
        assert turnstile.respond([0, 1, 1, 0, 0])[:, 0].tolist() == [0, 0, 0, 1, 0]
        assert "\n".join(rules) in turnstile.to_text()
    assert turnstile.run(start=[0.25]).memory == (0.75, 0.25)


def test_with_rules_recompiles():
    machine = StateMachine(["1 -> 1"])
    assert machine.respond("1") == 1
    assert machine.with_rules(["0 -> 1"]).respond("1") == 0


@pytest.mark.parametrize("tape", [[0.5], [np.nan], [[0, 1]], [[0], [0, 1]], None, "012"])
def test_invalid_tape_raises(tape):
    with pytest.raises(ps.ProdsysError):
        StateMachine(["1 -> 1"]).respond(tape)


def test_run_beyond_tape_raises():
    with pytest.raises(ps.ProdsysError, match="longer tape"):
        StateMachine(start="01").run(3)


def test_environment_passes_memory_between_steps():
    maze = Maze("OOOOO\nO..OO\nOO.FO\nOOOOO")
    east_then_south = [f"{'#' * 16}, 0 -> 010, 1", f"{'#' * 16}, 1 -> 100, 0"]
    steps, _ = maze.simulate_episodes(StateMachine(east_then_south, inputs=16, outputs=3, memory=1))
    assert steps.tolist() == [3, 3, 1]


def test_machine_evolves_toward_behaviour_target():
    target = ps.targets.Behaviour(Multiplexer(3))
    assert ps.evolve(StateMachine(inputs=3), target, generations=40, seed=1, workers=1).score == 1
