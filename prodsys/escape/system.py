"""`EscapeTime`: validation, serialization and the reference step of an escape-time fractal."""

import cmath
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from prodsys.core.arrays import FloatArray
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import Expression, Name, Number, make_call, parse_expression
from prodsys.core.expressions.evaluator import check_expression, evaluate
from prodsys.core.notation import RuleText, parse_assignments, parse_bool, parse_count
from prodsys.core.randomness import StepRng, resolve_seed
from prodsys.core.rules import Rule
from prodsys.core.selection import Match, every
from prodsys.core.settings import expose_settings
from prodsys.core.systems import System
from prodsys.core.validation import check_choice, check_integer
from prodsys.escape.formula import (
    COLORING_NAMES,
    PREDEFINED_CONSTANTS,
    PREDEFINED_NAMES,
    Assignment,
    Formula,
)
from prodsys.escape.functions import (
    FRACTINT_FUNCTION_NAMES,
    FUNCTIONS,
    UNARY_FUNCTION_NAMES,
    build_function_table,
    is_true,
)
from prodsys.escape.iteration import (
    DEFAULT_MAX_ITERATIONS,
    EscapeTimeEvaluator,
    estimate_max_iterations,
)
from prodsys.escape.location import Location
from prodsys.escape.rendering import compute_iteration_counts, render_image
from prodsys.graphics.images import Drawable, attach_metadata
from prodsys.graphics.style import Size, Style

Rules = Iterable[Assignment | RuleText | str]

_DEFAULT_TEST = "norm(z) <= 65536"  # a large bailout radius gives the smoothest coloring
_PROBE_SIZE = 32  # the side of the grid on which an automatic iteration limit is estimated
_MIN_AUTOMATIC_DEPTH = 1  # log10 of the least zoom at which it is estimated
_FUNCTION_NAME_TABLES = {"prodsys": {}, "fractint": FRACTINT_FUNCTION_NAMES}
_NO_OP_RULE: Assignment = Rule("pixel", Name("pixel"))  # fires when every guard fails

_expose_options = expose_settings(Location, Style, exclude=("line_width", "camera"))


class Orbit(NamedTuple):
    """The state of one point.

    Attributes
    ----------
    values : mapping of str to complex
        The value of each variable.
    passes : int
        The number of iterations so far.
    escaped : bool
        Whether the test has failed.
    """

    values: Mapping[str, complex]
    passes: int = 0
    escaped: bool = False


