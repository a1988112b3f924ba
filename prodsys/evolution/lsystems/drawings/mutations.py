"""Mutations of a grammar that keep it on the picture's lines.

Each proposes edits of the genes, and returns the fittest in the parent's pose, or None if it does
not apply or no edit fits. An *apex* is a symbol that draws nothing itself, such as X.
"""

import functools

from numpy.random import Generator

from prodsys.core.variants import choose_item
from prodsys.evolution.lsystems.drawings.centerlines import CANDIDATE_ANGLES
from prodsys.evolution.lsystems.drawings.genes import (
    APEX_SYMBOLS,
    filter_candidates,
    join_genes,
    scale_internodes,
    select_symbols,
    simplify_genes,
    split_genes,
)
from prodsys.evolution.lsystems.drawings.placement import Fields
from prodsys.evolution.lsystems.drawings.poses import (
    PosedGrammar,
    extract_apex_copy,
    select_best_grammar,
)
from prodsys.evolution.lsystems.drawings.seeds import BRANCH_TURNS
from prodsys.evolution.lsystems.grammar_edits import choose_weighted, find_branches

_MAX_PRUNED_COUNT = 3
_NEW_SYMBOL_PROBABILITY = 0.3  # that a free symbol may take over occurrences of another
_REUSED_APEX_PROBABILITY = 0.7  # that a new rule replaces that of an apex
_APEX_CANDIDATE_COUNT = 150
_MAX_TRUNK_LENGTH = 8  # less one for each apex symbol, which keeps the enumeration small
_SHORT_TRUNK_COUNT = 800  # all of these are tried
_LONG_TRUNK_STRIDE = 12  # one in this many of the longer trunks is tried


def select_child(
    candidates: list[str], parent: PosedGrammar, fields: Fields
) -> PosedGrammar | None:
    """Return the fittest candidate other than `parent`, in its pose, if any covers some lines."""
    if not (candidates := filter_candidates(candidates, parent.genes)):
        return None
    best = select_best_grammar(candidates, parent.pose, fields)
    return best if best.coverage > 0 else None


def prune_branches(grammar: PosedGrammar, rng: Generator, fields: Fields) -> PosedGrammar | None:
    """Remove a few random branches."""
    genes = grammar.genes
    for _ in range(rng.integers(1, _MAX_PRUNED_COUNT + 1)):
        if branches := list(find_branches(genes)):
            start, stop = choose_item(branches, rng)
            genes = simplify_genes(genes[:start] + genes[stop:])
    return select_child([genes], grammar, fields)


def duplicate_rule(grammar: PosedGrammar, rng: Generator, fields: Fields) -> PosedGrammar | None:
    """Copy one symbol's rule to another symbol, which takes over some of its occurrences.

    If that symbol was free, the drawing is unchanged, but the two rules can then diverge.
    """
    axiom, successors = split_genes(grammar.genes)
    group = APEX_SYMBOLS if "X" in grammar.genes or "Y" in grammar.genes else "FG"
    if not (used := select_symbols(group, successors)):
        return None
    source = choose_item(used, rng)

    # The target is another used symbol or, sometimes or if there is none, a free one.
    free_count = 1 if len(used) == 1 else 0
    if rng.random() < _NEW_SYMBOL_PROBABILITY:
        free_count += 1
    target = choose_item(group[: len(used) + free_count].replace(source, ""), rng)

    successors[target] = successors[source]
    for symbol in (*used, target):
        successors[symbol] = "".join(
            choose_item([source, target], rng) if gene == source else gene
            for gene in successors[symbol]
        )
    return select_child([join_genes(axiom, successors)], grammar, fields)


