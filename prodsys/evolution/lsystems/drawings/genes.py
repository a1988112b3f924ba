"""Plain bracketed grammars as strings, which are cheap to edit by the thousand.

The genes of a grammar are its axiom and the successors of F, G, X, Y and Z, joined by ``|``. An
unused symbol has an empty successor.
"""

import math
import re
from collections.abc import Container, Iterable, Mapping

from prodsys.evolution.lsystems.drawings.expansion import MAX_GENE_COUNT, SYMBOLS
from prodsys.evolution.lsystems.grammar_edits import find_branches

APEX_SYMBOLS = "XYZ"  # they draw nothing
MAX_TURN = 6  # the most consecutive turns that an edit adds

_PERIOD_TOLERANCE = 0.02  # radians by which a number of turns may miss a full circle
_MIRROR = str.maketrans("+-", "-+")
_REDUNDANT = re.compile(r"\+-|-\+|\[\]|[-+]+(?=\])")
_SYNTAX = re.compile(rf"[-+\[\]{SYMBOLS}]+(\|[-+\[\]{SYMBOLS}]*){{{len(SYMBOLS)}}}")


def join_genes(axiom: str, successors: Mapping[str, str]) -> str:
    """Return the genes of a grammar. Symbols that the axiom never leads to lose their rules.

    >>> join_genes("X", {"X": "F[+X]-X", "F": "FF", "Y": "G"})
    'X|FF||F[+X]-X||'
    """
    successors = {"F": "F", "G": "G", **successors}
    reachable, text = "", axiom
    while symbols := [item for item in SYMBOLS if item in text and item not in reachable]:
        reachable += "".join(symbols)
        text = "".join(successors.get(symbol, "") for symbol in symbols)
    texts = (successors.get(symbol, "") if symbol in reachable else "" for symbol in SYMBOLS)
    return "|".join([axiom, *texts])


def split_genes(genes: str) -> tuple[str, dict[str, str]]:
    """Return the axiom and the successors that are not empty."""
    axiom, *successors = genes.split("|")
    return axiom, {symbol: text for symbol, text in zip(SYMBOLS, successors, strict=True) if text}


def is_valid(genes: str) -> bool:
    """Return whether the kernels, which check no bounds, can take `genes`."""
    if len(genes) > MAX_GENE_COUNT or not _SYNTAX.fullmatch(genes):
        return False
    return all(
        text.count("[") == text.count("]") == len(list(find_branches(text)))
        for text in genes.split("|")
    )


def has_unit_axiom(genes: str) -> bool:
    """Return whether the axiom is a single symbol."""
    return genes[1] == "|"


def filter_candidates(candidates: Iterable[str], parent: str) -> list[str]:
    """Return the distinct edits of `parent` that differ from it and fit the kernels' tables."""
    distinct = dict.fromkeys(candidates)
    return [genes for genes in distinct if genes != parent and len(genes) <= MAX_GENE_COUNT]


def select_symbols(symbols: str, present: Container[str]) -> str:
    """Return those of `symbols` that are in `present`, such as the successors of a grammar."""
    return "".join(symbol for symbol in symbols if symbol in present)


def format_turn(count: int) -> str:
    """Return `count` left turns, or right turns if it is negative."""
    return "+" * count + "-" * -count


def list_turn_counts(max_count: int) -> list[int]:
    """Return the left and right turns up to `max_count`, smallest first."""
    return sorted(range(-max_count, max_count + 1), key=abs)


def simplify_genes(genes: str) -> str:
    """Remove turns that cancel or end a branch, and empty branches."""
    count = 1
    while count:
        genes, count = _REDUNDANT.subn("", genes)
    return genes


def normalize_genes(genes: str, angle: float) -> tuple[str, float]:
    """Return the same drawing with a positive angle, in radians, and no common factor in turns."""
    genes = simplify_genes(join_genes(*split_genes(genes)))
    factor = math.gcd(*map(len, re.findall(r"\++|-+", genes))) or 1
    genes = re.sub(r"\++|-+", lambda run: run[0][::factor], genes)
    angle = math.remainder(angle * factor, math.tau)
    return genes.translate(_MIRROR) if angle < 0 else genes, abs(angle)


def scale_internodes(genes: str, numerator: int, denominator: int = 1) -> str | None:
    """Multiply every run of F between apices by a fraction, which scales the whole drawing.

    The result is None if F is not a straight line, or if a run is not divisible.
    """
    axiom, successors = split_genes(genes)
    if set(edge := successors.pop("F", "")) != {"F"} or "G" in genes or not successors:
        return None
    genes = join_genes(axiom, successors | {"F": "#"})  # the placeholder shields the rule of F
    if any(len(run) * numerator % denominator for run in re.findall("F+", genes)):
        return None
    genes = re.sub("F+", lambda run: "F" * (len(run[0]) * numerator // denominator), genes)
    return genes.replace("#", edge)


def reverse_curve(genes: str) -> str:
    """Return the grammar that draws an unbranched curve from its other end."""
    return "|".join(text[::-1] for text in genes.translate(_MIRROR).split("|"))


def minimize_turns(genes: str, angle: float, steps: int) -> tuple[str, int]:
    """Return an equivalent grammar with fewer turns, and the turns to add to its heading.

    Turning left before a successor and right after it only rotates the symbol's drawing, which
    the symbol's occurrences, or the initial heading, can undo.
    """
    # The number of turns in a full circle, or 0 if the angle does not divide it.
    period = round(math.tau / max(angle, 1e-3))
    if abs(period * angle - math.tau) >= _PERIOD_TOLERANCE:
        period = 0

    heading_turn = 0
    has_apices = any(symbol in genes for symbol in APEX_SYMBOLS)
    # Coordinate descent: give each symbol the rotation that makes the successors shortest.
    # Apices get two passes; without apices, F and G rotate together.
    for symbols in 2 * APEX_SYMBOLS if has_apices else ["FG"]:
        options = [
            (_reduce_turns(_rotate_symbols(genes, symbols, count), period), count)
            for count in list_turn_counts(MAX_TURN)
        ]
        genes, count = min(options, key=lambda option: len(option[0].partition("|")[2]))
        # Without apices, each rewriting step rotates the whole drawing by `count` turns.
        heading_turn -= 0 if has_apices else count * steps

    # The axiom's leading turns move into the heading; its trailing turns have no effect.
    axiom, separator, successors = genes.partition("|")
    leading = axiom[: len(axiom) - len(axiom.lstrip("+-"))]
    heading_turn += leading.count("+") - leading.count("-")
    return axiom.strip("+-") + separator + successors, heading_turn


def _rotate_symbols(genes: str, symbols: str, count: int) -> str:
    """Add `count` turns before the successors of `symbols` and undo them after, and at apices."""
    before, after = format_turn(count), format_turn(-count)
    if symbols in APEX_SYMBOLS:
        genes = genes.replace(symbols, after + symbols + before)
    axiom, successors = split_genes(genes)
    for symbol in select_symbols(symbols, successors):
        successors[symbol] = before + successors[symbol] + after
    return join_genes(axiom, successors)


def _reduce_turns(genes: str, period: int) -> str:
    """Replace each run of turns by its sum, modulo `period` unless that is 0."""

    def reduce_run(run: re.Match[str]) -> str:
        count, half = run[0].count("+") - run[0].count("-"), (period - 1) // 2
        return format_turn((count + half) % period - half if period else count)

    return simplify_genes(re.sub("[-+]+", reduce_run, genes))
