"""Surfaces of revolution: fruit, buds, corollas, spheres, discs and frustums."""

from dataclasses import dataclass, replace

import numpy as np

from prodsys.core.errors import ProdsysError
from prodsys.core.settings import declare_field
from prodsys.graphics.geometry import Mesh
from prodsys.lsystems.organs.shapes import (
    BentShape,
    Numbers,
    Shape,
    declare_fraction,
    declare_numbers,
)
from prodsys.lsystems.organs.tessellation import (
    MAX_UV,
    MIN_UV,
    build_grid_mesh,
    merge_meshes,
    resample_curve,
    sample_bspline,
)

# The mesh resolution of a `Revolution`, before `detail` applies.
_ROW_COUNT = 24
_MIN_COLUMN_COUNT = 32
_MIN_COLUMNS_PER_RIB = 8
_TURN_WEIGHT = 0.1  # adds rows where the outline curves
_LOBE_EXPONENT = 0.8  # empirical; shapes the cuts in an open rim


@dataclass(frozen=True)
class Revolution(BentShape):
    """An outline that is revolved about the heading."""

    outline: Numbers = declare_numbers(
        (),
        "B-spline control points `radius,height` from base to tip. A last radius of 0 closes it.",
        2,
    )
    width: float = declare_field(1.0, "Diameter relative to the length.", above=0, maximum=100)
    ribs: int = declare_field(0, "Ridges from base to tip.", minimum=0, maximum=60)
    rib_depth: float = declare_fraction(0.1, "Depth of the grooves between ribs.")
    lobe_depth: float = declare_fraction(0.0, "Depth to which an open rim is cut between ribs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(radii := self.outline[::2]) or min(radii) < 0:
            raise ProdsysError(f"outline needs radii >= 0, and one above 0, got {radii[:20]}")

    @property
    def is_solid(self) -> bool:
        return self.outline[-2] == 0

    def build_copy(self) -> Mesh:
        outline = sample_bspline(np.reshape(self.outline, (-1, 2)), is_closed=False)
        outline[:, 0] *= self.width / 2 / outline[:, 0].max()

        # u runs around the axis, with the same number of columns for each rib, and v from base to
        # tip.
        rib_count = max(self.ribs, 1)
        columns_per_rib = max(_MIN_COLUMNS_PER_RIB, _MIN_COLUMN_COUNT / rib_count)
        column_count = rib_count * self.scale_resolution(columns_per_rib)
        u, v = np.meshgrid(
            np.linspace(0, 1, max(column_count, 4) + 1),
            np.linspace(0, 1, self.scale_resolution(_ROW_COUNT) + 1),
        )

        # Between the ribs, an open rim ends early and the radius is smaller.
        ridges = np.abs(np.cos(np.pi * self.ribs * u))  # 1 on a rib, and 0 in a groove
        if not self.is_solid:
            v = v * (1 - self.lobe_depth * (1 - ridges) ** _LOBE_EXPONENT)
        radii, y = np.moveaxis(resample_curve(outline, v, turn_weight=_TURN_WEIGHT), -1, 0)
        radii = radii * (1 - self.rib_depth * (1 - ridges))
        points = self.bend_points(radii * np.sin(2 * np.pi * u), y, radii * np.cos(2 * np.pi * u))
        return build_grid_mesh(
            points, np.stack([u, v.clip(MIN_UV, MAX_UV)], axis=-1), is_welded=True
        )


@dataclass(frozen=True)
class Sphere(Shape):
    """A sphere of diameter 1 around the turtle."""

    @property
    def is_solid(self) -> bool:
        return True

    def build_copy(self) -> Mesh:
        quarter_count = self.scale_resolution(6)  # so that there are vertices on all three axes
        longitudes = np.linspace(0, 1, 4 * quarter_count + 1)
        u, v = np.meshgrid(longitudes, np.linspace(0, 1, 2 * quarter_count + 1))
        radii, angles = np.sin(np.pi * v).round(15), 2 * np.pi * u
        normals = np.stack([radii * np.sin(angles), -np.cos(np.pi * v), radii * np.cos(angles)], -1)
        mesh = build_grid_mesh(normals / 2, np.stack([u, v], axis=-1))
        return replace(mesh, normals=normals.reshape(-1, 3))


@dataclass(frozen=True)
class Disc(Shape):
    """A disc of diameter 1 around the turtle, facing its up vector."""

    def build_copy(self) -> Mesh:
        angles = np.linspace(0, 2 * np.pi, 4 * self.scale_resolution(8) + 1)
        rim = np.stack([np.sin(angles), np.cos(angles), 0 * angles], axis=1) / 2
        points = np.stack([0 * rim, rim])
        return build_grid_mesh(points, points[..., :2] + 0.5)


@dataclass(frozen=True)
class Frustum(Shape):
    """A cone frustum of length 1 with flat ends, whose base has diameter 1."""

    tip_percentage: float = 100
    parameter: str = "tip_percentage"

    @property
    def is_solid(self) -> bool:
        return True

    def build_copy(self) -> Mesh:
        angles = np.linspace(0, 2 * np.pi, self.scale_resolution(32) + 1)
        directions = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], axis=1)

        # Revolve the outline's corners (radius, y): the base, the side and the tip are one strip
        # each.
        corners = [(0, 0), (0.5, 0), (self.tip_percentage / 200, 1), (0, 1)]
        rings = np.array([radius * directions + (0, y, 0) for radius, y in corners])
        uvs = np.stack(np.broadcast_arrays(angles / (2 * np.pi), rings[..., 1]), axis=-1)
        # Separate vertices keep the rims sharp.
        return merge_meshes(
            [build_grid_mesh(rings[i : i + 2], uvs[i : i + 2], is_welded=True) for i in range(3)]
        )
