"""Sampling, mutation and crossover of xforms and palettes, for breeding and for evolution.

The probabilities and ranges are heuristics that favor detailed images. A `strength` in (0, 1]
multiplies the standard deviation of every perturbation.
"""

import colorsys
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from prodsys.core.selection import get_weight
from prodsys.core.variants import choose_item
from prodsys.graphics.palettes import Palette, as_palette
from prodsys.ifs.affine import AffineMap, create_rotation
from prodsys.ifs.flames.variations import get_variation
from prodsys.ifs.flames.xform import IDENTITY, Term, XForm
from prodsys.ifs.flames.xform_rules import FlameRule

ParameterRanges = dict[str, tuple[float, float] | list[float]]

# Variations that keep detail, with the range of each parameter. A list holds discrete values.
_PARAMETER_RANGES: dict[str, ParameterRanges] = {
    "julian": {"power": [2, 3, 4, 5, -2, -3], "dist": [1, -1]},
    "juliascope": {"power": [2, 3, 4, -2], "dist": [1, -1]},
    "curl": {"c1": (-1, 1), "c2": (-0.5, 0.5)},
    "rings2": {"val": (0.5, 1.1)},
    "bipolar": {"shift": (-0.5, 0.5)},
    "escher": {"beta": (-1, 1)},
    "ngon": {"sides": [3, 4, 5, 6], "power": [2], "corners": (0.5, 1.5)},
}
DEFAULT_VARIATION_NAMES = (  # a name that is repeated is sampled more often
    *_PARAMETER_RANGES,
    *("linear", "spherical", "spherical", "spherical", "julia", "eyefish", "bubble", "disc"),
    *("polar", "swirl", "horseshoe", "sinusoidal", "elliptic", "loonie", "scry", "tanh", "log"),
)

_MAX_TERM_COUNT = 3  # beyond which mutation adds no variation
_NEGLIGIBLE_VALUE = 1e-14  # a rounding error, such as cos(pi/2)
_ZERO_DEFAULT_RANGE = (-2, 2)  # of a flam3 parameter that is not in the table and defaults to 0

# A sampled xform is sometimes mostly linear, with a weak variation.
_MOSTLY_LINEAR_PROBABILITY = 0.25
_LINEAR_WEIGHT = 0.6
_WEAK_TERM_WEIGHT = 0.2

# Cumulative probabilities of the mutations of a rule. Otherwise, its xform mutates.
_MUTATE_WEIGHT = 0.2
_MUTATE_COLOR = 0.3
# The same for an xform. Otherwise, its pre-affine map mutates. One that does not apply is skipped.
_ADD_TERM = 0.15
_MUTATE_TERM = 0.4
_MUTATE_POST_MAP = 0.55

_SHEAR_PROBABILITY = 0.25  # low, since shear degrades conformal detail
_TERMS_ONLY_PROBABILITY = 0.3  # that a crossover takes a donor's variations without its maps
_LOG10_STRENGTH_RANGE = (-1.5, -0.2)  # of the mutation of a rule
_LOG_WEIGHT_SIGMA = 0.3  # of a rule's weight, at any strength

# Standard deviations at a strength of 1.
_COLOR_SIGMA = 0.3
_TERM_SIGMA = 0.4  # of a new term's weight, and of the logarithm of a weight or a parameter
_ANGLE_SIGMA = 0.8  # in radians
_LOG_SCALE_SIGMA = 0.15
_SHEAR_SIGMA = 0.2
_TRANSLATION_SIGMA = 0.3


def round_values(values: Iterable[float]) -> list[float]:
    """Round to 5 significant digits, which keeps the text of a rule readable."""
    return [float(f"{value:.5g}") if abs(value) > _NEGLIGIBLE_VALUE else 0.0 for value in values]


def create_similarity(scale: float, angle: float, x: float = 0, y: float = 0) -> AffineMap:
    """Return the map that scales, rotates by `angle` radians, and translates by (`x`, `y`)."""
    return AffineMap(round_values([*(scale * create_rotation(angle)).ravel(), x, y]))


def create_term(name: str, weight: float = 1, /, **parameters: float) -> Term:
    """Return a term with rounded numbers."""
    weight, *values = round_values([weight, *parameters.values()])
    return Term.create_checked(name, weight, dict(zip(parameters, values, strict=True)))


def sample_term(
    rng: Generator, weight: float = 1, names: Sequence[str] = DEFAULT_VARIATION_NAMES
) -> Term:
    """Sample one of the variations in `names`, with its parameters."""
    name = choose_item(names, rng)
    parameters = {
        key: choose_item(domain, rng) if isinstance(domain, list) else rng.uniform(*domain)
        for key, domain in _get_parameter_ranges(name).items()
    }
    return create_term(name, weight, **parameters)


def sample_xform(rng: Generator, names: Sequence[str] = DEFAULT_VARIATION_NAMES) -> XForm:
    """Sample a similarity followed by one variation, to which `linear` is sometimes added."""
    scale, angle, offset = rng.uniform(0.5, 1.2), rng.uniform(0, math.tau), rng.uniform(-1, 1, 2)
    pre = create_similarity(scale, angle, *offset)
    term = sample_term(rng, weight=rng.uniform(0.4, 1), names=names)
    if term.name != "linear" and rng.random() < _MOSTLY_LINEAR_PROBABILITY:
        linear_term = create_term("linear", _LINEAR_WEIGHT)
        return XForm(pre, (linear_term, term._replace(weight=_WEAK_TERM_WEIGHT)))
    return XForm(pre, (term,))


