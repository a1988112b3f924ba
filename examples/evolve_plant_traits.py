"""Evolve plants for light, branching and symmetry, and draw four points of the Pareto front."""

from functools import partial
from pathlib import Path

from PIL import Image

import prodsys as ps

seedling = ps.LSystem("X", ["X -> F[+X]X", "F -> FF"], angle=25, steps=5)
traits = ps.targets.Traits("light", "branching", "symmetry")
result = ps.evolve(seedling, traits, generations=25, seed=1, frozen=["axiom", "F -> FF"])


def compute_utility(plant, branching_weight, symmetry_weight):
    light, branching, symmetry = plant.score
    return light * branching**branching_weight * symmetry**symmetry_weight


# The weights are chosen after the run, since its front holds all the trade-offs.
row = Image.new("RGB", (1200, 400))
for index, (branching_weight, symmetry_weight) in enumerate([(0, 20), (1, 20), (1, 2), (3, 0)]):
    plant = max(
        result.front,
        key=partial(
            compute_utility, branching_weight=branching_weight, symmetry_weight=symmetry_weight
        ),
    )
    row.paste(plant.system.render(size=(300, 400), palette="darkgreen"), (300 * index, 0))
    print("light {:.1f}, branching {:.0f}, symmetry {:.2f}".format(*plant.score))

Path("output").mkdir(exist_ok=True)
row.save("output/plant-traits.png")
print("wrote output/plant-traits.png")
