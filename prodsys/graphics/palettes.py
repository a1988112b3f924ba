"""Parsing and formatting of colours and palettes."""

import numbers
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import ImageColor

from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.files import PathLike, read_text
from prodsys.core.validation import check_integer

Color = tuple[int, int, int, int]  # red, green, blue and alpha, each from 0 to 255

BLACK, WHITE = (0, 0, 0, 255), (255, 255, 255, 255)

_BUILTIN_PALETTES = {
    "autumn-leaves": "#3b2314 #7a3b12 #c1571a #e8962e #f2cf63",
    "ember": "#1a0b2e #6b1650 #c2362f #f08a24 #ffe9a8",
    "forest": "#0f3d20 #1f6b33 #4a9b3f #9ccc54",
    "ink": "#14213d #1d4e89 #2a9d8f",
    "lagoon": "#06142e #12467a #1b98a8 #8fe3cf #fdf6e3",
    "spectrum-bands": "#264653 #2a9d8f #e9b949 #f4793b #c9304a #7b3f99",
}
_COLORMAP_SAMPLE_COUNT = 33
_MAP_SIZE = 256
_MAP_PADDING = (160, 160, 160, 255)  # Fractint's colour for missing entries
_MAP_ROW = re.compile(r"\s*([0-9]{1,9})[\s,;]+([0-9]{1,9})[\s,;]+([0-9]{1,9})")


def as_color(color: Any) -> Color:
    """Convert a CSS colour, "transparent", or a sequence of 3 or 4 channels to RGBA.

    Integer channels range from 0 to 255. Floats that all lie in [0, 1] are fractions, as in
    Matplotlib.
    """
    if isinstance(color, str):
        if (name := color.strip().lower()) in ("transparent", "none"):
            return (0, 0, 0, 0)
        try:
            color = ImageColor.getrgb(re.sub(r"^(?=[0-9a-f]{6,8}$)", "#", name))
        except ValueError:
            choices = [*ImageColor.colormap, "transparent"]
            raise make_unknown_name_error("colour", color, choices) from None
    channels = list(color) if isinstance(color, Iterable) else []
    if len(channels) not in (3, 4):
        raise ProdsysError(
            f"a colour must be a name, #rrggbb, or 3 or 4 numbers, got {format_excerpt(color)}"
        )
    has_float = any(isinstance(value, float | np.floating) for value in channels)
    if has_float and all(isinstance(v, numbers.Real) and 0 <= float(v) <= 1 for v in channels):
        channels = [round(255 * float(value)) for value in channels]
    red, green, blue, alpha, *_ = (
        check_integer("a colour channel", value, 0, 255) for value in [*channels, 255]
    )
    return red, green, blue, alpha


def is_dark(background: Color | None) -> bool:
    """Whether `background` has a low luma. A transparent or unset one counts as white."""
    red, green, blue, alpha = background or (0, 0, 0, 0)
    return alpha > 127 and 0.3 * red + 0.59 * green + 0.11 * blue < 120


def format_color(color: Color) -> str:
    """Format `color` as ``#rrggbb``, or ``#rrggbbaa`` if it is not opaque."""
    return "#" + bytes(color[:3] if color[3] == 255 else color).hex()


class Palette(tuple[Color, ...]):
    """A sequence of colours, used as a lookup table or as the stops of a gradient."""

    def to_array(self) -> ByteArray:
        """Return the colours as an array of shape (n, 4)."""
        return np.array(self, dtype=np.uint8)

    def sample_gradient(self, count: int = 256) -> ByteArray:
        """Interpolate `count` evenly spaced colours, as an array of shape (count, 4)."""
        positions, stops = np.linspace(0, len(self) - 1, count), np.arange(len(self))
        channels = [np.interp(positions, stops, channel) for channel in self.to_array().T]
        return np.stack(channels, axis=1).round().astype(np.uint8)

    def __str__(self) -> str:
        return " ".join(map(format_color, self))


