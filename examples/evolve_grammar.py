"""Recover the grammar of a plant from its picture."""

from pathlib import Path

import prodsys as ps

output_directory = Path("output")
output_directory.mkdir(exist_ok=True)

original = ps.LSystem("X", ["X -> F[+X][-X]F[-X]+FX", "F -> FF"], angle=24, steps=6)
picture = original.render(size=512)

result = ps.evolve(ps.LSystem, ps.targets.Image(picture), seconds=20, seed=1)
print(result.best)
print(f"Similarity to the picture: {result.score:.3f}")

result.best.save(output_directory / "evolved.rules")
result.compare(output_directory / "evolved.png")