def mutate_flame_rule(rule: FlameRule, rng: Generator) -> FlameRule:
    """Perturb the weight, the color or the xform of `rule`, with a log-uniform strength."""
    if (uniform := rng.random()) < _MUTATE_WEIGHT:
        return rule.replace(weight=get_weight(rule) * rng.lognormal(0, _LOG_WEIGHT_SIGMA))
    strength = 10 ** rng.uniform(*_LOG10_STRENGTH_RANGE)
    if uniform < _MUTATE_COLOR:
        color = mutate_color(rule.attributes.get("color", rng.random()), rng, strength)
        return rule.replace(attributes={**rule.attributes, "color": color})
    return rule.replace(result=mutate_xform(rule.result, rng, strength))


def mutate_xform(xform: XForm, rng: Generator, strength: float) -> XForm:
    """Add a variation to `xform`, or perturb one of its variations or affine maps."""
    uniform, terms = rng.random(), list(xform.terms)
    if uniform < _ADD_TERM:
        term = sample_term(rng, rng.normal(0, _TERM_SIGMA * strength))
        if len(terms) < _MAX_TERM_COUNT and all(term.name != other.name for other in terms):
            return replace(xform, terms=(*terms, term))
    if uniform < _MUTATE_TERM:
        index = rng.integers(len(terms))
        terms[index] = _mutate_term(terms[index], rng, strength)
        return replace(xform, terms=tuple(terms))
    if uniform < _MUTATE_POST_MAP and xform.post != IDENTITY:
        return replace(xform, post=_mutate_map(xform.post, rng, strength))
    return replace(xform, pre=_mutate_map(xform.pre, rng, strength))


def mutate_color(color: float, rng: Generator, strength: float) -> float:
    """Perturb a color coordinate within [0, 1]."""
    return round(float(np.clip(rng.normal(color, _COLOR_SIGMA * strength), 0, 1)), 3)


def cross_xforms(
    xforms: Sequence[XForm], indices: Sequence[int], donors: Sequence[XForm], rng: Generator
) -> list[XForm]:
    """Replace up to half of the `xforms` at `indices`, or their variations, by `donors`."""
    children = list(xforms)
    max_count = max(min(len(indices) // 2, len(donors)), 1)
    count = 1 + rng.integers(max_count)
    pairs = zip(rng.permutation(indices)[:count], rng.permutation(len(donors)), strict=False)
    for index, donor_index in pairs:
        donor = donors[donor_index]
        keeps_maps = rng.random() < _TERMS_ONLY_PROBABILITY
        children[index] = replace(xforms[index], terms=donor.terms) if keeps_maps else donor
    return children


def _get_parameter_ranges(name: str) -> ParameterRanges:
    """Return the ranges to sample. Many of flam3's variations collapse at their defaults of 0."""
    if name in _PARAMETER_RANGES:
        return _PARAMETER_RANGES[name]
    variation = get_variation(name)
    keys = [] if variation.flam3_number is None else variation.flam3_parameters
    return {key: _ZERO_DEFAULT_RANGE for key in keys if not variation.defaults[key]}


def _mutate_term(term: Term, rng: Generator, strength: float) -> Term:
    """Scale the weight and the fractional parameters; integers may be counts or modes."""
    sigma = _TERM_SIGMA * strength
    parameters = {
        key: value if value == round(value) else value * rng.lognormal(0, sigma)
        for key, value in term.parameters
    }
    if term.name in ("julian", "juliascope") and rng.random() < strength:
        power = term.resolve_parameters()["power"]
        parameters["power"] = (power + choose_item([-1, 1], rng)) or 2 * power  # never 0
    return create_term(term.name, term.weight * rng.lognormal(0, sigma), **parameters)


def _mutate_map(affine_map: AffineMap, rng: Generator, strength: float) -> AffineMap:
    """Rotate, scale and translate, and sometimes shear."""
    linear = create_rotation(rng.normal(0, _ANGLE_SIGMA * strength)) @ affine_map.linear
    linear *= rng.lognormal(0, _LOG_SCALE_SIGMA * strength)
    if rng.random() < _SHEAR_PROBABILITY:
        linear += rng.normal(0, _SHEAR_SIGMA * strength, (2, 2))
    translation = affine_map.translation + rng.normal(0, _TRANSLATION_SIGMA * strength, 2)
    return AffineMap(round_values([*linear.ravel(), *translation]))


def sample_palette(rng: Generator) -> Palette:
    """Sample a gradient through analogous hues, a highlight, and a contrasting pair of hues."""
    hue = rng.random()  # in turns
    step = choose_item([-1, 1], rng) * rng.uniform(0.04, 0.09)  # between analogous hues
    contrast_hue = hue + rng.uniform(0.35, 0.65)  # nearly complementary
    stops = [  # hue, saturation and value
        (hue - step, 0.25, 1),
        (hue, 0.8, 1),
        (hue + step, 0.95, 0.9),
        (hue + 2 * step, 0.9, 0.6),
        (contrast_hue, 0.95, 0.75),
        (contrast_hue + step, 0.8, 1),
        (contrast_hue + step, 0.3, 1),
    ]
    colors = [colorsys.hsv_to_rgb(hue % 1, *rest) for hue, *rest in stops]
    return as_palette([[round(255 * channel) for channel in color] for color in colors])
