"""A view of the complex plane that is exact at any depth, and its grid of pixels."""

import cmath
import dataclasses
import decimal
import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import ComplexArray, IntArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.settings import Settings, declare_field
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, View, Viewport

DEFAULT_VIEW = View(-2, -1.5, 2, 1.5)
UNZOOMED_HEIGHT = 4  # of the frame in the complex plane, at a zoom of 1

_MIN_ZOOM, _MAX_ZOOM = Decimal("1e-100"), Decimal("1e100000")
_MAX_COORDINATE = Decimal("1e100")
_MAX_DECIMAL_EXPONENT = 200_000
_MAX_STRETCH = 1e30
_MAX_FLOAT_EXPONENT = 1000  # a power of 2 that leaves a margin below overflow
_MIN_COORDINATE = 1e-90  # prevents division by zero for a view that is centered on 0
_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_COMPLEX_LITERAL = re.compile(rf"([-+]?{_UNSIGNED}(?=[-+]|$))?(?:([-+]?{_UNSIGNED})\*?[ij])?")


def as_decimal(name: str, value: object) -> Decimal:
    """Convert a number or its text to a finite `Decimal`, without rounding."""
    try:
        number = Decimal(str(value).replace("−", "-"))
    except decimal.InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > _MAX_DECIMAL_EXPONENT:
        raise ProdsysError(f"{name} must be a decimal number, got {format_excerpt(value)}")
    return number


def _as_center(name: str, value: Any) -> tuple[Decimal, Decimal]:
    parts = value
    if isinstance(value, str):
        text = re.sub(r"\s*([-+])\s+", r"\1", value.replace("−", "-").strip("()[] "))
        literal = _COMPLEX_LITERAL.fullmatch(text) if text else None
        parts = literal.groups("0") if literal else re.split(r"[\s,;]+", text)
    elif isinstance(value, numbers.Complex):
        parts = (value.real, value.imag)
    parts = [as_decimal(name, part) for part in parts] if isinstance(parts, Iterable) else []
    if len(parts) != 2 or max(part.copy_abs() for part in parts) > _MAX_COORDINATE:
        raise ProdsysError(
            f"{name} must be real,imaginary, each within ±1e100, got {format_excerpt(value)}"
        )
    return parts[0], parts[1]


def _as_zoom(name: str, value: Any) -> Decimal:
    if isinstance(value, float) and math.isinf(value):
        raise ProdsysError(f'{name} must be text beyond 1e308, such as "1e400", got {value}')
    zoom = as_decimal(name, Decimal(value) if isinstance(value, int) else value)
    if not _MIN_ZOOM <= zoom <= _MAX_ZOOM:
        raise ProdsysError(f"{name} must be from 1e-100 to 1e100000, got {format_excerpt(zoom)}")
    return zoom


class PixelGrid(NamedTuple):
    """The points of an image, as ``center + offset * 2^exponent``."""

    width: int
    height: int
    center: tuple[Decimal, Decimal]
    exponent: int
    column_step: complex  # the change of the offset to the next pixel on the right
    row_step: complex  # and to the next pixel below
    variables: dict[str, complex]  # the predefined variables that describe the view
    viewport: Viewport | None  # if the grid is just a view, whose edges then give the points

    @property
    def relative_pixel_size(self) -> float:
        """The pixel size divided by the larger coordinate of the center; 0 if it underflows."""
        size = math.ldexp(min(abs(self.column_step), abs(self.row_step)), self.exponent)
        return size / max(*(abs(float(part)) for part in self.center), _MIN_COORDINATE)

    def compute_offsets(self, indices: IntArray, shift: complex = 0) -> ComplexArray:
        """Return the offsets of pixel centers, moved by `shift` (columns + rows*i)."""
        columns = np.arange(self.width) + (shift.real - (self.width - 1) / 2)
        rows = np.arange(self.height) + (shift.imag - (self.height - 1) / 2)
        return _gather_sums(columns * self.column_step, rows * self.row_step, indices)

    def compute_points(self, indices: IntArray, shift: complex = 0) -> ComplexArray:
        """Return the points at those offsets, rounded to double precision."""
        if self.viewport is None:
            offsets = self.compute_offsets(indices, shift) * math.ldexp(1, self.exponent)
            return offsets + self.variables["center"]
        width, height, left, top, scale = self.viewport
        columns = left + (np.arange(width) + 0.5 + shift.real) / scale
        rows = top - (np.arange(height) + 0.5 + shift.imag) / scale
        return _gather_sums(columns + 0j, rows * 1j, indices)


