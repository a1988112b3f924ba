"""From a silhouette to a rooted tree: skeleton graph, root, spanning tree and polylines."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, depth_first_order, dijkstra
from scipy.spatial import Delaunay, KDTree

from prodsys.core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from prodsys.evolution.lsystems.silhouettes.model import (
    INVISIBLE,
    NODE,
    Nodes,
    delete_nodes,
    find_parents,
    sort_children,
    sum_paths,
    sum_subtrees,
)
from prodsys.evolution.targets.skeleton import Skeleton

_BRIDGE_COST = 1000  # per pixel of gap, so that a path crosses as little background as it can
_MAX_TIP_COUNT = 2000
_NEIGHBOR_DISTANCE = 1.5  # pixels; between sqrt(2) and 2, which gives 8-connectivity
_DOWNWARD_EXPONENT = 16  # restricts the feature "below the centroid" to tips nearly straight below
_MIN_BRANCH_AREA = 5  # in local radii; a smaller subtree does not count toward the lean
_SYMMETRY_SAMPLE_COUNT = 100
# All but the last come from a softmax regression on drawn plants.
_ROOT_WEIGHTS = {
    "distance": 9.6,
    "straightness": 6.1,
    "stem width": 2.4,
    "tip width": 2.7,
    "lean": 3.0,
    "asymmetry": -9.4,
    "below the centroid": 4.0,
    "detached": -4.0,
}
_POLYLINE_TOLERANCE = 0.9  # in pixels, for position and radius together
_MIN_BRIDGE_FRACTION = 0.3  # of the distance between its ends, added to the gap that a bridge spans
_MIN_COLOR_RUN = 4  # pixels; a shorter change of colour does not end an edge


class SkeletonGraph:
    """The skeleton's pixels as a connected graph, in which thick strokes are cheap to follow.

    Separate components are joined by bridges, along the edges of a Delaunay triangulation.
    """

    def __init__(self, mask: BoolArray) -> None:
        self.skeleton = skeleton = Skeleton(mask)
        self.radii, self.degrees = skeleton.radii, skeleton.degrees
        coordinates = np.argwhere(skeleton.pixels)
        self.points: ComplexArray = coordinates[:, 1] + 1j * coordinates[:, 0]
        first, second = KDTree(coordinates).query_pairs(_NEIGHBOR_DISTANCE, output_type="ndarray").T
        lengths = np.abs(self.points[first] - self.points[second])
        costs = lengths / np.sqrt(self.radii[first] + self.radii[second])
        shape = (len(coordinates),) * 2
        self.costs = sparse.csr_array((costs, (first, second)), shape)
        component_count, self.components = connected_components(self.costs, directed=False)
        if component_count > 1:
            self.costs += self._create_bridges(coordinates)

    def _create_bridges(self, coordinates: IntArray) -> sparse.csr_array:
        """Return the costs of the edges between components."""
        first, second = _find_delaunay_edges(coordinates)
        is_bridge = self.components[first] != self.components[second]
        first, second = first[is_bridge], second[is_bridge]
        lengths = np.abs(self.points[first] - self.points[second])
        gaps = np.maximum(lengths - self.radii[first] - self.radii[second], 0)
        gaps += _MIN_BRIDGE_FRACTION * lengths
        # One bridge for each pair, or parallel strokes would be joined at every pixel.
        order = np.argsort(gaps, kind="stable")
        pairs = np.sort(self.components[np.c_[first, second][order]], axis=1)
        kept = order[np.unique(pairs, axis=0, return_index=True)[1]]
        bridges = (_BRIDGE_COST * gaps[kept], (first[kept], second[kept]))
        return sparse.csr_array(bridges, self.costs.shape)

    @cached_property
    def rooted_tree(self) -> tuple[IntArray, IntArray]:
        """The result of `build_tree` for the base of the plant."""
        return self.build_tree(find_root(self))

    def build_tree(self, root: int) -> tuple[IntArray, IntArray]:
        """Return the shortest-path tree as point indices in preorder and parent indices in that."""
        _, predecessors = dijkstra(self.costs, False, root, return_predecessors=True)
        predecessors[root] = root
        indices = np.arange(len(predecessors))
        edges = sparse.csr_array((np.ones(len(indices)), (predecessors, indices)), self.costs.shape)
        order = depth_first_order(edges, root, return_predecessors=False).astype(np.int64)
        return order, np.argsort(order)[predecessors[order]]

    def is_drawn(self, order: IntArray, parents: IntArray) -> BoolArray:
        """Return whether each edge of a tree from `build_tree` is a stroke, and not a bridge."""
        return np.asarray(self.components[order] == self.components[order[parents]])


def trace_tree(graph: SkeletonGraph, color_labels: IntArray) -> Nodes:
    """Return a model without motifs that follows the skeleton.

    Edges end at forks, at bends, and where `color_labels`, one for each point of `graph`, change.
    """
    order, parents = graph.rooted_tree
    nodes = np.zeros(len(order), NODE)
    nodes["depth"] = sum_paths(np.ones(len(order)), parents) - 1
    nodes["position"], nodes["end_radius"] = graph.points[order], graph.radii[order]
    is_drawn = graph.is_drawn(order, parents)
    nodes["color"] = np.where(is_drawn, color_labels[order], INVISIBLE)
    nodes = _add_dots(_remove_spurs(nodes))
    nodes["start_radius"] = nodes["end_radius"][find_parents(nodes)]
    return sort_children(simplify_polylines(nodes, _POLYLINE_TOLERANCE))


def find_root(graph: SkeletonGraph) -> int:
    """Return the tip that is most likely the base of the plant, in any orientation.

    Tips are ranked by a linear model of their features.
    """
    # Root the tree at its weighted centroid, so that the path from each tip leads inward.
    order, parents = graph.build_tree(int(graph.radii.argmax()))
    areas = sum_subtrees(graph.radii[order], parents)
    center = order[np.flatnonzero(2 * areas >= areas[0])[-1]]  # no branch holds over half the area
    order, parents = graph.build_tree(int(center))
    points, radii = graph.points[order], graph.radii[order]
    tips = np.flatnonzero(graph.degrees[order] <= max(graph.degrees.min(), 1))
    tips = tips[:: 1 + len(tips) // _MAX_TIP_COUNT]

    stem_radii, ancestors = radii, parents
    for _ in range(5):  # the mean over the last 32 pixels, by pointer jumping
        stem_radii, ancestors = (stem_radii + stem_radii[ancestors]) / 2, ancestors[ancestors]
    path_lengths = sum_paths(np.abs(points - points[parents]), parents)
    centroid = np.average(points, weights=radii)
    offsets = points[tips] - centroid
    features = {
        "distance": np.abs(offsets) / (np.abs(offsets).max() + 1),
        "straightness": np.abs(points[tips] - points[0]) / (path_lengths[tips] + 1),
        "stem width": np.sqrt(stem_radii[tips] / stem_radii[tips].max()),
        "tip width": np.sqrt(radii[tips] / radii[tips].max()),
        "lean": np.tanh(_measure_lean(points, radii, parents)[tips]),
        "asymmetry": _measure_asymmetry(points - centroid, np.angle(offsets)),
        "below the centroid": np.maximum(-np.sin(np.angle(offsets)), 0) ** _DOWNWARD_EXPONENT,
        "detached": graph.components[order[tips]] != graph.components[center],
    }
    scores = np.sum([weight * features[name] for name, weight in _ROOT_WEIGHTS.items()], axis=0)
    return int(order[tips[scores.argmax()]])


def _measure_lean(points: ComplexArray, radii: FloatArray, parents: IntArray) -> FloatArray:
    """Return, for each node, how far the branches along its path to node 0 point away from it."""
    areas = sum_subtrees(radii, parents)
    # Each subtree has a unit direction to its centroid, and a weight that grows with its area.
    directions = np.exp(
        1j * np.angle(sum_subtrees(radii * points, parents) / areas - points[parents])
    )
    weights = np.sqrt(areas / areas[0]) * (areas > _MIN_BRANCH_AREA * radii)
    weights[0] = 0

    # At each fork, project the siblings' weighted directions onto the way back from the subtree.
    totals = np.zeros_like(directions)
    np.add.at(totals, parents, weights * directions)
    siblings = totals[parents] - weights * directions
    return sum_paths(-(siblings * directions.conj()).real * (weights > 0), parents)


def _measure_asymmetry(points: ComplexArray, angles: FloatArray) -> FloatArray:
    """Return the relative distance of `points` from their reflection in each line through 0."""
    samples = points[:: 1 + len(points) // _SYMMETRY_SAMPLE_COUNT]
    reflections = np.outer(np.exp(2j * angles), samples.conj())
    tree = KDTree(np.c_[points.real, points.imag])
    distances, _ = tree.query(np.dstack([reflections.real, reflections.imag]))
    return np.asarray(distances.mean(axis=1) / (np.abs(samples).mean() + 1))


def _find_delaunay_edges(coordinates: IntArray) -> tuple[IntArray, IntArray]:
    """Return the two index arrays of the triangulation's edges."""
    if len(coordinates) < 4:
        return np.triu_indices(len(coordinates), 1)
    triangulation = Delaunay(coordinates, qhull_options="QJ")  # joggled, for collinear points
    offsets, neighbours = triangulation.vertex_neighbor_vertices
    first = np.repeat(np.arange(len(coordinates)), np.diff(offsets))
    return first[first < neighbours], neighbours[first < neighbours]


