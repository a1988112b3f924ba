"""Bids that grow with specificity let exceptions override a default rule (Goldberg, 1989).

Four exceptions and a default solve the 6-multiplexer; two incorrect rules are added. With flat
bids the default is as strong as the exceptions, and often outbids them.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import SCS
from prodsys.environments import Multiplexer

EXCEPTIONS = ["00 0### -> 0", "01 #0## -> 0", "10 ##0# -> 0", "11 ###0 -> 0"]
RULES = [*EXCEPTIONS, "## #### -> 1", "11 ###0 -> 1", "## #### -> 0"]
BID_SETTINGS = {
    "flat bids": {"bid_base": 1, "bid_per_bit": 0},
    "bids by specificity": {"bid_base": 0.25, "bid_per_bit": 0.125},
}
INTERVAL = 50
TRIAL_COUNTS = INTERVAL * np.arange(1, 41)


def run_experiment(seed):
    """Return the cumulative accuracy after each of `TRIAL_COUNTS`, for both kinds of bid."""
    task, curves = Multiplexer(6, reward=1), {}
    for name, settings in BID_SETTINGS.items():
        agent = SCS(RULES, seed=seed, covering=False, ga_rate=0, **settings)
        totals = [agent.learn(task, INTERVAL).total_reward for _ in TRIAL_COUNTS]
        curves[name] = np.array(totals) / TRIAL_COUNTS
    return curves


def main():
    runs = [run_experiment(seed) for seed in range(1, 11)]
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name in BID_SETTINGS:
        accuracy = np.array([run[name] for run in runs])
        print(f"{name}: accuracy {accuracy[:, -1].mean():.1%} over {TRIAL_COUNTS[-1]:,} trials")
        axes.plot(TRIAL_COUNTS, accuracy.mean(axis=0), label=name)
        axes.fill_between(TRIAL_COUNTS, accuracy.min(axis=0), accuracy.max(axis=0), alpha=0.2)
    axes.set(title="Mean and range of 10 runs", xlabel="trials", ylabel="cumulative accuracy")
    axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/default_hierarchy.png")


if __name__ == "__main__":
    main()
