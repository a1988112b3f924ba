"""The `IFS` class: the public interface to iterated function systems of affine maps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from PIL import Image

from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import EvaluationError, ProdsysError
from prodsys.core.notation import RuleText, parse_count
from prodsys.core.randomness import StepRng, create_generator, resolve_seed
from prodsys.core.selection import Match
from prodsys.core.settings import expose_settings
from prodsys.core.validation import check_integer, check_positive, check_real
from prodsys.graphics.camera import DEFAULT_CAMERA
from prodsys.graphics.images import attach_metadata
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style
from prodsys.ifs import affine_rules
from prodsys.ifs.affine import AffineMap, compute_area_weights, to_homogeneous
from prodsys.ifs.affine_rules import AffineRule, AffineRuleSet
from prodsys.ifs.attractor import Attractor
from prodsys.ifs.base import DEFAULT_RUN_STEPS, IteratedSystem, Point
from prodsys.ifs.breeding import mutate_system
from prodsys.ifs.chaos_game import ChaosGame
from prodsys.ifs.fractal_dimension import compute_similarity_dimension, estimate_box_dimension
from prodsys.ifs.interpolation import interpolate_maps
from prodsys.ifs.random_maps import sample_maps
from prodsys.ifs.rendering import PER_MAP_COLOR_MODES, AttractorRenderer, as_color_mode

_UNCHANGED: Any = ...  # None is a value that `IFS.replace` can set


@expose_settings(Style)
class IFS(IteratedSystem[AffineMap]):
    """An iterated function system of affine maps in 2D or 3D.

    Parameters
    ----------
    maps : iterable of str or Rule, or array-like of shape (n, 6) or (n, 12)
        Rules such as ``"x, y -> x/2, y/2"``, or rows ``a b c d e f`` for x' = ax + by + e,
        y' = cx + dy + f. A 3D row is a 3 x 3 matrix followed by a translation. An additional
        last column holds the weights.
    weights : array-like of shape (n,), optional
        The relative probability of each map; by default proportional to its absolute determinant.
    transitions : array-like of shape (n, n), optional
        Row i multiplies the weights in the step after map i.
    start : sequence of float, optional
        The initial point of `run` and `trace`; by default the origin.
    steps : int, optional
        The default `steps` of `run`, `trace` and `render`.
    color_by : {"density", "depth", "map", "copies"}, optional
        The default `color_by` of `render`.

    Raises
    ------
    ProdsysError
        If a map is not affine, or an array has the wrong shape.

    References
    ----------
    .. [1] J. E. Hutchinson, "Fractals and self-similarity", Indiana University Mathematics
       Journal 30(5), 1981.

    Examples
    --------
    >>> print(IFS([[0.5, 0, 0, 0.5, 0, 0], [0.5, 0, 0, 0.5, 0.5, 0]], weights=[1, 3]).rules)
    x, y -> 0.5*x, 0.5*y : 1
    x, y -> 0.5*x + 0.5, 0.5*y : 3
    """

    kind = "ifs"

    def __init__(
        self,
        maps: Any,
        weights: Any = None,
        *,
        transitions: Any = None,
        start: Any = None,
        steps: int | None = None,
        color_by: str | None = None,
        **style: Any,
    ) -> None:
        rules = self.parse_rules(affine_rules.convert_rows_to_rules(maps))
        if weights is not None:
            rules = affine_rules.assign_weights(rules, weights)
        if transitions is not None:
            rules = affine_rules.assign_transitions(rules, transitions)
        if not rules:
            raise ProdsysError("an IFS needs at least one map")
        origin = Point([0] * rules[0].result.dimensions)
        super().__init__(rules, origin, DEFAULT_RUN_STEPS if steps is None else steps)
        self.start = origin if start is None else Point(self.as_state(start))
        self.outline_steps = None if steps is None else self.steps  # None renders the attractor
        self.color_by = as_color_mode(color_by)
        other_names = ("weights", "transitions", "start", "steps", "color_by")
        self.style = Style(**Style.check_options(style, other_names))

    @classmethod
    def random(
        cls, maps: int | None = None, *, dimensions: int = 2, seed: int | None = None
    ) -> Self:
        """Sample a system whose attractor is mostly connected and does not fill its box.

        Parameters
        ----------
        maps : int, optional
            The number of maps, from 2 to 64; by default from 2 to 5 in 2D and 3 to 6 in 3D.
        dimensions : {2, 3}
            The number of coordinates.
        seed : int, optional
            The random seed.

        Returns
        -------
        IFS
            A system of contractions.
        """
        rng = create_generator(resolve_seed(seed))
        dimensions = check_integer("dimensions", dimensions, 2, 3)
        map_count = rng.integers(dimensions, dimensions + 4) if maps is None else maps
        return cls(sample_maps(check_integer("maps", map_count, 2, 64), dimensions, rng).round(6))

    @property
    def maps(self) -> FloatArray:
        """The coefficient rows, with shape (n, 6) in 2D or (n, 12) in 3D."""
        if not self.rules:
            raise EvaluationError("the system has no maps")
        return np.array([rule.result for rule in self.rules], dtype=np.float64)

    @property
    def weights(self) -> FloatArray:
        """The probability of each map, with shape (n,) and sum 1."""
        if all(rule.weight is None for rule in self.rules):
            return compute_area_weights(self.maps)
        return super().weights

    @expose_settings(Style)
    def replace(
        self,
        *,
        maps: Any = _UNCHANGED,
        weights: Any = None,
        transitions: Any = None,
        start: Any = _UNCHANGED,
        steps: Any = _UNCHANGED,
        color_by: Any = _UNCHANGED,
        **style: Any,
    ) -> Self:
        """Return a copy with other constructor arguments.

        Parameters
        ----------
        maps, weights, transitions, start, steps, color_by : optional
            As for `IFS`. An argument that is omitted keeps its value, but new `maps` do not
            inherit the former weights and transitions.

        Returns
        -------
        IFS
            The copy.
        """
        return type(self)(
            self.rules if maps is _UNCHANGED else maps,
            weights,
            transitions=transitions,
            start=self.start if start is _UNCHANGED else start,
            steps=self.outline_steps if steps is _UNCHANGED else steps,
            color_by=self.color_by if color_by is _UNCHANGED else color_by,
            **vars(self.style) | style,
        )

    @expose_settings(Style)
    def render(
        self,
        size: Size = DEFAULT_SIZE,
        *,
        points: float | None = None,
        steps: int | None = None,
        color_by: str | None = None,
        seed: int | None = None,
        workers: int | None = None,
        **style: Any,
    ) -> Image.Image:
        """Render the attractor, or a finite stage of its construction.

        Parameters
        ----------
        size : int, tuple of int or str
            The image size in pixels: ``N``, ``(width, height)`` or ``"WxH"``.
        points : int, optional
            The number of points to plot; by default proportional to the covered area.
        steps : int, optional
            Instead of points, draw this many Hutchinson iterations of the convex hull.
        color_by : {"density", "depth", "map", "copies"}, optional
            The default is "density" in 2D and "depth" in 3D. "copies" is "map" with outlines.
        seed : int, optional
            The random seed. The image does not depend on `workers`.
        workers : int, optional
            The number of threads; by default, one per core.

        Returns
        -------
        PIL.Image.Image
            In mode RGB, or RGBA if the background is not opaque.

        Raises
        ------
        EvaluationError
            If the maps do not contract on average, or the view is too small for double precision.
        LimitError
            If the point count, the segment count or the image size exceeds a limit.
        """
        renderer, seed = self.create_renderer(size, color_by, **style), resolve_seed(seed)
        if steps is not None and points is not None:
            raise ProdsysError("give steps (for outlines) or points (for the attractor), not both")
        if points is None:
            steps = self.outline_steps if steps is None else check_integer("steps", steps)
        if steps is None or renderer.has_converged(steps):
            image = renderer.render_points(points, seed, workers)
        else:
            image = renderer.render_outlines(steps, workers)
        image.info["view"] = renderer.viewport.view
        if self.dimensions == 3:
            image.info["camera"] = renderer.style.camera or DEFAULT_CAMERA
            hull = renderer.attractor.visible_hull[:, :3]
            image.info["target"] = tuple(((hull.min(axis=0) + hull.max(axis=0)) / 2).tolist())
        return attach_metadata(image, self.to_text(), seed, renderer.style.dpi, steps)

    @expose_settings(Style, exclude=("background", "palette", "line_width", "dpi"))
    def density(
        self,
        size: Size = 256,
        *,
        points: float | None = None,
        seed: int | None = None,
        workers: int | None = None,
        **style: Any,
    ) -> FloatArray:
        """Estimate the invariant measure of each pixel of `render`'s image.

        Parameters
        ----------
        size, points, seed, workers
            As for `render`.

        Returns
        -------
        ndarray of shape (height, width)
            The fraction of all points in each pixel. Row 0 is the top.

        Raises
        ------
        EvaluationError
            If the maps do not contract on average.
        """
        renderer = self.create_renderer(size, **style)
        return renderer.compute_density(points, resolve_seed(seed), workers)

    def bounds(self) -> FloatArray:
        """Compute the attractor's bounding box.

        Returns
        -------
        ndarray of shape (2, 2) or (2, 3)
            The minimum and the maximum coordinates; infinite if the attractor is unbounded.

        Raises
        ------
        EvaluationError
            If the maps do not contract on average.
        """
        return self.create_attractor().compute_bounds()

    def similarity_dimension(self) -> float | None:
        """Solve Moran's equation, which gives the Hausdorff dimension if copies do not overlap.

        Returns
        -------
        float or None
            The dimension, or None unless every map is a contracting similarity.
        """
        game, size = self.create_chaos_game(), self.dimensions
        used, transitions = np.flatnonzero(game.stationary_weights), game.transitions
        adjacency = None if transitions is None else np.sign(transitions[used][:, used])
        return compute_similarity_dimension(game.matrices[used, :size, :size], adjacency)

    def box_dimension(self, points: int = 1_000_000, seed: int = 0) -> float:
        """Estimate the box-counting dimension.

        Parameters
        ----------
        points : int
            The number of points to sample, at least 1000.
        seed : int
            The random seed.

        Returns
        -------
        float
            The estimate, which is too low for a solid set with a fractal boundary.
        """
        return estimate_box_dimension(self.points(check_integer("points", points, 1000), seed))

    def blend(self, other: "IFS", share: float) -> Self:
        """Interpolate toward another system. Maps are paired by similarity.

        Parameters
        ----------
        other : IFS
            A system with the same number of dimensions.
        share : float
            The interpolation fraction: 0 gives this attractor and 1 gives that of `other`.

        Returns
        -------
        IFS
            The interpolated system, with this system's colors.

        Raises
        ------
        ProdsysError
            If `other` is not a matching IFS, or `share` is outside [0, 1].
        """
        size = self.dimensions
        if not (isinstance(other, IFS) and other.dimensions == size):
            raise ProdsysError(f"a {size}D IFS can be blended only with another {size}D IFS")
        fraction = check_real("share", share, 0, 1)
        game = interpolate_maps(self.create_attractor(), other.create_attractor(), fraction)
        maps = [AffineMap.from_parts(m[:size, :size], m[:size, 3]) for m in game.matrices]
        settings: dict[str, Any] = vars(self.style) | {"view": None, "color_by": self.color_by}
        return type(self)(maps, game.weights, transitions=game.transitions, **settings)

    def mutate(self, seed: int | None = None, *, strength: float = 0.4) -> Self:
        """Return a mutant that resembles this system.

        Some maps are rotated, scaled, sheared and moved. Their weights follow their areas.

        Parameters
        ----------
        seed : int, optional
            The random seed.
        strength : float
            How much the shape changes, in (0, 1]: 0.1 alters details, and 1 most of it.

        Returns
        -------
        IFS
            The mutant, without a fixed `view`.

        Raises
        ------
        ProdsysError
            If `strength` is out of range, or this system draws nothing.
        """
        strength = check_positive("strength", strength, 1)
        rng = create_generator(resolve_seed(seed))
        return mutate_system(self.replace(view=None), rng, strength)

    def crossover(self, other: "IFS", seed: int | None = None) -> Self:
        """Return a slightly mutated `blend` of both parents, in a random proportion.

        Parameters
        ----------
        other : IFS
            The second parent.
        seed : int, optional
            The random seed.

        Returns
        -------
        IFS
            The child, in this system's style.

        Raises
        ------
        ProdsysError
            If `other` is not an IFS with the same number of dimensions.
        """
        rng = create_generator(resolve_seed(seed))
        return mutate_system(self.blend(other, rng.uniform(0.25, 0.75)), rng, strength=0.1)

    def create_chaos_game(self) -> ChaosGame:
        """Return the maps as matrices, with their probabilities."""
        return ChaosGame(to_homogeneous(self.maps), self.weights, self.transitions)

    def create_attractor(self) -> Attractor:
        """Return the attractor, whose hull is computed on demand."""
        return Attractor(self.create_chaos_game(), self.dimensions)

    def create_renderer(
        self, size: Size, color_by: str | None = None, **options: Any
    ) -> AttractorRenderer:
        """Return a renderer, with `color_by` and the style `options` overriding the system's."""
        style, color_mode = self.style, as_color_mode(color_by) or self.color_by
        if (color_mode in PER_MAP_COLOR_MODES) != (self.color_by in PER_MAP_COLOR_MODES):
            style = replace(style, palette=None)  # a gradient does not serve as per-map colors
        other_names = ("size", "points", "steps", "color_by", "seed", "workers")
        style = style.replace(**style.check_options(options, other_names))
        return AttractorRenderer(self.create_attractor(), size, style, color_mode)

    # Overrides of the base classes, which document them.

    def _sample_points(self, count: int, seed: int, workers: int | None) -> FloatArray:
        return self.create_chaos_game().sample_points(count, self.dimensions, seed, workers)

    def apply(self, state: Point, fired: Sequence[Match], chance: StepRng) -> Point:
        return Point(fired[0].rule.result(state), fired[0].bindings)

    def advance(self, steps: int, state: Point, seed: int) -> Point:
        end = self.create_chaos_game().advance_point(steps, state, seed) if steps else state
        if not np.isfinite(end).all():
            raise EvaluationError("the point escapes to infinity: the maps do not contract")
        return end

    def facts(self) -> dict[str, object]:
        summary: dict[str, object] = {"maps": len(self.rules)}
        try:
            for axis, (low, high) in zip("xyz", self.bounds().T, strict=False):
                summary[axis] = f"{round(low, 9) + 0:.9g} to {round(high, 9) + 0:.9g}"
            summary["contraction factor"] = f"{self.create_chaos_game().spectral_norms.max():.4g}"
            if (dimension := self.similarity_dimension()) is not None:
                summary["similarity dimension"] = f"{dimension:.6g}"
            summary["box dimension"] = f"about {self.box_dimension():.2f}"
        except EvaluationError as error:
            summary["attractor"] = error
        return summary

    def parse_rule(self, text: RuleText) -> AffineRule:
        return affine_rules.parse_affine_rule(text)

    def parse_rules(self, rules: Iterable[AffineRule | RuleText | str]) -> AffineRuleSet:
        parsed = super().parse_rules(rules)
        affine_rules.check_affine_rules(parsed, getattr(self, "start", ()))  # unset in __init__
        return parsed

    @classmethod
    def from_document(cls, document: Document) -> Self:
        return cls(
            document.take_rules(),
            start=document.take("start", str),
            steps=document.take("steps", parse_count),
            color_by=document.take("color_by", as_color_mode),
            **vars(Style.from_document(document)),
        )

    def to_document(self) -> Document:
        start = tuple(self.start) if any(self.start) else None
        settings = {"start": start, "steps": self.outline_steps, "color_by": self.color_by}
        rules = [rule.to_rule_text() for rule in self.rules]
        return Document(settings | self.style.to_settings(), rules)

    def random_rule(self, random: np.random.Generator) -> AffineRule:
        return affine_rules.sample_affine_rule(self.rules, self.dimensions, random)

    def mutate_rule(self, rule: AffineRule, random: np.random.Generator) -> AffineRule:
        return affine_rules.mutate_affine_rule(rule, self.rules, random)
