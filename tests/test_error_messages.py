"""Errors for the calls that users of other programs try first."""

import re

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import XCS, draw_policy

MAPS = [[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, 1, 0]]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: ps.LSystem("F", iterations=3), "'steps'"),
        (lambda: ps.LSystem("F", productions=["F -> FF"]), "'rules'"),
        (lambda: ps.LSystem("F").render(height=9), "'size'"),
        (lambda: ps.IFS(MAPS, probabilities=[1, 1]), "'weights'"),
        (lambda: ps.IFS(MAPS).render(9, iterations=9), "'points' or 'steps'"),
        (lambda: ps.IFS(MAPS, cmap="viridis"), "'palette'"),
        (lambda: ps.EscapeTime(["z -> z^2 + pixel"], max_iter=9), "'steps'"),
        (lambda: ps.EscapeTime(["z -> z^2 + pixel"], bailout=4), "'test'"),
        (lambda: XCS(random_state=1), "'seed'"),
    ],
)
def test_keyword_of_another_program_suggests_its_equivalent(call, expected):
    with pytest.raises(ps.ProdsysError, match=f"did you mean {expected}[?]$"):
        call()


def test_unknown_keyword_is_not_suggested_for_itself():
    with pytest.raises(ps.ProdsysError, match="unknown setting 'size'") as error:
        ps.EscapeTime(["z -> z^2 + pixel"], size=9)
    assert str(error.value).count("size") == 1


@pytest.mark.parametrize("successor", [["FF", "F+F"], ("FF",), None])
def test_successor_in_a_dict_must_be_text(successor):
    with pytest.raises(ps.ProdsysError, match="the successor of 'F' must be text"):
        ps.LSystem("F", {"F": successor})


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: ps.LSystem("A", ["A(s) -> F(s)"]).render(9), "count is 0 there and 1 in the"),
        (lambda: ps.LSystem("A", ["A -> A+A", "A(s) -> F"], steps=1).render(9), "draws='A'"),
        (lambda: ps.IFS(np.zeros((2, 2, 3))), "a flattened matrix and then a translation"),
        (lambda: ps.IFS(MAPS, view=(-2, 1, -1, 1)), "order is not left,bottom,right,top"),
        (lambda: ps.EscapeTime(["z -> z^2 + pixel"], test="|z| < 2"), "write abs(...)"),
        (lambda: ps.parse('{"prodsys checkpoint": 1}'), "this is a checkpoint"),
        (lambda: XCS().learn("maze4"), "Maze.named('maze4')"),
        (lambda: draw_policy(XCS(), XCS()), "maze must be a Maze, got XCS"),
        (lambda: ps.list_settings("fern"), "system must be a System, got 'fern'"),
        (lambda: ps.use_listener(ps.Listener).__enter__(), "must be a Listener instance"),
    ],
)
def test_error_names_the_cause(call, expected):
    with pytest.raises(ps.ProdsysError, match=re.escape(expected)):
        call()


def test_rule_count_agrees_in_number():
    assert repr(ps.IFS(MAPS[:1])) == "<IFS of 1 rule>"
