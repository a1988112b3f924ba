"""Geometry as Matplotlib artists."""

from typing import Any

import numpy as np

from prodsys.core.arrays import FloatArray
from prodsys.graphics.camera import Z_UP
from prodsys.graphics.geometry import Geometry, transform_vertices
from prodsys.graphics.layout import Layout, fit_layout
from prodsys.graphics.style import DEFAULT_SIZE, Style

_MIN_POINTS_PER_PIXEL = 0.35  # keeps the lines of small axes as heavy as their labels


class PlottableGeometry(Geometry):
    """A `Geometry` that can be added to Matplotlib axes."""

    def plot(
        self,
        ax: Any = None,
        *,
        background: Any = None,
        palette: Any = None,
        line_width: float | None = None,
        margin: float | None = None,
        view: Any = None,
        dpi: float | None = None,
        camera: Any = None,
    ) -> Any:
        """Add the segments, polygons and organs to Matplotlib axes, in world units.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            2D axes receive x and y, or the camera's projection of 3D geometry. 3D axes receive
            the geometry's y as their z. By default, the current axes.
        background, palette, line_width, margin, view, dpi, camera : optional
            Style options; see `Style`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        ProdsysError
            If an option is invalid or the geometry is empty.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        style = Style(background, palette, line_width, margin, view, dpi, camera)
        _add_collections(ax, self, style)
        _apply_style(ax, style)
        return ax


def _add_collections(ax: Any, geometry: Geometry, style: Style) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    layout = fit_layout(lambda: [geometry], DEFAULT_SIZE, style)
    is_3d = ax.name == "3d"
    projection = Z_UP if is_3d else layout.camera.rotation[:2]
    segments, vertices = geometry.segments @ projection.T, geometry.vertices @ projection.T
    polygons = np.split(vertices, geometry.polygon_starts[1:-1])
    points_per_pixel = min(ax.bbox.size) * 72 / ax.figure.dpi / DEFAULT_SIZE
    scale = layout.viewport.scale * max(points_per_pixel, _MIN_POINTS_PER_PIXEL)
    widths = np.abs(geometry.widths) * (layout.width_unit * scale)
    fill_colors = layout.fill_colors.to_array().take(geometry.polygon_colors, axis=0, mode="wrap")
    line_colors = layout.line_colors.to_array().take(geometry.colors, axis=0, mode="wrap")
    add_collection = ax.add_collection
    line_class: Any = LineCollection
    polygon_class: Any = PolyCollection
    if is_3d:
        from mpl_toolkits.mplot3d import art3d  # type: ignore[import-untyped]

        add_collection = ax.add_collection3d
        line_class, polygon_class = art3d.Line3DCollection, art3d.Poly3DCollection
        # Matplotlib pads shorter polygons with uninitialized memory and autoscales to it.
        indices = np.arange(max(map(len, polygons)))
        polygons = [points.take(indices, axis=0, mode="clip") for points in polygons if len(points)]
    if len(vertices):
        add_collection(polygon_class(polygons, facecolors=fill_colors / 255, linewidths=0))
    if geometry.instances:
        triangles, colors = _collect_triangles(geometry, layout)
        faces = list(triangles @ projection.T)
        add_collection(polygon_class(faces, facecolors=colors, linewidths=0, antialiased=False))
    if len(segments):
        lines = line_class(segments, colors=line_colors / 255, linewidths=widths, capstyle="round")
        add_collection(lines)


def _collect_triangles(geometry: Geometry, layout: Layout) -> tuple[FloatArray, FloatArray]:
    """Return the triangles (n, 3, 3) of all instances from back to front, and their colours."""
    from prodsys.graphics.export import surfaces  # slow to import

    surfaces.check_triangle_count(surfaces.count_triangles(geometry.instances))
    corners, colors = [], []
    for group in geometry.instances:
        vertices = transform_vertices(group.mesh, group.transforms)
        corners.append(vertices[:, group.mesh.triangles].reshape(-1, 3, 3))
        palette = layout.line_colors if group.is_solid else layout.fill_colors
        instance_colors = palette.to_array().take(group.colors, axis=0, mode="wrap") / 255
        colors.append(instance_colors.repeat(len(group.mesh.triangles), axis=0))
    triangles = np.concatenate(corners)
    order = np.argsort(triangles.sum(axis=1) @ layout.camera.rotation[2])
    return triangles[order], np.concatenate(colors)[order]


def _apply_style(ax: Any, style: Style) -> None:
    if style.margin is not None:
        ax.margins(style.margin)
    ax.autoscale_view()
    if style.view:
        ax.set(xlim=style.view[::2], ylim=style.view[1::2])
    if style.background:
        ax.set_facecolor(np.array(style.background) / 255)
    ax.set_aspect("equal")
