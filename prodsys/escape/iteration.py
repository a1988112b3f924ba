"""The orbits of many points, computed with the fastest applicable kernel."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import ComplexArray, FloatArray, IntArray
from prodsys.core.errors import EvaluationError
from prodsys.core.expressions import Call, Expression, Name, Number, collect_names, make_call
from prodsys.core.expressions.evaluator import Value
from prodsys.core.jit.memory import allocate_aligned
from prodsys.core.limits import check_limit, get_limits
from prodsys.escape.compiler import compile_formula
from prodsys.escape.formula import Formula
from prodsys.escape.interpreter import REGISTER_SIZE, EscapeProgram, run_program
from prodsys.escape.location import PixelGrid
from prodsys.escape.perturbation import iterate_perturbed
from prodsys.escape.quadratic import iterate_quadratic
from prodsys.escape.reference_orbit import compute_reference_orbit

DEFAULT_MAX_ITERATIONS = 256

# Pixel sizes, relative to the coordinates.
_MIN_PIXEL_SIZE = 2.5e-16  # the smallest that double precision resolves
_MIN_FRACTINT_PIXEL_SIZE = _MIN_PIXEL_SIZE / 10  # its entries often zoom to a few pixels per ulp
_PERTURBATION_PIXEL_SIZE = 1e-12  # below this, the rounding errors of direct iteration are visible

_MAX_PERTURBED_NORM = 1e100
_ITERATIONS_PER_SKIP = 100  # a deep zoom counts this many as one toward the `iterations` limit

# A batch of pixels is small enough to stay in the CPU cache, and to return promptly for Ctrl-C.
# Costs are in iterations of the quadratic kernel.
_BATCH_SIZE_RANGE = 16, 2**14
_BATCH_COST = 2e9
_INSTRUCTION_COST = 8  # of one interpreted instruction

# The search for an automatic iteration limit.
_MAX_UNRESOLVED_FRACTION = 0.002  # of the points, that may escape just beyond the limit
_PROBE_LIMIT_FACTOR = 8  # one probe of the grid serves three doublings of the limit
_CEILING_FACTOR = 1024  # times (1 + depth)^3 is an empirical upper bound of what a view needs


class _QuadraticForm(NamedTuple):
    """The loop ``variable -> variable^2 + offset`` while ``norm(variable) <= max_norm``."""

    variable: str
    offset: Expression
    max_norm: float


class _Inequality(NamedTuple):
    """The values of the two sides of the bailout test ``lesser < greater``."""

    lesser: Value
    greater: Value


class _Orbits(NamedTuple):
    """The results of iterating n points."""

    counts: IntArray  # (n,): 0 where a point does not escape
    values: dict[str, Value]  # the final value of each variable that the coloring reads
    before_escape: _Inequality
    after_escape: _Inequality


class EscapeTimeEvaluator:
    """A formula compiled for the pixels of one grid.

    The loop z -> z^2 + c has its own kernel, and a deep view of the Mandelbrot set is computed by
    perturbation. Every other formula runs in the interpreter.
    """

    def __init__(self, formula: Formula, grid: PixelGrid, max_iterations: int, seed: int) -> None:
        self.formula, self.grid = formula, grid
        self.max_iterations, self.seed = max_iterations, seed
        self.quadratic_form = form = _match_quadratic_form(formula)
        is_deep = grid.relative_pixel_size < _PERTURBATION_PIXEL_SIZE
        self._start_index = self._find_start_index(form) if form and is_deep else None
        self.is_perturbed = self._start_index is not None
        self._check_limits()
        if form and self.is_perturbed:
            self._reference = compute_reference_orbit(grid, form.max_norm, max_iterations + 1)

    @property
    def batch_size(self) -> int:
        """The number of pixels to compute in one call."""
        cost = self._iterations_per_pixel
        if not self.quadratic_form:
            program, _ = self._compiled
            cost *= _INSTRUCTION_COST * len(program.code)
        return int(np.clip(_BATCH_COST / (cost + 1), *_BATCH_SIZE_RANGE))

    @property
    def _iterations_per_pixel(self) -> float:
        return self.max_iterations / (_ITERATIONS_PER_SKIP if self.is_perturbed else 1)

    def _check_limits(self) -> None:
        """Reject a view whose pixels cannot be resolved, or that needs too many iterations."""
        min_pixel_size = _MIN_FRACTINT_PIXEL_SIZE if self.formula.coloring else _MIN_PIXEL_SIZE
        if not self.is_perturbed and self._compute_relative_pixel_size() < min_pixel_size:
            raise EvaluationError(
                "the view is too small for double precision to resolve its pixels; "
                "only the Mandelbrot set, z -> z^2 + pixel while norm(z) <= R, zooms deeper"
            )
        check_limit("steps", self.max_iterations, "each pixel")
        pixel_count = self.grid.width * self.grid.height
        check_limit("iterations", self._iterations_per_pixel * pixel_count, "the image")

    def compute_counts(self, indices: IntArray, shift: complex, smooth: bool) -> FloatArray:
        """Return the iteration counts of pixels, or infinity for those that do not escape.

        The pixels have ascending row-major `indices`. `shift` moves the samples off center.
        """
        orbits = self._iterate(indices, shift, smooth)
        counts = orbits.counts.astype(np.float64)
        if smooth:
            counts -= _compute_overshoot(orbits.before_escape, orbits.after_escape)
        counts[orbits.counts == 0] = np.inf
        return counts

    def compute_palette_indices(self, indices: IntArray, shift: complex) -> FloatArray:
        """Return the variable ``index`` after the coloring rules, for pixels as above."""
        counts, values, *_ = self._iterate(indices, shift, smooth=False)
        iterations = np.where(counts > 0, counts, float(self.max_iterations))
        values |= {"iterations": iterations, "escaped": np.sign(counts, dtype=np.float64)}
        self.formula.apply_rules(self.formula.coloring, values)
        return np.broadcast_to(np.real(values.get("index", 0)), counts.shape).astype(np.float64)

    @property
    def is_point_symmetric(self) -> bool:
        """Whether the image is a Julia set centered on 0, where z and -z have equal counts."""
        formula, form = self.formula, self.quadratic_form
        if not form or formula.coloring or any(self.grid.center) or "pixel" in formula.constants:
            return False
        initializers = [(rule.condition, rule.guard, rule.result) for rule in formula.initializers]
        is_constant = collect_names(form.offset) <= formula.constants.keys()
        return is_constant and initializers == [(form.variable, None, Name("pixel"))]

    @cached_property
    def _compiled(self) -> tuple[EscapeProgram, list[str]]:
        return compile_formula(self.formula)

    def _iterate(self, indices: IntArray, shift: complex, smooth: bool) -> _Orbits:
        points = self.grid.compute_points(indices, shift)
        values = self.formula.create_variables(points, indices, self.grid, self.max_iterations)
        if self.quadratic_form:
            return self._iterate_quadratic(self.quadratic_form, values, indices, shift, smooth)
        return self._run_interpreter(values, indices)

    def _run_interpreter(self, values: dict[str, Value], indices: IntArray) -> _Orbits:
        program, names = self._compiled
        limit = self.max_iterations
        count = len(indices)
        counts, bailouts = np.zeros(count, np.int64), np.ones((count, 2), np.complex128)
        inputs = _broadcast_rows([values[name] for name in names], count)
        memory = allocate_aligned(len(program.initial_values), REGISTER_SIZE).ravel()
        run_program(program, memory, inputs, indices, limit, self.seed, counts, bailouts)
        values.update(zip(names, inputs, strict=True))
        before, after = (_Inequality(sides.real, sides.imag) for sides in bailouts.T)
        return _Orbits(counts, values, before, after)

    def _iterate_quadratic(
        self,
        form: _QuadraticForm,
        values: dict[str, Value],
        indices: IntArray,
        shift: complex,
        smooth: bool,
    ) -> _Orbits:
        grid, limit, count = self.grid, self.max_iterations, len(indices)
        z, c = self._initialize_quadratic(form, values, count)
        if self._start_index is None:
            counts, norms = iterate_quadratic(z, c, form.max_norm, limit)
        else:
            # The kernel starts at z = 0, so an orbit that starts at z = c is one iteration ahead.
            start, offsets = self._start_index, grid.compute_offsets(indices, shift)
            counts, z, norms = iterate_perturbed(
                self._reference, offsets, grid.exponent, limit + start
            )
            counts = np.where(counts > 0, np.maximum(counts - start, 1), 0)
        with np.errstate(over="ignore"):
            after = _Inequality(z.real**2 + z.imag**2 if smooth else 0, form.max_norm)
        return _Orbits(
            counts, values | {form.variable: z}, _Inequality(norms, form.max_norm), after
        )

    def _initialize_quadratic(
        self, form: _QuadraticForm, values: dict[str, Value], count: int
    ) -> ComplexArray:
        """Apply the initializers to `values`, and return z and c as two rows."""
        self.formula.apply_rules(self.formula.initializers, values)
        c = self.formula.evaluate(form.offset, values)
        return _broadcast_rows([values[form.variable], c], count)

    def _compute_relative_pixel_size(self) -> float:
        """Return the distance between adjacent orbits, relative to their coordinates.

        In a Julia set near 0, squaring shrinks that distance, and adding c may round it away.
        """
        grid, form = self.grid, self.quadratic_form
        if not form:
            return grid.relative_pixel_size
        # Sample two opposite corners, and then their neighbors one column to the right.
        corners = np.array([0, grid.width * grid.height - 1])
        points = np.concatenate([grid.compute_points(corners, shift) for shift in (0, 1)])
        indices = np.tile(corners, 2)
        values = self.formula.create_variables(points, indices, grid, self.max_iterations)
        z, c = self._initialize_quadratic(form, values, len(points))
        if not (c[0] and np.all(c == c[0]) and np.array_equal(z, points)):
            return grid.relative_pixel_size  # not a Julia set
        with np.errstate(over="ignore"):
            differences = abs(z[2:] - z[:2]) * abs(z[2:] + z[:2])  # of z^2
        return min(grid.relative_pixel_size, float(differences.max() / abs(c[0])))

    def _find_start_index(self, form: _QuadraticForm) -> int | None:
        """Return 0 or 1 for the Mandelbrot set with z starting at 0 or c, and None otherwise."""
        # The initializers are arbitrary expressions, so they are tested on four distinct points.
        indices = np.arange(4)
        points = self.grid.variables["center"] * np.array([1, 1, 1.001, 0]) + [0, 1e-3j, 0, 1e-90]
        values = self.formula.create_variables(points, indices, self.grid, self.max_iterations)
        z, c = self._initialize_quadratic(form, values, len(points))
        if not (np.array_equal(c, points) and 1 <= form.max_norm <= _MAX_PERTURBED_NORM):
            return None
        if np.array_equal(z, c):
            return 1
        return None if z.any() else 0


def estimate_max_iterations(
    formula: Formula, grid: PixelGrid, minimum: int, depth: float, pixel_count: int, seed: int
) -> int:
    """Double `minimum` until few more points of a coarse `grid` escape; keep it if none does.

    `depth`, the decimal logarithm of the zoom, bounds the search. So does the ``iterations`` limit,
    for an image of `pixel_count` pixels.
    """
    indices, limit = np.arange(grid.width * grid.height), minimum
    budget = get_limits().iterations / max(pixel_count, len(indices))
    if budget >= 1 and EscapeTimeEvaluator(formula, grid, 1, seed).is_perturbed:
        budget *= _ITERATIONS_PER_SKIP
    ceiling = min(_CEILING_FACTOR * (1 + depth) ** 3, get_limits().steps, budget)

    # Each probe iterates only the points that have not escaped in an earlier one.
    counts, probe_limit = np.full(len(indices), np.inf), 0
    while 2 * limit <= ceiling:
        if probe_limit < 2 * limit:
            probe_limit = int(min(_PROBE_LIMIT_FACTOR * limit, ceiling))
            evaluator = EscapeTimeEvaluator(formula, grid, probe_limit, seed)
            pending = indices[np.isinf(counts)]
            counts[pending] = evaluator.compute_counts(pending, shift=0, smooth=False)
        escaped = counts[np.isfinite(counts)]
        if len(escaped) and (escaped > limit).sum() <= _MAX_UNRESOLVED_FRACTION * len(counts):
            break
        limit *= 2
    return limit if np.isfinite(counts).any() else minimum


def _compute_overshoot(before: _Inequality, after: _Inequality) -> FloatArray:
    """Return the fraction of the last iteration that followed the crossing of the bailout.

    The sides of the inequality are interpolated on an asinh(log) scale, on which an orbit that
    squares its modulus in each iteration advances in equal steps.
    """

    def compute_excess(sides: _Inequality) -> Value:
        lesser, greater = (np.arcsinh(np.float32(np.log(side))) for side in sides)
        return lesser - greater

    with np.errstate(all="ignore"):
        final_excess = compute_excess(after)
        fraction = final_excess / (final_excess - compute_excess(before))
    return np.where((fraction >= 0) & (fraction <= 1), fraction, 0.0)


def _broadcast_rows(values: list[Value], column_count: int) -> ComplexArray:
    rows = np.empty((len(values), column_count), np.complex128)
    for row, value in zip(rows, values, strict=True):
        row[:] = value
    return rows


def _match_quadratic_form(formula: Formula) -> _QuadraticForm | None:
    """Return the parts of the loop if it is ``z -> z^2 + c`` while ``norm(z) <= max_norm``."""
    if len(formula.rules) != 1 or "rand" in formula.collect_variable_names():
        return None
    if formula.rules[0].condition in formula.collect_output_names(interior=True):
        return None  # the quadratic kernels return z only where it escapes
    [rule] = formula.rules
    z = Name(rule.condition)
    match formula.test, rule.result, rule.guard:
        case Call("<" | "<=" as operator, (tested, Number(bound))), Call("+", terms), None:
            max_norm = float(np.nextafter(bound, -np.inf)) if operator == "<" else bound
            for square, offset in (terms, terms[::-1]):
                is_quadratic = _is_square(square, z, formula.aliases)
                is_quadratic &= z.name not in collect_names(offset)
                if is_quadratic and tested == make_call("norm", z):
                    return _QuadraticForm(z.name, offset, max_norm)
    return None


def _is_square(node: Expression, z: Name, aliases: Mapping[str, str]) -> bool:
    names = ["sqr", *(alias for alias, name in aliases.items() if name == "sqr")]
    calls = [make_call(name, z) for name in names]
    return node in [make_call("^", z, Number(2)), make_call("*", z, z), *calls]
