from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

import prodsys as ps
from prodsys.lsystems.organs.catalog import SHAPES
from prodsys.lsystems.turtle import interpreter, sweeping
from prodsys.lsystems.turtle_options import Declarations

BUILT_IN_SHAPES = [name for name in SHAPES if name not in ("bezier", "mesh", "cylinder")]
FLAT_LEAF = "leaf curl=0 fold=0 cup=0 wave=0 stalk=0"
FLAT_PATCH = [(x, y, 0) for y in range(4) for x in range(4)]


def compute_geometry(word, **settings):
    return ps.LSystem(word, steps=0, **settings).geometry(seed=1)


def compute_vertices(word, **settings):
    """Return the vertices of all instances in world coordinates."""
    return np.concatenate(
        [
            group.mesh.vertices @ transform[:, :3].T + transform[:, 3]
            for group in compute_geometry(word, **settings).instances
            for transform in group.transforms
        ]
    )


def compute_bounds(word, **settings):
    vertices = compute_vertices(word, **settings)
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def build_mesh(declaration, word="X"):
    (group,) = compute_geometry(word, organs={"X": declaration}).instances
    return group.mesh


def compute_signed_volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6


def check_normals_match_winding(mesh):
    first, second, third = mesh.vertices[mesh.triangles.T]
    face_normals = np.cross(second - first, third - first)
    is_visible = np.linalg.norm(face_normals, axis=1) > 1e-12
    agreement = (face_normals * mesh.normals[mesh.triangles].sum(axis=1)).sum(axis=1)
    assert (agreement[is_visible] > 0).mean() > 0.97
    np.testing.assert_allclose(np.linalg.norm(mesh.normals, axis=1), 1)


@pytest.mark.parametrize("shape", BUILT_IN_SHAPES)
def test_built_in_shape_is_a_valid_mesh_of_about_unit_size(shape):
    (group,) = compute_geometry("X", organs={"X": shape}).instances
    check_normals_match_winding(group.mesh)
    assert 0.5 < np.ptp(group.mesh.vertices, axis=0).max() < 2.1
    assert ((group.mesh.uvs >= 0) & (group.mesh.uvs <= 1)).all()
    assert not group.is_solid or compute_signed_volume(group.mesh) > 0


@pytest.mark.parametrize("shape", BUILT_IN_SHAPES)
def test_lowest_detail_still_has_triangles(shape):
    assert len(build_mesh(f"{shape} detail=0.1").triangles)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Leaf", [(-0.25, 0, 0), (0.25, 1, 0)]),
        ("f Leaf(2)", [(-0.5, 1, 0), (0.5, 3, 0)]),
        ('"(3) & Leaf', [(-0.75, 0, -3), (0.75, 0, 0)]),
        ("+ Leaf(4, 1, 1)", [(-1, -1, 0), (0, 1, 0)]),
        ("~Leaf Leaf", [(-0.25, 0, 0), (0.25, 1, 0)]),
    ],
)
def test_organ_follows_the_turtle_and_its_parameters(word, expected):
    bounds = compute_bounds(word, organs={"Leaf": f"{FLAT_LEAF} width=0.5"})
    np.testing.assert_allclose(bounds, expected, atol=0.01)


def test_blade_faces_up_and_curls_down_along_a_circular_arc():
    np.testing.assert_allclose(build_mesh(FLAT_LEAF).normals[:, 2], 1)
    low, high = compute_bounds("X(1, 90)", organs={"X": f"{FLAT_LEAF} curl_power=1"})
    np.testing.assert_allclose([high[1], low[2]], [2 / np.pi, -2 / np.pi], atol=1e-4)


def test_fold_raises_the_margins():
    high = compute_bounds("X", organs={"X": "leaf curl=0 cup=0 wave=0 fold=30"})[1]
    assert high[2] / high[0] == pytest.approx(np.tan(np.radians(30)))


def test_whorl_equals_the_turtle_commands_that_it_abbreviates():
    whorl = compute_vertices("X", organs={"X": "tepal count=3 pitch=40"})
    explicit = compute_vertices("[&(40)X]/(120)[&(40)X]/(120)[&(40)X]", organs={"X": "tepal"})
    np.testing.assert_allclose(whorl, explicit, atol=1e-12)


