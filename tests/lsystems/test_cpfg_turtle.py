import numpy as np
import pytest

import prodsys as ps

PATCH = {"shape": "bezier", "points": [(x, y, x) for y in range(4) for x in range(4)]}
EASTWARD = {"T": {"direction": (1, 0, 0), "elasticity": 0, "increment": 0.25}}


def compute_geometry(word, **settings):
    return ps.LSystem(word, steps=0, turtle="cpfg", **settings).geometry(seed=1)


def compute_bounds(word, **settings):
    (group,) = compute_geometry(word, width_unit=1, **settings).instances
    vertices = group.mesh.vertices @ group.transforms[0, :, :3].T + group.transforms[0, :, 3]
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


@pytest.mark.parametrize(
    ("word", "end"),
    [
        ("g\\+F(2,7)", (0, 1, 2)),
        ("@D(2)@Di(3)@Dd(4)F", (0, 1.5, 0)),
        ("?(2,3)F?(3,2)F$F$F", (0, 13, 0)),
        ("@M(1,2,3)@R(0,0,2)F", (1, 2, 4)),
        ("@R(1,0,0,0,1,0)&F", (0, 1, 0)),
        ("&(45)/(30)@v+(90)F", (-1, 0, 0)),
        ("F%F", (0, 2, 0)),
        ("~F@F", (0, 1, 0)),
        ("[~]F", (0, 1, 0)),
    ],
)
def test_commands_move_the_turtle_to_the_expected_position(word, end):
    np.testing.assert_allclose(compute_geometry(word).segments[-1, 1], end, atol=1e-12)


def test_color_and_width_commands_use_their_increments():
    options = "color=254 color_increment=2 width=3 width_increment=1"
    geometry = compute_geometry("F;#F,(7)!(2)F@D(2),#F", turtle_options=options)
    assert geometry.colors.tolist() == [254, 0, 7, 5]
    assert geometry.widths.tolist() == [3, 4, 2, 4]


def test_cut_can_stop_the_turtle():
    assert len(compute_geometry("F%F", turtle_options={"draws_past_cut": False}).segments) == 1


def test_polygon_has_no_implicit_start_and_g_adds_no_vertex():
    assert compute_geometry("{f+gf+f}").vertices[:, :2].tolist() == [[0, 1], [-2, 1], [-2, 0]]


def test_up_vector_starts_along_negative_z():
    assert ps.LSystem("?U(0,0,0)", turtle="cpfg").run(0) == "?U(0,0,-1)"


@pytest.mark.parametrize(
    ("word", "high"),
    [("#(3)@O", (1.5, 1.5, 1.5)), ("&@c(2)", (1, 0, 1)), ("&@D(2)@o(1)", (1, 1, 0))],
)
def test_sphere_and_discs_take_a_diameter(word, high):
    np.testing.assert_allclose(compute_bounds(word)[1], high, atol=1e-12)


def test_surface_is_scaled_in_the_turtle_frame_and_moves_the_turtle():
    organs = {"s": PATCH | {"end": (0, 3, 0)}}
    np.testing.assert_allclose(compute_bounds("~s(1,2,3)", organs=organs), [(-3, 0, -9), (0, 6, 0)])
    assert compute_geometry("~s(2)sF", organs=organs).segments[0, 0].tolist() == [0, 6, 0]


@pytest.mark.parametrize(("word", "radius"), [("#(2)F#(3)F(9)", 1.5), ("#(2)F[#(3)]f#(3)", 1)])
def test_short_line_is_a_frustum_that_tapers_to_the_next_width(word, radius):
    bounds = compute_bounds(word, turtle_options="frustums=yes")
    np.testing.assert_allclose(bounds, [(-radius, 0, -radius), (radius, 1, radius)])


def test_tropism_setting_turns_by_the_arcsine_after_a_move():
    geometry = compute_geometry("_(0.5)fF", tropism=(1, 0, 0), elasticity=0)
    np.testing.assert_allclose(geometry.segments[0], [(0, 1, 0), (0.5, 1 + 0.75**0.5, 0)])


