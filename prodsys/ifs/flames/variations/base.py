"""The input and output of a variation, its definition, and arithmetic on coordinate pairs."""

import inspect
from collections.abc import Callable, Mapping
from enum import IntEnum
from math import pi, tau
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

Scalar = Any  # a float, or a `tracing.Symbol`
Vector2 = tuple[Scalar, Scalar]  # a point, or the real and imaginary part of a complex number
Vector3 = tuple[Scalar, Scalar, Scalar]
Function = TypeVar("Function", bound=Callable[..., tuple[Scalar, ...]])

EPSILON = 1e-10  # flam3's guard against division by zero


class Context:
    """The random numbers and the persistent state of variations, for evaluation on floats.

    Each evaluation is the first one: its state variables are 0. `tracing.Tracer` keeps them.
    """

    def __init__(self, sample_uniform: Callable[[], Scalar]) -> None:
        self.sample_uniform = sample_uniform

    def allocate_state(self) -> Scalar:
        """Return a new variable, with the value that the previous evaluation stored, or 0."""
        return np.float64(0)

    def store_state(self, variable: Scalar, value: Scalar) -> None:
        """Set the value that `variable` has in the next evaluation."""

    def latch_value(self, condition: Scalar, value: Scalar) -> Scalar:
        """Return `value` from the latest evaluation in which `condition` held, or 0."""
        variable = self.allocate_state()
        self.store_state(variable, latched := np.where(condition, value, variable))
        return latched


class AffineCoefficients(NamedTuple):
    """The affine map from (x, y) to (ax + by + e, cx + dy + f)."""

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float


class VariationInput(NamedTuple):
    """The point that a variation maps, with derived values in the notation of flam3."""

    x: Scalar
    y: Scalar
    z: Scalar
    color: Scalar  # the color coordinate, after the xform's blend
    r: Scalar  # distance from the z axis
    r2: Scalar  # r**2
    theta: Scalar  # atan2(x, y)
    phi: Scalar  # atan2(y, x)
    u: Scalar  # u, v and q are independent uniform samples from [0, 1)
    v: Scalar
    q: Scalar
    gaussian: Scalar  # sum of four uniform samples, minus 2
    w: float  # weight of the variation
    affine: AffineCoefficients  # of the xform's pre-affine map
    total: Vector2  # the sum of the xform's preceding regular variations
    source: Vector3  # the point itself, or for a post variation the input of the regular ones
    context: Context

    def move_to(self, x: Scalar, y: Scalar) -> Self:
        """Return the input at another point of the plane, with its polar coordinates updated."""
        r2 = x * x + y * y
        theta, phi = np.arctan2(x, y), np.arctan2(y, x)
        return self._replace(x=x, y=y, r=np.sqrt(r2), r2=r2, theta=theta, phi=phi)


class VariationOutput(NamedTuple):
    """The result of a variation. None marks a component that the variation does not compute."""

    x: Scalar = None
    y: Scalar = None
    z: Scalar = None
    color: Scalar = None
    is_hidden: Scalar = False  # the point is iterated further, but not plotted


class Stage(IntEnum):
    """When a variation runs. Regular variations are summed; the others are applied in turn."""

    PRE = -1
    REGULAR = 0
    POST = 1


class Variation(NamedTuple):
    """The definition of a variation."""

    function: Callable[..., tuple[Scalar, ...]]
    defaults: Mapping[str, float]  # of each parameter, in signature order
    flam3_number: int | None = None  # its index in flam3; None if flam3 lacks it
    stage: Stage = Stage.REGULAR
    is_inline: bool = False  # a post variation that runs between the regular ones, on their sum
    is_additive: bool = False  # where it is applied in turn, it is added to the point
    carries_z: bool = True  # `preserve_z` applies, if it computes no z
    is_registered: bool = False  # by a user

    @classmethod
    def from_function(cls, function: Callable[..., tuple[Scalar, ...]], **fields: Any) -> Self:
        """Create a definition whose `defaults`, unless given, come from `function`'s signature."""
        _, *parameters = inspect.signature(function).parameters.values()
        fields.setdefault("defaults", {each.name: each.default for each in parameters})
        return cls(function, **fields)

    @property
    def priority(self) -> Stage:
        """The key by which an xform sorts its terms."""
        return Stage.REGULAR if self.is_inline else self.stage

    @property
    def flam3_parameters(self) -> list[str]:
        """The parameters that flam3 knows; those that other editors add are keyword-only."""
        return [name for name in self.defaults if name not in (self.function.__kwdefaults__ or ())]


BUILT_IN_VARIATIONS: dict[str, Variation] = {}


def define_variation(**fields: Any) -> Callable[[Function], Function]:
    """Return a decorator that defines a built-in variation; `fields` are those of `Variation`."""

    def define(function: Function) -> Function:
        BUILT_IN_VARIATIONS[function.__name__] = Variation.from_function(function, **fields)
        return function

    return define


