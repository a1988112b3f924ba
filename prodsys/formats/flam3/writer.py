"""Writer of flames and 2D affine systems as XML for flam3 and its editors."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.core.files import write_text
from prodsys.core.notation import format_value
from prodsys.core.rules import Rule
from prodsys.core.selection import get_weight
from prodsys.formats.flam3.dialects import PRODSYS_VERSION
from prodsys.graphics.palettes import BLACK
from prodsys.graphics.style import Size
from prodsys.ifs import IFS
from prodsys.ifs.affine import AffineMap
from prodsys.ifs.flames import Flame
from prodsys.ifs.flames.settings import FLAM3_SETTING_NAMES, FlameSettings
from prodsys.ifs.flames.xform import IDENTITY, XForm
from prodsys.ifs.flames.xform_rules import ResolvedXForm

_Y_REFLECTION_SIGNS = (1, -1, -1, 1, 1, -1)  # of the coefficients, when y is negated on both sides
_PALETTE_BYTES_PER_LINE = 24
_INVALID_XML_CHARACTER = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

_MAX_QUANTIZED_COUNT = 2e9  # just below the int32 range
_MAX_KERNEL_COUNT = 9e6  # just below flam3's limit of 1e7
_MAX_MINIMUM_FRACTION = 0.999  # of the radius, which flam3 requires to exceed the minimum
_DEFAULT_ESTIMATOR_CURVE = 0.4


def write_flame(
    flame: Flame, path: Path, *, size: Size | None = None, seed: int | None = None, **options: Any
) -> None:
    """Write `flame` with `size` and the settings in `options` applied. `seed` is unused."""
    flame = flame.replace(**options)
    root = Element("flames")
    game = flame.create_chaos_game()
    extensions = _get_extension_settings(flame.settings)
    attributes = flame.metadata | _get_flame_attributes(flame, size) | extensions
    if names := [*_find_extension_variations([*game.xforms, game.final]), *extensions]:
        attributes["version"] = PRODSYS_VERSION
        progress.show_notice(f"flam3 renders a different image: it lacks {', '.join(names)}.")
    element = _add_element(root, "flame", attributes)
    for rule, xform in zip(flame.rules, game.xforms, strict=True):
        attributes = {"weight": get_weight(rule)} | _get_xform_attributes(xform)
        chaos = {"chaos": rule.attributes["next"]} if "next" in rule.attributes else {}
        _add_element(element, "xform", attributes | chaos)
    if game.final:
        _add_element(element, "finalxform", _get_xform_attributes(game.final))
    _add_palette(element, flame.resolve_colors())
    ElementTree.indent(root)
    write_text(path, ElementTree.tostring(root, "unicode") + "\n")


def write_ifs_as_flame(system: IFS, path: Path, **options: Any) -> None:
    """Write an IFS as a flame, reflected so that it stays upright with y pointing down."""
    if system.dimensions != 2:
        raise ProdsysError("a flame is 2D, and this IFS is 3D")
    rules = []
    for rule, weight in zip(system.rules, system.weights.tolist(), strict=True):
        reflected = AffineMap((np.multiply(rule.result, _Y_REFLECTION_SIGNS) + 0.0).tolist())
        rules.append(Rule(rule.condition, XForm(reflected), weight, attributes=rule.attributes))
    style_options = {name: options.pop(name) for name in vars(system.style) if name in options}
    style = vars(system.style.with_options(**style_options))
    if view := style["view"]:
        style = style | {"view": (view.left, -view.top, view.right, -view.bottom)}
    write_flame(Flame(rules, **style), path, **options)


def _get_flame_attributes(flame: Flame, size: Size | None) -> dict[str, Any]:
    """Return flam3's attributes of ``<flame>``, with an explicit camera."""
    settings, style = _adapt_estimator(flame.settings), flame.style
    attributes = {name: getattr(settings, name) for name in FLAM3_SETTING_NAMES}
    attributes |= {"center": settings.center or (0, 0), "oversample": settings.supersample}
    if size or style.view or style.margin or settings.scale is None:
        framed = flame.create_framed_game(size).settings
        attributes |= {"size": framed.size, "center": framed.center, "scale": framed.scale}
    *background, alpha = style.background or BLACK
    if alpha < 255:
        progress.show_notice(
            "Flame XML cannot store a transparent background; it is written opaque."
        )
    return attributes | {"background": [level / 255 for level in background]}


