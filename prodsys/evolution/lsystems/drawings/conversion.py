"""Conversion of posed grammars to and from L-systems and checkpoint data."""

import cmath
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from prodsys.evolution.lsystems.drawings.centerlines import Centerlines
from prodsys.evolution.lsystems.drawings.expansion import MAX_STEPS, SYMBOLS
from prodsys.evolution.lsystems.drawings.genes import (
    is_valid,
    join_genes,
    minimize_turns,
    normalize_genes,
    scale_internodes,
    split_genes,
)
from prodsys.evolution.lsystems.drawings.placement import REJECTED, Fields, Pose
from prodsys.evolution.lsystems.drawings.poses import (
    ANGLE_COLUMN,
    HEADING_COLUMN,
    PosedGrammar,
    align_grammar,
    fit_pose,
    sample_points,
    scan_poses,
    select_best_grammar,
    select_fittest,
)
from prodsys.evolution.lsystems.drawings.roots import Root
from prodsys.evolution.lsystems.similarity import fit_bounding_box
from prodsys.lsystems import LSystem

_POSED_AXIOM = re.compile(r"(?:([-+])\(([0-9.]+)\))?(.*)")  # an optional initial turn in degrees
_ANGLE_OFFSETS = np.radians(np.linspace(-3, 3, 13))  # by which a given system's angle may be off
_FRAMING_SAMPLE_COUNT, _POLISH_SAMPLE_COUNT = 1000, 2000
# Rounding may raise the mean squared residual by this factor, plus this many square pixels.
_ROUNDING_ERROR_RATIO, _ROUNDING_ERROR_MARGIN = 1.1, 0.02


def build_system(grammar: PosedGrammar, template: LSystem) -> LSystem:
    """Return `template` with the rules of `grammar`, and its heading as the axiom's first turn."""
    genes, angle = normalize_genes(grammar.genes, grammar.pose.angle)
    axiom, successors = split_genes(genes)
    if turn := _compute_initial_turn(grammar.pose):
        axiom = f"{'+' if turn > 0 else '-'}({abs(turn):g}){axiom}"
    rules = {symbol: text for symbol, text in successors.items() if text != symbol}
    # List the rules of the edges F and G last.
    rules = dict(sorted(rules.items(), key=lambda rule: rule[0] in "FG"))
    degrees = round(math.degrees(angle), 4)
    return template.replace(axiom=axiom, rules=rules, angle=degrees, steps=grammar.pose.steps)


def count_symbols(grammar: PosedGrammar) -> int:
    """Return the size of the system that `build_system` returns, without building it."""
    axiom, successors = split_genes(normalize_genes(grammar.genes, grammar.pose.angle)[0])
    rule_size = sum(1 + len(text) for symbol, text in successors.items() if text != symbol)
    return len(axiom) + bool(_compute_initial_turn(grammar.pose)) + rule_size


def _compute_initial_turn(pose: Pose) -> float:
    """Return the degrees from the turtle's upward heading to that of `pose`."""
    return round(math.degrees(cmath.phase(pose.stride / 1j)), 2)


def parse_system(system: LSystem) -> tuple[str, float] | None:
    """Return the genes and the heading in radians, or None unless `system` is plain D0L."""
    sign, degrees, axiom = _POSED_AXIOM.match(system.axiom).groups()  # type: ignore[union-attr]
    successors = {str(rule.condition): str(rule.result) for rule in system.rules}
    genes = join_genes(axiom, successors)
    has_plain_symbols = is_valid(genes) and successors.keys() <= set(SYMBOLS)
    if not (has_plain_symbols and 0 < system.steps <= MAX_STEPS):
        return None
    # Rebuilding the system from these parts alone reveals any other feature that it has.
    plain = LSystem(system.axiom, successors, system.angle, system.steps, style=system.style)
    if plain != system.replace(steps=system.steps):
        return None
    return genes, math.radians(90 + (float(sign + degrees) if sign else 0))


