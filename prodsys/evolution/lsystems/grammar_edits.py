"""Helpers for editing the successors of bracketed grammars."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from numpy.random import Generator

from prodsys.lsystems.productions import Terms

Option = TypeVar("Option")


def choose_weighted(weights: Mapping[Option, float], rng: Generator) -> Option:
    """Return a key with a probability proportional to its value, faster than `Generator.choice`."""
    totals = list(accumulate(weights.values()))
    return list(weights)[bisect(totals, rng.random() * totals[-1])]


def find_branches(symbols: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and stop index of each branch, including its brackets."""
    starts = []
    for index, symbol in enumerate(symbols):
        if symbol == "[":
            starts.append(index)
        elif symbol == "]" and starts:
            yield starts.pop(), index + 1


def list_fragments(terms: Terms) -> list[slice]:
    """Return the slice of each branch, and then of each module other than a bracket."""
    symbols = [term.symbol for term in terms]
    modules = [
        (index, index + 1) for index, symbol in enumerate(symbols) if symbol not in ("[", "]")
    ]
    return [slice(*span) for span in [*find_branches(symbols), *modules]]


def list_deletions(terms: Terms) -> list[Terms]:
    """Return `terms` without one fragment, pair of brackets or pair of opposite turns."""
    results = []
    for fragment in list_fragments(terms):
        before, after = terms[: fragment.start], terms[fragment.stop :]
        results.append(Terms(before + after))
        if content := terms[fragment][1:-1]:
            results.append(Terms(before + content + after))
    for index in range(len(terms) - 1):
        if {terms[index].symbol, terms[index + 1].symbol} == {"+", "-"}:
            results.append(Terms(terms[:index] + terms[index + 2 :]))
    return results
