"""Edits that add detail to a model: splitting edges, adding branches and grafting."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from prodsys.core.arrays import ComplexArray, FloatArray
from prodsys.evolution.lsystems.silhouettes.estimation import RasterizedModel
from prodsys.evolution.lsystems.silhouettes.model import (
    INVISIBLE,
    NODE,
    Nodes,
    count_motifs,
    expand_model,
    find_parents,
    find_subtree_ends,
    measure_lengths,
    measure_subtrees,
    remove_unshared_motifs,
    replace_subtrees,
    split_parts,
    sum_paths,
)
from prodsys.evolution.lsystems.silhouettes.motifs import MAX_MOTIF_COUNT
from prodsys.evolution.lsystems.silhouettes.rasterization import NO_SEGMENT, TOP_LAYER
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette

_PRIORITY_NOISE_RANGE = 0.3, 1  # of the random factor on the area of an uncovered region
_MIN_BRANCH_RADIUS = 0.7  # in working pixels
_TAPER_FACTORS = 1.5, 0.7  # of a new branch's mean radius, at its start and at its end
_GRAFT_SIZE_WEIGHT = 3  # of the root of a subtree's area, beside its start and centroid


def split_edges(nodes: Nodes, rng: Generator, count: int) -> Nodes:
    """Bisect up to `count` drawn edges, chosen in proportion to their total length."""
    segments = expand_model(nodes)
    weights = np.bincount(segments["node"], measure_lengths(segments), len(nodes))
    indices = np.unique(rng.choice(len(nodes), count, p=weights / weights.sum()))

    # `halves` are the first halves, which become the parents of the chosen nodes.
    parents, halves, nodes = find_parents(nodes), nodes[indices], nodes.copy()
    halves["position"] = (halves["position"] + nodes["position"][parents[indices]]) / 2
    halves["end_radius"] = (halves["start_radius"] + halves["end_radius"]) / 2
    nodes["start_radius"][indices] = halves["end_radius"]

    # A node moves one level down for each split edge on its path from the root.
    is_split = np.isin(np.arange(len(nodes)), indices)
    nodes["depth"] += sum_paths(is_split.astype(float), parents).astype(np.int64)
    halves["depth"] = nodes["depth"][indices] - 1
    return np.insert(nodes, indices, halves)


def add_branches(nodes: Nodes, silhouette: Silhouette, rng: Generator, count: int) -> Nodes:
    """Draw up to `count` uncovered regions, each with an edge from the nearest node."""
    layers = RasterizedModel(nodes, silhouette).layers
    is_missing = silhouette.mask & (layers[TOP_LAYER] == NO_SEGMENT)
    labels, label_count = ndimage.label(ndimage.binary_opening(is_missing, np.ones((2, 2))))
    priorities = np.bincount(labels.ravel())[1:] * rng.uniform(*_PRIORITY_NOISE_RANGE, label_count)
    boxes = ndimage.find_objects(labels)
    for label in np.argsort(-priorities)[:count]:
        rows, columns = np.nonzero(labels[boxes[label]] == label + 1)
        points = columns + boxes[label][1].start + 1j * (rows + boxes[label][0].start)
        nodes = _add_branch(nodes, points, silhouette, rng)
    return nodes


def _add_branch(
    nodes: Nodes, points: ComplexArray, silhouette: Silhouette, rng: Generator
) -> Nodes:
    """Draw the region of `points` with a tapered edge to its point farthest from the plant."""
    plant = split_parts(nodes)[0]
    # The parent is the node whose disc is nearest to the region, and which is not a call.
    distances = np.abs(plant["position"] - points.mean()) - plant["end_radius"]
    parent = int(np.where(plant["motif"], np.inf, distances).argmin())

    # Approximate the region by a stroke of equal area from `base` to `tip`.
    tip = points[np.abs(points - plant["position"][parent]).argmax()]
    base = points[np.abs(points - tip).argmax()]
    radius = max(len(points) / max(abs(tip - base), 1) / 2, _MIN_BRANCH_RADIUS)
    color = silhouette.color_errors[int(tip.imag), int(tip.real)].argmin()

    # The branch is a move to the base and the stroke, or else one stroke from the parent.
    branch = np.zeros(2 if rng.random() < 0.5 else 1, NODE)
    branch["depth"] = plant["depth"][parent] + 1 + np.arange(len(branch))
    move, stroke = branch[:-1], branch[-1:]
    move["position"], move["color"] = base, INVISIBLE
    move["start_radius"] = move["end_radius"] = radius
    stroke["position"], stroke["color"] = tip, color
    stroke["start_radius"], stroke["end_radius"] = np.multiply(_TAPER_FACTORS, radius)
    return np.insert(nodes, parent + 1, branch)


def graft_branch(nodes: Nodes, donor: Nodes, rng: Generator) -> Nodes:
    """Replace a random subtree of the plant with the donor's subtree in the same region."""
    # Choose a subtree other than the root, and the donor's nearest one by L1 distance.
    descriptors, sizes = _describe_subtrees(nodes)
    donor_descriptors, _ = _describe_subtrees(donor)
    index = 1 + int(rng.choice(len(sizes) - 1, p=sizes[1:] / sizes[1:].sum()))
    match = 1 + int(np.abs(donor_descriptors[1:] - descriptors[index]).sum(axis=1).argmin())

    # Append the donor's motifs, renumbered; those that the graft does not call are removed.
    donor = donor.copy()
    donor["motif"][donor["motif"] > 0] += count_motifs(nodes)
    subtree = donor[match : find_subtree_ends(find_parents(donor))[match]]
    combined = np.concatenate([nodes, *split_parts(donor)[1:]])
    child = remove_unshared_motifs(replace_subtrees(combined, {index: subtree}))
    return child if count_motifs(child) <= MAX_MOTIF_COUNT else nodes


def _describe_subtrees(nodes: Nodes) -> tuple[ComplexArray, FloatArray]:
    """Return the start, centroid and size of each subtree of the plant, (n, 3), and the sizes."""
    segments = expand_model(nodes)
    areas, _, centroids = measure_subtrees(segments)
    sizes, is_in_plant = _GRAFT_SIZE_WEIGHT * np.sqrt(areas), segments["owner"] == 0
    return np.c_[segments["start"], centroids, sizes][is_in_plant], sizes[is_in_plant]
