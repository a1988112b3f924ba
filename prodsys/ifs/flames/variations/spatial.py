"""Variations that compute z, or that depend on it.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.ifs.flames.variations.base import (
    EPSILON,
    Scalar,
    Stage,
    VariationInput,
    VariationOutput,
    Vector3,
    apply_signed_power,
    compute_sign,
    define_variation,
    from_polar,
    rotate_point,
    sample_root_angle,
    sample_sign,
    scale_point3d,
)
from prodsys.ifs.flames.variations.piecewise import splits
from prodsys.ifs.flames.variations.radial import bubble, loonie


@define_variation()
def linear3d(p: VariationInput) -> Vector3:
    """Return the point unchanged, z included."""
    return scale_point3d(p.w, p.x, p.y, p.z)


@define_variation()
def spherical3d(p: VariationInput) -> Vector3:
    """Invert in the unit sphere."""
    return scale_point3d(p.w / (p.r2 + p.z**2 + EPSILON), p.x, p.y, p.z)


@define_variation()
def spherical3d_wf(p: VariationInput, invert: float = 0, exponent: float = 2) -> Vector3:
    """Divide by a power of the 3D radius; `invert` negates the result."""
    gain = (-p.w if invert else p.w) / (p.r2 + p.z**2 + EPSILON) ** (exponent / 2)
    return scale_point3d(gain, p.x, p.y, p.z)


@define_variation()
def scry_3d(p: VariationInput) -> Vector3:
    """Apply `scry` to the 3D radius."""
    squared_radius = p.r2 + p.z**2
    gain = 1 / (np.sqrt(squared_radius) * (squared_radius + 1 / p.w))
    return scale_point3d(gain, p.x, p.y, _replace_zero_depth(p))


@define_variation()
def foci_3d(p: VariationInput) -> Vector3:
    """Extend `foci` to z."""
    z = _replace_zero_depth(p)
    gain = p.w / (np.cosh(p.x) - np.cos(p.y) * np.cos(z))
    return scale_point3d(gain, np.sinh(p.x), np.sin(p.y), np.sin(z))


@define_variation()
def loonie_3d(p: VariationInput) -> Vector3:
    """Apply `loonie` to the 3D radius, and halve z."""
    z = _replace_zero_depth(p)
    gain, _ = loonie(p._replace(x=1.0, r2=p.r2 + z**2))
    return scale_point3d(gain, p.x, p.y, z / 2)


@define_variation()
def disc3d(p: VariationInput, pi: float = pi) -> Vector3:
    """Apply `disc` with another value for pi, and an elevation that grows with the radius."""
    cosine, sine = from_polar(1.0, pi * p.r)
    return scale_point3d(p.w * p.theta / pi, sine, cosine, p.r * np.cos(p.z))


@define_variation()
def bubble_wf(p: VariationInput) -> Vector3:
    """Apply `bubble`, and negate z at random."""
    x, y, z = bubble(p)
    return x, y, sample_sign(p.u) * z


@define_variation()
def cylinder_apo(p: VariationInput) -> Vector3:
    """Wrap the plane around the y axis."""
    return scale_point3d(p.w, np.sin(p.x), p.y, np.cos(p.x))


@define_variation()
def bubble2(p: VariationInput, x: float = 1, y: float = 1, z: float = 0) -> Vector3:
    """Apply `bubble` to the 3D radius, with a factor for each axis."""
    gain = 4 * p.w / (p.r2 + p.z**2 + 4)
    new_z = p.w * (p.z + compute_sign(p.z) * z) + gain * z * p.z
    return gain * x * p.x, gain * y * p.y, new_z


@define_variation()
def blob3d(p: VariationInput, low: float = 0.3, high: float = 1.2, waves: float = 6) -> Vector3:
    """Apply `blob`, with its sinusoid also as the elevation."""
    wave = np.sin(waves * p.theta)
    gain = low + (high - low) * (1 + wave) / 2
    return scale_point3d(p.w * gain, p.x, p.y, p.r * wave)


@define_variation()
def curl3d(
    p: VariationInput, cx: float = 0, cy: float = 0.05, cz: float = 0.05, flip_y: float = 0
) -> Vector3:
    """Apply a special conformal transformation. `flip_y` negates `cy` in the numerator."""
    r2 = p.r2 + p.z**2
    denominator = r2 * (cx**2 + cy**2 + cz**2) + 2 * (cx * p.x - cy * p.y + cz * p.z) + 1
    signed_cy = cy if flip_y else -cy
    return scale_point3d(p.w / denominator, p.x + cx * r2, p.y + signed_cy * r2, p.z + cz * r2)


@define_variation()
def julia3d(p: VariationInput, power: float = 2) -> Vector3:
    """Take a random root of order `power`, of the 3D radius and the azimuth."""
    z = p.z / abs(power)
    gain = p.w * (p.r2 + z**2) ** ((1 / power - 1) / 2)
    return *from_polar(gain * p.r, sample_root_angle(p.phi, power, p.u)), gain * z


@define_variation()
def julia3dz(p: VariationInput, power: float = 2) -> Vector3:
    """Apply `julian`, and scale z by its local magnification."""
    radius = p.w * p.r2 ** (0.5 / power)
    z = radius * p.z / (p.r * abs(power))
    return *from_polar(radius, sample_root_angle(p.phi, power, p.u)), z


@define_variation()
def lineart3d(
    p: VariationInput, powx: float = 1.35, powy: float = 0.85, powz: float = 1.15
) -> Vector3:
    """Raise the magnitude of each coordinate to a power."""
    return scale_point3d(p.w, *map(apply_signed_power, (p.x, p.y, p.z), (powx, powy, powz)))


@define_variation()
def splits3d(p: VariationInput, x: float = 0.1, y: float = 0.3, z: float = 0.2) -> Vector3:
    """Translate the eight octants apart."""
    new_x, new_y, new_z = splits(p, x, y, z=z)
    return new_x, new_y, new_z if z else p.w * p.z


@define_variation()
def waves2_3d(p: VariationInput, freq: float = 2, scale: float = 1) -> Vector3:
    """Displace each coordinate by a sine of the others."""
    x, y = p.x + scale * np.sin(p.y * freq), p.y + scale * np.sin(p.x * freq)
    return scale_point3d(p.w, x, y, p.z + scale * np.sin((p.x + p.y) / 2 * freq))


@define_variation()
def helix(p: VariationInput, frequency: float = 1, width: float = 0.5) -> Vector3:
    """Translate each horizontal plane along a helix."""
    dx, dy = from_polar(width, tau * frequency * p.z)
    return scale_point3d(p.w, p.x + dx, p.y + dy, p.z)


@define_variation()
def helicoid(p: VariationInput, frequency: float = 1) -> Vector3:
    """Rotate each horizontal plane in proportion to z."""
    return scale_point3d(p.w, *rotate_point(tau * frequency * p.z, p.x, p.y), p.z)


@define_variation()
def affine3d(
    p: VariationInput,
    translatex: float = 0,
    translatey: float = 0,
    translatez: float = 0,
    scalex: float = 1,
    scaley: float = 1,
    scalez: float = 1,
    rotatex: float = 0,
    rotatey: float = 0,
    rotatez: float = 0,
    shearxy: float = 0,
    shearxz: float = 0,
    shearyx: float = 0,
    shearyz: float = 0,
    shearzx: float = 0,
    shearzy: float = 0,
) -> Vector3:
    """Scale, shear, rotate about x, y and z in degrees, and translate."""
    x, y, z = scalex * p.x, scaley * p.y, scalez * p.z
    x, y, z = (
        x + shearxy * y + shearxz * z,
        y + shearyx * x + shearyz * z,
        z + shearzx * x + shearzy * y,
    )
    y, z = rotate_point(np.radians(rotatex), y, z)
    z, x = rotate_point(np.radians(rotatey), z, x)
    x, y = rotate_point(np.radians(rotatez), x, y)
    return scale_point3d(p.w, x + translatex, y + translatey, z + translatez)


@define_variation()
def matrix3d(
    p: VariationInput,
    xx: float = 1,
    xy: float = 0,
    xz: float = 0,
    x0: float = 0,
    yx: float = 0,
    yy: float = 1,
    yz: float = 0,
    y0: float = 0,
    zx: float = 0,
    zy: float = 0,
    zz: float = 1,
    z0: float = 0,
) -> Vector3:
    """Apply the affine map with these rows. It holds JWildfire's yz and zx coefficients."""
    rows = [(xx, xy, xz, x0), (yx, yy, yz, y0), (zx, zy, zz, z0)]
    return scale_point3d(p.w, *(a * p.x + b * p.y + c * p.z + shift for a, b, c, shift in rows))


