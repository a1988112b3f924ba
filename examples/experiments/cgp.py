"""Holland's constrained generating procedures: complex behaviour from wired copies of a mechanism.

One cell mechanism gives Life or an elementary automaton, a circuit computes the legal moves of
tic-tac-toe, procedures nest, and a variable circuit (cgp-v) builds an adder from its description.
"""

import functools
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.automata import Cellular, Circuit, Mechanism, VariableCircuit, Wiring

GRID_SIZE = 24
MOORE_OFFSETS = sorted(product((-1, 0, 1), repeat=2), key=any)  # the centre cell is first
LIFE_RULES = ["cell(0########) : n == 3 -> 1", "cell(1########) : n < 3 || n > 4 -> 0"]
RULE_30 = [f"cell({inputs:03b}) -> {30 >> inputs & 1}" for inputs in range(8)]
GATE_RULES = ["xor(##) : n == 1 -> 1", "xor(##) -> 0", "and(11) -> 1", "and(##) -> 0"]
WINNING_LINES = ["012", "345", "678", "036", "147", "258", "048", "246"]


def run_torus_circuit(rules, offsets, cells, steps):
    """Simulate a toroidal grid as a circuit, with one mechanism per cell."""
    names = np.array([f"c{index}" for index in range(cells.size)]).reshape(cells.shape)
    neighbours = np.transpose([np.roll(names, (-y, -x), (0, 1)).flat for y, x in offsets])
    parts = [f"cell({', '.join(inputs)}) -> c{index}" for index, inputs in enumerate(neighbours)]
    signals = Circuit(rules, Wiring(parts)).run(steps, names[cells == 1])
    return np.reshape(list(signals.values()), cells.shape)


def run_reference_life(cells, steps):
    for _ in range(steps):
        count = sum(np.roll(cells, offset, (0, 1)) for offset in MOORE_OFFSETS[1:])
        cells = ((count == 3) | (cells == 1) & (count == 2)).astype(int)
    return cells


@functools.cache
def count_tic_tac_toe_games(stop_at_win=True):
    """Count all games, with a circuit that computes the legal moves of a board."""
    rules = ["line(111###) -> 1", "line(###111) -> 1"] if stop_at_win else ["line(######) -> 0"]
    rules += ["nor(0000000000) -> 1", "nor(##########) -> 0"]
    parts = [
        f"line(x{a}, x{b}, x{c}, o{a}, o{b}, o{c}) -> won{a}{b}{c}" for a, b, c in WINNING_LINES
    ]
    wins = ", ".join(f"won{line}" for line in WINNING_LINES)
    parts += [f"nor(x{square}, o{square}, {wins}) -> legal{square}" for square in range(9)]
    inputs = [f"{player}{square}" for player in "xo" for square in range(9)]
    circuit = Circuit(rules, Wiring(parts, inputs))

    @functools.cache
    def count_games(board):
        signals, player = circuit.run(2, board), "xo"[len(board) % 2]
        moves = [f"{player}{square}" for square in range(9) if signals[f"legal{square}"]]
        return sum(count_games(board | {move}) for move in moves) or 1

    return count_games(frozenset())


def create_adders():
    """Return a full adder made of two half adders, and its flat equivalent."""
    half = Wiring(["xor(a, b) -> sum", "and(a, b) -> carry"], "a b", "sum carry")
    nested = ["half(a, b) -> s, p", "half(s, c) -> sum, q", "xor(p, q) -> carry"]
    flat = ["xor(a, b) -> s", "and(a, b) -> p", "xor(s, c) -> sum", "and(s, c) -> q", nested[-1]]
    return (
        Circuit(GATE_RULES, Wiring(nested, "a b c"), {"half": half}, steps=3),
        Circuit(GATE_RULES, Wiring(flat, "a b c"), steps=3),
    )


