"""Inputs and actions that are ground facts about objects, such as ``on(a,b)``."""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import IntRows, Ints
from prodsys.core.errors import LimitError, ProdsysError, format_excerpt
from prodsys.core.validation import check_integer
from prodsys.environments.features import MAX_INPUTS, Input, Inputs

Fact = tuple[str, tuple[str, ...]]  # a relation and its arguments

MAX_ARITY = 3
MAX_BINDINGS = 500_000

_FACT_PATTERN = re.compile(r"\s*([^\W\d]\w*)\s*\(\s*(\w+(?:\s*,\s*\w+)*)?\s*\)\s*")


def parse_fact(text: object) -> Fact:
    """Split ``on(a,b)`` into its relation and its arguments."""
    if not (match := _FACT_PATTERN.fullmatch(str(text))):
        raise ProdsysError(f"{format_excerpt(text)} is not a fact such as on(a,b)")
    return match[1], tuple(re.findall(r"\w+", match[2] or ""))


def format_fact(relation: str, arguments: Iterable[str]) -> str:
    """Invert `parse_fact`."""
    return f"{relation}({','.join(arguments)})"


class World:
    """The vocabulary of a relational task.

    Every ground fact over distinct objects is an input bit. Every ground move is an action, and
    also an input bit that tells whether it is legal.

    Parameters
    ----------
    objects : sequence of str
        The object names.
    relations, moves : mapping of str to int
        The arity of each relation and of each move, at most 3.

    Attributes
    ----------
    inputs : Inputs
        The input bits, to pass to `Environment`.
    actions : tuple of str
        The actions, to pass to `Environment`.
    places : dict of str to ndarray
        ``places["on"][a, b]`` is the input index of a fact, or -1 if an object is repeated.

    Raises
    ------
    ProdsysError
        If a name is both a relation and a move, or there are over 100,000 ground facts.

    Examples
    --------
    >>> world = World(["a", "b"], {"on": 2}, {"lift": 1})
    >>> list(world.inputs.positions), world.actions
    (['on(a,b)', 'on(b,a)', 'lift(a)', 'lift(b)'], ('lift(a)', 'lift(b)'))
    """

    def __init__(
        self, objects: Sequence[str], relations: Mapping[str, int], moves: Mapping[str, int]
    ) -> None:
        self.objects, self.relations, self.moves = tuple(objects), dict(relations), dict(moves)
        if shared := relations.keys() & moves.keys():
            raise ProdsysError(f"{format_excerpt(min(shared))} is both a relation and a move")
        self.arities = self.relations | self.moves
        for name, arity in self.arities.items():
            parse_fact(format_fact(name, self.objects))  # validates the names
            check_integer(f"the arity of {name}", arity, 0, MAX_ARITY)
        fact_count = sum(math.perm(len(objects), arity) for arity in self.arities.values())
        if fact_count > MAX_INPUTS:
            raise LimitError(f"a world has at most {MAX_INPUTS:,} facts, got {fact_count:,}")
        self.places: dict[str, NDArray[np.int64]] = {}
        facts: list[str] = []
        for name, arity in self.arities.items():
            self.places[name] = np.full((len(objects),) * arity, -1)
            for arguments in itertools.permutations(range(len(objects)), arity):
                self.places[name][arguments] = len(facts)
                facts.append(format_fact(name, [objects[index] for index in arguments]))
        self.inputs = Inputs(Input(fact, bit=True) for fact in facts)
        self.actions = tuple(fact for fact in facts if fact.partition("(")[0] in moves)
        self.first_action_index = len(facts) - len(self.actions)  # among the inputs

    @staticmethod
    @functools.lru_cache(maxsize=16)
    def from_inputs(inputs: Inputs, moves: tuple[str, ...] = ()) -> "World":
        """Reconstruct a world from its inputs.

        Parameters
        ----------
        inputs : Inputs
            The `inputs` of a world.
        moves : tuple of str, optional
            The relations that are moves.

        Returns
        -------
        World

        Raises
        ------
        ProdsysError
            If no world has these inputs.
        """
        facts = [parse_fact(name) for name in inputs.positions]
        arities = {name: len(arguments) for name, arguments in facts}
        world = World(
            [*dict.fromkeys(name for _, arguments in facts for name in arguments)],
            {name: arity for name, arity in arities.items() if name not in moves},
            {name: arity for name, arity in arities.items() if name in moves},
        )
        if world.inputs != inputs:
            raise ProdsysError("the task's inputs and moves are not those of a World")
        return world

    def get_input_indices(self, relation: str, arguments: IntRows) -> Ints:
        """Look up the inputs of many facts of one relation.

        Parameters
        ----------
        relation : str
            The name of a relation or a move.
        arguments : ndarray of shape (fact_count, arity)
            Object indices.

        Returns
        -------
        ndarray of shape (fact_count,)
        """
        return np.broadcast_to(self.places[relation][tuple(arguments.T)], len(arguments))


@functools.lru_cache(maxsize=16)
def enumerate_bindings(object_count: int, variable_count: int) -> IntRows:
    """List the injective assignments of objects to variables, one a row, in lexicographic order."""
    if (binding_count := math.perm(object_count, variable_count)) > MAX_BINDINGS:
        raise LimitError(
            f"{variable_count} variables over {object_count} objects have more than "
            f"{MAX_BINDINGS:,} bindings"
        )
    bindings = list(itertools.permutations(range(object_count), variable_count))
    return np.array(bindings, dtype=np.int64).reshape(binding_count, variable_count)
