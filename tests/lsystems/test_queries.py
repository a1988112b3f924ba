import numpy as np
import pytest

import prodsys as ps


def test_queries_read_the_turtle_frame():
    system = ps.LSystem("F(2)-F?P(x,y)?H(x,y,z)[^?U(0,0,0)]?L(x,y)")
    assert system.run(0) == "F(2)-F?P(1,2)?H(1,0,0)[^?U(-1,0,0)]?L(0,1)"


def test_position_query_prunes_a_branch():
    rules = ["A > ?P(x,y) : y < 3 -> FA", "A -> %"]
    system = ps.LSystem("[A?P(x,y)]+F", rules)
    assert system.run(9) == list(system.trace(9))[-1].state == "[FFF]+F"


def test_queries_see_the_interpreted_word_up_to_a_cut():
    system = ps.LSystem("S[%?P(7,7)]?P(x,y)", interpretation=["S -> F(5)"])
    assert system.run(0) == "S[%?P(7,7)]?P(0,5)"


def test_environment_is_called_once_per_step():
    calls = []

    def get_heights(queries):
        calls.append((queries.step, queries.parameters[:, 1].tolist()))
        return queries.positions[:, 1]

    system = ps.LSystem("?E(0,8)F?E(0,9)", ["F -> FF"], environment=get_heights)
    assert system.run(2) == "?E(0,8)FFFF?E(4,9)"
    assert calls == [(0, [8, 9]), (1, [8, 9]), (2, [8, 9])]


@pytest.mark.parametrize(
    ("response", "message"),
    [(None, "must return numbers"), ([1], "shape"), ([1, np.nan], "finite")],
)
def test_invalid_environment_response_is_rejected(response, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.LSystem("?E(0)?E(0)", environment=lambda queries: response).run(1)


def test_saved_system_requires_its_environment():
    def get_heights(queries):
        return queries.positions[:, 1]

    text = ps.LSystem("F?E(0)", environment=get_heights, steps=0).to_text()
    assert "environment: required" in text
    for loaded in (ps.parse(text), ps.parse("format: 1\nkind: lsystem\naxiom: F?E(0)\nsteps: 0")):
        assert loaded.to_text() == text
        with pytest.raises(ps.ProdsysError, match=r"replace\(environment="):
            loaded.run()
        assert loaded.replace(environment=get_heights).run() == "F?E(1)"


def test_system_without_an_environment_keeps_its_parameters():
    system = ps.LSystem("F?E(7)", steps=1)
    assert system.run() == ps.parse(system.to_text()).run() == "F?E(7)"
