"""Pittsburgh classifiers against a plain DEAP GA, and on tables against a decision tree.

Budgets run on the CPU clock, on one worker. `--quick` takes fewer seeds and seconds.
"""

import random
import sys
import time

import numpy as np
from deap import algorithms, base, creator, tools
from measure import print_table
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import prodsys as ps
from prodsys.environments import Maze, Multiplexer, Table
from prodsys.evolution.budget import time_source

QUICK = "--quick" in sys.argv
SEEDS = range(101, 103 if QUICK else 111)
SECONDS = 1 if QUICK else 3

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Genes", list, fitness=creator.Fitness)


def evolve_classifier(task, seed, seconds):
    """Return the best system, and the CPU seconds until a score of 1 was first reached."""
    start_time, solution_times = time.process_time(), []

    def record_solution(generation):
        if not solution_times and generation.score > 0.95 and task.score(generation.best) == 1:
            solution_times.append(time.process_time() - start_time)

    target = ps.targets.Behaviour(task)
    callback = None if isinstance(task, Table) else record_solution
    result = ps.evolve(
        ps.Classifier, target, seconds=seconds, seed=seed, workers=1, callback=callback
    )
    return result.best, solution_times


def run_plain_ga(task, seed, seconds, rules=16):
    """Return the best score of eaSimple on a fixed number of ternary rules, matched in NumPy."""
    bits, actions = len(task.inputs), len(task.actions)
    upper_bounds = ([5] * bits + [actions - 1]) * rules  # a gene above 1 is #

    def score_genes(genes):
        table = np.reshape(genes, (rules, bits + 1))
        signs = np.select([table[:, :-1] == 0, table[:, :-1] == 1], [-1.0, 1.0])
        signs[-1] = 0

        def choose_actions(rows):
            matches = (2 * np.asarray(rows) - 1) @ signs.T == np.abs(signs).sum(axis=1)
            return table[matches.argmax(axis=1), -1]

        return (task.score(choose_actions),)

    random.seed(seed)
    toolbox, hall_of_fame = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("evaluate", score_genes)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register(
        "mutate", tools.mutUniformInt, low=0, up=upper_bounds, indpb=3 / len(upper_bounds)
    )
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("clone", creator.Genes)
    population = [
        creator.Genes(random.randint(0, bound) for bound in upper_bounds) for _ in range(100)
    ]
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        algorithms.eaSimple(
            population, toolbox, 0.6, 0.5, 1, halloffame=hall_of_fame, verbose=False
        )
    return hall_of_fame[0].fitness.values[0]


def compare_on_tasks():
    tasks = {"11-multiplexer": Multiplexer(11), "20-multiplexer": Multiplexer(20)}
    for name, task in (tasks | {name: Maze.named(name) for name in ("woods1", "maze4")}).items():
        evolve_classifier(task, 0, 0.05)
        systems, solution_times = zip(
            *(evolve_classifier(task, seed, SECONDS) for seed in SEEDS), strict=True
        )
        sizes, times = [len(system.rules) for system in systems], np.concatenate(solution_times)
        yield (
            name,
            f"{sum(task.score(system) == 1 for system in systems)} of {len(SEEDS)}",
            float(np.median(times)) if len(times) else "-",
            f"{np.median(sizes):g} ({min(sizes)}-{max(sizes)})",
            float(np.mean([run_plain_ga(task, seed, SECONDS) for seed in SEEDS[:2]])),
        )


def compare_on_tables():
    for name in ("iris", "wine", "breast_cancer"):
        rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = []
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, labels):
            classifier, _ = evolve_classifier(
                Table(rows[train], labels[train]), SEEDS[0], SECONDS / 2
            )
            tree = DecisionTreeClassifier(random_state=0).fit(rows[train], labels[train])
            accuracies = [
                100 * np.mean(m.predict(rows[test]) == labels[test]) for m in (classifier, tree)
            ]
            folds.append((accuracies[0], len(classifier.rules), accuracies[1], tree.get_n_leaves()))
        yield name, *np.mean(folds, axis=0).tolist()


if __name__ == "__main__":
    time_source.set(time.process_time)
    print_table(
        ["Task", "Perfect", "Seconds to perfect", "Rules", "Plain GA's score"], compare_on_tasks()
    )
    print_table(["Table", "Accuracy, %", "Rules", "Tree's accuracy", "Leaves"], compare_on_tables())
