"""Reading the grammar of an unbranched curve, or of a plant's trunk, along its centerline."""

import cmath
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from prodsys.core.variants import choose_item
from prodsys.evolution.budget import is_past_deadline
from prodsys.evolution.lsystems.drawings import kalman, tracker
from prodsys.evolution.lsystems.drawings.beam_search import search_curve
from prodsys.evolution.lsystems.drawings.calibration import Calibrator, Corner, Errors
from prodsys.evolution.lsystems.drawings.centerlines import Centerlines
from prodsys.evolution.lsystems.drawings.genes import (
    format_turn,
    is_valid,
    join_genes,
    simplify_genes,
)
from prodsys.evolution.lsystems.drawings.greedy_search import extend_grammar
from prodsys.evolution.lsystems.drawings.hypotheses import (
    LABEL,
    MAX_EDGE_COUNT,
    NO_SYMBOL,
    SPLIT,
    TURN,
    UNDECIDED,
    Family,
)
from prodsys.evolution.lsystems.drawings.placement import Pose
from prodsys.evolution.lsystems.drawings.poses import (
    PosedGrammar,
    align_grammar,
    locate_ends,
    select_fittest,
)

# A batch of searches shares one random choice from each of these lists, in which items may repeat.
_FAMILIES = [
    Family(rewrites_nodes, max_rule_count, max_edge_count, is_balanced)
    for rewrites_nodes, max_rule_count, is_balanced, max_edge_counts in [
        (False, 1, True, [MAX_EDGE_COUNT] * 2),  # as the Koch curves
        (False, 1, False, [9] * 2),
        (False, 2, False, [3, 7]),  # as the dragon and Gosper curves
        (False, 2, True, [5, 8, 13]),
        (True, 1, True, [16]),
        (True, 2, True, [4, 8]),  # as the Hilbert and Peano curves
    ]
    for max_edge_count in max_edge_counts
]
_BEAM_WIDTHS = [100, 300, 300, 1000, 4000]
_RETRACE_COSTS = [2.0, 2.0, 2.0, 0.3]  # the last suits a curve that draws its segments twice
_STEP_DIVISORS = [1] * 20 + [2, 3]  # the estimated step may be a multiple of the true one

_WORK_PER_BATCH = 500_000  # hypothesis updates, about 40 ms
_WORK_PER_START = 1000  # the equivalent of the overhead
_MIN_SCORE_FRACTION = 0.5  # of the batch's best score so far, for a grammar to be decoded
_FINALIST_COUNT = 3

# The calibration.
_HINT_PROBABILITY_PER_COVERAGE = 10  # that the hint's step length and angle are used
_MAX_HINT_PROBABILITY = 0.7
_CALIBRATION_ERROR = 0.025  # relative for the step length, and in radians for the angle
_MIN_ANGLE = 0.1  # radians
_PERIODS = range(3, 13)  # an angle near the circle divided by one of these is snapped to it
_SNAP_TOLERANCE_RANGE = 0.015, 0.08  # radians

# The start of a search.
_HINT_END_PROBABILITY = 0.25  # that it is an end of the hint
_CONTINUATION_TURNS = (0, 0, 0, -1, 1, -2, 2, 3)  # with which it leaves that end
_TIP_TRACKING_PROBABILITY = 0.3  # that it is near a tip, and not at it
_MAX_FREE_PATH_COST = 4.0  # nats per segment
_MAX_VERTEX_AGE = 8  # segments before the end of a path
_EXACT_RUN_LENGTH = 20  # pixels; a corner's vector of this length marks its heading as reliable


class _Batch(NamedTuple):
    """The settings that a batch of searches shares."""

    step_length: float
    angle: float
    period: int  # the number of turns in a full circle, or 0 if that is not an integer
    family: Family
    beam_width: int
    retrace_cost: float


