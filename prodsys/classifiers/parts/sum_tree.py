"""A sum tree: weighted sampling and weight updates in logarithmic time.

The tree is a complete binary tree in one array of shape (2 * leaf_count,), laid out as a binary
heap: node 1 is the root, and the children of node i are 2i and 2i + 1. Weight i is the leaf
``leaf_count + i``, and every other node is the sum of its children. The weights 5, 1, 2, 4 give::

    node    1    2  3    4  5  6  7
    value   12   6  6    5  1  2  4

A sum is always recomputed from its children, so no rounding error accumulates. Node numbers are
unsigned where possible, since Numba checks a signed index for a negative value at each access.
"""

import numpy as np

from prodsys.core.arrays import Floats, Ints
from prodsys.core.kernels import inner

_ROOT = 1
_ONE = np.uint64(1)  # Numba converts the sum of an unsigned and a plain 1 to a signed type


def create_sum_tree(weight_count: int) -> Floats:
    """Allocate a tree for `weight_count` weights, which are all 0."""
    leaf_count = 1 << (weight_count - 1).bit_length()  # rounded up to a power of two
    return np.zeros(2 * leaf_count)


@inner
def set_weights(tree: Floats, indices: Ints, weights: Floats) -> None:
    """Set several weights, and recompute the sums above them.

    The sums are recomputed level by level rather than leaf by leaf, so that consecutive additions
    are independent and the CPU can overlap them.

    Parameters
    ----------
    tree : ndarray of shape (2 * leaf_count,)
        The tree, which is updated in place.
    indices : ndarray of uint64, shape (update_count,)
        The indices of the weights to set.
    weights : ndarray of shape (n,), with n >= update_count
        ``weights[i]`` is the new, non-negative weight at ``indices[i]``.
    """
    leaf_count = np.uint64(len(tree) // 2)
    for position, index in enumerate(indices):
        tree[leaf_count + index] = weights[position]

    # While a level has more nodes than there are updates, visit only the leaves' ancestors.
    height, level_size = _ONE, leaf_count >> _ONE
    while level_size > np.uint64(len(indices)):
        for index in indices:
            ancestor = (leaf_count + index) >> height
            _sum_children(tree, ancestor)
        height += _ONE
        level_size >>= _ONE

    # From there up to the root, it is cheaper to visit every node once.
    last_node = 2 * int(level_size) - 1
    for node in range(last_node, _ROOT - 1, -1):
        _sum_children(tree, np.uint64(node))


@inner
def _sum_children(tree: Floats, node: np.uint64) -> None:
    """Recompute the value of `node` from its two children."""
    left_child = node + node
    tree[node] = tree[left_child] + tree[left_child + _ONE]


@inner
def get_weight(tree: Floats, index: int) -> float:
    """Return the weight at `index`."""
    return float(tree[np.uint64(len(tree) // 2 + index)])


@inner
def sample_index(tree: Floats, uniform: float) -> int:
    """Select an index in proportion to its weight, given a `uniform` sample from [0, 1).

    This is inverse transform sampling: a descent from the root finds the leaf at which the
    cumulative weight exceeds ``uniform * total_weight``.
    """
    leaf_count = len(tree) // 2
    node, remaining = _ROOT, uniform * tree[_ROOT]
    while node < leaf_count:
        left_child = 2 * node
        left_sum, right_sum = tree[left_child], tree[left_child + 1]
        # The second test keeps a rounding error from selecting a weight of 0.
        goes_right = (remaining >= left_sum) & (right_sum > 0)
        # The direction is random, so a branch would often be mispredicted. Use it as 0 or 1.
        remaining -= left_sum * goes_right
        node = left_child + goes_right
    return int(node - leaf_count)
