"""Readers of the text files that a view names: functions, curves, contours and surfaces."""

import re
from typing import Any, NamedTuple

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.validation import check_integer

MAX_SAMPLES = 10_000

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_MAX_MULTIPLICITY = 10
_CURVE_TYPES = ("bspline", "bsplineclosed", "bsplineendpoint")
_SURFACE_VECTORS = {"origin": "CONTACT POINT", "end": "END POINT", "heading": "HEADING", "up": "UP"}


class Spline(NamedTuple):
    """The control points of a cubic B-spline, and the ``key: value`` lines before them."""

    points: FloatArray
    header: dict[str, str]


def parse_numbers(text: str, count: int | None = None) -> list[float]:
    """Parse numbers separated by commas or spaces. With a `count`, any further text is ignored."""
    # A comma within a single number may be a decimal comma.
    tokens = re.findall(r"\S+" if count == 1 else r"[^\s,]+", text.strip().rstrip(",;"))[:count]
    if len(tokens) < (count or 0) or not all(re.fullmatch(_NUMBER, token) for token in tokens):
        expected = "a number" if count == 1 else f"{count or 'only'} numbers"
        raise ProdsysError(f"expected {expected}, got {format_excerpt(text.strip())}")
    if not np.isfinite(numbers := [float(token) for token in tokens]).all():
        raise ProdsysError(f"a number in {format_excerpt(text.strip())} is too large")
    return numbers


def parse_function(text: str) -> Spline:
    """Parse a `.func` file. Its points have shape (n, 2)."""
    header, rows = _split_header(text)
    # Only the newer format has a third column, which is the multiplicity.
    return Spline(_expand_points(rows, header.get("points", ""), 2, "samples" in header), header)


def parse_function_set(text: str) -> list[Spline]:
    """Parse a `.fset` file."""
    preamble, *records = re.split(r"(?im)^[ \t]*fver\b.*", text)
    if (item_count := _find_labelled_numbers(preamble, "items", 1)[0]) != len(records):
        raise ProdsysError(
            f"`items` is {item_count:g}, but the file has {format_count(len(records), 'function')}"
        )
    return [parse_function(record) for record in records]


def parse_contour(text: str) -> Spline:
    """Parse a `.con` file of any version. Its points have shape (n, 3).

    The header's `type` starts with ``bsplineclosed`` or ``c`` if the contour is closed.
    """
    # The oldest format starts with the point count, the dimension and the type on one line.
    if old_header := re.match(r"\s*(\d+)\s+([23])\s+([a-z]+)", text, re.IGNORECASE):
        text = f"points: {old_header[1]}\ntype: {old_header[3]}{text[old_header.end() :]}"
    header, rows = _split_header(text)
    header["type"] = header.get("type", "").lower()
    if old_header and old_header[2] == "2":
        rows = [[*row[:2], 0.0] for row in rows]
    return Spline(_expand_points(rows, header.get("points", ""), 3, not old_header), header)


def is_closed(contour: Spline) -> bool:
    """Return whether `contour` ends where it starts."""
    return contour.header["type"].startswith(("c", "bsplineclosed"))


