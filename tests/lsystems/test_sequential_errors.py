"""Errors and limits of L-systems with statements, subsystems and decomposition."""

import signal
from itertools import islice

import pytest

import prodsys as ps
from prodsys.lsystems import LSystem


@pytest.mark.parametrize(
    ("text", "message", "line", "column"),
    [
        ("[start]\nn = 1\nn = = 2", "cannot read 'n = = 2'", 4, 5),
        ("[start]\nn++", "write `n \\+= 1`", 3, 2),
        ("[start]\nfor i in a {}", "the only loop is `while", 3, 5),
        ("[functions]\nf(x) = x*x", "not a formula", 3, 2),
        ("modules: Leaf\nA -> F Leef(1)", "did you mean 'Leaf'", 3, 8),
        ("modules: Leaf\nA -> F[leaf(1)]", "did you mean 'Leaf'", 3, 8),
        ("[start]\nwhile 1 {", "ends too soon", 3, 9),
        ("[start]\nn = 1\n\n  m = nn + 1", "unknown name 'nn'", 5, 7),
        ("[start]\nprintf(1)", "unknown statement 'printf'", 3, 1),
        ("constants: k=1\n[before step]\nk = 2", "k is a constant", 4, 1),
        ("A : {x = 1 y} -> B", "cannot read", 2, 12),
        ("A : {x = 1} -> B(y)", "unknown name 'y'", 2, 18),
        ("A : y {y = 1} -> B", "unknown name 'y'", 2, 5),
        ("A -> B : p", "unknown name 'p'", 2, 10),
        ("A -> B(a)\n[variables]\na = [1, 2]", "a is an array with 1 index", 2, 8),
        ("A -> B(a[0])\n[variables]\na = 1", "a is no array", 2, 8),
        ("A -> B(a[0])", "there are no arrays", 2, 1),
        ("[variables]\na = [[1], [2, 3]]", "all of one length", 3, 1),
        ("[variables]\na = 1\na = 2", "already defined", 4, 1),
        ("[variables]\na = zeros(1e5, 1e5)", "at most 1,000,000 elements", 3, 1),
        ("[functions]\nsin = spline((0, 0), (1, 1))", "already defined", 3, 1),
        ("[functions]\nf = spline((1, 0), (0, 1))", "from left to right", 3, 1),
        ("[functions]\nf = 3", "expected control points", 3, 1),
        ("[each step]\nn += 1", "unknown section", 2, 1),
        ("[start]\nsrand = 1", "cannot be assigned", 3, 1),
        ("modules: 1a", "must be identifiers", 2, 1),
        ("variables: n=1", "below a line", 2, 1),
        ("[subsystem 0]\nA -> B", "at least 1", 2, 1),
        ("angle: 2 +", "ends too soon", 2, 10),
        ("constants: k=j", "constant", 2, 1),
    ],
)
def test_errors_name_their_position(text, message, line, column, tmp_path):
    (path := tmp_path / "model.rules").write_text(f"axiom: A\n{text}\n")
    with pytest.raises(ps.ProdsysError, match=message) as caught:
        ps.load(path)
    assert (caught.value.source, caught.value.line, caught.value.column) == (
        str(path),
        line,
        column,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B(a[2])", "from 0 to 1, got 2"),
        ("A : {a[-1] = 0} -> B", "from 0 to 1, got -1"),
        ("A -> B(log(a[0]))", "'log.a.0..' is infinite"),
        ("A -> B(1 + 1/a[0])", "division by zero|is infinite"),
        ("A : sqrt(a[0] - 1) -> B", "is undefined"),
        ("A -> B : a[0] - 1", "weight is negative"),
        ("A -> B(biran(1e9, 0.5))", "is undefined"),
        ("[before step]\nx = 1\nx = a[x + 1]", r"line 4, \[before step\]: .*got 2"),
        ("A : {while 1 {}} -> B", "loop iterations"),
        ("[decomposition]\nA -> AA", "does not end within 100,000 levels|loop iterations"),
        (
            "decomposition_depth: 99\n[decomposition]\nA -> B(60)\nB(n) : n -> B(n-1)B(n-1)\n"
            "B(n) ->",
            "loop iter",
        ),
        ("A -> ?(2)?\n[subsystem 1]\nA -> B", r"\?\(2\) names no subsystem"),
    ],
)
def test_kernel_and_reference_raise_the_same_error(text, message):
    system = ps.parse(f"axiom: A\n{text}\n[variables]\na = [0, 1]")
    with ps.limits(loop_iterations=1000):
        with pytest.raises(ps.ProdsysError, match=message):
            system.run(2)
        with pytest.raises(ps.ProdsysError, match=message):
            list(islice(system.trace(2), 3))


def test_division_by_zero_and_overflow_are_named():
    with pytest.raises(ps.ProdsysError, match=r"rule .*: division by zero in '1/x'"):
        LSystem("A(0)", ["A(x) -> B(2, 3 + 1/x)"], sequential=True).run(1)
    with pytest.raises(ps.ProdsysError, match="too large for `precision: single`"):
        LSystem("A(1e30)", ["A(x) -> B(x*x)"], sequential=True, precision="single").run(1)


def test_decomposition_obeys_the_modules_limit():
    for sequential in (False, True):
        system = LSystem(
            "A", decomposition=["A -> AA"], decomposition_depth=99, sequential=sequential
        )
        with ps.limits(modules=10**5), pytest.raises(ps.LimitError, match="modules"):
            system.run(1)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_an_infinite_loop_can_be_interrupted():
    system = LSystem("A", ["A : {while 1 {}} -> B"])
    system.run(0)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with ps.limits(loop_iterations=1e10), pytest.raises(KeyboardInterrupt):
            system.run(1)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("header", ["", "[decomposition]", "[interpretation]"])
@pytest.mark.parametrize("guard", ["*", "{x += 0}"])
def test_runtime_error_names_the_line_of_its_rule(header, guard):
    system = ps.parse(f"axiom: A(0)\n{header}\nB -> C\nA(x) : {guard} -> F(1/x)").replace(steps=1)
    with pytest.raises(ps.EvaluationError, match=r"line 4, rule .* division by zero") as caught:
        system.interpret()
    assert caught.value.line == 4


def test_misspelt_global_variable_is_reported():
    with pytest.warns(UserWarning, match="assigns cuont and never reads it; did you mean 'count'"):
        LSystem("A", ["A : {cuont = count + 1} -> B(count)"], variables={"count": 0})