def test_leaves_are_instances_of_one_mesh_in_every_chunk(monkeypatch):
    system = ps.LSystem("A", ["A -> F[+A Leaf][-A Leaf]"], steps=6, organs={"Leaf": "oak"})
    (expected,) = system.geometry().instances
    monkeypatch.setattr(interpreter, "CHUNK_SIZE", 50)
    groups = [g for chunk in system._turtle.iter_chunks(system.run()) for g in chunk.instances]
    assert len(expected.transforms) == 126 and len(groups) > 1
    assert all(group.mesh is expected.mesh for group in groups)
    assert np.array_equal(np.concatenate([g.transforms for g in groups]), expected.transforms)


def test_declaring_an_organ_leaves_lines_and_polygons_unchanged():
    word, settings = "!F[+F{f-f-F}]&'F$\"(2)F%F", {"tropism": (1, 0, 0), "angle_jitter": 9}
    plain = compute_geometry(word, **settings)
    extended = compute_geometry(word, organs={"X": "leaf"}, **settings)
    for name in ("segments", "widths", "colors", "parents", "vertices", "width_unit"):
        assert np.array_equal(getattr(plain, name), getattr(extended, name))


def test_undeclared_module_named_like_a_shape_draws_nothing():
    assert compute_geometry("F Leaf(2)", modules="Leaf").primitive_count == 1


def test_widths_are_absolute_if_a_system_with_organs_sets_them():
    assert compute_geometry("!(0.1)FX", organs={"X": "leaf"}).width_unit == 1
    assert compute_geometry("FX", organs={"X": "leaf"}).width_unit is None


def test_turtle_color_applies_unless_the_organ_declares_a_material():
    system = ps.LSystem("XY'(3)XY", steps=0, organs={"X": "berry", "Y": "berry color=blue"})
    default, declared = system.geometry().instances
    materials = system.resolve_style().materials
    assert materials[default.colors[0]].color[:3] == (0xA8, 0x18, 0x26) and default.colors[1] == 3
    assert [materials[index].color for index in declared.colors] == [(0, 0, 255, 255)] * 2


def test_maturity_scales_moves_turns_and_organs():
    system = ps.LSystem("F(2)+(180)X(4)", steps=0, organs={"X": "leaf"})
    word = replace(system.run(), maturities=np.array([0.5, 0.5, 0.25]))
    (group,) = system._turtle.compute_geometry(word).instances
    assert group.transforms[0].tolist() == [[0, -1, 0, 0], [1, 0, 0, 1], [0, 0, 1, 0]]


def test_bezier_surface_is_aligned_and_moves_the_turtle_to_its_end():
    surface = {"shape": "bezier", "points": FLAT_PATCH, "heading": (1, 0, 0), "origin": (1, 0, 0)}
    organs = {"X": surface | {"end": (3, 0, 0), "scale": 2}}
    np.testing.assert_allclose(compute_bounds("X", organs=organs), [(-6, -2, 0), (0, 4, 0)])
    assert compute_geometry("X(2)F", organs=organs).segments[0, 0].tolist() == [0, 8, 0]


