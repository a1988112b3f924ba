"""Export of geometry as a GLB, OBJ, PLY or STL triangle mesh."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prodsys.core import progress
from prodsys.core.arrays import ByteArray, FloatArray, Int32Array
from prodsys.core.errors import EvaluationError, ProdsysError, make_unknown_name_error
from prodsys.core.files import PathLike, open_atomic_path
from prodsys.graphics.camera import Z_UP
from prodsys.graphics.export import surfaces
from prodsys.graphics.export.gltf import INSTANCING_EXTENSION, encode_glb
from prodsys.graphics.export.ply import write_ply
from prodsys.graphics.export.settings import MESH_SUFFIXES, MeshSettings
from prodsys.graphics.geometry import Geometry, Instances, transform_vertices
from prodsys.graphics.layout import fit_layout
from prodsys.graphics.scene import Scene, build_scene, convert_polygons
from prodsys.graphics.style import DEFAULT_SIZE, Style

_Z_UP_SUFFIXES = (".ply", ".stl")  # the convention of Blender and slicers; glTF and OBJ are y-up
_MAX_NODE_INSTANCES = 1000  # each node is a draw call
_MAX_JOINED_SEGMENTS = 1000  # with GPU instancing; a joined segment takes 50 times the bytes
_ORGAN_LIMIT_FRACTION = 0.25  # five million triangles by default
_MAX_COORDINATE = 1e37  # within single precision
_HEIGHT_BATCH_SIZE = 1 << 20  # vertices


def write_mesh(
    geometry: Geometry,
    path: PathLike,
    style: Style,
    metadata: Mapping[str, object],
    settings: MeshSettings | None = None,
) -> None:
    """Atomically write segments as tubes, polygons and organs; GLB and OBJ keep `metadata`."""
    suffix, settings = Path(path).suffix.lower(), settings or MeshSettings()
    if suffix not in MESH_SUFFIXES:
        raise make_unknown_name_error("mesh format", suffix, MESH_SUFFIXES)
    style = replace(style, view=None)
    layout = fit_layout(lambda: [geometry], DEFAULT_SIZE, style, force_shading=True)
    scene = build_scene(geometry, layout)
    instancing = _choose_instancing(scene, settings, suffix)
    groups = _build_groups(scene, instancing, has_seam=suffix == ".glb")
    scale = settings.unit_length or 1.0
    if settings.height:
        scale = settings.height / _measure_height(groups)
    if suffix == ".glb" or settings.unit_length or settings.height:
        metadata = {"metres_per_turtle_unit": scale, **metadata}
        scale *= 1000 if suffix == ".stl" else 1  # slicers read millimetres
    extent = float(np.abs(layout.statistics.world_box).max()) * max(scale, 1)
    if extent > _MAX_COORDINATE:
        raise EvaluationError(f"a coordinate of {extent:.3g} overflows a mesh's single precision")

    with open_atomic_path(path) as temporary_path:
        if suffix == ".glb":
            data = encode_glb(groups, scene.materials, instancing, scale, metadata)
            temporary_path.write_bytes(data)
            return
        rotation = Z_UP if suffix in _Z_UP_SUFFIXES else np.eye(3)
        vertices, triangles, colors = _merge_groups(groups, scene, scale * rotation)
        if suffix == ".ply":
            write_ply(temporary_path, vertices, triangles, colors)
            return
        from trimesh import Trimesh  # slow to import

        pixel_size = scale / layout.viewport.scale
        options = _build_obj_options(pixel_size, metadata) if suffix == ".obj" else {}
        mesh = Trimesh(vertices, triangles, vertex_colors=colors, process=False)
        mesh.export(temporary_path, suffix[1:], **options)


def _choose_instancing(scene: Scene, settings: MeshSettings, suffix: str) -> str:
    if suffix != ".glb":
        if settings.instancing:
            raise ProdsysError(f"instancing applies only to a .glb file, got {suffix}")
        return "none"
    organ_count = sum(len(group.transforms) for group in scene.instances)
    if settings.instancing or organ_count <= _MAX_NODE_INSTANCES:
        return settings.instancing or "nodes"
    progress.show_notice(
        f"The {organ_count:,} organs need a viewer with {INSTANCING_EXTENSION}; for any other, "
        "set instancing to none."
    )
    return "gpu"


def _build_groups(scene: Scene, instancing: str, has_seam: bool) -> list[Instances]:
    """Return the tubes, polygons and organs. With GPU instancing, thin segments are instances."""
    capsules, radii, thin_segments = scene.capsules, scene.capsules.radii[::2], []
    if instancing == "gpu" and len(radii) > _MAX_JOINED_SEGMENTS:
        is_joined = radii > np.sort(radii)[-_MAX_JOINED_SEGMENTS - 1]
        thin_segments = list(
            surfaces.instance_capsules(surfaces.select_capsules(capsules, ~is_joined))
        )
        capsules = surfaces.select_capsules(capsules, is_joined)
    tubes = surfaces.tessellate_capsules(capsules, scene.parents, has_seam)
    organs = surfaces.simplify_instances(scene.instances, _ORGAN_LIMIT_FRACTION)
    if (count := surfaces.count_triangles(organs)) < surfaces.count_triangles(scene.instances):
        progress.show_notice(
            f"The organs are simplified to {count:,} triangles; a higher segments limit keeps more."
        )
    groups = [*tubes, *thin_segments, *convert_polygons(scene), *organs]
    if not (triangle_count := surfaces.count_triangles(groups)):
        raise EvaluationError("the mesh is empty: every polygon has an area of 0")
    if instancing == "none":
        surfaces.check_triangle_count(triangle_count)
    return groups


def _measure_height(groups: Sequence[Instances]) -> float:
    bottom, top = np.inf, -np.inf
    for group in groups:
        batch_size = _HEIGHT_BATCH_SIZE // len(group.mesh.vertices) + 1
        for start in range(0, len(group.transforms), batch_size):
            rows = group.transforms[start : start + batch_size, 1]
            heights = group.mesh.vertices @ rows[:, :3].T + rows[:, 3]
            bottom, top = min(bottom, heights.min()), max(top, heights.max())
    if top - bottom < 1e-12:
        raise ProdsysError("height cannot scale a model that is horizontal; give unit_length")
    return float(top - bottom)


def _merge_groups(
    groups: Sequence[Instances], scene: Scene, matrix: FloatArray
) -> tuple[FloatArray, Int32Array, ByteArray]:
    """Return all vertices, rotated and scaled by `matrix` (3, 3), their triangles and colours."""
    vertices, colors = [], []
    for group in groups:
        table, rows = surfaces.compute_vertex_colors(group.mesh, group.colors, scene.materials)
        vertices.append(transform_vertices(group.mesh, matrix @ group.transforms).reshape(-1, 3))
        colors.append(table[rows].reshape(-1, 4))
    return np.vstack(vertices), surfaces.concatenate_triangles(groups), np.vstack(colors)


def _build_obj_options(pixel_size: float, metadata: Mapping[str, object]) -> dict[str, Any]:
    comments = "".join(f"{key}: {value}\n" for key, value in metadata.items()).splitlines()
    return {
        # The last comment is empty, because a trailing backslash would continue it into the data.
        "header": "\n# ".join([*comments, ""]),
        "digits": max(round(-np.log10(pixel_size)) + 5, 4),  # resolves 1e-5 pixels
    }
