"""Evolving an IFS toward masks and densities, against the convex hull and a plain DEAP GA.

    python benchmarks/evolve_ifs.py [masks] [classics] [silhouettes] [densities] [--quick]

Budgets are CPU seconds on one worker. The problems and the scores use none of the package's code.
"""

import argparse
import random
import time
from pathlib import Path

import matplotlib
import numba
import numpy as np
from deap import algorithms, base, creator, tools
from measure import flatten_picture, print_table
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, spatial
from skimage import data, morphology

import prodsys as ps
from prodsys.evolution import budget

CLASSICS = {
    "fern": (
        [
            [0, 0, 0, 0.16, 0, 0],
            [0.85, 0.04, -0.04, 0.85, 0, 1.6],
            [0.2, -0.26, 0.23, 0.22, 0, 1.6],
            [-0.15, 0.28, 0.26, 0.24, 0, 0.44],
        ],
        [0.01, 0.85, 0.07, 0.07],
    ),
    "Sierpinski triangle": (
        [[0.5, 0, 0, 0.5, x, y] for x, y in [(0, 0), (0.5, 0), (0.25, 0.433)]],
        [1, 1, 1],
    ),
    "Heighway dragon": ([[0.5, -0.5, 0.5, 0.5, 0, 0], [-0.5, -0.5, 0.5, -0.5, 1, 0]], [1, 1]),
}
MASK_HEADER = ["Target", "Maps", "Maps found", "IoU", "True maps", "Hull", "Plain GA"]

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Coefficients", list, fitness=creator.Fitness)


@numba.njit
def compute_orbit(maps, map_indices):
    points, x, y = np.empty((len(map_indices), 2)), 0.0, 0.0
    for step, k in enumerate(map_indices):
        x, y = (
            maps[k, 0] * x + maps[k, 1] * y + maps[k, 4],
            maps[k, 2] * x + maps[k, 3] * y + maps[k, 5],
        )
        points[step, 0], points[step, 1] = x, y
    return points


def compute_areas(maps):
    return np.abs(maps[:, 0] * maps[:, 3] - maps[:, 1] * maps[:, 2]) + 1e-9


def sample_attractor(maps, weights, count, seed):
    probabilities = np.divide(weights, np.sum(weights))
    map_indices = np.random.default_rng(seed).choice(len(maps), count + 200, p=probabilities)
    return np.nan_to_num(compute_orbit(np.array(maps, float), map_indices)[200:]).clip(-100, 100)


def sample_maps(count, seed, scale_range, reflections):
    """Return maps made of a rotation, two scales and a rotation, fixed in [-0.75, 0.75]²."""
    rng, maps = np.random.default_rng(seed), []
    for _ in range(count):
        first, second = (
            np.array([[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]])
            for t in rng.uniform(0, 2 * np.pi, 2)
        )
        signs = [1, rng.choice([-1, 1]) if reflections else 1]
        linear = first @ np.diag(rng.uniform(*scale_range, 2) * signs) @ second
        fixed_point = rng.uniform(-0.75, 0.75, 2)
        maps.append([*linear.ravel(), *(fixed_point - linear @ fixed_point)])
    return np.array(maps)


def bin_points(points, shape):
    """Return the histogram in a picture's frame, row 0 on top, and the pixels hit outside it."""
    columns, rows = np.floor(points * max(shape)).astype(int).T
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    counts = np.bincount((rows * shape[1] + columns)[inside], minlength=np.prod(shape))
    return counts.reshape(shape)[::-1], len(np.unique((rows * 10**6 + columns)[~inside]))


def compute_iou(points, mask):
    counts, outside_count = bin_points(points, mask.shape)
    return float(((counts > 0) & mask).sum() / (((counts > 0) | mask).sum() + outside_count))


def compute_boundary_f1(first, second):
    """Return the F1 score of two masks' boundaries, with a tolerance of 2 pixels."""
    edges = [mask & ~ndimage.binary_erosion(mask) for mask in (first, second)]
    precision, recall = (
        np.mean(ndimage.distance_transform_edt(~other)[edge] <= 2)
        for edge, other in (edges, edges[::-1])
    )
    return float(2 * precision * recall / (precision + recall))


