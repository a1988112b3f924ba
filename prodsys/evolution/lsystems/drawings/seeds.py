"""Random minimal plants, from which the search grows whole ones.

A seed is a trunk with at most one branch per rule, which is the least part of a plant that
determines its angle, scale and heading. An *apex* is a symbol that draws nothing itself, such as X.
The dictionaries map each option to its relative frequency.
"""

from itertools import pairwise
from typing import NamedTuple

from numpy.random import Generator

from prodsys.core.variants import choose_item
from prodsys.evolution.lsystems.drawings.genes import format_turn, join_genes, simplify_genes
from prodsys.evolution.lsystems.grammar_edits import choose_weighted

BRANCH_TURNS = {"": 2, "+": 3, "-": 3, "++": 1, "--": 1}

_INTERNODE_SUCCESSORS = {"FF": 14, "FFF": 1, "F": 1}  # of F, in a plant with apices
_APEX_STEPS = {4: 1, 5: 2, 6: 2, 7: 1}
_OPTIONAL_PART_PROBABILITY = 0.3
_FIRST_INDEX_PROBABILITY = 0.05  # that an insertion may precede the whole trunk


class Seed(NamedTuple):
    """A grammar that has no pose yet."""

    genes: str
    steps: int


def create_seed(rng: Generator) -> Seed:
    """Return a seed of a random family."""
    return choose_weighted(_FAMILIES, rng)(rng)


def _create_bent_edge(rng: Generator) -> Seed:
    """Return an edge rewriting such as ``F -> F+F-F``, whose bends show the angle."""
    # Choose the heading of each edge, in turns, and then the heading in which the successor ends.
    bend_count = choose_weighted({1: 1, 2: 2, 3: 2, 4: 1}, rng)
    headings = [0, *(choose_item([-1, 0, 1], rng) for _ in range(bend_count))]
    final_heading = choose_item([0, 0, 0, headings[-1], headings[-1], 1, -1], rng)
    turns = [after - before for before, after in pairwise([*headings, final_heading])]
    successor = "".join("F" + format_turn(turn) for turn in turns)
    step_counts = {2: 1, 3: 1} if final_heading else {3: 1, 4: 2, 5: 1}
    return Seed(join_genes("F", {"F": successor}), choose_weighted(step_counts, rng))


def _create_branched_edge(rng: Generator) -> Seed:
    """Return an edge rewriting such as ``F -> FF[-F]F``."""
    trunk = "F" * choose_weighted({2: 3, 3: 3, 4: 2, 5: 1}, rng)
    bends = choose_weighted({"": 5, "+-": 2, "+": 1, "-": 1}, rng)
    branch = (choose_weighted(BRANCH_TURNS, rng) or "-") + "F"
    if rng.random() < _OPTIONAL_PART_PROBABILITY:
        branch += choose_item(["F", "+F", "-F"], rng)
    successor = _insert_parts(trunk, [*bends, f"[{branch}]"], rng)
    if not bends:
        step_counts = {3: 2, 4: 1}
    elif bends == "+-":
        step_counts = {3: 1, 4: 2, 5: 1}
    else:  # the trunk curls, so an error in the angle grows with the steps
        step_counts = {2: 1, 3: 2}
    return Seed(join_genes("F", {"F": successor}), choose_weighted(step_counts, rng))


def _create_branched_apex(rng: Generator) -> Seed:
    """Return a plant such as ``X -> FF[+X]F``."""
    return _create_plant({"X": _create_branched_successor("X", rng)}, _APEX_STEPS, rng)


def _create_two_apices(rng: Generator) -> Seed:
    """Return a plant such as ``X -> F[+Y]F``, ``Y -> F[-X]``."""
    first = _create_branched_successor("Y", rng)
    second = _create_branched_successor(choose_item("XY", rng), rng)
    return _create_plant({"X": first, "Y": second}, _APEX_STEPS, rng)


def _create_inner_apex(rng: Generator) -> Seed:
    """Return a plant such as ``X -> FX+FX``, whose trunk continues after an apex."""
    trunk = choose_item(["FXF", "FXFX", "FXFX", "FXX", "FFXF", "FFXFX", "FXFF"], rng)
    bend_count = choose_weighted({0: 1, 1: 3, 2: 2}, rng)
    parts = [choose_item("+-", rng) for _ in range(bend_count)]
    if bend_count == 0 or rng.random() < 0.5:
        parts.append(f"[{choose_weighted(BRANCH_TURNS, rng) or '+'}X]")
    return _create_plant({"X": _insert_parts(trunk, parts, rng)}, {3: 1, 4: 2, 5: 2}, rng)


_FAMILIES = {
    _create_bent_edge: 15,
    _create_branched_edge: 27,
    _create_branched_apex: 18,
    _create_inner_apex: 25,
    _create_two_apices: 15,
}


def _create_plant(apex_rules: dict[str, str], step_counts: dict[int, int], rng: Generator) -> Seed:
    """Complete the rules of the apices with the axiom X, a rule for F and a step count."""
    genes = join_genes("X", {"F": choose_weighted(_INTERNODE_SUCCESSORS, rng), **apex_rules})
    return Seed(genes, choose_weighted(step_counts, rng))


def _create_branched_successor(apex: str, rng: Generator) -> str:
    """Return a trunk with an optional bend and one branch, which ends in `apex`."""
    trunk = "F" * choose_weighted({1: 3, 2: 3, 3: 2, 4: 1}, rng)
    turn, stem = choose_weighted(BRANCH_TURNS, rng) or "+", choose_weighted({"": 2, "F": 1}, rng)
    bends = [choose_item("+-", rng)] if rng.random() < _OPTIONAL_PART_PROBABILITY else []
    return _insert_parts(trunk, [*bends, f"[{turn}{stem}{apex}]"], rng)


def _insert_parts(trunk: str, parts: list[str], rng: Generator) -> str:
    """Insert each of `parts` at a random index, which is seldom the first."""
    items = list(trunk)
    for part in parts:
        index = choose_item(range(len(items)), rng)
        items.insert(index if rng.random() < _FIRST_INDEX_PROBABILITY else index + 1, part)
    return simplify_genes("".join(items))
