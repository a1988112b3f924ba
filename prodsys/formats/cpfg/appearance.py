"""Translation of a view's camera, lights, colours and textures into style options."""

import itertools
import math
import re
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.formats.cpfg.colors import ColorTable, add_surface_colors, read_color_table
from prodsys.formats.cpfg.data_files import parse_numbers
from prodsys.formats.cpfg.files import MissingFileError, ModelFiles
from prodsys.formats.cpfg.view import View, parse_choice, parse_fields
from prodsys.graphics.camera import compute_view_rotation
from prodsys.graphics.materials import Light, Material
from prodsys.graphics.scene_style import MAX_LIGHTS
from prodsys.graphics.textures import Texture, as_texture

_RENDER_MODES = ("wireframe", "filled", "flat", "interpolated", "shaded", "fast", "shadows")
_LIT_MODES = ("flat", "shaded", "shadows")
_SHADE_MODES = {2: "interpolated", 3: "shaded", 6: "shaded", 7: "wireframe"}  # the older key
# The value counts of a light's origin, vector, ambient, diffuse and specular colours, spotlight and
# attenuation.
_LIGHT_FIELDS = {"O": 3, "V": 3, "A": 3, "D": 3, "S": 3, "P": 5, "T": 3}
_MAX_MARGIN = 0.45  # of the image, on each side
_MAX_INTENSITY = 100
_DEFAULT_CLIP_DISTANCE = 1e5
_MATERIAL_AMBIENT = 0.3  # OpenGL has no sky light, only a dark ambient colour per material


def read_view_colors(files: ModelFiles, view: View) -> ColorTable:
    """Read the colours of the model in `files`, as `view` shows them."""
    table = read_color_table(files, prefers_materials=_is_lit(view))
    if not (_is_lit(view) and any(view.iter_lines("surface", "tsurface"))):
        return table
    ambient = view.get_number("surface ambient", 0.15)
    return add_surface_colors(table, ambient, view.get_number("surface diffuse", 0.75))


def translate_appearance(view: View, table: ColorTable) -> dict[str, Any]:
    """Return the style options of `view` and its colours."""
    options = _translate_camera(view)
    if _get_render_mode(view) == "wireframe":
        progress.show_warning("the render mode `wireframe` is drawn filled")
    back_distance = view.get_number("back distance", _DEFAULT_CLIP_DISTANCE)
    if view.get_number("front distance", -_DEFAULT_CLIP_DISTANCE) > back_distance:
        progress.show_warning(
            "`front distance` exceeds `back distance`, so cpfg draws far parts over near ones; "
            "here the near ones are in front"
        )
    if _is_lit(view):
        camera_azimuth, _ = options["camera"]
        options["lights"] = _translate_lights(view, camera_azimuth)
    else:
        options["shading"] = "flat"
    if table.colors is not None:
        options |= {"palette": table.colors.tolist(), "background": table.colors[0].tolist()}
    if table.surface_colors is not None:
        options["palette"] += table.surface_colors.tolist()
    if table.materials:
        options |= _translate_materials(table.materials, _is_lit(view))
    return options | {"textures": _read_textures(view)}


def _get_render_mode(view: View) -> str:
    parsers = {
        "render mode": lambda text: parse_choice(text, *_RENDER_MODES),
        "shade mode": lambda text: _SHADE_MODES.get(int(parse_numbers(text, 1)[0]), "filled"),
    }
    return view.parse_last(parsers, "filled")


def _is_lit(view: View) -> bool:
    """Return whether the view's render mode shades surfaces."""
    return _get_render_mode(view) in _LIT_MODES