def rasterize_attractor(maps, weights):
    """Return the attractor's mask at 256 px, and the IoU of another million of its points."""
    first, second = (sample_attractor(maps, weights, 10**6, seed) for seed in (1, 2))
    center, side = (first.min(axis=0) + first.max(axis=0)) / 2, np.ptp(first, axis=0).max() / 0.92
    mask = bin_points((first - center) / side + 0.5, (256, 256))[0] > 0
    return mask, compute_iou((second - center) / side + 0.5, mask)


def run_plain_ga(compute_fitness, map_count, seconds):
    """Run tournaments, blend crossover and Gaussian mutation, given the number of maps."""
    random.seed(1)

    def create_individual():
        ranges = [(-0.5, 0.5)] * 4 + [(0, 1)] * 2
        return creator.Coefficients(random.uniform(*bounds) for bounds in ranges * map_count)

    def evaluate_individual(coefficients):
        maps = np.reshape(coefficients, (-1, 6))
        return (compute_fitness(sample_attractor(maps, compute_areas(maps), 10_000, 0)),)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate_individual)
    toolbox.register("mate", tools.cxBlend, alpha=0.3)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.08, indpb=0.15)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population, best = [create_individual() for _ in range(60)], tools.HallOfFame(1)
    deadline = time.process_time() + seconds
    while not best or time.process_time() < deadline:
        algorithms.eaSimple(population, toolbox, 0.5, 0.5, 1, halloffame=best, verbose=False)
    maps = np.reshape(best[0], (-1, 6))
    return maps, compute_areas(maps)


def evolve_maps(target, seconds):
    best = ps.evolve(ps.IFS, target, seconds=seconds, seed=1, workers=1).best
    return best.maps, best.weights


def score_attractor(name, maps, weights, options):
    mask, true_iou = rasterize_attractor(maps, weights)
    seconds, coarse = 10 * options.scale, np.array(Image.fromarray(mask).convert("L").reduce(4)) > 0
    evolved = evolve_maps(ps.targets.Image(mask), seconds)
    plain = run_plain_ga(lambda p: compute_iou(p, coarse), len(maps), seconds * options.ga_scale)
    iou, plain_iou = (compute_iou(sample_attractor(*s, 10**6, 3), mask) for s in (evolved, plain))
    hull_iou = float(mask.sum() / morphology.convex_hull_image(mask).sum())
    return name, len(maps), len(evolved[0]), iou, true_iou, hull_iou, plain_iou


