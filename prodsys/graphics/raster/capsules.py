"""Ray casting of tapered capsules into a depth buffer.

A capsule is the volume that a sphere sweeps while its centre and its radius change linearly with a
parameter t from 0 to 1. One ray is cast for each sample of the capsule's footprint, a 2D capsule
that contains its image.
"""

import math
from typing import NamedTuple

from prodsys.core.arrays import FloatArray
from prodsys.core.jit.borrowing import borrow_arrays
from prodsys.core.kernels import inner, kernel
from prodsys.graphics.raster.depth_buffer import (
    MIN_DIVISOR,
    DepthBuffer,
    Lens,
    compute_divisor,
    compute_eye_direction,
    get_sample_range,
    pack_surface,
)
from prodsys.graphics.raster.pixels import PackedColors
from prodsys.graphics.raster.texturing import (
    TextureAtlas,
    multiply_colors,
    sample_texture,
    select_level,
)
from prodsys.graphics.raster.transparency import is_masked
from prodsys.graphics.scene import Capsules
from prodsys.graphics.vectors import (
    FAST_MATH,
    Vector,
    add_scaled,
    compute_perpendicular,
    cross,
    dot,
    get_row,
    normalize,
    scale_vector,
    subtract,
    transform_direction,
    transform_point,
)

_TO_EYE = (0.0, 0.0, 1.0)  # in an orthographic buffer
_TEXTURE_SIDE = 6.0  # in radii: a texture wraps once around a capsule
_MIN_QUADRATIC_COEFFICIENT = 1e-9  # in place of 0, where the axis is parallel to the ray
_RGB_MASK = 0xFFFFFF  # clears the alpha channel of a packed colour
_UNBOUNDED_RADIUS = 1e9  # of a footprint that covers any buffer


class _ProjectedCapsule(NamedTuple):
    """A capsule in buffer coordinates."""

    start: Vector
    axis: Vector  # from the start to the end
    radius: float  # at the start
    taper: float  # the change of the radius from the start to the end


class _Footprint(NamedTuple):
    """A 2D capsule from (x, y) to (x + dx, y + dy), in samples."""

    x: float
    y: float
    dx: float
    dy: float
    radius: float


class _RayTerms(NamedTuple):
    """The terms of `_intersect_capsule` that are the same for parallel rays."""

    to_eye: Vector  # the unit vector along the rays
    lateral_axis: Vector  # the component of the capsule's axis that is perpendicular to them
    a: float  # the leading coefficient of the quadratic equation in t
    inverse_a: float
    inclination: float  # of the axis toward the eye


@kernel(fastmath=FAST_MATH)
def rasterize_capsules(
    buffer: DepthBuffer, capsules: Capsules, colors: PackedColors, atlas: TextureAtlas | None
) -> None:
    """Ray-cast `capsules` into `buffer`. No capsule may widen from its start to its end.

    `colors` is indexed by material. If `atlas` is None, the buffer must be orthographic and the
    materials opaque and untextured; Numba then compiles none of those features.
    """
    buffer, capsules, colors = borrow_arrays((buffer, capsules, colors))
    projection, lens, depths, _, _ = buffer
    scale = math.sqrt(dot(get_row(projection, 0), get_row(projection, 0)))
    tube_index = 0  # consecutive joined capsules are one transparent surface
    for index in range(len(capsules.materials)):
        if atlas is not None and not _continues_previous(capsules.endpoints, index):
            tube_index = index
        capsule = _project_capsule(projection, scale, capsules, index)
        start, axis, radius, _ = capsule
        footprint = _Footprint(start[0], start[1], axis[0], axis[1], radius)
        if atlas is not None and lens.inverse_distance:
            if _is_outside_frustum(lens, depths.shape, capsule):
                continue
            footprint = _compute_perspective_footprint(lens, capsule)
        _rasterize_capsule(
            buffer,
            capsules,
            colors,
            borrow_arrays(atlas),
            index,
            tube_index,
            capsule,
            footprint,
            scale,
        )


