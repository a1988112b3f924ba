"""The learner interface: saving, determinism, settings and invalid input."""

import inspect
import pickle
import pydoc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import GCS, UCS, XCS, XCSF, ZCS, Learner
from prodsys.classifiers.parts import Conditions
from prodsys.classifiers.settings import LearnerSettings
from prodsys.environments import Cart, Environment, Frog, Maze, Multiplexer, Table, TicTacToe
from prodsys.environments.features import EncodedRows


def create_mixed_table(regression=False):
    """Numeric inputs with and without missing values, and one with more categories than bins."""
    rng = np.random.default_rng(0)
    values, hues = rng.normal(size=(300, 2)), rng.integers(45, size=300)
    rows = [
        [a, b if b < 1 else None, f"hue {hue}"] for (a, b), hue in zip(values, hues, strict=True)
    ]
    targets = values[:, 0] + hues % 2
    return Table(rows, targets if regression else np.where(targets > 0.5, "high", "low"))


CASES = {
    "xcs": (XCS, Multiplexer(70), {"population": 200}),
    "xcs-linear": (XCS, Multiplexer(6, real=True), {"population": 100, "prediction": "linear"}),
    "published": (XCS.from_published, Maze.named("woods1"), {"N": 200, "specify": True}),
    "combining": (XCS, TicTacToe(), {"population": 100}),
    "memory": (XCS, Maze.named("woods101"), {"population": 300, "memory": 1}),
    "zcs": (ZCS, Maze.named("woods1"), {}),
    "zcs-mixed": (ZCS, create_mixed_table(), {"population": 60, "mutation": 0.4}),
    "ucs": (UCS, create_mixed_table(), {"population": 150}),
    "xcsf": (XCSF, create_mixed_table(regression=True), {"population": 100}),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    learner_class, task, options = request.param
    return (lambda seed=1: learner_class(seed=seed, **options)), task


def test_saved_learner_predicts_and_resumes_identically(case, tmp_path):
    create_learner, task = case
    agent = create_learner().learn(task, 700)
    rows = EncodedRows.from_array(task.sample(200), task.inputs)
    agent.save(path := tmp_path / "model.rules")
    for model in (ps.load(path), Learner.load(path)):
        assert model.predict(rows).tolist() == agent.predict(rows).tolist()
    expected = create_learner().learn(task, 1000).system
    assert Learner.load(path).learn(task, 300).system == expected
    assert pickle.loads(pickle.dumps(agent)).learn(task, 300).system == expected  # noqa: S301
    assert agent.learn(task, 300).system == expected != create_learner(2).learn(task, 1000).system


def test_bitset_index_agrees_with_the_rules_and_the_population_stays_full(case):
    create_learner, task = case
    agent, rows = create_learner().learn(task, 1500), task.sample(30)
    engine, rules = agent.engine, agent.system.rules
    slots = np.array([rule.attributes["state"][0] for rule in rules])
    conditions, matched = engine.pool.conditions, np.zeros_like(engine.current.matched)
    matches = agent.system.matches(EncodedRows.from_array(rows, task.inputs))
    for row, is_match in zip(rows, matches, strict=True):
        inputs = np.append(row, [0] * agent.memory)
        for match in (conditions.match, Conditions.match.__get__(conditions)):
            assert matched[: match(inputs, matched)].tolist() == sorted(slots[is_match])
    assert sum(rule.attributes["numerosity"] for rule in rules) == agent.settings.population


def test_trace_trains_exactly_as_learn_does(case):
    create_learner, task = case
    agent = create_learner().learn(task, 50)
    steps = [step for _ in range(20) for step in agent.trace(task)]
    assert agent.system == create_learner().learn(task, 70).system
    explore_step_count = agent.steps - create_learner().learn(task, 50).steps
    assert (len(steps) == explore_step_count) != agent.engine.adds_exploit_episodes
    assert all(set(step.action_set) <= set(step.match_set) for step in steps)
    assert "prediction array" in str(steps[0])


def test_trace_shows_the_widrow_hoff_update():
    task = Multiplexer(6)
    (step,) = XCS(seed=1, learning_rate=0.2).learn(task, 300).trace(task)
    assert step.action_set
    for old, new in zip(step.action_set, step.updated, strict=True):
        before, rate = old.attributes["prediction"], max(0.2, 1 / new.attributes["experience"])
        assert new.attributes["prediction"] == pytest.approx(before + rate * (step.reward - before))


def test_predict_has_no_side_effects_and_learners_share_no_random_state():
    task = Multiplexer(20)
    rows = task.sample(500)
    first, second = XCS(seed=1).learn(task, 10), XCS(seed=1).learn(task, 10)
    with ThreadPoolExecutor(2) as executor:
        results = list(executor.map(first.predict, [rows, np.asfortranarray(rows), rows > 0] * 3))
    assert all((result == first.system.predict(rows)).all() for result in results)
    XCS(seed=2).learn(task, 100)
    assert first.learn(task, 500).system == second.learn(task, 500).system
    assert len({XCS().seed for _ in range(4)}) > 1


def test_array_memory_order_does_not_matter():
    rows = np.random.default_rng(0).random((200, 3))
    tables = [Table(array, rows[:, 0] > 0.5) for array in (rows, np.asfortranarray(rows))]
    assert UCS(seed=1).learn(tables[0], 300).system == UCS(seed=1).learn(tables[1], 300).system


class ConstantReward(Environment):
    def __init__(self, terminates, reward=1.0):
        super().__init__(inputs=1, actions=1, max_steps=3)
        self.terminates, self.reward = terminates, reward

    def reset(self, episode):
        episode.observation[0] = 0

    def step(self, episode, action):
        episode.reward, episode.terminated = self.reward, self.terminates


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize(("terminates", "expected"), [(True, 1), (False, 2)])
def test_truncation_bootstraps_and_termination_does_not(terminates, expected, horizon):
    options = {"seed": 1, "discount": 0.5, "horizon": horizon, "learning_rate": 0.2}
    manual = XCS(**options).start(inputs=1, actions=1, max_steps=3)
    for _ in range(100):
        manual.act([0])
        manual.reward(1, [0], terminated=terminates, truncated=True)
    for agent in (manual, XCS(**options).learn(ConstantReward(terminates), 100)):
        assert agent.system.votes([[0]])[0, 0] == pytest.approx(expected, abs=0.01)
        assert agent.trials == 100


def test_learner_can_be_saved_in_the_middle_of_an_episode(tmp_path):
    def run_steps(agent, steps):
        for step in steps:
            action = agent.act([step % 2, step // 2 % 2])
            is_correct = action == ("odd" if step % 2 else "even")
            agent.reward(is_correct, [(step + 1) % 2, (step + 1) // 2 % 2], truncated=step % 7 == 6)
        return agent

    agent = XCS(seed=1, horizon=5, exploration=0.1, discount=0.2).start(2, ["even", "odd"], 7)
    run_steps(agent, range(500)).save(path := tmp_path / "model.rules")
    assert "trail:" in path.read_text()
    resumed = run_steps(XCS.load(path), range(500, 600))
    assert resumed.system == run_steps(agent, range(500, 600)).system
    assert agent.predict([[0, 1], [1, 1]]).tolist() == ["even", "odd"]


@pytest.mark.parametrize("learner_class", [Learner, XCS, XCSF, UCS, ZCS, GCS])
def test_help_lists_every_setting(learner_class):
    names = {"seed", "condition", "action", "prediction", "credit", "discovery"}
    assert inspect.signature(learner_class).parameters.keys() == names | {
        *LearnerSettings.get_specs()
    }
    assert "theta_GA" in pydoc.render_doc(learner_class)


def test_settings_are_read_only_and_from_system_changes_them():
    agent = XCS(seed=1).learn(Multiplexer(6), 10)
    with pytest.raises(ps.ProdsysError, match=r"settings is read-only; use XCS\.from_system"):
        agent.settings = agent.settings.replace(learning_rate=0.5)
    with pytest.raises(AttributeError):
        agent.settings.learning_rate = 0.5
    changed = XCS.from_system(agent.system, learning_rate=0.5)
    assert changed.settings.learning_rate == changed.parts["credit"].learning_rate == 0.5


def test_gcs_takes_its_action_range_from_the_environment():
    agent = GCS(seed=1, population=100).learn(Cart(), 50)
    actions = agent.predict(Cart().sample(200))
    assert -1 <= actions.min() < 0 < actions.max() <= 1


def test_training_and_prediction_do_not_import_pandas():
    script = (
        "import sys; from prodsys.classifiers import UCS; from prodsys.environments import Table;"
        "rows = [[1.5, 'a'], [None, 'b']];"
        "UCS(seed=1).learn(Table(rows, ['x', 'y']), 10).system.predict(rows);"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": 0}, "population must be at least"),
        ({"population": 3}, "at least 4"),
        ({"population": 10**9}, "the limit is"),
        ({"populaton": 10}, "did you mean 'population'"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"discount": 1}, "at most"),
        ({"selection": "best"}, "choose from"),
        ({"subsumption": 2}, "True or False"),
        ({"condition": "ternery"}, "did you mean 'Ternary'"),
        ({"condition": "conditions"}, r"give condition=Conditions\(...\)"),
        ({"discovery": "rehearsal"}, "need credit=Rehearsed"),
        ({"credit": 3}, "must be a Credit part"),
        ({"credit": "ternary"}, "must be a Credit part, got Ternary"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_setting_is_rejected(options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        XCS(**options).learn(Multiplexer(6), 1)


def test_invalid_calls_leave_the_model_unchanged():
    task = Multiplexer(6)
    agent = XCS(seed=1).learn(task, 200)
    for call, message in [
        (lambda: agent.learn(Multiplexer(11), 5), "11 inputs"),
        (lambda: agent.learn(Multiplexer(6, real=True), 5), "'x0' differs in name or type"),
        (lambda: agent.learn(task, -1), "trials"),
        (lambda: agent.learn("mux6", 1), "expected an Environment"),
        (lambda: agent.predict([[np.nan] * 6]), "expected 0 or 1"),
        (lambda: agent.act([1] * 5), "shape"),
        (lambda: agent.reward(1), "call `act` first"),
        (lambda: XCS.from_system(agent.system, seed=2), "no new seed"),
        (lambda: XCS().start([], 2), "at least one input"),
        (lambda: XCSF().learn(Frog(), 1), "GCS"),
        (lambda: XCS().predict([[0]]), "no task yet"),
        (lambda: XCS().learn(ConstantReward(True, np.inf), 1), "reward must be a finite"),
        (lambda: XCS().learn(create_mixed_table(regression=True), 1), "XCSF"),
        (lambda: UCS().learn(Maze.named("woods1"), 1), "needs a supervised task"),
        (lambda: UCS().learn(task, 1).act([0] * 6), "needs correct answers"),
    ]:
        with pytest.raises(ps.ProdsysError, match=message):
            call()
    assert agent.learn(task, 100).system == XCS(seed=1).learn(task, 300).system


def test_edited_model_resumes_training():
    task = Multiplexer(6)
    lines = XCS(seed=1).learn(task, 300).system.to_text().splitlines()
    lines[6:9] = ["000### -> 0 with prediction=1000"]
    agent = XCS.from_system(ps.parse("\n".join(lines)), population=3000)
    assert ps.Rule(ps.Schema("000###"), 0, 1) in agent.system.rules
    assert task.score(agent.learn(task, 3000)) == 1
    with pytest.raises(ps.ProdsysError, match="the learner is xcs, not zcs"):
        ZCS.from_system(agent.system)
