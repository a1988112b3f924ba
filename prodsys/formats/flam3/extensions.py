"""The attributes that Apophysis, Fractorium and JWildfire add to ``<flame>``.

One that changes the image is converted to a setting or rejected. The others, such as editor state
and the choice of antialiasing filter, are ignored.
"""

import math
import re
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.validation import check_real
from prodsys.formats.flam3.attributes import Attributes, is_disabled, read_number, read_numbers
from prodsys.formats.flam3.dialects import Dialect
from prodsys.ifs.flames.settings import CURVE_NAMES
from prodsys.ifs.flames.variations.base import rotate_point

# Unsupported features, by a pattern for the attributes that enable them.
_UNSUPPORTED_FEATURES = {
    r"cam_pos_[xyz]": "a camera position",
    r"cam_zdimish": "depth cueing",
    r"logscale_k2": "a fixed density scale",
    r"mixer_mode": "a channel mixer",
    r"motion_blur_length": "motion blur",
    r"post_blur_radius": "post blur",
    r"stereo3d_mode": "stereo rendering",
    r"sld_render_enabled": "solid rendering",
    r"background_image|gradient_map": "an external image",
    r"(?!grad_?edit|mixer).*curve_enabled": "a motion curve",
}
_GRADIENT_CORNERS = ("background_ul", "background_ur", "background_ll", "background_lr")
_CAMERA_3D_ATTRIBUTE = re.compile(r"cam_(pitch|yaw|roll|persp|perspective|dof)")
_BEZIER_SHAPE = (len(CURVE_NAMES), 4, 3)  # curves, control points, and x, y and weight
_BEZIER_SAMPLE_COUNT = 17
_DEFAULT_WHITE_LEVEL = 200
# JWildfire's log density is 2*log10, where flam3's is 268/256 times the natural logarithm.
_JWILDFIRE_BRIGHTNESS = 2 / math.log(10) * 256 / 268


def check_supported(flame: Element) -> None:
    """Raise `ProdsysError` for the first attribute of `flame` that cannot be rendered."""
    attributes, features = flame.attrib, dict(_UNSUPPORTED_FEATURES)
    if read_number(attributes, "cam_dof"):
        features["new_dof"] = "a focus point"
        if attributes.get("cam_dof_shape", "bubble").lower() != "bubble":
            features["cam_dof_shape"] = "a bokeh shape"
        if read_number(attributes, "cam_dof_fade", 1) != 1:
            features["cam_dof"] = "depth of field with a cam_dof_fade other than 1"
    if read_number(attributes, "fg_opacity", 1) != 1 and any(read_background(attributes)):
        features["fg_opacity"] = "a translucent foreground"
    for name, value in attributes.items():
        for pattern, feature in features.items():
            if re.fullmatch(pattern, name) and not is_disabled(value):
                raise ProdsysError(
                    f"{name}={format_excerpt(value)} asks for {feature}, which is not supported; "
                    "remove the attribute to render without it"
                )
    if flame.find("layer") is not None:
        raise ProdsysError("<layer> is not supported: save each layer as a flame of its own")


def has_3d_camera(attributes: Attributes) -> bool:
    """Return whether z affects where a point is plotted."""
    names = filter(_CAMERA_3D_ATTRIBUTE.fullmatch, attributes)
    return any(read_number(attributes, name) for name in names)


def convert_extensions(attributes: Attributes, dialect: Dialect) -> dict[str, Any]:
    """Return the `Flame` settings that other editors' attributes replace; None is the default."""
    settings: dict[str, Any] = _convert_camera(attributes, dialect)
    settings |= _convert_tone(attributes, dialect) | _convert_curves(attributes)
    settings["preserve_z"] = any(
        not is_disabled(attributes.get(name, "")) for name in ("preserve_z", "new_linear")
    )
    if is_disabled(attributes.get("post_symmetry_type", "")):
        settings |= dict.fromkeys(name for name in attributes if name.startswith("post_symmetry_"))
    return settings


def read_background(attributes: Attributes) -> tuple[float, ...]:
    """Return RGB in [0, 1]. JWildfire stores a solid color as a gradient with equal corners."""
    kind = attributes.get("background_type", "").upper()
    names = [*_GRADIENT_CORNERS] if kind.startswith("GRADIENT") else ["background"]
    if kind == "GRADIENT_2X2_C":  # it also has a center color
        names.append("background_cc")
    colors = {tuple(read_numbers(attributes, name, [0, 0, 0], count=3)) for name in names}
    if len(colors) > 1:
        raise ProdsysError(
            f"background_type={kind!r} asks for a gradient background, which is not supported; "
            "remove the attribute to render without it"
        )
    return colors.pop()


