"""Plots of a run, comparisons with its target, and animations of its progress."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.core.files import PathLike
from prodsys.core.limits import check_limit
from prodsys.core.validation import check_integer
from prodsys.evolution.figures import save_figure
from prodsys.evolution.targets.base import Score, Target, format_score

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BACKGROUND_COLOR = "white"
_CAPTION_COLOR = "#333333"
_FRAME_SECONDS = 0.2
_FINAL_FRAME_COUNT = 8  # the animation pauses on the best system


def plot_run(
    target: Target, history: Any, front: Sequence[Any], best: Any, path: PathLike | None
) -> "Figure":
    """Plot the scores by generation beside the front; the arguments are fields of `Result`."""
    from matplotlib.figure import Figure

    count, names = np.size(front[0].score), list(target.objective_names)
    if len(names) != count:
        names = [f"objective {index + 1}" for index in range(count)] if count > 1 else ["score"]
    figure = Figure(figsize=(9, 3.6), dpi=110, layout="constrained")
    history_axes, front_axes = figure.subplots(1, 2)
    _plot_history(history_axes, history, names)
    _plot_front(front_axes, front, best, names)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    save_figure(figure, path)
    return figure


def _plot_history(axes: "Axes", history: Any, names: Sequence[str]) -> None:
    rows = [row for row in history if row["best"] is not None]
    generations, marker = [row["generation"] for row in rows], "." if len(rows) < 30 else ""
    for column, line_style in (("best", "-"), ("mean", ":")):
        values = np.reshape([row[column] for row in rows], (len(rows), len(names)))
        for index, name in enumerate(names):
            style = f"C{index % 10}{marker}{line_style}"
            axes.plot(generations, values[:, index], style, label=f"{column} {name}")
    axes.set(xlabel="generation", title="Fitness by generation")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _plot_front(axes: "Axes", front: Sequence[Any], best: Any, names: Sequence[str]) -> None:
    is_scalar = len(names) == 1
    points = np.array(
        [
            (individual.size, individual.score) if is_scalar else individual.score
            for individual in front
        ]
    )
    x_label, y_label = ("size", *names) if is_scalar else names[:2]
    axes.plot(*points.T[:2], "o-" if len(names) <= 2 else "o", label="front")
    best_index = next((i for i, individual in enumerate(front) if individual.system == best), 0)
    axes.plot(*points[best_index, :2], "C1o", markersize=13, fillstyle="none", label="best")
    axes.set(xlabel=x_label, ylabel=y_label, title="Pareto front")
    axes.locator_params(axis="x", integer=is_scalar, min_n_ticks=1)


def render_comparison(target: Target, best: Any, score: Score, size: int) -> Image.Image:
    """Render the target beside the best system, in panels of `size` pixels."""
    caption = f"evolved: score {format_score(score)}"
    panel = _create_panel(target.render_system(best, size), size, caption)
    return _join_panels([*_create_target_panels(target, size), panel])


def save_progress_animation(
    target: Target,
    improvements: Sequence[tuple[int, Any]],
    final_frame: Image.Image,
    path: PathLike,
    size: int,
    frames: int,
) -> None:
    """Write the target beside each (generation, system) of `improvements`, then `final_frame`."""
    from prodsys.graphics.animation import save_animation

    count = min(check_integer("frames", frames, 2) - 1, len(improvements))
    check_limit("pixels", 2 * size * size * (count + _FINAL_FRAME_COUNT), "the animation")
    target_panels, images = _create_target_panels(target, size), []
    for index in np.linspace(0, len(improvements) - 1, count).round():
        generation, system = improvements[int(index)]
        with suppress(EvaluationError):  # an early system may render nothing
            picture = target.render_system(system, size)
            panel = _create_panel(picture, size, f"generation {generation}")
            images.append(_join_panels([*target_panels, panel]))
    save_animation([*images, *[final_frame] * _FINAL_FRAME_COUNT], path, _FRAME_SECONDS)


def _create_target_panels(target: Target, size: int) -> list[Image.Image]:
    """Return a panel of the user's own picture, or else of the target's, if there is one."""
    picture = getattr(target, "original", None) or target.picture()
    return [] if picture is None else [_create_panel(picture, size, "target")]


def _create_panel(picture: Image.Image | None, size: int, caption: str) -> Image.Image:
    if picture is None:
        raise ProdsysError("this kind of system has no picture; use `plot` to show the run")
    picture = ImageOps.contain(picture.convert("RGBA"), (size, size), Image.Resampling.LANCZOS)
    font_size = max(size // 24, 10)
    panel = Image.new("RGB", (size + font_size, size + 3 * font_size), _BACKGROUND_COLOR)
    corner = ((panel.width - picture.width) // 2, (size + font_size - picture.height) // 2)
    panel.paste(picture, corner, picture)
    position, font = (panel.width / 2, size + 1.7 * font_size), ImageFont.load_default(font_size)
    ImageDraw.Draw(panel).text(position, caption, _CAPTION_COLOR, font, anchor="mm")
    return panel


def _join_panels(panels: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(panel) for panel in panels]))