@inner
def _rasterize_capsule(
    buffer: DepthBuffer,
    capsules: Capsules,
    colors: PackedColors,
    atlas: TextureAtlas | None,
    index: int,
    tube_index: int,
    capsule: _ProjectedCapsule,
    footprint: _Footprint,
    scale: float,
) -> None:
    """Cast a ray at `capsule`, the projection of capsule `index`, for each sample of `footprint`.

    `tube_index` selects the samples that a transparent material omits, and `scale` is the number
    of samples per world unit.
    """
    projection, lens, depths, surfaces, supersampling = buffer
    start, axis, radius, taper = capsule
    material = capsules.materials[index]
    max_depth = start[2] + max(axis[2], 0.0) + radius  # depth increases toward the eye
    terms = _compute_ray_terms(capsule, _TO_EYE)
    top, bottom = _get_rows(footprint, depths.shape)
    for row in range(top, bottom):
        left, right = _get_columns(footprint, row, depths.shape[1])
        for column in range(left, right):
            if depths[row, column] > max_depth:  # early depth test
                continue

            # Intersect the ray through the sample's centre with the capsule.
            offset = (column + 0.5 - start[0], row + 0.5 - start[1], 0.0)
            if atlas is not None and lens.inverse_distance:
                offset, terms = _cast_perspective_ray(lens, capsule, column + 0.5, row + 0.5)
            is_hit, t, radial = _intersect_capsule(capsule, offset, terms)
            depth = start[2] + t * axis[2] + radial[2]

            # Apply the depth test, the near plane and screen-door transparency.
            if not is_hit or depth <= depths[row, column]:
                continue
            if atlas is not None and (
                compute_divisor(lens, depth) < MIN_DIVISOR
                or is_masked(atlas.opacities[material], supersampling, row, column, tube_index)
            ):
                continue
            depths[row, column] = depth

            # Write the G-buffer, which is empty in a shadow map.
            if len(surfaces):
                normal = scale_vector(radial, 1 / (radius + t * taper))
                albedo = colors[material] & _RGB_MASK
                if atlas is not None and atlas.offsets[material] >= 0:
                    hit = scale_vector(add_scaled(radial, t, axis), 1 / scale)
                    u, v = _compute_uv(projection, capsules, index, hit, normal)
                    texel = _sample_material(atlas, material, footprint.radius, u, v)
                    albedo = multiply_colors(albedo, texel)
                surfaces[row, column] = pack_surface(material, normal, albedo)


@inner
def _sample_material(atlas: TextureAtlas, material: int, radius: float, u: float, v: float) -> int:
    """Return the texel at (`u`, `v`) of the mipmap level for a capsule of `radius` samples."""
    level = select_level(atlas.max_levels[material], (_TEXTURE_SIDE * radius) ** 2)
    return sample_texture(atlas.texels, atlas.offsets[material], level, u, v)


@inner
def _project_capsule(
    projection: FloatArray, scale: float, capsules: Capsules, index: int
) -> _ProjectedCapsule:
    """Apply `projection` (3, 4), which multiplies lengths by `scale`, to capsule `index`."""
    start = transform_point(projection, get_row(capsules.endpoints, 2 * index))
    end = transform_point(projection, get_row(capsules.endpoints, 2 * index + 1))
    radius, end_radius = capsules.radii[2 * index] * scale, capsules.radii[2 * index + 1] * scale
    return _ProjectedCapsule(start, subtract(end, start), radius, end_radius - radius)


