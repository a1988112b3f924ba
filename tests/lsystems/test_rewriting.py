import copy
import itertools
import random

import numpy as np
import pytest

import prodsys as ps
from prodsys.lsystems import Module, rewriting

EXPRESSIONS = ["{}+1", "{}*0.5", "ran({})", "2", "nran({}, k)", "k-{}", "uniform(-1, {})"]
GUARDS = ["{} > 1", "{} <= 2", "ran(1) < 0.5", "!({} = 2)"]


def generate_system(seed):
    """Use every feature of rewriting, on so few letters that rules often match and conflict."""
    rng = random.Random(seed)
    letters = [("A", 0), ("A", 0), ("B", 0), ("+", 0)]
    letters += [("A", 1), ("C", 2)] * rng.randint(0, 1)

    def generate_module(argument):
        symbol, arity = rng.choice(letters)
        return symbol + (f"({','.join(argument() for _ in range(arity))})" if arity else "")

    def generate_word(length, argument, cut=0.0):
        def generate_item():
            if rng.random() < 0.2:
                return f"[{generate_word(rng.randint(0, 3), argument, cut)}]"
            return "%" if rng.random() < cut else generate_module(argument)

        return "".join(generate_item() for _ in range(length))

    def generate_rule():
        names = []

        def generate_name():
            names.append(f"x{len(names)}")
            return names[-1]

        def generate_expression(choices=EXPRESSIONS):
            return rng.choice(choices).format(rng.choice([*names, "k"]))

        left = "".join(generate_module(generate_name) for _ in range(rng.choice([0, 0, 1, 1, 2])))
        predecessor = "".join(
            generate_module(generate_name) for _ in range(rng.choice([1, 1, 1, 1, 2]))
        )
        right = rng.choice(["", "", "", "[", "]"]) + generate_word(
            rng.choice([0, 0, 1, 1, 2]), generate_name
        )
        guard = f": {generate_expression(GUARDS)}" if rng.random() < 0.3 else ""
        weight = f": {rng.choice([0, 0.3, 1, 2])}" if rng.random() < 0.4 else ""
        result = generate_word(rng.randint(0, 4), generate_expression, cut=0.03)
        return f"{left or '*'} < {predecessor} > {right or '*'} {guard} -> {result} {weight}"

    while True:
        try:
            return ps.LSystem(
                generate_word(14, lambda: str(rng.randint(0, 3))),
                [generate_rule() for _ in range(rng.randint(1, 8))],
                steps=4,
                angle_jitter=seed % 2,
                constants={"k": 1.5},
                ignore=rng.choice(["", "+", "+B"]),
                tables=rng.choice([None, {"odd": [generate_rule()], "even": [generate_rule()]}]),
            )
        except ps.ProdsysError as error:
            if "can never fire" not in str(error):
                raise


def test_compiled_step_equals_the_reference_step(monkeypatch):
    monkeypatch.setattr(rewriting, "BLOCK_SIZE", 16)
    fire_count = 0
    for seed in range(300):
        system = generate_system(seed)
        steps = list(system.trace(seed=seed))
        assert str(system.run(seed=seed)) == str(steps[-1].state), system.to_text()
        assert np.array_equal(system.run(seed=seed).jitter_keys, steps[-1].state.jitter_keys)
        assert ps.parse(system.to_text()).run(2, seed=seed) == steps[2].state
        fire_count += sum(len(step.fired) for step in steps)
    assert fire_count > 3000


def test_weights_are_relative():
    word = ps.LSystem("A" * 20_000, ["A -> x : 1", "A -> y : 3", "A -> z : 0"]).run(1, seed=1)
    assert word.symbols.count("x") == pytest.approx(5000, abs=250)
    assert "z" not in word.symbols


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["B(x) -> Y", "A < B(x) -> X"], "AX"),
        (["B(x) : x > 0 -> Y", "A < B(x) -> X"], "AY"),
        (["A < B(x) -> X", "B(x) : x > 0 -> Y"], "AX"),
        (["B(x) -> Z", "B(x) : x > 0 -> Y"], "AZ"),
        (["B(x) : x > 0 -> Y : 1", "A < B(x) -> X"], "AX"),
    ],
)
def test_priority_depends_on_context_guard_and_order(rules, expected):
    assert ps.LSystem("AB(1)", rules).run(1) == expected


