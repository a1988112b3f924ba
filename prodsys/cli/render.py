"""The `prodsys render` command, which passes its options to `prodsys.export`."""

import itertools
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import prodsys as ps
from prodsys.cli.console import print_message
from prodsys.cli.options import (
    EncodingOption,
    EntryOption,
    SeedOption,
    SourceArgument,
    ViewFileOption,
    WorkersOption,
    check_output,
    make_option,
)

# The command handles these itself. Every other option is passed to `ps.export` by name.
_LOADING_OPTIONS = {"source", "entry", "encoding", "view_file", "assignments", "morph_entry"}
_RUN_OPTIONS = {"output", "seed", "workers", "watch"}
_INDEXED_VALUE = re.compile(r"\s*(?P<index>[0-9]{1,9})\s*[:=](?P<value>.*)")
_WATCH_INTERVAL_SECONDS = 0.1
_MAX_STEM_LENGTH = 100  # of a default output name; file systems limit the length of a name


def render_system(
    context: Context,
    source: SourceArgument,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Its suffix selects the format. [default: a new NAME.png]"),
    ] = None,
    entry: EntryOption = None,
    encoding: EncodingOption = None,
    view_file: ViewFileOption = None,
    size: Annotated[
        str | None, make_option("N|WxH", "In pixels. [default: 1024, or a flame's own]")
    ] = None,
    steps: Annotated[
        float | None, Option(help="Rewriting steps, which may be fractional; depth, or passes.")
    ] = None,
    seed: SeedOption = None,
    background: Annotated[
        str | None, make_option("COLOUR", "A CSS colour, or transparent.")
    ] = None,
    palette: Annotated[str | None, make_option("NAME", "A name, colours, or a .map file.")] = None,
    line_width: Annotated[float | None, Option(help="In 1024ths of the shorter side.")] = None,
    margin: Annotated[float | None, Option(help="As a fraction of the shorter side.")] = None,
    view: Annotated[
        str | None, make_option("L,B,R,T", "The rectangle of the plane to show.")
    ] = None,
    center: Annotated[
        str | None, make_option("RE,IM", "Escape time: the centre, with any number of digits.")
    ] = None,
    zoom: Annotated[
        str | None,
        make_option("N", "Escape time: the magnification, as in 1e500. Flames: its log2."),
    ] = None,
    camera: Annotated[
        str | None, make_option("AZ,EL", "3D: azimuth and elevation in degrees.")
    ] = None,
    field_of_view: Annotated[
        float | None,
        Option("--field-of-view", "--fov", metavar="DEGREES", help="3D: a perspective camera."),
    ] = None,
    ground: Annotated[
        str | None, make_option("COLOUR", "3D: a ground with shadows; it may be transparent.")
    ] = None,
    sky: Annotated[str | None, make_option("COLOUR", "3D: the top of the background.")] = None,
    lights: Annotated[
        list[str] | None,
        Option("--light", metavar="TEXT", help="3D: as in 'azimuth=120 elevation=30'. Repeatable."),
    ] = None,
    materials: Annotated[
        list[str] | None,
        Option("--material", metavar="N:TEXT", help="As in '1: green texture=leaf.png'."),
    ] = None,
    textures: Annotated[
        list[str] | None,
        Option("--texture", metavar="N:FILE", help="The image that the turtle selects by N."),
    ] = None,
    renderer: Annotated[
        str | None, make_option("builtin|mitsuba", "3D: mitsuba is a path tracer.")
    ] = None,
    samples: Annotated[int | None, Option(help="3D: samples per pixel. [Mitsuba: 64]")] = None,
    dpi: Annotated[float | None, Option(help="Resolution to record for printing.")] = None,
    draws: Annotated[
        str | None, make_option("SYMBOLS", "L-systems: the symbols that draw.")
    ] = None,
    paper: Annotated[
        str | None, make_option("SIZE", "L-system SVG: a4, letter, 200x150mm ...")
    ] = None,
    paper_margin: Annotated[str | None, make_option("MM", "Plots: the border.")] = None,
    pen_width: Annotated[
        str | None, make_option("MM", "Plots: wider branches are outlined.")
    ] = None,
    pens: Annotated[int | None, Option(help="Plots: the largest number of colours.")] = None,
    hidden_lines: Annotated[
        str | None, make_option("remove|keep", "Plots. [default: remove]")
    ] = None,
    height: Annotated[float | None, make_option("METRES", "Meshes: the model's height.")] = None,
    unit_length: Annotated[float | None, make_option("METRES", "Meshes: a turtle unit.")] = None,
    instancing: Annotated[
        str | None, make_option("nodes|gpu|none", "GLB: how organs repeat.")
    ] = None,
    points: Annotated[float | None, Option(help="IFS: the number of points to plot.")] = None,
    color_by: Annotated[
        str | None, make_option("MODE", "density, map, copies, depth; order.")
    ] = None,
    quality: Annotated[float | None, Option(help="Flames: samples per pixel.")] = None,
    device: Annotated[str | None, make_option("cpu|cuda", "Flames: cuda is an NVIDIA GPU.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any setting or constant, as in angle=30."),
    ] = None,
    animate: Annotated[
        str | None, make_option("MODE", "Animation: growth, turntable, zoom, loop or transition.")
    ] = None,
    morph_to: Annotated[
        str | None, make_option("SOURCE", "Animation: the IFS or flame to interpolate to.")
    ] = None,
    morph_entry: Annotated[
        str | None, make_option("NAME", "The name or index of a system in the --morph-to file.")
    ] = None,
    frames: Annotated[int | None, Option(help="Animation: the number of frames.")] = None,
    fps: Annotated[float | None, Option(help="Animation: frames per second.")] = None,
    motion_blur: Annotated[float | None, Option(help="Flames: the exposure, in frames.")] = None,
    bit_depth: Annotated[int | None, make_option("8|16", "Flames: of a PNG or TIFF.")] = None,
    workers: WorkersOption = None,
    watch: Annotated[
        bool, Option("--watch", help="Render again whenever the file is saved.")
    ] = False,
) -> None:
    """Render a system as an image, an SVG, a mesh or an animation, or convert its file."""
    from prodsys.core.notation import parse_assignments
    from prodsys.core.randomness import resolve_seed
    from prodsys.formats.presets import find_source
    from prodsys.formats.rules_file import with_settings

    path = find_source(source)
    output_path = output or _find_unused_path(entry or path.stem)
    check_output(output_path, path, morph_to, palette)
    options = _make_export_options(context.params)
    settings = parse_assignments(" ".join(assignments or []))

    def render_once() -> None:
        nonlocal seed
        system = ps.load(source, entry, encoding=encoding, view_file=view_file)
        system = with_settings(system, settings)
        run_seed = resolve_seed(seed)
        ps.export(system, output_path, seed=run_seed, workers=workers, **options)
        print_message(f"wrote {output_path}" + (f" (seed: {run_seed})" if seed is None else ""))
        seed = run_seed  # --watch reuses the seed, so that only an edit changes the output

    if watch:
        _watch_file(path, render_once)
    else:
        render_once()


