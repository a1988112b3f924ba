"""Style options, which every ``render`` method takes and a `.rules` file can store."""

import numbers
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from prodsys.core import progress
from prodsys.core.documents import Document
from prodsys.core.errors import EvaluationError, ProdsysError, format_excerpt
from prodsys.core.limits import check_limit
from prodsys.core.notation import parse_numbers
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_integer, check_real
from prodsys.graphics.camera import CameraAngles
from prodsys.graphics.palettes import (
    Color,
    Palette,
    as_color,
    as_palette,
    format_color,
    parse_palette,
)

Size = int | tuple[int, int] | str

DEFAULT_SIZE = 1024
DEFAULT_MARGIN, MAX_MARGIN = 0.04, 0.49
MAX_SIDE = 65_535

_MAX_COORDINATE = 1e100  # keeps the product of a scale and a length finite


def as_size(size: Size) -> tuple[int, int]:
    """Convert ``N``, ``(W, H)`` or ``"WxH"`` to width and height, within the `pixels` limit."""
    sides: Any = size
    if isinstance(size, str) and re.fullmatch(r"[0-9]{1,18}( ?[xX×,] ?[0-9]{1,18})?", size.strip()):
        sides = [int(side) for side in re.findall("[0-9]+", size)]
    sides = list(sides) if isinstance(sides, Iterable) else [sides]
    if len(sides) not in (1, 2) or not all(isinstance(side, numbers.Real) for side in sides):
        raise ProdsysError(f"size must be N or WxH, in pixels, got {format_excerpt(size)}")
    width, height = (check_integer("size", side, 1, MAX_SIDE) for side in (sides[0], sides[-1]))
    check_limit("pixels", width * height, f"an image of {width} x {height}")
    return width, height


class View(NamedTuple):
    """A rectangle in world coordinates, with y up."""

    left: float
    bottom: float
    right: float
    top: float


def as_view(view: Any) -> View:
    """Convert four numbers, or their text, to a `View`."""
    edges = parse_numbers(view) if isinstance(view, str) else view
    edges = [check_real("view", edge) for edge in edges] if isinstance(edges, Iterable) else []
    if len(edges) != 4 or edges[0] > edges[2] or edges[1] > edges[3]:
        raise ProdsysError(
            f"view must be left,bottom,right,top in that order, got {format_excerpt(view)}"
        )
    shorter_side = min(edges[2] - edges[0], edges[3] - edges[1])
    if not shorter_side:
        raise ProdsysError(
            f"view {format_excerpt(view)} has zero width or height: either its order is not "
            "left,bottom,right,top, or the zoom is too deep for double precision"
        )
    if max(map(abs, edges)) > _MAX_COORDINATE or shorter_side < 1 / _MAX_COORDINATE:
        raise ProdsysError(
            f"view must have edges within ±{_MAX_COORDINATE:g} and at least "
            f"{1 / _MAX_COORDINATE:g} apart, got {format_excerpt(view)}"
        )
    return View(*edges)


def _check_camera(name: str, camera: Any) -> CameraAngles:
    angles = parse_numbers(camera) if isinstance(camera, str) else camera
    angles = tuple(angles) if isinstance(angles, Iterable) else ()
    if len(angles) != 2:
        raise ProdsysError(
            f"{name} must be azimuth,elevation in degrees, got {format_excerpt(camera)}"
        )
    return check_real("azimuth", angles[0]), check_real("elevation", angles[1], -90, 90)


class Viewport(NamedTuple):
    """The map from world to pixel coordinates: ``(x - left) * scale, (top - y) * scale``.

    Pixel (0, 0) spans the coordinates from 0 to 1, so its centre is at (0.5, 0.5).
    """

    width: int
    height: int
    left: float
    top: float
    scale: float

    @property
    def view(self) -> View:
        """The rectangle that the image covers."""
        right, bottom = self.left + self.width / self.scale, self.top - self.height / self.scale
        return View(self.left, bottom, right, self.top)

    def check_precision(self, resolution: float, bounds: Iterable[float] = ()) -> None:
        """Reject pixels smaller than `resolution` times a coordinate of the view or `bounds`."""
        largest = max(*map(abs, bounds), abs(self.left), abs(self.top), 1 / _MAX_COORDINATE)
        if not self.scale * resolution * float(largest) <= 1:
            raise EvaluationError(
                "the view is too small for double precision to resolve its pixels"
            )

    def intersects(self, bounds: Iterable[float]) -> bool:
        """Return whether any part of `bounds` (left, bottom, right, top) is visible."""
        left, bottom, right, top = bounds
        overlaps_x = self.left <= right and left <= self.left + self.width / self.scale
        return overlaps_x and bottom <= self.top and self.top - self.height / self.scale <= top


