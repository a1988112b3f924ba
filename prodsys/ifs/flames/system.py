"""The `Flame` class: the public interface to fractal flames."""

import copy
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from PIL import Image

from prodsys.backends.devices import check_device
from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import Expressions
from prodsys.core.notation import RuleText, format_label, parse_count, parse_label
from prodsys.core.randomness import StepRng, create_generator, resolve_seed
from prodsys.core.rules import Rule, RuleSet
from prodsys.core.selection import Match, get_weight
from prodsys.core.settings import expose_settings
from prodsys.core.validation import check_integer, check_positive, check_real
from prodsys.graphics.images import attach_metadata
from prodsys.graphics.palettes import BLACK, as_palette
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, as_size
from prodsys.ifs.base import ANY_POINT, DEFAULT_RUN_STEPS, IteratedSystem, Point, parse_condition
from prodsys.ifs.flames.breeding import create_random_game, cross_games, mutate_game
from prodsys.ifs.flames.chaos_game import FlameChaosGame
from prodsys.ifs.flames.chaos_game_kernels import MAX_COORDINATE
from prodsys.ifs.flames.framing import frame_game, resolve_camera
from prodsys.ifs.flames.interpolation import interpolate_games, interpolate_linearly
from prodsys.ifs.flames.palette import PALETTE_SIZE, FlamePalette
from prodsys.ifs.flames.random_xforms import (
    mutate_flame_rule,
    round_values,
    sample_palette,
    sample_xform,
)
from prodsys.ifs.flames.rendering import FlameCamera, FlameRenderer
from prodsys.ifs.flames.screening import Preview
from prodsys.ifs.flames.settings import FlameSettings
from prodsys.ifs.flames.variations.base import Context
from prodsys.ifs.flames.xform import OrbitState, Term, XForm
from prodsys.ifs.flames.xform_rules import FlameRule, ResolvedXForm, validate_rule

MAX_RULE_COUNT = 1000
MAX_SYMMETRY_ORDER = 24
METADATA_KEYS = ("name", "nick", "url", "notes")

_DEFAULT_PALETTE = "#1b98a8 #8fe3cf #ffe9a8 #f08a24 #c2362f"
_RENDER_KEYWORDS = ("seed", "workers", "device")

_expose_flame_settings = expose_settings(FlameSettings, Style, exclude=("line_width", "camera"))


