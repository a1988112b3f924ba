"""The genome for a silhouette: a tree of tapered segments in which subtrees can be shared.

A model is one array of `NODE` records in preorder. Each record with depth 0 starts a part. Part 0
is the plant, in working pixels. The other parts are motifs, which are rooted at 0.

A node stands for the edge from its parent. If its `motif` is not 0, the edge is a call: that part
is drawn in its place, mapped by the similarity that takes 0 to the parent and 1 to the node, and
with its radii multiplied by the node's `end_radius`. A call has no children.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from prodsys.core.kernels import kernel

Nodes = NDArray[Any]

INVISIBLE = -1  # the colour of an edge that only moves the turtle

NODE = np.dtype(
    [
        ("depth", np.int64),
        ("position", np.complex128),
        ("start_radius", np.float64),
        ("end_radius", np.float64),
        ("color", np.int64),
        ("motif", np.int64),
        ("mirrored", np.int64),
    ]
)

# An edge of the plant with every call expanded, in preorder. A call leaves an invisible record of
# zero length, the owner of the motif's edges, whose last three fields hold its transform.
SEGMENT = np.dtype(
    [
        ("start", np.complex128),
        ("end", np.complex128),
        ("start_radius", np.float64),
        ("end_radius", np.float64),
        ("color", np.int64),
        ("node", np.int64),
        ("parent", np.int64),
        ("owner", np.int64),
        ("axis", np.complex128),
        ("radius_scale", np.float64),
        ("mirrored", np.int64),
    ]
)


@kernel
def find_parents(nodes: Nodes) -> IntArray:
    """Return each node's parent index; a root is its own parent."""
    parents, path = np.arange(len(nodes)), np.zeros(len(nodes) + 1, np.int64)
    for index in range(len(nodes)):
        depth = nodes[index].depth
        path[depth] = index
        parents[index] = path[max(depth - 1, 0)]
    return parents


@kernel
def sum_subtrees(values: NDArray[Any], parents: IntArray) -> NDArray[Any]:
    """Return the sum of `values` over each subtree. Parents must precede their children."""
    sums = values.copy()
    for index in range(len(values) - 1, -1, -1):
        if parents[index] != index:
            sums[parents[index]] += sums[index]
    return sums


@kernel
def sum_paths(values: NDArray[Any], parents: IntArray) -> NDArray[Any]:
    """Return the sum of `values` from the root to each node, both included."""
    sums = values.copy()
    for index in range(len(values)):
        if parents[index] != index:
            sums[index] += sums[parents[index]]
    return sums


def find_subtree_ends(parents: IntArray) -> IntArray:
    """Return the index after the last descendant of each node of a preorder array."""
    return np.arange(len(parents)) + sum_subtrees(np.ones(len(parents)), parents).astype(np.int64)


def split_parts(nodes: Nodes) -> list[Nodes]:
    """Return views of the plant and of each motif."""
    return np.split(nodes, np.flatnonzero(nodes["depth"] == 0)[1:])


def count_motifs(nodes: Nodes) -> int:
    """Return the number of parts besides the plant."""
    return int(np.count_nonzero(nodes["depth"] == 0)) - 1


def create_part(subtree: Nodes) -> Nodes:
    """Return a part that holds `subtree`, of any base depth, below a root at 0."""
    part = np.concatenate([np.zeros(1, NODE), subtree])
    part["depth"][1:] -= subtree["depth"][0] - 1
    return part


def expand_model(nodes: Nodes, part: int = 0) -> Nodes:
    """Return the `SEGMENT` records of `part`, with every call expanded."""
    bounds = np.append(np.flatnonzero(nodes["depth"] == 0), len(nodes))
    segments = np.zeros(4 * len(nodes), SEGMENT)
    parents = find_parents(nodes)
    while not (count := _write_segments(nodes, parents, bounds, part, segments)):
        segments = np.zeros(4 * len(segments), SEGMENT)
    return segments[:count]


@kernel
def _write_segments(
    nodes: Nodes, parents: IntArray, bounds: IntArray, part: int, segments: Nodes
) -> int:
    """Fill `segments` and return their count, or 0 if they do not fit.

    Part k is ``nodes[bounds[k]:bounds[k + 1]]``. The chain of owners serves as the call stack.
    """
    root = segments[0]
    root.node, root.color, root.axis, root.radius_scale = bounds[part], INVISIBLE, 1, 1
    root.start = root.end = nodes[bounds[part]].position
    latest = np.zeros(len(nodes), np.int64)  # the latest segment made from each node
    count, owner, index = 1, 0, bounds[part] + 1
    while True:
        if index == len(nodes) or nodes[index].depth == 0:  # return from a call
            if owner == 0:
                return count
            index, owner = segments[owner].node + 1, segments[owner].owner
            continue
        if count == len(segments):
            return 0
        node, frame, segment = nodes[index], segments[owner], segments[count]
        # Map the edge by the transform of the call that is being expanded.
        offset = node.position - nodes[parents[index]].position
        offset = frame.axis * (offset.conjugate() if frame.mirrored else offset)
        segment.node, segment.owner, segment.parent = index, owner, latest[parents[index]]
        segment.start = segment.end = segments[segment.parent].end
        if node.motif:  # record the composed transform, and continue at the motif's root
            segment.color, segment.axis = INVISIBLE, offset
            segment.radius_scale = frame.radius_scale * node.end_radius
            segment.mirrored = frame.mirrored ^ node.mirrored
            owner, index = count, bounds[node.motif]
        else:
            segment.end += offset
            segment.start_radius = frame.radius_scale * node.start_radius
            segment.end_radius = frame.radius_scale * node.end_radius
            segment.color = node.color
        latest[index] = count
        count, index = count + 1, index + 1


