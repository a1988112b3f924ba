"""Relational rules learned on 4 blocks transfer to 7 blocks with nearly optimal plans.

This needs a shaped reward for each step of a shortest plan. With a sparse reward at the goal, the
rules predict the distance to the goal, which depends on the number of blocks, and transfer less
reliably. Propositional XCS cannot take the larger input at all.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import prodsys as ps
from prodsys.classifiers import FOXCS, XCS
from prodsys.environments import Blocks

SEEDS = (1, 2, 3)
GOALS = ("stack", "unstack", "on")


def select_random_moves(rows, rng):
    names = np.array(list(rows.inputs.positions))
    is_move = np.char.startswith(names, "drop") | np.char.startswith(names, "move")
    return names[(rng.random(rows.shape) * rows * is_move).argmax(axis=1)]


@functools.cache
def train_rules(seed, goal, shaped=True):
    agent = FOXCS(seed=seed, discount=0 if shaped else 0.7)
    return agent.learn(Blocks(4, goal, coached=shaped), 6000).system


def measure_optimality(policy, goal, block_count=7):
    """Return the length of a shortest plan divided by the steps taken."""
    return Blocks(block_count, goal).evaluate(policy, 50).score


def main():
    random_policy = functools.partial(select_random_moves, rng=np.random.default_rng(1))
    variants = {
        "shaped reward": lambda goal: [train_rules(seed, goal) for seed in SEEDS],
        "sparse reward": lambda goal: [train_rules(1, goal, shaped=False)],
        "random moves": lambda goal: [random_policy],
    }
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    print("Shortest plan / steps taken, on 7 blocks:", *GOALS)
    for index, (name, get_policies) in enumerate(variants.items()):
        scores = [
            [measure_optimality(rules, goal) for rules in get_policies(goal)] for goal in GOALS
        ]
        print(f"{name:20}", *(f"{mean:.3f}" for mean in np.mean(scores, axis=1)))
        positions = np.arange(len(GOALS)) + (index - 1) * 0.27
        axes.bar(positions, np.mean(scores, axis=1), 0.25, label=name)
        axes.plot(positions, scores, "k.")
    best = [rule for rule in train_rules(1, "on").rules if rule.attributes["prediction"] > 0.99]
    for rule in best[:4]:
        print(f"  {rule.condition} -> {rule.result}")
    try:
        Blocks(7).score(XCS(seed=1).learn(Blocks(4), 10))
    except ps.ProdsysError as error:
        print("XCS on 7 blocks:", error)
    axes.set(title="Trained on 4 blocks, tested on 7", ylabel="shortest plan / steps taken")
    axes.set_xticks(range(len(GOALS)), GOALS)
    figure.legend(loc="outside lower center", ncols=3)
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/relational.png")


if __name__ == "__main__":
    main()
