"""Fractals from a few rules: a preset, maps of your own, a deep zoom and a Julia set."""

from pathlib import Path

import prodsys as ps

Path("output").mkdir(exist_ok=True)

fern = ps.load("fern")
print(fern.rules)
ps.export(fern, "output/fern.png", seed=1)

# A row a b c d e f is the map x' = ax + by + e, y' = cx + dy + f.
spiral = ps.IFS([[0.82, -0.41, 0.41, 0.82, 0, 0], [0.25, 0.1, -0.1, 0.25, 1, 0]], weights=[9, 1])
print(f"The spiral has dimension {spiral.similarity_dimension():.3f}.")
ps.export(spiral, "output/spiral.png", palette="ember", background="black", seed=1)

x, y = spiral.points(1, seed=1)[0]
ps.export(spiral, "output/spiral-zoom.png", view=(x - 1e-9, y - 1e-9, x + 1e-9, y + 1e-9), seed=1)

ps.export(ps.EscapeTime.julia(-0.4 + 0.6j), "output/julia.png", size=(800, 600))
print("The images are in output/.")