class TestCylinder:
    def test_closed_cylinder_has_the_volume_of_its_contour_and_cap(self):
        mesh = build_mesh("cylinder sides=200", "X!(2)F(5)F(5)")
        check_normals_match_winding(mesh)
        assert compute_signed_volume(mesh) == pytest.approx(np.pi * (10 + 2 / 3), rel=0.005)

    @pytest.mark.parametrize("contour", ["ellipse", "square", "star", "flat", "channel", "keel"])
    def test_normals_match_the_winding(self, contour):
        mesh = build_mesh(f"cylinder contour={contour}", "X!(0.3)F&(30)F+(30)F")
        check_normals_match_winding(mesh)

    def test_open_contour_faces_up_and_has_the_width_of_its_profile(self):
        mesh = build_mesh("cylinder contour=flat profile=0,1,0.5", "X!(2)F(3)F")
        half_widths = [mesh.vertices[mesh.vertices[:, 1] == y, 0].max() for y in (0, 4)]
        assert half_widths == pytest.approx([0, 0.5]) and (mesh.normals[:, 2] > 0.99).all()
        assert mesh.vertices[:, 0].max() == pytest.approx(1, abs=0.03)

    def test_axis_passes_through_joints_at_the_width_of_the_next_line(self):
        mesh = build_mesh("cylinder strips=1 sides=4", "X!(1)F+(60)!(0.4)F")
        ring = mesh.vertices[10:14]
        np.testing.assert_allclose(np.linalg.norm(ring - (0, 1, 0), axis=1), 0.2)
        np.testing.assert_allclose((ring - (0, 1, 0)) @ (-0.5, 0.75**0.5, 0), 0, atol=1e-5)

    @pytest.mark.parametrize(("twist", "expected"), [("no", (0.5, 0)), ("yes", (0, 0.5))])
    def test_roll_turns_the_contour_only_with_twist(self, twist, expected):
        mesh = build_mesh(f"cylinder contour=flat twist={twist}", "XF/(90)F")
        assert np.abs(mesh.vertices[-1, ::2]) == pytest.approx(expected, abs=1e-9)

    def test_selecting_the_same_cylinder_continues_the_axis(self):
        meshes = [build_mesh("cylinder", word) for word in ("XF+F", "XF+XF")]
        assert np.array_equal(meshes[0].vertices, meshes[1].vertices)

    def test_parameter_sets_the_width(self):
        assert build_mesh("cylinder", "X(0.2)F").vertices[:, 0].max() == pytest.approx(0.1)

    def test_cylinder_ends_with_its_branch_or_at_zero(self):
        geometry = compute_geometry("F[XF[+F]X(0)F]F(0.5)", organs={"X": "cylinder"})
        assert geometry.segments[:, 1, 1].tolist() == [1, 3, 1.5]

    def test_default_step_count_is_that_of_plain_lines(self):
        plain = ps.LSystem("XA", ["A -> F[+A]F[-A]+A", "F -> FF"], angle=20)
        assert plain.replace(organs={"X": "cylinder"}).steps == plain.steps > 3

    def test_thinnest_round_axes_of_a_large_tree_become_lines(self, monkeypatch):
        monkeypatch.setattr(sweeping, "MAX_ROUND_SPANS", 3)
        monkeypatch.setattr(sweeping, "_MIN_SWEPT_SPANS", 3)
        organs = {"X": "cylinder color=red", "Y": "cylinder contour=flat"}
        word = "X!(2)F[!(1)+F[!(0.1)YF]!(0.5)F]!(0.2)F"
        geometry = compute_geometry(word, organs=organs, width_unit=0.1)
        assert geometry.segments[:, 1, :2].tolist() == [[-1, 1], [-2, 1]]
        assert geometry.widths.tolist() == [1, 0.5] and geometry.parents.tolist() == [-1, 0]
        trunk = next(group for group in geometry.instances if group.is_solid)
        assert len(geometry.instances) == 2 and (geometry.colors == trunk.colors).all()

    @pytest.mark.parametrize(
        ("axis_count", "swept_count"), [(1000, 1000), (2000, 500), (5500, 200)]
    )
    def test_swept_count_falls_as_the_tree_grows(self, axis_count, swept_count):
        organs = {"X": "cylinder sides=3 strips=1"}
        word = "X" + "".join(f"[!({index + 1})F]" for index in range(axis_count))
        widths = compute_geometry(word, organs=organs).widths
        assert sorted(widths) == list(range(1, axis_count - swept_count + 1))

    def test_triangles_count_against_the_limit(self):
        with ps.limits(segments=1000), pytest.raises(ps.LimitError, match="fewer strips"):
            build_mesh("cylinder strips=100", "XF")


class TestTropism:
    def test_module_sets_the_elasticity_of_its_branch(self):
        geometry = compute_geometry("[G(0.5)F]F", draws="F", tropisms={"G": "1,0,0 elasticity=0"})
        np.testing.assert_allclose(
            geometry.segments[:, 1], [(np.sin(0.5), np.cos(0.5), 0), (0, 1, 0)]
        )

    def test_heading_converges_to_the_angle(self):
        tropisms = {"Level": "0,1,0 angle=70 elasticity=0.5"}
        start, end = compute_geometry("F" * 40, tropisms=tropisms).segments[-1]
        assert (end - start)[1] == pytest.approx(np.cos(np.radians(70)), abs=1e-5)

    def test_torque_rolls_the_up_vector_toward_the_direction(self):
        tropisms = {"T": "1,0,0 torque=yes elasticity=0.5"}
        geometry = compute_geometry("F" * 40 + "^F", tropisms=tropisms)
        np.testing.assert_allclose(geometry.segments[-1, 1], (1, 40, 0), atol=1e-6)


