"""Evaluation of JWildfire's motion curves on affine coefficients, at the flame's ``frame``."""

import re

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import format_value
from prodsys.core.validation import check_integer
from prodsys.formats.flam3.attributes import Attributes, is_disabled, read_number, read_numbers

# The switch of the curve for one entry of the 3 x 2 matrix `coefs` or `post`.
_CURVE_SWITCH = re.compile(r"(xy(post)?coeff([012])([01])curve)_enabled")
_SAMPLES_PER_SEGMENT = 32
# Maps four control points to the coefficients of 1, t, t^2 and t^3.
_CATMULL_ROM_BASIS = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def apply_motion_curves(attributes: Attributes, frame: float) -> Attributes:
    """Return an xform's attributes with these curves disabled, and their values filled in."""
    result = dict(attributes)
    for switch, text in attributes.items():
        if (match := _CURVE_SWITCH.fullmatch(switch)) and not is_disabled(text):
            curve_name, is_post, row, column = match.groups()
            name = "post" if is_post else "coefs"
            values = list(read_numbers(result, name, [1, 0, 0, 1, 0, 0], count=6))
            values[2 * int(row) + int(column)] = _evaluate_curve(attributes, curve_name, frame)
            result |= {name: " ".join(map(format_value, values)), switch: "false"}
    return result


def _evaluate_curve(attributes: Attributes, name: str, frame: float) -> float:
    """Evaluate the polyline or Catmull-Rom spline through the key frames of the curve `name`."""
    kind = attributes.get(f"{name}_interpolation", "SPLINE").upper()
    if kind not in ("LINEAR", "SPLINE"):
        raise ProdsysError(f"{name}_interpolation={format_excerpt(kind)} is not supported")
    count = read_number(attributes, f"{name}_point_count")
    indices = range(check_integer(f"{name}_point_count", count, 1, len(attributes)))
    points = np.array(
        [[read_number(attributes, f"{name}_{axis}{i}") for axis in "xy"] for i in indices]
    )
    if kind == "SPLINE" and len(points) > 2:
        padded = np.pad(points, [(1, 1), (0, 0)], mode="edge")
        powers = np.vander(np.linspace(0, 1, _SAMPLES_PER_SEGMENT), 4, increasing=True)
        weights = powers @ _CATMULL_ROM_BASIS
        points = np.concatenate([weights @ padded[i : i + 4] for i in indices[:-1]])
    return float(np.interp(frame, *points.T))
