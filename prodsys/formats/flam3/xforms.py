"""Conversion of ``<xform>``, ``<finalxform>`` and ``<symmetry>`` elements to rules."""

import math
from typing import Any

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.rules import Rule
from prodsys.core.validation import check_integer, check_real
from prodsys.formats.flam3.attributes import Attributes, read_number, read_numbers
from prodsys.formats.flam3.dialects import Dialect
from prodsys.formats.flam3.terms import read_terms
from prodsys.ifs.affine import AffineMap, check_coefficients
from prodsys.ifs.base import ANY_POINT
from prodsys.ifs.flames.system import MAX_RULE_COUNT
from prodsys.ifs.flames.templates import create_symmetry_maps
from prodsys.ifs.flames.variations import get_variation
from prodsys.ifs.flames.xform import IDENTITY, Term, XForm
from prodsys.ifs.flames.xform_rules import DEFAULT_COLOR_SPEED, FlameRule, validate_rule

_STANDARD_ATTRIBUTES = {"weight", "coefs", "post", "chaos", "enabled", "opacity", "plotmode"}
_STANDARD_ATTRIBUTES |= {"color", "color_speed", "symmetry", "color_type", "var_color"}
_STANDARD_ATTRIBUTES |= {"yzcoefs", "zxcoefs", "yzpost", "zxpost", "animate"}
# These affect only animation, shading or antialiasing.
_IGNORED_ATTRIBUTES = {"name", "motion_frequency", "motion_function"}
_IGNORED_ATTRIBUTES |= {"material", "material_speed", "antialias_amount", "antialias_radius"}
_XY_AXES, _YZ_AXES, _XZ_AXES = [0, 1], [1, 2], [0, 2]


def read_xform(
    attributes: Attributes, element_index: int, dialect: Dialect, *, is_final: bool
) -> FlameRule:
    """Return the rule for an xform; `element_index` determines its default color."""
    reserved_names = _STANDARD_ATTRIBUTES | _IGNORED_ATTRIBUTES
    remaining = {name: text for name, text in attributes.items() if name not in reserved_names}
    values = _read_rule_attributes(attributes, element_index, dialect, is_final)
    terms = read_terms(remaining, dialect)
    var_color = read_number(attributes, "var_color", 1)
    if var_color != 1 and any(term.variation.flam3_number is None for term in terms):
        values["var_color"] = var_color
    xform = _read_xform_maps(attributes, terms)
    weight = None if is_final else check_real("weight", read_number(attributes, "weight"), 0)
    return validate_rule(Rule(ANY_POINT[2], xform, weight, attributes=values))


def read_symmetry(attributes: Attributes) -> list[FlameRule]:
    """Return the rotations of order ``abs(kind)``, with a reflection if ``kind`` is negative."""
    number = read_number(attributes, "kind", 1)
    if not (kind := check_integer("kind", number, -MAX_RULE_COUNT, MAX_RULE_COUNT)):
        raise ProdsysError("kind 0 asks for a random symmetry; give its order")
    maps, rotation_count = create_symmetry_maps(kind), abs(kind) - 1
    rotations, reflections = maps[:rotation_count], maps[rotation_count:]
    xforms = map(XForm, reflections[:1] + rotations)  # flam3 adds one reflection, and puts it first
    return [Rule(ANY_POINT[2], xform, 1.0, attributes={"color_speed": 0}) for xform in xforms]


def _read_rule_attributes(
    attributes: Attributes, element_index: int, dialect: Dialect, is_final: bool
) -> dict[str, Any]:
    """Return the color, and the other attributes of a rule that differ from their defaults."""
    color_speed, opacity = _read_color_speed_and_opacity(attributes, dialect, is_final)
    color, *_ = read_numbers(attributes, "color", [element_index % 2])  # old files have two
    values: dict[str, Any] = {"color": color}
    if color_speed != DEFAULT_COLOR_SPEED:
        values["color_speed"] = color_speed
    if opacity != 1:
        values["opacity"] = opacity
    if not is_final and not read_number(attributes, "animate", 1):
        values["animate"] = 0
    factors = () if is_final else read_numbers(attributes, "chaos")
    if any(factor != 1 for factor in factors):
        values["next"] = factors
    return values


def _read_color_speed_and_opacity(
    attributes: Attributes, dialect: Dialect, is_final: bool
) -> tuple[float, float]:
    """Read two values that have two attributes each. As in flam3, the later one takes effect."""
    color_speed, opacity = DEFAULT_COLOR_SPEED, 1.0
    for name, text in attributes.items():
        if name == "color_speed":
            color_speed = read_number(attributes, name)
        elif name == "symmetry":
            color_speed = (1 - read_number(attributes, name)) / 2
        elif name == "opacity":
            opacity = read_number(attributes, name, 1)
        elif name == "plotmode" and text.lower() == "off":
            opacity = 0
    is_jwildfire = dialect is Dialect.JWILDFIRE
    if is_jwildfire and 0 < opacity < 1:  # JWildfire's opacity is `ResolvedXForm.visibility`
        opacity **= 1 / math.log2(10)
    color_type = attributes.get("color_type", "UNSET").upper()
    if color_type not in ("UNSET", "NONE", "DIFFUSION"):
        raise ProdsysError(f"color_type={format_excerpt(color_type)} is not supported")
    if color_type == "NONE" or (color_type == "UNSET" and is_final and is_jwildfire):
        color_speed = 0
    return color_speed, opacity


def _read_affine_map(attributes: Attributes, name: str) -> AffineMap:
    a, c, b, d, e, f = read_numbers(attributes, name, IDENTITY, count=6)  # column-major
    with prefix_errors(name):
        check_coefficients(np.array([a, b, c, d, e, f]))
    return AffineMap([a, b, c, d, e, f])


def _read_xform_maps(attributes: Attributes, terms: tuple[Term, ...]) -> XForm:
    """Add the affine maps to `terms`. JWildfire's yz and zx maps become `matrix3d` terms."""
    pre, post = (_read_affine_map(attributes, name) for name in ("coefs", "post"))
    if parameters := _read_3d_map(attributes, "coefs", pre):
        terms = (Term.create_checked("pre_matrix3d", 1, parameters), *terms)
    if parameters := _read_3d_map(attributes, "post", post, includes_xy=True):
        terms, post = (*terms, Term.create_checked("post_matrix3d", 1, parameters)), IDENTITY
    return XForm(pre, terms, post)


def _read_3d_map(
    attributes: Attributes, suffix: str, xy_map: AffineMap, includes_xy: bool = False
) -> dict[str, float]:
    """Return the `matrix3d` parameters that follow `xy_map` or, with `includes_xy`, replace it.

    JWildfire applies the xy, yz and zx matrices in turn, and then all three translations.
    """
    yz_map, zx_map = (_read_affine_map(attributes, plane + suffix) for plane in ("yz", "zx"))
    if yz_map == zx_map == IDENTITY:
        return {}
    matrix, translation = np.eye(3), np.zeros(3)
    for affine_map, axes in [(xy_map, _XY_AXES), (yz_map, _YZ_AXES), (zx_map, _XZ_AXES)]:
        if includes_xy or axes != _XY_AXES:
            matrix[axes] = affine_map.linear @ matrix[axes]
        translation[axes] += affine_map.translation
    if not includes_xy:
        translation -= matrix[:, :2] @ xy_map.translation
    values = np.column_stack([matrix, translation]).ravel().tolist()
    return dict(zip(get_variation("matrix3d").defaults, values, strict=True))
