"""Translation of a view's turtle parameters, tropisms, surfaces and contours into settings."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import read_text
from prodsys.core.validation import check_positive
from prodsys.formats.cpfg import data_files
from prodsys.formats.cpfg.data_files import parse_numbers
from prodsys.formats.cpfg.files import MissingFileError
from prodsys.formats.cpfg.view import View, ViewLine, parse_choice, parse_fields
from prodsys.graphics.textures import Texture

DEFAULT_ANGLE = 45.0

_PIXEL_WIDTH = 2.0  # a pixel of cpfg's 512-pixel window, in an image of 1024 pixels
_DEFAULT_COLOR = 128
_MAX_POLYGONIZATION_LEVEL = 9  # level n gives a cylinder 2**(n + 1) sides
_LINE_STYLES = ("pixel", "polygon", "cylinder")
_TROPISM_FIELDS = {"A": "angle", "I": "intensity", "E": "elasticity", "S": "increment"}


def translate_turtle(
    view: View, colors: ByteArray | None, textures: Mapping[int, Texture]
) -> dict[str, Any]:
    """Return the `LSystem` settings of `view`. `colors` are those of shaded surfaces."""
    angle_parsers = {"angle increment": _parse_number, "angle factor": _parse_angle_factor}
    direction = view.get_numbers("tropism direction", 0, 1, 0)
    has_pixel_lines = _get_line_style(view) == "pixel"
    return {
        "turtle": "cpfg",
        "angle": view.parse_last(angle_parsers, DEFAULT_ANGLE),
        "tropism": tuple(np.divide(direction, math.hypot(*direction))) if any(direction) else None,
        "elasticity": view.get_number("initial elasticity", 0),
        "tropisms": _translate_tropisms(view),
        "organs": _read_organs(view, colors),
        "width_unit": None if has_pixel_lines else 1,
        "unit_line_width": _PIXEL_WIDTH if has_pixel_lines else None,
        "turtle_options": _translate_turtle_options(view, textures),
    }


def _translate_turtle_options(view: View, textures: Mapping[int, Texture]) -> dict[str, Any]:
    """Return the fields of `CpfgOptions`."""
    side_parsers = {"contour sides": _parse_number, "polygonization level": _parse_level}
    color, *back_color = view.parse_last({"initial color": _parse_color_indices}, [_DEFAULT_COLOR])
    width, _ = view.parse_last({"initial line width": _parse_width}, (1.0, "pixel"))
    return {
        "color": color,
        "back_color": back_color[0] if back_color else None,
        "color_increment": int(view.get_number("color increment", 1)),
        "width": width,
        "width_increment": view.get_number("line width increment", 0),
        "scale": view.get_number("initial scale", 1) or 1,
        "scale_multiplier": view.get_number("scale multiplier", 1) or 1,
        "elasticity_increment": view.get_number("elasticity increment", 0),
        "sides": max(int(view.parse_last(side_parsers, 8.0)), 3),
        "twist": view.get_flag("twist of cylinders", False),
        "tapered": view.get_flag("tapered lines", True),
        "frustums": _get_line_style(view) == "cylinder",
        "texture_repeats": _compute_texture_repeats(view, textures) or None,
        "draws_past_cut": view.get_flag("interpretation past %", True),
    }


def _parse_number(text: str) -> float:
    return parse_numbers(text, 1)[0]


def _parse_level(text: str) -> float:
    """Parse a polygonization level into a number of sides."""
    return 2 ** (min(_parse_number(text), _MAX_POLYGONIZATION_LEVEL) + 1)


def _parse_color_indices(text: str) -> list[int]:
    """Parse the index of front faces, and perhaps that of back faces."""
    return [int(index) for index in parse_numbers(text) or parse_numbers(text, 1)]


def _parse_angle_factor(text: str) -> float:
    if not (factor := _parse_number(text)):
        raise ProdsysError("the number of turns in a full circle must not be 0")
    return 360 / factor


def _parse_width(text: str) -> tuple[float, str]:
    """Parse a width with an optional unit, which implies a line style."""
    number, unit = re.split(r"(?i)(?=[ps]|$)", text, maxsplit=1)
    return _parse_number(number), {"p": "pixel", "s": "cylinder"}.get(unit[:1].lower(), "polygon")


def _get_line_style(view: View) -> str:
    style = "pixel"
    for line in view.iter_lines("initial line width", "line style"):
        with prefix_errors(line.location):
            if line.key != "line style":
                _, style = _parse_width(line.value)
            elif line.value != "wireframe":  # a render mode, which cpfg ignores here
                style = parse_choice(line.value, *_LINE_STYLES)
    return style


def _compute_texture_repeats(view: View, textures: Mapping[int, Texture]) -> list[float]:
    """Return each texture's repeats per circumference. A texel is ``R:`` times as long as wide."""
    repeats = []
    for number, line in enumerate(view.iter_lines("texture"), 1):
        match = re.search(r"\bR\s*:\s*(\S+)", line.value)
        with prefix_errors(line.location):
            ratio = check_positive("R", _parse_number(match[1])) if match else 1
        height, width = textures[number].pixels.shape[:2] if number in textures else (1, 1)
        repeats.append(width / height / ratio)
    return repeats


