import numpy as np
import pytest
from scipy.spatial import KDTree

import prodsys as ps
from prodsys.graphics.geometry import transform_vertices

LEAF = {"Leaf": "leaf"}
APICAL = {
    "binary": ps.LSystem("A", ["A -> F!/(137)[+A][-A]"], 30),
    "stochastic": ps.LSystem(
        "A", ["A -> F[+A]/A : 2", "A -> &F[-A] : 1"], 30, angle_jitter=9, tropism=(0, -1, 0)
    ),
    "renamed": ps.LSystem(
        "A", ["A -> B[^A]A", "B -> C"], 20, interpretation=["B -> +F", "C -> +F"]
    ),
    "organs": ps.LSystem("A", ["A -> F[&Leaf(0.5)]/(137)[+A]A"], 30, organs=LEAF),
}
CHANGING = {
    "elongating": ps.LSystem("X", ["X -> F-[[X]+X]+F[+FX]-X", "F -> FF"], 22.5),
    "koch": ps.LSystem("F", ["F -> F+F--F+F"], 60),
    "dragon": ps.LSystem("FX", ["X -> X+YF+", "Y -> -FX-Y"]),
    "key enters a branch": ps.LSystem("F", ["F -> [+F]F[-F]F"], 25),
    "parametric": ps.LSystem("A", ["A -> F(1)[+(9)A]A", "F(x) -> F(1.3*x)", "+(a) -> +(a+9)"]),
    "shedding": ps.LSystem("A", ["A -> F[+B(0)FF]-A", "B(t) : t < 1 -> B(t+1)", "B(t) -> %"], 30),
    "shrinking": ps.LSystem("F+F[-F]F+F[-F]FF", ["F + F -> F", "F -> F-F"], 30),
    "polygons": ps.LSystem("A", ["A -> F[&L]/A", "L -> {+f-f-f+|+f-f}"], 30),
    "fractint": ps.LSystem("X", ["X -> F[+@0.7X][-@0.6X]"], 30, turtle="fractint"),
    "cpfg": ps.LSystem("A", ["A -> F[+F@O(0.3)]@Di/A"], 30, turtle="cpfg", width_unit=0.1),
}


def sample_points(geometry):
    starts, ends = geometry.segments[:, :1], geometry.segments[:, 1:]
    points = [starts + np.linspace(0, 1, 101)[:, None] * (ends - starts), geometry.vertices]
    points += [transform_vertices(group.mesh, group.transforms) for group in geometry.instances]
    return np.vstack([array.reshape(-1, 3) for array in points])


def compute_hausdorff_distance(first, second):
    first, second = sample_points(first), sample_points(second)
    return max(KDTree(first).query(second)[0].max(), KDTree(second).query(first)[0].max())


def list_primitives(geometry):
    rows = np.column_stack([geometry.segments.reshape(-1, 6), geometry.widths]).tolist()
    rows += [row.ravel().tolist() for group in geometry.instances for row in group.transforms]
    return {tuple(np.round(row, 9)) for row in rows}


@pytest.mark.parametrize("name", APICAL)
def test_apical_growth_keeps_existing_primitives_fixed(name):
    old = list_primitives(APICAL[name].geometry(3, seed=1))
    for steps in (3.01, 3.5, 3.99, 4, 4.3):
        assert old < list_primitives(APICAL[name].geometry(steps, seed=1))


@pytest.mark.parametrize("name", APICAL | CHANGING)
@pytest.mark.parametrize("steps", [2, 3])
def test_growth_is_continuous_at_each_step(name, steps):
    system = (APICAL | CHANGING)[name]
    for time in (steps - 1e-5, steps + 1e-5):
        geometries = system.geometry(steps, seed=2), system.geometry(time, seed=2)
        assert compute_hausdorff_distance(*geometries) < 0.02


def test_new_shoot_has_its_whole_angle_and_part_of_its_size():
    system = ps.LSystem("FA", ["A -> [+F(2)Leaf(4)]"], organs=LEAF)
    geometry = system.geometry(0.25)
    assert geometry.segments[1].tolist() == [[0, 1, 0], [-0.5, 1, 0]]
    [[transform]] = (group.transforms for group in geometry.instances)
    assert np.linalg.norm(transform[:, :3], axis=0) == pytest.approx([1, 1, 1])


def test_parameters_are_interpolated_and_color_indices_switch():
    system = ps.LSystem("'(1)F(1)", ["F(x) -> F(3*x)", "'(c) -> '(c+4)"])
    early, late = system.geometry(0.25), system.geometry(0.75)
    assert [early.segments[0, 1, 1], late.segments[0, 1, 1]] == [1.5, 2.5]
    assert [*early.colors, *late.colors] == [1, 5]


def test_frames_start_at_the_first_step_that_draws():
    def compute_heights(system, frame_count):
        return [frame().segments[..., 1].max() for frame in system.prepare_growth(frame_count)]

    stem = ps.LSystem("B", ["B -> A", "A -> FA"], steps=4)
    assert compute_heights(stem, 5) == [1, 1.5, 2, 2.5, 3]
    assert compute_heights(stem.replace(steps=2), 4) == [0.25, 0.5, 0.75, 1]
    assert compute_heights(ps.LSystem("F", steps=4), 4) == [1, 1, 1, 1]


def test_exponential_growth_has_few_frames_of_negligible_size():
    stem = ps.LSystem("F", ["F -> FF"], steps=10)
    heights = [frame().segments[..., 1].max() for frame in stem.prepare_growth(48)]
    assert (heights[0], heights[-1]) == (1, 1024) and (np.diff(heights) > 0).all()
    assert heights[12] > 128
    assert [len(frame().segments) for frame in stem.prepare_growth(11)] == [*2 ** np.arange(11)]


def test_width_of_a_cylinder_is_interpolated():
    stem = ps.LSystem("Stem(1)F", ["Stem(w) -> Stem(3*w)"], organs={"Stem": "cylinder"})
    [group] = stem.geometry(0.25).instances
    assert np.ptp(group.mesh.vertices[:, 0]) == pytest.approx(1.5)


@pytest.mark.parametrize("steps", [-0.5, float("nan"), float("inf"), "2.5x"])
def test_invalid_step_count_is_rejected(steps):
    with pytest.raises(ps.ProdsysError, match="steps"):
        APICAL["binary"].geometry(steps)


def test_oversized_fractional_run_is_rejected_in_advance():
    with pytest.raises(ps.LimitError, match="largest step count that fits"):
        APICAL["binary"].geometry(90.5)


@pytest.mark.parametrize("successor", ["FF-F-F-F-F-F+F", "F+(90)F-(180)F+F"])
def test_turns_that_cancel_keep_a_curve_on_its_lattice(successor):
    segments = ps.LSystem("F-F-F-F", [f"F -> {successor}"]).geometry(1.5).segments
    assert np.count_nonzero(segments[:, 1] - segments[:, 0]) == len(segments)
    assert segments[-1, 1].tolist() == [0, 0, 0]