def _remove_spurs(nodes: Nodes) -> Nodes:
    """Delete side branches of one or two pixels, which are artefacts of 8-connectivity."""
    parents = find_parents(nodes)
    # A bridge counts as 3 pixels, so that a separate component is never a spur.
    sizes = sum_subtrees(np.where(nodes["color"] == INVISIBLE, 3.0, 1.0), parents)
    is_spur = (sizes <= 2) & (sizes[parents] > sizes + 3)
    return delete_nodes(nodes, sum_paths(is_spur.astype(float), parents) > 0)


def _add_dots(nodes: Nodes) -> Nodes:
    """Append a short edge to each single-pixel component, which would otherwise not be drawn."""
    # A component starts at the root or after a bridge; it is one pixel if no drawn edge follows.
    is_isolated = nodes["color"] == INVISIBLE
    is_isolated[0] = True
    parents = find_parents(nodes)
    is_isolated[parents[~is_isolated]] = False
    indices = np.flatnonzero(is_isolated)
    dots = nodes[indices]
    dots["depth"], dots["position"], dots["color"] = dots["depth"] + 1, dots["position"] + 0.5j, 0
    return np.insert(nodes, indices + 1, dots)


def simplify_polylines(nodes: Nodes, tolerance: float) -> Nodes:
    """Simplify each unbranched path by the Douglas-Peucker algorithm in (x, y, radius)."""
    parents, colors = find_parents(nodes), nodes["color"]
    # Fixed vertices: the root, tips, forks, both ends of a bridge, and lasting colour changes.
    is_vertex = (np.bincount(parents, minlength=len(nodes)) != 1) | (colors == INVISIBLE)
    is_vertex[parents[colors == INVISIBLE]] = is_vertex[0] = True
    is_changed = np.append(False, colors[1:] != colors[:-1])
    is_vertex |= is_changed & (colors == np.roll(colors, -_MIN_COLOR_RUN))

    # In preorder, an unbranched path is an index range, preceded by the parent of its first node.
    vertices = np.flatnonzero(is_vertex)
    paths = [
        np.append(parents[previous + 1], np.arange(previous + 1, vertex + 1))
        for previous, vertex in pairwise(vertices)
    ]

    # Split each path at the point farthest from its chord, until all are within `tolerance`.
    while paths:
        if len(path := paths.pop()) < 3:
            continue
        points, radii = nodes["position"][path], nodes["end_radius"][path]
        chord = points[-1] - points[0] or 1
        fractions = np.clip(((points - points[0]) / chord).real, 0, 1)
        errors = np.abs(points - points[0] - fractions * chord)
        errors = np.hypot(errors, radii - radii[0] - fractions * (radii[-1] - radii[0]))
        if errors[split := int(errors.argmax())] > tolerance:
            is_vertex[path[split]] = True
            paths += [path[: split + 1], path[split:]]

    # A simplified edge starts with the radius of the first edge that it replaces.
    simplified, vertices = delete_nodes(nodes, ~is_vertex), np.flatnonzero(is_vertex)
    simplified["start_radius"][1:] = nodes["start_radius"][vertices[:-1] + 1]
    return simplified