def measure_lengths(segments: Nodes) -> FloatArray:
    """Return the drawn length of each segment."""
    return np.asarray(np.abs(segments["end"] - segments["start"]) * (segments["color"] >= 0))


def measure_areas(segments: Nodes) -> FloatArray:
    """Return the area of each segment without its round caps."""
    return np.asarray(
        measure_lengths(segments) * (segments["start_radius"] + segments["end_radius"])
    )


def measure_subtrees(segments: Nodes) -> tuple[FloatArray, FloatArray, ComplexArray]:
    """Return the area, drawn length and centroid of each segment's subtree."""
    parents, areas = segments["parent"].copy(), measure_areas(segments)
    moments = areas * (segments["start"] + segments["end"]) / 2
    values = (areas, measure_lengths(segments), moments)
    areas, lengths, moments = (sum_subtrees(value, parents) for value in values)
    return areas, lengths, moments / np.maximum(areas, 1e-12)


def transform_nodes(
    nodes: Nodes, axis: complex, offset: complex, radius_scale: float, mirrored: bool = False
) -> Nodes:
    """Return a copy that is reflected in the real axis if `mirrored`, multiplied and translated."""
    result = nodes.copy()
    positions: ComplexArray = nodes["position"].conj() if mirrored else nodes["position"]
    result["position"] = axis * positions + offset
    result["start_radius"] *= radius_scale
    result["end_radius"] *= radius_scale
    result["mirrored"] ^= mirrored
    return result


def sort_children(plant: Nodes) -> Nodes:
    """Order siblings by subtree area, so that the last one continues its parent's axis."""
    parents = find_parents(plant)
    areas = sum_subtrees(measure_areas(expand_model(plant)), parents)
    # Children are pushed largest first, so the depth-first traversal visits the largest last.
    children: list[list[int]] = [[] for _ in parents]
    for index in 1 + np.argsort(-areas[1:], kind="stable"):
        children[parents[index]].append(index)
    order, stack = [], [0]
    while stack:
        order.append(stack.pop())
        stack += children[order[-1]]
    return plant[order]


def replace_subtrees(nodes: Nodes, replacements: dict[int, Nodes]) -> Nodes:
    """Replace disjoint subtrees, keyed by root index, with forests of any base depth."""
    ends, pieces, start = find_subtree_ends(find_parents(nodes)), [], 0
    for index in sorted(replacements):
        forest = replacements[index].copy()
        forest["depth"] += nodes["depth"][index] - forest["depth"][:1]
        pieces += [nodes[start:index], forest]
        start = ends[index]
    return np.concatenate([*pieces, nodes[start:]])


def delete_nodes(nodes: Nodes, is_deleted: BoolArray) -> Nodes:
    """Remove nodes, and attach their children to the nearest remaining ancestor."""
    result = nodes.copy()
    result["depth"] -= sum_paths(is_deleted.astype(float), find_parents(nodes)).astype(np.int64)
    return result[~is_deleted]


def inline_call(nodes: Nodes, index: int) -> Nodes:
    """Replace the call at `index` with a copy of its motif."""
    call, origin = nodes[index], nodes["position"][find_parents(nodes)[index]]
    motif = split_parts(nodes)[call["motif"]][1:]
    axis, mirrored = call["position"] - origin, bool(call["mirrored"])
    copy = transform_nodes(motif, axis, origin, call["end_radius"], mirrored)
    return replace_subtrees(nodes, {index: copy})


def remove_unshared_motifs(nodes: Nodes) -> Nodes:
    """Delete motifs that are never called, and inline those that are called once or are trivial."""
    while True:
        parts = split_parts(nodes)
        call_counts = np.bincount(nodes["motif"], minlength=len(parts))
        unshared = [
            motif
            for motif in range(1, len(parts))
            if call_counts[motif] < 2 or len(parts[motif]) < 3  # a root and a single edge
        ]
        if not unshared:
            return nodes
        motif = unshared[-1]
        for index in np.flatnonzero(nodes["motif"] == motif)[::-1]:
            nodes = inline_call(nodes, int(index))
        # Delete the motif's part, and renumber the calls to later motifs.
        nodes = nodes[np.cumsum(nodes["depth"] == 0) - 1 != motif]
        nodes["motif"] -= nodes["motif"] > motif


def check_model(nodes: Nodes, color_count: int) -> None:
    """Raise ValueError unless `nodes` is safe to pass to the kernels, which check no bounds."""
    depths, motifs = nodes["depth"], nodes["motif"]
    parts = np.cumsum(depths == 0) - 1
    numbers = [nodes[name] for name in ("position", "start_radius", "end_radius")]
    if len(nodes) < 2 or depths[0] or depths.min() < 0 or np.diff(depths).max() > 1:
        raise ValueError("node depths must describe trees in preorder")
    if not (np.abs(numbers) < 1e6).all():
        raise ValueError("node positions and radii must be finite and below 1e6")
    if not ((nodes["color"] >= INVISIBLE) & (nodes["color"] < color_count)).all():
        raise ValueError(f"node colours must be below {color_count}")
    has_children = np.append(np.diff(depths) == 1, False)
    motif_limits = np.where(parts == 0, parts[-1] + 1, parts)  # the plant may call any motif
    is_valid_call = (motifs > 0) & (motifs < motif_limits) & ~has_children
    if not ((motifs == 0) | is_valid_call).all():
        raise ValueError("a call must be a leaf and refer to an earlier motif")
