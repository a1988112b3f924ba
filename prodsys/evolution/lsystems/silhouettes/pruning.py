"""Edits that make a model smaller: pruning subtrees and merging edges.

`symbol_cost` is the pixel error that an edit may add for each grammar symbol that it saves.
"""

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.evolution.lsystems.silhouettes.estimation import (
    EDGE_SYMBOLS,
    RasterizedModel,
    find_edges,
)
from prodsys.evolution.lsystems.silhouettes.model import (
    INVISIBLE,
    Nodes,
    delete_nodes,
    expand_model,
    measure_lengths,
    remove_unshared_motifs,
    sum_paths,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette

_MAX_PRUNED_SIZE = 8  # segments; a larger subtree is removed over several passes
_MIN_RADIUS_FRACTION = 0.2  # of a merged edge's mean radius, at either end


def prune_branches(nodes: Nodes, silhouette: Silhouette, symbol_cost: float) -> Nodes:
    """Delete subtrees that are not worth their symbols."""
    raster = RasterizedModel(nodes, silhouette)
    parents = raster.parents

    # The benefit of deleting a subtree is the cost of its symbols less the error that it adds.
    indices = find_edges((raster.subtree_sizes <= _MAX_PRUNED_SIZE) | raster.is_call)
    losses = raster.sum_by_node(indices, raster.compute_losses(raster.subtrees[indices]))
    is_lateral = np.bincount(parents, minlength=len(nodes))[parents] > 1
    benefits = symbol_cost * (raster.symbol_counts + is_lateral) - losses

    # Keep a subtree if it gains more from pruning its own branches; the next pass reconsiders it.
    best_below = np.zeros(len(nodes))
    for index in range(len(nodes) - 1, 0, -1):
        best_below[parents[index]] += max(best_below[index], benefits[index])
    is_pruned = benefits > best_below

    # Siblings may each be redundant only because of the other, so one is pruned per pass.
    candidates = np.flatnonzero(is_pruned)
    candidates = candidates[np.argsort(-benefits[candidates], kind="stable")]
    is_pruned[:] = False
    is_pruned[candidates[np.unique(parents[candidates], return_index=True)[1]]] = True

    # Delete the chosen nodes with their descendants, unless nothing would be drawn.
    pruned = nodes[sum_paths(is_pruned.astype(float), parents) == 0]
    pruned = remove_unshared_motifs(pruned)
    return pruned if measure_lengths(expand_model(pruned)).any() else nodes


def merge_edges(nodes: Nodes, silhouette: Silhouette, symbol_cost: float) -> Nodes:
    """Delete nodes whose children can start from their grandparent instead."""
    raster = RasterizedModel(nodes, silhouette)
    parents = raster.parents
    is_bend = np.bincount(raster.segment_parents, minlength=len(raster.segments)) == 1
    losses = np.minimum(
        _estimate_bend_losses(raster, is_bend), _estimate_fork_losses(raster, is_bend)
    )

    # Delete greedily, least loss first. A node and its parent are never both deleted, because each
    # loss was estimated with the other in the model.
    is_deleted, is_blocked = np.zeros((2, len(nodes)), np.bool_)
    nodes = nodes.copy()
    for index in np.argsort(losses, kind="stable")[: np.sum(losses < EDGE_SYMBOLS * symbol_cost)]:
        if is_blocked[index] or is_deleted[parents[index]]:
            continue
        is_deleted[index] = is_blocked[parents[index]] = True
        if raster.ends[index + 1] == raster.ends[index]:  # a bend, whose one child follows it
            steps = np.abs(np.diff(nodes["position"][[parents[index], index, index + 1]]))
            nodes[[index + 1]] = _join_edges(nodes[[index]], nodes[[index + 1]], *steps)
        elif nodes["depth"][parents[index]]:  # a fork, which meets its parent halfway
            nodes["position"][parents[index]] = nodes["position"][[index, parents[index]]].mean()
    return remove_unshared_motifs(delete_nodes(nodes, is_deleted))


def _estimate_bend_losses(raster: RasterizedModel, is_bend: BoolArray) -> FloatArray:
    """Return each node's error if its segments are joined with their only children."""
    segments, is_call = raster.segments, raster.is_call
    bends = find_edges(is_bend & ~is_call & ~np.roll(is_call, -1))
    lengths = np.abs(segments["end"] - segments["start"])
    merged = _join_edges(segments[bends], segments[bends + 1], lengths[bends], lengths[bends + 1])
    merged["start"] = segments["start"][bends]
    # Compare each pair of consecutive segments with the one merged segment that replaces it.
    pairs, singles = np.c_[bends, bends + 2], np.add.outer(np.arange(len(bends)), [0, 1])
    changes = raster.compute_losses(pairs) - raster.compute_gains(merged, singles, pairs)
    return raster.sum_by_node(bends, changes)


def _estimate_fork_losses(raster: RasterizedModel, is_bend: BoolArray) -> FloatArray:
    """Return each node's error if its short edge to a fork is contracted, moving the children."""
    segments = raster.segments
    lengths = np.abs(segments["end"] - segments["start"])
    radii = np.maximum(segments["start_radius"], segments["end_radius"])
    is_fork = (raster.subtree_sizes > 1) & ~is_bend & ~raster.is_call
    forks = find_edges(is_fork & (lengths < 2 * radii + 2))
    child_lengths = np.bincount(raster.segment_parents, lengths, len(segments))
    # A child's start moves by half the edge, and so sweeps a triangle of this area.
    return raster.sum_by_node(forks, (lengths * child_lengths)[forks] / 4)


def _join_edges(
    first: Nodes, second: Nodes, first_length: FloatArray, second_length: FloatArray
) -> Nodes:
    """Return `second` with a least-squares radius over both, and the longer visible colour."""
    # Parametrize the joined edge by t in [0, 1], with the old vertex at `split`. `mean` and
    # `moment` are the integrals of r(t) and t * r(t) for the piecewise linear radius r.
    split = first_length / np.maximum(first_length + second_length, 1e-9)
    mean = moment = np.zeros(len(first))
    for edge, low, high in ((first, 0, split), (second, split, 1)):
        start, end = edge["start_radius"], edge["end_radius"]
        mean = mean + (high - low) * (start + end) / 2
        moment = moment + (high - low) * (start * (2 * low + high) + end * (low + 2 * high)) / 6

    # The linear function with the same two integrals is the least-squares fit.
    joined = second.copy()
    joined["start_radius"] = np.maximum(4 * mean - 6 * moment, _MIN_RADIUS_FRACTION * mean)
    joined["end_radius"] = np.maximum(6 * moment - 2 * mean, _MIN_RADIUS_FRACTION * mean)

    prefers_first = (second["color"] == INVISIBLE) | ((split > 0.5) & (first["color"] != INVISIBLE))
    joined["color"] = np.where(prefers_first, first["color"], second["color"])
    return joined
