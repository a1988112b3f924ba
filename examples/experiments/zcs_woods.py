"""ZCS learns short paths in Woods1 and Woods7, and XCS learns optimal paths in Woods1.

ZCS always samples its action by strength, so it is measured online; XCS is measured on its greedy
policy. Most cells of Woods7 are perceptually aliased, so the fully observable optimum is out of
reach and a greedy policy can loop. The baseline is a random walk.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import XCS, ZCS
from prodsys.environments import Maze

MAZES = {name: Maze.named(name) for name in ("woods1", "woods7")}
INTERVAL = 250
TRIAL_COUNTS = INTERVAL * np.arange(1, 17)


def run_experiment(seed, name="woods1"):
    """Return each learner's mean steps to food after each of `TRIAL_COUNTS`."""
    maze, zcs, xcs = MAZES[name], ZCS(seed=seed), XCS(seed=seed)
    return {
        "ZCS": np.diff([0, *(zcs.learn(maze, INTERVAL).steps for _ in TRIAL_COUNTS)]) / INTERVAL,
        "XCS": np.array([maze.mean_steps(xcs.learn(maze, INTERVAL)) for _ in TRIAL_COUNTS]),
    }


def compute_random_walk_steps(maze):
    """Return the expected length of a random walk that is truncated at ``maze.max_steps``."""
    steps = np.zeros(len(maze.cells))
    for _ in range(maze.max_steps):
        steps = 1 + np.where(maze.leads_to < 0, 0, steps[maze.leads_to]).mean(axis=1)
    return steps.mean()


def main():
    figure = Figure((11, 3.8), layout="constrained")
    for axes, (name, maze) in zip(figure.subplots(1, 2), MAZES.items(), strict=True):
        runs = [run_experiment(seed, name) for seed in range(1, 6)]
        baseline = compute_random_walk_steps(maze)
        print(f"{name}: optimum {maze.optimal_steps:.2f}, random walk {baseline:.1f}")
        for learner in runs[0]:
            steps = np.array([run[learner] for run in runs])
            print(f"  {learner}: {steps[:, -4:].mean():.2f} steps")
            axes.plot(TRIAL_COUNTS, steps.mean(axis=0), label=learner)
            axes.fill_between(TRIAL_COUNTS, steps.min(axis=0), steps.max(axis=0), alpha=0.2)
        axes.axhline(maze.optimal_steps, color="grey", linestyle=":", label="optimum")
        axes.set(title=f"{name}: mean and range of 5 runs", xlabel="trials", ylim=(0, 15))
        axes.set(ylabel="steps to food")
        axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/zcs_woods.png")


if __name__ == "__main__":
    main()
