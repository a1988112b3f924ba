"""The description of one pass over a word, which the reference and the compiler both read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prodsys.core.arrays import Int32Array, IntArray
from prodsys.core.errors import EvaluationError, LimitError
from prodsys.core.expressions import Call, Expression, Number, format_number, make_call
from prodsys.core.expressions.statements import Statements
from prodsys.core.randomness import StepRng
from prodsys.lsystems.grammar import Grammar
from prodsys.lsystems.namespace import RESEED, Namespace
from prodsys.lsystems.productions import Production
from prodsys.lsystems.rewriting import compute_parameter_offsets
from prodsys.lsystems.word import Alphabet, Word

MAIN_SYSTEM = 0  # the subsystem number of the modules outside all subsystems
SUBSYSTEM_START = "?"  # with parameters, of which the first is the subsystem's number
MAX_DEPTH = 100_000  # of a decomposition without a `decomposition_depth`


class Block(NamedTuple):
    """Statements outside the rules, with the name of their section."""

    name: str = ""
    statements: Statements = ()


class Pass(NamedTuple):
    """A derivation step, or the interpretation of a word.

    Each module is rewritten by a production, if one matches. Each resulting module is at once
    rewritten by the recursive rules, and so on, before the next module is visited.
    """

    namespace: Namespace
    productions: Mapping[int, Grammar]  # by subsystem number
    recursive: Grammar  # the decomposition or interpretation rules
    is_recursive: Sequence[Sequence[bool]]  # whether each module of their successors is revisited
    max_depth: int | None  # where the recursion stops; None makes a deep one an error
    subsystem_end: str
    subsystem_numbers: frozenset[int]
    prologue: Block = Block()
    epilogue: Block = Block()
    samples_by_key: bool = False  # whether a module's jitter key selects its random samples

    @property
    def rules(self) -> list[Production]:
        """All rules, in the order of their fire counts."""
        grammars = [*self.productions.values(), self.recursive]
        return [rule for grammar in grammars for rule in grammar.rules]

    def compute_subsystem_changes(self, alphabet: Alphabet) -> IntArray:
        """Return 1 for each letter that opens a subsystem, -1 for one that closes it, or 0."""
        changes = np.zeros(len(alphabet), np.int64)
        for code, (symbol, arity) in enumerate(alphabet if self.subsystem_numbers else ()):
            if symbol == SUBSYSTEM_START and arity:
                changes[code] = 1
            elif symbol == self.subsystem_end and not arity:
                changes[code] = -1
        return changes

    def find_subsystems(self, word: Word) -> Int32Array:
        """Return each module's subsystem. An opening module is outside it, a closing one inside."""
        changes = self.compute_subsystem_changes(word.alphabet).astype(np.int8)[word.codes]
        boundaries = np.flatnonzero(changes)
        offsets = compute_parameter_offsets(word)[boundaries]

        # The boundaries divide the word into runs of modules that are in one subsystem.
        open_numbers, run_numbers = [MAIN_SYSTEM], [MAIN_SYSTEM]
        for change, offset in zip(changes[boundaries].tolist(), offsets, strict=True):
            if change > 0:
                open_numbers.append(self._check_subsystem_number(word.parameters[offset]))
            elif len(open_numbers) > 1:
                open_numbers.pop()
            run_numbers.append(open_numbers[-1])
        run_lengths = np.diff([0, *(boundaries + 1), len(word)])
        return np.repeat(np.array(run_numbers, np.int32), run_lengths)

    def _check_subsystem_number(self, number: float) -> int:
        if number not in self.subsystem_numbers:
            raise EvaluationError(
                f"?({format_number(number)}) names no subsystem; the subsystems are "
                + ", ".join(map(str, sorted(self.subsystem_numbers)))
            )
        return int(number)


def check_decomposition_depth(depth: int) -> None:
    """Raise `LimitError` if a decomposition without a `decomposition_depth` is too deep."""
    if depth > MAX_DEPTH:
        raise LimitError(
            f"the decomposition does not end within {MAX_DEPTH:,} levels; add a guard that ends "
            "it, or set `decomposition_depth`"
        )


def apply_stored_seed(word: Word, rng: StepRng) -> StepRng:
    """Return `rng`, with the seed of the last ``srand`` statement if there was one."""
    return rng._replace(seed=int((word.variables or {}).get(RESEED, rng.seed)))


def expand_short_circuit(node: Call) -> tuple[Expression, ...]:
    """Return the test and the two branches of ``if``, ``&&`` or ``||``; one branch is evaluated."""
    if node.function == "if":
        return node.arguments
    left, right = node.arguments[0], make_call("!=", node.arguments[1], Number(0.0))
    return (left, right, Number(0.0)) if node.function == "&&" else (left, Number(1.0), right)
