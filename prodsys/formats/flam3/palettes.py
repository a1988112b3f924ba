"""The palette of a flame: ``<color>``, ``<colors>`` or ``<palette>`` elements, or a number."""

import colorsys
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from prodsys.core.errors import ProdsysError, format_count, format_excerpt, prefix_errors
from prodsys.core.files import read_text, restrict_reads
from prodsys.core.validation import check_integer
from prodsys.formats.flam3.attributes import Attributes, read_number, read_numbers
from prodsys.ifs.flames.palette import PALETTE_SIZE, FlamePalette

ColorsByIndex = dict[int, Sequence[float]]

_INSTALL_PREFIXES = (sys.prefix, "/usr", "/usr/local", "/opt/homebrew")
_MIN_ALPHA = 1e-3  # adds nothing to a histogram, but can be divided by


def read_palette(flame: Element) -> FlamePalette | None:
    """Return the palette of `flame`, if it has one. A palette number overrides the elements."""
    colors: ColorsByIndex = {}
    if (number := read_number(flame.attrib, "palette", -1)) != -1:
        library_colors = _load_library_palette(check_integer("palette", number))
        hue = read_number(flame.attrib, "hue")
        colors = {index: _rotate_hue(color, hue) for index, color in library_colors.items()}
    else:
        for element in flame:
            with prefix_errors(f"<{element.tag}>"):
                colors |= _read_element(element)
    return FlamePalette.from_sparse(colors) if colors else None


def _read_element(element: Element) -> ColorsByIndex:
    if element.tag == "color":
        return _read_color(element.attrib)
    if element.tag not in ("colors", "palette"):
        return {}
    if "index0" in element.attrib:
        raise ProdsysError("a blend of two numbered palettes is not supported; give palette=N")
    count = check_integer("count", read_number(element.attrib, "count", PALETTE_SIZE), 1)
    if element.tag == "colors":
        return _decode_hex(element.get("data", ""), "0RGB", count)
    layout = "RGBA" if element.get("format", "").upper() == "RGBA" else "RGB"
    return _decode_hex(element.text or "", layout, count)


def _read_color(attributes: Attributes) -> ColorsByIndex:
    """Read one ``<color>``. As in flam3, only its last attribute can set the alpha."""
    index = check_integer("index", read_number(attributes, "index", -1), 0, PALETTE_SIZE - 1)
    separators_normalized = {name: text.replace(",", " ") for name, text in attributes.items()}
    color = read_numbers(separators_normalized, "rgba" if "rgba" in attributes else "rgb")
    last_name = list(attributes)[-1]
    if last_name == "a":
        return {index: [*color[:3], read_number(attributes, "a", 255)]}
    return {index: color if last_name == "rgba" else color[:3]}


def _decode_hex(text: str, layout: str, count: int = PALETTE_SIZE) -> ColorsByIndex:
    """Decode `count` colors whose bytes `layout` names. More than 256 are subsampled."""
    try:
        data = bytes.fromhex("".join(text.split()))
    except ValueError:
        raise ProdsysError(f"{format_excerpt(text.strip())} is not hexadecimal") from None
    size, first = len(layout), layout.index("R")
    if len(data) != count * size:
        raise ProdsysError(f"expected {format_count(count, 'color')}, got {len(data) / size:g}")
    colors: ColorsByIndex = {}
    for index in range(min(count, PALETTE_SIZE)):
        source = int((index + 0.5) * max(count / PALETTE_SIZE, 1))
        colors[index] = data[source * size + first : (source + 1) * size]
        if layout == "RGBA":  # flam3 takes these colors as premultiplied
            alpha = max(colors[index][3], _MIN_ALPHA)
            colors[index] = [*(channel * 255 / alpha for channel in colors[index][:3]), alpha]
    return colors


def _load_library_palette(number: int) -> ColorsByIndex:
    """Read from an installed flam3-palettes.xml, which is under the GPL and so not included."""
    paths = [Path(prefix, "share", "flam3", "flam3-palettes.xml") for prefix in _INSTALL_PREFIXES]
    library = os.environ.get("flam3_palettes")  # noqa: SIM112  flam3's own variable
    if not (path := library or next(filter(Path.is_file, paths), None)):
        raise ProdsysError(
            f"the flame uses palette {number} of flam3-palettes.xml, which is not installed; "
            "install flam3, or set the environment variable flam3_palettes to that file"
        )
    with restrict_reads(Path(path).resolve().parent):  # the installation names it, not the flame
        text = read_text(path)
    if not (match := re.search(rf'<palette number="{number}"[^>]*?data="([^"]*)"', text)):
        raise ProdsysError(f"{path} has no palette {number}")
    return _decode_hex(match[1], "0RGB")


def _rotate_hue(color: Sequence[float], turns: float) -> list[float]:
    hue, saturation, value = colorsys.rgb_to_hsv(*color)
    return [round(c, 3) for c in colorsys.hsv_to_rgb((hue + turns) % 1, saturation, value)]
