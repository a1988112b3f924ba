"""Rendering and export of L-systems, against plain Python baselines.

python benchmarks/exports.py [--quick]      --quick omits the word of 100 million modules

The GLB file is validated if Node.js finds the Khronos validator: npm install gltf-validator, in
the working directory or in NODE_PATH.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from lsystems import render_with_python
from measure import measure_seconds, print_table
from plants import make_leafy_tree

import prodsys as ps

# Axiom, rules, angle, and the steps that give about a million segments.
GRAMMARS = {
    "dragon": ("FX", {"X": "X+YF+", "Y": "-FX-Y"}, 90, 20),
    "Hilbert": ("A", {"A": "+BF-AFA-FB+", "B": "-AF+BFB+FA-"}, 90, 10),
    "Koch": ("F", {"F": "F+F--F+F"}, 60, 10),
    "plant": ("X", {"X": "F-[[X]+X]+F[+FX]-X", "F": "FF"}, 22.5, 10),
}
BUSH = ["A -> [&FL!A]/////[&FL!A]///////[&FL!A]", "F -> S/////F", "S -> FL"]
LEAF = "L -> [^^{-f+f+f-|-f+f+f}]"

LARGE_WORD_SCRIPT = """
import resource, time, prodsys as ps
system = ps.LSystem("X", ["X -> F-[[X]+X]+F[+FX]-X", "F -> FF"], 22.5)
for camera in (None, (25, 15)):
    system.render(steps=3, camera=camera)
    start = time.process_time()
    system.render(steps=12, camera=camera, workers=1)
    print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
print(len(system.run(12)))
"""

VALIDATOR_SCRIPT = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then(({issues}) =>
    console.log(`${issues.numErrors} errors, ${issues.numWarnings} warnings`));
"""


def write_baseline_svg(path, system):
    """Write one move and one line per segment, using the geometry of prodsys."""
    segments = system.geometry().segments[..., :2].reshape(-1, 4).tolist()
    lines = (f"M{a:.2f} {b:.2f}L{c:.2f} {d:.2f}" for a, b, c, d in segments)
    path.write_text(f'<svg><path d="{"".join(lines)}"/></svg>')


def write_baseline_mesh(path, segments):
    import trimesh

    tubes = [trimesh.creation.cylinder(0.1, segment=ends, sections=16) for ends in segments]
    trimesh.util.concatenate(tubes).export(path)


def measure_pen_travel(path):
    """Return the stroke count and the ratio of pen-up to pen-down distance."""
    strokes = [
        np.array(re.findall(r"[-\d.]+", stroke), float).view(complex)
        for stroke in re.findall(r"M([-\d. L]+)", path.read_text().partition("<path")[2])
    ]
    pen_down_length = sum(np.abs(np.diff(stroke)).sum() for stroke in strokes)
    ends = np.array([stroke[[0, -1]] for stroke in strokes])
    return len(strokes), float(np.abs(ends[1:, 0] - ends[:-1, 1]).sum() / pen_down_length)


def measure_rendering(name):
    grammar = GRAMMARS[name]
    seconds = measure_seconds(lambda: ps.LSystem(*grammar).render(1024, workers=1))
    baseline = measure_seconds(lambda: render_with_python(*grammar), repeats=2)
    segment_count = len(ps.LSystem(*grammar).geometry().segments)
    return name, f"{segment_count:,}", seconds, baseline, baseline / seconds


def measure_svg(name, output_directory):
    axiom, rules, angle, steps = GRAMMARS[name]
    create_system = partial(ps.LSystem, axiom, rules, angle, steps - 2)
    path, baseline_path = output_directory / "a.svg", output_directory / "b.svg"
    seconds = measure_seconds(lambda: ps.export(create_system(), path, paper="a3"))
    baseline = measure_seconds(lambda: write_baseline_svg(baseline_path, create_system()))
    pen_travel = *measure_pen_travel(path), *measure_pen_travel(baseline_path)
    return name, seconds, baseline, baseline / seconds, *pen_travel


def measure_mesh(suffix, output_directory):
    small, large = (ps.LSystem("A", BUSH, 22.5, steps) for steps in (7, 11))
    path = output_directory / f"a{suffix}"
    seconds = measure_seconds(lambda: ps.export(small, path))
    baseline = measure_seconds(lambda: write_baseline_mesh(path, small.geometry().segments), 1)
    large_seconds = measure_seconds(lambda: ps.export(large, path), 1)
    return suffix, seconds, baseline, baseline / seconds, large_seconds


def validate_glb(path):
    if not shutil.which("node"):
        return "not run: no Node.js"
    command = ["node", "-e", VALIDATOR_SCRIPT, path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.stdout.strip() or "not run: " + re.search(r".*Error.*|$", result.stderr)[0]


def measure_tree_export(name, options, output_directory):
    tree, path = make_leafy_tree(), output_directory / name
    ps.export(tree, path, steps=7, seed=1, **options)  # loads the kernels
    seconds = measure_seconds(lambda: ps.export(tree, path, seed=1, **options), 1)
    validation = validate_glb(path) if path.suffix == ".glb" else ""
    return name, seconds, path.stat().st_size / 1e6, validation


def measure_shading(output_directory):
    bush = ps.LSystem("A", [*BUSH, LEAF], 22.5, 7)
    yield "shaded, 1024 px", measure_seconds(lambda: bush.render(1024, workers=1))
    yield "shaded, 4096 px", measure_seconds(lambda: bush.render(4096, workers=1), 1)
    for name in ("turntable.gif", "turntable.webp", "growth.gif"):
        options = {"animate": Path(name).stem, "frames": 48, "workers": 1}
        yield name, measure_seconds(partial(ps.export, bush, output_directory / name, **options), 1)


def measure_large_word():
    """Render in a new process, so that its peak memory belongs to this job alone."""
    *values, modules = subprocess.check_output(
        [sys.executable, "-c", LARGE_WORD_SCRIPT], text=True
    ).split()
    for renderer, seconds, peak in zip(("flat", "shaded"), values[::2], values[1::2], strict=True):
        yield renderer, f"{int(modules):,}", float(seconds), round(float(peak))


def main(output_directory):
    if "--quick" not in sys.argv:  # first, as a child's peak starts from its parent's size
        print_table(["1024 px", "modules", "CPU s", "peak MB"], measure_large_word())
    time_columns = ["prodsys, s", "plain Python, s", "ratio"]
    print_table(["1024 px", "segments", *time_columns], map(measure_rendering, GRAMMARS))
    pen_columns = ["strokes", "pen up/down", "plain strokes", "plain up/down"]
    print_table(
        ["SVG", *time_columns, *pen_columns],
        (measure_svg(name, output_directory) for name in GRAMMARS),
    )
    meshes = (measure_mesh(suffix, output_directory) for suffix in (".glb", ".obj", ".ply", ".stl"))
    print_table(["mesh", *time_columns, "4 steps more, s"], meshes)
    cylinders = {
        "axiom": f"Stem {make_leafy_tree().axiom}",
        "organs": {"Stem": "cylinder texture=bark"},
    }
    outputs = {
        "tree.glb": {},
        "cylinders.glb": cylinders,
        "tree.svg": {},
        "plot.svg": {"paper": "a2"},
    }
    print_table(
        ["leafy tree", "CPU s", "MB", "Khronos validator"],
        (measure_tree_export(*output, output_directory) for output in outputs.items()),
    )
    print_table(["leafy bush", "CPU s"], measure_shading(output_directory))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