@dataclass(frozen=True)
class Style(Settings):
    """The appearance of an image. An option that is None takes the default of the system's kind.

    No option is measured in pixels, so an image looks the same at every size.
    """

    background: Color | None = declare_field(
        None,
        "A CSS colour, `#rrggbbaa`, `transparent`, or 3 or 4 channels as integers up to 255 or "
        "floats up to 1.",
        convert=lambda _, value: as_color(value),
    )
    palette: Palette | None = declare_field(
        None,
        "A list of colours, the name of a palette or a Matplotlib colour map, or the path of a "
        "Fractint `.map` file.",
        convert=lambda _, value: as_palette(value),
    )
    line_width: float | None = declare_field(
        None,
        "Width of the widest line, in 1/1024 of the shorter side; other lines keep their "
        "proportions. By default, as wide as keeps neighbouring lines distinct.",
        above=0,
        maximum=1024,
    )
    margin: float | None = declare_field(
        None,
        "Border on every side, as a fraction of the shorter side; it grows to fit wide lines. "
        "By default 0.04, or 0 with a `view`.",
        minimum=0,
        maximum=MAX_MARGIN,
    )
    view: View | None = declare_field(
        None,
        "The visible rectangle `left,bottom,right,top` in world units with y up, widened to the "
        "image's aspect ratio. By default, the bounding box.",
        convert=lambda _, value: as_view(value),
    )
    dpi: float | None = declare_field(
        None, "Print resolution to record in the file.", minimum=1, maximum=65_535
    )
    camera: CameraAngles | None = declare_field(
        None,
        "`azimuth,elevation` in degrees. 0,0 looks from +z; azimuth moves toward +x and "
        "elevation toward +y. By default 25,15 for 3D geometry.",
        convert=_check_camera,
    )

    def with_options(self, **options: Any) -> Self:
        """Return a copy with the keywords of a ``render`` call applied. None changes nothing."""
        return self.replace(**self.check_options(options, other_names=("size", "seed")))

    def warn_about_geometry_options(self, subject: str) -> None:
        """Warn that `line_width` and `camera`, if set, do not apply to `subject` ("a flame")."""
        for name in ("line_width", "camera"):
            if getattr(self, name) is not None:
                progress.show_warning(f"{name} has no effect on {subject}")

    def fit_viewport(self, bounds: Iterable[float], size: Size) -> Viewport:
        """Centre `view`, or else `bounds` (left, bottom, right, top), in an image of `size`."""
        width, height = as_size(size)
        left, bottom, right, top = map(float, self.view or bounds)
        margin = self.margin if self.margin is not None else 0 if self.view else DEFAULT_MARGIN
        border = 2 * margin * min(width, height)
        pixel_size = max((right - left) / (width - border), (top - bottom) / (height - border))
        pixel_size = pixel_size or 1 / min(width, height)  # the bounds are a single point
        left = (left + right) / 2 - pixel_size * width / 2
        top = (bottom + top) / 2 + pixel_size * height / 2
        return Viewport(width, height, left, top, 1 / pixel_size)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """Take the style options of `document`. A stored palette cannot name a file to read."""
        parsers: dict[str, Callable[[str], Any]]
        parsers = {name: spec.check_value for name, spec in cls.get_specs().items()}
        parsers["palette"] = parse_palette
        return cls(**{name: document.take(name, parse) for name, parse in parsers.items()})

    def to_settings(self) -> dict[str, Any]:
        """Return the options that are set, as `Document` settings."""
        settings = self.to_dict(omit_defaults=True)
        return settings | ({"background": format_color(self.background)} if self.background else {})
