"""Translation of a `.par` entry of a built-in type, or of the type formula, to `EscapeTime`."""

import functools
import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from prodsys.core.errors import ProdsysError, format_excerpt, prefix_errors
from prodsys.core.files import read_text
from prodsys.core.validation import check_choice
from prodsys.escape import EscapeTime
from prodsys.escape.location import Location
from prodsys.formats.fractint import formulas
from prodsys.formats.fractint.blocks import Block
from prodsys.formats.fractint.coloring import take_coloring
from prodsys.formats.fractint.definitions import find_definition
from prodsys.formats.fractint.palette import take_palette
from prodsys.formats.fractint.parameter_set import (
    DEFAULT_CORNERS,
    PARAMS_LENGTH,
    SCREEN_ASPECT,
    ParameterSet,
)

_DEFAULT_MAX_ITERATIONS = 150
_DEFAULT_BAILOUT = 4
_BIOMORPH_BAILOUT = 100
_MIRROR_PADDING = 1.001  # a mirrored band reaches just beyond the image of the view's edge
_MAX_ORIGIN_OFFSET = 0.01  # in half heights, of a view that is mirrored about the origin
_BAILOUT_TESTS = {
    "mod": "|z| <= {bailout}",
    "real": "|real(z)| < {bailout}",
    "imag": "|imag(z)| < {bailout}",
    "or": "|real(z)| < {bailout} && |imag(z)| < {bailout}",
    "and": "|real(z)| < {bailout} || |imag(z)| < {bailout}",
    "manh": "sqr(abs(real(z)) + abs(imag(z))) < {bailout}",
    "manr": "sqr(real(z) + imag(z)) < {bailout}",
}


class _FractalType(NamedTuple):
    """A value of the key ``type`` that names an escape-time fractal."""

    name: str
    role: str  # mandelbrot or julia; empty for the type formula
    definition: dict[str, Any]  # a row of `types.toml`; empty for the type formula


@functools.cache
def _load_builtin_types() -> dict[str, _FractalType]:
    """Return the types of `types.toml`, by name. A row can define one type for each role."""
    rows = tomllib.loads(read_text(Path(__file__).with_name("types.toml")))["types"]
    return {
        row[role]: _FractalType(row[role], role, row)
        for row in rows
        for role in ("mandelbrot", "julia")
        if role in row
    }


def read_escape_time(name: str, parameters: ParameterSet, definitions: list[Block]) -> EscapeTime:
    """Read a parameter set of a built-in type or of the type formula."""
    if name != "formula" and name not in _load_builtin_types():
        raise ProdsysError(f"the fractal type {format_excerpt(name)} is not supported")
    fractal_type = _load_builtin_types().get(name) or _FractalType(name, role="", definition={})
    role, definition = fractal_type.role, fractal_type.definition
    inside = parameters.take("inside", "1")
    bailout = _take_bailout(parameters, definition.get("bailout", _DEFAULT_BAILOUT))
    # In these cases, Fractint's iteration count is one less than ours.
    counts_from_zero = name == "julia" or (name == "mandel" and inside in ("bof60", "bof61"))
    formula = _take_formula(parameters, fractal_type, definitions, bailout, counts_from_zero)

    # Add the rules that transform the pixel before the formula, and those that color after it.
    _reject_unsupported_modes(parameters, role)
    count_offset = 1 if counts_from_zero else 0
    modes = take_coloring(parameters, inside, str(formula.test), bailout, count_offset)
    location = parameters.take_location(definition.get("corners", {}).get(role, DEFAULT_CORNERS))
    mirrors = [] if role else _take_symmetry(parameters, location)
    return EscapeTime(
        [*formula.rules, *modes.rules],
        [*mirrors, *_take_inversion(parameters), *formula.first, *modes.initializers],
        modes.test,
        parameters.take_integer("maxiter", _DEFAULT_MAX_ITERATIONS, minimum=1),
        constants=formula.constants,
        functions=formula.functions,
        function_names=formula.function_names,
        signed_zero=formula.signed_zero,
        coloring=modes.coloring,
        palette=take_palette(parameters),
        **vars(location),
    )


def _take_bailout(parameters: ParameterSet, default: float) -> float:
    """Return the bailout, which ``potential``, ``decomp`` and ``biomorph`` can also set."""
    bailout = parameters.take_numbers("bailout", [0])[0]
    for key, index in (("decomp", 1), ("potential", 2)):
        bailout = parameters.split_number(key, index) or bailout
    is_biomorph = parameters.has("biomorph") and not parameters.has("biomorph", "-1")
    return bailout or (_BIOMORPH_BAILOUT if is_biomorph else default)


