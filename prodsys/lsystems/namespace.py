"""The names that an L-system's expressions can use, and the static check of their uses."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error, prefix_errors
from prodsys.core.expressions import Call, Expression, Name
from prodsys.core.expressions.evaluator import (
    CONSTANTS,
    Function,
    Functions,
    Variables,
    check_expression,
)
from prodsys.core.expressions.nodes import INDEX
from prodsys.core.expressions.statements import (
    Assignment,
    ProcedureCall,
    Statement,
    Statements,
    walk_statements,
)
from prodsys.lsystems.declarations import MAX_ARRAY_RANK
from prodsys.lsystems.evaluation import RULE_FUNCTIONS, Constants, get_element
from prodsys.lsystems.functions import GraphicalFunction

SUBSYSTEM = "subsystem"  # the read-only name of the current module's subsystem
RESEED = "srand"  # the only procedure; once it is called, its argument is a variable of this name


@dataclass(frozen=True)
class Namespace:
    """Constants, global variables with their initial values, and graphical functions."""

    constants: Constants
    variables: Variables
    functions: Mapping[str, GraphicalFunction]
    has_subsystems: bool

    @cached_property
    def names(self) -> dict[str, None]:
        """The names that every expression can read, in order."""
        subsystem = [SUBSYSTEM] if self.has_subsystems else []
        return dict.fromkeys([*self.constants, *self.variables, *subsystem])

    @cached_property
    def callables(self) -> Functions:
        """The graphical functions and array indexing, for the NumPy evaluator."""
        functions = {name: Function(function) for name, function in self.functions.items()}
        indexing = Function(get_element, tuple(range(2, MAX_ARRAY_RANK + 2)))
        return functions | ({INDEX: indexing} if self.variables else {})

    def adopt_variables(self, values: Variables | None) -> Variables | None:
        """Return a word's variables for a run that continues it; None restarts the variables."""
        if not values or not self.variables:
            return None
        for name in (values.keys() | self.variables.keys()) - {RESEED}:
            is_shared = name in values and name in self.variables
            if not is_shared or np.shape(values[name]) != np.shape(self.variables[name]):
                raise ProdsysError(
                    f"start has other variables than this system, such as {name}; to discard "
                    "them, pass the word's text"
                )
        return {name: np.array(v, float) if np.ndim(v) else float(v) for name, v in values.items()}

    def check_expressions(
        self,
        expressions: Iterable[Expression],
        local_names: Collection[str] = (),
        builtins: Functions = RULE_FUNCTIONS,
    ) -> None:
        """Reject unknown names, wrong argument counts and wrong numbers of indices."""
        names, functions = self.names | dict.fromkeys(local_names), {**builtins, **self.callables}
        for expression in expressions:
            check_expression(expression, names, functions)
            if self.variables:
                self._check_indices(expression, local_names)

    def check_statements(
        self, statements: Statements, local_names: list[str], block_name: str = ""
    ) -> None:
        """Check `statements`, and append the local variables that they define to `local_names`."""
        for statement, _ in walk_statements(statements):
            with locate_statement(statement, block_name):
                if isinstance(statement, ProcedureCall):
                    self._check_procedure_call(statement.value, local_names)
                    continue
                self.check_expressions([statement.value], local_names)
                if isinstance(statement, Assignment):
                    self._check_target(statement.target, local_names)

    def _check_procedure_call(self, call: Call, local_names: list[str]) -> None:
        if call.function != RESEED:
            raise make_unknown_name_error("statement", call.function, [RESEED])
        if len(call.arguments) != 1:
            raise ProdsysError(f"{RESEED} takes 1 argument in {format_excerpt(call)}")
        self.check_expressions(call.arguments, local_names)

    def _check_target(self, target: Name | Call, local_names: list[str]) -> None:
        if isinstance(target, Name) and target.name not in [*local_names, *self.variables]:
            if target.name in {*self.names, *CONSTANTS, RESEED}:
                raise ProdsysError(
                    f"{target} is a constant or built in, so it cannot be assigned", target.name
                )
            local_names.append(target.name)
        self.check_expressions([target], local_names)

    def _check_indices(self, node: Expression, local_names: Collection[str]) -> None:
        """Check that each variable in `node` has as many indices as dimensions."""
        match node:
            case Name(name):
                self._check_rank(node, name, 0, local_names)
            case Call(function, arguments):
                if function == INDEX:  # the first argument is the array, and the rest its indices
                    array, arguments = arguments[0], arguments[1:]
                    self._check_rank(node, str(array), len(arguments), local_names)
                for argument in arguments:
                    self._check_indices(argument, local_names)

    def _check_rank(
        self, node: Expression, name: str, index_count: int, local_names: Collection[str]
    ) -> None:
        rank = 0 if name in local_names else np.ndim(self.variables.get(name, 0))
        if rank != index_count:
            kind = f"an array with {rank} {'index' if rank == 1 else 'indices'}"
            raise ProdsysError(
                f"{name} is {kind if rank else 'no array'}, got {format_excerpt(node)}", name
            )


def locate_statement(statement: Statement, block_name: str) -> AbstractContextManager[None]:
    """Return a context that prepends the line and block of `statement`, if it is in a block."""
    return prefix_errors(block_name and f"line {statement.line}, [{block_name}]")
