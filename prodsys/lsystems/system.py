"""The `LSystem` class."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Self, cast

from PIL import Image

from prodsys.core import progress
from prodsys.core.documents import Document
from prodsys.core.errors import (
    EvaluationError,
    ProdsysError,
    format_excerpt,
    make_unknown_name_error,
)
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.core.settings import expose_settings
from prodsys.core.validation import check_choice, check_integer, check_positive
from prodsys.graphics.images import Drawable, attach_metadata
from prodsys.graphics.plotting import PlottableGeometry
from prodsys.graphics.raster.rendering import render_geometry
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.style import DEFAULT_SIZE, Size, Style, as_size
from prodsys.lsystems import dialects, interpolation, queries, rendering, serialization
from prodsys.lsystems.base import RewritingSystem
from prodsys.lsystems.breeding import cross_systems, mutate_system
from prodsys.lsystems.definition import Definition, Rules
from prodsys.lsystems.productions import Production, Terms
from prodsys.lsystems.screening import find_screened_geometry
from prodsys.lsystems.settings import DEFAULT_LINE_SYMBOLS, LSystemSettings
from prodsys.lsystems.summary import summarize_derivation
from prodsys.lsystems.turtle import CHUNK_SIZE
from prodsys.lsystems.word import Word

_DEFAULT_STYLE = SceneStyle()


@expose_settings(LSystemSettings, SceneStyle)
class LSystem(RewritingSystem, Drawable):
    """A parametric, stochastic, context-sensitive L-system with turtle interpretation.

    Parameters
    ----------
    axiom : str or Word
        The initial word.
    rules : iterable of str or Rule, or mapping of str to str
        Productions ``left < predecessor > right : guard -> successor : weight``, or successors by
        predecessor. The contexts, the guard and the weight are optional.
    angle : float, default 90
        The angle of a turn without a parameter, in degrees.
    steps : int, optional
        The derivation length. By default, the last step whose detail is visible at 1024 pixels.
    constants : mapping of str to float or str, optional
        Named numbers, or expressions of earlier constants. A numeric setting may be an expression
        of them, as in ``angle="spread/2"``.
    variables : mapping of str to float, array_like or str, optional
        The initial values of global variables and arrays. Text is an expression of the constants,
        or ``zeros(size, ...)``.
    functions : mapping of str to GraphicalFunction, array_like or str, optional
        Graphical functions, which expressions call by name. An array holds a spline's points.
    blocks : mapping of str to str, optional
        The statements to run at ``"start"``, ``"before step"``, ``"after step"`` and ``"end"``.
    tables : mapping of str to rules, optional
        Named sets of productions. At each step, one of them takes precedence over `rules`.
    subsystems : mapping of int to rules, optional
        The productions that replace all others between ``?(number)`` and the next ``?``.
    decomposition : rules, optional
        Productions that apply recursively to the result of each step.
    interpretation : rules, optional
        Productions that apply only for drawing (a homomorphism).
    environment : callable, optional
        Receives the `Queries` of the ``?E`` modules after each step, and returns all their new
        parameters with shape (n, k), or the first of each with shape (n,).
    style : Style, optional
        The style options as one object. Keywords take precedence over it.

    Attributes
    ----------
    settings : mapping of str to object
        The validated constructor arguments.

    Raises
    ------
    ProdsysError
        If a rule or a setting is invalid.

    References
    ----------
    .. [1] P. Prusinkiewicz and A. Lindenmayer, The Algorithmic Beauty of Plants, Springer, 1990.

    Examples
    --------
    >>> plant = LSystem("X", ["X -> F[+X]F[-X]+X", "F -> FF"], angle=20, steps=7)
    >>> print(plant.run(1))
    F[+X]F[-X]+X
    >>> plant.geometry().segments.shape
    (4118, 2, 3)
    """

    kind = "lsystem"

    def __init__(
        self,
        axiom: str | Terms | Word,
        rules: Rules = (),
        angle: float | None = None,
        steps: int | None = None,
        *,
        constants: Mapping[str, float | str] | None = None,
        variables: Mapping[str, Any] | str | None = None,
        functions: Mapping[str, Any] | str | None = None,
        blocks: Mapping[str, str] | None = None,
        tables: Mapping[str, Rules] | None = None,
        subsystems: Mapping[int, Rules] | None = None,
        decomposition: Rules = (),
        interpretation: Rules = (),
        environment: queries.Environment | None = None,
        style: Style | None = None,
        **options: Any,
    ) -> None:
        if not (environment is None or callable(environment)):
            raise ProdsysError(f"environment must be callable, got {format_excerpt(environment)}")
        if not isinstance(style, Style | None):
            raise make_unknown_name_error("setting", "style", SceneStyle.get_specs())

        # Each of `options` belongs either to the style or to the settings.
        self.style = SceneStyle.from_style(style) if style else _DEFAULT_STYLE
        if style_names := options.keys() & SceneStyle.get_specs().keys():
            self.style = self.style.replace(**{name: options.pop(name) for name in style_names})
        specs, options = LSystemSettings.get_specs(), {"angle": angle, "steps": steps, **options}
        for name in options.keys() - specs.keys():
            other_names = ("rules", "constants", "variables", "size")
            raise make_unknown_name_error(
                "setting", name, [*specs, *SceneStyle.get_specs(), *other_names]
            )
        self._expressions = (
            serialization.extract_expressions(options, constants) if constants else {}
        )
        specified = {name: value for name, value in options.items() if value is not None}
        settings = LSystemSettings(**specified)

        definition = Definition(
            settings,
            rules=rules,
            constants=constants,
            variables=variables,
            functions=functions,
            blocks=blocks,
            tables=tables,
            subsystems=subsystems,
            decomposition=decomposition,
            interpretation=interpretation,
        )
        super().__init__(definition, axiom, environment)
        self.angle = settings.angle
        self.settings: Mapping[str, Any] = {
            **vars(settings),
            **definition.arguments,
            "axiom": self._axiom,
            "environment": environment,
            "style": self.style,
        }

    @property
    def axiom(self) -> str:
        """The text of the initial word."""
        return str(self.settings["axiom"].to_text(" " if self.modules else ""))

    @cached_property
    def steps(self) -> int:  # type: ignore[override]
        """The default derivation length."""
        if self.settings["steps"] is not None:
            return int(self.settings["steps"])
        deriver = self._get_deriver(self.start)
        axiom = deriver.prepare_axiom(self.start, 0)
        words = chain([axiom], (word for word, _ in deriver.iter_words(axiom, 0)))
        turtle = self._turtle.without_cylinders()  # whose lines would not count as detail
        return rendering.choose_step_count(
            words, lambda word: turtle.compute_geometry(deriver.interpret(word, 0))
        )

    @expose_settings(LSystemSettings, SceneStyle)
    def replace(self, **settings: Any) -> Self:
        """Return a copy with other values for any of the constructor's arguments.

        New `constants`, `variables`, `functions`, `blocks`, `organs` and `tropisms` are merged
        with the existing ones.

        Returns
        -------
        LSystem
            The modified copy.

        Raises
        ------
        ProdsysError
            If a rule or a setting is invalid.
        """
        if settings.keys() <= SceneStyle.get_specs().keys():  # the definition can be shared
            restyled = copy.copy(self)
            restyled.style = self.style.replace(**settings)
            restyled.settings = {**self.settings, "style": restyled.style}
            vars(restyled).pop("_text", None)
            return restyled
        has_default_draws = self.settings["draws"] == DEFAULT_LINE_SYMBOLS[self.settings["turtle"]]
        if has_default_draws:  # the default depends on `turtle`
            settings.setdefault("draws", None)
        changes = self._definition.merge_arguments(settings)
        arguments = {**self.settings, **self._expressions}
        for name in changes.keys() & {"organs", "tropisms"}:
            if isinstance(changes[name], Mapping):
                changes[name] = {**(arguments[name] or {}), **changes[name]}
        return type(self)(**arguments | changes)

    def with_rules(self, rules: Iterable[Production | str]) -> Self:
        return self.replace(rules=rules)

    def mutate(self, seed: int | None = None, *, strength: float = 0.4) -> Self:
        """Return a mutant that resembles this system.

        The angle, constants, parameters, organs' shapes and successors may change. A mutant that
        grows much faster gets fewer `steps`.

        Parameters
        ----------
        seed : int, optional
            The random seed.
        strength : float
            How much the shape changes, in (0, 1]: 0.1 alters details, and 1 most of it.

        Returns
        -------
        LSystem
            The mutant, without a fixed `view`.

        Raises
        ------
        ProdsysError
            If `strength` is out of range, or this system draws nothing.
        """
        strength = check_positive("strength", strength, 1)
        return cast(Self, mutate_system(self, create_generator(resolve_seed(seed)), strength))

    def crossover(self, other: "LSystem", seed: int | None = None) -> Self:
        """Return a child that takes some of the numbers, organs and successors of `other`.

        Only what both parents name alike is exchanged, so they should be related.

        Parameters
        ----------
        other : LSystem
            The second parent.
        seed : int, optional
            The random seed.

        Returns
        -------
        LSystem
            The child, in this system's style.

        Raises
        ------
        ProdsysError
            If `other` is not an L-system, or this system draws nothing.
        """
        if not isinstance(other, LSystem):
            raise ProdsysError(f"other must be an LSystem, got {type(other).__name__}")
        return cast(Self, cross_systems(self, other, create_generator(resolve_seed(seed))))

    # Drawing

    def geometry(
        self,
        steps: float | None = None,
        seed: int | None = None,
        *,
        draws: str | Iterable[str] | None = None,
    ) -> PlottableGeometry:
        """Compute the turtle's segments and polygons.

        Parameters
        ----------
        steps : float, optional
            The derivation length, by default the system's own. A fraction interpolates the growth.
        seed : int, optional
            Seed of the stochastic rules and the jitter; by default a random one.
        draws : str or iterable of str, optional
            The symbols that draw a line; by default the system's own.

        Returns
        -------
        PlottableGeometry
            The geometry, which may be empty. Its `segments` have shape (n, 2, 3).

        Raises
        ------
        EvaluationError
            If an expression or a position is not finite, or a turtle command is unsupported.
        LimitError
            If the word exceeds the `modules` limit or the geometry the `segments` limit.
        """
        if draws is not None:
            return self.replace(draws=draws).geometry(steps, seed)
        return self._compute_geometry(self._derive_commands(steps, seed)[1])

    def prepare_growth(
        self, frame_count: int, steps: float | None = None, seed: int | None = None
    ) -> list[Callable[[], PlottableGeometry]]:
        """Derive once for the frames of continuous growth, from the first step that draws.

        Parameters
        ----------
        frame_count : int
            The number of frames. They are evenly spaced in time, but if they outnumber the steps,
            fewer show the drawing below a quarter of its largest size.
        steps : float, optional
            The time of the last frame; by default the system's derivation length.
        seed : int, optional
            Seed of the stochastic rules and the jitter; by default a random one.

        Returns
        -------
        list of callable
            For each frame, a function that computes its geometry.

        Raises
        ------
        EvaluationError
            If the last frame draws nothing.
        LimitError
            If the words of the frames together exceed the `modules` limit.
        """
        frame_count = check_integer("frame_count", frame_count, 1, 10_000)
        steps, start, seed = self.resolve_drawing_arguments(steps, seed)
        deriver = self._get_deriver(start)

        def compute_frame(get_word: Callable[[], Word]) -> PlottableGeometry:
            return self._compute_geometry(get_word())

        words = interpolation.derive_growth_commands(deriver, start, steps, frame_count, seed)
        if not compute_frame(words[-1]).primitive_count:
            raise self.make_empty_drawing_error()
        return [partial(compute_frame, get_word) for get_word in words]

    @expose_settings(SceneStyle, LSystemSettings)
    def render(
        self,
        size: Size = DEFAULT_SIZE,
        *,
        steps: float | None = None,
        seed: int | None = None,
        workers: int | None = None,
        **options: Any,
    ) -> Image.Image:
        """Render a 2D line drawing, or a shaded scene if it has depth or a `camera`.

        Parameters
        ----------
        size : int, (int, int) or str, default 1024
            The image size in pixels: ``N``, ``(W, H)`` or ``"WxH"``.
        steps : float, optional
            The derivation length, by default the system's own. A fraction interpolates the growth.
        seed : int, optional
            Seed of the stochastic rules and the jitter; by default a random one.
        workers : int, optional
            The number of threads, which does not affect the result; by default one per core.

        Returns
        -------
        PIL.Image.Image
            The image. Its ``info`` holds the rules, the seed and the step count.

        Raises
        ------
        EvaluationError
            If nothing is drawn, a value is not finite, or a turtle command is unsupported.
        LimitError
            If the word or the image exceeds a size limit.
        """
        size = as_size(size)
        if options := {name: value for name, value in options.items() if value is not None}:
            return self.replace(**options).render(size, steps=steps, seed=seed, workers=workers)
        if steps is None and (screened := find_screened_geometry(self, seed)):
            steps, seed, cached = self.steps, resolve_seed(seed), [screened]
        else:
            steps, word, seed = self._derive_commands(steps, seed)
            if steps >= 1 and self.rules and len(word) == len(self.start) and word == self.start:
                progress.show_notice(
                    "Only the axiom is drawn: no rule changes it. Letter case matters."
                )
            cached = list(self._iter_chunks(word)) if len(word) <= CHUNK_SIZE else []
        style = self.resolve_style()
        image = render_geometry(lambda: cached or self._iter_chunks(word), size, style, workers)
        return attach_metadata(image, self.to_text(), seed, style.dpi, steps)

    def resolve_style(self, is_plot: bool = False) -> Style:
        """Return the style with the colours that `turtle` and `color_by` imply.

        Parameters
        ----------
        is_plot : bool, default False
            Whether the output is for a pen plotter, which cannot blend colours.

        Returns
        -------
        Style
            The style that applies to the colour indices of `geometry`.
        """
        return rendering.apply_default_colors(self.style, self._turtle.settings, is_plot)

    def make_empty_drawing_error(self) -> EvaluationError:
        """Create the error for a geometry without segments and polygons.

        Returns
        -------
        EvaluationError
            An error that names an axiom's module with the wrong arity, or suggests `draws`.
        """
        predecessors = {
            letter for rule in self.rules for letter in rule.condition.predecessor.letters
        }
        arities = dict(sorted(predecessors))
        for symbol, arity in self._axiom.letters:
            if symbol in arities and (symbol, arity) not in predecessors:
                return EvaluationError(
                    f"nothing is drawn: no rule matches {symbol} in the axiom, because its "
                    f"parameter count is {arity} there and {arities[symbol]} in the rules"
                )
        line_symbols = " and ".join(self.settings["draws"]) or "no symbol"
        inert = "".join(self._get_deriver(self.start).find_inert_symbols())
        return EvaluationError(
            f"nothing is drawn: the turtle draws for {line_symbols}, and the word has none; take "
            "more steps, or name the line symbols with `draws`"
            + (inert and f", as in draws={inert!r}")
        )

    def resolve_drawing_arguments(
        self, steps: float | None, seed: int | None
    ) -> tuple[float, Word, int]:
        """Validate the arguments of `geometry` and fill in their defaults.

        Parameters
        ----------
        steps : float, optional
            The derivation length, which may be fractional.
        seed : int, optional
            Seed of the random choices; by default a random one.

        Returns
        -------
        tuple
            The step count, the initial word and the seed.
        """
        if self.settings["turtle"] == "book" and self.settings["foreign_commands"] == "reject":
            dialects.check_no_foreign_commands(
                self.start.alphabet, self.settings, self._definition.all_rules
            )
        if interpolation.is_fractional(steps):
            return float(steps), *self.resolve_run_arguments(math.ceil(steps), None, seed)[1:]
        return self.resolve_run_arguments(cast(int | None, steps), None, seed)

    def iter_words(self, seed: int) -> Iterator[Word]:
        """Yield the axiom and each later word, until `steps` steps or a fixed point."""
        steps, start, seed = self.resolve_run_arguments(None, None, seed)
        yield start
        for word, _ in islice(self._get_deriver(start).iter_words(start, seed), steps):
            yield word

    def compute_word_geometry(self, word: Word, seed: int) -> PlottableGeometry:
        """Interpret and draw `word`, which was derived with `seed`."""
        return self._compute_geometry(self._get_deriver(word).interpret(word, seed))

    def _derive_commands(self, steps: float | None, seed: int | None) -> tuple[float, Word, int]:
        """Return the resolved step count, the interpreted word and the resolved seed."""
        steps, start, seed = self.resolve_drawing_arguments(steps, seed)
        deriver = self._get_deriver(start)
        if steps % 1:
            return steps, interpolation.derive_commands_at(deriver, start, [steps], seed)[0](), seed
        return steps, deriver.interpret(deriver.derive(start, int(steps), seed), seed), seed

    def _compute_geometry(self, word: Word) -> PlottableGeometry:
        geometry = self._turtle.compute_geometry(word)
        if self.settings["color_by"] == "order":
            return next(rendering.assign_order_colors([geometry], len(geometry.segments)))
        return geometry

    def _iter_chunks(self, word: Word) -> Iterator[PlottableGeometry]:
        chunks = self._turtle.iter_chunks(word)
        if self.settings["color_by"] == "order":
            chunks = rendering.assign_order_colors(chunks, self._turtle.count_segments(word))
        is_empty = True
        for chunk in chunks:
            if chunk.primitive_count:
                is_empty = False
                yield chunk
        if is_empty:
            raise self.make_empty_drawing_error()

    # Serialization

    @property
    def _has_environment_queries(self) -> bool:
        return any(symbol == queries.ENVIRONMENT_QUERY for symbol, _ in self.start.alphabet)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        system = cls(**serialization.read_arguments(document))
        parse_choice = partial(check_choice, "value", choices=("required", "none"))
        if document.take("environment", parse_choice) != "none" and system._has_environment_queries:
            system = system.replace(environment=queries.raise_missing_environment)
        # In format 1, the turtle skipped every command of another dialect.
        if document.take_format_version() == 1 and system.settings["turtle"] == "book":
            alphabet = system.start.alphabet
            foreign = dialects.find_foreign_commands(
                alphabet, system.settings, system._definition.all_rules
            )
            if dialects.STEP_SCALE in alphabet or any(foreign):
                system = system.replace(foreign_commands="ignore")
        return system

    def to_document(self) -> Document:
        environment = "none" if self.settings["environment"] is None else "required"
        return serialization.build_document(
            {**self.settings, **self._expressions},
            environment if self._has_environment_queries else None,
        )

    def to_text(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return super().to_text()

    def facts(self) -> dict[str, object]:
        summary = summarize_derivation(self._get_deriver(self.start), self.start, self.steps)
        return super().facts() | dict(summary)
