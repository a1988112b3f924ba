"""Evolve L-systems from plant pictures, and score the renders independently of prodsys.

    python benchmarks/evolve_plants.py silhouettes [PICTURE ...]
    python benchmarks/evolve_plants.py examples

Without pictures, the silhouettes are trees from gallery/paint_tree.py. Budgets are CPU seconds.
"""

import argparse
import itertools
import runpy
import time
from collections import Counter
from pathlib import Path

import numpy as np
from measure import flatten_picture, print_table
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.morphology import convex_hull_image, skeletonize

import prodsys as ps
from prodsys.evolution.budget import time_source

SAMPLE_SIDE = 384

_MIN_CONTRAST = 40  # of 255, between a foreground pixel and white
_INPUT_COUNT = 6
_RENDER_COUNT = 46  # the inputs and 40 held-out renders
_MATCH_WINDOW = 5  # the side of the window in which pixels match: a tolerance of 2 pixels


def read_mask(picture):
    """Return the pixels with enough contrast to white, and at least half of the local maximum."""
    contrast = 255 - np.asarray(flatten_picture(picture), int).min(axis=2)
    return (contrast > _MIN_CONTRAST) & (2 * contrast >= ndimage.maximum_filter(contrast, 3))


def crop_mask(mask):
    return mask[ndimage.find_objects(mask.astype(int))[0]]


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def evolve_system(target, seconds):
    """Return the result, and its best system after saving and loading."""
    result = ps.evolve(ps.LSystem, target, seconds=seconds, seed=1, workers=1)
    return result, ps.parse(result.best.to_text())


