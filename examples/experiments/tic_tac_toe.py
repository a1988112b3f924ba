"""Accuracy-based XCS and strength-based ZCS learn tic-tac-toe.

Each rule has three compartments: IF the board matches, THEN take this square, and its FITNESS.
In ZCS, FITNESS is the strength, a share of the payoff that drives both play and reproduction.
For XCS the predicted reward is shown, which drives play; its rules are retained by accuracy.

The rewards determine the style of play: XCS defends a draw only if it pays more than a loss.
On equal rewards ZCS plays far worse than XCS, and with a negative reward for a loss it fails.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.classifiers import XCS, ZCS
from prodsys.environments import TicTacToe

SPECIFIC_SETTINGS = {"population": 8000, "specificity": 1, "ga_interval": 1e9, "discount": 0.9}
# The learner's class, its settings, and the rewards for a win, a draw and a loss.
CONFIGURATIONS = {
    "XCS 1/0/-1": (XCS, {}, (1, 0, -1)),
    "XCS 1/0/0": (XCS, {}, (1, 0, 0)),
    "XCS 1/1/-1": (XCS, {}, (1, 1, -1)),
    "XCS 1/0.5/0": (XCS, {}, (1, 0.5, 0)),
    "ZCS 1/0.5/0": (ZCS, {}, (1, 0.5, 0)),
    "ZCS 1/0.5/0, specific rules": (ZCS, SPECIFIC_SETTINGS, (1, 0.5, 0)),
    "ZCS 1/0/-1": (ZCS, {}, (1, 0, -1)),
}
METRICS = {
    "Win rate against a random player": TicTacToe("random", win=1, draw=0, loss=0),
    "Loss rate against a perfect player": TicTacToe("perfect", win=0, draw=0, loss=1),
}
SQUARE_SYMBOLS = {"00": ".", "10": "X", "1#": "X", "01": "O", "#1": "O"}
SEEDS = (1, 2)
INTERVAL = 20_000
GAME_COUNTS = INTERVAL * np.arange(1, 5)


def compute_metrics(policy):
    return [game.evaluate(policy, episodes=300).score for game in METRICS.values()]


def create_agent_and_game(name, seed):
    learner_class, settings, (win, draw, loss) = CONFIGURATIONS[name]
    return learner_class(seed=seed, **settings), TicTacToe("mixed", win=win, draw=draw, loss=loss)


@functools.cache
def run_experiment(name, seed):
    """Return the metrics of configuration `name` after each of `GAME_COUNTS`."""
    agent, game = create_agent_and_game(name, seed)
    return np.array([compute_metrics(agent.learn(game, INTERVAL)) for _ in GAME_COUNTS])


def select_random_moves(rows, rng):
    is_empty = 1 - rows[:, :9] - rows[:, 9:]
    return (is_empty * rng.random(is_empty.shape)).argmax(axis=1)


def format_rule(rule):
    bits = rule.condition.pattern
    squares = "".join(SQUARE_SYMBOLS.get(bits[index] + bits[9 + index], "?") for index in range(9))
    board = f"{squares[:3]} {squares[3:6]} {squares[6:]}"
    fitness = rule.attributes.get("prediction", rule.weight)
    return f"IF {board} THEN {rule.result} FITNESS {fitness:.2f}"


def main():
    for name in ("XCS 1/0.5/0", "ZCS 1/0.5/0"):
        agent, game = create_agent_and_game(name, seed=1)
        rules = agent.learn(game, 2000).system.rules
        print(name, *map(format_rule, rules[:3]), f"and {len(rules) - 3:,} more", sep="\n  ")
    baseline = compute_metrics(functools.partial(select_random_moves, rng=np.random.default_rng(1)))
    curves = {
        name: np.mean([run_experiment(name, seed) for seed in SEEDS], axis=0)
        for name in CONFIGURATIONS
    }
    print(" | ".join(METRICS))
    final_rates = {name: curve[-1] for name, curve in curves.items()} | {"random moves": baseline}
    for name, rates in final_rates.items():
        print(f"{name:28}", *(f"{rate:4.0%}" for rate in rates))
    figure = Figure((11, 3.8), layout="constrained")
    for index, (axes, title) in enumerate(zip(figure.subplots(1, 2), METRICS, strict=True)):
        for name, curve in curves.items():
            style = "o-" if name.startswith("XCS") else "s--"
            axes.plot(GAME_COUNTS / 1000, curve[:, index], style, label=name)
        axes.axhline(baseline[index], color="grey", linestyle=":", label="random moves")
        axes.set(title=title, xlabel="thousands of games", ylim=(-0.03, 1.03))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside right", title="Rewards: win/draw/loss"
    )
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/tic_tac_toe.png")


if __name__ == "__main__":
    main()