def _gather_sums(columns: NDArray[Any], rows: NDArray[Any], indices: IntArray) -> ComplexArray:
    """Return the sum of the column's and the row's value, for ascending row-major `indices`."""
    first_row, last_row = indices[[0, -1]] // len(columns) if len(indices) else (0, 0)
    if (last_row - first_row) * len(columns) > 2 * len(indices):  # too sparse to sum whole rows
        return np.asarray(columns[indices % len(columns)] + rows[indices // len(columns)])
    sums = rows[first_row : last_row + 1, None] + columns
    return np.asarray(sums.take(indices - first_row * len(columns)))


@dataclass(frozen=True)
class Location(Settings):
    """The frame that an image shows. A `center` or `zoom` that is None comes from the view."""

    center: tuple[Decimal, Decimal] | None = declare_field(
        None,
        "The centre of the image: a complex number, a pair, or `real,imaginary`. Text keeps every "
        "digit. By default, that of `view`.",
        convert=_as_center,
    )
    zoom: Decimal | None = declare_field(
        None,
        "The magnification: the frame is 4 / `zoom` high, and replaces that of `view`. Give text "
        "beyond 1e308.",
        convert=_as_zoom,
    )
    rotation: float = declare_field(0.0, "Degrees by which the fractal turns counterclockwise.")
    stretch: float = declare_field(
        1.0,
        "Horizontal magnification; a negative one mirrors.",
        minimum=-_MAX_STRETCH,
        maximum=_MAX_STRETCH,
    )
    skew: float = declare_field(
        0.0, "Degrees by which the frame's sides lean to the right.", above=-90, maximum=89.99999
    )
    aspect: float | None = declare_field(
        None,
        "Width / height of the frame and of the default image size. As in Fractint, the outermost "
        "pixel centres then lie on the frame. By default, the frame is square.",
        minimum=0.01,
        maximum=100,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.stretch) < 1 / _MAX_STRETCH:
            raise ProdsysError(f"stretch must not be 0, got {self.stretch:g}")

    def compute_size(self, longer_side: int = DEFAULT_SIZE) -> tuple[int, int]:
        """Return the width and height of an image that shows the frame exactly."""
        aspect = self.aspect or 1
        return round(longer_side * min(aspect, 1)), round(longer_side / max(aspect, 1))

    @property
    def axes(self) -> tuple[complex, complex]:
        """The vectors of the plane that span one unit of the image, rightward and upward."""
        turn = cmath.rect(1, -math.radians(self.rotation))
        return turn / self.stretch, turn * complex(math.tan(math.radians(self.skew)), 1)

    def without_frame(self) -> Self:
        """Return a copy that shows the view."""
        return dataclasses.replace(self, center=None, zoom=None, aspect=None)

    def create_grid(self, style: Style, size: Size) -> PixelGrid:
        """Fit the frame, or the view of `style` if there is no `zoom`, in an image of `size`."""
        left, bottom, right, top = view = style.view or DEFAULT_VIEW
        center = self.center or (Decimal((left + right) / 2), Decimal((bottom + top) / 2))
        frame, exponent = self._compute_frame(view)
        width, height, _, _, scale = dataclasses.replace(style, view=frame).fit_viewport((), size)
        rightward, upward = self.axes
        column_step = rightward * self._compute_pixel_size(width, scale)
        row_step = -upward * self._compute_pixel_size(height, scale)

        # Fractint's predefined variables; each packs two numbers into one complex value.
        magnification = 2 * scale / height * 2.0 ** min(-exponent, _MAX_FLOAT_EXPONENT)
        variables = {
            "center": complex(float(center[0]), float(center[1])),
            "scrnmax": complex(width, height),
            "magxmag": complex(magnification, self.stretch),
            "rotskew": complex(self.rotation, self.skew),
        }
        viewport = None
        if self == Location():
            viewport = dataclasses.replace(style, view=view).fit_viewport((), size)
        return PixelGrid(
            width, height, center, exponent, column_step, row_step, variables, viewport
        )

    def _compute_frame(self, view: View) -> tuple[View, int]:
        """Return a rectangle of the frame's size in units of 2^n, and n. It fits at any zoom."""
        if not self.zoom:
            return View(0, 0, view.right - view.left, view.top - view.bottom), 0
        exponent = -int(self.zoom.adjusted() * math.log2(10))
        height = float(UNZOOMED_HEIGHT / self.zoom / Decimal(2) ** exponent)
        return View(0, 0, height * (self.aspect or 1), height), exponent

    def _compute_pixel_size(self, pixel_count: int, scale: float) -> float:
        """Return the distance between the pixel centres of one axis, in the frame's units."""
        # With `aspect`, the frame passes through the outermost pixel centres, not their edges.
        return pixel_count / max(pixel_count - 1, 1) / scale if self.aspect else 1 / scale

    def compute_depth(self, style: Style) -> float:
        """Return the decimal logarithm of the zoom, or of its equivalent for the view."""
        left, bottom, right, top = style.view or DEFAULT_VIEW
        zoom = self.zoom or Decimal(UNZOOMED_HEIGHT / min(right - left, top - bottom))
        return float(zoom.log10())