class TestDeclaration:
    @pytest.mark.parametrize(
        "declaration",
        [
            "Maple",
            "petal, curl = 10, colour=red",
            "leaf texture=none",
            "leaf roughness=0.5 tip_color=yellow",
            "sphere opacity=1",
            "tepal converging=no parameter=pitch",
            "bud outline=0,0 1,0.3 0,1",
            "cylinder contour=1,0,0,1,-1,0 closed=no profile=1,0 texture=bark",
            {"shape": "bezier", "points": np.array(FLAT_PATCH) / 7, "end": (0, 1, 0)},
        ],
    )
    def test_declaration_round_trips(self, declaration):
        organs, tropisms = {"Part": declaration, "part": "leaf"}, {"Pull": {}, "Aim": "1,0,0"}
        system = ps.LSystem("Part part F", organs=organs, tropisms=tropisms)
        loaded = ps.parse(system.to_text())
        assert loaded == system
        assert loaded.settings["organs"] == system.settings["organs"]
        assert loaded.settings["tropisms"] == system.settings["tropisms"]

    def test_declaration_makes_its_name_a_module(self):
        system = ps.parse("Organ Leaf: oak\naxiom: F Leaf(1)\nLeaf(s) -> Leaf(2*s)\nsteps: 2")
        assert system.geometry().instances[0].transforms[0, 1, 1] == 4

    def test_declaration_can_have_a_bare_color_and_degree_signs(self):
        loose = ps.parse("organ X: oak red, fold=5°\naxiom: X")
        assert loose == ps.parse("organ X: oak fold=5 color=red\naxiom: X")

    def test_name_in_another_letter_case_is_rejected(self):
        with pytest.raises(ps.ProdsysError, match="did you mean 'Leaf'"):
            ps.LSystem("A", ["A -> F[+leaf(1)]Leaf"], organs={"Leaf": "oak"})

    def test_declarations_follow_their_constants(self):
        system = ps.parse(
            "constants: a=5, red=0.1\norgan X: oak color=red curl=2 * a count=a roughness=red\n"
            "tropism T: 0,1,0 elasticity=a/10\naxiom: XTF"
        )
        system = system.replace(organs={"Y": {"shape": "bud", "ribs": "a"}})
        settings = ps.parse(system.to_text()).replace(constants={"a": 3}).settings
        leaf, bud = settings["organs"].values()
        assert (leaf.shape.curl, leaf.shape.count, bud.shape.ribs) == (6, 3, 3)
        assert (leaf.material.color, leaf.material.roughness) == ((255, 0, 0, 255), 0.1)
        assert settings["tropisms"]["T"].elasticity == 0.3

    def test_replace_keeps_the_other_organs(self):
        system = ps.LSystem("XY", organs={"X": "oak", "Y": "bud"}).replace(organs={"X": "pod"})
        assert [str(organ) for organ in system.settings["organs"].values()] == ["pod", "bud"]

    @pytest.mark.parametrize("suffix", ["obj", "ply", "STL", "off", "glb"])
    def test_saved_system_contains_the_mesh_that_a_file_named(self, tmp_path, suffix):
        mesh_path = tmp_path / f"my box.{suffix}"
        trimesh.creation.box((1, 2, 3)).export(mesh_path, suffix.lower())
        (tmp_path / "plant.rules").write_text(f"organ Box: my box.{suffix} scale=2\naxiom: Box")
        text = ps.load(tmp_path / "plant.rules").to_text()
        mesh_path.unlink()
        (group,) = ps.parse(text).geometry(0).instances
        assert compute_signed_volume(group.mesh) == pytest.approx(48) and group.is_solid

    def test_mesh_keeps_the_color_of_its_material(self, tmp_path):
        (tmp_path / "a.mtl").write_text("newmtl a\nKd 0.8 0 0.4\n")
        (tmp_path / "a.obj").write_text(
            "mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
        )
        ps.export(ps.LSystem("X", steps=0, organs={"X": "disc #cc0066"}), tmp_path / "a.glb")
        for name in ("a.obj", "a.glb"):
            organ = ps.LSystem("X", organs={"X": tmp_path / name}).settings["organs"]["X"]
            assert organ.material.color == pytest.approx((204, 0, 102, 255), abs=1)

    def test_mesh_is_smooth_except_at_sharp_edges(self):
        box = build_mesh(trimesh.creation.box())
        assert (np.abs(box.normals[box.triangles]).max(axis=-1) == 1).all()
        sphere = build_mesh(trimesh.creation.icosphere(1))
        np.testing.assert_allclose(sphere.normals, sphere.vertices, atol=1e-6)

    def test_meshes_of_all_angles_count_against_the_limit(self):
        organs = {"X": "leaf"}
        with ps.limits(segments=2 * len(build_mesh("leaf").triangles)):
            assert len(compute_geometry("X(1,1)X(1,1)X(1,2)", organs=organs).instances) == 2
            with pytest.raises(ps.LimitError, match="fewer angles"):
                compute_geometry("X(1,1)X(1,2)X(1,3)", organs=organs)

    def test_mesh_keeps_vertex_colors(self):
        box = trimesh.creation.box()
        box.visual.vertex_colors = (10, 20, 30, 255)
        system = ps.parse(ps.LSystem("X", organs={"X": box}).to_text())
        assert (system.geometry(0).instances[0].mesh.vertex_colors == (10, 20, 30)).all()

    @pytest.mark.parametrize("suffix", ["obj", "glb"])
    def test_mesh_keeps_its_texture(self, tmp_path, suffix):
        uvs, image = [(0, 0), (1, 0), (0.5, 0.25)], Image.new("RGB", (4, 4), "red")
        visual = trimesh.visual.TextureVisuals(uvs, image=image)
        trimesh.Trimesh(np.eye(3), [(0, 1, 2)], visual=visual).export(tmp_path / f"leaf.{suffix}")
        system = ps.parse(ps.LSystem("X", organs={"X": tmp_path / f"leaf.{suffix}"}).to_text())
        (group,) = system.geometry(0).instances
        assert np.array_equal(group.mesh.uvs, uvs)
        texture = system.resolve_style().materials[group.colors[0]].texture
        assert (texture.pixels == (255, 0, 0, 255)).all()

    @pytest.mark.parametrize("name", ["../box.stl", "{root}/box.stl", "link.stl"])
    def test_mesh_outside_the_directory_tree_is_rejected(self, tmp_path, name):
        trimesh.creation.box().export(tmp_path / "box.stl")
        (directory := tmp_path / "plant").mkdir()
        (directory / "link.stl").symlink_to(tmp_path / "box.stl")
        text = f"organ X: {name.format(root=tmp_path)}\naxiom: X"
        (directory / "plant.rules").write_text(text)
        with pytest.raises(ps.ProdsysError, match="outside the directory"):
            ps.load(directory / "plant.rules")
        with pytest.raises(ps.ProdsysError, match="loaded from its path"):
            ps.parse(text)

    def test_texture_outside_the_directory_tree_is_not_read(self, tmp_path):
        Image.new("RGB", (4, 4)).save(tmp_path / "private.png")
        (directory := tmp_path / "plant").mkdir()
        (directory / "a.mtl").write_text("newmtl a\nmap_Kd ../private.png\n")
        (directory / "a.obj").write_text(
            "mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
        )
        assert "png:" not in ps.LSystem("X", organs={"X": directory / "a.obj"}).to_text()
        with pytest.raises(ps.ProdsysError, match="cannot open the texture"):
            ps.parse(f"organ X: leaf texture={tmp_path / 'private.png'}\naxiom: X")

    @pytest.mark.parametrize("suffix", ["obj", "ply", "stl", "glb"])
    def test_damaged_mesh_file_is_rejected(self, tmp_path, suffix):
        (path := tmp_path / f"damaged.{suffix}").write_text("not a mesh")
        with pytest.raises(ps.ProdsysError, match=r"cannot read the mesh|no triangles"):
            ps.LSystem("X", organs={"X": path})


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("mapel", "did you mean 'maple'"),
        ("leaf crul=3", "did you mean 'curl'"),
        ("leaf width=0", "width must be above 0"),
        ("sphere parameter=fold", "parameter"),
        ("bezier points=1,2,3", "multiple of 48"),
        ("bud outline=0,0,0,1", "one above 0"),
        ("cylinder contour=1,1,1,1", "two different points"),
        ("mesh vertices=0,0,0 triangles=0,0,1", "integers from 0 to 0, got 1"),
        ("mesh vertices=0,0,nan triangles=0,0,0", "must be finite"),
        ("mesh vertices=0,0,0 triangles=0,0,0", "no triangle with an area"),
        ("curl=3", "needs a shape"),
        (3, "an organ must be"),
    ],
)
def test_invalid_declaration_is_rejected(declaration, message):
    with pytest.raises(ps.ProdsysError, match=message):
        build_mesh(declaration)


@pytest.mark.parametrize(("word", "message"), [("X(1,2)", "no curl"), ("X(1,2,3,4)", "at most 3")])
def test_invalid_parameter_count_is_rejected(word, message):
    with pytest.raises(ps.EvaluationError, match=message):
        build_mesh("sphere", word)


def test_declarations_in_another_order_are_unequal():
    assert Declarations(A=1, B=2) != Declarations(B=2, A=1)
