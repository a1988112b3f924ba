"""Graphical functions: curves through or near control points, which expressions call by name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import Call, Expression, Number, make_call
from prodsys.core.expressions.evaluator import Variables, check_expression, evaluate_finite
from prodsys.core.validation import check_choice

KINDS = ("spline", "polyline")

_SAMPLES_PER_SPAN = 512  # linear interpolation between them errs by about 1e-6 of the range
_MAX_SAMPLES = 1 << 16
_MAX_OVERHANG = 0.01  # how far x may decrease along a curve, as a fraction of its range


@dataclass(frozen=True, init=False)
class GraphicalFunction:
    """A function y(x) that control points define. Outside their range of x it is constant.

    Parameters
    ----------
    points : array_like, shape (n, 2)
        At least two control points, from left to right.
    kind : {"spline", "polyline"}, default "spline"
        A cubic B-spline with uniform, clamped knots, which starts and ends at a control point, or
        straight lines through all of them. With fewer than four points, the degree is lower.

    Raises
    ------
    ProdsysError
        If the points do not define a function of x.

    Examples
    --------
    >>> growth = GraphicalFunction([(0, 0), (0.5, 0), (0.5, 1), (1, 1)])
    >>> growth([-1, 0.25, 0.5, 2]).round(3)
    array([0.   , 0.106, 0.5  , 1.   ])
    """

    points: tuple[tuple[float, float], ...]
    kind: str

    def __init__(self, points: ArrayLike, kind: str = "spline") -> None:
        try:
            array = np.asarray(points, dtype=np.float64)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.shape[1:] != (2,) or len(array) < 2 or not np.isfinite(array).all():
            raise ProdsysError(
                f"points must be two or more finite pairs (x, y), got {format_excerpt(points)}"
            )
        object.__setattr__(self, "points", tuple(map(tuple, array.tolist())))
        object.__setattr__(self, "kind", check_choice("kind", kind, KINDS))
        x = self._sample_curve()[:, 0]
        if not (np.maximum.accumulate(x) - x).max() < _MAX_OVERHANG * (x[-1] - x[0]):
            raise ProdsysError(f"points must go from left to right, got x = {array[:, 0].tolist()}")

    @cached_property
    def table(self) -> FloatArray:
        """Samples of the curve with shape (2, m): x, which never decreases, and y."""
        x, y = self._sample_curve().T
        return np.array([np.maximum.accumulate(x), y])

    def __call__(self, x: ArrayLike) -> FloatArray:
        """Evaluate the function.

        Parameters
        ----------
        x : array_like
            The arguments.

        Returns
        -------
        ndarray
            The values, with the shape of `x`.
        """
        return np.asarray(np.interp(np.asarray(x, np.float64), self.table[0], self.table[1]))

    def _sample_curve(self) -> FloatArray:
        points = np.array(self.points)
        if self.kind == "polyline":
            return points
        degree = min(3, len(points) - 1)
        span_count = len(points) - degree
        knots = np.clip(np.arange(-degree, len(points) + 1), 0, span_count)
        samples_per_span = max(min(_SAMPLES_PER_SPAN, _MAX_SAMPLES // span_count), 4)
        t = np.linspace(0, span_count, span_count * samples_per_span + 1)[:, None]
        # De Boor's algorithm; importing scipy.interpolate takes longer than drawing most plants.
        indices = np.minimum(t.astype(int), span_count - 1) + np.arange(degree + 1)
        values = points[indices]
        for level in range(degree, 0, -1):
            indices = indices[:, 1:]
            weights = (t - knots[indices]) / (knots[indices + level] - knots[indices])
            values = values[:, :-1] + weights[..., None] * np.diff(values, axis=1)
        values[-1] = points[-1]
        return np.asarray(values[:, 0])


def build_function(definition: Expression, constants: Variables) -> GraphicalFunction:
    """Evaluate ``spline((x, y), ...)`` or ``polyline((x, y), ...)``."""
    if not (isinstance(definition, Call) and definition.function in KINDS):
        raise ProdsysError(
            "expected control points, as in `spline((0, 0), (0.5, 1), (1, 0))` or `polyline(...)`, "
            f"got {format_excerpt(definition)}"
        )
    points = []
    for point in definition.arguments:
        if not (isinstance(point, Call) and point.function == "," and len(point.arguments) == 2):
            raise ProdsysError(f"a control point is a pair (x, y), got {format_excerpt(point)}")
        for coordinate in point.arguments:
            check_expression(coordinate, constants)
        points.append([float(evaluate_finite(each, constants)) for each in point.arguments])
    return GraphicalFunction(points, definition.function)


def convert_to_expression(function: GraphicalFunction) -> Expression:
    """Return the expression from which `build_function` creates `function`."""
    pairs = (make_call(",", Number(x), Number(y)) for x, y in function.points)
    return make_call(function.kind, *pairs)
