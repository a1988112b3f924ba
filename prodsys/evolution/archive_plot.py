"""The picture of a MAP-Elites grid."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ImageOps

from prodsys.core.files import PathLike
from prodsys.evolution.evaluation import CANDIDATE_ERRORS
from prodsys.evolution.figures import save_figure
from prodsys.evolution.variation import DeapIndividual

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GRID_INCHES = 8
_DPI = 120
_MIN_CELLS_PER_SIDE = 4  # a smaller grid does not get larger cells
_LABEL_INCHES = 1.8, 1  # width and height, for the colour bar, the title and the axes
_MAX_TICK_INTERVALS = 10
_MAX_THUMBNAIL_BINS = 24  # along an axis; smaller thumbnails would be illegible
_BORDER = 0.07  # of a cell's side, where the colour of its score shows


def plot_grid(
    grid_axes: Sequence[Any],
    elites: Mapping[tuple[int, ...], DeapIndividual],
    path: PathLike | None,
) -> "Figure":
    """Plot `elites`, keyed by (column, row), over one or two `archives.Axis` objects."""
    from matplotlib.figure import Figure

    column_count, row_count = (*(axis.bin_count for axis in grid_axes), 1)[:2]
    cell_inches = _GRID_INCHES / max(column_count, row_count, _MIN_CELLS_PER_SIDE)
    figure_size = tuple(np.multiply((column_count, row_count), cell_inches) + _LABEL_INCHES)
    figure = Figure(figsize=figure_size, dpi=_DPI, layout="compressed")
    axes = figure.subplots()
    scores = np.full((row_count, column_count), np.nan)
    for (column, row), elite in elites.items():
        scores[row, column] = elite.score
        if max(column_count, row_count) <= _MAX_THUMBNAIL_BINS:
            _draw_thumbnail(axes, elite, column, row, round(cell_inches * _DPI))
    figure.colorbar(axes.pcolormesh(scores, zorder=0), label="score", shrink=0.8)
    axes.set(xlim=(0, column_count), ylim=(0, row_count), aspect="equal", facecolor="#eeeeee")
    axes.set(yticks=[], title=f"{len(elites)} of {scores.size} cells occupied")
    for plot_axis, axis in zip((axes.xaxis, axes.yaxis), grid_axes, strict=False):
        edges = np.arange(0, axis.bin_count + 1, math.ceil(axis.bin_count / _MAX_TICK_INTERVALS))
        values = axis.minimum + edges * (axis.maximum - axis.minimum) / axis.bin_count
        plot_axis.set_ticks(edges, [f"{value:.3g}" for value in values])
        plot_axis.set_label_text(axis.name, parse_math=False)
    save_figure(figure, path)
    return figure


def _draw_thumbnail(axes: Any, elite: DeapIndividual, column: int, row: int, size: int) -> None:
    with suppress(*CANDIDATE_ERRORS):
        if picture := elite.search.problem.target.render_system(elite.system, 2 * size):
            thumbnail = ImageOps.pad(picture.convert("RGBA"), (size, size), color="white")
            extent = np.add([column, column + 1, row, row + 1], [_BORDER, -_BORDER] * 2)
            axes.imshow(thumbnail, extent=extent, zorder=1)