def _get_extension_settings(settings: FlameSettings) -> dict[str, Any]:
    """Return the settings that flam3 lacks, unless they have their default or are disabled."""
    values = settings.to_dict(omit_defaults=True)
    if settings.post_symmetry_type == "none":
        values = {name: values[name] for name in values if not name.startswith("post_symmetry_")}
    else:
        values["post_symmetry_type"] = settings.post_symmetry_type.upper()
    if settings.preserve_z:
        values["preserve_z"] = 1
    flam3_names = set(FLAM3_SETTING_NAMES)
    if settings.palette_mode == "nearest":  # flam3 has the setting, but not this value
        flam3_names.remove("palette_mode")
    return {name: value for name, value in values.items() if name not in flam3_names}


def _find_extension_variations(xforms: Iterable[ResolvedXForm | None]) -> list[str]:
    """Return the variations and the parameters in use that flam3 lacks."""
    names = set()
    terms = [term for resolved in filter(None, xforms) for term in resolved.xform.terms]
    for term in terms:
        if term.variation.flam3_number is None:
            names.add(term.name)
        else:
            keys = dict(term.parameters).keys() - term.variation.flam3_parameters
            names.update(f"{term.name}_{key}" for key in keys)
    return sorted(names)


def _adapt_estimator(settings: FlameSettings) -> FlameSettings:
    """Return density estimation settings that flam3 accepts and that give nearly the same image.

    flam3 needs a positive curve and ``minimum < radius``. It also fails if the count at which the
    radius reaches the minimum exceeds 1e7, or overflows an int32 once quantized. The minimum is
    raised to the radius at the highest safe count.
    """
    curve, supersample = settings.estimator_curve, settings.supersample
    radius, minimum = settings.estimator_radius, settings.estimator_minimum
    if radius:
        radius = max(radius, minimum)
        exponent = min(max(curve, 0.01), 1)
        max_level = min(math.floor(_MAX_QUANTIZED_COUNT**exponent) - 1, _MAX_KERNEL_COUNT**exponent)
        max_count = 99 + max_level ** (1 / exponent)  # counts above 100 are quantized to levels
        # In subsamples, the radius at a count is (radius * supersample + 1) / count**curve.
        safe_minimum = ((radius * supersample + 1) / max_count ** min(curve, 1) - 1) / supersample
        minimum = min(max(minimum, safe_minimum), _MAX_MINIMUM_FRACTION * radius)
    return settings.replace(
        estimator_radius=radius,
        estimator_minimum=minimum,
        estimator_curve=curve or _DEFAULT_ESTIMATOR_CURVE,
    )


def _get_xform_attributes(resolved: ResolvedXForm) -> dict[str, Any]:
    """Return the attributes that ``<xform>`` and ``<finalxform>`` share."""
    xform, color, speed, opacity, var_color, animate = resolved
    # Apophysis reads `symmetry`, and flam3 reads the `color_speed` after it.
    attributes: dict[str, Any] = {"color": color, "symmetry": 1 - 2 * speed, "color_speed": speed}
    for term in xform.terms:
        if term.name in attributes:
            raise ProdsysError(f"flame XML cannot hold {term.name} twice in one xform")
        attributes[term.name] = term.weight
        for key, value in term.resolve_parameters().items():
            if key in term.variation.flam3_parameters or key in dict(term.parameters):
                attributes[f"{term.name}_{key}"] = value
    if not animate:
        attributes["animate"] = 0
    if var_color != 1:
        attributes["var_color"] = var_color
    maps = {"coefs": xform.pre} | ({} if xform.post == IDENTITY else {"post": xform.post})
    for name, (a, b, c, d, e, f) in maps.items():
        attributes[name] = (a, c, b, d, e, f)  # column-major
    return attributes | {"opacity": opacity}


def _add_palette(flame: Element, colors: FloatArray) -> None:
    """Add `colors` (256, 4) in hexadecimal if that is exact, and else as ``<color>`` elements."""
    is_opaque = (colors[:, 3] == 255).all()
    if is_opaque and (colors == colors.round().clip(0, 255)).all():
        digits = colors[:, :3].astype(np.uint8).tobytes().hex("\n", _PALETTE_BYTES_PER_LINE).upper()
        palette = _add_element(flame, "palette", {"count": len(colors), "format": "RGB"})
        palette.text = f"\n{digits}".replace("\n", "\n      ") + "\n    "
        return
    for index, color in enumerate(colors):
        channels = {"rgb": color[:3]} if is_opaque else {"rgba": color}
        _add_element(flame, "color", {"index": index} | channels)


def _add_element(parent: Element, tag: str, attributes: Mapping[str, Any]) -> Element:
    texts = {name: _format_attribute(value) for name, value in attributes.items()}
    return SubElement(parent, tag, texts)


def _format_attribute(value: Any) -> str:
    if isinstance(value, str):
        return _INVALID_XML_CHARACTER.sub("\ufffd", value)
    return " ".join(map(format_value, value if isinstance(value, Iterable) else [value]))
