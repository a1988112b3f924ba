"""Behaviour shared by all kinds of automata."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import prodsys as ps
from prodsys.automata import (
    Broadcast,
    Cellular,
    Circuit,
    FuzzyMachine,
    Society,
    StateMachine,
    VariableCircuit,
    Wiring,
)
from prodsys.cli.app import run_command

PROCEDURE = Wiring(["xor(a, b) -> t", "xor(t, t) -> out"], "a b", "out")
SYSTEMS = [
    StateMachine(
        ["1#, off * -> 1, on 1", "#1, on 1 -> 0, ###"],
        inputs=2,
        memory=3,
        states="off on idle",
        start="10 01 11",
    ),
    StateMachine(["* -> 1"], start="01"),
    FuzzyMachine(
        ["1, calm -> 1, wild : 0.1", "*, *1 -> 0, ##"], states="calm wild", start=[1 / 3, 1]
    ),
    FuzzyMachine(["*, * -> 1, * : 0.5"], memory=1, start="0.5"),
    Cellular(
        ["* : n == 3 -> 1"], ".O\nOO", steps=4, grid="7x5", wrap=False, density=0.2, palette="ember"
    ),
    Cellular.elementary(110, [0, 1, 1, 0, 1], steps=4),
    Circuit(
        ["xor(01) -> 1", "xor(##) : n > 1 -> 0"],
        Wiring(["Half(p, q) -> r"], "p q"),
        {"Half": PROCEDURE},
        "q r.t",
        steps=3,
    ),
    VariableCircuit(
        ["1#, * -> copy, retag #1", "* 0 -> 1"], ["00 1", "10(00, 1#)"], steps=3, max_mechanisms=50
    ),
    Broadcast(
        ["0x -> `'*x':1`", "not 1 -> p1", "1 -> delete p?", "0s and 1 -> s"], "01 00 *1:0", steps=5
    ),
    Society(
        ["0#1 -> 010, 110", "### -> 000, 000"], steps=5, population=6, tag_bits=3, mutation=0.1
    ),
]
EVOLVABLE_SYSTEMS = [system for system in SYSTEMS if system.kind != "cgp_v"]
each_system = pytest.mark.parametrize("system", SYSTEMS, ids=lambda system: system.kind)


@each_system
def test_saved_system_round_trips(system, tmp_path, capsys):
    system.save(path := tmp_path / "saved.rules")
    loaded = ps.load(path)
    assert loaded == system
    assert loaded.rules == system.rules
    *_, last = system.trace(seed=4)
    assert np.all(loaded.run(seed=4) == last.state)
    assert run_command(["show", str(path)]) == 0
    assert ps.parse(capsys.readouterr().out) == system


@each_system
def test_invalid_rule_object_raises(system):
    with pytest.raises(ps.ProdsysError, match="rule '0110 -> 7'"):
        system.with_rules([ps.Rule("0110", "7")])


@pytest.mark.parametrize("system", EVOLVABLE_SYSTEMS, ids=repr)
def test_random_and_mutated_rules_round_trip(system):
    rng = np.random.default_rng(0)
    rules = [system.mutate_rule(system.random_rule(rng), rng) for _ in range(40)]
    changed = system.with_rules(rules)
    assert list(ps.parse(changed.to_text()).rules) == rules


@pytest.mark.parametrize("system", EVOLVABLE_SYSTEMS, ids=repr)
def test_evolution_produces_runnable_systems(system):
    def count_rules(candidate):
        candidate.run()
        return len(candidate.rules)

    result = ps.evolve(
        system, count_rules, generations=8, islands=1, population=8, seed=1, workers=1
    )
    assert len(result.best.rules) > len(system.rules)


def test_parse_imports_automata_lazily():
    script = "import prodsys as ps; print(ps.parse('kind: State Machine\\n1 -> 0').kind)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "state_machine\n"


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("state_machine", "memory: 2\n1, 0 -> 1, 00", "line 3.*2 for the memory"),
        ("state_machine", "states: idle, busy\n1, idel -> 1, busy", "did you mean 'idle'"),
        ("state_machine", "states: a, a", "named twice"),
        ("state_machine", "1 -> *", "output must consist of 0 and 1"),
        ("state_machine", "1 -> 1 : 0.5", "takes no weight"),
        ("state_machine", "inputs: 2\nstart: 101", "shape"),
        ("state_machine", "memory: 40", "at most 16"),
        ("fuzzy_machine", "1 -> 1 : 2", "at most 1"),
        ("fuzzy_machine", "start: 0.5 1.5", "from 0 to 1"),
        ("cellular", "010 -> 1", "or 9 for the neighbourhood moore"),
        ("cellular", "0 : m > 1 -> 1", "unknown name 'm'"),
        ("cellular", "0 -> 2", "0 or 1"),
        ("cellular", "radius: 2", "at most 13"),
        ("cellular", "neighbourhood: more", "did you mean 'moore'"),
        ("cellular", "grid: 1000000", "limit"),
        ("cellular", "grid: 2\n[start]\nOOO", "3x1 cells does not fit"),
        ("cellular", "[start]\n.OQ", "not 'Q'"),
        ("cgp", "f(1) -> 0", r"\[wiring\]"),
        ("cgp", "f(1) -> 0\n[wiring]\nf(b) -> a", "unknown signal 'b'"),
        ("cgp", "f(1) -> 0\n[wiring]\nf(a) -> a\nf(a) -> a", "two sources"),
        ("cgp", "f(11) -> 0\n[wiring]\nf(a) -> a", "wired to 1 input,"),
        ("cgp", "f(1) -> 0\ng(0) -> 1\n[wiring]\nf(a) -> a", "no part.*'g'"),
        ("cgp", "f(1) -> 0\n[wiring]\nf(a) -> a\ng(a) -> b", "unknown mechanism 'g'"),
        ("cgp", "f(1) -> 0\n[wiring]\nf(a) -> a, b", "writes 1"),
        ("cgp", "[wiring]\np() -> a\n[p]\noutputs: b\np() -> b", "contains itself"),
        ("cgp_v", "00 -> create\n[start]\n00", "must test that input"),
        ("cgp_v", "00, 1 -> crate\n[start]\n00", "did you mean 'create'"),
        ("cgp_v", "[start]\n00(1)", "tags must have 2 bits"),
        ("broadcast", "12 -> 1", "consist of 0 1"),
        ("broadcast", "1 -> *1", "needs a quote"),
        ("broadcast", "not 1 and 0 -> 1", "a rule must be"),
        ("society", "payoffs: 1, 2", "four numbers"),
        ("society", "tag_bits: 2\n0# -> 01, 1#0", "consist of 0 and 1"),
        ("society", "population: 1", "at least 2"),
    ],
)
def test_invalid_text_names_the_cause(kind, text, cause):
    with pytest.raises(ps.ProdsysError, match=cause):
        ps.parse(f"kind: {kind}\n{text}")


@each_system
def test_signature_lists_every_setting(system):
    parameters = inspect.signature(type(system)).parameters
    assert parameters.keys() >= system.settings.get_specs().keys()


def test_misspelt_keyword_suggests_the_setting():
    with pytest.raises(ps.ProdsysError, match="did you mean 'rounds'"):
        Society(round=3)


def test_settings_are_accepted_by_position():
    systems = [
        Cellular([], "O", 7),
        Cellular.elementary(30, "O", 7),
        Cellular.life("B3/S23", "O", 7),
        Circuit(["not(0) -> 1"], Wiring(["not(a) -> a"]), None, (), 7),
        variable := VariableCircuit([], ["0"], 7, 20),
        broadcast := Broadcast([], "1", 7, 20, 30),
        Society([], 7),
        machine := StateMachine([], 2, 3, 4, "off on", "01" * 7),
    ]
    assert {system.steps for system in systems} == {7}
    assert (variable.settings.max_mechanisms, broadcast.settings.max_strings) == (20, 20)
    assert broadcast.settings.max_length == 30
    assert (machine.inputs, machine.outputs, machine.memory) == (2, 3, 4)
