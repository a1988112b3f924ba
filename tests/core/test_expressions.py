"""Parsing, printing and evaluation of expression trees."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prodsys as ps
from prodsys.core.expressions import Name, Number, make_call, negate_expression, parse_expression
from prodsys.core.expressions.evaluator import check_expression, evaluate, evaluate_finite

OPERATORS = ["+", "-", "*", "/", "%", "^", "<", ">=", "=", "==", "!=", "&&", "||", ",", "max"]

trees = st.recursive(
    st.floats(allow_nan=False, allow_infinity=False).map(Number) | st.just(Name("x")),
    lambda tree: (
        st.builds(make_call, st.sampled_from(OPERATORS), tree, tree)
        | st.builds(make_call, st.sampled_from(["!", "sin"]), tree)
        | tree.map(negate_expression)
    ),
)


@given(trees)
def test_printing_and_parsing_are_inverse(tree):
    assert parse_expression(str(tree)) == tree


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2", -4),
        ("-2^2", -4),
        ("x^3^2", 512),
        ("2*x**2", 8),
        ("x^-1", 0.5),
        ("8 - x - 1", 5),
        ("8/x/2", 2),
        ("x = 2 & !(x > 3 | x < 1)", 1),
        ("x == 1 || x != 1 && 0", 0),
        ("(x > 1) + (x > 0)", 2),
        ("3 − x∧2", -1),
        ("-7 % 3", 2),
        ("if(x > 1, 5, 1/0)", 5),
    ],
)
def test_operator_precedence_and_associativity(text, value):
    assert evaluate_finite(parse_expression(text), {"x": 2.0}) == value


def test_evaluation_broadcasts_over_arrays():
    values = evaluate(parse_expression("max(x, 2)*y"), {"x": np.array([1.0, 3.0]), "y": 2.0})
    assert values.tolist() == [4, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/(x - 2)", "division by zero"),
        ("sqrt(-x)", "undefined"),
        ("10^(x*200)", "infinite"),
        ("x +", "ends too soon"),
        ("2x", "unexpected 'x'"),
        ("xx", "unknown name 'xx'; did you mean 'x'"),
        ("sine(x)", "did you mean 'sin'"),
        ("sin(x, x)", "sin takes 1"),
        ("__import__('os')", "cannot read"),
        ("-" * 5000 + "x", "nested"),
        ("+".join("x" * 5000), "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_their_cause(text, message):
    with pytest.raises(ps.ProdsysError, match=message):
        check_expression(tree := parse_expression(text), ["x"])
        evaluate_finite(tree, {"x": 2.0})


def test_tree_of_maximum_depth_prints_hashes_and_evaluates():
    tree = parse_expression("sin(" * 199 + "x" + ")" * 199)
    reparsed = parse_expression(str(tree) + " ")  # the space bypasses the parser's cache
    assert reparsed == tree and hash(reparsed) == hash(tree)
    assert evaluate(tree, {"x": 0.0}) == 0


def test_evaluation_releases_its_arrays_without_the_garbage_collector():
    expression, values = parse_expression("x + 1"), np.zeros(3)
    reference = weakref.ref(values)
    evaluate(expression, {"x": values})
    del values
    assert reference() is None
