"""DEAP's stock operators and algorithms on our individuals."""

import copy
import random
from itertools import cycle, islice

import numpy as np
import pytest
from deap import algorithms, base, tools

import prodsys as ps
from prodsys.environments import Multiplexer
from prodsys.evolution import Optimizer, toolbox
from tests.evolution.spelling import FITNESS, START, run_evolution, summarize_result

PROBLEMS = {
    "rules": lambda: (START, FITNESS),
    "lsystem": lambda: (
        ps.LSystem("F", ["F -> F[+F]F"], steps=2),
        lambda system: -abs(len(system.run()) - 60),
    ),
    "ifs": lambda: (ps.IFS, lambda system: -abs(system.maps.sum() - 5)),
    "classifier": lambda: (ps.Classifier, ps.targets.Behaviour(Multiplexer(6))),
}
STOCK_OPERATORS = [
    ("mate", tools.cxOnePoint, {}),
    ("mate", tools.cxTwoPoint, {}),
    ("mate", tools.cxMessyOnePoint, {}),
    ("mate", tools.cxUniform, {"indpb": 0.5}),
    ("mutate", tools.mutShuffleIndexes, {"indpb": 0.5}),
    ("mutate", tools.mutInversion, {}),
    ("select", tools.selTournament, {"tournsize": 3}),
    ("select", tools.selNSGA2, {}),
    ("select", tools.selSPEA2, {}),
    (
        "select",
        tools.selDoubleTournament,
        {"fitness_size": 2, "parsimony_size": 1.4, "fitness_first": True},
    ),
]


def create_toolbox(name, operator, **keywords):
    deap_toolbox = base.Toolbox()
    deap_toolbox.register(name, operator, **keywords)
    return deap_toolbox


def create_individual(system, **options):
    deap_toolbox = toolbox(system, len, **options)
    individual = deap_toolbox.individual()
    individual.genome = system
    return individual


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(("name", "operator", "keywords"), STOCK_OPERATORS)
def test_stock_operator_runs_in_evolve_and_in_deap(problem, name, operator, keywords):
    start, target = PROBLEMS[problem]()
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return operator(*arguments, **keywords)

    deap_toolbox = create_toolbox(name, record_call)
    result = run_evolution(
        target, start, generations=4, islands=1, population=12, toolbox=deap_toolbox
    )
    assert calls and result.score == target(result.best)

    random.seed(1)
    deap_toolbox, hall_of_fame = toolbox(start, target, seed=1), tools.HallOfFame(3)
    deap_toolbox.register(name, operator, **keywords)
    population, _ = algorithms.eaMuPlusLambda(
        deap_toolbox.population(n=8),
        deap_toolbox,
        8,
        8,
        0.5,
        0.5,
        3,
        halloffame=hall_of_fame,
        verbose=False,
    )
    for individual in (*population, *hall_of_fame):
        assert individual.fitness.values == deap_toolbox.evaluate(individual)


def test_stock_crossover_alone_combines_two_starts():
    starts = [
        START.with_rules(["a -> z", "b -> u", "c -> u", "d -> u"]),
        START.with_rules(["a -> u", "b -> y", "c -> x", "d -> w"]),
    ]
    deap_toolbox = create_toolbox("mate", tools.cxOnePoint)
    result = run_evolution(
        start=starts, generations=5, toolbox=deap_toolbox, mutate=lambda s, rng: s
    )
    assert result.best.run() == "zyxwef"


def test_real_valued_operators_optimize_ifs_coefficients():
    expected = np.array([[0.4, 0.1, -0.1, 0.4, 0, 0], [0.3, 0, 0, 0.6, 0.7, 0.2]])
    deap_toolbox = create_toolbox("mutate", tools.mutGaussian, mu=0, sigma=0.05, indpb=0.2)
    deap_toolbox.register("mate", tools.cxBlend, alpha=0.3)

    def compute_fitness(system):
        return -np.abs(system.maps - expected).sum() if len(system.rules) == 2 else np.nan

    result = run_evolution(compute_fitness, ps.IFS, generations=60, islands=1, toolbox=deap_toolbox)
    assert result.history[0]["best"] < -0.5 and result.score > -0.2


def test_lsystem_genes_are_modules_and_whole_branches():
    first, second = (
        create_individual(ps.LSystem("X", rules))
        for rules in (["X -> F[+X]X", "F -> FF"], ["X -> [-X[F]]F", "Y ->"])
    )
    assert (len(first), len(second)) == (5, 3)
    first[1:], second[1:] = second[1:], first[1:]
    assert first.system.rules == ps.LSystem("X", ["X -> FF", "Y ->"]).rules
    assert second.system.rules == ps.LSystem("X", ["X -> [-X[F]][+X]X", "F -> FF"]).rules


@pytest.mark.parametrize(
    "preset",
    ["fern", "koch-snowflake", "plant", "monopodial-tree", "flowering-plant", "tetrahedron"],
)
def test_unchanged_genes_decode_to_the_same_system(preset):
    individual = create_individual(system := ps.load(preset))
    assert individual.search.from_genes(list(individual), system).rules == system.rules


def test_frozen_rules_are_not_genes():
    start = START.with_rules(["a -> u", "b -> v", "c -> w"])
    individual = create_individual(start, frozen=1)
    individual.reverse()
    assert individual.system == START.with_rules(["c -> w", "b -> v", "a -> u"])


