"""The tag model of the iterated prisoner's dilemma."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.automata import Society
from prodsys.automata.tag_model.kernels import tabulate_games


@pytest.mark.parametrize(("tag_bits", "blind"), [(1, False), (5, False), (62, False), (3, True)])
def test_compiled_run_equals_reference_step(tag_bits, blind):
    society = Society(population=12, tag_bits=tag_bits, mutation=0.05, blind=blind)
    for seed in range(3):
        states = [state for state, _ in society.trace(6, seed=seed)]
        assert society.run(6, seed=seed) == states[-1] != states[0]


def test_payoffs_of_known_strategies():
    scores, cooperation = tabulate_games(4, (5, 3, 1, 0))
    tit_for_tat, defector, suspicious = 0b110, 0b000, 0b010
    assert (4 * scores[tit_for_tat, [tit_for_tat, defector, suspicious]]).tolist() == [12, 3, 10]
    assert 4 * scores[defector, tit_for_tat] == 8
    assert cooperation[defector, tit_for_tat] == 1 / 8


def test_cooperators_displace_defectors_only_with_tags():
    founders = ["0 -> 1, 111", "0 -> 0, 000"]
    for blind, expected in [(False, 1), (True, 0)]:
        society = Society(founders, steps=30, tag_bits=1, rounds=1, mutation=0, blind=blind)
        assert society.cooperation(seed=1)[-1] == expected


def test_longer_run_extends_shorter_run():
    society = Society(population=20)
    assert np.array_equal(society.cooperation(50, seed=1)[:20], society.cooperation(20, seed=1))


def test_more_founders_than_population_raises_limit_error():
    with pytest.raises(ps.LimitError, match="3 founders exceed population=2"):
        Society(["# -> 1, 111"] * 3, population=2, tag_bits=1).run()