def add_apex(grammar: PosedGrammar, rng: Generator, fields: Fields) -> PosedGrammar | None:
    """Give an apex a new, minimal rule, and try it at random indices of the other rules."""
    axiom, successors = split_genes(grammar.genes)
    used = [symbol for symbol in APEX_SYMBOLS if symbol in successors]
    free = [symbol for symbol in APEX_SYMBOLS if symbol not in successors]
    if not used:
        return None
    if not free or (len(used) > 1 and rng.random() < _REUSED_APEX_PROBABILITY):
        apex = choose_item([symbol for symbol in used if symbol != axiom[0]], rng)
    else:
        apex = free[0]

    candidates, other_apices = [], [symbol for symbol in used if symbol != apex]
    for _ in range(_APEX_CANDIDATE_COUNT):
        predecessor = choose_item(other_apices, rng)
        index = choose_item(range(len(successors[predecessor]) + 1), rng)
        before, after = successors[predecessor][:index], successors[predecessor][index:]
        if after[:1] in used:  # replace that apex
            successor = before + apex + after[1:]
        else:
            successor = f"{before}[{choose_weighted(BRANCH_TURNS, rng)}{apex}]{after}"
        new_rules = {predecessor: successor, apex: choose_weighted({"F": 2, "FF": 1}, rng)}
        candidates.append(join_genes(axiom, successors | new_rules))
    return select_child(candidates, grammar, fields)


def replace_trunk_end(grammar: PosedGrammar, rng: Generator, fields: Fields) -> PosedGrammar | None:
    """Cut an apex's successor outside all branches, and try unbranched endings at the cut.

    The local search cannot do this, as a trunk's end moves all that follows an inner apex.
    """
    grammar = _resample_depth(grammar, rng)
    axiom, successors = split_genes(join_genes(*split_genes(grammar.genes)))  # the reachable rules
    if not (apices := select_symbols(APEX_SYMBOLS, successors)):
        return None
    apex = choose_item(apices, rng)
    prefixes = [successors[apex][:stop] for stop in range(1, len(successors[apex]) + 1)]
    prefix = choose_item([text for text in prefixes if text.count("[") == text.count("]")], rng)

    # Joining the genes once is faster than for each ending. The placeholder names every symbol
    # of the endings, so that none loses its rule as unreachable.
    placeholder = f"F{apices}#"
    before, after = join_genes(axiom, successors | {apex: prefix + placeholder}).split(placeholder)
    trunks, offset = _list_trunks(apices), _SHORT_TRUNK_COUNT + rng.integers(_LONG_TRUNK_STRIDE)
    endings = trunks[:_SHORT_TRUNK_COUNT] + trunks[offset::_LONG_TRUNK_STRIDE]
    return select_child([before + ending + after for ending in endings], grammar, fields)


def _resample_depth(grammar: PosedGrammar, rng: Generator) -> PosedGrammar:
    """Return the drawing, or a part of it, with a random step count.

    A grammar with only terminal apices hardly depends on its depth, so that may well be wrong.
    """
    pose, growth_factor = grammar.pose, len(split_genes(grammar.genes)[1].get("F", "F"))
    steps = choose_item([pose.steps, 4, 5, 5, 6], rng)
    stride = pose.stride * growth_factor ** float(pose.steps - steps)
    grammar = grammar._replace(pose=pose._replace(steps=steps, stride=stride))
    # Turns accumulate along a curling trunk, so a small copy tolerates a less exact angle.
    for _ in range(choose_item([0, 1, 2], rng)):
        grammar = extract_apex_copy(grammar)
    return grammar


@functools.cache
def _list_trunks(apices: str) -> list[str]:
    """Return the unbranched sequences of turns, F and at least one of `apices`, shortest first."""
    trunks, texts = [], [""]
    for _ in range(_MAX_TRUNK_LENGTH - len(apices)):
        texts = [text + gene for text in texts for gene in f"F{apices}+-"]
        texts = [text for text in texts if not text.endswith(("+-", "-+", "+++", "---"))]
        trunks += [text for text in texts if select_symbols(apices, text)]
    return trunks


def subdivide_units(grammar: PosedGrammar, rng: Generator, fields: Fields) -> PosedGrammar | None:
    """Draw the same lines with a finer step or angle, so that branches fit in between."""
    factor, pose = choose_weighted({2: 2, 3: 1}, rng), grammar.pose
    if rng.random() < 0.5 and (genes := scale_internodes(grammar.genes, factor)):
        pose = pose._replace(stride=pose.stride / factor)
    elif pose.angle > factor * CANDIDATE_ANGLES[0]:
        genes = grammar.genes.replace("+", "+" * factor).replace("-", "-" * factor)
        pose = pose._replace(angle=pose.angle / factor)
    else:
        return None
    return select_child([genes], grammar._replace(pose=pose), fields)
