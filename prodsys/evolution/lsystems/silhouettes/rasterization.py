"""Kernels that compare tapered segments with a silhouette, and differentiate the error.

A segment is the region swept by a disc whose centre and radius vary linearly. The coverage of a
pixel is ``clip(0.5 - signed_distance, 0, 1)``.
"""

import math
from typing import Any

import numpy as np

from prodsys.core.arrays import ComplexArray, Float32Array, FloatArray, Int32Array, IntArray
from prodsys.core.kernels import inner, kernel
from prodsys.evolution.lsystems.silhouettes.model import INVISIBLE, Nodes

_BAND = 1.0  # pixels within this distance of the outline contribute to the gradient
_EPSILON = 1e-9  # in pixels; prevents a division by zero

START, END = range(2)  # the columns of an array with a value for both ends of each segment
X, Y, START_RADIUS, END_RADIUS = range(4)  # the columns of an array of node parameters
BOTTOM_LAYER, TOP_LAYER = range(2)  # the first axis of the result of `rasterize_layers`
NO_SEGMENT = -1  # in a layer, at a pixel that no segment covers


@inner
def _prepare_projection(segment: Any) -> tuple[complex, float, float]:
    """Return the constants of `_project_point`: 1 / axis, and the shear and bias for the taper."""
    axis = segment.end - segment.start
    length, growth = abs(axis), segment.end_radius - segment.start_radius
    if abs(growth) >= length - _EPSILON:  # one end's disc contains the whole segment
        return 0j, 0.0, 1.0 if growth > 0 else 0.0
    return axis.conjugate() / length**2, growth / math.sqrt(length**2 - growth**2), 0.0


@inner
def _project_point(
    segment: Any, projection: tuple[complex, float, float], point: complex
) -> tuple[float, complex, float]:
    """Return the nearest disc's parameter in [0, 1], the offset from its centre, and its radius."""
    inverse_axis, shear, bias = projection
    # In `local`, the segment runs from 0 to 1. A taper shifts the nearest disc toward the wide end,
    # in proportion to the point's distance from the axis.
    local = (point - segment.start) * inverse_axis
    t = min(max(local.real + shear * abs(local.imag) + bias, 0.0), 1.0)
    offset = point - segment.start - t * (segment.end - segment.start)
    return t, offset, segment.start_radius + t * (segment.end_radius - segment.start_radius)


@inner
def _find_rows(segment: Any, height: int) -> range:
    """Return the rows that the segment and its band may touch."""
    reach = max(segment.start_radius, segment.end_radius) + _BAND
    low, high = min(segment.start.imag, segment.end.imag), max(segment.start.imag, segment.end.imag)
    return range(max(int(low - reach) + 1, 0), min(int(high + reach) + 1, height))


@inner
def _find_columns(segment: Any, row: int, width: int) -> range:
    """Return the columns of `row` that the segment and its band may touch."""
    reach = max(segment.start_radius, segment.end_radius) + _BAND
    axis = segment.end - segment.start
    # Clip the axis to the rows within `reach` of `row`, and widen its x range by `reach`.
    rise = axis.imag if abs(axis.imag) > _EPSILON else _EPSILON
    first = axis.real * min(max((row - reach - segment.start.imag) / rise, 0.0), 1.0)
    last = axis.real * min(max((row + reach - segment.start.imag) / rise, 0.0), 1.0)
    low, high = segment.start.real + min(first, last), segment.start.real + max(first, last)
    return range(max(int(low - reach) + 1, 0), min(int(high + reach) + 1, width))


@kernel(fastmath=True)
def rasterize_distances(segments: Nodes, distances: Float32Array, nearest: Int32Array) -> None:
    """Write the union's signed distance, up to the band, and the segment that attains it."""
    distances[:] = _BAND
    for index in range(len(segments)):
        segment = segments[index]
        if segment.color == INVISIBLE:
            continue
        projection = _prepare_projection(segment)
        for row in _find_rows(segment, distances.shape[0]):
            for column in _find_columns(segment, row, distances.shape[1]):
                if distances[row, column] <= -_BAND:
                    continue
                _, offset, radius = _project_point(segment, projection, complex(column, row))
                distance = math.sqrt(offset.real**2 + offset.imag**2) - radius
                if distance < distances[row, column]:
                    distances[row, column], nearest[row, column] = distance, index


@kernel(fastmath=True)
def rasterize_layers(segments: Nodes, height: int, width: int) -> Int32Array:
    """Return the bottom and the top segment that cover each pixel; shape (2, height, width)."""
    layers = np.full((2, height, width), NO_SEGMENT, np.int32)
    for index in range(len(segments)):
        segment = segments[index]
        if segment.color == INVISIBLE:
            continue
        projection = _prepare_projection(segment)
        for row in _find_rows(segment, height):
            for column in _find_columns(segment, row, width):
                _, offset, radius = _project_point(segment, projection, complex(column, row))
                if offset.real**2 + offset.imag**2 < radius**2:
                    layers[TOP_LAYER, row, column] = index
                    if layers[BOTTOM_LAYER, row, column] == NO_SEGMENT:
                        layers[BOTTOM_LAYER, row, column] = index
    return layers


