"""Expression trees represent x0 > x1 in a few rules, where interval conditions need dozens.

Trees also solve the multiplexers. Code fragments transferred from 6 to 11 to 20 bits shorten the
last task on average, because the tasks share their first address bits. Trials on the earlier tasks
are not counted.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import XCS, Fragments, Trees, fragments_of
from prodsys.environments import Multiplexer, Table

SEEDS = (1, 2, 3)
TRANSFER_SEEDS = range(1, 13)  # the effect of transfer varies widely between seeds
SETTINGS = {"learning_rate": 0.05, "accuracy_power": 10, "mutation": 0.3, "crossover": 0.8}
SETTINGS |= {"ga_interval": 25, "subsumption_experience": 20, "target_error": 0.005}
POPULATION_SIZES = {6: 400, 11: 1000, 20: 2000}


def train_to_accuracy(condition, bits, seed, accuracy, **settings):
    """Train on a multiplexer until `accuracy` is reached, for at most 100,000 trials."""
    task, population = Multiplexer(bits), POPULATION_SIZES[bits]
    agent = XCS(seed=seed, condition=condition, population=population, **SETTINGS | settings)
    while agent.learn(task, population).trials < 100_000:
        if task.evaluate(agent, 200).score >= accuracy and task.score(agent) >= accuracy:
            break
    return agent


def compact_rules(system, rows):
    """Cover 99% of `rows` greedily with experienced rules that predict the full reward."""
    candidates = system.with_rules(
        rule
        for rule in system.rules
        if rule.attributes["experience"] > 50 and rule.attributes["prediction"] > 990
    )
    uncovered, selected = candidates.matches(rows), []
    while len(uncovered) > 0.01 * len(rows) and uncovered.any():
        best = uncovered.sum(axis=0).argmax()
        selected.append(candidates.rules[best])
        uncovered = uncovered[~uncovered[:, best]]
    return system.with_rules(selected)


@functools.cache
def solve_multiplexer(bits, seed):
    """Return the accuracy of tree conditions and the number of trials used."""
    agent = train_to_accuracy(Trees(), bits, seed, 1, ga_interval=50)
    return Multiplexer(bits).score(agent), agent.trials


@functools.cache
def learn_diagonal(condition, seed):
    """Return the compacted rules for x0 > x1 and their test accuracy."""
    train, test = np.random.default_rng(seed).random((2, 2000, 2))
    agent = XCS(seed=seed, condition=condition, population=800, **SETTINGS)
    agent.learn(Table(train, train[:, 0] > train[:, 1]), 4000 if condition == "trees" else 40_000)
    system = compact_rules(agent.system, train)
    return system, np.mean(system.predict(test) == (test[:, 0] > test[:, 1]))


@functools.cache
def measure_transfer(seed):
    """Return the trials to 99% accuracy on 20 bits, with and without transferred fragments."""
    inherited = []
    for bits in (6, 11):
        agent = train_to_accuracy(Fragments(inherited), bits, seed, 0.99)
        inherited = fragments_of(agent.learn(Multiplexer(bits), agent.trials))
    return [
        train_to_accuracy(Fragments(leaves), 20, seed, 0.99).trials for leaves in (inherited, [])
    ]


def main():
    for bits in (6, 11):
        results = (solve_multiplexer(bits, seed) for seed in SEEDS)
        print(f"Trees on {bits} bits:", *(f"{score:.0%} after {n:,};" for score, n in results))
    figure = Figure((12, 4), layout="constrained")
    *region_axes, transfer_axes = figure.subplots(1, 3)
    grid = np.mgrid[0:1:300j, 0:1:300j].reshape(2, -1).T
    for axes, name in zip(region_axes, ("trees", "intervals"), strict=True):
        runs = [learn_diagonal(name, seed) for seed in SEEDS]
        summaries = (f"{len(system.rules)} rules, {accuracy:.1%};" for system, accuracy in runs)
        print(f"x0 > x1 with {name}:", *summaries)
        matches = runs[0][0].matches(grid)
        colors = np.ma.masked_array(matches.argmax(axis=1) % 20, ~matches.any(axis=1))
        image = colors.reshape(300, 300).T
        axes.imshow(image, "tab20", vmin=0, vmax=19, origin="lower", extent=(0, 1, 0, 1))
        axes.set(title=f"x0 > x1 with {name}: {matches.shape[1]} rules", xlabel="x0", ylabel="x1")
    for rule in learn_diagonal("trees", SEEDS[0])[0].rules:
        print(f"  {rule.condition} -> {rule.result}")
    trials = np.transpose([measure_transfer(seed) for seed in TRANSFER_SEEDS])
    print("Trials to 99% on 20 bits, with and without transfer:", *trials)
    transfer_axes.bar(["transfer", "no transfer"], trials.mean(axis=1), color=["C0", "C7"])
    transfer_axes.plot(trials, "k.")
    transfer_axes.set(title="20-multiplexer with code fragments", ylabel="trials to 99%")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/gp_conditions.png")


if __name__ == "__main__":
    main()