def place_system(
    system: LSystem, centerlines: Centerlines, roots: Sequence[Root]
) -> PosedGrammar | None:
    """Return `system` on the picture, framed like it or at one of `roots`, if it fits there."""
    if not (parsed := parse_system(system)):
        return None
    genes, heading = parsed
    steps = system.steps
    angle = math.radians(system.angle)
    # The first candidate pose matches the drawing's bounding box to the picture's.
    points = sample_points(genes, steps, angle, _FRAMING_SAMPLE_COUNT) * cmath.rect(1, heading)
    if not len(points):
        return None
    scale, offset = fit_bounding_box(points, 0, centerlines.reference)
    framed_pose = Pose(steps, angle, offset, cmath.rect(scale, heading))

    # The others start at a root, with slightly different angles.
    angles = angle + _ANGLE_OFFSETS
    rooted = (scan_poses([(genes, steps)], angles, root, centerlines) for root in roots)
    best = select_fittest(align_grammar(genes, framed_pose, centerlines.fields), *rooted)
    return best if best.coverage > REJECTED else None


def polish_grammar(grammar: PosedGrammar, fields: Fields) -> PosedGrammar:
    """Return the drawing in its shortest form, with the roundest angle and heading that fit."""
    genes, angle = normalize_genes(grammar.genes, grammar.pose.angle)
    pose = grammar.pose._replace(angle=angle)
    # Shorten the genes without changing the drawing: divide the runs of F by a common factor, and
    # remove redundant turns.
    for divisor in (2, 2, 3, 5):
        if shorter := scale_internodes(genes, 1, divisor):
            genes, pose = shorter, pose._replace(stride=pose.stride * divisor)
    genes, turn_count = minimize_turns(genes, angle, pose.steps)
    pose = pose._replace(stride=pose.stride * cmath.rect(1, turn_count * angle))

    # Round the angle and then the heading, each as coarsely as the error of the fit allows.
    pose, error = fit_pose(genes, pose, fields, _POLISH_SAMPLE_COUNT)
    max_error = _ROUNDING_ERROR_RATIO * error + _ROUNDING_ERROR_MARGIN

    def select_first_fit(candidates: Iterable[Pose], fixed_columns: list[int]) -> Pose:
        fits = (
            fit_pose(genes, candidate, fields, _POLISH_SAMPLE_COUNT, fixed_columns)
            for candidate in candidates
        )
        return next((fitted for fitted, error in fits if error < max_error), pose)

    candidates = [pose._replace(angle=angle) for angle in _list_roundings(pose.angle)]
    pose = select_first_fit(candidates, [ANGLE_COLUMN])
    headings = _list_roundings(cmath.phase(pose.stride))
    candidates = [pose._replace(stride=cmath.rect(abs(pose.stride), item)) for item in headings]
    pose = select_first_fit(candidates, [ANGLE_COLUMN, HEADING_COLUMN])
    return select_best_grammar([genes], pose, fields)


def _list_roundings(angle: float) -> list[float]:
    """Return `angle`, in radians, rounded to ever finer numbers of degrees."""
    return [math.radians(round(math.degrees(angle) / unit) * unit) for unit in (15, 1, 0.1, 0.01)]


def encode_grammar(grammar: PosedGrammar) -> list[Any]:
    """Return the checkpoint form: genes, steps, angle, and the root's and stride's x and y."""
    steps, angle, root, stride = grammar.pose
    return [grammar.genes, steps, angle, root.real, root.imag, stride.real, stride.imag]


def decode_grammar(data: list[Any], fields: Fields) -> PosedGrammar:
    """Invert `encode_grammar`; raise ValueError for data that a kernel must not see."""
    genes, steps, angle, *coordinates = str(data[0]), int(data[1]), *map(float, data[2:])
    if not (is_valid(genes) and 0 < steps <= MAX_STEPS):
        raise ValueError(f"invalid genes or steps: {genes[:40]!r}, {steps}")
    if not all(abs(value) < 1e9 for value in (angle, *coordinates)) or not any(coordinates[2:]):
        raise ValueError(f"invalid pose: {data[2:]}")
    x, y, stride_x, stride_y = coordinates
    pose = Pose(steps, angle, complex(x, y), complex(stride_x, stride_y))
    return select_best_grammar([genes], pose, fields)
