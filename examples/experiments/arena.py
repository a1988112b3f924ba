"""XCS learns a duel from its score; four hints speed up learning when the reward is delayed.

With an immediate reward for each hit and bite, XCS beats a scripted policy and hints add nothing.
With the reward delayed to the end of the duel, it roughly matches the scripted policy.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import prodsys as ps
from prodsys.classifiers import XCS
from prodsys.environments import Arena

SEEDS = range(1, 6)
EPISODE_COUNTS = (100, 200, 400, 800, 1600, 3200)
SETTINGS = {"population": 40_000, "discount": 0.8, "exploration": 0.2, "learning_rate": 0.1}
SETTINGS |= {"ga_cooling": 1, "horizon": 1, "specify": True, "specificity": 1, "spread": 0.001}
HINT_RULES = """
gun is loaded & across is level -> fire
gun is loaded & along is level -> fire
gun is empty & across in {far-west, far-east} -> reload
gun is empty & along in {far-south, far-north} -> reload
"""
SCRIPTED_RULES = f"""{HINT_RULES}
across is west & along is level & side is open -> east
across is east & along is level & side is open -> west
along is north & across is level & end is open -> south
along is south & across is level & end is open -> north
gun is empty -> reload
across is west -> west
across is east -> east
along is north -> north
along is south -> south
"""


def create_policy(rules, default_action):
    actions = [*Arena().actions, "none"]
    return ps.Classifier(rules, Arena().inputs, actions, decision="first", default=default_action)


@functools.cache
def run_experiment(seed, delayed=True):
    """Return the score after each of `EPISODE_COUNTS`, with and without hints."""
    curves = {}
    for name, hints in ("with hints", create_policy(HINT_RULES, "none")), ("without hints", None):
        arena, agent = Arena(delayed=delayed, hints=hints), XCS(seed=seed, **SETTINGS)
        curves[name] = [
            arena.evaluate(agent.learn(arena, count - agent.trials), 40, seed).score
            for count in EPISODE_COUNTS
        ]
    return curves


@functools.cache
def evaluate_baselines():
    arena, rng = Arena(), np.random.default_rng(1)
    return {
        "scripted": arena.evaluate(create_policy(SCRIPTED_RULES, "reload"), 500).score,
        "random": arena.evaluate(lambda rows: rng.choice(arena.actions, len(rows)), 500).score,
    }


def main():
    figure = Figure((10, 4), layout="constrained")
    print("Score by number of episodes:", *EPISODE_COUNTS)
    for axes, delayed in zip(figure.subplots(1, 2, sharey=True), (True, False), strict=True):
        title = "Delayed reward" if delayed else "Immediate reward"
        for name in ("with hints", "without hints"):
            curves = np.array([run_experiment(seed, delayed)[name] for seed in SEEDS])
            print(f"{title:18}{name:14}", *(f"{score:5.2f}" for score in curves.mean(axis=0)))
            axes.plot(EPISODE_COUNTS, curves.mean(axis=0), "o-", label=name)
            axes.fill_between(EPISODE_COUNTS, curves.min(axis=0), curves.max(axis=0), alpha=0.2)
        for (name, score), linestyle in zip(evaluate_baselines().items(), ("--", ":"), strict=True):
            axes.axhline(score, color="C7", linestyle=linestyle, label=name)
        axes.set(title=title, xlabel="episodes", ylabel="hits minus bites", xscale="log")
    axes.legend()
    for name, score in evaluate_baselines().items():
        print(f"{name}: {score:.2f}")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/arena.png")


if __name__ == "__main__":
    main()