def as_palette(palette: Any) -> Palette:
    """Convert a sequence of colours, a palette name, or the path of a Fractint ``.map`` file."""
    if isinstance(palette, Palette):
        return palette
    if isinstance(palette, os.PathLike) or str(palette).lower().endswith(".map"):
        return read_map_file(palette)
    if isinstance(palette, str):
        return parse_palette(palette)
    colors = Palette(map(as_color, palette if isinstance(palette, Iterable) else ()))
    if not colors:
        raise ProdsysError(f"palette needs at least one colour, got {format_excerpt(palette)}")
    return colors


def parse_palette(text: str) -> Palette:
    """Parse a built-in or Matplotlib palette name, or a list of colours. No file is opened."""
    names = re.findall(r"\w+\([^)]*\)|[^\s,;]+", _BUILTIN_PALETTES.get(text.strip().lower(), text))
    is_one_name = len(names) == 1 and re.fullmatch(r"[\w.-]+", names[0])
    if is_one_name and names[0].lower() not in ImageColor.colormap:
        return _sample_colormap(names[0])
    return as_palette(names)


def _sample_colormap(name: str) -> Palette:
    from matplotlib import colormaps

    canonical_names = {known.lower(): known for known in colormaps}
    if name.lower() not in canonical_names:
        choices = [*_BUILTIN_PALETTES, *colormaps, *ImageColor.colormap]
        raise make_unknown_name_error("palette", name, choices)
    colormap = colormaps[canonical_names[name.lower()]]
    is_discrete = colormap.N <= _COLORMAP_SAMPLE_COUNT
    positions = np.arange(colormap.N) if is_discrete else np.linspace(0, 1, _COLORMAP_SAMPLE_COUNT)
    return as_palette(colormap(positions, bytes=True).tolist())


def read_map_file(path: PathLike) -> Palette:
    """Read the 256 colours of a Fractint ``.map`` file, one ``R G B`` triple per line.

    As in Fractint, a line without a triple takes an index and repeats the previous colour. A
    title above a full table and the blank lines of a double-spaced file take no index.
    """
    lines = read_text(path).rstrip().split("\n")
    if len(lines) > 3 and not any(line.strip() for line in lines[1::2]):
        lines = lines[::2]
    rows = [_MAP_ROW.match(line) for line in lines]
    first_index = next((index for index, row in enumerate(rows) if row), None)
    if first_index is None:
        raise ProdsysError(f"{path}: no line holds a colour as three numbers, `R G B`")
    colors, color = [], BLACK
    for row in rows[first_index if len(rows) - first_index >= _MAP_SIZE else 0 :][:_MAP_SIZE]:
        color = as_color([int(channel) % 256 for channel in row.groups()]) if row else color
        colors.append(color)
    return Palette(colors + [_MAP_PADDING] * (_MAP_SIZE - len(colors)))


def iter_vga_colors() -> Iterator[tuple[int, ...]]:
    """Yield the 6-bit VGA palette: 16 colours, 16 greys, nine rings of 24 hues, and 8 blacks."""
    # The bits of an index are blue, green, red and intensity. Index 6 is brown, not dark yellow.
    for index in range(16):
        red, green, blue = (42 * (index >> bit & 1) + 21 * (index >> 3) for bit in (2, 1, 0))
        yield red, 21 if index == 6 else green, blue
    for grey in (0, 5, 8, 11, 14, 17, 20, 24, 28, 32, 36, 40, 45, 50, 56, 63):
        yield grey, grey, grey
    # Around a ring, each channel follows this trapezoid from `low` to `high`, a third of a turn
    # apart. The rings are three brightnesses at three saturations.
    ramp = [0, 1, 2, 3, *[4] * 9, 3, 2, 1, *[0] * 8]
    for high, lows in ((63, (0, 31, 45)), (28, (0, 14, 20)), (16, (0, 8, 11))):
        for low in lows:
            for hue in range(24):
                fractions = (ramp[(hue + phase) % 24] / 4 for phase in (0, 16, 8))
                yield tuple(round(low + (high - low) * fraction) for fraction in fractions)
    yield from [(0, 0, 0)] * 8