class CurveReader:
    """Infers grammars from the sequence of turns along the lines of `centerlines`."""

    def __init__(self, centerlines: Centerlines) -> None:
        self.centerlines, self.calibrator = centerlines, Calibrator(centerlines)

    def read_grammar(self, rng: Generator, hint: PosedGrammar | None = None) -> PosedGrammar | None:
        """Return the best grammar from a batch of random starts, or None if none is found.

        A `hint` that covers part of the curve supplies a likely step length and angle, and its
        ends are likely boundaries between copies of a successor.
        """
        scores: dict[str, float] = {}
        poses: dict[str, Pose] = {}
        for score, genes, pose in self._search_batch(rng, hint):
            if score > scores.get(genes, 0):
                scores[genes], poses[genes] = score, pose

        # Align and extend only the best few, and compare them by their fitness on the picture.
        fields, finalists = self.centerlines.fields, sorted(scores, key=scores.__getitem__)
        grammars = [
            extend_grammar(align_grammar(genes, poses[genes], fields), fields)
            for genes in finalists[-_FINALIST_COUNT:]
        ]
        return select_fittest(*grammars) if grammars else None

    def _search_batch(
        self, rng: Generator, hint: PosedGrammar | None
    ) -> Iterator[tuple[float, str, Pose]]:
        """Yield the score, genes and pose of each competitive result, for a fixed total work."""
        batch = _Batch(
            *self._choose_calibration(rng, hint),
            family=choose_item(_FAMILIES, rng),
            beam_width=choose_item(_BEAM_WIDTHS, rng),
            retrace_cost=choose_item(_RETRACE_COSTS, rng),
        )
        hint_ends = _list_continuations(hint, batch.angle) if hint else []
        fields, trie = self.centerlines.fields, tracker.allocate_trie()
        total_work, best_score = 0, 0.0
        while total_work < _WORK_PER_BATCH and not is_past_deadline():
            total_work += _WORK_PER_START
            if not (corner := self._choose_corner(batch, hint_ends, trie, rng)):
                continue
            start = self._create_start(batch, corner)
            (hypothesis,), work = search_curve(trie, start, fields, batch.family, batch.beam_width)
            total_work += work
            if (score := float(hypothesis["score"])) > _MIN_SCORE_FRACTION * best_score:
                genes = _decode_genes(hypothesis, batch.family)
                if is_valid(genes):
                    best_score = max(score, best_score)
                    yield score, genes, _decode_pose(hypothesis, batch.family, trie)

    def _choose_corner(
        self, batch: _Batch, hint_ends: list[Corner], trie: tracker.Trie, rng: Generator
    ) -> Corner | None:
        """Return where a search starts, or None if no path follows the lines from there."""
        if hint_ends and rng.random() < _HINT_END_PROBABILITY:
            return choose_item(hint_ends, rng)
        corner = self.calibrator.choose_corner(rng)
        if corner.position in self.centerlines.tips and rng.random() >= _TIP_TRACKING_PROBABILITY:
            return corner
        # A tracked vertex has a more exact position and heading than a corner.
        start = self._create_start(batch, corner)
        cost, node = tracker.track_free_path(trie, start, self.centerlines.fields)
        return _choose_vertex(trie, node, rng) if cost <= _MAX_FREE_PATH_COST else None

    def _create_start(self, batch: _Batch, corner: Corner) -> tracker.Start:
        errors = Errors(_CALIBRATION_ERROR, angle=0 if batch.period else _CALIBRATION_ERROR)
        start = self.calibrator.create_start(corner, batch.step_length, batch.angle, errors)
        return start._replace(period=batch.period, retrace_cost=batch.retrace_cost)

    def _choose_calibration(
        self, rng: Generator, hint: PosedGrammar | None
    ) -> tuple[float, float, int]:
        """Return a step length, an angle, and its period if it divides the circle, else 0."""
        if hint and rng.random() < min(
            _HINT_PROBABILITY_PER_COVERAGE * hint.coverage, _MAX_HINT_PROBABILITY
        ):
            step_length, angle = abs(hint.pose.stride), abs(hint.pose.angle)
        else:
            pairs, probabilities = self.calibrator.candidates
            step_length, angle = pairs[rng.choice(len(pairs), p=probabilities)]
        step_length /= choose_item(_STEP_DIVISORS, rng)
        angle = max(angle, _MIN_ANGLE)
        period = round(math.tau / angle)
        error = abs(angle - math.tau / max(period, 1))
        if period in _PERIODS and error < rng.uniform(*_SNAP_TOLERANCE_RANGE):
            return step_length, math.tau / period, period
        return step_length, angle, 0


