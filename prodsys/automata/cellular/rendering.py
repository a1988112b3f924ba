"""Images of cellular automata."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from prodsys.core.arrays import ByteArray
from prodsys.graphics.palettes import as_color, as_palette
from prodsys.graphics.style import Size, Style

SNAPSHOT_COUNT = 110  # each snapshot takes two of the 255 color indices: one dead, one live

_DEFAULT_BACKGROUND = "#06142e"
_DEFAULT_PALETTE = "#12467a #1b98a8 #8fe3cf #fdf6e3"


def compute_trail_indices(snapshots: Iterable[ByteArray]) -> ByteArray:
    """Compute color indices for the last of `SNAPSHOT_COUNT` states.

    Dead cells get low indices, by the time they were last alive. Live cells get high indices, by
    the time they were last dead.
    """
    last_alive = last_dead = np.zeros((), np.uint8)
    for time, cells in enumerate(snapshots, 1):
        last_alive = np.maximum(last_alive, cells * time)
        last_dead = np.maximum(last_dead, (1 - cells) * time)
    return np.where(cells, last_dead + (256 - SNAPSHOT_COUNT), last_alive)


def render_cells(color_indices: ByteArray, size: Size, style: Style) -> Image.Image:
    """Draw each cell as a unit square. Index 0 is the background, and 1 to 255 span the palette."""
    background = as_color(_DEFAULT_BACKGROUND) if style.background is None else style.background
    palette = style.palette or as_palette(_DEFAULT_PALETTE)
    colors = np.vstack([background, palette.sample_gradient(255)]).astype(np.uint8)
    channel_count = 3 if colors[:, 3].min() == 255 else 4
    image = Image.fromarray(colors[:, :channel_count][color_indices])

    # If cells are smaller than pixels, average blocks of `reduction` cells per side first.
    # The affine transform then maps output pixels to that reduced image, whose y axis is down.
    row_count, column_count = color_indices.shape
    viewport = style.fit_viewport((0, 0, column_count, row_count), size)
    reduction = int(np.clip(round(1 / viewport.scale), 1, max(row_count, column_count)))
    pixel_size = 1 / viewport.scale / reduction
    left, top = viewport.left / reduction, (row_count - viewport.top) / reduction
    # Nearest-neighbour sampling aliases at small fractional scales.
    use_nearest = viewport.scale > 3 or viewport.scale % 1 == 0
    image.info["view"] = viewport.view
    return image.reduce(reduction).transform(
        (viewport.width, viewport.height),
        Image.Transform.AFFINE,
        (pixel_size, 0, left, 0, pixel_size, top),
        Image.Resampling.NEAREST if use_nearest else Image.Resampling.BILINEAR,
        fillcolor=background[:channel_count],
    )
