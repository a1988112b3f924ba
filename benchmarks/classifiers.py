"""Classifier systems with their default settings, against xcsf where it supports the task.

python benchmarks/classifiers.py [--quick] [--seeds N] [--peer-seeds N] [SECTION ...]

The sections are multiplexers, large, published, mazes, classics, games, gymnasium and reference.
Times are CPU seconds on one thread, with the kernels compiled. `--quick` runs one seed, and omits
what takes minutes.
"""

import argparse
import functools
import os
import runpy
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from measure import print_table

from prodsys.classifiers import UCS, XCS, XCSF, ZCS
from prodsys.environments import Gym, Maze, Multiplexer, Table, TicTacToe

TEST_INTERVALS = {20: 1000, 37: 5000, 70: 25_000, 135: 100_000}  # in trials, by input count
PEER_SETTINGS = {20: (1500, 0.7), 37: (4000, 0.8)}  # N and P#, by input count
TIMEOUT_SECONDS = 900
MAZE_PARAMETERS = {"N": 3000, "p_hash": 0.3, "mu": 0.01, "epsilon_0": 1, "gamma": 0.7}


def train_until_solved(size, seed, train, predict):
    """Return the trials and the training time until 10,000 test inputs are all correct."""
    task = Multiplexer(size)
    rows = task.sample(10_000, seed)
    answers, trials, seconds = task.answers(rows), 0, 0.0
    while not (trials and all((predict(rows[:n]) == answers[:n]).all() for n in (200, 10_000))):
        if seconds > TIMEOUT_SECONDS:
            return trials, np.inf
        seconds += train(task, TEST_INTERVALS[size])
        trials += TEST_INTERVALS[size]
    return trials, seconds


def measure_learner(learner_class, size, seed):
    agent = learner_class(seed=seed)

    def train(task, trials):
        start = time.process_time()
        agent.learn(task, trials)
        return time.process_time() - start

    return train_until_solved(size, seed, train, agent.predict)


def measure_peer(size, seed):
    """Use xcsf's fastest path, one call per trial, and exclude the generation of inputs."""
    import xcsf

    population, wildcard_probability = PEER_SETTINGS[size]
    ga_settings = {"select_type": "tournament", "select_size": 0.4, "theta_ea": 25}
    ga_settings |= {"p_crossover": 0.8, "err_reduc": 1, "fit_reduc": 0.1, "subsumption": True}
    agent = xcsf.XCS(
        x_dim=size, y_dim=1, n_actions=2, omp_num_threads=1, random_state=seed, ea=ga_settings,
        pop_size=population, pop_init=False, p_explore=1, e0=0.01, alpha=0.1, nu=5, beta=0.2,
        delta=0.1, theta_del=20, theta_sub=20, set_subsumption=False,
        action={"type": "integer"}, prediction={"type": "constant"},
        condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": wildcard_probability}},
    )  # fmt: skip
    rng = np.random.default_rng(seed)

    def train(task, trials):
        rows, actions = rng.integers(2, size=(trials, size)) * 1.0, rng.integers(2, size=trials)
        rewards = (task.answers(rows) == actions) * 1.0
        steps = list(zip(rows, actions.tolist(), rewards.tolist(), strict=True))
        start = time.process_time()
        for step in steps:
            agent.fit(*step)
        return time.process_time() - start

    def predict(rows):
        return agent.predict(rows, cover=[0]).argmax(1)

    return train_until_solved(size, seed, train, predict)


def compute_medians(results):
    trials, seconds = np.median(results, axis=0)
    return f"{trials:,.0f}", float(seconds)


def summarize_seeds(name, seeds, measure):
    start = time.process_time()
    values = [float(measure(seed)) for seed in seeds]
    seconds = (time.process_time() - start) / len(values)
    return name, min(values), float(np.median(values)), max(values), seconds


def print_summaries(title, rows):
    print_table([title, "Minimum", "Median", "Maximum", "s per seed"], rows)


def run_multiplexers(options):
    def create_row(size):
        learner = compute_medians([measure_learner(XCS, size, seed) for seed in options.seeds])
        peer_seeds = options.seeds[: options.peer_seeds]
        peer = compute_medians([measure_peer(size, seed) for seed in peer_seeds])
        return size, *learner, *peer, peer[1] / learner[1]

    header = ["Inputs", "XCS trials", "XCS s", "xcsf trials", "xcsf s", "Ratio"]
    print_table(header, map(create_row, [20] if options.quick else [20, 37]))


def run_large_multiplexers(options):
    def create_row(learner_class, size):
        results = [measure_learner(learner_class, size, seed) for seed in options.seeds]
        return size, learner_class.__name__, *compute_medians(results)

    cases = [(UCS, 70)] if options.quick else [(XCS, 70), (UCS, 70), (UCS, 135)]
    print_table(["Inputs", "Learner", "Trials", "s"], (create_row(*case) for case in cases))


def summarize_runs(title, task, trials, seeds, create_learner):
    start = time.process_time()
    agents = [create_learner(seed=seed).learn(task, trials) for seed in seeds]
    seconds, scores = (time.process_time() - start) / len(seeds), [*map(task.score, agents)]
    optimal = f"{scores.count(1)} of {len(seeds)}"
    max_compact_size = max(len(agent.compact().rules) for agent in agents)
    return title, optimal, min(scores), max(a.size for a in agents), max_compact_size, seconds


