"""Budgets, reproducibility, failures, custom operators and results of `evolve`."""

import json
import math
import random
import sys
import threading
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from deap import tools
from PIL import Image

import prodsys as ps
from prodsys.core.randomness import resolve_seed
from prodsys.evolution import budget
from prodsys.evolution.rule_search import RuleSearch
from tests.evolution.spelling import FITNESS, START, Spelling, run_evolution, summarize_result


class SpellingTarget(ps.targets.Target):
    max_score = 6
    min_acceptable_score = 5
    __call__ = staticmethod(FITNESS)

    def compute_fingerprint(self):
        return ""


def test_finds_the_rules_and_prunes_redundant_ones():
    result = run_evolution(generations=25)
    assert (result.best.run(), result.score, len(result.best.rules)) == ("zyxwef", 6, 4)
    front = [(candidate.size, candidate.score) for candidate in result.front]
    assert front == [(4, 6), (3, 5), (2, 4), (1, 3)]
    assert result.history.select("generation") == list(range(1, 26))
    assert result.history.select("best") == sorted(result.history.select("best"))


def test_seed_reproduces_on_any_worker_count_and_preserves_global_rng_state():
    def get_global_state():
        return random.getstate(), np.random.get_state()[1].tolist()

    initial_state = get_global_state()
    serial, parallel = (summarize_result(run_evolution(generations=7, workers=n)) for n in (1, 3))
    assert serial == parallel != summarize_result(run_evolution(generations=7, seed=2))
    assert get_global_state() == initial_state


@pytest.mark.parametrize("select", [None, tools.selRandom])
def test_concurrent_use_of_the_global_rng_does_not_change_the_result(select):
    expected = summarize_result(run_evolution(generations=7, select=select))
    finished, switch_interval = threading.Event(), sys.getswitchinterval()

    def consume_random_numbers():
        while not finished.wait(1e-4):
            random.random()

    sys.setswitchinterval(1e-5)
    threading.Thread(target=consume_random_numbers).start()
    try:
        assert summarize_result(run_evolution(generations=7, select=select)) == expected
    finally:
        finished.set()
        sys.setswitchinterval(switch_interval)


def test_user_function_runs_in_one_thread_by_default(monkeypatch):
    monkeypatch.setattr("prodsys.evolution.api.resolve_worker_count", lambda: 4)
    thread_ids = set()

    def record_thread(system):
        thread_ids.add(threading.get_ident())
        return FITNESS(system)

    run_evolution(record_thread, generations=3, workers=None)
    assert thread_ids == {threading.get_ident()}
    run_evolution(record_thread, generations=3, workers=4)
    assert len(thread_ids) > 1


@pytest.mark.parametrize("count", [1, 7, 201])
def test_evaluation_budget_is_exact(count):
    result = run_evolution(evaluations=count)
    assert (result.evaluations, result.stopped_by) == (count, "evaluations")


@pytest.fixture
def fake_time():
    elapsed = [0]
    token = budget.time_source.set(lambda: elapsed[0])
    yield elapsed
    budget.time_source.reset(token)


@pytest.mark.parametrize("seconds", [20, 1000])
def test_time_budget_is_respected(seconds, fake_time):
    def evaluate_in_one_second(system):
        fake_time[0] += 1
        return FITNESS(system)

    assert run_evolution(evaluate_in_one_second, seconds=seconds).stopped_by == "seconds"
    assert 0.9 * seconds <= fake_time[0] <= 1.1 * seconds


def test_clock_pauses_during_compilation():
    import numba

    readings = iter(range(1000))
    token = budget.time_source.set(lambda: next(readings))
    with budget.start_clock(10) as clock:
        numba.njit(lambda: 1)()
    budget.time_source.reset(token)
    assert clock.compile_seconds == 1


def test_minimal_time_budget_returns_the_start():
    assert run_evolution(seconds=1e-9).best == START


@pytest.mark.parametrize(("min_front_count", "expected_sizes"), [(0, [4]), (2, [4, 1])])
def test_required_front_members_are_scored_past_the_deadline(
    monkeypatch, min_front_count, expected_sizes
):
    rules = ["a -> z", "b -> y", "c -> x", "d -> w"]
    systems = [START.with_rules(rules[:count]) for count in (4, 3, 2, 1)]
    monkeypatch.setattr(RuleSearch, "postprocess_front", lambda *_: systems)
    monkeypatch.setattr(RuleSearch, "min_front_count", min_front_count)
    assert [individual.size for individual in run_evolution(seconds=1e-9).front] == expected_sizes


def test_maximum_score_ends_the_run():
    result = run_evolution(SpellingTarget(), generations=1000)
    assert (result.stopped_by, result.score, result.warning) == ("solved", 6, None)


