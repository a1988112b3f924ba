"""The palette of a `.par` entry: a `.map` file, or colors in Fractint's compressed notation."""

import re
import string
from collections.abc import Iterable

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.formats.fractint.parameter_set import ParameterSet
from prodsys.graphics.palettes import Palette, as_palette, iter_vga_colors, read_map_file

_PALETTE_SIZE = 256
_UNSET_LEVELS = (40, 40, 40)  # the 6-bit gray of the colors that an entry leaves out
_DIGITS = string.digits + string.ascii_uppercase + "_`" + string.ascii_lowercase
_COLOR = re.compile(r"<(\d{1,3})>|#([0-9a-fA-F]{6})|([0-9A-Z_`a-z]{3})|(.)")


def take_palette(parameters: ParameterSet) -> Palette:
    """Return the 256 colors of ``colors=``, or else the VGA palette."""
    text = parameters.take("colors", "@default.map")
    if not text.startswith("@"):
        return _decode_colors(text)
    if path := parameters.find_file(text[1:], ".map"):
        return read_map_file(path)
    if text.lower() not in ("@default", "@default.map"):
        raise ProdsysError(
            f"colors: cannot find {format_excerpt(text[1:])}; put it next to the .par file"
        )
    return as_palette([_scale_to_8_bits(color) for color in iter_vga_colors()])


def _scale_to_8_bits(levels: Iterable[float]) -> list[int]:
    """Convert 6-bit channels by repeating their high bits."""
    return [level << 2 | level >> 4 for level in map(int, levels)]


def _decode_colors(text: str) -> Palette:
    """Decode colors of three base-64 digits or ``#rrggbb``; ``<n>`` interpolates n colors."""
    colors: list[list[int]] = []
    previous_levels: list[int] = []  # the last color's 6-bit channels, if it has them
    gap = 0  # the number of colors to interpolate before the next one
    for match in _COLOR.finditer(text):
        count, hexadecimal, digits, invalid = match.groups()
        is_between_colors = colors and not gap and match.end() < len(text)
        if invalid or (count and not is_between_colors):
            raise ProdsysError(f"colors: cannot decode {format_excerpt(text[match.start() :])}")
        if count:
            gap = int(count)
            continue
        levels = [_DIGITS.index(digit) for digit in digits or ""]
        color = _scale_to_8_bits(levels) if levels else list(bytes.fromhex(hexadecimal))
        if previous_levels and levels:  # Fractint interpolates in 6 bits
            colors += map(_scale_to_8_bits, _interpolate_colors(previous_levels, levels, gap))
        elif gap:
            colors += _interpolate_colors(colors[-1], color, gap)
        colors.append(color)
        previous_levels, gap = levels, 0
        if len(colors) > _PALETTE_SIZE:
            raise ProdsysError(f"colors: there are more than {_PALETTE_SIZE}")
    return as_palette(colors + [_scale_to_8_bits(_UNSET_LEVELS)] * (_PALETTE_SIZE - len(colors)))


def _interpolate_colors(start: list[int], end: list[int], count: int) -> list[list[int]]:
    """Return `count` evenly spaced colors between `start` and `end`, rounded half up."""
    step_count = count + 1
    steps = np.arange(1, step_count)[:, None]
    weighted_sums = (step_count - steps) * start + steps * end
    colors: list[list[int]] = ((weighted_sums + step_count // 2) // step_count).tolist()
    return colors
