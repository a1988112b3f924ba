"""Estimates of how a local edit changes a model's pixel error and the size of its grammar."""

import numpy as np

from prodsys.core.arrays import BoolArray, FloatArray, IntArray
from prodsys.evolution.lsystems.silhouettes.model import (
    Nodes,
    expand_model,
    find_parents,
    find_subtree_ends,
    sum_subtrees,
)
from prodsys.evolution.lsystems.silhouettes.rasterization import (
    compute_patch_gains,
    rasterize_layers,
)
from prodsys.evolution.lsystems.silhouettes.silhouette import Silhouette

EDGE_SYMBOLS = 2  # a turn and a segment
BRANCH_SYMBOLS = 2  # a pair of brackets


class RasterizedModel:
    """A rasterized model, which estimates the change in error that a local edit would cause.

    Attributes
    ----------
    parents, ends, is_bracketed, symbol_counts : ndarray of shape (nodes,)
        A node's parent, the end of its subtree, whether that is written as a branch, and its
        number of grammar symbols.
    segments : ndarray of SEGMENT
        The expanded model.
    segment_parents, subtree_sizes, is_call : ndarray of shape (segments,)
    subtrees : ndarray of shape (segments, 2)
        The range of segments in each segment's subtree.
    layers : ndarray of shape (2, rows, columns)
        The result of `rasterize_layers`.
    """

    def __init__(self, nodes: Nodes, silhouette: Silhouette) -> None:
        self.nodes, self.silhouette = nodes, silhouette
        self.parents = find_parents(nodes)
        self.ends = find_subtree_ends(self.parents)
        self.segments = expand_model(nodes)
        self.segment_parents = self.segments["parent"].copy()
        self.layers = rasterize_layers(self.segments, *silhouette.coverage.shape)
        self.subtrees = np.c_[
            np.arange(len(self.segments)), find_subtree_ends(self.segment_parents)
        ]
        self.subtree_sizes = self.subtrees[:, 1] - self.subtrees[:, 0]
        self.is_call = nodes["motif"][self.segments["node"]] > 0
        self.is_bracketed = self.ends < self.ends[self.parents]
        node_symbols = EDGE_SYMBOLS + BRANCH_SYMBOLS * self.is_bracketed.astype(float)
        self.symbol_counts = sum_subtrees(node_symbols, self.parents)

    def compute_gains(self, patches: Nodes, ranges: IntArray, replaced: IntArray) -> FloatArray:
        """Return the gain of drawing each of the `ranges` of `patches` in a `replaced` range."""
        target = self.silhouette.coverage, self.silhouette.color_errors
        colors = self.segments["color"].copy()
        return compute_patch_gains(patches, ranges, replaced, colors, self.layers, *target)

    def compute_losses(self, ranges: IntArray) -> FloatArray:
        """Return the error that removing each of the `ranges` of segments would add."""
        return self.compute_gains(self.segments, ranges, ranges)

    def sum_by_node(self, indices: IntArray, values: FloatArray) -> FloatArray:
        """Sum `values` of the segments at `indices` by their nodes; infinite for other nodes."""
        nodes = self.segments["node"][indices]
        sums = np.bincount(nodes, values, len(self.nodes))
        return np.where(np.bincount(nodes, minlength=len(self.nodes)), sums, np.inf)


def find_edges(is_selected: BoolArray) -> IntArray:
    """Return the indices of the selected segments, without the root, which is not an edge."""
    return 1 + np.flatnonzero(is_selected[1:])
