"""The camera of a flame, from its settings or from a sample of its points."""

import math
from collections.abc import Sequence

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.style import DEFAULT_MARGIN, Size, Style, as_size
from prodsys.ifs.affine import create_rotation
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.rendering import FlameCamera

_POINT_COUNT = 200_000
_QUANTILES = (0, 0.05, 0.95, 1)


def resolve_camera(game: FlameChaosGame, style: Style, size: Size | None) -> FlameCamera:
    """Return the camera from `view`, or else `center` and `scale`, or else sampled points."""
    settings = game.settings
    if style.view:
        low, high = np.reshape(style.view, (2, 2))
        center, half_extent = (low + high) / 2, (high - low) / 2
    elif settings.scale is None:
        center, half_extent = _estimate_view(game)
    else:
        center = np.array(settings.center or (0.0, 0.0))
        half_extent = np.array(settings.size) / 2 / settings.scale
    default_margin = 0 if style.view or settings.scale else DEFAULT_MARGIN
    framing = Style(margin=default_margin if style.margin is None else style.margin)
    size = as_size(settings.size if size is None else size)
    viewport = framing.fit_viewport([*-half_extent, *half_extent], size)
    scale = viewport.scale * (1 if style.view else 2**settings.zoom)
    return FlameCamera(*size, tuple(center.tolist()), scale, settings.rotate)


def frame_game(game: FlameChaosGame, style: Style, size: Size | None) -> FlameChaosGame:
    """Return `game` with the camera for `size` as its `size`, `center` and `scale` settings."""
    width, height, center, scale, _ = resolve_camera(game, style, size)
    scale /= 2**game.settings.zoom
    settings = game.settings.replace(size=(width, height), center=center, scale=scale)
    return game._replace(settings=settings)


def estimate_bounds(
    points: FloatArray, quantiles: Sequence[float], padding_divisor: float
) -> tuple[FloatArray, FloatArray]:
    """Return the corners of a box around `points` (n, 2) that excludes heavy tails.

    The box between the inner two of four `quantiles` is padded by its longer side over
    `padding_divisor`, and clipped to the outer two.
    """
    minimum, low, high, maximum = np.quantile(points, quantiles, axis=0)
    padding = (high - low).max() / padding_divisor
    return np.maximum(minimum, low - padding), np.minimum(maximum, high + padding)


def _estimate_view(game: FlameChaosGame) -> tuple[FloatArray, FloatArray]:
    """Return the center and half extents of a rotated box that excludes only outliers."""
    center, rotation = game.settings.center, create_rotation(-math.radians(game.settings.rotate))
    points = game.sample_points(_POINT_COUNT, seed=0, workers=1) @ rotation
    low, high = estimate_bounds(points, _QUANTILES, padding_divisor=3)
    midpoint = (low + high) / 2 if center is None else center @ rotation
    return rotation @ midpoint, np.maximum(high - midpoint, midpoint - low)
