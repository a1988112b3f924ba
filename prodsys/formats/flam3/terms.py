"""Conversion of an xform's variation attributes to terms."""

import itertools
import re
from collections import defaultdict

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.validation import check_integer
from prodsys.formats.flam3.aliases import VariationName, find_parameter
from prodsys.formats.flam3.attributes import Attributes, is_disabled, read_number, read_numbers
from prodsys.formats.flam3.dialects import Dialect, Parameters, convert_term
from prodsys.ifs.flames.variations import FLAM3_VARIATION_NAMES, VARIATIONS, find_variation
from prodsys.ifs.flames.variations.base import Stage
from prodsys.ifs.flames.xform import Term

_MAX_PREFIX_WORD_COUNT = 8

# These replace the sum of the regular variations before them.
_OVERWRITING_VARIATIONS = {
    Dialect.JWILDFIRE: ("crop", "shredlin", "hypershift2", "ripple"),
    Dialect.FRACTORIUM: ("hypershift", "hypershift2", "mirror_x", "mirror_y", "mirror_z"),
}
# Fractorium's cached values, parameters without an effect, and those of modes that are rejected.
_IGNORED_PARAMETERS = re.compile(
    r"auger_half_scale|glynnsim3_thickness2|waves2b_jacok|mandelbrot_(seed|max_points)"
)


def read_terms(attributes: Attributes, dialect: Dialect) -> tuple[Term, ...]:
    """Return the variations with a nonzero weight, in file order; reject unknown attributes."""
    weights, parameters = _read_weights_and_parameters(attributes)
    terms: list[Term] = []
    for attribute_name in filter(weights.get, weights):
        name = VariationName.parse(attribute_name)
        values = parameters[name.key]
        converted = convert_term(name, weights[attribute_name], values, dialect)
        if not (term := _apply_priority(converted, attributes, f"{attribute_name}_fx_priority")):
            continue
        if term.name in _OVERWRITING_VARIATIONS.get(dialect, ()):
            terms = [each for each in terms if each.variation.stage != Stage.REGULAR]
        if term.name.endswith("crackle") and values.get("distort"):
            progress.show_notice("crackle_distort uses other noise than the editors do.")
        terms.append(term)
    stages = {term.variation.stage for term in terms}
    if dialect is Dialect.FRACTORIUM and Stage.PRE in stages and Stage.REGULAR not in stages:
        terms.append(Term("linear3d"))  # Fractorium outputs the result of the pre variations
    return tuple(terms) or (Term("linear", 0.0),)


def _read_weights_and_parameters(
    attributes: Attributes,
) -> tuple[dict[str, float], dict[str, Parameters]]:
    """Return the weights by attribute name, and the parameters by `VariationName.key`."""
    weights: dict[str, float] = {}
    parameters: dict[str, Parameters] = defaultdict(dict)
    unknown = {}
    for name, text in attributes.items():
        if name == "var1":  # the oldest files give a variation's number, or all weights in order
            last_number = len(FLAM3_VARIATION_NAMES) - 1
            number = check_integer(name, read_number(attributes, name), 0, last_number)
            weights = {FLAM3_VARIATION_NAMES[number]: 1.0}
        elif name == "var":
            weights = dict(zip(FLAM3_VARIATION_NAMES, read_numbers(attributes, name), strict=False))
        elif find_variation(VariationName.parse(name).canonical):
            weights[name] = read_number(attributes, name)
        elif match := find_parameter(name, attributes):
            owner, parameter = match
            if text.strip():
                parameters[owner.key][parameter] = read_number(attributes, name)
        elif not (name.endswith("_fx_priority") or _IGNORED_PARAMETERS.search(name)):
            unknown[name] = text
    _check_unknown_attributes(unknown)
    return weights, parameters


def _apply_priority(term: Term, attributes: Attributes, name: str) -> Term | None:
    """Move `term` to the stage in JWildfire's attribute `name`; return None if it has no effect."""
    stage = term.variation.stage
    if (new_stage := read_number(attributes, name, stage)) == stage:
        return term
    if new_stage not in list(Stage):
        raise ProdsysError(f"{name}={format_excerpt(attributes[name])} is not supported")
    if new_stage == Stage.REGULAR:  # JWildfire discards the result of a pre variation there
        return None if stage == Stage.PRE else term._replace(name=f"inline_{term.name}")
    prefix = "pre_" if new_stage == Stage.PRE else "post_"
    if stage == Stage.REGULAR:
        prefix += "add_"
    base_name = term.name if term.name in VARIATIONS else term.name.partition("_")[2]
    return term._replace(name=prefix + base_name)


def _check_unknown_attributes(unknown: dict[str, str]) -> None:
    """Reject an unknown attribute, unless it or the feature that prefixes it is disabled."""
    disabled = {name for name, text in unknown.items() if is_disabled(text)}
    disabled |= {name.removesuffix("_enabled") for name in disabled}
    if "wfield_type" in disabled:  # the switch of JWildfire's weighting fields
        disabled.add("wfield")
    # The error names a switch or a variation in preference to its parameters.
    for name in sorted(unknown, key=lambda name: (not name.endswith("curve_enabled"), len(name))):
        prefixes = itertools.accumulate(name.split("_", _MAX_PREFIX_WORD_COUNT), "{}_{}".format)
        if disabled.isdisjoint(prefixes):
            raise ProdsysError(
                f"unknown variation or attribute {format_excerpt(name)}, "
                "without which the image would differ; ps.register_variation defines a variation"
            )
