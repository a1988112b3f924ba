"""The reference implementation of a sequential pass, in plain Python.

It defines the semantics. `machine` runs the same pass as bytecode and is tested against it.
"""

import math
from collections import ChainMap
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from prodsys.core.errors import EvaluationError, format_excerpt
from prodsys.core.expressions import Call, Expression, Name, Number
from prodsys.core.expressions.evaluator import CONSTANTS, Value
from prodsys.core.expressions.statements import (
    Assignment,
    Conditional,
    Loop,
    ProcedureCall,
    Statements,
)
from prodsys.core.limits import check_limit
from prodsys.core.randomness import StepRng, derive_key, next_uniform
from prodsys.core.selection import Match, select_by_roulette
from prodsys.lsystems.evaluation import (
    PURE_FUNCTIONS,
    RANDOM_FUNCTIONS,
    collect_arguments,
    convert_indices,
    instantiate_modules,
    round_parameters,
)
from prodsys.lsystems.grammar import Grammar, Modules
from prodsys.lsystems.jitter import (
    JITTER_STREAM,
    KEY_SHIFT,
    derive_jitter_key,
    find_inheriting_offset,
)
from prodsys.lsystems.namespace import RESEED, SUBSYSTEM, locate_statement
from prodsys.lsystems.productions import ProceduralRule, as_procedural
from prodsys.lsystems.sequential import sampling
from prodsys.lsystems.sequential.passes import (
    MAIN_SYSTEM,
    Block,
    Pass,
    apply_stored_seed,
    check_decomposition_depth,
    expand_short_circuit,
)
from prodsys.lsystems.tokens import BRANCH_CHANGES, CUT
from prodsys.lsystems.word import Word, encode_word

Locals = dict[str, float]


class _Selection(NamedTuple):
    rule_index: int
    local_values: Locals


@dataclass
class _Frame:
    """The input word or a successor, and the position of its next module."""

    modules: Modules
    keys: list[int]
    is_recursive: list[bool]
    depth: int  # the number of recursive rules that led to it
    position: int = 0


