"""Assignment of the colours of a plot to a limited number of pens."""

from collections.abc import Sequence

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.export.page import Lines
from prodsys.graphics.palettes import Color

_LIGHTNESS_WEIGHT = 0.2  # relative to hue, so two greens share a pen before green and brown do


def reduce_colors(lines: Lines, palette: Sequence[Color], pen_count: int) -> Lines:
    """Return `lines` with at most `pen_count` colours, by agglomerative clustering.

    Each step merges the two most similar colours, and keeps the one that draws the greater length.
    """
    used_colors, line_labels = np.unique(lines.colors, return_inverse=True)
    lengths = np.linalg.norm(lines.segments[:, 1] - lines.segments[:, 0], axis=1)
    total_lengths = np.bincount(line_labels, weights=lengths)
    distances = _compute_color_distances(np.array(palette, float)[used_colors])
    pens = np.arange(len(used_colors))  # the label that replaces each label
    for _ in range(len(used_colors) - pen_count):
        closest_pair = np.unravel_index(distances.argmin(), distances.shape)
        merged, kept = sorted(closest_pair, key=lambda label: total_lengths[label])
        total_lengths[kept] += total_lengths[merged]
        pens[pens == merged] = kept
        distances[merged] = distances[:, merged] = np.inf
    return lines._replace(colors=used_colors[pens][line_labels])


def _compute_color_distances(colors: FloatArray) -> FloatArray:
    """Return the squared distances (n, n) of RGBA `colors`, with infinity on the diagonal."""
    lightness = colors[:, :3].mean(axis=1, keepdims=True)
    features = colors - (1 - _LIGHTNESS_WEIGHT) * lightness * (1, 1, 1, 0)
    distances: FloatArray = ((features[:, None] - features) ** 2).sum(axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances
