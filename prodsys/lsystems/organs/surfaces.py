"""Shapes that are given by their points: Bezier patches and triangle meshes."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.core.errors import ProdsysError
from prodsys.core.files import PathLike, read_bytes, resolve_local_path
from prodsys.core.limits import check_limit
from prodsys.core.settings import declare_field
from prodsys.graphics.geometry import Mesh
from prodsys.lsystems.organs.shapes import Numbers, Shape, declare_numbers, declare_vector
from prodsys.lsystems.organs.tessellation import (
    build_grid_mesh,
    build_mesh,
    merge_meshes,
    normalize_vectors,
    split_sharp_vertices,
    transform_mesh,
)

MESH_SUFFIXES = (".obj", ".ply", ".stl", ".off", ".glb", ".gltf")


@dataclass(frozen=True)
class Surface(Shape):
    """A shape in coordinates of its own."""

    origin: Numbers = declare_vector((0, 0, 0), "The point that is placed at the turtle.")
    heading: Numbers = declare_vector((0, 1, 0), "The direction that follows the turtle's heading.")
    up: Numbers = declare_vector((0, 0, 1), "The direction that follows the turtle's up vector.")
    end: Numbers | None = declare_vector(
        None, "The point to which the turtle then moves. By default it stays."
    )
    texture_index: int | None = declare_field(
        None, "The key of `textures` to apply, in place of the turtle's.", minimum=1, maximum=4095
    )
    color_offset: int = declare_field(
        0, "Added to the turtle's colour index.", minimum=0, maximum=4095
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.cross(self.heading, self.up).any():
            raise ProdsysError(f"heading {self.heading} and up {self.up} must not be parallel")

    @property
    def end_point(self) -> FloatArray:
        offset = np.subtract(self.end or self.origin, self.origin)
        end_point: FloatArray = self._compute_rotation() @ offset * self.scale
        return end_point

    def _compute_rotation(self) -> FloatArray:
        right = np.cross(self.heading, self.up)
        return normalize_vectors(np.array([right, self.heading, np.cross(right, self.heading)]))

    def _project_uvs(self, points: FloatArray) -> FloatArray:
        """Return the texture coordinates of `points` (n, 3), seen along `up`."""
        projection = points @ self._compute_rotation()[:2].T
        sizes = np.ptp(projection, axis=0).clip(1e-30)
        uvs: FloatArray = (projection - projection.min(axis=0)) / sizes
        return uvs

    def _align_mesh(self, mesh: Mesh) -> Mesh:
        rotation = self._compute_rotation()
        return transform_mesh(mesh, rotation, -rotation @ self.origin)


@dataclass(frozen=True)
class BezierSurface(Surface):
    """Bicubic Bezier patches."""

    points: Numbers = declare_numbers((), "16 control points `x,y,z` per patch, row by row.", 48)
    planar_uvs: bool = declare_field(
        False, "Whether a texture is projected along `up`, instead of covering each patch."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.points:
            raise ProdsysError("a Bezier surface needs points: 16 control points x,y,z per patch")

    def build_copy(self) -> Mesh:
        t = np.linspace(0, 1, self.scale_resolution(10) + 1)
        basis = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)
        patches, uvs = np.reshape(self.points, (-1, 4, 4, 3)), np.stack(np.meshgrid(t, t), axis=-1)
        check_limit("segments", 2 * len(patches) * len(t) ** 2, "the surface", "lower its detail")
        grids = np.einsum("ri,cj,pijk->prck", basis, basis, patches)
        mesh = merge_meshes([build_grid_mesh(grid, uvs) for grid in grids])
        if self.planar_uvs:
            mesh = replace(mesh, uvs=self._project_uvs(mesh.vertices))
        return self._align_mesh(mesh)


@dataclass(frozen=True)
class TriangleSurface(Surface):
    """A triangle mesh."""

    solid: bool = declare_field(False, "Whether the mesh encloses a volume, and so is opaque.")
    vertices: Numbers = declare_numbers((), "`x,y,z` of each vertex.", 3)
    triangles: Numbers = declare_numbers((), "Three vertex indices per triangle, from 0.", 3)
    uvs: Numbers | None = declare_numbers(
        None, "`u,v` of each vertex. By default, the projection along `up`.", 2
    )
    vertex_colors: Numbers | None = declare_numbers(None, "`r,g,b` of each vertex, up to 255.", 3)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (vertex_count := len(self.vertices) // 3) or not self.triangles:
            raise ProdsysError("a mesh needs a file, or vertices and triangles")
        for name, stop in (("triangles", vertex_count), ("vertex_colors", 256)):
            values = np.array(getattr(self, name) or ())
            for value in values[(values < 0) | (values >= stop) | (values % 1 != 0)]:
                raise ProdsysError(f"{name} must be integers from 0 to {stop - 1}, got {value:g}")
        for name, size in (("uvs", 2), ("vertex_colors", 3)):
            if (numbers := getattr(self, name)) and len(numbers) != size * vertex_count:
                raise ProdsysError(
                    f"{name} must have {size * vertex_count} numbers for {vertex_count} vertices, "
                    f"got {len(numbers)}"
                )

    @property
    def is_solid(self) -> bool:
        return self.solid

    def build_copy(self) -> Mesh:
        vertices = np.reshape(self.vertices, (-1, 3))
        uvs = np.reshape(self.uvs, (-1, 2)) if self.uvs else self._project_uvs(vertices)
        mesh = build_mesh(vertices, np.array(self.triangles, np.int32).reshape(-1, 3), uvs)
        if self.vertex_colors:
            colors = np.array(self.vertex_colors, np.uint8).reshape(-1, 3)
            mesh = replace(mesh, vertex_colors=colors)
        return self._align_mesh(split_sharp_vertices(mesh))


class _DirectoryResolver:
    """Gives trimesh the files that a mesh refers to, within the mesh's directory tree only."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __getitem__(self, name: str) -> bytes:
        return read_bytes(resolve_local_path(name, self._directory))

    get = __getitem__