class ReferencePass:
    """One execution of a `Pass` on one word."""

    def __init__(self, rule_pass: Pass, word: Word, rng: StepRng) -> None:
        self._pass, self._word, rng = rule_pass, word, apply_stored_seed(word, rng)
        self._variables = deepcopy(dict(word.variables or rule_pass.namespace.variables))
        self._read_only = {**CONSTANTS, SUBSYSTEM: 0.0, **rule_pass.namespace.constants}
        self._rng_state = np.array([rng.derive_key(), 0])
        self._jitter_stream, self._samples_by_key = rng.derive_key(JITTER_STREAM), False
        keys = [0] * len(word) if word.jitter_keys is None else word.jitter_keys.tolist()
        self._input = _Frame(list(word), keys, [True] * len(word), 0)
        self._subsystems = rule_pass.find_subsystems(word)
        self._root = range(0)  # the modules of the input word that are being rewritten
        self._iteration_count, self._fired = 0, list[Match]()

    def run(self) -> tuple[Word, list[Match]]:
        """Return the next word, and each rule that fired with its ancestor's position."""
        has_keys = self._word.jitter_keys is not None
        self._samples_by_key = has_keys and self._pass.samples_by_key
        with np.errstate(all="ignore"):
            self._execute_block(self._pass.prologue)
            output = [*self._iter_output()]
            self._execute_block(self._pass.epilogue)
        word = encode_word((frame.modules[index] for frame, index in output), self._word.alphabet)
        keys = np.array([frame.keys[index] for frame, index in output], np.uint32)
        word = replace(word, jitter_keys=keys if has_keys else None)
        return replace(word, variables=self._variables or None), self._fired

    # Rewriting

    def _iter_output(self) -> Iterator[tuple[_Frame, int]]:
        """Rewrite depth first, and yield the frame and the position of each module that is kept."""
        stack, length = [self._input], 0
        while stack:
            frame = stack[-1]
            if frame.position == len(frame.modules):
                stack.pop()
            elif frame is self._input and self._skip_cut_branch():
                continue
            elif successor := self._rewrite_module(frame):
                stack.append(successor)
            else:
                yield frame, frame.position
                frame.position, length = frame.position + 1, length + 1
                check_limit("modules", length, "the word")
        self._enter_subsystem(MAIN_SYSTEM)

    def _rewrite_module(self, frame: _Frame) -> _Frame | None:
        """Return the successor of the next module of `frame`, or None if no rule fires."""
        grammars: list[Grammar] = []
        if frame is self._input:
            self._enter_subsystem(subsystem := int(self._subsystems[frame.position]))
            if subsystem in self._pass.productions:
                grammars.append(self._pass.productions[subsystem])
        if frame.is_recursive[frame.position] and frame.depth != self._pass.max_depth:
            grammars.append(self._pass.recursive)
        if self._samples_by_key:  # a successor may inherit its parent's key, but not its depth
            self._rng_state[0] = derive_key(self._jitter_stream, frame.depth)
            self._rng_state[1] = frame.keys[frame.position] << KEY_SHIFT
        for grammar in grammars:
            if selection := self._select_rule(grammar, frame):
                return self._fire_rule(grammar, selection, frame)
        return None

    def _enter_subsystem(self, number: int) -> None:
        if self._pass.subsystem_numbers:  # otherwise, a constant may have this name
            self._read_only[SUBSYSTEM] = float(number)

    def _skip_cut_branch(self) -> bool:
        """Skip to the end of the branch or subsystem if the next module is a cut."""
        frame, main = self._input, self._pass.productions.get(MAIN_SYSTEM)
        if not (main and main.has_cuts and frame.modules[frame.position].symbol == CUT):
            return False
        subsystem_changes = self._pass.compute_subsystem_changes(self._word.alphabet)
        branch_depth = subsystem_depth = 0
        for position in range(frame.position, len(frame.modules)):
            branch_depth += BRANCH_CHANGES.get(frame.modules[position].symbol, 0)
            if branch_depth == 0:  # a subsystem cannot end the cut within a side branch
                subsystem_depth += subsystem_changes[self._word.codes[position]]
            if branch_depth < 0 or subsystem_depth < 0:
                break
            frame.position += 1
        return True

    def _select_rule(self, grammar: Grammar, frame: _Frame) -> _Selection | None:
        """Try the rules by priority, and run their statements up to the guard and the weight."""
        priorities = grammar.compute_priorities()
        candidates, weights = list[_Selection](), list[float]()
        for index in sorted(range(len(priorities)), key=lambda index: -priorities[index]):
            rule = grammar.rules[index]
            # Once a weighted rule matches, only weighted rules of its priority compete.
            if candidates and (
                rule.weight is None or priorities[index] != priorities[candidates[0].rule_index]
            ):
                continue
            rule = as_procedural(rule)
            if (local_values := self._match_rule(grammar, rule, frame)) is None:
                continue
            with rule.to_rule_text().prefix_errors():
                self._execute(rule.before, local_values)
                if rule.guard and not self._evaluate_finite(rule.guard, local_values):
                    continue
                if rule.weight is None:
                    return _Selection(index, local_values)
                weights.append(self._evaluate_finite(rule.get_weight_expression(), local_values))
                if weights[-1] < 0:
                    raise EvaluationError(f"the weight is negative: {weights[-1]:g}")
                candidates.append(_Selection(index, local_values))
        choice = select_by_roulette(weights, next_uniform(self._rng_state)) if weights else None
        return None if choice is None else candidates[choice]

    def _match_rule(self, grammar: Grammar, rule: ProceduralRule, frame: _Frame) -> Locals | None:
        """Return the initial local variables of `rule`, or None if its left side does not match."""
        span = range(frame.position, frame.position + len(rule.condition.predecessor))
        # A successor's contexts are those of its ancestors in the input word.
        root = span if frame is self._input else self._root
        predecessor = frame.modules[span.start : span.stop]
        matched = grammar.match_pattern(rule.condition, predecessor, self._input.modules, root)
        if not matched:
            return None
        values = [value for module in matched for value in module.parameters]
        names = rule.list_local_names(self._variables)
        return dict.fromkeys(names, 0.0) | dict(zip(names, values, strict=False))

    def _fire_rule(self, grammar: Grammar, selection: _Selection, frame: _Frame) -> _Frame:
        """Advance `frame` past the predecessor, and return the frame of the successor."""
        index, local_values = selection
        rule, parent_key = as_procedural(grammar.rules[index]), frame.keys[frame.position]
        with rule.to_rule_text().prefix_errors():
            self._execute(rule.after, local_values)
            arguments = collect_arguments(rule.result, self._pass.namespace.names | local_values)
            values = np.array([self._evaluate_finite(each, local_values) for each in arguments])
            if grammar.is_single_precision:
                round_parameters(values)
        start, frame.position = frame.position, frame.position + len(rule.condition.predecessor)
        if frame is self._input:
            self._root = range(start, frame.position)
        self._fired.append(Match(grammar.rules[index], self._root.start))
        is_recursive, depth = [True] * len(rule.result), frame.depth
        if grammar is self._pass.recursive:
            is_recursive, depth = list(self._pass.is_recursive[index]), depth + 1
            if self._pass.max_depth is None:
                with rule.to_rule_text().prefix_errors():
                    check_decomposition_depth(depth)
            self._count_iteration()
        stream_key, inheriting_offset = self._jitter_stream ^ depth, find_inheriting_offset(rule)
        keys = [
            derive_jitter_key(stream_key, parent_key, offset, inheriting_offset)
            for offset in range(len(rule.result))
        ]
        return _Frame(instantiate_modules(rule.result, list(values)), keys, is_recursive, depth)

    # Statements and expressions

    def _count_iteration(self) -> None:
        self._iteration_count += 1
        check_limit("loop_iterations", self._iteration_count, "the step")

    def _execute_block(self, block: Block) -> None:
        self._execute(block.statements, {}, block.name)

    def _execute(self, statements: Statements, local_values: Locals, block_name: str = "") -> None:
        def evaluate(expression: Expression) -> float:
            with locate_statement(statement, block_name):
                return self._evaluate_finite(expression, local_values)

        for statement in statements:
            match statement:
                case Assignment(Name(name), value):
                    scope = local_values if name in local_values else self._variables
                    scope[name] = evaluate(value)
                case Assignment(Call(_, (array, *indices)), value):
                    number, values = evaluate(value), self._variables[str(array)]
                    index_values = [*map(evaluate, indices)]
                    with locate_statement(statement, block_name):
                        values[convert_indices(values, index_values)] = number
                case ProcedureCall(Call(_, (seed,))):
                    self._variables[RESEED] = sampling.reseed(self._rng_state, evaluate(seed))
                    self._samples_by_key = False
                case Conditional(test, body, alternative):
                    self._execute(body if evaluate(test) else alternative, local_values, block_name)
                case Loop(test, body):
                    while evaluate(test):
                        self._execute(body, local_values, block_name)
                        self._count_iteration()

    def _evaluate_finite(self, expression: Expression, local_values: Locals) -> float:
        if not math.isfinite(value := float(self._evaluate(expression, local_values))):
            cause = "undefined" if math.isnan(value) else "infinite"
            raise EvaluationError(f"{format_excerpt(expression)} is {cause}")
        return value

    def _evaluate(self, node: Expression, local_values: Locals) -> Value:
        if isinstance(node, Number):
            return node.value
        if isinstance(node, Name):
            return ChainMap(local_values, self._variables, self._read_only)[node.name]
        if node.function in ("if", "&&", "||"):
            test, if_true, if_false = expand_short_circuit(node)
            is_true = self._evaluate_finite(test, local_values)
            return self._evaluate(if_true if is_true else if_false, local_values)
        values = [self._evaluate(argument, local_values) for argument in node.arguments]
        if node.function in RANDOM_FUNCTIONS:
            function = RANDOM_FUNCTIONS.index(node.function)
            return sampling.sample_function(function, values[0], values[-1], self._rng_state)
        return {**PURE_FUNCTIONS, **self._pass.namespace.callables}[node.function].apply(*values)
