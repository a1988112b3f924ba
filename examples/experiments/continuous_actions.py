"""On Wilson's frog problem, rules with continuous actions reach a mean payoff above 0.98.

The optimal policy over five evenly spaced actions reaches 0.9375.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import GCS
from prodsys.environments import Frog

SEEDS = range(1, 6)
INTERVAL = 5000
TRIAL_COUNTS = INTERVAL * np.arange(1, 11)


def select_discrete_action(rows):
    return np.round(4 * (1 - np.ravel(rows))) / 4


@functools.cache
def run_experiment(seed):
    """Return the agent and its mean payoff after each of `TRIAL_COUNTS`."""
    frog, agent = Frog(), GCS(seed=seed)
    return agent, [frog.evaluate(agent.learn(frog, INTERVAL), 500).score for _ in TRIAL_COUNTS]


def main():
    agents, curves = zip(*map(run_experiment, SEEDS), strict=True)
    baseline = Frog().evaluate(select_discrete_action, 500).score
    print("Mean payoff:", *(f"{curve[-1]:.3f}" for curve in curves))
    print(f"Five discrete actions: {baseline:.3f}")
    figure = Figure((10, 4), layout="constrained")
    policy_axes, payoff_axes = figure.subplots(1, 2)
    inputs = np.linspace(0, 1, 1000)
    policy_axes.plot(inputs, select_discrete_action(inputs), color="C7", label="discrete actions")
    policy_axes.plot(inputs, agents[0].predict(inputs), label="GCS")
    policy_axes.set(title="Policy", xlabel="observation", ylabel="jump")
    policy_axes.legend()
    payoff_axes.plot(TRIAL_COUNTS, np.transpose(curves), color="C0")
    payoff_axes.axhline(baseline, color="C7")
    payoff_axes.set(title="Five runs", xlabel="trials", ylabel="mean payoff")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/continuous_actions.png")


if __name__ == "__main__":
    main()