def print_runs(title, rows):
    print_table([title, "Optimal", "Min score", "Max rules", "Max compacted", "s per seed"], rows)


def run_published(options):
    def create_row(title, task, trials, **parameters):
        create_learner = functools.partial(XCS.from_published, **parameters)
        return summarize_runs(title, task, trials, options.seeds, create_learner)

    rows = [
        create_row("20-multiplexer", Multiplexer(20), 75_000),
        create_row("woods2", Maze.named("woods2"), 4000, N=800, mu=0.01),
        create_row("maze5", Maze.named("maze5"), 3000, **MAZE_PARAMETERS),
        create_row("maze6", Maze.named("maze6"), 3000, **MAZE_PARAMETERS),
        create_row("maze6, gradient", Maze.named("maze6"), 3000, gradient=True, **MAZE_PARAMETERS),
    ]
    print_runs("Published parameters", rows)


def run_reference(options):
    """Run the plain XCS of the tests, which takes minutes for each seed."""
    path = Path(__file__).parents[1] / "tests" / "classifiers" / "reference_xcs.py"
    reference_class = runpy.run_path(str(path))["ReferenceXCS"]

    def measure_score(name, seed):
        maze = Maze.named(name)
        return maze.score(reference_class(16, 8, seed, **MAZE_PARAMETERS).learn_maze(maze, 3000))

    rows = (
        summarize_seeds(name, options.seeds, functools.partial(measure_score, name))
        for name in ("maze5", "maze6")
    )
    print_summaries("Score of the plain XCS", rows)


def run_mazes(options):
    names = ["woods1", "woods2", "maze4", "maze5", "maze6", "woods14"]
    mazes = {name: Maze.named(name) for name in names}
    mazes["maze6, -1 per step"] = Maze.named("maze6", reward=0, step_reward=-1)
    rows = (summarize_runs(title, maze, 5000, options.seeds, XCS) for title, maze in mazes.items())
    print_runs("Defaults, 5,000 episodes", rows)
    aliased = Maze.named("woods101")
    row = summarize_seeds(
        "woods101, 1 bit of memory",
        options.seeds,
        lambda seed: aliased.mean_steps(XCS(seed=seed, memory=1).learn(aliased, 5000)),
    )
    print_summaries("Steps after 5,000 episodes", [row])


def run_classics(options):
    def measure_zcs_steps(name, seed):
        maze = Maze.named(name)
        agent = ZCS(seed=seed).learn(maze, 4000)
        previous_steps = agent.steps
        return (agent.learn(maze, 1000).steps - previous_steps) / 1000

    def measure_real_multiplexer(seed):
        task = Multiplexer(6, real=True)
        return 100 * task.score(XCS(seed=seed).learn(task, 20_000))

    def measure_sine_error(seed):
        samples = np.random.default_rng(seed).random((2, 5000, 1))
        training_set, test_set = (Table(x, np.sin(2 * np.pi * x)) for x in samples)
        return -test_set.evaluate(XCSF(seed=seed).learn(training_set, 20_000)).mean_return

    measures = {
        "ZCS, woods1, steps in episodes 4,000-5,000": lambda s: measure_zcs_steps("woods1", s),
        "ZCS, woods7, the same": lambda s: measure_zcs_steps("woods7", s),
        "XCS, real 6-multiplexer, % correct after 20,000": measure_real_multiplexer,
        "XCSF, sin(2 pi x), mean error after 20,000": measure_sine_error,
    }
    rows = (summarize_seeds(name, options.seeds, measure) for name, measure in measures.items())
    print_summaries("Result", rows)


def run_games(options):
    game = TicTacToe()
    row = summarize_seeds(
        "tic-tac-toe", options.seeds, lambda s: game.losses(XCS(seed=s).learn(game))
    )
    print_summaries("Games that a perfect player can win", [row])


def run_gymnasium(options):
    def create_row(name):
        task = Gym(name)
        return summarize_seeds(name, options.seeds, lambda s: task.score(XCS(seed=s).learn(task)))

    names = ["FrozenLake-v1", "CartPole-v1", "MountainCar-v0"]
    print_summaries("Mean return of 100 episodes", map(create_row, names))


SECTIONS = {
    "multiplexers": run_multiplexers,
    "large": run_large_multiplexers,
    "published": run_published,
    "mazes": run_mazes,
    "classics": run_classics,
    "games": run_games,
    "gymnasium": run_gymnasium,
    "reference": run_reference,
}


def warm_up_kernels():
    for learner_class in (XCS, UCS, ZCS):
        learner_class().learn(Multiplexer(6), 10)
    XCSF().learn(Table([[0.0], [0.5]], [0.0, 0.5]), 10).predict([[0.0]])
    for learner in (XCS(), XCS.from_published()):
        learner.learn(Maze.named("woods1"), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=5)
    options = parser.parse_args()
    options.seeds = range(1, 2 if options.quick else options.seeds + 1)
    warm_up_kernels()
    for name in options.sections or list(SECTIONS)[: -2 if options.quick else None]:
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
