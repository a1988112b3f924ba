"""`evolve` finds state machines for a behaviour, and memory improves them.

A finite machine learns to detect the sequence 101, and a fuzzy machine to filter a noisy
piecewise-constant signal. Both are tested on held-out tapes. Memoryless machines get fewer
generations, because their search space is much smaller.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import prodsys as ps
from prodsys.automata import FuzzyMachine, StateMachine


def generate_detection_data(step_count, rng):
    bits = rng.integers(2, size=step_count)
    return bits, np.convolve(2 * bits - 1, [1, -1, 1])[:step_count] == 3


def generate_filtering_data(step_count, rng):
    signal = np.repeat(rng.uniform(0.1, 0.9, step_count // 40), 40)
    return (signal + rng.normal(0, 0.2, step_count)).clip(0, 1), signal


def compute_balanced_accuracy(outputs, targets):
    return (outputs[targets].mean() + 1 - outputs[~targets].mean()) / 2


def compute_rms_error(outputs, targets):
    return np.sqrt(np.mean((outputs - targets) ** 2))


def evolve_machine(start, tape, score_outputs, seed, generations):
    def compute_fitness(machine):
        return score_outputs(machine.respond(tape)[:, 0])

    return ps.evolve(start, compute_fitness, generations=generations, seed=seed, workers=1).best


@functools.cache
def run_experiment(seed):
    rng = np.random.default_rng(seed)
    bits, targets = generate_detection_data(300, rng)
    test_bits, test_targets = generate_detection_data(10_000, rng)
    score_detector, accuracy = functools.partial(compute_balanced_accuracy, targets=targets), {}
    for name, memory, generations in [("finite", 2, 60), ("finite, no memory", 0, 5)]:
        best = evolve_machine(StateMachine(memory=memory), bits, score_detector, seed, generations)
        accuracy[name] = compute_balanced_accuracy(best.respond(test_bits)[:, 0], test_targets)

    noisy, signal = generate_filtering_data(800, rng)
    test_noisy, test_signal = generate_filtering_data(10_000, rng)

    def score_filter(outputs):
        return -compute_rms_error(outputs, signal)

    outputs = {"unfiltered": test_noisy}
    for name, memory, generations in [("fuzzy", 1, 50), ("fuzzy, no memory", 0, 25)]:
        best = evolve_machine(FuzzyMachine(memory=memory), noisy, score_filter, seed, generations)
        outputs[name] = best.respond(test_noisy)[:, 0]
    errors = {name: compute_rms_error(output, test_signal) for name, output in outputs.items()}
    return {"accuracy": accuracy, "error": errors, "outputs": outputs, "signal": test_signal}


def main():
    results = run_experiment(1)
    for name, accuracy in results["accuracy"].items():
        print(f"Detecting 101, {name}: balanced accuracy {accuracy:.1%}")
    for name, error in results["error"].items():
        print(f"Filtering, {name}: RMS error {error:.3f}")
    figure = Figure((12, 3.8), layout="constrained")
    detector_axes, filter_axes = figure.subplots(1, 2, width_ratios=[1, 3])
    detector_axes.bar(results["accuracy"].keys(), results["accuracy"].values())
    detector_axes.set(title="Detecting 101", ylabel="balanced accuracy", ylim=(0.5, 1))
    filter_axes.plot(results["outputs"]["unfiltered"][:320], ".", color="silver", label="input")
    filter_axes.plot(results["signal"][:320], color="black", label="signal")
    filter_axes.plot(results["outputs"]["fuzzy"][:320], label="evolved fuzzy machine")
    filter_axes.set(title="Filtering a noisy signal", xlabel="step")
    filter_axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/state_machines.png")


if __name__ == "__main__":
    main()
