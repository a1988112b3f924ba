"""The ``key=value`` pairs of a `.par` entry, and the files that they may name."""

import cmath
import decimal
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.validation import check_integer, check_real
from prodsys.escape.location import UNZOOMED_HEIGHT, Location, as_decimal
from prodsys.formats.fractint.blocks import Block

SCREEN_ASPECT = 4 / 3
DEFAULT_CORNERS = "-2/2/-1.5/1.5"
PARAMS_LENGTH = 10  # the real and imaginary parts of p1 to p5

_LATEST_VERSION, _UNNAMED_VERSION = 2004, 1730  # without `reset`, and with a bare `reset`
_GUARD_DIGITS = 20  # beyond those of the longest coordinate
_KEY_ALIASES = {"center_mag": "center-mag", "centermag": "center-mag", "map": "colors"}
_FILE_KEYS = {"colors", "formulafile", "ifsfile", "lfile"}  # their values keep the letter case
_KNOWN_KEYS = {"reset", "type", "corners", "center-mag", "params", "maxiter", "colors", "map"}
_KNOWN_KEYS |= {"formulaname", "formulafile", "inside", "outside", "function", "float"}
_TOKEN = re.compile(r"[a-z][\w-]*(=[^=\s]\S*|=)?")


def is_parameter_set(block: Block) -> bool:
    """Return whether `block` is a parameter set, as opposed to a formula, an IFS or an L-system."""
    tokens = _split_tokens(block.body.lower())
    keys = {token.partition("=")[0] for token in tokens}
    if re.match(r"(?i)(frm|ifs|lsys):", block.header) or _KNOWN_KEYS.isdisjoint(keys):
        return False
    has_view = "type" in keys and not keys.isdisjoint({"reset", "corners", "center-mag"})
    is_key_value_list = all(map(_TOKEN.fullmatch, tokens)) and "z" not in keys
    return has_view or is_key_value_list or bool(re.fullmatch(r"reset(=\d{3,4})?", tokens[0]))


def _split_tokens(body: str) -> list[str]:
    return re.sub(r"\\\s+", "", body).split()


class ParameterSet:
    """The values of an entry. Each is taken once, so that an unsupported key is never ignored."""

    def __init__(self, block: Block, directory: Path | None) -> None:
        if not block.is_closed:
            raise ProdsysError("the entry has no closing brace; the file may be truncated")
        if re.search(r"(?i)\b(reset|type)=3D", block.body):
            raise ProdsysError(
                "the entry is quoted-printable (=3D for =); save the decoded message"
            )
        self._directory = directory
        self._values: dict[str, str] = {}
        for token in _split_tokens(block.body):
            name, _, value = token.partition("=")
            key = _KEY_ALIASES.get(name.lower(), name.lower())
            value = "@" + value if name.lower() == "map" else value
            self._values[key] = value if key in _FILE_KEYS else value.lower()
        self._values.setdefault("reset", str(_LATEST_VERSION))
        self.version = self.take_integer("reset", 0) or _UNNAMED_VERSION

    def has(self, key: str, value: str | None = None) -> bool:
        """Return whether `key` remains, with `value` if that is given."""
        return key in self._values and value in (None, self._values[key])

    def split_number(self, key: str, index: int) -> float:
        """Remove the parts of `key` from `index` on, and return the first of them, or 0."""
        parts = self._values.get(key, "").split("/")
        if len(parts) <= index:
            return 0
        self._values[key] = "/".join(parts[:index])
        return check_real(key, float(as_decimal(key, parts[index] or 0)))

    def take(self, key: str, default: str = "") -> str:
        """Remove and return the value of `key`."""
        return self._values.pop(key, "") or default

    def take_integer(self, key: str, default: int, minimum: float = 0) -> int:
        """Remove and return the value of `key`, which is a whole number."""
        return check_integer(key, self.take_numbers(key, [default])[0], minimum)

    def take_numbers(self, key: str, defaults: Collection[float]) -> list[float]:
        """Remove and return the parts of the value of `key`; `defaults` replace missing ones."""
        numbers, parts = list(defaults), self.take(key).rstrip("/").split("/")
        if len(parts) > len(numbers):
            raise ProdsysError(f"{key} has {len(parts)} values; expected at most {len(numbers)}")
        for index, part in enumerate(parts):
            if part:
                numbers[index] = check_real(key, float(as_decimal(key, part)))
        return numbers

    def take_location(self, default_corners: str) -> Location:
        """Remove ``center-mag`` and ``corners``, and return the frame that they describe."""
        corners, center_mag = self.take("corners", default_corners), self.take("center-mag")
        if center_mag:
            with prefix_errors("center-mag"):
                return _convert_center_mag(center_mag.split("/"))
        with prefix_errors("corners"):
            return _convert_corners(corners.split("/"))

    def check_all_taken(self, ignored_keys: Collection[str]) -> None:
        """Reject the first remaining key that is not in `ignored_keys`."""
        for key, value in self._values.items():
            if key not in ignored_keys:
                setting = format_excerpt(f"{key}={value}" if value else key)
                raise ProdsysError(f"the setting {setting} is not supported")

    def iter_files(self, suffix: str) -> Iterator[Path]:
        """Yield the files with `suffix` in the directory of the `.par` file."""
        paths = self._list_directory(self._directory)
        return (path for path in paths if path.suffix.lower() == suffix and path.is_file())

    def find_file(self, name: str, suffix: str) -> Path | None:
        """Return the file `name` in the tree of the `.par` file, ignoring case as DOS does.

        A path that leads elsewhere is reduced to its last component.
        """
        parts = re.split(r"[\\/:]+", name.lower())
        parts[-1] += "" if "." in parts[-1] else suffix
        for candidate in (parts, parts[-1:]):
            path = self._directory
            for part in candidate:
                children = self._list_directory(path)
                path = next((child for child in children if child.name.lower() == part), None)
            if path and path.is_file():
                return path
        return None

    def _list_directory(self, directory: Path | None) -> list[Path]:
        """Return the children of `directory`, without the links that leave the tree."""
        if directory is None or self._directory is None:
            return []
        try:
            root = self._directory.resolve()
            return sorted(
                path for path in directory.iterdir() if path.resolve().is_relative_to(root)
            )
        except (OSError, RuntimeError):  # unreadable, or a cycle of links
            return []