def _translate_camera(view: View) -> dict[str, Any]:
    target = view.get_numbers("view reference point", 0, 0, 0)
    offset = np.subtract(view.get_numbers("viewpoint", 0, 0, 1), target)
    angles = _compute_angles(offset if offset.any() else np.array([0.0, 0.0, -1.0]))
    roll = view.get_number("twist", 0) / 10  # in tenths of a degree
    zoom = abs(view.get_number("scale factor", 1)) or 1
    options: dict[str, Any] = {"camera": angles, "roll": roll or None}
    projections = {"projection": lambda text: parse_choice(text, "parallel", "perspective")}
    if view.parse_last(projections, "parallel") == "perspective":
        return options | {
            "field_of_view": view.get_number("viewing angle", 45),
            "look_at": target,
            "camera_distance": (math.hypot(*offset) or 1) / zoom,
        }
    if (box := view.parse_last({"box": _parse_box}, np.empty(0))).size:
        corners = box @ compute_view_rotation(angles, roll)[:2].T
        center, radii = corners.mean(axis=0), np.ptp(corners, axis=0) / 2 / zoom
        return options | {"view": [*(center - radii), *(center + radii)]}
    return options | {"margin": round(min(max((1 - zoom) / 2, 0), _MAX_MARGIN), 6)}


def _parse_box(text: str) -> FloatArray:
    """Return the corners of ``x: min,max y: min,max z: min,max``."""
    ranges = parse_fields(text, dict.fromkeys("XYZ", 2))
    return np.array([*itertools.product(*(ranges.get(axis, [0.0]) for axis in "XYZ"))])


def _compute_angles(direction: FloatArray) -> tuple[float, float]:
    """Return the azimuth and the elevation of `direction` in degrees."""
    x, y, z = direction
    return math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z)))


def _translate_lights(view: View, camera_azimuth: float) -> list[Light]:
    """Return directional lights. A point light shines from its direction at the origin."""
    sources = []
    for line in view.iter_lines("light"):
        with prefix_errors(line.location):
            sources.append(parse_fields(line.value, _LIGHT_FIELDS))
    if any("P" in fields for fields in sources):
        progress.show_warning("a spotlight (`light: P:`) lights the whole model")
    lights: list[Light] = []
    for fields in sources[:MAX_LIGHTS] or [{"V": view.get_numbers("light direction", 1, 0, 0)}]:
        direction = fields.get("V") or fields.get("O") or [0, 0, 1]
        azimuth, elevation = _compute_angles(np.array(direction))
        diffuse = np.clip(fields.get("D", [1, 1, 1]), 0, _MAX_INTENSITY)
        lights.append(
            Light(
                azimuth=round(azimuth - camera_azimuth, 3),
                elevation=round(elevation, 3),
                color=tuple(diffuse / (diffuse.max() or 1)),
                intensity=diffuse.max(),
                shadows=not lights and _get_render_mode(view) == "shadows",
            )
        )
    return lights


def _translate_materials(records: dict[int, Any], is_lit: bool) -> dict[str, Any]:
    """Return the options for OpenGL's materials, whose undefined entries are white."""
    materials = {}
    for index, record in records.items():
        color = np.minimum(record["ambient"].astype(int) + record["diffuse"], 255)
        materials[index] = Material(  # the roughness approximates the Blinn-Phong exponent
            color=tuple((color if is_lit else record["diffuse"]).tolist()),
            roughness=round((2 / (int(record["shininess"]) + 2)) ** 0.25, 3),
            specular=round(int(record["specular"].max()) / 255, 3),
            opacity=round(1 - int(record["transparency"]) / 255, 3),
            emission=tuple(record["emissive"].tolist()) if record["emissive"].any() else None,
        )
    background = records[0]["emissive"].tolist() if 0 in records else "black"
    options = {"materials": materials, "palette": ["white"], "background": background}
    return options | {"ambient": _MATERIAL_AMBIENT if is_lit else None}


def _read_textures(view: View) -> dict[int, Texture]:
    """Return the textures by their number, which counts the `texture` lines from 1."""
    textures = {}
    for number, line in enumerate(view.iter_lines("texture"), 1):
        with prefix_errors(line.location):
            if not (match := re.search(r"\bF\s*:\s*(\S+)", line.value, re.IGNORECASE)):
                raise ProdsysError(f"expected `F: file`, got {format_excerpt(line.value)}")
            if re.search(r"\bE\s*:\s*d", line.value):
                progress.show_warning(f"{line.location}: a decal is drawn as `E: modulate`")
            try:
                textures[number] = as_texture(view.files.resolve_name(match[1]))
            except MissingFileError as error:
                progress.show_warning(f"{line.location} is left out: {error}")
    return textures
