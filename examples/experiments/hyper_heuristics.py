"""XCS selects a packing heuristic for each bin, and nearly matches the best of eight.

It does much better than random selection. It does not beat the best single heuristic, which wins
or ties on every problem family here.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import XCS
from prodsys.environments import BinPacking

SEEDS = (1, 2, 3)
# Each family gives the possible item counts of a full bin of 150, and the minimum item size.
FAMILIES = [([2, 2, 2, 6], 10), ([3], 38), ([2, 5], 20), ([4], 25), ([2, 8], 10), ([2, 3], 35)]
SETTINGS = {"population": 12_000, "discount": 0.7, "exploration": 0.3, "learning_rate": 0.01}
SETTINGS |= {"specificity": 1, "specify": False, "ga_cooling": 1, "horizon": 1}
SETTINGS |= {"target_error": 0.01, "accuracy_power": 1}


@functools.cache
def run_experiment(seed):
    """Return each policy's excess over the optimum of 20 bins, on each held-out problem."""
    problems = [
        BinPacking.cut_up(20, 150, *family, seed=1000 * seed + index)
        for index, family in enumerate(FAMILIES * 80)
    ]
    train, test = BinPacking(problems[:360], 150), BinPacking(problems[360:], 150)
    rng = np.random.default_rng(seed)
    policies = {name: name for name in test.actions}
    policies["random"] = lambda rows: rng.choice(test.actions, len(rows))
    policies["XCS"] = XCS(seed=seed, **SETTINGS).learn(train, 15_000)
    return {name: test.bins(policy) - test.fewest_bins for name, policy in policies.items()}


def main():
    runs = [run_experiment(seed) for seed in SEEDS]
    excess = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    names = sorted(excess, key=lambda name: -excess[name].mean())
    means = [excess[name].mean() for name in names]
    for name, mean in zip(names, means, strict=True):
        print(f"{name:15} {mean:.2f} excess bins, {np.mean(excess[name] == 0):.0%} optimal")
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    colors = [{"XCS": "C0", "random": "C1"}.get(name, "C7") for name in names]
    axes.bar_label(axes.barh(names, means, color=colors), fmt=" %.2f")
    axes.margins(x=0.1)
    axes.set(title="Held-out problems of 20 bins", xlabel="bins above the optimum")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/hyper_heuristics.png")


if __name__ == "__main__":
    main()