def test_long_predecessors_do_not_overlap():
    system = ps.LSystem("AAAAA", ["AA -> B"])
    assert system.run(1) == "BBA"
    assert [match.where for match in list(system.trace(1))[1].fired] == [0, 2]


def test_consider_is_the_complement_of_ignore():
    assert ps.LSystem("A+FB", ["A < B -> X"], consider="AB").run(1) == "A+FX"


def test_random_functions_are_independent_with_the_expected_moments():
    system = ps.LSystem("A" * 20_000, ["A -> B(ran(2), ran(2), nran(5, 3), uniform(1, 2))"])
    values = system.run(1, seed=3).parameters.reshape(-1, 4)
    np.testing.assert_allclose(values.mean(axis=0), [1, 1, 5, 1.5], atol=0.07)
    np.testing.assert_allclose(values.std(axis=0), [0.577, 0.577, 3, 0.289], rtol=0.03)
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.03


def test_declared_name_is_one_module():
    system = ps.LSystem("Bud(1)", ["Bud(n) -> Stem[Leaf(n*2)]Bud(n+1)"], modules="Bud Stem Leaf")
    word = system.run(1)
    assert (str(word), len(word), word.symbols) == ("Stem[Leaf(2)]Bud(2)", 5, "Stem[Leaf]Bud")
    assert list(word)[2] == Module("Leaf", (2.0,))


@pytest.mark.parametrize(
    ("schedule", "expected"), [("", "ababa"), ("a*2 b", "aabaa"), ("b, a*", "baaaa")]
)
def test_schedule_selects_the_table(schedule, expected):
    tables = {"a": ["X -> aX"], "b": ["X -> bX"]}
    system = ps.LSystem("YX", ["X -> ", "Y -> y"], tables=tables, schedule=schedule)
    assert system.run(5) == f"y{expected}X"


def test_interpretation_rules_apply_only_to_geometry():
    system = ps.LSystem("A", ["A -> AB"], steps=2, interpretation=["A < B -> FF", "B -> F"])
    assert system.run() == "ABB"
    assert len(system.geometry().segments) == 3


def test_start_accepts_new_letters_and_words():
    system = ps.LSystem("A", ["A -> AB"])
    assert system.run(1, "α(2)A") == "α(2)AB"
    assert system.run(1, ps.LSystem("Z", ["Z -> QA"]).run(1)) == "QAB"


def test_word_can_become_empty():
    assert len(ps.LSystem("A(1)", ["A(x) > B -> A(x)", "A(x) ->"]).run(5)) == 0


def test_derivation_stops_at_a_fixed_point():
    assert ps.LSystem("A", ["A -> B"]).run(10_000_000) == "B"


def test_contexts_span_deep_nesting():
    depth = 50_000
    system = ps.LSystem(f"A{'[' * depth}F{']' * depth}B", ["A > B -> X", "A < F -> FF"], steps=1)
    assert system.run().symbols == f"X{'[' * depth}FF{']' * depth}B"
    assert len(system.geometry().segments) == 2


def test_predicted_limit_error_names_the_step_count():
    with pytest.raises(ps.LimitError, match=r"step 28 needs 268,435,456 modules.* fits is 27"):
        ps.LSystem("F", ["F -> FF"]).run(1000)


def test_stochastic_limit_error_names_the_step_count():
    system = ps.LSystem("F", ["F -> FF : 1", "F -> FFF : 1"])
    max_steps = next(n for n in itertools.count() if len(system.run(n + 1, seed=1)) > 1000)
    with ps.limits(modules=1000), pytest.raises(ps.LimitError, match=f"fits is {max_steps};"):
        system.run(50, seed=1)


def test_iterations_limit_applies_to_linear_growth():
    with ps.limits(iterations=1e9), pytest.raises(ps.LimitError, match="fewer steps"):
        ps.LSystem("A", ["A -> AB"]).run(10_000_000)


