"""Paint a maple: ``python gallery/paint_tree.py examples/maple.png``.

The branches grow by space colonization (Runions, Lane and Prusinkiewicz, 2007) and get their
widths from the pipe model. No L-system and no part of prodsys is involved.
"""

import sys

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

SIDE = 640
SUPERSAMPLING = 4
STEP_LENGTH = 0.012  # lengths are fractions of the picture's side, with y up
BARK_COLOR = "#4a2f24"
LEAF_COLORS = ["#a81e22", "#d63a24", "#ee7420", "#f4ad2e"]


def grow_branches(rng, attractor_count, crown_radii):
    """Return node positions as complex numbers, and each node's parent index."""
    angles = rng.uniform(-0.35, np.pi + 0.35, attractor_count)
    radii = rng.uniform(0.03, 1, attractor_count) ** 0.4 * (1 + 0.07 * np.sin(5 * angles + 1))
    offsets = crown_radii[0] * np.cos(angles) + 1j * crown_radii[1] * np.sin(angles)
    attractors = 0.5 + 0.44j + radii * offsets
    nodes = [
        0.5 + 0.012 * np.sin(index / 4) + (0.05 + index * STEP_LENGTH) * 1j for index in range(17)
    ]
    parents = list(range(-1, len(nodes) - 1))
    for _ in range(90):
        index_tree = KDTree(np.c_[np.real(nodes), np.imag(nodes)])
        distances, nearest = index_tree.query(np.c_[attractors.real, attractors.imag])
        is_active = distances > 1.2 * STEP_LENGTH
        attractors, nearest = attractors[is_active], nearest[is_active]
        for index in np.unique(nearest):
            pulls = attractors[nearest == index] - nodes[index]
            heading = (nodes[index] - nodes[parents[index]]) / STEP_LENGTH
            direction = np.mean(pulls / np.abs(pulls)) + 0.45 * heading
            direction += 0.16 * complex(*rng.normal(size=2))
            node = nodes[index] + STEP_LENGTH * direction / abs(direction)
            if index_tree.query([node.real, node.imag])[0] > 0.4 * STEP_LENGTH:
                nodes.append(node)
                parents.append(index)
    return np.array(nodes), np.array(parents)


def compute_radii(nodes, parents):
    """Return pipe-model radii, with a flare at the base, and the mask of the tips."""
    is_tip = ~np.isin(np.arange(len(nodes)), parents)
    areas = np.where(is_tip, 1.0, 0.05)
    for index in range(len(nodes) - 1, 0, -1):
        areas[parents[index]] += areas[index]
    flare = 1 + 0.6 * np.exp(-(nodes.imag - nodes[0].imag) / 0.04)
    return 0.0019 * areas**0.5 * flare, is_tip


def paint_tree(seed=4, attractor_count=110, crown_radii=(0.41, 0.45), has_leaves=True):
    """Return the tree as an RGB picture on white."""
    rng = np.random.default_rng(seed)
    nodes, parents = grow_branches(rng, attractor_count, crown_radii)
    radii, is_tip = compute_radii(nodes, parents)
    scale = SIDE * SUPERSAMPLING
    picture = Image.new("RGB", (scale, scale), "white")
    draw = ImageDraw.Draw(picture)

    def fill_polygon(points, color):
        draw.polygon([(scale * point.real, scale * (1 - point.imag)) for point in points], color)

    circle = np.exp(2j * np.pi * np.arange(24) / 24)
    for index, parent in enumerate(parents[1:], 1):
        for t in np.linspace(0, 1, 12):
            centre = nodes[parent] + t * (nodes[index] - nodes[parent])
            radius = min(radii[parent], 1.3 * radii[index]) * (1 - t) + radii[index] * t
            disc = centre + radius * circle
            fill_polygon(disc.real + 1j * np.maximum(disc.imag, 0.05), BARK_COLOR)
    along = np.linspace(0, 1, 16)
    half_outline = along + 0.23j * np.sin(np.pi * along**0.8)
    leaf_outline = np.r_[half_outline, half_outline.conj()[::-1]]
    for index in np.flatnonzero(is_tip & has_leaves):
        heading = (nodes[index] - nodes[parents[index]]) / STEP_LENGTH
        warmth = 2.2 * (nodes[index].imag + nodes[index].real) - 0.6 + rng.normal(0, 0.5)
        for angle in np.array([-1.05, 0, 1.05]) + rng.normal(0, 0.12, 3):
            length = rng.uniform(0.04, 0.05) * (1 - 0.15 * abs(angle))
            color = LEAF_COLORS[int(np.clip(warmth + rng.normal(0, 0.25), 0, 3))]
            leaf = length * heading * np.exp(1j * angle) * (leaf_outline - 0.05)
            fill_polygon(nodes[index] + leaf, color)
    return picture.reduce(SUPERSAMPLING)


if __name__ == "__main__":
    paint_tree().save(sys.argv[1], optimize=True)
