"""``device="cuda"``. Tests marked `needs_device` run on a GPU, or else in Numba's simulator."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import prodsys as ps
from prodsys.ifs.flames.histogram import FlameHistogram, merge_rows
from prodsys.ifs.flames.rendering import FlameRenderer

HAS_EXTRA = importlib.util.find_spec("numba_cuda") is not None
MODE = os.environ.get("PRODSYS_TEST_CUDA")  # "device" or "ptx", in the subprocesses

needs_extra = pytest.mark.skipif(not HAS_EXTRA or bool(MODE), reason="needs numba-cuda")
needs_device = pytest.mark.skipif(MODE != "device", reason="runs in a subprocess")
needs_compiler = pytest.mark.skipif(MODE != "ptx", reason="runs in a subprocess")

# It has xaos, a translucent xform, a final xform and z.
FLAME = ps.Flame(
    [
        "x, y -> x/2 + 0.3, y/2 then julian(x, y, power=3, dist=-1) with next=(1, 0, 2)",
        "x, y -> x, y - 0.4 then 0.4*bubble(x, y) + 0.3*splits(x, y) with opacity=0.7",
        "x, y -> x/2 - 0.5, y/2 then 0.8*boarders(x, y) + 0.1*blur(x, y) : 2",
    ],
    final="x, y -> 0.9*x, y",
    size=(8, 6),
    scale=3,
    cam_pitch=0.4,
    estimator_radius=0,
)


def run_python(*arguments, **environment):
    command = [sys.executable, *arguments]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_tests(keyword, **environment):
    """Run tests in a new process, as the simulator must be selected before Numba is imported."""
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", keyword]
    assert "skipped" not in run_python(*arguments, **environment).splitlines()[-1]


def create_renderer(renderer_class, flame):
    return renderer_class(
        flame.create_chaos_game(), flame.resolve_camera(), flame.resolve_colors(), seed=1
    )


@needs_extra
def test_in_simulator():
    run_tests("test_device", PRODSYS_TEST_CUDA="device", NUMBA_ENABLE_CUDASIM="1")


@needs_extra
@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs a GPU")
def test_on_gpu():
    run_tests("test_device", PRODSYS_TEST_CUDA="device")


@needs_extra
def test_with_compiler():
    run_tests("test_ptx", PRODSYS_TEST_CUDA="ptx")


@needs_extra
def test_missing_gpu_is_reported_and_cpu_does_not_import_cuda():
    code = """
import sys, prodsys as ps
flame = ps.load("apollonian-glow")
flame.render(8)
assert not [name for name in sys.modules if name.startswith("numba.cuda")]
try:
    flame.render(8, device="cuda")
except ps.ProdsysError as error:
    print(error)