def create_adder_factory(bits, constructor=("1111(1100)",)):
    """Return a cgp-v with three inputs and a tape whose cells describe a full adder's gates."""
    rules = ["1111, * -> create, retag 1101"]  # construct the gate in the first unread cell
    rules += ["01##, 0, 1 -> 1", "01##, 1, 0 -> 1", "10##, 1, 1 -> 1", "01## -> 0", "10## -> 0"]
    xor_gates = ["0100(0000, 0001) 0", "0101(0100, 0010) 0", "0110(1000, 1001) 0"]  # s, sum, carry
    and_gates = ["1000(0000, 0001) 0", "1001(0100, 0010) 0"]
    tape = [f"1100 {Mechanism.parse(gate).description}" for gate in xor_gates + and_gates]
    inputs = [f"{index:04b} {bit}" for index, bit in enumerate(bits)]
    return VariableCircuit(rules, [*inputs, *tape, *constructor], steps=8)


def compute_sum(bits, **options):
    """Return the constructed adder's output, or None if no adder was constructed."""
    mechanisms = create_adder_factory(bits, **options).run()
    states = {mechanism.tag: mechanism.state for mechanism in mechanisms}
    return int(states["0110"] + states["0101"], 2) if "0110" in states else None


def run_experiment(seed):
    rng = np.random.default_rng(seed)
    grid, line = rng.integers(2, size=(GRID_SIZE, GRID_SIZE)), rng.integers(2, size=(1, 99))
    expected_life = run_reference_life(grid, 50)
    wired_life = run_torus_circuit(LIFE_RULES, MOORE_OFFSETS, grid, 50)
    glider = Cellular.life(start=".O.\n..O\nOOO", grid=GRID_SIZE).start
    moved_glider = run_torus_circuit(LIFE_RULES, MOORE_OFFSETS, glider, 4)
    wired_line = run_torus_circuit(RULE_30, [(0, -1), (0, 0), (0, 1)], line, 50)[0]
    inputs = list(product((0, 1), repeat=3))
    starts = [dict(zip("abc", bits, strict=True)) for bits in inputs]
    nested, flat = (
        [step.state for start in starts for step in adder.trace(start=start)]
        for adder in create_adders()
    )
    return {
        "wired Life equals NumPy's": (wired_life == expected_life).all(),
        "compiled Life equals NumPy's": (Cellular.life(start=grid).run(50) == expected_life).all(),
        "a glider moves (1, 1) in 4 steps": (moved_glider == np.roll(glider, 1, (0, 1))).all(),
        "wired rule 30 equals compiled": (
            wired_line == Cellular.elementary(30, line).run(50)
        ).all(),
        "games of tic-tac-toe": count_tic_tac_toe_games(),
        "games without stopping at a win": count_tic_tac_toe_games(stop_at_win=False),
        "nested and flat adders have equal traces": nested == flat,
        "sums of the constructed adder": [compute_sum(bits) for bits in inputs],
        "sums without the constructor": [compute_sum(bits, constructor=()) for bits in inputs],
    }


def main():
    for claim, result in run_experiment(1).items():
        print(f"{claim}: {result}")
    figure = Figure((12, 4), layout="constrained")
    life_axes, line_axes, size_axes = figure.subplots(1, 3)
    life_axes.imshow(Cellular.life(grid=80, density=0.3).render(480, seed=1, margin=0))
    line_axes.imshow(Cellular.elementary(30, grid=160, steps=159).render(480, margin=0))
    life_axes.set(title="Life", xticks=[], yticks=[])
    line_axes.set(title="Rule 30", xticks=[], yticks=[])
    for name, options in ("constructor", {}), ("no constructor", {"constructor": ()}):
        trace = create_adder_factory("111", **options).trace()
        size_axes.plot([len(step.state) for step in trace], "o-", label=name)
    size_axes.set(title="A cgp-v builds an adder's five gates", xlabel="step", ylabel="mechanisms")
    size_axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/cgp.png")


if __name__ == "__main__":
    main()
