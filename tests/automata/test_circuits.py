"""Circuits with fixed and with variable wiring."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.automata import Circuit, Mechanism, VariableCircuit, Wiring

NOT_RULES = ["not(0) -> 1", "not(1) -> 0"]


def test_compiled_run_equals_reference_step():
    rng = np.random.default_rng(2)
    names = ["a", "b", *(f"s{index}" for index in range(8))]
    for _ in range(40):
        parts = [
            f"m{index % 3}({', '.join(rng.choice(names, 1 + index % 3))}) -> s{index}"
            for index in range(8)
        ]
        base = ["m0(1) -> 0", "m1(1#) : n == 1 -> 1", "m2(###) : n > 1 -> 0"]
        circuit = Circuit(base, Wiring(parts, "a b"), start=rng.choice(names, 4))
        circuit = circuit.with_rules([*(circuit.random_rule(rng) for _ in range(6)), *base])
        assert [circuit.run(n) for n in range(7)] == [state for state, _ in circuit.trace(6)]


def create_doubling_circuit(levels):
    """Nest procedures that each chain two instances of the previous one."""
    names = ["not", *(f"p{level}" for level in range(levels))]
    procedures = {
        f"p{level}": Wiring([f"{name}(a) -> m", f"{name}(m) -> z"], "a", "z")
        for level, name in enumerate(names[:-1])
    }
    return Circuit(NOT_RULES, Wiring([f"{names[-1]}(x) -> y"], "x"), procedures)


def test_procedure_instances_have_separate_signals():
    expected = {"x": 1, "y.m.m": 0, "y.m": 1, "y.z.m": 0, "y": 1}
    assert create_doubling_circuit(2).run(9, "x") == expected


def test_oversized_hierarchy_raises():
    with pytest.raises(ps.LimitError, match="rules"):
        create_doubling_circuit(60)


def run_variable_circuit(rules, start, steps=1, **options):
    return list(map(str, VariableCircuit(rules, start, steps=steps, **options).run()))


def test_inputs_are_resolved_at_each_step():
    reader = ["00 1", "00 0", "11(00)"]
    assert run_variable_circuit(["11, * -> copy, retag 1#"], reader) == ["10 1", "00 0", "11(00) 1"]
    assert run_variable_circuit(["11, * -> copy, remove"], reader, 2) == ["11(00) 0"]
    assert run_variable_circuit(["11, * -> copy, remove", "11 -> 111"], reader, 3) == ["11(00) 111"]


def test_truncated_description_creates_nothing():
    def list_created(description):
        return run_variable_circuit(["11, * -> create"], [f"00 {description}", "11(00)"])[2:]

    description = Mechanism.parse("01(1#, 00)").description
    assert list_created(description) == ["01(1#, 00)"]
    for end in range(len(description)):
        assert list_created(description[:end]) == []


def test_self_replication_raises_at_limit():
    start = [f"00 {Mechanism.parse('11(00)').description}", "11(00)"]
    assert len(run_variable_circuit(["11, * -> create"], start, 5)) == 1 + 2**5
    with pytest.raises(ps.LimitError, match="max_mechanisms is 100"):
        run_variable_circuit(["11, * -> create"], start, 50, max_mechanisms=100)
