"""DEAP's strongly typed genetic programming operators, applied to encoded trees."""

import random
from collections.abc import Collection
from types import FunctionType
from typing import Any

from deap import gp

from prodsys.classifiers.genetic_programming.encoding import (
    CONSTANT,
    INPUT,
    LESS,
    OPCODES,
    OR,
    get_arity,
    interpolate_quantiles,
    iterate_nodes,
    write_nodes,
)
from prodsys.core.arrays import FloatArray, Floats
from prodsys.core.errors import ProdsysError

_DEAP_FUNCTIONS = ("generate", "cxOnePoint", "mutUniform", "mutNodeReplacement")
_CONSTANT_PROBABILITY = 0.3  # that a new numeric leaf is a constant rather than an input
_SHRINK_PROBABILITY, _SUBTREE_PROBABILITY = 0.4, 0.2  # other mutations change one node
_REPLACEMENT_PROBABILITY = 0.3  # of replacing a node rather than perturbing a constant
_MIN_LOG_STEP = -2.5  # the relative step of a constant is log-uniform, from 0.3% to 100%
_HEIGHTS = (0, 0, 1, 2)  # of a new subtree; each entry is equally likely


class _StableHashType(type):
    def __hash__(cls) -> int:
        # DEAP samples from a set of types, whose order must not depend on memory addresses.
        return int(cls.__name__ == "Boolean")


class Boolean(metaclass=_StableHashType):
    """The type of nodes that yield a truth value."""


class Real(metaclass=_StableHashType):
    """The type of nodes that yield a number."""