@_expose_flame_settings
class Flame(IteratedSystem[XForm]):
    """A fractal flame: nonlinear maps (xforms) with a camera, a palette and a tone curve.

    The y axis points down, as in flam3. The settings are the defaults of `render`.

    Parameters
    ----------
    rules : iterable of str or Rule
        One rule per xform: ``x, y -> AFFINE then VARIATIONS then AFFINE : WEIGHT with ...``.
    final : str or Rule, optional
        The final xform, which is applied to a copy of each point before it is plotted.
    colors : array-like of shape (256, 3) or (256, 4), optional
        The stored palette, with channels in [0, 255]. The setting `palette` overrides it.
    start : pair of float, optional
        The initial point of `run` and `trace`; by default the origin.
    steps : int
        The default step count of `run` and `trace`.
    name, nick, url, notes : str, optional
        The title, and the author's name, address and notes.

    Raises
    ------
    ProdsysError
        If a rule or a setting is invalid.

    References
    ----------
    .. [1] S. Draves and E. Reckase, "The Fractal Flame Algorithm", 2003.

    Examples
    --------
    >>> flame = Flame(["x, y -> x/2, y/2", "x, y -> x - 1, y then spherical(x, y) : 2"], gamma=3)
    >>> flame.weights.round(2)
    array([0.33, 0.67])
    """

    kind = "flame"

    def __init__(
        self,
        rules: Iterable[FlameRule | RuleText | str],
        *,
        final: FlameRule | RuleText | str | None = None,
        colors: Sequence[Sequence[float]] | None = None,
        start: Any = None,
        steps: int = DEFAULT_RUN_STEPS,
        name: str | None = None,
        nick: str | None = None,
        url: str | None = None,
        notes: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(rules, Point((0, 0)), steps)
        if not self.rules:
            raise ProdsysError("a flame needs at least one rule")
        self.start = self.start if start is None else Point(self.as_state(start))
        self.final = None if final is None else self.parse_rules([final])[0]
        if self.final and (self.final.weight is not None or "next" in self.final.attributes):
            raise ProdsysError("the final rule takes no weight and no next=")
        if not (colors is None or isinstance(colors, FlamePalette)):
            colors = FlamePalette.from_colors(colors)
        self.colors = colors
        metadata = zip(METADATA_KEYS, (name, nick, url, notes), strict=True)
        self.metadata = {key: str(text) for key, text in metadata if text}
        self.settings, self.style = _apply_options(FlameSettings(), Style(), options)

    @_expose_flame_settings
    def replace(self, **options: Any) -> Self:
        """Return a copy with other settings.

        Returns
        -------
        Flame
            The copy. A setting that is omitted or None keeps its value.

        Raises
        ------
        ProdsysError
            If a setting is unknown or invalid.
        """
        flame = copy.copy(self)
        flame.settings, flame.style = _apply_options(self.settings, self.style, options)
        return flame

    @_expose_flame_settings
    def render(
        self,
        size: Size | None = None,
        *,
        seed: int | None = None,
        workers: int | None = None,
        device: str = "cpu",
        **options: Any,
    ) -> Image.Image:
        """Render the flame. A setting that is omitted has the flame's own value.

        Parameters
        ----------
        size : int, tuple of int or str, optional
            The image size in pixels, to which the flame's view is scaled; by default its own.
        seed : int, optional
            The random seed. The image does not depend on `workers`.
        workers : int, optional
            The number of threads; by default, one per core.
        device : {"cpu", "cuda"}
            "cuda" renders on an NVIDIA GPU, and needs the ``cuda`` extra. It samples other points
            than the CPU does with the same seed.

        Returns
        -------
        PIL.Image.Image
            In mode RGB, or RGBA if the background is not opaque.

        Raises
        ------
        EvaluationError
            If the image would be blank. The message gives the cause.
        LimitError
            If the point count or the image size exceeds a limit.
        ProdsysError
            If `device` is unknown or not available.
        """
        flame, seed = self.replace(**options), resolve_seed(seed)
        flame.style.warn_about_geometry_options("a flame")
        renderer = flame.create_renderer(size, seed, device)
        image = Image.fromarray(renderer.render_pixels(flame.style.background or BLACK, workers))
        return attach_metadata(image, flame.to_text(), seed, flame.style.dpi)

    @classmethod
    def random(
        cls,
        seed: int | None = None,
        *,
        symmetry: int | None = None,
        size: Size = DEFAULT_SIZE,
        variations: str | Iterable[str] = (),
    ) -> Self:
        """Sample a flame with its palette, camera and brightness. Dull candidates are rejected.

        Parameters
        ----------
        seed : int, optional
            The random seed.
        symmetry : int, optional
            As in flam3, n adds n-fold rotational symmetry and -n dihedral symmetry: -1 is a
            mirror, and 1 adds none. By default it is random.
        size : int, tuple of int or str
            The image size in pixels for which the flame is framed.
        variations : str or iterable of str, optional
            The variations to choose from, besides ``linear``; a string is split at spaces and
            commas. By default, a selection of flam3's.

        Returns
        -------
        Flame
            A flame that uses only flam3's settings.

        Raises
        ------
        ProdsysError
            If `symmetry` is 0 or outside [-24, 24], or a variation is unknown.
        """
        if symmetry is not None:
            symmetry = check_integer("symmetry", symmetry, -MAX_SYMMETRY_ORDER, MAX_SYMMETRY_ORDER)
            if not symmetry:
                raise ProdsysError("symmetry must not be 0; 1 adds none, and None is random")
        text = variations if isinstance(variations, str) else " ".join(map(str, variations))
        names = text.lower().replace(",", " ").split()
        for name in names:
            Term.create_checked(name, 1, {})  # rejects an unknown name before the search
        rng = create_generator(resolve_seed(seed))
        template = cls(["x, y -> x, y"], palette=sample_palette(rng))
        return template.with_game(create_random_game(rng, symmetry, as_size(size), names))

    def mutate(self, seed: int | None = None, *, strength: float = 0.4) -> Self:
        """Return a mutant with the same camera, palette and symmetry xforms.

        Parameters
        ----------
        seed : int, optional
            The random seed.
        strength : float
            How much the image changes, in (0, 1]: 0.1 alters details, and 1 most of the shape.

        Returns
        -------
        Flame
            The mutant.

        Raises
        ------
        ProdsysError
            If `strength` is out of range, or this flame has no points in its view.
        """
        strength = check_positive("strength", strength, 1)
        rng = create_generator(resolve_seed(seed))
        game = self.create_framed_game()
        return self.with_game(mutate_game(game, _compute_preview(self), rng, strength))

    def crossover(self, other: "Flame", seed: int | None = None) -> Self:
        """Return a child with xforms of both parents, the palette of one, and a new camera.

        Parameters
        ----------
        other : Flame
            The second parent.
        seed : int, optional
            The random seed.

        Returns
        -------
        Flame
            The child, with this flame's size.

        Raises
        ------
        ProdsysError
            If `other` is not a flame, or a parent has no visible points.
        """
        _check_flame(other, "crossed")
        rng = create_generator(resolve_seed(seed))
        previews = _compute_preview(self), _compute_preview(other)
        game = cross_games(self.create_framed_game(), other.create_framed_game(), previews, rng)
        child = self.with_game(game)
        if rng.random() < 0.5:
            palette, background = other.style.palette, other.style.background
            child.colors = other.colors
            child.style = dataclasses.replace(child.style, palette=palette, background=background)
        return child

    def blend(self, other: "Flame", share: float) -> Self:
        """Interpolate the xforms, the camera, the tone settings and the palette toward `other`.

        Parameters
        ----------
        other : Flame
            The flame to interpolate toward. Xforms are paired by similarity.
        share : float
            The interpolation fraction: 0 gives this flame's image and 1 gives that of `other`.

        Returns
        -------
        Flame
            The interpolated flame, with this flame's size.

        Raises
        ------
        ProdsysError
            If `other` is not a flame, or `share` is outside [0, 1].
        """
        _check_flame(other, "blended")
        fraction = check_real("share", share, 0, 1)
        start, end = self.create_framed_game(), other.create_framed_game(self.settings.size)
        flame = self.with_game(interpolate_games(start, end, fraction))
        colors = interpolate_linearly(self.resolve_colors(), other.resolve_colors(), fraction)
        flame.colors = FlamePalette(map(tuple, colors.round(2).tolist()))
        first, second = (np.array(each.style.background or BLACK, float) for each in (self, other))
        background = interpolate_linearly(first, second, fraction).round().astype(int)
        flame.style = dataclasses.replace(flame.style, palette=None, background=background.tolist())
        return flame

    def with_game(self, game: FlameChaosGame) -> Self:
        """Return an untitled copy with the xforms and settings of `game`, which is framed."""
        weights = round_values(game.weights)
        rules = [xform.to_rule(weight) for xform, weight in zip(game.xforms, weights, strict=True)]
        if game.transitions is not None:
            factors = game.transitions / np.where(game.weights, game.weights, 1)
            rules = [
                xform.to_rule(weight, next=round_values(row / row.max()))
                for xform, weight, row in zip(game.xforms, weights, factors, strict=True)
            ]
        flame = self.with_rules(rules)
        flame.final = game.final.to_rule() if game.final else None
        flame.settings = game.settings
        flame.style = dataclasses.replace(self.style, view=None, margin=None)
        flame.metadata = {key: text for key, text in self.metadata.items() if key != "name"}
        return flame

    def create_framed_game(self, size: Size | None = None) -> FlameChaosGame:
        """Return the chaos game, with the camera for `size` as its `center` and `scale`."""
        return frame_game(self.create_chaos_game(), self.style, size)

    def create_chaos_game(self) -> FlameChaosGame:
        """Return the xforms with their attributes resolved, and their probabilities."""
        xforms = [self._resolve_xform(index) for index in range(len(self.rules))]
        final = ResolvedXForm.from_rule(self.final, None) if self.final else None
        return FlameChaosGame(xforms, final, self.weights, self.transitions, self.settings)

    def create_renderer(
        self, size: Size | None, seed: int, device: str, time_samples: Sequence[FlameChaosGame] = ()
    ) -> FlameRenderer:
        """Return the renderer for `device`. For motion blur, it iterates `time_samples`."""
        check_device(device)
        renderer_class = FlameRenderer
        if device == "cuda":  # only this imports Numba's CUDA target
            from prodsys.ifs.flames.cuda.rendering import CudaFlameRenderer

            renderer_class = CudaFlameRenderer
        game = self.create_chaos_game()
        camera = resolve_camera(game, self.style, size)
        return renderer_class(game, camera, self.resolve_colors(), seed, time_samples)

    def resolve_camera(self, size: Size | None = None) -> FlameCamera:
        """Return the camera from `view`, or else `center` and `scale`, or else sampled points."""
        return resolve_camera(self.create_chaos_game(), self.style, size)

    def resolve_colors(self) -> FloatArray:
        """Return the palette in effect as RGBA in [0, 255], with shape (256, 4)."""
        if self.colors and not self.style.palette:
            return np.array(self.colors)
        palette = self.style.palette or as_palette(_DEFAULT_PALETTE)
        return palette.sample_gradient(PALETTE_SIZE).astype(np.float64)

    def _resolve_xform(self, index: int) -> ResolvedXForm:
        """Resolve a rule; default colors are evenly spaced over the palette."""
        return ResolvedXForm.from_rule(self.rules[index], index / max(1, len(self.rules) - 1))

    # Overrides of the base classes, which document them.

    def _sample_points(self, count: int, seed: int, workers: int | None) -> FloatArray:
        return self.create_chaos_game().sample_points(count, seed, workers)

    def apply(self, state: Point, fired: Sequence[Match], chance: StepRng) -> Point:
        uniforms = map(partial(chance.uniform, lane=1), itertools.count())
        index, context = fired[0].bindings, Context(uniforms.__next__)
        orbit_state = OrbitState(state[0], state[1], state.z, state.color)
        xform = self._resolve_xform(index)
        x, y, z, color, _ = xform.apply(orbit_state, context, self.settings.preserve_z)
        if not (abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE):  # diverged, or NaN
            x, y, z = 2 * next(uniforms) - 1, 2 * next(uniforms) - 1, 0
        return Point((x, y), index, float(color), float(z))

    def facts(self) -> dict[str, object]:
        rules = [*self.rules, *filter(None, [self.final])]
        names = dict.fromkeys(term.name for rule in rules for term in rule.result.terms)
        summary = {"rules": len(self.rules), "variations": ", ".join(names)}
        return summary | {"final rule": "yes" if self.final else "no"}

    def parse_rule(self, text: RuleText) -> FlameRule:
        condition = parse_condition(text, ["x, y"])
        return validate_rule(Rule.from_text(text, condition, XForm.parse(text.result)))

    def parse_rules(
        self, rules: Iterable[FlameRule | RuleText | str]
    ) -> RuleSet[Expressions, XForm]:
        parsed = super().parse_rules(rules)
        check_integer("the number of rules", len(parsed), 0, MAX_RULE_COUNT)
        return RuleSet(map(validate_rule, parsed))

    @classmethod
    def from_document(cls, document: Document) -> Self:
        finals = document.take_section("final").take_rules()
        if len(finals) > 1:
            raise ProdsysError(f"[final] takes one rule, got {len(finals)}; others go above it")
        with prefix_errors("[palette]"):
            lines = document.take_section("palette").take_data()
            colors = FlamePalette.from_lines(lines) if lines else None
        return cls(
            document.take_rules(),
            final=finals[0] if finals else None,
            colors=colors,
            start=document.take("start", str),
            steps=document.take("steps", parse_count, DEFAULT_RUN_STEPS),
            **{key: document.take(key, parse_label) for key in METADATA_KEYS},
            **FlameSettings.take_options(document),
            **vars(Style.from_document(document)),
        )

    def to_document(self) -> Document:
        settings: dict[str, Any] = {key: format_label(text) for key, text in self.metadata.items()}
        settings["start"] = tuple(self.start) if any(self.start) else None
        settings["steps"] = self.steps if self.steps != DEFAULT_RUN_STEPS else None
        settings |= self.settings.to_dict(omit_defaults=True) | self.style.to_settings()
        document = Document(settings, [rule.to_rule_text() for rule in self.rules])
        if self.final:
            document.sections["final"] = Document(rules=[self.final.to_rule_text()])
        if self.colors:
            document.sections["palette"] = Document(data=self.colors.to_lines())
        return document

    def random_rule(self, random: np.random.Generator) -> FlameRule:
        weight = float(np.mean([get_weight(rule) for rule in self.rules] or [1]))
        xform = sample_xform(random)
        return Rule(ANY_POINT[2], xform, weight, attributes={"color": random.random()})

    def mutate_rule(self, rule: FlameRule, random: np.random.Generator) -> FlameRule:
        return mutate_flame_rule(rule, random)


@lru_cache(maxsize=16)  # a parent has many children
def _compute_preview(flame: Flame) -> Preview:
    return Preview.from_game(flame.create_framed_game())


def _check_flame(other: object, operation: str) -> None:
    if not isinstance(other, Flame):
        raise ProdsysError(
            f"a flame can be {operation} only with another flame, got {type(other).__name__}"
        )


def _apply_options(
    settings: FlameSettings, style: Style, options: Mapping[str, Any]
) -> tuple[FlameSettings, Style]:
    """Return `settings` and `style`, each updated with the `options` that it declares."""
    names = settings.get_specs().keys()
    for name in options.keys() - names - vars(style).keys():
        # A hint of the name itself, as for `seed` outside `render`, would not help.
        choices = [key for key in (*names, *vars(style), *_RENDER_KEYWORDS) if key != name]
        raise make_unknown_name_error("option", name, choices)
    return (
        settings.replace(**{name: options[name] for name in options if name in names}),
        style.with_options(**{name: options[name] for name in options if name not in names}),
    )
