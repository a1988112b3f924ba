"""The declaration of an organ, and its conversion from and to text."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.files import resolve_local_path
from prodsys.core.notation import (
    format_label,
    format_value,
    mask_quoted,
    parse_assignments,
    parse_label,
)
from prodsys.core.registry import Registry
from prodsys.core.settings import FieldSpec, Settings
from prodsys.core.validation import check_choice
from prodsys.graphics.layout import BARK_COLOR, LEAF_COLOR
from prodsys.graphics.materials import Material
from prodsys.graphics.palettes import Palette
from prodsys.graphics.scene_style import MAX_TABLE_INDEX
from prodsys.graphics.textures import parse_texture
from prodsys.lsystems.organs.catalog import SHAPES
from prodsys.lsystems.organs.cylinders import Cylinder
from prodsys.lsystems.organs.shapes import Shape

_FAMILIES: Registry[type[Shape | Cylinder]] = Registry(
    "shape family",
    {
        "blade": "prodsys.lsystems.organs.blades:Blade",
        "revolution": "prodsys.lsystems.organs.solids:Revolution",
        "sphere": "prodsys.lsystems.organs.solids:Sphere",
        "disc": "prodsys.lsystems.organs.solids:Disc",
        "bezier": "prodsys.lsystems.organs.surfaces:BezierSurface",
        "mesh": "prodsys.lsystems.organs.surfaces:TriangleSurface",
        "cylinder": "prodsys.lsystems.organs.cylinders:Cylinder",
    },
)

_FIRST_ASSIGNMENT = re.compile(r"(?<![^\s,])\w+\s*=")


@dataclass(frozen=True)
class Organ:
    """A declared module: a shape, and the material that it has unless the turtle selects one."""

    shape_name: str
    shape: Shape | Cylinder
    material: Material
    has_own_material: bool  # whether the declaration sets any of the material

    @classmethod
    def convert(cls, value: Any) -> "Organ":
        """Convert text, a dict of settings, the path of a mesh file, or a `trimesh.Trimesh`."""
        if isinstance(value, cls):
            return value
        options = collect_organ_options(value)
        if "file" in options:
            options = _load_mesh_options(options.pop("file")) | options
        if "shape" not in options:
            raise ProdsysError("an organ needs a shape, such as `leaf` or `petal`, or a mesh file")
        shape_name = check_choice("shape", options.pop("shape"), SHAPES)
        family, _ = SHAPES[shape_name]
        shape_class = _FAMILIES.lookup(family)
        shape_specs, material_specs = shape_class.get_specs(), Material.get_specs()
        known_names = [*shape_specs, *material_specs]
        for name in options:
            if name not in known_names:
                raise make_unknown_name_error(f"{shape_name} setting", name, known_names)

        settings = _add_defaults(shape_name, options)
        shape = shape_class(**{name: settings[name] for name in settings if name in shape_specs})
        material = Material(**{name: settings[name] for name in settings if name in material_specs})
        has_own_material = any(name in material_specs for name in options)
        return cls(shape_name, shape, material, has_own_material)

    def resolve_material(self, palette: Palette | None) -> Material:
        """Return the material, with the first colour of `palette` if it lacks a colour."""
        texture = self.material.texture
        if self.material.color or (texture and not texture.is_pattern):
            return self.material
        default_color = BARK_COLOR if self.shape.is_solid else LEAF_COLOR
        return self.material.replace(color=palette[0] if palette else default_color)

    def __str__(self) -> str:
        specs, defaults = self.shape.get_specs(), _parse_defaults(self.shape_name)
        parts = [self.shape_name]
        for name, spec in specs.items():
            default = spec.check_value(defaults[name]) if name in defaults else spec.default
            if (value := getattr(self.shape, name)) != default:
                parts.append(f"{name}={format_value(value)}")
        if self.has_own_material:
            values = parse_assignments(str(self.material))
            for name in defaults.keys() - values.keys() - specs.keys():
                if "color" not in name:  # `color` resets the others
                    values[name] = format_value(getattr(self.material, name)).lower()
            parts += sorted(f"{name}={value}" for name, value in values.items()) or ["opacity=1"]
        return " ".join(parts)


def _load_mesh_options(source: Any) -> dict[str, Any]:
    """Return the settings of a mesh file or of a `trimesh.Trimesh`."""
    from prodsys.lsystems.organs import surfaces

    mesh = surfaces.read_mesh_file(source) if isinstance(source, str | os.PathLike) else source
    return {"shape": "mesh", **surfaces.extract_mesh_options(mesh)}


def _add_defaults(shape_name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` together with the defaults of a built-in shape."""
    defaults = _parse_defaults(shape_name)
    if "color" in options:  # the shape's other colours would not match it
        defaults = {name: text for name, text in defaults.items() if "color" not in name}
    settings = defaults | options
    if str(settings.get("texture")).lower() == "none":
        settings["texture"] = None
    return settings


def get_material_index(organ_index: int) -> int:
    """Return the colour index that is reserved for the material of a declared organ."""
    return MAX_TABLE_INDEX - organ_index


@cache
def list_organ_specs() -> list[FieldSpec]:
    """Return the declaration of every setting of any organ."""
    classes: list[type[Settings]] = [Material, *map(_FAMILIES.lookup, _FAMILIES)]
    return [spec for cls in classes for spec in cls.get_specs().values()]


def parse_organ_options(text: str, directory: Path | None) -> dict[str, Any]:
    """Parse a declaration in a `.rules` file, which can name files under `directory` only."""
    options = collect_organ_options(text)
    if options.get("texture", "none").lower() != "none":
        options["texture"] = parse_texture(options["texture"], directory)
    if "file" in options:
        if directory is None:
            raise ProdsysError(
                f"only a `.rules` file that is loaded from its path can name the mesh "
                f"{format_label(options['file'])}; pass the mesh in `organs` instead"
            )
        options["file"] = resolve_local_path(options["file"], directory)
    return options


@cache
def _parse_defaults(shape_name: str) -> dict[str, Any]:
    _, assignments = SHAPES[shape_name]
    return dict(pair.split("=") for pair in assignments.split())


def _parse_options(text: str) -> dict[str, str]:
    """Parse ``shape [colour] name=value ...``, where a mesh file may replace the shape."""
    match = _FIRST_ASSIGNMENT.search(mask_quoted(text))
    start = match.start() if match else len(text)
    words, options = text[:start].strip().rstrip(","), parse_assignments(text[start:])
    options = {name: value.removesuffix("°") for name, value in options.items()}
    is_file = Path(parse_label(words)).suffix[1:].isalpha()
    shape_and_color = zip(("shape", "color"), words.split(None, 1), strict=False)
    leading = {"file": words} if is_file else dict(shape_and_color)
    for name in leading.keys() & options.keys():
        raise ProdsysError(f"{name} is given twice")
    options |= leading
    return options | ({"file": parse_label(options["file"])} if "file" in options else {})


def collect_organ_options(value: Any) -> dict[str, Any]:
    """Return the unchecked settings of a declaration by name."""
    if isinstance(value, os.PathLike) or type(value).__module__.startswith("trimesh."):
        return {"file": value}
    if isinstance(value, str):
        value = _parse_options(value)
    if not isinstance(value, Mapping):
        raise ProdsysError(
            "an organ must be text such as 'leaf curl=40', a dict, a mesh or its path, "
            f"got {format_excerpt(value)}"
        )
    names = {name: str(name).lower().replace("colour", "color") for name in value}
    return {names[name]: option for name, option in value.items() if option is not None}