def read_mesh_file(path: PathLike) -> Any:
    """Read a mesh file as one `trimesh.Trimesh`."""
    import trimesh

    if (suffix := Path(path).suffix.lower()) not in MESH_SUFFIXES:
        raise ProdsysError(f"{path}: a mesh file must be one of {', '.join(MESH_SUFFIXES)}")
    file, resolver = io.BytesIO(read_bytes(path)), _DirectoryResolver(Path(path).parent)
    try:
        return trimesh.load_mesh(file, suffix[1:], resolver=resolver)
    except Exception as error:  # trimesh has no error class of its own
        raise ProdsysError(f"{path}: cannot read the mesh: {error}") from None


def extract_mesh_options(mesh: Any) -> dict[str, Any]:
    """Return the `TriangleSurface` and `Material` settings of a `trimesh.Trimesh`."""
    import trimesh

    mesh = mesh.to_mesh() if isinstance(mesh, trimesh.Scene) else mesh
    if not len(getattr(mesh, "faces", ())):
        raise ProdsysError("the mesh has no triangles")
    check_limit("segments", len(mesh.faces), "the mesh")
    options = {"solid": mesh.is_watertight}
    if mesh.visual.kind == "texture":
        options |= _extract_material_options(mesh.visual.material)
        options |= {} if mesh.visual.uv is None else {"uvs": _round_coordinates(mesh.visual.uv)}
    elif mesh.visual.kind is not None:
        options["vertex_colors"] = mesh.visual.vertex_colors[:, :3]
    return options | {"vertices": _round_coordinates(mesh.vertices), "triangles": mesh.faces}


def _extract_material_options(material: Any) -> dict[str, Any]:
    """Return the texture image of an OBJ or glTF material or, if it has none, its colour."""
    is_gltf = hasattr(material, "baseColorTexture")
    if (image := material.baseColorTexture if is_gltf else material.image) is not None:
        return {"texture": image} if is_gltf or min(image.size) > 2 else {}  # else a placeholder
    if (color := material.baseColorFactor if is_gltf else material.diffuse) is None:
        return {}
    channels = (color[:3] / 255) ** (1 / 2.2 if is_gltf else 1)  # glTF's factors are linear
    return {"color": channels.tolist()}


def _round_coordinates(coordinates: FloatArray) -> FloatArray:
    """Round to single precision in decimal, which halves the length of the saved text."""
    return np.asarray(coordinates, np.float32).astype(str).astype(np.float64)
