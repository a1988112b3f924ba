"""The multiprecision orbit that a deep zoom is perturbed from, and its approximations.

A bilinear approximation (BLA) maps the differences dz from the orbit and dc from its parameter
over many iterations at once. Ours keep the second-order terms as well, which squares the error.

References
----------
K. I. Martin, "Superfractalthing maths", 2013.
C. Heiland-Allen, "Deep zoom theory and practice (again)", 2022, after Zhuoran's methods.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import ComplexArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.escape.extended import ZERO_EXPONENT, Extended, add, multiply, normalize
from prodsys.escape.location import PixelGrid

LEAF_SPAN = 4  # the iterations of the shortest approximation

_LOG_TOLERANCE = -23  # log2 of the largest |dz / Z| within an approximation
_CLEARANCE_MARGIN = 2  # |dz| stays this many binary orders below the clearance
_GUARD_BITS = 96  # of precision beyond one pixel step, for the rounding errors
_MIN_EXPONENT = -1000  # smaller values of the orbit are stored with a separate exponent
_CHUNK_LENGTH = 4096  # iterations between reports of progress
_ONE, _ZERO = Extended(1 + 0j, 0), Extended(0j, ZERO_EXPONENT)


class Series(NamedTuple):
    """The map dz -> a dz + b dc + c dz² + d dz dc + e dc²."""

    a: Extended
    b: Extended
    c: Extended
    d: Extended
    e: Extended


class ReferenceOrbit(NamedTuple):
    """An orbit Z of z^2 + C from 0, and a binary tree of approximations in in-order layout.

    Node n has the width w = n & -n, in leaves. It spans w * LEAF_SPAN iterations from
    Z[1 + (n - w) * LEAF_SPAN / 2].
    """

    values: ComplexArray  # (length,): Z is values * 2^exponents
    exponents: IntArray  # (length,): 0 unless Z would underflow
    max_norm: float
    coefficients: ComplexArray  # (nodes, 5): the mantissas of a `Series`
    coefficient_exponents: IntArray  # (nodes, 5)
    radii: IntArray  # (nodes,): a node is valid while the exponent of dz is below this


def compute_reference_orbit(grid: PixelGrid, max_norm: float, length: int) -> ReferenceOrbit:
    """Iterate the center of `grid` until it escapes, or for `length` iterations."""
    column_step, row_step = abs(grid.column_step), abs(grid.row_step)
    _, step_exponent = math.frexp(min(column_step, row_step))
    precision = _GUARD_BITS + max(0, -grid.exponent - step_exponent)
    values, exponents = _iterate_multiprecision(grid.center, precision, max_norm, length)

    node_count = max(len(values) - 2, 0) // LEAF_SPAN * 2  # the leaves have the odd numbers
    shape = node_count, len(Series._fields)
    tree = np.zeros(shape, complex), np.zeros(shape, np.int64), np.full(node_count, ZERO_EXPONENT)
    orbit = ReferenceOrbit(values, exponents, max_norm, *tree)
    max_offset = column_step * grid.width + row_step * grid.height
    _build_tree(orbit, grid.exponent + math.frexp(max_offset)[1])
    return orbit


def _iterate_multiprecision(
    center: tuple[Decimal, Decimal], precision: int, max_norm: float, length: int
) -> tuple[ComplexArray, IntArray]:
    """Return the `values` and `exponents` of the orbit, computed with `precision` bits."""
    import gmpy2

    tiny_exponents: dict[int, int] = {}  # by index

    def iterate_orbit(c: Any) -> Iterator[complex]:
        """Yield the mantissas from Z[1] to the first beyond the bailout."""
        z, radius, min_modulus = gmpy2.mpc(0), math.sqrt(max_norm), 2.0**_MIN_EXPONENT
        for index in count(1):
            z = z * z + c
            value = complex(z)
            if (modulus := abs(value)) < min_modulus and z:
                # Scale z up to about 2^_MIN_EXPONENT only, so the mantissa stays negligible.
                tiny_exponents[index] = exponent = gmpy2.get_exp(abs(z)) - _MIN_EXPONENT
                value = complex(gmpy2.mul_2exp(z, -exponent))
            yield value
            if modulus > radius:
                return

    chunks = [np.zeros(1, np.complex128)]
    task = progress.track_task("Computing the reference orbit", length)
    with gmpy2.context(precision=precision), task as advance:
        c = gmpy2.mpc(*(gmpy2.mpfr(str(part)) for part in center))
        orbit = islice(iterate_orbit(c), length)
        while chunk := list(islice(orbit, _CHUNK_LENGTH)):
            chunks.append(np.array(chunk))
            advance(len(chunk))
    values = np.concatenate(chunks)
    exponents = np.zeros(len(values), np.int64)
    exponents[list(tiny_exponents)] = list(tiny_exponents.values())
    return values, exponents


@inner
def get_value(orbit: ReferenceOrbit, index: int) -> Extended:
    """Return Z[index]."""
    return normalize(Extended(orbit.values[index], orbit.exponents[index]))


@inner
def compute_clearance(orbit: ReferenceOrbit, index: int) -> int:
    """Return the exponent of the distance from Z[index] to 0 or, if nearer, to the bailout."""
    z = orbit.values[index]
    distance = math.sqrt(orbit.max_norm) - math.sqrt(z.real * z.real + z.imag * z.imag)
    to_bailout = normalize(Extended(max(distance, 0.0) + 0j, 0))
    return min(get_value(orbit, index).exponent, to_bailout.exponent)


@inner
def get_step(orbit: ReferenceOrbit, index: int) -> Series:
    """Return the exact series of the iteration from Z[index]: 2 Z dz + dc + dz²."""
    mantissa, exponent = get_value(orbit, index)
    return Series(Extended(mantissa, exponent + 1), _ONE, _ONE, _ZERO, _ZERO)


@inner
def get_node(orbit: ReferenceOrbit, node: int) -> Series:
    """Return the series of a node."""
    mantissas, exponents = orbit.coefficients[node], orbit.coefficient_exponents[node]
    return Series(
        Extended(mantissas[0], exponents[0]),
        Extended(mantissas[1], exponents[1]),
        Extended(mantissas[2], exponents[2]),
        Extended(mantissas[3], exponents[3]),
        Extended(mantissas[4], exponents[4]),
    )


@inner
def find_node(orbit: ReferenceOrbit, index: int, exponent: int) -> tuple[int, int]:
    """Return the longest node from Z[index] that is valid for |dz| < 2^`exponent`, and its span.

    If there is none, the node is 0 and the span is 1.
    """
    node, span, width = 0, 1, 1
    first_node = (index - 1) // LEAF_SPAN * 2
    # A node of this width starts at Z[index] only if index - 1 is a multiple of its span.
    while index and (index - 1) & (width * LEAF_SPAN - 1) == 0:
        if first_node + width >= len(orbit.radii) or exponent >= orbit.radii[first_node + width]:
            break
        node, span, width = first_node + width, width * LEAF_SPAN, 2 * width
    return node, span


@kernel
def _build_tree(orbit: ReferenceOrbit, dc_exponent: int) -> None:
    """Compose each node from iterations or from two children, for |dc| < 2^dc_exponent.

    The tree is filled level by level from the leaves. Radii are binary exponents, so a division by
    a coefficient is a subtraction of its exponent.
    """
    width = 1
    while width < len(orbit.radii):
        for node in range(width, len(orbit.radii) - width + 1, 2 * width):
            # Start from the identity, which is valid for |dz| < 1.
            series, radius = Series(_ONE, _ZERO, _ZERO, _ZERO, _ZERO), 0
            for part in range(LEAF_SPAN if width == 1 else 2):
                following, next_radius = _get_part(orbit, node, width, part)
                # The next part's radius limits the linear terms, |a dz + b dc|.
                is_reachable = series.b.exponent + dc_exponent < next_radius  # for dz = 0
                next_radius = next_radius - series.a.exponent if is_reachable else ZERO_EXPONENT
                series, radius = _compose(series, following), min(radius, next_radius)
            orbit.radii[node] = radius
            for term, (mantissa, exponent) in enumerate(series):
                orbit.coefficients[node, term] = mantissa
                orbit.coefficient_exponents[node, term] = exponent
        width *= 2


@inner
def _get_part(orbit: ReferenceOrbit, node: int, width: int, part: int) -> tuple[Series, int]:
    """Return the series and the radius of a child of `node` or, in a leaf, of an iteration."""
    if width > 1:
        child = node - width // 2 + part * width
        return get_node(orbit, child), orbit.radii[child]
    # In one iteration, dz must stay small beside Z, and z clear of 0 and the bailout.
    index = 1 + node // 2 * LEAF_SPAN + part
    series = get_step(orbit, index)
    clearance = compute_clearance(orbit, index) - _CLEARANCE_MARGIN
    return series, min(clearance, series.a.exponent + _LOG_TOLERANCE)


@inner
def _compose(first: Series, second: Series) -> Series:
    """Substitute `first` for dz in `second`, up to the second order."""
    (a1, b1, c1, d1, e1), (a2, b2, c2, d2, e2) = first, second
    c2_b1 = multiply(c2, b1)
    shared = add(c2_b1, d2)  # occurs in the coefficients of dz dc and of dc²
    return Series(
        normalize(multiply(a2, a1)),
        normalize(add(multiply(a2, b1), b2)),
        normalize(add(multiply(a2, c1), multiply(multiply(c2, a1), a1))),
        normalize(add(multiply(a2, d1), multiply(add(shared, c2_b1), a1))),
        normalize(add(add(multiply(a2, e1), multiply(shared, b1)), e2)),
    )
