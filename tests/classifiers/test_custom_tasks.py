"""User-defined tasks: the act and reward loop, and Python or compiled environments."""

import numpy as np
import pytest

import prodsys as ps
from prodsys.classifiers import UCS, XCS
from prodsys.classifiers.parts import verb
from prodsys.environments import Environment, Input

ALL_ROWS = np.arange(2048)[:, None] >> np.arange(11) & 1


def train_online(agent, rows, answers):
    for row, answer in zip(rows, answers, strict=True):
        agent.reward(float(agent.act(row) == answer))
    return agent


def test_replay_learns_a_class_of_one_in_64_and_survives_saving():
    rows = ALL_ROWS[np.random.default_rng(1).integers(len(ALL_ROWS), size=20_000)]
    answers = rows[:, :6].all(axis=1)
    agent = train_online(XCS(seed=1).start(11, 2), rows, answers)
    assert agent.predict(ALL_ROWS).tolist() == ALL_ROWS[:, :6].all(axis=1).tolist()
    loaded = XCS.from_system(ps.parse(agent.system.to_text()))
    for learner in (agent, loaded):
        train_online(learner, rows[:500], answers[:500])
    assert loaded.system == agent.system


def test_replay_does_not_bias_the_predictions():
    agent, rng = XCS(seed=1).start(1, ["lottery", "wage"]), np.random.default_rng(1)
    for has_won in rng.random(6000) < 0.02:
        agent.reward(0.1 if agent.act([0]) == "wage" else float(has_won))
    assert agent.parts["discovery"].rare_step_count > 30
    assert agent.system.votes([[0]])[0] == pytest.approx([0.02, 0.1], abs=0.025)


def test_declared_range_is_extended_to_the_observations():
    speeds = np.random.default_rng(0).random(4000) * 100
    expected = (speeds > 30) & (speeds < 60)
    agent = train_online(XCS(seed=1).start([Input("speed")], 2), speeds[:, None], expected)
    assert (agent.predict(speeds) == expected).mean() > 0.97
    assert agent.predict(speeds).tolist() == agent.system.predict(speeds).tolist()


def test_dict_observation_is_matched_by_name():
    inputs, rows = [Input("a"), Input("b")], np.random.default_rng(0).random((50, 2))
    dicts = [{"b": b, "a": a} for a, b in rows]
    by_name, by_index = (
        train_online(XCS(seed=1).start(inputs, 2), data, [1] * 50) for data in (dicts, rows)
    )
    assert by_name.system == by_index.system


def test_added_rule_with_several_rare_categories_is_rejected():
    agent = XCS(seed=1).start([Input("city", categories=[f"c{n}" for n in range(40)])], 2)

    def load_with_rule(condition):
        text = agent.system.to_text().replace(
            "\n[inputs]", f"{condition} -> 1 with prediction=1\n[inputs]"
        )
        return XCS.from_system(ps.parse(text))

    assert str(load_with_rule("city is c35").system.rules[0].condition) == "city is c35"
    with pytest.raises(ps.ProdsysError, match="needs a rule of its own"):
        load_with_rule("city in {c35, c36}")


def test_multi_step_episode_requires_max_steps():
    agent = XCS(seed=1).start(1, 2)
    agent.act([0])
    with pytest.raises(ps.ProdsysError, match="max_steps"):
        agent.reward(0, [1])


class Chain(Environment):
    """Keeps its state on itself, and sets a reward only at the end."""

    def __init__(self):
        super().__init__([Input("position", categories=["0", "1", "2", "3"])], 2, max_steps=9)

    def reset(self, episode):
        self.position = episode.observation[0] = 0

    def step(self, episode, action):
        self.position = episode.observation[0] = min(self.position + action, 3)
        if self.position == 3:
            episode.reward, episode.terminated = 1, True


def test_python_environment_may_keep_state_and_leave_the_reward_unset():
    assert Chain().evaluate(lambda rows: [1] * len(rows)) == (1, 1, 3, 0)
    agent = XCS(seed=1, discount=0.5).learn(Chain(), 300)
    assert agent.system.votes([[0], [1], [2]])[:, 1] == pytest.approx([0.25, 0.5, 1], abs=0.01)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, episode, action: ([0], 1.0, True, False, {}), "must return None"),
        (
            lambda self, episode, action: setattr(episode, "observation", [0, 1]),
            "expected 1 input,",
        ),
        (lambda self, episode, action: setattr(episode, "observation", [-4]), "category"),
        (lambda self, episode, action: setattr(episode, "reward", np.nan), "reward"),
        (lambda self, episode, action: setattr(episode, "action_mask", [0, 0]), "action_mask"),
    ],
)
def test_invalid_output_of_a_python_environment_is_rejected(step, message):
    task = type("Broken", (Chain,), {"step": step})()
    with pytest.raises(ps.ProdsysError, match=message):
        XCS(seed=1).learn(task)
    with pytest.raises(ps.ProdsysError, match=message):
        task.score(lambda rows: [0] * len(rows))


class ConstantAnswer(Environment):
    answer: float
    reward: float
    supervised = True

    def __init__(self, answer, reward):
        super().__init__(inputs=1, actions=2)
        self.answer, self.reward = answer, reward

    @verb
    def reset(self, episode):
        episode.answer = self.answer

    @verb
    def step(self, episode, action):
        episode.reward, episode.terminated = self.reward, True


@pytest.mark.parametrize(
    ("answer", "reward", "message"), [(1e9, 1, "answer"), (-1, 1, "answer"), (0, np.nan, "reward")]
)
def test_invalid_output_of_a_compiled_environment_is_rejected(answer, reward, message):
    with pytest.raises(ps.ProdsysError, match=message):
        UCS(seed=1).learn(ConstantAnswer(answer, reward), 5)
