"""Derive a stochastic plant, and export it as a PNG image and as SVG paths."""

from pathlib import Path

import prodsys as ps

plant = ps.LSystem(
    "X",
    ["X -> F-[[X]+X]+F[+FX]-X : 2", "X -> F+[[X]-X]-F[-FX]+X : 1", "F -> FF"],
    angle=22.5,
    steps=6,
    angle_jitter=3,
    palette="#2f6b33",
)
print("After two steps:", plant.run(2, seed=1))

Path("output").mkdir(exist_ok=True)
ps.export(plant, "output/plant.png", seed=1)
ps.export(plant, "output/plant.svg", seed=1)
print("wrote output/plant.png and output/plant.svg")
