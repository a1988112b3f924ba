"""The speed of Holland's classifier system against pure Python, and what its defaults learn."""

import random
from functools import partial

import numpy as np
from measure import measure_seconds, print_table

from prodsys.classifiers import OCS, SCS, Holland, MessageSystem
from prodsys.core.randomness import StepRng
from prodsys.environments import DelayedCue, Maze, Multiplexer

SEEDS = range(101, 106)


def run_python_scs(rules, task, trials):
    """Run Goldberg's auction and payments on packed integers, without rule discovery."""
    patterns = [rule.condition.pattern for rule in rules]
    masks = [int(pattern.replace("0", "1").replace("#", "0"), 2) for pattern in patterns]
    values = [int(pattern.replace("#", "0"), 2) for pattern in patterns]
    strength, rows = [rule.weight for rule in rules], task.sample(trials)
    words = (rows @ 2 ** np.arange(rows.shape[1])[::-1]).astype(int).tolist()
    for word, label in zip(words, task.answers(rows), strict=True):
        bidders = [index for index, mask in enumerate(masks) if word & mask == values[index]]
        winner = max(bidders, key=lambda i: 0.1 * strength[i] + random.gauss(0, 0.075), default=0)
        bid = 0.1 * strength[winner]
        for index in bidders:
            strength[index] *= 0.99
        strength[winner] += (rules[winner].result == label) - bid


def run_reference_steps(system, task, trials):
    """Run the reference step, without learning."""
    state = ()
    for row in task.sample(trials * task.max_steps):
        state = system.step((system.encode_observation(row), *state[1:]), StepRng(0, 0)).state


def compare_speed(name, run_compiled, count, run_python, python_count):
    compiled = 1e6 * measure_seconds(lambda: run_compiled(count)) / count
    python = 1e6 * measure_seconds(lambda: run_python(python_count), repeats=1) / python_count
    return name, compiled, python, round(python / compiled)


def benchmark_speed():
    for bits in (6, 20):
        task = Multiplexer(bits)
        agent = SCS(seed=1).learn(task, 20_000)
        name = f"SCS, {bits} bits, {agent.size:,} rules, per trial"
        run_python = partial(run_python_scs, agent.system.rules, task)
        yield compare_speed(name, partial(agent.learn, task), 50_000, run_python, 3000)
    task = DelayedCue(cues=4)
    holland = Holland(seed=1, coupling=0.05).learn(task, 5000)
    for agent in (holland, OCS(holland.system.rules[:64], seed=1).learn(task, 1000)):
        name = f"{type(agent).__name__}, delayed cue, {agent.size} rules, per trial"
        run_python = partial(run_reference_steps, agent.system, task)
        yield compare_speed(name, partial(agent.learn, task), 10_000, run_python, 50)
    counter_rules = [f"{count:08b}## -> {(count + 1) % 256:08b}##" for count in range(256)]
    system, name = MessageSystem(counter_rules, ["0" * 10]), "MessageSystem, 256 rules, per step"
    yield compare_speed(name, system.run, 200_000, lambda steps: [*system.trace(steps)], 200)


def measure_accuracy(agent, task, trials):
    return 100 * task.score(agent.learn(task, trials))


def measure_online_steps(agent, maze, trials):
    previous_steps = agent.learn(maze, trials - 1000).steps
    return (agent.learn(maze, 1000).steps - previous_steps) / 1000


def measure_greedy_steps(agent, maze, trials):
    return maze.mean_steps(agent.learn(maze, trials))


def benchmark_learning():
    cases = [
        (f"{bits}-multiplexer, % accuracy", measure_accuracy, Multiplexer(bits), trials)
        for bits, trials in ((6, 20_000), (11, 100_000), (20, 300_000))
    ]
    for name in ("woods1", "maze4"):
        maze = Maze.named(name)
        cases.append((f"{name}, steps in the last 1,000 trials", measure_online_steps, maze, 5000))
        cases.append((f"{name}, greedy steps", measure_greedy_steps, maze, 5000))
    for title, measure, task, trials in cases:
        runs = [[measure(cls(seed=seed), task, trials) for seed in SEEDS] for cls in (Holland, SCS)]
        yield title, f"{trials:,}", *np.median(runs, axis=1).tolist()


if __name__ == "__main__":
    print_table(["Workload", "Compiled, µs", "Pure Python, µs", "Speedup"], benchmark_speed())
    print_table(["Median of 5 seeds", "Trials", "Holland", "SCS"], benchmark_learning())