def test_poor_result_has_a_warning():
    warning = run_evolution(SpellingTarget(), evaluations=1).warning
    assert "poor fit: its score is 2, and a good fit scores at least 5" in warning


def test_callback_receives_every_generation_and_can_stop_the_run():
    received = []

    def record_generation(generation):
        received.append((generation.number, generation.score, FITNESS(generation.best)))
        return generation.number == 3

    result = run_evolution(generations=9, callback=record_generation)
    assert received == [(row["generation"], row["best"], row["best"]) for row in result.history]
    assert (len(received), result.stopped_by) == (3, "callback")


@pytest.mark.parametrize(
    "fail",
    [
        lambda: math.nan,
        lambda: math.inf,
        lambda: np.ma.masked,
        lambda: 1 / 0,
        lambda: START.run(steps=10**9),
        lambda: ps.LSystem("F", ["F -> FF"]).run(22) and 99,
    ],
)
def test_failed_candidate_is_counted_and_never_selected(fail):
    result = run_evolution(lambda s: fail() if len(s.rules) != 2 else FITNESS(s), generations=4)
    assert 0 < result.failures < result.evaluations
    assert len(result.best.rules) == 2


@pytest.mark.parametrize("half", [Fraction(1, 2), Decimal("0.5"), np.float32(0.5), np.array([0.5])])
def test_score_may_be_any_numeric_type(half):
    assert run_evolution(lambda system: half, evaluations=2).score == 0.5


def test_error_names_the_cause_when_all_candidates_fail():
    with pytest.raises(ps.EvaluationError, match="candidates failed, as in: division by zero"):
        run_evolution(lambda system: 1 / 0, seconds=1000, population=2)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("call_count", [9, 150])
def test_other_error_keeps_its_traceback_and_the_best_so_far(tmp_path, workers, call_count):
    scores, path = [], tmp_path / "run.json"

    def raise_once(system):
        if len(scores) == call_count:
            scores.append(-1)
            raise KeyError("oops")
        scores.append(FITNESS(system))
        return FITNESS(system)

    with pytest.raises(KeyError, match="oops") as caught:
        run_evolution(raise_once, generations=9, workers=workers, checkpoint=path)
    assert caught.traceback[-1].name == "raise_once"
    assert FITNESS(caught.value.result.best) == max(scores)
    assert ps.parse(json.loads(path.read_text())["best"]) == caught.value.result.best


def test_candidates_share_a_seed_and_the_final_score_uses_others():
    seeds = []

    def add_noise(system):
        seeds.append(resolve_seed(None))
        return FITNESS(system) + np.random.default_rng(seeds[-1]).normal()

    result = run_evolution(add_noise, generations=3)
    search_seeds, final_seeds = set(seeds[: result.evaluations]), set(seeds[result.evaluations :])
    assert len(search_seeds) == 1 and not search_seeds & final_seeds and len(final_seeds) >= 16
    assert result.score == pytest.approx(FITNESS(result.best), abs=0.75)
    assert summarize_result(run_evolution(add_noise, generations=3)) == summarize_result(result)


def replace_random_rule(system, rng):
    return system.with_rules(system.rules.put(rng.integers(3), system.random_rule(rng)))


@pytest.mark.parametrize(
    "options",
    [
        {"frozen": [0, -1]},
        {"frozen": ["a -> u", "2"]},
        {"frozen": ["a->u", ps.Rule("f", "v")]},
        {"frozen": [0, 2], "mutate": replace_random_rule},
    ],
)
def test_frozen_rules_are_in_every_candidate(options):
    start, candidates = Spelling(["a -> u", "b -> u", "f -> v"], "abcdef"), []

    def record_candidate(system):
        candidates.append(system)
        return FITNESS(system)

    result = run_evolution(record_candidate, start, generations=9, **options)
    assert all({start.rules[0], start.rules[2]} <= set(system.rules) for system in candidates)
    assert start.rules[1] not in result.best.rules


def test_custom_mutation_cannot_change_a_frozen_setting():
    def turn_and_grow(system, rng):
        return system.replace(**[{"angle": 10}, {"axiom": "FF"}][rng.integers(2)])

    result = run_evolution(
        lambda system: len(system.start) - system.angle,
        ps.LSystem("F", ["F -> F+F"], angle=30, steps=1),
        generations=3,
        frozen="angle",
        mutate=turn_and_grow,
    )
    assert (result.best.angle, str(result.best.start)) == (30, "FF")


def test_list_of_starts_seeds_the_population():
    starts = [START.with_rules(["a -> z"]), START.with_rules(["b -> y", "c -> x", "d -> w"])]
    candidates = []
    run_evolution(lambda s: candidates.append(s) or 0, starts, generations=1)
    assert candidates[:2] == starts
    options = {"generations": 8, "mutate": lambda system, rng: system}
    assert run_evolution(start=starts, **options).best.run() == "zyxwef"
    assert run_evolution(start=starts[:1], **options).score == 3


