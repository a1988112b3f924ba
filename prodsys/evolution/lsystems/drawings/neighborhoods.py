"""The grammars that differ from a given one by a single edit, which the local search tries.

An *edge* is a symbol that draws a line (F or G), and an *apex* one that draws nothing (X, Y or Z).
A *shoot* is a turn followed by one or two symbols. See `genes` for the format of a grammar.
"""

import functools
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from prodsys.evolution.lsystems.drawings.expansion import SYMBOLS
from prodsys.evolution.lsystems.drawings.genes import (
    APEX_SYMBOLS,
    filter_candidates,
    format_turn,
    list_turn_counts,
    select_symbols,
    simplify_genes,
    split_genes,
)
from prodsys.evolution.lsystems.grammar_edits import find_branches

_MAX_SHOOT_TURN = 4
_MAX_STEM_TURN = 1  # of a shoot that is an edge and an apex
_MAX_CONNECTOR_TURN = 2  # before and after an edge between two apices of an axiom


class Site(NamedTuple):
    """A point between two genes of a successor, or at its start or end."""

    before: str  # all the genes on either side
    after: str
    predecessor: str
    vertex: int  # identifies the turtle's position: the index just after the last symbol drawn
    turn: int  # the net left turns since then


def list_sites(genes: str) -> list[Site]:
    """Return the sites of all successors that are not empty."""
    sites, start = [], genes.index("|") + 1
    for predecessor, successor in zip(SYMBOLS, genes.split("|")[1:], strict=True):
        vertex, turn, stack = start, 0, []
        # A site precedes each gene, so the appended separator gives the site at the end.
        terminated = f"{successor}|" if successor else ""
        for index, gene in enumerate(terminated, start):
            sites.append(Site(genes[:index], genes[index:], predecessor, vertex, turn))
            if gene in "+-":
                turn += 1 if gene == "+" else -1
            elif gene == "[":
                stack.append((vertex, turn))
            elif gene == "]":
                vertex, turn = stack.pop()
            else:
                vertex, turn = index + 1, 0
        start += len(successor) + 1
    return sites


@functools.lru_cache(maxsize=256)
def list_neighbors(genes: str) -> list[str]:
    """Return the grammars with one more shoot, one gene or branch less, or one other symbol."""
    edges, apices = (select_symbols(group, split_genes(genes)[1]) for group in ("FG", APEX_SYMBOLS))
    sites = list_sites(genes)
    neighbors = [*_generate_insertions(genes, sites, edges, apices)]
    neighbors += _generate_substitutions(sites, edges, apices)

    # Delete each branch, or only its brackets.
    for start, stop in find_branches(genes):
        for content in ("", genes[start + 1 : stop - 1]):
            neighbors.append(simplify_genes(genes[:start] + content + genes[stop:]))
    return filter_candidates((item for item in neighbors if not item.startswith("|")), genes)


def _generate_substitutions(sites: list[Site], edges: str, apices: str) -> Iterator[str]:
    """Yield the grammars with one turn or symbol deleted, or a symbol replaced within its kind."""
    for before, after, *_ in sites:
        gene, rest = after[:1], after[1:]
        if gene not in ("[", "]", "|", ""):
            replacements = next((group for group in (edges, apices) if gene in group), "")
            for replacement in ["", *replacements]:
                yield simplify_genes(before + replacement + rest)


def _generate_insertions(genes: str, sites: list[Site], edges: str, apices: str) -> Iterator[str]:
    """Yield the grammars with one more shoot: a branch, or an extension of a successor.

    Branches of the same symbols, vertex and heading draw the same lines, so only the shortest
    counts. That is `genes` itself if it already draws them. For example, ``F[+X]+F`` and ``F+[X]F``
    add the same branch to ``F+F``, and only the second is yielded.
    """
    edge_shoots = _list_shoots([*edges], _MAX_SHOOT_TURN)
    apex_shoots = _list_shoots([*edges, *apices], _MAX_SHOOT_TURN)
    apex_shoots += _list_shoots([f"F{apex}" for apex in apices], _MAX_STEM_TURN)
    # The key of a branch is (vertex, heading, symbols); the heading is in net left turns.
    shortest = {(site.vertex, site.turn, site.after[:1]): genes for site in sites}
    for before, after, predecessor, vertex, site_turn in sites:
        ends_branch, ends_successor = after.startswith("]"), after[:1] in ("|", "")
        for turn, symbols, shoot in apex_shoots if predecessor in APEX_SYMBOLS else edge_shoots:
            if ends_successor:
                yield before + shoot + after
            branched = before + shoot + after if ends_branch else f"{before}[{shoot}]{after}"
            heading = site_turn + turn
            key = vertex, heading, symbols
            if key not in shortest or len(branched) < len(shortest[key]):
                shortest[key] = branched
    yield from shortest.values()


def _list_shoots(contents: list[str], max_turn: int) -> list[tuple[int, str, str]]:
    """Return the turn, the symbols and the text of each shoot that has one of `contents`."""
    pairs = product(list_turn_counts(max_turn), contents)
    return [(turn, symbols, format_turn(turn) + symbols) for turn, symbols in pairs]


def list_longer_axioms(genes: str, max_turn: int) -> list[str]:
    """Return the grammars whose axiom continues with a turn and one more copy of a symbol."""
    axiom, successors = split_genes(genes)
    tails = [shoot for _, _, shoot in _list_shoots([*successors], max_turn)]
    if successors.get("F") == "F":  # the edges that connect the apices of a space-filling curve
        turns = [*map(format_turn, list_turn_counts(min(max_turn, _MAX_CONNECTOR_TURN)))]
        for first, second, apex in product(turns, turns, select_symbols(APEX_SYMBOLS, successors)):
            tails += [f"{first}F{second}{apex}", f"{first}F{second}F{apex}"]
    return filter_candidates((axiom + tail + genes[len(axiom) :] for tail in tails), genes)