def _convert_camera(attributes: Attributes, dialect: Dialect) -> dict[str, Any]:
    """Return the settings for other editors' zoom, rotation and 3D camera."""
    settings: dict[str, Any] = {}
    if dialect is Dialect.JWILDFIRE and ("version" in attributes or has_3d_camera(attributes)):
        settings["cam_model"] = "jwildfire"
    if "cam_zoom" in attributes:
        zoom = read_number(attributes, "cam_zoom", 1)
        settings |= {"scale": read_number(attributes, "scale", 50) * zoom, "zoom": None}
    if "angle" in attributes and "rotate" not in attributes:  # Apophysis: counterclockwise radians
        settings["rotate"] = -math.degrees(read_number(attributes, "angle")) + 0.0
    if not has_3d_camera(attributes):
        return settings | {"cam_zpos": None, "blur_curve": None}
    name = "cam_persp" if "cam_persp" in attributes else "cam_perspective"
    settings["cam_persp"] = read_number(attributes, name)
    if dialect is Dialect.JWILDFIRE:  # its 3D camera rotates about the origin, not about the center
        angle = -math.radians(read_number(attributes, "rotate"))
        settings["center"] = rotate_point(angle, *read_numbers(attributes, "center", [0, 0], 2))
        dof_scale = read_number(attributes, "cam_dof_scale", 1)
        settings["cam_dof"] = read_number(attributes, "cam_dof") * dof_scale
    return settings


def _convert_tone(attributes: Attributes, dialect: Dialect) -> dict[str, Any]:
    """Return the settings for JWildfire's color balance, white level, brightness and filters."""
    gains = [read_number(attributes, f"balancing_{name}", 1) for name in ("red", "green", "blue")]
    if dialect is not Dialect.JWILDFIRE and "white_level" not in attributes:
        return {"color_gain": gains} if gains != [1, 1, 1] else {}
    white_level = read_number(attributes, "white_level", _DEFAULT_WHITE_LEVEL)
    check_real("white_level", white_level, minimum=1e-3)
    gains = [gain * _DEFAULT_WHITE_LEVEL / white_level for gain in gains]
    if dialect is not Dialect.JWILDFIRE:
        return {"color_gain": gains}
    return {
        "color_gain": gains,
        "brightness": read_number(attributes, "brightness", 4) * _JWILDFIRE_BRIGHTNESS,
        "estimator_radius": 0,  # it has no flam3-style density estimation
        "filter": min(read_number(attributes, "filter", 0.5), 0.5),  # its filters sharpen
        "palette_mode": "linear" if read_number(attributes, "smooth_gradient") else "nearest",
    }


def _convert_curves(attributes: Attributes) -> dict[str, Any]:
    """Return Fractorium's splines, or samples of the Bézier curves in ``curves``."""
    settings: dict[str, Any] = dict.fromkeys(CURVE_NAMES)
    if attributes.keys() & set(CURVE_NAMES):
        for name in CURVE_NAMES:
            points = read_numbers(attributes, name)
            if points[0::2] != points[1::2]:  # otherwise it is the identity
                settings[name] = points
    elif numbers := read_numbers(attributes, "curves", count=math.prod(_BEZIER_SHAPE)):
        curves = np.reshape(numbers, _BEZIER_SHAPE)
        settings = dict(zip(CURVE_NAMES, map(_sample_bezier_curve, curves), strict=True))
    return settings


def _sample_bezier_curve(control_points: FloatArray) -> list[float] | None:
    """Return points x, y, x, y, ... on a rational cubic Bézier curve, or None for the identity."""
    xs, ys, weights = control_points.T
    if (xs == ys).all():
        return None
    t = np.linspace(0, 1, _BEZIER_SAMPLE_COUNT)  # the editors use the input level as the parameter
    bernstein_basis = np.array([math.comb(3, k) * t**k * (1 - t) ** (3 - k) for k in range(4)])
    levels = (weights * ys) @ bernstein_basis / np.maximum(weights @ bernstein_basis, 1e-9)
    return list(np.column_stack([t, levels]).round(4).flat)