@_expose_options
class EscapeTime(System[Orbit, str, Expression], Drawable):
    """An escape-time fractal: assignments to complex variables, iterated at each pixel.

    A step is one iteration, which applies every rule in order. `run` and `trace` take a complex
    number as `start`, the value of the variable ``pixel``.

    Parameters
    ----------
    rules : iterable of str or Rule
        The loop body, as ``variable -> value`` or ``variable : guard -> value``.
    first : iterable of str or Rule
        The initializers, which are applied once before the first iteration.
    test : str or Expression
        The bailout test. Iteration continues while it is true.
    steps : int, optional
        The maximum number of iterations. By default `min_steps` or, in an image that is magnified
        10 times or more, as many as it needs.
    min_steps : int, default 256
        The least maximum, if `steps` is not given.
    constants : mapping of str to complex or str, optional
        Initial values of variables.
    functions : mapping of str to str, optional
        Function aliases, such as ``{"fn1": "sin"}``.
    function_names : {"prodsys", "fractint"}
        The naming convention of the values in `functions`. Fractint's ``abs``, ``acos`` and
        ``acosh`` are different functions from those that rules call by these names.
    signed_zero : bool
        Whether ``log``, ``sqrt`` and ``^`` approach their branch cut from below if the imaginary
        part is -0, as in Fractint.
    coloring : iterable of str or Rule
        Rules that are applied after the last iteration, and assign ``index``, the pixel's entry of
        the palette. They can also read ``iterations`` and ``escaped``.

    Raises
    ------
    ProdsysError
        If a rule is malformed or uses an unknown name.

    Examples
    --------
    >>> EscapeTime(["z -> z^2 + pixel"], test="norm(z) <= 4").run(start=1)
    Orbit(values={'pixel': (1+0j), 'z': (5+0j)}, passes=3, escaped=True)
    """

    kind = "escape"

    def __init__(
        self,
        rules: Rules,
        first: Rules = (),
        test: Expression | str = _DEFAULT_TEST,
        steps: int | None = None,
        *,
        min_steps: int = DEFAULT_MAX_ITERATIONS,
        constants: Mapping[str, complex | str] | None = None,
        functions: Mapping[str, str] | None = None,
        function_names: str = "prodsys",
        signed_zero: bool = False,
        coloring: Rules = (),
        **options: Any,
    ) -> None:
        self.min_steps = check_integer("min_steps", min_steps, 1)
        super().__init__(rules, Orbit({"pixel": 0j}), self.min_steps if steps is None else steps)
        self._explicit_steps = None if steps is None else self.steps
        self.first, self.coloring = self.parse_rules(first), self.parse_rules(coloring)
        self.test = test if isinstance(test, Expression) else parse_expression(str(test))
        self.constants = {
            _check_identifier(name): _as_complex(name, value)
            for name, value in (constants or {}).items()
        }
        self.function_names = check_choice("function_names", function_names, _FUNCTION_NAME_TABLES)
        self.signed_zero = bool(signed_zero)
        self.functions = {
            _check_identifier(alias): self._check_alias(alias, name)
            for alias, name in (functions or {}).items()
        }
        self.location, self.style = _apply_options(Location(), Style(), options)
        self._check_names([rule for rule in (*rules, *first) if isinstance(rule, RuleText)])

    @classmethod
    @_expose_options
    def julia(
        cls,
        c: complex,
        *,
        test: Expression | str = _DEFAULT_TEST,
        steps: int | None = None,
        **options: Any,
    ) -> Self:
        """Create the Julia set of z^2 + c.

        Parameters
        ----------
        c : complex
            The parameter, which becomes the constant ``c``.
        test, steps : optional
            As for `EscapeTime`.

        Returns
        -------
        EscapeTime
            The system.
        """
        return cls(["z -> z^2 + c"], ["z -> pixel"], test, steps, constants={"c": c}, **options)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other constants, function aliases or constructor arguments.

        Parameters
        ----------
        **changes
            New values by name, such as ``p1=0.5j``, ``fn1="cos"`` or ``steps=1000``.

        Returns
        -------
        EscapeTime
            The copy.

        Raises
        ------
        ProdsysError
            If a name is unknown or a value is invalid.
        """
        constants = {name: changes.pop(name, value) for name, value in self.constants.items()}
        functions = {name: changes.pop(name, value) for name, value in self.functions.items()}
        keys = ("rules", "first", "test", "min_steps", "function_names", "signed_zero", "coloring")
        location = (
            self.location.without_frame() if changes.get("view") is not None else self.location
        )
        arguments: dict[str, Any] = {key: getattr(self, key) for key in keys}
        arguments |= {"steps": self._explicit_steps} | vars(location) | vars(self.style)
        if unknown_names := changes.keys() - arguments.keys():
            known_names = [*constants, *functions, *arguments]
            description = "constant, function or setting"
            raise make_unknown_name_error(description, min(unknown_names), known_names)
        return type(self)(**arguments | changes, constants=constants, functions=functions)

    @_expose_options
    def render(
        self,
        size: Size | None = None,
        *,
        steps: int | None = None,
        antialias: bool | None = None,
        seed: int | None = None,
        workers: int | None = None,
        **options: Any,
    ) -> Image.Image:
        """Render the iteration counts through the palette, and the interior in the background.

        Parameters
        ----------
        size : int, tuple of int or str, optional
            The image size in pixels: ``N``, ``(width, height)`` or ``"WxH"``. By default the
            longer side is 1024, and the other follows `aspect`.
        steps : int, optional
            The maximum number of iterations; by default the system's own.
        antialias : bool, optional
            Whether to supersample edges. By default yes, but not in a deep zoom or with coloring
            rules.
        seed : int, optional
            The seed of the variable ``rand``.
        workers : int, optional
            The number of threads; by default, one per core.

        Returns
        -------
        PIL.Image.Image
            The image, in mode RGB, or RGBA if a color is not opaque.

        Raises
        ------
        EvaluationError
            If the view is too small for double precision, and not of the Mandelbrot set.
        LimitError
            If pixels times `steps` exceeds the ``iterations`` limit.
        """
        location, style = _apply_options(self.location, self.style, options)
        style.warn_about_geometry_options("an escape-time fractal")
        evaluator = self._create_evaluator(size, location, style, steps, seed)
        image = render_image(evaluator, style, antialias, workers)
        steps, is_moved = evaluator.max_iterations, location != self.location
        system = self.replace(view=style.view, **vars(location)) if is_moved else self
        return attach_metadata(image, system.to_text(), evaluator.seed, style.dpi, steps)

    @expose_settings(Location)
    def times(
        self,
        size: Size | None = None,
        *,
        steps: int | None = None,
        view: Any = None,
        smooth: bool = False,
        seed: int | None = None,
        workers: int | None = None,
        **options: Any,
    ) -> FloatArray:
        """Compute the iteration count (escape time) at the center of each pixel.

        Parameters
        ----------
        size, steps, seed, workers
            As for `render`.
        view : tuple of float, optional
            The left, bottom, right and top of the rectangle; by default the system's own.
        smooth : bool
            Return continuous counts, interpolated within the last iteration.

        Returns
        -------
        ndarray of shape (height, width)
            The counts, infinite where the point does not escape. Row 0 is the top.

        Raises
        ------
        EvaluationError, LimitError
            As for `render`.
        """
        location, style = _apply_options(self.location, self.style, options | {"view": view})
        evaluator = self._create_evaluator(size, location, style, steps, seed)
        return compute_iteration_counts(evaluator, smooth, workers)

    def _create_evaluator(
        self,
        size: Size | None,
        location: Location,
        style: Style,
        steps: int | None,
        seed: int | None,
    ) -> EscapeTimeEvaluator:
        grid = location.create_grid(style, location.compute_size() if size is None else size)
        steps = self._explicit_steps if steps is None else check_integer("steps", steps)
        formula, seed = self._formula, resolve_seed(seed)
        if steps is None and (depth := location.compute_depth(style)) >= _MIN_AUTOMATIC_DEPTH:
            probes, pixel_count = location.create_grid(style, _PROBE_SIZE), grid.width * grid.height
            steps = estimate_max_iterations(formula, probes, self.steps, depth, pixel_count, seed)
        return EscapeTimeEvaluator(formula, grid, self.steps if steps is None else steps, seed)

    @property
    def _formula(self) -> Formula:
        table = _FUNCTION_NAME_TABLES[self.function_names]
        aliases = {alias: table.get(name, name) for alias, name in self.functions.items()}
        return Formula(
            self.constants,
            aliases,
            self.first,
            self.rules,
            self.test,
            self.coloring,
            self.signed_zero,
        )

    def _check_alias(self, alias: str, name: Any) -> str:
        """Return `name`, which must denote a unary function."""
        if alias in FUNCTIONS:
            raise ProdsysError(f"{alias} is already a function; choose an alias such as fn1")
        choices = [*UNARY_FUNCTION_NAMES, *_FUNCTION_NAME_TABLES[self.function_names]]
        return check_choice("function", name, choices)

    def _check_names(self, texts: Iterable[RuleText] = ()) -> None:
        """Reject unknown names. `texts` are the rules as read from a file, with line numbers."""
        formula = self._formula
        variables = formula.collect_assigned_names() | PREDEFINED_NAMES | set(self.constants)
        functions = build_function_table(formula.aliases)
        rules = [(text, self.parse_rule(text)) for text in texts]
        rules += [(rule.to_rule_text(), rule) for rule in (*self.first, *self.rules)]
        coloring = [(rule.to_rule_text(), rule) for rule in self.coloring]
        coloring_names = {rule.condition for rule in self.coloring}
        if coloring and "index" not in coloring_names:
            raise ProdsysError("the coloring rules must assign index, the entry of the palette")
        scopes = (rules, variables), (coloring, variables | coloring_names | COLORING_NAMES)
        for scope, names in scopes:
            for text, rule in scope:
                with text.prefix_errors():
                    for expression in filter(None, (rule.guard, rule.result)):
                        check_expression(expression, names, functions)
        with prefix_errors("while"):
            check_expression(self.test, variables, functions)

    # Overrides of System, which documents them.

    def match(self, state: Orbit, chance: StepRng) -> Iterable[Match]:
        # A guard depends on the rules above it, so a match binds the iteration's result.
        if state.escaped:
            return []
        values = _resample_rand(state.values, chance)
        fired = self._formula.apply_rules(self.rules, values)
        return [Match(rule, 0, values) for rule in fired or [_NO_OP_RULE]]

    def select(self, matches: Sequence[Match], chance: StepRng) -> Sequence[Match]:
        return every(matches, chance)

    def apply(self, state: Orbit, fired: Sequence[Match], chance: StepRng) -> Orbit:
        values = {name: complex(value) for name, value in fired[0].bindings.items()}
        has_escaped = not is_true(self._formula.evaluate(self.test, values))
        return Orbit(values, state.passes + 1, has_escaped)

    def as_state(self, start: Any) -> Orbit:
        return start if isinstance(start, Orbit) else Orbit({"pixel": _as_complex("start", start)})

    def resolve_run_arguments(
        self, steps: int | None, start: Any, seed: int | None
    ) -> tuple[int, Orbit, int]:
        steps, state, seed = super().resolve_run_arguments(steps, start, seed)
        if not state.passes:
            formula = self._formula._replace(coloring=self.parse_rules(()))
            grid = self.location.create_grid(self.style, self.location.compute_size())
            values = formula.create_variables(state.values.get("pixel", 0j), 0, grid, steps)
            values = _resample_rand(values, StepRng(seed, -1))
            formula.apply_rules(self.first, values)
            state = Orbit({name: complex(value) for name, value in values.items()})
        return steps, state, seed

    def with_rules(self, rules: Rules) -> Self:
        system = super().with_rules(rules)  # type: ignore[arg-type]
        # A variable that is no longer assigned becomes the constant 0.
        defined = system._formula.collect_assigned_names() | PREDEFINED_NAMES | set(self.constants)
        undefined = sorted(self._formula.collect_assigned_names() - defined)
        system.constants = self.constants | dict.fromkeys(undefined, 0j)
        system._check_names()
        return system

    def parse_rule(self, text: RuleText) -> Assignment:
        if text.weight or text.attributes:
            raise ProdsysError("an escape-time rule is `variable : guard -> value`, with no weight")
        variable = _check_identifier(text.condition)
        return Rule.from_text(text, variable, parse_expression(text.result))

    @classmethod
    def from_document(cls, document: Document) -> Self:
        constants = document.take("constants", parse_assignments)  # before an error can name one
        return cls(
            document.take_rules(),
            document.take_section("first").take_rules(),
            document.take("while", parse_expression, _DEFAULT_TEST),
            document.take("steps", lambda text: None if text == "auto" else parse_count(text)),
            min_steps=document.take("min_steps", parse_count, DEFAULT_MAX_ITERATIONS),
            constants=constants,
            functions=document.take("functions", parse_assignments),
            function_names=document.take("function_names", str, "prodsys"),
            signed_zero=document.take("signed_zero", parse_bool, False),
            coloring=document.take_section("coloring").take_rules(),
            **Location.take_options(document),
            **vars(Style.from_document(document)),
        )

    def to_document(self) -> Document:
        constants = " ".join(f"{name}={_make_literal(z)}" for name, z in self.constants.items())
        functions = " ".join(f"{alias}={name}" for alias, name in self.functions.items())
        settings: dict[str, Any] = {
            "steps": self._explicit_steps,
            "min_steps": None if self.min_steps == DEFAULT_MAX_ITERATIONS else self.min_steps,
            "constants": constants or None,
            "functions": functions or None,
            "signed_zero": self.signed_zero or None,
            "function_names": None if self.function_names == "prodsys" else self.function_names,
        }
        settings |= self.location.to_dict(omit_defaults=True)
        settings |= self.style.to_settings() | {"while": self.test}
        document = Document(settings, [rule.to_rule_text() for rule in self.rules])
        for name, rules in (("first", self.first), ("coloring", self.coloring)):
            if rules:
                document.sections[name] = Document(rules=[rule.to_rule_text() for rule in rules])
        return document

    def facts(self) -> dict[str, object]:
        variables = ", ".join(self._formula.collect_variable_names())
        return {"rules": len(self.rules), "variables": variables}

    def random_rule(self, random: np.random.Generator) -> Assignment:
        name = str(random.choice(sorted(self._formula.collect_assigned_names()) or ["z"]))
        function = str(random.choice(["sqr", "sin", "cosh", "exp", "fold", "conj"]))
        factor = _make_literal(complex(*random.normal(0, 0.7, 2).round(3)))
        term = make_call("*", factor, make_call(function, Name(name)))
        return Rule(name, make_call("+", term, Name("pixel")))


def _apply_options(
    location: Location, style: Style, options: Mapping[str, Any]
) -> tuple[Location, Style]:
    """Return both settings with `options` applied. A new view replaces the location's frame."""
    style_options = dict(options)
    changes = {name: style_options.pop(name, None) for name in Location.get_specs()}
    location = location if options.get("view") is None else location.without_frame()
    known_names = ["size", "seed", "steps", "test", *changes]
    style = style.replace(**Style.check_options(style_options, known_names))
    return location.replace(**changes), style


