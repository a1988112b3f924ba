"""Export of a system in the format that a file suffix names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.executors import limit_threads
from prodsys.core.files import PathLike, check_output, open_atomic_path
from prodsys.core.registry import Registry
from prodsys.core.systems import System
from prodsys.formats.rules_file import with_settings
from prodsys.graphics.export.settings import MESH_SUFFIXES, MeshSettings, PlotSettings
from prodsys.graphics.images import RASTER_SUFFIXES, SUFFIXES_16_BIT, Drawable, save_image
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.video import is_sequence_path

# By kind, the writers of all suffixes other than `.rules` and 8-bit images. A writer takes the
# system, a temporary path with the requested suffix, and the user's options by keyword.
_WRITERS: Registry[Mapping[str, Callable[..., None]]] = Registry(
    "kind",
    {
        "ifs": "prodsys.formats.ifs_writers:WRITERS",
        "flame": "prodsys.formats.flame_writers:WRITERS",
        "escape": "prodsys.formats.escape_writers:WRITERS",
        "lsystem": "prodsys.formats.lsystem_writers:WRITERS",
    },
)
_ANIMATION_OPTIONS = {"animate", "fps", "frames", "morph_to", "motion_blur"}
_ANIMATION_FORMATS = ".gif, .webp, .mp4 or a sequence such as frame-%04d.png"


def export(
    system: System[Any, Any, Any], path: PathLike, *, workers: int | None = None, **options: Any
) -> None:
    """Write an image, a vector file, a mesh, an animation or another program's file, atomically.

    Parameters
    ----------
    system : System
        The system to export.
    path : str or path-like
        The output file. Its suffix selects the format. A name such as ``frame-%04d.png`` writes an
        animation as numbered files.
    workers : int, optional
        The number of threads; by default one per core.
    **options
        The keywords of the system's ``render`` method, and those of the format: `paper`,
        `paper_margin`, `pen_width`, `pens` and `hidden_lines` for SVG; `unit_length`, `height` and
        `instancing` for a mesh; `animate`, `frames`, `fps` and `morph_to` for an animation; and
        for a flame `motion_blur`, or `bit_depth` (8 or 16) for PNG and TIFF.

    Raises
    ------
    ProdsysError
        If the system has no such format, an option is invalid, or the file cannot be written.
    """
    if not isinstance(system, System):
        raise ProdsysError(f"system must be a System, got {type(system).__name__}")
    check_output(path)
    options = {name: value for name, value in options.items() if value is not None}
    suffix = Path(path).suffix.lower()
    _check_options_apply(system, path, options)
    bit_depth = options.pop("bit_depth", 8)
    is_8_bit_still = bit_depth == 8 and options.keys().isdisjoint(_ANIMATION_OPTIONS)
    with limit_threads(workers):
        if suffix == ".rules":
            _store_options(system, options).save(path)
        elif is_sequence_path(path):
            if not (write_animation := _get_writers(system).get(".mp4")):
                raise ProdsysError(f"a system of kind {system.kind} has no animation")
            write_animation(system, Path(path), **options)
        elif isinstance(system, Drawable) and suffix in RASTER_SUFFIXES and is_8_bit_still:
            save_image(system.render(**options), path)
        elif suffix in (writers := _get_writers(system)):
            with open_atomic_path(path) as temporary_path:
                writers[suffix](system, temporary_path, **options)
        else:
            suffixes = " ".join(list_formats(system))
            raise ProdsysError(
                f"cannot write {path}: a system of kind {system.kind} is written as {suffixes}, "
                f"not {format_excerpt(suffix) if suffix else 'without a suffix'}"
            )


def list_formats(system: System[Any, Any, Any]) -> list[str]:
    """List the formats in which `export` writes systems of this kind.

    Parameters
    ----------
    system : System
        The system.

    Returns
    -------
    list of str
        The file suffixes, such as ``".png"``.
    """
    image_suffixes = RASTER_SUFFIXES if isinstance(system, Drawable) else ()
    return list(dict.fromkeys([*image_suffixes, *_get_writers(system), ".rules"]))


def _check_options_apply(
    system: System[Any, Any, Any], path: PathLike, options: Mapping[str, Any]
) -> None:
    """Reject an option that belongs to another format than that of `path`."""
    suffix, is_sequence = Path(path).suffix.lower(), is_sequence_path(path)
    is_image = isinstance(system, Drawable) and suffix in RASTER_SUFFIXES
    is_still_image = is_image and suffix != ".webp" and not is_sequence
    for names, applies, description in (
        (_ANIMATION_OPTIONS, not is_still_image, _ANIMATION_FORMATS),
        (PlotSettings.get_specs(), suffix == ".svg", "an .svg file"),
        (MeshSettings.get_specs(), suffix in MESH_SUFFIXES, "a mesh"),
    ):
        if not applies and (given := options.keys() & names):
            raise ProdsysError(f"{min(given)} applies only to {description}, got {path}")
    if (bit_depth := options.get("bit_depth", 8)) not in (8, 16):
        raise ProdsysError(f"bit_depth must be 8 or 16, got {format_excerpt(bit_depth)}")
    if bit_depth == 16 and (system.kind != "flame" or suffix not in SUFFIXES_16_BIT or is_sequence):
        raise ProdsysError("bit_depth=16 applies only to a flame in a single .png or .tif file")


def _get_writers(system: System[Any, Any, Any]) -> Mapping[str, Callable[..., None]]:
    return _WRITERS.lookup(system.kind) if system.kind in _WRITERS else {}


def _store_options(system: System[Any, Any, Any], options: dict[str, Any]) -> System[Any, Any, Any]:
    """Return `system` with `options` as its settings; any that it cannot store is an error."""
    options.pop("seed", None)
    names = options.keys() & SceneStyle.get_specs().keys()
    style = SceneStyle(**{name: options.pop(name) for name in names})
    return with_settings(system, style.to_settings() | options)
