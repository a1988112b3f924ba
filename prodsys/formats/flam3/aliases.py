"""The names that editors and their plugins write for variations and parameters.

An ``<xform>`` holds a variation as ``julian="WEIGHT"`` and each of its parameters as
``julian_power="VALUE"``. This module resolves the attribute names, in lower case, that depart from
that pattern or that spell a variation differently.
"""

import re
from typing import NamedTuple, Self

from prodsys.formats.flam3.attributes import Attributes
from prodsys.ifs.flames.variations import find_variation

_MAX_VARIATION_NAME_LENGTH = 100

_VARIATION_ALIASES = {
    "blur_square": "square",
    "bwraps2": "bwraps",
    "bwraps7": "bwraps",
    "cross2": "cross",
    "dcztransl": "dc_ztransl",
    "log_": "log",
    "log_apo": "log",
    "oscope": "oscilloscope",
    "radial_gaussian": "radial_blur",
    "scrop": "smartcrop",
    "spin_z": "rotate_z",
    "sshape": "smartshape",
    "zscale_wf": "zscale",
    "ztranslate_wf": "ztranslate",
    **{letter: f"faber_{letter}" for letter in "wxyz"},
}

# A pattern for the start of a parameter's attribute name, and the text that replaces it.
_PARAMETER_ALIASES = {
    r"(?=(re|im)_[a-d]$)": "mobius_",  # re_a has no prefix
    r"(?=[xy]_distort$)": "phoenix_julia_",  # nor has x_distort
    r"mobiusn(?=re_|im_)": "mobiusn_",
    r"phoenix(julia)?_(?!julia)": "phoenix_julia_",
    r"(waves2_radial_)?w2r_": "waves2_radial_",
    r"pow_(?!block)": "pow_block_",
    r"bubble_(?=[xyz]$)": "bubble2_",
    r"osco2_": "oscilloscope2_",
    r"swtin_": "stwin_",
    r"pr_": "projective_",
    r"lt_": "lineart_",
    r"nb_": "nblur_",
    r"db_": "depth_blur_",
    r"db2_": "depth_blur2_",
}
_RATIONAL3_COEFFICIENTS = ("t3", "t2", "t1", "tc", "b3", "b2", "b1", "bc")  # top and bottom
_PARAMETER_ALIASES |= {
    f"rational3_{coefficient}$": f"rational3_{letter}"
    for coefficient, letter in zip(_RATIONAL3_COEFFICIENTS, "abcdefgh", strict=True)
}


class VariationName(NamedTuple):
    """The parts of a variation's attribute name.

    >>> VariationName.parse("pre_log_apo.1").canonical
    'pre_log'
    """

    stage_prefix: str  # "pre_", "post_" or empty
    written: str
    repetition: str  # ".1" for JWildfire's second use of a variation in one xform, or empty

    @classmethod
    def parse(cls, attribute_name: str) -> Self:
        """Split `attribute_name`, which need not be that of a known variation."""
        return cls(*re.findall(r"(pre_|post_|)(.*?)(\.\d+|)$", attribute_name)[0])

    @property
    def base(self) -> str:
        """The name in `VARIATIONS`, without a stage prefix."""
        return _VARIATION_ALIASES.get(self.written, self.written)

    @property
    def canonical(self) -> str:
        """The name for `find_variation`."""
        return self.stage_prefix + self.base

    @property
    def key(self) -> str:
        """The text that identifies the term within its xform, under any alias."""
        return self.canonical + self.repetition


def find_parameter(attribute_name: str, attributes: Attributes) -> tuple[VariationName, str] | None:
    """Return the variation and the parameter that one of an xform's `attributes` sets, if any."""
    name = _expand_parameter_name(attribute_name, attributes)
    for separator in re.finditer("_", name[:_MAX_VARIATION_NAME_LENGTH]):
        owner, parameter = VariationName.parse(name[: separator.start()]), name[separator.end() :]
        if (variation := find_variation(owner.canonical)) and parameter in variation.defaults:
            return owner, parameter
    return None


def _expand_parameter_name(name: str, attributes: Attributes) -> str:
    """Return an Apophysis plugin's parameter `name` as ``VARIATION_PARAMETER``."""
    for variation in ("cpow2", "cpow3"):  # these plugins use the prefix of cpow
        if name.startswith("cpow_") and variation in attributes and "cpow" not in attributes:
            return name.replace("cpow", variation).replace("cpow2_spread", "cpow2_range")
    for pattern, replacement in _PARAMETER_ALIASES.items():
        if match := re.match(pattern, name):
            return replacement + name[match.end() :]
    return name
