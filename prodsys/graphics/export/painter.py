"""Shaded SVG elements of a scene with organs, ordered from back to front (painter's algorithm).

A small organ is one shape in one colour. A large one, which may wrap around others, is drawn as
its triangles.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from prodsys.graphics.export import surfaces
from prodsys.graphics.export.page import compute_page_scales, project_instances, project_to_page
from prodsys.graphics.export.path_data import format_path_list
from prodsys.graphics.export.settings import PageSize
from prodsys.graphics.export.silhouettes import trace_outline_loops
from prodsys.graphics.geometry import Geometry, Instances
from prodsys.graphics.layout import Layout
from prodsys.graphics.scene import Scene, build_scene, convert_polygons

_MAX_SHAPE_SIZE = 0.06  # of an organ that is one shape, relative to the page
_MAX_STROKE_WIDTH = 0.006  # of a branch that is a stroke and not a tube, relative to the page
_SEAM_WIDTH = 0.0011  # of the stroke that closes the antialiased seams between triangles
_ORGAN_LIMIT_FRACTION = 0.05  # a million triangles by default
_AMBIENT_BRIGHTNESS = 0.6
_EDGE_BRIGHTNESS = 0.7  # separates neighbouring shapes of one colour


class _Elements(NamedTuple):
    """Path elements that are not yet sorted."""

    path_data: list[str]
    depths: FloatArray
    colors: ByteArray  # (n, 2, 4): of the fill and of the stroke
    stroke_widths: FloatArray  # 0 for a filled shape


def format_painted_scene(
    geometry: Geometry, layout: Layout, page: PageSize, digits: int
) -> Iterator[str]:
    """Yield one layer with the segments, polygons and organs of `geometry`."""
    batches = list(_paint_scene(build_scene(geometry, layout), layout, page, digits))
    path_data = [data for batch in batches for data in batch.path_data]
    depths = np.concatenate([batch.depths for batch in batches])
    widths = np.concatenate([batch.stroke_widths for batch in batches]).tolist()
    colors = np.concatenate([batch.colors for batch in batches])
    packed_colors = colors.view(">u4")[..., 0].tolist()  # 0xRRGGBBAA
    yield (
        '<g inkscape:groupmode="layer" id="layer1" inkscape:label="1 scene" fill-rule="nonzero" '
        f'stroke-width="{_SEAM_WIDTH * max(page):.3g}">\n'
    )
    for index in np.argsort(depths, kind="stable").tolist():
        fill, stroke = packed_colors[index]
        yield _format_element(path_data[index], fill, stroke, widths[index])
    yield "</g>\n"


def _format_element(path_data: str, fill: int, stroke: int, stroke_width: float) -> str:
    """Format a stroke or, if `stroke_width` is 0, a closed shape. Colours are 0xRRGGBBAA."""
    alpha = fill & 255
    opacity = f' opacity="{alpha / 255:.3g}"' if alpha < 255 else ""
    if stroke_width:
        paint = f'stroke-width="{stroke_width:.3g}"'
    else:
        paint, path_data = f'fill="#{fill >> 8:06x}"', path_data + "Z"
    return f'<path {paint} stroke="#{stroke >> 8:06x}"{opacity} d="{path_data}"/>\n'


def _paint_scene(scene: Scene, layout: Layout, page: PageSize, digits: int) -> Iterator[_Elements]:
    """Yield thin branches as strokes, and wide branches, polygons and organs as shapes."""
    capsules = scene.capsules
    diameters = 2 * capsules.radii * compute_page_scales(capsules.endpoints, layout)
    is_tube = diameters[::2] > _MAX_STROKE_WIDTH * max(page)
    tubes = surfaces.tessellate_capsules(surfaces.select_capsules(capsules, is_tube), scene.parents)
    organs = surfaces.simplify_instances(scene.instances, _ORGAN_LIMIT_FRACTION)
    groups = [*tubes, *convert_polygons(scene), *organs]
    surfaces.check_triangle_count(surfaces.count_triangles(groups))
    stroke_widths = np.where(is_tube, 0, (diameters[::2] + diameters[1::2]) / 2)
    yield _paint_strokes(scene, layout, stroke_widths, digits)
    for group in groups:
        yield from _paint_instances(group, scene, layout, page, digits)


def _paint_strokes(scene: Scene, layout: Layout, widths: FloatArray, digits: int) -> _Elements:
    is_drawn = widths > 0
    points = project_to_page(scene.capsules.endpoints.reshape(-1, 2, 3)[is_drawn], layout)
    palette = np.array([material.color for material in scene.materials], np.uint8)
    colors = palette[scene.capsules.materials[is_drawn], None].repeat(2, axis=1)
    depths = points[..., 2].mean(axis=1)
    return _Elements(_format_polylines(points, digits), depths, colors, widths[is_drawn])


def _paint_instances(
    group: Instances, scene: Scene, layout: Layout, page: PageSize, digits: int
) -> Iterator[_Elements]:
    points = project_instances(group, layout)
    sizes = np.maximum(np.ptp(points[..., 0], axis=1), np.ptp(points[..., 1], axis=1))
    is_small = sizes < _MAX_SHAPE_SIZE * max(page)
    for mask, paint in ((is_small, _paint_shapes), (~is_small, _paint_triangles)):
        if mask.any():
            selected = surfaces.select_instances(group, mask)
            yield paint(selected, points[mask], scene, layout, digits)


def _paint_shapes(
    group: Instances, points: FloatArray, scene: Scene, layout: Layout, digits: int
) -> _Elements:
    """Return the silhouette of each instance, in its mean colour. `points` is (n, v, 3)."""
    # One path per instance, made of the loops of its silhouette.
    instances, vertices, is_start = trace_outline_loops(group.mesh, points)
    drawn, starts = np.unique(instances, return_index=True)
    path_data = format_path_list(points[instances, vertices, :2], is_start, starts, digits)

    # Light each instance as one flat face, with a darker stroke.
    mean_normal = np.zeros(3) if group.is_solid else group.mesh.normals.mean(axis=0)  # 0 is unlit
    normals = group.transforms[drawn, :, :3] @ mean_normal
    is_back = normals @ layout.camera.rotation[2] < 0
    table, table_rows = _bake_side_colors(group, scene, drawn, is_back)
    colors = _apply_lighting(table.mean(axis=1)[table_rows], normals, is_back, scene, layout)
    colors[:, 1, :3] = colors[:, 1, :3] * _EDGE_BRIGHTNESS

    vertex_depths = points[drawn, :, 2]
    depths = vertex_depths.max(axis=1) if group.is_solid else vertex_depths.mean(axis=1)
    return _Elements(path_data, depths, colors, np.zeros(len(drawn)))


def _paint_triangles(
    group: Instances, points: FloatArray, scene: Scene, layout: Layout, digits: int
) -> _Elements:
    """Return each triangle in front of the eye, flat-shaded. `points` is (n, v, 3)."""
    mesh = surfaces.flatten_instances(group.mesh, group.transforms)
    is_behind_eye = np.isnan(points[..., 0]).ravel()
    triangles = mesh.triangles[~is_behind_eye[mesh.triangles].any(axis=1)]
    corners = points.reshape(-1, 3)[triangles]
    first_x, first_y, _ = (corners[:, 1] - corners[:, 0]).T
    second_x, second_y, _ = (corners[:, 2] - corners[:, 0]).T
    is_back = first_x * second_y > first_y * second_x  # clockwise, as y points down

    # Average the vertex colours of the visible side.
    instances, vertices = np.divmod(triangles, points.shape[1])
    table, rows = _bake_side_colors(group, scene, instances[:, 0], is_back)
    albedos = table[rows[:, None], vertices].mean(axis=1)
    colors = _apply_lighting(albedos, mesh.normals[triangles].sum(axis=1), is_back, scene, layout)
    depths = corners[..., 2].mean(axis=1)
    return _Elements(_format_polylines(corners, digits), depths, colors, np.zeros(len(depths)))


def _bake_side_colors(
    group: Instances, scene: Scene, instances: IntArray, is_back: BoolArray
) -> tuple[ByteArray, IntArray]:
    """Return `compute_vertex_colors` for the visible side of each of `instances`."""
    assert group.back_colors is not None
    materials = np.where(is_back, group.back_colors[instances], group.colors[instances])
    return surfaces.compute_vertex_colors(group.mesh, materials, scene.materials)


def _apply_lighting(
    albedos: FloatArray, normals: FloatArray, is_back: BoolArray, scene: Scene, layout: Layout
) -> ByteArray:
    """Return fill and stroke colours: `albedos` under the first light, unless a normal is 0."""
    if scene.lights and layout.style.shading != "flat":
        lengths = np.linalg.norm(normals, axis=1)
        cosines = normals @ scene.lights[0].direction / np.maximum(lengths, 1e-300)
        # Wrap lighting maps the cosine of the visible side to [0, 1].
        wrapped = (1 + np.where(is_back, -cosines, cosines)) / 2
        brightness = np.where(lengths > 0, _AMBIENT_BRIGHTNESS + wrapped / 2, 1)
        albedos[:, :3] *= brightness[:, None]
    colors: ByteArray = albedos.clip(0, 255).round().astype(np.uint8)
    return colors[:, None].repeat(2, axis=1)


def _format_polylines(points: FloatArray, digits: int) -> list[str]:
    """Return the path data of each row of `points` (n, k, 3)."""
    count, length, _ = points.shape
    is_start = np.arange(count * length) % length == 0
    return format_path_list(points[..., :2].reshape(-1, 2), is_start, is_start.nonzero()[0], digits)
