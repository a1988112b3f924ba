"""Variations that draw a curve or a filled shape.

Names and parameters are those in flame files. In the input `p`, a `VariationInput`, ``w`` is the
weight, ``r2`` the squared radius, ``phi`` and ``theta`` the angles from the x and the y axis, and
``u``, ``v`` and ``q`` are uniform samples.
"""

from math import pi, tau

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.core.validation import check_integer
from prodsys.ifs.flames.variations.base import (
    Scalar,
    VariationInput,
    VariationOutput,
    Vector2,
    define_variation,
    from_polar,
    keep_if,
    multiply_complex,
    sample_index,
    sample_sign,
    scale_point,
    select_point,
)

_MAX_MANDELBROT_ITERATIONS = 250  # the loop is unrolled
_MIN_WALK_STEP = 0.001  # added to `skin`
_MIN_ESCAPE_FRACTION = 0.1  # of the iterations, which a point near the set survives
_LATCH_PROBABILITY = 0.05  # low, so that the last point of a random walk is not favored

_MIN_EDGE_HIGHLIGHT = 0.1  # the lower bound on `highlightedges` in `nblur`

_WAFFLE_PART_COUNT = 5
_CROSSINGS, _Y_LINES, _X_LINES, _Y_BARS, _X_BARS = range(_WAFFLE_PART_COUNT)


@define_variation(is_additive=True)
def circleblur(p: VariationInput) -> Vector2:
    """Sample the unit disk uniformly."""
    return from_polar(p.w * np.sqrt(p.u), tau * p.v)


@define_variation(is_additive=True)
def blur_circle(p: VariationInput) -> Vector2:
    """Sample the unit disk uniformly, as `circleblur` does."""
    return circleblur(p)


@define_variation(is_additive=True)
def sineblur(p: VariationInput, power: float = 1) -> Vector2:
    """Sample a disk whose radial density is a sine."""
    return from_polar(p.w / pi * np.arccos(2 * (1 - p.u) ** power - 1), tau * p.v)


@define_variation(is_additive=True)
def starblur(p: VariationInput, power: float = 5, range: float = 0.40162283) -> Vector2:
    """Sample a star with `power` points, and inner vertices at the radius `range`."""
    inner_x, inner_y = from_polar(range, sample_sign(p.q) * pi / power)
    along_edge = p.context.sample_uniform()  # from a tip (0) to an inner vertex (1)
    angle = tau / power * sample_index(power, p.v) - pi / 2  # of the tip
    # The editors find both angles by an arcsine, which reflects those beyond a right angle.
    on_edge = abs(1 - along_edge * abs(1 - inner_x)), along_edge * inner_y
    return multiply_complex(on_edge, from_polar(p.w * np.sqrt(p.u), angle))


@define_variation(is_additive=True)
def nblur(
    p: VariationInput,
    numedges: float = 3,
    numstripes: float = 0,
    ratiostripes: float = 1,
    ratiohole: float = 0,
    circumcircle: float = 0,
    adjusttolinear: float = 1,
    equalblur: float = 1,
    exactcalc: float = 0,
    highlightedges: float = 1,
) -> Vector2:
    """Sample a regular polygon, optionally with radial stripes and a hole."""
    if exactcalc and not circumcircle:
        raise ProdsysError("only exactcalc=0 is supported")
    sides = max(round(numedges), 3)
    sector = tau / sides
    highlight = _MIN_EDGE_HIGHLIGHT if circumcircle else max(highlightedges, _MIN_EDGE_HIGHLIGHT)
    position = _sample_side_position(p.u, sides, highlight)
    if numstripes:
        position = _shrink_to_stripes(position, numstripes, ratiostripes)

    # The radius. A first sample that falls in the hole is replaced by a second one outside it.
    edge = np.cos(sector / 2) / np.cos((position - 0.5) * sector)
    inner, outer = ratiohole * edge, 1.0 if circumcircle else edge
    first, second = (np.sqrt(p.v), np.sqrt(p.q)) if equalblur else (p.v, p.q)
    radius = np.where(first * outer < inner, inner + second * (outer - inner), first * outer)

    # `adjusttolinear` scales the polygon to a half width of 1.
    widest_chord = sides // 2 - 1 if sides % 4 == 0 else sides // 2  # in sectors
    half_width = np.sin(sector / 2 * widest_chord) if adjusttolinear else 1
    angle = (position + sample_index(sides, p.context.sample_uniform()) - 0.5) * sector
    return from_polar(p.w / half_width * radius, pi / 2 - angle)


