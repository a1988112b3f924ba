"""Cellular automata: the bit-parallel kernel, known patterns and rendering."""

import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.automata import Cellular
from prodsys.automata.cellular import kernels
from prodsys.cli.app import run_command

PRESETS = ["rule-30", "rule-110", "life-acorn", "cell-snowflake", "day-and-night"]


@pytest.mark.parametrize("wrap", [True, False])
@pytest.mark.parametrize(
    ("neighbourhood", "radius", "grids"),
    [
        ("line", 1, [1, 62, 63, 64, 130]),
        ("line", 6, [2, 52, 60]),
        ("moore", 1, [(1, 1), (62, 3), (63, 2), (3, 140)]),
        ("von-neumann", 1, [(5, 4)]),
        ("von-neumann", 2, [(3, 1), (61, 3)]),
    ],
)
def test_compiled_run_equals_reference_step(neighbourhood, radius, grids, wrap):
    rng = np.random.default_rng([radius, wrap])
    for grid in grids * 2:
        template = Cellular(
            neighbourhood=neighbourhood, radius=radius, grid=grid, wrap=wrap, density=0.5
        )
        system = template.with_rules([template.random_rule(rng) for _ in range(rng.integers(10))])
        expected = [state for state, _ in system.trace(5, seed=3)]
        assert np.array_equal(system.history(5, seed=3), expected)
        assert np.array_equal(system.run(5, seed=3), expected[-1])


@pytest.mark.parametrize("wrap", [True, False])
def test_totalistic_rules_equal_reference_step(wrap):
    rng = np.random.default_rng(5)
    for density in np.linspace(0.1, 0.9, 12):
        birth, survival = ("".join(map(str, np.flatnonzero(rng.random(9) < 0.5))) for _ in "BS")
        system = Cellular.life(f"B{birth}/S{survival}", grid=(66, 3), density=density, wrap=wrap)
        expected = [step.state for step in system.trace(2, seed=1)]
        assert np.array_equal(system.history(2, seed=1), expected)


def test_result_is_independent_of_batch_size(monkeypatch):
    system = Cellular.elementary(30, grid=99, steps=200)
    expected = system.history()
    monkeypatch.setattr(kernels, "_WORDS_PER_CALL", 30)
    assert np.array_equal(system.history(), expected)
    assert np.array_equal(system.run(), expected[-1])


def test_known_populations():
    center_column = Cellular.elementary(30, grid=41).history(15)[:, 20]
    assert "".join(map(str, center_column)) == "1101110011000101"
    assert Cellular.life(start=".OO\nOO.\n.O.", grid=700).run(1103).sum() == 116  # R-pentomino
    crystal = ps.load("cell-snowflake").history(7).sum(axis=(1, 2))
    assert crystal.tolist() == [1, 5, 9, 21, 25, 37, 49, 85]


@pytest.mark.parametrize("number", [30, 110])
def test_presets_match_their_wolfram_codes(number):
    preset = ps.load(f"rule-{number}")
    history = preset.history(seed=1)
    assert np.array_equal(Cellular.elementary(number, history[0]).history(preset.steps), history)


def test_render_draws_one_square_per_cell():
    system = Cellular.elementary(30, grid=9, steps=3)
    image = system.render((18, 8), margin=0, background="transparent", palette="red")
    expected_alpha = 255 * system.history().repeat(2, 0).repeat(2, 1)
    assert np.array_equal(np.asarray(image)[..., 3], expected_alpha)
    corner = system.render((4, 4), view=(5, 0, 9, 4), background="black", palette="white")
    assert np.array_equal(np.asarray(corner)[..., 0], 255 * system.history()[:, 5:])


def test_live_cells_are_brighter_than_trails():
    glider = Cellular.life(start=".O.\n..O\nOOO", grid=12, steps=8)
    image = glider.render(12, margin=0, background="black", palette="black white")
    brightness = np.asarray(image)[..., 0]
    assert np.array_equal(brightness > 128, glider.run())
    assert np.array_equal(brightness > 0, glider.history().any(axis=0))


@pytest.mark.parametrize("name", PRESETS)
def test_command_renders_preset(name, tmp_path):
    path = tmp_path / "out.png"
    assert run_command(["render", name, "-o", str(path), "--size", "96"]) == 0
    with Image.open(path) as image:
        assert np.asarray(image).std(axis=(0, 1)).max() > 10
        assert ps.parse(image.info["rules"]) == ps.load(name)


def test_work_beyond_limits_raises():
    with pytest.raises(ps.LimitError, match="history"):
        Cellular.life(grid=1000).history(1000)
    with pytest.raises(ps.LimitError, match="iterations"):
        Cellular.life(grid=1000).run(5_000_000)