def sample_curve(curve: Spline, sample_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the arc length at points of `curve`, and those points with shape (n, 3)."""
    from scipy.interpolate import BSpline

    if (curve_type := curve.header["type"]).startswith("b") and curve_type not in _CURVE_TYPES:
        raise ProdsysError(f"the type {format_excerpt(curve_type)} is not supported")

    # A uniform cubic B-spline. Repeating three points closes it, and clamping the knots makes it
    # reach its end points.
    points = np.concatenate([curve.points, curve.points[:3]]) if is_closed(curve) else curve.points
    knots, end = np.arange(-3.0, len(points) + 1), len(points) - 3
    knots = knots.clip(0, end) if curve_type in ("bsplineendpoint", "oe") else knots
    samples = BSpline(knots, points, 3)(np.linspace(0, end, sample_count))

    # Accumulate the chord lengths, and drop the samples that add none.
    lengths = np.linalg.norm(np.diff(samples, axis=0, prepend=samples[:1]), axis=1).cumsum()
    if not lengths[-1] > 0:
        raise ProdsysError("the curve has zero length")
    lengths, indices = np.unique(lengths, return_index=True)
    return lengths, samples[indices]


def parse_surface(text: str, size: float) -> tuple[dict[str, Any], set[float]]:
    """Parse a `.s` file into the parameters of a `bezier` organ, and the colours of its patches.

    A colour is an index, or 0 for the turtle's.
    """
    preamble, *patches = re.split(r"(?im)^[ \t]*(?=TOP\s+COLOR)", text)
    organ: dict[str, Any] = {"shape": "bezier"}
    for name, label in _SURFACE_VECTORS.items():
        organ[name] = tuple(_find_labelled_numbers(preamble, label, 3))
    organ["heading"], organ["up"] = _invert_orientation(organ["heading"], organ["up"])
    (file_size,) = _find_labelled_numbers(preamble, "SIZE", 1)
    if not (file_size and patches):
        raise ProdsysError(f"SIZE is {file_size:g}, and the patch count is {len(patches)}")

    points = [_parse_patch(number, patch) for number, patch in enumerate(patches, 1)]
    colors = {_find_labelled_numbers(patch, "TOP COLOR", 1)[0] for patch in patches}
    return organ | {"points": np.array(points), "scale": size / file_size}, colors


def _parse_patch(number: int, text: str) -> FloatArray:
    """Return the 4 x 4 control points of a bicubic patch, with shape (16, 3)."""
    coordinates, expected = parse_numbers(" ".join(_find_numeric_lines(text))), 4 * 4 * 3
    if len(coordinates) < expected:
        count = format_count(len(coordinates), "coordinate")
        raise ProdsysError(f"patch {number} has {count}, not {expected}")
    # cpfg's first texture coordinate runs from row to row, and an organ's along a row.
    return np.reshape(coordinates[:expected], (4, 4, 3)).swapaxes(0, 1).reshape(-1, 3)


def parse_triangle_surface(text: str, size: float) -> dict[str, Any]:
    """Parse rayshade triangles into the parameters of a `mesh` organ.

    Each vertex is a line of its position, then perhaps its normal and its texture coordinates.
    """
    rows = []
    for index, triangle in enumerate(re.split(r"(?m)^[ \t]*triangle\w*", text)[1:], 1):
        if len(vertices := [parse_numbers(line) for line in _find_numeric_lines(triangle)]) < 3:
            raise ProdsysError(
                f"triangle {index} has {format_count(len(vertices), 'line')} of coordinates, not 3"
            )
        rows += vertices[:3]
    if (column_count := min(map(len, rows), default=0)) < 3:
        raise ProdsysError("expected the word `triangle`, then three lines `x y z`")
    table = np.array([row[:column_count] for row in rows])
    organ = {"shape": "mesh", "vertices": table[:, :3], "triangles": np.arange(len(table))}
    # Columns 3 to 5 are the normal, which is not used.
    return organ | {"scale": size, "uvs": table[:, 6:8] if column_count >= 8 else None}


def _invert_orientation(heading: Any, up: Any) -> list[tuple[float, ...]]:
    """Return the axes of the inverse rotation, as cpfg rotates a surface by the transpose."""
    left = np.cross(heading, up)
    axes = np.array([left, heading, np.cross(left, heading)])
    if not (lengths := np.linalg.norm(axes, axis=1)).all():
        raise ProdsysError(f"HEADING {heading} and UP {up} must not be parallel")
    return [tuple(axis) for axis in (axes.T / lengths)[1:].tolist()]


def _find_labelled_numbers(text: str, label: str, count: int) -> list[float]:
    pattern = r"^[ \t]*" + label.replace(" ", r"\s+") + r"\b(.*)"
    if not (match := re.search(pattern, text, re.IGNORECASE | re.MULTILINE)):
        raise ProdsysError(f"the line `{label}` is missing")
    return parse_numbers(re.sub("[XYZxyz]?:", " ", match[1]), count)


def _find_numeric_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if re.match(r"\s*[-+.\d]", line)]


def _split_header(text: str) -> tuple[dict[str, str], list[list[float]]]:
    pairs = re.findall(r"(?m)^[ \t]*([A-Za-z]+)[ \t]*:(.*)", text)
    rows = [parse_numbers(line) for line in _find_numeric_lines(text)]
    return {key.lower(): value.strip() for key, value in pairs}, rows


def _expand_points(
    rows: list[list[float]], count_text: str, dimension: int, has_multiplicity: bool
) -> FloatArray:
    """Return the control points in `rows`, each repeated as often as its last column says."""
    if not count_text:
        raise ProdsysError("the line `points: n` is missing")
    count = check_integer("points", parse_numbers(count_text, 1)[0], 1, MAX_SAMPLES)
    if len(rows) < count:
        raise ProdsysError(f"`points` is {count}, but there are {len(rows)}")
    points = []
    for row in rows[:count]:
        if not dimension <= len(row) <= dimension + 1:
            raise ProdsysError(
                f"a point has {format_count(len(row), 'number')}; expected {dimension} coordinates"
            )
        multiplicity = row[dimension] if has_multiplicity and len(row) > dimension else 1
        points += [row[:dimension]] * check_integer(
            "a multiplicity", multiplicity, 0, _MAX_MULTIPLICITY
        )
    if len(points) < 4:
        raise ProdsysError(f"a cubic B-spline needs at least 4 points, got {len(points)}")
    return np.array(points)
