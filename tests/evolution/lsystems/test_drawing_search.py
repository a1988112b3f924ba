import cmath
import json

import numpy as np
import pytest
from PIL import ImageOps

import prodsys as ps
from benchmarks.line_drawings import (
    CLASSIC_CURVES,
    Grammar,
    compute_f1,
    draw_segments,
    draw_system,
    simulate_scan,
)
from prodsys.cli.app import run_command
from prodsys.evolution.lsystems.silhouettes import get_silhouette

EDGE_PLANT = Grammar("F", {"F": "FF[-F+F][++F]F"}, 27.4, 3)
NODE_PLANT = Grammar("X", {"X": "F[-X]F[+FX]-X", "F": "FF"}, 33.3, 5)
CURLING_PLANT = Grammar("F", {"F": "F+F[-F][+F]"}, 17.4, 3)
INNER_APEX_PLANT = Grammar("X", {"X": "FX[--X]FX", "F": "FF"}, 19.4, 4)
THREE_RULE_PLANT = Grammar("X", {"X": "F[-Y][+Y]-Y", "Y": "F[+FX][-Y]", "F": "FF"}, 36.1, 6)


def evolve_picture(picture, start=ps.LSystem, **options):
    """Stop at the first exact grammar, without searching on for a shorter one."""
    defaults = {"generations": 40, "seed": 1, "workers": 1, "islands": 1}
    defaults["callback"] = lambda generation: generation.score > 0.96
    return ps.evolve(start, ps.targets.Image(picture), **(defaults | options))


def count_successor_symbols(system):
    return sum(len(rule.result) for rule in system.rules)


@pytest.mark.parametrize(
    ("plant", "style"),
    [(EDGE_PLANT, {"margin": 0.01}), (NODE_PLANT, {"width": 3, "antialias": True})],
)
def test_recovers_an_upright_plant_drawn_by_another_renderer(plant, style):
    picture = draw_segments(plant.compute_segments(), **style)
    result = evolve_picture(picture, callback=None)
    assert result.stopped_by == "solved"
    assert compute_f1(picture, draw_system(result.best, **style)) > 0.98
    assert result.best.axiom == plant.axiom
    assert result.best.angle == pytest.approx(plant.angle, abs=0.2)
    assert count_successor_symbols(result.best) <= len("".join(plant.rules.values()))


@pytest.mark.parametrize(
    "grammar",
    [
        CURLING_PLANT,
        INNER_APEX_PLANT,
        THREE_RULE_PLANT,
        CLASSIC_CURVES["Koch snowflake"]._replace(steps=3),
        CLASSIC_CURVES["Hilbert"]._replace(steps=4),
        CLASSIC_CURVES["dragon"]._replace(steps=8),
    ],
    ids=["curling", "inner apex", "three rules", "closed", "node rewriting", "self-touching"],
)
def test_recovers_a_rotated_grammar_of_each_family(grammar):
    style = {"size": 300, "width": 2, "antialias": True}
    picture = draw_segments(grammar.compute_segments() * cmath.rect(1, 2), **style)
    best = evolve_picture(picture).best
    assert compute_f1(picture, draw_system(best, **style)) > 0.98
    assert count_successor_symbols(best) <= 60


def test_recovers_a_plant_whose_thick_lines_merge_like_a_silhouette():
    picture = ps.LSystem("F", ["F -> F[+F]F[-FF]F"], 24, 3).render(300, line_width=28)
    assert get_silhouette(ps.targets.Image(picture)).has_varying_width
    result = evolve_picture(picture)
    assert result.score > 0.95
    assert count_successor_symbols(result.best) <= 12


def test_default_render_has_the_pose_of_a_mirrored_and_rotated_scan():
    segments = NODE_PLANT.compute_segments().conj() * cmath.rect(1, 0.7)
    picture = draw_segments(segments, margin=0.04, width=2, antialias=True)
    render = evolve_picture(simulate_scan(picture, 0)).best.render(512)
    assert compute_f1(picture, ImageOps.autocontrast(render.convert("L"))) > 0.95


