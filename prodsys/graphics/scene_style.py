"""The style options of a shaded 3D scene: camera, ground, lights and materials."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import parse_numbers
from prodsys.core.settings import declare_field
from prodsys.core.validation import check_integer, check_real
from prodsys.graphics.materials import Light, Material, check_color
from prodsys.graphics.palettes import Color, format_color
from prodsys.graphics.style import Style
from prodsys.graphics.textures import Texture, as_texture, parse_texture

Entry = TypeVar("Entry")

MAX_TABLE_INDEX = 4095
MAX_LIGHTS = 8
MAX_BUILTIN_SAMPLES = 25  # per pixel


def _check_point(name: str, point: Any) -> tuple[float, ...]:
    coordinates = parse_numbers(point) if isinstance(point, str) else point
    coordinates = tuple(coordinates) if isinstance(coordinates, Iterable) else ()
    if len(coordinates) != 3:
        raise ProdsysError(f"{name} must be x,y,z, got {format_excerpt(point)}")
    return tuple(check_real(name, value, -1e100, 1e100) for value in coordinates)


def _check_lights(name: str, lights: Any) -> tuple[Light, ...]:
    if isinstance(lights, str):
        lights = [] if lights.strip().lower() == "none" else lights.split(";")
    lights = lights if isinstance(lights, list | tuple) else [lights]
    if len(lights) > MAX_LIGHTS:
        raise ProdsysError(f"{name} must have at most {MAX_LIGHTS} entries, got {len(lights)}")
    return tuple(map(Light.convert, lights))


def _check_table(convert: Callable[[Any], Entry], name: str, table: Any) -> dict[int, Entry] | None:
    if not isinstance(table, Mapping | list | tuple):
        raise ProdsysError(f"{name} must be a dict by index or a list, got {format_excerpt(table)}")
    entries = {}
    for index, value in table.items() if isinstance(table, Mapping) else enumerate(table):
        index = check_integer(f"an index of {name}", index, 0, MAX_TABLE_INDEX)
        with prefix_errors(f"{name}[{index}]"):
            entries[index] = convert(value)
    return dict(sorted(entries.items())) or None


@dataclass(frozen=True)
class SceneStyle(Style):
    """A `Style` with the options of a shaded 3D scene."""

    field_of_view: float | None = declare_field(
        None,
        "Angle of a perspective camera across the shorter side, in degrees. By default the camera "
        "is orthographic.",
        minimum=1,
        maximum=150,
    )
    look_at: tuple[float, ...] | None = declare_field(
        None,
        "The point `x,y,z` at the centre of the image. By default the drawing is centred.",
        convert=_check_point,
    )
    camera_distance: float | None = declare_field(
        None,
        "Distance of a perspective camera from `look_at`. By default, the drawing fills the image.",
        above=0,
        maximum=1e100,
    )
    unit_line_width: float | None = declare_field(
        None,
        "Width of a line of width 1, in the unit of `line_width`, which takes precedence. The "
        "widest line is never thinner.",
        above=0,
        maximum=1024,
    )
    roll: float | None = declare_field(None, "Degrees by which the image turns counterclockwise.")
    ground: Color | None = declare_field(
        None,
        "Colour of a ground plane, which receives shadows. With "
        "`transparent`, only the shadows are drawn.",
        convert=check_color,
    )
    ground_height: float | None = declare_field(
        None,
        "The y coordinate of the `ground`. By default the lowest point, or 0 if the drawing dips "
        "below 0 by less than a tenth of its height.",
        minimum=-1e100,
        maximum=1e100,
    )
    sky: Color | None = declare_field(
        None,
        "Colour of the top of the image, which fades to `background` at the horizon.",
        convert=check_color,
    )
    lights: tuple[Light, ...] | None = declare_field(
        None,
        "Directional lights such as `azimuth=120 elevation=30`, separated by `;`, or `none`. By "
        "default one sun on the upper left.",
        convert=_check_lights,
    )
    ambient: float | None = declare_field(
        None, "Factor of the light from the sky; by default 1.", minimum=0, maximum=100
    )
    shading: str | None = declare_field(
        None,
        "`flat` turns the lighting off, so that every surface shows exactly its colour.",
        choices=("smooth", "flat"),
    )
    materials: dict[int, Material] | None = declare_field(
        None,
        "Materials by colour index, each a dict or text such as `green texture=veins`. A file has "
        "one line `material N: ...` for each.",
        convert=partial(_check_table, Material.convert),
    )
    textures: dict[int, Texture] | None = declare_field(
        None,
        "Textures by the number with which the turtle selects them. A file has one line "
        "`texture N: ...` for each.",
        convert=partial(_check_table, as_texture),
    )
    renderer: str | None = declare_field(
        None,
        "`mitsuba` path-traces the scene, and needs the `mitsuba` extra.",
        choices=("builtin", "mitsuba"),
    )
    samples: int | None = declare_field(
        None,
        "Paths per pixel of the `mitsuba` renderer; by default 64. It also caps the built-in "
        "renderer's 4 to 25 samples per shaded pixel; 1 is a draft with coarser shadows. More "
        "than 25 needs a `renderer`.",
        minimum=1,
        maximum=65_536,
    )

    @property
    def needs_shading(self) -> bool:
        """Whether an option is set that makes even a planar drawing a 3D scene."""
        lighting = (self.sky, self.lights, self.ambient)
        options = (self.camera, self.field_of_view, self.ground, *lighting)
        return self.renderer == "mitsuba" or any(option is not None for option in options)

    @property
    def sky_factor(self) -> float:
        """The value of `ambient`, or its default."""
        return 1.0 if self.ambient is None else self.ambient

    def check_dependencies(self) -> None:
        """Reject an option that has no effect without another one.

        This runs before drawing, because a file and a ``render`` call may each set one of them.

        Raises
        ------
        ProdsysError
            If the other option is not set.
        """
        if self.camera_distance and not self.field_of_view:
            raise ProdsysError("camera_distance needs a perspective camera: set field_of_view too")
        if self.ground_height is not None and not self.ground:
            raise ProdsysError("ground_height needs a ground plane: set ground to a colour too")
        if self.samples and self.samples > MAX_BUILTIN_SAMPLES and not self.renderer:
            raise ProdsysError(
                f"samples must be at most {MAX_BUILTIN_SAMPLES} for the built-in renderer, got "
                f"{self.samples}: set renderer to mitsuba too"
            )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes`. New `materials` and `textures` join the existing ones."""
        changes = self.check_options(changes)
        for name in changes.keys() & {"materials", "textures"}:
            changes[name] = (getattr(self, name) or {}) | (changes[name] or {})
        return super().replace(**changes)

    @classmethod
    def from_style(cls, style: Style) -> Self:
        """Return `style`, extended by unset scene options if it has none."""
        return style if isinstance(style, cls) else cls(**vars(style))

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """Take the style options of `document`, with one line for each material and texture."""
        read_texture = partial(parse_texture, directory=document.directory)
        parsers: dict[str, Callable[[str], Any]] = {
            "material": partial(Material.convert, convert_texture=read_texture),
            "texture": read_texture,
        }
        tables: dict[str, dict[int, Any]] = {"materials": {}, "textures": {}}
        for key in list(document.settings):
            if match := re.fullmatch(r"(material|texture)[_ ]?(0|[1-9][0-9]{0,8})", key):
                entries, index = tables[f"{match[1]}s"], int(match[2])
                if index in entries:
                    raise ProdsysError(f"{match[1]} {index} is defined twice")
                entries[index] = document.take(key, parsers[match[1]])
        return super().from_document(document).replace(**tables)

    def to_settings(self) -> dict[str, Any]:
        """Return the options that are set, as `Document` settings."""
        settings = super().to_settings()
        for name in settings.keys() & {"ground", "sky"}:
            settings[name] = format_color(settings[name])
        if self.lights is not None:
            texts = (str(light) or "intensity=1" for light in self.lights)
            settings["lights"] = "; ".join(texts) or "none"
        for prefix in ("material", "texture"):
            entries = settings.pop(f"{prefix}s", {})
            settings |= {f"{prefix} {index}": str(entry) for index, entry in entries.items()}
        return settings
