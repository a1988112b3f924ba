"""Compilation of a sequential pass to bytecode: for each letter, its rules are tried in order.

The program is the prologue, a FETCH, the epilogue and a HALT, followed by the code of each letter.
FETCH jumps to that code, which ends in an EMIT if a rule fires and in a KEEP if none does.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prodsys.core.expressions import Name, Number, make_call
from prodsys.core.expressions.statements import collect_assigned_names, walk_statements
from prodsys.lsystems.evaluation import collect_arguments
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.jitter import find_inheriting_offset
from prodsys.lsystems.namespace import SUBSYSTEM
from prodsys.lsystems.productions import Pattern, ProceduralRule, as_procedural
from prodsys.lsystems.rule_arrays import as_int_array
from prodsys.lsystems.sequential import bytecode
from prodsys.lsystems.sequential.bytecode import FINAL, Bytecode, Records
from prodsys.lsystems.sequential.expression_compiler import ExpressionCompiler
from prodsys.lsystems.sequential.passes import MAX_DEPTH, Block, Pass
from prodsys.lsystems.tokens import BRANCH_CHANGES, CUT
from prodsys.lsystems.word import MAX_LETTERS, Alphabet, Letter


class _Candidate(NamedTuple):
    priority: int
    rule_index: int  # in `Pass.rules`


class RuleCompiler(ExpressionCompiler):
    """Compiles a `Pass` for the words of `alphabet`; the result is the attribute `bytecode`."""

    def __init__(self, rule_pass: Pass, alphabet: Alphabet) -> None:
        super().__init__(rule_pass.namespace)
        self._pass, self._rules = rule_pass, [*map(as_procedural, rule_pass.rules)]
        self._codes = {letter: code for code, letter in enumerate(alphabet)}
        self._terms: list[tuple[int, int, int]] = []  # of TERM_DTYPE
        self._compile_block(rule_pass.prologue)
        fetch_address = self.emit(bytecode.FETCH)
        self.compile_expression(Number(0.0), bytecode.SUBSYSTEM_REGISTER)
        self._compile_block(rule_pass.epilogue)
        self.emit(bytecode.HALT)
        entries = self._compile_letters(alphabet)
        self._assign_fuel_costs(len(alphabet))

        rule_table, successors = self._build_rule_table()
        arities = np.zeros((2, MAX_LETTERS), np.uint32)  # row 1 is for the codes with FINAL
        arities[:, : len(alphabet)] = [arity for _, arity in alphabet]
        self.bytecode = Bytecode(
            instructions=np.array(self.instructions, bytecode.INSTRUCTION_DTYPE),
            entries=entries,
            rules=rule_table,
            terms=np.array(self._terms, bytecode.TERM_DTYPE),
            successors=np.array(successors, np.uint16),
            arities=arities.ravel(),
            branch_changes=as_int_array([BRANCH_CHANGES.get(symbol, 0) for symbol, _ in alphabet]),
            subsystem_changes=rule_pass.compute_subsystem_changes(alphabet),
            fetch_address=fetch_address,
            max_depth=rule_pass.max_depth or MAX_DEPTH,
            is_depth_error=rule_pass.max_depth is None,
            is_single_precision=rule_pass.recursive.is_single_precision,
        )

    def _assign_fuel_costs(self, letter_count: int) -> None:
        """Set the fuel cost of FETCH and KEEP, which is their operand `d`.

        *Fuel* is the approximate number of instructions that the machine runs before it pauses.
        Each fetched module costs the mean number of instructions per letter.
        """
        cost = self.address // max(letter_count, 1) + 1
        for address, instruction in enumerate(self.instructions):
            if instruction.opcode in (bytecode.FETCH, bytecode.KEEP):
                self.instructions[address] = instruction._replace(d=cost)

    def _compile_block(self, block: Block) -> None:
        self.owner = block.name
        self.compile_statements(block.statements)

    def _compile_letters(self, alphabet: Alphabet) -> NDArray[np.uint32]:
        """Compile the rules of each letter, and return their entry addresses."""
        first_index, productions = 0, {}
        for subsystem, grammar in self._pass.productions.items():
            productions[subsystem] = _group_rules(grammar, first_index)
            first_index += len(grammar.rules)
        recursive = _group_rules(self._pass.recursive, first_index)
        has_cuts = any(grammar.has_cuts for grammar in self._pass.productions.values())

        # An input module (row 0) tries the productions, and falls through to the recursive rules.
        # A module of a successor (row 1) enters at the recursive rules.
        code_count = 2 * MAX_LETTERS  # each letter has a code without FINAL, and one with it
        entries = np.full((2, code_count), bytecode.NO_RULES, np.uint32)
        for code, letter in enumerate(alphabet):
            start, (symbol, _) = self.address, letter
            if has_cuts and symbol == CUT:
                self.emit(bytecode.CUT)
            for subsystem, groups in productions.items():
                if letter in groups:
                    test = make_call("==", Name(SUBSYSTEM), Number(subsystem))
                    self.local_registers = {}
                    jumps = self.compile_test(test) if len(productions) > 1 else []
                    self._compile_candidates(groups[letter])
                    self.patch_jumps(*jumps)
            if letter in recursive:
                entries[1, code] = self.address
                self._compile_candidates(recursive[letter])
            if self.address > start:
                entries[0, code] = start
                self.emit(bytecode.KEEP)
        return entries

    def _compile_candidates(self, candidates: list[_Candidate]) -> None:
        """Compile one letter's rules in one grammar. If none fires, execution continues.

        Within a priority, each weighted rule that matches is proposed, and then one is chosen. A
        rule without a weight fires at once, unless a weighted one has been proposed.
        """
        exits = []
        for _, group in groupby(candidates, lambda candidate: candidate.priority):
            proposals: list[tuple[int, int, dict[str, int]]] = []
            for _, index in group:
                rule = self._rules[index]
                jumps = [self.emit(bytecode.SKIP)] if proposals and rule.weight is None else []
                jumps += self._compile_condition(rule)
                if rule.weight is None:
                    self._compile_successor(index)
                else:
                    weight = self.compile_expression(node := rule.get_weight_expression())
                    proposal = self.emit(bytecode.PROPOSE, weight, node=node)
                    proposals.append((index, proposal, self.local_registers))
                self.patch_jumps(*jumps)
            if proposals:
                exits.append(self.emit(bytecode.CHOOSE))
                jump = self.emit(bytecode.JUMP)  # to the next priority, if nothing was proposed
                for index, proposal, local_registers in proposals:
                    self.local_registers = local_registers
                    self.patch_jumps(proposal)
                    self._compile_successor(index)
                self.patch_jumps(jump)
        self.patch_jumps(*exits)

    def _compile_condition(self, rule: ProceduralRule) -> list[int]:
        """Compile a rule up to its guard, and return the jumps that are taken if it fails."""
        self.owner = rule
        pattern, jumps = rule.condition, []
        names = rule.list_local_names(self.namespace.variables)
        # `names` get consecutive registers, with the parameters in the order of matching:
        #   left context (nearest module first) | predecessor | right context | other locals
        # The parameters are listed from left to right, so only the left context is reordered.
        left_names = [str(name) for term in pattern.left[::-1] for name in term.arguments]
        names[: len(left_names)] = left_names
        first = self.allocate([0.0] * len(names))
        self.local_registers = {name: first + index for index, name in enumerate(names)}
        if len(pattern.letters) > 1:
            jumps.append(
                self.emit(bytecode.MATCH, first, len(self._terms), self._add_terms(pattern))
            )
        elif pattern.variables:
            self.emit(bytecode.BIND, first, len(pattern.variables))

        # A local variable whose assignment may be skipped starts at 0.
        nested = tuple(each for each, depth in walk_statements(rule.before + rule.after) if depth)
        other_locals = names[len(pattern.variables) :]
        for name in collect_assigned_names(nested):
            if name in other_locals:
                self.compile_expression(Number(0.0), self.local_registers[name])
        self.compile_statements(rule.before)
        return jumps + (self.compile_test(rule.guard) if rule.guard else [])

    def _add_terms(self, pattern: Pattern) -> int:
        """Append the terms of `pattern`, and return the new number of terms."""
        kinds = [(letter, bytecode.LEFT_TERM) for letter in pattern.left.letters[::-1]]
        kinds += [(letter, bytecode.PREDECESSOR_TERM) for letter in pattern.predecessor.letters]
        kinds += self._pass.recursive.list_right_terms(pattern)
        for (symbol, arity), kind in kinds:
            code = self._codes.get((symbol, arity), -1)  # no module matches an unknown letter
            self._terms.append((code, kind, arity))
        return len(self._terms)

    def _compile_successor(self, index: int) -> None:
        """Compile the successor's parameters into consecutive registers, and then its EMIT."""
        self.owner = rule = self._rules[index]
        self.compile_statements(rule.after)
        names = self.namespace.names | dict.fromkeys(self.local_registers)
        arguments = [*map(self.fold_constants, collect_arguments(rule.result, names))]
        first = self.allocate([getattr(argument, "value", 0.0) for argument in arguments])
        for register, argument in enumerate(arguments, first):
            if not isinstance(argument, Number):
                self.compile_expression(argument, register)
        self.emit(bytecode.EMIT, index, first)

    def _build_rule_table(self) -> tuple[Records, list[int]]:
        """Return `Bytecode.rules`, and the codes of all successors."""
        rewritten = {rule.condition.predecessor.letters[0] for rule in self._pass.recursive.rules}
        table, successors = np.empty(len(self._rules), bytecode.RULE_DTYPE), list[int]()
        production_count = len(self._rules) - len(self._pass.recursive.rules)
        for index, rule in enumerate(self._rules):
            letters, predecessor = rule.result.letters, rule.condition.predecessor
            is_recursive = index >= production_count
            is_rewritable: Sequence[bool] = [True] * len(letters)
            if is_recursive:
                is_rewritable = self._pass.is_recursive[index - production_count]
            record = table[index]
            record["predecessor_length"] = len(predecessor)
            record["predecessor_parameter_count"] = len(predecessor.arguments)
            record["successor_start"] = len(successors)
            record["successor_length"] = len(letters)
            record["successor_parameter_count"] = len(rule.result.arguments)
            record["inheriting_offset"] = find_inheriting_offset(rule)
            record["is_recursive"] = is_recursive
            record["is_revisited"] = not rewritten.isdisjoint(compress(letters, is_rewritable))
            for letter, may_rewrite in zip(letters, is_rewritable, strict=True):
                successors.append(self._codes[letter] + (0 if may_rewrite else FINAL))
        return table, successors


def _group_rules(grammar: Grammar, first_index: int) -> dict[Letter, list[_Candidate]]:
    """Return the rules of each letter, by decreasing priority and then in order."""
    groups, priorities = defaultdict(list), grammar.compute_priorities()
    for index in sorted(range(len(priorities)), key=lambda index: -priorities[index]):
        letter = grammar.rules[index].condition.predecessor.letters[0]
        groups[letter].append(_Candidate(priorities[index], first_index + index))
    return groups
