"""Variations that scale each cell of a Voronoi diagram, whose sites are hashed from a lattice.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

import itertools
from collections.abc import Callable, Iterator
from math import tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    Vector2,
    compute_norm,
    define_variation,
    from_polar,
    scale_point,
    select_point,
)

SiteLocator = Callable[[Scalar, Scalar], Vector2]  # from a lattice point to its site's offset

_HASH_COEFFICIENTS = (15731, 789221, 1376312589)  # of key**3, key and 1
_MIN_RELATIVE_DISTANCE = 1e-30  # keeps a negative power finite
_NEIGHBOR_OFFSETS = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
_MODULUS = 2.0**31  # of the integer hash
_LOW_HALF = 2**16  # `_multiply_modulo` splits a factor at this power of two
_NOISE_PERIOD = 289  # 17**2, modulo which 34*k**2 + k permutes the integers k
_MAX_SITE_COUNT = 25  # per square of the grid
_MAX_SITE_DISTANCE = 20.0  # if no site is nearer, the origin is used
_NOISE_AMPLITUDE = 0.42  # the displacement of a site per unit of `distort`, in lattice units


@define_variation()
def voron(
    p: VariationInput,
    k: float = 0.99,
    step: float = 0.25,
    num: float = 1,
    xseed: float = 3,
    yseed: float = 7,
) -> Vector2:
    """Scale each Voronoi cell by `k` about its site.

    Each square of a grid with spacing `step` has up to `num` sites, which the seeds position.
    """
    max_count = int(np.clip(num, 1, _MAX_SITE_COUNT))
    home_column, home_row = np.floor(p.x / step), np.floor(p.y / step)
    columns, rows = [home_column + d for d in (-1, 0, 1)], [home_row + d for d in (-1, 0, 1)]

    # Find the nearest site in the 3 x 3 squares around the point.
    site: Vector2 = (0.0, 0.0)
    min_squared_distance: Scalar = _MAX_SITE_DISTANCE**2
    for column, row in itertools.product(columns, rows):
        for x, y, exists in _hash_sites(column, row, max_count, round(xseed), round(yseed)):
            squared_distance = (p.x - step * x) ** 2 + (p.y - step * y) ** 2
            is_nearer = (squared_distance < min_squared_distance) & exists
            site = select_point(is_nearer, (step * x, step * y), site)
            min_squared_distance = np.where(is_nearer, squared_distance, min_squared_distance)

    site_x, site_y = site
    return scale_point(p.w, k * p.x + (1 - k) * site_x, k * p.y + (1 - k) * site_y)


@define_variation(is_additive=True, carries_z=False)
def crackle(
    p: VariationInput,
    cellsize: float = 1,
    power: float = 0.2,
    distort: float = 0,
    scale: float = 1,
    z: float = 0,
) -> Vector2:
    """Sample a disk of Voronoi cells, each rescaled about its site.

    `distort` displaces the sites by noise, which `z` varies. The noise has about the editors'
    amplitude, but other values.
    """
    if not cellsize:
        return 0.0, 0.0

    # Sample a disk with a soft edge, in lattice units of cellsize/2.
    radius = (p.u + p.v) / 2 + (p.q - 0.5) / 4
    x, y = from_polar(radius * 2 / cellsize, tau * p.context.sample_uniform())

    def locate_site(i: Scalar, j: Scalar) -> Vector2:
        """Return the site of lattice point (i, j), relative to the sample."""
        dx, dy = scale_point(_NOISE_AMPLITUDE * distort, *_compute_lattice_noise(i, j, z))
        return i - x + dx, j - y + dy

    # Rescale the sample's offset from its site, so that its relative distance is raised to `power`.
    cell = _find_nearest_cell(locate_site, np.floor(x), np.floor(y))
    contraction = 1 - scale * _compute_relative_distance(locate_site, *cell) ** (power - 1)
    site_x, site_y = locate_site(*cell)
    return scale_point(p.w * cellsize / 2, x + contraction * site_x, y + contraction * site_y)


def _find_nearest_cell(locate_site: SiteLocator, i: Scalar, j: Scalar) -> Vector2:
    """Return the lattice point, (i, j) or a neighbor, whose site is nearest to the sample."""
    nearest, min_distance = (i, j), compute_norm(*locate_site(i, j))
    for di, dj in _NEIGHBOR_OFFSETS:
        distance = compute_norm(*locate_site(i + di, j + dj))
        nearest = select_point(distance < min_distance, (i + di, j + dj), nearest)
        min_distance = np.minimum(distance, min_distance)
    return nearest


def _compute_relative_distance(locate_site: SiteLocator, i: Scalar, j: Scalar) -> Scalar:
    """Return where the sample lies between the site of (i, j), at 0, and its cell's border, at 1.

    This is the largest fraction of the way from the site to its bisector with a neighbor.
    """
    site_x, site_y = locate_site(i, j)
    max_fraction: Scalar = _MIN_RELATIVE_DISTANCE
    for di, dj in _NEIGHBOR_OFFSETS:
        neighbor_x, neighbor_y = locate_site(i + di, j + dj)
        dx, dy = neighbor_x - site_x, neighbor_y - site_y
        fraction = -2 * (site_x * dx + site_y * dy) / (dx * dx + dy * dy)
        max_fraction = np.maximum(max_fraction, fraction)
    return max_fraction


def _compute_lattice_noise(i: Scalar, j: Scalar, z: float) -> Vector2:
    """Return a pseudorandom vector in [-1, 1]^2 for lattice point (i, j), continuous in `z`."""
    # Two rounds of the permutation polynomial, whose products are exact in float32.
    key = (i * (34 * (i % _NOISE_PERIOD) + 1) + j) % _NOISE_PERIOD
    key = key * (34 * key + 1) % _NOISE_PERIOD
    return np.sin(key + 4 * z), np.sin(2.4 * key - 3 * z)  # arbitrary rates decorrelate x and y


def _hash_sites(
    column: Scalar, row: Scalar, max_count: int, xseed: int, yseed: int
) -> Iterator[tuple[Scalar, Scalar, Scalar]]:
    """Yield the x and y in grid units of each possible site of a square, and whether it exists.

    The multipliers of the indices are the plugin's. The first site always exists.
    """
    last_index = max_count * _hash_integer(19 * column + 257 * row + xseed)
    for index in range(max_count):
        x = column + _hash_integer(64 * column + 15 * row + index + xseed)
        y = row + _hash_integer(21 * column + 33 * row + index + yseed)
        yield x, y, index == 0 or last_index >= index


def _hash_integer(key: Scalar) -> Scalar:
    """Map an integer to [0, 1] with the plugin's hash, a cubic polynomial modulo 2^31.

    There are no bitwise operations on floats, so it is exact only for `key` in [-8192, 8191].
    """
    cubic, linear, constant = _HASH_COEFFICIENTS
    mixed = np.where(key < 0, -8191 * key, 8193 * key) % _MODULUS  # (key << 13) ^ key
    factor = (cubic * _multiply_modulo(mixed, mixed) + linear) % _MODULUS
    return (_multiply_modulo(mixed, factor) + constant) % _MODULUS / (_MODULUS - 1)


def _multiply_modulo(left: Scalar, right: Scalar) -> Scalar:
    """Multiply integers below 2^31 modulo 2^31, by 16-bit halves so that no product is rounded."""
    high = np.floor(left / _LOW_HALF)
    low = left - _LOW_HALF * high
    high_product = high * right % (_MODULUS / _LOW_HALF) * _LOW_HALF
    return (high_product + low * right) % _MODULUS