@define_variation()
def rotate_x(p: VariationInput) -> Vector3:
    """Rotate about the x axis by w quarter turns."""
    return p.x, *rotate_point(-p.w * pi / 2, p.y, p.z)


@define_variation()
def rotate_y(p: VariationInput) -> Vector3:
    """Rotate about the y axis by w quarter turns."""
    x, z = rotate_point(p.w * pi / 2, p.x, p.z)
    return x, p.y, z


@define_variation()
def rotate_z(p: VariationInput) -> Vector3:
    """Rotate about the z axis by w quarter turns."""
    return *rotate_point(-p.w * pi / 2, p.x, p.y), p.z


@define_variation(stage=Stage.POST)
def flatten(p: VariationInput) -> VariationOutput:
    """Set z to 0."""
    return VariationOutput(z=0.0)


@define_variation()
def zscale(p: VariationInput) -> VariationOutput:
    """Multiply z by the weight."""
    return VariationOutput(z=p.w * p.z)


@define_variation(is_additive=True)
def ztranslate(p: VariationInput) -> VariationOutput:
    """Add the weight to z."""
    return VariationOutput(z=p.w)


@define_variation(is_additive=True)
def zblur(p: VariationInput) -> VariationOutput:
    """Add an approximately normal sample to z."""
    return VariationOutput(z=p.w * p.gaussian)


@define_variation()
def zcone(p: VariationInput) -> VariationOutput:
    """Add the radius to z."""
    return VariationOutput(z=p.w * p.r)


@define_variation(is_additive=True)
def blur3d(p: VariationInput) -> Vector3:
    """Sample a ball with an approximately normal radius."""
    z, radius = from_polar(p.w * p.gaussian, pi * p.u)
    return *from_polar(radius, tau * p.v), z


@define_variation(is_additive=True)
def sphereblur(p: VariationInput, power: float = 1) -> Vector3:
    """Sample a ball whose projection is shaded as in `sineblur`."""
    radius = p.w * (np.arccos(2 * (1 - p.u) ** power - 1) / pi) ** (2 / 3)
    height = 2 * p.q - 1
    return *from_polar(radius * np.sqrt(1 - height**2), tau * p.v), radius * height


@define_variation()
def depth(p: VariationInput, power: float = 1) -> Vector3:
    """Add the point, scaled by a power of |z|, to the input of the regular variations."""
    factor = np.where(p.z == 0, 0.0, abs(p.z) ** power)
    x, y, z = p.source
    return scale_point3d(p.w, x + factor * p.x, y + factor * p.y, z + factor * p.z)


def _replace_zero_depth(p: VariationInput) -> Scalar:
    """Return z, or the polar angle where z is 0, so that a flat input gains depth."""
    return np.where(p.z == 0, p.phi, p.z)