def _list_continuations(grammar: PosedGrammar, angle: float) -> list[Corner]:
    """Return the ends of a curve, with the turns by which a further copy may leave them."""
    return [
        Corner(point, _EXACT_RUN_LENGTH * cmath.rect(1, cmath.phase(heading) + angle * turn))
        for point, heading in locate_ends(grammar)
        for turn in _CONTINUATION_TURNS
    ]


def _choose_vertex(trie: tracker.Trie, node: int, rng: Generator) -> Corner:
    """Return either end of one of the last segments of the path `node`, heading along it."""
    for _ in range(int(_MAX_VERTEX_AGE * rng.random())):
        node = trie.nodes["parent"][node] or node
    x, y, step_length, heading, _ = trie.nodes["mean"][node].tolist()
    end, direction = complex(x, y), cmath.rect(1, heading)
    if rng.random() < 0.5:
        return Corner(end, -_EXACT_RUN_LENGTH * direction)
    return Corner(end - step_length * direction, _EXACT_RUN_LENGTH * direction)


def _decode_slots(hypothesis: Any) -> Any:
    """Return nested lists by rule, slot index and variable, in which undecided variables are 0."""
    return np.where(hypothesis["slots"] == UNDECIDED, 0, hypothesis["slots"]).tolist()


def _decode_genes(hypothesis: Any, family: Family) -> str:
    """Return the grammar of `hypothesis`, with its highest whole subtree's symbol as the axiom."""
    slots, symbols = _decode_slots(hypothesis), "XY" if family.rewrites_nodes else "FG"
    successors = {
        symbols[rule]: _format_successor(slots[rule], symbols, family.rewrites_nodes)
        for rule in range(hypothesis["rule_count"])
    }
    return simplify_genes(join_genes(symbols[hypothesis["subtree_rule"]], successors))


def _decode_pose(hypothesis: Any, family: Family, trie: tracker.Trie) -> Pose:
    """Return the pose that puts the highest whole subtree of `hypothesis` on its tracked path."""
    # Sum the turns before the first segment, down the leftmost branch of the derivation tree.
    slots, steps = _decode_slots(hypothesis), int(hypothesis["subtree_level"])
    rule, leading_turn = hypothesis["subtree_rule"], 0
    for level in range(steps, 0, -1):
        slot = slots[rule][0]
        at_node = family.rewrites_nodes and level > 1 and slot[LABEL] != NO_SYMBOL
        leading_turn += slot[SPLIT if at_node else TURN]
        if (rule := slot[LABEL]) == NO_SYMBOL:
            break

    # The pose's heading is that of the first segment, less those turns.
    angle = float(trie.nodes["mean"][hypothesis["node"], kalman.ANGLE])
    first_node, last_node = hypothesis["subtree_first_node"], hypothesis["subtree_last_node"]
    root, stride = tracker.fit_first_segment(trie, first_node, last_node)
    return Pose(steps, angle, root, stride * cmath.rect(1, -leading_turn * angle))


def _format_successor(slots: list[list[int]], symbols: str, rewrites_nodes: bool) -> str:
    """Return the text of one rule's slots; `hypotheses` defines their meaning."""
    text = ""
    for turn, label, split, is_last in slots:
        if rewrites_nodes:
            node = "" if label == NO_SYMBOL else symbols[label]
            text += format_turn(split) + node + format_turn(turn - split)
        else:
            text += format_turn(turn)
        if is_last:
            break
        text += "F" if rewrites_nodes else symbols[label]
    return text
