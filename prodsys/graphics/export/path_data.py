"""Formatting of SVG path data."""

from itertools import pairwise

import numpy as np

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel

_MAX_SCALED_COORDINATE = 1e18  # fits in 64 bits
_MAX_NUMBER_LENGTH = 22  # a command or a space, a sign, 19 digits and a decimal point
_MOVE_TO = ord("M")
_LINE_TO = ord("L")
_SPACE = ord(" ")
_MINUS = ord("-")
_DECIMAL_POINT = ord(".")
_ZERO = ord("0")


def format_path_data(points: FloatArray, is_start: BoolArray, digits: int) -> str:
    """Format `points` (n, 2) with `digits` decimals as the `d` attribute of a path element.

    A subpath begins at the first point and wherever `is_start` (n,) is true.

    >>> points = np.array([[0.5, -12.0], [-0.001, 3.256], [1.0, 2.0]])
    >>> format_path_data(points, np.array([False, False, True]), 2)
    'M0.50 -12.00L0.00 3.26M1.00 2.00'
    """
    text = np.empty(_MAX_NUMBER_LENGTH * points.size, np.uint8)
    start = _write_commands(points.ravel(), is_start, digits, text)
    return str(text[start:].data, "ascii")


def format_path_list(
    points: FloatArray, is_start: BoolArray, path_starts: IntArray, digits: int
) -> list[str]:
    """Return the result of `format_path_data` for each of several consecutive paths.

    `path_starts` has the index of each path's first point, at which `is_start` must be true.
    """
    text = format_path_data(points, is_start, digits)
    subpath_offsets = np.flatnonzero(np.frombuffer(text.encode(), np.uint8) == _MOVE_TO)
    first_subpaths = np.cumsum(is_start)[path_starts] - 1
    path_offsets = subpath_offsets[first_subpaths].tolist()
    return [text[start:end] for start, end in pairwise([*path_offsets, len(text)])]


@kernel
def _write_commands(
    coordinates: FloatArray, is_start: BoolArray, digits: int, text: ByteArray
) -> int:
    """Write a moveto or lineto command per point at the end of `text`; return the start offset.

    `coordinates` (2n,) alternate between x and y, and `is_start` (n,) selects moveto. The text is
    written backwards, because division yields the last digit of a number first.
    """
    position, scale = len(text), 10.0**digits
    for index in range(len(coordinates) - 1, -1, -1):
        magnitude = int(min(abs(coordinates[index]) * scale + 0.5, _MAX_SCALED_COORDINATE))
        position = _prepend_fixed_point(text, position, magnitude, digits)
        if coordinates[index] < 0 and magnitude > 0:
            position -= 1
            text[position] = _MINUS

        position -= 1
        if index % 2 == 1:  # a y coordinate
            text[position] = _SPACE
        elif index == 0 or is_start[index // 2]:
            text[position] = _MOVE_TO
        else:
            text[position] = _LINE_TO
    return position


@inner
def _prepend_fixed_point(text: ByteArray, position: int, magnitude: int, digits: int) -> int:
    """Write ``magnitude / 10**digits`` before `position` in `text`; return its start offset."""
    digit_count = 0
    while magnitude or digit_count <= digits:  # at least one digit precedes the decimal point
        if digit_count == digits:
            position -= 1
            text[position] = _DECIMAL_POINT
        position -= 1
        text[position] = _ZERO + magnitude % 10
        magnitude //= 10
        digit_count += 1
    return position
