"""Conditions that are expression trees, varied by DEAP and matched by compiled code."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from prodsys.classifiers.conditions import Condition, parse_condition
from prodsys.classifiers.genetic_programming.callbacks import call_python
from prodsys.classifiers.genetic_programming.encoding import (
    AND,
    MAX_NODES,
    NODE_COUNT,
    NOT,
    OPCODES,
    ROW_WIDTH,
    check_expression_inputs,
    convert_to_expression,
    decode_tree,
    encode_tree,
    evaluate_tree,
    get_node,
    interpolate_quantiles,
    set_node,
)
from prodsys.classifiers.parts.interfaces import Conditions
from prodsys.classifiers.settings import Setup
from prodsys.core.arrays import FloatRows, Floats, IntRows
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import create_generator, next_below, next_uniform
from prodsys.core.validation import check_integer

_GENERATE, _CROSS, _MUTATE = range(3)  # the operations that compiled code requests from Python
_PROBE_COUNT = 512
_QUANTILE_COUNT = 17  # per input
_SEED_COUNT = 2**30
_LOGICAL_OPERATORS = ("!", "&&", "||")


class Trees(Conditions):
    """Conditions that are Boolean or arithmetic expression trees, after Lanzi's XCSL.

    Subsumption is decided on 512 fixed probe inputs, sampled from the distribution of each input.
    A tree subsumes another if it matches all of the other's probes, and either more probes or the
    same ones with no more nodes.

    Parameters
    ----------
    operators : str or iterable of str, optional
        A subset of ``! && || < + - *``; by default all that suit the inputs. ``!``, ``&&`` and, for
        numeric inputs, ``<`` are always included.
    max_nodes : int, default 21
        The maximum size of a tree, from 4 to 63.

    Raises
    ------
    ProdsysError
        If an operator is unknown or `max_nodes` is out of range.
    """

    max_nodes: int
    mean_term_count: float  # in a covering rule
    mutation_rate: float
    quantiles: FloatRows  # per input; those of a uniform distribution if there is no sample
    probes: FloatRows
    probe_matches: IntRows  # per rule, one bit per probe
    stack: Floats
    new_term: Floats
    # The Python callback takes its arguments from these fields.
    _operation: int
    _first_rule: int
    _second_rule: int
    _operator_seed: int
    callback_id: int
    optional_saved = ("quantiles",)  # absent from format 1

    def __init__(self, operators: Iterable[str] | str | None = None, max_nodes: int = 21) -> None:
        self.operators = operators if isinstance(operators, str) else " ".join(operators or ())
        self.max_nodes = check_integer("max_nodes", max_nodes, 4, MAX_NODES)
        if unknown := set(self.operators.split()) - OPCODES.keys():
            raise make_unknown_name_error("operator", min(unknown), OPCODES)

    @property
    def saved(self) -> tuple[str, ...]:  # type: ignore[override]
        return "operators", "max_nodes", *(() if self.inputs.are_bits else self.optional_saved)

    def prepare(self, setup: Setup) -> None:
        self.inputs, self.mutation_rate = setup.condition_inputs, setup.settings.mutation
        check_expression_inputs(self.inputs)
        self.mean_term_count = setup.settings.specificity * len(self.inputs)
        levels = np.linspace(0, 1, _QUANTILE_COUNT)
        ranges = [(feature.low, feature.high) for feature in self.inputs]
        self.quantiles = np.array([low + levels * (high - low) for low, high in ranges])
        if not self.inputs.are_bits and len(sample := setup.sample_inputs()):
            self.quantiles = np.quantile(sample, levels, axis=0, method="nearest").T
        self.allocate(ROW_WIDTH)
        self.probe_matches = np.zeros((len(self.words), _PROBE_COUNT // 64), dtype=np.int64)
        self.stack, self.new_term = np.zeros((2, ROW_WIDTH))
        self.restored()

    def restored(self) -> None:
        from prodsys.classifiers.genetic_programming.operators import TreeOperators  # loads DEAP

        Trees(self.operators, self.max_nodes)  # validates loaded values
        self.operators = self._complete_function_set()
        if not np.isfinite(self.quantiles).all():
            raise ProdsysError("condition_quantiles must be finite")
        self.probes = self._sample_probes()
        self._variation = TreeOperators(
            self.operators.split(), self.max_nodes, self.quantiles, self.inputs.are_bits
        )
        self._callback = self._handle_request  # the reference keeps `callback_id` valid
        self.callback_id = id(self._callback)

    def _complete_function_set(self) -> str:
        """Return `operators` with the required ones, in a canonical order."""
        allowed = _LOGICAL_OPERATORS if self.inputs.are_bits else tuple(OPCODES)
        required = {"!", "&&"} if self.inputs.are_bits else {"!", "&&", "<"}
        symbols = required.union(self.operators.split() or allowed)
        if not symbols <= set(allowed):
            raise ProdsysError(f"trees over bits allow {' '.join(allowed)}, not {self.operators}")
        return " ".join(symbol for symbol in allowed if symbol in symbols)

    def _sample_probes(self) -> FloatRows:
        """Sample with a fixed seed, which gives the same probes after loading."""
        uniforms = create_generator(0).random((_PROBE_COUNT, len(self.inputs)))
        if self.inputs.are_bits:
            return uniforms.round()
        return np.transpose([*map(interpolate_quantiles, self.quantiles, uniforms.T)])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_variation": None, "_callback": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "inputs" in state:
            self.restored()

    def _handle_request(self) -> None:
        """Run the operator that `_call_operator` has requested."""
        self._variation.rng.seed(self._operator_seed)
        if self._operation == _GENERATE:
            self._variation.generate_tree(self.new_term)
        elif self._operation == _CROSS:
            first, second = self.numbers[self._first_rule], self.numbers[self._second_rule]
            self._variation.cross_trees(first, second)
        else:
            self._variation.mutate_tree(self.numbers[self._first_rule])

    def describe(self, rule: int) -> Condition:
        # Reparsing gives the condition that loading the text would, which may be clauses.
        return parse_condition(str(decode_tree(self.numbers[rule], self.inputs)), self.inputs)

    def state(self, rule: int) -> list[float]:
        return []

    def restore(self, rule: int, written: Any, state: list[float]) -> None:
        self.numbers[rule] = encode_tree(convert_to_expression(written.condition), self.inputs)
        self._variation.check_types(self.numbers[rule])

    @verb
    def holds(self, rule: int, inputs: Floats) -> bool:
        return evaluate_tree(self.numbers[rule], inputs, self.stack)

    @verb
    def admit(self, rule: int) -> None:
        # Record which probes the rule matches, for `subsumes`.
        for word in range(self.probe_matches.shape[1]):
            bits = 0
            for bit in range(64):
                bits |= self.holds(rule, self.probes[64 * word + bit]) << bit
            self.probe_matches[rule, word] = bits

    @verb
    def cover(self, rule: int, inputs: Floats) -> None:
        for index in range(ROW_WIDTH):
            self.numbers[rule, index] = 0.0
        while not self.numbers[rule, NODE_COUNT]:
            _add_term(self, rule, inputs)
        # After the first term, add `mean_count - 1` on average.
        mean_count = min(self.mean_term_count, MAX_NODES)
        for _ in range(int(mean_count - next_uniform(self.population.draws))):
            _add_term(self, rule, inputs)

    @verb
    def mutate(self, rule: int, inputs: Floats) -> None:
        if next_uniform(self.population.draws) < 2 * self.mutation_rate:
            _call_operator(self, _MUTATE, rule, rule)
        if next_uniform(self.population.draws) < self.mutation_rate:
            _add_term(self, rule, inputs)
        self.admit(rule)  # subsumption needs the offspring's probe matches

    @verb
    def cross(self, first: int, second: int) -> None:
        _call_operator(self, _CROSS, first, second)

    @verb
    def subsumes(self, general: int, special: int) -> bool:
        matches, is_more_general = self.probe_matches, False
        for word in range(matches.shape[1]):
            if matches[special, word] & ~matches[general, word]:
                return False
            is_more_general |= matches[special, word] != matches[general, word]
        node_counts = self.numbers[:, NODE_COUNT]
        return is_more_general or node_counts[general] <= node_counts[special]


@inner
def _call_operator(part: Trees, operation: int, first: int, second: int) -> None:
    """Run a DEAP operator in Python, seeded from the learner's generator."""
    part._operation, part._first_rule, part._second_rule = operation, first, second
    part._operator_seed = next_below(part.population.draws, _SEED_COUNT)
    call_python(part.callback_id)


