"""Materials and lights, which a `.rules` file writes as ``name=value`` pairs on one line."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from prodsys.core.arrays import ByteArray, FloatArray
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.notation import format_value, parse_assignments
from prodsys.core.settings import Settings, declare_field
from prodsys.graphics.palettes import BLACK, WHITE, Color, as_color, format_color
from prodsys.graphics.textures import Texture, as_texture

MIN_OPAQUE_ALPHA = 128  # a texel with a lower alpha is a hole

_SHEET_TRANSLUCENCY = 0.55
_GRADIENT_HEIGHT = 64


def check_color(_name: str, color: Any) -> Color:
    """Convert a colour, with the signature that `declare_field` expects."""
    return as_color(color)


@dataclass(frozen=True)
class _InlineSettings(Settings):
    """Settings whose text is one line of ``name=value`` pairs; a leading value is the `color`."""

    @classmethod
    def convert(cls, value: Any, convert_texture: Callable[[Any], Texture] = as_texture) -> Self:
        """Convert an instance, a mapping of field names, or their text."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str):
            value = parse_assignments(re.sub(r"^(?!\w+\s*=|$)", "color=", value.strip()))
        if not isinstance(value, Mapping):
            raise ProdsysError(
                f"a {cls.__name__.lower()} must be a dict or text such as 'color=green', "
                f"got {format_excerpt(value)}"
            )
        options = {str(name).lower().replace("colour", "color"): value[name] for name in value}
        for name in options.keys() - cls.get_specs().keys():
            raise make_unknown_name_error(f"{cls.__name__.lower()} setting", name, cls.get_specs())
        if options.get("texture") is not None:
            options["texture"] = convert_texture(options["texture"])
        return cls(**options)

    def __str__(self) -> str:
        return " ".join(
            f"{name}={format_color(value) if isinstance(value, tuple) else format_value(value)}"
            for name, value in self.to_dict(omit_defaults=True).items()
        )


@dataclass(frozen=True)
class Material(_InlineSettings):
    """The appearance of the primitives that have one colour index."""

    color: Color | None = declare_field(
        None,
        "The diffuse colour; the name `color=` may be left out. By default the palette's, or "
        "white under an image texture.",
        convert=check_color,
    )
    back_color: Color | None = declare_field(
        None, "Replaces `color` on back faces.", convert=check_color
    )
    tip_color: Color | None = declare_field(
        None,
        "The colour at the tip of a leaf or petal, blended with `color` at its base.",
        convert=check_color,
    )
    texture: Texture | None = declare_field(
        None,
        "Multiplies the colour: `bark`, `birch`, `veins`, `stripes`, `spots`, or an image, whose "
        "transparent pixels cut holes.",
        convert=lambda _, value: as_texture(value),
    )
    roughness: float = declare_field(
        0.5, "0 gives a small, sharp highlight and 1 a broad one.", minimum=0, maximum=1
    )
    specular: float = declare_field(
        0.25, "Strength of the highlight; 0 is matte.", minimum=0, maximum=1
    )
    translucency: float | None = declare_field(
        None,
        "Brightness when lit from behind, relative to the lit side. By default 0.55 for leaves "
        "and polygons, and 0 for solids.",
        minimum=0,
        maximum=1,
    )
    opacity: float = declare_field(1.0, "0 is invisible and 1 is opaque.", minimum=0, maximum=1)
    emission: Color | None = declare_field(
        None, "Colour that is added whatever the lighting.", convert=check_color
    )


@dataclass(frozen=True)
class Light(_InlineSettings):
    """A directional light, such as the sun."""

    azimuth: float = declare_field(
        -50.0, "Degrees from the camera's azimuth: -90 is on the left, and 180 is backlight."
    )
    elevation: float = declare_field(50.0, "Degrees above the horizon.", minimum=-90, maximum=90)
    color: Color | None = declare_field(None, "By default a warm white.", convert=check_color)
    intensity: float = declare_field(1.0, "Factor of the brightness.", minimum=0, maximum=100)
    softness: float = declare_field(
        4.0, "Angular diameter in degrees, which blurs shadows.", minimum=0, maximum=45
    )
    shadows: bool = declare_field(True, "Whether the light casts shadows.")


class ResolvedMaterial(NamedTuple):
    """One side of a `Material`, without defaults. The albedo is `color` times `texture`."""

    color: Color  # sRGB; alpha is the opacity
    texture: ByteArray | None  # (height, width, 4), sRGB, top row first
    roughness: float
    specular: float
    translucency: float
    emission: Color
    is_solid: bool
    opacity: float  # the `Material.opacity` that is included in the alpha of `color`

    @property
    def has_holes(self) -> bool:
        """Whether the texture has transparent texels."""
        return self.texture is not None and bool(self.texture[..., 3].min() < MIN_OPAQUE_ALPHA)


def resolve_material(material: Material, palette_color: Color, is_solid: bool) -> ResolvedMaterial:
    """Fill in the defaults of `material`, and bake its `tip_color` into its texture."""
    texture = material.texture
    color = material.color or (WHITE if texture and not texture.is_pattern else palette_color)
    alpha, pixels = round(color[3] * material.opacity), texture.pixels if texture else None
    if material.tip_color and not is_solid:
        pixels, color = _apply_gradient(pixels, color, material.tip_color), WHITE
    default_translucency = 0.0 if is_solid else _SHEET_TRANSLUCENCY
    return ResolvedMaterial(
        (*color[:3], alpha),
        pixels,
        material.roughness,
        material.specular,
        default_translucency if material.translucency is None else material.translucency,
        material.emission or BLACK,
        is_solid,
        material.opacity,
    )


def _apply_gradient(pixels: ByteArray | None, base_color: Color, tip_color: Color) -> ByteArray:
    if pixels is None:
        pixels = np.full((_GRADIENT_HEIGHT, 1, 4), 255, np.uint8)
    gradient = np.linspace((*tip_color[:3], 255), (*base_color[:3], 255), len(pixels))
    tinted: ByteArray = (pixels * gradient[:, None] / 255).round().astype(np.uint8)
    return tinted


def compute_mean_color(material: ResolvedMaterial) -> Color:
    """Return one colour for `material`: its albedo averaged over its texture, plus its emission."""
    channels = np.array(material.color, float)
    if material.texture is not None:
        texels = material.texture.reshape(-1, 4)
        channels[:3] *= np.average(texels[:, :3], axis=0, weights=texels[:, 3] + 1e-9) / 255
    channels[:3] += material.emission[:3]
    red, green, blue, alpha = (min(round(channel), 255) for channel in channels.tolist())
    return red, green, blue, alpha


def decode_color(color: Any) -> FloatArray:
    """Return the linear RGB of 8-bit colours (..., 3 or 4), by the renderer's gamma of 2."""
    linear: FloatArray = (np.asarray(color)[..., :3] / 255) ** 2
    return linear