def _convert_center_mag(parts: list[str]) -> Location:
    if not 3 <= len(parts) <= 6:
        raise ProdsysError("expected x/y/magnification[/x-magnification/rotation/skew]")
    x, y, magnification, *distortions = (as_decimal("each part", part or 0) for part in parts)
    stretch, rotation, skew, *_ = *map(float, distortions), 0.0, 0.0, 0.0
    zoom = 2 * magnification  # a magnification of 1 shows a height of 2
    return Location((x, y), zoom, rotation, stretch or 1, skew, SCREEN_ASPECT)


def _convert_corners(parts: list[str]) -> Location:
    """Convert left/right/bottom/top, with an optional x/y of the bottom left corner."""
    if len(parts) not in (4, 6):
        raise ProdsysError(f"expected 4 or 6 numbers, got {len(parts)}")
    left, right, bottom, top, *bottom_left = (as_decimal("each part", part) for part in parts)
    x, y = bottom_left or (left, bottom)
    with decimal.localcontext(prec=max(map(len, parts)) + _GUARD_DIGITS):
        center = (left + right) / 2, (bottom + top) / 2
        bottom_vector, left_vector = (right - x, bottom - y), (left - x, top - y)
    # The edges as complex numbers, rescaled so that a deep zoom fits in floats.
    unit = max(map(abs, bottom_vector + left_vector)) or decimal.Decimal(1)
    bottom_edge, left_edge = (
        complex(dx / unit, dy / unit) for dx, dy in (bottom_vector, left_vector)
    )
    return _convert_parallelogram(center, bottom_edge, left_edge, unit)


def _convert_parallelogram(
    center: tuple[decimal.Decimal, decimal.Decimal],
    bottom_edge: complex,
    left_edge: complex,
    unit: decimal.Decimal,
) -> Location:
    """Return the frame whose edges, from the bottom left corner, are multiples of `unit`."""
    area = (left_edge * bottom_edge.conjugate()).imag
    if not area:
        raise ProdsysError("the view has no area")
    width = math.copysign(abs(bottom_edge), area)  # negative for a mirrored view

    # Rotate the bottom edge on to the real axis. The left edge then gives the height and the skew.
    direction = bottom_edge / width
    left_edge /= direction
    height = unit * decimal.Decimal(left_edge.imag)
    zoom = as_decimal("zoom", f"{UNZOOMED_HEIGHT / height:.15g}")
    rotation = -math.degrees(cmath.phase(direction))
    skew = math.degrees(math.atan(left_edge.real / left_edge.imag))
    stretch = float(f"{SCREEN_ASPECT * left_edge.imag / width:.15g}")
    return Location(center, zoom, rotation, stretch, skew, SCREEN_ASPECT)
