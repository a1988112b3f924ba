"""Deep zoom of the Mandelbrot set, by iterating each point's difference from a reference orbit.

With z = Z + dz and c = C + dc, an iteration is dz -> (2 Z + dz) dz + dc. When z is nearer to 0
than to Z, the point is *rebased*: it continues from Z[0] = 0 with dz = z, which prevents glitches.

Points of similar |dz| follow the reference as a group until each is rebased. A group shares the
index into the reference, the choice of approximation and one exponent, so its arithmetic is a
vectorized loop in double precision at any depth.

See `reference_orbit` for the approximations and for references.
"""

from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.escape.extended import ZERO_EXPONENT, Extended, normalize, rescale, scale
from prodsys.escape.reference_orbit import (
    ReferenceOrbit,
    Series,
    compute_clearance,
    find_node,
    get_node,
    get_step,
    get_value,
)

_GROUP_SIZE = 256
_MAX_EXPONENT_SPREAD = 4  # of dz within a group
_MAX_GROUP_EXPONENT = -9  # a point with a larger dz is rebased too soon to repay grouping
_MAX_BAILOUT_EXPONENT = 600  # keeps the rescaled bailout finite; no rescaled norm comes near it

# Offsets of the rows of a group: the mantissas of dz and of dc.
_ROW_SIZE = _GROUP_SIZE + 8  # padded so that rows map to different cache sets
_DZ_X, _DZ_Y, _DC_X, _DC_Y, _GROUP_STATE_SIZE = range(0, 5 * _ROW_SIZE, _ROW_SIZE)


class _Points(NamedTuple):
    """The state of each point at its latest rebase, or when it escaped."""

    dc_mantissas: ComplexArray  # (n,), as are the other arrays
    dc_exponent: int
    z_mantissas: ComplexArray  # z equals dz after a rebase; after the escape, z itself, unscaled
    z_exponents: IntArray
    iterations: IntArray  # completed so far
    counts: IntArray  # 0 until the point escapes
    previous_norms: FloatArray  # of z in the iteration before the escape


def iterate_perturbed(
    orbit: ReferenceOrbit, offsets: ComplexArray, exponent: int, max_iterations: int
) -> tuple[IntArray, ComplexArray, FloatArray]:
    """Iterate z^2 + c from 0, where c is the reference's parameter plus ``offsets * 2^exponent``.

    Returns
    -------
    counts : ndarray of shape (n,)
        The iteration in which each point escapes, or 0.
    z_values, previous_norms : ndarray of shape (n,)
        The first value beyond the bailout, and the norm of the value before it.
    """
    z_values, z_exponents = np.zeros_like(offsets), np.full(len(offsets), ZERO_EXPONENT)
    iterations, counts = np.zeros((2, len(offsets)), np.int64)
    norms = np.ones(len(offsets))
    points = _Points(offsets, exponent, z_values, z_exponents, iterations, counts, norms)
    # Each round regroups the unfinished points by the exponent of their dz.
    active = np.arange(len(offsets))
    while True:
        active = active[(counts[active] == 0) & (iterations[active] < max_iterations)]
        if not len(active):
            return counts, z_values, norms
        active = active[np.argsort(z_exponents[active], kind="stable")]
        _advance_points(orbit, points, active, max_iterations)


@kernel(fastmath={"contract", "nnan", "nsz"})
def _advance_points(
    orbit: ReferenceOrbit, points: _Points, active: IntArray, max_iterations: int
) -> None:
    """Advance the `active` points, sorted by exponent, until they are rebased to a small dz."""
    state, members = np.zeros(_GROUP_STATE_SIZE), np.zeros(_GROUP_SIZE, np.int64)
    start = 0
    while start < len(active):
        # Form a group of the next points, rescaled to the exponent of the first.
        size, exponent = 0, points.z_exponents[active[start]]
        for point in active[start : start + _GROUP_SIZE]:
            shift = points.z_exponents[point] - exponent
            if shift > _MAX_EXPONENT_SPREAD:
                break
            _store(state, size, scale(points.z_mantissas[point], shift), points.dc_mantissas[point])
            members[size], size = point, size + 1
        start += size
        _advance_group(orbit, points, state, members[:size], exponent, max_iterations)

    # A point that was rebased to a large dz continues alone.
    for point in active:
        is_running = points.counts[point] == 0 and points.iterations[point] < max_iterations
        if is_running and points.z_exponents[point] > _MAX_GROUP_EXPONENT:
            _advance_point(orbit, points, point, max_iterations)


