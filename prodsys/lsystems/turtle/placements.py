"""Conversion of the placements that the turtle records to instances of organs' meshes."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatArray, Int32Array, IntArray
from prodsys.core.errors import EvaluationError
from prodsys.core.limits import check_limit
from prodsys.graphics.geometry import Instances, Mesh
from prodsys.lsystems.organs.declarations import Organ, get_material_index
from prodsys.lsystems.organs.shapes import MAX_ANGLE, Shape
from prodsys.lsystems.organs.surfaces import Surface
from prodsys.lsystems.settings import LSystemSettings
from prodsys.lsystems.turtle.commands import list_organs
from prodsys.lsystems.turtle.extension import MAX_ORGAN_PARAMETERS


def group_rows(keys: FloatArray) -> list[IntArray]:
    """Return the indices of each set of equal rows of `keys`."""
    order = np.lexsort(keys.T[::-1])
    boundaries = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    return np.split(order, boundaries) if len(keys) else []


@lru_cache(maxsize=512)
def _build_organ_mesh(shape: Shape) -> Mesh:
    return shape.build_mesh()


def select_colors(organ: Organ, organ_index: int, colors: FloatArray) -> Int32Array:
    """Return the colour indices of an organ that the turtle draws with `colors`.

    A declared material replaces every colour, and the shape's default material only colour 0.
    """
    indices = colors.astype(np.int32)
    if organ.has_own_material or organ.material.color:
        indices[(indices == 0) | organ.has_own_material] = get_material_index(organ_index)
    return indices


def instantiate_organs(
    settings: LSystemSettings, placements: NDArray[np.void]
) -> Iterator[Instances]:
    """Yield one group of instances for each combination of organ, texture and angle."""
    if not np.isfinite(placements["transform"]).all():
        raise EvaluationError("an organ is so large or so distant that its position is infinite")
    has_length = placements["transform"][:, :, 1].any(axis=1)  # along the organ's y axis
    placements, organs = placements[has_length], list_organs(settings)
    for index in placements["organ"][placements["has_excess_parameters"]]:
        raise EvaluationError(
            f"the organ {organs[index][0]} takes at most {MAX_ORGAN_PARAMETERS} parameters; "
            "convert others with an interpretation rule"
        )

    # Angles are rounded to whole degrees, since each needs a mesh of its own.
    has_angle = placements["has_angle"]
    angles = np.where(has_angle, placements["angle"], 0).round().clip(-MAX_ANGLE, MAX_ANGLE)
    keys = np.column_stack([placements["organ"], placements["texture"], ~has_angle, angles])
    triangle_count = 0
    for rows in group_rows(keys):
        organ_index, texture, has_default_angle, angle = map(int, keys[rows[0]])
        name, organ = organs[organ_index]
        shape = _apply_angle(name, organ, None if has_default_angle else angle)
        triangle_count += len(_build_organ_mesh(shape).triangles)
        check_limit("segments", triangle_count, "the meshes of the organs", "use fewer angles")
        yield _create_instances(organ, organ_index, shape, placements[rows], texture)


def _create_instances(
    organ: Organ, organ_index: int, shape: Shape, placements: NDArray[np.void], texture: int
) -> Instances:
    """Return the instances of one `shape` of `organ`. A `texture` of 0 denotes none."""
    color_offset = 0
    if isinstance(shape, Surface):  # it may offset the colour indices and replace the texture
        color_offset, texture = shape.color_offset, shape.texture_index or texture
    colors = select_colors(organ, organ_index, placements["color"] + color_offset)
    back_colors = (placements["back_color"] + color_offset).astype(np.int32)
    has_back_color = placements["back_color"] >= 0
    return Instances(
        _build_organ_mesh(shape),
        np.ascontiguousarray(placements["transform"]),
        colors,
        np.where(has_back_color, back_colors, colors) if has_back_color.any() else None,
        texture=texture if texture > 0 else None,
        is_solid=shape.is_solid,
    )


def _apply_angle(name: str, organ: Organ, angle: int | None) -> Shape:
    """Return the shape of `organ`, with the setting that a module's second parameter gives."""
    shape = organ.shape
    assert isinstance(shape, Shape), "a cylinder has control points, not placements"
    if angle is None:
        return shape
    if shape.parameter not in shape.get_specs():
        raise EvaluationError(
            f"{name} has 2 parameters, but a {organ.shape_name} has no {shape.parameter}; "
            "give one size, or three sizes x,y,z"
        )
    return shape.replace(**{shape.parameter: angle})