@inner
def _add_term(part: Trees, rule: int, inputs: Floats) -> None:
    """Conjoin a random term, negated if it is false for `inputs`, if the size limit allows."""
    _call_operator(part, _GENERATE, rule, rule)
    row, term = part.numbers[rule], part.new_term
    old_size, term_size = int(row[NODE_COUNT]), int(term[NODE_COUNT])
    needs_and, needs_not = old_size > 0, not evaluate_tree(term, inputs, part.stack)
    term_start = int(needs_and) + int(needs_not)
    if term_start + term_size + old_size > part.max_nodes:
        return

    # In prefix order the result is AND, NOT, the term and the old tree.
    _copy_nodes(row, row, term_start + term_size)
    _copy_nodes(term, row, term_start)
    if needs_and:
        set_node(row, 0, AND, 0.0)
    if needs_not:
        set_node(row, term_start - 1, NOT, 0.0)
    row[NODE_COUNT] = term_start + term_size + old_size


@inner
def _copy_nodes(source: Floats, target: Floats, first_node: int) -> None:
    """Copy a tree to the nodes of `target` from `first_node` on. The two rows may be the same."""
    for node in range(int(source[NODE_COUNT]) - 1, -1, -1):
        opcode, operand = get_node(source, node)
        set_node(target, first_node + node, opcode, operand)
