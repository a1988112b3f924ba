"""Tree conditions against xcsf's, and the learners of docs/more-classifiers.md against Python.

python benchmarks/parts.py [--quick]

Times are CPU seconds on one thread, excluding compilation. `--quick` runs one seed.
"""

import os
import runpy
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from measure import measure_seconds, print_table

from prodsys.classifiers import FOXCS, GCS, XCS, Fragments, Trees
from prodsys.environments import Arena, BinPacking, Blocks, Frog, Multiplexer
from prodsys.environments.features import EncodedRows

QUICK = "--quick" in sys.argv
TRIALS, POPULATION = 16_000, 1000


def train_trees(task, seed):
    agent = XCS(seed=seed, condition=Trees(), population=POPULATION).learn(task, 1)
    start = time.process_time()
    agent.learn(task, TRIALS)
    return time.process_time() - start, task.score(agent)


def train_xcsf_trees(task, seed):
    """xcsf's trees are arithmetic, and match where their value exceeds 0.5."""
    import xcsf

    agent = xcsf.XCS(
        x_dim=len(task.inputs), y_dim=1, n_actions=2, omp_num_threads=1, random_state=seed,
        pop_size=POPULATION, pop_init=False, e0=0.01, beta=0.2,
        ea={"select_type": "tournament", "select_size": 0.4, "theta_ea": 50},
        action={"type": "integer"}, prediction={"type": "constant"}, condition={"type": "tree_gp"},
    )  # fmt: skip
    rows, actions = task.sample(TRIALS, seed), np.random.default_rng(seed).integers(2, size=TRIALS)
    rewards = (task.answers(rows) == actions) * 1.0
    samples = list(zip(rows, actions.tolist(), rewards.tolist(), strict=True))
    start = time.process_time()
    for sample in samples:
        agent.fit(*sample)
    seconds = time.process_time() - start
    return seconds, task.score(lambda rows: agent.predict(np.array(rows), cover=[0]).argmax(1))


def benchmark_trees():
    task, seeds = Multiplexer(11), [1] if QUICK else [1, 2, 3]
    result, peer = (
        np.median([train(task, seed) for seed in seeds], axis=0).tolist()
        for train in (train_trees, train_xcsf_trees)
    )
    header = ["Trees, s", "Accuracy", "xcsf, s", "Accuracy", "Speedup"]
    print_table(header, [(*result, *peer, peer[0] / result[0])])


def benchmark_transfer():
    script = Path(__file__).parents[1] / "examples" / "experiments" / "gp_conditions.py"
    measure_transfer = runpy.run_path(script)["measure_transfer"]
    trials = np.array([measure_transfer(seed) for seed in range(11, 12 if QUICK else 21)])
    medians = [f"{median:,.0f}" for median in np.median(trials, axis=0)]
    improved = f"{np.sum(trials[:, 0] < trials[:, 1])} of {len(trials)}"
    print_table(["Trials with transfer", "Without", "Seeds improved"], [(*medians, improved)])


def compare_trial_loops(name, learner_class, options, task_class, arguments, trials):
    def measure_microseconds(task):
        def train():
            return learner_class(seed=1, **options).learn(task, trials)

        step_count = train().steps
        return 1e6 * measure_seconds(train, 1) / step_count

    interpreted_class = type("Interpreted", (task_class,), {"compiled": False})
    compiled, python = (
        measure_microseconds(cls(*arguments)) for cls in (task_class, interpreted_class)
    )
    return name, compiled, python, python / compiled


def benchmark_trial_loops():
    problems = [BinPacking.cut_up(20, 150, [2, 3, 5], 10, seed) for seed in range(50)]
    cases = [
        ("Fragments, 11-multiplexer", XCS, {"condition": Fragments()}, Multiplexer, (11,), 5000),
        ("GCS, frog", GCS, {}, Frog, (), 5000),
        ("FOXCS, 4 blocks", FOXCS, {}, Blocks, (4, "on"), 1000),
        ("XCS, bin packing", XCS, {}, BinPacking, (problems, 150), 300),
        ("XCS, arena", XCS, {}, Arena, (), 500),
    ]
    header = ["Learner", "µs per step", "Stepped from Python", "Speedup"]
    print_table(header, (compare_trial_loops(*case) for case in cases))


def benchmark_relational_prediction():
    rules = FOXCS(seed=1, discount=0).learn(Blocks(4, "on", coached=True), 6000).system
    task = Blocks(7, "on")
    rows, names = task.sample(1000), np.array([*task.inputs.positions])
    encoded = EncodedRows.from_array(rows, task.inputs)
    batch = measure_seconds(lambda: rules.predict(encoded)) / len(rows)
    reference = (
        measure_seconds(lambda: [rules.run(start=names[row > 0]) for row in rows[:5]], 1) / 5
    )
    header = ["Relational rules", "µs per state of 7 blocks", "Reference step", "Speedup"]
    print_table(header, [(len(rules.rules), 1e6 * batch, 1e6 * reference, reference / batch)])


if __name__ == "__main__":
    benchmark_trees()
    benchmark_transfer()
    benchmark_trial_loops()
    benchmark_relational_prediction()