def _resample_rand(values: Mapping[str, Any], rng: StepRng) -> dict[str, Any]:
    """Return a copy of `values` with a new value for ``rand``, if the formula uses it."""
    sample = {"rand": complex(rng.uniform(0), rng.uniform(1))} if "rand" in values else {}
    return {**values, **sample}


def _check_identifier(name: str) -> str:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ProdsysError(
            f"{format_excerpt(name)} is not a name; a rule assigns one variable, as in z -> z^2"
        )
    return name


def _as_complex(name: str, value: Any) -> complex:
    """Convert a number, or text such as ``0.3+0.5i`` or ``(0.3, 0.5)``, to a finite complex."""
    if name == "ismand" and str(value).lower() in ("y", "yes", "n", "no"):  # as Fractint takes it
        return complex(str(value).lower().startswith("y"))
    with prefix_errors(name):
        if isinstance(value, str):
            expression = parse_expression(re.sub(r"(?<=[0-9.])\s*[ij]\b", "*i", f"({value})"))
            check_expression(expression, PREDEFINED_CONSTANTS, FUNCTIONS)
            value = complex(evaluate(expression, PREDEFINED_CONSTANTS, FUNCTIONS))
        if not (isinstance(value, numbers.Complex) and cmath.isfinite(value)):
            raise ProdsysError(f"{format_excerpt(value)} is not a finite number")
    return complex(value) + 0j


def _make_literal(z: complex) -> Expression:
    return make_call(",", Number(z.real), Number(z.imag)) if z.imag else Number(z.real)
