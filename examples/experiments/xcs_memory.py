"""XCS solves the non-Markov maze Woods101 with one bit of memory, and fails without it.

Two cells are perceptually aliased and need different moves. The optimum with memory is 2.9 steps.
A memoryless greedy policy takes the wrong move in one of them and never reaches the food.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import XCS, draw_policy
from prodsys.environments import Maze

MAZE = Maze.named("woods101")
MEMORY_BITS = {"no memory": 0, "one bit of memory": 1}
INTERVAL = 100
TRIAL_COUNTS = INTERVAL * np.arange(1, 31)


def run_experiment(seed):
    """Return the greedy policy's mean steps to food after each of `TRIAL_COUNTS`."""
    agents = {name: XCS(seed=seed, memory=bits) for name, bits in MEMORY_BITS.items()}
    return {
        name: np.array([MAZE.mean_steps(agent.learn(MAZE, INTERVAL)) for _ in TRIAL_COUNTS])
        for name, agent in agents.items()
    }


def main():
    runs = [run_experiment(seed) for seed in range(1, 6)]
    figure = Figure((11, 3.8), layout="constrained")
    curve_axes, policy_axes = figure.subplots(1, 2)
    for name in MEMORY_BITS:
        steps = np.array([run[name] for run in runs])
        print(f"{name}: {steps[:, -1].mean():.2f} steps")
        curve_axes.plot(TRIAL_COUNTS, steps.mean(axis=0), label=name)
        curve_axes.fill_between(TRIAL_COUNTS, steps.min(axis=0), steps.max(axis=0), alpha=0.2)
    curve_axes.set(
        title="Mean and range of 5 runs", xlabel="trials", ylabel="steps", ylim=(0, None)
    )
    curve_axes.legend()
    policy_axes.imshow(draw_policy(MAZE, XCS(seed=1).learn(MAZE, TRIAL_COUNTS[-1]), (700, 500)))
    policy_axes.set_title("No memory: the policy loops from the red cells")
    policy_axes.set_axis_off()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/xcs_memory.png")


if __name__ == "__main__":
    main()