class TreeOperators:
    """Varies encoded trees in place. A result with more than `max_nodes` nodes is discarded.

    Parameters
    ----------
    operators : collection of str
        The function set.
    max_nodes : int
        The size limit.
    quantiles : ndarray of shape (input_count, quantile_count)
        Evenly spaced quantiles of each input, from which constants are sampled.
    is_boolean : bool
        Whether the inputs are bits.
    """

    def __init__(
        self, operators: Collection[str], max_nodes: int, quantiles: FloatArray, is_boolean: bool
    ) -> None:
        self.max_nodes, self.quantiles, self.rng = max_nodes, quantiles, random.Random()
        # DEAP uses the global generator, which threads share, so rebind its functions to ours.
        scope = vars(gp) | {"random": self.rng}
        self.deap = {
            name: FunctionType(getattr(gp, name).__code__, scope) for name in _DEAP_FUNCTIONS
        }
        self.primitives = gp.PrimitiveSetTyped("condition", [], Boolean)
        self.input_type = Boolean if is_boolean else Real
        for symbol in operators:
            operand_types = [Boolean if OPCODES[symbol] <= OR else Real] * get_arity(symbol)
            result_type = Real if OPCODES[symbol] > LESS else Boolean
            self.primitives.addPrimitive(None, operand_types, result_type, symbol)
        for index in range(len(quantiles)):
            self.primitives.addTerminal(index, self.input_type)
        terminals = self.primitives.terminals[self.input_type]
        self.nodes: dict[tuple[float, float], Any] = {
            **{(OPCODES[symbol], 0): self.primitives.mapping[symbol] for symbol in operators},
            **{(INPUT, index): terminal for index, terminal in enumerate(terminals)},
        }
        self.encodings = {id(node): encoding for encoding, node in self.nodes.items()}

    def generate_tree(self, row: Floats) -> None:
        """Fill `row` with a small random condition."""
        while not self._write_tree(self._generate_subtree(Boolean), row):
            pass

    def cross_trees(self, first: Floats, second: Floats) -> None:
        """Apply one-point subtree crossover."""
        offspring = self.deap["cxOnePoint"](self._read_tree(first), self._read_tree(second))
        for tree, row in zip(offspring, (first, second), strict=True):
            self._write_tree(tree, row)

    def mutate_tree(self, row: Floats) -> None:
        """Apply shrink, subtree or point mutation."""
        tree, sample = self._read_tree(row), self.rng.random()
        if sample < _SHRINK_PROBABILITY:
            self._shrink_subtree(tree)
        elif sample < _SHRINK_PROBABILITY + _SUBTREE_PROBABILITY:
            self.deap["mutUniform"](
                tree, lambda pset, type_: self._generate_subtree(type_), self.primitives
            )
        else:
            self._mutate_node(tree)
        self._write_tree(tree, row)

    def check_types(self, row: Floats) -> None:
        """Reject a loaded tree that is ill-typed or uses an operator outside the function set."""
        expected_types: list[type] = [Boolean]
        for opcode, operand in iterate_nodes(row):
            node = self.nodes.get((opcode, operand))
            node_type = Real if opcode == CONSTANT else getattr(node, "ret", None)
            if node_type is not expected_types.pop():
                raise ProdsysError(
                    "the tree mixes truth values and numbers, or uses a disabled operator"
                )
            expected_types += getattr(node, "args", [])

    def _generate_subtree(self, node_type: type) -> list[Any]:
        """Generate a subtree of height 0 to 2; over numeric inputs, a Boolean is a comparison."""
        if node_type is Boolean and self.input_type is Real:
            left, right = self._generate_subtree(Real), self._generate_subtree(Real)
            return [self.nodes[LESS, 0], *left, *right]
        height = self.rng.choice(_HEIGHTS) if self.primitives.primitives[node_type] else 0
        nodes = self.deap["generate"](self.primitives, height, height, self._is_leaf, node_type)
        return [
            self._sample_leaf(node) if node.ret is Real and not node.arity else node
            for node in nodes
        ]

    def _is_leaf(self, height: int, depth: int) -> bool:
        return depth == height or self.rng.random() < depth / 2

    def _sample_leaf(self, terminal: Any) -> Any:
        """Return an input's `terminal`, or a constant from that input's distribution."""
        if self.rng.random() >= _CONSTANT_PROBABILITY:
            return terminal
        value = interpolate_quantiles(self.quantiles[terminal.value], self.rng.random())
        return gp.Terminal(float(f"{value:.3g}"), False, Real)

    def _shrink_subtree(self, tree: Any) -> None:
        """Replace a subtree by one of its operands. Unlike `gp.mutShrink`, include the root."""
        indices = [index for index, node in enumerate(tree) if node.arity and node.ret in node.args]
        if indices:
            index = self.rng.choice(indices)
            operand = tree.searchSubtree(index + 1)
            if tree[index].arity == 2 and self.rng.random() < 0.5:
                operand = tree.searchSubtree(operand.stop)
            tree[tree.searchSubtree(index)] = tree[operand]

    def _mutate_node(self, tree: Any) -> None:
        """Perturb a constant, or replace a node by another of the same type."""
        constants = [index for index, node in enumerate(tree) if id(node) not in self.encodings]
        if not constants or self.rng.random() < _REPLACEMENT_PROBABILITY:
            self.deap["mutNodeReplacement"](tree, self.primitives)
            return
        value = tree[index := self.rng.choice(constants)].value
        value += self.rng.gauss() * (abs(value) or 1) * 10 ** self.rng.uniform(_MIN_LOG_STEP, 0)
        tree[index] = gp.Terminal(float(f"{value:.4g}"), False, Real)

    def _read_tree(self, row: Floats) -> Any:
        return gp.PrimitiveTree(
            self.nodes.get((opcode, operand)) or gp.Terminal(operand, False, Real)
            for opcode, operand in iterate_nodes(row)
        )

    def _write_tree(self, tree: list[Any], row: Floats) -> bool:
        """Encode `tree` into `row` if it is within the size limit, and return whether it was."""
        if len(tree) > self.max_nodes:
            return False
        write_nodes([self.encodings.get(id(node)) or (CONSTANT, node.value) for node in tree], row)
        return True