def _sample_side_position(uniform: Scalar, sides: int, highlight: float) -> Scalar:
    """Return a position from 0 to 1 along a side; `highlight` moves it toward the corners."""
    emphasis = 13 / sides**1.3 * highlight  # the plugin's empirical formula
    return np.arctan(emphasis * (uniform - 0.5)) / (2 * np.arctan(emphasis / 2)) + 0.5


def _shrink_to_stripes(position: Scalar, stripe_count: float, ratio: float) -> Scalar:
    """Move `position` toward the nearest stripe; a negative `stripe_count` swaps stripe and gap."""
    count = abs(stripe_count)
    phase, duty_cycle = (0.0, ratio / 2) if stripe_count > 0 else (0.5, 1 - ratio / 2)
    stripe_center = (np.floor(position * count - phase + 0.5) + phase) / count
    return stripe_center + (position - stripe_center) * duty_cycle


@define_variation(is_additive=True)
def waffle(
    p: VariationInput,
    slices: float = 6,
    xthickness: float = 0.5,
    ythickness: float = 0.5,
    rotation: float = 0,
) -> Vector2:
    """Sample a grid in the unit square: one of five kinds of rectangle in a random cell."""
    part = sample_index(_WAFFLE_PART_COUNT, p.q)

    def sample_coordinate(
        uniform: Scalar, thickness: float, line_part: int, bar_part: int
    ) -> Scalar:
        cell, fraction = sample_index(slices, uniform), p.context.sample_uniform()
        # Within the cell, a crossing spans [0, thickness], a line is at `thickness`, a bar spans
        # [thickness, 1], and the parts of the other axis span [0, 1].
        start = keep_if((part == line_part) | (part == bar_part), thickness)
        stop = np.where((part == _CROSSINGS) | (part == line_part), thickness, 1.0)
        return (cell + start + fraction * (stop - start)) / slices

    x = sample_coordinate(p.u, xthickness, _X_LINES, _X_BARS)
    y = sample_coordinate(p.v, ythickness, _Y_LINES, _Y_BARS)
    return multiply_complex((x, y), from_polar(p.w, -rotation))


@define_variation(is_additive=True)
def spirograph(
    p: VariationInput,
    a: float = 3,
    b: float = 2,
    d: float = 0,
    tmin: float = -1,
    tmax: float = 1,
    ymin: float = -1,
    ymax: float = 1,
    c1: float = 0,
    c2: float = 0,
) -> Vector2:
    """Sample an epitrochoid, smeared along the diagonal."""
    t = tmin + (tmax - tmin) * p.u
    shift = ymin + (ymax - ymin) * p.v
    x, y = from_polar(a + b + d, t)
    cosine, sine = from_polar(1.0, (a + b) / b * t)
    return scale_point(p.w, x - c1 * cosine + shift, y - c2 * sine + shift)


@define_variation(is_additive=True)
def lissajous(
    p: VariationInput,
    tmin: float = -pi,
    tmax: float = pi,
    a: float = 3,
    b: float = 2,
    c: float = 0,
    d: float = 0,
    e: float = 0,
) -> Vector2:
    """Sample a Lissajous curve, smeared along the diagonal."""
    t = tmin + (tmax - tmin) * p.u
    shift = c * t + e * (p.v - 0.5)
    return scale_point(p.w, np.sin(a * t + d) + shift, np.sin(b * t) + shift)


@define_variation()
def epispiral(p: VariationInput, n: float = 6, thickness: float = 0, holes: float = 1) -> Vector2:
    """Project onto the curve ``r = sec(n*phi) - holes``; `thickness` fills it."""
    radius = (thickness * p.u if thickness else 1) / np.cos(n * p.phi) - holes
    return from_polar(p.w * radius, p.phi)


