"""Deep-zoom locations: `.kfr` (Kalles Fraktaler) and `.toml` (Fraktaler 3 and rust-fractal)."""

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import IntArray
from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.notation import parse_count
from prodsys.core.validation import check_positive, check_real
from prodsys.escape import EscapeTime
from prodsys.escape.location import as_decimal
from prodsys.formats.entries import Entry

# Keys that select another fractal or a distorted view, with the only supported value of each.
_REQUIRED_VALUES = {
    "power": 2, "fractaltype": 0, "seedr": 0, "seedi": 0, "factorar": 1, "factorai": 0,
    "usehybridformula": 0, "exponentialmap": 0, "rotate": 0, "stretchamount": 0,
    "stretch_amount": 0, "exponential_map": 0, "reflect": 0,
    "abs_x": 0, "abs_y": 0, "neg_x": 0, "neg_y": 0,
    "opcodes": "sqr add", "fractal_type": "mandelbrot", "fractal_power": 2,
}  # fmt: skip

# The function of the continuous count that each ColorMethod applies. The other methods need a
# distance estimate or the range of the counts.
_COLOR_METHODS = {
    0: "{}", 1: "sqrt({})", 2: "{}^(1/3)", 3: "log({})", 9: "log(1 + log(1 + {}))",
    10: "atan({})", 11: "sqrt(sqrt({}))",
}  # fmt: skip
_COLOR_EFFECT_KEYS = (
    "Slopes", "MultiColor", "TextureEnabled", "UseOpenGL", "ColorPhaseStrength",
    "TriangleInequalityAverage",
)  # fmt: skip
_CONTINUOUS_COUNT = "iterations - log(log(norm(z))/log(1e8))/log(2)"  # at a radius of 10,000
_PALETTE_SIZE = 1024


def read_kfr_entries(text: str) -> list[Entry]:
    """Return the single entry of a `.kfr` text, which has lines ``Key: value``."""
    return [Entry("", lambda: _read_kfr(text))]


def read_toml_entries(text: str) -> list[Entry]:
    """Return the single entry of a `.toml` location."""
    return [Entry("", lambda: _read_toml(text))]


def _read_kfr(text: str) -> EscapeTime:
    values: dict[str, str] = {}
    for key, value in re.findall(r"^[ \t]*(\w+)[ \t]*[:=](.*)", text, re.MULTILINE):
        if values.setdefault(key.lower(), value.strip()) != value.strip():
            raise ProdsysError(f"{key} is given twice, with different values")
    for key in ("Re", "Im", "Zoom"):
        if key.lower() not in values:
            raise ProdsysError(f"a line `{key}: ...` is missing")
    _check_is_supported(values, {"real": 1, "imag": 1})  # the weights of the bailout norm
    angle = _get_number(values, "RotateAngle")
    orientation = {"rotation": angle}
    has_orientation = not values.keys().isdisjoint({"rotateangle", "imagpointsup"})
    if has_orientation and not _get_number(values, "ImagPointsUp"):
        orientation = {"rotation": 180 - angle, "stretch": -1}  # a vertical reflection
    center = values["re"], values["im"]
    return _create_system(values, center, **orientation, **_read_coloring(values))


def _get_number(values: Mapping[str, str], key: str, default: float = 0) -> float:
    return check_real(key, float(as_decimal(key, values.get(key.lower(), default))))


def _read_coloring(values: Mapping[str, str]) -> dict[str, Any]:
    """Return the palette and the coloring rules, or nothing if they are absent or unsupported."""
    if not values.get("colors"):
        return {}
    method = int(_get_number(values, "ColorMethod"))
    unsupported = [key for key in _COLOR_EFFECT_KEYS if _get_number(values, key)]
    unsupported += [] if method in _COLOR_METHODS else [f"ColorMethod {method}"]
    if unsupported:
        progress.show_notice(f"The file's colors are not used: no {', '.join(unsupported)}.")
        return {}
    divisor = check_positive("IterDiv", _get_number(values, "IterDiv", 1))
    count = f"floor({_CONTINUOUS_COUNT})" if _get_number(values, "Flat") else _CONTINUOUS_COUNT
    index = f"{_COLOR_METHODS[method].format('count')}/{divisor}"
    return {
        "palette": _interpolate_stops(_parse_colors("Colors", values["colors"])).tolist(),
        "coloring": [
            f"count : escaped -> {count}",
            # The index log(0) is not finite, which selects the background.
            f"index -> if(escaped, {index} + {_get_number(values, 'ColorOffset')}, log(0))",
        ],
        "background": _parse_colors("InteriorColor", values.get("interiorcolor", "0,0,0"))[0],
    }


def _interpolate_stops(stops: IntArray) -> IntArray:
    """Return a palette of colors that are evenly spaced on a cycle, and joined by half a cosine."""
    whole, fraction = np.divmod(np.arange(_PALETTE_SIZE) * len(stops) / _PALETTE_SIZE, 1)
    weights, indices = (1 - np.cos(np.pi * fraction[:, None])) / 2, whole.astype(int)
    steps = np.roll(stops, -1, axis=0) - stops
    return np.asarray(stops[indices] + weights * steps[indices]).astype(int)


def _parse_colors(key: str, text: str) -> IntArray:
    """Convert a list of blue, green and red channels to RGB rows."""
    channels = text.replace(",", " ").split()
    is_valid = all(re.fullmatch("[0-9]{1,3}", part) and int(part) < 256 for part in channels)
    if not (is_valid and channels) or len(channels) % 3:
        raise ProdsysError(f"{key} must be triples from 0 to 255, got {format_excerpt(text)}")
    return np.array(channels, dtype=np.int64).reshape(-1, 3)[:, ::-1]


def _read_toml(text: str) -> EscapeTime:
    try:
        document = tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise ProdsysError(f"invalid TOML: {error}") from None
    formulas = document.get("formula")
    values = dict(document)
    sections = [document.get(name) for name in ("location", "bailout", "transform")]
    for section in sections + (formulas if isinstance(formulas, list) else []):
        if isinstance(section, dict):
            _check_is_supported(section, _REQUIRED_VALUES)  # before a later section hides a key
            values |= section
    if values.keys().isdisjoint({"real", "imag", "zoom"}):
        raise ProdsysError("the file is not a location: it has no key real, imag or zoom")
    return _create_system(values, (values.get("real", 0), values.get("imag", 0)))


def _check_is_supported(values: Mapping[str, Any], required_values: Mapping[str, Any]) -> None:
    for key, required in required_values.items():
        value = values.get(key, required)
        if isinstance(required, str):
            is_supported = str(value).lower().split() == required.split()
        else:
            number = int(value) if isinstance(value, bool) else value
            is_supported = as_decimal(key, number) == required
        if not is_supported:
            raise ProdsysError(
                f"{key} is {format_excerpt(value)}; only the plain Mandelbrot set, with {key} "
                f"{required}, is supported"
            )


def _create_system(values: Mapping[str, Any], center: Any, **options: Any) -> EscapeTime:
    _check_is_supported(values, _REQUIRED_VALUES)
    with prefix_errors("iterations"):
        steps = parse_count(str(values["iterations"])) if "iterations" in values else None
    zoom = values.get("zoom", 1)
    return EscapeTime(["z -> z^2 + pixel"], steps=steps, center=center, zoom=zoom, **options)