def test_returned_word_does_not_alias_the_axiom():
    system = ps.LSystem("A(1)", ["A(x) -> A(x+1)"])
    system.run(0).parameters[:] = 7
    assert copy.deepcopy(system).run(1) == "A(2)"


def test_linear_growth_is_rejected_early():
    with pytest.raises(ps.LimitError, match=r"needs 49,9.* iterations"):
        ps.LSystem("A", ["A -> FA"]).run(10_000_000)


def test_unavoidable_excess_is_rejected_in_advance():
    system = ps.LSystem("F", ["F -> FF : 1", "F -> F+F : 1"])
    with pytest.raises(ps.LimitError, match=r"at best, step 28 .* at most 27;"):
        system.run(60, seed=1)


@pytest.mark.parametrize(
    "rules",
    [
        ["A(x) : x < 40 -> A(x+1)A(x+1)"],
        ["A(x) : x < 90 -> F(x)[+A(x+1)][-A(x+2)]"],
        ["A(x) : x % 3 = 0 -> A(x+1)[A(x+1)]", "A(x) -> A(x+1)"],
    ],
)
def test_guarded_excess_is_rejected_in_advance_at_the_exact_step(rules):
    system = ps.LSystem("A(0)", rules)
    max_steps = next(n for n in itertools.count() if len(system.run(n + 1)) > 500_000)
    with ps.limits(modules=len(system.run(max_steps))):
        system.run(max_steps)
        with pytest.raises(ps.LimitError, match=f"at best, .* at most {max_steps};"):
            system.run(100)


@pytest.mark.parametrize(
    "rule",
    [
        "A(x) : x < 17 -> A(x+1)A(x+1)",
        "A(x) : x < 15 + 2*ran(1) -> A(x+1)A(x+1)",
        "A(x) > A(y) : x < 17 -> A(x+1)A(x+1)",
        "A(x) : x < 2^16 -> A(2*x+1)[A(2*x+2)]",
    ],
)
def test_word_that_just_fits_is_never_rejected(rule):
    system = ps.LSystem("A(0)A(0)", [rule], steps=30)
    expected = system.run(seed=1)
    with ps.limits(modules=len(expected)):
        assert len(system.run(seed=1)) == len(expected)


@pytest.mark.parametrize("rules", [["L -> F(ran(1))"], ["L -> F(1) : 1", "L -> F(2) : 1"]])
def test_stochastic_interpretation_is_stable_across_steps(rules):
    system = ps.LSystem("A", ["A -> AL"], interpretation=rules)  # new modules shift the old ones
    lengths = [np.diff(system.geometry(n, seed=1).segments[..., 1]).ravel() for n in (20, 21)]
    assert lengths[1][1:] == pytest.approx(lengths[0])
    assert np.ptp(lengths[0]) > 0.5


def test_growth_that_stops_is_not_rejected():
    system = ps.LSystem("A(0)", ["A(n) : n < 25 -> A(n+1)A(n+1)"], steps=40)
    assert len(system.run()) == 33_554_432


@pytest.mark.parametrize(
    ("rules", "depth", "expected"),
    [
        (["A -> BB", "B -> CF", "C -> F"], None, 4),
        (["A -> FA"], None, 1),
        (["A -> BF", "B -> FB", "F -> FF"], None, 2),
        (["A -> FB", "B -> FA"], None, 1),
        (["A -> BC", "B < C -> FFF", "C -> F"], None, 3),
        (["A -> BB", "B -> F"], 1, 0),
        (["A -> FA"], 5, 5),
        (["A -> T(8)", "T(n) : n > 1 -> T(n/2)T(n/2)", "T(n) -> F"], 100, 8),
    ],
)
def test_interpretation_rules_nest(rules, depth, expected):
    system = ps.LSystem("A", steps=0, interpretation=rules, interpretation_depth=depth)
    assert len(system.geometry().segments) == expected


def test_nested_interpretation_tries_each_module_once():
    rules = ["A -> B", "B : ran(1) < 0.25 -> F"]
    system = ps.LSystem("AB" * 4000, steps=0, interpretation=rules)
    assert len(system.geometry(seed=1).segments) == pytest.approx(2000, abs=120)
