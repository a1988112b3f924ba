"""Selection of the drawing order and the level of detail of mesh instances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import IntArray
from prodsys.graphics.geometry import Instances, Mesh
from prodsys.graphics.raster.depth_buffer import DepthBuffer, compute_divisor
from prodsys.graphics.raster.texturing import TextureAtlas
from prodsys.graphics.raster.transparency import generate_surface_ids
from prodsys.graphics.raster.triangles import MeshArrays, rasterize_instances
from prodsys.graphics.simplification import build_detail_levels

_MIN_SIMPLIFIED_TRIANGLES = 100_000  # a smaller group is drawn faster than it is simplified
_MIN_SIMPLIFIED_INSTANCES = 16
# The largest grid cells of a level of detail, in pixels of the image and texels of a shadow map.
_MAX_CELL_PIXELS = 2.5
_MAX_CELL_TEXELS = 3.5
_DEPTH_SLAB_COUNT = 32
_BATCH_TRIANGLES = 1 << 23  # per kernel call, so that Ctrl-C is not delayed


class InstanceRasterizer:
    """Draws a group of instances of a `Scene`, each at the level of detail that its size needs.

    Each group of an image needs another `seed`, which makes their transparency independent.
    """

    def __init__(self, group: Instances, atlas: TextureAtlas, seed: int) -> None:
        self._atlas = atlas
        self._transforms = np.ascontiguousarray(group.transforms, float)
        self._materials = np.column_stack([group.colors, group.back_colors]).astype(np.int64)  # type: ignore[list-item]
        count, levels = len(group.transforms), []
        is_large = count * len(group.mesh.triangles) >= _MIN_SIMPLIFIED_TRIANGLES
        if is_large and count >= _MIN_SIMPLIFIED_INSTANCES:
            levels = build_detail_levels(group.mesh)
            self._sizes = group.compute_sizes()
        is_opaque = (atlas.opacities[self._materials] == 1).all()
        meshes = [group.mesh, *(level.mesh for level in levels)]
        self._meshes = [_convert_mesh(mesh, None if is_opaque else seed) for mesh in meshes]
        self._resolutions = [level.resolution for level in levels]

    def rasterize(self, buffer: DepthBuffer) -> None:
        """Draw the instances into `buffer`."""
        for mesh, indices in self._select_levels(buffer):
            batch_size = _BATCH_TRIANGLES // len(mesh.triangles) + 1
            for start in range(0, len(indices), batch_size):
                batch = indices[start : start + batch_size]
                rasterize_instances(
                    buffer, mesh, self._transforms, self._materials, batch, self._atlas
                )

    def _select_levels(self, buffer: DepthBuffer) -> Iterator[tuple[MeshArrays, IntArray]]:
        """Yield each mesh with the indices of its instances, the near ones first."""
        if len(self._transforms) < _MIN_SIMPLIFIED_INSTANCES:
            yield self._meshes[0], np.arange(len(self._transforms))
            return
        depth_row = buffer.projection[2]
        depths = self._transforms[:, :, 3] @ depth_row[:3] + depth_row[3]
        # Sorting by coarse slabs lets near instances cull far ones, and keeps neighbours together.
        slabs = (depths.max() - depths) * (_DEPTH_SLAB_COUNT / max(np.ptp(depths), 1e-9))
        order = np.argsort(slabs.astype(np.int8), kind="stable")
        levels = self._choose_levels(buffer, depths)[order]
        for level, mesh in enumerate(self._meshes):
            yield mesh, order[levels == level]

    def _choose_levels(self, buffer: DepthBuffer, depths: Any) -> NDArray[np.int8]:
        """Return the coarsest level whose cells are small enough, at each of `depths` (n,)."""
        levels = np.zeros(len(depths), np.int8)
        if self._resolutions:
            sizes = self._sizes * np.linalg.norm(buffer.projection[2, :3])
            is_camera = len(buffer.surfaces) > 0
            max_cell = _MAX_CELL_PIXELS * buffer.supersampling if is_camera else _MAX_CELL_TEXELS
            max_cells = max_cell * compute_divisor(buffer.lens, depths + sizes)
            for level, resolution in enumerate(self._resolutions, 1):
                levels[sizes <= resolution * max_cells] = level
        return levels


def _convert_mesh(mesh: Mesh, seed: int | None) -> MeshArrays:
    """Return the kernel's arrays. `seed` is that of the surface ids, or None if it is opaque."""
    colors = np.empty((0, 3)) if mesh.vertex_colors is None else mesh.vertex_colors
    return MeshArrays(
        np.require(mesh.vertices, float, ("C", "W")),
        np.require(mesh.triangles, np.int32, ("C", "W")),
        np.require(mesh.normals, float, ("C", "W")),
        np.require(mesh.uvs, float, ("C", "W")),
        np.require(colors, float, ("C", "W")),
        np.empty(0, np.int64) if seed is None else generate_surface_ids(mesh, seed),
    )