"""
    assert "needs an NVIDIA GPU" in run_python("-c", code, NUMBA_DISABLE_CUDA="1")


def test_missing_extra_is_reported(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(ps.ProdsysError, match=r"pip install '\.\[cuda\]'"):
        FLAME.render(device="cuda")


def test_unknown_device_is_rejected():
    with pytest.raises(ps.ProdsysError, match="device must be 'cpu' or 'cuda', got 'gpu'"):
        FLAME.render(device="gpu")


@needs_device
def test_device_program_equals_interpreter():
    from numba import cuda

    from prodsys.ifs.flames.cuda.codegen import compile_function, translate_program
    from prodsys.ifs.flames.interpreter import Opcode, execute_program
    from prodsys.ifs.flames.tracing import Tracer

    tracer = Tracer(iter([5]))
    x, y = tracer.load_register(1), tracer.load_register(2)
    first = np.where(x < y, np.sqrt(x) * np.log(y + 3), np.floor(3 * x) / np.exp(y))
    second = np.maximum(np.sin(x), np.arctan2(y, 2 * x - 1)) + tracer.latch_value(x > 0, y)
    program = tracer.compile_program({1: first, 2: second}, 6)
    assert set(program["opcode"]) == set(Opcode) - {Opcode.RANDOM}
    source, constants = translate_program(program, {})
    run_program = compile_function(source)
    expected = np.zeros((32, 64))
    expected[1:3] = np.random.default_rng(0).normal(size=(2, 64))
    actual = cuda.to_device(expected.T.copy())

    @cuda.jit
    def run_rows(rows, constants):
        for row in range(len(rows)):
            run_program(rows[row], constants, 0)

    for _ in range(3):
        execute_program(program, expected, 64, 0, np.array([1, 0]))
        run_rows[1, 1](actual, np.array(constants))
    np.testing.assert_allclose(actual.copy_to_host().T[[1, 2, 5]], expected[[1, 2, 5]], 1e-9)


@needs_device
@pytest.mark.parametrize(
    "options",
    [
        {"estimator_radius": 2, "gamma_threshold": 0.3, "highlight_power": 1, "brightness": 30},
        {"supersample": 2, "estimator_radius": 1, "filter_shape": "mitchell", "passes": 2},
        {"background": "#20406080", "vibrancy": 0.5, "saturation": 1.2, "color_gain": (1, 2, 1)},
        {"red_curve": (0, 0, 0.3, 0.6, 1, 1), "low_density_brightness": 9, "highlight_power": -0.5},
    ],
)
def test_device_image_of_histogram_equals_cpu(options, monkeypatch):
    from numba import cuda

    from prodsys.ifs.flames.cuda.rendering import CudaFlameRenderer

    def fill_histogram(renderer, strip, pass_index, advance):
        rng = np.random.default_rng(pass_index)
        shape = renderer._count_bin_rows(strip), renderer._histogram_width
        counts = np.floor(rng.lognormal(0, 3, (*shape, 1)))
        renderer._point_totals += 1
        return counts * rng.integers([0, 0, 0, 255], 256, (*shape, 4))

    def fill_histograms(*args):
        height, width, _ = (sums := fill_histogram(*args)).shape
        cells = np.zeros(height * width, np.uint64)
        return [FlameHistogram(cells, sums.reshape(-1, 4), width, height, top=0)]

    monkeypatch.setattr(FlameRenderer, "_fill_histograms", fill_histograms)
    monkeypatch.setattr(
        CudaFlameRenderer, "_plot_orbits", lambda *args: cuda.to_device(fill_histogram(*args))
    )
    expected, actual = (np.asarray(FLAME.render(device=d, **options), int) for d in ("cpu", "cuda"))
    assert expected.std() > 10
    np.testing.assert_allclose(actual, expected, atol=1)


@needs_device
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_device_histogram_equals_cpu_within_noise(real):
    from prodsys.ifs.flames.cuda.rendering import CudaFlameRenderer

    cpu = create_renderer(FlameRenderer, FLAME.replace(quality=6000))
    gpu = create_renderer(CudaFlameRenderer, FLAME.replace(quality=60))
    gpu._real = real
    histograms = cpu._fill_histograms(range(6), 0, lambda *_: None)
    expected = merge_rows(histograms, 0, histograms[0].height) / 100 / 255
    actual = gpu._plot_orbits(range(6), 0, lambda *_: None).copy_to_host() / 255
    assert expected.max() > 100
    assert (abs(actual - expected) <= 4 * np.sqrt(expected + 1)).all()


@needs_device
def test_device_carries_are_exact():
    from prodsys.ifs.flames.cuda.rendering import CudaFlameRenderer

    flame = ps.Flame(["x, y -> 0, 0"], palette="#ff81fe", size=1, scale=1, quality=1100)
    renderer = create_renderer(CudaFlameRenderer, flame)
    sums = renderer._plot_orbits(range(1), 0, lambda *_: None).copy_to_host()
    assert (sums.sum(axis=(0, 1)) / 1100).tolist() == [0xFF, 0x81, 0xFE, 0xFF]


@needs_device
def test_device_image_depends_on_seed_but_not_on_strips(monkeypatch):
    from prodsys.ifs.flames.cuda import rendering

    expected = FLAME.render(quality=3, seed=1, device="cuda")
    assert FLAME.render(quality=3, seed=2, device="cuda").tobytes() != expected.tobytes()
    monkeypatch.setattr(rendering, "get_free_bytes", lambda: 50 * rendering._BIN_BYTES)
    assert len(create_renderer(rendering.CudaFlameRenderer, FLAME)._plan_strips()) == 2
    assert FLAME.render(quality=3, seed=1, device="cuda") == expected


@needs_device
def test_device_reports_divergence():
    flame = ps.Flame(["x, y -> julian(x, y, power=0)"], size=2, scale=1, estimator_radius=0)
    with pytest.raises(ps.EvaluationError, match="undefined"):
        flame.render(quality=5, device="cuda")


@needs_compiler
def test_ptx_of_every_kernel(monkeypatch):
    from numba import cuda

    from prodsys.ifs.flames.cuda import image_kernels
    from prodsys.ifs.flames.cuda.chaos_game import compile_chaos_game

    def compile_ptx(kernel, *arguments):
        return cuda.compile_ptx(kernel.py_func, tuple(map(numba.typeof, arguments)), cc=(9, 0))[0]

    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    renderer = create_renderer(FlameRenderer, FLAME)
    arguments = FLAME.weights, renderer._color_table, np.float32
    kernel, tables = compile_chaos_game(renderer._program, *arguments)
    histogram = FlameHistogram(np.zeros(1, np.uint64), np.zeros((1, 4)), 1, 1, 0)
    ptx = compile_ptx(kernel, 1, 0, 1, 1, tables, histogram, np.zeros(3))
    assert "atom.global.add.u64" in ptx and "div.rn.f32" in ptx
    assert "div.rn.f64" not in ptx and ".local" not in ptx
    moved = create_renderer(FlameRenderer, FLAME.replace(scale=5, cam_pitch=0.5))
    assert compile_chaos_game(moved._program, *arguments)[0] is kernel

    sums, bins, footprints = (np.zeros((2, 2, 4), dtype) for dtype in ("f8", "f4", "i4"))
    curve_tables, pixels = np.zeros((4, 2), np.uint8), np.zeros((2, 2, 3), np.uint8)
    tone_map, constants = image_kernels.compile_tone_mapping(FLAME.settings, (0, 0, 0, 255))
    for kernel, *arguments in [
        (image_kernels.flush_cells, histogram.cells, histogram.sums),
        (image_kernels.scale_bins, sums, renderer._kernels, renderer._log_curve, bins, footprints),
        (image_kernels.gather_kernels, bins, footprints, renderer._kernels, bins),
        (image_kernels.filter_and_transpose, bins, renderer._taps, 1, bins),
        (tone_map, bins, constants, curve_tables, pixels),
    ]:
        assert "st.global" in compile_ptx(kernel, 1, *arguments)
