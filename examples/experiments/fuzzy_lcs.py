"""Fuzzy rules produce a continuous output.

After Valenzuela-Rendón (1991), they fit a line and a parabola to within 5% of the range, better
than the best step function with five pieces. After Bonarini (1993), ELF learns to center a cart
from one reward per episode, converges to one rule per condition, and scores within 10% of a
tuned linear controller.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import ELF, FuzzyLCS
from prodsys.environments import Cart, Table

FUNCTIONS = {"x": lambda x: x, "4(x - 0.5)²": lambda x: 4 * (x - 0.5) ** 2}
GRID = np.linspace(0, 1, 500)
EPISODE_COUNTS = (300, 1000, 3000, 10_000, 30_000, 100_000)
SEEDS = (1, 2, 3)


def compute_linear_control(rows):
    return -5 * rows[:, 0] - 3 * rows[:, 1]


def fit_step_function(values):
    """Return the least-absolute-error fit that is constant on each fifth of the range."""
    return np.median(values.reshape(5, -1), axis=1).repeat(len(values) // 5)


@functools.cache
def fit_function(name, seed):
    """Return FuzzyLCS's approximation of a function on `GRID`."""
    inputs = np.random.default_rng(seed).random(200)
    table = Table(inputs[:, None], FUNCTIONS[name](inputs))
    return FuzzyLCS(seed=seed).learn(table, 20_000).predict(GRID)


@functools.cache
def train_controller(seed):
    """Return ELF's scores and rule counts after each of `EPISODE_COUNTS`, and its final rules."""
    agent, cart, scores, rule_counts = ELF(seed=seed), Cart(), [], []
    for count in EPISODE_COUNTS:
        scores.append(cart.score(agent.learn(cart, count - agent.trials)))
        rule_counts.append(agent.size)
    return scores, rule_counts, agent.system.rules


def main():
    figure = Figure((11, 3.5), layout="constrained")
    fit_axes, score_axes, size_axes = figure.subplots(1, 3)
    for name, function in FUNCTIONS.items():
        expected = function(GRID)
        errors = [np.abs(fit_function(name, seed) - expected).mean() for seed in SEEDS]
        step_error = np.abs(fit_step_function(expected) - expected).mean()
        print(f"y = {name}: mean error", *np.round(errors, 3), f"(step function {step_error:.3f})")
        fit_axes.plot(GRID, expected, ":", color="grey")
        fit_axes.plot(GRID, fit_function(name, SEEDS[0]), label=name)
    baseline, no_force = map(Cart().score, (compute_linear_control, lambda rows: 0 * rows[:, 0]))
    print(f"Cart: linear controller {baseline:.3f}; no force {no_force:.3f}")
    for scores, rule_counts, rules in map(train_controller, SEEDS):
        condition_count = len({rule.condition for rule in rules})
        print(f"ELF {scores[-1]:.3f}, with {len(rules)} rules for {condition_count} conditions")
        score_axes.semilogx(EPISODE_COUNTS, scores, "o-")
        size_axes.semilogx(EPISODE_COUNTS, rule_counts, "o-")
    score_axes.axhline(baseline, color="grey", linestyle=":", label="linear controller")
    size_axes.axhline(25, color="grey", linestyle=":", label="conditions")
    fit_axes.set(title="Fuzzy fits and targets (dotted)", xlabel="x")
    score_axes.set(title="ELF centers a cart", xlabel="episodes", ylabel="score")
    size_axes.set(title="ELF's rule count", xlabel="episodes", ylim=(0, None))
    for axes in figure.axes:
        axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/fuzzy_lcs.png")


if __name__ == "__main__":
    main()
