import numpy as np
import pytest
from skimage.draw import disk

import prodsys as ps
from benchmarks.line_drawings import CLASSIC_CURVES, Grammar, draw_segments

PLANT = Grammar("X", {"X": "F[-X]F[+FX]-X", "F": "FF"}, 33.3, 5)
TREE = ps.LSystem("A(1)", ["A(s) -> !(s)F(s)[+A(0.7*s)][-A(0.6*s)]"], angle=35, steps=5)


def draw_tree_mask(trunk_radius=18):
    geometry, mask = TREE.geometry(), np.zeros((440, 440), bool)
    for (start, end), width in zip(geometry.segments, geometry.widths, strict=True):
        for x, y, _ in 150 * np.linspace(start, end, 150):
            mask[disk((410 - y, 220 + x), trunk_radius * width, shape=mask.shape)] = True
    return mask


@pytest.mark.parametrize("grammar", [PLANT, CLASSIC_CURVES["Levy"]], ids=["plant", "overdrawn"])
@pytest.mark.parametrize(("size", "width"), [(150, 2), (512, 1), (512, 8), (512, 16), (1500, 2)])
def test_true_grammar_scores_about_one_at_any_size_and_line_width(grammar, size, width):
    picture = draw_segments(grammar.compute_segments(), size=size, width=width)
    assert ps.targets.Image(picture)(ps.LSystem(*grammar)) > 0.96


def test_mirror_image_scores_low_and_a_speck_does_not_change_the_framing():
    picture = draw_segments(PLANT.compute_segments(), width=2)
    picture.paste(0, (1, 1, 2, 2))
    target = ps.targets.Image(picture)
    assert target(ps.LSystem(*PLANT)) > 0.98
    assert target(ps.LSystem(*PLANT._replace(angle=-PLANT.angle))) < 0.3


def test_widths_beat_the_centerline_which_beats_every_hilbert_curve():
    target = ps.targets.Image(draw_tree_mask())
    centerline = TREE.replace(rules=["A(s) -> F(s)[+A(0.7*s)][-A(0.6*s)]"])
    hilbert = ps.LSystem(*CLASSIC_CURVES["Hilbert"])
    hilbert_score = max(target(hilbert.replace(steps=steps)) for steps in range(1, 8))
    assert target(TREE) > 0.98
    assert target(TREE) - 0.1 > target(centerline) > 2 * hilbert_score


def test_overdrawn_lines_lower_the_score():
    target = ps.targets.Image(draw_segments(PLANT.compute_segments()))
    inexact = ps.LSystem(*PLANT._replace(angle=32))
    assert target(inexact.replace(axiom="[X]" * 8)) < target(inexact) - 0.05


def test_empty_drawing_is_an_error():
    with pytest.raises(ps.EvaluationError, match="nothing is drawn"):
        ps.targets.Image(np.eye(20))(ps.LSystem("X"))
