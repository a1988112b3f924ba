"""Statements, subsystems and decomposition: known values, and the kernel against the reference."""

import copy
import pickle

import numpy as np
import pytest

import prodsys as ps
from prodsys.core.randomness import StepRng
from prodsys.lsystems import GraphicalFunction, LSystem
from prodsys.lsystems.evaluation import PURE_FUNCTIONS
from prodsys.lsystems.interpretation import INTERPRETATION_STEP
from prodsys.lsystems.sequential import machine
from prodsys.lsystems.sequential.reference import ReferencePass

MODEL = """\
modules: Apex Leaf
constants: dt=0.5, ranks=3
axiom: Apex(age)
steps: 4

Apex(t) -> Apex(t + dt)

[decomposition]
Apex(t) : t >= 1 {
    rank = count % ranks    # a local variable
    count += 1
    if rank == 0 { histogram[0][1] += 1 } else if rank == 1 { rank = 1 }
    else { histogram[1, 0] = t }
  }
  -> F(lengths[rank])
  ... [+Leaf(age)]Apex(t - 1)

[interpretation]
Leaf(birth) -> F(growth((age - birth)/2)*scale)

[variables]
count = 0
lengths = [1, 0.5,
           dt/2]
histogram = zeros(2, ranks)

[functions]
growth = polyline((0, 0), (1, 2))

[start]
age = 1

[before step]
age += dt

[end]
scale = 10*count
"""


def derive_and_verify(system, steps=None, seed=0):
    """Return the derived word, after checking that the reference step agrees."""
    word = system.run(steps, seed=seed)
    *_, last = system.trace(steps, seed=seed)
    assert_equal_words(word, last.state)
    return word