@pytest.mark.parametrize("word", ["@Ts(1,0.5)F", "@Ti(1)@Ti(1,0.5)@Td(1)F"])
def test_declared_tropism_turns_by_radians_before_a_move(word):
    end = compute_geometry(word, tropisms=EASTWARD).segments[0, 1]
    np.testing.assert_allclose(end, (np.sin(0.5), np.cos(0.5), 0))


@pytest.mark.parametrize(("command", "z"), [("", -1), ("@Tf", 1)])
def test_tropism_undoes_a_roll_unless_it_is_kept(command, z):
    geometry = compute_geometry(f"/(180){command}@Ts(1,0.5)f@Ts(1)&F", tropisms=EASTWARD)
    assert geometry.segments[0, 1, 2] == pytest.approx(z)


def test_hermite_curve_is_a_polyline_without_width_unit():
    segments = compute_geometry("@Gt(1)@Gsf-f@Ge(2)").segments
    offset = 2**0.5 / 8
    expected = [(0, 0, 0), (0.5 - offset, 0.5 + offset, 0), (1, 1, 0)]
    np.testing.assert_allclose([segments[0, 0], *segments[:, 1]], expected, atol=1e-12)


def test_branch_continues_from_the_last_control_point():
    segments = compute_geometry("@Gsf@Gc(1)[+f@Ge(1)]f@Ge(1)").segments
    assert segments[:, :, :2].tolist() == [[[0, 0], [0, 1]], [[0, 1], [-1, 1]], [[0, 1], [0, 2]]]


@pytest.mark.parametrize(("curve_type", "span_count"), [(1, 3), (2, 4), (3, 1), (4, 4)])
def test_curve_type_determines_the_spans(curve_type, span_count):
    segments = compute_geometry(f"{{({curve_type},1)f(6)-f(6)-f(6)-f(6)}}(1)").segments
    assert len(segments) == span_count
    np.testing.assert_allclose(segments[0, 0], (0, 6, 0) if curve_type < 3 else (5, 5, 0))


def test_contour_x_follows_the_up_vector_and_y_points_right():
    contour = {"shape": "cylinder", "contour": [(0, 0), (4, 2)], "closed": False}
    bounds = compute_bounds("@#(3)#(2)@Gsf@Ge", organs={"contour3": contour})
    np.testing.assert_allclose(bounds, [(0, 0, -4), (2, 1, 0)], atol=1e-9)


def test_radius_tangents_bulge_the_cylinder():
    high = compute_bounds("#(2)@Gr(90,4,90,4)@Gsf@Gr(-90,4)@Ge(2)")[1]
    assert high[0] == pytest.approx(2)


def test_back_color_and_texture_reach_the_instances():
    word = ";(3)@;(4)@Tx(2)@c@Gsf@Ge"
    disc, tube = compute_geometry(word, turtle_options="back_color=0", width_unit=1).instances
    assert (disc.colors[0], disc.back_colors[0], disc.texture) == (3, 4, 2)
    assert (tube.colors[0], tube.back_colors[0], tube.texture) == (4, 3, 2)
    assert compute_geometry(word).instances[0].back_colors is None


def test_unsupported_command_is_an_error():
    with pytest.raises(ps.EvaluationError, match="@PD is not supported"):
        compute_geometry("@PD(1)")


def test_organs_tropisms_and_options_round_trip():
    system = ps.LSystem(
        "~l~L~1@Gs#(1);f@Ge",
        turtle="cpfg",
        organs={"l": PATCH, "L": "leaf", "1": "bud", "contour1": "cylinder"},
        tropisms=EASTWARD,
        turtle_options={"back_color": 2, "twist": True},
    )
    loaded = ps.parse(system.to_text())
    assert loaded == system and loaded.run(0) == system.run(0)
    assert loaded.settings["turtle_options"] == system.settings["turtle_options"]
