"""On the 20-multiplexer both approaches succeed, and Pittsburgh's rule set is far smaller.

The Pittsburgh approach evolves whole rule lists, which it grows and prunes on 4,096 inputs with
their labels. The Michigan approach (XCS) evolves single rules, from one reward a trial.
Accuracy is measured on other inputs.
"""

import functools
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import prodsys as ps
from prodsys.classifiers import XCS
from prodsys.environments import Multiplexer

TASK, SEEDS = Multiplexer(20), (1, 2, 3)


def train_pittsburgh(seed, record, checkpoint_count=15):
    def record_generation(generation):
        record(generation.best, len(generation.best.rules))

    target = ps.targets.Behaviour(TASK)
    ps.evolve(
        ps.Classifier,
        target,
        generations=checkpoint_count,
        seed=seed,
        workers=1,
        callback=record_generation,
    )


def train_michigan(seed, record, checkpoint_count=20):
    agent = XCS(seed=seed)
    for _ in range(checkpoint_count):
        record(agent.learn(TASK, 4000), agent.size)


def measure_curve(train, seed):
    rows, start_time = [], time.process_time()

    def record(policy, rules):
        nonlocal start_time
        pause_time = time.process_time()
        rows.append((pause_time - start_time, TASK.evaluate(policy, 5000, seed=100).score, rules))
        start_time += time.process_time() - pause_time

    train(seed, record)
    return np.array(rows)


@functools.cache
def run_experiment(seed):
    """Return each approach's curve: rows of CPU seconds, accuracy and rule count."""
    for train in (train_pittsburgh, train_michigan):
        train(0, lambda policy, rules: None, checkpoint_count=1)  # excludes compilation
    return {
        "Pittsburgh": measure_curve(train_pittsburgh, seed),
        "Michigan": measure_curve(train_michigan, seed),
    }


def main():
    figure = Figure((11, 3.8), layout="constrained")
    accuracy, size = figure.subplots(1, 2, sharex=True)
    for name, color in (("Pittsburgh", "C0"), ("Michigan", "C1")):
        runs = [run_experiment(seed)[name] for seed in SEEDS]
        _, score, rules = np.mean([run[-1] for run in runs], axis=0)
        seconds = np.mean([run[run[:, 1].argmax(), 0] for run in runs])
        print(f"{name}: {score:.1%} correct after {seconds:.2f} CPU s; {rules:.0f} rules")
        for index, run in enumerate(runs):
            accuracy.plot(run[:, 0], run[:, 1], ".-", color=color, label=None if index else name)
            size.plot(run[:, 0], run[:, 2], ".-", color=color)
    accuracy.set(title="Accuracy", xlabel="CPU seconds", xlim=(0, None))
    size.set(title="Rules", xlabel="CPU seconds", yscale="log")
    accuracy.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/pittsburgh.png")


if __name__ == "__main__":
    main()
