import numpy as np
import pytest
import trimesh

from prodsys import EvaluationError, LimitError, LSystem, limits
from prodsys.graphics.export.meshes import write_mesh
from prodsys.graphics.style import Style
from prodsys.graphics.triangulation import triangulate_polygons


@pytest.fixture
def export_mesh(tmp_path):
    def export(geometry, suffix, **style):
        path = tmp_path / f"a{suffix}"
        write_mesh(geometry, path, Style().with_options(**style), {"rules": "A -> B\nv 9 9 99 \\"})
        return trimesh.load(path)

    return export


@pytest.mark.parametrize(("suffix", "axis"), [(".glb", 1), (".obj", 1), (".ply", 2), (".stl", 2)])
def test_each_format_uses_its_up_axis(make_geometry, export_mesh, suffix, axis):
    low, high = export_mesh(make_geometry([[(0, 0), (0, 10)]]), suffix, line_width=10).bounds
    assert high == pytest.approx(10 * np.eye(3)[axis], abs=0.1)
    assert low == pytest.approx([0, 0, 0], abs=0.1)


@pytest.mark.parametrize(
    "word", ["FFF", "F+F&F^F", "F[F][F][+F]", "F|F", "FF(0)F", "F(0)fF(0)", "F!F[&F]!F'F"]
)
def test_tubes_are_watertight(export_mesh, word):
    mesh = export_mesh(LSystem(word, angle=90).geometry(), ".stl")
    assert mesh.is_volume


def test_bent_tube_keeps_its_radius(export_mesh):
    straight, bent = (LSystem(word, angle=90).geometry() for word in ("FFFF", "F+F&F-F"))
    for mesh in (export_mesh(straight, ".ply"), export_mesh(bent, ".ply")):
        radius = 2 * mesh.volume / mesh.area
        assert mesh.area / (2 * np.pi * radius) == pytest.approx(4, rel=0.04)


def test_colors_are_exported(make_geometry, export_mesh):
    geometry = make_geometry([[(0, 0), (0, 1)]], [[(0, 1), (1, 2), (0, 3)]], polygon_colors=1)
    for suffix in (".obj", ".ply"):
        colors = export_mesh(geometry, suffix, palette="red #008000").visual.vertex_colors
        assert np.unique(colors[:, :3], axis=0).tolist() == [[0, 128, 0], [255, 0, 0]]
    stem, leaf = export_mesh(geometry, ".glb", palette="red #008000").geometry.values()
    assert stem.visual.material.baseColorFactor.tolist() == [255, 0, 0, 255]
    assert leaf.visual.material.baseColorFactor.tolist() == [0, 55, 0, 255]  # linear
    assert leaf.visual.material.doubleSided
    assert leaf.area == pytest.approx(1)


def test_segments_limit_applies_to_triangles(make_geometry, export_mesh):
    with limits(segments=20), pytest.raises(LimitError, match="mesh"):
        export_mesh(make_geometry([[(0, 0), (0, 1)]]), ".stl")


def compute_triangle_areas(vertices):
    triangles, _, _ = triangulate_polygons(vertices, np.array([0, len(vertices)]))
    a, b, c = vertices[triangles.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


@pytest.mark.parametrize("count", [5, 12, 31, 400])
def test_triangles_tile_a_concave_polygon(count):
    rng = np.random.default_rng(count)
    star = rng.uniform(0.1, 1, count) * np.exp(2j * np.pi * np.arange(count) / count)
    plane = np.linalg.qr(rng.normal(size=(3, 3)))[0][:2]
    area = (star.conj() * np.roll(star, -1)).imag.sum() / 2
    vertices = np.stack([star.real, star.imag], axis=1) @ plane
    assert compute_triangle_areas(vertices).sum() == pytest.approx(area)


def test_triangles_tile_a_polygon_with_collinear_vertices():
    teeth = [(2 * n + dx, y, 0) for n in range(20) for dx, y in [(0, 1), (0, 5), (1, 5), (1, 1)]]
    comb = np.array([*teeth, (39, 0, 0), (0, 0, 0), (0, 1, 0)], float)
    assert compute_triangle_areas(comb).sum() == pytest.approx(39 + 20 * 4)


def test_self_intersecting_polygon_terminates():
    assert len(compute_triangle_areas(np.random.default_rng(1).normal(size=(500, 3)))) == 498


@pytest.mark.parametrize("word", ["{f+f+f}", "{f+f+f+}", "{f+f}", "{.f.+f.+f.}"])
def test_closed_triangle_is_one_face(export_mesh, word):
    mesh = export_mesh(LSystem(word, angle=120).geometry(), ".ply")
    assert (len(mesh.faces), len(mesh.vertices)) == (1, 3)
    assert mesh.area == pytest.approx(3**0.5 / 4)


def test_collinear_vertices_give_no_degenerate_faces(export_mesh):
    mesh = export_mesh(LSystem("{fff+ff+fff+ff}").geometry(), ".ply")
    assert mesh.area == pytest.approx(6)
    assert mesh.area_faces.min() > 0.1
    with pytest.raises(EvaluationError, match="area of 0"):
        export_mesh(LSystem("{fff}").geometry(), ".glb")
