"""The bucket brigade propagates strength along a rule chain, and messages provide memory.

Only the last of ten rules is rewarded. Each pays its bid to its predecessor, so all strengths
converge to reward / bid, the last rule first. The control passes on no payments.

Holland's system then learns a delayed-cue task from an empty population. The control is the
simple classifier system, which has no message list.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from prodsys.classifiers import SCS, Holland
from prodsys.environments import DelayedCue

# A message is a tag, a step counter and the cue, which # passes through.
CHAIN_RULES = [
    "00 ##1## -> 10 0001#",
    *(f"10 {count:04b}# -> 10 {count + 1:04b}#" for count in range(1, 9)),
    "10 1001# -> 01 0000#",
]
CHAIN_SETTINGS = {"bid_tax": 0, "covering": False, "ga_rate": 0, "strength": 1}
CHAIN_INTERVAL, CUE_INTERVAL = 5, 2000  # trials between measurements


def record_strengths(discount, seed=1):
    """Return each rule's strength over time, with shape (measurements, rules)."""
    agent = Holland(CHAIN_RULES, seed=seed, discount=discount, **CHAIN_SETTINGS)
    task = DelayedCue(delay=9)
    snapshots = (agent.learn(task, CHAIN_INTERVAL).system.rules for _ in range(60))
    return np.array([[rule.weight for rule in rules] for rules in snapshots])


@functools.cache
def run_experiment(seed):
    """Return each learner's online accuracy in consecutive intervals."""
    task, curves = DelayedCue(), {}
    for name, agent in ("Holland", Holland(seed=seed, coupling=0.05)), ("SCS", SCS(seed=seed)):
        totals = [agent.learn(task, CUE_INTERVAL).total_reward for _ in range(10)]
        curves[name] = np.diff([0, *totals]) / CUE_INTERVAL
    return curves


def main():
    figure = Figure((11, 3.8), layout="constrained")
    chain_axes, cue_axes = figure.subplots(1, 2)
    strengths, control = record_strengths(discount=1), record_strengths(discount=0)
    print("Strength of rules 1 to 10, with payments:   ", *strengths[-1].round(2))
    print("Strength of rules 1 to 10, without payments:", *control[-1].round(2))
    trials = CHAIN_INTERVAL * np.arange(1, len(strengths) + 1)
    for index, curve in enumerate(strengths.T):
        label = f"rule {index + 1}" if index in (0, 9) else None
        chain_axes.plot(trials, curve, color=colormaps["viridis"](index / 10), label=label)
    runs = [run_experiment(seed) for seed in range(1, 6)]
    for name in runs[0]:
        accuracy = np.array([run[name] for run in runs])
        print(f"{name}, accuracy on a delayed cue: {accuracy[:, -1].mean():.0%}")
        trials = CUE_INTERVAL * np.arange(1, accuracy.shape[1] + 1)
        cue_axes.plot(trials, accuracy.mean(axis=0), label=name)
        cue_axes.fill_between(trials, accuracy.min(axis=0), accuracy.max(axis=0), alpha=0.2)
    chain_axes.set(title="A chain of ten rules", xlabel="trials", ylabel="strength")
    cue_axes.set(title="Delayed cue: mean and range of 5 runs", xlabel="trials", ylabel="accuracy")
    chain_axes.legend()
    cue_axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/bucket_brigade.png")


if __name__ == "__main__":
    main()
