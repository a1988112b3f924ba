"""Rules act as hidden units, and fitness sharing keeps them diverse (Smith and Cribbs, 1994).

Evolved units solve tasks that a perceptron cannot, and do so more often than fixed random units.
On the multiplexer they need fitness sharing. XCS with network conditions also fits an oblique
boundary better than with interval conditions.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import Perceptron

from prodsys.classifiers import XCS, Networks, NeuralLCS
from prodsys.environments import Multiplexer, Parity, Table

TASKS = {"XOR": Parity(2), "3-parity": Parity(3), "6-multiplexer": Multiplexer(6)}
VARIANTS = {"fixed units": {"ga_interval": 0}, "no sharing": {"sharing": 0}, "sharing": {}}
SEEDS = range(1, 11)


@functools.cache
def run_experiment(seed):
    """Return the accuracy and the number of distinct units, each keyed by (task, learner)."""
    accuracy, unit_counts = {}, {}
    for name, task in TASKS.items():
        perceptron = Perceptron(random_state=seed).fit(*task.cases)
        accuracy[name, "perceptron"] = perceptron.score(*task.cases)
        for variant, settings in VARIANTS.items():
            agent = NeuralLCS(seed=seed, **settings).learn(task, 100_000)
            accuracy[name, variant] = task.score(agent)
            unit_counts[name, variant] = len({rule.condition for rule in agent.system.rules})
    return accuracy, unit_counts


def create_oblique_task(seed):
    rows = np.random.default_rng(seed).random((4000, 4))
    return Table(rows, rows @ [1, -1, 1, -1] > 0)


@functools.cache
def compare_conditions(seed):
    """Return XCS's test accuracy on x0 - x1 + x2 - x3 > 0 for each kind of condition."""
    train, test = create_oblique_task(seed), create_oblique_task(0)
    return {
        name: test.score(XCS(seed=seed, condition=condition, population=400).learn(train, 30_000))
        for name, condition in (("intervals", "intervals"), ("networks", Networks()))
    }


def main():
    accuracies, unit_counts = zip(*map(run_experiment, SEEDS), strict=True)
    figure = Figure((9.5, 3.6), layout="constrained")
    unit_axes, condition_axes = figure.subplots(1, 2, width_ratios=(3, 1), sharey=True)
    print(f"{'Accuracy (perfect runs)':24}", *(f"{name:>14}" for name in TASKS))
    for index, learner in enumerate(["perceptron", *VARIANTS]):
        scores = np.array([[run[name, learner] for run in accuracies] for name in TASKS])
        print(f"{learner:24}", *(f"{row.mean():9.1%} ({sum(row == 1):2})" for row in scores))
        unit_axes.bar(np.arange(3) + 0.2 * index - 0.3, scores.mean(axis=1), 0.18, label=learner)
    for variant in ("no sharing", "sharing"):
        mean = np.mean([run["6-multiplexer", variant] for run in unit_counts])
        print(f"Distinct units of 24 on the multiplexer, {variant}: {mean:.1f}")
    for name in ("intervals", "networks"):
        mean = np.mean([compare_conditions(seed)[name] for seed in SEEDS[:3]])
        print(f"XCS with {name} on an oblique boundary: {mean:.1%}")
        condition_axes.bar(name, mean, 0.6, color="grey")
    unit_axes.set(title="Rules as hidden units", ylabel="accuracy", ylim=(0, 1))
    unit_axes.set_xticks(range(3), TASKS)
    condition_axes.set(title="XCS conditions")
    figure.legend(loc="outside lower left", ncols=4)
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/neural_lcs.png")


if __name__ == "__main__":
    main()