@inner
def _advance_group(
    orbit: ReferenceOrbit,
    points: _Points,
    state: FloatArray,
    members: IntArray,
    exponent: int,
    max_iterations: int,
) -> None:
    """Follow the reference from Z[0] until every member has escaped or been rebased.

    Lane i of `state` holds point ``members[i]``, whose dz is its mantissa times 2^`exponent`.
    """
    size, index = len(members), 0
    dz_bound = exponent + _MAX_EXPONENT_SPREAD + 1  # |dz| < 2^dz_bound
    while size:
        # Apply the longest valid approximation, or else one exact iteration.
        node, span = find_node(orbit, index, dz_bound)
        series = get_node(orbit, node) if node else get_step(orbit, index)
        exponent, dz_bound = _apply_series(
            series, state, size, exponent, dz_bound, points.dc_exponent
        )
        index += span
        # A member can escape or need rebasing only if it may reach 0 or the bailout.
        if dz_bound >= compute_clearance(orbit, index) or index == len(orbit.values) - 1:
            size = _remove_members(
                orbit, points, state, members[:size], index, exponent, dz_bound, max_iterations
            )


@inner
def _remove_members(
    orbit: ReferenceOrbit,
    points: _Points,
    state: FloatArray,
    members: IntArray,
    index: int,
    exponent: int,
    dz_bound: int,
    max_iterations: int,
) -> int:
    """Remove the members that escape or are rebased at Z[index]; return the group's new size."""
    # Scale Z and dz by one exponent to form z = Z + dz, and the bailout to match.
    reference_value = get_value(orbit, index)
    shared_exponent = max(reference_value.exponent, dz_bound)
    reference = rescale(reference_value, shared_exponent)
    max_norm = scale(orbit.max_norm + 0j, min(-2 * shared_exponent, _MAX_BAILOUT_EXPONENT)).real

    size, is_at_end = len(members), index == len(orbit.values) - 1
    for lane in range(size - 1, -1, -1):  # backward, as the last lane fills each vacancy
        dz = scale(_load(state, _DZ_X + lane), exponent - shared_exponent)
        z = reference + dz
        norm = _compute_norm(z)
        # The factor 2 also rebases where Z is 0, which bounds the spread within the group.
        if norm > max_norm or norm < 2 * _compute_norm(dz) or is_at_end:
            point, size = members[lane], size - 1
            points.iterations[point] += index
            rebased = normalize(Extended(z, shared_exponent))
            points.z_mantissas[point], points.z_exponents[point] = rebased
            if norm > max_norm and points.iterations[point] <= max_iterations:
                z, c = scale(z, shared_exponent), orbit.values[1] + _get_dc(points, point)
                _record_escape(points, point, z, abs(z - c))  # z - c is the previous z squared
            members[lane] = members[size]
            _store(state, lane, _load(state, _DZ_X + size), _load(state, _DC_X + size))
    return size


