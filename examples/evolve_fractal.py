"""Recover the maps of a random IFS from its picture."""

from pathlib import Path

import prodsys as ps

output_directory = Path("output")
output_directory.mkdir(exist_ok=True)

picture = ps.IFS.random(3, seed=4).density(256, points=1_000_000, seed=1) > 0

result = ps.evolve(ps.IFS, ps.targets.Image(picture), seconds=4, seed=1)
print(result.best)
print(f"Intersection over union: {result.score:.3f}")

result.best.save(output_directory / "evolved-fractal.rules")
result.compare(output_directory / "evolved-fractal.png")