@define_variation()
def epispiral_wf(p: VariationInput, waves: float = 4) -> Vector2:
    """Project onto the curve ``r = sec(waves*theta)/2``."""
    return from_polar(p.w / 2 / np.cos(waves * p.theta), p.phi)


@define_variation()
def cloverleaf_wf(p: VariationInput, filled: float = 0.85) -> Vector2:
    """Project onto a four-leaf clover; the fraction `filled` of the points falls inside."""
    return _fill_curve(p, np.sin(2 * p.theta) + np.sin(6 * p.theta) / 4, filled)


@define_variation()
def rose_wf(p: VariationInput, amp: float = 0.5, waves: float = 4, filled: float = 0.85) -> Vector2:
    """Project onto a rose curve; the fraction `filled` of the points falls inside."""
    return _fill_curve(p, amp * np.cos(waves * p.theta), filled)


@define_variation(is_additive=True)
def mandelbrot(
    p: VariationInput,
    iter: float = 100,
    xmin: float = -1.6,
    xmax: float = 1.6,
    ymin: float = -1.2,
    ymax: float = 1.2,
    invert: float = 0,
    skin: float = 0.012,
    cx: float = 0,
    cy: float = 0,
) -> VariationOutput:
    """Sample the points near the Mandelbrot set, or in it with `invert`, by a random walk.

    Each call takes one step. If the step is rejected, an earlier sample is returned.
    """
    iteration_count = check_integer("iter", iter, 1, _MAX_MANDELBROT_ITERATIONS)

    # Propose c: near the previous point while that is near the set, and otherwise anywhere.
    previous_x, previous_y, is_walking = (p.context.allocate_state() for _ in range(3))
    step_size = skin + _MIN_WALK_STEP
    local_sample = previous_x + step_size * (p.u - 0.5), previous_y + step_size * (p.v - 0.5)
    global_sample = xmin + (xmax - xmin) * p.u, ymin + (ymax - ymin) * p.v
    x, y = select_point(is_walking, local_sample, global_sample)

    min_count = _MIN_ESCAPE_FRACTION * iteration_count * (1 - skin)
    end_x, end_y, is_bounded, is_near = _iterate_quadratic(
        x, y, iteration_count, min_count, stops_at_escape=bool(cx or cy)
    )
    p.context.store_state(previous_x, x)
    p.context.store_state(previous_y, y)
    p.context.store_state(is_walking, is_near & (skin != 1))
    if cx or cy:
        x, y = x + cx * end_x, y + cy * end_y

    # Return an accepted point, or else a stored one. Nothing is plotted until one is stored.
    is_accepted = is_bounded if invert >= 0.5 else is_near
    is_latched = is_accepted & (p.q < _LATCH_PROBABILITY)
    x, y, has_point = (
        np.where(is_accepted, value, p.context.latch_value(is_latched, value))
        for value in (x, y, 1.0)
    )
    return VariationOutput(p.w * x, p.w * y, is_hidden=has_point < 1)


def _iterate_quadratic(
    re_c: Scalar, im_c: Scalar, iteration_count: int, min_count: float, stops_at_escape: bool
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """Iterate ``z -> z**2 + c`` from z = c.

    Return the last x and y, whether the orbit is bounded, and whether c is near the Mandelbrot
    set: its orbit escapes, but only after `min_count` iterations.
    """
    x, y, survives_min_count = re_c, im_c, True
    for count in range(iteration_count):
        is_bounded = x * x + y * y < 4  # an escaped orbit never returns
        if count < min_count:
            survives_min_count = is_bounded
        new_point = x * x - y * y + re_c, 2 * x * y + im_c
        x, y = select_point(is_bounded, new_point, (x, y)) if stops_at_escape else new_point
    return x, y, is_bounded, survives_min_count & ~is_bounded


def _fill_curve(p: VariationInput, radius: Scalar, filled: float) -> Vector2:
    """Return the point at `radius` on the ray of `p` or, with probability `filled`, one below."""
    return from_polar(p.w * radius * np.where(p.u < filled, p.v, 1.0), p.phi)