@inner
def _apply_series(
    series: Series, state: FloatArray, size: int, exponent: int, dz_bound: int, dc_exponent: int
) -> tuple[int, int]:
    """Map each dz through `series`; return the group's new exponent and bound on log2 |dz|.

    The new dz is a dz + b dc + c dz² + d dz dc + e dc², for the first `size` lanes of `state`.
    """
    a, b, c, d, e = series
    # Folding all exponents into the factors, relative to that of the largest term, leaves plain
    # doubles for the loop.
    shared_exponent = max(
        a.exponent + dz_bound, b.exponent + dc_exponent, c.exponent + 2 * dz_bound
    )
    dz_factor = scale(a.mantissa, a.exponent + exponent - shared_exponent)
    dc_factor = scale(b.mantissa, b.exponent + dc_exponent - shared_exponent)
    dz_dz_factor = scale(c.mantissa, c.exponent + 2 * exponent - shared_exponent)
    dz_dc_factor = scale(d.mantissa, d.exponent + exponent + dc_exponent - shared_exponent)
    dc_dc_factor = scale(e.mantissa, e.exponent + 2 * dc_exponent - shared_exponent)

    max_norm = 0.0
    for lane in range(size):
        dz, dc = _load(state, _DZ_X + lane), _load(state, _DC_X + lane)
        dc_terms = _multiply_add(_multiply_add(dc_dc_factor, dc, dc_factor), dc, 0j)
        factor = _multiply_add(dz_dz_factor, dz, _multiply_add(dz_dc_factor, dc, dz_factor))
        dz = _multiply_add(factor, dz, dc_terms)
        state[_DZ_X + lane], state[_DZ_Y + lane] = dz.real, dz.imag
        norm = _compute_norm(dz)
        max_norm = norm if norm > max_norm else max_norm
    if max_norm == 0:
        return ZERO_EXPONENT, ZERO_EXPONENT
    norm_exponent = normalize(Extended(max_norm + 0j, 0)).exponent
    return shared_exponent, shared_exponent + norm_exponent // 2 + 1


@inner
def _advance_point(orbit: ReferenceOrbit, points: _Points, point: int, max_iterations: int) -> None:
    """Iterate one point in double precision, until it escapes or is rebased to a small dz."""
    z = dz = scale(points.z_mantissas[point], points.z_exponents[point])
    dc, reference, index = _get_dc(points, point), 0j, 0
    norm = previous_norm = _compute_norm(z)
    count = points.iterations[point]
    while count < max_iterations and norm <= orbit.max_norm:
        # dz -> (2 Z + dz) dz + dc, where Z + z is 2 Z + dz.
        dz, index, count = _multiply_add(reference + z, dz, dc), index + 1, count + 1
        reference = orbit.values[np.uint64(index)]
        z = reference + dz
        previous_norm, norm = norm, _compute_norm(z)
        if norm < _compute_norm(dz) or index == len(orbit.values) - 1:  # rebase
            dz, reference, index = z, 0j, 0
            if norm < 4.0**_MAX_GROUP_EXPONENT:
                break
    points.iterations[point] = count
    points.z_mantissas[point], points.z_exponents[point] = normalize(Extended(z, 0))
    if norm > orbit.max_norm:
        _record_escape(points, point, z, previous_norm)


@inner
def _record_escape(points: _Points, point: int, z: complex, previous_norm: float) -> None:
    points.counts[point], points.z_mantissas[point] = points.iterations[point], z
    points.previous_norms[point] = previous_norm


@inner
def _get_dc(points: _Points, point: int) -> complex:
    return scale(points.dc_mantissas[point], points.dc_exponent)


@inner
def _load(state: FloatArray, offset: int) -> complex:
    return complex(state[np.uint64(offset)], state[np.uint64(offset + _ROW_SIZE)])


@inner
def _store(state: FloatArray, lane: int, dz: complex, dc: complex) -> None:
    state[_DZ_X + lane], state[_DZ_Y + lane] = dz.real, dz.imag
    state[_DC_X + lane], state[_DC_Y + lane] = dc.real, dc.imag


@inner
def _compute_norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inner
def _multiply_add(z: complex, w: complex, addend: complex) -> complex:
    """Return z w + addend, in an order that contracts to four fused multiply-adds."""
    real = addend.real + z.real * w.real - z.imag * w.imag
    return complex(real, addend.imag + z.real * w.imag + z.imag * w.real)
