"""The frequency of a schema grows at least as fast as Holland's schema theorem predicts.

With roulette selection, one-point crossover and mutation, the expected frequency in the next
generation is at least

    frequency * relative_fitness * (1 - crossover * defining_length / (bits - 1))
    * (1 - mutation) ** order

Two schemata of equal order get the same fitness bonus, and the shorter one spreads sooner. The
control schema gets no bonus.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import prodsys as ps

SCHEMATA = {
    "short": ps.Schema("#1011###############"),
    "long": ps.Schema("1######0#####1#####1"),
    "control": ps.Schema("########0110########"),
}
FITNESS_BONUS = np.array([0.5, 0.5, 0])
BIT_COUNT, POPULATION_SIZE, GENERATION_COUNT = 20, 10_000, 30
CROSSOVER_RATE, MUTATION_RATE = 0.7, 0.005


def create_offspring(population, fitness, rng):
    size = len(population)
    first, second = population[rng.choice(size, (2, size), p=fitness / fitness.sum())]
    cuts = np.where(rng.random(size) < CROSSOVER_RATE, rng.integers(1, BIT_COUNT, size), BIT_COUNT)
    offspring = np.where(np.arange(BIT_COUNT) < cuts[:, None], first, second)
    return offspring ^ (rng.random(offspring.shape) < MUTATION_RATE)


def compute_survival_bound(schema):
    disruption = CROSSOVER_RATE * schema.defining_length / (BIT_COUNT - 1)
    return (1 - disruption) * (1 - MUTATION_RATE) ** schema.order


def run_experiment(seed):
    """Return each schema's frequency by generation, and the bound on its next frequency."""
    rng = np.random.default_rng(seed)
    matcher = ps.Classifier([ps.Rule(schema, 0) for schema in SCHEMATA.values()])
    survival = [compute_survival_bound(schema) for schema in SCHEMATA.values()]
    population, frequencies, bounds = rng.random((POPULATION_SIZE, BIT_COUNT)) < 0.5, [], []
    for _ in range(GENERATION_COUNT):
        matches = matcher.matches(population)
        fitness = (1 + matches * FITNESS_BONUS).prod(axis=1)
        frequencies.append(matches.mean(axis=0))
        bounds.append(fitness @ matches / fitness.sum() * survival)
        population = create_offspring(population, fitness, rng)
    return np.array(frequencies), np.array(bounds)


def main():
    frequencies, bounds = run_experiment(1)
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for index, (name, schema) in enumerate(SCHEMATA.items()):
        frequency, bound = frequencies[:, index], bounds[:-1, index]
        print(
            f"{name:8}{schema}: order {schema.order}, defining length {schema.defining_length:2}, "
            f"frequency {frequency[10]:3.0%} after 10 generations, "
            f"{np.mean(frequency[1:] / bound):.2f} times the bound on average"
        )
        axes.plot(frequency, color=f"C{index}", label=name)
        axes.plot(range(1, GENERATION_COUNT), bound, ":", color=f"C{index}")
    axes.set(title="Frequencies and their bounds (dotted)", xlabel="generation", ylabel="frequency")
    axes.legend()
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/schema_theorem.png")


if __name__ == "__main__":
    main()
