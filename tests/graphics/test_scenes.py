import sys
from dataclasses import replace

import numpy as np
import pytest

import prodsys as ps
from prodsys.graphics.geometry import Instances, Mesh
from prodsys.graphics.layout import fit_layout
from prodsys.graphics.raster import capsules, instances, shading
from prodsys.graphics.raster.depth_buffer import Lens
from prodsys.graphics.raster.frames import render_turntable
from prodsys.graphics.raster.rendering import render_geometry
from prodsys.graphics.scene_style import SceneStyle
from prodsys.graphics.simplification import build_detail_levels

RED, GREEN, BLUE, WHITE = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (255,) * 4
FRONT_VIEW = {"camera": (0, 0), "background": "transparent"}
FLAT = FRONT_VIEW | {"shading": "flat", "view": (-2, -2, 2, 2)}


def make_square(cell_count=1):
    """Return the square from -1 to 1, whose front faces +z."""
    side = np.linspace(0, 1, cell_count + 1)
    uvs = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    indices = np.arange(len(uvs), dtype=np.int32).reshape(len(side), -1)
    a, b, c, d = indices[:-1, :-1], indices[:-1, 1:], indices[1:, 1:], indices[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    vertices = np.column_stack([2 * uvs - 1, np.zeros(len(uvs))])
    return Mesh(vertices, faces, np.tile([0.0, 0.0, 1.0], (len(uvs), 1)), uvs)


@pytest.fixture
def make_square_scene(make_geometry):
    def build(positions=((0, 0, 0),), axes=(1, 1, 1), colors=0, mesh=None, **options):
        transforms = np.zeros((len(positions), 3, 4))
        transforms[:, :, :3] = np.diag(axes) if np.ndim(axes) == 1 else axes
        transforms[:, :, 3] = positions
        colors = np.full(len(positions), colors, np.int32)
        group = Instances(mesh or make_square(), transforms, colors, **options)
        return replace(make_geometry(), instances=(group,))

    return build


def render_pixels(geometry, size=40, workers=1, **options):
    image = render_geometry(lambda: [geometry], size, SceneStyle(**options), workers)
    return np.asarray(image).astype(int)


def compute_area(pixels):
    return pixels[..., 3].sum() / 255


@pytest.mark.parametrize("axes", [(1, 1, 1), (-1, 1, 1), (1, 1, 0)])
def test_sides_have_their_own_colors_under_any_transform(make_square_scene, axes):
    options = FLAT | {"materials": ["red back_color=blue"]}
    front = render_pixels(make_square_scene(axes=axes), **options)
    back = render_pixels(make_square_scene(axes=axes), **options | {"camera": (180, 0)})
    assert (tuple(front[20, 20]), tuple(back[20, 20]), compute_area(front)) == (RED, BLUE, 400)


def test_texture_is_upright_and_its_alpha_cuts_holes(make_square_scene):
    texture = np.array([[RED, GREEN], [BLUE, (0, 0, 0, 0)]], np.uint8).repeat(8, 0).repeat(8, 1)
    pixels = render_pixels(make_square_scene(texture=3), textures={3: texture}, **FLAT)
    assert [tuple(pixels[y, x]) for y, x in ((10, 10), (10, 29), (29, 10))] == [RED, GREEN, BLUE]
    assert compute_area(pixels) == pytest.approx(300, abs=2)
    with pytest.raises(ps.ProdsysError, match="texture 3 is not defined"):
        render_pixels(make_square_scene(texture=3))


def test_tip_color_runs_from_the_first_vertex_of_a_polygon(make_geometry):
    diamond = make_geometry(polygons=[[(-2, 0), (0, -1), (2, 0), (0, 1)]])
    pixels = render_pixels(diamond, materials=["red tip_color=blue"], **FLAT)
    assert pixels[20, [4, 35], :3] == pytest.approx(np.array([[226, 0, 29], [29, 0, 226]]), abs=6)


def test_vertex_colors_replace_the_material(make_square_scene):
    mesh = replace(make_square(), vertex_colors=np.full((4, 3), (10, 200, 30), np.uint8))
    assert tuple(render_pixels(make_square_scene(mesh=mesh), **FLAT)[20, 20]) == (10, 200, 30, 255)


def test_opacity_blends_with_the_surface_behind(make_square_scene):
    squares = make_square_scene([(0, 0, 0), (0, 0, 1)], colors=[0, 1])
    pixels = render_pixels(squares, materials=["red", "blue opacity=0.4"], **FLAT)
    assert np.abs(pixels[12:28, 12:28] - (153, 0, 102, 255)).max() <= 1


@pytest.mark.parametrize("primitive", ["organ", "polygon", "capsule"])
@pytest.mark.parametrize(("layer_count", "opacity"), [(1, 0.5), (3, 0.5), (8, 0.01)])
def test_stacked_layers_multiply_their_transmittance(
    make_square_scene, make_geometry, primitive, layer_count, opacity
):
    depths = range(0, 9 * layer_count, 9)
    geometry = {
        "organ": make_square_scene([(0, 0, z) for z in depths], axes=(3, 3, 3)),
        "polygon": make_geometry(polygons=[[(-9, -3, z), (9, -3, z), (0, 9, z)] for z in depths]),
        "capsule": make_geometry(
            [[(x, 0, z), (x + 3, 0, z)] for z in depths for x in (-3, 0)], width_unit=5
        ),
    }[primitive]
    pixels = render_pixels(geometry, materials=[f"red opacity={opacity}"], **FLAT)
    expected = 1 - (1 - opacity) ** layer_count
    assert pixels[..., 3].mean() / 255 == pytest.approx(expected, abs=0.01)


def test_capsule_is_textured(make_geometry):
    stem = make_geometry([[(0, -2), (0, 2)]], width_unit=2)
    texture = np.array([[RED], [BLUE]], np.uint8).repeat(8, 0)
    pixels = render_pixels(stem, materials=[{"texture": texture}], **FLAT)
    assert (tuple(pixels[10, 20]), tuple(pixels[30, 20])) == (BLUE, RED)


def test_perspective_scales_by_distance(make_square_scene, make_geometry):
    lens = FRONT_VIEW | {"field_of_view": 90, "look_at": (0, 0, 0), "camera_distance": 4}
    areas = [
        compute_area(render_pixels(make_square_scene([(0, 0, z)]), **lens)) for z in (0, 2, -1)
    ]
    assert areas == pytest.approx([100, 400, 64], rel=0.01)
    sphere = make_geometry([[(0, 0, 0), (0, 0, 0)]], width_unit=4)
    radius = 20 * np.tan(np.arcsin(2 / 4))
    assert compute_area(render_pixels(sphere, **lens)) == pytest.approx(np.pi * radius**2, rel=0.01)


def test_geometry_that_passes_the_eye_is_clipped(make_square_scene, make_geometry):
    lens = FRONT_VIEW | {"field_of_view": 90, "look_at": (0, 0, 0), "camera_distance": 4}
    floor = make_square_scene([(0, -1, 0)], axes=[[99, 0, 0], [0, 0, 1], [0, -99, 0]])
    rail = make_geometry([[(0, -1, -99), (0, -1, 99)]], width_unit=0.5)
    for geometry in (floor, rail):
        alpha = render_pixels(geometry, **lens)[:, 20, 3]
        assert (alpha[:20].max(), alpha[25:].min()) == (0, 255)


@pytest.mark.parametrize("field_of_view", [None, 20, 100])
def test_automatic_frame_touches_the_margin(make_square_scene, field_of_view):
    squares = make_square_scene(np.random.default_rng(2).normal(0, 3, (9, 3)))
    squares = replace(squares, width_unit=10)  # no segment has this width
    options = {"field_of_view": field_of_view, "roll": 30, "margin": 0.1}
    rows, columns = np.nonzero(render_pixels(squares, 100, background="none", **options)[..., 3])
    assert min(rows.min(), columns.min()) == pytest.approx(10, abs=1)
    assert max(rows.max(), columns.max()) == pytest.approx(89, abs=1)


def test_automatic_camera_stays_outside_a_thick_line(make_geometry):
    trunk = make_geometry([[(0, 0, 0), (0, 1, 0)]], width_unit=4)
    alpha = render_pixels(trunk, field_of_view=60, **FRONT_VIEW)[..., 3]
    assert (alpha[20, 20], alpha[:, 0].max(), alpha[:, -1].max()) == (255, 0, 0)


def test_capsule_beside_the_eye_is_culled():
    lens = Lens(column=50, row=50, depth=100, inverse_distance=1 / 50)  # the eye is at depth 150
    projected = [
        capsules._ProjectedCapsule(start=(x, y, 140), axis=(0, 0, 20), radius=1, taper=0)
        for x, y in ((50, 50), (61, 50), (62, 50), (38, 50), (50, 62), (50, 38))
    ]
    is_culled = [capsules._is_outside_frustum(lens, (100, 100), capsule) for capsule in projected]
    assert is_culled == [False, False, True, True, True, True]


def test_turntable_revolves_about_look_at(make_square_scene):
    squares = make_square_scene([(20, 0, 0), (26, 0, 0)], colors=[0, 1])
    style = SceneStyle(look_at=(20, 0, 0), camera=(0, 0), shading="flat", palette="red blue")
    frames = render_turntable(squares, 2, 40, style)
    assert [frame.getpixel((20, 20)) for frame in frames] == [RED[:3]] * 2


def test_plain_kernels_match_the_general_ones(make_geometry):
    points = np.random.default_rng(5).normal(0, 3, (12, 3, 3))
    geometry = make_geometry(points[:4, :2], points[4:], width_unit=0.5)
    plain = render_pixels(geometry, materials=["red back_color=blue"])
    general = render_pixels(geometry, materials=[f"red back_color=blue opacity={1 - 1e-12}"])
    assert np.abs(plain - general).max() <= 2


def test_textures_count_toward_the_pixel_limit(make_square_scene):
    squares, strip = make_square_scene([(0, 0, 0), (3, 0, 0)], colors=[0, 1]), np.zeros((1, 64))
    with ps.limits(pixels=8000), pytest.raises(ps.ProdsysError, match=r"textures in use.*8,192"):
        render_pixels(squares, materials=[{"texture": strip}] * 2)


def test_projection_matches_the_rasterizer(make_square_scene):
    squares = make_square_scene([(3, 1, 2), (-4, 0, -3)], axes=(0.3, 0.3, 0.3), colors=[0, 1])
    options = {"field_of_view": 60, "shading": "flat", "palette": "red blue"}
    layout = fit_layout(lambda: [squares], 100, SceneStyle(**options))
    x, y, _ = layout.camera.project_points(np.array([3.0, 1.0, 2.0]))
    _, _, left, top, scale = layout.viewport
    pixels = render_pixels(squares, 100, **options)
    assert tuple(pixels[int((top - y) * scale), int((x - left) * scale)]) == RED[:3]


def test_roll_turns_a_flat_drawing_counterclockwise():
    rolled = ps.LSystem("FF+F", angle=90, roll=90).render(64)
    expected = ps.LSystem("+FF+F", angle=90).render(64)
    assert np.abs(np.subtract(rolled, expected, dtype=int)).mean() < 0.1


def test_ambient_makes_a_flat_drawing_a_shaded_scene():
    system = ps.LSystem("FF+F", angle=90, line_width=100)
    dim, bright = (np.asarray(system.render(32, ambient=value)) for value in (0, 2))
    assert dim.mean() < bright.mean() - 1


def test_backlight_passes_only_through_translucent_sheets(make_square_scene):
    options = FRONT_VIEW | {"lights": "azimuth=180 elevation=0", "ambient": 0}
    opaque = render_pixels(make_square_scene(), materials=["grey translucency=0"], **options)
    translucent = render_pixels(make_square_scene(), materials=["grey translucency=1"], **options)
    assert opaque[20, 20, 1] < 50
    assert translucent[20, 20, 1] > 128


@pytest.fixture
def canopy(make_square_scene):
    """A horizontal square at the height 2, whose shadow falls at x = 2 under `TOP_VIEW`."""
    return make_square_scene([(0, 2, 0)], axes=[[0.5, 0, 0], [0, 0, 1], [0, -0.5, 0]])


TOP_VIEW = {"camera": (0, 90), "view": (-4, -4, 4, 4), "ground": "#c8c8c8", "ground_height": 0}
TOP_VIEW |= {"lights": "azimuth=-90 elevation=45"}


@pytest.mark.parametrize("renderer", ["builtin", "mitsuba"])
def test_ground_has_its_color_except_in_the_shadow(canopy, renderer):
    pixels = render_pixels(canopy, renderer=renderer, samples=16, **TOP_VIEW)
    assert pixels[20, 2] == pytest.approx([200] * 3, abs=3)
    rows, columns = np.nonzero(pixels[:, 24:, 0] < 165)
    assert (rows.mean() + 0.5, columns.mean() + 24.5) == pytest.approx((20, 30), abs=0.6)


def test_softness_widens_the_penumbra(canopy):
    def count_penumbra_pixels(softness):
        options = TOP_VIEW | {"lights": f"azimuth=-90 elevation=45 softness={softness}"}
        row = render_pixels(canopy, 160, **options)[80, 95:, 0]
        return np.count_nonzero((row > row.min() + 10) & (row < row.max() - 10))

    assert count_penumbra_pixels(10) > 3 * count_penumbra_pixels(1)


def test_overlapping_layers_leak_no_light(make_square_scene):
    tiles = [(x, 1 + (x + 2 * z) % 5, z) for x in range(-5, 6) for z in range(-5, 6)]
    tiles = [(x - height, height, z) for x, height, z in tiles]  # their shadows tile the ground
    layers = make_square_scene(tiles, axes=[[0.7, 0, 0], [0, 0, 1], [0, -0.7, 0]])
    options = {"lights": "azimuth=-90 elevation=45 softness=12", "ambient": 0}
    pixels = render_pixels(layers, **TOP_VIEW | options | {"materials": ["#00000000"]})
    assert pixels.max() == pixels.min() == round(200 * np.sqrt(0.12))


def test_transparent_ground_keeps_only_the_shadow(canopy):
    pixels = render_pixels(canopy, background="none", **TOP_VIEW | {"ground": "transparent"})
    assert pixels[20, 2, 3] < 3
    assert pixels[20, 30, 3] > 50


def test_ground_occludes_geometry_below_it(make_square_scene):
    options = FLAT | {"camera": (0, 1), "ground": "white", "ground_height": 0, "palette": "red"}
    pixels = render_pixels(make_square_scene(), **options)
    assert (tuple(pixels[15, 20]), tuple(pixels[25, 20])) == (RED, WHITE)


def test_sky_fades_to_the_background(make_square_scene):
    column = render_pixels(make_square_scene(), sky="blue", background="red", margin=0.3)[:, 0]
    assert column[[0, -1]] == pytest.approx(np.array([BLUE[:3], RED[:3]]), abs=2)
    assert (np.diff(column[:, 0]) >= 0).all()


def test_strips_and_workers_do_not_change_a_scene(make_square_scene, monkeypatch):
    squares = make_square_scene(np.random.default_rng(3).normal(0, 3, (30, 3)))
    options = {"field_of_view": 40, "ground": "tan", "sky": "skyblue"}
    whole = render_pixels(squares, 150, **options)
    assert (render_pixels(squares, 150, workers=3, **options) == whole).all()
    monkeypatch.setattr(shading, "_MAX_STRIP_SAMPLES", 1)
    assert np.abs(render_pixels(squares, 150, **options) - whole).mean() < 0.02


def test_levels_of_detail_keep_the_coverage(make_square_scene, monkeypatch):
    positions = np.random.default_rng(4).uniform(-40, 40, (400, 3))
    squares = make_square_scene(positions, mesh=make_square(16))
    assert len(build_detail_levels(make_square(16))[-1].mesh.triangles) == 8
    simplified = render_pixels(squares, 100, **FRONT_VIEW)
    monkeypatch.setattr(instances, "_MIN_SIMPLIFIED_INSTANCES", 10**9)
    exact = render_pixels(squares, 100, **FRONT_VIEW)
    assert compute_area(simplified) == pytest.approx(compute_area(exact), rel=0.01)


@pytest.mark.parametrize("field_of_view", [None, 50])
def test_mitsuba_has_the_same_frame_and_materials(make_square_scene, make_geometry, field_of_view):
    squares = make_square_scene([(3, 1, 2), (-4, 3, -3)], colors=[1, 2])
    stem = make_geometry([[(0, -3, 0), (0, 3, 1)]], width_unit=0.5)
    geometry = replace(stem, instances=squares.instances)
    cutout = np.array([[RED, RED], [BLUE, (0, 0, 0, 0)]], np.uint8).repeat(8, 0).repeat(8, 1)
    options = {"field_of_view": field_of_view, "roll": 20, "background": "none"}
    options["materials"] = {1: {"texture": cutout}, 2: "green"}
    expected = render_pixels(geometry, (60, 44), **options)
    traced = render_pixels(geometry, (60, 44), renderer="mitsuba", samples=32, **options)
    assert np.abs(traced - expected)[..., 3].sum() < 0.08 * expected[..., 3].sum()
    is_covered = (expected[..., 3] == 255) & (traced[..., 3] == 255)
    assert np.abs(traced - expected)[is_covered].mean() < 12


def test_missing_mitsuba_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    with pytest.raises(ps.ProdsysError, match=r"pip install '\.\[mitsuba\]'"):
        ps.LSystem("F").render(8, renderer="mitsuba")


def test_plot_draws_instances(make_square_scene):
    from matplotlib.figure import Figure

    axes = make_square_scene([(0, 0, 0), (5, 0, 0)]).plot(Figure().add_subplot(), camera=(0, 0))
    assert len(axes.collections[0].get_paths()) == 4
    assert tuple(axes.dataLim.extents) == (-1, -1, 6, 1)
