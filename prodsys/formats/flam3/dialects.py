"""The editors that write flame XML, and the differences between their variations.

One variation name can denote different formulas or defaults in different editors. `convert_term`
expresses each in terms of the definitions in `prodsys.ifs.flames.variations`.
"""

import math
from enum import Enum, auto

from prodsys.core.errors import ProdsysError
from prodsys.formats.flam3.aliases import VariationName
from prodsys.formats.flam3.attributes import Attributes
from prodsys.ifs.flames.variations import get_variation
from prodsys.ifs.flames.xform import Term

Parameters = dict[str, float]

# The `version` of an exported flame whose variations flam3 lacks; they are read without conversion.
PRODSYS_VERSION = "prodsys"


class Dialect(Enum):
    """The program that wrote a flame.

    FLAM3 includes unknown programs. In their flames, variations that flam3 lacks are JWildfire's.
    """

    FLAM3 = auto()
    APOPHYSIS = auto()
    FRACTORIUM = auto()
    JWILDFIRE = auto()
    PRODSYS = auto()


_VERSION_PREFIXES = {
    "apo": Dialect.APOPHYSIS,
    "ember": Dialect.FRACTORIUM,
    "jwildfire": Dialect.JWILDFIRE,
    PRODSYS_VERSION: Dialect.PRODSYS,
}

# By dialect, the names that denote another variation.
_3D_CYLINDERS = {f"{stage}cylinder": f"{stage}cylinder_apo" for stage in ("", "pre_", "post_")}
_RENAMED_VARIATIONS = {
    Dialect.FLAM3: {"post_falloff2": "post_add_falloff2"},
    Dialect.JWILDFIRE: {"post_falloff2": "post_add_falloff2", "gaussian": "gaussian_blur"},
    Dialect.APOPHYSIS: _3D_CYLINDERS,
    Dialect.FRACTORIUM: _3D_CYLINDERS | {"pre_blur": "pre_add_blur"},
}

# By dialect and variation, the parameters that have another default.
_HIDING_CROPS: dict[str, Parameters] = {"crop": {"hide": 1}, "circlecrop": {"hide": 1}}
_DEFAULT_PARAMETERS: dict[Dialect, dict[str, Parameters]] = {
    Dialect.FLAM3: _HIDING_CROPS,
    Dialect.JWILDFIRE: {
        **_HIDING_CROPS,
        "elliptic": {"mode": 1},
        "fan2": {"x": 0.5, "y": 1.2},
        "pdj": {"a": 1, "b": 2, "c": 3, "d": 4},
        "rectangles": {"x": 0.3, "y": 0.2},
    },
    Dialect.FRACTORIUM: {"kaleidoscope": {"angle": math.pi / 4}},
}


def detect_dialect(attributes: Attributes) -> Dialect:
    """Identify the program that wrote a flame from the `attributes` of its ``<flame>`` element."""
    if "cam_zoom" in attributes:  # early releases of JWildfire write no version
        return Dialect.JWILDFIRE
    for prefix, dialect in _VERSION_PREFIXES.items():
        if attributes.get("version", "").lower().startswith(prefix):
            return dialect
    return Dialect.FLAM3


def convert_term(
    name: VariationName, weight: float, parameters: Parameters, dialect: Dialect
) -> Term:
    """Return the term that computes what a variation computes in the program that wrote it.

    Parameters
    ----------
    name : VariationName
        The variation's name in the file.
    weight : float
        Its weight in the file.
    parameters : dict of str to float
        The parameters that the file sets.
    dialect : Dialect
        The program that wrote the file.

    Returns
    -------
    Term
        The equivalent term, whose name, weight and parameters may all differ.

    Raises
    ------
    ProdsysError
        If there is no equivalent, or a parameter is invalid.
    """
    parameters = _DEFAULT_PARAMETERS.get(dialect, {}).get(name.base, {}) | parameters
    match name.canonical:
        case _ if name.base == "bwraps":
            parameters = _convert_bwraps(name.written, parameters, dialect)
        case "post_curl" | "post_curl3d" if dialect not in (Dialect.FRACTORIUM, Dialect.PRODSYS):
            return _convert_post_curl(name.canonical, weight, parameters)
        case "pre_blur" | "pre_blur3d" if dialect is Dialect.JWILDFIRE:
            weight *= math.sqrt(6 / 4)  # its noise is a sum of six uniform samples, not four
        case "pre_gaussian_blur":
            return Term.create_checked("pre_blur", weight, parameters)
    new_name = _RENAMED_VARIATIONS.get(dialect, {}).get(name.canonical, name.canonical)
    return Term.create_checked(new_name, weight, parameters)


def _convert_bwraps(written_name: str, parameters: Parameters, dialect: Dialect) -> Parameters:
    """Rescale the gain of the versions of bwraps that divide its square by a length."""
    if written_name == "bwraps" and dialect is Dialect.JWILDFIRE:  # an unrelated formula
        raise ProdsysError("JWildfire's variation bwraps is not supported")
    values = {**get_variation("bwraps").defaults, **parameters}
    cell_size, space = abs(values["cellsize"]), values["space"]
    if written_name == "bwraps2":
        length = cell_size
    elif written_name == "bwraps" and dialect is Dialect.APOPHYSIS:
        length = cell_size / 2 / (1 + space * space)  # the radius of the disk in each cell
    else:
        return parameters
    return values | {"gain": values["gain"] / math.sqrt(length or 1)}


def _convert_post_curl(name: str, weight: float, parameters: Parameters) -> Term:
    """Convert Apophysis's post_curl or post_curl3d, whose weight scales only its parameters."""
    values = dict.fromkeys(get_variation(name).defaults, 0.0) | parameters
    scaled = {key: weight * value for key, value in values.items()}
    if name == "post_curl3d":
        scaled["flip_y"] = 1
    return Term.create_checked(name, 1, scaled)