def test_result_has_the_colors_and_line_width_of_the_picture():
    grey = draw_segments(NODE_PLANT.compute_segments(), margin=0.04, width=4, antialias=True)
    picture = ImageOps.colorize(grey, (200, 30, 20), (250, 240, 200))
    render = evolve_picture(picture).best.render(512).convert("RGB")
    difference = np.abs(np.asarray(render, float) - np.asarray(picture))
    assert difference.mean() < 0.3 * np.abs(np.asarray(picture, float) - (250, 240, 200)).mean()


def test_picture_without_a_compact_grammar_gets_a_tracing():
    plant = ps.LSystem(*NODE_PLANT._replace(steps=4), angle_jitter=14, length_jitter=0.4)
    segments = plant.geometry(seed=1).segments
    picture = draw_segments(segments[..., 0] + 1j * segments[..., 1], size=256, width=2)
    result = evolve_picture(picture, generations=1)
    assert result.score > 0.85
    assert result.front[-1].size < 30 < result.front[0].size


def test_start_is_placed_on_a_rotated_picture_and_completed():
    start = ps.LSystem("X", {"X": "F[-X]F-X", "F": "FF"}, 32, 5, background="navy")
    picture = draw_segments(NODE_PLANT.compute_segments() * cmath.rect(1, -1))
    best = evolve_picture(picture, start, generations=1, population=2).best
    assert compute_f1(picture, draw_system(best)) > 0.98
    assert best.style == start.style


def test_frozen_rules_leave_the_angle_and_steps_to_find():
    start = ps.LSystem(*NODE_PLANT._replace(angle=25, steps=4))
    picture = draw_segments(NODE_PLANT.compute_segments())
    best = evolve_picture(picture, start, frozen=["rules", "axiom"], islands=2).best
    assert best.rules == start.rules
    assert (best.angle, best.steps) == (pytest.approx(33.3, abs=0.5), 5)


def test_poor_result_has_a_warning():
    start = ps.LSystem("F", ["F -> F+F"], angle=10, steps=2)
    picture = draw_segments(NODE_PLANT.compute_segments(), size=128)
    result = evolve_picture(picture, start, frozen="rules", generations=1, population=2)
    assert f"similarity to the picture is {result.score:.2f}" in result.warning


def test_resumed_run_on_two_workers_equals_an_uninterrupted_one(tmp_path):
    picture, file = draw_segments(EDGE_PLANT.compute_segments(), size=128), tmp_path / "run.json"
    options = {"generations": 2, "population": 2, "islands": 2}
    evolve_picture(picture, **options | {"generations": 1}, checkpoint=file)
    resumed = evolve_picture(picture, **options, checkpoint=file, workers=2)
    assert resumed.best == evolve_picture(picture, **options).best


def test_checkpoint_with_an_invalid_grammar_is_rejected(tmp_path):
    picture, file = draw_segments(EDGE_PLANT.compute_segments(), size=64), tmp_path / "run.json"
    evolve_picture(picture, generations=1, population=2, checkpoint=file)
    text = file.read_text()
    for index, value in [(0, "F|]F[||||"), (0, "F|Q||||"), (1, 99), (3, 1e300)]:
        data = json.loads(text)
        data["islands"][0]["population"][0][1][index] = value
        file.write_text(json.dumps(data))
        with pytest.raises(ps.ProdsysError, match=r"checkpoint.*damaged"):
            evolve_picture(picture, generations=2, population=2, checkpoint=file)


def test_command_writes_the_grammar(tmp_path):
    draw_segments(EDGE_PLANT.compute_segments(), size=200).save(picture := tmp_path / "plant.png")
    options = ["-o", str(tmp_path / "best.rules"), "--generations", "40", "--seed", "2"]
    assert not run_command(["evolve", "lsystem", str(picture), *options])
    assert ps.targets.Image(picture)(ps.load(tmp_path / "best.rules")) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (30, 30)])
def test_dot_line_and_block_are_valid_targets(shape):
    assert 0.5 < evolve_picture(np.pad(np.ones(shape), 20), generations=2, population=2).score <= 1
