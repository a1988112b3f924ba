"""Tag-based partner choice increases cooperation in short iterated prisoner's dilemmas.

Agents start with random tags, preferences and strategies. Tags add nothing in one-round games,
and little in long games, where tit for tat suffices.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.automata import Society

ROUND_COUNTS = (1, 2, 3, 4, 6, 10)
BURN_IN = 200  # of 1,000 generations


def run_experiment(seed, rounds=4):
    """Return the cooperation rate in each generation, with and without tags."""
    return {
        name: Society(rounds=rounds, blind=blind).cooperation(seed=seed)
        for name, blind in (("tags", False), ("no tags", True))
    }


def main():
    runs = {count: [run_experiment(seed, count) for seed in range(1, 6)] for count in ROUND_COUNTS}
    figure = Figure((11, 3.8), layout="constrained")
    history_axes, summary_axes = figure.subplots(1, 2, sharey=True)
    print("Cooperation rate by rounds per game:", *ROUND_COUNTS)
    for name in ("tags", "no tags"):
        rates = np.array([[run[name][BURN_IN:].mean() for run in row] for row in runs.values()])
        print(f"{name:8}", *(f"{rate:4.0%}" for rate in rates.mean(axis=1)))
        history_axes.plot(runs[4][0][name], label=name, linewidth=0.8)
        summary_axes.plot(ROUND_COUNTS, rates.mean(axis=1), "o-", label=name)
        summary_axes.fill_between(ROUND_COUNTS, rates.min(axis=1), rates.max(axis=1), alpha=0.2)
    history_axes.set(title="One run, four rounds", xlabel="generation", ylabel="cooperation rate")
    summary_axes.set(title="Mean and range of 5 runs", xlabel="rounds per game")
    summary_axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/tags.png")


if __name__ == "__main__":
    main()
