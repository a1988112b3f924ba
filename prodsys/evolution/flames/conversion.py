"""Conversion between transfer-operator parameters and flames."""

import math

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import EvaluationError
from prodsys.core.rules import Rule
from prodsys.evolution.flames.color_fit import BRIGHTNESS, DENSITY_GAIN, Picture
from prodsys.evolution.ifs.gradient_fit import compute_weights
from prodsys.evolution.ifs.transfer_operator import (
    AFFINE,
    COLOR,
    CURVATURE,
    LOG_WEIGHT,
    PARAMETER_COUNT,
)
from prodsys.evolution.search import AnySystem
from prodsys.ifs.affine import AffineMap
from prodsys.ifs.base import ANY_POINT
from prodsys.ifs.flames import Flame
from prodsys.ifs.flames.palette import PALETTE_SIZE
from prodsys.ifs.flames.variations.base import Context
from prodsys.ifs.flames.xform import IDENTITY, OrbitState, Term, XForm

MAX_XFORM_COUNT = 64

_DECIMALS = 6
_FLAM3_BRIGHTNESS_FACTOR = 268 / 256  # by which flam3 multiplies a flame's brightness
_DIFFERENCE_STEP = 1e-4  # in radii, for the linearization of an xform
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # ITU-R BT.601


def _compute_unit(picture: Picture) -> float:
    """Return the region's radius in flame coordinates.

    flam3 takes the logarithm of the density per unit area, so this length sets `DENSITY_GAIN`.
    """
    return picture.region.radius / math.sqrt(DENSITY_GAIN * picture.foreground.sum())


def create_flame(parameters: FloatArray, picture: Picture) -> Flame:
    """Return the flame that `parameters` describe, with the picture's frame as its camera.

    Each xform has its own run of palette entries, from dark to light, so that another palette
    recolours the picture by tone.
    """
    unit, count = _compute_unit(picture), len(parameters)
    parameters = parameters[np.argsort(parameters[:, COLOR] @ _LUMA_WEIGHTS, kind="stable")]
    weights = compute_weights(parameters).round(_DECIMALS).tolist()
    rules = []
    for index, (row, weight) in enumerate(zip(parameters, weights, strict=True)):
        attributes = {"color": round((index + 0.5) / count, _DECIMALS), "color_speed": 1}
        rules.append(Rule(ANY_POINT[2], _create_xform(row, unit), weight, attributes=attributes))
    colors = parameters[np.arange(PALETTE_SIZE) * count // PALETTE_SIZE, COLOR]
    size, scale = picture.foreground.shape[::-1], picture.region.radius / unit
    return Flame(
        rules,
        colors=(255 * colors).round().tolist(),
        size=size,
        center=((np.array(size) / 2 - picture.region.center) / scale).round(_DECIMALS).tolist(),
        scale=round(scale, 3),
        background=tuple(round(255 * level) for level in picture.background.tolist()),
        brightness=round(BRIGHTNESS / _FLAM3_BRIGHTNESS_FACTOR, 5),
        gamma=1,
        gamma_threshold=0,
        estimator_radius=0,
        supersample=2,
        quality=200,
    )


def _create_xform(row: FloatArray, unit: float) -> XForm:
    """Return the Möbius variation z / (1 + k*z) followed by the affine part, scaled by `unit`."""
    affine = (row[AFFINE] * [1, 1, 1, 1, unit, unit]).round(_DECIMALS).tolist()
    real, imaginary = (row[CURVATURE] / unit).round(_DECIMALS).tolist()
    mobius = Term.create_checked(
        "mobius", 1, {"re_a": 1, "re_c": real, "im_c": imaginary, "re_d": 1}
    )
    return XForm(terms=(mobius,), post=AffineMap(affine))


def is_representable(system: AnySystem) -> bool:
    """Return whether `system` has the form that `create_flame` gives."""
    if not isinstance(system, Flame) or system.final or system.transitions is not None:
        return False
    return len(system.rules) <= MAX_XFORM_COUNT and all(
        [term.name for term in rule.result.terms] == ["mobius"]
        and rule.result.pre == IDENTITY
        and rule.attributes.get("color_speed") == 1
        for rule in system.rules
    )


def extract_parameters(system: AnySystem, picture: Picture) -> FloatArray:
    """Invert `create_flame`. Any other variation is replaced by its linearization at the origin."""
    if not isinstance(system, Flame) or not 1 <= len(system.rules) <= MAX_XFORM_COUNT:
        raise EvaluationError(f"expected a flame of 1 to {MAX_XFORM_COUNT} xforms")
    unit, palette = _compute_unit(picture), system.resolve_colors()[:, :3] / 255
    parameters = np.empty((len(system.rules), PARAMETER_COUNT))
    for row, rule, weight in zip(parameters, system.rules, system.weights, strict=True):
        row[AFFINE] = _linearize_xform(rule.result, unit)
        row[CURVATURE] = unit * _get_curvature(rule.result)
        row[LOG_WEIGHT] = math.log(weight + 1e-9)
        position = rule.attributes.get("color", 0.5) * PALETTE_SIZE
        row[COLOR] = palette[int(np.clip(position, 0, PALETTE_SIZE - 1))]
    if not (np.abs(parameters) < 1e6).all():
        raise EvaluationError("an xform is singular at the origin")
    return parameters


def _linearize_xform(xform: XForm, unit: float) -> FloatArray:
    """Return a b c d e f at the origin by central differences, with e and f divided by `unit`."""
    step, context = _DIFFERENCE_STEP * unit, Context(lambda: 0.5)
    probes = step * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    images = np.array([xform.apply(OrbitState(*probe), context)[:2] for probe in probes])
    linear = (images[::2] - images[1::2]).T / (2 * step)
    return np.append(linear, images.mean(axis=0) / unit)


def _get_curvature(xform: XForm) -> FloatArray:
    """Return the real and imaginary part of k from the first Möbius variation, or zeros."""
    mobius = next((dict(term.parameters) for term in xform.terms if term.name == "mobius"), {})
    return np.array([mobius.get("re_c", 0), mobius.get("im_c", 0)])