def save_sheet(pictures, column_count, path, cell=320):
    """Save `pictures` as a montage of square cells with a side of `cell` pixels."""
    row_count = -(-len(pictures) // column_count)
    sheet = Image.new("RGB", (column_count * cell, row_count * cell), "white")
    for index, picture in enumerate(pictures):
        row, column = divmod(index, column_count)
        fitted = ImageOps.pad(flatten_picture(picture), (cell, cell), color="white")
        sheet.paste(fitted, (column * cell, row * cell))
    sheet.save(path)


def paint_trees(seed):
    """Yield (name, picture) for leafy and bare trees, some of them rotated."""
    paint_tree = runpy.run_path(Path(__file__).parents[1] / "gallery/paint_tree.py")["paint_tree"]
    rng = np.random.default_rng(seed)
    for index in range(6):
        has_leaves, angle = index % 2 == 0, rng.integers(360) * (index >= 2)
        radii = rng.uniform(0.25, 0.41), rng.uniform(0.3, 0.45)
        picture = paint_tree(seed + index, int(rng.integers(60, 250)), radii, has_leaves)
        rotated = picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
        yield f"{'leafy' if has_leaves else 'bare'} at {angle}", rotated


def measure_silhouette(name, picture, seconds, sheet):
    """Return a table row, and append the picture and the evolved plant's render to `sheet`."""
    result, system = evolve_system(ps.targets.Image(picture), seconds)
    render = system.render(size=picture.size)
    sheet += [picture, render]
    mask, render_mask = read_mask(picture), read_mask(render)
    ious = compute_iou(mask, render_mask), compute_iou(mask, convex_hull_image(mask))
    # A drawn length far above the skeleton's indicates that strokes are used to fill areas.
    length = np.linalg.norm(np.diff(system.geometry().segments, axis=1), axis=2).sum()
    expected, actual = (np.asarray(flatten_picture(image), float) for image in (picture, render))
    color_error = np.abs(expected - actual)[mask & render_mask].mean()
    motif_count = sum(module.startswith("Motif") for module in system.modules)
    sizes = len(system.rules), result.front[0].size, motif_count
    front = f"{len(result.front)} from {min(candidate.size for candidate in result.front)}"
    return name, *ious, length / skeletonize(mask).sum(), color_error, *sizes, front


def run_silhouettes(options, sheet):
    pictures = [(path.stem, Image.open(path)) for path in options.pictures]
    header = ["Picture", "IoU", "Hull's IoU", "Length / skeleton", "Colour error", "Rules"]
    rows = (
        measure_silhouette(name, picture, options.seconds or 30, sheet)
        for name, picture in pictures or paint_trees(options.seed)
    )
    print_table([*header, "Symbols", "Motifs", "Front"], rows)


def format_stochastic_rules(symbol, successors):
    return [f"{symbol} -> {word} : {count}" for word, count in Counter(successors).items()]


def create_hidden_grammar(index, rng):
    """Return a random stochastic plant: edge-rewriting, node-rewriting or parametric in turn."""

    def create_branches(body):
        sides = rng.choice(["+-", "-+", "+", "-", "+-+"], p=[0.3, 0.3, 0.15, 0.15, 0.1])
        return [f"[{side}{body}]" for side in sides]

    angle = round(rng.uniform(18, 36))
    if index % 3 == 0:
        successors = [
            f"F{'F'.join(create_branches('F'))}{rng.choice(['F', 'F', ''])}" for _ in range(3)
        ]
        return ps.LSystem("F", format_stochastic_rules("F", successors), angle, 4, line_width=4)
    if index % 3 == 1:
        successors = [f"F{rng.choice(['F', '']).join(create_branches('X'))}FX" for _ in range(3)]
        rules = format_stochastic_rules("X", successors)
        return ps.LSystem("X", [*rules, "F -> FF : 3", "F -> F : 1"], angle, 5, line_width=4)
    ratio = round(rng.uniform(0.68, 0.8), 2)
    left, right = (f"[{side}(nran({angle},9))A(s*{ratio}*uniform(0.8,1.15))]" for side in "+-")
    successors = {left + right: 3, f"{left}A(s*0.85)": 1, f"{right}A(s*0.85)": 1}
    rules = [
        f"A(s) -> !(s^1.3)F(s){successor} : {weight}" for successor, weight in successors.items()
    ]
    return ps.LSystem("A(1)", rules, angle, 7, line_width=24)


def measure_plant(picture):
    """Return aspect ratio, fraction of the picture that is foreground, and tip count."""
    mask = read_mask(picture)
    skeleton = skeletonize(mask)
    neighbour_counts = ndimage.convolve(skeleton.astype(int), np.ones((3, 3), int)) - 1
    height, width = crop_mask(mask).shape
    return width / height, mask.mean(), (skeleton & (neighbour_counts == 1)).sum()


def compute_max_f1(pairs):
    """Return the largest F1 score at 2 pixels among pairs of masks."""

    def compute_recall(first, second):
        return ndimage.maximum_filter(second, _MATCH_WINDOW)[first].mean()

    recalls = ((compute_recall(a, b), compute_recall(b, a)) for a, b in pairs)
    return max(2 * p * r / (p + r + 1e-9) for p, r in recalls)


def measure_copying(samples, inputs):
    """Return the largest F1 score of a sample against another sample or an input."""
    masks, input_masks = [*map(read_mask, samples)], [*map(read_mask, inputs)]
    pairs = [*itertools.combinations(masks, 2), *itertools.product(masks, input_masks)]
    return compute_max_f1(pairs)


def measure_examples(index, hidden, seconds, sheet):
    """Evolve a grammar from six renders of `hidden`, and compare it with 40 held-out renders."""
    renders = [
        hidden.render(SAMPLE_SIDE, seed=100 * index + offset) for offset in range(_RENDER_COUNT)
    ]
    inputs, held_out = renders[:_INPUT_COUNT], renders[_INPUT_COUNT:]
    result, system = evolve_system(ps.targets.Examples(inputs), seconds)
    samples = [system.render(SAMPLE_SIDE, seed=seed) for seed in range(100, 140)]
    sheet += [*inputs[:3], *samples[:4]]

    # Compare the mean shape statistics with those of the held-out renders. The same figures for
    # the true grammar's renders are the baseline.
    sample_means, input_means, expected_means = (
        np.mean([*map(measure_plant, group)], axis=0) for group in (samples, inputs, held_out)
    )
    ratios = [(means / expected_means).round(2) for means in (sample_means, input_means)]
    copy_scores = [measure_copying(group[:10], inputs) for group in (samples, held_out)]
    return index, *ratios, *copy_scores, len(system.rules), result.score


def run_examples(options, sheet):
    rng = np.random.default_rng(options.seed)
    header = ["Grammar", "Aspect, ink and tips / held-out", "The same for the inputs", "Copy F1"]
    rows = (
        measure_examples(index, create_hidden_grammar(index, rng), options.seconds or 60, sheet)
        for index in range(options.count)
    )
    print_table([*header, "Held-out copy F1", "Rules", "Score"], rows)


def main():
    suites = {"silhouettes": (run_silhouettes, 6), "examples": (run_examples, 7)}  # sheet columns
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("pictures", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--seed", type=int, default=1000, help="of the generated inputs")
    parser.add_argument("--count", type=int, default=9, help="of hidden grammars")
    parser.add_argument("--sheet", type=Path, help="write the inputs and results as one picture")
    options = parser.parse_args()
    time_source.set(time.process_time)
    run_suite, column_count = suites[options.suite]
    run_suite(options, sheet := [])
    if options.sheet:
        save_sheet(sheet, column_count, options.sheet)


if __name__ == "__main__":
    main()