def test_starts_of_equal_fitness_both_survive():
    starts = [START.with_rules(["a -> z"]), START.with_rules(["b -> y"])]
    options = {"generations": 3, "mutate": lambda system, rng: system}
    assert run_evolution(start=starts, **options).best.run() == "zycdef"


def test_kind_without_a_start_evolves_toward_a_function():
    result = run_evolution(lambda system: -abs(len(system.rules) - 4), ps.IFS, generations=4)
    assert isinstance(result.best, ps.IFS) and len(result.best.rules) == 4


def test_several_objectives_give_a_pareto_set():
    result = run_evolution(lambda s: (s.run().count("u"), s.run().count("v")), generations=40)
    scores = [individual.score for individual in result.front]
    assert len(scores) >= 5 and scores == sorted(scores, reverse=True)
    assert [second for _, second in scores] == sorted({second for _, second in scores})
    assert result.score == scores[0]


def test_custom_system_operators_are_used():
    expected_rules, selection_counts = {"c -> x", "d -> w"}, set()

    def mutate(system, rng):
        return system.with_rules([*system.rules, "d -> w"])

    def mate(system, other, rng):
        return (system.with_rules([*system.rules, "c -> x"]),)

    def refine(system, rng):
        return system.with_rules([rule for rule in system.rules if str(rule) in expected_rules])

    def select(individuals, count):
        selection_counts.add(count)
        return tools.selBest(individuals, count)

    operators = {"mutate": mutate, "mate": mate, "refine": refine, "select": select}
    result = run_evolution(generations=6, population=10, islands=2, **operators)
    assert set(map(str, result.best.rules)) == expected_rules and selection_counts == {10}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": 0}, "seconds must be"),
        ({"generations": 1.5}, "generations must be a"),
        ({"population": 10**9}, "the population needs"),
        ({"crossover_probability": 2}, "crossover_probability must be at most 1"),
        ({"fitness": "leaf.png"}, "target must be a function"),
        ({"fitness": None}, "target must be a function"),
        ({"fitness": lambda system: None}, "a score must be a number"),
        ({"fitness": lambda system: (1, (2, 3))}, "a score must be a number"),
        ({"fitness": lambda system: np.complex128(1)}, "a score must be a number"),
        ({"fitness": lambda system: "3"}, "a score must be a number"),
        ({"fitness": lambda system: (1,) * len(system.rules)}, "got both 1 and 2"),
        ({"select": lambda individuals, count: []}, "select must return"),
        ({"select": lambda individuals, count: [1]}, "select must return"),
        ({"start": "fern"}, "start must be a system"),
        ({"start": []}, "start must be a system"),
        ({"start": [START, ps.LSystem("F")]}, r"start\[1\] must be of type Spelling"),
        ({"start": [START, START.with_rules(["b -> u"])], "frozen": 0}, "frozen rule 'a -> u'"),
        ({"start": Spelling, "frozen": [0]}, "frozen needs a starting system"),
        ({"frozen": [3]}, "index must be at most 0"),
        ({"frozen": "step"}, "did you mean 'steps'"),
        ({"frozen": "b -> u"}, "no such rule"),
        ({"mutate": 3}, "mutate must be a function"),
        ({"mutate": lambda system, rng: None}, "mutate must return a Spelling"),
        ({"callback": 3}, "callback must be a function"),
        ({"cancel": True}, "cancel must be a threading.Event"),
        ({"archive": {}}, "archive must be a GridArchive"),
        ({"toolbox": {}}, "toolbox must be a deap.base.Toolbox"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        run_evolution(**{"generations": 2} | options)


def test_result_writes_its_plot_comparison_and_animation(tmp_path):
    result = run_evolution(generations=8)
    history, front = result.plot(tmp_path / "run.svg").axes
    assert list(history.lines[0].get_ydata()) == result.history.select("best")
    assert list(front.lines[0].get_xdata()) == [individual.size for individual in result.front]
    assert "<svg" in (tmp_path / "run.svg").read_text()
    result.compare(tmp_path / "pair.png", size=64)
    with Image.open(tmp_path / "pair.png") as pair:
        assert ps.parse(pair.info["rules"]) == result.best and pair.info["seed"] == "1"
        assert pair.getpixel((32, 32))[0] == 30 * len(result.best.rules)
    result.animate(tmp_path / "run.gif", size=64)
    with Image.open(tmp_path / "run.gif") as animation:
        assert animation.n_frames >= len(result.improvements) > 1
        assert animation.info["duration"] == 200
