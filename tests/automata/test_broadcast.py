"""The broadcast language: matching, persistence, instantaneous units and limits."""

import pytest

import prodsys as ps
from prodsys.automata import Broadcast


@pytest.mark.parametrize(
    ("strings", "signals"),
    [
        ("*1?00:11 1000", ["11"]),
        ("*1?00:11 10000", []),
        ("*100?:11 100", ["11"]),  # at the end, any suffix, or none
        ("*11s0:1s 1110", ["11"]),
        ("*x11s0:11s 001110", ["111"]),
        ("*▽01:▽▽ 1101", ["1111"]),
        ("*1x0:1x 10", ["1"]),  # a variable in the middle is empty, and so is one that is unbound
        ("*x0y:xy1 10", ["11"]),
        ("*1xy:x1 10", []),
        ("*1x:0x:x 10 0", ["0"]),  # the second argument cannot bind x again
        ("11*1:0*0:11 0", ["11"]),  # two units, after ignored text
        ("*1:0:11:00 1 0", []),  # instantaneous, so it expires with its inputs
        ("*1*::*:1 1", ["*1*::*:1"]),  # malformed units do nothing
        ("*:1:0", ["0"]),
        ("*:1:0 1", []),
        ("p1 1", ["p1"]),
        ("*1x::px 10 p0 p1", ["p1"]),
        ("*1::p? *1:p0 1 p0", ["p0"]),  # written after it is deleted
        ("*1:''*0 1", ["'*0"]),
        ("*'?:1 0", []),
        ("*'?:1 ?", ["1"]),
    ],
)
def test_step_produces_expected_signals(strings, signals):
    assert Broadcast(start=strings).run().signals == signals


def test_instantaneous_units_chain_within_one_step():
    system = Broadcast(["1 and 0 -> 10", "10 and 1 -> 11", "1 and 0s -> s", "111 -> 1", "111 -> 0"])
    assert system.run(0, "1 0 01").signals == ["0", "01", "1", "10", "11"]
    _, (state, fired) = system.trace(1, "111")
    assert state.signals == ["0", "1", "10", "11"]
    assert [str(match.rule) for match in fired][2:] == ["1 and 0 -> 10", "10 and 1 -> 11"]


def test_deleted_unit_stays_deleted_in_continued_run():
    system = Broadcast(["not 0 -> 11", "1 -> delete `'*':0?`"])
    state = system.run(start="1")
    assert state.signals == ["11"]
    assert system.run(start=state).signals == []


def test_seed_determines_random_choices():
    coin = Broadcast(["ps -> s"], "p0 p1", steps=40)
    first, repeated, other = ([step.state for step in coin.trace(seed=seed)] for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize(
    ("rules", "limit"), [(["1x -> 1xx"], "max_length"), (["1x -> 10x", "1x -> px"], "max_strings")]
)
def test_growth_beyond_limit_raises(rules, limit):
    with pytest.raises(ps.LimitError, match=limit):
        Broadcast(rules, "10", steps=100, max_strings=20).run()