def _make_export_options(parameters: dict[str, Any]) -> dict[str, Any]:
    """Convert the command-line `parameters` that are set to keyword arguments of `ps.export`."""
    options = dict(parameters)
    if options["steps"] is not None and options["steps"].is_integer():
        options["steps"] = int(options["steps"])
    options["lights"] = ";".join(options["lights"]) if options["lights"] else None
    options["materials"] = _parse_indexed_values("--material", options["materials"])
    options["textures"] = _parse_indexed_values("--texture", options["textures"])
    options["morph_to"] = _load_morph_target(options["morph_to"], options["morph_entry"])
    return {
        name: value
        for name, value in options.items()
        if value is not None and name not in _LOADING_OPTIONS | _RUN_OPTIONS
    }


def _load_morph_target(source: str | None, entry: str | None) -> Any:
    """Load the system that ``--morph-to`` and ``--morph-entry`` name, or return None."""
    if source is None:
        if entry is not None:
            raise ps.ProdsysError("--morph-entry needs --morph-to")
        return None
    try:
        return ps.load(source, entry)
    except ps.ProdsysError as error:
        if error.code != "ambiguous_entry":
            raise
        advice = "choose one with --morph-entry (`prodsys list FILE` names them all)"
        raise ps.ProdsysError(error.format_message(advice)) from error


def _parse_indexed_values(option: str, texts: list[str] | None) -> dict[int, str] | None:
    """Parse the ``N:TEXT`` values of a repeatable `option`; return None if there are none."""
    values = {}
    for text in texts or ():
        if not (match := _INDEXED_VALUE.fullmatch(text)):
            raise ps.ProdsysError(f"{option} must start with an index and a colon, got {text!r}")
        values[int(match["index"])] = match["value"].strip()
    return values or None


def _find_unused_path(stem: str) -> Path:
    """Return the first of ``stem.png``, ``stem-2.png``, ... that does not exist."""
    stem = re.sub(r"[^\w-]+", "-", stem)[:_MAX_STEM_LENGTH].strip("-") or "picture"
    path = Path(f"{stem}.png")
    numbers = itertools.count(2)
    while path.exists():
        path = Path(f"{stem}-{next(numbers)}.png")
    return path


def _watch_file(path: Path, render_once: Callable[[], None]) -> None:
    """Render now and after each save, until Ctrl-C. After an error the last output remains."""
    print_message(f"watching {path}; Ctrl-C stops")
    rendered_version = previous_version = None
    while True:
        with suppress(OSError):  # editors may remove the file briefly while saving
            status = path.stat()
            version = (status.st_mtime_ns, status.st_size)
            is_write_complete = version == previous_version  # unchanged for one polling interval
            if is_write_complete and version != rendered_version:
                rendered_version = version
                try:
                    render_once()
                except ps.ProdsysError as error:
                    print_message(f"error: {error}")
            previous_version = version
        time.sleep(_WATCH_INTERVAL_SECONDS)
