"""The vector interpreter, compared with the Python functions that were traced."""

import numpy as np
import pytest

from prodsys import ProdsysError
from prodsys.ifs.affine import AffineMap
from prodsys.ifs.flames.interpreter import Opcode, execute_program
from prodsys.ifs.flames.precision import _evaluate_code
from prodsys.ifs.flames.tracing import Tracer
from prodsys.ifs.flames.variations import FLAM3_VARIATION_NAMES, VARIATIONS
from prodsys.ifs.flames.variations.base import Context
from prodsys.ifs.flames.xform import OrbitState, Term, XForm


def run_traced(function, *inputs, dtype=float):
    """Interpret `function` on arrays whose length is a multiple of 8."""
    tracer, first = Tracer(iter(())), 1 + len(inputs)
    results = function(*(tracer.load_register(row) for row in range(1, first)))
    instructions = tracer.compile_program(dict(enumerate(results, first)), first + len(results))
    registers = np.zeros((instructions["target"].max() + 1, len(inputs[0])), dtype)
    registers[1:first] = inputs
    execute_program(instructions, registers, len(inputs[0]), 0, np.array([1, 0]))
    return registers[first : first + len(results)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scalar_interpreter_equals_vector_interpreter(dtype):
    tracer, opcodes = Tracer(iter(())), [each for each in Opcode if each != Opcode.RANDOM]
    a, b = 0.7 * tracer.load_register(1) + 0.1, tracer.load_register(2) - 0.3
    outputs = [tracer.emit(each, a, 0.0 if each == Opcode.COPY else b) for each in opcodes]
    code = tracer.compile_program(dict(enumerate(outputs, 3)), 3 + len(outputs))
    expected = np.zeros((code["target"].max() + 1, 16), dtype)
    expected[1:3] = np.random.default_rng(0).normal(0, 2, (2, 16))
    actual = expected.T.astype(float, order="C")
    execute_program(code, expected, 16, 0, np.array([1, 0]))
    for registers in actual:
        _evaluate_code(code, 0, len(code), registers, dtype is np.float32, 0)
    tolerance = 1e-6 if dtype is np.float32 else 1e-9
    np.testing.assert_allclose(actual.T, expected, rtol=tolerance, atol=tolerance)


def sample_term(name, rng):
    """Sample any parameters for flam3's variations; the others have modes, so perturb theirs."""
    parameters = dict(VARIATIONS[name].defaults)
    for key, default in parameters.items():
        if name in FLAM3_VARIATION_NAMES and key != "base":
            parameters[key] = rng.uniform(-3, 3)
        else:
            factor = rng.uniform(0.9, 1.1)
            parameters[key] = default * factor if default % 1 else default
    return Term.create_checked(name, rng.uniform(-1.5, 1.5), parameters)


def assert_traced_equals_reference(xform, rng):
    def apply_function(x, y, z, color, *uniforms):
        return xform.apply(OrbitState(x, y, z, color), Context(iter(uniforms).__next__), True)

    inputs = [*rng.normal(0, 1.2, (3, 24)), *rng.random((1 + 9 * len(xform.terms), 24))]
    expected = np.array([apply_function(*column) for column in np.transpose(inputs)], float).T
    np.testing.assert_allclose(run_traced(apply_function, *inputs), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", VARIATIONS)
def test_variation_equals_reference(name):
    rng = np.random.default_rng(1)
    pre = AffineMap(rng.uniform(-1, 1, 6).tolist())
    assert_traced_equals_reference(XForm(pre, (sample_term(name, rng),)), rng)


@pytest.mark.parametrize("seed", range(10))
def test_sum_of_random_variations_equals_reference(seed):
    rng = np.random.default_rng(seed)
    pre, post = (AffineMap(rng.uniform(-1, 1, 6).tolist()) for _ in range(2))
    names = rng.choice(FLAM3_VARIATION_NAMES, 6, replace=False).tolist()
    terms = tuple(sample_term(name, rng) for name in names)
    assert_traced_equals_reference(XForm(pre, terms, post), rng)


@pytest.mark.parametrize("power", [1, -1, 2, -2, 4, 0.5, 0.125])
def test_special_cased_power_equals_reference(power):
    term = Term.create_checked("julian", 1, {"power": power})
    assert_traced_equals_reference(XForm(terms=(term,)), np.random.default_rng(2))


@pytest.mark.parametrize("function", [np.sin, np.cos, np.exp, np.log])
def test_elementary_function_equals_numpy(function):
    special_values = [0, 1e-300, 1, np.inf, -np.inf, np.nan, 800, -800]
    values = np.append(np.random.default_rng(0).uniform(-700, 700, 4000), special_values)
    with np.errstate(all="ignore"):
        expected = function(values)
    atol = 0 if function is np.exp else 1e-11
    actual = run_traced(lambda x: [function(x)], values)[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=atol)


@pytest.mark.parametrize("function", [np.sin, np.exp, np.log, np.arctan])
def test_elementary_function_equals_numpy_in_float32(function):
    special_values = [0, 1e-30, 1, np.inf, -np.inf, np.nan, 100, -120]
    values = np.append(np.random.default_rng(0).uniform(-20, 20, 4000), special_values)
    values = values.astype(np.float32)
    with np.errstate(all="ignore"):
        expected = function(values)
    actual = run_traced(lambda x: [function(x)], values, dtype=np.float32)[0]
    np.testing.assert_allclose(actual, expected, 3e-6, 0 if function is np.exp else 3e-6)


def test_random_samples_are_uniform_and_independent():
    def sample_pair(x):
        return x.tracer.sample_uniform(), x.tracer.sample_uniform()

    first, second = run_traced(sample_pair, np.zeros(1 << 16))
    for pair in [(first, second), (first, np.roll(first, 1))]:
        counts = np.histogram2d(*pair, 32, [(0, 1), (0, 1)])[0]
        assert counts.sum() == 1 << 16
        assert counts.var() / counts.mean() == pytest.approx(1, abs=0.15)


def test_atan2_equals_numpy_in_all_quadrants():
    y, x = np.mgrid[-20:20, -20:20].reshape(2, -1) / 7
    actual = run_traced(lambda y, x: [np.arctan2(y, x)], y, x)[0]
    np.testing.assert_allclose(actual, np.arctan2(y, x), atol=1e-11)


def test_sine_keeps_sign_at_pi_and_range_for_huge_input():
    values = np.array([np.pi, -np.pi, 1e15, 1e17, 1e20, -1e30, 1e100, 1e300])
    sines = run_traced(lambda x: [np.sin(x)], values)[0]
    assert sines[0] > 0 > sines[1]
    assert (np.abs(sines) <= 1).all()


def test_dead_and_repeated_operations_are_eliminated():
    tracer = Tracer(iter(()))
    x = tracer.load_register(1)
    np.log(x)
    assert len(tracer.compile_program({2: 3 * np.sin(2 * x + 1), 3: np.sin(2 * x + 1)}, 4)) == 3


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.where(a > 0, np.log(a), b),
        lambda a, b: np.where(np.floor(a), 2, b),
        lambda a, b: ((a > 0) & ~(b > 0)) | (np.floor(a) == np.ceil(b)),
        lambda a, b: np.clip(a, -0.5, b**2) + np.minimum(1, b),
        lambda a, b: np.arcsin(np.tanh(a)) + np.arccos(np.sin(b)) + np.arctan(a // b),
        lambda a, b: np.hypot(a, b) * np.sign(a) + np.rint(b),
        lambda a, b: a**4 + b**5 + a**-7,
    ],
)
def test_derived_function_equals_numpy(function):
    a, b = np.random.default_rng(0).normal(0, 2, (2, 200))
    with np.errstate(all="ignore"):
        expected = function(a, b)
    np.testing.assert_allclose(run_traced(lambda a, b: [function(a, b)], a, b)[0], expected, 1e-7)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x**y,
        lambda x, y: (-1.0) ** y,
        lambda x, y: 2.0**y,
        lambda x, y: x**5,
        lambda x, y: x**-4,
        lambda x, y: x**1.5,
        lambda x, y: np.round(x / 7),
    ],
)
def test_signed_operands_equal_numpy(function):
    x, y = np.array([[-2, -2, -2, -2, -0.5, 3, 3, 6], [3, 2, -1, 0.5, 0, 0.5, -2, 1]])
    with np.errstate(invalid="ignore"):
        expected = function(x, y)
    np.testing.assert_allclose(run_traced(lambda *a: [function(*a)], x, y)[0], expected, 1e-9)


def test_complex_operand_is_rejected():
    with pytest.raises(ProdsysError, match="real numbers"):
        run_traced(lambda x: [1j * x], np.zeros(8))
