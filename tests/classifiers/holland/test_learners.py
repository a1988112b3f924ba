"""The Holland, SCS and OCS learners: payments, convergence and resumption."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import OCS, SCS, XCS, Holland, Learner
from prodsys.cli.app import run_command
from prodsys.environments import Charger, DelayedCue, Maze, Multiplexer, Parity

NO_DISCOVERY = {"covering": False, "ga_rate": 0}
MULTIPLEXER_RULES = [
    f"{address:02b}{'#' * address}{bit}{'#' * (3 - address)} -> {bit}"
    for address in range(4)
    for bit in (0, 1)
]
CUE_RULES = [
    f"{condition}{bit} -> {result}{output}"
    for condition, result in [("0010", "1000"), ("1000", "0100")]
    for bit in "01"
    for output in "01"
]
FACTORIES = {
    "holland": lambda seed: Holland(seed=seed, coupling=0.05, population=60, life_tax=0.001),
    "scs": lambda seed: SCS(seed=seed, population=60, bid_per_bit=0.1),
    "ocs": lambda seed: OCS([*CUE_RULES, "11### -> 11### with organization=99"], seed=seed),
}


def get_strengths(agent):
    return [rule.weight for rule in agent.system.rules]


@pytest.mark.parametrize("seed", range(3))
def test_correct_rules_displace_incorrect_rules_as_in_goldberg(seed):
    agent = SCS([*MULTIPLEXER_RULES, "###### -> 0", "###### -> 1"], seed=seed, **NO_DISCOVERY)
    assert agent.learn(Multiplexer(6, reward=1), 2000).total_reward / 2000 > 0.996
    assert get_strengths(agent) == pytest.approx([9.09] * 8 + [0] * 2, abs=0.005)


def test_payments_match_manual_calculation():
    rules = [
        "00 1## -> 10 ### : 10",  # posts the cue
        "00 1## -> 01 000 : 6",  # acts
        "00 010, 10 ###, ~11 ### -> 01 001 : 8",  # pays both
        "00 010 -> 01 000 : 2",  # loses the action conflict
        "11 ### -> 01 000 : 4",  # never bids
    ]
    taxes = {"bid_tax": 0.02, "life_tax": 0.01, "discount": 0.5, "noise": 0}
    agent = Holland(rules, **taxes, **NO_DISCOVERY).start(3, 2, max_steps=2)
    assert agent.act([1, 0, 1]) == 0
    agent.reward(0, [0, 1, 0])
    assert agent.act([0, 1, 0]) == 1
    agent.reward(500)
    idle_factor = 0.99  # of the strength that remains after the life tax
    bidder_factor = idle_factor * 0.98  # and after the bid tax
    payment = 0.1 * 8 * idle_factor
    expected = [
        (10 * bidder_factor - 1.0) * idle_factor + payment / 4,
        (6 * bidder_factor - 0.6) * idle_factor + payment / 4,
        8 * idle_factor * bidder_factor - payment + 1,
        2 * idle_factor * bidder_factor,
        4 * idle_factor**2,
    ]
    assert get_strengths(agent) == pytest.approx(expected)


@pytest.mark.parametrize("learner_class", [Holland, SCS])
@pytest.mark.parametrize(
    ("task", "trials", "min_score"),
    [
        (Multiplexer(6), 20_000, 0.97),
        (Multiplexer(11), 80_000, 0.95),
        (Parity(3), 10_000, 0.95),
        (Charger(), 2000, 5),
    ],
)
def test_defaults_learn_task(learner_class, task, trials, min_score):
    scores = [task.score(learner_class(seed=seed).learn(task, trials)) for seed in range(3)]
    assert np.median(scores) >= min_score


@pytest.mark.parametrize("learner_class", [Holland, SCS])
@pytest.mark.parametrize("rewards", [{}, {"reward": 0, "step_reward": -1}])
def test_woods1_steps_are_below_zcs(learner_class, rewards):
    maze = Maze.named("woods1", **rewards)
    mean_steps = []
    for seed in range(7):
        agent = learner_class(seed=seed).learn(maze, 3000)
        previous_steps = agent.steps
        mean_steps.append((agent.learn(maze, 500).steps - previous_steps) / 500)
    # The optimum is 1.69, but bid noise and new rules add steps to any online measurement, and
    # single runs range from 1.9 to 3.5. The bound is the level of ZCS, the other strength-based
    # learner, whose median under this protocol is 3.1.
    assert np.median(mean_steps) < 3


def test_uncoupled_rules_ignore_message_list():
    maze = Maze.named("maze4")
    agent = Holland(seed=1).learn(maze, 300)  # without coupling, no rule reads the list
    assert np.array_equal(maze.simulate_episodes(agent), maze.simulate_episodes(agent.predict))


@pytest.mark.parametrize("name", FACTORIES)
def test_saved_learner_resumes_exactly(name, tmp_path):
    task, path = DelayedCue(), tmp_path / "model.rules"
    for trials in (3, 400, 405):
        agent = FACTORIES[name](1).learn(task, trials)
        agent.save(path)
        assert ps.load(path) == agent.system
        assert task.score(ps.load(path)) == task.score(agent)
        expected = FACTORIES[name](1).learn(task, trials + 300).system
        assert type(agent).load(path).learn(task, 300).system == expected
    assert pickle.loads(pickle.dumps(agent)).learn(task, 300).system == expected  # noqa: S301
    assert FACTORIES[name](2).learn(task, trials + 300).system.rules != expected.rules


@pytest.mark.parametrize("name", FACTORIES)
def test_learner_resumes_within_episode(name):
    agent = FACTORIES[name](1).learn(DelayedCue(), 300)
    agent.act([1, 0, 1])
    agent.reward(0, [0, 1, 0])
    restored = type(agent).from_system(ps.parse(agent.system.to_text()))
    for learner in (agent, restored):
        learner.reward(learner.act([0, 1, 0]))
    assert agent.system == restored.system


@pytest.mark.parametrize(("learner_class", "name"), [(Holland, "holland"), (OCS, "ocs")])
def test_format_1_model_saved_within_episode_loads_whole(learner_class, name):
    path = Path(__file__).parent / "stored" / f"{name}-in-trial.rules"
    agent, stored = learner_class.load(path), ps.load(path)
    exported = ps.parse(agent.system.to_text())
    assert exported.learner.settings == stored.learner.settings
    assert exported.rules == stored.rules
    agent.reward(agent.act([0, 1, 0]))
    assert agent.trials == 306


def test_trace_does_not_change_learning():
    task = DelayedCue()
    traced, untraced = (FACTORIES["holland"](1).learn(task, 200) for _ in range(2))
    cycles = traced.trace(task)
    assert len(cycles) == 2
    assert cycles[0].messages[0] in str(cycles[0])
    assert traced.system == untraced.learn(task, 1).system


@pytest.mark.parametrize(("inputs", "actions"), [(1, 11), (130, ["left", "right", "up"])])
def test_scs_prediction_equals_greedy_action(inputs, actions):
    rng = np.random.default_rng(0)
    agent = SCS(seed=1, population=50, weakness=0).start(inputs, actions)
    for row in rng.integers(2, size=(600, inputs)):
        agent.reward(agent.act(row) == agent.task.actions[row[0]])
    agent = SCS.from_system(agent.system, **NO_DISCOVERY)
    for row in rng.integers(2, size=(20, inputs)):
        assert agent.predict([row])[0] == agent.act(row, explore=False)
        agent.reward(0)
    assert agent.size == 50


def test_organizations_respect_max_size_and_join_dependent_rules():
    task = DelayedCue()
    agent = OCS(CUE_RULES * 3, seed=1, max_size=3).learn(task, 3000)
    assert np.bincount(agent.system.memberships).max() <= 3
    assert task.score(agent) == 1
    assert task.score(OCS(CUE_RULES * 3, seed=1, max_size=1).learn(task, 3000)) < 0.6


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda: Holland(bid_taks=0.1), "did you mean 'bid_tax'"),
        (lambda: Holland(messages=0), "at least 1"),
        (lambda: Holland(noise=float("nan")), "finite"),
        (lambda: SCS(messages=2), "unknown setting"),
        (lambda: Holland(5), "a list or a string"),
        (lambda: Holland(population=1e9).start(3, 2), "limit"),
        (lambda: Holland().learn(Multiplexer(6, real=True)), "bits"),
        (lambda: Holland(["01 -> 10"]).learn(Multiplexer(6)), "8 bits"),
        (lambda: SCS(MULTIPLEXER_RULES, population=4).learn(Multiplexer(6)), "do not fit"),
        (lambda: SCS(["###### -> 2"]).learn(Multiplexer(6)), "unknown action"),
        (lambda: OCS().learn(DelayedCue()), "needs initial ones"),
        (lambda: OCS(max_size=0), "at least 1"),
        (lambda: XCS.from_system(Holland().start(3, 2).system), "holland, not xcs"),
        (lambda: Learner.from_system(SCS().start(3, 2).system), "is scs"),
    ],
)
def test_invalid_arguments_name_the_cause(create, cause):
    with pytest.raises(ps.ProdsysError, match=cause):
        create()


@pytest.mark.parametrize("name", ["holland", "scs"])
def test_command_trains_and_resumes(name, tmp_path, capsys):
    first, second = str(tmp_path / "a.rules"), str(tmp_path / "b.rules")
    options = ["--trials", "10000", "--seed", "1", "--set", "bid_tax=0.02"]
    assert run_command(["learn", name, "mux6", "-o", first, *options]) == 0
    assert run_command(["learn", first, "mux6", "-o", second, "--trials", "5000"]) == 0
    assert "15,000 trials" in capsys.readouterr().out
    learner_class = {"holland": Holland, "scs": SCS}[name]
    uninterrupted = learner_class(seed=1, bid_tax=0.02).learn(Multiplexer(6), 15_000)
    assert ps.load(second) == uninterrupted.system


def test_signatures_list_only_accepted_settings():
    holland, scs, ocs = (inspect.signature(cls).parameters for cls in (Holland, SCS, OCS))
    assert {"rules", "bid_tax", "coupling"} <= holland.keys()
    assert "bid_tax" in scs
    assert "coupling" not in scs
    assert list(ocs) == ["rules", "seed", "max_size", "probation", "learning_rate", "noise"]


def test_genetic_algorithm_accepts_rules_without_strength():
    agent = Holland(["01 ###### -> 01 000000 : 0"], seed=1, covering=False, ga_rate=1)
    assert agent.learn(Multiplexer(6), 5).size == 11
