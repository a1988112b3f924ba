"""The structures from which random flames are sampled, and flam3's symmetry xforms.

Independent random xforms rarely give a detailed image. Each template instead samples the
parameters of one arrangement that does. The ranges and weights are heuristics, chosen for their
appearance; an item that is repeated in a list of choices is more probable.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import FloatArray
from prodsys.core.variants import choose_item
from prodsys.ifs.affine import AffineMap, create_rotation
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.random_xforms import (
    DEFAULT_VARIATION_NAMES,
    create_similarity,
    create_term,
    round_values,
    sample_xform,
)
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.xform import IDENTITY, XForm
from prodsys.ifs.flames.xform_rules import ResolvedXForm


class _WeightedXForm(NamedTuple):
    """An xform with its relative probability."""

    xform: XForm
    weight: float


Template = list[_WeightedXForm]

_SETTINGS = FlameSettings(supersample=2, gamma=2.6, highlight_power=1)
_SYMMETRY_ORDERS = (-1, 2, 3, 4, 5, 6, -2, -3, -4, -5)  # a negative one adds reflections
_FINAL_XFORM_PROBABILITY = 0.4
_COLOR_SPEED_GAIN = 1.1  # the color speed of an xform, per probability of the other xforms
_COLOR_SPEED_RANGE = (0.06, 0.8)
_MAX_SECONDARY_COLOR = 0.6  # the first xform has the color 1, well apart from the others


def sample_game(
    rng: Generator, template_index: int, symmetry: int | None, names: Sequence[str] = ()
) -> FlameChaosGame:
    """Sample the xforms of a flame from ``TEMPLATES[template_index]``, without a camera.

    With variation `names`, only the templates that accept any variation are used.
    """
    sample_template: Callable[..., Template] = TEMPLATES[template_index]
    if names and sample_template is not _sample_spiral:
        sample_template = _sample_symmetric
    if symmetry is None:
        orders = _SYMMETRY_ORDERS if sample_template is _sample_symmetric else [1]
        symmetry = choose_item(orders, rng)
    template = sample_template(rng, names) if names else sample_template(rng)
    xforms, weights = zip(*template, strict=True)
    probabilities = np.array(weights) / sum(weights)
    resolved = _assign_colors(xforms, probabilities)

    final = None
    if symmetry == 1 and not names and rng.random() < _FINAL_XFORM_PROBABILITY:
        final = ResolvedXForm(_sample_final(rng), color=0, color_speed=0)

    # Each symmetry xform is as probable as the whole template, and keeps the color.
    symmetry_xforms = map(XForm, create_symmetry_maps(symmetry))
    copies = [ResolvedXForm(xform, color=0, color_speed=0) for xform in symmetry_xforms]
    probabilities = np.append(probabilities, np.ones(len(copies))) / (1 + len(copies))
    return FlameChaosGame([*resolved, *copies], final, probabilities, None, _SETTINGS)


def _assign_colors(xforms: Sequence[XForm], probabilities: FloatArray) -> list[ResolvedXForm]:
    """Return `xforms` with a color coordinate and a color speed each."""
    # The most frequent xform shifts the color slowly, so that its orbit spans the palette.
    speeds = np.clip(_COLOR_SPEED_GAIN * (1 - probabilities), *_COLOR_SPEED_RANGE)
    colors = [1.0, *np.linspace(0, _MAX_SECONDARY_COLOR, len(xforms) - 1).round(2).tolist()]
    return list(map(ResolvedXForm, xforms, colors, round_values(speeds.round(2))))


def create_symmetry_maps(symmetry: int) -> list[AffineMap]:
    """Return the rotations of order ``abs(symmetry)``, and if it is negative their reflections."""
    order = abs(symmetry)
    rotations = [create_rotation(math.tau * index / order).round(15) for index in range(order)]
    reflections = [rotation * [-1, 1] for rotation in rotations] if symmetry < 0 else []
    matrices = rotations[1:] + reflections  # without the identity
    # Adding 0.0 turns -0.0 into 0.0, which is how a saved flame should show it.
    return [AffineMap.from_parts(matrix + 0.0, np.zeros(2)) for matrix in matrices]


def _sample_final(rng: Generator) -> XForm:
    """Sample a final xform: a complex root, an inversion or a fisheye projection."""
    if rng.random() < 0.5:
        return XForm(terms=(create_term("julian", power=choose_item([2, 3, 5, -2, -3], rng)),))
    x, y = rng.normal(0, 0.3, 2)
    pre = create_similarity(scale=1, angle=0, x=x, y=y)
    return XForm(pre, (create_term(choose_item(["spherical", "eyefish"], rng)),))


def _sample_similarity(
    rng: Generator, scales: tuple[float, float], offsets: tuple[float, float]
) -> AffineMap:
    """Sample a similarity with any rotation, and a scale and an x offset in the given ranges."""
    return create_similarity(rng.uniform(*scales), rng.uniform(0, math.tau), rng.uniform(*offsets))


def _create_disk(radius: float) -> XForm:
    """Return an xform that fills a shaded disk, which the other xforms copy."""
    return XForm(IDENTITY, (create_term("bubble", radius), create_term("pre_blur", 3)))


def _sample_julia_rings(rng: Generator) -> Template:
    """Sample a Julia map of low power, and rings of high power around a disk."""
    pre = _sample_similarity(rng, scales=(0.8, 1.2), offsets=(0.1, 0.6))
    name = choose_item(["julian", "julian", "juliascope"], rng)
    julia_term = create_term(name, power=choose_item([2, 2, 3], rng), dist=-1)
    template = [_WeightedXForm(XForm(pre, (julia_term,)), weight=rng.uniform(2, 4))]
    radius, ring_count = rng.uniform(0.45, 0.7), rng.integers(1, 4)
    for _ in range(ring_count):
        ring = create_term("julian", radius, power=int(rng.integers(5, 24)), dist=-1)
        template.append(_WeightedXForm(XForm(terms=(ring,)), weight=0.4))
        radius *= rng.uniform(0.55, 0.8)  # the next ring, or the disk, lies inside this one
    return [*template, _WeightedXForm(_create_disk(radius), weight=0.25)]


def _sample_spiral(rng: Generator, names: Sequence[str] = DEFAULT_VARIATION_NAMES) -> Template:
    """Sample a slowly contracting rotation, which repeats small nonlinear copies."""
    contraction, arm_count = rng.uniform(0.86, 0.97), choose_item([2, 3, 4, 5, 6, 12], rng)
    twist = rng.normal(0, 0.15)  # in radians; it curves the arms
    rotation = XForm(create_similarity(contraction, angle=math.tau / arm_count + twist))
    # A slower contraction needs longer runs to reach the center.
    template = [_WeightedXForm(rotation, weight=0.6 / (1 - contraction))]
    for _ in range(rng.integers(1, 3)):
        xform = sample_xform(rng, names)
        post = create_similarity(scale=rng.uniform(0.25, 0.6), angle=rng.uniform(0, math.tau), x=1)
        template.append(_WeightedXForm(XForm(xform.pre, xform.terms, post), weight=0.8))
    return template


def _sample_inversions(rng: Generator) -> Template:
    """Sample inversions in a ring of nearly tangent circles and in the circle that they enclose."""
    circle_count = int(rng.integers(3, 8))
    radius = math.sin(math.pi / circle_count)  # of tangent circles centered on the unit circle
    ring_overlap, center_overlap = rng.uniform(1, 1.06), rng.uniform(1, 1.04)
    # `spherical` with the weight r**2 is the inversion in a circle of radius r.
    ring_term = create_term("spherical", (radius * ring_overlap) ** 2)
    center_term = create_term("spherical", ((1 - radius) * center_overlap) ** 2)
    to_origin = create_similarity(scale=1, angle=0, x=-1)
    from_origin = create_similarity(scale=1, angle=rng.normal(0, 0.05), x=1)
    rotation = create_similarity(scale=1, angle=math.tau / circle_count)
    return [
        _WeightedXForm(XForm(rotation), weight=circle_count),
        _WeightedXForm(XForm(to_origin, (ring_term,), from_origin), weight=2),
        _WeightedXForm(XForm(terms=(center_term,)), weight=1),
    ]


def _sample_asymmetric(rng: Generator) -> Template:
    """Sample a dominant, nearly linear xform and one or two others."""
    pre = _sample_similarity(rng, scales=(0.75, 0.95), offsets=(0, 0.6))
    name = choose_item(["spherical", "spherical", "swirl", "horseshoe", "eyefish"], rng)
    weak_term = create_term(name, rng.uniform(-0.08, 0.08))
    dominant = XForm(pre, (create_term("linear"), weak_term))
    return [_WeightedXForm(dominant, weight=rng.uniform(3, 6)), *_sample_symmetric(rng)[1:]]


def _sample_symmetric(rng: Generator, names: Sequence[str] = DEFAULT_VARIATION_NAMES) -> Template:
    """Sample two or three independent xforms, to which `sample_game` adds a symmetry."""
    xform_count = rng.integers(2, 4)
    return [
        _WeightedXForm(sample_xform(rng, names), weight=rng.uniform(0.5, 1.5))
        for _ in range(xform_count)
    ]


TEMPLATES = (
    _sample_julia_rings,
    _sample_spiral,
    _sample_inversions,
    _sample_asymmetric,
    _sample_symmetric,
)