def scale_point(factor: Scalar, x: Scalar, y: Scalar) -> Vector2:
    """Multiply both coordinates by `factor`."""
    return factor * x, factor * y


def displace_point(p: VariationInput, dx: Scalar, dy: Scalar) -> Vector2:
    """Add (dx, dy) to the point `p`, and multiply the sum by the variation's weight."""
    return scale_point(p.w, p.x + dx, p.y + dy)


def from_polar(radius: Scalar, angle: Scalar) -> Vector2:
    """Convert polar coordinates, with `angle` in radians, to Cartesian coordinates."""
    return radius * np.cos(angle), radius * np.sin(angle)


def multiply_complex(left: Vector2, right: Vector2) -> Vector2:
    """Return the complex product."""
    (a, b), (c, d) = left, right
    return a * c - b * d, a * d + b * c


def divide_complex(numerator: Vector2, denominator: Vector2) -> Vector2:
    """Return the complex quotient."""
    c, d = denominator
    return scale_point(1 / (c * c + d * d), *multiply_complex(numerator, (c, -d)))


def compute_norm(x: Scalar, y: Scalar) -> Scalar:
    """Return the Euclidean norm of (x, y)."""
    return np.sqrt(x * x + y * y)


def to_sign(is_negative: Scalar) -> Scalar:
    """Return -1 if `is_negative` holds, and 1 otherwise."""
    return 1 - 2 * is_negative


def compute_sign(value: Scalar) -> Scalar:
    """Return -1 if `value` is negative, and 1 otherwise."""
    return to_sign(value < 0)


def keep_if(condition: Scalar, value: Scalar) -> Scalar:
    """Return `value`, which must be finite, if `condition` holds, and 0 otherwise.

    A traced comparison is 0 or 1, so this takes fewer instructions than `numpy.where`.
    """
    return condition * value


def select_finite(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    """Return one of two finite values, in fewer instructions than `numpy.where`."""
    return if_false + condition * (if_true - if_false)


def complex_sin(x: Scalar, y: Scalar) -> Vector2:
    """Return sin(x + iy)."""
    return np.sin(x) * np.cosh(y), np.cos(x) * np.sinh(y)


def complex_cos(x: Scalar, y: Scalar) -> Vector2:
    """Return cos(x + iy)."""
    return np.cos(x) * np.cosh(y), -np.sin(x) * np.sinh(y)


def complex_sinh(x: Scalar, y: Scalar) -> Vector2:
    """Return sinh(x + iy)."""
    return np.sinh(x) * np.cos(y), np.cosh(x) * np.sin(y)


def complex_cosh(x: Scalar, y: Scalar) -> Vector2:
    """Return cosh(x + iy)."""
    return complex_cos(y, -x)


def rotate_point(angle: Scalar, x: Scalar, y: Scalar) -> Vector2:
    """Rotate (x, y) by `angle` radians, from the x axis toward the y axis."""
    return multiply_complex((x, y), from_polar(1.0, angle))


def scale_point3d(factor: Scalar, x: Scalar, y: Scalar, z: Scalar) -> Vector3:
    """Multiply the three coordinates by `factor`."""
    return factor * x, factor * y, factor * z


def select_point(condition: Scalar, if_true: Vector2, if_false: Vector2) -> Vector2:
    """Return one of two points. The other may be infinite or NaN."""
    return tuple(np.where(condition, *pair) for pair in zip(if_true, if_false, strict=True))


def sample_index(count: Scalar, uniform: Scalar) -> Scalar:
    """Map a `uniform` sample from [0, 1) to an integer from 0 to ``abs(count) - 1``."""
    return np.floor(abs(count) * uniform)


def sample_turn_count(order: float, uniform: Scalar) -> Scalar:
    """Return a random count of turns by 2*pi/order. If `order` is fractional, they never repeat."""
    return sample_index(order if order % 1 == 0 else 1000, uniform)


def sample_sign(uniform: Scalar) -> Scalar:
    """Map a `uniform` sample from [0, 1) to -1 or 1."""
    return compute_sign(uniform - 0.5)


def sample_half_turn(uniform: Scalar) -> Scalar:
    """Map a `uniform` sample from [0, 1) to the angle pi or 0."""
    return keep_if(uniform < 0.5, pi)


def sample_root_angle(angle: Scalar, power: float, uniform: Scalar) -> Scalar:
    """Return the angle of a random complex root of order `power`."""
    return (angle + tau * sample_index(power, uniform)) / power


def apply_signed_power(value: Scalar, exponent: float) -> Scalar:
    """Raise the magnitude of `value` to `exponent`, and keep its sign."""
    return compute_sign(value) * abs(value) ** exponent
