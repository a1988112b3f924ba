import numpy as np
import pytest

from prodsys.graphics.geometry import Instances, Mesh
from prodsys.graphics.plotting import PlottableGeometry


def pad_to_3d(points):
    return np.array([[*point, 0][:3] for point in points], float).reshape(-1, 3)


@pytest.fixture
def make_geometry():
    """Return a factory that builds geometry from lists of 2D or 3D points."""

    def build(
        segments=(), polygons=(), widths=1, colors=0, parents=-1, polygon_colors=0, width_unit=None
    ):
        return PlottableGeometry(
            pad_to_3d([point for segment in segments for point in segment]).reshape(-1, 2, 3),
            np.full(len(segments), widths, np.float32),
            np.full(len(segments), colors, np.int32),
            np.full(len(segments), parents, np.int32),
            pad_to_3d([vertex for polygon in polygons for vertex in polygon]),
            np.cumsum([0, *map(len, polygons)]),
            np.full(len(polygons), polygon_colors, np.int32),
            width_unit,
        )

    return build


@pytest.fixture
def make_squares():
    """Return a factory of square organs that face +z, given their bottom left corners."""

    def build(corners, size=1, colors=0):
        uvs = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
        triangles = np.array([(0, 1, 2), (0, 2, 3)], np.int32)
        mesh = Mesh(pad_to_3d(uvs), triangles, np.tile([0.0, 0, 1], (4, 1)), uvs)
        transforms = np.array([np.column_stack([size * np.eye(3), corner]) for corner in corners])
        return Instances(mesh, transforms, np.full(len(corners), colors, np.int32))

    return build
