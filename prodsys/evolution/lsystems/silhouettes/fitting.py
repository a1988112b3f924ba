"""The score of a model against a silhouette, and the fit of its numbers and colours."""

import numpy as np

from prodsys.core.arrays import ComplexArray, Float32Array, FloatArray, Int32Array, IntArray
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.lsystems.silhouettes.model import (
    INVISIBLE,
    Nodes,
    expand_model,
    find_parents,
)
from prodsys.evolution.lsystems.silhouettes.rasterization import (
    END_RADIUS,
    NO_SEGMENT,
    START_RADIUS,
    TOP_LAYER,
    X,
    Y,
    backpropagate_gradient,
    compute_segment_gradient,
    rasterize_distances,
    rasterize_layers,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette
from prodsys.lsystems import LSystem

_MIN_RADIUS = 0.25  # in working pixels
_MAX_LENGTH_RATIO = 1.35  # drawn length over skeleton length, above which the score is reduced
_MIN_ALLOWED_LENGTH = 0.5  # times the square root of the area, for a shape with a short skeleton
_OVERHANG_COST = 10  # keeps the drawing on the grid, where its error can be measured
_LENGTH_COST = 0.02  # in pixels of error for each pixel of drawn length
_MIN_UNIT_SCALE = 1e-3  # pixels per unit, for a node that is never drawn
_MEAN_RATE = 0.4  # Adam's 1 - beta1
_VARIANCE_RATE = 0.1  # Adam's 1 - beta2
_MIN_DEVIATION = 0.1  # Adam's epsilon


def score_model(nodes: Nodes, silhouette: Silhouette) -> float:
    """Return the intersection over union, reduced by colour errors and by excess line length."""
    segments = expand_model(nodes)
    distances, _ = _compute_distances(segments, silhouette)
    color_error = 0.0
    if len(silhouette.palette) > 1:
        indices, errors = _measure_color_errors(segments, silhouette)
        color_error = errors[np.arange(len(indices)), segments["color"][indices]].sum()
    centers, radii = _get_discs(segments[segments["color"] != INVISIBLE])
    return _compute_score(np.clip(0.5 - distances, 0, 1), color_error, centers, radii, silhouette)


def score_render(system: LSystem, silhouette: Silhouette) -> float:
    """Return the score of `score_model` for the render of a system in the picture's frame."""
    pixels = silhouette.render_system(system)
    drawn = pixels[..., 3].astype(np.float32) / np.float32(255)
    color_error = (drawn * silhouette.compute_color_errors(pixels[..., :3])).sum()
    geometry = system.geometry(seed=0)
    left, bottom, _, _ = system.style.view or (0,) * 4
    centers = geometry.segments @ [1, 1j, 0] - complex(left, bottom) - silhouette.origin
    grid_centers = np.asarray(centers / silhouette.pixel_size, complex)
    radii = geometry.widths[:, None] * (geometry.width_unit or 0) / (2 * silhouette.pixel_size)
    return _compute_score(drawn, color_error, grid_centers, radii, silhouette)


def _compute_score(
    drawn: Float32Array,
    color_error: float,
    centers: ComplexArray,
    radii: FloatArray,
    silhouette: Silhouette,
) -> float:
    """Combine the terms of the score; `centers` and `radii` are those of each segment's ends."""
    intersection = np.minimum(drawn, silhouette.coverage).sum()
    # A drawing that leaves the grid adds a strip as deep as its overhang to the union.
    overhang = np.abs(_measure_overhang(centers, radii, silhouette)).max(initial=0)
    union = drawn.sum() + overhang * silhouette.side + silhouette.area - intersection

    skeleton_length = len(silhouette.graph.points)
    allowed_length = max(
        _MAX_LENGTH_RATIO * skeleton_length, _MIN_ALLOWED_LENGTH * silhouette.area**0.5
    )
    excess_length = max(np.abs(np.diff(centers)).sum() / allowed_length, 1)
    return float(max(intersection - color_error, 0) / union / excess_length)


def _compute_distances(segments: Nodes, silhouette: Silhouette) -> tuple[Float32Array, Int32Array]:
    """Return each pixel's signed distance to the drawing, and the index of the nearest segment."""
    distances = np.empty_like(silhouette.coverage)
    nearest = np.empty(distances.shape, np.int32)
    rasterize_distances(segments, distances, nearest)
    return distances, nearest


def _get_discs(segments: Nodes) -> tuple[ComplexArray, FloatArray]:
    """Return the centres and the radii at both ends of each segment; shape (segments, 2)."""
    centers = np.stack([segments["start"], segments["end"]], axis=1)
    return centers, np.stack([segments["start_radius"], segments["end_radius"]], axis=1)


def _measure_overhang(
    centers: ComplexArray, radii: FloatArray, silhouette: Silhouette
) -> ComplexArray:
    """Return the vector by which each disc extends beyond the working grid."""
    height, width = silhouette.coverage.shape
    x, y = (
        np.maximum(values + radii - limit, 0) + np.minimum(values - radii + 1, 0)
        for values, limit in ((centers.real, width), (centers.imag, height))
    )
    return np.asarray(x + 1j * y)


def fit_geometry(
    nodes: Nodes, silhouette: Silhouette, iteration_count: int, step_size: float = 0.4
) -> Nodes:
    """Fit positions and radii with Adam (Kingma and Ba, 2015); `step_size` is in pixels."""
    nodes, parents, scales = nodes.copy(), find_parents(nodes), _compute_unit_scales(nodes)
    mean, variance = np.zeros_like(scales), np.zeros_like(scales)
    for iteration in range(iteration_count):
        if is_past_deadline():
            break
        # The moments are in pixels, so that nodes of the plant and of motifs move equally far.
        gradient = _compute_gradient(nodes, parents, silhouette) / scales
        mean += _MEAN_RATE * (gradient - mean)
        variance += max(_VARIANCE_RATE, 1 / (iteration + 1)) * (gradient**2 - variance)
        rate = step_size * (1 - iteration / iteration_count)
        steps = rate * mean / (np.sqrt(variance) + _MIN_DEVIATION)
        steps /= scales
        nodes["position"] -= steps[:, X] + 1j * steps[:, Y]
        for column, name in ((START_RADIUS, "start_radius"), (END_RADIUS, "end_radius")):
            min_radii = _MIN_RADIUS / scales[:, column]
            nodes[name] = np.maximum(nodes[name] - steps[:, column], min_radii)
    return nodes


def _compute_unit_scales(nodes: Nodes) -> FloatArray:
    """Return the pixels per unit of each node's x, y and radii, in its largest call: (nodes, 4)."""
    segments = expand_model(nodes)
    frames = segments[segments["owner"]]  # a segment's owner holds the transform of its call
    segment_scales = np.empty((len(segments), 4))
    segment_scales[:, X] = segment_scales[:, Y] = np.abs(frames["axis"])
    segment_scales[:, START_RADIUS] = segment_scales[:, END_RADIUS] = frames["radius_scale"]
    scales = np.full((len(nodes), 4), _MIN_UNIT_SCALE)
    np.maximum.at(scales, segments["node"], segment_scales)

    # An infinite scale makes the steps zero, which keeps the root of each motif at the origin.
    motif_roots = np.flatnonzero(nodes["depth"] == 0)[1:]
    scales[motif_roots] = np.inf
    return scales


def _compute_gradient(nodes: Nodes, parents: IntArray, silhouette: Silhouette) -> FloatArray:
    """Return the gradient of the pixel error, the length cost and the overhang cost: (nodes, 4)."""
    segments = expand_model(nodes)
    distances, nearest = _compute_distances(segments, silhouette)
    position_gradient, radius_gradient = compute_segment_gradient(
        segments, silhouette.coverage, distances, nearest
    )

    # The length cost pulls the two ends of each drawn segment together.
    directions = np.exp(1j * np.angle(segments["end"] - segments["start"]))
    position_gradient += np.outer(
        _LENGTH_COST * directions * (segments["color"] != INVISIBLE), [-1, 1]
    )

    # The overhang cost moves discs back onto the grid and shrinks them.
    overhang = _measure_overhang(*_get_discs(segments), silhouette)
    position_gradient += _OVERHANG_COST * overhang
    radius_gradient += _OVERHANG_COST * np.abs(overhang)
    return backpropagate_gradient(nodes, parents, segments, position_gradient, radius_gradient)


def fit_colors(nodes: Nodes, silhouette: Silhouette) -> Nodes:
    """Give each drawn edge the palette colour with the least error over its visible pixels."""
    if len(silhouette.palette) == 1:
        return nodes
    segments = expand_model(nodes)
    indices, errors = _measure_color_errors(segments, silhouette)
    # The error of each colour over each node's visible pixels; shape (colours, nodes).
    totals = np.array(
        [np.bincount(segments["node"][indices], column, len(nodes)) for column in errors.T]
    )
    nodes = nodes.copy()
    is_visible = totals.any(axis=0)
    nodes["color"][is_visible] = totals.argmin(axis=0)[is_visible]
    return nodes


def _measure_color_errors(segments: Nodes, silhouette: Silhouette) -> tuple[Nodes, Float32Array]:
    """Return the top segment of each drawn pixel, and the pixel's error for each colour."""
    top = rasterize_layers(segments, *silhouette.coverage.shape)[TOP_LAYER].ravel()
    pixels = np.flatnonzero(top != NO_SEGMENT)
    return top[pixels], silhouette.color_errors.reshape(len(top), -1)[pixels]
