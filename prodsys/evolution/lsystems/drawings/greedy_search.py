"""Local search over grammars that are placed on a picture.

A grammar without some of its branches draws a subset of its drawing. So a trunk with one correct
branch already lies on the picture's lines, which fixes the pose, and a further branch is correct
only if all its copies lie on them too.
"""

import math
from collections.abc import Iterator

import numpy as np

from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.lsystems.drawings.expansion import MAX_STEPS, locate_occurrences
from prodsys.evolution.lsystems.drawings.genes import MAX_TURN, has_unit_axiom
from prodsys.evolution.lsystems.drawings.neighborhoods import list_longer_axioms, list_neighbors
from prodsys.evolution.lsystems.drawings.placement import REJECTED, Fields, Pose
from prodsys.evolution.lsystems.drawings.poses import (
    PosedGrammar,
    align_grammar,
    measure_median_distance,
    sample_points,
    select_best_grammar,
    select_fittest,
)

_MIN_RELATIVE_GAIN = 0.02  # the fraction of the coverage so far that an added symbol must gain
_MAX_COUNTED_COVERAGE = 0.1  # a larger coverage does not raise that requirement
_MIN_EDIT_GAIN = 1e-4  # in fitness, even for an edit that adds no symbol
_MIN_EXTENSION_GAIN = 0.002  # of the fitness
_PARTIAL_COVERAGES = 0.02, 0.7  # between which a curve may be one of several copies
_MIN_COPY_GAIN = 1.1  # the factor by which another copy in the axiom raises the coverage
_MAX_PARENT_DISTANCE = 3  # pixels; a parent that is farther from the lines is not aligned
_MIN_STEP_LENGTH = 0.2  # pixels
_DEPTH_SAMPLE_COUNT = 64


def extend_grammar(grammar: PosedGrammar, fields: Fields) -> PosedGrammar:
    """Add steps and lengthen the axiom for as long as that raises the fitness."""
    while not is_past_deadline():
        best = select_fittest(
            grammar,
            *_generate_parents(grammar, fields),
            *_generate_depth_changes(grammar, fields),
            *_generate_longer_curves(grammar, fields),
        )
        if best.fitness <= grammar.fitness + _MIN_EXTENSION_GAIN * abs(grammar.fitness):
            break
        grammar = best
    return grammar


def grow_grammar(grammar: PosedGrammar, fields: Fields) -> PosedGrammar:
    """Apply the best edit repeatedly, until none gains more coverage than its symbols cost."""
    grammar = select_fittest(grammar, align_grammar(grammar.genes, grammar.pose, fields))
    while grammar.coverage > REJECTED and not is_past_deadline():
        neighbors = [grammar.genes, *list_neighbors(grammar.genes)]
        best = select_best_grammar(neighbors, grammar.pose, fields)
        added_count = max(0, len(best.genes) - len(grammar.genes))
        counted_coverage = min(max(grammar.coverage, 0), _MAX_COUNTED_COVERAGE)
        min_gain = _MIN_EDIT_GAIN + _MIN_RELATIVE_GAIN * added_count * counted_coverage
        if best.fitness > grammar.fitness + min_gain:
            best = select_fittest(best, align_grammar(best.genes, best.pose, fields))
        elif (best := extend_grammar(grammar, fields)) is grammar:
            break
        grammar = best
    return grammar


def _generate_parents(grammar: PosedGrammar, fields: Fields) -> Iterator[PosedGrammar]:
    """Yield the drawings of one more step that contain this one as a symbol of a successor."""
    genes = grammar.genes
    steps, angle, root, stride = grammar.pose
    if not has_unit_axiom(genes) or steps >= MAX_STEPS:
        return
    for predecessor, symbol, position, heading in locate_occurrences(genes, steps, angle):
        if symbol == genes[0]:
            parent = predecessor + genes[1:]
            # Invert the occurrence's frame, so that it coincides with the current drawing.
            pose = Pose(steps + 1, angle, root - position * stride / heading, stride / heading)
            if measure_median_distance(parent, pose, fields) < _MAX_PARENT_DISTANCE:
                yield align_grammar(parent, pose, fields)


def _generate_depth_changes(grammar: PosedGrammar, fields: Fields) -> Iterator[PosedGrammar]:
    """Yield the drawings of the same extent with one step more and one step less."""
    genes, pose = grammar.genes, grammar.pose
    points = sample_points(genes, pose.steps, pose.angle, _DEPTH_SAMPLE_COUNT)
    for steps in (pose.steps + 1, pose.steps - 1):
        if not 1 < steps <= MAX_STEPS:
            continue
        new_points = sample_points(genes, steps, pose.angle, _DEPTH_SAMPLE_COUNT)
        if len(new_points) != len(points) or not (norm := np.vdot(new_points, new_points).real):
            continue
        # The samples of two curves correspond, so least squares gives their rotation too.
        ratios = [] if "[" in genes else [np.vdot(new_points, points) / norm]
        for ratio in [*ratios, np.abs(points).max() / np.abs(new_points).max()]:
            if abs(stride := complex(pose.stride * ratio)) > _MIN_STEP_LENGTH:
                yield align_grammar(genes, pose._replace(steps=steps, stride=stride), fields)


def _generate_longer_curves(grammar: PosedGrammar, fields: Fields) -> Iterator[PosedGrammar]:
    """Yield the best curve whose axiom has one more copy of a symbol, if it covers enough more."""
    low, high = _PARTIAL_COVERAGES
    if low < grammar.coverage < high and "[" not in grammar.genes:
        max_turn = min(round(math.pi / max(abs(grammar.pose.angle), 0.1)), MAX_TURN)
        if candidates := list_longer_axioms(grammar.genes, max_turn):
            best = select_best_grammar(candidates, grammar.pose, fields)
            if best.coverage > _MIN_COPY_GAIN * grammar.coverage:
                yield align_grammar(best.genes, best.pose, fields)
