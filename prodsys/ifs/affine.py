"""Affine maps: coefficients, notation, random sampling and mutation."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.expressions import (
    Call,
    Expression,
    Name,
    collect_names,
    format_number,
    parse_expressions,
)
from prodsys.core.expressions.evaluator import check_expression, evaluate_finite

DIMENSIONS_BY_LENGTH = {6: 2, 12: 3}
MAX_MUTATED_NORM = 0.95
_LOG10_SIGMA_RANGE = (-2.3, -0.7)  # of a mutation
_MIN_RELATIVE_AREA = 0.04  # of the mean, so that a singular map still gets points
_MAX_COEFFICIENT = 1e100  # products of a few coefficients stay finite


class AffineMap(tuple[float, ...]):
    """The coefficients of an affine map: the matrix in row-major order, then the translation.

    >>> print(AffineMap([0.5, 0, -1, 0.25, 0, -2]))
    0.5*x, -x + 0.25*y - 2
    """

    __slots__ = ()

    @classmethod
    def from_parts(cls, linear: FloatArray, translation: FloatArray) -> Self:
        """Create a map from a (d, d) matrix and a (d,) vector."""
        return cls([*linear.ravel().tolist(), *translation.tolist()])

    @classmethod
    def from_expressions(
        cls,
        variables: Sequence[str],
        results: Sequence[Expression],
        nonlinear_hint: str = "nonlinear maps need `kind: flame`",
    ) -> Self:
        """Create a map from one expression per coordinate; each must be affine in `variables`."""
        if len(results) != len(variables):
            raise ProdsysError(
                f"expected {len(variables)} expressions after the arrow, got {len(results)}; "
                "commas separate them, and decimals take a point"
            )
        for result in results:
            check_expression(result, variables)
        with np.errstate(all="ignore"):
            matrix = np.array([_extract_row(each, variables, nonlinear_hint) for each in results])
        check_coefficients(matrix)
        return cls.from_parts(matrix[:, :-1], matrix[:, -1])

    @property
    def dimensions(self) -> int:
        """The number of coordinates: 2 or 3."""
        return DIMENSIONS_BY_LENGTH[len(self)]

    @property
    def linear(self) -> FloatArray:
        """The matrix, with shape (d, d)."""
        return np.reshape(self[: -self.dimensions], (self.dimensions, -1))

    @property
    def translation(self) -> FloatArray:
        """The translation, with shape (d,)."""
        return np.array(self[-self.dimensions :])

    def _get_augmented_rows(self) -> list[tuple[float, ...]]:
        """Return each row of the matrix, followed by its element of the translation."""
        size = self.dimensions
        return [(*self[row * size : (row + 1) * size], self[row - size]) for row in range(size)]

    def __call__(self, point: Sequence[float]) -> list[float]:
        """Return the image of `point`, summed in the same order as in the chaos game kernel."""
        image = []
        for *factors, total in self._get_augmented_rows():
            for factor, coordinate in zip(factors, point, strict=True):
                total += factor * coordinate
            image.append(total)
        return image

    def __str__(self) -> str:
        return ", ".join(map(_format_row, self._get_augmented_rows()))


def parse_coordinates(text: str) -> Sequence[Expression]:
    """Parse one expression per coordinate, as ``a, b`` or ``(a, b)``, in any letter case."""
    match expressions := parse_expressions(text.lower()):
        case [Call(",", coordinates)]:
            return coordinates
    return expressions


def check_coefficients(coefficients: FloatArray) -> None:
    """Raise `ProdsysError` if a coefficient is not finite or is too large."""
    if (is_invalid := ~(np.abs(coefficients) <= _MAX_COEFFICIENT)).any():
        raise ProdsysError(
            f"a coefficient must be finite and at most {_MAX_COEFFICIENT:g} in magnitude, "
            f"got {coefficients[is_invalid][0]:g}"
        )


def create_rotation(angle: float) -> FloatArray:
    """Return the (2, 2) matrix of a rotation by `angle` radians."""
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def to_homogeneous(maps: FloatArray) -> FloatArray:
    """Convert rows (n, 6) or (n, 12) to matrices (n, 4, 4). A 2D map sends z to 0."""
    size = DIMENSIONS_BY_LENGTH[maps.shape[1]]
    matrices = np.zeros((len(maps), 4, 4))
    matrices[:, :size, :size] = maps[:, :-size].reshape(-1, size, size)
    matrices[:, :size, 3] = maps[:, -size:]
    matrices[:, 3, 3] = 1
    return matrices


def compute_area_weights(maps: FloatArray) -> FloatArray:
    """Return probabilities proportional to ``|det|``, with a floor for singular maps."""
    size = DIMENSIONS_BY_LENGTH[maps.shape[1]]
    areas = np.abs(np.linalg.det(maps[:, :-size].reshape(-1, size, size)))
    areas = np.maximum(areas, _MIN_RELATIVE_AREA * areas.mean() or 1)
    return np.asarray(areas / areas.sum())


def sample_affine_map(
    rng: np.random.Generator, singular_values: FloatArray, fixed_point: FloatArray
) -> AffineMap:
    """Sample a map with the given singular values and fixed point, and random singular vectors."""
    left, right = (_sample_orthogonal_matrix(rng, len(singular_values)) for _ in range(2))
    linear = left @ np.diag(singular_values) @ right
    return AffineMap.from_parts(linear, fixed_point - linear @ fixed_point)


def perturb_affine_map(
    original: AffineMap,
    rng: np.random.Generator,
    center: FloatArray,
    extent: float,
    sigma: float | None = None,
) -> AffineMap:
    """Return a contraction near `original`, for an attractor of size `extent` around `center`.

    `sigma` is the standard deviation of the noise; by default it is sampled log-uniformly.
    """
    sigma = sigma or 10 ** rng.uniform(*_LOG10_SIGMA_RANGE)
    linear = original.linear + rng.normal(0, sigma, original.linear.shape)
    linear *= min(1.0, MAX_MUTATED_NORM / float(np.linalg.norm(linear, 2)))
    image = original(center.tolist()) + rng.normal(0, sigma * extent, len(center))
    return AffineMap.from_parts(linear, image - linear @ center)


def _sample_orthogonal_matrix(rng: np.random.Generator, dimensions: int) -> FloatArray:
    """Sample from the Haar measure on the orthogonal group."""
    q, r = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))
    return np.asarray(q * np.sign(r.diagonal()))


def _extract_row(expression: Expression, variables: Sequence[str], hint: str) -> FloatArray:
    """Return the coefficient of each variable and the constant term, exactly for a plain sum."""

    def is_constant(node: Expression) -> bool:
        return collect_names(node).isdisjoint(variables)

    def extract(node: Expression) -> FloatArray:
        match node:
            case _ if is_constant(node):
                return np.append(np.zeros(len(variables)), evaluate_finite(node, {}))
            case Name(name):
                return np.array([*(name == other for other in variables), 0], dtype=np.float64)
            case Call("-", (operand,)):
                return -extract(operand)
            case Call("+", (left, right)):
                return extract(left) + extract(right)
            case Call("-", (left, right)):
                return extract(left) - extract(right)
            case Call("*", (left, right)) if is_constant(left):
                return extract(right) * float(extract(left)[-1])
            case Call("*", (left, right)) if is_constant(right):
                return extract(left) * float(extract(right)[-1])
            case Call("/", (left, right)) if is_constant(right):
                return extract(left) / float(extract(right)[-1])
        raise ProdsysError(f"{format_excerpt(node)} is not affine (a*x + b*y + e); {hint}")

    return extract(expression)


def _format_row(row: Sequence[float]) -> str:
    """Format an augmented row as a sum without its zero terms, such as ``-x + 0.25*y - 2``."""
    text = ""
    for factor, name in zip(row, [*"xyz"[: len(row) - 1], ""], strict=True):
        if factor:
            term = f"{format_number(math.fabs(factor))}*{name}".removesuffix("*").removeprefix("1*")
            text += f" - {term}" if factor < 0 else f" + {term}"
    return ("-" if text.startswith(" -") else "") + (text[3:] or "0")
