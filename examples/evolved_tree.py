"""A painted maple, and the grammar that evolution found for it."""

from pathlib import Path

import prodsys as ps

output_directory = Path("output")
output_directory.mkdir(exist_ok=True)

target = ps.targets.Image(Path(__file__).parent / "maple.png")
result = ps.evolve(ps.LSystem, target, seconds=20, seed=1)
print(f"{len(result.best.rules)} rules, score {result.score:.2f}")

result.best.save(output_directory / "maple.rules")
result.compare(output_directory / "evolved-tree.png")
