import io
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import prodsys as ps
from prodsys.graphics.export.gltf import INSTANCING_EXTENSION
from prodsys.graphics.export.meshes import write_mesh
from prodsys.graphics.export.settings import MeshSettings
from prodsys.graphics.scene_style import SceneStyle


class Glb:
    """A reader that follows the specification, including the instancing extension."""

    def __init__(self, path):
        data = path.read_bytes()
        magic, version, length, json_length = struct.unpack_from("<4sIII", data)
        assert (magic, version, length, json_length % 4) == (b"glTF", 2, len(data), 0)
        self.tree, self.buffer = json.loads(data[20 : 20 + json_length]), data[28 + json_length :]

    def read_view(self, index):
        view = self.tree["bufferViews"][index]
        return self.buffer[view["byteOffset"] :][: view["byteLength"]]

    def read_accessor(self, index):
        accessor = self.tree["accessors"][index]
        dtype = {5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}[accessor["componentType"]]
        values = np.frombuffer(self.read_view(accessor["bufferView"]), dtype)
        return values.reshape(accessor["count"], -1) / (32767 if accessor.get("normalized") else 1)

    def read_triangles(self):
        *nodes, root = self.tree["nodes"]
        triangles = []
        for node in nodes:
            rotation = node.get("rotation", [0, 0, 0, 1])
            poses = [(node.get("translation", 0), rotation, node.get("scale", 1))]
            if "extensions" in node:
                attributes = node["extensions"][INSTANCING_EXTENSION]["attributes"]
                columns = {name: self.read_accessor(index) for name, index in attributes.items()}
                scales = columns.get("SCALE", np.ones_like(columns["TRANSLATION"]))
                poses = zip(columns["TRANSLATION"], columns["ROTATION"], scales, strict=True)
            primitive = self.tree["meshes"][node["mesh"]]["primitives"][0]
            positions = self.read_accessor(primitive["attributes"]["POSITION"])
            corners = positions[self.read_accessor(primitive["indices"]).ravel().astype(int)]
            triangles += [Rotation.from_quat(r).apply(corners * s) + t for t, r, s in poses]
        return np.vstack(triangles).reshape(-1, 3, 3) * root["scale"]


@pytest.fixture
def export_mesh(tmp_path):
    def export(geometry, suffix=".glb", **options):
        path, settings = tmp_path / f"a{suffix}", MeshSettings.pop_from(options)
        write_mesh(geometry, path, SceneStyle(**options), {}, settings)
        return Glb(path) if suffix == ".glb" else trimesh.load(path, process=False)

    return export