def _take_formula(
    parameters: ParameterSet,
    fractal_type: _FractalType,
    definitions: list[Block],
    bailout: float,
    counts_from_zero: bool,
) -> EscapeTime:
    """Translate the named formula, or a built-in type after writing it as a formula."""
    functions = parameters.take("function", fractal_type.definition.get("functions", ""))
    if fractal_type.role:
        template = _format_builtin_formula(parameters, fractal_type, functions, counts_from_zero)
        text = template.format(bailout=bailout, version=parameters.version)
        block = Block(fractal_type.name, text, line=1, is_closed=True)
    else:
        block = find_definition(parameters, definitions, "formulaname", "formulafile", ".frm")
    with prefix_errors(f"formula {format_excerpt(formulas.get_name(block))}"):
        return formulas.read_formula(block, functions, _take_constants(parameters, fractal_type))


def _format_builtin_formula(
    parameters: ParameterSet, fractal_type: _FractalType, functions: str, counts_from_zero: bool
) -> str:
    """Return the `.frm` body of a built-in type, as a template for `str.format`.

    The field ``{bailout}`` is the threshold of the bailout test, and ``{version}`` the entry's
    Fractint version, such as 2004. With `counts_from_zero`, the orbit of a Mandelbrot type starts
    by default at p1, without the pixel.
    """
    role, definition = fractal_type.role, fractal_type.definition
    start = "p1" if counts_from_zero else definition.get("start", "pixel + p1")
    if parameters.has("initorbit", "pixel"):
        start = "pixel + p1"
    elif parameters.has("initorbit"):
        start = "({}, {}) + p1".format(*parameters.take_numbers("initorbit", [0, 0]))
    initializers = f"c = pixel, z = {start}" if role == "mandelbrot" else "c = p1, z = pixel"
    test_name = check_choice("bailoutest", parameters.take("bailoutest", "mod"), _BAILOUT_TESTS)
    test = definition.get("test", _BAILOUT_TESTS[test_name])
    test = definition.get("tests", {}).get(functions.partition("/")[0] or "sin", test)
    return f"{initializers}, {definition.get('init', '')}: {definition['loop']}, {test}"


def _take_constants(parameters: ParameterSet, fractal_type: _FractalType) -> dict[str, complex]:
    """Return `ismand`, and p1 to p5 from the ten numbers of ``params``."""
    defaults = [*fractal_type.definition.get("params", [])]
    defaults += [0] * (PARAMS_LENGTH - len(defaults))
    if fractal_type.role != "julia":  # p1 is a Julia set's constant, but perturbs any other start
        defaults[:2] = 0, 0
    numbers = parameters.take_numbers("params", defaults)
    values = map(complex, numbers[::2], numbers[1::2])
    constants = {f"p{number}": value for number, value in enumerate(values, 1)}
    return constants | {"ismand": parameters.take("ismand", "y").startswith("y")}


def _reject_unsupported_modes(parameters: ParameterSet, role: str) -> None:
    """Take the keys that are supported only with a value that changes nothing."""
    is_neutral: dict[str, Callable[[str], bool]] = {
        "periodicity": lambda value: not value.startswith(("-", "s")),
        "logmode": lambda value: not value.startswith("a"),
        "finattract": lambda value: role != "julia" or value.startswith(("n", "0")),
        "distest": lambda value: value.partition("/")[0] == "0",
    }
    for key, check in is_neutral.items():
        if (value := parameters.take(key)) and not check(value):
            raise ProdsysError(f"the setting {format_excerpt(f'{key}={value}')} is not supported")


def _take_symmetry(parameters: ParameterSet, location: Location) -> list[str]:
    """Mirror the top or the left of an upright view, even if the formula is not symmetric."""
    symmetry = parameters.take("symmetry")
    if location.rotation or location.skew or not (location.center and location.zoom):
        return []
    if symmetry == "pi":
        raise ProdsysError("the setting 'symmetry=pi' is not supported")
    x, y = map(float, location.center)
    radius = float(2 / location.zoom)
    half_width = radius * SCREEN_ASPECT / abs(location.stretch)
    # Guards for the pixels whose mirror image lies within the view.
    is_below = f"imag(pixel) < 0 && imag(pixel) >= {-_MIRROR_PADDING * (y + radius):.6g}"
    is_right = f"real(pixel) > 0 && real(pixel) <= {_MIRROR_PADDING * (half_width - x):.6g}"
    mirrors = [
        (symmetry in ("xaxis", "xyaxis") and abs(y) < radius, is_below, "conj(pixel)"),
        (symmetry in ("yaxis", "xyaxis") and abs(x) < half_width, is_right, "-conj(pixel)"),
        (
            symmetry == "origin" and math.hypot(x, y) < radius * _MAX_ORIGIN_OFFSET,
            is_below,
            "-pixel",
        ),
    ]
    return [f"pixel : {guard} -> {image}" for applies, guard, image in mirrors if applies]


def _take_inversion(parameters: ParameterSet) -> list[str]:
    """Translate ``invert=radius/x/y`` to a rule that inverts the pixel about (x, y)."""
    radius, x, y = parameters.take_numbers("invert", [0, 0, 0])
    if radius < 0:
        raise ProdsysError("invert with an automatic radius is not supported")
    return [f"pixel -> ({x}, {y}) + {radius}/conj(pixel - ({x}, {y}))"] if radius else []