@kernel(fastmath=True)
def compute_segment_gradient(
    segments: Nodes, coverage: Float32Array, distances: Float32Array, nearest: Int32Array
) -> tuple[ComplexArray, FloatArray]:
    """Return the gradient of the pixel error for each segment's two ends and its two radii.

    Both results have shape (segments, 2). The inputs come from `rasterize_distances`.
    """
    position_gradient = np.zeros((len(segments), 2), np.complex128)
    radius_gradient = np.zeros((len(segments), 2))
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            distance = distances[row, column]
            if abs(distance) >= _BAND:
                continue
            index = nearest[row, column]
            segment = segments[index]
            t, offset, _ = _project_point(
                segment, _prepare_projection(segment), complex(column, row)
            )
            # Drawn less expected coverage, weighted by a triangular window across the band.
            residual = min(max(0.5 - distance, 0.0), 1.0) - coverage[row, column]
            residual *= _BAND - abs(distance)
            normal = offset * (1 / (math.sqrt(offset.real**2 + offset.imag**2) + _EPSILON))
            # Distribute the gradient of the nearest disc to the two ends that it interpolates.
            for end, weight in ((START, 1 - t), (END, t)):
                position_gradient[index, end] += residual * weight * normal
                radius_gradient[index, end] += residual * weight
    return position_gradient, radius_gradient


@kernel
def backpropagate_gradient(
    nodes: Nodes,
    parents: IntArray,
    segments: Nodes,
    position_gradient: ComplexArray,
    radius_gradient: FloatArray,
) -> FloatArray:
    """Return the gradient for each node's (x, y, start radius, end radius); shape (nodes, 4).

    This is the reverse-mode derivative of `expand_model`, for the two results of
    `compute_segment_gradient`. A *call* is an edge that draws a motif, and is the *owner* of that
    motif's segments. It sums their gradients with respect to its axis and its radius scale.
    """
    gradient = np.zeros((len(nodes), 4))
    translation = position_gradient[:, END].copy()  # for a shift of the whole subtree
    axis_gradient, scale_gradient = np.zeros(len(segments), np.complex128), np.zeros(len(segments))

    # In reverse preorder, each segment's sums are complete before it passes them on.
    for index in range(len(segments) - 1, 0, -1):
        segment = segments[index]
        node, frame = nodes[segment.node], segments[segment.owner]
        translation[segment.parent] += translation[index] + position_gradient[index, START]

        # An edge's vector is the axis of a call, or else translates the segment's end and its
        # descendants. It is the owner's axis times `offset`, so both factors get a gradient.
        # `world` is the gradient by that vector, and `local` the same in the owner's frame.
        world = axis_gradient[index] if node.motif else translation[index]
        offset = node.position - nodes[parents[segment.node]].position
        axis_gradient[segment.owner] += world * (offset if frame.mirrored else offset.conjugate())
        local = world * frame.axis.conjugate()
        for target, sign in ((segment.node, 1), (parents[segment.node], -1)):
            gradient[target, X] += sign * local.real
            gradient[target, Y] += sign * (-local.imag if frame.mirrored else local.imag)

        # Likewise, a radius is the owner's radius scale times the node's radius.
        start_gradient = radius_gradient[index, START]
        end_gradient = scale_gradient[index] if node.motif else radius_gradient[index, END]
        gradient[segment.node, START_RADIUS] += frame.radius_scale * start_gradient
        gradient[segment.node, END_RADIUS] += frame.radius_scale * end_gradient
        scale_gradient[segment.owner] += (
            node.start_radius * start_gradient + node.end_radius * end_gradient
        )

    # The root's position translates the whole drawing.
    gradient[0, X] += translation[0].real
    gradient[0, Y] += translation[0].imag
    return gradient


@kernel(fastmath=True)
def compute_patch_gains(
    patches: Nodes,
    patch_ranges: IntArray,
    replaced_ranges: IntArray,
    colors: IntArray,
    layers: Int32Array,
    coverage: Float32Array,
    color_errors: Float32Array,
) -> FloatArray:
    """Return how much each patch lowers the error of a drawing from which a range is removed.

    A *patch* is a range of segments that is drawn instead of the removed range.

    Parameters
    ----------
    patches : ndarray of SEGMENT
    patch_ranges, replaced_ranges : ndarray of int, shape (n, 2)
        Start and stop indices into `patches`, and into the drawing's segments.
    colors : ndarray of int
        The colours of the drawing's segments.
    layers : ndarray of int32, shape (2, rows, columns)
        The drawing, from `rasterize_layers`.
    coverage, color_errors : ndarray of float32
        As in `Silhouette`.
    """
    gains, visited = np.zeros(len(patch_ranges)), np.full(coverage.shape, -1, np.int32)
    for patch in range(len(gains)):
        start, stop = replaced_ranges[patch]
        patch_start, patch_stop = patch_ranges[patch]
        # Top segment first, so that each pixel counts once, in its visible colour. A pixel under a
        # later segment of the drawing does not change.
        for index in range(patch_stop - 1, patch_start - 1, -1):
            segment = patches[index]
            if segment.color == INVISIBLE:
                continue
            projection = _prepare_projection(segment)
            for row in _find_rows(segment, coverage.shape[0]):
                for column in _find_columns(segment, row, coverage.shape[1]):
                    if visited[row, column] == patch or layers[TOP_LAYER, row, column] >= stop:
                        continue
                    _, offset, radius = _project_point(segment, projection, complex(column, row))
                    if offset.real**2 + offset.imag**2 >= radius**2:
                        continue
                    visited[row, column] = patch
                    gains[patch] -= color_errors[row, column, segment.color]
                    # The patch repaints a pixel of an earlier segment, or else covers the
                    # background, which changes that pixel's error from coverage to 1 - coverage.
                    below = layers[BOTTOM_LAYER, row, column]
                    if below != NO_SEGMENT and below < start:
                        gains[patch] += color_errors[row, column, colors[below]]
                    else:
                        gains[patch] += 2 * coverage[row, column] - 1
    return gains
