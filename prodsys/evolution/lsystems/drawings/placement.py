"""Kernels that place a grammar on a picture and measure how much of its lines it covers.

Points are complex numbers in pixels. They are sampled from an expansion table (see `expansion`), so
a wrong grammar is rejected after a few samples. Several grammars are passed as their concatenated
`codes`, in which grammar k is ``codes[bounds[k]:bounds[k + 1]]``.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import (
    ByteArray,
    ComplexArray,
    Float32Array,
    FloatArray,
    Int32Array,
    IntArray,
)
from prodsys.core.kernels import inner, kernel
from prodsys.evolution.lsystems.drawings.expansion import (
    END,
    MAX_GENE_COUNT,
    MAX_STEPS,
    ExpansionTable,
    allocate_table,
    compute_sample_fractions,
    compute_squared_norm,
    expand_grammar,
    locate_point,
)
from prodsys.evolution.lsystems.raster_kernels import find_pixel

REJECTED = -1.0  # the coverage of a drawing that leaves the picture's lines

# The early rejection of a drawing, from a few points on it.
_SAMPLE_COUNT = 80
_SAMPLE_FRACTIONS = compute_sample_fractions(_SAMPLE_COUNT)
_OUTLIER_DISTANCE = 3.0  # pixels from a centerline
_OUTLIER_ALLOWANCE = 1.5  # outliers that are tolerated from the first sample on
_MAX_OUTLIER_FRACTION = 0.06  # of the samples so far, beyond that allowance

# The traversal of a whole drawing.
_SAMPLE_SPACING = 2.5  # pixels
_SAMPLE_PHASE = 0.75  # the offset of a segment's first sample, in sample intervals
_MAX_SAMPLED_LENGTH = 2000  # pixels of one segment
_LOSS_MARGIN = 0.1  # allowed beyond the best grammar's loss, as a fraction of what that leaves out
# A node of the derivation tree: its successor's row and first entry in the table, and its frame.
_SUBTREE = np.dtype(
    [("depth", np.int64), ("index", np.int64), ("root", np.complex128), ("stride", np.complex128)]
)

_FAR_POINT_SAMPLE_COUNT = 8
_SQUARED_GAP_SCALE = 4  # square pixels from a centerline at which a sample adds no closeness
_NEAR_SQUARED_GAP = 2  # square pixels, up to which the drawing's own normal is used


class Pose(NamedTuple):
    """The parameters that place a grammar on a picture."""

    steps: int
    angle: float  # in radians
    root: complex
    stride: complex  # the turtle's initial heading times its step length


class Fields(NamedTuple):
    """Per-pixel arrays of a picture, with y up."""

    distance: Float32Array  # to the nearest centerline point
    nearest: NDArray[np.complex64]  # that point, with subpixel precision
    baseline: Float32Array  # the expected closeness to a centerline of a random point nearby
    cell: Int32Array  # a patch of a few pixels that counts once, however often it is drawn
    gain: Float32Array  # the coverage earned by drawing here; it sums to 1 over the lines' cells


class Anchors(NamedTuple):
    """Centerline points relative to a root, sorted by direction."""

    directions: FloatArray  # from -pi to pi, the same again plus 2 pi, and then infinity
    offsets: ComplexArray


@inner
def _has_too_many_outliers(outlier_count: int, sample_count: int) -> bool:
    return outlier_count > _OUTLIER_ALLOWANCE + _MAX_OUTLIER_FRACTION * sample_count


@inner
def _allocate_visits(fields: Fields) -> Int32Array:
    """Return, for each cell, the mark of the last drawing that entered it; initially 0."""
    return np.zeros(fields.cell[-1, -1] + 1, np.int32)


@kernel
def _measure_coverage(
    table: ExpansionTable,
    pose: Pose,
    fields: Fields,
    visits: Int32Array,
    mark: int,
    max_loss: float,
) -> tuple[float, float]:
    """Return the coverage and the loss of the drawing; set the `visits` of its cells to `mark`.

    The coverage is the total gain of the cells that it enters, or `REJECTED` once the loss, the sum
    of the negative gains, exceeds `max_loss`. The derivation tree is traversed with a stack, and a
    subtree that is smaller than the sample spacing counts as one point.
    """
    cell, gain, step_length = fields.cell, fields.gain, abs(pose.stride)
    sample_count = int(min(step_length, _MAX_SAMPLED_LENGTH) / _SAMPLE_SPACING) + 1
    stack = np.empty((MAX_STEPS + 1) * MAX_GENE_COUNT, _SUBTREE)
    axiom = stack[0]
    axiom.depth, axiom.index, axiom.root, axiom.stride = pose.steps, 0, pose.root, pose.stride
    stack_size, coverage, loss = 1, 0.0, 0.0
    while stack_size:
        stack_size -= 1
        top = stack[stack_size]
        depth, index, root, stride = top.depth, top.index, top.root, top.stride
        while table[depth, index].code != END:
            entry = table[depth, index]
            index += 1
            if entry.segment_count == 0:
                continue
            position, heading = root + stride * entry.position, stride * entry.heading
            if depth > 0 and entry.radius * step_length > _SAMPLE_SPACING:
                subtree = stack[stack_size]
                subtree.depth, subtree.index = depth - 1, entry.child
                subtree.root, subtree.stride = position, heading
                stack_size += 1
                continue
            # Sample along a segment, or at the root of a small subtree.
            step = heading * (1 / sample_count) if depth == 0 else 0j
            for sample in range(sample_count):
                pixel = find_pixel(cell.shape, position + (sample + _SAMPLE_PHASE) * step)
                if visits[cell[pixel]] != mark:
                    visits[cell[pixel]] = mark
                    coverage += gain[pixel]
                    loss -= min(gain[pixel], 0.0)
        if loss > max_loss:
            return REJECTED, loss
    return coverage, loss


@kernel
def measure_coverages(codes: ByteArray, bounds: IntArray, pose: Pose, fields: Fields) -> FloatArray:
    """Return each grammar's coverage in one pose, or `REJECTED`.

    A grammar is also rejected if it strays from the lines much more than the best one before it.
    """
    table, visits, distance = allocate_table(), _allocate_visits(fields), fields.distance
    coverages, best_coverage, max_loss = np.empty(len(bounds) - 1), 0.0, np.inf
    for index in range(len(coverages)):
        coverages[index] = REJECTED
        grammar = codes[bounds[index] : bounds[index + 1]]
        segment_count = expand_grammar(grammar, pose.steps, pose.angle, table)
        if not segment_count:
            continue
        # Reject the grammar early from a few samples; only a survivor is traversed in full.
        outlier_count = 0
        for sample in range(_SAMPLE_COUNT):
            point, _ = locate_point(table, pose.steps, _SAMPLE_FRACTIONS[sample] * segment_count)
            pixel = find_pixel(distance.shape, pose.root + pose.stride * point)
            outlier_count += distance[pixel] > _OUTLIER_DISTANCE
            if _has_too_many_outliers(outlier_count, sample):
                break
        else:
            coverage, loss = _measure_coverage(table, pose, fields, visits, index + 1, max_loss)
            coverages[index] = coverage
            if coverage > best_coverage:
                best_coverage, max_loss = coverage, loss + _LOSS_MARGIN * abs(1 - coverage)
    return coverages


@kernel
def scan_poses(
    codes: ByteArray,
    bounds: IntArray,
    step_counts: IntArray,
    angles: FloatArray,
    root: complex,
    heading_range: tuple[float, float],
    anchors: Anchors,
    fields: Fields,
) -> tuple[float, int, float, complex]:
    """Return the coverage, index, angle and stride of the best grammar and pose at `root`.

    Grammar k is tried with ``step_counts[k]`` steps at each of `angles`, and with every scale and
    every heading within `heading_range`, in radians.
    """
    table, visits = allocate_table(), _allocate_visits(fields)
    best_coverage, best_index, best_angle, best_stride = REJECTED, 0, angles[0], 1j
    for index in range(len(step_counts)):
        grammar, steps = codes[bounds[index] : bounds[index + 1]], step_counts[index]
        for angle_index, angle in enumerate(angles):
            segment_count = expand_grammar(grammar, steps, angle, table)
            if not segment_count:
                break
            stride = _find_best_stride(
                table, steps, segment_count, root, heading_range, anchors, fields.distance
            )
            if stride == 0:
                continue
            pose, mark = Pose(steps, angle, root, stride), index * len(angles) + angle_index + 1
            coverage, _ = _measure_coverage(table, pose, fields, visits, mark, np.inf)
            if coverage > best_coverage:
                best_coverage, best_index, best_angle, best_stride = coverage, index, angle, stride
    return best_coverage, best_index, best_angle, best_stride


@inner
def _find_best_stride(
    table: ExpansionTable,
    steps: int,
    segment_count: float,
    root: complex,
    heading_range: tuple[float, float],
    anchors: Anchors,
    distance: Float32Array,
) -> complex:
    """Return the stride that maximizes closeness to the lines times length, or 0 if none fits.

    Each candidate stride maps one far point of the drawing onto an anchor.
    """
    # The samples of the drawing are located on first use, as most candidates fail within a few.
    points, point_count = np.empty(_SAMPLE_COUNT, np.complex128), _FAR_POINT_SAMPLE_COUNT
    far_point = 1e-9 + 0j
    for sample in range(point_count):
        points[sample], _ = locate_point(table, steps, _SAMPLE_FRACTIONS[sample] * segment_count)
        if compute_squared_norm(points[sample]) > compute_squared_norm(far_point):
            far_point = points[sample]

    # The anchors that give an allowed heading are a contiguous range of directions.
    min_heading, max_heading = heading_range
    min_direction = (min_heading + np.angle(far_point) + np.pi) % (2 * np.pi) - np.pi
    anchor, inverse = np.searchsorted(anchors.directions, min_direction), 1 / far_point
    best_score, best_stride = 0.0, 0j
    while anchors.directions[anchor] < min_direction + max_heading - min_heading:
        stride = anchors.offsets[anchor] * inverse
        anchor += 1
        length = np.sqrt(compute_squared_norm(stride))
        # `closeness` only decreases, so a stride is abandoned once it cannot beat the best.
        outlier_count, closeness = 0, float(_SAMPLE_COUNT)
        for sample in range(_SAMPLE_COUNT):
            if sample == point_count:
                path_length = _SAMPLE_FRACTIONS[sample] * segment_count
                points[sample], _ = locate_point(table, steps, path_length)
                point_count += 1
            gap = distance[find_pixel(distance.shape, root + stride * points[sample])]
            outlier_count += gap > _OUTLIER_DISTANCE
            closeness -= min(gap, _OUTLIER_DISTANCE) ** 2 / _SQUARED_GAP_SCALE
            if _has_too_many_outliers(outlier_count, sample) or closeness * length <= best_score:
                break
        else:
            best_score, best_stride = closeness * length, stride
    return best_stride


@kernel
def linearize_distances(
    root: complex,
    offsets: ComplexArray,
    tangents: ComplexArray,
    angle_derivatives: ComplexArray,
    nearest: NDArray[np.complex64],
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the least-squares problem of moving the points ``root + offsets`` onto the lines.

    `tangents` are the drawing's directions at those points, and `angle_derivatives` the points'
    derivatives by the turn angle.

    Returns
    -------
    jacobian : ndarray, shape (n, 5)
        The derivatives of each point along its normal: by the root's x and y, the logarithm of the
        scale, the heading and the turn angle.
    residuals : ndarray, shape (n,)
        The distance to the nearest centerline along that normal.
    weights : ndarray, shape (n,)
        The weights of the Geman-McClure loss.
    """
    count = len(offsets)
    jacobian, residuals, weights = np.empty((count, 5)), np.empty(count), np.empty(count)
    for index, offset in enumerate(offsets):
        point = root + offset
        gap = nearest[find_pixel(nearest.shape, point)] - point
        squared_gap = compute_squared_norm(gap)
        # Near a line, the gap is too short to give its direction.
        normal = gap if squared_gap > _NEAR_SQUARED_GAP else 1j * tangents[index]
        # The real part of a product with `projector` is the component along the normal.
        projector = normal.conjugate() * (1 / np.sqrt(compute_squared_norm(normal)))
        derivatives = 1 + 0j, 1j, offset, 1j * offset, angle_derivatives[index]
        for column, derivative in enumerate(derivatives):
            jacobian[index, column] = (derivative * projector).real
        residuals[index] = (gap * projector).real
        weights[index] = 1 / (1 + squared_gap / _OUTLIER_DISTANCE**2) ** 2
    return jacobian, residuals, weights