def test_invalid_genes_revert_to_the_last_valid_system():
    individual = create_individual(fern := ps.load("fern"))
    individual[0] = np.nan
    assert individual.system == fern and individual[0] == fern.maps[0, 0]


def test_built_in_mutation_works_in_place_and_leaves_the_original_of_a_clone():
    deap_toolbox = toolbox(START, FITNESS, seed=1)
    original = deap_toolbox.individual()
    original.fitness.values = deap_toolbox.evaluate(original)
    system, clone = original.system, deap_toolbox.clone(original)
    assert deap_toolbox.mutate(clone)[0] is clone and not clone.fitness.valid
    assert clone != original == copy.deepcopy(original) and original.system == system


def test_exported_toolbox_solves_the_problem_in_ea_simple():
    random.seed(1)
    deap_toolbox, hall_of_fame = toolbox(START, FITNESS, seed=1), tools.HallOfFame(5)
    population = deap_toolbox.population(n=40)
    algorithms.eaSimple(
        population, deap_toolbox, 0.5, 0.5, 25, halloffame=hall_of_fame, verbose=False
    )
    assert deap_toolbox.system(hall_of_fame[0]).run() == "zyxwef"
    assert hall_of_fame[0].fitness.values == (6,)
    assert len({deap_toolbox.system(member) for member in hall_of_fame}) == 5


def test_toolbox_reproduces_on_any_worker_count_and_after_a_resume(tmp_path):
    def drop_random_gene(individual):
        del individual[random.randrange(len(individual))]
        return (individual,)

    deap_toolbox = toolbox(START, FITNESS)
    deap_toolbox.register("mate", tools.cxTwoPoint)
    deap_toolbox.decorate(
        "mutate",
        lambda mutate: lambda x: drop_random_gene(x) if np.random.rand() < 0.2 else mutate(x),
    )
    global_state = random.getstate()
    expected = summarize_result(run_evolution(generations=12, toolbox=deap_toolbox))
    options = {"toolbox": deap_toolbox, "checkpoint": tmp_path / "run.json", "workers": 3}
    run_evolution(generations=7, **options)
    assert summarize_result(run_evolution(generations=12, **options)) == expected
    assert random.getstate() == global_state
    deap_toolbox.register("select", tools.selTournament, tournsize=2)
    with pytest.raises(ps.ProdsysError, match=r"its select .*selTournament\(tournsize=3\)"):
        run_evolution(generations=13, **options)


def test_registered_evaluate_guides_the_search_and_the_target_scores_the_result():
    deap_toolbox = create_toolbox("evaluate", lambda individual: (10 * FITNESS(individual.system),))
    result = run_evolution(generations=25, toolbox=deap_toolbox)
    assert (result.history[-1]["best"], result.score) == (60, 6)


@pytest.mark.parametrize("select", [tools.selRoulette, tools.selStochasticUniversalSampling])
@pytest.mark.parametrize("scores", [[0] * 9, [-1] * 9, range(-9, 0), range(-4, 5)])
def test_proportional_selection_fills_the_population_without_positive_scores(select, scores):
    optimizer = Optimizer(START, seed=1, islands=1, population=8, select=select)
    optimizer.tell(islice(cycle(scores), len(optimizer.ask())))
    (island,) = optimizer.state.islands
    assert len(island.population) == 8
    assert len({id(individual.genome) for individual in island.population}) > 2
    assert {individual.score for individual in island.population} <= set(scores)


def test_history_records_the_parents_of_clones():
    deap_toolbox, history = toolbox(START, FITNESS, seed=1), tools.History()
    deap_toolbox.decorate("mate", history.decorator)
    population = deap_toolbox.population(n=2)
    history.update(population)
    children = algorithms.varAnd(population, deap_toolbox, cxpb=1, mutpb=0)
    assert [history.genealogy_tree[child.history_index] for child in children] == [(1, 2)] * 2


def test_arithmetic_operator_on_modules_names_the_cause():
    deap_toolbox = create_toolbox("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=1)
    with pytest.raises(TypeError, match="rules or modules, not numbers"):
        run_evolution(generations=2, toolbox=deap_toolbox)


def test_front_and_hall_of_fame_are_starts():
    hall_of_fame = tools.HallOfFame(3)
    result = run_evolution(generations=25, archive=hall_of_fame)
    for start in (result.front, result.front[0], hall_of_fame, [*hall_of_fame], hall_of_fame[0]):
        assert run_evolution(start=start, generations=1).score == result.score == 6


def test_operator_given_twice_is_an_error():
    with pytest.raises(ps.ProdsysError, match="mate is given both as an argument and in toolbox"):
        run_evolution(toolbox=create_toolbox("mate", tools.cxOnePoint), mate=lambda *_: START)


def test_deap_follows_the_global_seed_outside_evolve():
    random.seed(5)
    expected = [random.choice(range(100)) for _ in range(9)]
    random.seed(5)
    assert tools.selRandom(range(100), 9) == expected


def test_deap_follows_the_global_seed_inside_a_fitness_function():
    samples = set()

    def compute_fitness(system):
        random.seed(5)
        samples.add(tuple(tools.selRandom(range(100), 9)))
        return FITNESS(system)

    result = run_evolution(compute_fitness, generations=4)
    assert len(samples) == 1
    assert summarize_result(result) == summarize_result(run_evolution(generations=4))


def test_patch_of_a_deap_module_takes_effect(monkeypatch):
    monkeypatch.setattr(tools.selection.random, "choice", max)
    assert tools.selRandom(range(100), 3) == [99] * 3
