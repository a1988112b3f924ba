"""Organizations resist parasitic rules that mislead the bucket brigade (after Wilcox, 1995).

Eight correct rules store one of four cues for a step. A parasite has the condition of a correct
rule and an incorrect message or action. The bucket brigade pays a rule that posts an incorrect
message as much as one that posts the correct message, whereas an organization is credited with
the reward itself. Fixed random groups separate rules that depend on each other. A single group of
all rules resists parasites as well as adaptive organizations do.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import OCS, Holland
from prodsys.environments import DelayedCue

CUE_COUNT, GROUP_SIZE = 4, 8
PARASITE_COUNTS, SEEDS = (0, 8, 16, 32, 64), range(11, 19)
TRAINING_TRIALS, TEST_TRIALS = 4000, 1000


def format_rule(reads_memory, cue, output):
    if reads_memory:
        return f"10 00{cue:02b} -> 01 00{output:02b}"
    return f"00 10{cue:02b} -> 10 00{output:02b}"


@functools.cache
def run_experiment(seed, parasite_count=32):
    """Return each system's online accuracy in the trials after training."""
    rng, task = np.random.default_rng(seed), DelayedCue(cues=CUE_COUNT)
    rules = [format_rule(reads, cue, cue) for reads in (False, True) for cue in range(CUE_COUNT)]
    parasites = rng.integers((0, 0, 1), (2, CUE_COUNT, CUE_COUNT), (parasite_count, 3))
    rules += [format_rule(reads, cue, (cue + error) % CUE_COUNT) for reads, cue, error in parasites]
    rules = rng.permutation(rules).tolist()
    grouped = [
        f"{rule} with organization={index // GROUP_SIZE}" for index, rule in enumerate(rules)
    ]
    agents = {
        "bucket brigade": Holland(
            rules, seed=seed, messages=1, discount=1, covering=False, ga_rate=0
        ),
        "fixed groups": OCS(grouped, seed=seed, probation=0),
        "one group": OCS([f"{rule} with organization=0" for rule in rules], seed=seed, probation=0),
        "organizations": OCS(rules, seed=seed, max_size=GROUP_SIZE),
    }
    accuracy = {}
    for name, agent in agents.items():
        training_reward = agent.learn(task, TRAINING_TRIALS).total_reward
        accuracy[name] = (
            agent.learn(task, TEST_TRIALS).total_reward - training_reward
        ) / TEST_TRIALS
    return accuracy


def main():
    runs = [[run_experiment(seed, count) for seed in SEEDS] for count in PARASITE_COUNTS]
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    print("Accuracy by number of parasites:", *PARASITE_COUNTS)
    for name in runs[0][0]:
        accuracy = np.array([[run[name] for run in row] for row in runs]).mean(axis=1)
        print(f"{name:15}", *(f"{value:4.0%}" for value in accuracy))
        axes.plot(PARASITE_COUNTS, accuracy, "o-", label=name)
    axes.axhline(1 / CUE_COUNT, color="grey", linestyle=":", label="random")
    axes.set(title="Mean of 8 runs", xlabel="parasites", ylabel="accuracy", ylim=(0, 1.03))
    axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/organizations.png")


if __name__ == "__main__":
    main()
