import numpy as np
import pytest

import prodsys as ps
from prodsys.evolution.problems import create_problem, create_search

PLANT = ps.LSystem("X", ["X -> F[+X][-X]", "F -> FF"], angle=20, steps=3)
PARAMETRIC_PLANT = ps.LSystem(
    "BA(1)",
    ["A(x) -> F(x)[+A(x*r)]A(x*s) : 1", "A(x) -> F(x)[-A(x*r)] : 2", "B < C -> B", "B -> C"],
    angle=30,
    steps=3,
    constants={"r": 0.7, "s": 0.9, "half": "r/2"},
)


def evolve_system(start, fitness, **options):
    return ps.evolve(start, fitness, **({"generations": 15, "seed": 1, "workers": 1} | options))


def create_descendants(start, frozen=(), count=400):
    search = create_search(create_problem(start, len, frozen))
    rng, population = np.random.default_rng(0), [start]
    while len(population) < count:
        parent, other = (population[index] for index in rng.integers(len(population), size=2))
        try:
            population.append(search.mate(search.mutate(parent, rng), other, rng))
        except ps.EvaluationError as error:
            assert "bracket" not in str(error)
    return population


def test_variation_changes_every_setting_and_offspring_round_trip_through_text():
    population = create_descendants(PARAMETRIC_PLANT)
    getters = [
        lambda system: system.axiom,
        lambda system: system.angle,
        lambda system: system.steps,
        lambda system: system.constants["r"],
        lambda system: len(system.rules),
        lambda system: frozenset(rule.weight for rule in system.rules),
        lambda system: frozenset(r.condition for r in system.rules if r.condition.has_context),
    ]
    assert all(len(set(map(getter, population))) > 2 for getter in getters)
    assert all(system.constants["half"] == system.constants["r"] / 2 for system in population)
    assert all(ps.parse(system.to_text()) == system for system in population[::10])


def test_variation_adds_no_weights_or_contexts_to_a_d0l_start():
    rules = [rule for system in create_descendants(PLANT) for rule in system.rules]
    assert not any(rule.weight or rule.condition.has_context for rule in rules)


def test_variation_preserves_frozen_rules_and_settings():
    population = create_descendants(PARAMETRIC_PLANT, frozen=[0, 2, "axiom", "angle", "steps", "r"])
    assert {(s.axiom, s.angle, s.steps, s.constants["r"]) for s in population} == {
        ("BA(1)", 30, 3, 0.7)
    }
    assert all(
        {PARAMETRIC_PLANT.rules[0], PARAMETRIC_PLANT.rules[2]} <= set(s.rules) for s in population
    )
    assert len({system.constants["s"] for system in population}) > 2


def test_constant_converges_to_the_optimum_of_a_fitness_function():
    start = ps.LSystem("A(1)", ["A(x) -> F(x)A(x*r)"], steps=2, constants={"r": 0.5})
    height = ps.targets.Height()
    result = evolve_system(
        start, lambda s: -abs(height(s) - 1.8), frozen=["rules", "axiom", "steps"]
    )
    assert result.best.constants["r"] == pytest.approx(0.8, abs=0.01)


def test_postprocessing_removes_redundant_symbols_and_rules():
    start = ps.LSystem("FY", ["F -> F+-[[+F]]Z[]F", "Y -> Z"], angle=30, steps=2)
    expected = start.geometry().segments

    def compute_fitness(system):
        segments = system.geometry().segments
        return float(segments.shape == expected.shape and np.allclose(segments, expected))

    best = evolve_system(start, compute_fitness, generations=1).best
    assert (best.axiom, str(best.rules)) == ("F", "F -> F[+F]F")


def test_trait_search_without_a_start_improves_within_the_module_limit():
    result = evolve_system(ps.LSystem, ps.targets.Light(), generations=8)
    assert result.score > 2 * ps.targets.Light()(PLANT)
    assert len(result.best.run()) <= 5000


def test_multiple_traits_give_a_pareto_front():
    front = evolve_system(PLANT, ps.targets.Traits("height", "light"), generations=10).front
    heights, lights = zip(*(candidate.score for candidate in front), strict=True)
    assert len(front) > 3
    assert (heights, lights) == (tuple(sorted(heights))[::-1], tuple(sorted(lights)))