@inner
def _get_rows(footprint: _Footprint, shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the half-open range of rows that `footprint` covers in a buffer of `shape`."""
    x, y, dx, dy, radius = footprint
    left, right = get_sample_range(x + min(dx, 0.0) - radius, x + max(dx, 0.0) + radius, shape[1])
    if left >= right:
        return 0, 0
    return get_sample_range(y + min(dy, 0.0) - radius, y + max(dy, 0.0) + radius, shape[0])


@inner
def _get_columns(footprint: _Footprint, row: int, width: int) -> tuple[int, int]:
    """Return a half-open range of columns that contains the part of `footprint` in `row`."""
    x, y, dx, dy, radius = footprint
    left, right = min(dx, 0.0) - radius, max(dx, 0.0) + radius
    if abs(dy) > 1:  # a diagonal capsule covers only a part of its box
        center, half_span = (row + 0.5 - y) * dx / dy, radius * (abs(dx / dy) + 1)
        left, right = max(left, center - half_span), min(right, center + half_span)
    return get_sample_range(x + left, x + right, width)


@inner
def _continues_previous(endpoints: FloatArray, index: int) -> bool:
    """Return whether capsule `index` starts where the previous one ends."""
    gap = subtract(get_row(endpoints, 2 * index), get_row(endpoints, 2 * index - 1))
    return dot(gap, gap) == 0


@inner
def _is_outside_frustum(lens: Lens, shape: tuple[int, ...], capsule: _ProjectedCapsule) -> bool:
    """Return whether a side plane excludes `capsule`, whose footprint is loose near the eye."""
    start, axis, radius, _ = capsule
    offset = subtract(start, (lens.column, lens.row, lens.depth + 1 / lens.inverse_distance))
    # The outward normals of the left, top, right and bottom planes, which meet at the eye.
    for outward in (
        (-1.0, 0.0, lens.column * lens.inverse_distance),
        (0.0, -1.0, lens.row * lens.inverse_distance),
        (1.0, 0.0, (shape[1] - lens.column) * lens.inverse_distance),
        (0.0, 1.0, (shape[0] - lens.row) * lens.inverse_distance),
    ):
        normal = normalize(outward)
        if dot(normal, offset) + min(dot(normal, axis), 0.0) > radius:
            return True
    return False


@inner
def _compute_perspective_footprint(lens: Lens, capsule: _ProjectedCapsule) -> _Footprint:
    """Return a 2D capsule that contains the image of `capsule` after the perspective division."""
    start, axis, radius, _ = capsule
    w0, w1 = compute_divisor(lens, start[2]), compute_divisor(lens, start[2] + axis[2])
    w_radius = radius * lens.inverse_distance
    if max(w0, w1) + w_radius <= 0:  # it is behind the eye; a negative radius covers nothing
        return _Footprint(0.0, 0.0, 0.0, 0.0, -1.0)
    if min(w0, w1) - w_radius < MIN_DIVISOR:  # it reaches behind the eye
        return _Footprint(0.0, 0.0, 0.0, 0.0, _UNBOUNDED_RADIUS)
    x0, y0 = (start[0] - lens.column) / w0, (start[1] - lens.row) / w0
    x1, y1 = (start[0] + axis[0] - lens.column) / w1, (start[1] + axis[1] - lens.row) / w1
    # A sphere away from the optical axis projects to an ellipse.
    slope_squared = max(x0 * x0 + y0 * y0, x1 * x1 + y1 * y1) * lens.inverse_distance**2
    image_radius = radius * math.sqrt(1 + slope_squared) / (min(w0, w1) - w_radius)
    return _Footprint(x0 + lens.column, y0 + lens.row, x1 - x0, y1 - y0, image_radius)


@inner
def _compute_ray_terms(capsule: _ProjectedCapsule, to_eye: Vector) -> _RayTerms:
    """Prepare the intersection of `capsule` with rays along the unit vector `to_eye`."""
    axis_z = dot(capsule.axis, to_eye)
    lateral_axis = add_scaled(capsule.axis, -axis_z, to_eye)
    a = dot(lateral_axis, lateral_axis) - capsule.taper * capsule.taper
    if a + axis_z * axis_z <= 0:  # the first sphere contains all others, so t is 0
        return _RayTerms(to_eye, lateral_axis, a, 0.0, 0.0)
    if abs(a) < _MIN_QUADRATIC_COEFFICIENT:
        a = _MIN_QUADRATIC_COEFFICIENT
    return _RayTerms(to_eye, lateral_axis, a, 1 / a, axis_z / math.sqrt(a + axis_z * axis_z))


@inner
def _cast_perspective_ray(
    lens: Lens, capsule: _ProjectedCapsule, x: float, y: float
) -> tuple[Vector, _RayTerms]:
    """Return the `offset` and `terms` of `_intersect_capsule` for the ray through (`x`, `y`)."""
    to_eye = compute_eye_direction(lens, x, y)
    offset = subtract((x, y, lens.depth), capsule.start)
    return add_scaled(offset, -dot(offset, to_eye), to_eye), _compute_ray_terms(capsule, to_eye)


@inner
def _intersect_capsule(
    capsule: _ProjectedCapsule, offset: Vector, terms: _RayTerms
) -> tuple[bool, float, Vector]:
    """Return whether a ray hits `capsule`, the t of the first sphere hit, and its radius vector.

    `offset` is the perpendicular from the capsule's start to the ray. The sphere at t meets the ray
    at the height z where ``a*t^2 - 2*b*t + c + (z - t*axis_z)^2 = 0``; z is largest where this
    equation has a double root in t.
    """
    _, _, radius, taper = capsule
    to_eye, lateral_axis, a, inverse_a, inclination = terms
    b, c = dot(offset, lateral_axis) + radius * taper, dot(offset, offset) - radius * radius
    t = (b + inclination * math.sqrt(max(b * b - a * c, 0.0))) * inverse_a
    t = min(max(t, 0.0), 1.0)

    # Intersect the ray with the sphere at t.
    offset, radius = add_scaled(offset, -t, lateral_axis), radius + t * taper
    discriminant = radius * radius - dot(offset, offset)
    if discriminant <= 0:
        return False, t, offset
    return True, t, add_scaled(offset, math.sqrt(discriminant), to_eye)


@inner
def _compute_uv(
    projection: FloatArray, capsules: Capsules, index: int, hit: Vector, normal: Vector
) -> tuple[float, float]:
    """Return the cylindrical texture coordinates of a point on capsule `index`.

    `hit`, its offset from the capsule's start in world units, and `normal` have the buffer's axes.
    """
    origin, radius = get_row(capsules.endpoints, 2 * index), capsules.radii[2 * index]
    heading = normalize(subtract(get_row(capsules.endpoints, 2 * index + 1), origin))
    axis = normalize(transform_direction(projection, heading))
    side = transform_direction(projection, compute_perpendicular(heading))
    angle = math.atan2(dot(normal, cross(axis, side)), dot(normal, side))
    length = dot(origin, heading) + dot(hit, axis)
    # Rounding the radius lets the texture continue over the segments of a tapering stem.
    return angle / math.tau, length / (math.tau * 2.0 ** math.floor(math.log2(radius) + 0.5))
