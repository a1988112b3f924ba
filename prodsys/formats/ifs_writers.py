"""Export of an affine IFS as outlines, a point cloud, an animation or another program's file."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.files import open_atomic_file, write_text
from prodsys.core.randomness import resolve_seed
from prodsys.core.validation import check_choice, check_integer
from prodsys.formats.fractint.ifs import format_entry
from prodsys.graphics.animation import (
    ANIMATION_SUFFIXES,
    ANIMATION_TYPES,
    DEFAULT_FRAME_COUNT,
    DEFAULT_FRAME_SIZE,
    TURNTABLE_SECONDS,
    save_animation,
    validate_frame_count,
)
from prodsys.graphics.export.settings import PlotSettings
from prodsys.graphics.export.svg import write_svg
from prodsys.graphics.images import attach_metadata
from prodsys.graphics.style import DEFAULT_SIZE, Size, as_size
from prodsys.ifs import IFS
from prodsys.ifs.animation import render_growth, render_morph, render_turntable

_DEFAULT_POINT_COUNT = 1_000_000
_MAX_GROWTH_COPIES = 20_000
_MAX_WIREFRAME_COPIES = 300  # more would occlude each other
_GROWTH_FRAME_SECONDS = 0.6
_MORPH_FRAME_SECONDS = 0.06


def _export_svg(
    system: IFS,
    path: Path,
    *,
    size: Size = DEFAULT_SIZE,
    steps: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> None:
    steps = system.outline_steps if steps is None else check_integer("steps", steps)
    is_2d = system.dimensions == 2
    if steps is None and not is_2d:
        steps = _compute_max_steps(system, _MAX_WIREFRAME_COPIES)
    plot = PlotSettings.pop_from(options)
    if plot.paper:  # the viewport takes the page's aspect ratio, and `size` sets the detail
        page = np.array(plot.paper)
        width, height = np.ceil(page * max(as_size(size)) / page.max()).astype(int).tolist()
        size = width, height
    geometry, style = system.create_renderer(size, **options).build_outline_geometry(steps, is_2d)
    write_svg(geometry, path, size, style, plot, rules=system.to_text(), steps=steps)


def _export_npy(system: IFS, path: Path, **options: Any) -> None:
    points = _sample_points(system, **options)
    with open_atomic_file(path) as file:
        np.save(file, points)


def _export_ply(system: IFS, path: Path, **options: Any) -> None:
    points = _sample_points(system, **options)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [*(f"property double {axis}" for axis in "xyz"), "end_header\n"]
    with open_atomic_file(path) as file:
        file.write("\n".join(header).encode())
        for chunk in np.array_split(points, len(points) // _DEFAULT_POINT_COUNT + 1):
            file.write(np.pad(chunk, [(0, 0), (0, 3 - system.dimensions)]).astype("<f8").tobytes())


def _export_fractint(
    system: IFS, path: Path, *, name: str = "attractor", seed: int | None = None, **options: Any
) -> None:
    _reject_options(options, ["name"])
    if not (name.isascii() and name.replace("-", "_").isidentifier()) or name.lower() == "comment":
        raise ProdsysError(f"name must be one ASCII word, got {format_excerpt(name)}")
    write_text(path, format_entry(system, name))


def _export_flame(system: IFS, path: Path, **options: Any) -> None:
    from prodsys.formats.flam3.writer import write_ifs_as_flame  # imports the flame kernels

    write_ifs_as_flame(system, path, **options)


def _export_animation(
    system: IFS,
    path: Path,
    *,
    size: Size = DEFAULT_FRAME_SIZE,
    animate: str | None = None,
    morph_to: IFS | None = None,
    frames: int | None = None,
    fps: float | None = None,
    seed: int | None = None,
    **options: Any,
) -> None:
    if morph_to is not None and animate is not None:
        raise ProdsysError("give animate or morph_to, not both")
    if morph_to is None:
        default_type = "growth" if system.dimensions == 2 else "turntable"
        animate = check_choice("animation", animate or default_type, ANIMATION_TYPES)
    if animate == "growth":
        frames = _count_growth_frames(system, frames, options.pop("steps", None))
    frame_count = validate_frame_count(
        DEFAULT_FRAME_COUNT if frames is None else frames, size, path
    )
    options |= {"size": size, "seed": (seed := resolve_seed(seed))}
    images: Iterable[Image.Image]
    if morph_to is not None:
        images = render_morph(system, morph_to, frame_count, **options)
        seconds = _MORPH_FRAME_SECONDS
    elif animate == "growth":
        images, seconds = render_growth(system, frame_count, **options), _GROWTH_FRAME_SECONDS
    else:
        images = render_turntable(system, frame_count, **options)
        seconds = TURNTABLE_SECONDS / frame_count
    text = system.to_text()
    images = (attach_metadata(image, text, seed, None) for image in images)
    save_animation(images, path, seconds, fps)


def _count_growth_frames(system: IFS, frames: int | None, steps: int | None) -> int:
    """Return the length of a growth animation, which has one frame for each step from 0."""
    if frames is not None and steps is not None:
        raise ProdsysError("an IFS grows by one step per frame; give steps or frames, not both")
    if frames is not None:
        return frames
    if steps is None:
        steps = system.outline_steps or _compute_max_steps(system, _MAX_GROWTH_COPIES)
    return 1 + check_integer("steps", steps)


def _compute_max_steps(system: IFS, max_copy_count: int) -> int:
    return max(1, int(math.log(max_copy_count, max(len(system.rules), 2))))


def _sample_points(
    system: IFS, points: int = _DEFAULT_POINT_COUNT, seed: int | None = None, **options: Any
) -> FloatArray:
    _reject_options(options, ["points", "seed"])
    return system.points(points, seed)


def _reject_options(options: Mapping[str, Any], known_names: list[str]) -> None:
    for name in options:
        raise make_unknown_name_error("option", name, known_names)


WRITERS = {
    ".svg": _export_svg,
    ".npy": _export_npy,
    ".ply": _export_ply,
    ".ifs": _export_fractint,
    **dict.fromkeys([".flame", ".flam3"], _export_flame),
    **dict.fromkeys(ANIMATION_SUFFIXES, _export_animation),
}
