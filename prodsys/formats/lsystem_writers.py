"""Export of L-systems as SVG, meshes and animations.

Every writer also takes `steps`, `seed` and the options of `LSystem.render`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.validation import check_choice
from prodsys.graphics import animation
from prodsys.graphics.export.settings import MESH_SUFFIXES, MeshSettings, PlotSettings
from prodsys.graphics.geometry import Geometry
from prodsys.graphics.images import attach_metadata
from prodsys.graphics.raster.frames import render_growth, render_turntable
from prodsys.graphics.style import DEFAULT_SIZE, Size, as_size
from prodsys.lsystems import LSystem

_GROWTH_SECONDS, _MAX_FRAME_SECONDS, _LAST_FRAME_SECONDS = 4.0, 0.5, 1.5
_WIDTH_COMMANDS = {("!", 1), ("#", 1)}


def _export_svg(system: LSystem, path: Path, size: Size = DEFAULT_SIZE, **options: Any) -> None:
    from prodsys.graphics.export.svg import write_svg

    plot = PlotSettings.pop_from(options)
    system, steps, seed = _apply_options(system, **options)
    geometry, rules = _compute_geometry(system, steps, seed), system.to_text()
    style = system.resolve_style(is_plot=plot.paper is not None)
    write_svg(geometry, path, size, style, plot, rules=rules, seed=seed, steps=steps)


def _export_mesh(system: LSystem, path: Path, size: Size = DEFAULT_SIZE, **options: Any) -> None:
    from prodsys.graphics.export.meshes import write_mesh

    as_size(size)  # unused, but accepted so that one set of options serves every format
    settings = MeshSettings.pop_from(options)
    system, steps, seed = _apply_options(system, **options)
    geometry, style = _compute_geometry(system, steps, seed), system.resolve_style()
    sets_widths = system.settings["turtle"] == "book" and _WIDTH_COMMANDS & {*system.start.alphabet}
    if sets_widths and not (geometry.width_unit or style.line_width) and len(geometry.segments):
        geometry = replace(geometry, width_unit=1.0)
        if geometry.widths.max() > np.ptp(geometry.segments, axis=(0, 1)).max():
            progress.show_notice(
                "A tube is wider than the mesh is long, as !(w) sets a diameter in turtle units; "
                "scale the widths with width_unit or line_width."
            )
    metadata = {"seed": seed, "steps": steps, "rules": system.to_text()}
    write_mesh(geometry, path, style, metadata, settings)


def _export_animation(
    system: LSystem,
    path: Path,
    size: Size = animation.DEFAULT_FRAME_SIZE,
    animate: str = "growth",
    frames: int | None = None,
    fps: float | None = None,
    **options: Any,
) -> None:
    is_growth = check_choice("animation", animate, animation.ANIMATION_TYPES) == "growth"
    system, steps, seed = _apply_options(system, **options)
    size, style = as_size(size), system.resolve_style()
    frame_count = animation.DEFAULT_FRAME_COUNT if frames is None else frames
    frame_count = animation.validate_frame_count(frame_count, size, path)
    if is_growth:
        images = render_growth(system.prepare_growth(frame_count, steps, seed), size, style)
        seconds = [min(_GROWTH_SECONDS / frame_count, _MAX_FRAME_SECONDS)] * frame_count
        seconds[-1] = _LAST_FRAME_SECONDS
    else:
        images = render_turntable(_compute_geometry(system, steps, seed), frame_count, size, style)
        seconds = [animation.TURNTABLE_SECONDS / frame_count] * frame_count
    text = system.to_text()
    images = (attach_metadata(image, text, seed, style.dpi, steps) for image in images)
    animation.save_animation(images, path, seconds, fps)


def _apply_options(
    system: LSystem, steps: float | None = None, seed: int | None = None, **options: Any
) -> tuple[LSystem, float, int]:
    """Return the system with `options` as its settings, and the resolved step count and seed."""
    system = system.replace(**options)
    steps, _, seed = system.resolve_drawing_arguments(steps, seed)
    return system, steps, seed


def _compute_geometry(system: LSystem, steps: float, seed: int) -> Geometry:
    geometry = system.geometry(steps, seed)
    if not geometry.primitive_count:
        raise system.make_empty_drawing_error()
    return geometry


WRITERS = {
    ".svg": _export_svg,
    **dict.fromkeys(MESH_SUFFIXES, _export_mesh),
    **dict.fromkeys(animation.ANIMATION_SUFFIXES, _export_animation),
}