@pytest.mark.parametrize("instancing", ["gpu", "nodes", "none"])
def test_every_transform_keeps_its_position_and_its_front(
    make_geometry, make_squares, export_mesh, instancing
):
    rng = np.random.default_rng(1)
    squares = make_squares(rng.normal(0, 9, (12, 3)), colors=[0, 1] * 6)
    scales = rng.uniform(1, 2, (12, 1, 3)) * rng.choice([-1, 1], (12, 1, 1))
    squares.transforms[:, :, :3] = Rotation.from_quat(rng.normal(size=(12, 4))).as_matrix() * scales
    squares.transforms[0, :, 0] += squares.transforms[0, :, 1]  # a shear
    glb = export_mesh(replace(make_geometry(), instances=(squares,)), instancing=instancing)
    triangles = glb.read_triangles()
    corners = squares.mesh.vertices[squares.mesh.triangles].mean(axis=1)
    expected = corners @ squares.transforms[:, :, :3].mT + squares.transforms[:, None, :, 3]
    distances, indices = KDTree(expected.reshape(-1, 3)).query(triangles.mean(axis=1))
    assert sorted(indices) == list(range(24))
    assert distances.max() < 1e-3
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    assert ((normals * squares.transforms[indices // 2, :, 2]).sum(axis=1) > 0).all()
    required = [INSTANCING_EXTENSION] if instancing == "gpu" else None
    assert glb.tree.get("extensionsRequired") == glb.tree.get("extensionsUsed") == required


def test_large_plant_instances_its_organs_and_its_twigs(make_geometry, make_squares, export_mesh):
    rng = np.random.default_rng(2)
    segments = rng.normal(0, 30, (3000, 1, 3)) + rng.normal(size=(3000, 2, 3))
    wood = make_geometry(segments, widths=[1] * 10 + [0.5] * 2990, width_unit=0.01)
    glb = export_mesh(replace(wood, instances=(make_squares(segments[:, 1]),)))
    assert len(glb.buffer) < 30 * 6000
    distances, _ = KDTree(glb.read_triangles().reshape(-1, 3)).query(segments[:, 0])
    assert distances.max() < 0.006


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl"])
def test_other_formats_contain_every_organ(make_geometry, make_squares, export_mesh, suffix):
    squares = make_squares([(0, 0, 0), (5, 0, 0), (9, 0, 0)], size=2)
    assert export_mesh(replace(make_geometry(), instances=(squares,)), suffix).area == 12


@pytest.mark.parametrize(("suffix", "axis", "factor"), [(".obj", 1, 1), (".stl", 2, 1000)])
def test_scale_is_in_metres_and_for_stl_in_millimetres(
    make_geometry, export_mesh, suffix, axis, factor
):
    trunk = make_geometry([[(0, 0), (0, 10)]], width_unit=0.001)
    by_height = export_mesh(trunk, suffix, height=0.2)
    by_unit = export_mesh(trunk, suffix, unit_length=3)
    assert by_height.extents[axis] == pytest.approx(0.2 * factor, rel=1e-4)
    assert by_unit.extents[axis] == pytest.approx(30 * factor, rel=1e-3)


def test_glb_states_its_scale(make_geometry, make_squares, export_mesh):
    geometry = replace(make_geometry(), instances=(make_squares([(0, 0, 0), (0, 9, 0)]),))
    assert export_mesh(geometry).tree["asset"]["extras"] == {"metres_per_turtle_unit": "1.0"}
    glb = export_mesh(geometry, height=2)
    assert glb.tree["asset"]["extras"] == {"metres_per_turtle_unit": "0.2"}
    assert np.ptp(glb.read_triangles()[..., 1]) == pytest.approx(2)


def test_texture_is_upright_and_its_holes_are_masked(make_geometry, make_squares, export_mesh):
    texture = np.array([[[255, 0, 0, 255]], [[0, 0, 255, 0]]], np.uint8)
    geometry = replace(make_geometry(), instances=(make_squares([(0, 0, 0)]),))
    glb = export_mesh(geometry, materials={0: {"texture": texture, "roughness": 0.25}})
    [material], [image] = glb.tree["materials"], glb.tree["images"]
    assert material["alphaMode"] == "MASK"
    assert material["pbrMetallicRoughness"]["roughnessFactor"] == 0.25
    assert np.array_equal(Image.open(io.BytesIO(glb.read_view(image["bufferView"]))), texture)
    attributes = glb.tree["meshes"][0]["primitives"][0]["attributes"]
    positions, uvs = (glb.read_accessor(attributes[name]) for name in ("POSITION", "TEXCOORD_0"))
    assert uvs.tolist() == [[x, 1 - y] for x, y, _ in positions]  # glTF's v points down


def test_back_color_is_a_second_one_sided_primitive(make_geometry, make_squares, export_mesh):
    geometry = replace(make_geometry(), instances=(make_squares([(0, 0, 0)]),))
    glb = export_mesh(geometry, materials={0: "red back_color=blue"})
    sides = {}
    for primitive in glb.tree["meshes"][0]["primitives"]:
        material = glb.tree["materials"][primitive["material"]]
        assert not material["doubleSided"]
        sides[material["name"]] = glb.read_accessor(primitive["attributes"]["NORMAL"])[0, 2]
    assert sides == {"#ff0000": 1, "#0000ff": -1}


def test_gradient_is_baked_into_vertex_colors(make_geometry, make_squares, export_mesh):
    geometry = replace(make_geometry(), instances=(make_squares([(0, 0, 0)]),))
    mesh = export_mesh(geometry, ".obj", materials={0: "red tip_color=blue"})
    assert mesh.visual.vertex_colors[:, :3].argmax(axis=1).tolist() == [0, 0, 2, 2]


def test_tube_is_unwrapped_in_circumferences(make_geometry, export_mesh):
    glb = export_mesh(make_geometry([[(0, 0), (0, 3 * np.pi)]], width_unit=1))
    [primitive] = glb.tree["meshes"][0]["primitives"]
    uvs = glb.read_accessor(primitive["attributes"]["TEXCOORD_0"])
    assert np.ptp(uvs, axis=0) == pytest.approx([1, 3])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.glb", {"height": 1, "unit_length": 1}, "not both"),
        ("a.obj", {"instancing": "gpu"}, "only to a .glb"),
        ("a.glb", {"height": 0}, "height"),
        ("a.png", {"height": 100}, "height applies only to a mesh"),
    ],
)
def test_invalid_mesh_options_are_rejected(tmp_path, name, options, message):
    with pytest.raises(ps.ProdsysError, match=message):
        ps.export(ps.LSystem("F"), tmp_path / name, **options)


def test_numerous_organs_are_simplified_and_none_is_lost(tmp_path):
    stem = ps.LSystem("[&Leaf(0.9)]f" * 40, organs={"Leaf": "leaf"})
    ps.export(stem, tmp_path / "full.ply")
    with ps.limits(segments=8000):
        ps.export(stem, tmp_path / "coarse.ply")
    full, coarse = (trimesh.load(tmp_path / name) for name in ("full.ply", "coarse.ply"))
    assert len(coarse.faces) <= 2000 < len(full.faces)
    assert coarse.area == pytest.approx(full.area, rel=0.01)


def test_coordinates_beyond_single_precision_are_rejected(tmp_path):
    with pytest.raises(ps.EvaluationError, match="single precision"):
        ps.export(ps.LSystem("F(1e60)"), tmp_path / "a.glb")
