"""Giving an evolved IFS the colours of its target picture."""

import numpy as np

from prodsys.core.arrays import FloatArray, IntArray
from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.pixels import choose_block_size
from prodsys.graphics.style import DEFAULT_SIZE
from prodsys.ifs import IFS

_SAMPLE_COUNT = 512
_LIGHT_LEVEL = 230  # of 255; lighter colours would vanish on the default background
_MAX_FINE_MAP_COUNT = 20  # up to this many maps, wide dots would hide a fractal's detail
_MAX_DOT_WIDTH = 8


def apply_picture_colors(system: IFS, target: Image, may_reorder: bool) -> IFS:
    """Return `system` with the picture's background, and each map in the mean colour of its copy.

    The style is unchanged if it already has colours, or if the target is a bare array mask.
    Where copies overlap, the renderer averages their palette positions, so if `may_reorder` is
    true the maps are sorted along the colours' principal axis.
    """
    if not target.has_colors or system.color_by or system.style.palette or system.style.background:
        return system
    colors = _measure_copy_colors(system.maps, target)
    if may_reorder:
        axis = np.linalg.svd(colors - colors.mean(axis=0), full_matrices=False).Vh[0]
        order = np.argsort(colors @ (axis * np.sign(axis.sum() or 1)), kind="stable")
        system, colors = system.with_rules([system.rules[i] for i in order.tolist()]), colors[order]
    background = target.background
    if background is None and colors.min() > _LIGHT_LEVEL:  # a light shape on transparency
        background = (0, 0, 0)
    line_width = system.style.line_width
    if line_width is None and len(system.rules) > _MAX_FINE_MAP_COUNT:
        # Make each dot as wide as a pixel of the fitness grid, so that the shape has no holes that
        # the fitness did not see. The unit of `line_width` is 1/1024 of the shorter side.
        pixel_width = DEFAULT_SIZE * choose_block_size(target.touched) / min(target.shape)
        line_width = round(min(pixel_width, _MAX_DOT_WIDTH), 2)
    return system.replace(
        color_by="map", palette=colors.tolist(), background=background, line_width=line_width
    )


def _measure_copy_colors(maps: FloatArray, target: Image) -> IntArray:
    """Return the picture's mean RGB colour under each map's copy of the foreground."""
    height, width = target.shape
    rows, columns = np.nonzero(target.mask)
    indices = np.random.default_rng(0).integers(len(rows), size=_SAMPLE_COUNT)
    points = np.array([columns[indices] + 0.5, height - rows[indices] - 0.5])  # in pixels, y up

    # Apply each map to the sampled points, giving shape (map_count, 2, _SAMPLE_COUNT). The unit
    # of a translation is the picture's longer side.
    mapped = maps[:, :4].reshape(-1, 2, 2) @ points + max(height, width) * maps[:, 4:, None]
    rows = (height - mapped[:, 1]).clip(0, height - 1).astype(int)
    columns = mapped[:, 0].clip(0, width - 1).astype(int)
    return np.asarray(target.foreground_colors[rows, columns].mean(axis=1).round(), np.int64)
