"""Boolean benchmark functions and their optimal rule sets."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.environments import (
    Carry,
    CountOnes,
    Environment,
    MajorityOn,
    Multiplexer,
    Parity,
    ParityMultiplexer,
    named,
)


def select_data_bit(bits, address_bits):
    return int(bits[address_bits + int(bits[:address_bits], 2)])


def compute_parities(bits, size):
    return "".join(str(bits[i : i + size].count("1") % 2) for i in range(0, len(bits), size))


CASES = [
    (Multiplexer(11), lambda bits: select_data_bit(bits, 3), 16),
    (Parity(7, relevant=3), lambda bits: bits[:3].count("1") % 2, 8),
    (Carry(6), lambda bits: int(bits[:3], 2) + int(bits[3:], 2) > 7, 18),
    (MajorityOn(6), lambda bits: bits.count("1") > 3, 35),
    (CountOnes(9, 5), lambda bits: bits[:5].count("1") > 2, 20),
    (ParityMultiplexer(6, 2), lambda bits: select_data_bit(compute_parities(bits, 2), 2), 64),
]


@pytest.mark.parametrize(("task", "function", "condition_count"), CASES)
def test_answers_and_optimal_conditions_follow_the_definition(task, function, condition_count):
    rows, answers = task.cases
    assert answers.tolist() == [function("".join(map(str, row))) for row in rows.astype(int)]
    assert Environment.evaluate(task, task.answers).mean_return == 1000
    assert len(task.optimal_conditions) == condition_count
    is_covered = np.zeros(len(rows), dtype=bool)
    for pattern, answer in task.optimal_conditions.items():
        tests = [rows[:, i] == int(symbol) for i, symbol in enumerate(pattern) if symbol != "#"]
        is_covered |= (matches := np.all(tests, axis=0))
        assert set(answers[matches]) == {answer}
        for index in range(len(tests)):  # no test can be dropped
            assert set(answers[np.delete(tests, index, axis=0).all(axis=0)]) == {0, 1}
    assert is_covered.all()


def test_optimal_conditions_are_unknown_for_real_inputs_and_huge_sets():
    tasks = [Multiplexer(6, real=True), Parity(200), MajorityOn(101), Carry(200)]
    assert [task.optimal_conditions for task in tasks] == [None] * 4


def test_names_and_invalid_sizes():
    names = ["carry8", "Majority-On5", "count-ones20", "parity-mux6"]
    assert [len(named(name).inputs) for name in names] == [8, 5, 20, 18]
    with pytest.raises(ps.ProdsysError, match="size must be even, got 7"):
        Carry(7)