def _translate_tropisms(view: View) -> dict[str, Any]:
    tropisms = {}
    for number, line in enumerate(view.iter_lines("tropism", "torque"), 1):
        with prefix_errors(line.location):
            fields = parse_fields(line.value, {"T": 3} | dict.fromkeys(_TROPISM_FIELDS, 1))
            if not any(direction := fields.pop("T", [])):
                raise ProdsysError(f"expected `T: x y z`, not all 0, got {line.value!r}")
        tropisms[f"T{number}"] = {
            "direction": tuple(direction),
            "torque": line.key == "torque",
            "elasticity": 0,
            **{_TROPISM_FIELDS[label]: values[0] for label, values in fields.items()},
        }
    return tropisms


def _read_organs(view: View, colors: ByteArray | None) -> dict[str, Any]:
    organs: dict[str, Any] = {}
    for line in view.iter_lines("surface", "tsurface", "contour"):
        try:
            with prefix_errors(line.location):
                organs.setdefault(*_read_organ(line, view, colors))
        except MissingFileError as error:
            progress.show_warning(f"{error}; it is left out, as in cpfg")
    return organs


def _read_organ(line: ViewLine, view: View, colors: ByteArray | None) -> tuple[str, dict[str, Any]]:
    """Read ``id file``, which a surface follows by a size, subdivisions and a texture."""
    if len(words := line.value.split()) < 2:
        raise ProdsysError(f"expected an id and a file, got {format_excerpt(line.value)}")
    identifier, file_name, *options = words
    text = read_text(view.files.resolve_name(file_name))
    with prefix_errors(file_name):
        if line.key == "contour":
            return f"contour{_parse_number(identifier):.0f}", _parse_contour(text)
        size, *integers = parse_numbers(" ".join(options)) or [1]
        size = size if size > 0 else 1
        texture_index = int(integers[-1]) if len(integers) % 2 else None  # subdivisions are a pair
        if line.key == "tsurface":
            organ = data_files.parse_triangle_surface(text, size)
        else:
            organ = _parse_surface(text, size, colors)
            organ["planar_uvs"] = _is_texture_projected(view, texture_index)
    color_offset = 0 if colors is None else len(colors)  # they follow the colour map
    return identifier, organ | {"texture_index": texture_index, "color_offset": color_offset}


def _is_texture_projected(view: View, texture_index: int | None) -> bool:
    """Return whether the texture has the field ``S:``. Without an index, any one may."""
    return any(
        re.search(r"\bS\s*:", line.value)
        for number, line in enumerate(view.iter_lines("texture"), 1)
        if texture_index in (None, number)
    )


def _parse_surface(text: str, size: float, colors: ByteArray | None) -> dict[str, Any]:
    organ, color_indices = data_files.parse_surface(text, size)
    if colors is not None and any(color_indices):
        index = int(max(color_indices)) % len(colors)
        organ["color"] = "#" + colors[index].tobytes().hex()
        if color_indices != {index}:
            progress.show_warning(
                f"a surface with the colours {sorted(map(int, color_indices))} gets colour {index}"
            )
    return organ


def _parse_contour(text: str) -> dict[str, Any]:
    contour = data_files.parse_contour(text)
    points = np.ascontiguousarray(contour.points[:, :2])
    return {"shape": "cylinder", "contour": points, "closed": data_files.is_closed(contour)}