def run_masks(options):
    rows = []
    for index in range(4 if options.quick else 20):
        scale_range = [(0.2, 0.7), (0.35, 0.7)][index // 4 % 2]
        maps = sample_maps(2 + index % 4, options.seed + index, scale_range, reflections=True)
        rows.append(score_attractor(f"random {index}", maps, compute_areas(maps), options))
    print_table(MASK_HEADER, rows)
    _, expected_counts, counts, *scores = map(np.array, zip(*rows, strict=True))
    print(f"IoU 0.95 on {(scores[0] >= 0.95).sum()} of {len(rows)}; no redundant map on ", end="")
    print(f"{(counts <= expected_counts).sum()}; means {np.mean(scores, axis=1).round(3)}\n")


def run_classics(options):
    print_table(MASK_HEADER, (score_attractor(name, *s, options) for name, s in CLASSICS.items()))


def draw_tree(seed):
    """Return the mask of a random tree with tapering branches."""
    rng, picture = np.random.default_rng(seed), Image.new("L", (384, 384))

    def draw_branch(start, angle, length, width):
        end = start + length * np.array([np.sin(angle), -np.cos(angle)])
        ImageDraw.Draw(picture).line([*start, *end], 255, round(width))
        for side in (-1, 1) if width > 4 else ():
            turn, ratio = side * rng.uniform(0.2, 0.8), rng.uniform(0.6, 0.85)
            draw_branch(end, angle + turn, length * ratio, width * rng.uniform(0.6, 0.75))

    draw_branch(np.array([192, 378]), 0, 100, 18)
    return np.asarray(picture) > 0


def draw_letter(letter):
    font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSerif-Bold.ttf", 240)
    picture = Image.new("1", (256, 256))
    ImageDraw.Draw(picture).text((128, 128), letter, 1, font, anchor="mm")
    return np.array(picture.convert("L")) > 0


def read_mask(path):
    """Return the pixels of a drawing that are darker than its white or transparent background."""
    return np.asarray(flatten_picture(Image.open(path)).convert("L")) < 220


def score_silhouette(name, mask, seconds):
    maps, weights = evolve_maps(ps.targets.Image(mask), seconds)
    points, hull = sample_attractor(maps, weights, 10**6, 3), morphology.convex_hull_image(mask)
    ious = compute_iou(points, mask), float(mask.sum() / hull.sum())
    drawn = bin_points(points, mask.shape)[0] > 0
    return name, len(maps), *ious, compute_boundary_f1(drawn, mask), compute_boundary_f1(hull, mask)


def run_silhouettes(options):
    masks = {path.stem: read_mask(path) for path in options.pictures} or {
        "horse": ~data.horse(),
        "letter G": draw_letter("G"),
        "random tree": draw_tree(options.seed),
    }
    print_table(
        ["Target", "Maps", "IoU", "Hull's IoU", "Boundary F1", "Hull's boundary F1"],
        (score_silhouette(name, mask, 30 * options.scale) for name, mask in masks.items()),
    )


def score_density(seed, seconds, ga_seconds):
    """Run the task of Yamaguti 2026 (arXiv:2608.24175): 4 maps at 128 px over [-1.5, 1.5]²."""
    maps = sample_maps(4, seed, (0.2, 0.7), reflections=False)
    observed, reference, resampled = (
        sample_attractor(maps, compute_areas(maps), 14_336, k) / 3 + 0.5 for k in range(3)
    )

    def compute_density(points):
        return ndimage.gaussian_filter(bin_points(points, (128, 128))[0] / len(points), 2)

    def compute_distance(points):
        pairs = [(points[:2048], reference[:2048]), (reference[:2048], points[:2048])]
        return 3 * np.sqrt(np.mean([spatial.KDTree(a).query(b)[0] ** 2 for a, b in pairs]))

    density = compute_density(observed)
    evolved = evolve_maps(ps.targets.Density(density), seconds)
    plain = run_plain_ga(lambda p: np.minimum(compute_density(p), density).sum(), 4, ga_seconds)
    box = np.random.default_rng(0).uniform(observed.min(axis=0), observed.max(axis=0), (100_000, 2))
    triangulation = spatial.Delaunay(observed[spatial.ConvexHull(observed).vertices])
    hull = box[triangulation.find_simplex(box) >= 0]
    clouds = sample_attractor(*evolved, 2048, 3), resampled, hull, sample_attractor(*plain, 2048, 3)
    return [compute_distance(points) for points in clouds]


def run_densities(options):
    seeds = range(options.seed, options.seed + (4 if options.quick else 32))
    scores = np.array([score_density(seed, 2, 2 * options.ga_scale) for seed in seeds]).T
    names = ["prodsys", "True maps", "Hull", "Plain GA"]
    rows = zip(names, scores.mean(axis=1), (scores < 0.0262).mean(axis=1), strict=True)
    print_table([f"{len(seeds)} densities", "Mean distance", "Fraction under 0.0262"], rows)


if __name__ == "__main__":
    functions = (run_masks, run_classics, run_silhouettes, run_densities)
    parts = {function.__name__.removeprefix("run_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="fewer problems, shorter budgets")
    parser.add_argument("--seed", type=int, default=7000, help="of the first random problem")
    parser.add_argument("--ga-scale", type=float, default=1, help="the plain GA's relative budget")
    parser.add_argument("--pictures", type=Path, nargs="+", default=[], help="other silhouettes")
    options = parser.parse_args()
    options.scale = 0.1 if options.quick else 1
    budget.time_source.set(time.process_time)
    for name in options.parts:
        parts[name](options)
