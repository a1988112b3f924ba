"""Line segments, polygons and instanced meshes in 3D, the input of every renderer and exporter."""

from dataclasses import dataclass, field, replace

import numpy as np

from prodsys.core.arrays import ByteArray, Float32Array, FloatArray, Int32Array, IntArray


@dataclass(frozen=True, eq=False)
class Mesh:
    """A two-sided triangle mesh with smooth shading. All arrays are C-contiguous.

    Parameters
    ----------
    vertices : ndarray of float64, shape (v, 3)
        Vertex positions.
    triangles : ndarray of int32, shape (t, 3)
        Vertex indices, counterclockwise as seen from the front.
    normals : ndarray of float64, shape (v, 3)
        Unit normals of the front.
    uvs : ndarray of float64, shape (v, 2)
        Texture coordinates: (0, 0) is the bottom left corner of a texture, which repeats. On a
        leaf, u runs across the blade and v from base to tip. On a stem, u runs once around and v
        along it, in circumferences.
    vertex_colors : ndarray of uint8, shape (v, 3), optional
        sRGB colours, which replace the colour of the material.
    """

    vertices: FloatArray
    triangles: Int32Array
    normals: FloatArray
    uvs: FloatArray
    vertex_colors: ByteArray | None = None


@dataclass(frozen=True, eq=False)
class Instances:
    """Copies of one mesh. All arrays are C-contiguous.

    Parameters
    ----------
    mesh : Mesh
        The mesh, in its own coordinates.
    transforms : ndarray of float64, shape (n, 3, 4)
        The affine map of each copy to world coordinates. A reflection keeps the front in front.
    colors : ndarray of int32, shape (n,)
        Colour index of each copy, which selects its material.
    back_colors : ndarray of int32, shape (n,), optional
        Colour index of the back faces; by default the back of the material of `colors`.
    texture : int, optional
        A key of the style's `textures`, which replaces the texture of the materials.
    is_solid : bool, default False
        Whether the mesh encloses a volume, as a stem does. By default a solid has the colours of
        segments and is opaque to light; a sheet has the colours of polygons and is translucent.
    """

    mesh: Mesh
    transforms: FloatArray
    colors: Int32Array
    back_colors: Int32Array | None = None
    texture: int | None = None
    is_solid: bool = False

    def compute_sizes(self) -> FloatArray:
        """Return the longest side of each copy's oriented bounding box, in world units."""
        axes = self.transforms[:, :, :3]
        stretches = np.sqrt(np.einsum("nij,nij->nj", axes, axes))
        sizes: FloatArray = (stretches * np.ptp(self.mesh.vertices, axis=0)).max(axis=1)
        return sizes


@dataclass(frozen=True, eq=False)
class Geometry:
    """Line segments, filled polygons and instanced meshes in drawing order, with the y axis up.

    Parameters
    ----------
    segments : ndarray of float64, shape (n, 2, 3)
        Start and end point of each segment.
    widths : ndarray of float32, shape (n,)
        Width of each segment.
    colors : ndarray of int32, shape (n,)
        Palette index of each segment.
    parents : ndarray of int32, shape (n,)
        Index of the segment at whose end each segment starts, or -1.
    vertices : ndarray of float64, shape (v, 3)
        Concatenated vertices of all polygons.
    polygon_starts : ndarray of int64, shape (p + 1,)
        Polygon k is ``vertices[polygon_starts[k]:polygon_starts[k + 1]]``.
    polygon_colors : ndarray of int32, shape (p,)
        Palette index of each polygon.
    width_unit : float, optional
        Thickness of a segment of width 1, in the units of `segments`. If None, `widths` are
        only relative to each other.
    instances : tuple of Instances
        Organs and other meshes. Geometry that has any is rendered as a shaded scene.
    """

    segments: FloatArray
    widths: Float32Array
    colors: Int32Array
    parents: Int32Array
    vertices: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    polygon_starts: IntArray = field(default_factory=lambda: np.zeros(1, np.int64))
    polygon_colors: Int32Array = field(default_factory=lambda: np.empty(0, np.int32))
    width_unit: float | None = None
    instances: tuple[Instances, ...] = ()

    @property
    def primitive_count(self) -> int:
        """Number of segments, polygons and mesh instances."""
        instance_count = sum(len(group.transforms) for group in self.instances)
        return len(self.segments) + len(self.polygon_colors) + instance_count


def transform_vertices(mesh: Mesh, transforms: FloatArray) -> FloatArray:
    """Return the world coordinates (n, v, 3) of the vertices of `mesh` under `transforms`."""
    vertices: FloatArray = mesh.vertices @ transforms[:, :, :3].mT
    vertices += transforms[:, None, :, 3]
    return vertices


def transform_geometry(geometry: Geometry, matrix: FloatArray, offset: FloatArray) -> Geometry:
    """Return `geometry` with each point p at ``matrix @ p + offset``. Widths do not change."""

    def transform_instances(group: Instances) -> Instances:
        transforms = matrix @ group.transforms
        transforms[:, :, 3] += offset
        return replace(group, transforms=transforms)

    return replace(
        geometry,
        segments=(geometry.segments.reshape(-1, 3) @ matrix.T + offset).reshape(-1, 2, 3),
        vertices=geometry.vertices @ matrix.T + offset,
        instances=tuple(map(transform_instances, geometry.instances)),
    )
