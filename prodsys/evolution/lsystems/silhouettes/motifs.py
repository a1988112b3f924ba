"""Edits that replace similar subtrees of a model with calls to a shared motif, and the reverse.

`symbol_cost` is the pixel error that an edit may add for each grammar symbol that it saves.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.evolution.lsystems.silhouettes.estimation import (
    BRANCH_SYMBOLS,
    EDGE_SYMBOLS,
    RasterizedModel,
    find_edges,
)
from prodsys.evolution.lsystems.silhouettes.model import (
    NODE,
    Nodes,
    count_motifs,
    create_part,
    expand_model,
    inline_call,
    measure_subtrees,
    remove_unshared_motifs,
    replace_subtrees,
    transform_nodes,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette

MAX_MOTIF_COUNT = 40

_MAX_FOLD_CANDIDATES = 150
_MAX_LOG_SIZE_RATIO = 1.3  # between a motif and a subtree that it may replace
_SIZE_NOISE = 0.3  # the range of the random term added to that logarithm in a ranking


def fold_subtrees(
    nodes: Nodes, silhouette: Silhouette, symbol_cost: float, rng: Generator, trial_count: int = 4
) -> Nodes:
    """Replace similar subtrees of the plant with calls to the best of a few random motifs.

    A motif is an existing one or a copy of a subtree. A call maps its centroid to the subtree's,
    and matches their areas.
    """
    raster = RasterizedModel(nodes, silhouette)
    segments, sizes = raster.segments, raster.subtree_sizes
    areas, lengths, centroids = measure_subtrees(segments)
    axes = centroids - segments["start"]

    # Candidates are the plant's own subtrees of several segments, small enough to occur twice.
    is_drawn = (areas > 0) & (np.abs(axes) > 1e-6)
    may_recur = (sizes > 1) & (2 * sizes <= len(segments) + 2)
    indices = find_edges((segments["owner"] == 0) & is_drawn & may_recur)
    if not len(indices):
        return nodes

    # Try each prototype as the motif, and keep the one whose calls have the largest net benefit.
    motif_count = count_motifs(nodes)
    best_benefit, best_nodes = 0.0, nodes
    for prototype in rng.choice(indices, min(trial_count, len(indices)), replace=False):
        node_index, extended, overhead = segments["node"][prototype], nodes, 0.0
        if not (motif := nodes["motif"][node_index]):
            if motif_count >= MAX_MOTIF_COUNT:
                continue
            # Copy the subtree as a new motif: start at 0, centroid at 1 and a mean radius of 1.
            motif, overhead = motif_count + 1, raster.symbol_counts[node_index]
            subtree = nodes[node_index : raster.ends[node_index]]
            axis, mean_radius = axes[prototype], areas[prototype] / lengths[prototype] / 2
            offset = -segments["start"][prototype] / axis
            body = transform_nodes(subtree, 1 / axis, offset, 1 / float(mean_radius))
            extended = np.concatenate([nodes, create_part(body)])
        candidates = _select_similar_sizes(indices, sizes[indices] / sizes[prototype], rng)
        benefit, replacements = _select_calls(raster, candidates, extended, motif, symbol_cost)
        if (benefit := benefit - symbol_cost * overhead) > best_benefit:
            best_benefit, best_nodes = benefit, replace_subtrees(extended, replacements)
    return remove_unshared_motifs(best_nodes)


def _select_similar_sizes(indices: IntArray, size_ratios: FloatArray, rng: Generator) -> IntArray:
    """Return, in order, a noisy selection of the `indices` whose size ratios are nearest to 1."""
    distances = np.abs(np.log(size_ratios))
    nearest = np.argsort(distances + _SIZE_NOISE * rng.random(len(indices)))[:_MAX_FOLD_CANDIDATES]
    return np.sort(indices[nearest[distances[nearest] < _MAX_LOG_SIZE_RATIO]])


def _select_calls(
    raster: RasterizedModel, candidates: IntArray, nodes: Nodes, motif: int, symbol_cost: float
) -> tuple[float, dict[int, Nodes]]:
    """Return the benefit of the best disjoint calls to `motif`, and those calls by node."""
    calls, losses = _place_calls(raster, candidates, expand_model(nodes, motif))
    calls["motif"] = motif
    roots = raster.segments["node"][candidates]
    saved_symbols = raster.symbol_counts[roots] - EDGE_SYMBOLS - calls["mirrored"]
    saved_symbols -= BRANCH_SYMBOLS * raster.is_bracketed[roots]
    benefits = symbol_cost * saved_symbols - losses
    chosen = np.flatnonzero(_select_disjoint(roots, raster.ends[roots], benefits))
    return benefits[chosen].sum(), {int(roots[index]): calls[[index]] for index in chosen}


def _place_calls(
    raster: RasterizedModel, indices: IntArray, motif: Nodes
) -> tuple[Nodes, FloatArray]:
    """Return a call to `motif` for each subtree at `indices`, and the error that it would add."""
    motif_area, _, motif_centroid = (subtree[0] for subtree in measure_subtrees(motif))
    origins, replaced = raster.segments["start"][indices], raster.subtrees[indices]
    areas, _, centroids = (subtree[indices] for subtree in measure_subtrees(raster.segments))

    # `patches` holds one transformed copy of the motif per subtree; `ranges` delimits the copies.
    ranges = len(motif) * np.add.outer(np.arange(len(indices)), [0, 1])
    calls, gains = np.zeros((2, len(indices)), NODE), np.zeros((2, len(indices)))
    for mirrored in (0, 1):
        reflect: Any = np.conj if mirrored else np.asarray
        # The similarity maps centroid to centroid, and the radius scale equalizes the areas.
        factors = (centroids - origins) / reflect(motif_centroid or 1)
        radius_scales = areas / max(motif_area, 1e-9) / np.abs(factors)
        patches = np.tile(motif, (len(indices), 1))
        for name in ("start", "end"):
            patches[name] = origins[:, None] + factors[:, None] * reflect(motif[name])
            patches[f"{name}_radius"] *= radius_scales[:, None]
        gains[mirrored] = raster.compute_gains(patches.ravel(), ranges, replaced)
        calls[mirrored]["position"], calls[mirrored]["mirrored"] = origins + factors, mirrored
        calls[mirrored]["end_radius"] = radius_scales

    # Keep the better of the direct and the mirrored call.
    losses = raster.compute_losses(replaced) - gains.max(axis=0)
    # Fitting the calls and the motif afterwards recovers about half of the error.
    return calls[gains.argmax(axis=0), np.arange(len(indices))], 0.5 * np.maximum(losses, 0)


def _select_disjoint(starts: IntArray, stops: IntArray, benefits: FloatArray) -> BoolArray:
    """Solve weighted interval scheduling by dynamic programming; `starts` must be increasing."""
    # `totals[i]` is the best benefit of the intervals from i on, and `successors[i]` is the first
    # interval that starts after interval i ends.
    successors = np.searchsorted(starts, stops)
    totals = np.zeros(len(starts) + 1)
    for index in range(len(starts) - 1, -1, -1):
        totals[index] = max(totals[index + 1], benefits[index] + totals[successors[index]])

    # Trace back the choices.
    chosen, index = np.zeros(len(starts), np.bool_), 0
    while index < len(starts):
        chosen[index] = totals[index] > totals[index + 1]
        index = successors[index] if chosen[index] else index + 1
    return chosen


def unfold_call(nodes: Nodes, rng: Generator) -> Nodes:
    """Replace a random call with a copy of its motif, which can then be fitted separately."""
    if not len(calls := np.flatnonzero(nodes["motif"])):
        return nodes
    return remove_unshared_motifs(inline_call(nodes, int(rng.choice(calls))))
