"""Holland's broadcast language computes with strings, and a unit can create a working unit.

The control sends the same query to the unit-creating program before it has created anything.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prodsys.automata import Broadcast

STRIP_PREFIX = Broadcast(["11x -> x"])
CONCATENATE = Broadcast(["0x and 1y -> xy"])
NAND = Broadcast(["00 and 01 -> 10", "not 10 -> 11"])  # inputs 00 and 01, output 11
COIN = Broadcast(["ps -> s"], start="p0 p1")
# The counter emits 0 followed by the count, least significant bit first. To increment, it rotates
# the bits past the marker p, with the prefix 11 while there is a carry and 10 afterwards.
CARRY_RULES = ["111x -> 11x0", "110x -> 10x1", "11px -> 0x1"]
COPY_RULES = ["100x -> 10x0", "101x -> 10x1", "10px -> 0x"]
COUNTER = Broadcast(["0x -> 11xp", *CARRY_RULES, *COPY_RULES], start="00")
# Given 00 followed by a prefix, this creates the unit that strips that prefix.
UNIT_FACTORY = Broadcast(["00x -> `'*x'y':'y`"])
FLIP_COUNT = 2000


def run_counter(step_count):
    """Map each step at which the counter emits a number to that number."""
    signals = (state.signals[0] for state, _ in COUNTER.trace(step_count))
    return {step: int(signal[:0:-1], 2) for step, signal in enumerate(signals) if signal[0] == "0"}


def run_experiment(seed):
    rng = np.random.default_rng(seed)
    prefix, suffix = ("1" + "".join(rng.choice(["0", "1"], size)) for size in (3, 8))
    state = UNIT_FACTORY.run(start=["00" + prefix], seed=seed)
    flips = [step.state.signals[0] for step in COIN.trace(FLIP_COUNT, seed=seed) if step.fired]
    return {
        "stripped": [STRIP_PREFIX.run(start=signal).signals for signal in ("1100", "11010")],
        "concatenated": CONCATENATE.run(start="0110 1001").signals,
        "nand": [int("11" in NAND.run(start=inputs)) for inputs in ("", "00", "01", "00 01")],
        "counts": run_counter(400),
        "flips": np.array(flips, int),
        "created_units": sorted(state - UNIT_FACTORY.run(0)),
        "query": (prefix, suffix),
        "response": UNIT_FACTORY.run(start=[*state, prefix + suffix], seed=seed).signals,
        "control_response": UNIT_FACTORY.run(start=[prefix + suffix], seed=seed).signals,
    }


def main():
    results = run_experiment(1)
    print("1100 and 11010 without the prefix 11:", results["stripped"])
    print("110 concatenated with 001:", results["concatenated"])
    print("NAND of 00, 10, 01 and 11:", results["nand"])
    print("Counter output:", *list(results["counts"].values())[:12], "...")
    print(f"Heads in {FLIP_COUNT:,} flips: {results['flips'].mean():.1%}")
    print("Created unit:", *results["created_units"])
    print(f"Response to {''.join(results['query'])}: {results['response']}")
    print(f"Response without the created unit: {results['control_response']}")

    figure = Figure((10, 3.6), layout="constrained")
    counter_axes, coin_axes = figure.subplots(1, 2)
    counter_axes.step(*zip(*results["counts"].items(), strict=True), where="post")
    counter_axes.set(title="A binary counter of seven units", xlabel="step", ylabel="count")
    coin_axes.plot(np.cumsum(results["flips"]) / np.arange(1, FLIP_COUNT + 1))
    coin_axes.axhline(0.5, color="grey", linestyle=":")
    coin_axes.set(title="A coin of one unit", xlabel="flips", ylabel="heads", ylim=(0.3, 0.7))
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/broadcast.png")


if __name__ == "__main__":
    main()