def assert_equal_words(word, expected):
    assert word.symbols == expected.symbols
    np.testing.assert_allclose(word.parameters, expected.parameters, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(word.jitter_keys, expected.jitter_keys)
    assert (word.variables or {}).keys() == (expected.variables or {}).keys()
    for name, value in (word.variables or {}).items():
        np.testing.assert_allclose(value, expected.variables[name], rtol=1e-9, atol=1e-12)


def test_model_with_every_section_derives_the_expected_word():
    system = ps.parse(MODEL)
    word = derive_and_verify(system)
    assert word == "F(1)[+Leaf(1.5)]F(0.5)[+Leaf(2)]F(0.25)[+Leaf(3)]Apex(0)"
    assert (word.variables["count"], word.variables["age"]) == (3, 3)
    assert word.variables["histogram"].tolist() == [[0, 1, 0], [1, 0, 0]]
    assert system.interpret() == "F(1)[+F(45)]F(0.5)[+F(30)]F(0.25)[+F(0)]Apex(0)"
    assert system.run(2, start=system.run(2)) == word
    assert "sequential" in system.facts()["class"]


def test_saved_and_copied_systems_equal_the_original():
    system = ps.parse(MODEL)
    copies = [ps.parse(system.to_text()), system.replace(), copy.deepcopy(system)]
    for other in [*copies, pickle.loads(pickle.dumps(system))]:  # noqa: S301
        assert other == system
        assert other.rules + other.decomposition == system.rules + system.decomposition
        assert other.interpret() == system.interpret()
    assert system.replace(constants={"dt": 1}).run(1).parameters[0] == 1
    assert system.replace(variables={"count": 1}).run(1).parameters[0] == 0.5
    assert "} else if rank == 1 {" in system.to_text()
    assert "\nage += dt\n" in system.to_text()


def test_continuation_lines_are_joined():
    assert ps.parse("axiom: A(1)\n... B\nA(x) : x > 0\n  -> C\n  ... D").run(1) == "CDB"
    assert LSystem("A", ["A -> B\n  C"]).run(1) == "BC"
    assert LSystem("A", ["A : {x = 1  # a comment\n x += 1}\n -> B(x)"]).run(1) == "B(2)"
    dots = LSystem("...", ["`...` -> F"])
    assert ps.parse(dots.to_text()) == dots


def test_variables_functions_and_blocks_are_accepted_as_python_objects():
    system = LSystem(
        "A(0)",
        "A(i) : i < 3 {\n total += table[i][1] } ->\n ... F(ramp(total))A(i + 1)",
        variables={"table": np.array([[0, 1], [0, 2], [0, 4]]), "total": 0},
        functions={"ramp": GraphicalFunction([(0, 0), (10, 100)], "polyline")},
        blocks={"after_step": "steps_taken += 1"},
    )
    word = derive_and_verify(system, 5)
    assert (word, word.variables["steps_taken"]) == ("F(10)F(30)F(70)A(3)", 5)
    assert ps.parse(system.to_text()) == system


@pytest.mark.parametrize(
    ("axiom", "rules", "options", "expected"),
    [
        ("AAA", ["A : {n += 1} -> B(n)"], {}, "B(1)B(2)B(3)"),
        ("AA", ["A : {n += 1} 0 {n += 10} -> X", "A -> B(n)"], {}, "B(1)B(2)"),
        ("A(5)", ["A(n) : {n = 2*n} -> B(n)C"], {}, "B(10)C"),
        ("A(1)A(0)", ["A(x) : {if x {y = 7}} -> B(y)"], {}, "B(7)B(0)"),
        ("A(0)A(1)", ["A(x) -> B : x", "A(x) -> C : 1 - x"], {}, "CB"),
        ("A(0)", ["A(x) -> B : x"], {}, "A(0)"),
        ("A[%A]A", ["A : {n += 1} -> B(n)"], {}, "B(1)[]B(2)"),
        ("A(3)", ["A(i) : i < 2 && a[i] || 1 -> B(if(i < 2, a[i], 9))"], {}, "B(9)"),
        ("A(1)B(2)C(3)", ["A(x)B(y) > C(z) -> X(x, y, z)"], {}, "X(1,2,3)C(3)"),
        ("BA", ["A -> X", "B < A -> Y"], {}, "BY"),
        ("BA", ["A -> X", "B < A -> Y"], {"rule_order": "written"}, "BX"),
        ("ABC", ["C < A -> X", "C > AB -> Y"], {"ring": True}, "XBY"),
        ("A[BC]D", ["A > [B]D -> X"], {"right_context": "literal"}, "A[BC]D"),
        ("A[B]DA[BC]D", ["A > [B]D -> X"], {"right_context": "literal"}, "X[B]DA[BC]D"),
        ("A[BC]D(2)", ["A > [B=]D(x) -> X(x)"], {"right_context": "literal"}, "X(2)[BC]D(2)"),
        ("A[B]C", ["A > B -> X"], {"right_context": "literal", "ignore": "["}, "X[B]C"),
        ("[A][B]C", ["A > C -> X"], {"right_context": "literal", "ignore": "]"}, "[X][B]C"),
        ("A(0.1)", ["A(t) : t != 0.1 -> B(t > 0.1)"], {"precision": "single"}, "B(1)"),
        (
            "A?(2)A?(3)A%A?A?A",
            ["A -> M"],
            {"subsystems": {2: ["A -> B(subsystem)"], 3: ["A -> C"]}},
            "M?(2)B(2)?(3)C?B(2)?M",
        ),
        ("[%?(2)]A?[?(2)%[B?C]D]A", ["A -> M"], {"subsystems": {2: ["A -> B"]}}, "[]B?[?(2)]M"),
    ],
)
def test_one_step_gives_the_expected_word(axiom, rules, options, expected):
    system = LSystem(axiom, rules, variables={"n": 0, "a": [1, 2]}, **options)
    assert derive_and_verify(system, 1) == expected
    assert ps.parse(system.to_text()) == system


@pytest.mark.parametrize("sequential", [False, True])
def test_settings_apply_to_parallel_and_sequential_rewriting(sequential):
    def derive(axiom, rules, **options):
        return derive_and_verify(LSystem(axiom, rules, sequential=sequential, **options), 1)

    assert derive("BA", ["A -> X", "B < A -> Y"], rule_order="written") == "BX"
    assert derive("A[D]BC", ["C < A -> X", "C > AB -> Y", "D > A -> Z"], ring=True) == "X[D]BY"
    assert derive("A(1)", ["A(x) -> A(x/10)"], precision="single").parameters == np.float32(0.1)
    for timing, expected in [("after", "FF?P(0,2)A(1)"), ("before", "FF?P(9,9)A(1)")]:
        assert derive("F?P(x,y)", ["?P(x,y) -> F?P(9,9)A(y)"], query_timing=timing) == expected
    countdown = ["B(n) : n > 0 -> FB(n - 1)"]
    assert derive("AB(1)", ["A -> B(3)"], decomposition=countdown) == "FFFB(0)FB(0)"
    assert derive("A", ["A -> B(3)"], decomposition=countdown, decomposition_depth=2) == "FFB(1)"
    assert LSystem("B(3)", decomposition=countdown, sequential=sequential).run(0) == "B(3)"
    bump = {"bump": [(0, 0), (1, 3), (2, 3), (3, 0)]}
    word = derive("A(1.5)A(9)B(bump(1.5))", ["A(x) -> B(bump(x))"], functions=bump)
    assert word.parameters == pytest.approx([2.25, 0, 2.25])


def test_grammars_without_side_effects_stay_parallel():
    system = LSystem("A(1)", decomposition=["A(x) -> F(f(x))"], functions={"f": [(0, 0), (1, 1)]})
    assert not system.is_sequential


def test_recursive_rules_read_the_contexts_of_their_ancestor():
    system = LSystem(
        "LAR",
        interpretation=["A -> XBX", "L < B > R -> F"],
        interpretation_depth=2,
    )
    assert system.interpret(0) == "LXFXR"
    assert (
        derive_and_verify(LSystem("LA", ["L -> M", "A -> XB"], decomposition=["L < B -> F"]), 1)
        == "MXF"
    )


def test_deep_recursion_runs_up_to_the_depth_limit():
    rules, expected = ["A(n) : n > 0 -> FA(n - 1)+"], "F" * 50_000 + "A(0)" + "+" * 50_000
    system = LSystem("A(50000)", interpretation=rules, interpretation_depth=10**6)
    assert system.interpret(0) == expected
    assert LSystem("A(50000)", decomposition=rules).run(1) == expected
    with pytest.raises(ps.LimitError, match="does not end within 100,000 levels"):
        LSystem("A", decomposition=["A -> FA"]).run(1)


@pytest.mark.parametrize("name", sorted(PURE_FUNCTIONS))
def test_every_function_matches_the_parallel_path(name):
    arguments = ["x", "y", "2"][: PURE_FUNCTIONS[name].arities[0]]
    is_infix = not name.isidentifier() and len(arguments) == 2
    call = f" {name} ".join(arguments) if is_infix else f"{name}({', '.join(arguments)})"
    axiom = "A(0.5,0.5)A(0.75,-2)A(0.25,3)"
    axiom += "" if name in ("log", "sqrt", "asin", "acos") else "A(-2.5,2)A(0,1)"
    system = LSystem(axiom, [f"A(x, y) -> B({call})"], steps=1)
    assert derive_and_verify(system.replace(sequential=True)).parameters == pytest.approx(
        system.run().parameters, rel=1e-14
    )


@pytest.mark.parametrize(
    ("call", "mean", "variance"),
    [
        ("ran(2)", 1, 1 / 3),
        ("uniform(1, 3)", 2, 1 / 3),
        ("nran(1, 2)", 1, 4),
        ("bran(2, 6)", 0.25, 12 / 576),
        ("bran(0.2, 0.2)", 0.5, 0.25 / 1.4),
        ("biran(10, 0.3)", 3, 2.1),
    ],
)
def test_random_function_has_the_expected_moments(call, mean, variance):
    samples = LSystem("A" * 20_000, [f"A -> B({call})"], sequential=True).run(1, seed=1).parameters
    assert (samples.mean(), samples.var()) == pytest.approx((mean, variance), rel=0.04)


def test_srand_fixes_the_seed():
    system = LSystem("A(x)", ["A(y) -> A(ran(1))F(y)"], 90, 3, blocks={"start": "x = ran(1)"})
    assert derive_and_verify(system, seed=1).parameters[-1] != system.run(seed=2).parameters[-1]
    fixed = system.replace(
        blocks={"start": "srand(5) x = ran(1)"}, interpretation=["F(y) -> F(ran(y))"]
    )
    assert fixed.interpret(seed=1) == fixed.interpret(seed=2)
    assert len({*derive_and_verify(fixed).parameters}) == 4


def create_random_system(rng, is_sequential):
    """Use every feature of a pass, on so few letters that the rules often match."""

    def choose(*options):
        return options[rng.integers(len(options))]

    def create_expression(names):
        x, y = choose(*names), choose(*names, "2", "ran(1)", "curve(ran(3))")
        return choose(x, f"{x} + {y}", f"({x} - {y})/2", f"{x}*{y} % 3", f"if({x} > 1, {y}, 1)")

    def create_rule(has_context):
        left = choose("", "", "B < ", "A(l) < ", "A(l)B < ") if has_context else ""
        right = choose("", "", " > B", " > A(r)", " > [B]A(r)", " > [=]B") if has_context else ""
        predecessor = choose(
            "A(x)", "A(x)", "B", *["A(x)B", "C(x, y)A(z)"] * has_context, "C(x, y)"
        )
        names = ["1", *(name for name in "lrxyz" if name in left + predecessor + right)]
        names += ["g", "a[g % 2]"] * is_sequential
        guard = choose("*", f"{create_expression(names)} < 2")
        if is_sequential and rng.random() < 0.6:
            before = f"u = 0 while u < {create_expression(names)} % 3 {{u += 1; a[u % 2] = g}}"
            guard = f"{{{before}}} {guard} {{g = ({create_expression(names)} + 1) % 5}}"
            names.append("u")
        modules = ("A({})", "B", "C({}, {})", "[B]", "[A({})]", "F", "F", "[F%B]")
        successor = "".join(
            choose(*modules).format(create_expression(names), create_expression(names))
            for _ in range(rng.integers(4))
        )
        weight = choose("", "", " : 1", " : 0", *[f" : abs({choose(*names)})"] * is_sequential)
        return f"{left}{predecessor}{right} : {guard} -> {successor}{weight}"

    subsystems = {1: [create_rule(True) for _ in range(3)]} if is_sequential else {}
    return LSystem(
        "A(1)B[BA(2)]C(0, 1)A(3)?(1)A(0)B?BA(1)",
        [create_rule(True) for _ in range(6)],
        variables={"g": 1, "a": [0, 1]} if is_sequential else {},
        functions={"curve": [(0, 0), (1, 2), (2, 0)]},
        blocks={"before step": "g += 1", "after step": "a[0] = ran(2)"} if is_sequential else {},
        subsystems=choose({}, subsystems),
        decomposition=[create_rule(is_sequential) for _ in range(2)],
        decomposition_depth=choose(1, 2),
        interpretation=[create_rule(True) for _ in range(3)],
        interpretation_depth=choose(None, 2),
        rule_order="written" if rng.random() < 0.5 else None,
        precision=choose("single", "double"),
        ring=choose(False, True),
        ignore=choose("", "F", "[", "F]", "[]"),
        right_context=choose("branch", "literal") if is_sequential else None,
        angle_jitter=choose(0, 1),
    )


@pytest.mark.parametrize("is_sequential", [True, False])
def test_random_systems_match_the_reference(is_sequential, monkeypatch):
    monkeypatch.setattr(machine, "FUEL", 7)  # resumes at every kind of instruction
    monkeypatch.setattr(machine, "MIN_CAPACITY", 0)
    rng, system_count = np.random.default_rng(0), 0
    while system_count < 25:
        try:
            system = create_random_system(rng, is_sequential)
        except ps.ProdsysError as error:
            assert "can never fire" in str(error)
            continue
        system_count += 1
        word = derive_and_verify(system, 3, seed=system_count)
        assert ps.parse(system.to_text()) == system
        if is_sequential or system.settings["interpretation_depth"]:
            rule_pass = system._get_deriver(word).interpretation_pass
            step_rng = StepRng(system_count, INTERPRETATION_STEP)
            expected, _ = ReferencePass(rule_pass, word, step_rng).run()
            assert_equal_words(system.interpret(3, system_count), expected)


def test_spline_matches_scipy():
    from scipy.interpolate import BSpline

    points = np.array([(0, 0), (0.1, 1), (0.15, -1), (0.6, 2), (0.9, 0.3), (0.9, 1), (2, 0.5)])
    x, y = BSpline([0, 0, 0, 0, 1, 2, 3, 4, 4, 4, 4], points, 3)(np.linspace(0, 4, 333)).T
    assert GraphicalFunction(points)(x) == pytest.approx(y, abs=1e-4)


def test_mutation_keeps_statements():
    system = LSystem("A(1)", ["A(x) : {n += 1} -> F(n)A(x) : x"], 30, 3, variables={"n": 0})
    rng = np.random.default_rng(0)
    for _ in range(20):
        mutant = system.with_rules([system.mutate_rule(system.rules[0], rng)])
        assert mutant.rules[0].after == system.rules[0].after
        assert ps.parse(mutant.to_text()).run(seed=0) == mutant.run(seed=0)
    assert str(system.rules[0].replace(weight=2)).endswith(": 2*x")
    with pytest.raises(ps.ProdsysError, match="use step or trace"):
        system.match(system.start, StepRng(0, 0))


def test_blocks_are_outside_every_subsystem():
    system = LSystem("?(1)A", subsystems={1: ["A -> B"]}, blocks={"after step": "n = subsystem"})
    assert derive_and_verify(system, 1).variables["n"] == 0


def test_nested_module_keeps_its_samples_as_its_sibling_grows():
    rules = ["N(t) -> [T(t)]U", "T(n) : n > 0 -> +(ran(99))T(n - 1)", "U -> /(ran(99))"]
    system = LSystem("N(0)", ["N(t) -> N(t + 1)"], interpretation=rules, interpretation_depth=9)
    early, late = (system.interpret(steps, seed=1).parameters.tolist() for steps in (2, 4))
    assert (early[:2], early[-1]) == (late[:2], late[-1])
    assert len({*late}) == len(late) == 6
