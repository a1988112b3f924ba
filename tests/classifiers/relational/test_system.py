"""RelationalRules: batch prediction, notation and transfer between worlds."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import FOXCS, RelationalRules
from prodsys.environments import Blocks
from prodsys.environments.features import EncodedRows

POLICIES = {
    "stack": ["highest(Y) -> move(X, Y)"],
    "unstack": ["any -> drop(X)"],
    "on": [
        "goal(X, Y) -> move(X, Y)",
        *(f"goal({pair}) & above(X, Y) -> drop(X)" for pair in ("Y, Z", "Z, Y", "X, Y", "Y, X")),
    ],
}


@pytest.mark.parametrize("goal", POLICIES)
@pytest.mark.parametrize("size", [2, 9])
def test_handwritten_rules_are_optimal_in_any_world(goal, size):
    assert Blocks(size, goal).evaluate(RelationalRules(POLICIES[goal]), 20).score == 1


@pytest.mark.parametrize("seed", range(6))
def test_predict_equals_reference_step(seed):
    rng, task = np.random.default_rng(seed), Blocks(5, "on")

    def sample_literal(arities):
        name = rng.choice(list(arities))
        return f"{name}({','.join(rng.permutation(list('ABC'))[: arities[name]])})"

    def sample_rule():
        literals = ["!" * rng.integers(2) + sample_literal(task.world.relations) for _ in range(3)]
        payoff = f" : {rng.integers(3)} with prediction={rng.integers(-3, 3)}" * (seed % 2)
        return f"{' & '.join(literals)} -> {sample_literal(task.world.moves)}{payoff}"

    rules, rows = RelationalRules([sample_rule() for _ in range(8)]), task.sample(30, seed)
    names = np.array(list(task.inputs.positions))
    expected = [rules.run(start=names[row > 0]) for row in rows]
    assert rules.predict(EncodedRows.from_array(rows, task.inputs)).tolist() == expected
    assert ps.parse(rules.to_text()) == rules


def test_compiled_match_set_equals_reference_step():
    task = Blocks(4, "on")
    agent = FOXCS(seed=1, population=100).learn(task, 100)
    names = np.array([*task.inputs.positions])
    rules, matched = agent.system, np.zeros(200, dtype=np.int64)
    for row in task.sample(10):
        count = agent.parts["condition"].match(row, matched)
        expected = rules.match(rules.as_state(names[row > 0]), None)
        assert {match.rule.attributes["state"][0] for match in expected} == set(matched[:count])


def test_alternative_notations_parse_equally():
    typed = ps.parse("Kind: Relational\r\nclear( X ) AND not on(X,Y), floor(Y) -> move(X,Y)\r\n")
    assert typed == RelationalRules(["clear(X) & !on(X, Y) & floor(Y) -> move(X, Y)"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("on(a, Y) -> drop(Y)", "distinct variables"),
        ("on(X, X) -> drop(X)", "distinct variables"),
        ("on X -> drop(X)", "not a fact"),
        ("any -> !drop(X)", "-> move"),
        ("claer(X) -> drop(X)", "did you mean 'clear'"),
        ("on(X) -> drop(X)", "on has arity 2"),
        ("on(A, B) & on(C, D) & on(E, F) & on(G, H) -> drop(A)", "bindings"),
    ],
)
def test_invalid_rule_names_the_cause(rule, message):
    with pytest.raises(ps.ProdsysError, match=message):
        Blocks(12).evaluate(RelationalRules([rule]), 1)
